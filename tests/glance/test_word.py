"""What `fleet` says of each member, and that it is true."""

import sqlite3
from types import SimpleNamespace

import pytest

from tests.glance.scenes import MINUTE, connect, fill_disk, glance, linked, warnings
from tests.stack.fleet import Fleet
from tests.stack.network import Path
from tests.stack.station import HOUR, Station
from tests.stack.taps import TappedStore, Watcher
from tines.common.errors import TinesError
from tines.common.version import VERSION
from tines.core import wire
from tines.robot.reports.wire import Age, Flags, Report, Says, Stand, Word
from tines.robot.settings import RobotSettings

DAY = 24 * HOUR


class Words(Watcher):
    def __init__(self):
        self.all = []

    def sent(self, who, peer, frame):
        if frame[1] == wire.Word.TAG:
            self.all.append((who.name, peer, Word.from_bytes(frame[18:])))


def meet(fleet, *names):
    """Returns when they parted."""
    fleet.connect(*names)
    fleet.run_until(lambda: glance(fleet[names[0]])[names[1]]["in_contact"], MINUTE, every_ms=500)
    fleet.run(3000)
    fleet.part(*names)
    return fleet.now


def farm(**options):
    return Fleet("base", "mule", "rover", calls={"mule": ["udp:base", "udp:rover"]}, **options)


def reports_of(station):
    return station.robot._reports


def test_every_member_is_listed_and_nothing_is_guessed():
    with Fleet("base", "rover", "lost", boards={"probe": "base"}) as fleet:
        fleet.connect("base", "rover")
        fleet.run(2000)
        rows = glance(fleet["base"])
        assert list(rows) == ["base", "lost", "probe", "rover"]
        assert [row["version"] for row in rows.values()] == [VERSION, None, None, VERSION]
        assert [row["heard"] and row["heard"]["by"] for row in rows.values()] == [
            "self",
            None,
            None,
            "meeting",
        ]
        assert (rows["probe"]["kind"], rows["probe"]["keeper"]) == ("board", "base")
        assert rows["rover"]["in_contact"] and rows["rover"]["report"]["signed"]
        assert not any(row["warnings"] for row in rows.values())
        for station in fleet:
            assert station.store.fact_count() == 0 and not station.call("status")["drops"]


def test_a_board_is_heard_of_by_its_meetings_and_its_facts_and_is_sent_no_word():
    with Fleet("base", "rover", boards={"probe": "rover"}, watchers=[words := Words()]) as fleet:
        board = fleet.wire("probe", "rover")
        fleet.connect()
        fleet.run(5000)
        assert glance(fleet["rover"])["probe"]["in_contact"] and not glance(fleet["base"])["probe"]["heard"]
        board.put("soil/1", "dry")
        fleet.run(20_000)
        fleet["base"].stop()
        heard = glance(fleet["base"])["probe"]["heard"]
        assert (heard["by"], heard["through"], heard["at_least"]) == ("fact", "rover", True)
        assert 19_000 <= heard["ago_ms"] <= 20_000
        assert {peer for _, peer, _ in words.all} == {"base", "rover"}


def test_facts_that_came_before_any_was_noted_still_count():
    with farm() as fleet:
        fleet["rover"].put("door/1", "open")
        meet(fleet, "mule", "rover")
        meet(fleet, "mule", "base")
        store = fleet["base"].store
        fleet["base"].stop()
        with type(store)(fleet["base"].folder / "store.db", lambda *_: None, fleet["base"].fuse) as store:
            for key in store.note_keys("report/") + store.note_keys("writers"):
                store.set_note(key, None)
            store.flush(0)
        row = glance(fleet["base"])["rover"]
        assert (row["heard"]["by"], row["heard"]["through"], row["version"]) == ("fact", None, None)


@pytest.mark.parametrize("wall_error_ms", [None, -400 * DAY, 4000 * DAY])
def test_word_comes_by_a_mule_with_its_true_age_whatever_the_clock_of_its_author(wall_error_ms):
    with farm() as fleet:
        if wall_error_ms:
            fleet["rover"].machine.synchronised, fleet["rover"].machine.wall_error_ms = True, wall_error_ms
        fleet.run(10 * MINUTE)
        parted_at = meet(fleet, "mule", "rover")
        fleet.sleep(3 * HOUR)
        meet(fleet, "mule", "base")
        fleet["base"].kill()
        heard = glance(fleet["base"])["rover"]["heard"]
        assert (heard["by"], heard["through"], heard["at_least"]) == ("report", "mule", False)
        assert abs(heard["ago_ms"] - (fleet.now - parted_at)) < 10_000


