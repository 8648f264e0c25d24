"""How long a reply takes, smoothed as in RFC 9002, and every wait that follows from that."""

from collections import deque

_LEAST_SLACK_MS = 10
_LEAST_PING_GAP_MS = 250
_PINGS_BEFORE_LOST = 24
_DOUBT_MS = 2000
_LOST_MS = 10_000
_BASE_MS = 10_000
_BASE_ROUND_TRIPS = 40


class RoundTrip:
    """It starts from the handshake's round trip, which the first measurement replaces."""

    def __init__(self, first_ms: int, now: int) -> None:
        self.smoothed_ms = self.latest_ms = float(first_ms)
        self.deviation_ms = first_ms / 2
        self.held_ms = 0.0  # The most of late in the robots, as for a disk, and in queues on the way back.
        self._is_measured = False
        self._unloaded_at = now
        # When, and the time on the network; both rise, so the first is the least that is recent.
        self._least: deque[tuple[int, int]] = deque([(now, first_ms)])

    @property
    def base_ms(self) -> int:
        """The time on the network when nothing queues."""
        return self._least[0][1]

    @property
    def memory_ms(self) -> float:
        """How long a least time stands."""
        return max(_BASE_MS, _BASE_ROUND_TRIPS * self.smoothed_ms)

    @property
    def reply_ms(self) -> int:
        """After this, an ack is late."""
        return int(self.smoothed_ms + max(4 * self.deviation_ms, self.smoothed_ms / 8, _LEAST_SLACK_MS))

    @property
    def reorder_ms(self) -> int:
        """After this, a packet that a later one has overtaken is lost."""
        longest = max(self.smoothed_ms, self.latest_ms)
        return int(longest + max(longest / 8, 2 * self.deviation_ms)) + 1

    @property
    def ping_gap_ms(self) -> int:
        """Between pings to a silent peer. They are small, so they need not wait for each other's acks."""
        return max(_LEAST_PING_GAP_MS, int(self.smoothed_ms) // 4)

    @property
    def doubt_ms(self) -> int:
        """After this with no ack, it is worth looking for another way to the peer."""
        return max(_DOUBT_MS, 2 * self.reply_ms + int(self.smoothed_ms))

    @property
    def lost_ms(self) -> int:
        """After this with no ack, the peer has gone."""
        return max(_LOST_MS, self.doubt_ms + _PINGS_BEFORE_LOST * self.ping_gap_ms)

    def ping_wait_ms(self, pings: int) -> int:
        """After the last packet, when so many pings have had no reply. More likely lost than in a queue."""
        if pings == 0:
            return self.reply_ms
        return int((self.smoothed_ms / 3 + _LEAST_SLACK_MS) * 1.5 ** min(pings, 16))

    def is_base_stale(self, now: int) -> bool:
        """Whether it is long since anything showed what the path takes without a queue of ours."""
        return now - max(self._least[0][0], self._unloaded_at) > self.memory_ms

    def measure(self, whole_ms: int, network_ms: int, was_unloaded: bool, now: int) -> None:
        """An ack came `whole_ms` after its packet went, of which `network_ms` was spent on the network.

        Only a packet that `was_unloaded` can raise the base, or our own queue would raise it for ever.
        """
        if not self._is_measured:
            self._is_measured, self.smoothed_ms, self.deviation_ms = True, whole_ms, whole_ms / 2
        self.latest_ms = whole_ms
        self.deviation_ms += (abs(self.smoothed_ms - whole_ms) - self.deviation_ms) / 4
        self.smoothed_ms += (whole_ms - self.smoothed_ms) / 8
        self.held_ms = max(whole_ms - network_ms, self.held_ms * 7 / 8)
        least = self._least
        while least and least[-1][1] >= network_ms:
            least.pop()
        least.append((now, network_ms))
        if was_unloaded:
            self._unloaded_at = now
            while now - least[0][0] > self.memory_ms:
                least.popleft()
