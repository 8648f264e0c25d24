"""The topics that each run wrote last, whose heads a short contact should carry first."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from tines.core.observation import NodeId
from tines.robot.protocol import RESERVED

MOST_HEADLINES = 1024
_PER_RUN = MOST_HEADLINES
_IN_ALL = 4096


class _Run:
    __slots__ = ("least", "seqs")

    def __init__(self) -> None:
        self.seqs: dict[bytes, int] = {}
        self.least = -1
        """An application's topic at or below this seq has already lost its place."""

    def latest(self, most: int) -> list[bytes]:
        """The records of tines come first, but take no more than half."""
        topics = sorted(self.seqs, key=self.seqs.__getitem__, reverse=True)
        if records := [topic for topic in topics if topic.startswith(RESERVED)][: most // 2]:
            topics = list(dict.fromkeys(records + topics))
        return topics[:most]

    def prune(self, most: int) -> None:
        topics = self.latest(most)
        self.seqs = {topic: self.seqs[topic] for topic in topics}
        self.least = self.seqs[topics[-1]]


class Headlines:
    """It holds only names, so what has left the store costs a place and nothing more."""

    def __init__(self) -> None:
        self._runs: dict[tuple[NodeId, int], _Run] = {}
        self._per_run = _PER_RUN

    def note(self, key: tuple[NodeId, int], topic: bytes, seq: int, is_record: bool) -> None:
        """A fact of this observer and epoch has come."""
        run = self._runs.get(key) or self._begin(key)
        if seq > run.least or is_record:
            seqs = run.seqs
            if seq > seqs.get(topic, -1):
                seqs[topic] = seq
                if len(seqs) > 2 * self._per_run:
                    run.prune(self._per_run)

    def series(self) -> Iterator[tuple[bytes, NodeId, int]]:
        """Topic, observer and epoch: from each run in turn, the latest first."""
        runs = [
            [(topic, observer, run.seqs[topic] >> 32) for topic in run.latest(self._per_run)]
            for (observer, _), run in self._runs.items()
        ]
        return islice(filter(None, chain.from_iterable(zip_longest(*runs))), MOST_HEADLINES)

    def _begin(self, key: tuple[NodeId, int]) -> _Run:
        if len(self._runs) == MOST_HEADLINES:
            del self._runs[next(iter(self._runs))]
        if len(self._runs) * self._per_run >= _IN_ALL:
            self._per_run //= 2
            for other in self._runs.values():
                if len(other.seqs) > self._per_run:
                    other.prune(self._per_run)
        run = self._runs[key] = _Run()
        return run
