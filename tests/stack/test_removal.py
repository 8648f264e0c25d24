"""A stolen robot is removed at the base, and the word spreads."""

from dataclasses import replace
from unittest.mock import Mock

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
from tests.stack.forgeries import drops, made_up, shown, signed_by
from tests.stack.meetings import FailingStation, FailingStore
from tests.stack.storm import FAULTS, WORK, Storm
from tines.client import TinesError
from tines.core.stamps import LAST_STAMP, marked
from tines.core.store import StoreError
from tines.robot.retention.limits import Cause
from tines.robot.retention.survey import current
from tines.robot.settings import RobotSettings
from tines.service.watches import Watches

MINUTE = 60_000


@pytest.fixture
def barn():
    """All have the thief's value of `door`, from before it was stolen."""
    with Fleet("base", "mule", "rover", "thief", station=FailingStation) as fleet:
        for station in fleet:
            station.reads_mail = False
        fleet["thief"].put("door", "open")
        meet(fleet, ms=1000)
        yield fleet


def remove(fleet, name="thief", at="base"):
    fleet.remove(name)
    join(fleet[at])


def hear_of_removal(station, name):
    """By its record alone."""
    fleet = station.fleet
    if name not in fleet.removed:
        fleet.remove(name)
    station.robot._members.add(fleet.authority.roster.removal(fleet.node_id(name)))
    station.wake()
    fleet.run(100)


def set_aside(station):
    return [(fact["topic"], fact["value"], fact["vouched_by"]) for fact in station.pages("set_aside")]


def drop_whole(station, topic):
    """As a sweep does when nothing else of the winner's is left to go."""
    drops, winner = station.robot._keeper._drops, current(station.store, topic, 0)
    list(drops.take_topic(topic, winner.observer, winner.seq, Cause("quota", station.settings.max_facts)))
    drops.save()
    station.robot.node.flush(station.machine.now())


def error_of(station, op, **fields):
    with pytest.raises(TinesError) as caught:
        station.call(op, **fields)
    return caught.value


def test_the_word_spreads_by_a_carrier_and_undoes_what_the_thief_did_meanwhile(barn):
    base, _, rover, thief = barn
    base.put("goal", "row 7")
    meet(barn, "base", "rover")
    remove(barn)
    assert shown(base, "door") == ("open", "thief", "base")

    thief.put("goal", "the river")
    thief.call("keep", prefix="", count=1)
    thief.send("rover", "task", "follow me")
    meet(barn, "thief", "rover")
    assert shown(rover, "goal") == ("the river", "thief", "thief")
    assert rover.pages("inbox") and rover.call("keep_rules")["rules"]

    meet(barn, "base", "mule")
    rover.put("pose", "3")
    meet(barn, "mule", "rover")
    meet(barn, "base", "mule")
    for station in barn.members:
        assert station.get() == {"door": "open", "goal": "row 7", "pose": "3"}
        assert vouchers(station)["door"] == "base"
        assert identity(station)["removed"] == ["thief"]
        assert not (station.pages("inbox") or station.call("keep_rules")["rules"])
    assert in_step(*barn.members)
    assert [identity(one)["set_aside"] for one in barn.members] == [{}, {}, {"thief": 2}]
    assert set_aside(rover)[0] == ("goal", "the river", None)
    assert logged(rover, "thief has been removed") == logged(rover, "set aside 3 facts") == 1
    users = {one["observer"]: one["facts"] for one in rover.call("status")["retention"]["biggest"]}
    assert (users["thief"], users["rover"]) == (1, 1)

    thief.put("late", "v")
    meet(barn, "thief", "rover")
    assert "late" not in rover.get()


@pytest.mark.parametrize("by", ["a rule", "the quota"])
def test_a_value_that_was_dropped_because_the_thief_had_beaten_it_comes_back(by):
    with Fleet("base", "rover", "thief") as fleet:
        base, rover, thief = fleet
        base.put("goal", "row 7")
        if by == "a rule":
            base.call("keep", prefix="goal", count=1)
        meet(fleet, ms=1000)
        remove(fleet)
        thief.put("goal", "the river")
        meet(fleet, "thief", "rover")
        if by == "the quota":
            drop_whole(rover, b"goal")
        assert "row 7" not in [fact["value"] for fact in rover.pages("history", topic="goal")]
        meet(fleet, "base", "rover")
        assert rover.get("goal") == {"goal": "row 7"}


