"""The frames of feature 5. They are apart from the others, so a robot that sees no file never loads them."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice

from ..backports import Self
from ..codec import Reader, WireError, sized, varint
from ..consts import ID_BYTES, MAX_FRAME, WIRE_VERSION
from ..observation import NodeId, ObservationId
from ..wire import HEADER, MARK, Frame, decode_among
from .runs import Run, mask_in, runs_of
from .tree import BLOCK, FILE_ID, MAX_BLOCKS, MAX_FILE, FileId

MAX_RUNS = 64
_NUMBER_BYTES = len(varint(MAX_BLOCKS))
PIECE_HEAD = HEADER + FILE_ID + _NUMBER_BYTES + len(varint(BLOCK - 1))
"""The most that a Piece takes besides its data."""
MANIFEST_HEAD = HEADER + ID_BYTES + 3 * len(varint(MAX_FRAME))
_RUNS_HEAD = HEADER + FILE_ID + _NUMBER_BYTES + 1


class Standing(IntEnum):
    """Where a robot stands with a file that it was offered."""

    NO = 0
    MANIFEST = 1
    LATER = 2
    TAKING = 3
    KEPT = 4
    WHOLE = 5


@dataclass(slots=True)
class Waybill(Frame):
    id: ObservationId
    file: FileId
    to: bytes
    by: bytes
    size: int
    is_urgent: bool
    is_withdrawn: bool
    wait: int
    arrived: int
    TAG = 20

    def body(self) -> bytes:
        names = self.id + self.file + self.to + self.by
        flags = self.is_urgent | self.is_withdrawn << 1
        return names + varint(self.size) + bytes((flags, self.wait)) + varint(self.arrived)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        names = reader.raw(ID_BYTES), reader.raw(FILE_ID), reader.raw(MARK), reader.raw(MARK)
        size, flags, wait = reader.number(MAX_FILE), reader.number(3), reader.byte()
        return cls(sender, *names, size, bool(flags & 1), bool(flags & 2), wait, reader.number(MAX_BLOCKS))


@dataclass(slots=True)
class Progress(Frame):
    id: ObservationId
    serial: int
    standing: Standing
    wait: int
    held: int
    next: int
    arrived: int
    TAG = 21

    def body(self) -> bytes:
        counts = b"".join(map(varint, (self.held, self.next, self.arrived)))
        return self.id + varint(self.serial) + bytes((self.standing, self.wait)) + counts

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        id, serial = reader.raw(ID_BYTES), reader.number()
        standing, wait = Standing(reader.number(Standing.WHOLE)), reader.byte()
        return cls(sender, id, serial, standing, wait, *(reader.number(MAX_BLOCKS) for _ in range(3)))


@dataclass(slots=True)
class Manifest(Frame):
    id: ObservationId
    length: int
    offset: int
    data: bytes
    TAG = 22

    def body(self) -> bytes:
        return self.id + varint(self.length) + varint(self.offset) + sized(self.data)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        id, length = reader.raw(ID_BYTES), reader.count(MAX_FRAME)
        offset = reader.number(length)
        return cls(sender, id, length, offset, reader.raw(reader.count(length - offset)))


@dataclass(slots=True)
class Holds(Frame):
    file: FileId
    start: int
    runs: tuple[Run, ...]
    TAG = 23

    def body(self) -> bytes:
        return self.file + varint(self.start) + _runs(self.runs)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        return cls(sender, reader.raw(FILE_ID), reader.number(MAX_BLOCKS), _read_runs(reader))


@dataclass(slots=True)
class _Blocks(Frame):
    file: FileId
    runs: tuple[Run, ...]

    def body(self) -> bytes:
        return self.file + _runs(self.runs)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        return cls(sender, reader.raw(FILE_ID), _read_runs(reader))


@dataclass(slots=True)
class Want(_Blocks):
    TAG = 24


@dataclass(slots=True)
class Lacks(_Blocks):
    TAG = 25


@dataclass(slots=True)
class Piece(Frame):
    file: FileId
    block: int
    offset: int
    data: bytes
    TAG = 26

    def body(self) -> bytes:
        return b"".join((self.file, varint(self.block), varint(self.offset), self.data))

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        piece = cls(sender, reader.raw(FILE_ID), reader.number(MAX_BLOCKS), reader.number(), reader.rest())
        if not 0 < len(piece.data) <= BLOCK - piece.offset:
            raise WireError("a piece is empty, or ends past its block")
        return piece


_KINDS: tuple[type[Frame], ...] = (Waybill, Progress, Manifest, Holds, Want, Lacks, Piece)
_KIND_OF = {kind.TAG: kind for kind in _KINDS}


def encode(frame: Frame) -> bytes:
    return b"".join((bytes((WIRE_VERSION, frame.TAG)), frame.sender, frame.body()))


def decode(data: bytes) -> Frame:
    """Raises `WireError`, and nothing else."""
    return decode_among(_KIND_OF, data)


def in_frames(blocks: int, mtu: int) -> Iterator[tuple[Run, ...]]:
    """A set of blocks as the runs of as many frames as it takes."""
    most = min(MAX_RUNS, (mtu - _RUNS_HEAD) // (2 * _NUMBER_BYTES))
    while blocks:
        yield (runs := tuple(islice(runs_of(blocks), most)))
        blocks ^= mask_in(runs)


def _runs(runs: tuple[Run, ...]) -> bytes:
    return varint(len(runs)) + b"".join(varint(skip) + varint(count) for skip, count in runs)


def _read_runs(reader: Reader) -> tuple[Run, ...]:
    runs = tuple((reader.number(), reader.count(MAX_BLOCKS)) for _ in range(reader.count(MAX_RUNS)))
    if sum(map(sum, runs)) > MAX_BLOCKS:
        raise WireError("a run ends past the last block of any file")
    return runs
