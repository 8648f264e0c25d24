"""That the service reads the right clocks of Linux. tests/robot has what a robot makes of them."""

import ctypes
import json
import subprocess
import threading
import time

import pytest

from tests.service import clocked
from tests.service.harness import Fleet, wait_for
from tines.client import Client
from tines.service import clock

HOUR = 3600
YEAR = 365 * 24 * HOUR


@pytest.fixture
def machine(tmp_path):
    return clocked.Machine(tmp_path / "clock.json")


@pytest.fixture
def robot(tmp_path, machine):
    with Fleet(tmp_path, "rover", command=clocked.COMMAND, env=machine.env) as fleet:
        robot = fleet["rover"]
        robot.client = Client(robot.home, offline=False)  # This process has the real clocks.
        yield robot


def begin(robot):
    robot.start()
    robot.client.put("door", "open")
    robot.client.send("rover", "short", "short", "90m")
    robot.client.send("rover", "long", "long", "10h")


def hours(robot):
    """The fact's age. Real time passes too, but far less than an hour of it."""
    return robot.client.get("door")[0].age_ms // 1000 // HOUR


def untimed(robot):
    return robot.client.status()["clock"]["since_untimed_reboot_ms"] is not None


def test_ages_follow_the_boot_clock_and_across_a_reboot_the_wall_clock(robot, machine):
    begin(robot)
    machine.set(wall_s=YEAR, synchronised=True)
    machine.wait(2 * HOUR)
    assert (hours(robot), robot.inbox()) == (2, ["long"])
    robot.stop()
    machine.reboot(off_s=3 * HOUR)
    assert json.loads(robot.cli("get", "door", "--json").stdout)[0]["age_ms"] // 1000 // HOUR == 5
    assert not untimed(robot.start())
    robot.kill()
    machine.reboot(off_s=12 * HOUR, synchronised=False)
    assert (hours(robot.start()), robot.inbox(), untimed(robot)) == (5, [], True)
    status = robot.cli("status").stdout
    assert "was not timed" in status and "withheld: its lifetime seems to have ended" in status

    # The real-time clock was wrong, as network time now shows to a program that is waiting.
    waiting = robot.client.mail(timeout=30)
    mended = {"wall_s": machine.state["wall_s"] - 11 * HOUR, "synchronised": True}
    mender = threading.Timer(0.3, lambda: (machine.set(**mended), robot.client.status()))
    mender.start()
    assert next(waiting).text == "long"
    mender.join()


def test_a_night_brings_back_neither_an_old_value_nor_a_dead_order(tmp_path):
    with Fleet(tmp_path, "drone", "rover", command=clocked.COMMAND) as fleet:
        drone, rover = fleet
        drones, rovers = (clocked.Machine(tmp_path / f"{one.name}.json") for one in fleet)
        drone.client, rover.client = (Client(one.home, offline=False) for one in fleet)
        rover.start(env=rovers.env, wait=False)
        drone.start(rover, env=drones.env).client.put("door", "open")
        rover.wait_until_up()
        rover.client.send("drone", "task", "short", "10m")
        rover.client.send("drone", "task", "long", "24h")
        wait_for(lambda: len(drone.inbox()) == 2)
        drone.kill()

        drones.reboot(off_s=-int(time.time()))  # It wakes in 1970.
        rovers.wait(10 * HOUR)
        rover.client.put("door", "locked")
        assert drone.cli("inbox", env=drones.env).stdout == ""
        drone.start(rover, env=drones.env)
        assert wait_for(drone.inbox) == ["long"]
        wait_for(lambda: drone.values("door") == rover.values("door") == {"door": "locked"})

        rover.kill()
        drones.set(wall_s=10 * HOUR, synchronised=True)
        drone.client.send("drone", "task", "short", "10m")
        drone.kill()
        drones.reboot(off_s=0, synchronised=False)  # It wakes with the time that it had saved.
        assert drone.start(env=drones.env).inbox() == []
        drones.set(wall_s=22 * HOUR, synchronised=True)
        assert wait_for(drone.inbox) == ["long"]


@pytest.mark.system
def test_the_kernels_clock_status_is_read_where_the_c_header_puts_it(tmp_path):
    source = f"""
        #include <stddef.h>
        #include <sys/timex.h>
        _Static_assert(offsetof(struct timex, maxerror) == {clock._Timex.maxerror.offset}, "offset");
        _Static_assert(sizeof(struct timex) <= {ctypes.sizeof(clock._Timex)}, "size");
        int main(void) {{ struct timex t = {{0}}; return adjtimex(&t) >= 0 && t.maxerror < 16000000; }}
    """
    subprocess.run(["gcc", "-x", "c", "-", "-o", tmp_path / "probe"], input=source, text=True, check=True)
    assert subprocess.run([tmp_path / "probe"]).returncode == clock.synchronised()