@pytest.mark.parametrize("witness", ["none", "rtc", "network", "peer"])
def test_a_night_that_the_mule_was_off_counts_or_is_owned_up_to(witness):
    with farm(synchronised={"mule": witness == "network"}) as fleet:
        mule = fleet["mule"]
        mule.machine.has_rtc = witness == "rtc"
        if witness == "peer":
            meet(fleet, "mule", "base")
        parted_at = meet(fleet, "mule", "rover")
        fleet.run(MINUTE)
        mule.cut_power()
        fleet.sleep(10 * HOUR)
        meet(fleet, "mule", "base")
        true_ms = fleet.now - parted_at
        for heard in (glance(one)["rover"]["heard"] for one in (fleet["base"], mule)):
            assert heard["ago_ms"] <= true_ms + 5000
            assert heard["at_least"] == (witness in ("none", "rtc"))
            assert (true_ms - heard["ago_ms"] < 2 * MINUTE) == (not heard["at_least"])
            assert (true_ms - heard["likely_ago_ms"] < 2 * MINUTE) == (witness != "none")


def test_a_mule_that_calls_soon_after_a_start_takes_word_of_that_meeting():
    with farm() as fleet:
        fleet.run(20_000)
        fleet["rover"].put("soil/1", "dry")
        fleet.run(20_000)
        parted_at = meet(fleet, "mule", "rover")
        meet(fleet, "mule", "base")
        heard = glance(fleet["base"])["rover"]["heard"]
        assert heard["by"] == "report" and heard["ago_ms"] - (fleet.now - parted_at) < 5000


def test_a_fact_that_followed_the_report_does_not_hide_the_night_that_the_mule_was_off():
    with farm(synchronised={"mule": False}) as fleet:
        fleet["mule"].machine.has_rtc = True
        meet(fleet, "mule", "rover")
        fleet["rover"].put("soil/1", "dry")
        written_at = fleet.now
        meet(fleet, "mule", "rover")
        fleet.run(MINUTE)
        fleet["mule"].cut_power()
        fleet.sleep(10 * HOUR)
        meet(fleet, "mule", "base")
        heard = glance(fleet["base"])["rover"]["heard"]
        assert heard["by"] == "fact" and heard["ago_ms"] < 5 * MINUTE
        assert abs(fleet.now - written_at - heard["likely_ago_ms"]) < 2 * MINUTE


def test_a_robot_that_writes_nothing_stays_fresh_beyond_a_relay():
    fleet, links = linked("chain", 3)
    with fleet:
        connect(fleet, links)
        for _ in range(4):
            fleet.run(4 * MINUTE)
            heard = glance(fleet["r0"])["r2"]["heard"]
            assert heard["through"] == "r1" and heard["ago_ms"] <= 7 * MINUTE


class BrokenDisk(TappedStore):
    error = None

    def flush(self, now):
        if self.error:
            self._db._has_writes = True
            self._db._failed(sqlite3.OperationalError(self.error))
            self.tell("rolled_back")
        super().flush(now)


@pytest.mark.parametrize(
    ("error", "code"), [("database or disk is full", "disk_full"), ("disk I/O error", "disk_failing")]
)
def test_robots_that_cannot_write_say_so_and_pass_it_on_and_it_clears(error, code):
    fleet, links = linked("chain", 3, station=type("Breakable", (Station,), {"store_type": BrokenDisk}))
    with fleet:
        fleet.run(1000)
        fleet["r1"].store.error = fleet["r2"].store.error = error
        with pytest.raises(TinesError):
            fleet["r2"].put("door/1", "open")
        connect(fleet, links)
        fleet.run_until(lambda: warnings(fleet["r0"], "r2") == warnings(fleet["r0"], "r1") == [code], MINUTE)
        fleet["r2"].store.error = None
        fleet.run_until(lambda: not warnings(fleet["r0"], "r2"), 31_000, every_ms=1000)


