"""Tells a queue on the way back from one on the way out, by the times that the peer puts in its acks.

The two clocks are unrelated, so only changes count. A robot whose camera fills its uplink can then still be
sent to at full speed, and two that send to each other do not both slow down.
"""

from collections import deque

from tines.links.flow.bundle import CLOCK_WRAP, Ack


class PeerClock:
    """Undoes the wrapping of the peer's clock, and remembers the quickest way back."""

    def __init__(self) -> None:
        self._back_ms: int | None = None  # The last ack's time on the way back, plus the clocks' difference.
        self._least: deque[tuple[int, int]] = deque()  # When, and that time; both rise.

    def read(self, ack: Ack, arrived_at: int, memory_ms: float) -> tuple[int, int]:
        """When the acked packet reached the peer, and how long its ack then queued on the way back."""
        back_ms = arrived_at - ack.clock - ack.delay_ms
        last = back_ms if self._back_ms is None else self._back_ms
        self._back_ms = back_ms = last + (back_ms - last + CLOCK_WRAP // 2) % CLOCK_WRAP - CLOCK_WRAP // 2
        least = self._least
        while least and least[-1][1] >= back_ms:
            least.pop()
        least.append((arrived_at, back_ms))
        while arrived_at - least[0][0] > memory_ms:  # It must forget, since the clocks drift.
            least.popleft()
        return arrived_at - back_ms - ack.delay_ms, back_ms - least[0][1]
