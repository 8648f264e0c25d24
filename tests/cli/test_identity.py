"""Private mail, a removal that spreads, and what `status` warns of, as a user of the commands sees them."""

import json

import click
import pytest

from tests.service.harness import wait_for
from tines.cli.identity_warnings import identity_warnings
from tines.robot.invite import Fleet, Invite
from tines.robot.members import Members
from tines.service import clock, setup
from tines.service import fleet as folders
from tines.service.home import Home
from tines.service.machine import HomeMachine
from tines.service.store import DiskStore


@pytest.fixture
def on(tines):
    """Runs a command on a robot, and gives what it printed."""
    return lambda robot, *args, **more: tines(*args, "--home", robot.home, **more).output


def test_a_mule_carries_a_secret_that_it_cannot_read(on, drone, mule, rover):
    secret = "the code is 4711" * 64
    sent = on(drone, "send", "rover", "vault", secret).strip()
    mule.start(drone.start())
    wait_for(lambda: "mule took custody" in on(drone, "status", sent))
    drone.kill()
    assert on(mule, "status", sent).split()[1:6] == ["drone", "->", "rover", "(private)", "carried"]
    seen = "".join(on(mule, *command) for command in (["status", "--json"], ["export"], ["get"], ["inbox"]))
    stored = b"".join(path.read_bytes() for path in mule.home.iterdir() if path.is_file())
    for word in ("vault", "the code"):
        assert word not in seen and word not in mule.log() and word.encode() not in stored

    rover.start(mule)
    (mail,) = wait_for(lambda: json.loads(on(rover, "inbox", "--json")))
    assert (mail["id"], mail["topic"], mail["value"], mail["vouched_by"]) == (sent, "vault", secret, "drone")


@pytest.mark.slow
def test_a_removal_spreads_by_a_carrier_and_shuts_the_thief_out(tines, on, fleet, drone, mule, rover):
    """The drone is the base. The scout never meets it, and is the last to hear."""
    scout = fleet.add("scout")
    on(rover, "join", rover.invite)
    on(rover, "put", "door/1", "open")
    drone.start(rover.start())
    wait_for(lambda: "door/1" in on(drone, "get"))
    drone.stop()

    on(rover, "put", "door/2", "ajar")
    on(rover, "send", "drone", "task", "from the thief")
    on(rover, "send", "scout", "task", "from the thief")
    scout.start(rover)
    wait_for(lambda: "thief" in on(scout, "inbox") and "rover -> drone" in on(scout, "status"))
    wait_for(lambda: "door/2" in on(scout, "get"))
    entrusted = on(scout, "send", "drone", "task", "honest").strip()
    wait_for(lambda: "rover took custody" in on(scout, "status", entrusted))

    tines("fleet", "remove", fleet.folder, "rover")
    assert "Removed from the fleet: rover." in on(drone, "join", drone.invite)
    mule.start(drone.start())
    wait_for(lambda: "vouched for by drone" in on(mule, "get", "door/1"))
    drone.stop()
    mule.stop()
    mule.start(scout, rover)
    wait_for(lambda: "vouched for by drone" in on(scout, "get", "door/1"))
    # Custody is back with the honest. The mule gets it or a spare, by who expects to meet the drone sooner.
    wait_for(lambda: entrusted in mule.states())
    wait_for(lambda: "carried" in (scout.states()[entrusted], mule.states()[entrusted]))
    status = " ".join(on(scout, "status").split())
    assert "rover removed" in status and "set aside 1 by rover" in status and "rover -> drone" not in status
    assert "thief" not in on(scout, "inbox") and "ajar" not in on(scout, "get")
    assert "has been removed" in on(scout, "send", "rover", "task", "x", status=1)

    on(rover, "put", "door/3", "a lie")
    drone.start(mule, rover)
    wait_for(lambda: "honest" in on(drone, "inbox"))
    wait_for(lambda: "removed" in drone.drops() or "removed" in rover.drops())
    assert "thief" not in on(drone, "inbox")

    assert [json.loads(line)["value"] for line in on(scout, "export", "--set-aside").splitlines()] == ["ajar"]
    assert on(scout, "export", "--set-aside", "door/1") == ""
    assert "join" in on(scout, "vouch", "rover", status=1)
    on(scout, "join", scout.invite)
    assert on(scout, "vouch", "rover") == "vouched for 1 fact of rover\n"
    wait_for(lambda: "vouched for by scout" in on(drone, "history", "door/2"))
    assert not any("a lie" in on(robot, "get") for robot in (drone, mule, scout))


def test_a_robot_that_is_shut_out_is_told_so_until_it_has_new_keys(tines, fleet, drone):
    old_invite = drone.invite.read_text()
    removal = folders.remove(fleet.folder, ["drone"]).after.records[-1]
    with DiskStore((home := Home(drone.home)).store) as store:
        Members(setup.read_identity(home), store, HomeMachine(home, None)).add(removal)
        store.flush(clock.now())
    assert "Shut out: drone" in tines("status").stdout.splitlines()[1]
    assert "tines fleet add" in tines("join", "-", input=old_invite, status=1).stderr
    tines("fleet", "add", fleet.folder, "drone")
    assert "drone has new keys now." in tines("join", drone.invite).stderr
    assert "Shut out" not in tines("status").stdout


def test_a_wiped_robot_that_is_given_its_invite_from_1_0_is_told_of_that(tines, drone, tmp_path):
    old = Invite("picker", Fleet.found("orchard", ["picker"], bytes)).to_text()
    assert "latest invite" in tines("join", "-", "--home", tmp_path / "wiped", input=old).stderr
    assert "latest invite" not in tines("join", drone.invite, "--home", tmp_path / "new").stderr


def test_a_healthy_fleet_is_warned_of_nothing(tines):
    assert click.unstyle(tines("status").stdout).splitlines()[1:3] == ["", "Mail"]


def test_each_trouble_with_keys_is_warned_of():
    def warnings(twins=(), **identity):
        healthy = {"has_keys": True, "shut_out": False, "upgrade": None}
        return identity_warnings({"name": "drone", "identity": healthy | identity, "twins": twins})

    assert warnings() == []
    assert "still runs tines 1.0" in identity_warnings({"name": "drone"})[0]
    assert "tines fleet upgrade" in warnings(has_keys=False)[0]
    assert warnings(shut_out=True)[0].startswith("Shut out: drone")
    waiting, why = warnings(upgrade={"waiting_for": [f"r{n}" for n in range(12)], "held_up_by": "a board"})
    assert "r0, r1" in waiting and "r9 and 2 more." in waiting and why == "drone is not ready: a board"
    (twin,) = warnings([{"name": "rover", "reported_by": "mule", "age_ms": 2000}])
    assert twin.startswith("Two robots run as rover") and "mule reported it 2s ago" in twin
