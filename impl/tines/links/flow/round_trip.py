"""How long a reply takes, smoothed as in RFC 9002, and every wait that follows from that."""

_LEAST_SLACK_MS = 10
_GRAIN_MS = 3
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
        self.base_ms = first_ms  # The time on the network when nothing queues.
        self._is_measured = False
        self._base_at = now
        self._unloaded_ms: int | None = None  # The last such time that was above the base.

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

    def is_base_old(self, now: int) -> bool:
        """Whether it is long since anything showed what the path takes without a queue of ours."""
        return now - self._base_at > self.memory_ms

    def measure(self, whole_ms: int, network_ms: int, now: int) -> None:
        """An ack came `whole_ms` after its packet went, of which `network_ms` was spent on the network."""
        if not self._is_measured:
            self._is_measured, self.smoothed_ms, self.deviation_ms = True, whole_ms, whole_ms / 2
        self.latest_ms = whole_ms
        self.deviation_ms += (abs(self.smoothed_ms - whole_ms) - self.deviation_ms) / 4
        self.smoothed_ms += (whole_ms - self.smoothed_ms) / 8
        self.held_ms = max(whole_ms - network_ms, self.held_ms * 7 / 8)
        if network_ms <= self.base_ms:
            self._set_base(network_ms, now)

    def check_base(self, network_ms: int, sending_ms: float, is_in_doubt: bool, now: int) -> bool:
        """The packet had nothing of ours to queue behind, and took `sending_ms` to put on the line.

        Only such a packet can raise the base, or our own queue would raise it for ever. Even then, others'
        packets that we held up may still be draining, so the time must have stopped falling.
        Returns whether the base now stands afresh.
        """
        if network_ms - sending_ms <= 1.1 * self.base_ms + _GRAIN_MS:
            self._set_base(self.base_ms, now)
        elif is_in_doubt:
            last_ms, self._unloaded_ms = self._unloaded_ms, network_ms
            if last_ms is not None and network_ms > 0.9 * last_ms:
                self._set_base(min(network_ms, last_ms), now)
        return self._base_at == now

    def _set_base(self, ms: int, now: int) -> None:
        self.base_ms, self._base_at, self._unloaded_ms = ms, now, None
