"""Feature 7, from docs/carry-format.md: what goes with the age of mail that has lain in a folder."""

from typing import NamedTuple

from . import file_wire, spread_wire
from .rules import varint
from .spread_wire import Spare, SpareFrag
from .wire import Frag, Observation, Reader, header, require

DOUBT = 7
UNTIMED = 1
Body = Observation | Frag | Spare | SpareFrag


class Doubt(NamedTuple):
    """How much older a copy may be than its age."""

    flags: int = 0
    ms: int = 0


class Doubted(NamedTuple):
    """Tag 28: a frame that gives the age of mail, and the doubt of that copy."""

    doubt: Doubt
    frame: Body


def gives_an_age(frame: object) -> bool:
    """Whether it may be the inner frame of a Doubted."""
    body = frame[0] if isinstance(frame, Spare | SpareFrag) else frame
    return body.place == 0 if isinstance(body, Frag) else isinstance(body, Observation) and bool(body.dest)


def read_doubt(r: Reader) -> Doubt:
    """Its two fields."""
    doubt = Doubt(r.u8(), r.number())
    require(doubt.flags <= UNTIMED)
    return doubt


def encode(sender: bytes, doubted: Doubted) -> bytes:
    """The bytes of the frame."""
    (flags, ms), inner = doubted.doubt, spread_wire.encode(sender, doubted.frame)
    return header(28, sender) + bytes([flags]) + varint(ms) + inner[1:2] + inner[18:]


def fields(r: Reader, tag: int) -> Doubted | file_wire.AnyFrame:
    """Read a frame of any tag; give this to `wire.decode`."""
    if tag != 28:
        return file_wire.fields(r, tag)
    doubt, frame = read_doubt(r), spread_wire.fields(r, r.u8())
    require(gives_an_age(frame))
    assert isinstance(frame, Body)
    return Doubted(doubt, frame)


def read_manifest(data: bytes) -> tuple[Observation, Doubt]:
    """What the Manifest frames of one file add up to."""
    r = Reader(data)
    manifest = r.observation(r.raw(16)), read_doubt(r) if r.data else Doubt()
    require(not r.data)
    return manifest
