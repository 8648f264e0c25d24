"""What is remembered of one message that this robot sent."""

from dataclasses import dataclass
from enum import IntEnum
from hashlib import blake2s
from struct import Struct
from typing import NamedTuple

from tines.core.consts import ID_BYTES
from tines.core.envelope import STREAM_BYTES
from tines.core.observation import NodeId, ObservationId
from tines.core.slip import Mark
from tines.stores.sent_row import SentRow

_TOKEN_BYTES = 12
NO_TOKEN = bytes(_TOKEN_BYTES)
_NO_ID = bytes(ID_BYTES)
_FIXED = Struct(f">{ID_BYTES}sqQQQIBB????{_TOKEN_BYTES}s{ID_BYTES}s")
_IS_FILE = 0x80  # In the byte of its way. Its size and its name then come before its topic.
_FILE = Struct(">QB")


class Way(IntEnum):
    """How it was sent, which decides what can be learnt of it. The numbers are stored."""

    SEALED = 0
    SEALED_FOR_A_BOARD = 1
    TO_ITSELF = 2
    TO_ITS_OWN_BOARD = 3
    TO_ONE_WITHOUT_KEYS = 4
    WITHOUT_KEYS = 5
    BY_1_0 = 6


class Stage(IntEnum):
    """What is left to wait for. Only in the first three is anything. The numbers are stored."""

    UNHEARD = 0
    IN_THE_INBOX = 1
    CHASED = 2
    FINISHED = 3
    VOID = 4
    """Cancelled or expired, so that no later message follows it."""


_WAYS, _MARKS = tuple(Way), tuple(Mark)


class SentFile(NamedTuple):
    name: bytes
    size: int


@dataclass(slots=True)
class Entry:
    """A long message has one, under its head's id."""

    id: ObservationId
    to: NodeId
    topic: bytes
    """Empty if 1.0 had closed it."""
    way: Way
    born: int
    """On the store's own clock."""
    lifetime_ms: int
    mail_serial: int
    """Which reboots it has been through goes by this."""
    stamp: int = 0
    stream: bytes | None = None
    number: int = 0
    key: int = 0
    """The serial of its recipient's entry in the roster, as on its label."""
    token: bytes = NO_TOKEN
    is_urgent: bool = False

    mark: Mark = Mark.NONE
    is_called_back: bool = False
    is_given_up: bool = False
    """Its copy here was closed by `done`, or because of a removal."""
    never_left: bool = False
    """Its copy here has gone, and no other was ever made."""
    replaced_by: ObservationId | None = None

    serial: int = 0
    change: int | None = None
    file: SentFile | None = None

    @property
    def thread(self) -> int:
        return thread_of(self.to, self.topic, is_file=self.file is not None)

    @property
    def place(self) -> bytes | None:
        return place_of(self.to, self.stream, self.number) if self.stream else None

    @property
    def gets_word(self) -> bool:
        """Whether a cancel can reach it, and be answered."""
        return self.way <= Way.TO_ITSELF

    @property
    def has_arrived(self) -> bool:
        """A keeper withdraws what it has put on a board's wire, whether or not the board got it."""
        is_in_doubt = self.mark is Mark.WITHDRAWN and self.way is Way.SEALED_FOR_A_BOARD
        return self.mark not in (Mark.NONE, Mark.CANCELLED) and not is_in_doubt

    @property
    def is_cancelled(self) -> bool:
        """Whether it was stopped in time, so that no program will ever be shown it."""
        is_stopped = self.never_left and (self.is_called_back or self.is_given_up)
        return self.mark is Mark.CANCELLED or (self.mark is Mark.NONE and is_stopped)

    def stage(self, *, is_live: bool) -> Stage:
        if not is_live or self.is_cancelled:
            return Stage.VOID
        is_open = not self.has_arrived or (self.mark is Mark.DELIVERED and self.gets_word)
        if self.is_called_back:
            return Stage.CHASED if is_open else Stage.VOID
        if not is_open:
            return Stage.FINISHED
        return Stage.UNHEARD if self.mark is Mark.NONE else Stage.IN_THE_INBOX

    def body(self) -> bytes:
        flags = self.is_urgent, self.is_called_back, self.is_given_up, self.never_left
        times = self.born, self.lifetime_ms, self.mail_serial, self.stamp
        ends = self.token, self.replaced_by or _NO_ID
        way, file = self.way | _IS_FILE * bool(self.file), self.file
        of_file = _FILE.pack(file.size, len(file.name)) + file.name if file else b""
        return _FIXED.pack(self.to, *times, self.key, way, self.mark, *flags, *ends) + of_file + self.topic


def entry_in(row: SentRow) -> Entry:
    to, born, lifetime_ms, mail_serial, stamp, key, way, mark, *flags, token, replaced_by = (
        _FIXED.unpack_from(row.body)
    )
    is_urgent, is_called_back, is_given_up, never_left = flags
    topic, file = row.body[_FIXED.size :], None
    if way & _IS_FILE:
        size, length = _FILE.unpack_from(topic)
        topic, file = topic[_FILE.size + length :], SentFile(topic[_FILE.size : _FILE.size + length], size)
    return Entry(
        row.id,
        to,
        topic,
        _WAYS[way & ~_IS_FILE],
        born,
        lifetime_ms,
        mail_serial,
        stamp,
        row.place[:STREAM_BYTES] if row.place else None,
        number_at(row.place) if row.place else 0,
        key,
        token,
        is_urgent,
        _MARKS[mark],
        is_called_back,
        is_given_up,
        never_left,
        None if replaced_by == _NO_ID else replaced_by,
        row.serial,
        row.change,
        file,
    )


def thread_of(to: NodeId, topic: bytes, *, is_file: bool) -> int:
    """What all mail to one recipient on one topic has in common. Its files keep an order of their own."""
    return int.from_bytes(blake2s(to + topic, digest_size=8).digest(), "big", signed=True) ^ is_file


def place_of(to: NodeId, stream: bytes, number: int) -> bytes:
    """Places sort by number."""
    return stream + to + number.to_bytes(8, "big")


def number_at(place: bytes) -> int:
    return int.from_bytes(place[-8:], "big")


def token_of(text: str) -> bytes:
    """What is kept of a request's token."""
    return blake2s(text.encode(), digest_size=_TOKEN_BYTES).digest() if text else NO_TOKEN
