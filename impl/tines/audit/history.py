"""How each robot's runs follow one another, and for what times its journal is known to be whole."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from math import inf

from tines.audit.steps import ASIDES, Run, Seen, Step

SLACK_MS = 600_000
"""The longest that a frame is taken to be on its way."""
_DRIFT = 1000  # Two clocks differ by less than one part in so many.


class History:
    """It fills in what `Run` and `Step` leave to it."""

    def __init__(self, runs: dict[str, Run]) -> None:
        self.runs = runs
        self.robots = {run.robot for run in runs.values()}
        self.went_back: list[Run] = []
        """Those that took up a store at a point from which it had gone on already, and noticed no restore."""
        self._followers: dict[Run | None, list[Run]] = defaultdict(list)
        self._services: dict[tuple[str, str], list[Run]] = defaultdict(list)  # By robot and boot.
        self._slips: dict[tuple[str, str], Step] = {}
        self._last_change: dict[Run, int] = {}
        for run in runs.values():
            self._followers[self.before(run)].append(run)
            self._last_change[run] = max(
                (step.n for step in run.steps if step.kind not in ASIDES), default=-1
            )
            self._slips |= {(run.robot, step.slip): step for step in run.steps if step.kind == "slip"}
            if run.start and run.start.service:
                self._services[run.robot, run.start.boot].append(run)
        for services in self._services.values():
            services.sort(key=_began)
        self._link()
        self._stores: dict[str, list[Run]] = defaultdict(list)
        for run in runs.values():
            if run.store is run:
                self._stores[run.robot].append(run)
        self._last_stores = {_surely_last(stores, self) for stores in self._stores.values()}

    def before(self, run: Run) -> Run | None:
        """The run whose store it took up, if that is here."""
        return self.runs.get(run.start.after[0]) if run.start and run.start.after else None

    def is_past_its_flushes(self, step: Step) -> bool:
        """Whether no later line of its run changed the store. A power cut may take any of those."""
        run = step.run
        return any(
            self._last_change[run] <= _taken_up_at(one) <= step.n for one in self._followers.get(run, ())
        )

    def stores_of(self, robot: str) -> list[Run]:
        """The first run of each."""
        return self._stores[robot]

    def grew_from(self, store: Run | None, earlier: Run | None) -> bool:
        """Whether it is that store, or was restored from a backup of it."""
        passed = set()
        while store and store is not earlier and store not in passed:
            passed.add(store)
            store = before.store if (before := self.before(store)) else None
        return store is earlier

    def may_be_lost(self, step: Step) -> bool:
        """Whether its store may since have been wiped, or put back to a backup."""
        return step.run.store not in self._last_stores

    def slip_behind(self, step: Step) -> Step | None:
        """The line at which the receipt or cancel that it cites was written."""
        return self._slips.get((step.peer, step.slip))

    def run_behind(self, step: Step) -> Run | None:
        """The run of its peer with which it was in contact."""
        if (seen := step.seen) is None:
            return None
        services = self._services.get((step.peer, seen.boot), [])
        at = bisect_left(services, seen.boot_ms, key=_began)
        if at == 0 or (at < len(services) and _began(services[at]) == seen.boot_ms):
            return None
        run = services[at - 1]
        return run if run.boot_ms_at(run.steps[-1]) >= seen.boot_ms or _ended_after(run, seen) else None

    def is_whole_for(self, step: Step, back_ms: float, *, in_that_run: bool = False) -> bool:
        """Whether its peer's journal has every step up to this contact, from so long before.

        With `in_that_run`, none is needed from before the peer last started.
        """
        if (run := self.run_behind(step)) is None:
            return False
        assert step.seen and run.start
        moment = run.start.at + step.seen.boot_ms - run.start.boot_ms + step.seen.ago_ms
        doubt_ms = SLACK_MS + step.seen.ago_ms // _DRIFT
        at = bisect_left(run.steps, moment + doubt_ms, key=lambda one: one.at)
        if at == len(run.steps) and not _is_over(run):
            return False
        later = run.steps[min(at, len(run.steps) - 1)]
        is_from_its_start = run.steps[0].n == 0 and later.stretch is run.steps[0].stretch
        return (in_that_run and is_from_its_start) or reaches_back(
            later, later.at - moment + doubt_ms + back_ms
        )

    def _link(self) -> None:
        ready = [(run, False) for run in self._followers[None]]
        while ready:
            run, goes_on = ready.pop()
            heirs = self._heirs(run)
            self._place(run, self.before(run) if goes_on else None)
            ready += ((one, one in heirs) for one in self._followers.get(run, ()))
        for run in [run for run in self.runs.values() if run.store is None]:  # They follow each other round.
            self._place(run, None)

    def _heirs(self, run: Run) -> set[Run]:
        """The runs that found the store as this one left it. All but one were killed before any flush."""
        kept = [one for one in self._followers.get(run, ()) if one.start and one.start.store == "kept"]
        heirs = [one for one in kept if _taken_up_at(one) >= self._last_change[run]]
        if len(flushed := list(filter(self._has_flushed, heirs))) > 1:
            heirs = list(set(heirs) - set(flushed))
        self.went_back += set(kept) - set(heirs)
        run.next = min(heirs, key=self._has_flushed, default=None)
        return set(heirs)

    def _has_flushed(self, run: Run) -> bool:
        return self._last_change[run] >= 0 or run in self._followers

    def _place(self, run: Run, before: Run | None) -> None:
        run.store = before.store if before else run
        run.place = before.place[0] + 1 if before else 0, self._has_flushed(run)
        last = before.steps[-1] if before and before.steps[-1].n >= _taken_up_at(run) else None
        stretch, since, n = last and last.stretch, last.whole_since if last else inf, -1
        last_flushed = _taken_up_at(run.next) if run.next else inf
        for step in run.steps:
            if (step.n != n + 1 and n < last_flushed) or stretch is None:
                stretch, since = step, step.at
            if step.n == 0 and run.start and run.start.records == 0:
                since = -inf
            step.stretch, step.whole_since, n = stretch, since, step.n


def reaches_back(step: Step, back_ms: float) -> bool:
    """Whether its journal has every step from so long before it, as another robot would count that."""
    return step.whole_since <= step.at - back_ms * (1 + 1 / _DRIFT) - SLACK_MS


def is_whole_between(earlier: Iterable[Step], step: Step) -> bool:
    """Whether the journal has every step from one of these on."""
    return any(one.stretch is step.stretch and step.follows(one) for one in earlier)


def _began(run: Run) -> int:
    assert run.start is not None
    return run.start.boot_ms


def _taken_up_at(run: Run) -> int:
    """The number of the last line that its store had flushed in the run before."""
    assert run.start and run.start.after
    return run.start.after[1]


def _is_over(run: Run) -> bool:
    """Whether its last step is here."""
    last = run.steps[-1]
    return last.kind == "stop" or (run.next is not None and last.n >= _taken_up_at(run.next))


def _ended_after(run: Run, seen: Seen) -> bool:
    """Of one that was killed, whether nothing else can have been running by then."""
    start = run.next.start if run.next and run.steps[-1].kind != "stop" else None
    return start is not None and (start.boot != seen.boot or start.boot_ms > seen.boot_ms)


def _surely_last(stores: list[Run], history: History) -> Run | None:
    """Of one robot's stores. Only its own clocks, and what each says of the one before, can tell."""
    left = {before.store for store in stores if (before := history.before(store))}
    stores = [store for store in stores if store not in left]
    starts = {store: store.start for store in stores if store.start}
    if len(stores) < 2 or len(starts) < len(stores):
        return stores[0] if len(stores) == 1 else None
    if len({start.boot for start in starts.values()}) == 1:
        return max(stores, key=_began)
    if all(start.wall_ms for start in starts.values()):
        return max(stores, key=lambda store: starts[store].wall_ms or 0)
    return None
