"""The checks of reports. model/README.md says what each shows."""

from model.runner.checks import Check
from model.runner.tlc import Config

_FAULTS = {
    "report": "MakeReport",
    "loss": "LoseWord",
    "link": "ToggleLink",
    "restart": "ForgetReports",
    "wipe": "Wipe",
    "liberty": "ChooseWord",
}
_EVERY_FAULT = "report loss link restart wipe"


def reports(name: str, links: str, faults: str, budget: int, *properties: str) -> Check:
    """Three robots, whose links are written "ab bc", and so many faults in all."""
    constants = {
        "Node": set("abc"),
        "Links": set(map(tuple, links.split())),
        "Faults": set(faults.split()),
        "Budget": budget,
        "Bug": "",
    }
    config = Config(
        "Reports", constants, ["HoldsLatestReport"], properties, "LiveSpec" if properties else "Spec"
    )
    return Check(name, config, frozenset({"SendWord", "HearWord", *map(_FAULTS.__getitem__, faults.split())}))


_line = reports("reports", "ab bc", _EVERY_FAULT, 2)
_live = reports("reports-live", "ab bc", _EVERY_FAULT, 2, "ReportsNeverGoBack", "WordsStop")
_room = reports("reports-room", "ab ac bc", "report loss link", 3)

DEEP = [_line, _line.refuting("never-outbid", "HoldsLatestReport", "never_outbid")]

LONG = [
    _live,
    _room,
    reports("reports-liberties", "ab bc", f"{_EVERY_FAULT} liberty", 2),
    _line.refuting("never-send-back", "HoldsLatestReport", "never_send_back"),
    _line.refuting("list-only-adds", "HoldsLatestReport", "list_only_adds"),
    _line.refuting("trust-the-link", "HoldsLatestReport", "trust_the_link"),
    _line.refuting("await-list-for-ever", "HoldsLatestReport", "ask_once"),
    _room.refuting("keep-declining", "HoldsLatestReport", "never_take_back"),
    _room.refuting("ask-without-list", "HoldsLatestReport", "only_ask"),
    _live.refuting("last-report-wins", "ReportsNeverGoBack", "last_report_wins"),
    _live.refuting("answer-every-list", "WordsStop", "answer_every_list"),
    # With no bug: it finds a case that the rules do not prevent.
    _live.refuting("wiped-and-declined", "AlwaysOutbid"),
]
