"""Whether packets wait in a queue on the way out, going by how much longer than the base they take."""

from tines.links.flow.delivery import Sample
from tines.links.flow.round_trip import RoundTrip

ALLOWED_MS = 15
"""The queue that we allow ourselves, beyond a packet or two."""

_STUCK_MS = 2000
_FALLEN = 0.75


class Queueing:
    """It goes by the quickest packet of each sample, so jitter is not taken for a queue."""

    def __init__(self, round_trip: RoundTrip) -> None:
        self._round_trip = round_trip
        self.is_line_busy = False  # Every packet waits a little, so a higher pace would deliver no more.
        self._ms = 0.0
        self._since: int | None = None  # Since the queue began, or last fell,
        self._ms_then = 0.0  # and what it was then.

    @property
    def is_seen(self) -> bool:
        """Whether there is more than a probe leaves."""
        return self._since is not None

    def note(self, sample: Sample, sending_ms: float, now: int) -> None:
        """`sending_ms` is a packet's own time on the line."""
        base_ms = self._round_trip.base_ms
        self._ms = ms = sample.least_round_trip_ms - base_ms - sending_ms
        self.is_line_busy = ms > max(1.0, sending_ms)
        if ms <= ALLOWED_MS + base_ms * 0.3:
            self._since = None
        elif self._since is None or ms < _FALLEN * self._ms_then:
            self._since, self._ms_then = now, ms

    def forget(self) -> None:
        """The empty path has just been timed."""
        self._since = None

    def stands(self, window_ms: float) -> bool:
        """Whether there is more than a probe would explain, with a window that may queue for so long."""
        return self._ms > 2 * ALLOWED_MS + self._round_trip.base_ms * 0.4 + window_ms

    def is_stuck(self, now: int) -> bool:
        """Whether easing off has not drained it. Then it may be no queue, but a longer path."""
        longest_ms = max(_STUCK_MS, 3 * self._round_trip.smoothed_ms)
        return self._since is not None and now - self._since > longest_ms
