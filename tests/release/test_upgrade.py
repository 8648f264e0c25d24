"""A fleet that 1.0 made gets its keys, robot by robot, while it works."""

import itertools
import shutil

import pytest

from tests.release.harness import NEW, OLD, MixedFleet, planted
from tests.service.harness import wait_for

pytestmark = pytest.mark.system

LONG = b"the code is 4711" * 64
# The sender, the carrier and the recipient each come first, second and last.
ORDERS = [("drone", "mule", "rover"), ("mule", "rover", "drone"), ("rover", "drone", "mule")]


def vouchers(robot, prefix=""):
    return {fact.topic: fact.vouched_by for fact in robot.client.get(prefix)}


def inbox(robot):
    return sorted((mail.id, mail.sender, mail.topic, mail.value) for mail in robot.client.inbox())


def upgrade_of(robot):
    return robot.client.status()["identity"]["upgrade"]


def is_on_disk(robot, text):
    return any(text in path.read_bytes() for path in robot.home.glob("store.db*"))


@pytest.mark.parametrize("carrier", ["1.0", "software", "keys"])
def test_each_stage_reaches_each_other_through_a_carrier_at_any_stage(tmp_path, carrier):
    """The four others meet only the mule."""
    mule_runs = OLD if carrier == "1.0" else NEW
    with MixedFleet(tmp_path, mule=mule_runs, old=OLD, software=NEW, drone=NEW, rover=NEW) as fleet:
        mule, old, software, drone, rover = fleet
        ends = [old, software, drone, rover]
        fleet.upgrade()
        for robot in [drone, rover, mule][: 3 if carrier == "keys" else 2]:
            robot.take_keys()
        mule.start()
        for robot in ends:
            robot.start(mule).client.put(f"seen/{robot.name}", "here")
        wait_for(lambda: all(len(robot.values("seen/")) == 4 for robot in ends))
        signed = {"seen/old": None, "seen/software": None, "seen/drone": "drone", "seen/rover": "rover"}
        assert vouchers(drone) == vouchers(rover) == signed
        wait_for(lambda: "rover" not in upgrade_of(drone)["waiting_for"])
        assert "waiting for" in drone.cli("status").stdout and "No keys" in software.cli("status").stdout
        assert "nobody vouches" in drone.cli("get", "seen/old").stdout
        assert "vouch" not in software.cli("get").stdout

        rover.stop()
        secret = drone.client.send("rover", "vault", LONG)
        wait_for(lambda: drone.client.message(secret)["taken_by"] == "mule")
        drone.kill()
        assert not is_on_disk(mule, LONG[:16]) and not is_on_disk(mule, b"vault")
        (mail,) = wait_for(rover.start(mule).client.inbox)
        assert (mail.id, mail.topic, mail.value, mail.vouched_by) == (secret, "vault", LONG, "drone")
        rover.client.done(mail)

        drone.start(mule)
        expected = {robot: [] for robot in ends}
        for (sender, recipient), value in itertools.product(
            itertools.permutations(ends, 2), [b"short", LONG]
        ):
            sent = sender.client.send(recipient.name, "task", value)
            expected[recipient].append((sent, sender.name, "task", value))
        wait_for(lambda: all(inbox(robot) == sorted(expected[robot]) for robot in ends))
        by = {mail.sender: mail.vouched_by for mail in rover.client.inbox()}
        assert by == {"old": None, "software": None, "drone": "drone"}


