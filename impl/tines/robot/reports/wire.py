"""A report, and the body of the Word frame that carries it."""

from enum import IntEnum, IntFlag
from typing import NamedTuple

from tines.core.codec import Reader, WireError, sized, varint
from tines.core.observation import NodeId

TAG_BYTES = 6
LAST_SERIAL = (1 << 48) - 1
MOST_DISPUTED = 3
_FORMAT = 1
_LONGEST_BODY = 127
_LONGEST_VERSION = 32
_SIGNATURE_BYTES = 64
_OLDEST_S = (1 << 35) - 1


class Flags(IntFlag):
    LISTS = 1
    ASKS = 2
    ACKS = 4
    ALONE = 8


class Stand(IntEnum):
    """What a robot says beside the serial that it holds of a member."""

    HOLDS = 0
    FAR = 1
    NEAR = 2
    ASKS = 3


def tag_of(member: NodeId) -> bytes:
    """What a Word calls a member."""
    return member[:TAG_BYTES]


class Says(NamedTuple):
    """What a robot says of itself."""

    version: bytes
    warnings: int
    disputed: tuple[bytes, ...]
    """The tags of robots whose clocks it finds far ahead."""


class Report(NamedTuple):
    """`body` is kept as it came, since a later release may have added to it."""

    tag: bytes
    serial: int
    says: Says
    body: bytes
    signature: bytes

    @classmethod
    def unsigned(cls, member: NodeId, serial: int, says: Says) -> "Report":
        head = varint(serial) + varint(says.warnings) + sized(says.version)
        body = head + varint(len(says.disputed)) + b"".join(says.disputed)
        return cls(tag_of(member), serial, says, body, b"")

    @classmethod
    def read(cls, reader: Reader) -> "Report":
        tag, body = reader.raw(TAG_BYTES), reader.sized(_LONGEST_BODY)
        signature = reader.raw(_SIGNATURE_BYTES) if reader.present() else b""
        inner = Reader(body)
        serial, warnings, version = inner.number(LAST_SERIAL), inner.number(), inner.sized(_LONGEST_VERSION)
        disputed = tuple([inner.raw(TAG_BYTES) for _ in range(inner.number(MOST_DISPUTED))])
        return cls(tag, serial, Says(version, warnings, disputed), body, signature)

    def to_bytes(self) -> bytes:
        return self.tag + sized(self.body) + bytes((bool(self.signature),)) + self.signature

    def signed_bytes(self, member: NodeId) -> bytes:
        """No observation's start like this."""
        return b"tines report" + bytes((_FORMAT,)) + member + self.body


class Age(NamedTuple):
    """How long ago something was, at least."""

    ms: int
    doubt_ms: int | None = None
    """None if all of the time was counted. Otherwise what clocks that may be wrong add, which may be 0."""

    @property
    def likely_ms(self) -> int:
        return self.ms + (self.doubt_ms or 0)

    def plus(self, other: "Age") -> "Age":
        doubts = [doubt for doubt in (self.doubt_ms, other.doubt_ms) if doubt is not None]
        return Age(self.ms + other.ms, sum(doubts) if doubts else None)

    def to_bytes(self) -> bytes:
        doubt = 0 if self.doubt_ms is None else 1 + self.doubt_ms // 1000
        return varint(min(self.ms // 1000, _OLDEST_S)) + varint(min(doubt, _OLDEST_S))

    @classmethod
    def read(cls, reader: Reader) -> "Age":
        seconds, doubt = reader.number(_OLDEST_S), reader.number(_OLDEST_S)
        return cls(1000 * seconds, 1000 * (doubt - 1) if doubt else None)


class Line(NamedTuple):
    """Which report of a member a robot holds. A serial of 0 is none."""

    tag: bytes
    stand: Stand
    serial: int

    def to_bytes(self) -> bytes:
        return self.tag + varint(self.serial << 2 | self.stand)

    @classmethod
    def read(cls, reader: Reader) -> "Line":
        tag, number = reader.raw(TAG_BYTES), reader.number(LAST_SERIAL << 2 | 3)
        return cls(tag, Stand(number & 3), number >> 2)


class Word(NamedTuple):
    flags: int
    lines: list[Line]
    reports: list[tuple[Report, Age]]

    def to_bytes(self) -> bytes:
        lines = b"".join(line.to_bytes() for line in self.lines)
        reports = b"".join(report.to_bytes() + age.to_bytes() for report, age in self.reports)
        return bytes((_FORMAT << 4 | self.flags,)) + varint(len(self.lines)) + lines + reports

    @classmethod
    def from_bytes(cls, data: bytes) -> "Word":
        """Raises `WireError`, and nothing else."""
        reader = Reader(data)
        if (head := reader.byte()) >> 4 != _FORMAT:
            raise WireError("the word is of another format")
        lines, reports = [Line.read(reader) for _ in range(reader.number(len(data)))], []
        while reader.position < len(data):
            reports.append((Report.read(reader), Age.read(reader)))
        return cls(head & 15, lines, reports)
