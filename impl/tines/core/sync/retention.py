"""What a node keeps, told to its peers so that they do not send what it would throw away."""

from collections import deque
from collections.abc import Iterator
from dataclasses import astuple

from ..ages import U32_MAX, age_at
from ..consts import ID_BYTES
from ..ledger import Ledger
from ..observation import Observation
from ..spans import Span
from ..store import TrimPolicy
from ..wire import MAX_OFFER, Digest

_KEEP_ALL = TrimPolicy()


def _least(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)


def _is_looser(old: int | None, new: int | None) -> bool:
    return old is not None and (new is None or new > old)


class Retention:
    """This node's side. `generation` goes up whenever it wants facts that it did not want before."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._limits = ledger.limits
        self._policy = _KEEP_ALL
        self._policy_until = 0
        self._refusing_until = 0
        self._pause_ms = 0
        self._quota = ledger.store.quota.facts
        self._full = False
        self._news = False
        self.generation = 0

    def adopt(self, policy: TrimPolicy) -> None:
        if policy != self._policy:
            self.generation += any(map(_is_looser, astuple(self._policy), astuple(policy)))
            self._policy = policy
            self._news = True
        self._policy_until = self._ledger.now + self._limits.retention_ms

    def refused(self) -> None:
        """The store turned a fact down. Ask for none for a while, and for longer if it keeps on."""
        now, limits = self._ledger.now, self._limits
        if now >= self._refusing_until:
            again = now - self._refusing_until < limits.max_backoff_ms
            self._pause_ms = min(max(2 * self._pause_ms * again, limits.summary_ms), limits.max_backoff_ms)
            self._refusing_until = now + self._pause_ms

    def refresh(self) -> bool:
        """Whether peers should hear of a change at once."""
        now, store = self._ledger.now, self._ledger.store
        if now >= self._policy_until:
            self.adopt(_KEEP_ALL)
        quota = store.quota.facts
        full = (quota is not None and store.fact_count() >= quota) or now < self._refusing_until
        self.generation += (self._full and not full) or _is_looser(self._quota, quota)
        news = self._news or full != self._full or quota != self._quota
        self._quota, self._full, self._news = quota, full, False
        return news

    def timers(self) -> Iterator[int]:
        yield self._refusing_until

    def digest(self, nonce: int) -> Digest:
        now, store, policy = self._ledger.now, self._ledger.store, self._policy
        count, xor = store.fingerprint(Span())
        room = 0 if self._full else _least(policy.max_facts, policy.max_count, store.quota.facts)
        max_age_ms = policy.max_age_ms
        at_max_facts = policy.max_facts is not None and count >= policy.max_facts
        if count and (at_max_facts or (policy.max_count is not None and len(store) >= policy.max_count)):
            # Anything older than the oldest fact here would be the first to go.
            max_age_ms = _least(max_age_ms, age_at(store.oldest(now, 1)[0].born, now))
        nonce = (nonce + self.generation) & U32_MAX
        return Digest(
            self._ledger.me,
            nonce,
            count,
            xor.to_bytes(ID_BYTES, "big"),
            room,
            max_age_ms,
            policy.keep_per_topic,
        )


def is_choosy(digest: Digest, offered: int) -> bool:
    """Whether this node, faced with so many facts, may rightly go on lacking some."""
    short_of_room = digest.room is not None and (digest.room <= digest.count or digest.room < offered)
    return short_of_room or digest.max_age_ms is not None or digest.keep_per_topic is not None


def keep_alike(a: Digest, b: Digest) -> bool:
    """Whether two nodes would end up with the same facts."""
    return (a.room, a.max_age_ms, a.keep_per_topic) == (b.room, b.max_age_ms, b.keep_per_topic)


class Appetite:
    """A peer's side: its last digest, read as what is worth sending."""

    def __init__(self, ledger: Ledger, digest: Digest) -> None:
        self._ledger = ledger
        self.digest = digest
        self._born_since = None if digest.max_age_ms is None else ledger.now - digest.max_age_ms

    def is_in_step(self) -> bool:
        return self._ledger.store.fingerprint(Span()) == (
            self.digest.count,
            int.from_bytes(self.digest.xor, "big"),
        )

    def finds_too_old(self, born: int) -> bool:
        return self._born_since is not None and born < self._born_since

    def keeps(self, fact: Observation) -> bool:
        now, per_topic = self._ledger.now, self.digest.keep_per_topic
        if self.finds_too_old(now - fact.age_ms):
            return False
        return per_topic is None or not self._ledger.store.superseded(fact, per_topic, now)

    def next_offer(self, queue: deque[bytes], most: int) -> list[bytes]:
        """Take up to `most` ids from the queue, passing over a bounded number that are not worth offering."""
        ids: list[bytes] = []
        for _ in range(min(len(queue), MAX_OFFER)):
            ids += self.worth_offering([queue.popleft()])
            if len(ids) == most:
                break
        return ids

    def worth_offering(self, ids: list[bytes]) -> list[bytes]:
        if self._born_since is None and self.digest.keep_per_topic is None:
            return ids
        facts = (self._ledger.store.get(id, self._ledger.now) for id in ids)
        return [fact.id for fact in facts if fact is not None and self.keeps(fact)]
