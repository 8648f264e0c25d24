"""A fleet that 1.0 made gets its keys, robot by robot."""

from contextlib import suppress
from dataclasses import replace

import pytest

from tests.stack.changes import (
    held,
    identity,
    in_step,
    join,
    logged,
    meet,
    plant,
    put_many,
    step_review,
    take_small_steps,
    vouchers,
)
from tests.stack.fleet import Fleet
from tests.stack.forgeries import drops, made_up, say, shown, signed_by, stored
from tests.stack.meetings import FailingStation
from tests.stack.network import Path
from tests.stack.station import NoReply
from tests.stack.storm import DAY, FAULTS, WORK, Storm
from tests.stack.taps import Watcher
from tests.stack.test_forgeries import in_fragments, packed, whole
from tests.stack.test_retention import Chatter
from tines import Dest, Signature
from tines.core.stamps import marked
from tines.robot.identity.upgrade import statement
from tines.robot.settings import RobotSettings

MINUTE = 60_000
JUNK = Signature(1, 1, bytes(64))


def old_fleet(*names, **options):
    return Fleet(*names, signed=False, **options)


def end_upgrade(fleet, *stations):
    fleet.authority = fleet.authority.with_upgrade_ended(0)
    join(*stations)


def statements(station, name):
    facts = station.store.facts_of(statement(name, is_ready=True)[0], station.machine.now())
    return [fact.payload[1] for fact in sorted(facts, key=lambda fact: fact.seq)]


# Statements


def test_it_ends_when_every_robot_has_said_that_it_is_ready():
    with old_fleet("base", "mule", "rover") as fleet:
        base, mule, rover = fleet
        assert identity(base) == {
            "has_keys": False,
            "shut_out": False,
            "upgrade": None,
            "removed": [],
            "kept_back": 0,
            "set_aside": {},
        }
        fleet.upgrade()
        join(base, rover)
        assert statements(base, "base") == [0, 1]
        assert identity(base)["upgrade"] == {"waiting_for": ["mule", "rover"], "held_up_by": None}
        meet(fleet, "base", "mule")
        meet(fleet, "mule", "rover")
        assert identity(rover)["upgrade"]["waiting_for"] == ["mule"]

        join(mule)  # It has carried both statements without understanding them.
        assert identity(mule)["upgrade"] is None
        meet(fleet, "mule", "base")
        meet(fleet, "mule", "rover")
        assert [identity(one)["upgrade"] for one in fleet] == [None] * 3
        assert [logged(one, "upgrade from 1.0 has ended") for one in fleet] == [1] * 3


def test_a_wiped_robot_says_it_again_and_a_restarted_one_does_not():
    with old_fleet("base", "rover") as fleet:
        base, _ = fleet
        fleet.upgrade()
        join(base)
        base.stop()
        base.start()
        fleet.run(MINUTE)
        assert statements(base, "base") == [0, 1]
        base.wipe()
        base.start()
        fleet.run(100)
        assert statements(base, "base") == [0, 1]


def test_a_restart_after_the_upgrade_costs_no_bookmark():
    with old_fleet("base", "rover") as fleet:
        base, _ = fleet
        fleet.upgrade()
        join(*fleet)
        meet(fleet)
        base.stop()
        base.start()
        fleet.run(100)
        assert base.robot._host.bookmarks.times_forgotten == 0, "old statements were taken for news"


def test_a_robot_that_hears_of_the_end_by_a_record_says_nothing():
    with old_fleet("base", "rover") as fleet:
        fleet.upgrade()
        end_upgrade(fleet, fleet["base"])
        assert (identity(fleet["base"])["upgrade"], statements(fleet["base"], "base")) == (None, [])


def test_a_statement_is_not_stored_again_once_its_robot_has_other_keys():
    with old_fleet("base", "rover") as fleet:
        base, _ = fleet
        fleet.upgrade()
        join(*fleet)
        meet(fleet, ms=1000)
        assert 1 in statements(base, "rover")
        fleet.remove("rover")
        fleet.authority = fleet.authority.with_robots(["rover"], fleet.random("again").randbytes, clock=0)
        base.robot._members.add(fleet.invite("rover").record)  # As in a handshake, ahead of the removal.
        base.wake()
        fleet.run(100)
        assert statements(base, "rover") == []


