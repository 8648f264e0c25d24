"""Simulated time, which jumps from one thing that happens to the next."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing_extensions import TypeVarTuple, Unpack

    Args = TypeVarTuple("Args")

# Within a millisecond the world changes first, and then each node takes all of it in at once.
WORLD, NODES = 0, 1


class Agenda:
    def __init__(self, now: int) -> None:
        self.now = now
        self._due: list[tuple[int, int, int, Callable[..., object], tuple[Any, ...]]] = []
        # A whole trace is planned at the start. Kept apart, it does not slow the adding of each frame.
        self._later = self._due.copy()
        self._until = now
        self._order = count()

    def add(
        self, at: int, phase: int, action: "Callable[[Unpack[Args]], object]", *args: "Unpack[Args]"
    ) -> None:
        heappush(
            self._due if at <= self._until else self._later, (at, phase, next(self._order), action, args)
        )

    def run_until(self, end: int) -> None:
        due, later, self._until = self._due, self._later, max(self._until, end)
        while later and later[0][0] <= end:
            heappush(due, heappop(later))
        while due and due[0][0] <= end:
            self.now, _, _, action, args = heappop(due)
            action(*args)
        self.now = max(self.now, end)
