"""Where is my message, and why?"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tines.common.units import format_duration
from tines.core.envelope import is_envelope
from tines.core.observation import NodeId, Observation
from tines.core.store import MailRecord, MailState
from tines.robot import paths
from tines.robot.parts import Parts
from tines.robot.post.halves import Halves
from tines.robot.post.letter import read_letter
from tines.robot.protocol import Message, bytes_field
from tines.robot.retention import losses
from tines.robot.time.timekeeping import source_name
from tines.robot.views import content

_RECENT_MAIL = 1000
_CARRIERS_NAMED = 2
_USERS_NAMED = 5


class _Delay(NamedTuple):
    cause: str
    is_in_flight: bool


class _Delays:
    """The peers whose links hold mail up. The links are asked once, however many messages are described."""

    def __init__(self, robot: Parts) -> None:
        self._robot = robot

    @cached_property
    def by_peer(self) -> dict[NodeId, _Delay]:
        robot, delays = self._robot, {}
        for peer, (addr, path) in robot.activity.paths(robot.machine.now()).items():
            name = robot.members.name_of(peer)
            if cause := paths.obstacle(path, name):
                delays[peer] = _Delay(cause, is_in_flight=False)
            elif cause := paths.distance(path, name):
                # With nothing in flight the peer has had the mail, and distance is no excuse.
                measured = robot.host.links.measured_path(addr)
                if measured and measured.unconfirmed_since is not None:
                    delays[peer] = _Delay(cause, is_in_flight=True)
        return delays


def summary(robot: Parts) -> Message:
    """All of a status but its mail."""
    activity, settings, invite = robot.activity, robot.settings, robot.members.invite
    timeline = robot.timeline
    now, counts, usage = _now_after_purge(robot), robot.store.counts(), robot.machine.usage()
    return {
        "name": invite.name,
        "id": invite.node_id.hex(),
        "fleet": invite.fleet.name,
        "key_generation": invite.fleet.generation,
        "members": robot.members.names,
        "twins": robot.credentials.twins.status(),
        "home": usage.home,
        "running": activity.running,
        "pid": usage.pid if activity.running else None,
        "forwarding": settings.forwarding,
        **activity.status(now),
        "quotas": {
            "facts": {"used": robot.store.fact_count(), "limit": settings.max_facts},
            "mail": {"used": counts.mail, "limit": settings.max_mail},
            "mail_records": {"used": counts.mail_records, "limit": settings.max_mail_records},
            "disk": {"used": usage.disk_bytes, "limit": settings.max_disk},
        },
        "retention": _retention(robot),
        "identity": robot.membership.status(),
        "expired_unread": robot.expiries.summary(now),
        "storage_error": activity.storage_error,
        "clock": {
            "synchronised": robot.machine.read_clocks().wall_ms is not None,
            "since_untimed_reboot_ms": timeline.since_untimed_reboot(now),
            "fleet_ms": timeline.fleet_ms(now),
            "behind": timeline.fleet.is_behind,
            "disputed": [
                {"clock": source_name(source, robot.members), "ahead_ms": lead - timeline.fleet.lead}
                for source, lead in timeline.fleet.disputes.items()
            ],
            "withheld": Halves(robot.store).messages_among(timeline.withholding.records(now)),
        },
    }


def _retention(robot: Parts) -> Message:
    users, name_of = robot.keeper.users(), robot.members.name_of
    return {
        "dropped": losses.dropped(robot.store),
        "biggest": [
            {"observer": name_of(who) or "others", "facts": facts}
            for who, facts in users.most_common(_USERS_NAMED)
        ],
        "unshared": robot.keeper.usage.unshared(users[robot.node.id]),
        "rules": keep_rules(robot),
    }


def keep_rules(robot: Parts) -> list[Message]:
    """The fleet's rules, by prefix."""
    return [
        bytes_field("prefix", rule.prefix)
        | {"count": rule.count, "duration_ms": rule.duration_ms}
        | {"observer": robot.members.name_of(rule.observer)}
        for rule in robot.keep_rules.rules.values()
    ]


def held(robot: Parts, after: tuple[int, int]) -> Iterator[tuple[Message, str]]:
    """All open mail, and the closed among the latest, each with its cursor. A cursor is a state and a serial.

    States only move forward, so going through them in order misses no mail that moves meanwhile.
    A long message comes once, where the first of its halves does.
    """
    now, delays = robot.machine.now(), _Delays(robot)
    for state in (state for state in MailState if state >= after[0]):
        serial = after[1] if state == after[0] else 0
        if state is MailState.CLOSED:
            serial = max(serial, robot.store.last_serial - _RECENT_MAIL)
        for record in robot.store.mail_records(now, serial, state):
            if not record.expired(now):
                parts = _parts(robot, record, now)
                if all((state, record.serial) <= (part.state, part.serial) for part in parts):
                    yield _describe(robot, parts, delays), f"{state.value}:{record.serial}"


def describe(robot: Parts, record: MailRecord) -> Message:
    """One message. A closed one has lost its sender, topic and value, and a carrier knows only the first."""
    return _describe(robot, _parts(robot, record, robot.machine.now()), _Delays(robot))


