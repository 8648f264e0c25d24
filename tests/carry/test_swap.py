"""What goes each way, and what stays on the stick."""

import pytest

from tests.carry.sticks import DAY, HOUR, FatStick, amiss, carry, inbox, moved, outcome, put_many, sites
from tests.glance.scenes import glance
from tests.stack.fleet import Fleet
from tines import MailState
from tines.common.errors import TinesError
from tines.robot.settings import RobotSettings


@pytest.mark.parametrize("is_up", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_round_trip_brings_facts_and_mail_and_then_the_outcome(is_up):
    with sites(synchronised=True) as fleet:
        (base, rover), stick = fleet, FatStick()
        for station in () if is_up else fleet:
            station.stop()
        base.put("door", "open")
        rover.put("soil", "wet")
        short, long = base.send("rover", "task", "go"), base.send("rover", "task", "x" * 1024)

        there = carry(base, stick)
        assert there["was_blank"] and moved(there, "given") == {"facts": 1, "mail": 2}
        assert base.call("message", id=short)["state"] == "carried"
        back = carry(rover, stick)
        assert moved(back, "taken") == {"facts": 1, "mail": 2} and not amiss(back)
        assert back["given"]["facts"] == 1 and back["given"]["receipts"] > 0
        assert inbox(rover) == ["go", "x" * 1024]
        rover.call("done", id=short)
        carry(rover, stick)

        assert not amiss(carry(base, stick))
        assert [outcome(base, short), outcome(base, long)] == ["done", "delivered"]
        assert base.get() == {"door": "open", "soil": "wet"} and rover.get("door") == {"door": "open"}
        fleet.sleep(8 * DAY)
        carry(rover, stick)
        assert len(stick.parcels()) == 3  # The mail has gone, and so have its receipts.


def test_a_second_carry_writes_next_to_nothing():
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick()
        put_many(base, "soil", 300)
        base.send("rover", "task", "go")
        for station in base, rover:
            carry(station, stick)
            stick.written = 0
            fleet.run(200_000)
            again = carry(station, stick)
            assert not (moved(again, "taken") or moved(again, "given") or amiss(again))
            assert stick.written < 16_000


def test_what_a_gateway_takes_goes_on_by_its_links_and_the_receipt_comes_back():
    with Fleet("base", "gate", "rover") as fleet:
        (base, gate, rover), stick = fleet, FatStick()
        fleet.connect("gate", "rover")
        fleet.run(5000)
        base.put("door", "open")
        task = base.send("rover", "task", "go")
        carry(base, stick)
        carry(gate, stick)
        fleet.run(2000)
        assert rover.get() == {"door": "open"}
        carry(gate, stick)
        carry(base, stick)
        assert outcome(base, task) == "done"


def test_a_stick_brings_word_of_the_robots_at_the_other_site():
    with sites(synchronised=True) as fleet:
        (base, rover), stick = fleet, FatStick()
        carry(rover, stick)
        fleet.sleep(HOUR)
        carry(base, stick)
        heard = glance(base)["rover"]["heard"]
        assert (heard["through"], heard["ago_ms"], heard["at_least"]) == ("$stick", HOUR, False)


def test_a_third_site_holds_only_a_spare_and_leaves_the_mail_on_the_stick():
    with sites("base", "shed", "rover") as fleet:
        (base, shed, rover), stick = fleet, FatStick()
        task = base.send("rover", "task", "go")
        shed.put("tank", "low")
        for station in fleet:
            carry(station, stick)
        assert shed.store.mail_state(bytes.fromhex(task)) is MailState.SPARE
        assert inbox(rover) == ["go"] and rover.get("tank") == {"tank": "low"}
        carry(shed, stick)
        assert shed.store.mail_state(bytes.fromhex(task)) is None


def test_a_stick_goes_quiet_though_a_third_site_missed_the_receipt():
    with sites("base", "shed", "rover") as fleet:
        (base, shed, rover), stick, other = fleet, FatStick(), FatStick()
        base.send("rover", "task", "go")
        carry(base, stick)
        carry(shed, stick)
        for station in base, rover, base, rover:
            carry(station, other)
        for station in rover, shed, base, shed, rover:
            carry(station, stick)
        assert [moved(carry(station, stick), "given") for station in fleet] == [{}] * 3
        assert not shed.pages("held")


def test_a_robot_that_does_not_carry_takes_only_its_own_mail():
    with sites("base", "shed", "rover", settings={"shed": RobotSettings(carry=False)}) as fleet:
        (base, shed, rover), stick = fleet, FatStick()
        base.send("rover", "task", "far")
        base.send("shed", "task", "near")
        reports = [carry(station, stick) for station in fleet]
        assert moved(reports[1], "taken") == {"mail": 1} and not amiss(reports[1])
        assert (inbox(shed), inbox(rover)) == (["near"], ["far"])


def test_old_copies_and_merged_sticks_show_nothing_twice():
    with sites() as fleet:
        (base, rover), stick, other = fleet, FatStick(), FatStick()
        put_many(base, "soil", 20)
        task = base.send("rover", "task", "go")
        carry(base, stick)
        carry(base, other)
        old = stick.copy()
        carry(rover, stick)
        rover.call("done", id=task)
        assert not moved(carry(rover, old.copy()), "taken")

        stick.files |= old.files | other.files
        merged = carry(rover, stick)
        assert not (moved(merged, "taken") or amiss(merged) or inbox(rover))
        assert len(stick.indexes()) == 2 and len(stick.parcels()) <= 4
        carry(base, stick)
        assert outcome(base, task) == "done"


@pytest.mark.parametrize("end", [pytest.param("stop", marks=pytest.mark.slow), "kill"])
def test_mail_that_went_to_a_stick_is_not_said_to_have_stayed(end, monkeypatch):
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick()
        base.stop()
        task = base.send("rover", "task", "go")
        with monkeypatch.context() as patch:
            patch.setattr(base, "stop", getattr(base, end))
            carry(base, stick)
        assert base.call("cancel", id=task)["outcome"] == "pending"
        old = stick.copy()
        carry(base, stick)
        stick.files |= old.files
        carry(rover, stick)
        carry(base, stick)
        assert not inbox(rover) and outcome(base, task) == "cancelled"


def test_a_read_only_stick_is_taken_in_and_takes_nothing():
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick()
        base.send("rover", "task", "go")
        carry(base, stick)
        stick.is_writable = False
        stick.files["0" * 20 + ".DAT"] = b""
        reply = rover.send("base", "news", "no")
        assert amiss(carry(rover, stick)) == {"read_only": True} and inbox(rover) == ["go"]
        assert rover.call("cancel", id=reply)["outcome"] == "cancelled"


def test_mail_that_finds_no_room_stays_for_the_next_time():
    with sites(settings={"rover": RobotSettings(max_mail=4)}) as fleet:
        (base, rover), stick = fleet, FatStick()
        for n in range(8):
            base.send("rover", "task", str(n))
        carry(base, stick)
        first = carry(rover, stick)
        assert 0 < first["no_room"] == 8 - first["taken"]["mail"]
        shown = inbox(rover)
        rover.read_mail()
        carry(rover, stick)
        assert shown + inbox(rover) == list("01234567")


@pytest.mark.system
def test_the_stick_does_not_grow_with_its_trips():
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick()
        base.call("keep", prefix="pose", count=1)
        sizes = []
        for trip in range(24):
            base.put("pose", "x" * 1000)
            base.put(f"soil/{trip}", "wet")
            base.send("rover", "task", "go")
            fleet.run(130_000)
            carry(base, stick)
            carry(rover, stick)
            rover.read_mail()
            sizes.append(len(stick.parcels()))
        assert max(sizes) <= 20 and sizes[-1] < 15
        assert len(rover.get("soil/")) == 24


def test_mail_that_nobody_fetches_goes_once_its_lifetime_has_been_counted():
    with sites() as fleet:
        base, stick = fleet["base"], FatStick()
        base.send("rover", "task", "go", HOUR)
        carry(base, stick)
        fleet.sleep(DAY)
        carry(base, stick)
        assert len(stick.parcels()) == 1


def test_dropped_facts_do_not_come_back_and_a_small_robot_leaves_them_for_others():
    with sites("base", "tiny", "rover", settings={"tiny": RobotSettings(max_facts=10)}) as fleet:
        (base, tiny, rover), stick = fleet, FatStick()
        base.ask(*({"op": "put", "topic": "soil", "value": str(n)} for n in range(60)))
        carry(base, stick)
        carry(tiny, stick)
        fleet.run(130_000)
        assert len(tiny.pages("export")) == 10
        assert not moved(carry(tiny, stick), "taken")
        assert carry(rover, stick)["taken"]["facts"] == 60


def test_a_fact_that_a_rule_has_dropped_leaves_the_stick():
    with sites("base", "shed", "rover") as fleet:
        (base, shed, rover), stick = fleet, FatStick()
        base.ask(*({"op": "put", "topic": "soil", "value": str(n)} for n in range(20)))
        carry(base, stick)
        carry(shed, stick)
        shed.call("keep", prefix="soil", count=2)
        fleet.run(130_000)
        carry(shed, stick)
        assert carry(rover, stick)["taken"]["facts"] == 2


@pytest.mark.system
@pytest.mark.parametrize("is_up", [True, False])
def test_a_full_store_makes_room_for_more_than_its_slack(is_up):
    with sites(settings={"rover": RobotSettings(max_facts=100)}) as fleet:
        (base, rover), stick = fleet, FatStick()
        base.ask(*({"op": "put", "topic": "soil", "value": str(n)} for n in range(4500)))
        carry(base, stick)
        if not is_up:
            rover.stop()
        assert not amiss(carry(rover, stick)) and rover.get() == {"soil": "4499"}


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"step": "take", "records": "AAAA"},
        {"step": "take", "records": "", "writer": 7},
        {"step": "unlock", "salt": "!"},
        {"step": "roster", "records": ["AAAA"]},
        {"step": "give", "kind": "facts", "items": [[2**70, "0" * 32]]},
        {"step": "give", "kind": "mail", "items": [[1, "z" * 32]]},
        {"step": "list", "kind": "mail", "after": "-1"},
    ],
)
def test_a_malformed_request_is_refused(fields):
    with sites("base") as fleet, pytest.raises(TinesError) as error:
        fleet["base"].call("carry", **fields)
    assert error.value.code == "invalid"
