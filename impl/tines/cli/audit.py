"""`tines audit`."""

import gc
from collections import Counter
from pathlib import Path

import click

from tines.audit import report as audits
from tines.audit.findings import RULES
from tines.audit.report import Report
from tines.audit.route import FATES
from tines.cli.output import print_json, print_rows
from tines.common.text import printable
from tines.common.units import format_duration

EXIT_STATUS = {"sound": 0, "violated": 3, "incomplete": 4}
_MOST_LISTED = 20
_IDS_LISTED = 3


@click.command()
@click.argument("journals", metavar="JOURNAL...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--message", metavar="ID", help="Give this message's route, and check only it. 4 digits may do."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def audit(journals: tuple[Path, ...], message: str | None, as_json: bool) -> None:
    """Check a fleet's journals: that no mail was lost or shown twice, and no sender was misled.

    A JOURNAL is a robot's home, or a journal.jsonl that was copied from one. A robot keeps it when it
    is run with --journal.

    \b
    tines audit drone mule rover
    tines audit collected/*.jsonl --message 9d3e6b

    The exit status is 3 if a rule was broken, and otherwise 4 if something could not be checked.
    """
    gc.disable()  # All that is read is kept, so each collection would search it in vain.
    try:
        report = audits.audit(journals, message)
    finally:
        gc.enable()
    if as_json:
        print_json(report)
    else:
        (_print_route if message else _print_summary)(report)
        _print_findings(report)
    raise SystemExit(EXIT_STATUS[report["verdict"]])


def _print_summary(report: Report) -> None:
    _say(f"journals of the fleet {report['fleet']}")
    print_rows([_journal_row(journal) for journal in report["journals"]], indent="  ")
    fates = ", ".join(f"{count:,} {FATES[fate]}" for fate, count in report["messages"].items() if count)
    _say(_counted(sum(report["messages"].values()), "message") + (fates and f": {fates}"))


def _journal_row(journal: Report) -> tuple[str, str]:
    stores = f", of {journal['stores']} stores or unconnected parts" * (journal["stores"] > 1)
    return journal[
        "robot"
    ], f"{_counted(journal['steps'], 'step')} in {_counted(journal['runs'], 'run')}{stores}"


def _print_route(report: Report) -> None:
    message = report["message"]
    ends = f"from {message['from'] or 'an unknown sender'} to {message['to'] or 'an unknown recipient'}"
    holders = f" ({', '.join(message['custodians'])})" if message["custodians"] else ""
    _say(f"{message['id']}  {'a file ' * message['file']}{ends}: {FATES[message['fate']]}{holders}")
    rows = [
        (
            "" if hop["age_ms"] is None else format_duration(max(0, hop["age_ms"])),
            hop["robot"],
            hop["what"] + (f"  ({hop['part']})" if hop["part"] else ""),
        )
        for hop in message["route"]
    ]
    print_rows(rows, indent="  ")


def _print_findings(report: Report) -> None:
    violations, unchecked = report["violations"], report["unchecked"]
    for one in violations[:_MOST_LISTED]:
        which = f"{one['message']}: " if one["message"] else ""
        _say(f"VIOLATION ({one['rule']}): {which}{one['what']} (run {one['run']}, step {one['n']})")
    _say_rest(violations)
    for one in unchecked[:_MOST_LISTED]:
        ids = one["messages"]
        some = ", ".join([id[:8] for id in ids[:_IDS_LISTED]] + ["..."] * (len(ids) > _IDS_LISTED))
        _say(f"NOT CHECKED: {one['what']}" + (f" ({_counted(len(ids), 'message')}: {some})" if ids else ""))
    _say_rest(unchecked)
    if places := report["unreadable_lines"]:
        count = _counted(len(places), "line")
        _say(f"passed over {count} that could not be read, from {places[0]}. Any step lost so is named above")
    broken = Counter(one["rule"] for one in violations)
    holds = "holds as far as it could be checked" if unchecked else "holds"
    print_rows(
        [(f"{rule} rule", _counted(broken[rule], "violation") if broken[rule] else holds) for rule in RULES]
    )


def _say_rest(findings: list[Report]) -> None:
    if len(findings) > _MOST_LISTED:
        _say(f"and {len(findings) - _MOST_LISTED:,} more, which --json lists")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _say(line: str) -> None:
    click.echo(printable(line))
