"""How long the robot was switched off, going by whatever measured it.

The store's own time counts only what the boot clock saw, so each reboot leaves a gap in it. A witness is a
clock that was read both before a gap and after it: a peer's boot clock, network time here or at a peer, or
the real-time clock. What it counted, less what the store did, is evidence for the gaps in between. Whatever
was stored before those gaps is that much older than the store thinks.
"""

from enum import IntEnum
from typing import Any, NamedTuple

DAY_MS = 86_400_000
LONGEST_OFF_MS = 366 * DAY_MS
"""A clock that says more than this is likelier to be broken than right."""
_GAPS_KEPT = 128
_EVIDENCE_KEPT = 512
_FLIGHT_MS = 30_000  # The longest that a peer's reading can have been on its way.
_AGREEMENT_MS = 1000
_DRIFT_PARTS = 2000  # Two boot clocks differ by less than one part in this.


class Witness(IntEnum):
    """Each overrules those before it."""

    RTC = 0
    PEERS_NETWORK = 1
    NETWORK = 2
    PEER = 3


class Sighting(NamedTuple):
    """What a witness said at one moment."""

    their_ms: int
    store_ms: int
    gaps: int
    """How many gaps there had been."""


class Gap(NamedTuple):
    """One reboot, with the serials of the last mail and the last fact to be stored before it."""

    store_ms: int
    mail: int
    fact: int


class Evidence(NamedTuple):
    """The gaps from number `first` up to, but not including, `end` took `ms` in all."""

    witness: int
    first: int
    end: int
    ms: int
    sure_ms: int
    """The part of it that counts towards the ages which peers are told."""

    def overrules(self, other: "Evidence") -> bool:
        """Whether it is as good a witness, and covers all the other's gaps."""
        return self.witness >= other.witness and self.first <= other.first < other.end <= self.end

    def capped_by(self, other: "Evidence") -> "Evidence":
        """Gaps took no longer than a better witness says of them and their neighbours."""
        if not other.overrules(self):
            return self
        return self._replace(ms=min(self.ms, other.ms), sure_ms=min(self.sure_ms, other.allows(self.ms)))

    def allows(self, claimed_ms: int) -> int:
        """How much a lesser witness that claims so long may stay sure of.

        A peer is sure of little, since its readings may have been slow to come. That is no reason to doubt
        network time which it bears out.
        """
        return self.ms if claimed_ms <= self.ms + _AGREEMENT_MS else self.sure_ms


class Missed(NamedTuple):
    """The time that the store did not count, since something was stored."""

    sure_ms: int = 0
    likely_ms: int = 0


_ByFirst = dict[int, list[Evidence]]
"""For each gap, in order, the evidence that begins with it."""


