"""FleetTime.tla must explain the fleet times of real robots, through wrong clocks, nights and wipes."""

from dataclasses import replace
from random import Random

import pytest

from model.runner.time_bounds import fleet_time
from tests.ties.claims import DAY, PATHS, SCALE, record
from tests.ties.explain import assert_each_bug_stops, assert_explained, explained_by, kinds_in
from tines.robot.time import fleet_time as code
from tines.robot.time.fleet_time import FleetTime

pytestmark = pytest.mark.slow

HOUR, YEAR = SCALE["Hour"], SCALE["Year"]
NIGHT, MONTHS, SHELVED, PAST_THE_CEILING = 24, 90 * DAY, 400 * DAY, 5000 * YEAR
ERRORS = HOUR, HOUR + 1, MONTHS, YEAR, YEAR + 1, 30 * YEAR, PAST_THE_CEILING, -4 * YEAR, -50 * YEAR

STORIES = {
    "a wild clock is doubted twice": [
        ("set_wall", "c", 0),
        ("meet", "bc"),
        ("set_wall", "a", YEAR + 1),
        ("meet", "ab"),
        ("restart", "a"),
        ("meet", "ab"),
    ],
    "a clock is past the ceiling": [("set_wall", "a", PAST_THE_CEILING)],
    "a clock is set after a night": [
        ("set_wall", "c", 0),
        ("meet", "bc"),
        ("switch_off", "b", NIGHT),
        ("set_wall", "b", 0),
    ],
    "a slow clock meets a new robot": [("set_wall", "a", 0), ("set_wall", "a", -4 * YEAR), ("meet", "ab")],
    "a mended clock steps back": [
        ("set_wall", "c", 0),
        ("set_wall", "a", MONTHS),
        ("switch_off", "a", NIGHT),
        ("set_wall", "a", 0),
        ("meet", "ac"),
        ("restart", "a"),
    ],
    "a doubt is slept off": [
        ("set_wall", "c", 0),
        ("set_wall", "a", HOUR + 1),
        ("meet", "ac"),
        ("switch_off", "c", NIGHT),
    ],
    "two shelved robots doubt their clocks": [
        ("set_wall", "c", 0),
        ("meet", "abc"),
        ("switch_off", "a", SHELVED),
        ("switch_off", "b", SHELVED),
        ("set_wall", "a", 0),
        ("set_wall", "b", 0),
        ("meet", "ab"),
    ],
}


def random_steps(seed, count=24):
    """The clock of a goes wild once, and may be mended. Only b is shelved, and only once."""
    random = Random(seed)
    error = ERRORS[seed % len(ERRORS)]
    once = [
        ("set_wall", "c", 0),
        ("set_wall", "a", error),
        ("set_wall", "b", 0),
        ("switch_off", "b", SHELVED),
    ]
    steps = []
    for _ in range(count):
        name = random.choice("abc")
        meeting = ("meet", random.choice(["ab", "ac", "bc", "abc"]), random.choice(list(PATHS)))
        others = ("switch_off", name, random.choice([1, NIGHT])), ("restart", name), ("wipe", name)
        steps += random.choices([meeting, *others], [6, 2, 1, 1])
    for step, latest in zip(once, (4, count // 2, count, count), strict=True):
        steps.insert(random.randrange(latest), step)
    mended_at = random.randrange(steps.index(once[1]), len(steps)) + 1
    has_slept = any(step[:2] == ("switch_off", "a") for step in steps[:mended_at])
    if not (has_slept and 0 < error <= NIGHT):
        steps.insert(mended_at, ("set_wall", "a", 0))
    return steps


def explained(runs):
    safety = fleet_time("", 3, new="abc", clocked="bc", restarts=1000).config
    return explained_by("FleetTimeTrace", replace(safety, constants={**safety.constants, **SCALE}), runs)


@pytest.mark.oracle("FleetTime")
def test_the_model_explains_every_fleet_time(tie_seeds):
    runs = {name: record(steps) for name, steps in STORIES.items()}
    runs |= {seed: record(random_steps(seed), seed) for seed in tie_seeds}
    assert_explained(runs, explained(runs))
    kinds = {"SetWall", "HearWall", "HearPeer", "Off", "Restart", "Wipe", "Tells", "Shows"}
    assert kinds_in(*runs.values()) == kinds

    def shown(story, name):
        return [(e[2] - SCALE["Right"], len(e[3])) for e in runs[story] if e[:2] == ("Shows", name)]

    assert shown("a wild clock is doubted twice", "b")[-1] == (0, 1)
    assert shown("a clock is set after a night", "b")[-2:] == [(-NIGHT, 0), (0, 0)]
    assert shown("a mended clock steps back", "a")[-3:] == [(MONTHS, 0), (0, 0), (0, 0)]
    assert shown("two shelved robots doubt their clocks", "a")[-2:] == [(-SHELVED, 1), (0, 0)]


def one_source_twice(patch):
    follow = FleetTime._follow

    def twice(fleet, source, lead, store_ms):
        if source in fleet.disputes:
            fleet.disputes["00" * 16] = fleet.disputes[source]
        return follow(fleet, source, lead, store_ms)

    patch.setattr(FleetTime, "_follow", twice)


def unbounded_drag(patch):
    patch.setattr(code, "LONGEST_OFF_MS", code.CEILING_MS)


def no_ceiling(patch):
    patch.setattr(code, "CEILING_MS", 2**48)


def hour_if_synchronised(patch):
    hear_wall = FleetTime.hear_wall

    def trusting(fleet, lead, store_ms):
        fleet._wall_lead = lead
        hear_wall(fleet, lead, store_ms)

    patch.setattr(FleetTime, "hear_wall", trusting)


def back_on_any_two(patch):
    def is_outvoted_by(fleet, lead):
        return not fleet._is_agreed and not fleet._is_set() and fleet.lead - lead > code.CLOSE_MS

    patch.setattr(FleetTime, "_is_outvoted_by", is_outvoted_by)


BUGS = {
    one_source_twice: ("a wild clock is doubted twice", "Tells"),
    unbounded_drag: ("a wild clock is doubted twice", "Tells"),
    no_ceiling: ("a clock is past the ceiling", "Shows"),
    hour_if_synchronised: ("a clock is set after a night", "Shows"),
    back_on_any_two: ("a slow clock meets a new robot", "Tells"),
}


@pytest.mark.planted("FleetTime")
def test_the_model_stops_at_each_planted_bug():
    bugs = {plant.__name__: (plant, STORIES[story], kind) for plant, (story, kind) in BUGS.items()}
    assert_each_bug_stops(bugs, record, explained)
