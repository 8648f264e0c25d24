"""A file gets there: straight, by carriers, in parts, and through restarts."""

import pytest

from tests.files.barn import FAST, arrives, barn, contents, meet, message, quota, received, room
from tests.stack.network import Path
from tines.core.files.tree import BLOCK

MAP = contents(600_000)
SLOW = Path(rate=100_000, delay_ms=5)


@pytest.mark.parametrize("size", [0, 1, BLOCK, BLOCK + 1, 300_000])
def test_a_file_is_one_message_that_reads_back_as_it_was_sent(size):
    with barn("rover", "base") as fleet:
        rover, base = fleet
        id = rover.send_file("base", "map", MAP[:size], name="../field 7.bin")
        fleet.connect(path=FAST)
        (mail,) = arrives(fleet, "base")
        assert (mail["id"], mail["file"]) == (id, {"name": "../field 7.bin", "size": size})
        assert base.read_file(id) == MAP[:size]
        base.call("done", id=id)
        fleet.run(500)
        outcome = message(rover, id)
        assert (outcome["outcome"], outcome["file"]["arrived"]) == ("done", size)
        assert [(one.machine.disk.names(), quota(one)["used"]) for one in fleet] == [([], 0)] * 2


def test_nothing_is_shown_until_all_has_come_and_both_ends_see_the_progress():
    with barn("rover", "base") as fleet:
        rover, base = fleet
        id = rover.send_file("base", "map", MAP)
        meet(fleet, "rover", "base", ms=3000, path=SLOW)
        assert (base.pages("inbox"), base.get()) == ([], {})
        assert 100_000 < message(rover, id)["file"]["arrived"] <= received(base) < 400_000
        assert message(rover, id)["outcome"] == "pending"


def test_custody_moves_only_with_the_whole_file_and_then_outlasts_the_sender():
    with barn("rover", "mule", "base") as fleet:
        rover, mule, base = fleet
        id = rover.send_file("base", "map", MAP)
        meet(fleet, "rover", "mule", ms=3000, path=SLOW)
        assert (message(rover, id)["state"], mule.pages("held")) == ("carried", [])
        assert quota(mule)["spares"] > len(MAP) > message(rover, id)["file"]["carried"] > 0
        meet(fleet, "rover", "mule")
        assert (message(rover, id)["state"], message(mule, id)["state"]) == ("released", "carried")
        rover.wipe()
        mule.cut_power()
        mule.start()
        fleet.connect("mule", "base", path=FAST)
        arrives(fleet, "base")
        assert base.read_file(id) == MAP
        assert fleet.traffic.bytes_to("mule") < 1.1 * len(MAP)


def test_carriers_that_each_pass_briefly_bring_different_parts():
    with barn("rover", "ant", "bee", "base") as fleet:
        id = fleet["rover"].send_file("base", "map", MAP)
        for carrier in "ant", "bee":
            meet(fleet, "rover", carrier, ms=4200, path=SLOW)
            assert not fleet[carrier].pages("held")
        meet(fleet, "ant", "base")
        assert not fleet["base"].pages("inbox")
        meet(fleet, "bee", "base")
        assert fleet["base"].read_file(id) == MAP
        assert fleet.traffic.bytes_to("base") < 1.01 * len(MAP)


def test_two_carriers_at_once_share_the_work_and_a_slow_one_holds_nothing_up():
    with barn("rover", "ant", "bee", "base") as fleet:
        fleet["rover"].send_file("base", "map", MAP)
        meet(fleet, "rover", "ant", "bee", ms=3000)
        fleet.connect("ant", "base", path=Path(rate=2000))
        fleet.run(5000)
        fleet.connect("bee", "base", path=FAST)
        arrives(fleet, "base", within_ms=8000)
        assert fleet.traffic.bytes_to("base") < 1.1 * len(MAP)


def test_a_relay_passes_blocks_on_as_they_come():
    with barn("rover", "mule", "base") as fleet:
        id = fleet["rover"].send_file("base", "map", MAP)
        fleet.connect("rover", "mule", path=SLOW)
        fleet.connect("mule", "base", path=SLOW)
        fleet.run(4000)
        assert message(fleet["rover"], id)["file"]["arrived"] > 100_000
        arrives(fleet, "base", within_ms=4500)


@pytest.mark.parametrize("victim", ["rover", "base"])
def test_it_goes_on_where_it_was_after_a_power_cut(victim):
    with barn("rover", "base") as fleet:
        id = fleet["rover"].send_file("base", "map", MAP)
        fleet.connect(path=SLOW)
        fleet.run_until(lambda: received(fleet["base"]) > 450_000, 10_000)
        fleet[victim].cut_power()
        fleet[victim].start()
        arrives(fleet, "base", within_ms=60_000)
        assert fleet["base"].read_file(id) == MAP
        assert fleet.traffic.bytes_to("base") < len(MAP) + 230_000  # Two seconds' worth.


