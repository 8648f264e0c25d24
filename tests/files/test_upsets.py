"""Files when something changes under them: the links, the store, the folder or the message itself."""

import sqlite3

import pytest

from tests.files.barn import FAST, arrives, barn, contents, meet, message, quota, received, room
from tests.files.test_faults import MAP, SLOW, damage, upload
from tests.stack.station import HOUR
from tines.common.errors import TinesError
from tines.core.files import tree, wire
from tines.core.spread.naming import Namer
from tines.core.store import StoreError


def fail(*_):
    raise StoreError("Input/output error")


def test_new_links_leave_nothing_of_the_old_contacts():
    with barn("rover", "mule", "base") as fleet:
        (rover := fleet["rover"]).send_file("base", "map", MAP)
        fleet.connect("rover", "base", path=SLOW)
        fleet.run_until(lambda: received(fleet["base"]), 3000)
        fleet.part()
        rover.robot._connect()  # As for a new key.
        meet(fleet, "rover", "mule", ms=4000)
        assert fleet.traffic.bytes_to("mule") > len(MAP)


def test_files_leave_most_of_the_room_for_mail_to_small_mail():
    with barn("rover", "base", settings=room(10**9, max_mail=8)) as fleet:
        with pytest.raises(TinesError, match="no room"):
            for _ in range(9):
                fleet["rover"].send_file("base", "log", b"")
        for _ in range(6):
            fleet["rover"].send("base", "task", "go")


def test_a_file_that_was_cancelled_in_time_does_not_leave_before_its_blocks_are_freed():
    with barn("rover", "base") as fleet:
        id = (rover := fleet["rover"]).send_file("base", "map", b"")
        fleet.connect(path=SLOW)
        fleet.run_until(lambda: fleet.traffic.to("base"), 3000, every_ms=1)
        rover.robot._files.depot._not_before = rover.machine.now() + 2000  # As after an error of the disk.
        assert rover.call("cancel", id=id)["outcome"] == "cancelled"
        fleet.run(3000)
        assert {type(frame) for frame in fleet.traffic.to("base")} == {wire.Waybill}


@pytest.mark.parametrize("key", ["file/upload/", "file/blob/", "file/parcel/"])
def test_a_send_that_the_store_breaks_off_leaves_nothing(key, monkeypatch):
    with barn("rover", "base") as fleet:
        rover, base = fleet
        upload(rover, 0, MAP[:100])
        set_note = rover.store.set_note

        def fail_once(name, value):
            if name.startswith(key):
                monkeypatch.undo()
                error = rover.store._db._failed(sqlite3.OperationalError("disk I/O error"))
                rover._tell("rolled_back")
                raise error
            set_note(name, value)

        monkeypatch.setattr(rover.store, "set_note", fail_once)
        with pytest.raises(TinesError):
            rover.call("send", to="base", topic="m", upload="ab" * 16, size=100, lifetime_ms=HOUR)
        meet(fleet, "rover", "base")
        assert (base.pages("inbox"), rover.machine.disk.names()) == ([], [])


def test_a_folder_that_cannot_be_read_costs_no_file_and_holds_up_no_mail(monkeypatch):
    with barn("rover", "base") as fleet:
        id = (rover := fleet["rover"]).send_file("base", "map", MAP)
        rover.stop()
        for method in "names", "read", "space":
            monkeypatch.setattr(rover.machine.disk, method, fail)
        rover.start()
        fleet.connect(path=FAST)
        task = rover.send("base", "task", "go")
        fleet["base"].send("rover", "task", "stay")
        rover.call("done", id=arrives(fleet, "rover")[0]["id"])
        fleet.run_until(lambda: message(rover, task)["outcome"] == "delivered", 5000)
        monkeypatch.undo()
        arrives(fleet, "base", 2)
        assert fleet["base"].read_file(id) == MAP


def test_a_block_that_cannot_be_read_holds_back_no_other(monkeypatch):
    with barn("rover", "base") as fleet:
        fleet["rover"].send_file("base", "map", MAP)
        read = (disk := fleet["rover"].machine.disk).read
        monkeypatch.setattr(disk, "read", lambda *at: fail() if at[1] == 3 * tree.BLOCK else read(*at))
        meet(fleet, "rover", "base", ms=4000)
        assert received(fleet["base"]) > len(MAP) - tree.BLOCK


