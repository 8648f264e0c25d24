"""Observations, and the four frames that every node speaks."""

from collections.abc import Callable, Iterable
from hashlib import blake2s
from typing import NamedTuple, TypeVar

from .rules import MAX, TOMBSTONE_MARKER, Malformed, fragment_plan, read_varint, stamp, varint

T = TypeVar("T")
VERSION = 0xA1
MAX_U32 = 2**32 - 1
MAX_TOPIC, MAX_PAYLOAD, MAX_OBSERVATION, MIN_MTU, MAX_FRAME = 64, 1024, 1233, 85, 1500


class VersionMismatch(Exception):
    """The frame's first byte, given as the argument, is not ours."""


class Dest(NamedTuple):
    """What makes an observation mail."""

    to: bytes
    lifetime_ms: int


class Observation(NamedTuple):
    """A fact, or mail. `sig` is (version, algo, bytes)."""

    observer: bytes
    seq: int
    age_ms: int
    observed_at: int | None
    topic: bytes
    payload: bytes
    dest: Dest | None = None
    sig: tuple[int, int, bytes] | None = None

    @property
    def id(self) -> bytes:
        """The hash of what never changes on the way."""
        text = self.observer + self.seq.to_bytes(8, "little")
        for part in self.topic, self.payload:
            text += len(part).to_bytes(2, "little") + part
        return blake2s(text + (b"\1" + self.dest.to if self.dest else b"\0")).digest()[:16]

    @property
    def stamp(self) -> int | None:
        """Mail has none."""
        return None if self.dest else stamp(self.observed_at)

    @property
    def is_tombstone(self) -> bool:
        """Whether this is a fact that says its topic was deleted."""
        return self.dest is None and (self.observed_at or 0) // 2**48 == TOMBSTONE_MARKER

    def head(self) -> bytes:
        """The encoding up to the end of `age_ms`."""
        return self.observer + varint(self.seq) + varint(self.age_ms)

    def rest(self) -> bytes:
        """The encoding after `age_ms`."""
        return (
            option(self.observed_at, varint)
            + sized(self.topic)
            + sized(self.payload)
            + option(self.dest, lambda dest: dest.to + varint(dest.lifetime_ms))
            + option(self.sig, lambda sig: bytes(sig[:2]) + sized(sig[2]))
        )


class Summary(NamedTuple):
    """Tag 0: a Bloom filter of the sender's facts."""

    salt: int
    bits: bytes


class Frag(NamedTuple):
    """Tag 2: a piece of an encoded observation."""

    id: bytes
    place: int
    pieces: int
    data: bytes


class Ack(NamedTuple):
    """Tag 3: I have stored these."""

    ids: list[bytes]


Frame = Summary | Observation | Frag | Ack


def sized(data: bytes) -> bytes:
    """Encode bytes."""
    return varint(len(data)) + data


def listed(items: list[bytes]) -> bytes:
    """Encode a list of items that are encoded already."""
    return varint(len(items)) + b"".join(items)


def option(value: T | None, write: Callable[[T], bytes]) -> bytes:
    """Encode an option."""
    return b"\0" if value is None else b"\1" + write(value)


def header(tag: int, sender: bytes) -> bytes:
    """What every frame starts with."""
    return bytes([VERSION]) + varint(tag) + sender


def encode(sender: bytes, frame: Frame) -> bytes:
    """A frame's bytes."""
    if isinstance(frame, Summary):
        return header(0, sender) + varint(frame.salt) + sized(frame.bits)
    if isinstance(frame, Observation):
        return header(1, sender) + frame.head() + frame.rest()
    if isinstance(frame, Frag):
        return header(2, sender) + frame.id + bytes([frame.place, frame.pieces]) + sized(frame.data)
    return header(3, sender) + listed(frame.ids)


def require(condition: bool) -> None:
    """Reject the input unless `condition` holds."""
    if not condition:
        raise Malformed


