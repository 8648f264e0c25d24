"""A file has mail's lifetime, outcome, cancel and privacy, and holds up nothing else."""

import pytest

from tests.files.barn import FAST, arrives, barn, contents, meet, message, received, room
from tests.stack.network import Path
from tests.stack.station import HOUR
from tines.common.errors import TinesError

MAP = contents(400_000)
SLOW = Path(rate=50_000, delay_ms=5)


def holders(fleet):
    return [one.name for one in fleet if one.machine.disk.names()]


def test_a_cancel_before_it_left_is_in_time_at_once_and_frees_the_disk_with_the_service_down():
    with barn("rover", "base") as fleet:
        (rover := fleet["rover"]).stop()
        id = rover.send_file("base", "map", MAP)
        assert holders(fleet) == ["rover"]
        assert rover.call("cancel", id=id)["outcome"] == "cancelled"
        assert holders(fleet) == []


def test_a_cancel_chases_the_parts_and_is_not_taken_for_granted():
    with barn("rover", "mule", "base") as fleet:
        id = (rover := fleet["rover"]).send_file("base", "map", MAP)
        meet(fleet, "rover", "mule", path=SLOW)
        meet(fleet, "mule", "base")
        assert received(fleet["base"]) > 0
        assert rover.call("cancel", id=id)["cancel"] == "chasing"
        for pair in ("rover", "mule"), ("mule", "base"), ("rover", "mule"):
            meet(fleet, *pair)
        assert (message(rover, id)["outcome"], holders(fleet)) == ("cancelled", [])


@pytest.mark.parametrize("sends_a_file", [False, True])
def test_replacing_stops_a_file_in_mid_flight(sends_a_file):
    with barn("rover", "base") as fleet:
        old = (rover := fleet["rover"]).send_file("base", "map", MAP)
        fleet.connect(path=SLOW)
        fleet.run(2000)
        send, content = (rover.send_file, b"row 7") if sends_a_file else (rover.send, "row 7")
        new = send("base", "map", content, replace=True)
        fleet.run(5000)
        assert [mail["id"] for mail in fleet["base"].pages("inbox")] == [new]
        assert (message(rover, old)["outcome"], fleet["base"].pages("incoming")) == ("cancelled", [])


def test_it_expires_everywhere_whole_or_in_part():
    with barn("rover", "mule", "base") as fleet:
        id = fleet["rover"].send_file("base", "map", MAP, lifetime_ms=120_000)
        meet(fleet, "rover", "mule")
        meet(fleet, "mule", "base", path=SLOW)
        assert holders(fleet) == ["rover", "mule", "base"]
        fleet.run(120_000)
        assert (message(fleet["rover"], id)["outcome"], holders(fleet)) == ("expired", [])


def test_a_part_that_expired_while_its_carrier_was_off_is_withheld_and_not_deleted():
    with barn("rover", "mule", "base") as fleet:
        (mule := fleet["mule"]).machine.has_rtc = True
        fleet["rover"].send_file("base", "map", MAP, lifetime_ms=HOUR)
        meet(fleet, "rover", "mule", path=SLOW)
        mule.stop()
        mule.cut_power()
        fleet.sleep(2 * HOUR)
        meet(fleet, "mule", "base", ms=10_000)
        assert (fleet.traffic.to("base"), holders(fleet)) == ([], ["mule"])


def test_a_receipt_clears_a_part_on_a_carrier_that_never_meets_the_recipient():
    with barn("rover", "mule", "base") as fleet:
        fleet["rover"].send_file("base", "map", MAP)
        meet(fleet, "rover", "mule", path=SLOW)
        meet(fleet, "rover", "base")
        meet(fleet, "rover", "mule")
        assert holders(fleet) == ["base"]


def test_a_file_that_was_done_is_neither_fetched_nor_shown_again():
    with barn("rover", "mule", "base") as fleet:
        id = fleet["rover"].send_file("base", "map", MAP)
        meet(fleet, "rover", "mule")
        meet(fleet, "rover", "base")
        fleet["base"].call("done", id=id)
        meet(fleet, "mule", "base")
        assert (fleet["base"].pages("inbox"), holders(fleet)) == ([], [])
        assert fleet.traffic.bytes_to("base") < 1.01 * len(MAP)


