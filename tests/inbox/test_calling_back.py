"""A recipient says `cancelled` only of what no program can have had."""

import pytest

from tests.inbox.scenes import LONG, Reader, Yard

WAYS = {
    "inbox": Yard.inbox,
    "next_mail": lambda yard: Reader(yard.rover).take(),
    "get": lambda yard: yard.rover.get(),
    "watch": lambda yard: yard.rover.robot.views.fact(
        yard.rover.robot.views.newest(b"pump", yard.rover.machine.now())
    ),
    "an earlier start": Yard.restart,
}


@pytest.mark.parametrize("way", WAYS)
def test_what_may_have_been_handed_out_is_withdrawn_and_may_still_be_done(way):
    with Yard() as yard:
        yard.write("seen", "unseen")
        yard.bring("seen")
        WAYS[way](yard)
        yard.bring("unseen")
        yard.cancel("seen", "unseen")
        assert yard.inbox() == [] and yard.marks() == {"seen": "withdrawn", "unseen": "cancelled"}
        assert "has withdrawn it" in yard.why("seen") and "cancelled it before" in yard.why("unseen")
        yard.restart()
        yard.done("seen", "unseen")
        assert yard.marks() == {"seen": "done", "unseen": "cancelled"}


def test_mail_that_waited_through_a_restart_is_still_cancelled_in_time_and_keeps_its_successor_waiting():
    with Yard() as yard:
        yard.write("one", "two", "three")
        yard.bring("two", "three")
        yard.restart()
        yard.cancel("two")
        assert yard.inbox() == [] and yard.marks()["two"] == "cancelled"
        yard.bring("one")
        assert yard.inbox() == ["one", "three"]


def test_a_done_that_failed_does_not_make_mail_unseen_again():
    with Yard() as yard:
        yard.write("seen")
        yard.bring("seen")
        assert yard.inbox() == ["seen"]
        yard.rover.store.failures = 1
        assert "error" in yard.rover.ask({"op": "done", "id": yard.ids["seen"]})[0]
        yard.cancel("seen")
        assert yard.marks() == {"seen": "withdrawn"}


@pytest.mark.parametrize("before", [0, 1])
def test_a_long_message_of_which_half_at_most_has_come_is_cancelled_whole(before):
    with Yard() as yard:
        yard.write("long", size=LONG)
        yard.write("next")
        yard.bring("long", parts=slice(before))
        yard.cancel("long")
        yard.bring("long", "next")
        assert yard.inbox() == ["next"] and yard.marks()["long"] == "cancelled"
        assert yard.rover.store.counts().mail == 1


def test_the_tail_of_a_long_letter_that_replaces_does_not_pass_for_an_unseen_message():
    with Yard() as yard:
        yard.write("plan", size=LONG, replace=True)
        yard.bring("plan")
        assert yard.inbox() == ["plan"]
        yard.cancel("plan")
        assert yard.marks() == {"plan": "withdrawn"}


def test_a_letter_that_replaces_needs_no_cancel_to_call_its_topic_back():
    with Yard() as yard:
        yard.write("seen", "away", "waiting")
        yard.write("open", topic="door")
        yard.write("new", replace=True)
        yard.bring("seen", "waiting", "open")
        assert yard.inbox() == ["seen", "open"]
        yard.bring("new")
        yard.restart()
        yard.bring("away")
        assert yard.inbox() == ["open", "new"] and "replaced it before" in yard.why("away")
        marks = yard.marks()
        assert [marks[name] for name in ("seen", "away", "waiting")] == [
            "withdrawn",
            "cancelled",
            "cancelled",
        ]


def test_mail_that_was_called_back_while_it_waited_is_not_counted_as_held_back():
    with Yard() as yard:
        yard.write("one", "two", "three")
        yard.bring("two", "three")
        yard.cancel("two")
        assert yard.rover.robot._inbox.count_held_back() == 1
