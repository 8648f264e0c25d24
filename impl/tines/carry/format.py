"""The bytes of a carried folder's files, which docs/carry-format.md specifies. Readers raise `WireError`."""

import re
import secrets
from collections.abc import Iterable, Sequence
from enum import IntEnum
from hashlib import blake2b, blake2s
from hmac import compare_digest
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from tines.core.codec import Reader, WireError, sized, varint
from tines.core.consts import ID_BYTES
from tines.core.observation import NodeId
from tines.robot.carry.keys import DIGEST_BYTES, HINT_BYTES, SALT_BYTES, SEALED_BYTES
from tines.robot.carry.records import COUNTER_BYTES, Clock, to_text
from tines.robot.identity.keys import KEY_BYTES, SIGNATURE_BYTES
from tines.robot.identity.records import Record
from tines.robot.protocol import Message

VERSION = 1
INDEX, PARCEL = ".idx", ".dat"
MOST_FILE_BYTES = 8 << 20
MOST_PARCELS = 8000
"""A name takes three of the 65,536 entries of a FAT directory. This leaves room for another fleet."""
MOST_COUNTERS = 8
_MAGIC = b"tines"
_NAME = re.compile(r"[0-9a-f]{20}\.(?:idx|dat)")
_NAME_BYTES, _RANDOM_BYTES = 10, 6
_CHECK_BYTES = _TAG_BYTES = 16
_PAD_TO = 4096
_NONCE = bytes(12)  # Each key encrypts one text.
_MOST_LISTED = 65_536


class LaterVersion(Exception):
    """An index is whole, and of a format that this release does not know."""


class Kind(IntEnum):
    """What a parcel holds. Each makes way for those before it."""

    SLIPS = 0
    MAIL = 1
    MANIFESTS = 2
    HOLDINGS = 3
    REPORTS = 4
    FACTS = 5
    BLOCKS = 6


class Counter(NamedTuple):
    """When a robot last saw a parcel, by its own count, and how long that had lain there by then."""

    robot: bytes
    seen_at: int
    counted_ms: int


class Origin(NamedTuple):
    """Who left a parcel's contents, and when."""

    writer: NodeId
    keeps: int
    """How many facts it keeps, or 0 if it has other limits too."""
    clock: Clock
    counters: tuple[Counter, ...]
    """The latest visitor's comes last."""

    @property
    def counted_ms(self) -> int:
        """It has surely lain there this long."""
        return max((counter.counted_ms for counter in self.counters), default=0)

    def to_fields(self) -> Message:
        """As a request gives it."""
        return {
            "writer": to_text(self.writer),
            "clock": to_text(self.clock.to_bytes()),
            "counted_ms": self.counted_ms,
        }

    def seen_by(self, robot: bytes, now: int) -> "Origin":
        own = (one.counted_ms + now - one.seen_at for one in self.counters if one.robot == robot)
        latest = Counter(robot, now, min(max(self.counted_ms, *own, 0), 2**63))
        others = [one for one in self.counters if one.robot != robot]
        return self._replace(counters=(*others, latest)[-MOST_COUNTERS:])


class Entry(NamedTuple):
    """What an index says of one parcel."""

    name: str
    kind: Kind
    size: int
    key: bytes
    digest: bytes
    origin: Origin
    about: bytes = b""
    """Of blocks: which they are."""


class Head(NamedTuple):
    """The part of an index that needs no key."""

    salt: bytes
    copies: Sequence[str]
    parcels: Sequence[str]
    slots: Sequence[bytes]

    def to_bytes(self) -> bytes:
        names = (
            _list([bytes.fromhex(name[: 2 * _NAME_BYTES]) for name in some])
            for some in (self.copies, self.parcels)
        )
        return b"".join((_MAGIC, bytes((VERSION,)), self.salt, *names, _list(self.slots)))

    def sealed_for(self, hints: Iterable[bytes]) -> list[bytes]:
        return [slot[HINT_BYTES:] for hint in hints for slot in self.slots if slot.startswith(hint)]


class Body(NamedTuple):
    """The part of an index that its writer signs and encrypts."""

    writer: NodeId
    fleet_ms: int
    records: Sequence[Record]
    entries: Sequence[Entry]

    def to_bytes(self) -> bytes:
        records = _list([record.to_bytes() for record in self.records])
        return b"".join((self.writer, varint(self.fleet_ms), records, *map(_entry_bytes, self.entries)))


class Signed(NamedTuple):
    body: Body
    digest: bytes
    signature: bytes


