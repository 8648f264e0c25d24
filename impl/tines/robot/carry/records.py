"""What a robot and the caller of `carry` hand each other. docs/carry-format.md specifies the encodings."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from enum import Enum, IntEnum
from typing import NamedTuple

from tines.common.errors import TinesError
from tines.core.codec import Reader, WireError, sized, varint
from tines.core.consts import MAX_FRAME
from tines.core.observation import Observation
from tines.robot.protocol import Message

MOST_AT_ONCE = 128
"""The most records in one request or reply."""
COUNTER_BYTES = 8
UNTIMED, RESTS, ARRIVED = 1, 2, 4
"""The bits of a record's flags."""


class Record(NamedTuple):
    """A fact, a message or a slip, as it lies in a folder."""

    obs: Observation
    flags: int = 0
    doubt_ms: int = 0
    """How much older than its age it is, if clocks that may be wrong are right."""

    def to_bytes(self) -> bytes:
        return bytes((self.flags,)) + varint(self.doubt_ms) + sized(self.obs.to_bytes())


def pack(records: Iterable[Record]) -> bytes:
    return b"".join(record.to_bytes() for record in records)


def unpack(data: bytes) -> list[Record]:
    """Raises `WireError`."""
    reader, records = Reader(data), []
    while reader.position < len(data):
        flags, doubt_ms = reader.byte(), reader.number()
        records.append(Record(Observation.from_bytes(reader.sized(MAX_FRAME)), flags, doubt_ms))
    return records


class Trust(IntEnum):
    """How good a wall clock is."""

    NONE = 0
    MAY_HAVE_STOPPED = 1
    REAL_TIME_CLOCK = 2
    NETWORK = 3


class Clock(NamedTuple):
    """What a robot's wall clock read."""

    trust: Trust = Trust.NONE
    wall_ms: int = 0

    def to_bytes(self) -> bytes:
        return bytes((self.trust,)) + varint(self.wall_ms)

    @classmethod
    def read(cls, reader: Reader) -> "Clock":
        return cls(Trust(reader.number(max(Trust))), reader.number())


class Result(str, Enum):
    """What a robot made of a record."""

    NEW = "new"
    UNTIMED = "untimed"
    """New mail for this robot, whose time in a folder nothing measured."""
    PASSED = "passed"
    """It has it, or has no use for it."""
    WITHHELD = "withheld"
    REFUSED = "refused"
    NO_ROOM = "no_room"


class Fate(str, Enum):
    """What is to become of a record in the folder."""

    STAYS = "stays"
    GOES = "goes"
    DROPPED = "dropped"
    """A fact that this robot does not keep. It goes unless whoever put it there keeps more."""
    RESTS = "rests"
    """A slip that is said to have arrived, and is to say so."""
    ARRIVED = "arrived"
    """The same, on the word of the robot that it is for."""


def to_text(data: bytes) -> str:
    return b64encode(data).decode()


def from_text(text: object, length: int | None = None) -> bytes:
    """Raises `WireError`."""
    try:
        data = b64decode(text, validate=True) if isinstance(text, str) else None
    except ValueError:
        data = None
    if data is None or length not in (None, len(data)):
        raise WireError("a field is not base64" + (f" of {length} bytes" if length else ""))
    return data


def read_number(request: Message, name: str) -> int:
    if type(number := request.get(name)) is not int or not 0 <= number < 2**64:
        raise TinesError("invalid", f'"{name}" must be a whole number from 0 to 2**64 - 1')
    return number


def read_list(request: Message, name: str) -> list[object]:
    if not isinstance(items := request.get(name), list) or len(items) > MOST_AT_ONCE:
        raise TinesError("invalid", f'"{name}" must be a list of at most {MOST_AT_ONCE}')
    return items
