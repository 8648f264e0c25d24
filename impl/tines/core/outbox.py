"""What was, or is about to be, sent to one peer and is not acked yet."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from .fragments import frame_of
from .ledger import Ledger
from .limits import Limits
from .observation import NodeId, ObservationId
from .wire import IdList, encode, ids_per_frame


class Proposal(NamedTuple):
    """A frame, and what to note once it has gone. Until then nothing changes, so `Busy` undoes nothing."""

    frame: bytes
    commit: Callable[[], object]


def backoff(tries: int, limits: Limits) -> int:
    """The wait after an observation has been sent whole `tries` times."""
    doublings = min(max(0, tries - limits.quick_tries), 64)
    return min(limits.retry_ms << doublings, limits.max_backoff_ms)


@dataclass(slots=True)
class Entry:
    due: int
    tries: int = 0
    index: int = 0


class Outbox:
    """The oldest due entry goes first, so one fragmented observation is finished before the next."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._limits = ledger.limits
        self.capacity = ledger.limits.outbox
        self.entries: dict[ObservationId, Entry] = {}

    def is_full(self) -> bool:
        return len(self.entries) >= self.capacity

    def add(self, id: ObservationId, due: int) -> None:
        self.entries[id] = Entry(due)

    def remove(self, id: ObservationId) -> None:
        self.entries.pop(id, None)

    def was_sent(self, id: ObservationId) -> bool:
        entry = self.entries.get(id)
        return entry is not None and (entry.tries > 0 or entry.index > 0)

    def tired(self) -> list[ObservationId]:
        """The entries that have used up their quick tries."""
        quick_tries = self._limits.quick_tries
        return [id for id, entry in self.entries.items() if entry.tries > quick_tries]

    def first_due(self, tired: bool = False) -> ObservationId | None:
        now, quick_tries = self._ledger.now, self._limits.quick_tries
        for id, entry in self.entries.items():
            if entry.due <= now and (entry.tries > quick_tries) == tired:
                return id
        return None

    def propose(self, mtu: int) -> Proposal | None:
        ledger = self._ledger
        while self.entries and (id := self.first_due() or self.first_due(tired=True)):
            obs = ledger.store.get(id, ledger.now)
            if obs is not None and not obs.expired:
                entry = self.entries[id]
                frame, next_index = frame_of(ledger.me, obs, mtu, entry.index)
                return Proposal(frame, lambda: self._sent(entry, next_index))  # noqa: B023
            self.remove(id)
        return None

    def _sent(self, entry: Entry, next_index: int) -> None:
        entry.index = next_index
        if next_index == 0:
            entry.tries += 1
            entry.due = self._ledger.now + backoff(entry.tries, self._limits)


class Receipts:
    """Ids waiting to go out in an Ack or a Holding. One that finds no room is left for the resend to earn."""

    def __init__(self, kind: type[IdList], me: NodeId, capacity: int) -> None:
        self._kind = kind
        self._me = me
        self._capacity = capacity
        self._ids: dict[ObservationId, None] = {}

    def add(self, id: ObservationId) -> None:
        if len(self._ids) < self._capacity:
            self._ids[id] = None

    def propose(self, mtu: int) -> Proposal | None:
        if not self._ids:
            return None
        ids = tuple(islice(self._ids, ids_per_frame(mtu)))

        def commit() -> None:
            for id in ids:
                del self._ids[id]

        return Proposal(encode(self._kind(self._me, ids)), commit)
