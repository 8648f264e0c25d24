"""The current values that one round offers ahead of history, and what else it has asked about.

They lead while Offers of them turn up lacking facts. Earlier contacts may have carried the first few hundred,
so the first Offer after they have lost the lead is of samples, which show where to go on.
"""

from collections.abc import Callable, Iterable
from itertools import islice

from ...context import Context
from ...observation import ObservationId

_MOST_HEADLINES = 1024
_MOST_REMEMBERED = 16_384
_SAMPLES = 32

Filter = Callable[[list[ObservationId]], list[ObservationId]]


class Headlines:
    def __init__(self, context: Context, room: int | None) -> None:
        most = _MOST_HEADLINES if room is None else min(room, _MOST_HEADLINES)
        self._ids = islice(context.store._headlines(context.now), most)
        self._next = next(self._ids, None)
        self._began_at = context.now
        self._is_leading = True
        self.has_sampled = False
        self._sampled: tuple[list[ObservationId], list[ObservationId]] | None = (
            None  # The samples, and of what.
        )
        self.asked: set[ObservationId] = set()

    def __bool__(self) -> bool:
        return self._next is not None

    @property
    def lead(self) -> bool:
        return self._is_leading and self._next is not None

    def take(self, most: int, worth: Filter) -> list[ObservationId]:
        """The next to offer. Pass this same list to `hear`."""
        if self._is_leading or self.has_sampled:
            ids = worth(self._draw(most))
        else:
            self.has_sampled, rest = True, worth(self._draw(_MOST_HEADLINES))
            stride = -(-len(rest) // min(most, _SAMPLES)) or 1
            ids = rest[self._began_at % stride :: stride]  # The last contact has carried its own samples.
            self._sampled = ids, rest
            self._go_on_with(rest)
        self.asked.update(ids)
        return ids

    def hear(self, ids: list[ObservationId], lacks: list[bool]) -> None:
        self._is_leading = any(lacks)
        if self._sampled and self._sampled[0] is ids and any(lacks[1:]) and not lacks[0]:
            rest = self._sampled[1]
            at = rest.index(ids[lacks.index(True) - 1])
            self._go_on_with(rest[at:] + rest[:at])

    def note_asked(self, ids: Iterable[ObservationId]) -> None:
        if len(self.asked) < _MOST_REMEMBERED:
            self.asked.update(ids)

    def _draw(self, most: int) -> list[ObservationId]:
        ids: list[ObservationId] = []
        while self._next is not None and len(ids) < most:
            if self._next not in self.asked:
                ids.append(self._next)
            self._next = next(self._ids, None)
        return ids

    def _go_on_with(self, ids: list[ObservationId]) -> None:
        self._ids = islice(ids, None)
        self._next = next(self._ids, None)
