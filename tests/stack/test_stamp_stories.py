"""The runs by which the models refute simpler rules of time, played by real robots."""

import pytest

from tests.stack.fleet import Fleet
from tests.stack.network import Path
from tests.stack.station import HOUR
from tests.stack.test_fleet_time import DAY, YEAR, doors, fleet_ms, meet, night
from tests.stack.test_wire_rules import sending
from tines_reference.sync_wire import Time


def with_lost_times():
    """The type of station, and the names of those whose Time frames are lost, for the test to change."""
    lost = set()
    return sending(Time, lambda who, time: None if who.name in lost else time), lost


def test_a_write_above_a_value_from_after_the_night_is_not_corrected_into_the_future():
    station, lost = with_lost_times()
    with Fleet("drone", "rover", "mule", station=station) as fleet:
        drone, rover, mule = fleet
        meet(fleet)
        night(fleet, drone)
        rover.put("door", "locked")
        drone.start()
        lost.add("rover")
        meet(fleet, "drone", "rover")
        assert doors(drone) == ["locked"] and fleet_ms(rover) - fleet_ms(drone) > HOUR
        lost.clear()
        drone.put("door", "open")
        meet(fleet, "drone", "rover")
        mule.put("door", "later")
        meet(fleet)
        assert doors(*fleet) == ["later"] * 3


@pytest.mark.parametrize("into_contact_ms", [0, 450, 850, 1250])
def test_a_write_as_a_contact_opens_is_corrected_with_those_before_it(into_contact_ms):
    with Fleet("drone", "rover") as fleet:
        drone, rover = fleet
        meet(fleet)
        night(fleet, drone)
        rover.put("door", "locked")
        night(fleet, drone)
        fleet.connect(path=Path(delay_ms=200))
        drone.boot()
        drone.put("door", "ajar")
        drone.start()
        fleet.run(into_contact_ms)
        drone.put("door", "open")
        fleet.run(15_000)
        assert doors(drone, rover) == ["open", "open"]


@pytest.mark.parametrize("first_meeting", ["rover", "mule"])
@pytest.mark.parametrize("reboots", [0, 2])
def test_a_backup_that_has_met_nobody_brings_no_deleted_value_back(first_meeting, reboots):
    with Fleet("drone", "rover", "mule") as fleet:
        drone, rover, _ = fleet
        drone.put("door", "open")
        drone.stop()
        backup = drone.backup()
        for _ in range(reboots):
            night(fleet, drone, 1000)
            drone.start()
        drone.start()
        meet(fleet, "drone", "rover")
        rover.call("delete", topic="door")
        night(fleet, drone, 30 * DAY)
        drone.restore(backup)
        drone.start()
        meet(fleet, "drone", first_meeting)
        fleet.heal()
        assert doors(*fleet) == [None] * 3


@pytest.mark.parametrize("synchronised", [False, {"drone": True}])
def test_reboots_put_no_write_below_what_it_replaced(synchronised):
    with Fleet("drone", "rover", synchronised=synchronised) as fleet:
        drone, _ = fleet
        drone.put("door", "open")
        drone.stop()
        drone.restore(drone.backup())
        drone.machine.synchronised = False
        drone.start()
        drone.put("door", "locked")
        for _ in range(2):
            night(fleet, drone, 1000)
            drone.start()
            assert doors(drone) == ["locked"]
        meet(fleet)
        assert doors(*fleet) == ["locked"] * 2


def test_a_clock_that_is_years_behind_does_not_keep_a_robot_from_its_peer_s_time():
    with Fleet("drone", "rover", synchronised=True) as fleet:
        drone, rover = fleet
        meet(fleet)
        night(fleet, drone)
        drone.machine.wall_error_ms = -5 * YEAR
        drone.start()
        meet(fleet)
        assert abs(fleet_ms(drone) - fleet_ms(rover)) < 1000


def test_a_wild_clock_and_a_new_robot_do_not_put_the_right_time_back():
    with Fleet("drone", "new", synchronised={"drone": True}) as fleet:
        drone, new = fleet
        fleet.run(1_000)
        right_ms = fleet_ms(drone)
        drone.machine.wall_error_ms = -5 * YEAR
        fleet.run(60_000)
        meet(fleet)
        assert min(fleet_ms(drone), fleet_ms(new)) >= right_ms


def test_live_mail_that_came_between_two_power_offs_is_not_charged_for_the_first():
    with Fleet("drone", "rover", "base") as fleet:
        drone, rover, _ = fleet
        drone.reads_mail = False
        meet(fleet, "drone", "base")
        night(fleet, drone)
        drone.start()
        rover.send("drone", "task", "go")
        meet(fleet, "drone", "rover")
        night(fleet, drone, 60_000)
        drone.start()
        meet(fleet, "drone", "base")
        assert len(drone.pages("inbox")) == 1


def test_a_reboot_does_not_lower_a_delete_below_the_robot_s_own_frozen_write():
    with Fleet("drone", "rover") as fleet:
        drone, _ = fleet
        drone.put("door", "open")
        drone.stop()
        backup = drone.backup()
        drone.start()
        meet(fleet)
        drone.restore(backup)
        drone.start()
        fleet.run(1_000)
        drone.call("delete", topic="door")
        night(fleet, drone)
        drone.start()
        meet(fleet)
        assert doors(*fleet) == [None] * 2
