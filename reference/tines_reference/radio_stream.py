"""The radio's streams: chunks, their acks, and the items that they add up to."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from . import sync_wire, wire
from .radio_wire import Ack, Chunk, Key
from .rules import Malformed, read_varint, varint
from .wire import Reader, require

AHEAD_IN_SESSION, AHEAD_IN_BROADCAST = 8, 63
LONGEST_IN_SESSION, LONGEST_IN_BROADCAST = 367, 1483
KEY_ITEM, ID_ITEM = 0x80, 0x81


def acked_by(byte: int, first: int, sent: int) -> int:
    """The first chunk that is not acked, after an ack with this `next`. `sent` is the first not yet sent."""
    return next((number for number in range(first, sent + 1) if number % 256 == byte), first)


def cut(bodies: list[bytes], size: int) -> list[bytes]:
    """These items, as the data of chunks."""
    data = b"".join(map(wire.sized, bodies))
    return [data[start : start + size] for start in range(0, len(data), size)]


@dataclass
class Inlet:
    """The receiving end of a stream. Without `keeps`, it ignores every chunk but the next."""

    in_broadcast: bool
    next: int = 0
    keeps: bool = True
    early: dict[int, Chunk] = field(default_factory=dict)
    data: bytes = b""

    def ack(self, label: bytes = b"") -> Ack:
        """What it has, as far as the eight bits of `have` reach."""
        return Ack(
            label, self.next % 256, sum(2**bit for bit in range(8) if self.next + 1 + bit in self.early)
        )

    def take(self, chunk: Chunk) -> Iterator[tuple[bytes, int]]:
        """The body and `held` of each item that is now whole. Raises `Malformed` at a bad length."""
        ahead = (chunk.place - self.next) % 256
        if ahead <= (AHEAD_IN_BROADCAST if self.in_broadcast else AHEAD_IN_SESSION) * self.keeps:
            self.early.setdefault(self.next + ahead, chunk)
        while self.next in self.early:
            chunk = self.early.pop(self.next)
            self.next, self.data = self.next + 1, self.data + chunk.data
            while body := self.item():
                yield body, chunk.held

    def item(self) -> bytes | None:
        """Take the first item off the stream, if it is whole. No right length has three bytes."""
        if self.data == b"" or (len(self.data) == 1 and self.data[0] >= 0x80):
            return None
        longest = LONGEST_IN_BROADCAST if self.in_broadcast else LONGEST_IN_SESSION
        length, start = read_varint(self.data[:2], longest)
        require(length >= 1)
        if len(self.data) < start + length:
            return None
        body, self.data = self.data[start : start + length], self.data[start + length :]
        return body


def frame_of(body: bytes, sender: bytes) -> bytes:
    """The frame that this item stands for."""
    return bytes([wire.VERSION]) + body[:1] + sender + body[1:]


def counts_in_broadcast(frame: bytes) -> bool:
    """Only a fact in an Obs does, and a Company."""
    try:
        _, read = wire.decode(frame, sync_wire.fields_with_company)
    except Malformed:
        return False
    return read.dest is None if isinstance(read, wire.Observation) else isinstance(read, sync_wire.Company)


def key_item(key: Key, index: int) -> bytes:
    """The item that gives a listener the key of a broadcast."""
    return bytes([KEY_ITEM]) + key.key + key.label + bytes([index % 256]) + varint(key.number)


def read_key_item(body: bytes) -> tuple[Key, int]:
    """The key and the index. Raises `Malformed` if the item is not of that form."""
    reader = Reader(body[1:])
    key, label, index, number = reader.raw(32), reader.raw(2), reader.u8(), reader.number()
    require(not reader.data)
    return Key(key, label, number), index
