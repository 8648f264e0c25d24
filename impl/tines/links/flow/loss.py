"""The share of packets that a path loses."""

_PACKETS = 128  # Over which it is averaged.


class Loss:
    """The first few packets count for less than their share, or one loss would seem a dead path."""

    def __init__(self) -> None:
        self.share = 0.0
        self._packets = 0
        self._counted_from: int | None = None

    def note(self, is_lost: bool, sent_at: int) -> None:
        """A packet has been acked, or given up on."""
        if self._counted_from is None or sent_at >= self._counted_from:
            self._packets = min(self._packets + 1, _PACKETS)
            self.share += (is_lost - self.share) / max(self._packets, _PACKETS // 8)

    def start_again(self, now: int) -> None:
        """What has been sent so far may have overflowed a queue, which says nothing of the path."""
        self.share, self._packets, self._counted_from = 0.0, 0, now
