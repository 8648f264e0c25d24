"""The frames and their encoding. `docs/protocol.md`, `docs/sync.md` and `docs/spread.md` specify them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import ClassVar, NamedTuple

from .ages import U32_MAX
from .backports import Self
from .codec import Reader, WireError, optional, sized, varint
from .consts import ACK_IDS_CAP, ID_BYTES, MAX_FRAGMENTS, MAX_FRAME, SUMMARY_BYTES, WIRE_VERSION
from .doubt import Doubt
from .envelope import STREAM_BYTES
from .hashing import blake2s
from .observation import NodeId, Observation, ObservationId, read_observation
from .spans import PARTS, Span

__all__ = ["Frame", "WireError", "WrongVersion", "decode", "encode"]

HEADER = 2 + ID_BYTES
SHORT_ID = 8
PRINTS = 4 * PARTS
MAX_DEPTH = 20
MAX_SPANS = 32
MAX_OFFER = 180
MAX_PACK = 64
MARK = 4
MAX_COMPANY = 256
BOOT_BYTES = 4
LOT_PRINT = 4
LOT_BYTES = MARK + 2 + 5 + LOT_PRINT
"""The most that a lot takes, if it counts less than 2**35."""
GROUP_BYTES = 2 * MARK + 3 + STREAM_BYTES
"""The most that a group takes, without its ids and numbers."""
MAX_NAMED = 56
"""Of a Tender's groups and ids together."""
MAX_ROOM = 16
WAIT_STEPS = 8
"""How much a wait goes up when it doubles."""
NO_WAY = 255
FILE_TAGS = range(20, 27)
"""Those of the frames in `files/wire.py`."""
_TENDER_PRINT = 8
_HELLO = b"\xff"


class WrongVersion(WireError):
    """The frame is of another wire version."""

    def __init__(self, version: int) -> None:
        super().__init__(f"the wire version is {version:#04x}, and this node speaks {WIRE_VERSION:#04x}")
        self.version = version


def _listed(items: tuple[bytes, ...]) -> bytes:
    return varint(len(items)) + b"".join(items)


@dataclass(slots=True)
class Frame:
    sender: NodeId
    TAG: ClassVar[int]

    def body(self) -> bytes:
        raise NotImplementedError

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        raise NotImplementedError


@dataclass(slots=True)
class Summary(Frame):
    salt: int
    bits: bytes
    TAG = 0

    @classmethod
    def hello(cls, sender: NodeId) -> "Summary":
        """Says "I speak sync" to a node with sync, and only "I lack nothing" to one without."""
        return cls(sender, 0, _HELLO)

    @property
    def is_hello(self) -> bool:
        return self.bits == _HELLO

    def body(self) -> bytes:
        return varint(self.salt) + sized(self.bits)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        salt, bits = reader.number(U32_MAX), reader.sized(SUMMARY_BYTES)
        if len(bits).bit_count() != 1:
            raise WireError("a summary's length is not a power of two")
        return cls(sender, salt, bits)


@dataclass(slots=True)
class Obs(Frame):
    observation: Observation
    TAG = 1

    def body(self) -> bytes:
        return self.observation.to_bytes()

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        return cls(sender, read_observation(reader, reader.raw(ID_BYTES)))


@dataclass(slots=True)
class Frag(Frame):
    id: ObservationId
    index: int
    count: int
    data: bytes
    TAG = 2

    def body(self) -> bytes:
        return self.id + bytes((self.index, self.count)) + sized(self.data)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        id, index, count = reader.raw(ID_BYTES), reader.byte(), reader.byte()
        if not index < count <= MAX_FRAGMENTS:
            raise WireError("a fragment's index or count is out of range")
        return cls(sender, id, index, count, reader.raw(reader.count(MAX_FRAME)))


@dataclass(slots=True)
class IdList(Frame):
    ids: tuple[ObservationId, ...]

    def body(self) -> bytes:
        return _listed(self.ids)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        return cls(sender, reader.items(ID_BYTES, ACK_IDS_CAP))


@dataclass(slots=True)
class Ack(IdList):
    TAG = 3


@dataclass(slots=True)
class Digest(Frame):
    nonce: int
    count: int
    xor: bytes
    room: int | None
    max_age_ms: int | None
    keep_per_topic: int | None
    TAG = 4

    def body(self) -> bytes:
        keeps = _keeps(self.room, self.max_age_ms, self.keep_per_topic)
        return varint(self.nonce) + varint(self.count) + self.xor + keeps

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        nonce, count, xor = reader.number(U32_MAX), reader.number(), reader.raw(ID_BYTES)
        return cls(sender, nonce, count, xor, *_read_keeps(reader.rest()))


