"""How long to wait for one peer: before a resend, before giving up, and before it counts as gone.

Nothing else reads `retry_ms`, `quick_tries` or `idle_ms` for a contact. The basic frames are resent on the
fixed schedule of `docs/protocol.md`. Sync requests also wait for twice the last round trip.
"""

from ..context import Context
from ..limits import Limits
from ..recent import Recent

# Missing this many summaries in a row means that the peer was away, not just unlucky.
_ABSENT_ROUNDS = 3


def backoff(tries: int, limits: Limits) -> int:
    """The wait after something has been sent whole `tries` times."""
    doublings = min(max(0, tries - limits.quick_tries), 64)
    return min(limits.retry_ms << doublings, limits.max_backoff_ms)


class Timing:
    def __init__(self, context: Context, silence_ms: int, jitter: int) -> None:
        self._context = context
        self._limits = limits = context.limits
        self.opened_at = context.now
        self.heard_at = context.now - silence_ms
        # Two crowded nodes with turns of one length could each serve the other for ever out of step.
        self.turn_end = context.now + limits.turn_ms + jitter % limits.turn_ms
        self.retry_ms = limits.retry_ms
        self.quick_tries = limits.quick_tries  # Past this many, an entry is tired.
        self._answer_ms = limits.retry_ms
        # By token. An answer to a request that was resent may be to either copy.
        self._ambiguous_round_trips: Recent[int, int] = Recent(limits.window)

    @property
    def quick_tries_ms(self) -> int:
        """Long enough for something to get through, unless the link is in trouble."""
        return self.quick_tries * self.retry_ms

    @property
    def longest_wait_ms(self) -> int:
        return self._limits.max_backoff_ms

    @property
    def idle_at(self) -> int:
        """When silence ends the contact."""
        return self.heard_at + self._limits.idle_ms + 1

    @property
    def identified_by(self) -> int:
        """When to stop waiting for the peer's first frame: a one-way link never brings one."""
        return self.opened_at + self.retry_ms

    def hear(self) -> bool:
        """Note a frame. Returns whether the peer is back after an absence."""
        silence_ms, self.heard_at = self._context.now - self.heard_at, self._context.now
        return silence_ms > _ABSENT_ROUNDS * self._limits.summary_ms

    def resend_at(self, tries: int) -> int:
        """When to resend an observation that has just gone for the `tries`th time."""
        return self._context.now + backoff(tries, self._limits)

    def ask_again_at(self, tries: int) -> int:
        """The same for a request."""
        return max(self.answer_due_at(), self.resend_at(tries))

    def notice_again_at(self, tries: int) -> int:
        """The same for a notice. The wait has no ceiling, since a 1.0 node never replies."""
        return self._context.now + (self.retry_ms << (tries - 1))

    def answer_due_at(self) -> int:
        """When an answer to a request made now would be late."""
        return self._context.now + self._answer_ms

    def note_answer(self, token: int, round_trip_ms: int, tries: int) -> None:
        """The first answer to a request has come, this long after its first copy went."""
        if tries == 1:
            self._measure(round_trip_ms)
        else:
            self._ambiguous_round_trips.put(token, round_trip_ms)

    def note_second_answer(self, token: int) -> None:
        """It shows that the first was slow, and that nothing was lost."""
        if token in self._ambiguous_round_trips:
            self._measure(self._ambiguous_round_trips.pop(token))

    def add_timers(self, timers: list[int], peer_is_known: bool) -> None:
        timers.append(self.idle_at)
        if not peer_is_known:
            timers.append(self.identified_by)

    def _measure(self, round_trip_ms: int) -> None:
        self._answer_ms = min(2 * round_trip_ms, self.longest_wait_ms)
