"""The packets of docs/radio-format.md: greetings, records, and what records hold."""

import struct
from hmac import compare_digest, digest
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from tines.core.codec import Reader, WireError, varint
from tines.links.sealed.envelope import Rejected

HELLO, OPEN, ACCEPT, RECORD, BYE, BROADCAST = range(1, 7)
KIND, MORE, OVER = 0x3F, 0x40, 0x80
NAMED, LEAF, LISTENS, ALONE = 1, 2, 4, 8

LABEL_BYTES = 2
LABEL = slice(1, 1 + LABEL_BYTES)
RECORD_BYTES = 20
"""What a record adds to its contents."""
ACK_BYTES = 2
CHUNK_BYTES = 4
"""What a chunk adds to its data, if it has been held for less than a day and a half."""
HELD_UNIT_MS = 64

_GREETING = struct.Struct("<BBIIIB")
_MAC_BYTES = 8
_HEAD_BYTES = 4
_NONCE = struct.Struct("<4xQ")


def prologue(initiator: int, responder: int) -> bytes:
    """Binds a handshake to the radio, and to two running instances."""
    return b"tines radio\1" + struct.pack("<II", initiator, responder)


class Greeting(NamedTuple):
    """A packet outside any session."""

    kind: int
    flags: int
    sender: int
    to: int
    nonce: int
    attempt: int = 0
    body: bytes = b""


class GreetingKey:
    """What the fleet key lets a member make and recognise without a session."""

    def __init__(self, fleet_key: bytes) -> None:
        self._key = digest(fleet_key, b"tines radio", "sha256")

    def write(self, greeting: Greeting) -> bytes:
        """The packet for a greeting."""
        first = greeting.kind | (0 if greeting.kind == HELLO else OVER)
        signed = _GREETING.pack(first, *greeting[1:-1]) + greeting.body
        return signed + self._mac(signed)

    def made(self, packet: bytes) -> bool:
        """Whether it is a greeting of this fleet's."""
        signed, mac = packet[:-_MAC_BYTES], packet[-_MAC_BYTES:]
        return len(signed) >= _GREETING.size and compare_digest(mac, self._mac(signed))

    def read(self, packet: bytes) -> Greeting:
        """The greeting in a packet, or `Rejected`."""
        if not self.made(packet):
            raise Rejected("stranger")
        signed = packet[:-_MAC_BYTES]
        greeting = Greeting._make(
            (packet[0] & KIND, *_GREETING.unpack_from(signed)[1:], signed[_GREETING.size :])
        )
        if greeting.sender == 0 or (greeting.kind == HELLO and (greeting.to or greeting.body)):
            raise Rejected("version")
        return greeting

    def _mac(self, signed: bytes) -> bytes:
        return digest(self._key, signed, "sha256")[:_MAC_BYTES]


class RecordKey:
    """One direction's key. It either seals records or opens them, each number once and in rising order."""

    def __init__(self, key: bytes, label: bytes, number: int = 0) -> None:
        self.key, self.label, self.number = key, label, number
        self._cipher = ChaCha20Poly1305(key)

    def seal(self, first: int, contents: bytes) -> bytes:
        """The next record."""
        head = bytes((first, *self.label, self.number % 256))
        sealed = self._cipher.encrypt(_NONCE.pack(self.number), contents, head)
        self.number += 1
        return head + sealed

    def open(self, packet: bytes) -> bytes | None:
        """The contents of a record of at least `RECORD_BYTES`, if it is this key's and new."""
        number = self.number + (packet[_HEAD_BYTES - 1] - self.number) % 256
        try:
            contents = self._cipher.decrypt(_NONCE.pack(number), packet[_HEAD_BYTES:], packet[:_HEAD_BYTES])
        except (InvalidTag, struct.error):  # A peer may have given a number that is about to overflow.
            return None
        self.number = number + 1
        return contents


class Ack(NamedTuple):
    """The first chunk that is lacking, modulo 256, and a bit for each of the next eight that is not."""

    next: int
    have: int


class Chunk(NamedTuple):
    """A piece of a stream."""

    number: int
    held_ms: int
    data: bytes

    def to_bytes(self) -> bytes:
        """As it ends a record."""
        return bytes((self.number % 256,)) + varint(self.held_ms // HELD_UNIT_MS) + self.data


def write_record(ack: Ack, chunk: Chunk | None) -> bytes:
    """The contents of a Record."""
    return bytes(ack) + (chunk.to_bytes() if chunk else b"")


def read_record(contents: bytes) -> tuple[Ack, Chunk | None]:
    """Raises `WireError`."""
    reader = Reader(contents)
    return Ack(*reader.raw(ACK_BYTES)), _read_chunk(reader.rest())


def read_bye(contents: bytes) -> Ack | None:
    """Raises `WireError`."""
    if len(contents) not in (0, ACK_BYTES):
        raise WireError("a Bye holds an ack at most")
    return Ack(*contents) if contents else None


def write_broadcast(acks: list[tuple[bytes, Ack]], chunk: Chunk | None) -> bytes:
    """The contents of a Broadcast."""
    listed = b"".join(label + bytes(ack) for label, ack in acks)
    return bytes((len(acks),)) + listed + (chunk.to_bytes() if chunk else b"")


def read_broadcast(contents: bytes) -> tuple[list[tuple[bytes, Ack]], Chunk | None]:
    """Raises `WireError`."""
    reader = Reader(contents)
    acks = [(reader.raw(LABEL_BYTES), Ack(*reader.raw(ACK_BYTES))) for _ in range(reader.byte())]
    return acks, _read_chunk(reader.rest())


def _read_chunk(rest: bytes) -> Chunk | None:
    if not rest:
        return None
    reader = Reader(rest)
    chunk = Chunk(reader.byte(), reader.number() * HELD_UNIT_MS, reader.rest())
    if not chunk.data:
        raise WireError("a chunk is empty")
    return chunk
