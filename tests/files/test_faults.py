"""Damaged disks, false blocks, power cuts at every commit, and requests that are wrong."""

from base64 import b64encode
from contextlib import suppress

import pytest

from tests.files.barn import FAST, arrives, barn, contents, meet, message, quota, received, room
from tests.stack.network import Path
from tests.stack.station import HOUR, NoReply
from tines.common.errors import TinesError
from tines.core.files.tree import BLOCK, MAX_FILE
from tines.robot.files.blob import Blocks

MAP = contents(200_000)
SLOW = Path(rate=50_000, delay_ms=5)
TOKEN = "ab" * 16


def damage(station, block):
    (file,) = station.machine.disk.files.values()
    file[block * BLOCK] ^= 1


def upload(station, offset, data, **fields):
    return station.call("upload", upload=TOKEN, offset=offset, data_base64=b64encode(data).decode(), **fields)


@pytest.mark.parametrize("block", [0, 1, 3])
def test_what_rots_on_a_carrier_is_not_passed_on_and_comes_from_elsewhere(block):
    with barn("rover", "mule", "base") as fleet:
        id = fleet["rover"].send_file("base", "map", MAP)
        meet(fleet, "rover", "mule")
        fleet["mule"].kill()
        damage(fleet["mule"], block)
        fleet["mule"].start()
        meet(fleet, "mule", "base", ms=5000)
        assert "damaged" in message(fleet["mule"], id)["why"]
        assert fleet["base"].pages("inbox") == []
        meet(fleet, "rover", "base")
        assert fleet["base"].read_file(id) == MAP


def test_a_part_that_rotted_while_the_recipient_was_off_is_fetched_again():
    with barn("rover", "base") as fleet:
        id = fleet["rover"].send_file("base", "map", MAP)
        meet(fleet, "rover", "base", path=SLOW)
        fleet["base"].kill()
        damage(fleet["base"], 2)
        fleet["base"].start()
        fleet.connect(path=FAST)
        arrives(fleet, "base")
        assert fleet["base"].read_file(id) == MAP


def test_a_file_that_rots_in_the_inbox_is_not_read_wrongly():
    with barn("rover", "base") as fleet:
        id = fleet["rover"].send_file("base", "map", MAP)
        meet(fleet, "rover", "base")
        damage(fleet["base"], 4)
        with pytest.raises(TinesError, match="damaged or deleted"):
            fleet["base"].read_file(id)


def test_a_carrier_that_sends_false_blocks_is_counted_and_spoils_nothing(monkeypatch):
    with barn("rover", "mule", "base") as fleet:
        id = fleet["rover"].send_file("base", "map", MAP)
        meet(fleet, "rover", "mule")
        with monkeypatch.context() as patch:
            read = Blocks.read
            patch.setattr(Blocks, "read", lambda *at: read(*at)[:: -1 if at[-1] == 5 else 1])
            meet(fleet, "mule", "base", ms=5000)
        assert fleet["base"].pages("inbox") == []
        assert ("forged", 3) in [
            (one["cause"], one["count"]) for one in fleet["base"].call("status")["drops"]
        ]
        meet(fleet, "rover", "base")
        assert fleet["base"].read_file(id) == MAP


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["rover", "mule", "base"])
def test_a_power_cut_at_any_commit_loses_nothing(victim):
    for edge in range(40):
        with barn("rover", "mule", "base") as fleet:
            id = fleet["rover"].send_file("base", "map", MAP[:20_000])
            fleet[victim].fuse.set(edge)
            for pair in ("rover", "mule"), ("mule", "base"):
                fleet.connect(*pair, path=FAST)
                fleet.run(1500)
                fleet.part(*pair)
            if fleet[victim].powered:
                break
            fleet[victim].start()
            fleet.connect(path=FAST)
            arrives(fleet, "base", within_ms=60_000)
            assert fleet["base"].read_file(id) == MAP[:20_000]
    assert 2 < edge < 39


