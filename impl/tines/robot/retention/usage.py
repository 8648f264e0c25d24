"""How many facts each observer has here, without a count of the whole store each time that is asked."""

from collections import Counter
from collections.abc import Callable, Sequence

from tines.core.observation import NodeId
from tines.robot.store import RobotStore

MOST_OBSERVERS = 1024
CROWD = b""
"""Stands for all the observers past `MOST_OBSERVERS`."""
_PIECE = 8192
_PIECES_ON_DEMAND = 4


class _Tally:
    """Counts the facts up to a serial that moves. A note has the counts to a little way before that.

    The note changes in the same transactions as the facts, so a failed flush leaves them in step.
    """

    def __init__(self, store: RobotStore, key: str, end: Callable[[], int]) -> None:
        self._store = store
        self._key = key
        self._end = end
        self._through = self._saved()[1]

    def is_behind(self) -> bool:
        return not 0 <= self._end() - self._through < _PIECE

    def catch_up(self) -> None:
        """By one piece."""
        self._save(*self._advanced(*self._saved()))

    def counts(self) -> Counter[NodeId]:
        """Too low while it is far behind."""
        counts, through = self._saved()
        for _ in range(_PIECES_ON_DEMAND):
            if through != self._end():
                counts, through = self._advanced(counts, through)
        return counts

    def subtract(self, removed: Sequence[tuple[NodeId, int]]) -> None:
        counts, through = self._saved()
        if gone := [who if who in counts else CROWD for who, serial in removed if serial <= through]:
            self._save(counts - Counter(gone), through)

    def reset(self) -> None:
        if self._saved()[1]:
            self._save(Counter(), 0)

    def _advanced(self, counts: Counter[NodeId], through: int) -> tuple[Counter[NodeId], int]:
        if through > self._end():
            counts, through = Counter(), 0
        more, through = self._store.shelves.observers(through, self._end(), _PIECE)
        for observer, count in more.most_common():
            counts[observer if observer in counts or len(counts) < MOST_OBSERVERS else CROWD] += count
        return counts, through

    def _saved(self) -> tuple[Counter[NodeId], int]:
        counts, self._through = self._store.note(self._key) or ({}, 0)
        return Counter({bytes.fromhex(observer): count for observer, count in counts.items()}), self._through

    def _save(self, counts: Counter[NodeId], through: int) -> None:
        self._store.set_note(self._key, [{observer.hex(): n for observer, n in counts.items()}, through])
        self._through = through


class Usage:
    def __init__(self, store: RobotStore, me: NodeId, shared_through: Callable[[], int]) -> None:
        self._store = store
        self._me = me
        self._held = _Tally(store, "retention/held", lambda: store.last_fact_serial)
        self._shared = _Tally(store, "retention/shared", shared_through)
        self._is_checked = False

    def is_behind(self) -> bool:
        """Whether `catch_up` has work."""
        return self._held.is_behind() or self._shared.is_behind()

    def catch_up(self) -> None:
        """A bounded piece of it."""
        (self._held if self._held.is_behind() else self._shared).catch_up()

    def by_observer(self) -> Counter[NodeId]:
        counts = self._held.counts()
        if self._held.is_behind():
            return counts
        has_checked, self._is_checked = self._is_checked, True
        missing = self._store.fact_count() - counts.total()
        if missing and not has_checked:  # A salvage, or release 1.0, has had the store.
            self._held.reset()
            self._shared.reset()
            return self._held.counts()
        counts[self._me] += missing  # Besides a sweep, only `Author` removes facts, to write them again.
        return +counts

    def unshared(self, own: int) -> int:
        """How many of the robot's own facts, which number `own`, no other robot is known to have had."""
        return max(0, own - self._shared.counts()[self._me])

    def subtract(self, removed: Sequence[tuple[NodeId, int]]) -> None:
        """Each has an observer and a serial."""
        self._held.subtract(removed)
        self._shared.subtract(removed)
