"""The frames of docs/blocks.md, which are feature 5. This codec also reads and writes every other tag."""

from enum import IntEnum
from typing import NamedTuple

from . import spread_wire
from .blocks import BLOCK, MAX_BLOCKS, MAX_SIZE
from .rules import varint
from .wire import MAX_FRAME, Reader, header, listed, require, sized

FILES = 5
URGENT, WITHDRAWN = 1, 2  # a Waybill's flags
Runs = list[tuple[int, int]]  # each a skip and a count


class Standing(IntEnum):
    """What a Progress says of a file."""

    NO = 0
    MANIFEST = 1
    LATER = 2
    TAKING = 3
    KEPT = 4
    WHOLE = 5


class Waybill(NamedTuple):
    """Tag 20: do you want this file?"""

    id: bytes
    file: bytes
    to: bytes
    by: bytes
    size: int
    flags: int
    wait: int
    arrived: int


class Progress(NamedTuple):
    """Tag 21: how I stand with it."""

    id: bytes
    serial: int
    standing: int
    wait: int
    held: int
    next: int
    arrived: int


class Manifest(NamedTuple):
    """Tag 22: a piece of an encoded manifest."""

    id: bytes
    length: int
    offset: int
    data: bytes


class Holds(NamedTuple):
    """Tag 23: I also have these blocks."""

    file: bytes
    start: int
    runs: Runs


class Want(NamedTuple):
    """Tag 24: also send me these."""

    file: bytes
    runs: Runs


class Lacks(NamedTuple):
    """Tag 25: I cannot send these after all."""

    file: bytes
    runs: Runs


class Piece(NamedTuple):
    """Tag 26: some bytes of a block."""

    file: bytes
    block: int
    offset: int
    data: bytes


Frame = Waybill | Progress | Manifest | Holds | Want | Lacks | Piece
AnyFrame = Frame | spread_wire.AnyFrame


def ranges(runs: Runs) -> list[range]:
    """The blocks that they list."""
    found, end = [], 0
    for skip, count in runs:
        found.append(range(end + skip, end + skip + count))
        end += skip + count
    return found


def encode(sender: bytes, frame: AnyFrame) -> bytes:
    """The bytes of a frame of any tag."""

    def numbers(*values: int) -> bytes:
        return b"".join(map(varint, values))

    def runs(items: Runs) -> bytes:
        return listed([numbers(*run) for run in items])

    f = frame
    if isinstance(f, Waybill):
        names = f.id + f.file + f.to + f.by
        return header(20, sender) + names + varint(f.size) + bytes([f.flags, f.wait]) + varint(f.arrived)
    if isinstance(f, Progress):
        counts = numbers(f.held, f.next, f.arrived)
        return header(21, sender) + f.id + varint(f.serial) + bytes([f.standing, f.wait]) + counts
    if isinstance(f, Manifest):
        return header(22, sender) + f.id + numbers(f.length, f.offset) + sized(f.data)
    if isinstance(f, Holds):
        return header(23, sender) + f.file + varint(f.start) + runs(f.runs)
    if isinstance(f, Want):
        return header(24, sender) + f.file + runs(f.runs)
    if isinstance(f, Lacks):
        return header(25, sender) + f.file + runs(f.runs)
    if isinstance(f, Piece):
        return header(26, sender) + f.file + numbers(f.block, f.offset) + f.data
    return spread_wire.encode(sender, f)


def fields(r: Reader, tag: int) -> AnyFrame:
    """Read a frame of any tag; give this to `wire.decode`."""

    def up_to(most: int) -> int:
        value = r.u8()
        require(value <= most)
        return value

    def block() -> int:
        return r.number(0, MAX_BLOCKS)

    def runs() -> Runs:
        items = r.listed(64, lambda: (r.number(), r.number(1)))
        require(ranges(items)[-1].stop <= MAX_BLOCKS)
        return items

    if tag == 20:
        names = r.raw(16), r.raw(16), r.raw(4), r.raw(4)
        return Waybill(*names, r.number(0, MAX_SIZE), up_to(3), r.u8(), block())
    if tag == 21:
        return Progress(r.raw(16), r.number(), up_to(max(Standing)), r.u8(), block(), block(), block())
    if tag == 22:
        manifest = Manifest(r.raw(16), r.number(1, 1500), r.number(), r.sized(1, MAX_FRAME))
        require(manifest.offset + len(manifest.data) <= manifest.length)
        return manifest
    if tag == 23:
        return Holds(r.raw(16), block(), runs())
    if tag == 24:
        return Want(r.raw(16), runs())
    if tag == 25:
        return Lacks(r.raw(16), runs())
    if tag == 26:
        piece = Piece(r.raw(16), block(), r.number(), r.raw(len(r.data)))
        require(0 < len(piece.data) <= BLOCK - piece.offset)
        return piece
    return spread_wire.fields(r, tag)
