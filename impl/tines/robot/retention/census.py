"""Counting what each observer holds, in the terms in which the quota is shared out."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tines.core.observation import NodeId
from tines.core.stamps import marks_tombstone
from tines.robot.protocol import RESERVED
from tines.robot.retention.shares import Depths
from tines.robot.retention.shelves import Head, Series
from tines.robot.retention.survey import (
    PIECE_COST,
    IsVital,
    Topic,
    Work,
    all_series,
    joined_series,
    topics,
    winner_of,
)
from tines.robot.retention.usage import CROWD, MOST_OBSERVERS
from tines.robot.store import RobotStore

YOUNG_MS = 7 * 86_400_000
"""For so long a tombstone may still have robots to reach."""
MOST_RECORDS = 512
"""How many heads under `$tines/` that are vital or in use an observer keeps, whatever its share."""
_LONG_SERIES_LISTED = 4096


@dataclass(slots=True)
class Account:
    facts: int = 0
    heads: int = 0
    records: int = 0
    history: Depths = field(default_factory=Depths)


@dataclass(slots=True)
class OwnHeads:
    """The heads of this robot's that a `put` must not push out."""

    values: int = 0
    """Current values, and the records of tines."""
    tombstones: int = 0
    """Young ones that no other robot has had."""


class Census:
    def __init__(
        self,
        store: RobotStore,
        me: NodeId,
        shared_through: int,
        is_vital: IsVital,
        is_in_use: Callable[[bytes], bool],
        now: Callable[[], int],
    ) -> None:
        self._is_vital, self._is_in_use = is_vital, is_in_use
        self._store = store
        self._now = now
        self.me = me
        self.shared_through = shared_through
        self.accounts = {me: Account()}
        self.shared_history, self.unshared_history = Depths(), Depths()
        """This robot's own."""
        self.own = OwnHeads()
        self.through: bytes | None = None
        """The last topic counted so far."""
        self.long_series: list[Series] | None = []
        """All that have history, unless they are too many to list."""

    def run(self) -> Work:
        for some in topics(self._store, b"", self.shared_through):
            for series in joined_series(self._store, some):
                self._count(series)
            mine = [topic for topic in some if any(series.observer == self.me for series in topic)]
            heads = self._store.shelves.heads(all_series(mine))
            for topic in mine:
                self._count_own(topic, heads)
            self.through = some[-1][0].topic if some else self.through
            yield PIECE_COST + 5 * len(heads)

    def holder(self, observer: NodeId) -> NodeId:
        """Whose account an observer's facts are on."""
        return observer if observer in self.accounts else CROWD

    def is_vital(self, series: Series) -> bool:
        return series.topic.startswith(RESERVED) and self._is_vital(*series[:3])

    def is_young(self, head: Head) -> bool:
        return head.born > self._store.time_at(self._now()) - YOUNG_MS

    def _count(self, series: Series) -> None:
        if (account := self.accounts.get(series.observer)) is None:
            holder = series.observer if len(self.accounts) < MOST_OBSERVERS else CROWD
            account = self.accounts.setdefault(holder, Account())
        account.facts += series.size
        account.heads += 1
        if series.topic.startswith(RESERVED):
            account.records += self._is_in_use(series.topic) or self.is_vital(series)
        if series.size == 1:
            return
        account.history.add(1, series.size)
        if series.observer == self.me:
            self.unshared_history.add(1, series.unshared)
            self.shared_history.add(max(1, series.unshared), series.size)
        if self.long_series is not None:
            self.long_series.append(series)
            if len(self.long_series) > _LONG_SERIES_LISTED:
                self.long_series = None

    def _count_own(self, topic: Topic, heads: dict[int, Head]) -> None:
        if topic[0].topic.startswith(RESERVED):
            self.own.values += sum(series.observer == self.me for series in topic)
            return
        winner = winner_of(self._store, topic, heads, self._now())
        if winner and winner.observer == self.me:
            if not marks_tombstone((head := heads[winner.serial]).observed_at):
                self.own.values += 1
            elif winner.serial > self.shared_through and self.is_young(head):
                self.own.tombstones += 1