def test_unsigned_mail_in_its_custody_holds_a_robot_up_until_it_is_delivered():
    with old_fleet("base", "mule", "rover") as fleet:
        base, mule, _ = fleet
        base.send("rover", "task", "go")
        meet(fleet, "base", "mule")
        fleet.upgrade()
        join(mule)
        assert "unsigned mail from base for rover" in identity(mule)["upgrade"]["held_up_by"]
        assert statements(mule, "mule") == [0]
        meet(fleet, "mule", "rover")
        assert statements(mule, "mule") == [0, 1]


def test_a_keeper_is_ready_once_it_has_met_its_board_and_signs_what_it_had_from_it():
    with old_fleet("base", "rover", boards={"probe": "base"}) as fleet:
        base, _ = fleet
        board = fleet.wire("probe", "base")
        board.put("soil/1", "dry")
        fleet.run(5000)
        base.stop()
        base.boards.clear()
        fleet.upgrade()
        base.start()
        join(base)
        assert identity(base)["upgrade"]["held_up_by"] == "it has yet to meet probe on a wire"
        assert shown(base, "soil/1") == ("dry", "probe", "base")
        base.plug(board)
        fleet.run(5000)
        assert statements(base, "base") == [0, 1]


# The pass


def test_a_robot_signs_its_old_facts_and_mail_and_takes_custody_again():
    with old_fleet("base", "mule", "rover") as fleet:
        base, mule, rover = fleet
        rover.reads_mail = False
        base.put("door", "open")
        mule.put("pose", "3")
        mail = base.send("rover", "task", "go")
        meet(fleet, "base", "mule")
        assert held(base, mail)["state"] == "released"
        cursor = base.call("next_facts")["cursor"]
        fleet.upgrade()
        join(base, rover)
        assert vouchers(base) == {"door": "base", "pose": None}
        assert base.call("next_facts", after=cursor)["items"] == []
        assert held(base, mail)["state"] == "carried"
        meet(fleet, "base", "rover")
        assert [one["vouched_by"] for one in rover.pages("inbox")] == ["base"]


@pytest.mark.parametrize("is_running", [True, False])
def test_an_old_signature_is_believed_only_if_it_is_right(is_running):
    with old_fleet("base", "mule", "rover") as fleet:
        base, mule, _ = fleet
        base.reads_mail = False
        fleet.upgrade()
        join(mule)
        mule.put("true", "v")
        meet(fleet, "base", "mule")
        forged = made_up(fleet, "rover", "false", "v"), made_up(fleet, "mule", "task", "v", to="base")
        plant(base, *(replace(one, sig=JUNK) for one in forged))
        if not is_running:
            base.stop()
        base.join()
        for _ in ("before the pass", "after it"):
            assert vouchers(base) == {"true": "mule", "false": None, "task": None}
            assert [one["vouched_by"] for one in base.pages("inbox")] == [None]
            base.start()
            fleet.run(100)
        assert stored(base, forged[0].id.hex()).sig is None


def test_a_planted_copy_of_a_record_does_not_keep_out_the_true_one():
    with old_fleet("base", "mule", "thief") as fleet:
        base, mule, _ = fleet
        fleet.upgrade()
        older_invite = fleet.invite("base")
        fleet.remove("thief")
        removal = fleet.authority.roster.removal(fleet.node_id("thief"))
        plant(base, replace(removal.fact(fleet.authority.roster.authority), sig=JUNK))
        base.machine.invite = older_invite
        base.call("reload")
        join(mule)
        assert identity(base)["removed"] == []
        meet(fleet, "base", "mule")
        assert identity(base)["removed"] == ["thief"]


@pytest.mark.parametrize("restarts", [False, True])
def test_what_comes_unsigned_in_its_name_after_its_keys_is_never_signed(restarts, monkeypatch):
    take_small_steps(monkeypatch)
    with old_fleet("base", "rover") as fleet:
        base, _ = fleet
        put_many(base, 20, "old/")
        fleet.upgrade()
        base.join()
        step_review(base, 2)
        plant(base, made_up(fleet, "base", "late", "v"))
        if restarts:
            base.kill()
            base.start()
        fleet.run(100)
        assert vouchers(base) == {f"old/{n}": "base" for n in range(20)} | {"late": None}


@pytest.mark.parametrize("edge", [0, 5, 10, 15])
@pytest.mark.slow
def test_the_pass_outlasts_a_power_cut(edge, monkeypatch):
    take_small_steps(monkeypatch)
    with old_fleet("base", "rover") as fleet:
        base, _ = fleet
        put_many(base, 30, "old/")
        fleet.upgrade()
        base.fuse.set(edge)
        join(base)
        assert not base.powered
        base.start()
        fleet.run(100)
        assert set(vouchers(base).values()) == {"base"}
        assert statements(base, "base")[-1] == 1