# The Digests of a fleet mostly end alike, and they are most of what idle robots say.
@lru_cache(maxsize=16)
def _keeps(*limits: int | None) -> bytes:
    return b"".join(map(optional, limits))


@lru_cache(maxsize=16)
def _read_keeps(data: bytes) -> tuple[int | None, int | None, int | None]:
    reader = Reader(data)
    limits = reader.optional(), reader.optional(), reader.optional()
    reader.finish()
    return limits


@dataclass(slots=True)
class Probe(Frame):
    token: int
    spans: tuple[tuple[Span, bytes], ...]
    TAG = 5

    def body(self) -> bytes:
        spans = tuple(bytes((span.depth,)) + varint(span.prefix) + prints for span, prints in self.spans)
        return varint(self.token) + _listed(spans)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        token, spans = reader.number(U32_MAX), []
        for _ in range(reader.count(MAX_SPANS)):
            depth = reader.byte()
            if depth > MAX_DEPTH:
                raise WireError("a span is too deep")
            spans.append((Span(depth, reader.number(PARTS**depth - 1)), reader.raw(PRINTS)))
        return cls(sender, token, tuple(spans))


@dataclass(slots=True)
class Offer(Frame):
    token: int
    shorts: tuple[bytes, ...]
    TAG = 6

    def body(self) -> bytes:
        return varint(self.token) + _listed(self.shorts)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        return cls(sender, reader.number(U32_MAX), reader.items(SHORT_ID, MAX_OFFER))


@dataclass(slots=True)
class Pack(Frame):
    token: int
    facts: tuple[Observation, ...]
    encodings: tuple[bytes, ...] = field(default=(), compare=False, repr=False)
    """Of a Pack that was read: what `to_bytes` would give for each fact."""
    TAG = 7

    def body(self) -> bytes:
        packer = Packer(self.token)
        for fact in self.facts:
            packer.add(fact.to_bytes())
        return packer.body()

    def older_by(self, ms: int) -> "Pack":
        if not ms:
            return self
        facts = tuple(fact.older_by(ms) for fact in self.facts)
        return Pack(self.sender, self.token, facts, tuple(fact.to_bytes() for fact in facts))

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        token, observers = reader.number(U32_MAX), reader.items(ID_BYTES, MAX_PACK)
        facts, encodings = [], []
        for _ in range(reader.count(MAX_PACK)):
            which = reader.byte()
            if which >= len(observers):
                raise WireError("a packed fact names no observer")
            observer, start = observers[which], reader.position
            fact = read_observation(reader, observer)
            if fact.dest is not None:
                raise WireError("a pack holds mail")
            facts.append(fact)
            encodings.append(observer + reader.since(start))
        return cls(sender, token, tuple(facts), tuple(encodings))


class Packer:
    """Fills the body of a Pack, fact by fact, up to an MTU."""

    def __init__(self, token: int, mtu: int = MAX_FRAME) -> None:
        self._token = varint(token)
        self._room = mtu - HEADER - len(self._token) - 2
        self._observers: dict[NodeId, int] = {}
        self._facts: list[bytes] = []

    def add(self, encoding: bytes) -> bool:
        """Take a fact as `to_bytes` gives it. False, changing nothing, if it does not fit."""
        observer, rest = encoding[:ID_BYTES], encoding[ID_BYTES:]
        size = 1 + len(rest) + (0 if observer in self._observers else ID_BYTES)
        if size > self._room or len(self._facts) == MAX_PACK:
            return False
        self._room -= size
        which = self._observers.setdefault(observer, len(self._observers))
        self._facts.append(bytes((which,)) + rest)
        return True

    def body(self) -> bytes:
        return self._token + _listed(tuple(self._observers)) + _listed(tuple(self._facts))


@dataclass(slots=True)
class Answer(Frame):
    token: int
    bits: bytes
    TAG = 8

    def body(self) -> bytes:
        return varint(self.token) + sized(self.bits)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        return cls(sender, reader.number(U32_MAX), reader.raw(reader.count(MAX_SPANS)))


@dataclass(slots=True)
class Holding(IdList):
    TAG = 9


@dataclass(slots=True)
class Company(Frame):
    serial: int
    peers: tuple[bytes, ...]
    TAG = 10

    def body(self) -> bytes:
        return varint(self.serial) + _listed(self.peers)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        serial, count = reader.number(U32_MAX), reader.number(MAX_COMPANY)
        return cls(sender, serial, tuple(reader.raw(MARK) for _ in range(count)))


def _read_flags(reader: Reader, count: int) -> int:
    if (flags := reader.byte()) >> count:
        raise WireError("an unknown flag is set")
    return flags


