"""Facts that were only heard are shown at once and flushed later, and fetched again if they are lost."""

import pytest

from tests.stack.fleet import Fleet
from tests.stack.meetings import FailingStation, Traffic, write
from tests.stack.scenes import pair
from tests.stack.sharing import Sharing
from tines.core import wire


def is_flushed(station):
    return station.store.flushed_fact_serial == station.store.last_fact_serial


@pytest.fixture
def traffic():
    return Traffic()


@pytest.fixture
def fleet(traffic):
    """The base has just flushed a first fact, and holds a second that it has not."""
    with pair(watchers=[traffic, Sharing()], station=FailingStation) as fleet:
        rover, base = fleet
        fleet.connect()
        fleet.run(62_000)
        for topic in ("first", "second"):
            rover.put(topic, "x")
            fleet.run(100)
            assert base.get(topic)
            assert is_flushed(base) == (topic == "first")
        traffic.clear()
        yield fleet


@pytest.mark.parametrize(("has_logger", "most_flushes"), [(False, 10), (True, 11)])
def test_a_fact_a_second_costs_few_flushes_and_none_waits_long(fleet, traffic, has_logger, most_flushes):
    rover, base = fleet
    serials = []
    for second in range(60):
        rover.put("soil", str(second))
        fleet.run(50)
        assert base.get("soil") == {"soil": str(second)}
        serials.append(base.store.last_fact_serial)
        if has_logger:
            base.robot.hasten_flush()
            base.get()
        fleet.run(950)
        assert second < 9 or base.store.flushed_fact_serial >= serials[second - 9]
    assert traffic.flushes["base"] <= most_flushes


def test_a_logger_gets_an_isolated_fact_at_once(fleet):
    fleet["base"].robot.hasten_flush()
    fleet["base"].get()
    fleet.run(1)
    assert is_flushed(fleet["base"])


def test_a_flood_is_flushed_as_it_comes(fleet, traffic):
    rover, base = fleet
    write(rover, 2500)
    fleet.run_until(lambda: base.store.fact_count() == 2502, 5000)
    assert base.store.last_fact_serial - base.store.flushed_fact_serial < 2048
    assert traffic.flushes["base"] <= 3


def test_mail_is_still_flushed_before_its_ack(fleet):
    rover, base = fleet
    rover.send("base", "task", "go")
    fleet.run_until(lambda: not rover.store.counts().mail, 1000, every_ms=1)
    base.cut_power()
    base.start()
    assert base.store.counts().mail == 1


def test_stopping_flushes(fleet):
    fleet["base"].stop()
    assert fleet["base"].get("second")


def test_what_a_power_cut_takes_is_fetched_again(fleet):
    base = fleet["base"]
    base.cut_power()
    base.start()
    assert not base.get("second")
    fleet.run_until(lambda: base.get("second"), 30_000)


def test_what_a_failed_flush_takes_is_fetched_again_in_the_same_contact(fleet):
    base = fleet["base"]
    base.store.failures = 1
    fleet.run_until(lambda: not base.get("second"), 10_000)
    fleet.run_until(lambda: base.get("second"), 5000)


def test_a_full_disk_is_not_fetched_for_again_and_again(fleet, traffic):
    rover, base = fleet
    base.store.failures = 10**9
    write(rover, 100)
    fleet.run(60_000)
    traffic.clear()
    fleet.run(120_000)
    assert 0 < sum(len(pack.facts) for pack in traffic.of(wire.Pack)) <= 4 * 102  # One try in 30 s.
    base.store.failures = 0
    fleet.run_until(lambda: base.store.fact_count() == 102 and is_flushed(base), 45_000)


def test_a_fact_is_passed_on_before_it_is_flushed():
    with Fleet("a", "b", "c") as fleet:
        a, b, c = fleet
        fleet.connect("a", "b")
        fleet.connect("b", "c")
        fleet.run(62_000)
        for topic in ("first", "second"):
            a.put(topic, "x")
            fleet.run(1000)
        assert c.get("second")
        assert not is_flushed(b)
