"""Ages across restarts, reboots, suspends and a wall clock that jumps."""

import ctypes
import json
import subprocess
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


@pytest.mark.parametrize("synchronised", [False, True])
def test_a_wall_clock_step_changes_nothing(robot, machine, synchronised):
    machine.set(synchronised=synchronised)
    begin(robot)
    for wall_s in (YEAR, -YEAR, -int(time.time())):
        machine.set(wall_s=wall_s)
        assert (hours(robot), robot.inbox()) == (0, ["short", "long"])
    robot.stop()
    machine.set(wall_s=YEAR)
    robot.start()
    assert (hours(robot), robot.inbox()) == (0, ["short", "long"])


def test_suspend_counts_and_so_does_downtime_within_a_boot(robot, machine):
    begin(robot)
    machine.wait(2 * HOUR)
    assert (hours(robot), robot.inbox()) == (2, ["long"])
    robot.kill()
    machine.wait(3 * HOUR)
    assert json.loads(robot.cli("get", "door", "--json").stdout)[0]["age_ms"] // 1000 // HOUR == 5
    robot.start()
    assert hours(robot) == 5 and not untimed(robot)


def test_a_reboot_between_synchronised_clocks_adds_its_downtime(robot, machine):
    machine.set(synchronised=True)
    begin(robot)
    robot.kill()
    machine.reboot(off_s=3 * HOUR)
    robot.start()
    assert (hours(robot), robot.inbox(), untimed(robot)) == (3, ["long"], False)


@pytest.mark.parametrize(
    ("before", "after", "off_s"),
    [(False, True, YEAR), (True, False, YEAR), pytest.param(True, False, -int(time.time()), id="to-1970")],
)
def test_any_other_reboot_resumes_from_the_last_saved_age(robot, machine, before, after, off_s):
    machine.set(synchronised=before)
    begin(robot)
    machine.wait(HOUR)
    robot.stop()
    machine.reboot(off_s, synchronised=after)
    robot.start()
    assert (hours(robot), robot.inbox(), untimed(robot)) == (1, ["short", "long"], True)
    assert "was not timed" in robot.cli("status").stdout


def test_a_synchronised_clock_that_went_back_makes_nothing_younger(robot, machine):
    machine.set(synchronised=True)
    begin(robot)
    machine.wait(HOUR)
    robot.stop()
    machine.reboot(off_s=-YEAR)
    assert hours(robot.start()) == 1


def test_what_has_expired_stays_expired(robot, machine):
    begin(robot)
    machine.wait(2 * HOUR)
    assert robot.inbox() == ["long"]
    robot.kill()
    machine.reboot(off_s=0)
    assert robot.start().inbox() == ["long"]

    robot.kill()
    machine.wait(9 * HOUR)
    assert json.loads(robot.cli("inbox", "--json").stdout) == []
    machine.reboot(off_s=0)
    assert robot.start().inbox() == []


def test_facts_are_trimmed_on_schedule(robot, machine):
    robot.configure(max_fact_age="1h")
    begin(robot)
    machine.wait(2 * HOUR)
    wait_for(lambda: robot.values() == {"long": "long"})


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
