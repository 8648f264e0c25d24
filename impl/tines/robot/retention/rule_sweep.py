"""Applying the `keep` rules, `keep_per_topic` and `max_fact_age`."""

from collections import deque
from collections.abc import Callable, Mapping

from tines.core.belief import epoch_of, newest_first
from tines.core.observation import Observation
from tines.core.stamps import marks_tombstone
from tines.robot.protocol import RESERVED
from tines.robot.retention.drops import Drops
from tines.robot.retention.limits import Cause, Limits
from tines.robot.retention.shelves import Head
from tines.robot.retention.survey import PIECE_COST, Topic, Work, all_series, topics, winner_of
from tines.robot.store import RobotStore

_PAGE = 64
_COMPARE_COST = 30


class RuleSweep:
    """It surveys only the prefixes that have a limit. Ages are counted time, which no wrong clock adds to."""

    def __init__(self, store: RobotStore, drops: Drops, limits: Limits, now: Callable[[], int]) -> None:
        self._store = store
        self._drops = drops
        self._limits = limits
        self._now = now

    def run(self) -> Work:
        prefixes, has_ages = self._limits.limited_prefixes(), self._limits.shortest_age() is not None
        if not any(map(RESERVED.startswith, prefixes)):
            prefixes.append(RESERVED)
        for prefix in prefixes:
            for some in topics(self._store, prefix, 0):
                may_age = self._limits.max_fact_age is not None
                some = [topic for topic in some if may_age or len(topic) > 1 or topic[0].size > 1]
                heads = self._store.shelves.heads(all_series(some)) if has_ages else {}
                yield PIECE_COST * (1 + has_ages) if some else PIECE_COST // 8
                for topic in some:
                    newest, age, per_series = self._limits.of(topic[0].topic)
                    if age:
                        yield from self._cut_older(topic, heads, age)
                    if newest and sum(series.size for series in topic) > newest.amount:
                        yield from self._keep_newest(topic, newest)
                    if per_series:
                        yield from self._cut_each(topic, per_series)

    def _cut_older(self, topic: Topic, heads: Mapping[int, Head], age: Cause) -> Work:
        now, max_age = self._now(), self._limits.max_fact_age
        time, winner = self._store.time_at(now), winner_of(self._store, topic, heads, now)
        for series in topic:
            if series.size > 1 or series is not winner:
                yield from self._drops.cut(*series[:3], age, born_before=time - age.amount)
        if winner and max_age is not None:
            observed_at, born = heads[winner.serial]
            if born < time - max_age and not marks_tombstone(observed_at):
                yield from self._drops.take_topic(*winner[:3], Cause("age", max_age))

    def _cut_each(self, topic: Topic, count: Cause) -> Work:
        for series in topic:
            yield from self._drops.cut(*series[:3], count, most=series.size - count.amount)

    def _keep_newest(self, topic: Topic, count: Cause) -> Work:
        if len(topic) == 1:
            yield from self._cut_each(topic, count)
            return
        # Merge the series from their newest ends. Each is then cut from where the merge has got to.
        name, size = topic[0].topic, min(count.amount + 1, _PAGE)
        pages: list[deque[Observation]] = []
        for series in topic:
            pages.append(self._page(name, series.observer, series.seq, None, size))
            yield size * _COMPARE_COST
        for _ in range(count.amount):
            if not (pages := [page for page in pages if page]):
                return
            newest = next(newest_first(page[0] for page in pages))
            page = next(page for page in pages if page[0] is newest)
            page.popleft()
            if not page:
                page += self._page(name, newest.observer, newest.seq, newest.seq, size)
            yield _COMPARE_COST * len(pages)
        for page in filter(None, pages):
            yield from self._drops.cut(name, page[0].observer, page[0].seq, count)

    def _page(
        self, topic: bytes, observer: bytes, seq: int, below: int | None, size: int
    ) -> deque[Observation]:
        return deque(self._store.series_page(topic, observer, epoch_of(seq), below, True, size, self._now()))