class FactsSent(Watcher):
    def __init__(self):
        self.frames = []

    def sent(self, who, peer, frame):
        self.frames.append(frame)

    def has(self, text):
        return any(text in frame for frame in self.frames)


def test_on_a_full_disk_the_pass_waits_and_no_fact_goes_out_meanwhile(monkeypatch):
    take_small_steps(monkeypatch)
    sent = FactsSent()
    with old_fleet("base", "rover", station=FailingStation, watchers=[sent]) as fleet:
        base, rover = fleet
        put_many(base, 30, "old/")
        fleet.upgrade()
        base.join()
        step_review(base, 3)
        base.store.failures = 10**6
        fleet.connect()
        fleet.run(MINUTE)
        assert sent.has(b"$tines/upgrade/base") and not sent.has(b"old/")
        assert "go through its store" in identity(base)["upgrade"]["held_up_by"]
        base.store.failures = 0
        fleet.run(20_000)
        assert set(vouchers(base).values()) == {"base"}
        assert rover.get() == base.get()


def test_a_fleet_born_with_keys_goes_through_nothing(monkeypatch):
    with Fleet("base", "rover") as fleet:
        base, _ = fleet
        put_many(base, 5, "t/")
        base.send("rover", "task", "go")
        monkeypatch.setattr(type(base.robot._review), "step", lambda _: pytest.fail("it began a pass"))
        base.kill()
        base.start()
        fleet.add("scout")
        join(base)
        meet(fleet)
        assert len(fleet["scout"].get()) == 5


# Kept back


@pytest.mark.parametrize("how", [whole, packed, in_fragments])
@pytest.mark.parametrize("has_ended", [False, True])
def test_a_signed_copy_takes_the_place_of_an_unsigned_one_with_its_true_stamp(how, has_ended):
    with old_fleet("base", "rover", "absent") as fleet:
        base, rover, _ = fleet
        true = made_up(fleet, "absent", "door", "open").with_observed_at(marked(5))
        plant(base, true.with_observed_at(marked(9, tombstone=True)))
        serial = base.store.fact_serial(true.id)
        fleet.upgrade()
        end_upgrade(fleet, *fleet) if has_ended else join(*fleet)
        fleet.connect("base", "rover")
        for wrong in (true, replace(true, sig=JUNK), signed_by(rover, true)):
            for frame in how(fleet.node_id("rover"), wrong):
                say(rover, "base", frame)
        assert (base.get(), drops(base), identity(base)["kept_back"]) == ({}, {}, has_ended)
        for frame in how(fleet.node_id("rover"), signed_by(fleet["absent"], true)):
            say(rover, "base", frame)
        assert shown(base, "door") == ("open", "absent", "absent")
        assert (base.store.fact_serial(true.id), identity(base)["kept_back"]) == (serial, 0)


def test_a_signed_copy_of_carried_mail_takes_its_place_with_its_true_lifetime():
    with old_fleet("base", "mule", "rover") as fleet:
        base, mule, _ = fleet
        mail = base.send("rover", "task", "go", DAY)
        plant(mule, replace(stored(base, mail), dest=Dest(fleet.node_id("rover"), 10 * MINUTE)))
        fleet.upgrade()
        join(base, mule)
        meet(fleet, "base", "mule")
        assert stored(mule, mail).sig and held(mule, mail)["remaining_ms"] > DAY // 2
        assert statements(mule, "mule") == [0, 1]


@pytest.mark.slow
def test_unsigned_facts_stay_readable_and_at_home_and_their_holders_go_quiet():
    chatter = Chatter()
    with old_fleet("base", "rover", watchers=[chatter]) as fleet:
        base, rover = fleet
        fleet.upgrade()
        join(base, rover)
        for at, station in enumerate(fleet):
            put_many(station, 50, f"signed/{at}/")
            # The value ends as a signature does, which must not fool the search for them at an opening.
            fact = made_up(fleet, ("rover", "base")[at], f"kept/{at}", "\1\1\1@" + "x" * 62)
            plant(station, *(replace(fact, seq=fact.seq + 100 * at + n) for n in range(40 + at)))
        end_upgrade(fleet, base, rover)
        rover.kill()
        assert identity(rover)["kept_back"] == 41
        rover.start()
        scout = fleet.add("scout")
        fleet.connect()
        fleet.run(2 * MINUTE)
        chatter.frames = 0
        fleet.run(10 * MINUTE)
        assert chatter.frames == 0 and in_step(*fleet)
        assert [drops(one) for one in fleet] == [{}] * 3
        assert [list(one.get("kept/")) for one in fleet] == [["kept/0"], ["kept/1"], []]
        assert len(scout.get("signed/")) == 100

        base.call("keep", prefix="kept/", count=3)
        fleet.run(MINUTE)
        assert [identity(one)["kept_back"] for one in fleet] == [3, 3, 0] and in_step(*fleet)


