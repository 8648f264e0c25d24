"""A full store shares its room, says so cheaply, and says when it has some again."""

import pytest

from tests.spread.scenes import DAY, bodies, judged_fleet, line_bytes, meet, send_many, state, states
from tests.stack.meetings import FailingStation
from tests.stack.network import Path
from tines import Quota
from tines.core import wire
from tines.robot.settings import RobotSettings

pytestmark = pytest.mark.oracle("reference")


@pytest.mark.parametrize(
    ("count", "waiting_at"),
    [(100, "base"), (100, "mule"), pytest.param(5000, "base", marks=pytest.mark.slow)],
)
def test_mail_that_waits_for_a_full_inbox_costs_little_and_resumes_at_once(count, waiting_at):
    with judged_fleet("base", "mule", "rover", room={"rover": 20}, checked=count < 1000) as fleet:
        rover = fleet["rover"]
        rover.reads_mail = False
        send_many(fleet["base"], "rover", count)
        if waiting_at == "mule":
            meet(fleet, "base", "mule", ms=20_000)
        fleet.connect(waiting_at, "rover")
        fleet.run(10_000)
        assert states(rover) == {"inbox": 20}
        before = line_bytes(fleet, waiting_at, "rover")
        fleet.run(120_000)
        assert (line_bytes(fleet, waiting_at, "rover") - before) / 120 <= 200

        rover.read_mail()
        fleet.run_until(lambda: states(rover)["inbox"] == 20, within_ms=1_000)
        rover.reads_mail = True
        rover.read_mail()
        fleet.run_until(lambda: rover.store.counts().mail_records >= min(count, 500), within_ms=5_000)


def test_nor_does_a_full_disk_cost_much():
    with judged_fleet("base", "rover", station=FailingStation, signed=False) as fleet:
        base, rover = fleet
        send_many(base, "rover", 300, size=500)
        fleet.run(1000)
        rover.store.failures = 10**9
        fleet.connect()
        fleet.run(60_000)
        before = line_bytes(fleet, "base", "rover")
        fleet.run(300_000)
        assert (line_bytes(fleet, "base", "rover") - before) / 300 <= 200
        rover.store.failures = 0
        fleet.run_until(lambda: states(rover) == {"closed": 300}, within_ms=40_000)


@pytest.mark.parametrize("off", [["off1"], ["off1", "off2", "off3"]])
def test_writing_to_robots_that_are_off_shuts_nobody_out(off):
    with judged_fleet("chatty", "mule", "base", "rover", *off, room=40, signed=False) as fleet:
        chatty, mule, base, rover = (fleet[name] for name in ("chatty", "mule", "base", "rover"))
        fleet.connect("chatty", "mule", "base")
        for to in off * 6:
            send_many(chatty, to, 15)
            fleet.run(3_000)
        assert "error" in send_many(chatty, off[0], 60)[-1]
        assert mule.store.counts().mail == base.store.counts().mail == 40

        ids = [one.send("rover", "task", "go") for one in (chatty, mule, base)]
        for_chatty = base.send("chatty", "task", "hush")
        fleet.run(5_000)
        assert state(chatty, for_chatty) == "closed"
        fleet.part()
        meet(fleet, "mule", "rover")
        assert [state(rover, id) for id in ids] == ["closed"] * 3


def test_a_flood_leaves_room_for_the_custody_of_others():
    settings = {"mule": RobotSettings(max_mail=40), "base": RobotSettings(carry=False)}
    with judged_fleet("chatty", "mule", "base", "rover", "off", settings=settings, signed=False) as fleet:
        send_many(fleet["chatty"], "off", 100)
        meet(fleet, "chatty", "mule")
        assert states(fleet["mule"]) == {"carried": 20, "spare": 20}
        send_many(fleet["base"], "rover", 100)
        meet(fleet, "base", "mule")
        assert states(fleet["mule"]) == {"carried": 30, "spare": 10}


def test_an_inbox_that_one_sender_has_filled_still_takes_another_and_the_robot_can_reply():
    with judged_fleet("chatty", "base", "rover", room={"rover": 20}) as fleet:
        chatty, base, rover = fleet
        rover.reads_mail = False
        send_many(chatty, "rover", 50)
        meet(fleet, "chatty", "rover")
        task, reply = base.send("rover", "task", "go"), rover.send("base", "report", "full")
        meet(fleet, "base", "rover")
        assert (state(rover, task), state(base, reply)) == ("inbox", "closed")