class Marks:
    """How a fleet tells its own files from all others, and a whole index from a damaged one."""

    def __init__(self, key: bytes) -> None:
        self._key = key

    def new_name(self, ending: str) -> str:
        return self._name(secrets.token_bytes(_RANDOM_BYTES), ending)

    def is_ours(self, name: str) -> bool:
        """Give it in lower case."""
        if not _NAME.fullmatch(name):
            return False
        return name == self._name(bytes.fromhex(name[: 2 * _RANDOM_BYTES]), name[2 * _NAME_BYTES :])

    def checked(self, name: str, index: bytes) -> bytes:
        """The contents of the copy of an index that has this name."""
        check = blake2b(name.encode() + index, key=self._key, person=b"index", digest_size=_CHECK_BYTES)
        return index + check.digest()

    def read_index(self, name: str, data: bytes) -> tuple[Head, bytes]:
        """Also gives what is encrypted. Raises `LaterVersion`."""
        index = data[:-_CHECK_BYTES]
        reader = Reader(index)
        if not compare_digest(data, self.checked(name, index)) or reader.raw(len(_MAGIC)) != _MAGIC:
            raise WireError("an index fails its check")
        if (version := reader.byte()) > VERSION:
            raise LaterVersion(version)
        if version != VERSION:
            raise WireError("an index has no version")
        salt = reader.raw(SALT_BYTES)
        copies, parcels = (
            [one.hex() + end for one in _read_list(reader, _NAME_BYTES)] for end in (INDEX, PARCEL)
        )
        return Head(salt, copies, parcels, _read_list(reader, HINT_BYTES + SEALED_BYTES)), reader.rest()

    def _name(self, start: bytes, ending: str) -> str:
        size = _NAME_BYTES - _RANDOM_BYTES
        mark = blake2s(start + ending.encode(), key=self._key, person=b"name", digest_size=size)
        return (start + mark.digest()).hex() + ending


def digest_of(*parts: bytes) -> bytes:
    digest = blake2b(digest_size=DIGEST_BYTES)
    for part in parts:
        digest.update(part)
    return digest.digest()


def encrypted_size(length: int) -> int:
    return -(-(len(varint(length)) + length + _TAG_BYTES) // _PAD_TO) * _PAD_TO


def encrypt(key: bytes, text: bytes) -> bytes:
    padded = sized(text).ljust(encrypted_size(len(text)) - _TAG_BYTES, b"\0")
    return ChaCha20Poly1305(key).encrypt(_NONCE, padded, None)


def decrypt(key: bytes, data: bytes) -> bytes:
    try:
        return Reader(ChaCha20Poly1305(key).decrypt(_NONCE, data, None)).sized(MOST_FILE_BYTES)
    except (InvalidTag, ValueError) as error:
        raise WireError("it does not decrypt") from error


def read_signed(head: Head, text: bytes) -> Signed:
    """From the decrypted part of an index. The signature is not checked."""
    reader = Reader(text)
    signature, writer, fleet_ms = reader.raw(SIGNATURE_BYTES), reader.raw(ID_BYTES), reader.number()
    records = [Record.read(reader) for _ in range(reader.number(_MOST_LISTED))]
    entries = [_read_entry(reader, name) for name in head.parcels]
    reader.finish()
    digest = digest_of(head.to_bytes(), text[SIGNATURE_BYTES:])
    return Signed(Body(writer, fleet_ms, records, entries), digest, signature)


def _list(items: Sequence[bytes]) -> bytes:
    return varint(len(items)) + b"".join(items)


def _read_list(reader: Reader, size: int) -> list[bytes]:
    return [reader.raw(size) for _ in range(reader.number(_MOST_LISTED))]


def _entry_bytes(entry: Entry) -> bytes:
    writer, keeps, clock, counters = entry.origin
    times = _list([one.robot + varint(one.seen_at) + varint(one.counted_ms) for one in counters])
    parcel = bytes((entry.kind,)), varint(entry.size), entry.key, entry.digest
    return b"".join((*parcel, writer, varint(keeps), clock.to_bytes(), times, sized(entry.about)))


def _read_entry(reader: Reader, name: str) -> Entry:
    kind, size = Kind(reader.number(max(Kind))), reader.number(MOST_FILE_BYTES)
    key, digest, writer = reader.raw(KEY_BYTES), reader.raw(DIGEST_BYTES), reader.raw(ID_BYTES)
    keeps, clock, count = reader.number(), Clock.read(reader), reader.number(MOST_COUNTERS)
    counters = tuple(
        Counter(reader.raw(COUNTER_BYTES), reader.number(), reader.number()) for _ in range(count)
    )
    return Entry(name, kind, size, key, digest, Origin(writer, keeps, clock, counters), reader.sized(_PAD_TO))
