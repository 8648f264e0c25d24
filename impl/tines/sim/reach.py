"""What the contacts allow at best. This knows the trace, and nothing of the protocol or of any run."""

from bisect import bisect_right
from collections.abc import Container
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple

from .trace import Trace, Window


class Leg(NamedTuple):
    """One step of a time-respecting path: `window` gets something to its target by `arrives`."""

    arrives: int
    window: Window


class Reach:
    """Earliest arrivals over links that lose nothing and carry any amount at once.

    The nodes of `dead_ends` pass nothing on.
    """

    def __init__(self, trace: Trace, dead_ends: Container[int] = ()) -> None:
        self._dead_ends = dead_ends
        links: list[dict[int, list[Window]]] = [{} for _ in trace.names]
        for window in trace.windows:
            links[window.source].setdefault(window.target, []).append(window)
        self._links = [
            [(target, windows, [window.end for window in windows]) for target, windows in by_target.items()]
            for by_target in links
        ]

    def spread(self, source: int, at: int, goal: int | None = None) -> dict[int, Leg]:
        """The last leg of the earliest path to each other node; with a `goal`, only until that is found."""
        best: dict[int, tuple[int, Window]] = {}
        earliest = [inf] * len(self._links)
        settled: set[int] = set()
        frontier = [(at, source)]
        while frontier and goal not in settled:
            now, node = heappop(frontier)
            if node in settled:
                continue
            settled.add(node)
            if node != source and node in self._dead_ends:
                continue
            for target, windows, ends in self._links[node]:
                if earliest[target] <= now or target == source:
                    continue
                at = bisect_right(ends, now)
                # A later window can win, but only by a shorter light time.
                while at < len(windows) and (start := windows[at].start) < earliest[target]:
                    arrives = (start if start > now else now) + windows[at].delay_ms
                    if arrives < earliest[target]:
                        earliest[target], best[target] = arrives, (arrives, windows[at])
                        heappush(frontier, (arrives, target))
                    at += 1
        return {node: Leg(*leg) for node, leg in best.items()}

    def is_two_way(self, window: Window) -> bool:
        """Whether the other direction is open at some time within it."""
        ways = (windows for target, windows, _ in self._links[window.target] if target == window.source)
        return any(back.start < window.end and window.start < back.end for back in next(ways, ()))

    def path(self, source: int, at: int, goal: int) -> list[Leg] | None:
        """The legs of the earliest path, or None if the trace ends without one."""
        best, legs = self.spread(source, at, goal), list[Leg]()
        while goal != source:
            if goal not in best:
                return None
            legs.append(best[goal])
            goal = best[goal].window.source
        return legs[::-1]
