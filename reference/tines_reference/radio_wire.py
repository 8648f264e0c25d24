"""The radio's packets: greetings, records, and what records hold."""

import struct
from dataclasses import dataclass
from typing import NamedTuple

from . import noise
from .rules import Malformed, varint
from .wire import Reader, require

HELLO, OPEN, ACCEPT, RECORD, BYE, BROADCAST = range(1, 7)
KIND, MORE, OVER = 0x3F, 0x40, 0x80
NAMED, LEAF, BROADCASTS, ALONE = 1, 2, 4, 8
FIELDS = struct.Struct("<BBIIIB")
MAC_BYTES, SHORTEST_RECORD = 8, 20


class Dropped(Exception):
    """The packet is dropped, for the cause that is the argument."""


def drop_if(condition: object, cause: str) -> None:
    """One row of a table of causes."""
    if condition:
        raise Dropped(cause)


def kind_of(packet: bytes) -> int:
    """From 1 to 6."""
    drop_if(not HELLO <= packet[0] & KIND <= BROADCAST, "version")
    return packet[0] & KIND


def greeting_mac(fleet_key: bytes, signed: bytes) -> bytes:
    """What ends a greeting."""
    return noise.mac(noise.mac(fleet_key, b"tines radio"), signed)[:MAC_BYTES]


class Greeting(NamedTuple):
    """A Hello, an Open or an Accept."""

    first: int
    flags: int
    sender: int
    to: int
    nonce: int
    attempt: int = 0
    body: bytes = b""

    def encode(self, fleet_key: bytes) -> bytes:
        """Its packet."""
        signed = FIELDS.pack(*self[:-1]) + self.body
        return signed + greeting_mac(fleet_key, signed)


def read_greeting(fleet_key: bytes, packet: bytes) -> Greeting:
    """Applies the rows of the table that do not depend on who hears it."""
    signed, mac = packet[:-MAC_BYTES], packet[-MAC_BYTES:]
    drop_if(len(signed) < FIELDS.size or mac != greeting_mac(fleet_key, signed), "stranger")
    greeting = Greeting._make([*FIELDS.unpack_from(signed), signed[FIELDS.size :]])
    drop_if(greeting.sender == 0 or (kind_of(packet) == HELLO and (greeting.to or greeting.body)), "version")
    return greeting


def begin_handshake(fleet_key: bytes, named: int, initiator: int, responder: int) -> noise.Handshake:
    """The state before the Open between these instances."""
    return noise.begin(bool(named), fleet_key, b"tines radio\1" + struct.pack("<II", initiator, responder))


def number_for(lowest: int, byte: int) -> int:
    """The first number from `lowest` that fits this byte."""
    return lowest + (byte - lowest) % 256


@dataclass
class Key:
    """One end's view of one sender's records. `number` is the lowest that is not used up."""

    key: bytes
    label: bytes
    number: int = 0

    def seal(self, first: int, contents: bytes) -> bytes:
        """The next record."""
        head = bytes([first]) + self.label + bytes([self.number % 256])
        self.number += 1
        return head + noise.encrypt(self.key, self.number - 1, head, contents)

    def open(self, packet: bytes) -> bytes | None:
        """Its contents, if it opens."""
        number = number_for(self.number, packet[3])
        try:
            contents = noise.decrypt(self.key, number, packet[:4], packet[4:])
        except Malformed:
            return None
        self.number = number + 1
        return contents


def keys_of(handshake: noise.Handshake) -> tuple[Key, Key]:
    """The initiator's and the responder's."""
    first, second = handshake.split()
    return Key(first, handshake.h[0:2]), Key(second, handshake.h[2:4])


class Ack(NamedTuple):
    """`label` is empty but in a Broadcast."""

    label: bytes
    next: int
    have: int


class Chunk(NamedTuple):
    """A piece of a stream."""

    place: int
    held: int
    data: bytes


class Contents(NamedTuple):
    """What a Record, a Bye or a Broadcast holds."""

    acks: list[Ack]
    chunk: Chunk | None = None

    def encode(self, kind: int) -> bytes:
        """As the plaintext of that kind."""
        data = bytes([len(self.acks)] if kind == BROADCAST else [])
        data += b"".join(ack.label + bytes([ack.next, ack.have]) for ack in self.acks)
        if self.chunk:
            data += bytes([self.chunk.place]) + varint(self.chunk.held) + self.chunk.data
        return data


def read_contents(kind: int, data: bytes) -> Contents:
    """Contents that do not parse are dropped."""
    reader, chunk = Reader(data), None
    try:
        count = reader.u8() if kind == BROADCAST else int(kind == RECORD or data != b"")
        acks = [Ack(reader.raw(2 * (kind == BROADCAST)), reader.u8(), reader.u8()) for _ in range(count)]
        if reader.data:
            chunk = Chunk(reader.u8(), reader.number(), reader.data)
            require(kind != BYE and chunk.data != b"")
    except Malformed:
        raise Dropped("version") from None
    return Contents(acks, chunk)
