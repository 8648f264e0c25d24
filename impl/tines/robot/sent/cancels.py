"""Writing the slips that chase cancelled mail. One that cannot be written at once is noted as owed."""

from dataclasses import dataclass
from typing import NamedTuple

from tines.core.consts import ID_BYTES
from tines.core.envelope import STREAM_BYTES, Label, Part
from tines.core.observation import NodeId
from tines.core.slip import GRACE_MS, PAGE, Mark, slip_payload
from tines.core.stamps import marked
from tines.robot.host import NodeHost
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.sent.ages import Ages
from tines.robot.sent.entry import Entry
from tines.robot.sent.ledger import Ledger
from tines.robot.sent.streams import random_stream
from tines.robot.store import RobotStore

_AT_ONCE = 64  # Of the slips that are owed to one recipient.
_RETRY_MS = 30_000
_SERIES_KEPT = 1024
_OWED = "ledger/owed/"


class _Page(NamedTuple):
    to: NodeId
    stream: bytes
    number: int

    @property
    def key(self) -> str:
        return f"{_OWED}{(self.to + self.stream).hex()}{self.number:x}"


@dataclass(slots=True)
class _Series:
    stream: bytes
    marks: bytearray
    issued: int = 0
    ends_at: int = 0
    """When the last of its mail does, on the store's own clock."""
    key: int = 0
    stamp: int = 0
    """The latest of its mail's. A board refuses by this what it has no more room to remember."""
    may_hold_up: bool = False
    """Whether later mail may be waiting for one that was cancelled since its last slip."""

    def add(self, entry: Entry) -> None:
        self.may_hold_up |= entry.replaced_by is None
        self.marks[entry.number % PAGE] = Mark.CANCELLED
        self.ends_at, self.key = max(self.ends_at, entry.born + entry.lifetime_ms), max(self.key, entry.key)
        self.stamp = max(self.stamp, entry.stamp)


class Cancels:
    """However many messages of a page one flush cancels, it writes one slip."""

    def __init__(
        self,
        store: RobotStore,
        host: NodeHost,
        members: Members,
        ledger: Ledger,
        ages: Ages,
        machine: Machine,
    ) -> None:
        self._store, self._host, self._members = store, host, members
        self._ledger, self._ages, self._machine = ledger, ages, machine
        self._series: dict[_Page, _Series] = {}
        self._fresh: dict[_Page, None] = {}
        self._rollbacks = ledger.rollbacks
        self._tried_through: dict[str, str] = {}  # By the start of the keys, which names the recipient.
        self.due_at: int | None = ages.time() if store.note_keys_after(_OWED, "", 1) else None
        """When `pay` next has work, on the store's own clock."""

    def chase(self, entry: Entry) -> None:
        """It has been saved as called back. Call `write` before the flush."""
        assert entry.stream
        self._heed_rollbacks()
        page = _Page(entry.to, entry.stream, entry.number // PAGE)
        self._series_of(page).add(entry)
        self._fresh[page] = None

    def write(self) -> None:
        """As far as the reserved sequence numbers go."""
        self._heed_rollbacks()
        fresh, self._fresh = self._fresh, {}
        for page in fresh:
            has_seq = self._host.has_reserved_seq
            if not (has_seq and self._issue(page)):
                self._store.set_note(page.key, True)
                self._look_by(self._ages.time() + _RETRY_MS * has_seq)

    def pay(self) -> None:
        """Try some of what is owed to each recipient, and flush. Raises `StoreError`."""
        self._heed_rollbacks()
        store, time, keys = self._store, self._ages.time(), self._next_owed()
        self.due_at = time + _RETRY_MS
        self._host.reserve(len(keys))
        with self._host.transaction():
            for key in [key for key in keys if self._issue(_page_at(key))]:
                self.due_at = time  # Which also finds them again, should the flush fail.
                store.set_note(key, None)
        if self.due_at > time and not store.note_keys_after(_OWED, "", 1):
            self.due_at = None

    def _next_owed(self) -> list[str]:
        keys: list[str] = []
        to = ""
        while first := self._store.note_keys_after(_OWED, to and f"{to}~", 1):
            to = first[0][: len(_OWED) + 2 * ID_BYTES]
            some = self._store.note_keys_after(to, self._tried_through.pop(to, ""), _AT_ONCE) or first
            keys += some
            if len(some) == _AT_ONCE:
                self._tried_through[to] = some[-1]
        return keys

    def _issue(self, page: _Page) -> bool:
        """Whether it is owed no longer, which may be because nobody is left to tell."""
        series, members = self._series_of(page), self._members
        if series.may_hold_up:
            self._mark_lapsed(page, series)
        roster, marks = members.roster, bytes(series.marks).rstrip(b"\0")
        lifetime_ms = series.ends_at + GRACE_MS - self._ages.time()
        reader = roster.robot(page.to) or roster.keeper(page.to)
        if not marks or lifetime_ms <= 0 or reader is None or roster.entries()[page.to].serial > series.key:
            return True
        to = members.invite.fleet.node_id(reader.name)
        series.issued += 1
        label = Label(0, series.stream, series.issued, reader.serial)
        board = None if to == page.to else page.to
        payload = slip_payload(Part.CANCEL, label, board, page.stream, page.number, marks)
        return self._host.node._issue(to, payload, lifetime_ms, self._machine.now(), marked(series.stamp))

    def _mark_lapsed(self, page: _Page, series: _Series) -> None:
        """The recipient cannot tell what a cancelled message followed, so it waits for all below."""
        first, last = PAGE * page.number, series.marks.rfind(Mark.CANCELLED)
        entries = self._ledger.numbered(page.to, page.stream, first, first + last)
        awaited = {entry.number for entry in entries if entry.mark or self._ages.left_ms(entry) >= 0}
        for at in range(first == 0, last):
            if not series.marks[at] and first + at not in awaited:
                series.marks[at] = Mark.UNREAD
        series.may_hold_up = False

    def _series_of(self, page: _Page) -> _Series:
        if (series := self._series.pop(page, None)) is None:
            series, first = _Series(random_stream(self._machine), bytearray(PAGE)), PAGE * page.number
            for entry in self._ledger.numbered(page.to, page.stream, first, first + PAGE - 1):
                if entry.is_called_back or entry.is_cancelled:
                    series.add(entry)
            if len(self._series) >= _SERIES_KEPT:
                del self._series[next(iter(self._series))]
        self._series[page] = series
        return series

    def _look_by(self, time: int) -> None:
        self.due_at = time if self.due_at is None else min(self.due_at, time)

    def _heed_rollbacks(self) -> None:
        """A cancel that was not kept must not go out with the next."""
        if self._rollbacks != self._ledger.rollbacks:
            self._rollbacks, self._series, self._fresh = self._ledger.rollbacks, {}, {}


def _page_at(key: str) -> _Page:
    text, end = key.removeprefix(_OWED), 2 * (ID_BYTES + STREAM_BYTES)
    start = bytes.fromhex(text[:end])
    return _Page(start[:ID_BYTES], start[ID_BYTES:], int(text[end:], 16))
