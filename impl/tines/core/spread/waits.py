"""How long this node expects to wait before it can hand mail on towards each recipient.

For a peer that it has met, that is half-way between the usual gap between their meetings and the time since
the last. A peer's own wait for a recipient gives a way through that peer. Every term is a duration that was
measured, so the estimate suits a fleet that meets every minute as well as one that meets once a week.
"""

from collections import Counter
from math import log2
from typing import Any, NamedTuple

from ..recent import Recent
from ..wire import NO_WAY, WAIT_STEPS

_REMEMBERED = 1024
_GAP_WEIGHT = 4  # The last gap counts for one part in this.
_DETOUR = 2  # A way that hangs on two meetings counts as so many times longer than it is.


class _Met(NamedTuple):
    parted_at: int
    gap_ms: int


class _Way(NamedTuple):
    heard_at: int
    wait_ms: int


class Waits:
    """Nodes go by their marks. It outlasts the node, and its owner may save it."""

    def __init__(self, began_at: int = 0) -> None:
        self._began_at = began_at
        self._met: Recent[bytes, _Met] = Recent(_REMEMBERED)
        self._ways: Recent[bytes, _Way] = Recent(_REMEMBERED)
        self._present: Counter[bytes] = Counter()
        self.meetings = 0
        """Goes up whenever one begins or ends."""

    def meet(self, peer: bytes, now: int) -> None:
        if peer not in self._present:
            met = self._met.get(peer)
            last_ms = now - (met.parted_at if met else self._began_at)
            gap_ms = met.gap_ms + (last_ms - met.gap_ms) // _GAP_WEIGHT if met else last_ms
            self._met.put(peer, _Met(now, gap_ms))
            self.meetings += 1
        self._present[peer] += 1

    def part(self, peer: bytes, now: int) -> None:
        self._present[peer] -= 1
        if self._present[peer] <= 0:
            del self._present[peer]
            if met := self._met.get(peer):
                self._met.put(peer, _Met(now, met.gap_ms))
            self.meetings += 1

    def part_from_all(self, now: int) -> None:
        for peer in list(self._present.elements()):
            self.part(peer, now)

    def hear(self, peer: bytes, recipient: bytes, wait: int, now: int) -> None:
        """A peer that is in contact has given its own wait."""
        if wait < NO_WAY and recipient != peer and (met := self._met.get(peer)):
            wait_ms = _DETOUR * (met.gap_ms // 2 + round(1000 * 2 ** (wait / WAIT_STEPS)))
            way = self._ways.get(recipient)
            if way is None or wait_ms < way.wait_ms + now - way.heard_at:
                self._ways.put(recipient, _Way(now, wait_ms))

    def of(self, recipient: bytes, now: int) -> int:
        """As it goes on the wire."""
        if recipient in self._present:
            return 0
        waits_ms = []
        if met := self._met.get(recipient):
            waits_ms.append((met.gap_ms + now - met.parted_at) // 2)
        if way := self._ways.get(recipient):
            waits_ms.append(way.wait_ms + now - way.heard_at)
        if not waits_ms:
            return NO_WAY
        return max(1, min(NO_WAY - 1, round(WAIT_STEPS * log2(1 + max(0, min(waits_ms)) / 1000))))

    def to_json(self, now: int) -> Any:
        """Its times are relative to `now`."""
        met = [(p.hex(), 0 if p in self._present else now - at, gap) for p, (at, gap) in self._met.items()]
        return now - self._began_at, met, [(to.hex(), now - at, ms) for to, (at, ms) in self._ways.items()]

    def restore(self, saved: Any, saved_at: int) -> None:
        age_ms, met, ways = saved
        self._began_at = saved_at - age_ms
        for peer, ago_ms, gap_ms in met:
            self._met.put(bytes.fromhex(peer), _Met(saved_at - ago_ms, gap_ms))
        for recipient, ago_ms, wait_ms in ways:
            self._ways.put(bytes.fromhex(recipient), _Way(saved_at - ago_ms, wait_ms))
