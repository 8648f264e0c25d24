"""Stamps.tla must explain each stamp that real robots give, correct and pass on, and the value that wins."""

from dataclasses import replace
from random import Random

import pytest

from model.runner.time_bounds import stamps
from tests.ties.explain import assert_each_bug_stops, assert_explained, explained_by, kinds_in
from tests.ties.writes import SCALE, record
from tines.core.clocks import Clocks
from tines.robot.time.author import Author
from tines.robot.time.provisional import Provisional

pytestmark = pytest.mark.slow

WILD_WEEKS = 40


def night(name, *meanwhile):
    return [("switch_off", name), ("wait", 5_000), *meanwhile, ("switch_on", name)]


STORIES = {
    "a write is corrected": [
        ("set_wall", "b"),
        ("meet", "ab"),
        *night("a", ("write", "b")),
        ("write", "a"),
        ("meet", "ab"),
    ],
    "a write goes above one from the night": [
        ("set_wall", "b"),
        ("meet", "ab"),
        *night("a", ("wait", 60_000), ("write", "b")),
        ("meet", "ab", "b"),
        *night("a"),
        ("write", "a"),
        ("meet", "ab"),
    ],
    "a newcomer is restored": [
        ("write", "a"),
        ("back_up", "a"),
        ("restore", "a"),
        ("write", "a", True),
        *night("a"),
        ("set_wall", "a"),
    ],
    "an original comes back": [
        ("write", "a"),
        *night("a"),
        ("back_up", "a"),
        ("meet", "ab"),
        ("restore", "a"),
        ("meet", "ab"),
    ],
    "a copy beats what replaced its lowered original": [
        ("set_wall", "b"),
        ("set_wall", "a", WILD_WEEKS),
        *night("a"),
        ("write", "a"),
        ("back_up", "a"),
        *night("a"),
        ("meet", "ab"),
        ("write", "b"),
        ("restore", "a"),
        ("meet", "ac"),
        ("meet", "ab"),
    ],
    "a wild clock is mended": [
        ("set_wall", "b"),
        ("set_wall", "a", WILD_WEEKS),
        ("write", "a"),
        ("set_wall", "a"),
        ("meet", "ab"),
        ("write", "b"),
        ("keep", "b", 1),
        ("wait", 3_000),
    ],
}


def random_steps(seed, count=30):
    """In every third run the clock of a is wild for a while, and no clock then outlasts a power-off."""
    random, steps = Random(seed), []
    off, backed_up, has_deleted, is_wild = set(), None, False, seed % 3 == 2
    kinds = {"write": 9, "meet": 8, "off": 4, "wait": 2, "wall": 1.5, "wipe": 0.7, "card": 3, "keep": 0.3}
    while len(steps) < count:
        (kind,), name = random.choices(list(kinds), list(kinds.values())), random.choice("aabc")
        if name in off:
            steps.append(("switch_on", name))
            off.remove(name)
        elif kind == "write":
            deletes = not has_deleted and random.random() < 0.2
            has_deleted |= deletes
            steps.append(("write", name, deletes))
        elif kind == "meet":
            names = random.choice(["ab", "ac", "bc", "abc"])
            steps.append(("meet", names, random.choice(names) if random.random() < 0.25 else ""))
        elif kind == "off":
            steps += [
                ("switch_off", name, not is_wild and random.random() < 0.5),
                ("wait", random.randrange(60_000)),
            ]
            off.add(name)
        elif kind == "wait":
            steps.append(("wait", random.randrange(30_000)))
        elif kind == "wall":
            steps.append(("set_wall", name, WILD_WEEKS * (is_wild and name == "a" and random.random() < 0.7)))
        elif kind == "wipe":
            steps.append(("wipe", name))
        elif kind == "keep":
            steps.append(("keep", name, random.choice([1, 2])))
        elif backed_up in (None, name):
            steps.append(("restore" if backed_up else "back_up", name))
            backed_up = None if backed_up else name
    return [*steps, *(("switch_on", name) for name in sorted(off)), ("meet", "abc")]


def explained(runs):
    budget = dict.fromkeys(["write", "tick", "off", "wipe", "restore", "trim"], 10_000)
    safety = stamps("", 3, faulty="abc", new="abc", clocked="abc", **budget).config
    return explained_by("StampsTrace", replace(safety, constants={**safety.constants, **SCALE}), runs)


@pytest.mark.oracle("Stamps")
def test_the_model_explains_every_stamp(tie_seeds):
    runs = {name: record(steps) for name, steps in STORIES.items()}
    runs |= {seed: record(random_steps(seed), seed) for seed in tie_seeds}
    assert_explained(runs, explained(runs))
    steps = {"Tick", "Write", "HearWall", "HearPeer", "Freeze", "Flush", "Pass", "Drop"}
    faults = {"SwitchOff", "SwitchOn", "Wipe", "BackUp", "Restore"}
    assert kinds_in(*runs.values()) == steps | faults | {"Ages", "Tells", "Holds", "Answers"}
    assert "Drop" in kinds_in(runs["an original comes back"]) & kinds_in(runs["a wild clock is mended"])
    answers = [
        event for event in runs["a copy beats what replaced its lowered original"] if event[0] == "Answers"
    ]
    assert {("Answers", "b", 2), ("Answers", "b", 1)} <= set(answers[-6:])
    times = [event[3][0] for event in runs["a wild clock is mended"] if event[:2] == ("HearPeer", "a")]
    assert times[-1] < SCALE["Start"] + SCALE["Discount"], "it has not stepped back"


def no_correction(patch):
    patch.setattr(Provisional, "facts", lambda *_: [])


def add_the_leap(patch):
    """The new time less the fact's age no longer limits a correction."""
    correct = Provisional.correct

    def unbounded(provisional, sign, now):
        with pytest.MonkeyPatch.context() as inner:
            inner.setattr(provisional._timeline, "fleet_ms", lambda _: 2**47)
            correct(provisional, sign, now)

    patch.setattr(Provisional, "correct", unbounded)


def stamp_by_clock_alone(patch):
    patch.setattr(Author, "_above_rivals", lambda _, topic, fleet_ms, now: fleet_ms)


def lower_at_reboot(patch):
    patch.setattr(Provisional, "_replaced", lambda *_: [])


def offer_before_flush(patch):
    patch.setattr(Clocks, "holds_facts", lambda _: False)
    patch.setattr(Clocks, "is_in_company", False)


def restore_keeps_ids(patch):
    patch.setattr(Author, "has_copies", False)


BUGS = {
    no_correction: ("a write is corrected", "Pass"),
    add_the_leap: ("a write goes above one from the night", "Pass"),
    stamp_by_clock_alone: ("a wild clock is mended", "Write"),
    lower_at_reboot: ("a newcomer is restored", "Holds"),
    offer_before_flush: ("an original comes back", "Pass"),
    restore_keeps_ids: ("a newcomer is restored", "Holds"),
}


@pytest.mark.planted("Stamps")
def test_the_model_stops_at_each_planted_bug():
    bugs = {plant.__name__: (plant, STORIES[story], kind) for plant, (story, kind) in BUGS.items()}
    assert_each_bug_stops(bugs, record, explained)
