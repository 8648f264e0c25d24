"""Receipts and cancels: "Slips" in docs/receipts.md."""

from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

from .envelope import HEAD, MANIFEST, TAIL, TOPIC, WHOLE, Envelope, Label, read_envelope
from .records import Kind
from .roster import Roster
from .rules import Malformed, expired, varint
from .signatures import OWN, is_signed_by
from .spread_wire import Group, Verdict
from .sync_wire import mark_of
from .wire import Dest, Observation, Reader, option, require

RECEIPT, CANCEL = 3, 4
PAGE = 512
GRACE_MS = 7 * 86_400_000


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

    @property
    def covering(self) -> dict[int, Mark]:
        """The marks, without those by which a cancel only says that nothing need wait."""
        return {n: mark for n, mark in self.marks.items() if (self.part, mark) != (CANCEL, Mark.UNREAD)}


def label_of(observation: Observation) -> Label | None:
    """None for whatever is no envelope that a carrier can read."""
    try:
        return read_envelope(observation).label
    except Malformed:
        return None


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
            require(mark in (list(Mark) if part == RECEIPT else [Mark.NONE, Mark.CANCELLED, Mark.UNREAD]))
            marks += [Mark(mark)] * length
    except Malformed:
        return None
    assert mail.dest
    by_number = {PAGE * page + offset: mark for offset, mark in enumerate(marks) if mark}
    return Slip(part, mail.observer, mail.dest.to, label, board, stream, page, by_number)


def may_rise(old: Mark, new: Mark) -> bool:
    """Whether a message's mark may go from the one to the other."""
    return (
        old in (new, Mark.NONE)
        or (old is Mark.DELIVERED and new > old)
        or (old in (Mark.UNREAD, Mark.WITHDRAWN) and new is Mark.DONE)
    )


def mark_for(slip: Slip, mail: Observation) -> Mark:
    """What the slip says of this mail."""
    try:
        part, label, _ = read_envelope(mail)
    except Malformed:
        return Mark.NONE
    about = mail.observer, mail.dest and mail.dest.to, label.stream
    is_about = part in (WHOLE, HEAD, TAIL, MANIFEST) and about == (slip.sender, slip.recipient, slip.stream)
    return slip.covering.get(label.number, Mark.NONE) if is_about else Mark.NONE


def covers(slip: Slip, mail: Observation) -> bool:
    """Whether or not it is trusted."""
    return mark_for(slip, mail) is not Mark.NONE


def covers_named(slip: Slip, group: Group, number: int | None) -> bool:
    """Whether it covers what a Tender says that some mail is."""
    about = mark_of(slip.sender), mark_of(slip.recipient), slip.stream
    return about == (group.by, group.to, group.stream) and number in slip.covering


def is_trusted(roster: Roster | None, mail: Observation) -> bool:
    """Whether this is a slip that a robot acts on. One without keys has no roster."""
    if roster is None or (slip := read_slip(mail)) is None:
        return False
    writer = roster.entry_as(roster.name_of(slip.writer), Kind.ROBOT)
    if writer is None or not is_signed_by(mail, writer.signing_key, OWN):
        return False
    return slip.board is None or roster.keeps(roster.name_of(slip.keeper) or "", roster.name_of(slip.board))


def series(slip: Slip) -> tuple[bytes, bytes, bytes]:
    """What the slips that replace each other have in common."""
    return slip.writer, slip.to, slip.label.stream


def replaces(new: Slip, old: Slip) -> bool:
    """Whether a node that has the one needs the other no more."""
    return series(new) == series(old) and new.label.number > old.label.number


def answers_for(slip: Slip, group: Group, number: int | None) -> bool:
    """Whether this is the slip that a Tender names, or one that replaces it."""
    named = mark_of(slip.writer), mark_of(slip.to), slip.label.stream
    return named == (group.by, group.to, group.stream) and slip.label.number >= (number or 0)


def says_all_of(new: Slip, old: Slip) -> bool:
    """What a writer owes to the earlier slips of a series."""
    subject = [(slip.part, slip.board, slip.stream, slip.page) for slip in (new, old)]
    rise = [may_rise(mark, new.marks.get(number, Mark.NONE)) for number, mark in old.covering.items()]
    return subject[0] == subject[1] and all(rise)


def comes_to_rest(slip: Slip, me: bytes, peer: bytes, verdict: Verdict) -> bool:
    """Whether a slip rests once a peer has said this of it. An Ack frame says `ACK`."""
    return (verdict is Verdict.ACK and peer == slip.to) or (verdict is Verdict.RESTS and me != slip.writer)


def outcome(mail: Observation, age_ms: int, heard: list[tuple[Slip, int]]) -> str:
    """What its sender tells of mail that has left it. Each trusted receipt has the mail's age then."""
    assert mail.dest
    known = Mark.NONE
    for receipt, came_at_ms in heard:
        mark = mark_for(receipt, mail)
        is_doubtful = mark is Mark.CANCELLED and came_at_ms > mail.dest.lifetime_ms + GRACE_MS
        known = mark if may_rise(known, mark) and not is_doubtful else known
    if known is Mark.NONE:
        return "expired" if expired(age_ms, mail.dest.lifetime_ms) else "pending"
    return {Mark.DONE: "done", Mark.CANCELLED: "cancelled"}.get(known, "delivered")
