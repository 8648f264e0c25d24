"""How fast to send, and how much to have in flight. As in BBR, it goes by measured rate and delay.

Loss is no sign to slow down, since on a radio most of it is noise. The path's rate is the best that it has
delivered in the last few rounds. Packets are paced at that rate, and no more is in flight than the path
holds without queueing, plus a packet or two. If a queue stands all the same, the rate has fallen or is being
shared, and the latest sample replaces the best.

    phase    gain       lasts                                   then
    STARTUP  3          until the rate stops growing            DRAIN
    DRAIN    0.75       until our own queue has gone            CRUISE, or PROBE if the last probe found more
    CRUISE   about 1    five rounds, and while packets queue    PROBE
    PROBE    1.25 to 2  a round, to see whether there is more   DRAIN

Only rounds in which the path was kept full count, so a pause changes nothing.
"""

from collections import deque
from enum import Enum, auto
from math import ceil, sqrt

from tines.links.flow.crowd import Crowd
from tines.links.flow.delivery import LEAST_ACKS, LEAST_SPAN_MS, Sample
from tines.links.flow.loss import Loss
from tines.links.flow.pacer import Pacer
from tines.links.flow.queueing import ALLOWED_MS, Queueing
from tines.links.flow.round_trip import RoundTrip

FIRST_WINDOW = 3300

