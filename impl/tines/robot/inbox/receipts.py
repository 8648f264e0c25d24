"""Writing the receipts that are owed."""

from collections import defaultdict
from functools import cached_property
from hashlib import blake2s

from tines.core.ages import U64_MAX
from tines.core.envelope import STREAM_BYTES, Label, Part
from tines.core.slip import PAGE, Mark, slip_payload
from tines.robot.host import NodeHost
from tines.robot.inbox.entry import Entry, Page
from tines.robot.inbox.marks import Marks
from tines.robot.inbox.pace import Pace
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.store import RobotStore

_AT_ONCE = 64  # For each sender, since one may have used up its room.
_FIRST_RETRY_MS = 250
_LAST_RETRY_MS = 30_000


class Receipts:
    """A page stops being owed in the flush that saves its receipt, so a crash can only repeat one."""

    def __init__(self, store: RobotStore, members: Members, host: NodeHost, machine: Machine) -> None:
        self._store, self._members, self._host, self._machine = store, members, host, machine
        self._pace = Pace()
        self._number = 0
        self._due: dict[str, None] = {}  # Pages whose time has come.
        self._is_behind = True  # Whether pages may be owed that neither the pace nor `_due` knows of.
        self._retry_at, self._retry_ms = 0, _FIRST_RETRY_MS

    @property
    def due_at(self) -> int | None:
        at = self._pace.due_at
        if self._due or self._is_behind:
            return self._retry_at if at is None else min(at, self._retry_at)
        return at

    @property
    def is_behind(self) -> bool:
        """Whether `issue` has yet to look at the store, since the start or a rollback."""
        return self._is_behind

    def note_rise(self, page: Page, mark: Mark, entry: Entry | None) -> None:
        now = self._machine.now()
        self._pace.note_change(
            page.sender, mark, bool(entry and entry.is_urgent), entry.born if entry else now, now
        )

    def note_rollback(self) -> None:
        if not self._is_behind:
            self._is_behind = True
            self._put_off(self._machine.now())

    def hasten(self) -> None:
        """All that is owed is due at once."""
        self._is_behind, self._retry_at = True, 0

    def issue(self, marks: Marks, now: int) -> None:
        """Call it only when the marks are flushed. Raises `StoreError`."""
        if senders := tuple(one.hex() for one in self._pace.take_due(now)):
            fresh = dict.fromkeys(name for name in marks.owed if name.startswith(senders))
            self._due = fresh | self._due
        elif now < self._retry_at:
            return
        if self._is_behind:
            self._due, self._is_behind = self._due | dict.fromkeys(marks.owed), False
        if not self._due:
            self._retry_ms = _FIRST_RETRY_MS
            return
        names = self._next_due()
        self._host.reserve(len(names))
        for name in names:
            del self._due[name]
            if name in marks.owed and not self._write(Page.named(name), marks, now):
                self._due[name] = None  # There may still be room for one that replaces another.
            else:
                marks.owed.discard(name)
        if self._due.keys() >= set(names):
            self._put_off(now)
        else:
            self._retry_at, self._retry_ms = 0, _FIRST_RETRY_MS

    def _next_due(self) -> list[str]:
        by_sender: defaultdict[str, list[str]] = defaultdict(list)
        for name in self._due:
            by_sender[name.partition("/")[0]].append(name)
        return [name for names in by_sender.values() for name in names[:_AT_ONCE]]

    def _put_off(self, now: int) -> None:
        self._retry_at, self._retry_ms = now + self._retry_ms, min(2 * self._retry_ms, _LAST_RETRY_MS)

    def _write(self, page: Page, marks: Marks, now: int) -> bool:
        """False if there is no room for it yet. One that nobody could use is not written."""
        members, sheet = self._members, marks.sheets.get(page)
        entry = members.roster.robot(page.sender)
        lifetime_ms = sheet.ends_at - self._store.time_at(now) if sheet else 0
        may_speak = members.keys and not members.is_shut_out and (not page.board or members.keeps(page.board))
        if (
            not (sheet and sheet.marks and entry and may_speak and lifetime_ms > 0)
            or page.sender == members.me
        ):
            return True
        self._number += 1
        series = blake2s(page.name.encode(), key=self._start, digest_size=STREAM_BYTES).digest()
        label = Label(0, series, self._number, entry.serial)
        payload = slip_payload(
            Part.RECEIPT, label, page.board, page.stream, page.first // PAGE, bytes(sheet.marks)
        )
        return self._host.node._issue(page.sender, payload, min(lifetime_ms, U64_MAX), now)

    @cached_property
    def _start(self) -> bytes:
        """Each start has series of its own, since it may be from a restored disk."""
        return self._machine.random_bits(64).to_bytes(8, "big")