def test_full_quotas_are_told():
    with Fleet("base", "rover", "lost", settings=RobotSettings(max_facts=2, max_mail=1)) as fleet:
        fleet["rover"].send("lost", "task", "go")
        for value in "ab":
            fleet["rover"].put("door/1", value)
        fleet.connect("base", "rover")
        fleet.run_until(lambda: "facts_full" in warnings(fleet["base"], "rover"), MINUTE, every_ms=1000)
    with Fleet("base", "rover", "lost", settings=RobotSettings(max_mail=1, carry=False)) as fleet:
        fleet["rover"].send("lost", "task", "go")
        fleet.connect("base", "rover")
        fleet.run_until(lambda: warnings(fleet["base"], "rover") == ["quota_full"], MINUTE, every_ms=1000)


def test_files_fill_their_quota_without_meeting_it_exactly():
    with Fleet("base", "rover", settings=RobotSettings(max_file_disk=1_000_000)) as fleet:
        for size, expected in (800_000, []), (140_000, ["quota_full"]):
            fleet["rover"].send_file("base", "map", bytes(size))
            assert warnings(fleet["rover"], "rover") == expected


def test_wrong_clocks_are_told_by_their_owners_and_by_those_who_dispute_them():
    fleet, links = linked("chain", 3, synchronised=True)
    with fleet:
        connect(fleet, links[:1])
        fleet["r2"].wipe()
        fleet["r2"].machine.wall_error_ms = 30 * DAY
        fleet["r2"].start()
        connect(fleet, links)
        fleet.run(MINUTE)
        (said,) = glance(fleet["r0"])["r1"]["warnings"]
        assert said == {"code": "clock_disputed", "text": "it finds the clock of r2 far ahead"}
        fleet["r1"].machine.wall_error_ms = -30 * DAY
        fleet.run_until(lambda: "clock_wrong" in warnings(fleet["r0"], "r1"), MINUTE, every_ms=1000)


def test_twins_and_the_lack_of_keys_are_told():
    with Fleet("base", "rover", signed=False) as fleet:
        fleet.connect()
        fleet.run(2000)
        assert warnings(fleet["base"], "rover") == ["no_keys"]
        assert not glance(fleet["base"])["rover"]["report"]["signed"]
        fleet.upgrade()
        fleet["rover"].join()
        fleet.run_until(lambda: warnings(fleet["base"], "rover") == ["upgrading"], MINUTE, every_ms=1000)
        fleet["base"].join()
        fleet.run_until(lambda: not warnings(fleet["base"], "rover"), MINUTE, every_ms=1000)
        assert glance(fleet["base"])["rover"]["report"]["signed"]
        fleet["base"].robot._twins.report("rover", fleet.invite("rover").record.serial)
        assert warnings(fleet["base"], "rover") == ["twins"]


def test_a_warning_that_flaps_stays_raised_until_it_has_stopped():
    with Fleet("base", "rover") as fleet:
        fleet.connect()
        seen = []
        for turn in range(10):
            fill_disk(fleet["rover"], turn % 2 == 0)
            fleet.run(35_000)
            seen.append(bool(warnings(fleet["base"], "rover")))
        assert seen == [True, False] + [True] * 8
        assert not warnings(fleet["rover"], "rover")
        fleet.run_until(lambda: not warnings(fleet["base"], "rover"), 6 * MINUTE, every_ms=30_000)


def test_a_word_that_was_lost_with_its_contact_comes_at_the_next():
    with Fleet("base", "rover") as fleet:
        fleet.connect()
        fleet.run(25_000)
        fleet.connect(path=Path(loss=1))
        fill_disk(fleet["rover"])
        fleet.run(MINUTE)
        assert not warnings(fleet["base"], "rover")
        fleet.connect()
        fleet.run_until(lambda: warnings(fleet["base"], "rover"), 30_000, every_ms=1000)


def test_a_wiped_robot_goes_past_its_old_reports():
    with farm() as fleet:
        fill_disk(rover := fleet["rover"])
        fleet.run(MINUTE)
        reports_of(rover).own.outbid(2**40)  # As a clock that was far ahead would leave it.
        meet(fleet, "mule", "rover")
        assert warnings(fleet["mule"], "rover") == ["disk_full"]
        rover.wipe()
        fill_disk(rover, False)
        rover.start()
        fleet.run(MINUTE)
        meet(fleet, "mule", "rover")
        assert not warnings(fleet["mule"], "rover")