@pytest.mark.slow
def test_a_damaged_index_holds_back_only_its_own_blocks():
    with barn("rover", "base") as fleet:
        fleet["rover"].send_file("base", "map", bytes(tree.FAN * tree.BLOCK + 100_000))
        fleet["rover"].kill()
        damage(fleet["rover"], tree.index_number(0))
        fleet["rover"].start()
        meet(fleet, "rover", "base", ms=4000)
        assert received(fleet["base"]) > 100_000


def test_a_lowered_quota_costs_few_flushes():
    with barn("rover", "mule", "base", settings={"rover": room(10**9, carry=False)}) as fleet:
        for n in range(12):
            fleet["rover"].send_file("base", "log", contents(10, n))
        meet(fleet, "rover", "mule")
        (rover := fleet["rover"]).stop()
        rover.settings = room(0)
        rover.start()
        rover.fuse.set(2 * 12 + 2 * 6)  # The removals, and six flushes.
        fleet.run(100)
        assert rover.powered and quota(rover)["used"] == 0


@pytest.mark.slow
def test_a_file_that_waits_its_turn_is_not_said_to_have_no_way():
    with barn("rover", "base") as fleet:
        *_, last = [fleet["rover"].send_file("base", "log", b"") for _ in range(34)]
        fleet.connect(path=SLOW)
        fleet.run_until(lambda: fleet.traffic.to("base"), 3000, every_ms=1)
        assert message(fleet["rover"], last)["why"] == "on its way to base"


def test_a_damaged_spare_is_not_said_to_hold_up_a_file_that_a_carrier_has():
    with barn("rover", "mule", "base") as fleet:
        id = fleet["rover"].send_file("base", "map", MAP)
        meet(fleet, "rover", "mule")
        damage(fleet["rover"], 3)
        meet(fleet, "rover", "base")
        assert "mule" in message(fleet["rover"], id)["why"]


def test_custody_of_many_small_files_leaves_a_carrier_room_for_its_own():
    with barn("rover", "mule", "base", settings={"mule": room(10**9, max_mail=16)}) as fleet:
        for n in range(4):
            fleet["rover"].send_file("base", "log", contents(10, n))
        meet(fleet, "rover", "mule")
        assert len(fleet["mule"].pages("held")) == 2
        fleet["mule"].send_file("base", "log", b"mine")


def test_a_kill_between_two_empty_files_leaks_no_room():
    with barn("rover", "base") as fleet:
        rover = fleet["rover"]
        for _ in range(2):
            rover.call("cancel", id=rover.send_file("base", "log", b""))
            fleet.run(10)
        rover.kill()
        rover.start()
        fleet.run(10)
        assert quota(rover)["used"] == 0


@pytest.mark.parametrize(("is_done", "has_receipt"), [(False, True), (True, True), (True, False)])
def test_a_relay_does_not_take_again_and_again_a_file_that_has_arrived(is_done, has_receipt, monkeypatch):
    with barn("rover", "mule", "relay", "base") as fleet:
        id = fleet["rover"].send_file("base", "map", MAP[:60_000])
        meet(fleet, "rover", "mule")
        fleet.connect("rover", "base", path=FAST)
        arrives(fleet, "base")
        if is_done:
            fleet["base"].call("done", id=id)
        meet(fleet, "rover", "base")  # The receipt now rests.
        if not has_receipt:
            monkeypatch.setattr(Namer, "give_slip", lambda *_: None)
        fleet.connect("relay", "base", path=FAST)
        fleet.run(2000)
        fleet.connect("mule", "relay", path=SLOW)
        fleet.run(3000)
        assert sum(isinstance(frame, wire.Manifest) for frame in fleet.traffic.to("relay")) <= 3
        assert (quota(fleet["mule"])["used"] == 0) == has_receipt


@pytest.mark.slow
def test_one_step_syncs_only_a_few_of_many_small_files(monkeypatch):
    with barn("rover", "base") as fleet:
        for n in range(30):
            fleet["rover"].send_file("base", "log", contents(10, n))
        syncs, robot, disk = [0], fleet["base"].robot, fleet["base"].machine.disk
        step, sync = robot.step, disk.sync
        monkeypatch.setattr(robot, "step", lambda: syncs.append(0) or step())
        monkeypatch.setattr(disk, "sync", lambda name: syncs.append(syncs.pop() + 1) or sync(name))
        fleet["base"].flush_ms = 100
        fleet.connect(path=FAST)
        arrives(fleet, "base", 30)
        assert max(syncs) == 4
