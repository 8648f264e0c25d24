"""The facts that wait to be broadcast on one channel, each with the listeners that may lack it.

Several nodes may have cause to pass a fact on to the same listeners. So each waits a while of its own, and
keeps quiet if it has by then heard another do the job.
"""

from collections import deque
from dataclasses import dataclass

from ..bloom import salted
from ..contact.state import ContactState
from ..context import Context
from ..observation import NodeId, ObservationId, Topic

_FEW = 8


@dataclass(slots=True)
class Item:
    id: ObservationId
    due_at: int
    lacking: set[ContactState]


class News:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._by_id: dict[ObservationId, Item] = {}
        # A topic that changes faster than the air can follow must not keep the others waiting.
        self._current: dict[tuple[NodeId, Topic], Item] = {}
        self._history: deque[Item] = deque()

    def add(self, id: ObservationId, lacking: set[ContactState], most_wait_ms: int) -> Item | None:
        """Returns the one that has had to make way, if any."""
        context = self._context
        if item := self._by_id.get(id):
            item.lacking |= lacking
            return None
        if id in context.first_facts or (fact := context.store.get(id, context.now)) is None:
            return None
        wait_ms = int.from_bytes(salted(0, context.me + id)[:4], "little") % (most_wait_ms + 1)
        item, series = Item(id, context.now + wait_ms, set(lacking)), (fact.observer, fact.topic)
        self._by_id[id] = item
        if (rival := self._current.get(series)) is None:
            self._current[series] = item
        elif (other := context.store.get(rival.id, context.now)) and other.age_ms < fact.age_ms:
            self._history.append(item)
        else:
            item.due_at = min(item.due_at, rival.due_at)
            self._current[series] = item
            self._history.append(rival)
        if len(self._by_id) <= context.limits.table:
            return None
        oldest = self._history.popleft() if self._history else self._current.pop(next(iter(self._current)))
        return self._by_id.pop(oldest.id)

    def is_long(self) -> bool:
        return len(self._by_id) > _FEW

    def spare(self, id: ObservationId, served: set[ContactState]) -> None:
        if item := self._by_id.get(id):
            item.lacking -= served

    def forget(self, contact: ContactState) -> None:
        for item in self._by_id.values():
            item.lacking.discard(contact)

    def take_due(self) -> Item | None:
        now = self._context.now
        if series := next((series for series, item in self._current.items() if item.due_at <= now), None):
            return self._by_id.pop(self._current.pop(series).id)
        if self._history and self._history[0].due_at <= now:
            return self._by_id.pop(self._history.popleft().id)
        return None

    def add_timers(self, timers: list[int]) -> None:
        timers += (item.due_at for item in self._current.values())
        if self._history:
            timers.append(self._history[0].due_at)
