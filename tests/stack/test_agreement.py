"""The fleet's one order of facts, through weeks of shifts, wipes, restored cards and wrong clocks."""

import pytest

from tests.stack.fleet import Fleet
from tests.stack.shifts import FAULTS, WORK, Shifts
from tines.core.clocks import Clocks
from tines.robot.time.author import Author


def check(seed, steps=60, weights=WORK | FAULTS):
    with Fleet("base", "drone", "mule", "rover", seed=seed) as fleet:
        shifts = Shifts(fleet, weights)
        shifts.work(steps)
        fleet.heal()
        fleet.run(5_000)
        fleet.heal()
        orders = [
            [
                (fact["id"], fact["stamp"])
                for n in range(3)
                for fact in one.pages("history", topic=f"topic/{n}")
            ]
            for one in fleet
        ]
        assert all(dict(order) == dict(orders[0]) for order in orders), f"an id has two stamps (seed {seed})"
        assert all(order == orders[0] for order in orders), f"the orders differ (seed {seed})"
        assert all(one.get() == fleet["base"].get() for one in fleet), f"the values differ (seed {seed})"
        place = {id: number for number, (id, _) in enumerate(orders[0])}
        for _, id, seen, _ in shifts.writes:
            beaten = all(place[id] < place[other] for other in seen if {id, other} <= place.keys())
            assert beaten, f"a write lost to one that it had seen (seed {seed})"
        return len(place)


def test_all_agree_and_a_write_beats_what_it_has_seen(seeds):
    for seed in seeds[::2]:
        assert check(seed) > 5


@pytest.mark.parametrize(
    ("owner", "name", "bug", "faults", "broken"),
    [
        (Clocks, "holds", lambda *_: False, {}, "two stamps"),
        (
            Author,
            "_write_again",
            lambda self: self._provisional.freeze(),
            {"back_up": 12, "restore": 6},
            "two stamps",
        ),
        (
            Author,
            "_above_rivals",
            lambda self, topic, fleet_ms, now: fleet_ms,
            {"wrong_clock": 6},
            "lost to one that it had seen",
        ),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, owner, name, bug, faults, broken):
    monkeypatch.setattr(owner, name, bug)
    with pytest.raises(AssertionError, match=broken):
        for seed in range(12):
            check(seed, 30, WORK | faults)
