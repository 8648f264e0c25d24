"""A board with keys on the wire of a real robot, on the test bench."""

import re
from functools import partial

import pytest

from tests.firmware.keys.board import HOUR, MINUTE, SECOND, Text, Wire
from tests.stack.fleet import Fleet
from tines.core.wire import Frag, Obs, Pack, decode

pytestmark = pytest.mark.system

ALL_DONE = 1


@pytest.fixture
def fleet():
    with Fleet("base", "rover", boards={}, synchronised=True) as fleet:
        fleet.connect()
        yield fleet


def wired(fleet, board):
    board.flash(fleet.add_keyed_board("probe"))
    fleet["base"].join()
    return Wire(fleet, board, fleet["base"])


def wake(wire, work=lambda: None, **options):
    wire.wake(**options)
    work()
    wire.plug()
    assert wire.run_until_it_can_sleep() == ALL_DONE


def warnings(fleet):
    lines = (text for robot in fleet for text in robot.machine.journal.lines)
    return [text for text in lines if not re.match(r"met |lost |\w+ (is up|comes for a moment)", text)]


def test_facts_cross_both_ways_signed_and_in_one_order(fleet, board):
    wire, rover = wired(fleet, board), fleet["rover"]
    rover.put("door", "open"), rover.put("gate", "open")
    wire.wake().put("soil", "dry")
    wire.plug()
    wire.run(5 * SECOND)
    (soil,) = rover.pages("get", prefix="soil")
    assert (soil["observer"], soil["vouched_by"]) == ("probe", "probe")
    assert board.beliefs() == {"door": "open", "gate": "open", "soil": "dry"}

    board.put("door", "shut"), board.call("delete", board.now, Text("gate"))
    rover.call("delete", topic="soil")
    wire.run(5 * SECOND)
    assert board.beliefs() == rover.get() == {"door": "shut"}
    wire.heard.clear()
    wire.run(5 * MINUTE)
    assert {type(decode(frame)).__name__ for frame in wire.heard} <= {"Digest", "Ack"} and not warnings(fleet)


@pytest.mark.parametrize("is_told", [True, False], ids=["told", "not told"])
def test_each_wakes_reading_beats_what_a_robot_wrote_during_the_sleep(fleet, board, is_told):
    wire, rover = wired(fleet, board), fleet["rover"]
    for number in range(5):
        wake(
            wire,
            partial(board.put, "valve", f"probe {number}"),
            slept_ms=HOUR if is_told else None,
            take_facts=False,
        )
        assert board.now < SECOND
        wire.sleep(HOUR - MINUTE)
        assert rover.get() == {"valve": f"probe {number}"}
        rover.put("valve", "rover")
        fleet.run(MINUTE)
    assert not warnings(fleet)


def test_word_of_a_removal_reaches_a_board_that_wants_no_facts_and_comes_only_once(fleet, board):
    wire = wired(fleet, board)
    fleet.add("scout"), fleet.remove("rover"), fleet["base"].join()
    wake(wire, take_facts=False)
    assert [board.member(name) for name in ("scout", "rover")] == ["ok", "removed"]
    wire.sleep(MINUTE), wire.heard.clear()
    wake(wire, take_facts=False)
    assert not any(isinstance(decode(frame), Obs | Frag | Pack) for frame in wire.heard)


def test_a_removed_board_is_heard_no_more(fleet, board):
    wire = wired(fleet, board)
    wake(wire, lambda: board.put("soil", "dry"))
    wire.sleep(MINUTE)
    fleet.remove("probe"), fleet["base"].join()
    wire.wake().put("soil", "wet")
    wire.plug()
    wire.run(MINUTE)
    assert fleet["base"].get() == {"soil": "dry"}
