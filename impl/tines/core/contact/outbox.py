"""What was, or is about to be, sent to one peer and is not acked yet; and the acks that it is owed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from ..context import Context
from ..fragments import frame_of
from ..observation import ObservationId
from ..wire import IdList, encode, ids_per_frame
from .timing import Timing


class Proposal(NamedTuple):
    """A frame, and what to note once it has gone. Until then nothing changes, so `Busy` undoes nothing."""

    frame: bytes
    commit: Callable[[], object]


@dataclass(slots=True)
class _Entry:
    due: int
    tries: int = 0
    index: int = 0  # The next fragment.


class Outbox:
    """The oldest due entry goes first, so one fragmented observation is finished before the next.

    An entry is tired once it has used up its quick tries.
    """

    def __init__(self, context: Context, timing: Timing) -> None:
        self._context = context
        self._timing = timing
        self._entries: dict[ObservationId, _Entry] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, id: ObservationId) -> bool:
        return id in self._entries

    def __iter__(self) -> Iterator[ObservationId]:
        return iter(self._entries)

    def add(self, id: ObservationId, due: int) -> None:
        self._entries[id] = _Entry(due)

    def remove(self, id: ObservationId) -> None:
        self._entries.pop(id, None)

    def settle(self, id: ObservationId) -> bool:
        """The peer has replied to `id`. That counts, and ends the entry, only if some of it was sent."""
        entry = self._entries.get(id)
        was_sent = entry is not None and (entry.tries > 0 or entry.index > 0)
        if was_sent:
            del self._entries[id]
        return was_sent

    def tired(self) -> list[ObservationId]:
        quick_tries = self._timing.quick_tries
        return [id for id, entry in self._entries.items() if entry.tries > quick_tries]

    def revive(self) -> None:
        """Give the tired entries their quick tries again, starting now."""
        for id in self.tired():
            entry = self._entries[id]
            entry.tries, entry.due = 1, self._context.now

    def first_due(self, tired: bool = False) -> ObservationId | None:
        now, quick_tries = self._context.now, self._timing.quick_tries
        for id, entry in self._entries.items():
            if entry.due <= now and (entry.tries > quick_tries) == tired:
                return id
        return None

    def propose(self, mtu: int) -> Proposal | None:
        context = self._context
        while self._entries and (id := self.first_due() or self.first_due(tired=True)):
            obs = context.store.get(id, context.now)
            if obs is not None and not obs.expired:
                entry = self._entries[id]
                frame, next_index = frame_of(context.me, obs, mtu, entry.index)
                return Proposal(frame, lambda: self._sent(entry, next_index))  # noqa: B023
            self.remove(id)
        return None

    def add_timers(self, timers: list[int]) -> None:
        for entry in self._entries.values():
            timers.append(entry.due)

    def _sent(self, entry: _Entry, next_index: int) -> None:
        entry.index = next_index
        if next_index == 0:
            entry.tries += 1
            entry.due = self._timing.resend_at(entry.tries)


class AckQueue:
    """Ids waiting to go out in an Ack or a Holding. One that finds no room is left for the resend to earn."""

    def __init__(self, context: Context, kind: type[IdList]) -> None:
        self._context = context
        self._kind = kind
        self._ids: dict[ObservationId, None] = {}

    def add(self, id: ObservationId) -> None:
        if len(self._ids) < self._context.limits.table:
            self._ids[id] = None

    def propose(self, mtu: int) -> Proposal | None:
        if not self._ids:
            return None
        ids = tuple(islice(self._ids, ids_per_frame(mtu)))

        def commit() -> None:
            for id in ids:
                del self._ids[id]

        return Proposal(encode(self._kind(self._context.me, ids)), commit)
