"""Files keep to their quota, leave the disk to the store, and never lose what was promised."""

import pytest

from tests.files.barn import FAST, arrives, barn, contents, meet, message, quota, received, room
from tests.stack.network import Path
from tines.common.errors import TinesError

MAP = contents(200_000)
FOR_ONE, FOR_TWO = room(300_000), room(500_000)
SLOW = Path(rate=50_000, delay_ms=5)


def test_a_send_past_the_quota_is_refused_and_takes_nothing_from_the_first():
    with barn("rover", "base", settings={"rover": FOR_ONE}) as fleet:
        id = (rover := fleet["rover"]).send_file("base", "map", MAP)
        with pytest.raises(TinesError, match=r"files take .* of max_file_disk"):
            rover.send_file("base", "map", MAP)
        with pytest.raises(TinesError, match=r"max_file_disk is 300 ?kB. Raise it"):
            rover.send_file("base", "map", MAP * 2)
        rover.send("base", "task", "small mail has its own room")
        fleet.connect(path=FAST)
        arrives(fleet, "base", 2)
        assert fleet["base"].read_file(id) == MAP


def test_a_sender_gets_its_room_back_once_a_carrier_has_custody():
    with barn("rover", "mule", "base", settings={"rover": FOR_ONE}) as fleet:
        for n in range(3):
            fleet["rover"].send_file("base", "map", contents(200_000, n))
            meet(fleet, "rover", "mule")
        meet(fleet, "mule", "base")
        read = [fleet["base"].read_file(mail["id"]) for mail in fleet["base"].pages("inbox")]
        assert read == [contents(200_000, n) for n in range(3)]


def test_a_file_crosses_its_own_sender_after_that_has_let_its_copy_go():
    with barn("rover", "mule", "base", settings={"rover": FOR_ONE}) as fleet:
        id = (rover := fleet["rover"]).send_file("base", "map", MAP)
        meet(fleet, "rover", "mule")
        rover.call("cancel", id=rover.send_file("base", "log", MAP))
        fleet.run(100)
        assert quota(rover)["used"] == 0
        meet(fleet, "rover", "mule")
        meet(fleet, "rover", "base")
        assert fleet["base"].read_file(id) == MAP


def test_a_recipient_with_no_room_says_so_at_both_ends_and_goes_on_after_done():
    with barn("rover", "base", settings={"base": FOR_ONE}) as fleet:
        rover, base = fleet
        first, second = (rover.send_file("base", "map", MAP) for _ in range(2))
        fleet.connect(path=FAST)
        fleet.run(3000)
        assert "base has no room for 200" in message(rover, second)["why"]
        assert base.call("status")["files_refused"] == [{"from": "rover", "size": len(MAP)}]
        base.call("done", id=first)
        assert [mail["id"] for mail in arrives(fleet, "base", within_ms=1500)] == [second]


def test_an_offer_that_was_cancelled_is_no_longer_reported():
    with barn("rover", "base", settings={"base": room(100_000)}) as fleet:
        id = fleet["rover"].send_file("base", "map", MAP)
        fleet.connect(path=FAST)
        fleet.run_until(lambda: fleet["base"].call("status")["files_refused"], 3000)
        assert fleet["rover"].call("cancel", id=id)["outcome"] == "cancelled"
        fleet.run(500)
        assert fleet["base"].call("status")["files_refused"] == []


def test_custody_takes_half_the_room_and_only_spares_make_way_for_the_carriers_own():
    with barn("rover", "mule", "base", settings={"mule": FOR_TWO}) as fleet:
        rover, mule, base = fleet
        ids = [rover.send_file("base", f"map/{n}", MAP) for n in range(3)]
        meet(fleet, "rover", "mule")
        assert [message(rover, id)["state"] for id in ids] == ["released", "carried", "carried"]
        assert 0 < quota(mule)["spares"] < quota(mule)["used"] <= 500_000
        own = mule.send_file("base", "log", MAP)
        with pytest.raises(TinesError, match="no room"):
            mule.send_file("base", "log", MAP)
        meet(fleet, "mule", "base")
        assert {mail["id"] for mail in base.pages("inbox")} == {ids[0], own}