@dataclass(slots=True)
class Time(Frame):
    asks: bool
    is_behind: bool
    fleet_ms: int
    boot: bytes
    boot_ms: int
    wall_ms: int | None
    TAG = 11

    def body(self) -> bytes:
        flags = bytes((self.asks | self.is_behind << 1,))
        return flags + varint(self.fleet_ms) + self.boot + varint(self.boot_ms) + optional(self.wall_ms)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        flags = _read_flags(reader, 2)
        clocks = reader.number(), reader.raw(BOOT_BYTES), reader.number(), reader.optional()
        return cls(sender, bool(flags & 1), bool(flags & 2), *clocks)


class Place(NamedTuple):
    """A place in the order in which one store got its facts."""

    log: int
    serial: int


@dataclass(slots=True)
class Bookmark(Frame):
    asks: bool
    nonce: int
    offered: Place | None
    held: Place | None
    TAG = 12

    def body(self) -> bytes:
        places = (
            b"\1" + varint(at.log) + varint(at.serial) if at else b"\0" for at in (self.offered, self.held)
        )
        return bytes((self.asks,)) + varint(self.nonce) + b"".join(places)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        flags, nonce = _read_flags(reader, 1), reader.number(U32_MAX)
        return cls(sender, bool(flags), nonce, _read_place(reader), _read_place(reader))


def _read_place(reader: Reader) -> Place | None:
    return Place(reader.number(U32_MAX), reader.number()) if reader.present() else None


class Lot(NamedTuple):
    to: bytes
    wait: int
    takes: bool
    size: int
    print: bytes