def test_a_board_without_sync_is_sent_no_fact_that_is_kept_back():
    with old_fleet("base", "rover", boards={"probe": "base"}) as fleet:
        base, _ = fleet
        plant(base, made_up(fleet, "rover", "kept", "v"))
        base.put("signed", "v")
        fleet.upgrade()
        end_upgrade(fleet, base)
        board = fleet.wire("probe", "base", sync=False)
        fleet.run(10_000)
        assert list(board.node.store.topics(b"", fleet.now)) == [b"$tines/roster/5/", b"signed"]


@pytest.mark.slow
def test_after_the_end_every_robot_gets_the_signed_copies():
    with old_fleet("base", "mule", "rover") as fleet:
        for station in fleet:
            put_many(station, 40, f"{station.name}/")
        meet(fleet)
        fleet.upgrade()
        join(*fleet)
        fleet.connect("base", "mule")
        fleet.connect("mule", "rover")
        fleet.run(MINUTE)
        for station in fleet:
            assert all(topic.startswith(f"{who}/") for topic, who in vouchers(station).items())
            assert identity(station)["kept_back"] == 0


def test_a_signed_copy_that_a_failed_flush_takes_back_comes_again():
    with old_fleet("base", "rover", station=FailingStation) as fleet:
        base, rover = fleet
        put_many(rover, 5, "t/")
        meet(fleet)
        fleet.upgrade()
        end_upgrade(fleet, base, rover)
        base.store.failures = 10**6
        fleet.connect()
        fleet.run(20_000)
        assert identity(base)["kept_back"] == 5, "copies that never reached the disk count as signed"
        base.store.failures = 0
        fleet.run(3 * MINUTE)
        assert set(vouchers(base).values()) == {"rover"}


@pytest.mark.parametrize("meanwhile", ["apart", "restarted", "in contact"])
@pytest.mark.slow
def test_a_bookmark_does_not_hide_a_fact_that_is_signed_after_it_has_passed(meanwhile):
    settings = {"base": RobotSettings(keep_per_topic=2)}  # So that the two use bookmarks.
    with old_fleet("base", "mule", "rover", settings=settings) as fleet:
        base, mule, rover = fleet
        rover.put("door", "open")
        meet(fleet, "mule", "rover")
        for _ in range(3):
            put_many(mule, 100, "pose/")
        fleet.upgrade()
        end_upgrade(fleet, *fleet)
        meet(fleet, "base", "mule", apart_ms=2 * MINUTE)
        assert base.robot._host.bookmarks.bookmark(fleet.node_id("mule")).serial > 300
        if meanwhile == "in contact":
            fleet.connect("base", "mule")
            fleet.run(10_000)
        meet(fleet, "mule", "rover", ms=20_000)
        if meanwhile == "restarted":
            mule.kill()
            mule.start()
        meet(fleet, "base", "mule")
        assert shown(base, "door") == ("open", "rover", "rover")


def test_at_the_end_unsigned_mail_is_dropped_by_carriers_and_stays_in_an_inbox():
    with old_fleet("base", "mule", "rover") as fleet:
        base, mule, rover = fleet
        mule.reads_mail = False
        carried, _ = base.send("rover", "task", "go"), base.send("mule", "task", "stay")
        meet(fleet, "base", "mule")
        fleet.upgrade()
        end_upgrade(fleet, base)
        join(mule, rover)
        assert [(one["value"], one["vouched_by"]) for one in mule.pages("inbox")] == [("stay", None)]
        assert mule.store.mail_state(bytes.fromhex(carried)) is None
        meet(fleet, "base", "mule")
        meet(fleet, "mule", "rover")
        assert fleet.promises.mail[bytes.fromhex(carried)].done


