"""The fleet at a glance: the reply to `fleet`."""

from typing import NamedTuple

from tines.common.version import VERSION
from tines.core.observation import NodeId
from tines.robot.identity.records import Kind
from tines.robot.parts import Parts
from tines.robot.protocol import RESERVED, Message
from tines.robot.reports.latest import Held
from tines.robot.reports.warnings import Trouble, troubles
from tines.robot.reports.wire import Age, Says, tag_of

_PIECE = 2048
MEANINGS = {
    Trouble.DISK_FULL: "its disk is full",
    Trouble.DISK_FAILING: "it cannot write to its disk",
    Trouble.FACTS_FULL: "its quota of facts is reached",
    Trouble.QUOTA_FULL: "a quota is full",
    Trouble.CLOCK_WRONG: "its clock is far from the fleet's",
    Trouble.LINK_DOWN: "a link is down",
    Trouble.TWINS: "two robots run under this name",
    Trouble.NO_KEYS: "it has no keys",
    Trouble.UPGRADING: "it waits for the upgrade from 1.0 to end",
    Trouble.SHUT_OUT: "it is shut out of the fleet",
    Trouble.NOT_RUNNING: "its service is not running",
}
CODES = (*(trouble.name.lower() for trouble in Trouble), "clock_disputed", "unknown")


class _Sign(NamedTuple):
    """That a member was alive."""

    age: Age
    by: str
    through: str | None


def fleet(robot: Parts) -> Message:
    """Every member, by name."""
    members, reports = robot.members, robot.reports
    reports.heed_members()
    reports.writers.catch_up()
    peers = {peer["name"]: peer for peer in robot.activity.status(robot.machine.now())["peers"]}
    _find_earlier_facts(robot, {*map(members.invite.fleet.node_id, peers), members.me})
    twins = {twin["name"] for twin in robot.credentials.twins.status()}
    return {
        "name": members.invite.name,
        "fleet": members.invite.fleet.name,
        "running": robot.activity.running,
        "report_every_ms": reports.own.period_ms,
        "members": [_member(robot, name, peers.get(name), is_twin=name in twins) for name in members.names],
    }


def _member(robot: Parts, name: str, peer: Message | None, *, is_twin: bool) -> Message:
    member = robot.members.invite.fleet.node_id(name)
    entry, held = robot.members.roster.entries().get(member), robot.reports.latest.by_tag.get(tag_of(member))
    says: Says | None = None
    if member == robot.members.me:
        bits, disputed = troubles(robot)  # As they are, undamped.
        says, age = Says(VERSION.encode(), sum(1 << bit for bit in bits), tuple(disputed)), Age(0)
        sign: _Sign | None = _Sign(age, "self", None)
    else:
        sign = min(_signs(robot, name, member, held, peer), key=lambda sign: sign.age.ms, default=None)
        if held:
            says, age = held.report.says, robot.reports.moments.age_of(held.made)
    is_board = entry is not None and (entry.kind is Kind.BOARD or entry.is_keyed_board)
    return {
        "name": name,
        "kind": "board" if is_board else "robot" if entry or says else None,
        "keeper": (entry.keeper or None) if entry else None,
        "in_contact": bool(peer and peer["in_contact"]),
        "heard": sign and _ago(sign.age) | {"by": sign.by, "through": sign.through},
        "report": says and _ago(age) | {"signed": bool(held and held.key_serial)},
        "version": says and says.version.decode(errors="backslashreplace"),
        "warnings": _warnings(robot, says or Says(b"", 0, ()), is_twin=is_twin),
    }


def _signs(robot: Parts, name: str, member: NodeId, held: Held | None, peer: Message | None) -> list[_Sign]:
    moments, signs = robot.reports.moments, []
    if peer:
        # A quiet link says nothing for a minute at a time, but knows within that if its peer has gone.
        is_there = peer["in_contact"] and not (peer["path"] and peer["path"]["silent_ms"])
        age = Age(0) if is_there else moments.age_of(moments.counted_ago(peer["last_seen_ms"]))
        signs.append(_Sign(age, "meeting", None))
    if held:
        through = None if held.through == name else held.through
        signs.append(_Sign(moments.age_of(held.made), "report", through))
    if (written := robot.reports.writers.by_member.get(member)) is None:
        return signs
    age = moments.age_of(written.made)
    # A fact may seem younger than it is. Its stamp and a report's serial are by the same robot's clock.
    if held and written.stamp is not None:
        if (later_s := written.stamp // 1000 - held.report.serial) <= 0:
            return signs
        reported = moments.age_of(held.made)
        if reported.doubt_ms:  # A fact does not bring what its carrier's clock said of a power-off.
            age = Age(age.ms, max(age.likely_ms, reported.likely_ms - 1000 * later_s) - age.ms)
    return [*signs, _Sign(age, "fact", written.through)]


def _ago(age: Age) -> Message:
    return {"ago_ms": age.ms, "at_least": age.doubt_ms is not None, "likely_ago_ms": age.likely_ms}


def _warnings(robot: Parts, says: Says, *, is_twin: bool) -> list[Message]:
    bits = says.warnings | is_twin << Trouble.TWINS
    found = [(one.name.lower(), text) for one, text in MEANINGS.items() if bits >> one & 1]
    if names := [
        robot.members.name_of(one) for one in map(robot.reports.latest.member, says.disputed) if one
    ]:
        found.append(("clock_disputed", f"it finds the clock of {' and '.join(names)} far ahead"))
    if bits >> len(Trouble):
        found.append(("unknown", "a warning of a later release: run `tines status` there"))
    return [{"code": code, "text": text} for code, text in found]


def _find_earlier_facts(robot: Parts, met: set[NodeId]) -> None:
    """A store that 1.0 filled has facts whose coming was never noted."""
    store, reports, now = robot.store, robot.reports, robot.machine.now()
    unheard = {
        member
        for member in robot.keeper.users().keys() - met - reports.writers.by_member.keys()
        if reports.latest.member(tag_of(member)) == member and not reports.latest.serial(tag_of(member))
    } - reports.writers.looked_for
    reports.writers.looked_for |= unheard
    for through in range(store.last_fact_serial, 0, -_PIECE):
        if not unheard:
            return
        after = max(0, through - _PIECE)
        if unheard & store.shelves.observers(after, through, _PIECE)[0].keys():
            for _, fact in store.facts_after(after, now, _PIECE):
                if fact.observer in unheard and not fact.topic.startswith(RESERVED):
                    reports.writers.note(fact, None)
            unheard -= reports.writers.by_member.keys()
            reports.hasten_save()
