"""Simulated time, which jumps from one thing that happens to the next."""

from collections import deque
from collections.abc import Callable
from heapq import heappop, heappush
from math import inf
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing_extensions import TypeVarTuple, Unpack

    Args = TypeVarTuple("Args")

# Within a millisecond the world changes first, and then each node takes all of it in at once.
WORLD, NODES = 0, 1


class Agenda:
    def __init__(self, now: int) -> None:
        self.now = now
        # A moment is twice the time, plus the phase. A heap of plain numbers is much the quickest.
        self._moments: list[int] = []
        self._plans: dict[int, list[tuple[Callable[..., object], tuple[Any, ...]]]] = {}
        self._soon: deque[Callable[[], object]] = deque()
        self.soon = self._soon.append
        """Do something in this millisecond, once all that was planned for it has been done."""
        self._put_off: dict[Callable[[], object], None] = {}
        self._put_off_until = inf

    def add(
        self, at: int, phase: int, action: "Callable[[Unpack[Args]], object]", *args: "Unpack[Args]"
    ) -> None:
        moment = 2 * at + phase
        if moment in self._plans:
            self._plans[moment].append((action, args))
        else:
            self._plans[moment] = [(action, args)]
            heappush(self._moments, moment)

    def before(self, at: int, action: Callable[[], object]) -> None:
        """Call `action`, which only plans, before the time comes to `at`. Until then, repeats are dropped."""
        self._put_off[action] = None
        if at < self._put_off_until:
            self._put_off_until = at

    def run_until(self, end: int) -> None:
        moments, plans, soon = self._moments, self._plans, self._soon
        while True:
            at = moments[0] // 2 if moments else end + 1
            if soon and at > self.now:
                soon.popleft()()
            elif at >= self._put_off_until:
                self._catch_up()
            elif at <= end:
                self.now, plan = at, plans[moments[0]]
                action, args = plan.pop(0)
                if not plan:
                    del plans[heappop(moments)]
                action(*args)
            else:
                break
        self.now = max(self.now, end)

    def _catch_up(self) -> None:
        actions, self._put_off, self._put_off_until = self._put_off, {}, inf
        for action in actions:
            action()
