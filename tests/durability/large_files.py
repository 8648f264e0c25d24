"""The longer tests of files on real services. `make large-files` runs them."""

import subprocess

import pytest

from tests.durability.test_files import check_arrival, fill, fleet, mount, wait_until_it_has
from tests.service.files import MB, peak_kb
from tests.service.harness import TINES, wait_for

__all__ = ["fleet", "mount"]
pytestmark = pytest.mark.system


@pytest.mark.parametrize("victim", ["mule", "rover"])
def test_a_disk_that_fills_in_the_middle_of_a_file_takes_no_custody_and_recovers_unaided(
    fleet, mount, victim
):
    drone, taker = fleet["drone"], fleet[victim]
    mount(taker.home, 50 * MB)
    file = drone.client.send_file("rover", "map", fleet.map)
    taker.start(drone.start())
    wait_until_it_has(taker, 0.1)
    ballast = fill(taker.home)
    wait_for(lambda: "room" in drone.client.outcome(file).why, 60)
    assert drone.states()[file] == "carried" and file not in taker.states()

    ballast.unlink()
    wait_for(lambda: file in taker.states(), 120)
    assert taker.process.poll() is None and "Traceback" not in taker.log()
    if victim == "mule":
        drone.kill()
        fleet["rover"].start(taker)
    check_arrival(fleet, file)


def test_memory_does_not_grow_with_the_file(fleet):
    drone, mule, rover = fleet
    drone.start(mule.start())
    rover.start(mule)

    def peak_of(robot, *args, **streams):
        """It reports its own: a child's `ru_maxrss` starts at its parent's."""
        report = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
        command = [
            TINES[0],
            "-c",
            f"{report}\nfrom tines.cli import main; main()",
            "--home",
            robot.home,
            *args,
        ]
        return int(subprocess.check_output(command, **streams).split(b"VmHWM:")[1].split()[0])

    def peaks(size):
        with subprocess.Popen(["head", "-c", str(size), "/dev/zero"], stdout=subprocess.PIPE) as head:
            sending = peak_of(drone, "send", "rover", "map", "--file", "-", stdin=head.stdout)
        (mail,) = wait_for(rover.client.inbox, 200)
        saving = peak_of(rover, "save", mail.id, "/dev/null")
        rover.client.done(mail)
        return [sending, saving, *(peak_kb(robot.process.pid) for robot in fleet)]

    small, large = peaks(16 * MB), peaks(48 * MB)
    assert max(after - before for before, after in zip(small, large, strict=True)) < 8000, (small, large)
