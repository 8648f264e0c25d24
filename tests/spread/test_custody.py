"""Custody moves towards the recipient, and spares go wherever there is room."""

from itertools import pairwise

import pytest

from tests.spread.scenes import bodies, judged_fleet, meet, send_many, state, states
from tests.stack.network import Path
from tines.core import wire
from tines.core.features import Feature
from tines.robot.settings import RobotSettings
from tines.sim import Encounter, Message, Simulation, Trace, Workload

pytestmark = pytest.mark.oracle("reference")


def strand(fleet):
    base, sensor, _, rover = fleet
    id = base.send("rover", "task", "go")
    meet(fleet, "base", "sensor")
    assert (state(base, id), state(sensor, id)) == ("released", "carried")
    fleet.connect("base", "relay")
    fleet.connect("relay", "rover")
    fleet.run(5_000)
    return state(rover, id)


@pytest.mark.parametrize("signed", [True, False])
def test_mail_that_a_fixed_sensor_took_arrives_by_a_path_that_opens_later(signed):
    with judged_fleet("base", "sensor", "relay", "rover", signed=signed) as fleet:
        assert strand(fleet) == "closed"


def test_custody_alone_strands_it():
    with judged_fleet(
        "base", "sensor", "relay", "rover", settings=RobotSettings(forwarding="custody")
    ) as fleet:
        assert strand(fleet) is None


def test_custody_goes_only_to_a_likelier_carrier_which_promotes_its_spare_by_id():
    with judged_fleet("base", "sensor", "mule", "rover", room={"rover": 0}) as fleet:
        base, sensor, mule, _ = fleet
        meet(fleet, "base", "rover")
        id = base.send("rover", "task", "go")
        meet(fleet, "base", "sensor")
        meet(fleet, "base", "mule")
        assert [state(one, id) for one in (base, sensor, mule)] == ["carried", "spare", "spare"]

        fleet.connect("mule", "rover")
        fleet.run(5_000)
        fleet.connect("base", "mule")
        fleet.run(5_000)
        assert [state(one, id) for one in (base, mule)] == ["released", "carried"]
        assert bodies(fleet)[id] == 2


def test_what_a_robot_has_learnt_of_who_meets_whom_outlasts_a_power_cut():
    with judged_fleet("base", "sensor", "rover") as fleet:
        base = fleet["base"]
        meet(fleet, "base", "rover")
        base.cut_power()
        base.start()
        id = base.send("rover", "task", "go")
        meet(fleet, "base", "sensor")
        assert state(base, id) == "carried"


def test_a_body_crosses_to_each_robot_once_in_a_room():
    names = [f"r{n}" for n in range(6)]
    with judged_fleet(*names, "away") as fleet:
        ids = [reply["id"] for name in names[:2] for reply in send_many(fleet[name], "away", 20)]
        fleet.connect(*names, path=Path(rate=50_000, delay_ms=20))
        fleet.run(20_000)
        assert {bodies(fleet)[id] for id in ids} == {len(names) - 1}


def test_mail_for_a_robot_in_the_room_goes_to_nobody_else():
    with judged_fleet("base", "rover", "a", "b") as fleet:
        fleet.connect()
        fleet.run(5_000)
        for _ in range(10):
            send_many(fleet["base"], "rover", 3)
            fleet.run(700)
        fleet.run(10_000)
        assert states(fleet["rover"]) == {"closed": 30}
        assert not states(fleet["a"]) and not fleet.traffic.of(wire.Tender)


@pytest.mark.parametrize("news", [0, 3])
def test_two_carriers_with_the_same_mail_find_that_out_in_a_frame_or_two(news):
    with judged_fleet("base", "mule", "x", "y", checked=False, signed=False) as fleet:
        for to in "xy":
            send_many(fleet["base"], to, 300)
        meet(fleet, "base", "mule")
        assert states(fleet["mule"]).total() == 600
        send_many(fleet["base"], "x", news)
        fleet.traffic.clear()
        meet(fleet, "base", "mule")
        assert states(fleet["mule"]).total() == 600 + news
        assert len(fleet.traffic.of(wire.Lots)) == 4
        assert sum(len(group.ids) for one in fleet.traffic.of(wire.Tender) for group in one.groups) == news


def test_a_robot_that_does_not_carry_is_named_nothing_but_its_own():
    with judged_fleet("base", "sensor", "rover", settings={"sensor": RobotSettings(carry=False)}) as fleet:
        base, sensor, _ = fleet
        theirs, its = base.send("rover", "task", "go"), base.send("sensor", "task", "sample")
        reading = sensor.send("rover", "soil", "6.5")
        meet(fleet, "base", "sensor")
        assert [state(one, theirs) for one in (base, sensor)] == ["carried", None]
        assert (state(sensor, its), state(base, reading)) == ("closed", "carried")
        assert not any(bytes.fromhex(theirs) in frame for _, frame in fleet.traffic.frames)


def test_what_was_put_on_offer_before_a_far_peer_said_that_it_does_not_carry_is_taken_back():
    settings, calls = {"scout": RobotSettings(carry=False)}, {"base": ["udp:scout", "udp:rover"]}
    with judged_fleet("base", "scout", "rover", settings=settings, calls=calls) as fleet:
        fleet.connect("base", "rover")
        fleet.run(1000)
        fleet.part("base", "rover")  # Its recipient still seems near, so the offer to scout is put off.
        id = fleet["base"].send("rover", "task", "go")
        fleet.connect("base", "scout", path=Path(delay_ms=300))
        fleet.run(10_000)
        assert fleet["base"].robot.node.peers() and state(fleet["scout"], id) is None


@pytest.mark.parametrize("sync", [True, False])
def test_a_carrier_without_the_feature_gets_mail_only_from_a_custodian_which_stays_one(sync):
    with judged_fleet("base", "mule", "old", "rover", boards={}) as fleet:
        base = fleet["base"]
        released = base.send("rover", "task", "a")
        meet(fleet, "base", "mule")
        carried = base.send("rover", "task", "b")
        board = fleet.wire("old", "base", sync=sync)
        fleet.run(10_000)
        assert [board.node.store.knows(bytes.fromhex(id)) for id in (released, carried)] == [False, True]
        assert state(base, carried) == "carried"


def test_a_spare_goes_on_through_a_carrier_without_the_feature_that_stays_in_contact():
    meetings = [Encounter(0, 1_000, "base", "rover")]
    meetings += (Encounter(60_000, 200_000, *pair) for pair in pairwise(("base", "relay", "old", "rover")))
    trace = Trace.of(meetings)
    base, old, rover = map(trace.names.index, ("base", "old", "rover"))
    simulation = Simulation(trace, Workload((Message(50_000, base, rover, 10**6, 8),), ()))
    simulation.robots[old].node._context.features -= {Feature.SPREAD}
    assert simulation.finish().mail.delivered == 1
