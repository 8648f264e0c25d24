"""A node's own state, which every rule shares: who it is, the time, the store and the events."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .events import NodeEvent
from .limits import Limits
from .observation import NodeId, Observation, ObservationId
from .store import MailState, Store, StoreError, TrimPolicy, best_effort


class Ledger:
    """Every write goes through here, so the node knows when to flush and when to purge."""

    def __init__(self, me: NodeId, store: Store, limits: Limits, salt: int) -> None:
        self.me = me
        self.store = store
        self.limits = limits
        self.salt = salt
        # Where the last contact stopped relaying, so that short contacts do not all offer the same mail.
        self.relay_from = 0
        self.now = 0
        self.events: deque[NodeEvent] = deque(maxlen=limits.events)
        self.dirty = False
        self.flush_failed = False
        # Never acked, offered or shown.
        self.unflushed_mail: set[ObservationId] = set()
        self.purge_at: int | None = 0

    def insert(self, obs: Observation) -> bool:
        if obs.dest is None:
            new = self.store.insert(obs, self.now)
        else:
            mine = obs.dest.to == self.me
            state, grace_ms = (MailState.INBOX, self.limits.stub_grace_ms) if mine else (MailState.CARRIED, 0)
            new = self.store.insert(obs, self.now, state, grace_ms)
            if new:
                self.unflushed_mail.add(obs.id)
                expiry = self.now - obs.age_ms + obs.dest.lifetime_ms + 1
                self.purge_at = expiry if self.purge_at is None else min(self.purge_at, expiry)
        self.dirty |= new
        return new

    def advance(self, id: ObservationId, state: MailState) -> None:
        self.dirty = True
        self.store.advance(id, state)

    def flush(self, new_facts: Iterable[ObservationId] = ()) -> None:
        """Make the store durable. If that fails, unflushed mail and `new_facts` are taken out again."""
        try:
            self.store.flush(self.now)
        except StoreError:
            self.flush_failed = True
            for id in [*self.unflushed_mail, *new_facts]:
                with best_effort():
                    self.store.remove(id)
                    self.unflushed_mail.discard(id)
            self.purge_at = self.now  # The failure may have undone a purge.
            raise
        self.dirty = self.flush_failed = False
        self.unflushed_mail.clear()

    def purge(self) -> list[ObservationId]:
        """The ids of the mail that has just expired."""
        if self.purge_at is None or self.now < self.purge_at:
            return []
        self.purge_at = self.now + self.limits.retry_ms
        purged: list[ObservationId] = []
        with best_effort(), self._flushed_if_it_fails():
            purged = self.store.purge(self.now)
            self.dirty |= bool(purged)
            self.purge_at = self.store.next_purge(self.now)
        return purged

    def trim(self, policy: TrimPolicy) -> int:
        with self._flushed_if_it_fails():
            removed = self.store.trim(policy, self.now)
        self.dirty |= removed > 0
        return removed

    @contextmanager
    def _flushed_if_it_fails(self) -> Iterator[None]:
        """A store whose run of writes broke off may refuse all others until its next flush."""
        try:
            yield
        except StoreError:
            self.dirty = True
            raise
