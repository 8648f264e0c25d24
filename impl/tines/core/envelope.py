"""What carriers can read of private mail, and how a sealed letter is cut in two and joined again."""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from .ages import U32_MAX
from .codec import Reader, WireError, varint
from .consts import ID_BYTES, MAX_PAYLOAD
from .observation import NodeId, Observation, ObservationId

TOPIC = b"$tines/m"
STREAM_BYTES = 8
URGENT = 1
"""The bit of a label's flags."""
_VERSION = 1


class Part(IntEnum):
    """The parts that this release knows."""

    WHOLE = 0
    HEAD = 1
    TAIL = 2
    RECEIPT = 3
    CANCEL = 4
    FILE = 5


MESSAGE_PARTS = frozenset((Part.WHOLE, Part.HEAD, Part.TAIL, Part.FILE))
"""Those that slips cover."""
_MANIFEST = bytes((_VERSION, Part.FILE))


class Label(NamedTuple):
    """It is the same on both parts of a message."""

    flags: int
    stream: bytes
    number: int
    key: int
    """The serial of the recipient's entry."""

    def to_bytes(self) -> bytes:
        """Its encoding."""
        return bytes((self.flags,)) + self.stream + varint(self.number) + varint(self.key)


class Envelope(NamedTuple):
    """The payload of one observation."""

    part: int
    label: Label
    rest: bytes

    def to_bytes(self) -> bytes:
        """Its encoding."""
        return bytes((_VERSION, self.part)) + self.label.to_bytes() + self.rest

    @property
    def tail_id(self) -> ObservationId:
        """Of a head."""
        return self.rest[:ID_BYTES]


def is_envelope(obs: Observation) -> bool:
    """Whatever its payload."""
    return obs.topic == TOPIC and obs.dest is not None


def is_manifest(obs: Observation) -> bool:
    """Whatever follows its part."""
    return obs.payload.startswith(_MANIFEST) and is_envelope(obs)


def envelope_of(obs: Observation) -> Envelope | None:
    """None unless it is an envelope of this version with a whole label. Its part may be any."""
    return _read(obs.payload) if is_envelope(obs) else None


@lru_cache(maxsize=16)  # Each part of a robot that a message passes asks again.
def _read(payload: bytes) -> Envelope | None:
    reader = Reader(payload)
    try:
        if reader.byte() != _VERSION:
            return None
        part = reader.byte()
        label = Label(reader.byte(), reader.raw(STREAM_BYTES), reader.number(), reader.number(U32_MAX))
    except WireError:
        return None
    return Envelope(part, label, reader.rest())


def info(observer: NodeId, to: NodeId, label: Label) -> bytes:
    """What a sealed letter is bound to."""
    return b"".join((b"tines\1", observer, to, label.to_bytes()))


def cut(label: Label, sealed: bytes) -> tuple[bytes, bytes]:
    """What goes in a head after its tail's id, and what goes in that tail: nothing, if it fits whole."""
    room = MAX_PAYLOAD - 2 - len(label.to_bytes())
    end = len(sealed) if len(sealed) <= room else room - ID_BYTES
    return sealed[:end], sealed[end:]


def are_a_pair(head: Observation, tail: Observation) -> bool:
    """Whether they are the two parts of one message."""
    first, last = envelope_of(head), envelope_of(tail)
    return (
        first is not None
        and last is not None
        and (first.part, last.part, first.tail_id) == (Part.HEAD, Part.TAIL, tail.id)
        and (head.observer, head.dest, first.label) == (tail.observer, tail.dest, last.label)
    )