def test_a_rough_link_costs_no_block_twice():
    with barn("rover", "base") as fleet:
        id = fleet["rover"].send_file("base", "map", MAP)
        fleet.connect(path=Path(rate=500_000, delay_ms=30, jitter_ms=30, loss=0.2, duplicate=0.05, mtu=576))
        arrives(fleet, "base", within_ms=60_000)
        assert fleet["base"].read_file(id) == MAP
        assert fleet.traffic.bytes_to("base") < 1.01 * len(MAP)


def test_a_file_for_several_crosses_to_a_carrier_and_takes_its_room_once():
    with barn("base", "mule", "ant", "bee") as fleet:
        fleet["base"].send_file("ant,bee", "map", MAP)
        meet(fleet, "base", "mule")
        assert max(fleet.traffic.bytes_to("mule"), quota(fleet["mule"])["used"]) < 1.1 * len(MAP)
        for name in "ant", "bee":
            meet(fleet, "mule", name)
            (mail,) = fleet[name].pages("inbox")
            assert fleet[name].read_file(mail["id"]) == MAP
        assert fleet["mule"].machine.disk.names() == []


def test_bystanders_are_sent_nothing_while_the_recipient_is_taking_it():
    with barn("rover", "mule", "base") as fleet:
        fleet.connect(path=SLOW)
        fleet.run(2000)
        fleet["rover"].send_file("base", "map", MAP)
        arrives(fleet, "base")
        assert fleet.traffic.to("mule") == []


def test_a_relay_that_is_with_the_recipient_is_served_before_bystanders():
    with barn("rover", "mule", "ant", "bee", "base") as fleet:
        for pair in ("rover", "mule"), ("mule", "base"), ("rover", "ant"), ("rover", "bee"):
            fleet.connect(*pair, path=SLOW)
        fleet.run(2000)
        fleet["rover"].send_file("base", "map", MAP)
        fleet.run_until(lambda: received(fleet["base"]) > 0.9 * len(MAP), 10_000)
        assert max(map(fleet.traffic.bytes_to, ("ant", "bee"))) < 0.2 * len(MAP)


def test_it_crosses_carriers_that_seem_ever_less_likely_to_meet_the_recipient():
    with barn("rover", "ant", "bee", "base") as fleet:
        for name in "ant", "rover", "rover":
            meet(fleet, name, "base", ms=100)
        id = fleet["rover"].send_file("base", "map", MAP)
        for pair in ("rover", "ant"), ("ant", "bee"), ("bee", "base"):
            meet(fleet, *pair)
        assert (fleet["base"].read_file(id), message(fleet["rover"], id)["state"]) == (MAP, "carried")


def test_a_carrier_is_used_if_the_way_to_the_recipient_is_far_too_slow():
    with barn("rover", "mule", "base") as fleet:
        meet(fleet, "mule", "base")
        fleet.connect("rover", "base", path=Path(rate=300))
        fleet.run(30_000)
        id = fleet["rover"].send_file("base", "map", MAP)
        fleet.connect("rover", "mule", path=FAST)
        fleet.run_until(lambda: message(fleet["rover"], id)["file"]["carried"] == len(MAP), 30_000)


@pytest.mark.parametrize("settings", [room(0), room(10**9, carry=False)])
def test_a_robot_that_carries_no_files_is_sent_nothing_of_one(settings):
    with barn("rover", "mule", "base", settings={"mule": settings}) as fleet:
        id = fleet["rover"].send_file("base", "map", MAP)
        meet(fleet, "rover", "mule", ms=10_000)
        assert (fleet.traffic.to("mule"), fleet["mule"].pages("held")) == ([], [])
        assert message(fleet["rover"], id)["state"] == "carried"


def test_many_small_files_arrive_in_the_order_sent():
    with barn("rover", "mule", "base") as fleet:
        ids = [fleet["rover"].send_file("base", "log", contents(40_000 - 900 * n, n)) for n in range(40)]
        meet(fleet, "rover", "mule", ms=3000)
        assert {one["state"] for one in fleet["mule"].pages("held")} == {"carried"}
        fleet.connect("mule", "base", path=FAST)
        inbox = arrives(fleet, "base", 40)
        assert [(mail["id"], mail["late"]) for mail in inbox] == [(id, False) for id in ids]