@pytest.mark.slow
def test_unsigned_mail_that_a_ready_robot_took_and_drops_at_the_end_comes_again_from_its_sender():
    with old_fleet("base", "mule", "rover") as fleet:
        base, mule, rover = fleet
        fleet.upgrade()
        join(mule, rover)
        meet(fleet, "mule", "rover")
        mail = base.send("rover", "task", "go")
        meet(fleet, "base", "mule")
        assert held(base, mail)["state"] == "released" and stored(mule, mail).sig is None
        join(base)
        meet(fleet, "base", "mule")
        assert identity(mule)["upgrade"] is None
        for _ in range(2):
            meet(fleet, "mule", "rover")
            meet(fleet, "base", "mule")
        assert fleet.promises.mail[bytes.fromhex(mail)].done


def test_mail_is_not_handed_on_unsigned_while_its_sender_signs_it(monkeypatch):
    take_small_steps(monkeypatch)
    with old_fleet("base", "mule", "rover") as fleet:
        base, mule, rover = fleet
        sent = [base.send("rover", "task", f"{n}") for n in range(40)]
        fleet.upgrade()
        join(mule, rover)
        base.flush_ms = 200
        monkeypatch.setattr("tests.stack.station.Station._step_until_idle", one_step)
        fleet.connect("base", "mule", path=Path(delay_ms=20))
        base.join()
        fleet.run(20_000)
        assert [held(base, id)["state"] for id in sent] == ["released"] * 40
        assert [id for id in sent if stored(mule, id).sig is None] == []


def one_step(station, events):
    """So that time passes, and packets come, between the steps of a pass."""
    events += station.robot.step()
    soon = station.machine.now() + 5
    return soon if station.arrived else max(station.robot.next_deadline(), soon)


@pytest.mark.slow
def test_whoever_holds_the_facts_of_a_member_that_left_earlier_vouches_for_them():
    with old_fleet("base", "mule", "rover", "sold") as fleet:
        base, mule, rover, sold = fleet
        sold.put("a", "1")
        meet(fleet, "sold", "base")
        sold.put("b", "2")
        meet(fleet, "sold", "mule")
        fleet._founded = fleet._founded.without(["sold"])
        fleet.upgrade()
        join(base, mule, rover)
        meet(fleet, "base", "mule", "rover")
        assert vouchers(rover) in ({"a": "base", "b": "mule"}, {"a": "mule", "b": "mule"})
        assert identity(rover) == identity(base) == identity(mule)
        assert (identity(rover)["upgrade"], identity(rover)["removed"]) == (None, ["sold"])


# In the field


class UpgradeStorm(Storm):
    def get_keys(self, one, _):
        if one.powered and one.machine.invite.secret is None:
            one.join()


@pytest.mark.slow
def test_an_upgrade_in_one_storm():
    weather_an_upgrade(0)


@pytest.mark.system
def test_an_upgrade_in_any_order_loses_nothing(seed):
    weather_an_upgrade(seed)


def weather_an_upgrade(seed):
    with old_fleet("base", "drone", "mule", "rover", seed=seed) as fleet:
        weights = FAULTS | WORK | {"wipe": 0, "restore": 0, "ignore_mail": 0}
        Storm(fleet, weights).blow(25_000)
        fleet.upgrade()
        UpgradeStorm(fleet, weights | {"get_keys": 4}).blow(60_000)
        for station in fleet:
            station.fuse.clear()
            station.start()
            with suppress(NoReply):
                station.join()
        fleet.connect()
        fleet.run(2 * MINUTE)
        fleet.heal()
        assert len({station.store.fact_count() for station in fleet}) == 1
        for station in fleet:
            assert (identity(station)["upgrade"], identity(station)["kept_back"]) == (None, 0)
            assert all(fact["vouched_by"] == fact["observer"] for fact in station.pages("export"))
            assert station.get() == fleet["base"].get()


@pytest.mark.slow
def test_the_old_facts_of_a_robot_that_is_wiped_midway_stay_readable():
    with old_fleet("base", "mule", "rover") as fleet:
        base, mule, rover = fleet
        rover.put("door", "open")
        meet(fleet)
        fleet.upgrade()
        join(base, rover)
        rover.wipe()
        rover.start()
        meet(fleet)
        join(mule)
        meet(fleet)
        assert [identity(one)["upgrade"] for one in fleet] == [None] * 3
        assert [shown(one, "door") for one in fleet] == [("open", "rover", None)] * 3