_STARTUP_GAIN, _DRAIN_GAIN, _PROBE_GAINS = 3.0, 0.75, (1.25, 1.5, 2.0)
_EASING, _BUSY_GAIN = 0.85, 0.97  # Of the pace, while packets queue and while they only just do.
# No more is taken on trust than the greater of these, since a shaper lets a first clump through at any speed.
_GUESSED_RATE, _GUESSED_WINDOW = 16, 40_000
_NEAR_MS = 200  # On a nearer path round trips are cheap, so less is guessed.
_CRUISE_ROUNDS = 5
_MOST_DRAIN_ROUNDS = 4
_FLAT_ROUNDS = 2  # That end STARTUP.
_ROUNDS_REMEMBERED = 9
_MOST_HELD = 128_000  # In flight for a peer that is busy: what its socket is sure to hold.
_ACK_EVERY = 1800, 6000  # Bytes: at least and at most,
_ACK_GAP_MS, _ACK_GAP_BYTES = 4, 24_000  # but on a fast path they are no closer than the lesser of these.
_MOST_LOSS = 0.5  # That is made up for.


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
        self._queue = Queueing(round_trip)
        self.loss = Loss()
        first_pace = FIRST_WINDOW / max(1.0, round_trip.smoothed_ms)
        self.pacer = Pacer(first_pace)
        self.ack_every = 0  # Bytes. Until there is a rate, every packet asks for its ack.
        self._path_bytes = 0.0  # What the path holds, at our pace,
        self._spare_bytes: float = FIRST_WINDOW  # and what may be in flight beyond that.

        self.rate = 0.0
        self.is_rate_a_limit = False  # Until the path has been filled, `rate` is only what we had to send.
        self._best: deque[float] = deque([0.0], maxlen=_ROUNDS_REMEMBERED)  # Of each round.
        self._latest_rate = 0.0
        self._guessed_rate = 0.0
        self._paces = deque([first_pace], maxlen=2)  # The highest of this round, and of the last.

        self.phase = Phase.STARTUP
        self._rounds = 0  # In this phase.
        self._round_began_at = 0
        self._acks = 0  # In this round.
        self._rate_before = 0.0  # Before the last probe, or the last growth in STARTUP.
        self._probe: int | None = None  # Which of `_PROBE_GAINS` was tried, until its outcome is known.

    @property
    def window(self) -> int:
        """How much may be in flight. It is 0 only while a ping is to time the empty path."""
        return ceil(self._path_bytes + self._spare_bytes * self._crowd.share)

    def send_at(self, bytes_in_flight: int) -> int:
        """When the pace allows the next packet. The first window goes in a clump, to show the line's rate."""
        is_paced = bytes_in_flight >= (FIRST_WINDOW if self.phase is Phase.STARTUP else 1)
        return self.pacer.send_at if is_paced else 0

    @property
    def unloaded_bytes(self) -> int:
        """Half of what the path holds."""
        return int(self.rate * self._round_trip.base_ms / 2)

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
            self._queue.forget()
            if trip.base_ms > 2 * before_ms + ALLOWED_MS and self._crowd.share == 1:
                self._rate_before = self._guessed_rate = 0
                self._enter(Phase.STARTUP, now)

    def note_ack(self, sample: Sample | None, sent_at: int, packet_bytes: int, now: int) -> None:
        """An ack has come for a packet that went at `sent_at`."""
        if sample:
            self._take(sample, sent_at, packet_bytes, now)
        self._plan(packet_bytes, now)

    def _make_guess(self, rate: float) -> None:
        most = max(_GUESSED_RATE, _GUESSED_WINDOW / max(self._round_trip.base_ms, _NEAR_MS))
        self._guessed_rate = min(rate, most)

    def _take(self, sample: Sample, sent_at: int, packet_bytes: int, now: int) -> None:
        # A few packets that a shaper lets through after a pause can seem faster than they were sent.
        rate = sample.rate if self.phase is Phase.STARTUP else min(sample.rate, max(self._paces))
        self._best[-1], self._latest_rate = max(self._best[-1], rate), sample.arrival_rate
        self._queue.note(sample, packet_bytes / max(self.rate, sample.rate), now)
        if sample.path_was_full or sample.was_overdriven:
            self.is_rate_a_limit = True
            self._acks += 1
            spare_packets = 0.5 if self.phase is Phase.STARTUP else 2
            is_standing = self._queue.stands(spare_packets * packet_bytes / sample.rate)
            # A short queue shows the rate too, if what arrives is less than loss would explain.
            doubt = 1 if is_standing else 0.9 - 2 * self.loss.share if self._queue.is_seen else 0
            if sample.arrival_rate < doubt * self.rate:
                self._best.clear()
                self._best.append(sample.arrival_rate)
            if self.phase is Phase.STARTUP and (is_standing or sample.was_overdriven):
                self.loss.start_again(now)
                self._enter(Phase.DRAIN, now)
            if self._is_round_over(sent_at, now):
                self._end_round(now)
        self.rate = max(self._best)

    def _doubts_base(self, now: int) -> bool:
        """In a crowd, a queue that is stuck is the others'."""
        return self._round_trip.is_base_old(now) or (self._queue.is_stuck(now) and self._crowd.share == 1)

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
            if self._rounds >= _CRUISE_ROUNDS and not self._queue.is_seen:
                self._begin_probe(0, rate, now)
        elif self._probe is not None and rate > self._rate_before * (1 + _PROBE_GAINS[self._probe]) / 2:
            self._begin_probe(min(self._probe + 1, len(_PROBE_GAINS) - 1), rate, now)
        elif self._rounds >= _MOST_DRAIN_ROUNDS or not self._queue.is_seen:
            self._probe = None
            self._enter(Phase.CRUISE, now)

    def _begin_probe(self, probe: int, rate: float, now: int) -> None:
        self._probe, self._rate_before = probe, rate
        self._enter(Phase.PROBE, now)

    def _enter(self, phase: Phase, now: int) -> None:
        self.phase, self._rounds, self._round_began_at, self._acks = phase, 0, now, 0

    def _plan(self, packet_bytes: int, now: int) -> None:
        trip, loss = self._round_trip, min(self.loss.share, _MOST_LOSS)
        pace = self.rate * self._gain(make_up=1 / sqrt(1 - loss))
        window = pace * trip.base_ms + min(2 * min(self.rate, self._latest_rate) * trip.held_ms, _MOST_HELD)
        if self.rate:
            by_window = min(max(window / 8, _ACK_EVERY[0]), _ACK_EVERY[1])
            by_time = min(self.rate * _ACK_GAP_MS, _ACK_GAP_BYTES)
            self.ack_every = int(max(by_window, by_time) / (1 + 8 * loss))
        least_pace = packet_bytes / max(1.0, trip.smoothed_ms)
        spare = self.rate * ALLOWED_MS + self.ack_every + packet_bytes * (1 + 12 * loss)
        if self.phase is Phase.STARTUP:
            window = max(window, self._guessed_rate * trip.base_ms - spare)
            spare = max(spare, FIRST_WINDOW - window)
            least_pace = max(FIRST_WINDOW / max(1.0, trip.smoothed_ms), self._guessed_rate)
        elif self._doubts_base(now):
            # Until the empty path has been timed. On a short one, a full packet would mostly time itself.
            window, spare = self.unloaded_bytes if self.unloaded_bytes > packet_bytes else 0, 0
        self._path_bytes, self._spare_bytes, pace = window, spare, max(pace, least_pace)
        self._paces[-1] = max(self._paces[-1], pace)
        self.pacer.set_pace(pace, packet_bytes, now)

    def _gain(self, make_up: float) -> float:
        """Only half of the loss is made up for: if it is of our own making, the pace then falls back."""
        if self.phase is Phase.STARTUP:
            return _STARTUP_GAIN * make_up
        if self.phase is Phase.PROBE:
            return _PROBE_GAINS[self._probe or 0] * (1 if self._queue.is_line_busy else make_up * make_up)
        if self._queue.is_seen:
            return _DRAIN_GAIN if self.phase is Phase.DRAIN else _EASING
        return _BUSY_GAIN if self._queue.is_line_busy else make_up
