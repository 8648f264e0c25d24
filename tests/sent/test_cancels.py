"""Calling mail back, and what a letter says of those before it."""

import pytest

from tests.sent.scenes import (
    AWAY,
    DAY,
    HOUR,
    SECOND,
    fleet_of,
    has_body,
    is_settled,
    label,
    letter,
    meet,
    stored,
    told,
    values,
)
from tines.core.stamps import stamp_in
from tines.robot.post.letter import REPLACES
from tines.robot.settings import RobotSettings


def test_mail_that_never_left_is_cancelled_at_once_and_holds_up_nothing():
    with fleet_of("base", "rover") as fleet:
        base, rover = fleet
        base.stop()
        first, _ = (base.send("rover", "task", value) for value in ("start", "stop"))
        replies = [base.call("cancel", id=first[:8]) for _ in range(2)]
        assert replies[0] == replies[1] and (replies[0]["outcome"], replies[0]["cancel"]) == (
            "cancelled",
            "in_time",
        )
        base.start()
        meet(fleet, "base", "rover")
        assert values(rover) == ["stop"]


def test_after_a_kill_nothing_is_known_never_to_have_left():
    with fleet_of("base", "rover") as fleet:
        base = fleet["base"]
        id = base.send("rover", "task", "go")
        base.kill()
        assert base.call("cancel", id=id)["cancel"] == "chasing"
        base.start()
        meet(fleet, "base", "rover")
        assert told(base, id, "outcome", "cancel") == ("cancelled", "in_time")


def test_a_cancel_overtakes_its_mail_and_clears_the_carriers():
    with fleet_of("base", "mule", "drone", "rover") as fleet:
        base, mule, drone, rover = fleet
        id = base.send("rover", "task", "go")
        meet(fleet, "base", "mule", "drone")
        assert base.call("cancel", id=id)["cancel"] == "chasing" and not is_settled(base, id, "cancel")
        meet(fleet, "base", "drone")
        assert has_body(mule, id) and not has_body(drone, id) and told(base, id) == "pending"
        meet(fleet, "drone", "rover")
        meet(fleet, "mule", "rover")
        meet(fleet, "mule", "base", ms=10 * SECOND)
        assert values(rover) == [] and told(base, id, "outcome", "cancel") == ("cancelled", "in_time")


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (lambda rover: None, ("cancelled", "in_time")),
        (values, ("delivered", "too_late")),
        (lambda rover: rover.read_mail(), ("done", "too_late")),
    ],
    ids=["unseen", "seen", "done"],
)
def test_a_cancel_of_delivered_mail_waits_for_the_recipient_s_word(program, expected):
    with fleet_of("base", "rover") as fleet:
        base, rover = fleet
        id = base.send("rover", "task", "go")
        meet(fleet, "base", "rover")
        program(rover)
        base.call("cancel", id=id)
        assert told(base, id, "outcome", "cancel") == ("delivered", "chasing")
        meet(fleet, "base", "rover")
        assert told(base, id, "outcome", "cancel") == expected and values(rover) == []


def test_a_cancel_that_is_never_answered_ends_as_unknown():
    with fleet_of("base", "mule", "rover") as fleet:
        base = fleet["base"]
        id = base.send("rover", "task", "go")
        meet(fleet, "base", "mule")
        base.call("cancel", id=id)
        fleet.sleep(HOUR)
        assert told(base, id, "outcome", "cancel", "may_have_arrived") == ("expired", "unknown", True)
        assert is_settled(base, id, "cancel")


def test_a_recipient_that_may_have_forgotten_the_mail_is_not_believed_to_have_cancelled_it():
    """The sender's own clock stands still for a month, so to it the message still lives."""
    with fleet_of("base", "mule", "rover") as fleet:
        base, mule, rover = fleet
        id = base.send("rover", "task", "go")
        meet(fleet, "base", "mule")
        base.cut_power()
        meet(fleet, "mule", "rover")
        rover.read_mail()
        fleet.run(60 * SECOND)
        mule.cut_power()
        rover.stop()
        fleet.run(30 * DAY)
        rover.start()
        for key in rover.store.note_keys("marks/"):
            rover.store.set_note(key, None)
        rover.stop()
        rover.start()
        base.start()
        base.call("cancel", id=id)
        meet(fleet, "base", "rover")
        assert told(base, id, "cancel") != ("in_time",)


