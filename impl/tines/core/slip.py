"""Receipts and cancels, which `docs/receipts.md` specifies."""

from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

from .codec import Reader, WireError, varint
from .consts import ID_BYTES
from .envelope import STREAM_BYTES, Envelope, Label, Part, envelope_of
from .observation import NodeId, Observation

PAGE = 512
"""How many numbers one slip is about."""
GRACE_MS = 7 * 86_400_000
"""How long a slip outlives the last of its mail."""
_MARKS = 8
_LAST_PAGE = 2**55 - 1
_PARTS = bytes((Part.RECEIPT,)), bytes((Part.CANCEL,))


class Mark(IntEnum):
    """What a slip says of one message."""

    NONE = 0
    DELIVERED = 1
    DONE = 2
    CANCELLED = 3
    UNREAD = 4
    WITHDRAWN = 5

    def rises_to(self, later: "Mark") -> bool:
        """Whether a message with this mark may be given that one."""
        if self in (Mark.NONE, Mark.DELIVERED):
            return later > self
        return self in (Mark.UNREAD, Mark.WITHDRAWN) and later is Mark.DONE


class Slip(NamedTuple):
    mail: Observation
    """The slip itself, as it travels."""
    is_cancel: bool
    label: Label
    board: NodeId | None
    stream: bytes
    page: int
    marks: bytes
    """One for each number from the page's first, as far as the slip goes."""

    @property
    def to(self) -> NodeId:
        assert self.mail.dest is not None
        return self.mail.dest.to

    @property
    def sender(self) -> NodeId:
        """Of the mail that it is about."""
        return self.mail.observer if self.is_cancel else self.to

    @property
    def opener(self) -> NodeId:
        """The robot that opens that mail: its recipient, or the keeper."""
        return self.to if self.is_cancel else self.mail.observer

    @property
    def recipient(self) -> NodeId:
        return self.board or self.opener

    def mark(self, number: int) -> Mark:
        """`NONE` unless it covers that message."""
        at = number - PAGE * self.page
        mark = Mark(self.marks[at]) if 0 <= at < len(self.marks) else Mark.NONE
        return Mark.NONE if self.is_cancel and mark is Mark.UNREAD else mark

    def lapsed(self) -> list[int]:
        """Of a cancel: the numbers for which nothing need wait."""
        return [number for number, mark in enumerate(self.marks, PAGE * self.page) if mark == Mark.UNREAD]


def slip_payload(
    part: Part, label: Label, board: NodeId | None, stream: bytes, page: int, marks: bytes
) -> bytes:
    """`marks` is as in `Slip`, and is not empty."""
    runs = b"".join(varint(_MARKS * len(list(run)) + mark) for mark, run in groupby(marks))
    return Envelope(
        part, label, (b"\1" + board if board else b"\0") + stream + varint(page) + runs
    ).to_bytes()


def slip_of(obs: Observation) -> Slip | None:
    """None unless it is one. Its signature is not looked at."""
    if obs.payload[1:2] not in _PARTS or (envelope := envelope_of(obs)) is None:
        return None
    reader, marks, is_cancel = Reader(envelope.rest), b"", envelope.part == Part.CANCEL
    allowed = (Mark.NONE, Mark.CANCELLED, Mark.UNREAD) if is_cancel else tuple(Mark)
    try:
        board = reader.raw(ID_BYTES) if reader.present() else None
        stream, page = reader.raw(STREAM_BYTES), reader.number(_LAST_PAGE)
        while not marks or reader.position < len(envelope.rest):
            length, mark = divmod(reader.number(), _MARKS)
            if mark not in allowed or not 0 < length <= PAGE - len(marks):
                return None
            marks += bytes((mark,)) * length
    except WireError:
        return None
    return Slip(obs, is_cancel, envelope.label, board, stream, page, marks)
