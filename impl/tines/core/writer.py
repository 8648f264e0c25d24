"""Every change to the store goes through here, so the node knows when to flush and when to purge."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from .context import Context
from .events import Expired
from .lazy_flush import LazyFlush
from .log import Log
from .observation import NodeId, Observation, ObservationId
from .spread.slips import Slips
from .spread.stock import Stock
from .store import MailState, StoreError, TrimPolicy, best_effort
from .wire import Place


class Writer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.store
        self._unflushed_mail: set[ObservationId] = set()
        self._last_flush_failed = False
        self.dirty = False  # The next poll flushes.
        self.lazy = LazyFlush(context)  # For packed facts and bookmarks, on a node with a log.
        self.has_unflushed_facts = False
        self.failed_flushes = 0  # Each may have put the store back to the last good one.
        self._closing_listeners: list[Callable[[ObservationId], None]] = []
        self.purge_at: int | None = 0
        self._stock: Stock | None = None
        self._slips: Slips | None = None

    def report_to(self, stock: Stock, slips: Slips) -> None:
        self._stock, self._slips = stock, slips

    def note_change(self) -> None:
        """The node's owner has written something that is to be flushed in this poll."""
        self.dirty = True

    def report_closed_mail_to(self, listener: Callable[[ObservationId], None]) -> None:
        self._closing_listeners.append(listener)

    def is_unflushed(self, mail: ObservationId) -> bool:
        """Such mail is never acked, offered or shown."""
        return mail in self._unflushed_mail

    def wants_flush(self) -> bool:
        """Whether a flush is worth a poll of its own. One that has just failed is not."""
        return self.dirty and not self._last_flush_failed

    def is_flushed(self) -> bool:
        return not self.dirty and self.lazy.due_at is None

    def flush_in_this_poll(self) -> None:
        """Even what could have waited."""
        self.dirty |= self.lazy.due_at is not None

    def insert(self, obs: Observation, state: MailState = MailState.CARRIED, grace_ms: int = 0) -> bool:
        """Only `Admission` calls this."""
        now = self._context.now
        if obs.dest is None:
            new = self._store.insert(obs, now)
            self.has_unflushed_facts |= new
        elif new := self._store.insert(obs, now, state, grace_ms):
            if state is not MailState.RELEASED:  # After a failed flush, its stub must not be taken out.
                self._unflushed_mail.add(obs.id)
            if self._stock:
                self._stock.note_stored(obs, state)
            expiry = now - obs.age_ms + obs.dest.lifetime_ms + 1
            self.purge_at = expiry if self.purge_at is None else min(self.purge_at, expiry)
        self.dirty |= new
        return new

    def insert_facts(
        self, facts: Sequence[Observation], encodings: Sequence[bytes]
    ) -> Sequence[bool | StoreError]:
        """What `insert` returns or raises for each. Only `Admission` calls this."""
        outcomes = self._store._insert_facts(facts, encodings, self._context.now)
        if new := outcomes.count(True):
            self.has_unflushed_facts = True
            if self._context.log:
                self.lazy.add(new, sum(map(len, encodings)))
            else:
                self.dirty = True
        return outcomes

    def replace(self, signed: Observation) -> None:
        """Put it in the place of an unsigned copy. Only `Admission` calls this."""
        log = self._context.log
        self._store._replace(signed)
        if log and signed.dest is None:
            log.note_revised(log.serial_of(signed.id) or 0)
            self.has_unflushed_facts = True
            self.lazy.add(1, len(signed.payload))
        else:
            self.dirty, self.purge_at = True, self._context.now  # Mail now has its true lifetime.
            if self._stock and signed.dest:
                self._stock.note_rewritten(signed.id)

    def set_bookmark(self, log: Log, peer: NodeId, place: Place) -> None:
        with self._flushed_if_it_fails():
            if log.set_bookmark(peer, place):
                self.lazy.add(0, 0)

    def advance(self, id: ObservationId, state: MailState) -> None:
        self.dirty = True
        self._store.advance(id, state)
        if state is MailState.CLOSED:
            self._on_closed(id)
        if self._stock:
            self._stock.note_state(id, state)

    def flush(self, new_facts: Iterable[ObservationId] = ()) -> None:
        """Make the store durable. If that fails, unflushed mail and `new_facts` are taken out again."""
        now = self._context.now
        try:
            self._store.flush(now)
        except StoreError:
            self.flush_in_this_poll()  # And so in each until one succeeds: a store need not have gone back.
            self._last_flush_failed, self.has_unflushed_facts = True, False
            self.lazy.note_flush(has_failed=True)
            self.failed_flushes += 1
            for id in [*self._unflushed_mail, *new_facts]:
                with best_effort():
                    self._store.remove(id)
                    self._unflushed_mail.discard(id)
            self.purge_at = now  # The failure may have undone a purge.
            self._report_flush(has_failed=True)
            raise
        self.dirty = self._last_flush_failed = self.has_unflushed_facts = False
        self.lazy.note_flush(has_failed=False)
        self._unflushed_mail.clear()
        self._report_flush(has_failed=False)

    def purge(self) -> list[ObservationId]:
        """The ids of the mail that has just expired."""
        now = self._context.now
        if self.purge_at is None or now < self.purge_at:
            return []
        self.purge_at = now + self._context.limits.retry_ms
        purged: list[ObservationId] = []
        with best_effort(), self._flushed_if_it_fails(), self._reporting_unread():
            purged = self._store.purge(now)
            self.dirty |= bool(purged)
            for id in purged:
                self._on_closed(id)
                if self._stock:
                    self._stock.note_state(id, None)
            self.purge_at = self._store.next_purge(now)
        return purged

    def remove_facts(self, ids: Iterable[ObservationId]) -> None:
        self.dirty = True
        for id in ids:
            self._store.remove(id)

    def remove_mail(self, id: ObservationId, *, is_back_at_once: bool = False) -> None:
        """It leaves no stub."""
        self.dirty = True
        self._store.remove(id)
        self._unflushed_mail.discard(id)
        if self._stock and is_back_at_once:
            self._stock.note_rewritten(id)  # It is still urgent, if it was.
        elif self._stock:
            self._stock.note_state(id, None)

    def trim(self, policy: TrimPolicy) -> int:
        with self._flushed_if_it_fails():
            removed = self._store.trim(policy, self._context.now)
        self.dirty |= removed > 0
        if self._stock and removed:
            self._stock.note_trimmed()
        return removed

    def _on_closed(self, id: ObservationId) -> None:
        for listener in self._closing_listeners:
            listener(id)

    def _report_flush(self, *, has_failed: bool) -> None:
        if self._stock and self._slips:
            self._stock.note_flush(has_failed=has_failed)
            self._slips.note_flush(has_failed=has_failed)

    @contextmanager
    def _reporting_unread(self) -> Iterator[None]:
        """Raise `Expired` for the mail that a purge takes out of the inbox, even if it breaks off."""
        store, now = self._store, self._context.now
        records = sorted(store.purgeable(now), key=lambda record: record.serial)
        unread = (store.get(record.id, now) for record in records if record.state is MailState.INBOX)
        events = [Expired(mail.id, mail.observer, mail.topic) for mail in unread if mail]
        try:
            yield
        finally:
            for event in events:
                if not store.contains(event.id):
                    self._context.emit(event)

    @contextmanager
    def _flushed_if_it_fails(self) -> Iterator[None]:
        """A store whose run of writes broke off may refuse all others until its next flush."""
        try:
            yield
        except StoreError:
            self.dirty = True
            raise