def test_a_cancel_of_plain_mail_stops_only_this_copy_and_says_so():
    with fleet_of("base", "mule", "rover", signed=False) as fleet:
        base = fleet["base"]
        left = base.send("rover", "task", "first")
        meet(fleet, "base", "mule")
        stayed = base.send("rover", "task", "second")
        last = base.send("rover", "task", "third", replace=True)
        assert told(base, left, "outcome", "cancel", "replaced_by") == ("pending", "unknown", last)
        assert told(base, stayed, "outcome", "cancel") == ("cancelled", "in_time")
        assert is_settled(base, left, "cancel") and is_settled(base, left, "delivered")
        assert not has_body(base, left) and "may still reach rover" in told(base, left, "why")[0]


def test_replacing_calls_back_all_on_that_topic_to_that_recipient_that_is_not_finished():
    with fleet_of("base", "mule", "rover") as fleet:
        base, _, rover = fleet
        done, unread = (base.send("rover", "goal", value) for value in "12")
        meet(fleet, "base", "rover")
        rover.call("done", id=done)
        meet(fleet, "base", "rover")
        carried, *spared = (
            base.send("rover", "goal", "3"),
            base.send("rover", "x", "x"),
            base.send("mule", "goal", "y"),
        )
        meet(fleet, "base", "mule")
        base.kill()
        base.start()
        last = base.send("rover", "goal", "4", replace=True)
        assert letter(base, last).flags == REPLACES
        assert {one["id"] for one in base.pages("sent") if one["replaced_by"] == last} == {unread, carried}
        meet(fleet, "base", "rover", "mule")
        assert sorted(values(rover)) == ["4", "x"]
        assert [told(base, id) for id in (done, unread, carried, *spared)] == [
            "done",
            *["cancelled"] * 2,
            *["delivered"] * 2,
        ]


@pytest.mark.parametrize("to", ["rover", "base"])
@pytest.mark.parametrize("value", ["", "long" * 250], ids=["short", "long"])
def test_at_the_quota_a_replacement_takes_the_room_that_it_frees_or_else_replaces_nothing(to, value):
    with fleet_of("base", "rover", settings=RobotSettings(max_mail=4, max_mail_records=12)) as fleet:
        base = fleet["base"]
        send = {"op": "send", "to": to, "topic": "goal", "value": value, "lifetime_ms": HOUR}
        assert "error" in base.ask(*[send] * 8)[-1]
        assert base.ask(send | {"topic": "other", "replace": True})[0]["error"] == "full"
        assert {one["cancel"] for one in base.pages("sent")} == {None}
        assert "id" in base.ask(send | {"replace": True})[0]
        assert {one["outcome"] for one in base.pages("sent")[1:]} == {"cancelled"}
        assert "and stubs" in base.ask(*[send | {"replace": True}] * 12)[-1]["message"]
        assert base.pages("sent")[0]["cancel"] is None


def test_cancels_for_one_who_is_away_leave_room_for_the_slips_for_others(monkeypatch):
    monkeypatch.setattr("tines.core.spread.slips._FEWEST", 8)
    with fleet_of("base", "mule", "rover", settings=RobotSettings(max_mail=8)) as fleet:
        base, mule, _ = fleet
        base.stop()
        for _ in range(7):
            base.send("rover", "goal", "", replace=True)
        base.start()
        id = mule.send("base", "report", "")
        meet(fleet, "base", "mule")
        assert told(mule, id) == "delivered"


def test_what_is_owed_to_one_who_is_away_holds_up_nothing_that_is_owed_to_another(monkeypatch):
    monkeypatch.setattr("tines.core.spread.slips._FEWEST", 8)
    monkeypatch.setattr("tines.robot.sent.cancels._AT_ONCE", 1)
    with fleet_of("base", "mule", "rover", settings=RobotSettings(max_mail=8)) as fleet:
        base = fleet["base"]
        away, near = sorted(("mule", "rover"), key=fleet.node_id)
        base.stop()
        ids = [base.send(to, "goal", "", replace=True) for to in [away] * 7 + [near] * 3]
        base.start()
        meet(fleet, "base", near, ms=40 * SECOND)
        owed = base.store.note_keys("ledger/owed/")
        assert len(owed) == 4 and told(base, ids[-1]) == "delivered"


