"""The links under real `tines run` processes."""

import pytest

from tests.service.harness import Fleet, wait_for

LARGEST = "x" * 1024


def inbox(robot):
    return sorted((mail.sender, mail.text) for mail in robot.client.inbox())


def test_mail_waits_for_a_serial_cable_to_be_plugged_in(short_path, cable):
    with Fleet(short_path, "base", "rover") as fleet:
        base, rover = (
            robot.start(args=["--serial", path]) for robot, path in zip(fleet, cable.paths, strict=True)
        )
        wait_for(lambda: base.in_contact() == {"rover"})
        cable.unplug()
        wait_for(lambda: not base.in_contact())
        base.client.send("rover", "task", LARGEST)
        cable.plug()
        wait_for(lambda: inbox(rover) == [("base", LARGEST)])


@pytest.mark.system
def test_a_mule_carries_mail_over_ble_across_a_kill(short_path, air):
    with Fleet(short_path, "drone", "mule", "rover") as fleet:
        air.part("drone", "rover")
        air.part("mule", "rover")
        flags = {robot: ["--ble", air.controller(robot.name)] for robot in fleet}
        drone, mule, rover = (robot.start(args=flags[robot]) for robot in fleet)
        mail = drone.client.send("rover", "task", LARGEST)
        wait_for(lambda: drone.states()[mail] == "released")
        mule.kill()
        air.part("drone", "mule")
        air.meet("mule", "rover")
        mule.start(args=flags[mule])
        wait_for(lambda: inbox(rover) == [("drone", LARGEST)])
        assert mule.stop() == 0
        wait_for(lambda: not rover.in_contact())
        assert "Traceback" not in mule.log() + rover.log() + drone.log()


@pytest.mark.system
def test_one_service_carries_mail_between_udp_serial_and_ble(short_path, air, cable):
    with Fleet(short_path, "hub", "wifi", "wire", "radio") as fleet:
        hub = fleet["hub"].start(args=["--serial", cable.paths[0], "--ble", air.controller("hub")])
        spokes = [
            fleet["wifi"].start(hub),
            fleet["wire"].start(args=["--serial", cable.paths[1]]),
            fleet["radio"].start(args=["--ble", air.controller("radio")]),
        ]
        wait_for(lambda: hub.in_contact() == {"wifi", "wire", "radio"})
        for sender in spokes:
            sender.client.put(f"seen/{sender.name}", LARGEST)
            for recipient in spokes:
                if recipient is not sender:
                    sender.client.send(recipient.name, "task", LARGEST)
        for robot in spokes:
            expected = sorted((other.name, LARGEST) for other in spokes if other is not robot)
            wait_for(lambda robot=robot, expected=expected: inbox(robot) == expected)
            wait_for(lambda robot=robot: len(robot.values("seen/")) == 3)
            assert robot.in_contact() == {"hub"}
        sealed = {link["name"].partition(":")[0]: link["sealed"] for link in hub.client.status()["links"]}
        assert sealed == {"udp": True, "serial": False, "ble": True}