def test_a_flood_of_spares_makes_way_for_another_senders_file():
    with barn("rover", "scout", "mule", "base", settings={"mule": FOR_TWO}) as fleet:
        for n in range(20):
            fleet["rover"].send_file("base", f"log/{n}", MAP[:30_000])
        meet(fleet, "rover", "mule")
        id = fleet["scout"].send_file("base", "photo", MAP[:60_000])
        meet(fleet, "scout", "mule")
        meet(fleet, "mule", "base")
        assert fleet["base"].read_file(id) == MAP[:60_000]


def test_two_files_that_do_not_both_fit_do_not_push_each_other_out():
    with barn("rover", "scout", "base", settings={"base": FOR_ONE}) as fleet:
        first = fleet["rover"].send_file("base", "map", MAP)
        fleet["scout"].send_file("base", "map", MAP)
        for name in "rover", "scout", "rover":
            meet(fleet, name, "base", ms=3000, path=SLOW)
        assert [mail["id"] for mail in fleet["base"].pages("inbox")] == [first]


def test_a_part_that_has_stopped_growing_gives_way_in_the_end():
    with barn("rover", "scout", "base", settings={"base": FOR_ONE}) as fleet:
        fleet["rover"].send_file("base", "map", MAP, lifetime_ms=400_000)
        meet(fleet, "rover", "base", path=SLOW)
        id = fleet["scout"].send_file("base", "map", MAP)
        fleet.connect("scout", "base", path=FAST)
        assert [mail["id"] for mail in arrives(fleet, "base", within_ms=120_000)] == [id]


def test_a_file_of_which_no_block_comes_keeps_no_other_out():
    with barn("rover", "scout", "base", settings={"base": FOR_ONE}) as fleet:
        fleet["rover"].send_file("base", "map", MAP)
        fleet.connect("rover", "base", path=Path(delay_ms=100))
        fleet.run_until(lambda: fleet["base"].pages("incoming"), 5000, every_ms=10)
        fleet.part()
        id = fleet["scout"].send_file("base", "map", MAP)
        fleet.connect("scout", "base", path=FAST)
        assert [mail["id"] for mail in arrives(fleet, "base", within_ms=70_000)] == [id]


def test_files_leave_room_on_the_disk_and_spares_go_when_something_else_fills_it():
    with barn("rover", "mule", "base", settings={"mule": room(400_000)}) as fleet:
        rover, mule, _ = fleet
        rover.machine.disk.total = mule.machine.disk.total = 10_000_000
        rover.machine.disk.taken = 8_700_000
        id = rover.send_file("base", "map", MAP)
        with pytest.raises(TinesError, match="the disk is too full"):
            rover.send_file("base", "map", MAP)
        meet(fleet, "rover", "mule")
        assert quota(mule)["spares"] > len(MAP)
        rover.machine.disk.taken = mule.machine.disk.taken = 9_700_000
        fleet.run(11_000)
        assert (quota(mule)["used"], message(rover, id)["state"]) == (0, "carried")
        assert rover.machine.disk.used > len(MAP)


def test_a_disk_that_fills_in_mid_file_pauses_it():
    with barn("rover", "base") as fleet:
        id, disk = fleet["rover"].send_file("base", "map", MAP), fleet["base"].machine.disk
        fleet.connect(path=SLOW)
        fleet.run_until(lambda: received(fleet["base"]), 3000)
        disk.taken = disk.total
        fleet.run(60_000)
        assert "base has no room" in message(fleet["rover"], id)["why"]
        assert fleet.traffic.bytes_to("base") < len(MAP)
        assert any("No space left" in line for line in fleet["base"].machine.journal.lines)
        disk.taken = 0
        arrives(fleet, "base")
        assert fleet["base"].read_file(id) == MAP
