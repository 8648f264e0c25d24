"""What retention reads from a store, a bounded piece at a time. Times are on the store's own clock."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from tines.core.belief import epoch_of
from tines.core.observation import NodeId, Observation, ObservationId
from tines.core.store import Store

Position = tuple[bytes, NodeId, int]
"""A topic, an observer and a seq: a place in the order of a survey."""


class Series(NamedTuple):
    """One run's facts on one topic, or as many of them as one piece of a survey covers."""

    topic: bytes
    observer: NodeId
    seq: int
    """Of the head."""
    serial: int
    """Of the head."""
    size: int
    unshared: int
    """How many have a serial above the one that the survey was given."""
    earlier: "tuple[Series, ...]" = ()
    """Those that it has been joined to, oldest first. `size` then counts them too."""

    def continuing(self, start: "Series") -> "Series":
        """The whole, of which `start` is the earlier part."""
        return self._replace(size=start.size + self.size, unshared=start.unshared + self.unshared)


class Head(NamedTuple):
    observed_at: int | None
    born: int


class Entry(NamedTuple):
    id: ObservationId
    seq: int
    serial: int
    born: int


class Shelves(ABC):
    @abstractmethod
    def survey(
        self, prefix: bytes, after: Position | None, shared_through: int, facts: int
    ) -> tuple[list[Series], Position | None]:
        """The series of about the next so many facts under a prefix, and where to go on, if anywhere."""

    @abstractmethod
    def heads(self, series: Sequence[Series]) -> dict[int, Head]:
        """Those of their heads that are still here, by serial."""

    @abstractmethod
    def oldest(self, topic: bytes, observer: NodeId, epoch: int, limit: int) -> list[Entry]:
        """The first facts of a series, by seq."""

    @abstractmethod
    def head_id(self, topic: bytes, observer: NodeId, epoch: int) -> ObservationId | None:
        """The last fact of a series."""

    @abstractmethod
    def observers(self, after: int, through: int, limit: int) -> tuple[Counter[NodeId], int]:
        """Who made the first `limit` facts in a range of serials, and the serial that this has got to."""


class PlainShelves(Shelves):
    """For any store. It reads whole topics, and so is bounded only where those are short."""

    def __init__(
        self,
        store: Store,
        entry: Callable[[Observation], Entry],
        facts_after: Callable[[int, int, int], list[tuple[int, Observation]]],
    ) -> None:
        self._store = store
        self._entry = entry
        self._facts_after = facts_after

    def survey(
        self, prefix: bytes, after: Position | None, shared_through: int, facts: int
    ) -> tuple[list[Series], Position | None]:
        found: list[Series] = []
        for topic in self._store.topics(prefix, 0, after[0] if after else None):
            if facts <= 0:
                return found, found[-1][:3]
            for (observer, _), group in groupby(self._facts_of(topic), _run_of):
                entries = list(map(self._entry, group))
                unshared = sum(entry.serial > shared_through for entry in entries)
                head = entries[-1]
                found.append(Series(topic, observer, head.seq, head.serial, len(entries), unshared))
                facts -= len(entries)
        return found, None

    def heads(self, series: Sequence[Series]) -> dict[int, Head]:
        return {
            one.serial: Head(fact.observed_at, entry.born)
            for one in series
            for fact in self._series(one.topic, one.observer, epoch_of(one.seq))
            if fact.seq == one.seq and (entry := self._entry(fact)).serial == one.serial
        }

    def oldest(self, topic: bytes, observer: NodeId, epoch: int, limit: int) -> list[Entry]:
        return list(map(self._entry, self._series(topic, observer, epoch)[:limit]))

    def head_id(self, topic: bytes, observer: NodeId, epoch: int) -> ObservationId | None:
        return facts[-1].id if (facts := self._series(topic, observer, epoch)) else None

    def observers(self, after: int, through: int, limit: int) -> tuple[Counter[NodeId], int]:
        facts = [(serial, fact) for serial, fact in self._facts_after(after, 0, limit) if serial <= through]
        return Counter(fact.observer for _, fact in facts), facts[-1][0] if len(facts) == limit else through

    def _facts_of(self, topic: bytes) -> list[Observation]:
        return sorted(self._store.facts_of(topic, 0), key=lambda fact: (fact.observer, fact.seq))

    def _series(self, topic: bytes, observer: NodeId, epoch: int) -> list[Observation]:
        return [fact for fact in self._facts_of(topic) if _run_of(fact) == (observer, epoch)]


def _run_of(fact: Observation) -> tuple[NodeId, int]:
    return fact.observer, epoch_of(fact.seq)
