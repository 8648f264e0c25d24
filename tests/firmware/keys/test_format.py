"""A board that is built with an identity of version 1 goes on starting. The fixture is never made again."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.firmware.keys.board import NOON, Peer
from tines import Observation

pytestmark = pytest.mark.system


def test_an_identity_of_version_1_gives_the_board_its_keys_and_its_roster(board):
    lines = Path(__file__).with_name("identity-1.txt").read_text().splitlines()
    kept = {name: bytes.fromhex(data) for name, data in map(str.split, lines)}
    board.flash(SimpleNamespace(node_id=kept["id"]), kept["identity"]).boot()
    (base := Peer(board, kept["base"])).tell_time(NOON)
    base.give(*(Observation.from_bytes(kept[name]) for name in ("by_base", "by_the_removed")))
    assert (board.beliefs(), board.events()) == ({"door": "open"}, ["removed"])
