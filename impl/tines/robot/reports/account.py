"""What is remembered of one peer from contact to contact: what it holds, and what may be spent on it."""

from tines.robot.reports.wire import Stand

BYTES_A_MINUTE = 130
"""In each direction, on the air."""
FOR_NEWS = 500
"""Routine reports leave this much."""
BATCH = 32
"""The most reports that go together, so that a large fleet's links cost no more than a small one's."""
_IN_HAND = 1100
_MOST = _IN_HAND + 110 * BATCH


class Account:
    """A token bucket. It saves up for a batch only while some wait, or the two are apart."""

    def __init__(self, now: int) -> None:
        self.holds: dict[bytes, int] = {}
        """By tag, the serial that the peer holds. What was sent longest ago comes first."""
        self.stands: dict[bytes, Stand] = {}
        """Whether the peer meets that member itself. `ASKS` is for one that it has been asked."""
        self.told_near: set[bytes] = set()
        self.has_list = False
        """Whether the above can be relied on."""
        self.has_spoken = False
        self.is_alone = False
        """Whether it met nobody else, as of its last Word."""
        self.was_refused = False
        """Whether it has sent a report that a later record may show to be true."""
        self.met_at: int | None = None
        self.caught_up_at = self._filled_at = now
        self.balance = float(_MOST)

    def fill(self, now: int) -> None:
        earned = (now - self._filled_at) * BYTES_A_MINUTE / 60_000
        self.balance, self._filled_at = min(self.balance + earned, _MOST), now

    def pay_for_reply(self, cost: int) -> None:
        """A peer that restarts again and again runs up no debt, which would hold back news for long."""
        self.balance = max(0, self.balance - cost)

    def note_caught_up(self, now: int) -> None:
        self.balance, self.caught_up_at = min(self.balance, _IN_HAND), now

    def note_holds(self, tag: bytes, serial: int) -> None:
        self.holds.pop(tag, None)
        self.holds[tag] = serial
