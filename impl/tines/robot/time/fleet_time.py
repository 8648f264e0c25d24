"""The time that stamps are taken from. It orders facts, and never expires anything.

It runs with the store's own time, and moves forward to what a peer or a synchronised wall clock claims. A
claim is followed as far as the robot could honestly be behind. Beyond that it takes a second source.
`model/FleetTime.tla` has the rules.
"""

from typing import Any

from tines.core.stamps import LAST_STAMP
from tines.robot.time.downtime import LONGEST_OFF_MS

CALENDAR_MS = 1_577_836_800_000
"""The start of 2020. A time before it was only counted, or comes from a clock that was never set."""
CEILING_MS = LAST_STAMP // 2
"""No claim is followed past this, so that there is always room to stamp above a value."""
CLOSE_MS = 3_600_000
"""Clocks that are no further apart than this agree."""
OWN_CLOCK = ""

_ORIGIN_MS = 1 << 38  # Not 0, so that a stamp can be moved back.
_DISPUTES_KEPT = 8


class FleetTime:
    """Times and claims are all given as leads over the store's time. `saved` is what `to_save` gave."""

    def __init__(self, saved: Any) -> None:
        lead, behind, met, agreed, disputes = saved or (_ORIGIN_MS, True, False, False, {})
        self.lead: int = lead
        self.is_behind: bool = behind
        """Whether a power-off, or the time before the store was made, may be missing from it."""
        self.has_met: bool = met
        self._is_agreed: bool = agreed  # By a peer, since a clock of its own last made it leap.
        self.disputes: dict[str, int] = dict(disputes)
        """By source, the claims that were too far ahead to follow."""
        self._wall_lead: int | None = None  # The last synchronised reading since the store was opened.

    def to_save(self) -> object:
        """For a note."""
        return self.lead, self.is_behind, self.has_met, self._is_agreed, dict(self.disputes)

    @property
    def is_in_doubt(self) -> bool:
        """Whether some clock is far from it."""
        return bool(self.disputes) or self.is_own_clock_wrong

    @property
    def is_own_clock_wrong(self) -> bool:
        """Whether its own synchronised clock is far from it."""
        return OWN_CLOCK in self.disputes or (self._wall_lead is not None and not self._is_set())

    def fall_behind(self) -> None:
        """The robot has been switched off."""
        self.is_behind = True

    def make_up(self, lead: int, is_whole: bool) -> None:
        """A clock of its own timed the power-off. `is_whole` says that nothing was missing before that."""
        if lead - self.lead <= LONGEST_OFF_MS:
            self._is_agreed &= lead - self.lead <= CLOSE_MS
            self.is_behind = not is_whole
            self._advance(lead)

    def take_back(self, lead: int) -> None:
        """A better clock says that less was to be made up, and no peer has been told otherwise."""
        self.lead = min(self.lead, lead)

    def hear_wall(self, lead: int, store_ms: int) -> None:
        """Its own wall clock is synchronised, and reads this."""
        before = self.lead
        if lead + store_ms >= CALENDAR_MS and self._follow(OWN_CLOCK, lead, store_ms):
            self._wall_lead = lead
            self._is_agreed &= self.lead - before <= CLOSE_MS
            self.is_behind &= not self._is_set()

    def hear_peer(self, peer: str, lead: int, is_behind: bool, wall_lead: int | None, store_ms: int) -> None:
        """A peer's fleet time, and its wall clock if that is synchronised."""
        self.has_met = True
        if self._is_outvoted_by(lead) and self._wall_lead is not None:
            self.lead = max(self._wall_lead, lead)
        if wall_lead is not None and abs(wall_lead - self.disputes.get(OWN_CLOCK, -CEILING_MS)) <= CLOSE_MS:
            lead = max(lead, wall_lead)  # Both were shelved for long, and each doubts its clock.
        if self._follow(peer, lead, store_ms) and self.lead - lead <= CLOSE_MS:
            self._is_agreed = True
            self.is_behind &= is_behind

    def _is_set(self) -> bool:
        """Whether its own synchronised clock agrees with it."""
        return self._wall_lead is not None and self.lead - self._wall_lead <= CLOSE_MS

    def _is_outvoted_by(self, peers_lead: int) -> bool:
        """Whether it rests on a wall clock that has since been put back, and a peer sides with that."""
        wall = self._wall_lead
        if self._is_agreed or wall is None or self.lead - wall <= CLOSE_MS:
            return False
        return abs(peers_lead - wall) < min(self.lead - peers_lead, LONGEST_OFF_MS)

    def _follow(self, source: str, lead: int, store_ms: int) -> bool:
        """Returns whether it is now no earlier than the claim."""
        self.disputes.pop(source, None)
        if lead + store_ms > CEILING_MS:
            return False
        if self.lead + store_ms < CALENDAR_MS:
            reach_ms = CEILING_MS
        else:
            reach_ms = CLOSE_MS if self._is_set() else LONGEST_OFF_MS
        seconded = (min(lead, other) for other in self.disputes.values() if abs(other - lead) <= reach_ms)
        reachable = max(seconded, default=self.lead) + reach_ms
        if lead > reachable:
            self.disputes = dict([*self.disputes.items(), (source, lead)][-_DISPUTES_KEPT:])
            return False
        self._advance(lead)
        return True

    def _advance(self, lead: int) -> None:
        if lead > self.lead:
            self.lead = lead
            self.disputes = {name: far for name, far in self.disputes.items() if far > lead + CLOSE_MS}
