"""What a robot takes from whatever is on its wire."""

from tests.stack.fleet import Fleet
from tests.stack.forgeries import drops, shown


def barn():
    return Fleet("base", "mule", "rover", boards={"probe": "base"})


def test_a_keeper_vouches_for_its_boards_facts_all_through_the_fleet():
    with barn() as fleet:
        id = fleet.wire("probe", "base").put("soil/1", "dry")
        fleet.connect()
        fleet.run(5000)
        for robot in fleet:
            assert shown(robot, "soil/1") == ("dry", "probe", "base")
            assert robot.pages("get")[0]["id"] == id and not drops(robot)


def test_a_board_is_not_believed_on_another_robots_wire():
    with barn() as fleet:
        fleet.wire("probe", "mule").put("soil/1", "dry")
        fleet.connect()
        fleet.run(5000)
        assert [robot.get() for robot in fleet] == [{}, {}, {}]
        assert drops(fleet["mule"]).keys() == {"impostor"}


def test_a_keeper_vouches_for_nothing_that_its_board_says_in_another_name():
    with barn() as fleet:
        probe, other = fleet.wire("probe", "base"), fleet.wire("rover", "base")
        fact = other.node.store.get(bytes.fromhex(other.put("door/1", "open")), fleet.now)
        probe.node._introduce(fact, fleet.now)
        fleet.run(10_000)
        assert fleet["base"].get() == {}
        assert drops(fleet["base"])["unsigned"] >= 2


def test_an_ack_on_a_wire_in_a_robots_name_does_not_count_as_delivery():
    with barn() as fleet:
        base, _, rover = fleet
        rover.reads_mail = False
        fleet.wire("rover", "base")
        id = base.send("rover", "task", "inspect")
        fleet.watchers.clear()  # Whatever is on the wire has custody now, and is no robot of the bench's.
        fleet.run(5000)
        assert base.call("message", id=id)["state"] == "carried"
        fleet.connect("base", "rover")
        fleet.run_until(lambda: rover.pages("inbox"), 5000)