def test_a_watcher_is_given_the_value_that_comes_to_light(barn):
    _, mule, _, thief = barn
    mule.put("goal", "row 7")
    meet(barn, "mule", "thief")
    thief.put("goal", "the river")
    meet(barn, "mule", "thief")
    watches, pages = Watches(mule.robot), []
    client = Mock(reply=pages.append)
    watches.add(client, b"goal", deletes=False)
    watches.list_beliefs(client)
    remove(barn)
    meet(barn, "base", "mule")
    watches.note_upsets()
    assert watches.is_listing(client)
    watches.list_beliefs(client)
    assert [page["items"][0]["value"] for page in pages] == ["the river", "row 7"]


@pytest.mark.parametrize("deletes", [True, False])
def test_a_watcher_of_deletes_is_told_of_a_topic_that_is_left_with_no_value(barn, deletes):
    _, mule, _, thief = barn
    for topic in ("goal", "goal", "other"):
        thief.put(topic, "the river")
    meet(barn, "mule", "thief", ms=1000)
    watches, pages = Watches(mule.robot), []
    client = Mock(reply=pages.append)

    def listing():
        pages.clear()
        while watches.is_listing(client):
            watches.list_beliefs(client)
        return [(one["topic"], one["value"], one["deleted"]) for page in pages for one in page["items"]]

    watches.add(client, b"goal", deletes)
    assert listing() == [("goal", "the river", False)]
    hear_of_removal(mule, "thief")
    watches.note_upsets()
    assert listing() == [("goal", "", True)] * deletes
    watches.add(client, b"goal", deletes)  # As after a restart of the service.
    assert listing() == [("goal", "", True)] * deletes
    mule.put("goal", "row 7")
    watches.add(client, b"goal", deletes)
    assert listing() == [("goal", "row 7", False)]


@pytest.mark.parametrize("failures", [0, 1000])
def test_a_join_with_the_service_down_goes_through_the_store_if_it_can(barn, failures, monkeypatch):
    take_small_steps(monkeypatch)
    base, _, _, thief = barn
    put_many(thief, 10, "map/")
    meet(barn, "thief", "base", ms=1000)
    base.stop()
    with monkeypatch.context() as patch:
        patch.setattr(FailingStore, "failures", failures)
        remove(barn)
    assert set(vouchers(base).values()) == {None if failures else "base"}


def test_a_record_that_is_stored_after_a_failed_flush_is_known_after_a_power_cut(barn):
    mule = barn["mule"]
    barn.authority = barn.authority.with_robots(["scout"], barn.random("scout").randbytes, clock=0)
    members, fact = mule.robot._members, barn.invite("scout").record.fact(barn.authority.roster.authority)
    members.hear(fact)
    mule.store.failures = 1
    with pytest.raises(StoreError):
        mule.robot.node.flush(mule.machine.now())
    members.hear(fact)  # A peer brings it again.
    plant(mule, fact)
    mule.cut_power()
    mule.start()
    assert "scout" in mule.call("status")["members"]


# Mail


@pytest.mark.parametrize("value", ["short", "x" * 1024])
def test_mail_from_and_for_the_removed_is_closed_and_the_sender_is_told_why(barn, value):
    base, mule, _, thief = barn
    thief.send("base", "task", value)
    relayed = thief.send("rover", "task", value)
    meet(barn, "thief", "base")
    waiting = base.send("thief", "secret", value)
    remove(barn)
    assert not base.pages("inbox") and "task" not in base.get()
    for mail in (waiting, relayed):
        assert held(base, mail)["state"] == "closed"
        assert held(base, mail)["why"] == "given up here, because thief was removed from the fleet"
    assert drops(base)["removed"] >= 3 and logged(base, "closed 3 messages")
    meet(barn, "base", "mule")
    assert {mail["state"] for mail in mule.pages("held")} <= {"closed"}


def test_a_change_made_with_the_service_down_shows_at_once_and_is_carried_out_at_the_next_start(barn):
    base, mule, _, thief = barn
    mule.put("task", "wait")
    meet(barn, "mule", "base")
    mail = thief.send("base", "task", "follow me")
    meet(barn, "thief", "base")
    assert base.get("task") == {"task": "follow me"}
    base.stop()
    barn.remove("thief")
    base.machine.invite = barn.invite("base")
    assert (base.pages("inbox"), base.call("next_mail")["items"]) == ([], [])
    assert (held(base, mail)["value"], base.get("task")) == (None, {"task": "wait"})
    assert shown(base, "door") == ("open", "thief", None)
    base.start()
    barn.run(100)
    assert (shown(base, "door"), held(base, mail)["state"]) == (("open", "thief", "base"), "closed")


