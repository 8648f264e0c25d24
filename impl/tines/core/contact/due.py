"""Which of the things that await sending, or a reply, goes next. No call looks through them all."""

from collections.abc import Hashable
from heapq import heappop, heappush
from typing import Generic, TypeVar

from ..context import Context
from .timing import Timing

K = TypeVar("K", bound=Hashable)


class DueQueue(Generic[K]):
    """Of the keys that are due, the one with the lowest rank is first. No two keys have one rank."""

    def __init__(self, context: Context, timing: Timing) -> None:
        self._context = context
        self._timing = timing
        self._plans: dict[K, tuple[int, int, int | None]] = {}  # Due time, rank, and when it last went.
        # Two heaps. An item that no longer matches its key's plan is dropped when it comes to the top.
        self._later: list[tuple[int, int, K]] = []
        self._due: list[tuple[int, int, K]] = []
        self._last_due_at = 0

    def plan(self, key: K, rank: int, due_at: int, sent_at: int | None = None) -> None:
        self._plans[key] = due_at, rank, sent_at
        heappush(self._later, (due_at, rank, key))

    def hasten(self, key: K, due_at: int) -> None:
        planned_at, rank, sent_at = self._plans[key]
        if due_at < planned_at:
            self.plan(key, rank, due_at, sent_at)

    def remove(self, key: K) -> None:
        if self._plans.pop(key, None) and not self._plans:
            self._later.clear()
            self._due.clear()

    def first(self) -> K | None:
        if not self._plans:
            return None
        self._catch_up()
        while self._due:
            rank, due_at, key = self._due[0]
            if plan := self._plan_if(key, due_at, rank):
                until = None if plan[2] is None else self._timing.put_off_until(plan[2])
                if until is None:
                    return key
                self.plan(key, rank, until, plan[2])
            heappop(self._due)
        return None

    def add_timers(self, timers: list[int]) -> None:
        if self._plans:
            self._catch_up()
            if self._due:
                timers.append(self._last_due_at)
            if self._later:
                timers.append(self._later[0][0])

    def _catch_up(self) -> None:
        later, now = self._later, self._context.now
        while later:
            due_at, rank, key = later[0]
            if self._plan_if(key, due_at, rank):
                if due_at > now:
                    return
                heappush(self._due, (rank, due_at, key))
                self._last_due_at = max(self._last_due_at, due_at)
            heappop(later)

    def _plan_if(self, key: K, due_at: int, rank: int) -> tuple[int, int, int | None] | None:
        plan = self._plans.get(key)
        return plan if plan and plan[0] == due_at and plan[1] == rank else None
