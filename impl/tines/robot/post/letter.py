"""What only the recipient can read. Its encoding is also what a store keeps as a message's annex."""

from typing import NamedTuple

from tines.core.codec import Reader, WireError, sized, varint
from tines.core.consts import MAX_PAYLOAD, MAX_TOPIC
from tines.core.envelope import STREAM_BYTES

REPLACES = 1
"""The bit of a letter's flags."""
MAX_NAME = 255
_VALUE, _FILE = 0, 1
_KEY_BYTES = 32
_BLOCK = 16


class Follows(NamedTuple):
    """The message before this one on its topic."""

    stream: bytes
    number: int
    life_ms: int


class Attachment(NamedTuple):
    """What a manifest says of its file, besides its name."""

    size: int
    root: bytes
    key: bytes


class Letter(NamedTuple):
    """One message, as its recipient reads it."""

    topic: bytes
    value: bytes
    flags: int = 0
    follows: Follows | None = None
    key: bytes = b""
    """Of a file, whose name is the `value`."""

    def to_bytes(self) -> bytes:
        """With its padding."""
        before = self.follows
        follows = b"\1" + before.stream + varint(before.number) + varint(before.life_ms) if before else b"\0"
        start = bytes((_FILE if self.key else _VALUE, self.flags))
        text = b"".join((start, follows, sized(self.topic), sized(self.value), self.key))
        return text + bytes(-len(text) % _BLOCK)


def read_letter(text: bytes) -> Letter:
    """Undo `Letter.to_bytes`, or raise `WireError`."""
    reader = Reader(text)
    if (kind := reader.byte()) not in (_VALUE, _FILE):
        raise WireError("the letter is of an unknown kind")
    flags = reader.byte()
    follows = (
        Follows(reader.raw(STREAM_BYTES), reader.number(), reader.number()) if reader.present() else None
    )
    topic, value = reader.sized(MAX_TOPIC), reader.sized(MAX_NAME if kind == _FILE else MAX_PAYLOAD)
    letter = Letter(topic, value, flags, follows, reader.raw(_KEY_BYTES) if kind == _FILE else b"")
    padding = bytes(-reader.position % _BLOCK)
    if reader.rest() != padding:
        raise WireError("the letter's padding is wrong")
    return letter
