"""Receipts and cancels: "Slips" in docs/receipts.md."""

from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

from .envelope import TOPIC, Envelope, Label, read_envelope
from .rules import Malformed, varint
from .wire import Dest, Observation, Reader, option, require

RECEIPT, CANCEL = 3, 4
PAGE = 512


class Mark(IntEnum):
    """What a slip says of one message."""

    NONE = 0
    DELIVERED = 1
    DONE = 2
    CANCELLED = 3
    UNREAD = 4
    WITHDRAWN = 5


class Slip(NamedTuple):
    """What a slip says. `marks` is by number, and leaves out those that are 0."""

    part: int
    writer: bytes
    to: bytes
    label: Label
    board: bytes | None
    stream: bytes
    page: int
    marks: dict[int, Mark]

    @property
    def sender(self) -> bytes:
        """Who wrote the mail that it is about."""
        return self.to if self.part == RECEIPT else self.writer

    @property
    def keeper(self) -> bytes:
        """The robot at the other end: the mail's recipient, or that one's keeper."""
        return self.writer if self.part == RECEIPT else self.to

    @property
    def recipient(self) -> bytes:
        """Whom that mail is for."""
        return self.board or self.keeper


def write_slip(slip: Slip, seq: int, lifetime_ms: int) -> Observation:
    """The slip with the fewest runs that will do, not yet signed."""
    numbers = range(PAGE * slip.page, max(slip.marks, default=PAGE * slip.page) + 1)
    runs = groupby(slip.marks.get(number, Mark.NONE) for number in numbers)
    rest = option(slip.board, bytes) + slip.stream + varint(slip.page)
    rest += b"".join(varint(8 * len(list(run)) + mark) for mark, run in runs)
    payload = Envelope(slip.part, slip.label, rest).encode()
    return Observation(slip.writer, seq, 0, None, TOPIC, payload, Dest(slip.to, lifetime_ms))


def read_slip(mail: Observation) -> Slip | None:
    """None for whatever is no slip."""
    try:
        part, label, rest = read_envelope(mail)
        require(part in (RECEIPT, CANCEL))
        r = Reader(rest)
        board, stream, page = r.option(lambda: r.raw(16)), r.raw(8), r.number(0, 2**55 - 1)
        marks = list[Mark]()
        while r.data or not marks:
            length, mark = divmod(r.number(), 8)
            require(1 <= length <= PAGE - len(marks))
            require(mark in (list(Mark) if part == RECEIPT else [Mark.NONE, Mark.CANCELLED]))
            marks += [Mark(mark)] * length
    except Malformed:
        return None
    assert mail.dest
    by_number = {PAGE * page + offset: mark for offset, mark in enumerate(marks) if mark}
    return Slip(part, mail.observer, mail.dest.to, label, board, stream, page, by_number)
