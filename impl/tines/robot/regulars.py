"""Telling the peers that keep coming for a moment, as a sleeping sensor does, from those that meet and part.

For such a peer the news is not each visit, but that the visits have stopped.
"""

from dataclasses import dataclass

from tines.core.observation import NodeId
from tines.core.recent import Recent

_SHORT_MS = 30_000
_VISITS = 3
_STAYS_AFTER_MS = 300_000  # A radio takes this long to notice a peer whose goodbye was lost.
_LEAST_OVERDUE_MS = 600_000
_GAPS_OVERDUE = 4
_REMEMBERED = 1024


@dataclass(slots=True)
class _Habit:
    since: int
    """When it last came or went."""
    is_here: bool = True
    short_visits: int = 0
    longest_gap_ms: int = 0


class Regulars:
    def __init__(self) -> None:
        self._habits: Recent[NodeId, _Habit] = Recent(_REMEMBERED)
        self._regulars: dict[NodeId, _Habit] = {}

    def __contains__(self, peer: NodeId) -> bool:
        return peer in self._regulars

    def note_coming(self, peer: NodeId, now: int) -> None:
        habit = self._regulars.get(peer) or self._habits.get(peer) or _Habit(now)
        habit.longest_gap_ms = max(habit.longest_gap_ms, now - habit.since) if habit.short_visits else 0
        habit.since, habit.is_here = now, True
        self._habits.put(peer, habit)

    def note_going(self, peer: NodeId, now: int) -> None:
        if habit := self._regulars.get(peer) or self._habits.get(peer):
            habit.short_visits = habit.short_visits + 1 if now - habit.since <= _SHORT_MS else 0
            habit.since, habit.is_here = now, False
            if habit.short_visits >= _VISITS and len(self._regulars) < _REMEMBERED:
                self._regulars[peer] = habit

    def take_lapsed(self, now: int) -> list[NodeId]:
        """Those that have stayed, or are overdue. They are regulars no longer."""
        lapsed = [peer for peer, habit in self._regulars.items() if now - habit.since > _lapse_ms(habit)]
        for peer in lapsed:
            self._regulars.pop(peer).short_visits = 0
        return lapsed


def _lapse_ms(habit: _Habit) -> int:
    return _STAYS_AFTER_MS if habit.is_here else max(_LEAST_OVERDUE_MS, _GAPS_OVERDUE * habit.longest_gap_ms)