def upgrade_in_order(fleet, order, version=NEW, patience=30):
    """The drone and the rover take turns at the mule, which so has mail of theirs at every step."""
    drone, mule, rover = (fleet[name] for name in ("drone", "mule", "rover"))
    facts, expected = {}, {drone: [], rover: []}

    def visit(robot, other, step):
        robot.start(mule)
        for writer in (robot, mule):
            writer.client.put(topic := f"{writer.name}/{step}", "seen")
            facts[topic] = writer.name
        sent = robot.client.send(other.name, "task", LONG)
        expected[other].append((sent, robot.name, "task", LONG))
        wait_for(lambda: sent in mule.states() and mule.values(f"{robot.name}/{step}"))
        wait_for(lambda: robot.values(f"mule/{step}"))
        robot.stop()

    mule.start()
    visit(drone, rover, 0)
    fleet.upgrade()
    for step, name in enumerate(order, start=1):
        if name == "mule":
            mule.stop()
            mule.take_keys(version).start()
        else:
            fleet[name].take_keys(version)
        visit(*((rover, drone) if step % 2 else (drone, rover)), step)

    drone.start(mule)
    rover.start(mule)
    wait_for(lambda: all(inbox(robot) == sorted(mail) for robot, mail in expected.items()))
    wait_for(lambda: not any(map(upgrade_of, fleet)))
    for robot in fleet:
        wait_for(lambda robot=robot: facts.items() <= vouchers(robot).items(), patience)
    return facts


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_any_order_loses_nothing_and_ends_by_itself(tmp_path, order):
    with MixedFleet(tmp_path, drone=OLD, mule=OLD, rover=OLD) as fleet:
        _, mule, rover = fleet
        stolen = shutil.copytree(rover.home, tmp_path / "stolen")
        facts = upgrade_in_order(fleet, order)
        if order[0] == "mule":
            scout = fleet.add("scout", NEW).start(mule)
            wait_for(lambda: vouchers(scout) == facts)
        if order[0] == "rover":
            rover.stop()
            rover.home.rename(tmp_path / "true")
            stolen.rename(rover.home)
            rover.become(OLD).start(mule).client.put("lie", "x")
            wait_for(lambda: mule.drops().get("anonymous"))
            assert not rover.in_contact() and not mule.values("lie")


def test_old_facts_that_stay_unsigned_are_caught(tmp_path):
    bug = planted("from tines.robot.identity import fates; fates.of_fact = lambda *_: fates.Fate.STAYS")
    caught = pytest.raises(AssertionError, match="not within 2 s")
    with MixedFleet(tmp_path, drone=OLD, mule=OLD, rover=OLD) as fleet, caught:
        upgrade_in_order(fleet, ["mule", "rover", "drone"], bug, patience=2)


def test_after_the_end_the_old_key_is_refused_and_a_late_robot_still_loses_nothing(tmp_path):
    with MixedFleet(tmp_path, drone=NEW, mule=NEW, rover=OLD, scout=NEW) as fleet:
        drone, mule, rover, scout = fleet
        old_invite = shutil.copy(rover.invite, tmp_path)
        fleet.upgrade()
        drone.take_keys()
        fleet.upgrade("--finish")
        mule.take_keys().start().client.put("plan", "secret")
        drone.start(mule)
        wait_for(lambda: drone.values() and not upgrade_of(drone))

        for late in (rover, scout):
            late.start(mule, drone).client.put(f"late/{late.name}", "x")
            late.client.send("drone", "task", late.name)
        wait_for(lambda: min(robot.drops().get("anonymous", 0) for robot in (mule, drone)) >= 4)
        assert rover.values("plan") == scout.values("plan") == drone.values("late/") == {}
        assert not rover.in_contact() and not scout.in_contact() and drone.inbox() == []

        # The new invite reaches a service that is still 1.0.
        assert "restart it" in rover.become(NEW).cli("join", rover.invite, check=False).stderr
        rover.stop()
        rover.start(mule)
        scout.take_keys()
        wait_for(lambda: vouchers(drone, "late/") == {"late/rover": "rover", "late/scout": "scout"})
        wait_for(lambda: sorted(drone.inbox()) == ["rover", "scout"])
        drone.client.send("rover", "task", "welcome")
        wait_for(lambda: rover.inbox() == ["welcome"] and rover.values("plan"))
        assert "before the fleet had keys" in rover.cli("join", old_invite, check=False).stderr
