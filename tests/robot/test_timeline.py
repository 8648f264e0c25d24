"""Ages across restarts, reboots, suspends and a wall clock that jumps."""

import pytest

from tests.robot.rig import HOUR, MINUTE, run
from tines.robot.time.timeline import WAIT_MS

YEAR = 365 * 24 * HOUR


def begin(rig):
    rig.start().put("door", "open")
    rig.send("rover", "short", "90m")
    rig.send("rover", "long", "10h")


def age(rig):
    return rig.ask("get", prefix="door")["items"][0]["age_ms"]


def untimed(rig):
    return rig.ask("status")["clock"]["since_untimed_reboot_ms"] is not None


@pytest.mark.parametrize("synchronised", [False, True])
def test_a_wall_clock_step_changes_nothing(rover, synchronised):
    rover.synchronised = synchronised
    begin(rover)
    for step in (YEAR, -2 * YEAR, -rover.wall_ms):
        rover.wall_ms += step
        assert (age(rover), rover.inbox()) == (0, ["short", "long"])
    rover.stop()
    rover.wall_ms += YEAR
    assert (age(rover.start()), rover.inbox()) == (0, ["short", "long"])


def test_suspend_counts_and_so_does_downtime_within_a_boot(rover):
    begin(rover)
    rover.skip(2 * HOUR)
    assert (age(rover), rover.inbox()) == (2 * HOUR, ["long"])
    rover.kill()
    rover.skip(3 * HOUR)
    assert age(rover) == age(rover.start()) == 5 * HOUR and not untimed(rover)


def test_a_reboot_between_synchronised_clocks_adds_its_downtime(rover):
    rover.synchronised = True
    begin(rover)
    rover.kill()
    rover.reboot(off_ms=3 * HOUR)
    assert (age(rover.start()), rover.inbox(), untimed(rover)) == (3 * HOUR, ["long"], False)


@pytest.mark.parametrize(
    ("before", "after", "off_ms"), [(False, True, YEAR), (True, False, YEAR), (True, False, -57 * YEAR)]
)
def test_any_other_reboot_resumes_from_the_last_saved_age(rover, before, after, off_ms):
    rover.synchronised = before
    begin(rover)
    rover.skip(HOUR)
    rover.stop()
    rover.reboot(off_ms)
    rover.synchronised = after
    assert age(rover.start()) == HOUR
    run(WAIT_MS if before else 0, rover)  # Network time may yet come.
    assert (rover.inbox(), untimed(rover)) == (["short", "long"], True)


def test_a_power_cut_takes_at_most_half_a_minute_off_ages(rover):
    begin(rover)
    run(10 * MINUTE + 29_000, rover)
    rover.kill()
    rover.reboot(off_ms=HOUR)
    assert age(rover.start()) == 10 * MINUTE


def test_a_synchronised_clock_that_went_back_makes_nothing_younger(rover):
    rover.synchronised = True
    begin(rover)
    rover.skip(HOUR)
    rover.stop()
    rover.reboot(off_ms=-YEAR)
    assert age(rover.start()) == HOUR


def test_what_has_expired_stays_expired(rover):
    begin(rover)
    rover.skip(2 * HOUR)
    assert rover.inbox() == ["long"]
    rover.kill()
    rover.reboot(off_ms=0)
    assert rover.start().inbox() == ["long"]

    rover.kill()
    rover.skip(9 * HOUR)
    assert rover.inbox() == []
    rover.reboot(off_ms=0)
    assert rover.start().inbox() == []


def test_facts_are_trimmed_on_schedule(make):
    rover = make("rover", max_fact_age=HOUR)
    begin(rover)
    run(HOUR, rover)
    assert "door" in rover.values()
    run(2 * MINUTE, rover)
    assert "door" not in rover.values()
