"""Spreads packets out in time, so that they do not reach a short queue all at once."""

from math import ceil

_BURST_MS = 3  # That may be caught up on after a rest,
_MOST_LATE_MS = 250  # and after the robot was busy, as with a slow card.


class Pacer:
    """`pace` is in bytes a millisecond."""

    def __init__(self, pace: float) -> None:
        self._pace = pace
        self._until = 0.0

    @property
    def send_at(self) -> int:
        """When the next packet may go."""
        return ceil(self._until)

    def set_pace(self, pace: float, packet_bytes: int, now: int) -> None:
        """A higher pace also shortens the wait that has begun."""
        self._pace = pace
        self._until = min(self._until, now + packet_bytes / pace)

    def note_sent(self, size: int, now: int) -> None:
        """A packet has gone."""
        self._until = max(self._until, now - _MOST_LATE_MS) + size / self._pace

    def note_rest(self, until: int) -> None:
        """Nothing could have gone before this, so that time is not caught up on. Our own lateness is."""
        self._until = max(self._until, until - _BURST_MS)
