"""The contents of one packet: perhaps an ack, and then pieces of frames."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from tines.core.codec import WireError, read_varint, sized, varint
from tines.core.consts import MAX_FRAME

FLAGS_BYTES = 1
FRAME_NUMBERS = 1 << 18
MOST_ACKED = 1024
CLOCK_WRAP = 1 << 16
HELD_UNIT_MS, MOST_HELD = 64, 0xFFFF

_HAS_ACK, _WANTS_ACK, _WANTS_ACK_NOW = 1, 2, 4
_HEAD, _FIELD = struct.Struct("<I"), struct.Struct("<H")
_HEAD_BYTES, _FIELD_BYTES = _HEAD.size, _FIELD.size
_LENGTH, _HAS_OFFSET, _HAS_HELD, _HAS_MORE, _NUMBER_SHIFT = (1 << 11) - 1, 1 << 11, 1 << 12, 1 << 13, 14


class Ack(NamedTuple):
    """Bit `n` of `earlier` is set if packet `newest - 1 - n` has come."""

    newest: int
    clock: int  # When that came, in milliseconds on its receiver's clock, modulo `CLOCK_WRAP`.
    delay_ms: int
    earlier: int

    def covers(self, number: int) -> bool:
        """Whether it says that this packet, which is not above `newest`, has come."""
        return number == self.newest or bool(self.earlier >> (self.newest - 1 - number) & 1)

    def encode(self) -> bytes:
        """As it stands in a bundle."""
        bits = self.earlier.to_bytes((self.earlier.bit_length() + 7) // 8, "little")
        return varint(self.newest) + _FIELD.pack(self.clock) + varint(self.delay_ms) + sized(bits)


class Piece(NamedTuple):
    """All of a frame, or a part."""

    frame: int
    offset: int
    data: bytes
    has_more: bool
    held: int = 0  # Since the frame was taken, in `HELD_UNIT_MS`.

    @property
    def head_bytes(self) -> int:
        """What it takes beyond its data."""
        return _HEAD_BYTES + (_FIELD_BYTES if self.offset else 0) + (_FIELD_BYTES if self.held else 0)


class Bundle(NamedTuple):
    """One that wants an ack is tracked by its sender, and counts as lost if it gets none."""

    ack: Ack | None
    wants_ack: bool
    wants_ack_now: bool
    pieces: list[Piece]


def encode(ack: bytes, pieces: Iterable[Piece], wants_ack: bool, wants_ack_now: bool) -> bytes:
    """`ack` is encoded already, or empty. Zeros may be added to the result, as padding."""
    flags = _HAS_ACK * bool(ack) | _WANTS_ACK * wants_ack | _WANTS_ACK_NOW * wants_ack_now
    parts = [bytes((flags,)), ack]
    for frame, offset, data, has_more, held in pieces:
        marks = _HAS_OFFSET * bool(offset) | _HAS_HELD * bool(held) | _HAS_MORE * has_more
        parts.append(_HEAD.pack(len(data) + 1 | marks | frame % FRAME_NUMBERS << _NUMBER_SHIFT))
        if offset:
            parts.append(_FIELD.pack(offset))
        if held:
            parts.append(_FIELD.pack(held))
        parts.append(data)
    return b"".join(parts)


def decode(contents: bytes) -> Bundle:
    """Raises `WireError`, and nothing else."""
    try:
        return _decode(contents)
    except (IndexError, struct.error):
        raise WireError("the bundle ends too soon") from None


def _decode(contents: bytes) -> Bundle:
    flags, ack, at = contents[0], None, FLAGS_BYTES
    if flags & _HAS_ACK:
        newest, at = read_varint(contents, at)
        clock = _FIELD.unpack_from(contents, at)[0]
        delay_ms, at = read_varint(contents, at + _FIELD_BYTES)
        length, at = read_varint(contents, at, MOST_ACKED // 8)
        ack = Ack(newest, clock, delay_ms, int.from_bytes(contents[at : at + length], "little"))
        at += length
    pieces = []
    while at + _HEAD_BYTES <= len(contents) and (head := _HEAD.unpack_from(contents, at)[0]) & _LENGTH:
        at, offset, held, length = at + _HEAD_BYTES, 0, 0, (head & _LENGTH) - 1
        if head & _HAS_OFFSET:
            at, offset = at + _FIELD_BYTES, _FIELD.unpack_from(contents, at)[0]
        if head & _HAS_HELD:
            at, held = at + _FIELD_BYTES, _FIELD.unpack_from(contents, at)[0]
        if offset + length > MAX_FRAME:
            raise WireError("a piece lies beyond the longest frame")
        data = contents[at : at + length]
        pieces.append(Piece(head >> _NUMBER_SHIFT, offset, data, bool(head & _HAS_MORE), held))
        at += length
    if at > len(contents):
        raise WireError("the bundle ends too soon")
    return Bundle(ack, bool(flags & _WANTS_ACK), bool(flags & _WANTS_ACK_NOW), pieces)
