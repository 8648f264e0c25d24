"""The air itself: who hears whom, what is being sent, and what survives.

A packet reaches a hearer only if nothing else that it can hear, its own transmitter included, overlapped
it by any amount. No signal is stronger than another, so there is no capture. A damaged packet fails its
modem's checksum and is not passed on. Times are milliseconds, with fractions.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from random import Random

_EPSILON = 1e-6  # So that packets which are back to back do not overlap by a rounding error.


@dataclass(eq=False)
class Packet:
    sender: str
    start: float
    end: float
    data: bytes
    written_at: float
    """No byte of it left its host before this."""
    keyed_at: float
    """Since when its sender's carrier has been on without a break."""
    spoilt_at: set[str] = field(default_factory=set)
    heard_by: list[str] = field(default_factory=list)
    is_cut_short: bool = False


@dataclass
class Counts:
    """Of one sender."""

    airtime_ms: float = 0
    packets: int = 0
    bytes: int = 0
    collisions: int = 0
    """Packets that an overlap took from at least one hearer."""
    refused_bytes: int = 0
    """What its modem had no room for, or would not send."""


class Ether:
    def __init__(self, loss: float, random: Random, record: bool) -> None:
        self.loss, self.random, self.now = loss, random, 0.0
        self.receivers: dict[str, Callable[[Packet], None]] = {}
        self.deaf: set[tuple[str, str]] = set()
        """Each hearer, with a sender that is out of its range."""
        self.counts: defaultdict[str, Counts] = defaultdict(Counts)
        self.recording: list[Packet] | None = [] if record else None
        self._on_air: list[Packet] = []
        self._counted_from = self._busy_ms = self._busy_until = 0.0
        self._plans: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()

    def plan(self, at: float, action: Callable[[], None]) -> None:
        heappush(self._plans, (max(at, self.now), next(self._order), action))

    def next_event(self) -> float | None:
        return self._plans[0][0] if self._plans else None

    def run_until(self, now: float) -> None:
        while self._plans and self._plans[0][0] <= now:
            self.now, _, action = heappop(self._plans)
            action()
        self.now = max(self.now, now)

    def busy_share(self) -> float:
        """The share of the time in which anyone was sending."""
        elapsed = self.now - self._counted_from
        return (self._busy_ms - max(0.0, self._busy_until - self.now)) / elapsed if elapsed else 0.0

    def count_afresh(self) -> None:
        self.counts.clear()
        self._counted_from, self._busy_ms = self.now, max(0.0, self._busy_until - self.now)

    def carrier_until(self, hearer: str, sense_ms: float) -> float | None:
        """When the signals end that `hearer` has had `sense_ms` to notice, or None if there are none."""
        ends = [
            packet.end
            for packet in self._on_air
            if packet.keyed_at + sense_ms <= self.now < packet.end and self._hears(hearer, packet.sender)
        ]
        return max(ends, default=None)

    def send(self, sender: str, data: bytes, lasts_ms: float, written_at: float, keyed_at: float) -> Packet:
        packet = Packet(sender, self.now, self.now + lasts_ms, data, written_at, keyed_at)
        for other in self._on_air:
            if other.end > self.now + _EPSILON:
                self._spoil(packet, by=other.sender)
                self._spoil(other, by=sender)
        self._on_air.append(packet)
        counts = self.counts[sender]
        counts.airtime_ms += lasts_ms
        counts.packets += 1
        counts.bytes += len(data)
        self._busy_ms += max(0.0, packet.end - max(self.now, self._busy_until))
        self._busy_until = max(self._busy_until, packet.end)
        if self.recording is not None:
            self.recording.append(packet)
        self.plan(packet.end, lambda: self._finish(packet))
        return packet

    def _hears(self, hearer: str, sender: str) -> bool:
        return hearer != sender and (hearer, sender) not in self.deaf

    def _spoil(self, packet: Packet, by: str) -> None:
        packet.spoilt_at.update(name for name in self.receivers if name == by or self._hears(name, by))

    def _finish(self, packet: Packet) -> None:
        self._on_air.remove(packet)
        hearers = [name for name in self.receivers if self._hears(name, packet.sender)]
        self.counts[packet.sender].collisions += not packet.spoilt_at.isdisjoint(hearers)
        for name in hearers:
            if self.random.random() >= self.loss and name not in packet.spoilt_at and not packet.is_cut_short:
                packet.heard_by.append(name)
                self.receivers[name](packet)
