"""Time in a drawer, and the order of facts."""

import pytest

from tests.carry.sticks import DAY, HOUR, MINUTE, FatStick, amiss, carry, inbox, moved, sites
from tests.stack.fleet import Fleet


def with_clocks(fleet, **clocks):
    for name, clock in clocks.items():
        fleet[name].machine.synchronised, fleet[name].machine.has_rtc = clock == "network", clock == "rtc"
        fleet[name].stop()
        fleet[name].cut_power()
    fleet.run(HOUR)
    for station in fleet:
        station.start()


def drawer(fleet, ms):
    fleet.promises.uncounted_ms += ms
    fleet.sleep(ms)


def orders(base, stick):
    base.send("rover", "errand", "short", 10 * MINUTE)
    base.send("rover", "task", "long", 40 * DAY)
    carry(base, stick)


@pytest.mark.parametrize(("here", "there"), [("network", "network"), ("rtc", "rtc"), ("network", "rtc")])
def test_a_month_in_a_drawer_counts_when_both_ends_have_clocks(here, there):
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick()
        with_clocks(fleet, base=here, rover=there)
        base.put("door", "open")
        orders(base, stick)
        drawer(fleet, 30 * DAY)
        assert amiss(carry(rover, stick)) == {"overdue": 1}
        (mail,) = rover.pages("inbox")
        assert (mail["value"], mail["remaining_ms"], "untimed" in mail) == ("long", 10 * DAY, False)
        assert rover.pages("get", prefix="door")[0]["age_ms"] == 30 * DAY * (there == "network")
        drawer(fleet, 11 * DAY)
        assert not inbox(rover) and rover.call("message", id=mail["id"])["withheld"]


@pytest.mark.parametrize(("here", "there"), [("rtc", None), (None, "network"), (None, None)])
def test_where_nothing_timed_it_the_mail_says_so_also_after_a_reboot(here, there):
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick()
        with_clocks(fleet, base=here, rover=there)
        orders(base, stick)
        drawer(fleet, 30 * DAY)
        assert carry(rover, stick)["untimed"] == 2
        rover.cut_power()
        rover.start()
        fleet.run(31_000)
        assert [mail["untimed"] for mail in rover.pages("inbox") + rover.pages("get")] == [True] * 4
        rover.read_mail()
        fleet.run(31_000)
        assert not rover.store.note_keys("drawer/")


@pytest.mark.parametrize("error_ms", [-DAY, 400 * DAY])
def test_clocks_that_cannot_both_be_right_time_nothing(error_ms):
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick()
        with_clocks(fleet, base="rtc", rover="rtc")
        rover.machine.wall_error_ms = error_ms
        orders(base, stick)
        assert carry(rover, stick)["untimed"] == 2


@pytest.mark.parametrize("clock", ["network", "rtc"])
@pytest.mark.parametrize(("wrong", "error_ms"), [("rover", DAY), ("base", -DAY)])
def test_a_wrong_clock_only_withholds(clock, wrong, error_ms):
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick()
        with_clocks(fleet, base=clock, rover=clock)
        fleet[wrong].machine.wall_error_ms = error_ms
        orders(base, stick)
        assert amiss(carry(rover, stick)) == {"overdue": 1} and inbox(rover) == ["long"]
        fleet[wrong].machine.wall_error_ms = 0
        carry(fleet[wrong], stick)
        carry(rover, stick)
        assert inbox(rover) == ["long", "short"]


@pytest.mark.parametrize(("signed", "has_file"), [(True, False), (True, True), (False, False)])
def test_a_copy_that_outlasts_the_stub_shows_nothing_twice_and_is_no_fault(signed, has_file):
    with sites(signed=signed) as fleet:
        (base, rover), stick = fleet, FatStick()
        base.send_file("rover", "map", b"map") if has_file else base.send("rover", "task", "go")
        carry(base, stick)
        old = stick.copy()
        carry(rover, stick)
        rover.read_mail()
        rover.cut_power()
        rover.start()
        drawer(fleet, 30 * DAY)
        report = carry(rover, old)
        assert not (inbox(rover) or moved(report, "taken") or amiss(report))


def test_a_wrong_network_clock_removes_no_history():
    with sites(synchronised=True) as fleet:
        (base, rover), stick = fleet, FatStick()
        rover.call("keep", prefix="", duration_ms=DAY)
        for value in "ab":
            base.put("soil", value)
        carry(base, stick)
        rover.machine.wall_error_ms = 9 * DAY
        carry(rover, stick)
        fleet.run(200_000)
        assert len(rover.pages("history", topic="soil")) == 2


@pytest.mark.parametrize(("clock", "shown"), [("rtc", []), (None, [True])])
def test_what_is_known_of_one_drawer_goes_on_to_the_next(clock, shown):
    with sites("base", "shed", "rover") as fleet:
        (base, shed, rover), first, second = fleet, FatStick(), FatStick()
        with_clocks(fleet, base=clock, shed="rtc", rover="rtc")
        base.send("rover", "task", "go", 3 * DAY)
        carry(base, first)
        drawer(fleet, 2 * DAY)
        carry(shed, first)
        carry(shed, second)
        drawer(fleet, 2 * DAY)
        carry(rover, second)
        assert [mail.get("untimed") for mail in rover.pages("inbox")] == shown


def test_a_robot_without_clocks_counts_the_time_between_its_own_visits():
    with sites("base", "shed", "rover") as fleet:
        (base, shed, rover), stick = fleet, FatStick()
        orders(base, stick)
        carry(shed, stick)
        drawer(fleet, DAY)
        assert not moved(carry(shed, stick), "taken")
        carry(rover, stick)
        assert [(mail["value"], mail["age_ms"]) for mail in rover.pages("inbox")] == [("long", DAY)]


@pytest.mark.parametrize("is_up", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_stamps_are_corrected_by_the_sticks_time(is_up):
    with Fleet("base", "rover", synchronised={"base": True}) as fleet:
        (base, rover), stick = fleet, FatStick()
        base.put("door", "open")
        fleet.run(MINUTE)
        carry(base, stick)
        if not is_up:
            rover.stop()
        rover.put("door", "locked")
        carry(rover, stick)
        carry(base, stick)
        assert base.get() == rover.get() == {"door": "locked"}


def test_a_stamp_never_changes_once_it_is_on_a_stick():
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick()
        rover.put("gate", "shut")
        carry(rover, stick)
        rover.machine.synchronised = True
        carry(base, stick)
        assert rover.pages("get")[0]["stamp"] == base.pages("get")[0]["stamp"]


@pytest.mark.slow
def test_a_restored_robot_does_not_spread_its_facts_twice():
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick()
        rover.put("soil", "wet")
        rover.stop()
        card = rover.backup()
        carry(rover, stick)
        rover.restore(card)
        rover.boot()
        carry(rover, stick)
        carry(base, stick)
        assert len(base.pages("export")) == 1