def test_receipts_that_are_owed_to_one_who_is_away_hold_up_none_for_another(monkeypatch):
    monkeypatch.setattr("tines.core.spread.slips._FEWEST", 8)
    monkeypatch.setattr("tines.robot.inbox.receipts._AT_ONCE", 1)
    with fleet_of("rover", "base", "mule", settings=RobotSettings(max_mail=9)) as fleet:
        rover, (away, near) = fleet["rover"], sorted(("base", "mule"), key=fleet.node_id)
        fleet[away].stop()
        *_, id = (fleet[name].send("rover", "report", "") for name in [away] * 8 + [near])
        fleet[away].start()
        rover.robot._inbox._not_before = rover.machine.now() + HOUR  # So it writes no receipt.
        meet(fleet, "rover", away)
        meet(fleet, "rover", near)
        for station in rover, fleet[near]:
            station.stop()
            station.start()
        meet(fleet, "rover", near)
        assert told(fleet[near], id) == "delivered"


def test_a_robot_that_reaches_a_sender_only_through_carriers_goes_on_giving_receipts(monkeypatch):
    monkeypatch.setattr("tines.core.spread.slips._FEWEST", 8)
    with fleet_of("base", "mule", "rover", settings=RobotSettings(max_mail=8)) as fleet:
        base = fleet["base"]
        for _ in range(5):
            base.stop()  # Each start has a stream, and so needs a receipt, of its own.
            id = base.send("rover", "report", "")
            base.start()
            for name in "base", "rover", "base":
                meet(fleet, name, "mule", then_ms=AWAY)
            assert told(base, id) == "delivered"


@pytest.mark.parametrize("value", ["", "long" * 250], ids=["short", "long"])
def test_mail_for_a_wiped_robot_does_not_wait_for_what_that_had_acked(value):
    with fleet_of("base", "rover") as fleet:
        base, rover = fleet
        first = base.send("rover", "task", value)
        rover.robot._inbox._not_before = rover.machine.now() + HOUR  # So it writes no receipt.
        meet(fleet, "base", "rover", then_ms=AWAY)
        assert told(base, first) == "pending" and not has_body(base, first)
        rover.wipe()
        rover.start()
        base.send("rover", "task", "next")
        meet(fleet, "base", "rover", ms=10 * SECOND)
        assert values(rover) == ["next"]


def test_a_letter_follows_nothing_that_was_done_though_an_earlier_one_is_lost():
    with fleet_of("base", "mule", "rover") as fleet:
        base, _, rover = fleet
        fleet.watchers.clear()
        lost = base.send("rover", "task", "lost", lifetime_ms=DAY)
        meet(fleet, "base", "mule", then_ms=AWAY)
        base.send("rover", "task", "brief", lifetime_ms=SECOND)
        done = base.send("rover", "task", "done")
        base.robot.node._close(bytes.fromhex(lost))  # As if its room had been needed.
        base.robot._handovers.note_given_up(bytes.fromhex(lost))
        fleet.run(2 * SECOND)
        meet(fleet, "base", "rover")
        rover.read_mail()
        meet(fleet, "base", "rover")
        assert (told(base, lost), told(base, done)) == ("pending", "done")
        assert letter(base, base.send("rover", "task", "next")).follows is None


def test_a_letter_follows_nothing_that_was_given_up():
    with fleet_of("base", "mule", "rover") as fleet:
        base = fleet["base"]
        first, second = (base.send("rover", "task", value) for value in "12")
        meet(fleet, "base", "mule")
        base.call("done", id=second)
        third = base.send("rover", "task", "3")
        assert letter(base, third).follows.number == label(base, first).number
        meet(fleet, "base", "mule")
        for id in first, third:
            base.call("done", id=id)
        assert letter(base, base.send("rover", "task", "4")).follows is None


def test_cancels_for_which_there_is_no_room_go_when_there_is(monkeypatch):
    monkeypatch.setattr("tines.core.spread.slips._FEWEST", 4)
    with fleet_of("base", "mule", "rover", settings=RobotSettings(max_mail=8)) as fleet:
        base = fleet["base"]
        base.kill()
        ids = [base.send("rover", "task", "go") for _ in range(4)]  # Each command has a stream of its own.
        base.start()
        fleet.run(SECOND)
        base.kill()
        assert {base.call("cancel", id=id)["cancel"] for id in ids} == {"chasing"}
        base.start()
        assert len(base.store.note_keys("ledger/owed/")) == 3
        meet(fleet, "base", "rover", ms=100 * SECOND)
        assert {told(base, id) for id in ids} == {"cancelled"} and not base.store.note_keys("ledger/owed/")


