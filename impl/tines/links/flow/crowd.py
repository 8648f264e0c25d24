"""What the flows of one link know of each other, since their paths often share one radio and its queue."""

_LONGEST_QUEUE_MS = 60_000
_ALONE = 2  # Up to so many full flows each act as if alone.


class Crowd:
    """If the paths share nothing, it costs them a little: a slower start, and a lost peer noticed later."""

    def __init__(self) -> None:
        self._full: set[object] = set()
        self.share = 1.0  # Each flow's part of what one alone would allow itself to queue.
        self._queue_ms = 0
        self._queue_until = 0
        self._witness = 0  # The flow that saw it, whose own timers allow for it already.

    def note_full(self, flow: object, is_full: bool) -> None:
        """A flow has more to send than its path takes, or has no longer."""
        (self._full.add if is_full else self._full.discard)(flow)
        self.share = _ALONE / max(_ALONE, len(self._full))

    def note_queue(self, flow: object, queue_ms: int, now: int) -> None:
        """An ack on some flow has come this much later than its path needs."""
        queue_ms = min(queue_ms, _LONGEST_QUEUE_MS)
        if queue_ms >= self._queue_ms or now >= self._queue_until:
            self._queue_ms, self._queue_until, self._witness = queue_ms, now + 2 * queue_ms, id(flow)

    def patience_ms(self, flow: object, since: int) -> int:
        """How much longer to wait for an ack that is owed since then, as its packet may be in that queue."""
        return 2 * self._queue_ms if since < self._queue_until and id(flow) != self._witness else 0