@dataclass(slots=True)
class Lots(Frame):
    asks: bool
    lots: tuple[Lot, ...]
    TAG = 13
    MOST: ClassVar[int] = 128

    @classmethod
    def most_in(cls, mtu: int) -> int:
        return min(cls.MOST, (mtu - HEADER - 3) // LOT_BYTES)

    def body(self) -> bytes:
        lots = (lot.to + bytes((lot.wait, lot.takes)) + varint(lot.size) + lot.print for lot in self.lots)
        return bytes((self.asks,)) + _listed(tuple(lots))

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        asks = bool(_read_flags(reader, 1))
        lots = [
            Lot(reader.raw(MARK), reader.byte(), reader.present(), reader.number(), reader.raw(LOT_PRINT))
            for _ in range(reader.count(cls.MOST))
        ]
        return cls(sender, asks, tuple(lots))


class Group(NamedTuple):
    to: bytes
    by: bytes
    is_urgent: bool
    are_slips: bool
    has_custody: bool
    has_spare: bool
    wait: int
    stream: bytes | None
    ids: tuple[ObservationId, ...]
    numbers: tuple[int, ...]
    """Zeros, where there is no stream."""

    def to_bytes(self) -> bytes:
        bits = self.is_urgent, self.are_slips, self.has_custody, self.has_spare, self.stream is not None
        head = self.to + self.by + bytes((sum(bit << at for at, bit in enumerate(bits)), self.wait))
        if self.stream is None:
            return head + _listed(self.ids)
        numbered = (id + varint(number) for id, number in zip(self.ids, self.numbers, strict=True))
        return head + self.stream + _listed(tuple(numbered))


def _read_group(reader: Reader) -> Group:
    to, by, flags, wait = reader.raw(MARK), reader.raw(MARK), _read_flags(reader, 5), reader.byte()
    is_urgent, are_slips, has_custody, has_spare, has_stream = (bool(flags >> at & 1) for at in range(5))
    if are_slips and not has_stream:
        raise WireError("slips are named without their series")
    stream = reader.raw(STREAM_BYTES) if has_stream else None
    named = [(reader.raw(ID_BYTES), reader.number() if stream else 0) for _ in range(reader.count(MAX_NAMED))]
    ids, numbers = zip(*named, strict=True)
    return Group(to, by, is_urgent, are_slips, has_custody, has_spare, wait, stream, ids, numbers)


@dataclass(slots=True)
class Tender(Frame):
    groups: tuple[Group, ...]
    TAG = 14

    def print(self) -> bytes:
        """What its Choice knows it by."""
        return blake2s(encode(self)).digest()[:_TENDER_PRINT]

    def body(self) -> bytes:
        return _listed(tuple(group.to_bytes() for group in self.groups))

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        groups = tuple([_read_group(reader) for _ in range(reader.count(MAX_NAMED // 2))])
        if sum(1 + len(group.ids) for group in groups) > MAX_NAMED:
            raise WireError("a tender names too much")
        return cls(sender, groups)


class Verdict(IntEnum):
    NO = 0
    ACK = 1
    SPARE = 2
    SEND = 3
    LATER = 4
    RESTS = 5


@dataclass(slots=True)
class Choice(Frame):
    tender: bytes
    waits: bytes
    verdicts: bytes
    TAG = 15

    def body(self) -> bytes:
        return self.tender + sized(self.waits) + sized(self.verdicts)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        tender, waits = reader.raw(_TENDER_PRINT), reader.raw(reader.count(MAX_NAMED // 2))
        if max(verdicts := reader.raw(reader.count(MAX_NAMED - 1))) > Verdict.RESTS:
            raise WireError("a verdict is unknown")
        return cls(sender, tender, waits, verdicts)


@dataclass(slots=True)
class Room(Frame):
    is_anew: bool
    marks: tuple[bytes, ...]
    TAG = 16

    def body(self) -> bytes:
        return bytes((self.is_anew,)) + _listed(self.marks)

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        return cls(sender, bool(_read_flags(reader, 1)), reader.items(MARK, MAX_ROOM))


@dataclass(slots=True)
class Spare(Obs):
    TAG = 17

    def __post_init__(self) -> None:
        if self.observation.dest is None:
            raise WireError("a fact cannot be a spare")


@dataclass(slots=True)
class SpareFrag(Frag):
    TAG = 18


@dataclass(slots=True)
class Arrived(IdList):
    TAG = 19


@dataclass(slots=True)
class Word(Frame):
    data: bytes
    """The fleet's reports, which `robot/reports/wire.py` reads."""
    TAG = 27

    def body(self) -> bytes:
        return self.data

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        return cls(sender, reader.rest())


@dataclass(slots=True)
class Doubted(Frame):
    doubt: Doubt
    inner: Obs | Frag
    """The one that gives the mail's age."""
    TAG = 28

    def body(self) -> bytes:
        return self.doubt.to_bytes() + bytes((self.inner.TAG,)) + self.inner.body()

    @classmethod
    def read(cls, sender: NodeId, reader: Reader) -> Self:
        doubt, tag = Doubt.read(reader), reader.byte()
        frame = _BY_TAG[tag].read(sender, reader) if tag < len(_BY_TAG) else None
        if isinstance(frame, Obs) and frame.observation.dest:
            return cls(sender, doubt, frame)
        if isinstance(frame, Frag) and frame.index == 0:
            return cls(sender, doubt, frame)
        raise WireError("a doubt is not about the age of mail")


_BY_TAG: tuple[type[Frame], ...] = (
    *(Summary, Obs, Frag, Ack),
    *(Digest, Probe, Offer, Pack, Answer, Holding),
    *(Company, Time, Bookmark),
    *(Lots, Tender, Choice, Room, Spare, SpareFrag, Arrived),
)
_KINDS: tuple[type[Frame], ...] = (*_BY_TAG, Word, Doubted)
_KIND_OF = {kind.TAG: kind for kind in _KINDS}
_REQUIRED_KIND_OF = {tag: kind for tag, kind in _KIND_OF.items() if tag <= Ack.TAG}
_STARTS = {kind: bytes((WIRE_VERSION, kind.TAG)) for kind in _KINDS}


def header(kind: type[Frame], sender: NodeId) -> bytes:
    return _STARTS[kind] + sender


def ids_per_frame(mtu: int) -> int:
    """How many ids an Ack or a Holding can take."""
    return min(ACK_IDS_CAP, (mtu - HEADER - 1) // ID_BYTES)


def company_bytes(peers: int) -> int:
    """The most that a Company of so many takes."""
    return HEADER + 5 + 2 + MARK * peers


def encode(frame: Frame) -> bytes:
    """The frame as it goes on the wire, version byte included."""
    return header(type(frame), frame.sender) + frame.body()


def is_of_a_file(data: bytes) -> bool:
    """Whether it is for `files.wire.decode`."""
    return len(data) >= HEADER and data[1] in FILE_TAGS and data[0] == WIRE_VERSION


def decode(data: bytes, sync: bool = True) -> Frame:
    """Raises `WireError`, and nothing else. Without `sync` the optional tags are unknown."""
    return decode_among(_KIND_OF if sync else _REQUIRED_KIND_OF, data)


def decode_among(kinds: Mapping[int, type[Frame]], data: bytes) -> Frame:
    """A frame of one of these kinds, which are by their tags. Raises `WireError`, and nothing else."""
    if data and data[0] != WIRE_VERSION:
        raise WrongVersion(data[0])
    if len(data) > MAX_FRAME:
        raise WireError(f"the frame is longer than {MAX_FRAME} bytes")
    reader = Reader(bytes(data))
    tag = reader.raw(2)[1]
    if tag not in kinds:
        raise WireError(f"the tag {tag} is unknown")
    frame = kinds[tag].read(reader.raw(ID_BYTES), reader)
    reader.finish()
    return frame
