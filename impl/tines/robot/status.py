"""The state of a robot as a whole. `whereabouts` has that of each message."""

from tines.core.store import MailState
from tines.robot.machine import Usage
from tines.robot.parts import Parts
from tines.robot.post.halves import Halves
from tines.robot.protocol import Message, bytes_field
from tines.robot.retention import losses
from tines.robot.time.timekeeping import source_name

_USERS_NAMED = 5


def summary(robot: Parts) -> Message:
    """All of a status but its mail."""
    activity, settings, invite = robot.activity, robot.settings, robot.members.invite
    timeline = robot.timeline
    now, usage = _now_after_purge(robot), robot.machine.usage()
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
        "carries": settings.carry,
        "held_back": robot.inbox.count_held_back(),
        **activity.status(now),
        "quotas": quotas(robot, usage),
        "files_refused": robot.files.refused(),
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


def quotas(robot: Parts, usage: Usage) -> dict[str, Message]:
    """The `quotas` of a status."""
    settings, counts = robot.settings, robot.store.counts()
    spares = sum(map(robot.store.count_mail, (MailState.SPARE, MailState.RELEASED)))
    return {
        "facts": {"used": robot.store.fact_count(), "limit": settings.max_facts},
        "mail": {"used": counts.mail, "limit": settings.max_mail, "spares": spares},
        "mail_records": {"used": counts.mail_records, "limit": settings.max_mail_records},
        "disk": {"used": usage.disk_bytes, "limit": settings.max_disk},
        "files": robot.files.quota(),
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


def _now_after_purge(robot: Parts) -> int:
    """With the service down, nothing else has had the node look at the time."""
    robot.node.next_poll(now := robot.machine.now())
    return now
