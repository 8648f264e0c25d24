"""Choosing what to believe among observations that disagree."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from heapq import merge

from .observation import NodeId, Observation


def epoch_of(seq: int) -> int:
    return seq // 2**32


def freshness(obs: Observation) -> tuple[int, NodeId, int]:
    """Orders observations of different observers or epochs: the greatest is the newest."""
    return -obs.age_ms, obs.observer, obs.seq


def newest_first(observations: Iterable[Observation]) -> Iterator[Observation]:
    """Within an observer's epoch `seq` decides, because a relay that was switched off understates ages."""
    runs = defaultdict(list)
    for obs in observations:
        runs[obs.observer, epoch_of(obs.seq)].append(obs)
    for run in runs.values():
        run.sort(key=lambda obs: (obs.seq, obs.id), reverse=True)
    return merge(*runs.values(), key=freshness, reverse=True)


class BeliefPolicy(ABC):
    """Picks one observation to believe."""

    @abstractmethod
    def choose(self, candidates: Iterable[Observation], me: NodeId) -> Observation | None:
        """The one to believe, or None. `me` is the node that asks; candidates come in no order."""


class LatestWins(BeliefPolicy):
    """Believe the newest: each observer's highest `seq`, and among those the smallest age."""

    def choose(self, candidates: Iterable[Observation], me: NodeId) -> Observation | None:
        """The newest candidate."""
        return next(newest_first(candidates), None)


class SelfFirst(LatestWins):
    """Believe my own newest observation, and others only when I have none."""

    def choose(self, candidates: Iterable[Observation], me: NodeId) -> Observation | None:
        """The newest candidate that `me` made, or else the newest."""
        everyone = list(candidates)
        return super().choose([obs for obs in everyone if obs.observer == me] or everyone, me)
