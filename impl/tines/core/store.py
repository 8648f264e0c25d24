"""What a node needs from storage."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from enum import IntEnum
from heapq import nlargest, nsmallest
from itertools import islice
from typing import NamedTuple

from .ages import U64_MAX, age_at, is_expired
from .belief import newest_first, replaces
from .boards import Boards
from .consts import ID_BYTES
from .observation import NodeId, Observation, ObservationId
from .spans import Fingerprint, Span

LOWEST_ID = b"\x00" * ID_BYTES
HIGHEST_ID = b"\xff" * ID_BYTES
_TRIM_BATCH = 4096


class StoreError(Exception):
    """The store could not do what was asked."""


class StoreFull(StoreError):
    """There is no room, under the quota or on the disk."""


class StoreDamaged(StoreError):
    """What was stored cannot be read back. A node lets this out of `poll` rather than run on half a store."""


@contextmanager
def best_effort() -> Iterator[None]:
    """For writes whose loss costs only airtime or space."""
    try:
        yield
    except StoreDamaged:
        raise
    except StoreError:
        pass


class MailState(IntEnum):
    """Where a copy of mail stands: `CARRIED → RELEASED → CLOSED`, or at the recipient `INBOX → CLOSED`."""

    SPARE = 0
    """Another node has custody, and this one never had. Only a node that spreads mail has such copies."""
    CARRIED = 1
    """This node has custody."""
    RELEASED = 2
    """Another carrier took custody; this copy goes to the recipient itself, or as a spare."""
    INBOX = 3
    """It is for this node, and not yet done."""
    CLOSED = 4
    """Only a stub is left, by which a duplicate is known."""

    def __bool__(self) -> bool:
        """Every state is true, so that none passes for None."""
        return True

    def leads_to(self, later: "MailState") -> bool:
        """Whether a copy may move from this state to `later`."""
        return later > self and later is not MailState.INBOX


def _check_counts(limits: "Quota | TrimPolicy") -> None:
    for field in fields(limits):
        value = getattr(limits, field.name)
        if value is not None and not (isinstance(value, int) and 0 <= value <= U64_MAX):
            name = f"{type(limits).__name__}.{field.name}"
            raise ValueError(f"{name} must be None or a whole number from 0 to 2**64 - 1, not {value!r}")


@dataclass(frozen=True, slots=True)
class Quota:
    """Where a store starts to refuse. Facts and mail are counted apart; None is no limit."""

    facts: int | None = None
    """The most facts."""
    mail: int | None = None
    """The most mail with a body, apart from the `inbox_reserve`."""
    mail_records: int | None = None
    """The most mail, stubs included."""

    def __post_init__(self) -> None:
        _check_counts(self)

    @property
    def inbox_reserve(self) -> int:
        """While its inbox holds fewer messages than this, a node takes its own mail past the mail quotas.

        Without it, two nodes that are full of mail for each other could deliver none of it.
        """
        base = self.mail_records if self.mail is None else self.mail
        return max(1, base // 10) if base else 0

    def admit(self, obs: Observation, facts: int, mail: int, mail_records: int) -> None:
        """Raise `StoreFull` unless a store that holds this much has room for `obs`."""
        if obs.dest is None:
            if self.facts is not None and facts >= self.facts:
                raise StoreFull(f"the store is at its quota of {self.facts} facts")
        elif self.mail is not None and mail >= self.mail:
            raise StoreFull(f"the store is at its quota of {self.mail} messages")
        elif self.mail_records is not None and mail_records >= self.mail_records:
            raise StoreFull(f"the store is at its quota of {self.mail_records} messages and stubs")


@dataclass(frozen=True, slots=True)
class TrimPolicy:
    """What to keep. The limits apply in the order listed; None is no limit."""

    keep_per_topic: int | None = None
    """Keep this many of each topic's newest facts."""
    max_age_ms: int | None = None
    """Remove facts older than this."""
    max_facts: int | None = None
    """Remove the oldest facts beyond this many."""
    max_count: int | None = None
    """Keep this many observations: facts go first, then released mail, then carried mail, never the inbox."""

    def __post_init__(self) -> None:
        _check_counts(self)


class Rank(NamedTuple):
    """A fact's place in age order: the greatest is the youngest."""

    born: int
    """When it was stored, minus its age on arrival."""
    seq: int
    """Its `seq`."""
    id: ObservationId
    """Its id."""