@pytest.mark.parametrize("carrier", ["thief", "mule", "forgotten"])
def test_mail_is_taken_back_unless_an_honest_robot_is_known_to_have_it(barn, carrier):
    base, _, rover, _ = barn
    meet(barn, "thief" if carrier == "thief" else "mule", "rover", ms=60_000)  # It is then the likelier.
    mail = base.send("rover", "task", "go")
    meet(barn, "base", "thief" if carrier == "thief" else "mule")
    if carrier == "forgotten":
        base.store.set_note(f"took/{mail}", None)
    remove(barn)
    assert held(base, mail)["state"] == ("released" if carrier == "mule" else "carried")
    meet(barn, "base", "mule")
    meet(barn, "mule", "rover")
    assert [one["id"] for one in rover.pages("inbox")] == [mail]


# Heirs


def test_an_heirs_copies_that_overtake_the_removal_are_not_counted_as_forged():
    with Fleet("base", "mule", "thief") as fleet:
        base, mule, thief = fleet
        put_many(thief, 100, "map/")
        meet(fleet, "thief", "base", ms=1000)
        remove(fleet)
        meet(fleet, "base", "mule", ms=3000)
        assert list(drops(mule)) == ["unknown"] and mule.get() == base.get()


def test_an_heir_signs_rules_but_no_other_fact_of_tines_and_no_unbeatable_stamp(barn):
    base, mule, _, thief = barn
    thief.call("keep", prefix="pose/", count=1)
    forever = made_up(barn, "thief", "goal", "the river").with_observed_at(marked(LAST_STAMP))
    junk = replace(made_up(barn, "thief", "$tines/other", "v"), seq=8 << 32)
    plant(thief, signed_by(thief, forever), signed_by(thief, junk))
    meet(barn, "thief", "base")
    remove(barn)
    meet(barn, "base", "mule")
    assert [rule["prefix"] for rule in mule.call("keep_rules")["rules"]] == ["pose/"]
    assert mule.get() == base.get() == {"door": "open"}
    assert not base.store.contains(junk.id)
    assert (base.call("vouch", name="thief"), set_aside(base)) == (
        {"facts": 0},
        [("goal", "the river", None)],
    )


@pytest.mark.slow
def test_a_robot_that_had_heard_already_or_has_a_new_store_is_no_heir(barn):
    base, mule, rover, thief = barn
    thief.put("fed", "v")
    meet(barn, "thief", "mule")
    remove(barn)
    meet(barn, "base", "mule")
    rover.wipe()
    rover.machine.invite = barn.invite("rover")
    rover.start()
    join(mule)
    meet(barn, "base", "mule", "rover")
    assert [heir.name for heir in base.robot._members.roster.heirs(barn.node_id("thief"))] == ["base"]
    assert base.get() == mule.get() == rover.get() == {"door": "open"}


def test_a_robot_that_hears_of_a_removal_and_joins_before_its_pass_is_no_heir(barn):
    mule = barn["mule"]
    barn.remove("thief")
    mule.robot._members.add(barn.authority.roster.removal(barn.node_id("thief")))
    join(mule)
    assert identity(mule)["set_aside"] == {"thief": 1}


@pytest.mark.parametrize("is_running", [True, False])
def test_vouch_brings_back_what_only_another_robot_had(barn, is_running, monkeypatch):
    take_small_steps(monkeypatch)
    base, _, rover, thief = barn
    put_many(thief, 10, "map/")
    meet(barn, "thief", "rover")
    assert "has not been removed" in str(error_of(rover, "vouch", name="thief"))
    remove(barn)
    meet(barn, "base", "rover")
    assert "latest invite" in str(error_of(rover, "vouch", name="thief"))
    assert error_of(rover, "vouch", name="nobody").code == "unknown_name"
    join(rover)
    ages = [fact["age_ms"] for fact in rover.pages("set_aside")]
    if not is_running:
        rover.stop()
    assert rover.call("vouch", name="Thief") == {"facts": 10}
    rover.kill()
    rover.start()
    meet(barn, "base", "rover")
    assert set(vouchers(base, "map/").values()) == {"rover"} and len(base.get("map/")) == 10
    assert identity(rover)["set_aside"] == {} and not set_aside(rover)
    assert min(fact["age_ms"] for fact in base.pages("get", prefix="map/")) > min(ages) > 10_000


