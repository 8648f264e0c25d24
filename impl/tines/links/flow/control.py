"""How fast to send, and how much to have in flight. As in BBR, it goes by measured rate and delay.

Loss is no sign to slow down, since on a radio most of it is noise. The path's rate is the best that it has
delivered in the last few rounds. Packets are paced at that rate, and no more is in flight than the path
holds without queueing, plus a packet or two. If a queue stands all the same, the rate has fallen or is being
shared, and the latest sample replaces the best.

    phase    gain       lasts                                   then
    STARTUP  3          until the rate stops growing            DRAIN
    DRAIN    0.75       a round, to empty our own queue         CRUISE, or PROBE if the last probe found more
    CRUISE   1          five rounds                             PROBE
    PROBE    1.25 to 2  a round, to see whether there is more   DRAIN

Only rounds in which the path was kept full count, so a pause changes nothing.
"""

from collections import deque
from enum import Enum, auto
from math import ceil, inf, sqrt

from tines.links.flow.crowd import Crowd
from tines.links.flow.delivery import LEAST_ACKS, LEAST_SPAN_MS, Sample
from tines.links.flow.round_trip import RoundTrip

FIRST_WINDOW = 3300

_STARTUP_GAIN, _DRAIN_GAIN, _PROBE_GAINS = 3.0, 0.75, (1.25, 1.5, 2.0)
_EASING, _BUSY_GAIN = 0.85, 0.97  # Of the pace, while packets queue and while they only just do.
# No more is taken on trust than the greater of these, since a shaper lets a first clump through at any speed.
_GUESSED_RATE, _GUESSED_WINDOW = 16, 40_000
_NEAR_MS = 200  # On a nearer path round trips are cheap, so less is guessed.
_STUCK_MS = 2000
_CRUISE_ROUNDS = 5
_MOST_DRAIN_ROUNDS = 4
_FLAT_ROUNDS = 2  # That end STARTUP.
_ROUNDS_REMEMBERED = 9
_QUEUE_MS = 15  # What we allow ourselves, beyond a packet or two.
_BURST_MS = 3  # Of pacing that may be caught up on after a rest,
_MOST_LATE_MS = 250  # and after the robot was busy, as with a slow card.
_MOST_HELD = 128_000  # In flight for a peer that is busy: what its socket is sure to hold.
_ACK_EVERY = 1800, 6000  # Bytes: at least and at most.
_MOST_LOSS = 0.5  # That is made up for.
_LOSS_PACKETS = 128  # Over which loss is averaged.


class Phase(Enum):
    """As in the table above."""

    STARTUP = auto()
    DRAIN = auto()
    CRUISE = auto()
    PROBE = auto()