class Reader:
    """Takes values off the front of some bytes, and raises `Malformed` if they are not there."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def raw(self, length: int) -> bytes:
        """Exactly `length` bytes."""
        require(length <= len(self.data))
        taken, self.data = self.data[:length], self.data[length:]
        return taken

    def u8(self) -> int:
        """One byte."""
        return self.raw(1)[0]

    def number(self, low: int = 0, high: int = MAX) -> int:
        """A varint from `low` to `high`."""
        value, length = read_varint(self.data, high)
        self.raw(length)
        require(value >= low)
        return value

    def sized(self, low: int, high: int) -> bytes:
        """A length and that many bytes."""
        return self.raw(self.number(low, high))

    def listed(self, most: int, read: Callable[[], T]) -> list[T]:
        """A list that is not empty."""
        return [read() for _ in range(self.number(1, most))]

    def option(self, read: Callable[[], T]) -> T | None:
        """An option."""
        flag = self.u8()
        require(flag <= 1)
        return read() if flag else None

    def observation(self, observer: bytes) -> Observation:
        """The fields that follow an observation's `observer`."""
        seq, age_ms, observed_at = self.number(), self.number(), self.option(self.number)
        topic, payload = self.sized(0, MAX_TOPIC), self.sized(0, MAX_PAYLOAD)
        dest = self.option(lambda: Dest(self.raw(16), self.number()))
        sig = self.option(lambda: (self.u8(), self.u8(), self.sized(0, 64)))
        if sig:
            version, algo, signature = sig
            require(version != 0 and algo != 0 and (algo != 1 or len(signature) == 64))
        return Observation(observer, seq, age_ms, observed_at, topic, payload, dest, sig)

    def frag(self) -> Frag:
        """The fields of a Frag."""
        frag = Frag(self.raw(16), self.u8(), self.u8(), self.sized(1, MAX_FRAME))
        require(frag.place < frag.pieces <= 64)
        return frag

    def frame(self, tag: int) -> Frame:
        """The fields that follow a frame's `from`."""
        if tag == 0:
            summary = Summary(self.number(0, MAX_U32), self.sized(1, 512))
            require(len(summary.bits) in [2**power for power in range(10)])
            return summary
        if tag == 1:
            return self.observation(self.raw(16))
        if tag == 2:
            return self.frag()
        require(tag == 3)
        return Ack(self.listed(90, lambda: self.raw(16)))


def decode(data: bytes, fields: Callable[[Reader, int], T]) -> tuple[bytes, T]:
    """The sender and the frame. `fields` is `Reader.frame`, or a reader that knows more tags."""
    reader = Reader(data)
    if reader.u8() != VERSION:
        raise VersionMismatch(data[0])
    require(len(data) <= MAX_FRAME)
    tag, sender = reader.number(), reader.raw(16)
    frame = fields(reader, tag)
    require(not reader.data)
    return sender, frame


def decode_observation(data: bytes) -> Observation:
    """The observation that is encoded as exactly these bytes."""
    reader = Reader(data)
    observation = reader.observation(reader.raw(16))
    require(not reader.data)
    return observation


def frames_of(observation: Observation, mtu: int) -> list[Frame]:
    """One Obs if that fits, and otherwise fragments."""
    if len(encode(bytes(16), observation)) <= mtu:
        return [observation]
    rest = observation.rest()
    count, size = fragment_plan(len(rest), mtu)
    slices = [observation.head()] + [rest[start : start + size] for start in range(0, len(rest), size)]
    return [Frag(observation.id, place, count, data) for place, data in enumerate(slices)]


def positions(salt: int, size: int, id: bytes) -> list[int]:
    """The three bits that stand for `id` in a summary of `size` bytes."""
    digest = blake2s(salt.to_bytes(4, "little") + id).digest()
    return [int.from_bytes(digest[start : start + 2], "little") % (8 * size) for start in (0, 2, 4)]


def bitmap(ones: Iterable[int], size: int) -> bytes:
    """`size` bytes in which just these bits are set."""
    return sum(2**position for position in set(ones)).to_bytes(size, "little")


def bit(bits: bytes, position: int) -> bool:
    """Whether this bit is set."""
    return bits[position // 8] >> position % 8 & 1 == 1
