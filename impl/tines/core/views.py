"""What an application sees of the store: its inbox, and what is believed of each topic."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import groupby, takewhile

from .belief import BeliefPolicy, LatestWins, SelfFirst, without_deleted
from .context import Context
from .observation import Observation, ObservationId, Topic
from .writer import Writer


class Views:
    """Only the newest facts are read for the built-in policies, so a page costs what it returns."""

    def __init__(self, context: Context, writer: Writer) -> None:
        self._context = context
        self._store = context.store
        self._writer = writer
        self._inbox_index = _InboxIndex(context, writer)

    def inbox(self) -> list[Observation]:
        return self._visible_of(record.id for record in self._store._inbox(self._context.now, 0))

    def belief(self, prefix: bytes, policy: BeliefPolicy) -> Observation | None:
        candidates = filter(self._is_visible, self._store.under(prefix, self._context.now))
        return self._choose(policy, without_deleted(candidates))

    def beliefs(self, prefix: bytes, policy: BeliefPolicy, after: Topic | None) -> Iterator[Observation]:
        store, now, mail = self._store, self._context.now, self._inbox_index
        mail.refresh()
        # Not `isinstance`: a subclass may look at older facts too.
        facts_of = store._contenders if type(policy) in (LatestWins, SelfFirst) else store.facts_of
        for topic, _ in groupby(merge(store.topics(prefix, now, after), mail.topics(prefix, after))):
            candidates = without_deleted([*facts_of(topic, now), *self._visible_of(mail.ids_of(topic))])
            if candidates and (chosen := self._choose(policy, candidates)):
                yield chosen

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


class _InboxIndex:
    """The inbox by topic, which no store keeps. It is built on demand, and may list mail that has left."""

    def __init__(self, context: Context, writer: Writer) -> None:
        self._context = context
        self._writer = writer
        self._ids: dict[Topic, list[ObservationId]] = {}
        self._topics: list[Topic] = []  # In order.
        self._size = self._last_serial = self._closed_before = self._failed_flushes = 0

    def refresh(self) -> None:
        store, now, writer = self._context.store, self._context.now, self._writer
        may_be_half_gone = 2 * (writer.mail_closed - self._closed_before) > self._size
        # A failed flush may have brought closed mail back.
        if may_be_half_gone or self._failed_flushes != writer.failed_flushes:
            self._clear()
        for record in store._inbox(now, self._last_serial):
            if mail := store.get(record.id, now):
                if mail.topic not in self._ids:
                    insort(self._topics, mail.topic)
                self._ids.setdefault(mail.topic, []).append(mail.id)
                self._size += 1
            self._last_serial = record.serial

    def topics(self, prefix: bytes, after: Topic | None) -> Iterator[Topic]:
        first = bisect_left(self._topics, prefix if after is None else max(prefix, after + b"\0"))
        onwards = map(self._topics.__getitem__, range(first, len(self._topics)))
        return takewhile(lambda topic: topic.startswith(prefix), onwards)

    def ids_of(self, topic: Topic) -> Iterable[ObservationId]:
        return self._ids.get(topic, ())

    def _clear(self) -> None:
        self._ids, self._topics, self._size, self._last_serial = {}, [], 0, 0
        self._closed_before, self._failed_flushes = self._writer.mail_closed, self._writer.failed_flushes