@pytest.mark.parametrize("edge", range(4))  # Before and after the sync of the blocks, and then the commit.
def test_a_send_that_the_power_cut_short_is_all_or_nothing(edge):
    with barn("rover", "base") as fleet:
        rover, base = fleet
        rover.put("seqs", "are reserved now")
        upload(rover, 0, MAP)
        rover.fuse.set(edge)
        with suppress(NoReply):
            rover.call(
                "send", to="base", topic="map", upload=TOKEN, size=len(MAP), name="m", lifetime_ms=HOUR
            )
        rover.start()
        meet(fleet, "rover", "base")
        assert [base.read_file(mail["id"]) for mail in base.pages("inbox")] == [MAP] * (edge == 3)
        assert rover.machine.disk.names() == []


def test_a_retry_of_a_send_whose_reply_was_lost_sends_no_second_file():
    with barn("rover", "base") as fleet:
        upload(rover := fleet["rover"], 0, MAP)
        send = {"to": "base", "topic": "map", "upload": TOKEN, "size": len(MAP), "name": "m", "token": "t"}
        id = rover.call("send", lifetime_ms=HOUR, **send)["id"]
        rover.kill()
        assert rover.call("send", lifetime_ms=HOUR, retry=True, **send)["id"] == id


def test_an_upload_says_where_to_go_on_and_is_not_sent_short():
    with barn("rover", "base") as fleet:
        rover = fleet["rover"]
        assert upload(rover, 0, MAP[:BLOCK]) == {"received": BLOCK}
        assert upload(rover, 3 * BLOCK, MAP[:BLOCK]) == {"received": BLOCK}
        send = {"to": "base", "topic": "map", "upload": TOKEN, "size": len(MAP), "lifetime_ms": HOUR}
        (reply,) = rover.ask({"op": "send", **send})
        assert (reply["error"], reply["received"]) == ("not_found", BLOCK)
        fleet.run(601_000)
        assert (quota(rover)["used"], rover.machine.disk.names()) == (0, [])


def test_the_upload_of_a_program_that_died_makes_way_for_its_next_try():
    with barn("rover", "base", settings={"rover": room(300_000)}) as fleet:
        upload(rover := fleet["rover"], 0, MAP[:BLOCK], size=len(MAP))
        with pytest.raises(TinesError, match="no room"):
            rover.send_file("base", "map", MAP)
        fleet.run(21_000)
        rover.send_file("base", "map", MAP)
        assert len(rover.machine.disk.names()) == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"size": MAX_FILE + 1}, "over the limit of 4 GiB"),
        ({"size": -1}, "whole number"),
        ({"to": "nobody"}, "nobody"),
        ({"to": "rover"}, "it is this robot"),
        ({"to": "probe"}, "it is a board"),
    ],
)
def test_a_file_that_cannot_be_sent_is_refused_before_any_of_it_is_taken(fields, cause):
    with barn("rover", "base", boards={"probe": "base"}) as fleet:
        with pytest.raises(TinesError, match=cause):
            upload(fleet["rover"], 0, MAP, **fields)
        assert fleet["rover"].machine.disk.names() == []


def test_a_fleet_without_keys_is_told_how_to_get_them():
    with barn("rover", "base", signed=False) as fleet, pytest.raises(TinesError, match="fleet upgrade"):
        fleet["rover"].send_file("base", "map", MAP)


def test_a_store_that_was_restored_without_its_blocks_fetches_them_again():
    with barn("rover", "base") as fleet:
        id, base = fleet["rover"].send_file("base", "map", MAP), fleet["base"]
        meet(fleet, "rover", "base", path=SLOW)
        assert received(base)
        base.restore({name: data for name, data in base.backup().items() if name.startswith("store")})
        base.start()
        fleet.connect(path=FAST)
        arrives(fleet, "base")
        assert base.read_file(id) == MAP