@pytest.mark.parametrize("removed", ["rover", "base"])
def test_the_parts_of_a_removed_robots_file_go(removed):
    with barn("rover", "mule", "base") as fleet:
        fleet["rover"].send_file("base", "map", MAP)
        meet(fleet, "rover", "mule", path=SLOW)
        fleet.remove(removed)
        fleet["mule"].join()
        fleet.run(1000)
        assert "mule" not in holders(fleet)


def test_a_carrier_has_neither_the_name_nor_the_contents():
    with barn("rover", "mule", "base") as fleet:
        id = fleet["rover"].send_file("base", "soil-survey", b"phosphate " * 9000, name="north-field.csv")
        meet(fleet, "rover", "mule")
        held = message(fleet["mule"], id)
        assert (held["state"], held["file"]) == ("carried", {"name": None, "size": 90_000})
        card = b"".join(fleet["mule"].backup().values())
        assert not any(word in card for word in (b"soil-survey", b"phosphate", b"north-field"))
        with pytest.raises(TinesError, match="is in the inbox"):
            fleet["mule"].read_file(id)


@pytest.mark.parametrize(("source", "target"), [("rover", "base"), ("base", "rover")])
def test_mail_and_facts_pass_a_file_even_on_its_own_topic(source, target):
    with barn("rover", "base") as fleet:
        fleet["rover"].send_file("base", "map", MAP)
        fleet.connect(path=SLOW)
        fleet.run(2000)
        fleet[source].send(target, "map", "a new one is coming")
        fleet[source].put("pose", "3 4")
        fleet.run_until(lambda: len(fleet[target].get()) == 2, 250, every_ms=10)
        assert 0 < received(fleet["base"]) < len(MAP) / 2


def test_mail_that_follows_a_cancelled_message_does_not_wait_for_an_earlier_file():
    with barn("rover", "base") as fleet:
        (rover := fleet["rover"]).send_file("base", "map", MAP)
        first, second = (rover.send("base", "goal", goal) for goal in ("row 1", "row 2"))
        rover.call("cancel", id=first)
        fleet.connect(path=SLOW)
        assert [mail["id"] for mail in arrives(fleet, "base", within_ms=2000)] == [second]


def test_a_file_that_later_mail_has_overtaken_is_late_and_not_the_value():
    with barn("rover", "base") as fleet:
        fleet["rover"].send_file("base", "map", MAP)
        fleet["rover"].send("base", "map", "ignore that")
        fleet.connect(path=FAST)
        assert [("file" in mail, mail["late"]) for mail in arrives(fleet, "base", 2)] == [(0, 0), (1, 1)]
        assert fleet["base"].get() == {"map": "ignore that"}


@pytest.mark.parametrize(("size", "urgent"), [(20_000, False), (100_000, True)])
def test_a_small_or_an_urgent_file_overtakes_a_large_one(size, urgent):
    with barn("rover", "base") as fleet:
        fleet["rover"].send_file("base", "map", MAP)
        fleet.connect(path=SLOW)
        fleet.run(1000)
        id = fleet["rover"].send_file("base", "photo", MAP[:size], urgent=urgent)
        assert [mail["id"] for mail in arrives(fleet, "base")] == [id]


def test_it_waits_whole_for_room_in_a_full_inbox():
    with barn("rover", "base", settings={"base": room(10**9, max_mail=2)}) as fleet:
        rover, base = fleet
        fleet.connect(path=FAST)
        for n in range(6):
            rover.send("base", f"task/{n}", "go")
        fleet.run(2000)
        id = rover.send_file("base", "map", MAP)
        fleet.run(3000)
        assert "has all of it" in message(rover, id)["why"]
        base.reads_mail = True
        base.read_mail()
        fleet.run_until(lambda: message(rover, id)["outcome"] == "done", 60_000)
