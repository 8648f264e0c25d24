"""Which of two writes wins, through shifts, wipes, restored cards and wrong clocks."""

from contextlib import suppress

import pytest

from tests.stack.fleet import Fleet
from tests.stack.station import HOUR, NoReply
from tines.robot.time.provisional import CORRECTED

DAY = 24 * HOUR
YEAR = 365 * DAY


def meet(fleet, *names):
    fleet.connect(*names)
    fleet.run(15_000)
    fleet.part(*names)
    fleet.run(40_000)


def doors(*stations):
    return [station.get().get("door") for station in stations]


def fleet_ms(station):
    return station.call("status")["clock"]["fleet_ms"]


def night(fleet, station, ms=10 * HOUR):
    """With the other services down, so that the hours cost nothing. Their computers stay on."""
    station.cut_power()
    others = [one for one in fleet if one.robot]
    for one in others:
        one.stop()
    fleet.run(ms)
    for one in others:
        one.start()


@pytest.mark.parametrize(
    ("before", "synchronised"),
    [
        *(
            (before, clocks)
            for before in ("strangers", "acquainted", "seen")
            for clocks in (False, {"rover": True})
        ),
        ("acquainted", {"drone": True}),
    ],
)
@pytest.mark.parametrize("later_ms", [0, 2 * DAY])
def test_a_robot_that_was_off_brings_no_old_value_back(before, synchronised, later_ms):
    with Fleet("drone", "rover", synchronised=synchronised) as fleet:
        drone, rover = fleet
        if before == "acquainted":
            meet(fleet)
        drone.put("door", "open")
        if before == "seen":
            meet(fleet)
        night(fleet, drone)
        drone.machine.synchronised = False
        rover.put("door", "locked")
        night(fleet, drone, later_ms)
        drone.start()
        meet(fleet)
        assert doors(drone, rover) == ["locked", "locked"]


@pytest.mark.parametrize("how", ["running", "offline", "restarted", "buried", "wiped"])
def test_what_a_robot_writes_after_an_untimed_night_beats_what_was_written_during_it(how):
    with Fleet("drone", "rover") as fleet:
        drone, rover = fleet
        meet(fleet)
        night(fleet, drone)
        rover.put("door", "locked")
        if how == "wiped":
            drone.wipe()
        night(fleet, drone)
        drone.boot() if how == "offline" else drone.start()
        id = drone.put("door", "open")
        if how == "buried":
            drone.ask(*[{"op": "put", "topic": "pose", "value": "here"}] * (CORRECTED + 5))
            drone.stop()
        if how == "restarted":
            drone.kill()
        drone.start()
        meet(fleet)
        assert doors(drone, rover) == ["open", "open"]
        assert rover.pages("get", prefix="door")[0]["id"] == id


def test_a_correction_does_not_lift_a_write_above_a_later_one():
    with Fleet("drone", "rover") as fleet:
        drone, rover = fleet
        meet(fleet)
        night(fleet, drone)
        drone.start()
        drone.put("door", "open")
        fleet.run(2_000)
        rover.put("door", "locked")
        meet(fleet)
        assert doors(drone, rover) == ["locked", "locked"]


def test_network_time_corrects_them_too_before_any_meeting():
    with Fleet("drone", "rover", synchronised=True) as fleet:
        drone, rover = fleet
        night(fleet, drone)
        rover.put("door", "locked")
        rover.cut_power()
        fleet.run(HOUR)
        drone.machine.synchronised = rover.machine.synchronised = False
        drone.start()
        drone.put("door", "open")
        drone.machine.synchronised = True
        fleet.run(31_000)
        drone.machine.synchronised = False
        night(fleet, drone)
        drone.start(), rover.start()
        meet(fleet)
        assert doors(drone, rover) == ["open", "open"]


def test_real_time_clocks_order_robots_that_are_never_on_together():
    with Fleet("drone", "rover") as fleet:
        drone, rover = fleet
        drone.machine.has_rtc = rover.machine.has_rtc = True
        meet(fleet)
        drone.cut_power(), rover.cut_power()
        for station, value, hours in ((drone, "open", 5), (rover, "locked", 1)):
            fleet.run(9 * HOUR)
            station.boot()
            fleet.run(hours * HOUR)
            station.put("door", value)
            station.cut_power()
        drone.start(), rover.start()
        meet(fleet)
        assert doors(drone, rover) == ["locked", "locked"]


def test_a_restored_card_gives_no_id_a_second_stamp():
    with Fleet("drone", "rover", "mule") as fleet:
        drone, rover, mule = fleet
        meet(fleet)
        night(fleet, drone)
        rover.put("door", "locked")
        night(fleet, drone)
        drone.start()
        drone.put("door", "open")
        drone.stop()
        backup = drone.backup()
        drone.start()
        meet(fleet, "drone", "rover")
        drone.restore(backup)
        drone.start()
        meet(fleet, "drone", "mule")
        fleet.heal()
        assert doors(drone, rover, mule) == ["open"] * 3


@pytest.mark.parametrize("edge", range(8))
def test_a_power_cut_while_stamps_are_corrected_leaves_one_answer(edge):
    with Fleet("drone", "rover") as fleet:
        drone, rover = fleet
        meet(fleet)
        night(fleet, drone)
        rover.put("door", "locked")
        night(fleet, drone)
        drone.start()
        drone.put("door", "open")
        drone.fuse.set(edge)
        with suppress(NoReply):
            meet(fleet)
        night(fleet, drone)
        fleet.heal()
        assert len(set(doors(drone, rover))) == 1


