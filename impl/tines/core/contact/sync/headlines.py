"""The current values that one round offers ahead of history, and what else it has asked about."""

from collections.abc import Iterable
from itertools import islice

from ...context import Context
from ...observation import ObservationId

_MOST_HEADLINES = 1024
_MOST_REMEMBERED = 16_384


class Headlines:
    def __init__(self, context: Context, room: int | None) -> None:
        most = _MOST_HEADLINES if room is None else min(room, _MOST_HEADLINES)
        self._ids = islice(context.store._headlines(context.now), most)
        self._next = next(self._ids, None)
        self.asked: set[ObservationId] = set()

    def __bool__(self) -> bool:
        return self._next is not None

    def take(self, most: int) -> list[ObservationId]:
        """The next that have not been asked about."""
        ids: list[ObservationId] = []
        while self._next is not None and len(ids) < most:
            if self._next not in self.asked:
                self.asked.add(self._next)
                ids.append(self._next)
            self._next = next(self._ids, None)
        return ids

    def note_asked(self, ids: Iterable[ObservationId]) -> None:
        if len(self.asked) < _MOST_REMEMBERED:
            self.asked.update(ids)