def test_a_robot_that_loses_a_neighbour_in_a_crowd_hears_of_it_through_the_others():
    fleet, links = linked("mesh", 6, watchers=[words := Words()])
    with fleet:
        connect(fleet, links)
        fleet.run(2 * MINUTE)
        words.all.clear()
        fill_disk(fleet["r1"])
        fleet.run(31_000)
        assert all(warnings(one, "r1") for one in fleet)
        assert {by for by, _, word in words.all for report, _ in word.reports if report.says.warnings} == {
            "r1"
        }
        fleet.part("r0", "r1")
        fill_disk(fleet["r1"], False)
        fleet.run_until(lambda: not warnings(fleet["r0"], "r1"), 2 * MINUTE, every_ms=5000)
        assert glance(fleet["r0"])["r1"]["in_contact"] is False


def test_a_stand_is_not_taken_back_while_that_could_overtake_it():
    """The peer would be left with the older one, and never send that member's reports."""

    def stands():
        talk.note_beacon()
        said = []
        while proposal := talk.propose(1400):
            said += [line.stand for line in Word.from_bytes(proposal.frame[18:]).lines if line.stand]
            proposal.commit()
        return said

    with Fleet("base", "mule", "rover") as fleet:
        fleet.connect("base", "rover")
        fleet.run(3000)
        path = SimpleNamespace(unconfirmed_since=0)
        talk = reports_of(fleet["base"]).begin(reports_of(fleet["mule"]).me, path, lambda: None)
        talk.hear(Word(Flags.LISTS | Flags.ASKS, [], []).to_bytes(), 0)
        assert stands() == [Stand.NEAR]
        fleet.part("base", "rover")
        fleet.run(MINUTE)
        assert stands() == []
        path.unconfirmed_since = None
        assert stands() == [Stand.FAR]


def test_no_member_speaks_for_another_and_a_removed_one_is_forgotten():
    with farm() as fleet:
        meet(fleet, "mule", "rover")
        mule, rover = reports_of(fleet["mule"]), fleet.node_id("rover")
        true = mule.latest.by_tag[rover[:6]].report
        lie = Report.unsigned(rover, true.serial + 1, Says(b"6.6", 1, ()))
        by_mule = fleet["mule"].robot._members.keys.sign(lie.signed_bytes(rover))

        def shown(report):
            reports_of(fleet["base"]).unpack(Word(0, [], [(report, Age(0))]).to_bytes(), 0, 0, True)
            return glance(fleet["base"])["rover"]["version"]

        for signature in (b"", by_mule, true.signature):
            assert shown(lie._replace(signature=signature)) is None
        assert shown(true) == VERSION
        fleet.remove("rover")
        fleet["base"].join()
        fleet["base"].stop()
        assert list(glance(fleet["base"])) == ["base", "mule"]
        fleet["base"].start()
        assert len(fleet["base"].store.note_keys("report/")) == 1


def test_what_goes_on_a_stick_ages_in_the_drawer_and_an_old_copy_changes_nothing():
    with farm() as fleet:
        old = reports_of(fleet["rover"]).pack()
        fill_disk(fleet["rover"])
        new, base = reports_of(fleet["rover"]).pack(), reports_of(fleet["base"])
        base.unpack(new, HOUR, DAY, False)
        for again in (new, old, b"", b"junk"):
            base.unpack(again, 0, 0, True)
        row = glance(fleet["base"])["rover"]
        when = {"ago_ms": HOUR, "at_least": True, "likely_ago_ms": DAY}
        assert row["heard"] == when | {"by": "report", "through": "$stick"} and row["warnings"]


def test_mail_changes_nothing_that_is_said():
    def said(with_mail):
        with Fleet("base", "mule", "rover", watchers=[words := Words()]) as fleet:
            fleet["mule"].reads_mail = False
            fleet.connect("base", "mule")
            fleet.run(5000)
            for _ in range(6):
                for to in ("mule", "rover") * with_mail:
                    fleet["base"].send(to, "task", "go", lifetime_ms=MINUTE)
                fleet.run(MINUTE)
            return [(by, report.body) for by, _, word in words.all for report, _ in word.reports]

    assert said(with_mail=True) == said(with_mail=False) != []