class Control:
    """Rates are in bytes a millisecond, and all bytes are counted as on the medium."""

    def __init__(self, round_trip: RoundTrip, crowd: Crowd) -> None:
        self._round_trip, self._crowd = round_trip, crowd
        self.phase = Phase.STARTUP
        self.rate = 0.0
        self.is_rate_a_limit = False  # Until the path has been filled, `rate` is only what we had to send.
        self.loss = 0.0
        self._held_bytes = 0.0  # What the path holds, at our pace.
        self._spare_bytes: float = FIRST_WINDOW  # What may be in flight beyond that.
        self.ack_every = 0  # Bytes. Until there is a rate, every packet asks for its ack.
        self._pace = FIRST_WINDOW / max(1.0, round_trip.smoothed_ms)
        self._paces = deque([self._pace], maxlen=2)  # The highest of this round, and of the last.
        self._paced_until = 0.0
        self._latest_rate = 0.0
        self._is_line_busy = False  # Every packet waits a little, so a higher pace would deliver no more.
        self._guess = 0.0  # At the rate.
        self._packets = 0
        self._overflowed_at = -inf
        self._queueing_since: int | None = None  # Since the queue began, or last fell.
        self._queue_then_ms = 0.0
        self._best: deque[float] = deque([0.0], maxlen=_ROUNDS_REMEMBERED)  # Of each round.
        self._round_began_at = 0
        self._acks = 0  # In this round.
        self._rounds = 0  # In this phase.
        self._rate_before = 0.0  # Before the last probe, or the last growth in STARTUP.
        self._probe: int | None = None  # Which of `_PROBE_GAINS` was tried, until its outcome is known.

    @property
    def window(self) -> int:
        """How much may be in flight. It is 0 only while a ping is to time the empty path."""
        return ceil(self._held_bytes + self._spare_bytes * self._crowd.share)

    def send_at(self, bytes_in_flight: int) -> int:
        """When the pace allows the next packet. The first window goes in a clump, to show the line's rate."""
        is_paced = bytes_in_flight >= (FIRST_WINDOW if self.phase is Phase.STARTUP else 1)
        return ceil(self._paced_until) if is_paced else 0

    @property
    def unloaded_bytes(self) -> int:
        """Half of what the path holds."""
        return int(self.rate * self._round_trip.base_ms / 2)

    def note_sent(self, size: int, now: int) -> None:
        """A packet has gone."""
        self._paced_until = max(self._paced_until, now - _MOST_LATE_MS) + size / self._pace

    def note_rest(self, until: int) -> None:
        """Nothing could have gone before this, so that time is not caught up on. Our own lateness is."""
        self._paced_until = max(self._paced_until, until - _BURST_MS)

    def note_outcome(self, is_lost: bool, sent_at: int) -> None:
        """A packet has been acked, or given up on."""
        if sent_at < self._overflowed_at:
            return
        self._packets = min(self._packets + 1, _LOSS_PACKETS)
        self.loss += (is_lost - self.loss) / max(self._packets, _LOSS_PACKETS // 8)

    def note_clump(self, size: int, network_ms: int) -> None:
        """So many bytes left at once, and the last took this long. That saves round trips on a far path."""
        if size >= FIRST_WINDOW * 3 // 4 and self.phase is Phase.STARTUP:
            self._make_guess(size / max(1, network_ms - self._round_trip.base_ms))

    def resume(self, rate: float, packet_bytes: int, now: int) -> None:
        """Start from what the last contact over this path delivered."""
        self._make_guess(rate)
        self._plan(packet_bytes, now)

    def note_unloaded(self, size: int, network_ms: int, now: int) -> None:
        """A packet has timed the empty path. If that has grown longer, what seemed a queue was none."""
        trip, before_ms = self._round_trip, self._round_trip.base_ms
        sending_ms = min(size / self.rate, before_ms) if self.rate else 0
        if trip.check_base(network_ms, sending_ms, self._doubts_base(now), now):
            self._queueing_since = None
            if trip.base_ms > 2 * before_ms + _QUEUE_MS and self._crowd.share == 1:
                self._rate_before = self._guess = 0
                self._enter(Phase.STARTUP, now)

    def note_ack(self, sample: Sample | None, sent_at: int, packet_bytes: int, now: int) -> None:
        """An ack has come for a packet that went at `sent_at`."""
        if sample:
            self._take(sample, sent_at, packet_bytes, now)
        self._plan(packet_bytes, now)

    def _make_guess(self, rate: float) -> None:
        most = max(_GUESSED_RATE, _GUESSED_WINDOW / max(self._round_trip.base_ms, _NEAR_MS))
        self._guess = min(rate, most)

    def _take(self, sample: Sample, sent_at: int, packet_bytes: int, now: int) -> None:
        # A few packets that a shaper lets through after a pause can seem faster than they were sent.
        rate = sample.rate if self.phase is Phase.STARTUP else min(sample.rate, max(self._paces))
        self._best[-1], self._latest_rate = max(self._best[-1], rate), sample.arrival_rate
        queue_ms = self._queue_ms(sample, packet_bytes)
        self._is_line_busy = queue_ms > max(1.0, packet_bytes / max(self.rate, sample.rate))
        if queue_ms <= _QUEUE_MS + self._round_trip.base_ms * 0.3:
            self._queueing_since = None
        elif self._queueing_since is None or queue_ms < _DRAIN_GAIN * self._queue_then_ms:
            self._queueing_since, self._queue_then_ms = now, queue_ms
        if sample.path_was_full:
            self.is_rate_a_limit = True
            self._acks += 1
            is_standing = self._has_standing_queue(sample, packet_bytes)
            # A short queue shows the rate too, if what arrives is less than loss would explain.
            doubt = 1 if is_standing else 0.9 - 2 * self.loss if self._is_queueing else 0
            if sample.arrival_rate < doubt * self.rate:
                self._best.clear()
                self._best.append(sample.arrival_rate)
            if self.phase is Phase.STARTUP and (is_standing or sample.was_overdriven):
                # What a shallow queue has dropped is our own doing, and is not to be made up for.
                self._overflowed_at, self._packets, self.loss = now, 0, 0.0
                self._enter(Phase.DRAIN, now)
            if self._is_round_over(sent_at, now):
                self._end_round(now)
        self.rate = max(self._best)

    @property
    def _is_queueing(self) -> bool:
        return self._queueing_since is not None

    def _doubts_base(self, now: int) -> bool:
        """A queue that easing off does not drain may be a longer path. In a crowd it is the others'."""
        trip, since = self._round_trip, self._queueing_since
        is_stuck = since is not None and now - since > max(_STUCK_MS, 3 * trip.smoothed_ms)
        return trip.is_base_old(now) or (is_stuck and self._crowd.share == 1)

    def _queue_ms(self, sample: Sample, packet_bytes: int) -> float:
        """The least that a packet waited, beyond its own time on the line."""
        return (
            sample.least_round_trip_ms - self._round_trip.base_ms - packet_bytes / max(self.rate, sample.rate)
        )

    def _has_standing_queue(self, sample: Sample, packet_bytes: int) -> bool:
        """More than the window and a probe would explain."""
        packets = 0.5 if self.phase is Phase.STARTUP else 2
        allowed_ms = 2 * _QUEUE_MS + self._round_trip.base_ms * 0.4 + packets * packet_bytes / sample.rate
        return self._queue_ms(sample, packet_bytes) > allowed_ms

    def _is_round_over(self, sent_at: int, now: int) -> bool:
        """One that tries a higher pace lasts long enough for a whole sample."""
        least_acks = LEAST_ACKS if self.phase in (Phase.STARTUP, Phase.PROBE) else 1
        has_lasted = self._acks >= least_acks and now - self._round_began_at >= LEAST_SPAN_MS
        return has_lasted and sent_at >= self._round_began_at

    def _end_round(self, now: int) -> None:
        self._round_began_at, self._acks = now, 0
        self._rounds += 1
        rate = max(self._best)
        self._best.append(0.0)
        self._paces.append(0.0)
        if self.phase is Phase.STARTUP:
            if rate >= 1.25 * self._rate_before:
                self._rate_before, self._rounds = rate, 0
            elif self._rounds >= _FLAT_ROUNDS:
                self._enter(Phase.DRAIN, now)
        elif self.phase is Phase.PROBE:
            self._enter(Phase.DRAIN, now)
        elif self.phase is Phase.CRUISE:
            if self._rounds >= _CRUISE_ROUNDS and not self._is_queueing:
                self._begin_probe(0, rate, now)
        elif self._probe is not None and rate > self._rate_before * (1 + _PROBE_GAINS[self._probe]) / 2:
            self._begin_probe(min(self._probe + 1, len(_PROBE_GAINS) - 1), rate, now)
        elif self._rounds >= _MOST_DRAIN_ROUNDS or not self._is_queueing:
            self._probe = None
            self._enter(Phase.CRUISE, now)

    def _begin_probe(self, probe: int, rate: float, now: int) -> None:
        self._probe, self._rate_before = probe, rate
        self._enter(Phase.PROBE, now)

    def _enter(self, phase: Phase, now: int) -> None:
        self.phase, self._rounds, self._round_began_at, self._acks = phase, 0, now, 0

    def _plan(self, packet_bytes: int, now: int) -> None:
        trip, loss = self._round_trip, min(self.loss, _MOST_LOSS)
        pace = self.rate * self._gain(make_up=1 / sqrt(1 - loss))
        window = pace * trip.base_ms + min(2 * min(self.rate, self._latest_rate) * trip.held_ms, _MOST_HELD)
        if self.rate:
            self.ack_every = int(min(max(window / 8, _ACK_EVERY[0]), _ACK_EVERY[1]) / (1 + 8 * loss))
        least_pace = packet_bytes / max(1.0, trip.smoothed_ms)
        spare = self.rate * _QUEUE_MS + self.ack_every + packet_bytes * (1 + 12 * loss)
        if self.phase is Phase.STARTUP:
            window = max(window, self._guess * trip.base_ms - spare)
            spare = max(spare, FIRST_WINDOW - window)
            least_pace = max(FIRST_WINDOW / max(1.0, trip.smoothed_ms), self._guess)
        elif self._doubts_base(now):
            # Until the empty path has been timed. On a short one, a full packet would mostly time itself.
            window, spare = self.unloaded_bytes if self.unloaded_bytes > packet_bytes else 0, 0
        self._held_bytes, self._spare_bytes, self._pace = window, spare, max(pace, least_pace)
        self._paces[-1] = max(self._paces[-1], self._pace)
        self._paced_until = min(self._paced_until, now + packet_bytes / self._pace)

    def _gain(self, make_up: float) -> float:
        """Only half of the loss is made up for: if it is of our own making, the pace then falls back."""
        if self.phase is Phase.STARTUP:
            return _STARTUP_GAIN * make_up
        if self.phase is Phase.PROBE:
            return _PROBE_GAINS[self._probe or 0] * (1 if self._is_line_busy else make_up * make_up)
        if self._is_queueing:
            return _DRAIN_GAIN if self.phase is Phase.DRAIN else _EASING
        return _BUSY_GAIN if self._is_line_busy else make_up