@pytest.mark.slow
def test_what_is_set_aside_is_bounded_and_paged():
    settings = {"rover": RobotSettings(max_facts=300)}
    with Fleet("base", "rover", "one", "two", settings=settings) as fleet:
        rover = fleet["rover"]
        for name, count in (("one", 280), ("two", 100)):
            put_many(fleet[name], count, f"{name}/")
            meet(fleet, name, "rover")
            remove(fleet, name)
            meet(fleet, "base", "rover")
        assert identity(rover)["set_aside"] == {"one": 200, "two": 100}
        assert len(set(set_aside(rover))) == 300 and logged(rover, "dropped 80 facts that had been set aside")
        assert error_of(rover, "set_aside", after="x").code == "invalid"


@pytest.mark.slow
def test_when_an_heir_is_removed_the_next_signs_what_it_had_signed(barn):
    _, mule, rover, _ = barn
    remove(barn)
    meet(barn, "base", "mule", "rover")
    remove(barn, "base", at="mule")
    meet(barn, "mule", "rover")
    assert shown(rover, "door") == shown(mule, "door") == ("open", "thief", "mule")
    assert identity(rover)["set_aside"] == {}


def test_a_name_that_comes_back_has_none_of_the_old_mail_and_its_old_facts_need_an_heir(barn):
    base, mule, _, thief = barn
    thief.put("fed", "v")
    thief.send("mule", "task", "follow me")
    entrusted = mule.send("rover", "task", "go")
    meet(barn, "thief", "mule")
    for_old_keys = mule.send("thief", "secret", "v")
    barn.remove("thief")
    barn.authority = barn.authority.with_robots(["thief"], barn.random("again").randbytes, clock=0)
    thief.wipe()
    thief.machine.invite = barn.invite("thief")
    thief.start()
    thief.put("new", "v")
    mule.robot._members.add(thief.machine.invite.record)  # As in a handshake, ahead of the removal.
    mule.wake()
    barn.run(100)
    assert (mule.get(), mule.pages("inbox"), held(mule, entrusted)["state"]) == ({}, [], "carried")
    assert held(mule, for_old_keys)["why"] == "given up here, because thief now goes by other keys"
    join(base)
    meet(barn)
    for station in barn:
        assert vouchers(station, "door") | vouchers(station, "new") == {"door": "base", "new": "thief"}
        assert "fed" not in station.get()


def test_a_robot_that_is_found_again_is_no_heir_to_what_the_thief_wrote_on_it(barn):
    thief = barn["thief"]
    remove(barn)
    thief.put("fed", "v")
    barn.authority = barn.authority.with_robots(["thief"], barn.random("again").randbytes, clock=0)
    barn.remove("rover")  # So its invite makes it an heir.
    join(thief)
    assert (thief.get(), identity(thief)["set_aside"]) == ({}, {"thief": 2})
    meet(barn, "base", "thief")
    assert vouchers(thief) == {"door": "base"}


@pytest.mark.slow
def test_a_board_that_moves_is_vouched_for_by_its_new_keeper():
    with Fleet("base", "mule", "rover", boards={"probe": "base"}) as fleet:
        base, mule, rover = fleet
        rover.reads_mail = False
        board = fleet.wire("probe", "base")
        board.put("soil", "dry")
        board.send_mail("rover", "alarm", "dry")
        meet(fleet)
        base.stop()
        base.boards.clear()
        base.start()
        fleet.authority = fleet.authority.with_boards({"probe": "mule"}, clock=0)
        join(mule)
        meet(fleet)
        assert [shown(one, "soil") for one in fleet] == [("dry", "probe", "mule")] * 3
        assert [identity(one)["set_aside"] for one in fleet] == [{}] * 3
        assert [(one["topic"], one["vouched_by"]) for one in rover.pages("inbox")] == [("alarm", None)]


def test_a_new_keeper_vouches_for_its_board_though_it_first_heard_that_the_old_one_was_removed():
    with Fleet("base", "mule", "thief", boards={"probe": "thief"}) as fleet:
        base, mule, _ = fleet
        fleet.wire("probe", "thief").put("soil", "dry")
        meet(fleet, ms=1000)
        fleet.authority = fleet.authority.with_boards({"probe": "mule"}, clock=0)
        hear_of_removal(mule, "thief")
        join(base)
        assert identity(base)["set_aside"] == identity(mule)["set_aside"] == {"probe": 1}
        assert "only its keeper, mule," in str(error_of(base, "vouch", name="probe"))
        meet(fleet, "base", "mule")
        assert shown(base, "soil") == shown(mule, "soil") == ("dry", "probe", "mule")


