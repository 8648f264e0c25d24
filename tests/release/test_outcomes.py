"""What a sender hears, and is told that it cannot, beside robots of 1.0. The default forwarding is used."""

import time

import pytest

from tests.release.harness import NEW, OLD, MixedFleet
from tests.service.expect import refused
from tests.service.harness import wait_for

pytestmark = pytest.mark.system


def has_heard_of_keys(robot, other):
    return other.name not in robot.client.status()["identity"]["upgrade"]["waiting_for"]


@pytest.mark.parametrize(("version", "arrives"), [(OLD, False), (NEW, True)], ids=["1.0", "now"])
def test_mail_that_a_fixed_sensor_has_taken_arrives_once_a_path_opens(tmp_path, version, arrives):
    with MixedFleet(tmp_path, base=version, sensor=version, relay=version, rover=version) as fleet:
        base, sensor, relay, rover = fleet
        sensor.start(base.start())
        task = base.client.send("rover", "task", "inspect")
        wait_for(lambda: base.states()[task] == "released")
        base.client.put("path", "open")
        rover.start(relay.start(base))
        wait_for(rover.values)
        wait_for(rover.inbox) if arrives else time.sleep(5)
        assert rover.inbox() == ["inspect"] * arrives


def test_receipts_and_cancels_come_through_a_1_0_carrier(tmp_path):
    """The drone and the rover are never up together, once each knows of the other's keys."""
    with MixedFleet(tmp_path, drone=NEW, mule=OLD, rover=NEW) as fleet:
        drone, mule, rover = fleet
        fleet.upgrade()
        drone.take_keys().start(mule.start())
        rover.take_keys().start(mule)
        wait_for(lambda: has_heard_of_keys(drone, rover) and has_heard_of_keys(rover, drone))
        rover.stop()

        task, unwanted = drone.client.send_many([("rover", "task", "inspect"), ("rover", "other", "x")])
        wait_for(lambda: len(mule.states()) == 2)
        assert drone.client.cancel(unwanted).cancel == "chasing"
        wait_for(lambda: len(mule.states()) == 3)
        drone.kill()

        rover.start(mule)
        wait_for(lambda: set(rover.states().values()) == {"inbox", "closed"})
        assert rover.inbox() == ["inspect"]
        wait_for(rover.is_asleep)
        before_done = mule.states().keys()
        rover.client.done(task)
        wait_for(lambda: mule.states().keys() - before_done)
        rover.kill()

        drone.start(mule)
        assert drone.client.wait(task, "done").outcome == "done"
        assert drone.client.wait(unwanted, "cancel").cancel == "in_time"
        assert mule.inbox() == drone.inbox() == []


def test_a_1_0_robot_gets_and_sends_mail_once_and_its_sender_is_told_what_it_cannot_learn(tmp_path):
    with MixedFleet(tmp_path, drone=NEW, mule=NEW, rover=OLD) as fleet:
        drone, mule, rover = fleet
        fleet.upgrade()
        drone.take_keys().start(mule.take_keys().start())
        rover.start(mule)

        result = drone.cli("send", "rover", "task", "inspect", "--until", "done", check=False)
        task = result.stdout.strip()
        assert result.returncode == 6 and result.stderr.count("rover runs 1.0") == 1
        report = rover.client.send("drone", "report", "sound")
        assert wait_for(rover.inbox) == ["inspect"] and wait_for(drone.inbox) == ["sound"]
        assert drone.client.outcome(task).outcome == "pending"

        rover.client.done(task)
        drone.client.done(report)
        drone.stop()
        drone.start(mule, rover)
        assert drone.client.wait(task).outcome == "delivered"
        wait_for(lambda: set(rover.states().values()) == {"closed"})
        assert rover.inbox() == drone.inbox() == []
        assert drone.cli("cancel", task, check=False).returncode == 7


def test_a_service_that_still_runs_1_0_is_sent_no_option_that_it_would_ignore(tmp_path):
    with MixedFleet(tmp_path, drone=OLD, rover=OLD) as fleet:
        drone = fleet["drone"].start().become(NEW)
        for options in ({"urgent": True}, {"replace": True}):
            with refused("version", "restart it"):
                drone.client.send("rover", "stop", "now", **options)
        for command in (["send", "rover", "stop", "now", "--wait"], ["sent"], ["cancel", "abcd"]):
            assert "restart it" in drone.cli(*command, check=False).stderr
        task = drone.cli("send", "rover", "task", "x").stdout.strip()
        assert list(drone.states()) == [task] and "carried" in drone.cli("status", task).stdout
        with refused("version", "restart it"):
            drone.client.wait(task)

        drone.stop()
        assert drone.start().client.status()["forwarding"] == "spread"
        assert [(one["id"], one["outcome"]) for one in drone.ask("sent")] == [(task, "pending")]
