"""Ages across reboots, with and without a time source."""

from contextlib import suppress

import pytest

from tests.stack.fleet import Fleet
from tests.stack.station import HOUR, NoReply
from tines.robot.time.timeline import WAIT_MS


def night(fleet, station, synchronised):
    station.cut_power()
    fleet.run(12 * HOUR)
    station.machine.synchronised = synchronised
    station.boot()


@pytest.mark.parametrize("edge", range(7))
def test_a_night_from_before_mail_was_written_is_never_added_to_its_age(edge):
    with Fleet("drone", synchronised=True) as fleet:
        drone = fleet["drone"]
        fleet.run(1_000)
        night(fleet, drone, synchronised=False)
        drone.fuse.set(edge)
        with suppress(NoReply):
            drone.send("drone", "task", "go")
        drone.cut_power()
        drone.machine.synchronised, drone.reads_mail = True, False
        drone.start()
        fleet.run(WAIT_MS + 1_000)
        stored = [mail for mail in fleet.promises.mail.values() if mail.copies.get("drone")]
        assert len(drone.pages("inbox")) == len(stored) == (edge >= 3)
