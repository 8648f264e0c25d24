"""The optional frames of docs/sync.md, and the prints that a Probe holds."""

from collections.abc import Iterable
from hashlib import blake2s
from typing import NamedTuple

from . import wire
from .rules import varint
from .wire import MAX_U32, Observation, Reader, header, listed, option, require, sized


class Digest(NamedTuple):
    """Tag 4: the sender's facts, and what it would keep."""

    nonce: int
    facts: int
    xor: bytes
    room: int | None
    max_age_ms: int | None
    keep_per_topic: int | None


class Probe(NamedTuple):
    """Tag 5: which parts of these (depth, prefix, prints) differ?"""

    token: int
    spans: list[tuple[int, int, bytes]]


class Offer(NamedTuple):
    """Tag 6: which of these do you lack?"""

    token: int
    shorts: list[bytes]


class Pack(NamedTuple):
    """Tag 7: several facts, each with the index of its observer."""

    token: int
    observers: list[bytes]
    facts: list[tuple[int, Observation]]


class Answer(NamedTuple):
    """Tag 8: a bit for each thing in a request."""

    token: int
    bits: bytes


class Holding(NamedTuple):
    """Tag 9: I have this mail, and this is no custody ack."""

    ids: list[bytes]


class Company(NamedTuple):
    """Tag 10, with feature 1: the marks of the others that I keep up to date."""

    serial: int
    peers: list[bytes]


class Time(NamedTuple):
    """Tag 11, with feature 2: the sender's clocks. Bit 0 of `flags` is "reply", bit 1 "I may be behind"."""

    flags: int
    fleet_ms: int
    boot: bytes
    boot_ms: int
    wall_ms: int | None


class Place(NamedTuple):
    """A serial in a node's log of facts."""

    log: int
    serial: int


class Bookmark(NamedTuple):
    """Tag 12, with feature 3: how far each has got through the other's log. Bit 0 of `flags` is "reply"."""

    flags: int
    nonce: int
    offered: Place | None
    held: Place | None


Frame = Digest | Probe | Offer | Pack | Answer | Holding
FeatureFrame = Company | Time | Bookmark


def encode(sender: bytes, frame: Frame | FeatureFrame | wire.Frame) -> bytes:
    """The bytes of a frame of any tag."""
    if isinstance(frame, Digest):
        keeps = b"".join(option(limit, varint) for limit in frame[3:])
        return header(4, sender) + varint(frame.nonce) + varint(frame.facts) + frame.xor + keeps
    if isinstance(frame, Probe):
        spans = [bytes([depth]) + varint(prefix) + prints for depth, prefix, prints in frame.spans]
        return header(5, sender) + varint(frame.token) + listed(spans)
    if isinstance(frame, Offer):
        return header(6, sender) + varint(frame.token) + listed(frame.shorts)
    if isinstance(frame, Pack):
        facts = [bytes([which]) + fact.head()[16:] + fact.rest() for which, fact in frame.facts]
        return header(7, sender) + varint(frame.token) + listed(frame.observers) + listed(facts)
    if isinstance(frame, Answer):
        return header(8, sender) + varint(frame.token) + sized(frame.bits)
    if isinstance(frame, Holding):
        return header(9, sender) + listed(frame.ids)
    if isinstance(frame, Company):
        return header(10, sender) + varint(frame.serial) + listed(frame.peers)
    if isinstance(frame, Time):
        clocks = varint(frame.fleet_ms) + frame.boot + varint(frame.boot_ms) + option(frame.wall_ms, varint)
        return header(11, sender) + bytes([frame.flags]) + clocks
    if isinstance(frame, Bookmark):
        places = [option(p, lambda p: varint(p.log) + varint(p.serial)) for p in (frame.offered, frame.held)]
        return header(12, sender) + bytes([frame.flags]) + varint(frame.nonce) + b"".join(places)
    return wire.encode(sender, frame)


def fields(r: Reader, tag: int) -> Frame | wire.Frame:
    """Read a frame of tags 0 to 9; give this to `wire.decode`."""

    def span() -> tuple[int, int, bytes]:
        depth = r.u8()
        require(depth <= 20)
        return depth, r.number(0, 8**depth - 1), r.raw(32)

    def packed() -> tuple[int, Observation]:
        which = r.u8()
        require(which < len(observers))
        fact = r.observation(observers[which])
        require(fact.dest is None)
        return which, fact

    if tag == 4:
        nonce, facts, xor = r.number(0, MAX_U32), r.number(), r.raw(16)
        return Digest(nonce, facts, xor, r.option(r.number), r.option(r.number), r.option(r.number))
    if tag == 5:
        return Probe(r.number(0, MAX_U32), r.listed(32, span))
    if tag == 6:
        return Offer(r.number(0, MAX_U32), r.listed(180, lambda: r.raw(8)))
    if tag == 7:
        token, observers = r.number(0, MAX_U32), r.listed(64, lambda: r.raw(16))
        return Pack(token, observers, r.listed(64, packed))
    if tag == 8:
        return Answer(r.number(0, MAX_U32), r.sized(1, 32))
    if tag == 9:
        return Holding(r.listed(90, lambda: r.raw(16)))
    return r.frame(tag)


def fields_with_company(r: Reader, tag: int) -> Frame | Company | wire.Frame:
    """The same, for a node with feature 1."""
    if tag == 10:
        return Company(r.number(0, MAX_U32), [r.raw(4) for _ in range(r.number(0, 256))])
    return fields(r, tag)


def fields_with_every_feature(r: Reader, tag: int) -> Frame | FeatureFrame | wire.Frame:
    """The same, for a node with features 1 to 3."""

    def flags(most: int) -> int:
        value = r.u8()
        require(value <= most)
        return value

    def place() -> Place:
        return Place(r.number(0, MAX_U32), r.number())

    if tag == 11:
        return Time(flags(3), r.number(), r.raw(4), r.number(), r.option(r.number))
    if tag == 12:
        return Bookmark(flags(1), r.number(0, MAX_U32), r.option(place), r.option(place))
    return fields_with_company(r, tag)


def mark_of(id: bytes) -> bytes:
    """Four bytes that stand for a node."""
    return blake2s(id).digest()[:4]


def xor_of(ids: Iterable[bytes]) -> bytes:
    """The XOR of these ids."""
    total = 0
    for id in ids:
        total ^= int.from_bytes(id, "big")
    return total.to_bytes(16, "big")


def print_of(token: int, count: int, xor: bytes) -> bytes:
    """Four bytes that stand for a set of facts."""
    return blake2s(token.to_bytes(4, "little") + count.to_bytes(8, "little") + xor).digest()[:4]


def prints_of(token: int, depth: int, prefix: int, ids: list[bytes]) -> list[bytes]:
    """The prints of a span's eight parts."""
    width = 2 ** (128 - 3 * (depth + 1))
    parts = [[id for id in ids if int.from_bytes(id, "big") // width == 8 * prefix + k] for k in range(8)]
    return [print_of(token, len(part), xor_of(part)) for part in parts]
