"""The two versions swap facts, and carry mail for each other."""

import itertools
import subprocess

import pytest

from tests.release.harness import NEW, OLD, RELEASE, MixedFleet, planted
from tests.service.harness import wait_for
from tines.common.errors import TinesError

pytestmark = pytest.mark.system

VERSIONS = {"old": OLD, "new": NEW}
MIXES = [mix for mix in itertools.product(VERSIONS, repeat=3) if len(set(mix)) == 2]
LARGEST = bytes(range(256)) * 4


def facts(robot):
    return {(fact.id, fact.observer, fact.seq, fact.topic, fact.value) for fact in robot.client.export()}


def relay(root, sender, carrier, recipient, forwarding=None, patience=30):
    """The drone and the rover never meet, and the mule is killed between them."""
    with MixedFleet(root, drone=sender, mule=carrier, rover=recipient) as fleet:
        drone, mule, rover = fleet
        made = {}
        for robot in fleet:
            if forwarding:
                robot.configure(forwarding=forwarding)
            robot.start().client.put_many((f"{robot.name}/{n}", LARGEST[: n * 5]) for n in range(200))
            made[robot] = facts(robot)
        tasks = drone.client.send_many([("rover", "task", "inspect"), ("rover", "map", LARGEST)], "2h")
        direct = drone.client.send("mule", "task", "carry these")

        mule.stop()
        mule.start(drone)
        wait_for(lambda: {*tasks, direct} == mule.states().keys(), patience)
        # Under spread, a 1.0 carrier's ack releases nothing.
        keeps_custody = forwarding == "epidemic" or (forwarding is None and (sender, carrier) == (NEW, OLD))
        handed_on = "carried" if keeps_custody else "released"
        wait_for(lambda: drone.states() == dict.fromkeys(tasks, handed_on) | {direct: "closed"})
        wait_for(lambda: facts(drone) == facts(mule) == made[drone] | made[mule])
        assert mule.inbox() == ["carry these"]
        mule.client.done(direct)  # That flushes. Facts that were only heard may wait some seconds for it.

        drone.kill()
        mule.kill()
        mule.start(rover)
        wait_for(lambda: [mule.states()[task] for task in tasks] == ["closed"] * 2)
        inbox = rover.client.inbox()
        assert {(mail.id, mail.sender, mail.topic, mail.value) for mail in inbox} == {
            (tasks[0], "drone", "task", b"inspect"),
            (tasks[1], "drone", "map", LARGEST),
        }
        assert all(6_600_000 < mail.remaining_ms < 7_200_000 for mail in inbox)
        wait_for(lambda: facts(rover) == facts(mule) == set().union(*made.values()))

        # The sender's own copies arrive as well, and are not shown again.
        rover.client.done(*inbox)
        drone.start(rover)
        wait_for(lambda: set(drone.states().values()) == {"closed"})
        assert rover.inbox() == []


def test_the_old_version_is_the_one_that_was_installed():
    found = subprocess.check_output([*OLD[:2], "-c", "import tines; print(tines.__file__)"], text=True)
    assert found.startswith(str(RELEASE / "venv"))


@pytest.mark.parametrize("mix", MIXES, ids="-".join)
def test_either_version_sends_carries_and_receives(tmp_path, mix):
    relay(tmp_path, *(VERSIONS[name] for name in mix))


@pytest.mark.parametrize("mix", [("old", "new", "old"), ("new", "old", "new")], ids="-".join)
@pytest.mark.parametrize("forwarding", ["custody", "epidemic"])
def test_the_same_with_the_forwarding_set(tmp_path, mix, forwarding):
    relay(tmp_path, *(VERSIONS[name] for name in mix), forwarding=forwarding)


def test_a_change_to_the_wire_is_caught(tmp_path):
    other_wire = planted(
        "from tines.core import wire; wire.WIRE_VERSION += 1; "
        "wire._STARTS = {kind: bytes((wire.WIRE_VERSION, kind.TAG)) for kind in wire._STARTS}"
    )
    relay(tmp_path / "alone", other_wire, other_wire, other_wire)
    with pytest.raises(AssertionError, match="not within 5 s"):
        relay(tmp_path / "mixed", OLD, other_wire, OLD, patience=5)


def test_a_1_0_robot_relays_stamps_deletes_and_rules_and_writes_between_them(tmp_path):
    with MixedFleet(tmp_path, drone=NEW, mule=OLD, rover=NEW) as fleet:
        drone, mule, rover = fleet
        mule.start()
        drone.start(mule)
        rover.start(mule)
        for writer, value in ((drone, "open"), (rover, "shut"), (mule, "ajar"), (drone, "locked")):
            writer.client.put("door", value)
            wait_for(lambda value=value: all(robot.values() == {"door": value} for robot in fleet))
        assert drone.client.get("door")[0].stamp == rover.client.get("door")[0].stamp is not None

        drone.client.keep("door", 2)
        drone.client.delete("door")
        wait_for(lambda: rover.values() == {} and rover.client.keep_rules())
        assert mule.values() == {"door": ""}
        mule.client.put("door", "open")
        wait_for(lambda: drone.values() == rover.values() == {"door": "open"})


def test_a_robot_behind_a_1_0_relay_is_heard_of_by_its_facts(tmp_path):
    with MixedFleet(tmp_path, drone=NEW, mule=OLD, rover=NEW) as fleet:
        drone, mule, rover = fleet
        mule.start(drone.start(), rover.start())
        rover.client.put("door/1", "open")
        wait_for(drone.values)
        _, old, beyond = drone.client.fleet()["members"]
        assert (old["in_contact"], old["version"], old["report"]) == (True, None, None)
        assert (beyond["heard"]["by"], beyond["heard"]["through"], beyond["version"]) == (
            "fact",
            "mule",
            None,
        )
        assert mule.drops() == {} and mule.used("facts") == 1
        with pytest.raises(TinesError, match=r"still runs tines 1\.0"):
            mule.client.metrics()
