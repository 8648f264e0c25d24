"""Turns bounds into a check of each model of time."""

from collections.abc import Collection

from model.runner.bounds import names
from model.runner.checks import Check, actions_of
from model.runner.tlc import Config

CLOCK_ERRORS = {"an hour": 1, "months": 4, "years": 9, "past the ceiling": 30, "years behind": -9}
"""How wrong a wild clock may be, in the units of FleetTime.tla."""
A_NIGHT_BEHIND = -2

_STAMP_STEPS = {
    "write": {"Stamp"},
    "tick": {"Tick"},
    "off": {"SwitchOff", "SwitchOn"},
    "wipe": {"Wipe"},
    "restore": {"BackUp", "Restore", "DropTwin"},
    "wild": {"GoWild", "Mend"},
    "trim": {"TrimFact"},
}


def fleet_time(
    name: str,
    nodes: int,
    *,
    new: str,
    clocked: str,
    restarts: int,
    errors: Collection[int] = tuple(CLOCK_ERRORS.values()),
    long: bool = False,
) -> Check:
    """Robot a has the wild clock. Those in `new` may start without calendar time, or be wiped."""
    constants = {
        "Node": set(names(nodes)),
        "New": set(new),
        "Clocked": set(clocked),
        "Wild": "a",
        "Errors": set(errors),
        "Restarts": restarts,
        "Bug": "",
    }
    steps = ["DragIsBounded", "TakesRightTime", "BackOnlyToTruth"]
    idle = set() if restarts else {"Night", "TimedNight", "Wipe"}
    config = Config("FleetTime", constants, ["LeavesHeadroom"], steps)
    return Check(name, config, actions_of("FleetTime") - idle, long=long)


def stamps(
    name: str,
    nodes: int,
    *,
    faulty: str = "a",
    new: str = "",
    clocked: str = "",
    long: bool = False,
    **budget: int,
) -> Check:
    """`budget` says how often each kind of step may happen, such as `write=2`. By default it never does."""
    constants = {
        "Node": set(names(nodes)),
        "Faulty": set(faulty),
        "New": set(new),
        "Clocked": set(clocked),
        "Budget": dict.fromkeys(_STAMP_STEPS, 0) | budget,
        "Bug": "",
    }
    idle = {step for kind, steps in _STAMP_STEPS.items() if kind not in budget for step in steps}
    if not clocked:
        idle.add("HearWall")
    if not (new or budget.keys() & {"off", "wipe", "restore"}):
        idle.add("Freeze")  # nobody is ever behind
    config = Config("Stamps", constants, ["OneStamp", "Agreement", "SeenIsBeaten", "TimedIsOrdered"])
    return Check(name, config, actions_of("Stamps") - idle, long=long)


def downtime(
    name: str, *, power_offs: int, lengths: Collection[int], lifetime: int, long: bool = False
) -> Check:
    """One message at one robot."""
    constants = {"Lifetime": lifetime, "PowerOffs": power_offs, "Lengths": set(lengths), "Bug": ""}
    claims = ["LiveMailIsKept", "KnownLateIsWithheld", "LaterMailIsNotCharged", "PeerClearsLiveMail"]
    return Check(name, Config("Downtime", constants, claims), actions_of("Downtime"), long=long)
