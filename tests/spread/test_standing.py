"""In contacts that stay open, nothing that could go on stays where it is."""

from itertools import pairwise

import pytest

from tests.spread.scenes import judged_fleet, meet, send_many, state, states
from tests.stack.network import Path
from tines.core import wire
from tines.robot.settings import RobotSettings

pytestmark = pytest.mark.oracle("reference")


def line_up(fleet, *names, **path):
    for pair in pairwise(names):
        fleet.connect(*pair, path=Path(**path))


def arrives(fleet, id, within_ms):
    fleet.run_until(lambda: state(fleet["rover"], id), within_ms)


@pytest.mark.parametrize("to", ["relay", "off"])
def test_mail_crosses_a_relay_that_its_own_mail_has_filled(to):
    settings = dict.fromkeys(("base", "rover"), RobotSettings(carry=False))
    settings["relay"] = RobotSettings(max_mail=10)
    with judged_fleet("base", "relay", "rover", "off", settings=settings, signed=False) as fleet:
        fleet["relay"].reads_mail = False
        send_many(fleet["relay"], to, 10)
        line_up(fleet, "base", "relay", "rover")
        arrives(fleet, fleet["base"].send("rover", "task", "go"), 5_000)


def test_spares_that_made_way_are_asked_for_again_though_the_store_stays_full():
    settings = dict.fromkeys(("base", "rover"), RobotSettings(carry=False))
    settings["relay"] = RobotSettings(max_mail=10)
    with judged_fleet("base", "relay", "rover", "off", settings=settings, signed=False) as fleet:
        meet(fleet, "base", "rover")
        send_many(fleet["base"], "rover", 4)
        fleet.connect("base", "relay")
        fleet.run(1_000)
        send_many(fleet["relay"], "off", 10)
        assert states(fleet["relay"]) == {"carried": 10, "spare": 1}
        fleet.connect("relay", "rover")
        fleet.run_until(lambda: states(fleet["rover"]) == {"closed": 4}, 40_000, every_ms=1000)


def test_lone_spares_do_not_push_each_other_out_for_ever():
    off = ["x", "y", "z"]
    with judged_fleet(
        "base", "sensor", "relay", *off, room={"relay": 2}, signed=False, checked=False
    ) as fleet:
        for to in off:
            send_many(fleet["base"], to, 2)
        meet(fleet, "base", "sensor")
        fleet.connect("base", "relay")
        fleet.run(60_000)
        fleet.traffic.clear()
        fleet.run(120_000)
        assert not fleet.traffic.of(wire.Spare)


def test_a_stop_gets_into_an_inbox_that_many_have_filled():
    senders = ["a", "b", "c"]
    with judged_fleet(*senders, "rover", room={"rover": 5}) as fleet:
        fleet["rover"].reads_mail = False
        for name in senders:
            send_many(fleet[name], "rover", 6)
            fleet.connect(name, "rover")
            fleet.run(1_000)
        arrives(fleet, fleet["a"].send("rover", "stop", "now", urgent=True), 2_000)


@pytest.mark.slow
@pytest.mark.parametrize("way", [("mule", "rover"), ("mule", "relay", "rover")])
def test_a_full_inbox_gets_the_message_that_it_waits_for_from_the_back_of_a_queue(way):
    with judged_fleet("base", "sensor", "mule", "relay", "rover", room={"relay": 4, "rover": 4}) as fleet:
        base = fleet["base"]
        first = send_many(base, "rover", 1)[0]["id"]
        meet(fleet, "base", "sensor")
        base.call("done", id=first)
        send_many(base, "rover", 15)
        meet(fleet, "base", "mule")
        meet(fleet, "sensor", "mule")
        line_up(fleet, *way)
        fleet.run_until(lambda: states(fleet["rover"]) == {"closed": 16}, 60_000, every_ms=1000)


@pytest.mark.parametrize("backlog_by", ["base", "relay"])
def test_one_senders_backlog_does_not_hold_up_anothers_mail_for_the_same_peer(backlog_by):
    with judged_fleet("base", "relay", "rover", signed=False, checked=False) as fleet:
        send_many(fleet[backlog_by], "rover", 250, size=800)
        fleet.connect("base", "relay")
        fleet.run(1_000)
        fleet.connect("relay", "rover", path=Path(rate=10_000, delay_ms=20))
        fleet.run(2_000)
        other = fleet["relay" if backlog_by == "base" else "base"]
        arrives(fleet, other.send("rover", "task", "go"), 10_000)
        assert states(fleet["rover"]).total() < 200


def test_mail_crosses_a_robot_that_holds_no_spares_and_seems_less_likely():
    settings = {"relay": RobotSettings(forwarding="custody")}
    with judged_fleet("base", "relay", "rover", settings=settings) as fleet:
        meet(fleet, "base", "rover")
        id = fleet["base"].send("rover", "task", "go")
        fleet.connect("base", "relay")
        fleet.run(3_000)
        assert (state(fleet["base"], id), state(fleet["relay"], id)) == ("carried", "carried")
        fleet.connect("relay", "rover")
        arrives(fleet, id, 2_000)


def test_a_crowd_does_not_name_each_message_from_all_to_all():
    names = [f"r{n}" for n in range(8)]
    with judged_fleet(*names, "away", signed=False, checked=False) as fleet:
        fleet.connect(*names)
        fleet.run(5_000)
        for name in names:
            fleet[name].send("away", "task", "go")
            fleet.run(250)
        fleet.run(5_000)
        assert {states(fleet[name]).total() for name in names} == {8}
        assert len(fleet.traffic.of(wire.Tender)) < 8 * 7 * 3


def test_the_status_does_not_count_on_a_carrier_that_was_removed():
    with judged_fleet("base", "mule", "rover") as fleet:
        base = fleet["base"]
        id = base.send("rover", "task", "go")
        meet(fleet, "base", "mule")
        fleet.remove("mule")
        base.join()
        fleet.run(1_000)
        assert state(base, id) == "carried" and "mule" not in base.call("message", id=id)["why"]


@pytest.mark.slow
def test_one_unlucky_reply_on_a_lossy_path_does_not_put_a_backlog_on_trial():
    with judged_fleet("base", "rover", checked=False, signed=False) as fleet:
        fleet["rover"].reads_mail = False
        send_many(fleet["base"], "rover", 1500, size=500)
        fleet.connect(path=Path(rate=125_000, delay_ms=200, loss=0.3, mtu=576))
        fleet.run_until(lambda: not fleet["base"].store.counts().mail, within_ms=600_000, every_ms=1000)
        assert not fleet.traffic.of(wire.Tender)
