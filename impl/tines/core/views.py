"""What an application sees of the store: its inbox, and what is believed of each topic."""

from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import groupby

from .belief import BeliefPolicy, LatestWins, SelfFirst, newest_first, without_deleted
from .context import Context
from .inbox_index import InboxIndex
from .observation import Observation, ObservationId, Topic
from .writer import Writer


class Views:
    """Only the newest facts and mail are read for the built-in policies, so a page costs what it returns."""

    def __init__(self, context: Context, writer: Writer) -> None:
        self._context = context
        self._store = context.store
        self._writer = writer
        self._inbox_index = InboxIndex(context, writer)

    def inbox(self) -> list[Observation]:
        return self._visible_of(record.id for record in self._store._inbox(self._context.now, 0))

    def belief(self, prefix: bytes, policy: BeliefPolicy) -> Observation | None:
        candidates = filter(self._is_visible, self._store.under(prefix, self._context.now))
        return self._choose(policy, without_deleted(candidates))

    def beliefs(self, prefix: bytes, policy: BeliefPolicy, after: Topic | None) -> Iterator[Observation]:
        # Not `isinstance`: a subclass may look at older facts too.
        read = self._contenders if type(policy) in (LatestWins, SelfFirst) else self._everything
        for topic in self._topics(prefix, after):
            candidates = without_deleted(read(topic))
            if candidates and (chosen := self._choose(policy, candidates)):
                yield chosen

    def newest(self, topic: Topic) -> Observation | None:
        """What `LatestWins` believes of exactly this topic, or the tombstone that leaves it no belief."""
        self._inbox_index.refresh()
        return next(newest_first(self._contenders(topic)), None)

    def newest_under(self, prefix: bytes, after: Topic | None) -> Iterator[Observation]:
        """The same for each topic, in order. Do not change the store while iterating."""
        for topic in self._topics(prefix, after):
            if newest := next(newest_first(self._contenders(topic)), None):
                yield newest

    def _topics(self, prefix: bytes, after: Topic | None) -> Iterator[Topic]:
        self._inbox_index.refresh()
        sources = (
            self._store.topics(prefix, self._context.now, after),
            self._inbox_index.topics(prefix, after),
        )
        return (topic for topic, _ in groupby(merge(*sources)))

    def _contenders(self, topic: Topic) -> list[Observation]:
        facts = list(self._store._contenders(topic, self._context.now))
        return facts + self._inbox_index.contenders(topic, facts)

    def _everything(self, topic: Topic) -> list[Observation]:
        facts = self._store.facts_of(topic, self._context.now)
        return [*facts, *self._visible_of(self._inbox_index.ids_of(topic))]

    def _choose(self, policy: BeliefPolicy, candidates: list[Observation]) -> Observation | None:
        chosen = policy.choose(candidates, self._context.me)
        return None if chosen is None or chosen.is_tombstone else chosen

    def _visible_of(self, ids: Iterable[ObservationId]) -> list[Observation]:
        found = (self._store.get(id, self._context.now) for id in ids)
        return [obs for obs in found if obs is not None and self._is_visible(obs)]

    def _is_visible(self, obs: Observation) -> bool:
        if obs.dest is None:
            return True
        return obs.dest.to == self._context.me and not obs.expired and not self._writer.is_unflushed(obs.id)