def test_a_released_copy_that_made_room_is_held_again_but_never_in_custody():
    with judged_fleet("base", "sensor", "rover", room={"base": 1}) as fleet:
        base, sensor, rover = fleet
        id = base.send("rover", "task", "go")
        meet(fleet, "base", "sensor")
        own = base.send("base", "note", "this takes the room")
        assert state(base, id) == "closed"
        fleet.run(1000)
        base.read_mail()
        assert state(base, own) == "closed"
        base.cut_power()
        base.start()
        meet(fleet, "base", "rover")
        meet(fleet, "base", "sensor")
        assert (state(base, id), state(sensor, id)) == ("released", "carried")
        assert base.robot.node._was_sent(bytes.fromhex(id))
        meet(fleet, "base", "rover")
        assert state(rover, id) == "closed"


def test_a_robot_that_does_not_carry_does_not_ask_for_it_again():
    settings = {"base": RobotSettings(carry=False, max_mail=1)}
    with judged_fleet("base", "sensor", "rover", settings=settings) as fleet:
        fleet.connect("base", "sensor")
        id = fleet["base"].send("rover", "task", "go")
        fleet.run(5000)
        fleet["base"].send("base", "note", "this takes the room")
        fleet.run(60_000)
        assert state(fleet["base"], id) == "closed" and not fleet.traffic.of(wire.Room)


def test_mail_that_was_given_up_by_hand_does_not_come_back():
    with judged_fleet("base", "mule", "rover") as fleet:
        id = fleet["base"].send("rover", "task", "go")
        meet(fleet, "base", "mule")
        fleet["base"].call("done", id=id)
        meet(fleet, "base", "mule")
        assert (state(fleet["base"], id), bodies(fleet)[id]) == ("closed", 1)


@pytest.mark.parametrize("loss", [0, 0.2])
def test_a_long_backlog_passes_through_relays_with_little_room(loss):
    with judged_fleet("base", "a", "b", "rover", room={"a": 5, "b": 3}, signed=False) as fleet:
        send_many(fleet["base"], "rover", 100)
        for pair in (("base", "a"), ("a", "b"), ("b", "rover")):
            fleet.connect(*pair, path=Path(loss=loss))
        fleet.run_until(lambda: states(fleet["rover"]) == {"closed": 100}, within_ms=300_000, every_ms=1000)


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize("to", ["probe", "rover"])
def test_a_full_peer_without_the_feature_is_tried_rarely_and_gets_all_once_it_has_room(to, sync):
    with judged_fleet("base", "rover", "probe", boards={}, signed=False, checked=False) as fleet:
        send_many(fleet["base"], to, 300)
        board = fleet.wire("probe", "base", sync=sync)
        board.node.store.quota = Quota(mail=20)
        fleet.run(60_000)
        board.heard.clear()
        fleet.run(120_000)
        assert sum(map(len, board.heard)) / 120 <= 200
        if to == "rover":
            own = fleet["base"].send("probe", "task", "sample")
            fleet.run_until(lambda: board.node.store.knows(bytes.fromhex(own)), within_ms=1_000)
        board.node.store.quota = Quota()
        fleet.run_until(lambda: len(board.node.store) >= 300, within_ms=45_000, every_ms=1000)


def test_a_small_inbox_that_is_read_at_once_does_not_stall_its_sender():
    with judged_fleet("base", "rover", room={"rover": 3}) as fleet:
        fleet.connect()
        fleet.run(5_000)
        fleet["rover"].reads_mail = False
        send_many(fleet["base"], "rover", 30)
        fleet.run(200)
        fleet["rover"].reads_mail = True
        fleet["rover"].read_mail()
        fleet.run_until(lambda: states(fleet["rover"]) == {"closed": 30}, within_ms=1_500)


@pytest.mark.parametrize(
    ("to", "lifetimes_ms", "stays"),
    [
        (("rover", "scout"), (DAY, DAY), 0),
        (("scout", "rover"), (DAY, DAY), 1),
        (("scout", "truck"), (DAY, 600_000), 0),
        (("scout", "truck"), (600_000, DAY), 1),
    ],
)
def test_of_two_lone_spares_the_one_with_the_better_chance_stays(to, lifetimes_ms, stays):
    with judged_fleet(
        "base", "sensor", "mule", "rover", "scout", "truck", room={"mule": 2}, signed=False
    ) as fleet:
        base, mule = fleet["base"], fleet["mule"]
        meet(fleet, "mule", "rover")
        ids = [
            base.send(name, "task", "go", lifetime_ms)
            for name, lifetime_ms in zip(to, lifetimes_ms, strict=True)
        ]
        meet(fleet, "base", "sensor")
        meet(fleet, "base", "mule")
        assert states(mule) == {"spare": 2}
        mule.send("base", "report", "this takes one's place")
        assert [id for id in ids if state(mule, id)] == [ids[stays]]
