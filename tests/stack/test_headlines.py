"""A short contact spends its first bytes on current values."""

import pytest

from tests.stack.meetings import Traffic, meet, write
from tests.stack.network import Path
from tests.stack.scenes import pair
from tines.core import wire
from tines.robot.settings import RobotSettings
from tines.robot.store import RobotStore

RADIO = Path(rate=2000, delay_ms=20)


def a_moment_after_a_long_drive(base_has_facts, base_room):
    with pair(settings={"base": RobotSettings(max_facts=base_room)}) as fleet:
        rover, base = fleet
        if base_has_facts:
            base.put("own", "x")
        rover.put("door", "open")
        base.stop()
        for _ in range(3):
            write(rover, 200, topics=1)
            rover.stop()  # Idle hours cost the test nothing this way.
            fleet.run(3_600_000)
            rover.start()
        base.start()
        rover.put("rover/0", "the latest pose")
        meet(fleet, ms=1500, path=RADIO)
        assert base.store.fact_count() < 100
        return base.get("door") | base.get("rover/")


@pytest.mark.parametrize(("base_has_facts", "base_room"), [(False, 100_000), (True, 100_000), (True, 200)])
def test_an_old_door_and_the_latest_pose_go_before_hours_of_history(base_has_facts, base_room):
    expected = {"door": "open", "rover/0": "the latest pose"}
    assert a_moment_after_a_long_drive(base_has_facts, base_room) == expected


def test_youngest_first_would_miss_the_door(monkeypatch):
    monkeypatch.setattr(RobotStore, "_headlines", lambda *_: iter(()))
    assert "door" not in a_moment_after_a_long_drive(True, 100_000)


@pytest.mark.parametrize("base_room", [100_000, 400])
def test_short_contacts_reach_every_current_value_and_then_history(base_room):
    traffic = Traffic()
    with pair(settings={"base": RobotSettings(max_facts=base_room)}, watchers=[traffic]) as fleet:
        rover, base = fleet
        base.put("own", "x")
        write(rover, 150, topics=150)
        fleet.run(1000)
        write(rover, 450, topics=1)
        while len(base.get("rover/")) < 150:
            assert base.store.fact_count() < 250, "history has crowded out current values"
            meet(fleet, ms=4000, path=RADIO)
            assert fleet.now < 1_500_000
        while base.store.fact_count() < min(601, base_room - 40):
            meet(fleet, ms=4000, path=RADIO)
            assert fleet.now < 1_500_000


def test_one_writer_can_have_all_the_headlines():
    traffic = Traffic()
    with pair(watchers=[traffic]) as fleet:
        rover, _ = fleet
        values = write(rover, 600, topics=600)[1:]
        fleet.run(1000)
        history = write(rover, 50, topics=1)[:-1]
        meet(fleet, ms=2000)
        sent = [fact.id for pack in traffic.of(wire.Pack, "rover") for fact in pack.facts]
        assert max(map(sent.index, values)) < min(map(sent.index, history))


def test_a_small_difference_costs_few_offers_and_no_further_round_trip():
    traffic = Traffic()
    with pair(watchers=[traffic]) as fleet:
        rover, base = fleet
        write(rover, 500, topics=250)
        meet(fleet)
        write(rover, 3, topics=1)
        traffic.clear()
        meet(fleet)
        assert base.store.fact_count() == 503
        assert sum(len(offer.shorts) for offer in traffic.of(wire.Offer, "rover")) <= 128
        kinds = [frame[1] for who, frame in traffic.frames if who == "rover"]
        assert kinds[: kinds.index(wire.Pack.TAG)].count(wire.Offer.TAG) == 1