@pytest.mark.slow
def test_what_a_removed_keeper_signed_for_its_board_goes_with_it():
    with Fleet("base", "rover", "thief", boards={"probe": "thief"}) as fleet:
        rover = fleet["rover"]
        rover.reads_mail = False
        board = fleet.wire("probe", "thief")
        board.put("soil", "dry")
        board.send_mail("rover", "alarm", "fire")
        meet(fleet, "thief", "rover")
        assert rover.pages("inbox")
        remove(fleet)
        meet(fleet, "base", "rover")
        assert (rover.get(), rover.pages("inbox"), identity(rover)["set_aside"]) == ({}, [], {"probe": 1})


def test_a_robot_that_hears_of_its_own_removal_keeps_its_store_and_writes_nothing(barn):
    _, mule, _, thief = barn
    mule.send("thief", "task", "go")
    meet(barn, "mule", "thief")
    barn.remove("thief")
    thief.robot._members.add(barn.authority.roster.removal(barn.node_id("thief")))
    thief.wake()
    barn.run(MINUTE)
    assert logged(thief, "this robot has been removed") == 1
    for _ in ("running", "down"):
        assert identity(thief)["shut_out"] and thief.get() == {"door": "open", "task": "go"}
        for op in ("put", "delete", "keep", "send"):
            request = {"topic": "t", "value": "v", "prefix": "", "count": 1, "to": "base", "lifetime_ms": 1}
            assert "has been removed from the fleet" in str(error_of(thief, op, **request))
        thief.stop()


# Trouble part way


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["a second removal", "a full disk", 0, 3, 6])
@pytest.mark.parametrize("is_heir", [True, False])
def test_a_pass_outlasts_trouble(barn, trouble, is_heir, monkeypatch):
    take_small_steps(monkeypatch)
    base, mule, _, thief = barn
    put_many(mule, 10, "mule/")
    meet(barn, "mule", "base")
    put_many(thief, 30, "thief/")
    meet(barn, "thief", "base")

    def tell_of(name):
        barn.remove(name)
        if is_heir:
            base.join()
        else:
            base.robot._members.add(barn.authority.roster.removal(barn.node_id(name)))
            base.wake()

    tell_of("thief")
    step_review(base, 4)
    assert None in vouchers(base).values()
    if is_heir:
        assert error_of(base, "vouch", name="thief").code == "unavailable"
    if trouble == "a second removal":
        tell_of("mule")
    elif trouble == "a full disk":
        base.store.failures = 3
    else:
        base.fuse.set(trouble)
    barn.run(100)
    base.start()
    barn.run(30_000)
    counts = {"thief": 31} | ({"mule": 10} if trouble == "a second removal" else {})
    signers = list(vouchers(base).values())
    assert identity(base)["set_aside"] == ({} if is_heir else counts)
    assert signers.count("base") == (sum(counts.values()) if is_heir else 0) and None not in signers


@pytest.mark.slow
def test_a_removal_in_one_storm():
    weather_a_removal(0)


@pytest.mark.system
def test_a_removal_in_a_storm_leaves_the_rest_with_the_same_facts_and_all_their_mail(seed):
    weather_a_removal(seed)


def weather_a_removal(seed):
    with Fleet("base", "drone", "mule", "thief", seed=seed) as fleet:
        weights = FAULTS | WORK | {"ignore_mail": 0}
        Storm(fleet, weights).blow(30_000)
        fleet.remove("thief")
        fleet["base"].fuse.clear()
        fleet["base"].start()
        join(fleet["base"])
        AfterARemoval(fleet, weights).blow(50_000)
        fleet["base"].fuse.clear()
        fleet.heal()
        fleet.run(MINUTE)
        assert in_step(*fleet.members)
        for station in fleet.members:
            assert identity(station)["removed"] == ["thief"]
            assert station.get() == fleet["base"].get()
            signers = {(fact["observer"], fact["vouched_by"]) for fact in station.pages("export")}
            assert signers <= {("thief", "base"), *((one.name, one.name) for one in fleet.members)}


class AfterARemoval(Storm):
    def send(self, one, other):
        if other.name != "thief":
            super().send(one, other)


def test_a_robot_that_came_after_a_removal_is_not_sent_for_an_invite_that_cannot_help(barn):
    remove(barn)
    late = barn.add("late")
    assert "got its keys after thief was removed" in str(error_of(late, "vouch", name="thief"))
