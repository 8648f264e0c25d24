"""How often two writes are put in the wrong order, in a fleet that works shifts."""

from itertools import pairwise

from tests.stack.fleet import Fleet
from tests.stack.shifts import WORK, Shifts
from tests.stack.station import HOUR

NAMES = [f"robot{number}" for number in range(8)]
TOPICS, STEPS, SEEDS = 10, 500, range(3)
CLOCKS = (("None", {}), ("Real-time clocks", {"has_rtc": True}), ("Network time", {"synchronised": True}))


def pairs(seed, clocks):
    """Of two robots' successive writes to a topic: whether wrong by stamps, and by each robot's ages."""
    with Fleet(*NAMES, seed=seed) as fleet:
        for station in fleet:
            vars(station.machine).update(clocks)
        shifts = Shifts(fleet, WORK | {"switch_off": 2}, TOPICS)
        shifts.work(STEPS, mean_gap_ms=HOUR // 3)
        fleet.heal()
        held = [{fact["id"]: fact for fact in station.pages("export")} for station in fleet]
        for topic in {write.topic for write in shifts.writes}:
            order = [fact["id"] for fact in fleet[NAMES[0]].pages("history", topic=topic)]
            for first, second in pairwise(write for write in shifts.writes if write.topic == topic):
                if first.robot != second.robot:
                    by_age = [facts[first.id]["age_ms"] < facts[second.id]["age_ms"] for facts in held]
                    yield order.index(first.id) < order.index(second.id), by_age


def rows():
    """(clocks, pairs, the share wrong by stamps, the share wrong by ages, the share that ages disagree on)"""
    for title, clocks in CLOCKS:
        found = [pair for seed in SEEDS for pair in pairs(seed, clocks)]
        by_stamp, by_age = zip(*found, strict=True)
        shares = sum(by_stamp), sum(map(sum, by_age)) / len(NAMES), sum(len(set(one)) > 1 for one in by_age)
        yield title, len(found), *(share / len(found) for share in shares)
