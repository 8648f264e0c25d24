"""Deletes and loggers, on whole robots that miss things and lose power."""

from contextlib import suppress

import pytest

from tests.stack.fleet import Fleet
from tests.stack.station import HOUR, NoReply
from tests.stack.storm import Storm


def meet(fleet, *names):
    fleet.connect(*names)
    fleet.run(8_000)
    fleet.part(*names)
    fleet.run(15_000)


@pytest.mark.parametrize("missed_it_by", ["being away", "being off", "a restored backup"])
def test_a_topic_stays_deleted_when_a_robot_that_missed_it_comes_back(missed_it_by):
    with Fleet("drone", "mule", "rover") as fleet:
        drone, mule, rover = fleet
        rover.put("hazard/1", "oil")
        meet(fleet)
        assert drone.get() == {"hazard/1": "oil"}
        rover.stop()
        backup = rover.backup()
        rover.cut_power() if missed_it_by == "being off" else rover.start()
        drone.call("delete", topic="hazard/1")
        meet(fleet, "drone", "mule")
        if missed_it_by == "a restored backup":
            meet(fleet, "drone", "rover")
            rover.restore(backup)
        drone.cut_power()
        mule.stop()
        fleet.run(HOUR // 6)
        mule.start()
        rover.start()
        assert rover.get() == {"hazard/1": "oil"}
        meet(fleet, "mule", "rover")
        assert mule.get() == rover.get() == {}
        rover.put("hazard/1", "ice")
        fleet.heal()
        assert [one.get() for one in fleet] == [{"hazard/1": "ice"}] * 3


@pytest.mark.parametrize("seed", range(2))
def test_a_logger_gets_every_reading_once_through_crashes_and_power_cuts(seed):
    weights = {"meet": 12, "part": 3, "kill": 2, "cut_power": 2, "cut_power_at_a_flush": 2, "put": 25}
    with Fleet("base", "drone", "mule", seed=seed) as fleet:
        base, log = fleet["base"], []

        def read(most):
            with suppress(NoReply):
                reply = base.call("next_facts", after=log[-1]["cursor"] if log else None)
                log.extend(reply["items"][:most])  # Then the logger dies, and starts again from its file.
                return reply["items"]

        storm = Storm(fleet, weights)
        for _ in range(40):
            storm.blow(1_500, mean_gap_ms=500)
            read(most=2)
        fleet.heal()
        base.stop()
        while read(most=None):
            pass
        assert len(log) > 20
        assert sorted(fact["id"] for fact in log) == sorted(fact["id"] for fact in base.pages("export"))
