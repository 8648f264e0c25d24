"""Where is my message, and why?"""

from collections.abc import Iterator

from tines.core.store import MailRecord, MailState
from tines.robot.parts import Parts
from tines.robot.protocol import Message
from tines.robot.views import content

_RECENT_MAIL = 1000


def summary(robot: Parts) -> Message:
    """All of a status but its mail."""
    activity, settings, invite = robot.activity, robot.settings, robot.members.invite
    now, counts, usage = _now_after_purge(robot), robot.store.counts(), robot.machine.usage()
    return {
        "name": invite.name,
        "id": invite.node_id.hex(),
        "fleet": invite.fleet.name,
        "key_generation": invite.fleet.generation,
        "members": robot.members.names,
        "home": usage.home,
        "running": activity.running,
        "pid": usage.pid if activity.running else None,
        "forwarding": settings.forwarding,
        "links": activity.links(),
        "peers": activity.peers(now),
        "drops": activity.drops(),
        "quotas": {
            "facts": {"used": robot.store.fact_count(), "limit": settings.max_facts},
            "mail": {"used": counts.mail, "limit": settings.max_mail},
            "mail_records": {"used": counts.mail_records, "limit": settings.max_mail_records},
            "disk": {"used": usage.disk_bytes, "limit": settings.max_disk},
        },
        "expired_unread": robot.expiries.summary(now),
        "storage_error": activity.storage_error,
        "clock": {
            "synchronised": robot.machine.read_clocks().wall_ms is not None,
            "since_untimed_reboot_ms": robot.timeline.since_untimed_reboot(now),
        },
    }


def held(robot: Parts, after: tuple[int, int]) -> Iterator[tuple[Message, str]]:
    """All open mail, and the closed among the latest, each with its cursor. A cursor is a state and a serial.

    States only move forward, so going through them in order misses no mail that moves meanwhile.
    """
    now = robot.machine.now()
    for state in (state for state in MailState if state >= after[0]):
        serial = after[1] if state == after[0] else 0
        if state is MailState.CLOSED:
            serial = max(serial, robot.store.last_serial - _RECENT_MAIL)
        for record in robot.store.mail_records(now, serial, state):
            if not record.expired(now):
                yield describe(robot, record), f"{state.value}:{record.serial}"


def describe(robot: Parts, record: MailRecord) -> Message:
    """One message. A closed one has lost its sender, topic and value."""
    now, name_of = robot.machine.now(), robot.members.name_of
    mail = None if record.expired(now) else robot.store.get(record.id, now)
    taker = None if record.to == robot.node.id else robot.handovers.taker(record)
    unread = _was_unread(robot, record, now)
    taken_by = None if taker is None else name_of(taker)
    return {
        "id": record.id.hex(),
        "to": name_of(record.to),
        "state": record.state.name.lower(),
        "taken_by": taken_by,
        "remaining_ms": max(0, record.born + record.lifetime_ms - now),
        "expired_unread": bool(unread),
        "why": _why_here(record, unread) if record.to == robot.node.id else _why(robot, record, taken_by),
        "sender": None if mail is None else name_of(mail.observer),
    } | ({"topic": None, "value": None} if mail is None else content(mail))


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


def _why(robot: Parts, record: MailRecord, taken_by: str | None) -> str:
    to = robot.members.name_of(record.to)
    if record.state is MailState.CLOSED:
        if taken_by == to:
            return f"reached {to}'s inbox, where it may not have been read"
        return "given up here" + (f", after {taken_by} took a copy" if taken_by else "")
    if record.to in robot.activity.in_contact:
        return f"on offer to {to}, which has not taken it: it may be full"
    if record.state is MailState.RELEASED:
        return f"{taken_by or 'another robot'} took custody; it goes straight to {to} if they meet"
    if not robot.activity.running:
        return "waiting for `tines run`"
    return f"waiting to meet {to}, or a robot that will carry it"
