"""The vectors of tests/traces/identity, as far as they are about keys, records and signatures."""

import json
from dataclasses import replace

import pytest

from tests.firmware.keys.board import Text
from tests.traces.driver import FOLDER, octets, read, word
from tines.core.observation import Observation
from tines.robot.identity.keys import Keys
from tines.robot.identity.records import Kind, Record
from tines.robot.identity.roster import AUTHORITY
from tines.robot.invite import Fleet, Invite

pytestmark = pytest.mark.system


def cases(name):
    return json.loads((FOLDER / "identity" / f"{name}.json").read_text())


FLEET = Fleet(
    "",
    octets(cases("fleet")["id"]),
    bytes(32),
    1,
    (),
    authority=octets(cases("fleet")["authority_public_key"]),
)


def start(board, records=(), secret=b"s" * 32, name="the-board", fleet=FLEET):
    """As a member that no vector names."""
    own = Record(Kind.ROBOT, 1, name, Keys(secret).public)
    board.call("erase", 60_000)
    board.flash(Invite(name, replace(fleet, records=(own, *records)), secret)).boot()


def start_with_roster(board, number, is_flashed):
    records = [Record.from_bytes(octets(text)) for text in cases("rosters")[number]["in"]["records"]]
    start(board, records if is_flashed else ())
    for record in () if is_flashed else records:
        assert board.judge(record.fact(FLEET.node_id(AUTHORITY))) == "ok"


def test_keys_ids_and_signatures(board):
    for case in cases("keys"):
        start(board, secret=octets(case["in"]["secret"]))
        assert board.call("private")[1:] == [case["out"]["private"][use] for use in ("sign", "link", "mail")]
    for case in cases("ids"):
        if (name := case["in"]["name"]) != AUTHORITY:
            start(board, name=name, fleet=replace(FLEET, id=octets(case["in"]["fleet"])))
            assert board.call("member", Text(name.swapcase())) == ["ok", case["out"], name]
    by_observers = [case for case in cases("signatures") if case["in"]["version"] == 1]
    for case in by_observers:
        start(board, secret=octets(case["in"]["secret"]))
        body = board.call("sign", case["in"]["observation"])[1]
        assert case["out"]["observation"].endswith(body) and body.endswith(case["out"]["signature"])
    assert len(by_observers) > 3


def test_records(board):
    for case in cases("records"):
        start(board)
        before, record = board.run("notes"), case["out"]
        board.call("judge", case["in"]["fact"])
        members = [note for note in board.run("notes") if int(note[1]) >= 132 and note not in before]
        assert len(members) == (record is not None and record["kind"] != Kind.END), case["note"]
        if members:
            _, kind, serial, payload, _, heir = board.call("entry", FLEET.node_id(record["name"]))
            fact = Observation.from_bytes(octets(case["in"]["fact"]))
            expected = (
                (0, 0, "-", fact.seq)
                if record["kind"] == Kind.HEIR
                else (record["kind"], fact.seq, fact.payload.hex(), 0)
            )
            assert (int(kind), int(serial), payload, int(heir)) == expected, case["note"]


@pytest.mark.parametrize("is_flashed", [False, True], ids=["heard", "flashed"])
def test_rosters(board, is_flashed):
    for number, case in enumerate(cases("rosters")):
        start_with_roster(board, number, is_flashed)
        for name, entry in case["out"]["entries"].items():
            _, kind, serial, _, keeper, _ = board.call("entry", FLEET.node_id(name))
            keepers_name = case["out"]["keepers"].get(name)
            assert [int(kind), int(serial)] == entry, case["note"]
            assert keeper == word(keepers_name and FLEET.node_id(keepers_name)), case["note"]


@pytest.mark.parametrize("is_flashed", [False, True], ids=["heard", "flashed"])
def test_what_it_takes(board, is_flashed):
    """It keeps no board, and to it the upgrade has ended. So what a robot takes unsigned, it refuses."""
    verdicts = {"taken": {"ok"}, "unvouched": {"unsigned"}, "vouch": {"unsigned", "forged", "removed"}}
    state = None
    for case in cases("judge"):
        if state != case["in"]["roster"]:
            start_with_roster(board, state := case["in"]["roster"], is_flashed)
            board.call("flush", 0)
            writes = board.writes()
        verdict = case["out"]["verdict"]
        assert board.call("judge", case["in"]["observation"])[0] in verdicts.get(verdict, {verdict}), case[
            "note"
        ]
        if board.writes() != writes:  # Cases do not affect each other.
            state = None


def test_time_frames(board):
    steps = read(FOLDER / "time-bookmark.vectors")[1:]
    for _, command, expected in steps:
        times = [text.split(" ") for text in expected if text.startswith("time ")]
        assert board.run(*command.split(" ")) == times
    assert len(steps) > 20
