"""What a status says of each kind of copy."""

from tests.sent.scenes import AWAY, SECOND, fleet_of, meet
from tests.spread.scenes import send_many
from tines.robot.settings import RobotSettings


def said(station, id):
    message = station.call("message", id=id)
    return message["state"], message["why"]


def test_spares_say_so_and_are_counted_and_what_closed_a_copy_is_named():
    with fleet_of("base", "mule", "rover") as fleet:
        base, mule, _ = fleet
        meet(fleet, "base", "rover", then_ms=AWAY)  # So the base is the likelier to meet it again.
        arrives, cancelled = (base.send("rover", topic, "go") for topic in "ab")
        fleet.connect("base", "mule")
        fleet.run(3 * SECOND)
        assert "offered spares, and custody if they are likelier" in said(base, arrives)[1]
        assert said(mule, arrives)[0] == "spare" and said(mule, arrives)[1].startswith("a spare")
        assert [one.call("status")["quotas"]["mail"]["spares"] for one in (base, mule)] == [0, 2]
        assert "outcome" not in mule.call("message", id=arrives)

        custody = mule.send("rover", "c", "go")
        fleet.run(3 * SECOND)
        assert said(mule, custody) == (
            "released",
            "base took custody; it goes straight to rover if they meet",
        )
        mule.call("cancel", id=custody)
        fleet.run(3 * SECOND)
        assert said(base, custody) == ("closed", "given up here, because its sender has cancelled it")
        base.call("cancel", id=cancelled)
        assert said(base, cancelled) == (
            "closed",
            "being cancelled: waiting for rover to say if that is in time",
        )


def test_a_peer_that_does_not_carry_is_named():
    with fleet_of("base", "mule", "rover", settings={"mule": RobotSettings(carry=False)}) as fleet:
        base, mule, _ = fleet
        id = base.send("rover", "task", "go")
        fleet.connect("base", "mule")
        fleet.run(3 * SECOND)
        assert (
            said(base, id)[1] == "waiting to meet rover, or a robot that will carry it; mule does not carry"
        )
        assert [one.call("status")["carries"] for one in (base, mule)] == [True, False]


def test_a_carrier_without_spares_takes_only_a_copy():
    with fleet_of("base", "old", "rover", signed=False, boards={}) as fleet:
        base = fleet["base"]
        fleet.wire("old", "base")
        id = base.send("rover", "task", "go")
        fleet.run(10 * SECOND)
        state, why = said(base, id)
        assert state == "carried" and why.endswith("old took a copy, and this robot keeps custody")


def test_own_mail_whose_copy_made_room_is_still_pending():
    with fleet_of("base", "mule", "rover", settings={"base": RobotSettings(max_mail=1)}) as fleet:
        base = fleet["base"]
        meet(fleet, "mule", "rover", then_ms=AWAY)
        id = base.send("rover", "task", "go")
        meet(fleet, "base", "mule")
        send_many(base, "mule", 1)
        message = base.call("message", id=id)
        assert (message["outcome"], message["state"], message["taken_by"]) == ("pending", "closed", "mule")
        assert "the room was needed" in message["why"]