class Downtime:
    """`saved` is what `to_save` gave."""

    def __init__(self, saved: Any) -> None:
        count, gaps, evidence = saved or (0, (), ())
        self.count: int = count
        """How many gaps there have been. Only the latest are kept."""
        self.gaps = [Gap(*gap) for gap in gaps]
        self._evidence = [Evidence(*one) for one in evidence]
        self.missed: list[Missed] = []
        """For what was stored before each of `gaps`."""
        self._add_up()

    def to_save(self) -> object:
        """For a note."""
        return (self.count, list(self.gaps), list(self._evidence)) if self.count else None

    def begin_gap(self, gap: Gap) -> None:
        """The machine has been rebooted."""
        self.count += 1
        self.gaps = [*self.gaps, gap][-_GAPS_KEPT:]
        self._add_up()

    def forget_facts_after(self, serial: int) -> bool:
        """A salvage may have lost the last facts, whose serials are then given again. Returns if it has."""
        before, self.gaps = self.gaps, [gap._replace(fact=min(gap.fact, serial)) for gap in self.gaps]
        return self.gaps != before

    def measure(self, witness: Witness, before: Sighting, after: Sighting) -> int | None:
        """Take two readings of one clock. Returns the downtime that they show, if any."""
        theirs = after.their_ms - before.their_ms
        ms = theirs - (after.store_ms - before.store_ms)
        if before.gaps == after.gaps or ms < 0 or (witness < Witness.NETWORK and ms > LONGEST_OFF_MS):
            return None
        if witness is Witness.PEER:
            sure_ms = max(0, ms - _FLIGHT_MS - theirs // _DRIFT_PARTS)
        else:
            sure_ms = ms if witness is Witness.NETWORK and ms <= LONGEST_OFF_MS else 0
        self._add(Evidence(witness, before.gaps, after.gaps, ms, sure_ms))
        return ms

    def cap(self, before: Sighting, after: Sighting) -> None:
        """Two readings of network time, of which the second is a peer's. It can only shorten the gaps."""
        ms = after.their_ms - before.their_ms - (after.store_ms - before.store_ms)
        if ms >= 0:
            other = Evidence(Witness.NETWORK, before.gaps, after.gaps, ms, ms)
            if (capped := [one.capped_by(other) for one in self._evidence]) != self._evidence:
                self._evidence = capped
                self._add_up()

    def last_gap_by(self, *witnesses: Witness) -> int | None:
        """The longest that any of these says the last gap took, if one timed it."""
        of_last = (one for one in self._evidence if one.first == self.count - 1)
        return max((one.ms for one in of_last if one.witness in witnesses), default=None)

    def untimed_at(self) -> int | None:
        """The store's time at the last gap that is missing from the ages which peers are told."""
        sure = [one for one in self._evidence if one.witness >= Witness.NETWORK]
        for number in reversed(range(self.count - len(self.gaps), self.count)):
            if not any(one.first <= number < one.end for one in sure):
                return self.gaps[number - self.count].store_ms
        return None

    def missed_since(self, gaps: int) -> tuple[Missed, bool]:
        """Since there had been so many gaps, which is fewer than now, and whether each was surely timed."""
        oldest = self.count - len(self.gaps)
        sure = [one for one in self._evidence if one.witness >= Witness.NETWORK and one.first >= gaps]
        timed = {n for one in sure if one.ms <= LONGEST_OFF_MS for n in range(one.first, one.end)}
        return self.missed[max(0, gaps - oldest)], len(timed) == self.count - gaps

    def _add(self, new: Evidence) -> None:
        for one in self._evidence:
            new = new.capped_by(one)
        others = [one.capped_by(new) for one in self._evidence if one[:3] != new[:3]]
        self._evidence = [*others, new][-_EVIDENCE_KEPT:]
        self._add_up()

    def _add_up(self) -> None:
        oldest = self.count - len(self.gaps)
        self._evidence = [one for one in self._evidence if one.first >= oldest]
        by_first: _ByFirst = {number: [] for number in range(oldest, self.count)}
        for one in self._evidence:
            by_first[one.first].append(one)
        for one in sorted(one for one in self._evidence if one.end - one.first > 1):
            _fit_within(one, by_first)
        since = _sums(by_first, self.count)
        self.missed = [since[number] for number in range(oldest, self.count)]


def _sums(by_first: _ByFirst, end: int) -> dict[int, Missed]:
    """From each gap on, the most that evidence adds up to without counting any gap twice."""
    since = {end: Missed()}
    for number in reversed(by_first):
        sure_ms, likely_ms = since[number + 1]
        for one in by_first[number]:
            sure_ms = max(sure_ms, one.sure_ms + since[one.end].sure_ms)
            likely_ms = max(likely_ms, one.ms + since[one.end].likely_ms)
        since[number] = Missed(sure_ms, likely_ms)
    return since


def _fit_within(whole: Evidence, by_first: _ByFirst) -> None:
    """What it overrules must not add up to more than it, either. The excess comes off the earliest gaps."""
    parts = {n: list(filter(whole.overrules, by_first[n])) for n in range(whole.first, whole.end)}
    since = _sums(parts, whole.end)
    sure_ms = whole.allows(since[whole.first].likely_ms)

    def fitted(part: Evidence) -> Evidence:
        later = since[part.end]
        ms = max(0, min(part.ms, whole.ms - later.likely_ms))
        return part._replace(ms=ms, sure_ms=max(0, min(ms, part.sure_ms, sure_ms - later.sure_ms)))

    if since[whole.first].likely_ms > whole.ms:
        for number in parts:
            by_first[number] = [fitted(one) if whole.overrules(one) else one for one in by_first[number]]