def test_a_letter_follows_the_last_that_stands_unless_all_have_arrived():
    with fleet_of("base", "rover") as fleet:
        base = fleet["base"]

        def place(id):
            return label(base, id)[1:3]

        first = base.send("rover", "task", "1")
        brief = base.send("rover", "task", "2", lifetime_ms=SECOND)
        assert letter(base, first).follows is None and letter(base, brief).follows == (*place(first), HOUR)
        fleet.run(5 * SECOND)
        base.call("cancel", id=base.send("rover", "task", "3"))
        base.send("rover", "other", "")
        base.kill()
        base.start()
        last = base.send("rover", "task", "4", urgent=True)
        assert (
            letter(base, last).follows == (*place(first), HOUR - 5 * SECOND) and label(base, last).flags == 1
        )
        meet(fleet, "base", "rover")
        assert letter(base, base.send("rover", "task", "5")).follows is None


def test_stamps_on_a_topic_never_fall_and_rise_with_each_stream():
    with fleet_of("base", "rover", synchronised=True) as fleet:
        base = fleet["base"]
        base.cut_power()
        base.machine.wall_error_ms = DAY
        base.start()
        ids = [base.send("rover", "task", "")]
        base.machine.wall_error_ms = 0
        fleet.run(40 * SECOND)
        ids.append(base.send("rover", "task", ""))
        base.stop()
        ids += [base.send("rover", "task", "") for _ in range(2)]
        base.start()
        first, *others = (stamp_in(stored(base, id).observed_at) for id in ids)
        assert first <= others[0] < others[1] < others[2]


def test_mail_that_a_keeper_withdraws_from_a_board_s_wire_is_not_said_to_be_delivered():
    with fleet_of("base", "rover", boards={"probe": "rover"}) as fleet:
        base, probe = fleet["base"], fleet.wire("probe", "rover")
        fleet.connect()
        fleet.run(3 * SECOND)
        probe.hear = lambda event: None
        id = base.send("probe", "led", "on")
        fleet.run(3 * SECOND)
        base.call("cancel", id=id)
        fleet.run(3 * SECOND)
        assert probe.inbox() == [] and told(base, id, "outcome", "cancel") == ("pending", "unknown")
        assert is_settled(base, id, "cancel")


def test_a_letter_follows_nothing_that_was_sealed_to_other_keys():
    with fleet_of("base", "mule", "rover") as fleet:
        base = fleet["base"]
        base.send("rover", "task", "for the old one")
        meet(fleet, "base", "mule")
        fleet.remove("rover")
        fleet.authority = fleet.authority.with_robots(["rover"], fleet.random("again").randbytes, clock=0)
        base.join()
        assert letter(base, base.send("rover", "task", "for the new one")).follows is None


def test_a_leap_of_the_fleet_time_with_no_reboot_leaves_a_cancel_believed():
    with fleet_of("base", "rover") as fleet:
        base, rover = fleet
        id = base.send("rover", "task", "go")
        meet(fleet, "base", "rover")
        base.machine.synchronised = rover.machine.synchronised = True
        base.call("cancel", id=id)
        meet(fleet, "base", "rover")
        assert told(base, id, "cancel") == ("in_time",)


def test_what_follows_a_cancelled_message_does_not_wait_for_other_mail_that_has_expired():
    with fleet_of("base", "mule", "rover") as fleet:
        base, _, rover = fleet
        lapsed = base.send("rover", "note", "never came", lifetime_ms=SECOND)
        fleet.run(2 * SECOND)
        tasks = [base.send("rover", "task", name) for name in "abc"]
        base.call("cancel", id=tasks[1])
        meet(fleet, "base", "mule")
        meet(fleet, "mule", "rover", then_ms=AWAY)
        assert [(mail["value"], mail["late"]) for mail in rover.pages("inbox")] == [
            ("a", False),
            ("c", False),
        ]
        meet(fleet, "base", "mule")
        assert [told(base, id) for id in (lapsed, *tasks)] == [
            "expired",
            "delivered",
            "cancelled",
            "delivered",
        ]
