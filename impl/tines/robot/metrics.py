"""A status and the fleet as Prometheus's text format. No label holds a topic, a value or an address."""

from collections.abc import Iterable, Iterator, Mapping

from tines.common.text import printable
from tines.robot.protocol import Message
from tines.robot.reports.listing import CODES

Sample = tuple[Mapping[str, str], float | None]
"""One whose value is None is not known, and is left out."""
_COUNTED = {"facts", "mail", "mail_records"}  # Any other quota is in bytes.


def text(status: Message, fleet: Message) -> str:
    """All the metrics."""
    families = (*_robot(status, fleet), *_quotas(status), *_traffic(status), *_members(fleet["members"]))
    return "".join(families)


def _robot(status: Message, fleet: Message) -> Iterator[str]:
    me = next((one for one in fleet["members"] if one["name"] == status["name"]), None)
    about = {"robot": status["name"], "fleet": status["fleet"], "version": me["version"] if me else ""}
    raised, clock = {one["code"] for one in me["warnings"]} if me else {"shut_out"}, status["clock"]
    yield _family("info", "This robot, its fleet and its release.", [(about, 1)])
    yield _single("running", "Whether the service is running.", status["running"])
    codes = [({"warning": code}, code in raised) for code in CODES if code != "unknown"]
    yield _family("warning", "Whether this robot has the warning.", codes)
    yield _single("clock_synchronised", "Whether the wall clock is synchronised.", clock["synchronised"])
    yield _single("report_period_seconds", "How often each robot reports.", fleet["report_every_ms"] / 1000)


def _quotas(status: Message) -> Iterator[str]:
    parts = {
        "used": "How much of the quota is used",
        "limit": "The quota",
        "spares": "How much of what is used would make way",
    }
    for unit in ("items", "bytes"):
        quotas = {
            name: one for name, one in status["quotas"].items() if (name in _COUNTED) == (unit == "items")
        }
        for part, meaning in parts.items():
            samples = [({"quota": name}, quota.get(part)) for name, quota in quotas.items()]
            yield _family(f"quota_{part}_{unit}", f"{meaning}, in {unit}.", samples)


def _traffic(status: Message) -> Iterator[str]:
    retention, links = status["retention"], status["links"]
    dropped = dict(retention["dropped"])
    unshared = dropped.pop("unshared")
    yield _single(
        "facts_unshared", "This robot's facts that no other is known to have.", retention["unshared"]
    )
    kinds = [({"kind": kind}, count) for kind, count in dropped.items()]
    yield _family("facts_dropped_total", "Facts that were dropped from this store.", kinds)
    yield _single("facts_dropped_unshared_total", "This robot's that went before another had them.", unshared)
    yield _single("mail_held_back", "Messages that wait for a predecessor.", status["held_back"])
    yield _single(
        "mail_withheld", "Messages that may have expired in a power-off.", status["clock"]["withheld"]
    )
    yield _single("mail_expired_unread_total", "Mail that expired unread.", status["expired_unread"]["count"])
    causes = [({"cause": drop["cause"]}, drop["count"]) for drop in status["drops"]]
    yield _family("drops_total", "What was dropped or refused since the service started.", causes)
    yield _single("links", "Links that the service has, or last had.", len(links))
    yield _single("links_up", "Links that are up.", sum(link["down"] is None for link in links))
    paths = [({"member": peer["name"]}, peer["path"]) for peer in status["peers"] if peer["path"]]
    paths = [(labels, path) for labels, path in paths if labels["member"] in status["members"]]
    round_trips = [(labels, path["round_trip_ms"] / 1000) for labels, path in paths]
    yield _family("path_round_trip_seconds", "The smoothed round trip to a peer.", round_trips)
    rates = [(labels, path["rate"]) for labels, path in paths]
    yield _family("path_rate_bytes_per_second", "The measured rate towards a peer.", rates)
    losses = [(labels, path["loss"]) for labels, path in paths]
    yield _family("path_loss_ratio", "The share of recent packets to a peer that were lost.", losses)


def _members(members: list[Message]) -> Iterator[str]:
    named = [({"member": one["name"]}, one) for one in members]
    about = [(at | {"kind": one["kind"] or "", "version": one["version"] or ""}, 1) for at, one in named]
    yield _family("member_info", "Each member, with its release if it has reported one.", about)
    in_contact = [(at, one["in_contact"]) for at, one in named]
    yield _family("member_in_contact", "Whether the member is in contact with this robot.", in_contact)
    for field, what in (("heard", "the member was last heard of"), ("report", "its last report was made")):
        ages = [(at, one[field]["ago_ms"] / 1000) for at, one in named if one[field]]
        yield _family(f"member_{field}_age_seconds", f"At least how long ago {what}.", ages)
    warnings = [(at | {"warning": warning["code"]}, 1) for at, one in named for warning in one["warnings"]]
    yield _family("member_warning", "Each warning that a member has.", warnings)


def _single(name: str, meaning: str, value: float) -> str:
    return _family(name, meaning, [({}, value)])


def _family(name: str, meaning: str, samples: Iterable[Sample]) -> str:
    name, kind = f"tines_{name}", "counter" if name.endswith("_total") else "gauge"
    lines = [f"{name}{_labels(labels)} {value + 0}\n" for labels, value in samples if value is not None]
    return "".join((f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n", *lines)) if lines else ""


def _labels(labels: Mapping[str, str]) -> str:
    pairs = ",".join(f'{name}="{_escaped(value)}"' for name, value in labels.items())
    return f"{{{pairs}}}" if pairs else ""


def _escaped(value: str) -> str:
    """`printable` leaves no line feed, and the format escapes only that and these two."""
    return printable(value).replace("\\", "\\\\").replace('"', '\\"')
