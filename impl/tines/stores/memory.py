"""A store that lives and dies with the process."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice, takewhile
from typing import Any, Generic, TypeVar

from ..core.ages import age_at
from ..core.belief import epoch_of, last_of_life
from ..core.observation import NodeId, Observation, ObservationId
from ..core.spans import Fingerprint, Span, SpanTree
from ..core.store import HIGHEST_ID, LOWEST_ID, MailRecord, MailState, Quota, Rank, Store

K = TypeVar("K")
V = TypeVar("V", bound=Any)

_NO_QUOTA = Quota()


def _discard(items: list[Any], item: Any) -> None:
    del items[bisect_left(items, item)]


class _Groups(Generic[K, V]):
    """Sorted lists by key, which leave nothing behind when they empty."""

    def __init__(self) -> None:
        self.lists: dict[K, list[V]] = {}

    def __getitem__(self, key: K) -> list[V]:
        return self.lists.get(key, [])

    def add(self, key: K, item: V) -> None:
        insort(self.lists.setdefault(key, []), item)

    def discard(self, key: K, item: V) -> None:
        _discard(self.lists[key], item)
        if not self.lists[key]:
            del self.lists[key]


class MemStore(Store):
    """Keeps everything in memory, indexed. Its `flush` saves nothing: mail in its custody dies with it."""

    def __init__(self, quota: Quota = _NO_QUOTA) -> None:
        self.quota = quota
        self._now = 0
        self._bodies: dict[ObservationId, tuple[Observation, int]] = {}
        self._by_rank: list[Rank] = []
        self._by_first_byte: _Groups[int, ObservationId] = _Groups()
        self._by_topic: _Groups[bytes, tuple[NodeId, int, ObservationId]] = _Groups()
        self._spans = SpanTree()
        self._records: dict[ObservationId, MailRecord] = {}
        self._serials = count(1)
        # By state, and under its recipient while it can still be offered.
        self._mail: _Groups[MailState | NodeId, tuple[int, ObservationId]] = _Groups()
        self._purges: list[tuple[int, ObservationId]] = []

    def insert(
        self, obs: Observation, now: int, state: MailState = MailState.CARRIED, grace_ms: int = 0
    ) -> bool:
        born, id = self._tick(now) - obs.age_ms, obs.id
        if self.knows(id):
            return False
        facts = len(self._by_rank)
        self.quota.admit(obs, facts, len(self._bodies) - facts, len(self._records))
        self._bodies[id] = obs, born
        if obs.dest is None:
            insort(self._by_rank, Rank(born, obs.seq, id))
            self._by_first_byte.add(id[0], id)
            self._by_topic.add(obs.topic, (obs.observer, obs.seq, id))
            self._spans.update(id, +1)
        else:
            self._file(
                MailRecord(id, next(self._serials), state, obs.dest.to, born, obs.dest.lifetime_ms, grace_ms)
            )
        return True

    def get(self, id: ObservationId, now: int) -> Observation | None:
        now = self._tick(now)
        if id not in self._bodies:
            return None
        obs, born = self._bodies[id]
        return obs.with_age(age_at(born, now))

    def contains(self, id: ObservationId) -> bool:
        return id in self._bodies

    def ids(self) -> Iterator[ObservationId]:
        return iter(self._bodies)

    def __len__(self) -> int:
        return len(self._bodies)

    def mail_records(self, now: int) -> Iterator[MailRecord]:
        self._tick(now)
        return iter(self._records.values())

    def mail_state(self, id: ObservationId) -> MailState | None:
        return record.state if (record := self._records.get(id)) else None

    def advance(self, id: ObservationId, state: MailState) -> None:
        record = self._records.get(id)
        if record is not None and record.state.leads_to(state):
            self._unfile(record)
            self._file(replace(record, state=state))

    def remove(self, id: ObservationId) -> None:
        body = self._bodies.pop(id, None)
        if record := self._records.pop(id, None):
            self._unfile(record)
        elif body is not None:
            obs, born = body
            _discard(self._by_rank, Rank(born, obs.seq, id))
            self._by_first_byte.discard(id[0], id)
            self._by_topic.discard(obs.topic, (obs.observer, obs.seq, id))
            self._spans.update(id, -1)

    def flush(self, now: int) -> None:
        self._tick(now)

    def under(self, prefix: bytes, now: int) -> Iterator[Observation]:
        for topic in self.topics(prefix, now):
            yield from self.facts_of(topic, now)
        for _, id in self._mail[MailState.INBOX]:
            if (obs := self.get(id, now)) and obs.topic.startswith(prefix):
                yield obs

    def facts_of(self, topic: bytes, now: int) -> Iterator[Observation]:
        return filter(None, (self.get(id, now) for _, _, id in self._by_topic[topic]))

    def topics(self, prefix: bytes, now: int, after: bytes | None = None) -> Iterator[bytes]:
        topics = (topic for topic in self._by_topic.lists if topic.startswith(prefix))
        return iter(sorted(topic for topic in topics if after is None or topic > after))

    def fact_ids(self, low: bytes = LOWEST_ID, high: bytes = HIGHEST_ID) -> Iterator[ObservationId]:
        for first_byte in range(low[0], high[0] + 1):
            ids = self._by_first_byte[first_byte]
            yield from ids[bisect_left(ids, low) : bisect_right(ids, high)]

    def fact_count(self) -> int:
        return len(self._by_rank)

    def fingerprint(self, span: Span) -> Fingerprint:
        return self._spans.get(span) or super().fingerprint(span)

    def youngest(self, now: int, limit: int, after: Rank | None = None, skip: int = 0) -> list[Rank]:
        end = max(0, (len(self._by_rank) if after is None else bisect_left(self._by_rank, after)) - skip)
        return self._by_rank[max(0, end - limit) : end][::-1]

    def oldest(self, now: int, limit: int) -> list[Rank]:
        return self._by_rank[:limit]

    def superseded(self, fact: Observation, times: int, now: int) -> bool:
        facts, next_epoch = self._by_topic[fact.topic], epoch_of(fact.seq) + 1 << 32
        start, middle, end = (
            bisect_left(facts, (fact.observer, seq))
            for seq in (fact.seq + 1, next_epoch, last_of_life(fact.seq) + 1)
        )
        born = held[1] if (held := self._bodies.get(fact.id)) else self._tick(now) - fact.age_ms
        younger = (True for at in range(middle, end) if self._bodies[facts[at][2]][1] >= born)
        lacking = times - (middle - start)
        return lacking <= 0 or (lacking <= end - middle and any(islice(younger, lacking - 1, None)))

    def crowded_topics(self, most: int, now: int) -> list[bytes]:
        return [topic for topic, facts in self._by_topic.lists.items() if len(facts) > most]

    def mail_record(self, id: ObservationId, now: int) -> MailRecord | None:
        return self._records.get(id)

    def mail_in(self, state: MailState, now: int) -> list[MailRecord]:
        return [self._records[id] for _, id in self._mail[state]]

    def next_mail(self, now: int, after: int, to: NodeId | None = None) -> MailRecord | None:
        mail = self._mail[MailState.CARRIED if to is None else to]
        at = bisect_left(mail, (after + 1,))
        return self._records[mail[at][1]] if at < len(mail) else None

    def next_purge(self, now: int) -> int | None:
        return self._purges[0][0] if self._purges else None

    def purgeable(self, now: int) -> list[MailRecord]:
        now = self._tick(now)
        return [self._records[id] for _, id in takewhile(lambda purge: purge[0] <= now, self._purges)]

    def _mail_counts(self) -> tuple[int, int]:
        return len(self._bodies) - len(self._by_rank), len(self._records)

    def _tick(self, now: int) -> int:
        self._now = max(self._now, now)
        return self._now

    @staticmethod
    def _keys(record: MailRecord) -> list[MailState | NodeId]:
        offered = record.state in (MailState.SPARE, MailState.CARRIED, MailState.RELEASED)
        return [record.state, record.to] if offered else [record.state]

    def _file(self, record: MailRecord) -> None:
        self._records[record.id] = record
        for key in self._keys(record):
            self._mail.add(key, (record.serial, record.id))
        if record.purge_at is not None:
            insort(self._purges, (record.purge_at, record.id))
        if record.state is MailState.CLOSED:
            del self._bodies[record.id]

    def _unfile(self, record: MailRecord) -> None:
        for key in self._keys(record):
            self._mail.discard(key, (record.serial, record.id))
        if record.purge_at is not None:
            _discard(self._purges, (record.purge_at, record.id))
