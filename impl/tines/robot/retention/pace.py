"""When to sweep: soon after a burst, seldom for a trickle, and never for more than a tenth of the time."""

_FIRST_GAP_MS = 1000
_USUAL_GAP_MS = 120_000
_GROWTH = 8
_ALWAYS_A_BURST = 256
_BURST_MS_PER_FACT = 250
_REST = 9
_LONG_REST = 400
_RETRY_MS = 30_000


class Pace:
    """The gap between sweeps grows while facts trickle in, since each sweep costs a flush and a survey."""

    def __init__(self, now: int) -> None:
        self.due_at: int | None = now
        """When a sweep has work, for a change in the facts."""
        self.routine_at: int | None = now
        """The same, or sooner if facts may have grown too old."""
        self._gap_ms = _FIRST_GAP_MS // _GROWTH
        self._ended_at = self._rested_at = self._retry_at = now

    def is_due(self, now: int) -> bool:
        return self.routine_at is not None and now >= self.routine_at

    def in_time(self, now: int) -> None:
        """A few facts may have to go."""
        if self.due_at is None:
            if now - self._ended_at > 2 * max(self._gap_ms, _USUAL_GAP_MS // 2):
                self._gap_ms = _FIRST_GAP_MS
            self._by(max(now + _FIRST_GAP_MS, self._ended_at + self._gap_ms, self._rested_at))

    def soon(self, now: int) -> None:
        self._by(max(now, self._rested_at))

    def at_once(self, now: int) -> None:
        self._by(now)

    def hasten(self, now: int) -> None:
        """If a sweep is waiting, it need wait no longer."""
        if self.due_at is not None:
            self.soon(now)

    def note_new_limits(self, now: int) -> None:
        self._gap_ms = _FIRST_GAP_MS // _GROWTH
        self._by(now)

    def note_growth(self, facts: int, now: int, is_urgent: bool) -> None:
        """The store has grown by a good part of its quota, though of a tiny quota a trickle can be that."""
        if facts * _BURST_MS_PER_FACT > now - self._ended_at:
            self._gap_ms = _FIRST_GAP_MS // _GROWTH  # The rest of the burst is yet to come.
        elif facts < _ALWAYS_A_BURST:
            self.in_time(now)
            return
        self._by(now if is_urgent else max(now, self._rested_at))

    def note_end(self, now: int, work_ms: int, shortest_age_ms: int | None) -> None:
        self.due_at = self.routine_at = None
        self._ended_at, self._rested_at = now, now + _REST * work_ms
        longest_ms = max(_USUAL_GAP_MS, _LONG_REST * work_ms)
        self._gap_ms = min(_GROWTH * self._gap_ms, longest_ms)
        if shortest_age_ms is not None:
            gap_ms = min(max(_FIRST_GAP_MS, shortest_age_ms // 2), longest_ms)
            self.routine_at = max(now + gap_ms, self._rested_at)

    def note_failure(self, now: int) -> None:
        self.put_off(now + _RETRY_MS)

    def put_off(self, until: int) -> None:
        self.due_at = self.routine_at = self._retry_at = until

    def _by(self, at: int) -> None:
        at = max(at, self._retry_at)
        self.due_at = at if self.due_at is None else min(self.due_at, at)
        self.routine_at = at if self.routine_at is None else min(self.routine_at, at)
