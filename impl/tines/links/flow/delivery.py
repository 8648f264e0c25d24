"""How fast the path has delivered over the last few acks, and how long packets queued meanwhile."""

from collections import deque
from typing import NamedTuple

from tines.links.flow.recovery import Sent

LEAST_SPAN_MS = 20  # Against the clock's grain, and acks that come in clumps.
LEAST_ACKS = 2
_OVERDRIVE = 1.9
_TELLING_PACKETS = 12  # Full ones. Of fewer, half are often lost by chance.
_MOST_ACKS = 4096  # In a span, which would never end if the peer's clock stood still.


class Sample(NamedTuple):
    """What one span of acks shows."""

    rate: float  # Bytes a millisecond.
    arrival_rate: float  # At the peer alone. It is the true one where a queue stood throughout.
    least_round_trip_ms: int
    path_was_full: bool
    was_overdriven: bool  # Whether far more was sent than arrived meanwhile, as no usual loss explains.


class _Mark(NamedTuple):
    delivered: int
    arrived_at: int
    sent_at: int
    sent: int


class Delivery:
    """A span is timed at both ends, and the slower counts: packets can leave or arrive in a clump."""

    def __init__(self) -> None:
        self._delivered = 0
        self._marks: deque[_Mark] = deque(maxlen=_MOST_ACKS)
        self._slack_until = 0  # What had been delivered when a packet that had not waited was last acked.
        self._least: deque[tuple[int, int]] = deque()  # Bytes delivered and round trip; both rise.

    def add(self, size: int) -> None:
        """So many more bytes have been acked."""
        self._delivered += size

    def sample(
        self, newest: Sent, arrived_at: int, round_trip_ms: int, base_ms: int, packet_bytes: int
    ) -> Sample | None:
        """Note an ack, and give the span that ends with it, if any. `arrived_at` is on the peer's clock."""
        marks, least = self._marks, self._least
        last = _Mark(self._delivered, arrived_at, newest.at, newest.total_bytes)
        marks.append(last)
        if not newest.path_was_full:
            self._slack_until = self._delivered
        while least and least[-1][1] >= round_trip_ms:
            least.pop()
        least.append((self._delivered, round_trip_ms))
        start_by = arrived_at - max(LEAST_SPAN_MS, base_ms // 2)
        while len(marks) > LEAST_ACKS + 1 and marks[1].arrived_at <= start_by:
            marks.popleft()
        first = marks[0]
        while least[0][0] < first.delivered:
            least.popleft()
        if len(marks) <= LEAST_ACKS or first.arrived_at > start_by:
            return None
        size, span_ms = last.delivered - first.delivered, last.arrived_at - first.arrived_at
        sent, sending_ms = last.sent - first.sent, last.sent_at - first.sent_at
        is_overdriven = (
            sent >= _TELLING_PACKETS * packet_bytes and sent * span_ms > _OVERDRIVE * size * sending_ms
        )
        is_full = self._slack_until <= first.delivered
        return Sample(size / max(span_ms, sending_ms), size / span_ms, least[0][1], is_full, is_overdriven)
