"""How large a packet gets through, found as in RFC 8899: by trying, since tunnels drop without a word.

A probe is an ordinary packet of the next size, so one that arrives costs nothing.
"""

from bisect import bisect_left, bisect_right

SIZES = (228, 528, 592, 952, 1232, 1352, 1452)
"""What fits, after IPv6 and UDP, in 276, 576, 640, 1,000, 1,280, 1,400 and 1,500 bytes."""

_FIRST = 528
_LONGEST_MS = 100  # That one packet should hold up other traffic.
_WORTH_ITS_HEADERS = 952  # However slow the path. A smaller packet spends over a tenth on headers and acks.
_BLACK_HOLE_LOSSES = 4
_FIRST_PAUSE, _LONGEST_PAUSE = 128, 4096  # After a lost probe, in packets acked.


class PacketSize:
    """Sizes are of whole packets, without IP and UDP. `most` is the medium's own limit."""

    def __init__(self, most: int) -> None:
        self._sizes = (*SIZES[: bisect_left(SIZES, most)], most)
        self._base = self.passes = min(_FIRST, most)
        self.usual = self._wanted = self._base
        self._probe: int | None = None  # The number of the probe in flight.
        self._pause = self._pause_left = 0
        self._losses = 0
        self._trusted_until = -1  # Losses up to this packet say nothing against `passes`.

    @property
    def next(self) -> int:
        """The size for the next packet, if there is enough to fill it."""
        if self._wanted <= self.passes or self._probe is not None or self._pause_left:
            return self.usual
        # The first step is short, as a probe that is lost has cost its whole size.
        is_wary = self._pause or self.passes == self._base
        return self._above(self.passes) if is_wary else self._wanted

    def follow(self, rate: float) -> None:
        """On a slow path, packets stay small. `rate` is in bytes a millisecond."""
        self._wanted = self._sizes[bisect_right(self._sizes, max(rate * _LONGEST_MS, _WORTH_ITS_HEADERS)) - 1]
        self.usual = min(self.passes, self._wanted)

    def note_probe(self, number: int) -> None:
        """A packet has gone that is above `passes`."""
        self._probe = number

    def note_acked(self, number: int, size: int) -> None:
        """A packet has arrived."""
        self._pause_left = max(0, self._pause_left - 1)
        if number == self._probe:
            self._probe = None
            self._settle(self._sizes[bisect_left(self._sizes, size)])
        if size > self._below(self.usual):
            self._losses, self._trusted_until = 0, max(number, self._trusted_until)

    def note_lost(self, number: int, size: int, newest_sent: int) -> bool:
        """Returns whether it was a probe, whose loss is no fault of the path's."""
        if number == self._probe:
            self._probe = None
            if size > self._above(self.passes):
                self._pause = _FIRST_PAUSE // 2  # Only the sizes that it leapt over are tried at once.
            else:
                self._pause = self._pause_left = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
            return True
        smaller = self._base if self.usual > self._base else self._sizes[0]
        if number > self._trusted_until and size > smaller:
            self._losses += 1
            if self._losses == _BLACK_HOLE_LOSSES:
                self._losses, self._trusted_until = 0, newest_sent
                self._pause = self._pause_left = 0  # It may have been an outage, so try again at once.
                self._settle(smaller)
        return False

    def _settle(self, size: int) -> None:
        self.passes, self.usual = size, min(size, self._wanted)

    def _above(self, size: int) -> int:
        return self._sizes[bisect_right(self._sizes, size)]

    def _below(self, size: int) -> int:
        return self._sizes[max(0, bisect_left(self._sizes, size) - 1)]
