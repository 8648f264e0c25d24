"""A keeper does for its board what it can of a recipient's work."""

import pytest

from tests.inbox.scenes import Yard
from tests.stack.wires import Board
from tines.core import wire
from tines.core.transport import Received


class Deaf(Board):
    """It misses the first copy of each value in `misses`, and every copy of those in `never`."""

    misses, never = (), ()

    def hear(self, event):
        body = isinstance(event, Received) and getattr(wire.decode(event.frame, True), "observation", None)
        value = body and body.payload.decode(errors="replace")
        if value in self.misses:
            self.misses = set(self.misses) - {value}
        elif value not in self.never:
            super().hear(event)

    def values(self):
        return [value for _, value in self.inbox()]


def kept():
    yard = Yard(to="probe", boards={"probe": "rover"})
    return yard, Deaf(yard, "probe")


def test_a_board_gets_a_topic_in_order_over_a_wire_that_loses_and_urgent_mail_at_once():
    yard, board = kept()
    with yard:
        yard.write("one", "two", "three")
        yard.write("horn", urgent=True)
        yard.write("open", topic="door")
        board.misses = {"one"}
        yard.rover.plug(board)
        yard.bring("three", "two", "horn", "open")
        assert yard.marks() == {"horn": "delivered", "open": "delivered"} and "held back" in yard.why("two")
        yard.bring("one")
        yard.run(10_000)
        assert board.values() == ["horn", "open", "one", "two", "three"] and not board.misses
        assert set(yard.marks().values()) == {"delivered"} and len(yard.marks()) == 5


def test_a_wait_for_a_boards_mail_ends_by_the_same_rule_and_outlasts_a_restart():
    yard, board = kept()
    with yard:
        yard.write("lost", "two", lifetime_ms=20_000)
        yard.rover.plug(board)
        yard.bring("two")
        yard.restart()
        yard.run(9000)
        assert board.values() == []
        yard.run(2000)
        assert board.values() == ["two"]


def test_a_boards_mail_is_cancelled_only_if_it_never_went_on_the_wire():
    yard, board = kept()
    with yard:
        yard.write("tried", "queued", "last")
        board.never = {"tried"}
        yard.rover.plug(board)
        yard.bring("tried", "queued", "last")
        assert yard.marks() == {}
        yard.cancel("tried", "queued")
        board.never = ()
        assert yard.marks(10_000) == {"tried": "withdrawn", "queued": "cancelled", "last": "delivered"}
        assert board.values() == ["last"]


def test_mail_that_expired_on_the_wire_is_not_said_to_have_been_cancelled():
    yard, board = kept()
    with yard:
        yard.write("tried", lifetime_ms=3000)
        board.never = {"tried"}
        yard.rover.plug(board)
        yard.bring("tried")
        yard.run(4000)
        yard.cancel("tried")
        assert yard.marks() == {}


@pytest.mark.parametrize("how", ["cancel", "restart and cancel", "replace"])
def test_nor_is_it_when_a_copy_comes_again_whose_carrier_could_not_count_its_age(how):
    yard, board = kept()
    with yard:
        yard.write("lost", "one", lifetime_ms=4000)
        board.never = {"one"}
        yard.rover.plug(board)
        yard.bring("one")
        yard.write("two", replace=True)
        yard.run(5000)
        yard.rover.unplug(board)
        yard.restart("cut_power")  # Or it could tell by the stamp that the copy is stale.
        if how == "replace":
            yard.bring("two")
        yard.say(*yard.parts["one"])
        if how == "restart and cancel":
            yard.restart()
        if how != "replace":
            yard.cancel("one")
        assert yard.marks()["one"] == "withdrawn"


def test_a_keepers_own_mail_to_its_board_keeps_its_order_too():
    yard, board = kept()
    with yard:
        board.misses = {"start"}
        yard.rover.plug(board)
        yard.run(1000)
        for value in "start", "stop":
            yard.rover.send("probe", "pump", value)
        yard.rover.call("send", to="probe", topic="pump", value="horn", lifetime_ms=60_000, urgent=True)
        yard.run(10_000)
        assert board.values() == ["horn", "start", "stop"] and not board.misses
