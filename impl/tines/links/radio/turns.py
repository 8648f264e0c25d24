"""When this node may speak.

A host learns of another's packet only once its modem has received it, which is too late to avoid it. So the
packets say what follows them. Everyone keeps quiet for a reply or the rest of a burst, and then only the
first packet of an exchange can collide. Before that one, a node counts down a random stretch of quiet air.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from tines.core.recent import Recent
from tines.links.radio.airtime import Airtime, Duty
from tines.links.radio.options import Air
from tines.links.radio.packets import MORE, OVER

_SLOTS_EACH = 2
_MOST_DOUBLINGS = 2
_NEAR_MS = 600_000
_MOST_NEAR = 64
_KEPT_FOR_REPLIES = 2  # Packets' worth of a duty cycle, or a peer would ask again and again in vain.
_PATIENT_WINDOWS = 8  # After so long a wait, a channel that is never quiet is tried anyway.
_SMALL_PACKET = 50
_LEAST_SIGN_OF_LIFE_MS, _SIGN_OF_LIFE_WINDOWS = 20_000, 8
_ROUTINE_SHARE = 0.2  # Of a duty cycle, for each kind of packet that only keeps things going.


class Asker(Protocol):
    """Whoever has sent a packet with `over`."""

    def note_silence(self, now: int) -> None:
        """The reply is overdue."""


class Speech(NamedTuple):
    """A packet, and who awaits its reply."""

    packet: bytes
    has_frames: bool = False
    asker: Asker | None = None


class Turns:
    """The one owner of this node's view of the channel."""

    def __init__(self, air: Air, entropy: Callable[[int], bytes]) -> None:
        self.airtime = Airtime(air)
        self._duty = Duty(air.duty, self.airtime)
        self._entropy = entropy
        self._near: Recent[int, int] = Recent(_MOST_NEAR)
        self._quiet_until = 0.0
        self._gone_at = 0.0  # When our last packet will have left the air.
        self._countdown: tuple[float, float] | None = None  # From when, and for how long.
        self._waiting_since = 0
        self._failures = 0
        self._asked: Speech | None = None  # Our last packet, if it wanted a reply and has had none.
        self._is_overdue = False
        self._sent_at = 0
        self.follow_at = 0.0
        """When the next packet of a burst may be written."""

    @property
    def others(self) -> int:
        """How many nodes that are no leaves have been heard of late."""
        return len(self._near)

    @property
    def window_ms(self) -> float:
        """The longest countdown, while all is well."""
        return _SLOTS_EACH * (self.others + 1) * self.airtime.slot_ms

    @property
    def turn_ms(self) -> float:
        """About how long it takes to get a packet across, and its reply back."""
        earning_ms = self._duty.stretch(self.airtime.on_air_ms(self.airtime.packet_bytes))
        return max(self.window_ms / 2, earning_ms) + 2 * self.airtime.slot_ms

    @property
    def sign_of_life_ms(self) -> float:
        """The longest that a robot goes without a Broadcast."""
        return self.routine_ms(max(_LEAST_SIGN_OF_LIFE_MS, _SIGN_OF_LIFE_WINDOWS * self.window_ms))

    def routine_ms(self, usual_ms: float, packets: float = 1) -> float:
        """The time between so many small packets, or longer if a duty cycle calls for that."""
        cost_ms = packets * self.airtime.charged_ms(_SMALL_PACKET)
        return max(usual_ms, self._duty.stretch(cost_ms) / _ROUTINE_SHARE)

    def chance(self) -> float:
        """From 0 to 1."""
        return int.from_bytes(self._entropy(2), "little") / 65536

    def note_near(self, instance: int, now: int) -> None:
        """Another that contends for the channel."""
        self._near.put(instance, now)
        while next(iter(self._near.values())) < now - self.routine_ms(_NEAR_MS, 16):
            self._near.popitem(last=False)

    def note_gone(self, instance: int) -> None:
        """One that no longer does."""
        self._near.pop(instance, None)

    def note_heard(self, first: int, now: int) -> None:
        """A whole packet has come, with this first byte."""
        self._keep_quiet(now, self.airtime.reply_ms if first & (MORE | OVER) else 0)

    def note_noise(self, now: int) -> None:
        """Part of a packet has come, or something else."""
        self._keep_quiet(now, self.airtime.reply_ms)

    def note_reply(self, asker: Asker, size: int, now: int, *, is_sure: bool) -> None:
        """A packet has come for `asker`. `is_sure` if it can only be the reply to its last."""
        if (asked := self._asked) and asked.asker is asker:
            self._asked, self._failures = None, 0
            if is_sure:
                self.airtime.note_round_trip(now - self._sent_at, len(asked.packet), size)

    def note_sent(self, speech: Speech, now: int) -> None:
        """A packet has been written."""
        airtime, size = self.airtime, len(speech.packet)
        self._duty.spend(size, now)
        self.give_up(now)
        self._gone_at = max(now + airtime.until_gone_ms(size), self._gone_at + airtime.on_air_ms(size))
        self.follow_at, self._sent_at = now + airtime.between_ms(size), now
        self._asked, self._is_overdue = speech if speech.asker else None, False
        self._keep_quiet(now, 0)

    @property
    def overdue_at(self) -> float | None:
        """When the reply that is awaited will be."""
        if self._asked is None or self._is_overdue:
            return None
        airtime, size = self.airtime, len(self._asked.packet)
        return self._gone_at + airtime.crossing_ms(size) - airtime.until_gone_ms(size) + airtime.reply_ms

    def give_up(self, now: int) -> None:
        """Wait for a reply no longer."""
        if self._asked and self._asked.asker and not self._is_overdue:
            self._keep_quiet(now, max(0, self._quiet_until - now))
            self._is_overdue, self._failures = True, self._failures + 1
            self.airtime.note_silence()
            self._asked.asker.note_silence(now)

    def may_reply(self, now: int, *, at_length: bool = False) -> bool:
        """Whether a duty cycle leaves enough for a short reply, or for one that leaves enough for that."""
        return self._duty.allows_at(_KEPT_FOR_REPLIES if at_length else 0.4) <= now

    def start_at(self, now: int, *, may_hurry: bool) -> float:
        """When to begin an exchange. With `may_hurry` that is at once, if the channel has long been quiet."""
        if (allowed_at := self._duty.allows_at(_KEPT_FOR_REPLIES)) > now:
            self._countdown = None
            return allowed_at
        busy_until = max(self._quiet_until, self._own_turn_ends_at)
        window_ms = self.window_ms * 2 ** min(self._failures, _MOST_DOUBLINGS)
        if self._countdown is None:
            is_idle = may_hurry and not self._failures and now >= busy_until + window_ms
            self._countdown, self._waiting_since = (now, 0 if is_idle else self.chance() * window_ms), now
        since, left_ms = self._countdown
        patience_ms = _PATIENT_WINDOWS * max(window_ms, 4 * self.airtime.reply_ms) * (1 + self.others)
        impatient_at = max(self._waiting_since + patience_ms, self._own_turn_ends_at)
        return min(max(since, busy_until) + left_ms, impatient_at)

    def stand_down(self) -> None:
        """An exchange has begun, or there is nothing left to say."""
        self._countdown = None

    def _keep_quiet(self, now: int, for_ms: float) -> None:
        if self._countdown:
            since, left_ms = self._countdown
            counted_ms = max(0, now - max(since, self._quiet_until, self._own_turn_ends_at))
            self._countdown = now, max(0, left_ms - counted_ms)
        self._quiet_until = now + for_ms

    @property
    def _own_turn_ends_at(self) -> float:
        return max(self._gone_at, self.overdue_at or 0)
