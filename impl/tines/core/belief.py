"""Choosing what to believe among observations that disagree."""

from abc import ABC, abstractmethod
from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator

from .observation import NodeId, Observation


def epoch_of(seq: int) -> int:
    return seq // 2**32


def last_of_life(seq: int) -> int:
    """The highest seq that is taken to be from the same count of boots. Few random epochs are so near."""
    return seq | 2**48 - 1


def replaces(later: Observation, fact: Observation) -> bool:
    """Whether it is surely the newer, of two on one topic. Across epochs both seq and age must say so."""
    is_after = later.observer == fact.observer and fact.seq < later.seq <= last_of_life(fact.seq)
    return is_after and (epoch_of(later.seq) == epoch_of(fact.seq) or later.age_ms <= fact.age_ms)


def freshness(obs: Observation) -> tuple[int, NodeId, int]:
    """Orders observations that are not both stamped: the greatest is the newest."""
    return -obs.age_ms, obs.observer, obs.seq


def newest_first(observations: Iterable[Observation]) -> Iterator[Observation]:
    """Within an observer's epoch `seq` decides, and otherwise stamps do.

    Ages are the last resort: each node counts its own, and one that was switched off understates them.
    """
    runs = defaultdict(list)
    for obs in observations:
        runs[obs.observer, epoch_of(obs.seq)].append(obs)
    # Each holds runs, in the order of their last observations.
    stamped: list[list[Observation]] = []
    unstamped: list[list[Observation]] = []

    def file(run: list[Observation]) -> None:
        if run[-1].stamp is None:
            insort(unstamped, run, key=lambda run: freshness(run[-1]))
        else:
            insort(stamped, run, key=lambda run: (run[-1].stamp, run[-1].observer, run[-1].seq))

    for run in runs.values():
        run.sort(key=lambda obs: (obs.seq, obs.id))
        file(run)
    while stamped or unstamped:
        run = max(filter(None, (stamped, unstamped)), key=lambda runs: freshness(runs[-1][-1])).pop()
        yield run.pop()
        if run:
            file(run)


def without_deleted(observations: Iterable[Observation]) -> list[Observation]:
    """Leaves out each topic whose newest observation is a tombstone."""
    everything = list(observations)
    doubtful: dict[bytes, list[Observation]] = {obs.topic: [] for obs in everything if obs.is_tombstone}
    if not doubtful:
        return everything
    for obs in everything:
        if obs.topic in doubtful:
            doubtful[obs.topic].append(obs)
    deleted = {topic for topic, theirs in doubtful.items() if next(newest_first(theirs)).is_tombstone}
    return [obs for obs in everything if obs.topic not in deleted]


class BeliefPolicy(ABC):
    """Picks one observation to believe."""

    @abstractmethod
    def choose(self, candidates: Iterable[Observation], me: NodeId) -> Observation | None:
        """The one to believe, or None. `me` is the node that asks; candidates come in no order."""


class LatestWins(BeliefPolicy):
    """Believe the newest: of each observer's highest `seq`, the highest stamp or else the least age."""

    def choose(self, candidates: Iterable[Observation], me: NodeId) -> Observation | None:
        """The newest candidate."""
        return next(newest_first(candidates), None)


class SelfFirst(LatestWins):
    """Believe my own newest observation, and others only when I have none."""

    def choose(self, candidates: Iterable[Observation], me: NodeId) -> Observation | None:
        """The newest candidate that `me` made, or else the newest."""
        everyone = list(candidates)
        return super().choose([obs for obs in everyone if obs.observer == me] or everyone, me)
