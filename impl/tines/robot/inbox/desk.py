"""What the rest of the robot tells the inbox, and asks of it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tines.core.envelope import Label
from tines.core.events import NodeEvent
from tines.core.marks import mark_of
from tines.core.observation import Observation, ObservationId
from tines.core.slip import Slip
from tines.core.store import MailRecord, MailState, StoreError
from tines.links.base import earliest
from tines.robot.handovers import Handovers
from tines.robot.host import NodeHost
from tines.robot.inbox.books import Books
from tines.robot.inbox.entry import Page
from tines.robot.inbox.queue import Place
from tines.robot.inbox.receipts import Receipts
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.post.letter import Letter
from tines.robot.store import RobotStore
from tines.robot.time.withholding import Withholding

_RETRY_MS = 1000


class Inbox:
    """It is one of the store's `caches`, and its `inbox`."""

    def __init__(
        self,
        store: RobotStore,
        members: Members,
        host: NodeHost,
        handovers: Handovers,
        withholding: Withholding,
        machine: Machine,
    ) -> None:
        self._store, self._members, self._host, self._now = store, members, host, machine.now
        self._receipts = receipts = Receipts(store, members, host, machine)
        self._open_books = partial(
            Books, store, members, host, handovers, withholding, machine.now, receipts.note_rise
        )
        self._books = self._open_books()
        self._not_before = 0

    # What happens to mail. None of these flushes.

    def take_whole(self, mail: Observation, label: Label, letter: Letter) -> None:
        """It has just been stored, with its letter."""
        self._books.take_whole(mail, label, letter)

    def take_half(self, half: Observation, label: Label) -> None:
        """It has just been stored, and its other half has not."""
        self._books.take_half(half, label)

    def hear_cancel(self, cancel: Slip) -> None:
        """A trusted one."""
        self._books.hear_cancel(cancel)

    def done(self, id: ObservationId, close: Callable[[ObservationId], bool]) -> bool:
        """A program is done with it. Returns what `close` does: whether it is known here."""
        return self._books.done(id, close)

    def hurry(self, id: ObservationId) -> None:
        """This robot has just sent it to itself, as urgent. Such mail is plain, so it has no label."""
        self._books.queue.add_urgent(id, self._now())
        self._books.lateness.note_own_urgent(id, self.is_urgent, self._now())

    def note_closed(self, id: ObservationId) -> None:
        """It need not be mail for this robot."""
        self._books.drop(id)

    def note_arrival(self, record: MailRecord) -> None:
        """Its recipient has acked it."""
        if self._members.keeps(record.to):
            self._books.note_ack_by_board(record.id)

    def note_purge(self, records: Sequence[MailRecord]) -> None:
        """They are about to be closed or removed."""
        for record in records:
            if record.state is not MailState.CLOSED:
                self._books.note_expiry(record)

    def note_handed(self, id: ObservationId) -> None:
        """A program is being given it."""
        self._books.queue.note_handed(id)
        self._books.lateness.note_handed(id, self._now())
        if self._store.scribe:
            self._store.scribe.note_shown(id)

    # Questions

    def after(self, place: Place, now: int) -> Iterator[tuple[MailRecord, Place]]:
        """The inbox in the order in which it is handed out, each record with the place just past it."""
        return self._books.queue.after(place, now)

    def is_behind(self, place: Place, record: MailRecord) -> bool:
        """Whether a reader at this place has gone past it."""
        return self._books.queue.is_behind(place, record)

    def may_have_been_handed(self, record: MailRecord) -> bool:
        """Of mail in the inbox."""
        return self._books.queue.may_have_been_handed(record)

    def is_hidden(self, id: ObservationId) -> bool:
        """Whether it waits for its predecessor."""
        return self._books.queue.is_hidden(id)

    def count_held_back(self) -> int:
        """How many messages to this robot wait for their predecessors."""
        ids = (wait.entry.id for wait in self._books.waiting if not wait.entry.is_urgent)
        return sum(self._store.mail_state(id) is MailState.INBOX for id in ids)

    def is_late(self, id: ObservationId) -> bool:
        """Whether a later message from its sender on its topic has overtaken it."""
        return id.hex() in self._books.lateness.notes

    def newer_than(self, id: ObservationId) -> list[ObservationId]:
        """The later mail of its thread in the inbox, the latest first, where only stamps can tell."""
        return self._books.lateness.in_later_streams(id)

    def is_urgent(self, id: ObservationId) -> bool:
        """Of mail in the inbox."""
        return id.hex() in self._books.queue.urgent

    def is_awaited(self, sender_mark: bytes, stream: bytes, number: int) -> bool:
        """Whether mail in the inbox may be held up for want of this message."""
        return self._books.order.awaits(sender_mark, stream, number)

    def has_half(self, sender_mark: bytes, stream: bytes, number: int) -> bool:
        """Whether one half of this message is in the inbox, without the other."""
        senders = (sender for sender in self._members.roster.entries() if mark_of(sender) == sender_mark)
        return any(self._books.has_half(Page.of(sender, b"", stream, number), number) for sender in senders)

    def may_give_to_board(self, record: MailRecord) -> bool:
        """Whether its turn has come."""
        return self._books.boards.may_give(record, self._now())

    def longest_wait_ms(self, id: ObservationId, now: int) -> int | None:
        """None unless it is held back for its predecessor."""
        waiting = self._books.waiting
        wait = waiting.get(id)
        return max(0, waiting.end_of(wait, now) - now) if wait and not wait.entry.is_urgent else None

    # Time

    @property
    def due_at(self) -> int | None:
        """When `step` or `take_events` has work."""
        books = self._books
        if books.events or books.boards.stirred:
            return self._not_before
        # On a full disk every poll has a rollback, and must not read all that waits again.
        first = None if self._receipts.is_behind else books.waiting.first_to_end(self._now())
        at = earliest((first and first[0], self._receipts.due_at))
        return None if at is None else max(at, self._not_before)

    def step(self) -> None:
        """End the waits that are over, offer the boards their next mail, and write receipts."""
        now = self._now()
        try:
            self._books.order.pass_overdue(now)
            self._flush_changes(now)
            self._books.boards.offer(now)
            self._receipts.issue(self._books.marks, now)
        except StoreError:
            self._not_before = now + _RETRY_MS
            raise

    def write_receipts(self) -> bool:
        """Some that are owed, whatever their pace. Returns whether to go on. Raises `StoreError`."""
        self._flush_changes(now := self._now())
        owed = sum(1 for _ in self._books.marks.owed)
        self._receipts.hasten()
        with self._host.transaction():
            self._receipts.issue(self._books.marks, now)
        return 0 < sum(1 for _ in self._books.marks.owed) < owed

    def catch_up(self, *, is_running: bool) -> None:
        """End the waits that are over, before mail is read: all, if no step follows. Raises `StoreError`."""
        now = self._now()
        while (
            now >= self._not_before and (first := self._books.waiting.first_to_end(now)) and first[0] <= now
        ):
            with self._host.transaction():
                self._books.order.pass_overdue(now)
            if is_running:
                return

    def save_lateness(self) -> None:
        """After mail was read, which may have made withheld mail late. Raises `StoreError`."""
        if self._books.lateness.notes.changed:
            self._host.node.flush(self._now())

    def take_events(self) -> list[NodeEvent]:
        """Call it after a poll or a step."""
        books = self._books
        events, books.events = books.events, []
        return [*events]

    def sweep(self) -> None:
        """Forget a little of what nothing can need any more, with the next flush."""
        for ledger in self._books.ledgers:
            ledger.sweep(self._store.time_at(self._now()))

    # As a cache

    def write_back(self) -> None:
        """A flush is about to be made."""
        try:
            for table in self._books.tables:
                if table.changed:
                    table.write_back()
        except StoreError:
            self.forget()
            raise

    def forget(self) -> None:
        """The store has gone back to its last flush."""
        self._books = self._open_books()
        self._receipts.note_rollback()

    def _flush_changes(self, now: int) -> None:
        books = self._books
        if books.marks.sheets.changed or books.waiting.notes.changed:
            self._host.node.flush(now)
