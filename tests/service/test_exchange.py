"""Facts and mail between running services, and links that come and go."""

import os
import socket
import sys

import pytest

from tests.service.expect import refused
from tests.service.harness import Fleet, loopback_address, wait_for


def test_an_epidemic_sender_keeps_custody(drone, mule):
    task = drone.start(args=["--forwarding", "epidemic"]).client.send("rover", "task", "x")
    mule.start(drone)
    wait_for(lambda: drone.client.message(task)["taken_by"] == "mule")
    assert drone.states() == mule.states() == {task: "carried"}


def test_a_peer_that_vanishes_and_returns_at_another_address_resumes(drone, rover):
    rover.start(drone.start())
    wait_for(drone.in_contact)
    rover.kill()
    drone.client.put_many((f"map/{n}", bytes(1024)) for n in range(200))
    drone.client.send("rover", "task", "go")
    rover.address = loopback_address()
    rover.start(drone)
    wait_for(lambda: rover.inbox() == ["go"] and rover.used("facts") == 200)


def test_a_peer_that_is_no_longer_listed_is_no_longer_called(drone, mule, rover):
    mule.start(drone.start())
    wait_for(mule.in_contact)
    mule.stop()
    mule.address = loopback_address()
    mule.start(rover.start())
    assert mule.client.wait(mule.client.send("rover", "task", "x"), timeout=30).arrived
    assert mule.in_contact() == {"rover"}


def test_status_says_why_a_link_is_down(drone, tmp_path):
    drone.start(loopback_address(), args=["--serial", tmp_path / "ttyACM0"])
    udp, serial = drone.client.status()["links"]
    assert udp["down"] is None and udp["peers"][0]["down"]
    assert "No such file" in serial["down"] and not serial["sealed"]
    assert "No such file" in drone.log() and "No such file" in drone.cli("status").stdout


def test_another_fleet_changes_nothing_and_is_counted(drone, tmp_path):
    drone.start().client.put("secret", "ours")
    with Fleet(tmp_path / "other", "drone", "rover") as other:
        stranger = other["rover"].start(drone)
        stranger.client.put("secret", "theirs")
        wait_for(lambda: drone.drops().get("stranger"))
        assert (drone.values(), stranger.values()) == ({"secret": "ours"}, {"secret": "theirs"})
    assert not drone.client.status()["peers"]


def test_status_names_a_robot_on_another_wire_version(drone, rover):
    future = (
        "from tines.core import wire; from tines.cli import main; "
        "wire._STARTS = {kind: bytes((0xA2, kind.TAG)) for kind in wire._STARTS}; main()"
    )
    rover.start(drone.start(), command=[sys.executable, "-c", future])
    wait_for(lambda: drone.drops().get("wire_version"))
    drone.stop()
    assert "met a robot on another wire version" in drone.cli("status").stdout


@pytest.mark.parametrize("packets", [20_000, pytest.param(200_000, marks=pytest.mark.system)])
def test_a_flood_of_junk_holds_up_nobody_and_grows_no_memory(drone, rover, packets):
    rover.start(drone.start())
    host, port = drone.address.split(":")

    def flood(count):
        for _ in range(count // 20):
            with socket.socket(type=socket.SOCK_DGRAM) as junk:
                for size in range(20):
                    junk.sendto(bytes([size]) + os.urandom(size * 70), (host, int(port)))

    flood(2000)
    drone.client.send("rover", "task", "warm")
    before = drone.rss_kb()
    for _ in range(10):
        flood(packets // 10)
        drone.client.send("rover", "task", "x")
    wait_for(lambda: len(rover.inbox()) == 11)
    assert drone.drops()["stranger"] > 100
    assert drone.rss_kb() - before < 3000
    assert len(drone.log().splitlines()) < 15


def test_an_unknown_name_lists_the_known_ones(drone):
    with refused("unknown_name", "'rovr'. The known ones are drone, mule, rover"):
        drone.client.send("rovr", "task", "x")
