"""What may be wrong with a robot. None of it says who sends what to whom."""

from enum import IntEnum

from tines.core.store import best_effort
from tines.robot import status
from tines.robot.parts import Parts
from tines.robot.reports.wire import tag_of
from tines.robot.time.fleet_time import OWN_CLOCK

_LEAST_FREE_BYTES = 1_000_000
_NEARLY = 0.95  # A sweep leaves a full store a little under its quota, and so do files, which come whole.


class Trouble(IntEnum):
    """Each is its bit in a report. A number is never used again for something else."""

    DISK_FULL = 0
    DISK_FAILING = 1
    FACTS_FULL = 2
    QUOTA_FULL = 3
    CLOCK_WRONG = 4
    LINK_DOWN = 5
    TWINS = 6
    NO_KEYS = 7
    UPGRADING = 8
    SHUT_OUT = 9
    NOT_RUNNING = 10


def troubles(robot: Parts) -> tuple[list[int], list[bytes]]:
    """This robot's at present, and the tags of the robots whose clocks it disputes."""
    activity, members, fleet_time = robot.activity, robot.members, robot.timeline.fleet
    usage = robot.machine.usage()
    is_full = activity.is_disk_full or (usage.free_bytes is not None and usage.free_bytes < _LEAST_FREE_BYTES)
    found = {
        Trouble.DISK_FULL: is_full,
        Trouble.DISK_FAILING: activity.storage_error is not None and not is_full,
        Trouble.CLOCK_WRONG: fleet_time.is_own_clock_wrong,
        Trouble.LINK_DOWN: activity.has_link_down,
        Trouble.NO_KEYS: members.keys is None,
        Trouble.UPGRADING: members.keys is not None and not members.upgrade.has_ended,
        Trouble.SHUT_OUT: members.is_shut_out,
        Trouble.NOT_RUNNING: not activity.running,
    }
    with best_effort():  # These read the disk, whose failing must still be told.
        quotas = status.quotas(robot, usage)
        facts = quotas.pop("facts")
        found[Trouble.FACTS_FULL] = facts["used"] >= _NEARLY * facts["limit"]
        quotas["files"] = quotas["files"] | {"limit": _NEARLY * quotas["files"]["limit"]}
        full = (0 < quota["limit"] <= quota["used"] - quota.get("spares", 0) for quota in quotas.values())
        found[Trouble.QUOTA_FULL] = any(full)
        found[Trouble.TWINS] = any(
            one["name"] == members.invite.name for one in robot.credentials.twins.status()
        )
    disputed = [tag_of(bytes.fromhex(source)) for source in fleet_time.disputes if source != OWN_CLOCK]
    return [int(trouble) for trouble, is_so in found.items() if is_so], disputed
