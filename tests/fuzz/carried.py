"""Any bytes as a part of a carried folder, which a member has rightly signed and encrypted."""

from contextlib import suppress
from functools import cache

from tests.carry.sticks import FatStick, carry, sites
from tines import WireError
from tines.carry import blocks, format
from tines.carry.robot import Robot
from tines.carry.stick import Stick
from tines.robot.carry import records

_NAME = "0" * 20 + format.INDEX
_PARSERS = 5


@cache
def _fleet():
    return sites()


def check(data):
    """A parser raises only `WireError`, and writes back what it read. A robot raises nothing."""
    choice, text = data[0] if data else 0, data[1:]
    if choice < _PARSERS:
        with suppress(WireError, format.LaterVersion):
            (_head, _body, _items, _holdings, _blocks)[choice](text)
    elif choice < _PARSERS + len(format.Kind):
        _parcel(format.Kind(choice - _PARSERS), text)


def _head(text):
    marks = format.Marks(bytes(32))
    head, rest = marks.read_index(_NAME, marks.checked(_NAME, text))
    assert head.to_bytes() + rest == text


def _body(text):
    head = format.Head(bytes(16), [], [_NAME], [])
    assert format.read_signed(head, bytes(64) + text).body.to_bytes() == text


def _items(text):
    assert records.pack(records.unpack(text)) == text


def _holdings(text):
    assert blocks.read_holdings(blocks.pack_holdings(read := blocks.read_holdings(text))) == read


def _blocks(text):
    assert blocks.read_blocks(blocks.pack_blocks(read := blocks.read_blocks(text))) == read


def _parcel(kind, text):
    base, rover = _fleet()
    robot, folder = Robot(lambda requests: base.ask(*requests)), FatStick()
    about, text = (text[:19], text[19:]) if kind is format.Kind.BLOCKS else (b"", text)
    stick = Stick(folder, robot)
    stick.add(kind, text, robot.origin(), about)
    stick.commit()
    assert not carry(rover, folder)["distrusted"]
    assert not carry(base, folder)["damaged"]
