"""What only the recipient can read. Its encoding is also what a store keeps as a message's annex."""

from typing import NamedTuple

from tines.core.codec import Reader, WireError, sized, varint
from tines.core.consts import MAX_PAYLOAD, MAX_TOPIC
from tines.core.envelope import STREAM_BYTES

REPLACES = 1
"""The bit of a letter's flags."""
_VALUE = 0
_BLOCK = 16


class Follows(NamedTuple):
    """The message before this one on its topic."""

    stream: bytes
    number: int
    life_ms: int


class Letter(NamedTuple):
    """One message, as its recipient reads it."""

    topic: bytes
    value: bytes
    flags: int = 0
    follows: Follows | None = None

    def to_bytes(self) -> bytes:
        """With its padding."""
        before = self.follows
        follows = b"\1" + before.stream + varint(before.number) + varint(before.life_ms) if before else b"\0"
        text = b"".join((bytes((_VALUE, self.flags)), follows, sized(self.topic), sized(self.value)))
        return text + bytes(-len(text) % _BLOCK)


def read_letter(text: bytes) -> Letter:
    """Undo `Letter.to_bytes`, or raise `WireError`."""
    reader = Reader(text)
    if reader.byte() != _VALUE:
        raise WireError("the letter is of an unknown kind")
    flags = reader.byte()
    follows = (
        Follows(reader.raw(STREAM_BYTES), reader.number(), reader.number()) if reader.present() else None
    )
    letter = Letter(reader.sized(MAX_TOPIC), reader.sized(MAX_PAYLOAD), flags, follows)
    padding = bytes(-reader.position % _BLOCK)
    if reader.rest() != padding:
        raise WireError("the letter's padding is wrong")
    return letter
