"""Mail that waits through a power-off, and whatever can time that."""

import sqlite3
from contextlib import closing

import pytest

from tests.stack.fleet import Fleet
from tests.stack.network import Path
from tests.stack.station import HOUR
from tests.stack.test_fleet_time import DAY, YEAR, doors, meet, night
from tines.core.store import StoreFull
from tines.robot.time.timeline import WAIT_MS
from tines.stores.salvage import salvage
from tines.stores.sqlite import SqliteStore

MINUTE = 60_000


def inbox(station):
    return [mail["value"] for mail in station.pages("inbox")]


def orders(fleet, holder):
    """The rover is sent a short order and a long one, and `holder` has them."""
    fleet["rover"].reads_mail = False
    fleet["base"].send("rover", "errand", "short", 10 * MINUTE)  # On one topic, the long one would wait.
    fleet["base"].send("rover", "task", "long", DAY)
    meet(fleet, "base", holder)


def ever_shown(fleet, station, ms):
    shown = set()
    for _ in range(ms // 250):
        shown.update(inbox(station))
        fleet.run(250)
    return shown


@pytest.mark.parametrize("holder", ["rover", "mule"])
@pytest.mark.parametrize("witness", ["network", "late network", "rtc", "rtc and then network"])
def test_an_order_is_never_shown_after_a_night_that_a_clock_timed(witness, holder):
    with Fleet("base", "mule", "rover") as fleet:
        one = fleet[holder]
        one.machine.synchronised, one.machine.has_rtc = witness.startswith(("net", "late")), "rtc" in witness
        orders(fleet, holder)
        night(fleet, one, 12 * HOUR)
        one.machine.synchronised = witness in ("network", "rtc and then network")
        one.start()
        fleet.connect("mule", "rover")
        shown = ever_shown(fleet, fleet["rover"], 2_000)
        one.machine.synchronised |= witness == "late network"
        assert shown | ever_shown(fleet, fleet["rover"], 5_000) == {"long"}
        fleet.run(2 * WAIT_MS)
        assert inbox(fleet["rover"]) == ["long"]
        (held,) = (mail for mail in one.pages("held") if mail["withheld"])
        value = "short" if holder == "rover" else None  # A carrier cannot read it.
        assert (held["value"], held["why"][:9], held["remaining_ms"]) == (value, "withheld:", 0)
        assert one.call("status")["clock"]["withheld"] == 1
        assert sum("withholding 1 message" in line for line in one.machine.journal.lines) == 1


@pytest.mark.parametrize("holder", ["rover", "mule"])
@pytest.mark.parametrize(("nights", "delay_ms"), [(1, 400), (3, 1)])
def test_nor_after_nights_that_a_peer_timed(holder, nights, delay_ms):
    with Fleet("base", "mule", "rover") as fleet:
        meet(fleet, "mule", "rover")
        orders(fleet, holder)
        for _ in range(nights):
            night(fleet, fleet[holder], 4 * HOUR)
            fleet[holder].start()
        shown = ever_shown(fleet, fleet["rover"], 3_000)
        fleet.connect("mule", "rover", path=Path(delay_ms=delay_ms))
        assert shown | ever_shown(fleet, fleet["rover"], WAIT_MS + 5_000) == {"long"}
        left_ms = fleet["rover"].pages("inbox")[0]["remaining_ms"]
        assert abs(left_ms - (DAY - nights * 4 * HOUR)) < 3 * MINUTE


@pytest.mark.parametrize("delay_ms", [1, 400])
def test_nor_one_that_its_writer_would_send_without_naming_it(delay_ms):
    with Fleet("base", "rover") as fleet:
        base, rover = fleet
        meet(fleet, "base", "rover")
        base.send("rover", "errand", "short", 10 * MINUTE)
        base.send("rover", "task", "long", DAY)
        rover.reads_mail = False
        night(fleet, base, 4 * HOUR)
        base.start()
        fleet.connect(path=Path(delay_ms=delay_ms))
        assert ever_shown(fleet, rover, 10_000) == {"long"}


def test_a_peer_that_was_rebooted_too_times_nothing():
    with Fleet("base", "mule", "rover") as fleet:
        base, _, rover = fleet
        orders(fleet, "rover")
        base.cut_power()
        base.boot()
        night(fleet, rover, MINUTE)
        base.start(), rover.start()
        fleet.connect()
        assert ever_shown(fleet, rover, WAIT_MS - 1_000) == set()
        fleet.run(2_000)
        assert inbox(rover) == ["short", "long"]


def test_mail_that_comes_after_the_night_is_neither_held_up_nor_charged_for_it():
    with Fleet("base", "mule", "rover", synchronised=True) as fleet:
        _, _, rover = fleet
        orders(fleet, "rover")
        rover.call("done", id=rover.pages("inbox")[-1]["id"])
        night(fleet, rover, 2 * DAY)
        rover.machine.synchronised = False
        rover.start()
        rover.send("rover", "task", "stop", MINUTE)
        assert inbox(rover) == ["stop"]
        rover.machine.synchronised = True
        rover.kill()
        assert inbox(rover) == ["stop"]


@pytest.mark.parametrize("holder", ["rover", "mule"])
@pytest.mark.parametrize("synchronised", [False, True])
@pytest.mark.parametrize("error_ms", [3 * DAY, 30 * YEAR, -30 * YEAR])
@pytest.mark.parametrize("then", ["mended", "overruled"])
@pytest.mark.slow
def test_a_wrong_clock_destroys_no_mail(holder, synchronised, error_ms, then):
    with Fleet("base", "mule", "rover") as fleet:
        one = fleet[holder]
        one.machine.synchronised, one.machine.has_rtc = synchronised, True
        meet(fleet, "mule", "rover")
        orders(fleet, holder)
        one.cut_power()
        one.machine.wall_error_ms = error_ms
        one.start()
        fleet.run(2 * WAIT_MS)
        if then == "mended":
            one.machine.wall_error_ms, one.machine.synchronised = 0, True
            fleet["rover" if holder == "mule" else "mule"].cut_power()
            fleet["mule"].start(), fleet["rover"].start()
        meet(fleet, "mule", "rover")
        assert inbox(fleet["rover"]) == ["short", "long"]


def test_a_peer_with_network_time_overrules_a_wrong_one_though_they_never_met():
    with Fleet("base", "mule", "rover", synchronised=True) as fleet:
        _, mule, rover = fleet
        orders(fleet, "mule")
        mule.cut_power()
        mule.machine.wall_error_ms = 30 * YEAR
        mule.start()
        meet(fleet, "mule", "rover")
        assert inbox(rover) == ["short", "long"]


def test_a_clock_that_stops_while_off_is_not_taken_for_a_long_night_when_it_is_set():
    with Fleet("base", "mule", "rover") as fleet:
        _, _, rover = fleet
        rover.machine.has_rtc = True
        night(fleet, rover, 30 * DAY)
        rover.machine.wall_error_ms = -30 * DAY  # It resumed from the time that it had saved.
        rover.start()
        orders(fleet, "rover")
        rover.cut_power()
        rover.machine.wall_error_ms, rover.machine.synchronised = 0, True
        rover.start()
        fleet.run(WAIT_MS + 1_000)
        assert inbox(rover) == ["short", "long"]


def test_a_reader_that_has_gone_past_withheld_mail_gets_it_once():
    with Fleet("base", "mule", "rover") as fleet:
        _, _, rover = fleet
        orders(fleet, "rover")
        night(fleet, rover, MINUTE)
        rover.start()
        read, cursor = [], None

        def read_on():
            nonlocal cursor
            while (page := rover.call("next_mail", after=cursor))["items"]:
                read.append(page["items"][0]["value"])
                cursor = page["after"]

        rover.send("rover", "task", "new")
        read_on()
        rover.stop()
        fleet.run(WAIT_MS)
        rover.start()
        rover.send("rover", "task", "newer")
        read_on()
        assert read == ["new", "short", "long", "newer"]


def test_facts_are_as_old_as_a_late_witness_says():
    with Fleet("base", "rover", synchronised={"rover": True}) as fleet:
        base, rover = fleet
        rover.put("old", "1")
        night(fleet, rover, 12 * HOUR)
        rover.machine.synchronised = False
        rover.start()
        rover.put("new", "2")
        rover.machine.synchronised = True
        meet(fleet)
        for station in (base, rover):
            assert {fact["topic"]: fact["age_ms"] // HOUR for fact in station.pages("get")} == {
                "old": 12,
                "new": 0,
            }


@pytest.mark.parametrize("witness", ["peer", "network"])
@pytest.mark.parametrize("first", ["order", "witness"])
def test_a_witness_counts_though_the_power_went_just_after_it_came(witness, first):
    with Fleet("base", "rover") as fleet:
        _, rover = fleet
        rover.reads_mail = False
        fleet.run(100)
        if first == "order":
            rover.send("rover", "task", "short", 10 * MINUTE)
        if witness == "peer":
            fleet.connect()
            fleet.run_until(lambda: any(peer["in_contact"] for peer in rover.call("status")["peers"]), 9_000)
            fleet.run(300)
        rover.machine.synchronised = witness == "network"
        if first == "witness":
            rover.send("rover", "task", "short", 10 * MINUTE)
        assert inbox(rover) == ["short"]
        fleet.run(1)
        fleet.part()
        night(fleet, rover)
        rover.machine.synchronised = False
        rover.start()
        shown = ever_shown(fleet, rover, 2_000)
        rover.machine.synchronised = witness == "network"
        fleet.connect()
        assert shown | ever_shown(fleet, rover, WAIT_MS) == set()


@pytest.mark.parametrize("error_ms", [0, 3 * DAY])
def test_a_peer_that_was_off_too_times_the_night_by_its_network_time(error_ms):
    with Fleet("base", "mule", "rover", synchronised={"base": True}) as fleet:
        base, _, rover = fleet
        meet(fleet, "mule", "rover")
        orders(fleet, "rover")
        base.cut_power()
        night(fleet, rover)
        base.machine.wall_error_ms = error_ms
        base.start(), rover.start()
        fleet.connect("base", "rover")
        assert ever_shown(fleet, rover, 9_000) == (set() if error_ms else {"long"})
        meet(fleet, "mule", "rover")
        assert inbox(rover) == ["long"]


@pytest.mark.parametrize("seed", [1, 3, 7])
def test_a_peers_time_is_waited_for_on_a_link_that_loses_much(seed):
    with Fleet("base", "mule", "rover", seed=seed) as fleet:
        base, mule, rover = fleet
        meet(fleet, "mule", "rover")
        orders(fleet, "mule")
        base.stop()
        night(fleet, mule)
        rover.put("door", "locked")
        night(fleet, mule)
        mule.start()
        mule.put("door", "open")
        fleet.connect("mule", "rover", path=Path(loss=0.55, delay_ms=50))
        fleet.run(200_000)
        assert (doors(mule, rover), inbox(rover)) == (["open", "open"], ["long"])


@pytest.mark.parametrize("lost", ["first", "last"])
def test_salvage_charges_no_fact_for_a_night_that_came_before_it(lost):
    with Fleet("base", "rover", synchronised=True) as fleet:
        _, rover = fleet
        fleet.watchers.clear()  # Facts are lost on purpose.
        old = [rover.put(f"old/{n}", "1") for n in range(6)]
        night(fleet, rover, 12 * HOUR)
        rover.start()
        if lost == "first":
            rover.put("new/before", "2")
        rover.stop()
        path, rebuilt = rover.folder / "store.db", rover.folder / "rebuilt"
        with closing(sqlite3.connect(path)) as db, db:
            for id in old[:3] if lost == "first" else old[3:]:
                db.execute("UPDATE facts SET crc = crc + 1 WHERE id = ?", [bytes.fromhex(id)])
        salvage(path, rebuilt)
        rebuilt.replace(path)
        rover.start()
        rover.put("new/after", "3")
        rover.kill()
        ages = {(fact["topic"][:3], fact["age_ms"] // HOUR) for fact in rover.pages("get")}
        assert ages == {("old", 12), ("new", 0)}


def test_carried_mail_still_waits_for_network_time_after_a_false_start():
    with Fleet("base", "mule", "rover", synchronised={"mule": True}) as fleet:
        _, mule, rover = fleet
        orders(fleet, "mule")
        night(fleet, mule)
        mule.machine.synchronised = False
        for _ in range(2):
            mule.start()
            fleet.run(1_000)
            mule.cut_power()
        mule.start()
        fleet.connect("mule", "rover")
        shown = ever_shown(fleet, rover, 5_000)
        mule.machine.synchronised = True
        assert shown | ever_shown(fleet, rover, WAIT_MS) == {"long"}


def test_mail_that_comes_once_a_full_disk_has_room_is_not_charged_for_the_night(monkeypatch):
    def fail(store, now):
        store._db._connection.rollback()
        store._roll_back()
        raise StoreFull("the disk is full")

    with Fleet("base", "rover", synchronised=True) as fleet:
        _, rover = fleet
        rover.reads_mail = False
        fleet.run(1_000)
        night(fleet, rover)
        with monkeypatch.context() as patch:
            patch.setattr(SqliteStore, "flush", fail)
            rover.start()
            fleet.run(1_000)
        rover.send("rover", "task", "new", 10 * MINUTE)
        rover.kill()
        assert inbox(rover) == ["new"]


def test_but_not_for_ever_on_a_robot_that_is_only_ever_on_for_a_moment():
    with Fleet("base", "mule", "rover", synchronised={"mule": True}) as fleet:
        _, mule, rover = fleet
        orders(fleet, "mule")
        mule.machine.synchronised = False
        fleet.connect("mule", "rover")
        for _ in range(4):
            mule.cut_power()
            mule.start()
            fleet.run(WAIT_MS // 2)
        assert "long" in inbox(rover)


def test_a_robot_that_is_never_on_for_long_stops_waiting():
    with Fleet("base", "mule", "rover") as fleet:
        _, _, rover = fleet
        orders(fleet, "rover")
        shown = []
        for _ in range(6):
            night(fleet, rover, MINUTE)
            rover.start()
            shown.append(bool(inbox(rover)))
            fleet.run(WAIT_MS // 3)
            rover.stop()
        assert shown == [False] * 3 + [True] * 3


@pytest.mark.parametrize("witness", ["peer", "network"])
def test_a_witness_of_several_nights_overrules_the_sum_of_what_a_wrong_clock_said_of_each(witness):
    with Fleet("base", "mule", "rover", synchronised={"rover": True}) as fleet:
        _, _, rover = fleet
        orders(fleet, "rover")
        rover.machine.has_rtc, rover.machine.synchronised = True, False
        for _ in range(2):
            night(fleet, rover, 8 * HOUR)
            rover.machine.wall_error_ms += 9 * HOUR
            rover.start()
            fleet.run(1_000)
        assert inbox(rover) == []
        if witness == "peer":
            meet(fleet, "base", "rover")
        else:
            rover.machine.wall_error_ms, rover.machine.synchronised = 0, True
        assert inbox(rover) == ["long"]


def test_a_peer_that_bears_out_network_time_takes_nothing_off_the_ages_that_are_passed_on():
    with Fleet("base", "mule", "rover", synchronised=True) as fleet:
        base, mule, rover = fleet
        rover.reads_mail = False
        fleet.connect("mule", "base")
        mule.put("door/1", "open")
        fleet.run(3_000)
        fleet.part()
        mule.send("rover", "task", "go")
        mule.cut_power()
        fleet.run(20_000)
        mule.start()
        fleet.connect("mule", "base")
        fleet.run(3_000)
        base.cut_power()
        fleet.connect("mule", "rover")
        fleet.run_until(lambda: rover.pages("inbox"), 10_000)
        (mail,) = rover.pages("inbox")
        assert mail["age_ms"] > 22_000