@dataclass(frozen=True, slots=True)
class MailRecord:
    """All that a store knows of mail besides its body. It outlives the body as a stub."""

    id: ObservationId
    """The mail's id."""
    serial: int
    """Above 0, and above that of all mail inserted before it since the store was opened."""
    state: MailState
    """Where this copy stands."""
    to: NodeId
    """The recipient."""
    born: int
    """When it was stored, minus its age on arrival. May be negative."""
    lifetime_ms: int
    """It is expired once its age is above this."""
    grace_ms: int
    """How long its stub outlives that."""

    def expired(self, now: int) -> bool:
        """Whether its age is above its lifetime."""
        return is_expired(age_at(self.born, now), self.lifetime_ms)

    @property
    def purge_at(self) -> int | None:
        """When `Store.purge` next changes it; None for a lifetime that no age exceeds."""
        if self.lifetime_ms == U64_MAX:
            return None
        return self.born + self.lifetime_ms + 1 + (self.grace_ms if self.state is MailState.CLOSED else 0)


class Store(ABC):
    """Holds facts, mail and stubs. Implement the abstract methods; override the others for speed.

    A store uses the greatest `now` it has been given. `tines.store_conformance` checks the contract.
    """

    quota: Quota = Quota()
    """What the store enforces, so that the node can tell its peers."""

    @abstractmethod
    def insert(
        self, obs: Observation, now: int, state: MailState = MailState.CARRIED, grace_ms: int = 0
    ) -> bool:
        """Store it, signature and all; `state` and `grace_ms` are for mail's record.

        Returns False, and changes nothing, for a known id, a stub's included. Raises `StoreError`.
        """

    @abstractmethod
    def get(self, id: ObservationId, now: int) -> Observation | None:
        """The observation with the time held added to its age, up to 2**64 - 1. None for a stub."""

    @abstractmethod
    def contains(self, id: ObservationId) -> bool:
        """Whether `get` would find it."""

    @abstractmethod
    def ids(self) -> Iterator[ObservationId]:
        """Every id that `get` would find. Do not change the store while iterating."""

    @abstractmethod
    def mail_records(self, now: int) -> Iterator[MailRecord]:
        """The record of all mail, stubs included, by serial."""

    @abstractmethod
    def mail_state(self, id: ObservationId) -> MailState | None:
        """None for a fact or an unknown id."""

    @abstractmethod
    def advance(self, id: ObservationId, state: MailState) -> None:
        """Move mail to `state` if its own `leads_to` that, else do nothing. `CLOSED` drops the body."""

    @abstractmethod
    def remove(self, id: ObservationId) -> None:
        """Forget it altogether, leaving no stub. An unknown id is no error."""

    @abstractmethod
    def flush(self, now: int) -> None:
        """Return only when every change so far would survive a power cut; otherwise raise `StoreError`.

        After a failure the store may be back at its last good flush.
        """

    def __len__(self) -> int:
        return sum(1 for _ in self.ids())

    def is_empty(self) -> bool:
        """Whether it holds nothing but stubs."""
        return len(self) == 0

    def knows(self, id: ObservationId) -> bool:
        """Whether `insert` would find it known."""
        return self.contains(id) or self.mail_state(id) is not None

    def under(self, prefix: bytes, now: int) -> Iterator[Observation]:
        """The facts and the inbox whose topics start with `prefix`, in no order."""
        for id in self.ids():
            obs = self.get(id, now)
            if obs and obs.topic.startswith(prefix) and self.mail_state(id) in (None, MailState.INBOX):
                yield obs

    def facts_of(self, topic: bytes, now: int) -> Iterator[Observation]:
        """The facts with exactly this topic, in no order."""
        return (obs for obs in self.under(topic, now) if obs.topic == topic and obs.dest is None)

    def topics(self, prefix: bytes, now: int, after: bytes | None = None) -> Iterator[bytes]:
        """The facts' topics that start with `prefix` and sort past `after`, in order, each once."""
        topics = {obs.topic for obs in self.under(prefix, now) if obs.dest is None}
        return iter(sorted(topic for topic in topics if after is None or topic > after))

    def fact_ids(self, low: bytes = LOWEST_ID, high: bytes = HIGHEST_ID) -> Iterator[ObservationId]:
        """The ids of the facts from `low` to `high`, both included, in no order."""
        return (id for id in self.ids() if low <= id <= high and self.mail_state(id) is None)

    def fact_count(self) -> int:
        """How many facts it holds."""
        return sum(1 for _ in self.fact_ids())

    def fingerprint(self, span: Span) -> Fingerprint:
        """The fingerprint of the facts in a span of ids."""
        return Fingerprint.of(self.fact_ids(*span.bounds()))

    def youngest(self, now: int, limit: int, after: Rank | None = None, skip: int = 0) -> list[Rank]:
        """Up to `limit` facts, youngest first, starting `skip` places beyond the rank `after`."""
        ranks = (rank for rank in self._ranks(now) if after is None or rank < after)
        return nlargest(skip + limit, ranks)[skip:]

    def oldest(self, now: int, limit: int) -> list[Rank]:
        """Up to `limit` facts, oldest first."""
        return nsmallest(limit, self._ranks(now))

    def superseded(self, fact: Observation, times: int, now: int) -> bool:
        """Whether its observer has at least this many later facts of the same topic here.

        Those with a higher seq in the same epoch count. A store may also count those of the next epochs
        that are younger, as ours do: a board may begin an epoch at each boot.
        """
        return sum(replaces(obs, fact) for obs in self.facts_of(fact.topic, now)) >= times

    def crowded_topics(self, most: int, now: int) -> list[bytes]:
        """The topics with more than `most` facts."""
        counts = Counter(obs.topic for obs in self.under(b"", now) if obs.dest is None)
        return [topic for topic, count in counts.items() if count > most]

    def mail_ids(self, now: int) -> Iterator[ObservationId]:
        """The ids of all mail that has a body, by serial."""
        return (record.id for record in self.mail_records(now) if record.state is not MailState.CLOSED)

    def mail_record(self, id: ObservationId, now: int) -> MailRecord | None:
        """None for a fact or an unknown id."""
        return next((record for record in self.mail_records(now) if record.id == id), None)

    def mail_in(self, state: MailState, now: int) -> list[MailRecord]:
        """The records in one state, by serial."""
        return [record for record in self.mail_records(now) if record.state is state]

    def next_mail(self, now: int, after: int, to: NodeId | None = None) -> MailRecord | None:
        """The first carried mail past the serial `after`; given `to`, the first carried or released for it.

        Leaving the other records out only saves time: the node checks each one again.
        """
        return next((record for record in self.mail_records(now) if record.serial > after), None)

    def release(self, id: ObservationId) -> None:
        """Note that another carrier took custody. Best effort: if it is lost, the mail has two custodians."""
        self.advance(id, MailState.RELEASED)

    def is_released(self, id: ObservationId) -> bool:
        """Whether it is mail in the state `RELEASED`."""
        return self.mail_state(id) is MailState.RELEASED

    def next_purge(self, now: int) -> int | None:
        """The earliest `purge_at` of any record."""
        return min(
            (at for record in self.mail_records(now) if (at := record.purge_at) is not None), default=None
        )

    def purgeable(self, now: int) -> list[MailRecord]:
        """The records whose `purge_at` has come."""
        return [r for r in self.mail_records(now) if r.purge_at is not None and r.purge_at <= now]

    def purge(self, now: int) -> list[ObservationId]:
        """Close expired mail, and remove the stubs whose grace is over. Returns the ids it touched."""
        records = self.purgeable(now)
        for record in records:
            if now - record.born > record.lifetime_ms + record.grace_ms:
                self.remove(record.id)
            else:
                self.advance(record.id, MailState.CLOSED)
        return [record.id for record in records]

    def trim(self, policy: TrimPolicy, now: int) -> int:
        """Apply the policy, and return how many observations went. Mail leaves a stub; a fact does not."""
        before = len(self)
        if policy.keep_per_topic is not None:
            for topic in self.crowded_topics(policy.keep_per_topic, now):
                for obs in list(newest_first(self.facts_of(topic, now)))[policy.keep_per_topic :]:
                    self.remove(obs.id)
        if policy.max_age_ms is not None:
            self._remove_older(policy.max_age_ms, now)
        if policy.max_facts is not None:
            self._remove_oldest(self.fact_count() - policy.max_facts, now)
        if policy.max_count is not None:
            self._remove_oldest(len(self) - policy.max_count, now)
            for state in (MailState.SPARE, MailState.RELEASED, MailState.CARRIED):
                if (excess := len(self) - policy.max_count) > 0:
                    by_age = sorted(self.mail_in(state, now), key=lambda record: (record.born, record.serial))
                    for record in islice(by_age, excess):
                        self.advance(record.id, MailState.CLOSED)
        return before - len(self)

    def _holds_fact(self, fact: Observation) -> bool:
        """`contains`, for what is known to be no mail."""
        return self.contains(fact.id)

    def _insert_facts(
        self, facts: Sequence[Observation], encodings: Sequence[bytes], now: int
    ) -> Sequence[bool | StoreError]:
        """What `insert` returns or raises for each of these in turn. Only `StoreDamaged` is raised.

        `encodings` has what `to_bytes` would give for each.
        """
        outcomes: list[bool | StoreError] = []
        for fact in facts:
            try:
                outcomes.append(self.insert(fact, now))
            except StoreDamaged:
                raise
            except StoreError as error:
                outcomes.append(error)
        return outcomes

    def _encoded_facts(
        self, ids: Sequence[ObservationId], now: int, per_topic: int | None
    ) -> dict[ObservationId, tuple[int, bytes]]:
        """The age and encoding of each of these facts that is here and not `superseded` `per_topic` times."""
        facts = (obs for id in ids if (obs := self.get(id, now)) and obs.dest is None)
        return {
            fact.id: (fact.age_ms, fact.to_bytes())
            for fact in facts
            if per_topic is None or not self.superseded(fact, per_topic, now)
        }

    _boards = Boards()

    def _contenders(self, topic: bytes, now: int) -> Iterator[Observation]:
        """Facts of this topic, among them all that could be its newest: each observer's and epoch's last."""
        return self.facts_of(topic, now)

    def _made_by(
        self, observer: NodeId, ids: Sequence[ObservationId], now: int, per_topic: int | None = None
    ) -> set[ObservationId]:
        """Those of `_encoded_facts` that are this observer's. An encoding starts with its observer."""
        batches = (self._encoded_facts(ids[at : at + 64], now, per_topic) for at in range(0, len(ids), 64))
        return {
            id for facts in batches for id, (_, encoding) in facts.items() if encoding.startswith(observer)
        }

    def _is_current(self, id: ObservationId, now: int) -> bool:
        """Whether it is a fact that is here, and the newest of its topic."""
        fact = self.get(id, now)
        if fact is None or fact.dest or self.superseded(fact, 1, now):
            return False
        return next(newest_first(self._contenders(fact.topic, now))).id == id

    def _headlines(self, now: int) -> Iterator[ObservationId]:
        """The facts that a short contact should carry first, best first. The store may change meanwhile."""
        return iter(())

    def _travelling(self, ids: list[ObservationId]) -> list[ObservationId]:
        """Those of these facts that the store does not keep back. Peers hear nothing of the others."""
        return ids

    def _travelling_ids(self, low: bytes, high: bytes) -> Iterator[ObservationId]:
        return self.fact_ids(low, high)

    def _travelling_fingerprint(self, span: Span) -> Fingerprint:
        return self.fingerprint(span)

    def _travelling_count(self) -> int:
        return self.fact_count()

    def _awaits_signature(self, id: ObservationId, now: int) -> bool:
        """Whether it has an unsigned copy, which a signed one should replace."""
        return False

    def _replace(self, signed: Observation) -> None:
        """Only where `_awaits_signature`. The copy keeps its serial, its age and its state."""
        return

    def _as_stored(self, id: ObservationId, now: int) -> Observation | None:
        """Mail as it travels, whatever `get` makes of it."""
        return self.get(id, now)

    def _mail_counts(self) -> tuple[int, int]:
        """How much mail has a body, and how much a record."""
        states = [record.state for record in self.mail_records(0)]
        return len(states) - states.count(MailState.CLOSED), len(states)

    def _is_outdated(self, mail: ObservationId) -> bool:
        """Whether a later message has overtaken this one in the inbox, so that it is never to be believed."""
        return False

    def _withholds(self, record: MailRecord, now: int) -> bool:
        """Whether `get` gives this mail as expired for the time being, though its record is not."""
        return False

    def _inbox(self, now: int, after_serial: int) -> Iterable[MailRecord]:
        return (record for record in self.mail_in(MailState.INBOX, now) if record.serial > after_serial)

    def _inbox_size(self, now: int, most: int) -> int:
        """How many messages the inbox holds, counting no further than `most`."""
        return min(most, len(self.mail_in(MailState.INBOX, now)))

    @contextmanager
    def _widened_quota(self, quota: Quota) -> Iterator[None]:
        """Every store enforces its own `quota`, so this is the one way past it that all of them know."""
        usual = self.quota
        try:
            self.quota = quota
        except AttributeError:
            raise StoreFull("the store is at its quota, and keeps no reserve for the inbox") from None
        try:
            yield
        finally:
            self.quota = usual

    def _remove_oldest(self, excess: int, now: int) -> None:
        if excess > 0:
            for rank in self.oldest(now, excess):
                self.remove(rank.id)

    def _remove_older(self, max_age_ms: int, now: int) -> None:
        while stale := [r for r in self.oldest(now, _TRIM_BATCH) if age_at(r.born, now) > max_age_ms]:
            for rank in stale:
                self.remove(rank.id)

    def _ranks(self, now: int) -> Iterator[Rank]:
        facts = (obs for obs in self.under(b"", now) if obs.dest is None)
        return (Rank(now - obs.age_ms, obs.seq, obs.id) for obs in facts)