@pytest.mark.parametrize("error_ms", [2 * DAY, 30 * YEAR, 7000 * YEAR, -2 * DAY, -5 * YEAR, -50 * YEAR])
@pytest.mark.parametrize("since", ["always", "a jump", "a reboot"])
@pytest.mark.slow
def test_one_wrong_clock_pins_nothing_and_drags_no_robot_that_has_the_time(error_ms, since):
    with Fleet("drone", "rover", "wild", synchronised={"drone": True, "rover": True}) as fleet:
        drone, rover, wild = fleet
        wild.machine.synchronised = True
        if since != "always":
            meet(fleet)
        if since == "a reboot":
            wild.cut_power()
        wild.machine.wall_error_ms = error_ms
        wild.start()
        wild.put("door", "wild")
        meet(fleet)
        assert abs(fleet_ms(drone) - drone.machine.read_clocks().wall_ms) < 1000

        # Neither of these two sees the other's write.
        for first, second in ((drone, rover), (rover, drone)):
            first.put("door", "earlier")
            fleet.run(1_000)
            second.put("door", "later")
            meet(fleet)
            assert doors(*fleet) == ["later"] * 3
        wild.put("door", "wild again")
        meet(fleet)
        assert doors(*fleet) == ["wild again"] * 3


def test_a_wild_clock_is_named_and_comes_back_once_it_is_mended():
    with Fleet("drone", "wild", synchronised={"drone": True}) as fleet:
        drone, wild = fleet
        wild.machine.synchronised, wild.machine.wall_error_ms = True, 30 * YEAR
        meet(fleet)
        assert [one["clock"] for one in drone.call("status")["clock"]["disputed"]] == ["wild"]
        assert sum("the clock of wild" in line for line in drone.machine.journal.lines) == 1

        wild.machine.wall_error_ms = 0
        fleet.run(HOUR)
        meet(fleet)
        assert abs(fleet_ms(wild) - fleet_ms(drone)) < 1000
        assert drone.call("status")["clock"]["disputed"] == []


def test_two_robots_that_agree_are_followed_however_far():
    with Fleet("drone", "rover", "shelved", synchronised=True) as fleet:
        drone, _, shelved = fleet
        night(fleet, shelved, 3 * YEAR)
        shelved.machine.synchronised = False
        shelved.start()
        meet(fleet, "drone", "shelved")
        assert fleet_ms(drone) - fleet_ms(shelved) > 2 * YEAR
        meet(fleet, "rover", "shelved")
        assert abs(fleet_ms(drone) - fleet_ms(shelved)) < 1000


def test_time_spreads_through_robots_that_stay_in_contact():
    with Fleet("base", "relay", "rover") as fleet:
        base, _, rover = fleet
        fleet.connect("base", "relay"), fleet.connect("relay", "rover")
        fleet.run(20_000)
        base.machine.synchronised = True
        fleet.run(40_000)
        assert abs(fleet_ms(rover) - base.machine.read_clocks().wall_ms) < 1000


def test_a_burst_of_writes_does_not_run_ahead_of_the_clock():
    with Fleet("drone", "rover", synchronised=True) as fleet:
        drone, rover = fleet
        drone.ask(*[{"op": "put", "topic": "door", "value": "open"}] * 200)
        fleet.run(10)
        rover.put("door", "locked")
        meet(fleet)
        assert doors(drone, rover) == ["locked", "locked"]


@pytest.mark.parametrize("zone_ms", [HOUR // 2, HOUR, 9 * HOUR])
def test_a_real_time_clock_in_local_time_does_not_outlast_network_time(zone_ms):
    with Fleet("drone", "rover", synchronised=True) as fleet:
        drone, rover = fleet
        machine = drone.machine
        meet(fleet)
        for _ in range(3):
            night(fleet, drone, 60_000)
            machine.has_rtc, machine.synchronised, machine.wall_error_ms = True, False, zone_ms
            drone.start()
            drone.put("gate", "open")
            fleet.run(2_000)
            machine.synchronised, machine.wall_error_ms = True, 0
            drone.put("door", "open")
        fleet.run(2_000)
        rover.put("door", "locked"), rover.put("gate", "locked")
        meet(fleet)
        assert drone.get() == rover.get() == {"door": "locked", "gate": "locked"}
        assert abs(fleet_ms(rover) - rover.machine.read_clocks().wall_ms) < 1000


def test_a_restart_does_not_undo_a_step_back():
    with Fleet("drone", "wild", synchronised={"drone": True}) as fleet:
        drone, wild = fleet
        wild.machine.synchronised, wild.machine.wall_error_ms = True, 90 * DAY
        wild.stop()
        night(fleet, wild)
        wild.start()
        wild.machine.wall_error_ms = 0
        meet(fleet)
        wild.stop()
        wild.start()
        assert abs(fleet_ms(wild) - fleet_ms(drone)) < 1000


def test_a_clock_that_a_timed_night_has_overtaken_is_no_longer_said_to_be_ahead():
    with Fleet("drone", "wild", synchronised={"drone": True}) as fleet:
        drone, wild = fleet
        wild.machine.synchronised, wild.machine.wall_error_ms = True, 2 * HOUR
        meet(fleet)
        night(fleet, drone)
        drone.start()
        assert drone.call("status")["clock"]["disputed"] == []
