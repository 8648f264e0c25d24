"""Members added later, and a fleet key replaced."""

from tests.service.expect import refused
from tests.service.harness import wait_for
from tines.robot.invite import Invite
from tines.service import fleet as fleet_folder
from tines.service import setup
from tines.service.home import Home


def members(robot):
    return robot.client.status()["members"]


def test_a_later_member_becomes_known_through_the_fleet_even_after_trimming(fleet, mule, rover):
    scout = fleet.add("scout")
    mule.configure(max_facts=5)
    scout.start(mule.start())
    wait_for(lambda: "scout" in members(mule))
    scout.kill()
    assert mule.values() == {} and list(mule.client.export()) == []
    mule.client.put_many(("noise", str(n)) for n in range(50))
    wait_for(lambda: mule.used("facts") == 5)
    mule.kill()

    rover.start(mule.start())
    wait_for(lambda: "scout" in members(rover))
    rover.client.send("scout", "task", "hello")
    scout.start(mule)
    assert wait_for(scout.inbox) == ["hello"]


def test_a_robot_announces_a_board_once_it_has_joined_again(fleet, drone, rover):
    rover.start(drone.start())
    boards = [f"probe-{n:026}" for n in range(70)]
    fleet_folder.add(fleet.folder, boards, as_boards=True)
    drone.cli("join", drone.invite)
    wait_for(lambda: set(boards) < set(members(rover)))


def test_no_application_can_publish_a_member(drone):
    with refused("invalid", "belong to tines"):
        drone.client.put("$tines/members/0", "ghost")


def test_a_new_key_shuts_out_a_stolen_robot_and_loses_nothing(fleet, drone, mule, rover):
    old_invite = Invite.from_text(mule.invite.read_bytes(), "old")
    mule.start()
    drone.start(mule)
    drone.client.put("door", "open")
    wait_for(mule.values)
    mule.client.send("rover", "task", "from before")

    drone.cli("fleet", "rekey", fleet.folder, "--remove", "drone")
    assert not drone.invite.exists()
    for robot in (mule, rover):  # One is running, and one is not.
        robot.cli("join", robot.invite)
    mule.client.put("plan", "secret")
    drone.client.put("lie", "x")
    rover.start(mule, drone)

    wait_for(lambda: rover.values() == {"door": "open", "plan": "secret", "task": "from before"})
    assert rover.client.get("door")[0].observer == "drone"
    wait_for(lambda: mule.drops().get("stranger") and drone.drops().get("stranger"))
    assert "plan" not in drone.values() and "lie" not in mule.values()
    key = fleet_folder.load(fleet.folder).key
    for path in filter(lambda path: path.is_file(), drone.home.iterdir()):
        assert key not in path.read_bytes() and key.hex().encode() not in path.read_bytes()
    with refused("unknown_name", "drone has been removed"):
        mule.client.send("drone", "task", "x")
    with refused("invalid", "key 1, which key 2 has replaced"):
        setup.join(Home(mule.home), old_invite)


def test_a_removed_later_member_is_forgotten(fleet, mule):
    fleet.add("scout")
    mule.cli("join", mule.invite)
    mule.start().stop()
    assert "scout" in members(mule)
    fleet_folder.rekey(fleet.folder, ["Scout"])
    mule.cli("join", mule.invite)
    assert members(mule) == ["drone", "mule", "rover"]


def test_a_wiped_robot_rejoins_under_its_name(fleet, drone, rover):
    rover.start()
    drone.start(rover).client.put("life", "first")
    (first,) = wait_for(rover.client.get)
    drone.kill()
    drone.home.rename(fleet.root / "wiped")
    drone.cli("join", drone.invite)
    drone.start(rover).client.put("life", "second")
    wait_for(lambda: rover.values() == {"life": "second"})
    (second,) = rover.client.get()
    assert second.observer == "drone" and second.seq >> 32 != first.seq >> 32
