"""What the contacts allow at best. This knows the trace, and nothing of the protocol or of any run."""

from bisect import bisect_right
from heapq import heappop, heappush
from typing import NamedTuple

from .trace import Trace, Window


class Leg(NamedTuple):
    """One step of a time-respecting path: `window` gets something to its target by `arrives`."""

    arrives: int
    window: Window


class Reach:
    """Earliest arrivals over links that lose nothing and carry any amount at once."""

    def __init__(self, trace: Trace) -> None:
        self._links: list[dict[int, list[Window]]] = [{} for _ in trace.names]
        for window in trace.windows:
            self._links[window.source].setdefault(window.target, []).append(window)

    def spread(self, source: int, at: int, goal: int | None = None) -> dict[int, Leg]:
        """The last leg of the earliest path to each other node; with a `goal`, only until that is found."""
        best: dict[int, Leg] = {}
        settled: set[int] = set()
        frontier = [(at, source)]
        while frontier and goal not in settled:
            now, node = heappop(frontier)
            if node in settled:
                continue
            settled.add(node)
            for target, windows in self._links[node].items():
                if target in settled:
                    continue
                for index in range(bisect_right(windows, now, key=lambda w: w.end), len(windows)):
                    window = windows[index]
                    # A later window can win, but only by a shorter light time.
                    if target in best and window.start >= best[target].arrives:
                        break
                    arrives = max(now, window.start) + window.delay_ms
                    if target not in best or arrives < best[target].arrives:
                        best[target] = Leg(arrives, window)
                        heappush(frontier, (arrives, target))
        return best

    def path(self, source: int, at: int, goal: int) -> list[Leg] | None:
        """The legs of the earliest path, or None if the trace ends without one."""
        best, legs = self.spread(source, at, goal), list[Leg]()
        while goal != source:
            if goal not in best:
                return None
            legs.append(best[goal])
            goal = best[goal].window.source
        return legs[::-1]
