"""The arithmetic of sharing a quota: among observers, and within one among its series."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from tines.core.observation import NodeId


def fair_shares(sizes: Mapping[NodeId, int], quota: int) -> dict[NodeId, int]:
    """Max-min fair: those who hold most are cut to one level. What does not divide goes to the lowest ids."""
    shares: dict[NodeId, int] = {}
    by_size = sorted(sizes, key=sizes.__getitem__, reverse=True)
    while by_size and sizes[by_size[-1]] <= quota // len(by_size):
        observer = by_size.pop()
        shares[observer] = sizes[observer]
        quota -= sizes[observer]
    for place, observer in enumerate(sorted(by_size)):
        shares[observer] = quota // len(by_size) + (place < quota % len(by_size))
    return shares


def shares_of(sizes: Mapping[NodeId, int], heads: Mapping[NodeId, int], quota: int) -> dict[NodeId, int]:
    """Fair shares, but heads have first call on half of the quota, however many robots stream history."""
    reserved, settled = fair_shares(heads, quota // 2), dict[NodeId, int]()
    while True:
        rest = {observer: size for observer, size in sizes.items() if observer not in settled}
        shares = fair_shares(rest, quota - sum(settled.values()))
        if not (short := {who: reserved[who] for who in shares if shares[who] < reserved[who]}):
            return shares | settled
        settled |= short


def quota_for_heads(max_facts: int) -> int:
    """A thousandth more, so that `max_facts` topics of one robot's fit beside a few facts of others."""
    return max_facts + max_facts // 1000


def slack_for_history(max_facts: int) -> int:
    """How far past its share a robot keeps history of its own that no other has had."""
    return max_facts // 20


SLACK_FOR_TOMBSTONES = 1024
"""How many young tombstones of other robots are kept past their shares."""


def slack_for_heads(max_facts: int) -> int:
    """How far past its share a robot keeps its young tombstones, and values that no other has had."""
    return slack_for_history(max_facts) + SLACK_FOR_TOMBSTONES


class Level(NamedTuple):
    """Each series keeps its newest `depth` facts, and the first `ties` that have more keep one more."""

    depth: int
    ties: int


class Depths:
    """Facts by how many later ones their series has. Its size grows with the root of their number."""

    def __init__(self) -> None:
        self._edges: Counter[int] = Counter()
        self.total = 0

    def add(self, low: int, high: int) -> None:
        """One series has a fact at each depth from `low` to just before `high`."""
        if low < high:
            self._edges[high] += 1
            self._edges[low] -= 1
            self.total += high - low

    def level(self, excess: int) -> Level:
        """The level that cuts off so many of them, the deepest first. `excess` is from 1 to `total`."""
        depths = range(max(self._edges) + 1)
        depth = max(1, bisect_left(depths, True, key=lambda depth: self._from(depth) < excess) - 1)
        return Level(depth, self._from(depth) - excess)

    def _from(self, depth: int) -> int:
        return sum(count * (edge - depth) for edge, count in self._edges.items() if edge > depth)
