"""Files on a stick, whole and in parts."""

import pytest

from tests.carry.sticks import DAY, MINUTE, FatStick, amiss, carry, inbox, moved, outcome, sites
from tests.carry.test_time import drawer, with_clocks
from tests.files.barn import contents, room
from tests.stack.fleet import Fleet
from tines.carry.swap import swap
from tines.robot.carry.files import Blocks

MAP = contents(300_000)


def read(station):
    return [station.read_file(mail["id"]) for mail in station.pages("inbox")]


@pytest.mark.parametrize("is_up", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_file_crosses_and_its_outcome_comes_back(is_up):
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick()
        for station in () if is_up else fleet:
            station.stop()
        ids = [base.send_file("rover", "map", data) for data in (MAP, b"")]
        assert moved(carry(base, stick), "given") == {"files": 2, "file_bytes": len(MAP)}
        assert not moved(carry(base, stick), "given")
        assert not any(MAP[:16] in data or b"map.bin" in data for data in stick.files.values())
        old, report = stick.copy(), carry(rover, stick)
        assert moved(report, "taken") == {"files": 2, "file_bytes": len(MAP)} and not amiss(report)
        assert read(rover) == [MAP, b""] and stick.used() < 30_000
        carry(base, stick)
        assert [outcome(base, id) for id in ids] == ["delivered"] * 2
        rover.read_mail()
        assert not moved(carry(rover, old), "taken") and not inbox(rover)


@pytest.mark.parametrize("far_end", ["rover", pytest.param("gate", marks=pytest.mark.slow)])
def test_a_file_larger_than_the_stick_crosses_in_parts_and_holds_up_no_mail(far_end):
    with Fleet("base", "gate", "rover") as fleet:
        (base, _, rover), stick = fleet, FatStick(capacity=200_000)
        rover.reads_mail = False
        fleet.connect("gate", "rover")
        id, sizes = base.send_file("rover", "map", MAP), []
        for trip in range(3):
            assert carry(base, stick)["full"] or trip
            base.send("rover", "task", str(trip))
            carry(base, stick)
            sizes.append(carry(fleet[far_end], stick)["taken"]["file_bytes"])
            fleet.run(3000)
            assert str(trip) in inbox(rover)
        assert sum(sizes) == len(MAP) > sizes[0] and rover.read_file(id) == MAP
        carry(fleet[far_end], stick)
        assert not amiss(carry(base, stick)) and outcome(base, id) == "delivered"


@pytest.mark.slow
def test_a_third_site_that_takes_the_parts_first_does_not_keep_them_from_the_recipient():
    with sites("base", "shed", "rover") as fleet:
        (base, shed, rover), stick = fleet, FatStick(capacity=200_000)
        base.send_file("rover", "map", MAP)
        for station in (base, shed) * 3 + (rover, base) * 3 + (rover,):
            assert "damaged" not in amiss(carry(station, stick))
        assert read(rover) == [MAP]


def test_two_sticks_bring_the_blocks_once_for_two_recipients_and_a_cancel_clears_them():
    with sites("base", "scout", "rover") as fleet:
        (base, scout, rover), stick, other = fleet, FatStick(), FatStick()
        base.send_file("rover,scout", "map", MAP)
        carry(base, stick)
        carry(base, other)
        stick.files |= other.files
        carry(scout, stick)
        assert read(scout) == [MAP] and len(MAP) < stick.used() < 1.3 * len(MAP)
        (id,) = [one["id"] for one in base.pages("sent") if one["to"] == "rover"]
        assert base.call("cancel", id=id)["outcome"] == "pending"
        carry(base, stick)
        carry(rover, stick)
        assert not inbox(rover) and stick.used() < 40_000


def test_small_files_share_the_openings_of_a_store():
    with sites() as fleet:
        (base, rover), stick, exchanges = fleet, FatStick(), []
        for n in range(30):
            base.send_file("rover", "map", bytes([n]))
        for station in base, rover:
            swap(lambda requests, one=station: exchanges.append(one) or one.ask(*requests), stick)
        assert len(inbox(rover)) == 30 and max(map(exchanges.count, fleet)) < 30


def test_a_damaged_part_or_a_false_block_is_noticed_and_comes_again(monkeypatch):
    with sites() as fleet:
        (base, rover), stick, give = fleet, FatStick(), Blocks.give
        base.send_file("rover", "map", MAP)
        with monkeypatch.context() as patch:
            patch.setattr(Blocks, "give", lambda *a: ((n, b[::-1] if n == 5 else b) for n, b in give(*a)))
            carry(base, stick)
        assert amiss(carry(rover, stick)) == {"refused": 1} and not inbox(rover)
        assert carry(base, stick)["given"]["file_bytes"] == 16_384
        stick.files[stick.parcels()[-1]] = b""
        assert amiss(carry(rover, stick)) == {"damaged": 1}
        carry(base, stick)
        carry(rover, stick)
        assert read(rover) == [MAP]


@pytest.mark.parametrize("limit", [0, 100_000])
def test_a_file_that_does_not_fit_its_recipient_stays_on_the_stick(limit):
    with sites(settings={"rover": room(limit)}) as fleet:
        (base, rover), stick = fleet, FatStick()
        base.send_file("rover", "map", MAP)
        carry(base, stick)
        assert amiss(carry(rover, stick)) == {"no_room": 1} and stick.used() > len(MAP)


@pytest.mark.parametrize("clock", ["rtc", "network", None])
def test_a_files_time_in_a_drawer_counts_as_mails_does(clock):
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick()
        with_clocks(fleet, base=clock, rover=clock)
        base.send_file("rover", "short", b"1", lifetime_ms=10 * MINUTE)
        base.send_file("rover", "long", b"2", lifetime_ms=40 * DAY)
        carry(base, stick)
        drawer(fleet, 30 * DAY)
        report, mail = carry(rover, stick), rover.pages("inbox")
        if clock:
            assert report["overdue"] == 1 and [one["remaining_ms"] for one in mail] == [10 * DAY]
        else:
            assert report["untimed"] == 2 and [one["untimed"] for one in mail] == [True, True]