def _parts(robot: Parts, record: MailRecord, now: int) -> list[MailRecord]:
    """It and any other half that is here, the head first."""
    ids = Halves(robot.store).parts_of(record.id)
    return list(filter(None, (record if id == record.id else robot.store.mail_record(id, now) for id in ids)))


def _furthest_behind(robot: Parts, parts: list[MailRecord]) -> MailRecord:
    """A message has got only as far as that one has."""
    if len(parts) == 1:
        return parts[0]
    return min(parts, key=lambda part: (part.state, not robot.handovers.was_given_up(part.id)))


def _content(robot: Parts, mail: Observation | None) -> Message:
    if mail and not is_envelope(mail):
        return content(mail)
    if mail and (annex := robot.store.annex(mail.id)):
        letter = read_letter(annex)
        return bytes_field("topic", letter.topic) | bytes_field("value", letter.value)
    return {"topic": None, "value": None}


def _describe(robot: Parts, parts: list[MailRecord], delays: _Delays) -> Message:
    now, name_of, record = robot.machine.now(), robot.members.name_of, _furthest_behind(robot, parts)
    mail = None if record.expired(now) else robot.store.get(record.id, now)
    taker = None if record.to == robot.node.id else robot.handovers.taker(record)
    unread = _was_unread(robot, record, now)
    taken_by = None if taker is None else name_of(taker)
    withholding = robot.timeline.withholding
    withheld = not record.expired(now) and withholding.why(record, now)
    if cause := robot.handovers.cause(record.id) or robot.review.condemns(record.id):
        why, mail = f"given up here, because {cause}", None
    elif withheld:
        why = f"withheld: {withheld}"
    elif mail and (wait_ms := robot.inbox.longest_wait_ms(record.id, now)) is not None:
        why = (
            f"held back until the message that {name_of(mail.observer)} sent before it on this topic "
            f"has come, for {format_duration(wait_ms)} more at most"
        )
    elif record.to == robot.node.id:
        why = _why_here(record, unread)
    else:
        why = _why(robot, record, taken_by, delays, have_had_it=(taker, mail.observer if mail else None))
    if len(parts) == 1 and Halves(robot.store).pair_of(record.id):
        is_waiting = record.state is MailState.INBOX and not (withheld or unread)
        why = f"half of a long message: {'waiting for the other half' if is_waiting else why}"
    return {
        "id": parts[0].id.hex(),
        "to": name_of(record.to),
        "state": record.state.name.lower(),
        "taken_by": taken_by,
        "remaining_ms": max(0, withholding.left_ms(record, now)),
        "withheld": bool(withheld),
        "expired_unread": bool(unread),
        "why": why,
        "sender": None if mail is None else name_of(mail.observer),
    } | _content(robot, mail)


def _now_after_purge(robot: Parts) -> int:
    """With the service down, nothing else has had the node look at the time."""
    robot.node.next_poll(now := robot.machine.now())
    return now


def _was_unread(robot: Parts, record: MailRecord, now: int) -> bool | None:
    if record.to != robot.node.id or not record.expired(now):
        return False
    return record.state is MailState.INBOX or robot.expiries.was_unread(record)


def _why_here(record: MailRecord, unread: bool | None) -> str:
    if unread is None:
        return "it arrived here, and has expired"
    if unread:
        return "expired unread: it reached the inbox, and was never done"
    return "waiting for `tines done`" if record.state is MailState.INBOX else "done"


def _why(
    robot: Parts,
    record: MailRecord,
    taken_by: str | None,
    delays: _Delays,
    have_had_it: tuple[NodeId | None, ...],
) -> str:
    to = robot.members.name_of(record.to)
    if record.state is MailState.CLOSED:
        if not robot.handovers.was_given_up(record.id):
            return f"reached {to}'s inbox, where it may not have been read"
        return "given up here" + (f", after {taken_by} took a copy" if taken_by else "")
    if taken_by == to:
        return f"taken in {to}'s name, which was not proved, as on a wire: this copy is kept just in case"
    if robot.router.stays_here(record) and not robot.members.keeps(record.to):
        return f"stuck: it is not sealed, and {to} is no longer wired to this robot. Send it again"
    if delay := delays.by_peer.get(record.to):
        return f"{'on its way' if delay.is_in_flight else 'waiting'}: {delay.cause}"
    if record.to in robot.activity.in_contact:
        return f"on offer to {to}, which has not taken it: it may be full"
    if record.state is MailState.RELEASED:
        return f"{taken_by or 'another robot'} took custody; it goes straight to {to} if they meet"
    if not robot.activity.running:
        return "waiting for `tines run`"
    if robot.router.stays_here(record):
        return f"waiting to meet {to} on this robot's wire"
    causes = (delay.cause for peer, delay in delays.by_peer.items() if peer not in have_had_it)
    named = list(islice(causes, _CARRIERS_NAMED + 1))
    if len(named) > _CARRIERS_NAMED:
        named[-1] = "other links are slow too"
    return "; ".join([f"waiting to meet {to}, or a robot that will carry it", *named])
