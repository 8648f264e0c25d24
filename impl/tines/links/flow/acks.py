"""Which of the peer's packets have come, and whether it is waiting to hear that."""

from collections import deque

from tines.links.flow.bundle import CLOCK_WRAP, MOST_ACKED, Ack

_REPEATS = 8  # How many acks name each packet, so that a lost ack causes no resend.
_LONGEST_GAP_MS = 4000  # A packet on the slowest link.
_MASK = (1 << MOST_ACKED) - 1


class Acks:
    """Only packets that want an ack are noted."""

    def __init__(self, now: int) -> None:
        self._began_at = now
        self.asked_at: int | None = None  # Since when the peer has wanted an ack at once.
        self.unacked_bytes = 0  # Of the pieces that have come since the last ack.
        self.next_expected_by: int | None = None
        self._wished_at = 0
        self._newest = self._newest_at = -1
        self._seen = 0  # Bit n is the packet numbered n below the newest.
        self._lowest_new: int | None = None
        self._lowest_named: deque[int] = deque(maxlen=_REPEATS - 1)  # As new, in each of the last acks.

    @property
    def is_overdue(self) -> bool:
        """Whether packets would soon be too far back for an ack to name them."""
        return self._lowest_new is not None and self._newest - self._lowest_new >= MOST_ACKED // _REPEATS

    def note(self, number: int, piece_bytes: int, arrived_at: int) -> None:
        """A packet has come."""
        ahead = number - self._newest
        if ahead > 0:
            self._seen = (self._seen << min(ahead, MOST_ACKED) | 1) & _MASK
            self._newest, self._newest_at = number, arrived_at
        elif -ahead < MOST_ACKED:
            self._seen |= 1 << -ahead
        self._lowest_new = number if self._lowest_new is None else min(self._lowest_new, number)
        self.unacked_bytes += piece_bytes

    def note_wish(self, wants_ack_now: bool, now: int) -> None:
        """A packet that lets its ack wait is about to be followed by another, at much the same interval."""
        gap_ms, self._wished_at = now - self._wished_at, now
        if self.asked_at is None and (wants_ack_now or gap_ms > _LONGEST_GAP_MS):
            self.asked_at = now
        self.next_expected_by = now + gap_ms * 3 // 2 + 2 if self.asked_at is None else None

    def advance(self, now: int) -> None:
        """If the next packet has not come, it may be lost, or be waiting for our ack."""
        if self.next_expected_by is not None and now >= self.next_expected_by:
            self.next_expected_by, self.asked_at = None, now

    def propose(self, now: int) -> bytes:
        """An encoded ack, or nothing if there is no news."""
        if self._lowest_new is None:
            return b""
        reach = min(self._newest - min((self._lowest_new, *self._lowest_named)), MOST_ACKED)
        earlier = self._seen >> 1 & (1 << reach) - 1
        return Ack(
            self._newest,
            (self._newest_at - self._began_at) % CLOCK_WRAP,
            max(0, now - self._newest_at),
            earlier,
        ).encode()

    def commit(self) -> None:
        """What was proposed has gone."""
        if self._lowest_new is not None:
            self._lowest_named.append(self._lowest_new)
        self._lowest_new = self.asked_at = self.next_expected_by = None
        self.unacked_bytes = 0
