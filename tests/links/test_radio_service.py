"""Real `tines run` processes on a simulated radio channel, which is fast so that the tests are."""

import os
import time
from random import Random

import pytest

from tests.service.harness import Fleet, wait_for
from tines.sim.radio.channel import Channel
from tines.sim.radio.ptys import PtyChannel

pytestmark = pytest.mark.slow
BAUD = 115_200
PATIENCE_S = 90


@pytest.fixture
def air():
    with PtyChannel(Channel(rate=BAUD, baud=BAUD, record=True)) as air:
        yield air


def port(robot):
    return robot.fleet.root / f"{robot.name}.tty"


def start(air, robots, settings=""):
    for robot in robots:
        if not port(robot).exists():
            air.plug(robot.name, port(robot))
        robot.start(args=["--radio", f"{port(robot)}@{BAUD}{settings}"], wait=False)
    for robot in robots:
        robot.wait_until_up()
    return robots


def soon(condition):
    return wait_for(condition, PATIENCE_S)


def deliver(sender, recipient, value):
    mail = sender.client.send(recipient.name, "errand", value)
    soon(lambda: sender.client.outcome(mail).outcome == "delivered")
    assert recipient.inbox()[-1] == value


def recording(air):
    with air.held() as channel:
        return list(channel.ether.recording)


def test_a_fleet_shares_facts_and_mail_through_a_kill_and_an_unplugged_modem(short_path, air):
    with Fleet(short_path, "station", "harvester", "tractor") as fleet:
        station, harvester, tractor = start(air, list(fleet))
        for robot in fleet:
            robot.client.put(f"moisture/{robot.name}", "dry as a bone")
        soon(lambda: all(len(robot.values("moisture/")) == 3 for robot in fleet))
        deliver(station, harvester, "cut the north field " * 50)

        harvester.kill()
        start(air, [harvester])
        deliver(station, harvester, "after the kill")

        air.unplug("station")
        soon(lambda: "plug it in" in station.log() and not station.in_contact())
        assert "tines_links_up 1\n" in station.client.metrics()  # Of two, with UDP.
        air.plug("station", port(station))
        deliver(station, tractor, "after the unplugging")
        assert f"radio:{port(station)}  sealed  up" in "  ".join(station.cli("status").stdout.split())

        assert tractor.stop() == 0
        assert not any("Traceback" in robot.log() for robot in fleet)

    on_air = b"".join(packet.data for packet in recording(air))
    secrets = [*fleet.robots, "moisture", "errand", "dry as", "north field"]
    assert len(on_air) > 2000 and [word for word in secrets if word.encode() in on_air] == []


def test_another_fleet_noise_and_a_recording_change_nothing(short_path, air):
    with Fleet(short_path / "ours", "base", "rover") as ours, Fleet(short_path / "theirs", "other") as theirs:
        base, rover, other = start(air, [*ours, *theirs])
        other.client.put("soil/1", "theirs")
        deliver(base, rover, "first")
        soon(lambda: "stranger" in base.drops() and "stranger" in other.drops())

        with air.held() as channel:
            tape = channel.add_modem("tape", lambda _: None)
        for data in [*(packet.data for packet in recording(air)), Random(0).randbytes(3000)]:
            with air.held():
                tape.write(data)
            time.sleep(0.04)
        soon(lambda: "noise" in base.drops())

        deliver(base, rover, "second")
        assert rover.inbox() == ["first", "second"] and not base.values("soil/") | rover.values("soil/")
        assert base.in_contact() == {"rover"} and not other.in_contact()


def test_a_duty_cycle_holds_back_a_backlog(short_path, air):
    duty, head_start_ms = 0.05, 50  # For the clocks of the channel and the service.
    with Fleet(short_path, "base", "rover") as fleet:
        base, rover = start(air, list(fleet), f",air={BAUD},duty={duty:.0%}")
        soon(rover.in_contact)
        rover.client.put_many((f"soil/{number}", os.urandom(200)) for number in range(100))
        soon(lambda: base.used("facts") >= 5)
        time.sleep(3)  # With no limit, it would be sending for most of this.
        with air.held() as channel:
            used_ms, elapsed_ms = channel.ether.counts["rover"].airtime_ms, channel.ether.now
        assert used_ms <= duty * elapsed_ms + head_start_ms


def test_a_bad_setting_stops_the_service_with_its_cause(short_path):
    with Fleet(short_path, "base") as fleet:
        fleet["base"].configure(radio=[f"{short_path}/modem@9600,duty=1"])
        result = fleet["base"].cli("run", check=False)
        assert result.returncode == 78
        assert "config.toml: radio: " in result.stderr and "duty: 1 needs its sign" in result.stderr
