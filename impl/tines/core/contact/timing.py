"""How long to wait for one peer, and how much to have in flight.

Where the transport measures the path, it also resends what is lost and notices when the peer has gone. The
node then waits only for a peer that took a frame and did not reply, and every wait follows the round trip.

On any other transport, the basic frames are resent on the fixed schedule of `docs/protocol.md`, and sync
requests also wait for twice the last round trip.
"""

from ..context import Context
from ..limits import Limits
from ..recent import Recent
from ..transport import MeasuredPath

FAR_MS = 200
"""Beyond this round trip, saving one is worth some bytes."""
MOST_IN_FLIGHT = 4096
"""Of messages, or of requests, on a measured path. The path's own window is what normally binds."""

# Missing this many summaries in a row means that the peer was away, not just unlucky.
_ABSENT_ROUNDS = 3
_PATIENT_ROUND_TRIPS = 8  # Time for the link to send a lost reply several times.
_WINDOW_GROWTH = 8  # In a round trip, at most: more than a path's own window usually grows.
_MOST_DOUBLINGS = 2  # Of the wait for a peer that has no room.
_SLOW_TRIES = 2
_QUIET_DIGESTS = 12  # How much rarer Digests are, where they need not keep the contact alive.
_COVERED_DIGESTS = 12  # And how much rarer still, where another robot links the two.


def backoff(tries: int, limits: Limits) -> int:
    """The wait after something has been sent whole `tries` times."""
    doublings = min(max(0, tries - limits.quick_tries), 64)
    return min(limits.retry_ms << doublings, limits.max_backoff_ms)


class Timing:
    def __init__(self, context: Context, silence_ms: int, jitter: int, path: MeasuredPath | None) -> None:
        self._context = context
        self._limits = limits = context.limits
        self.path = path
        self.is_on_radio = path is not None and path.routine_ms > 0
        self.is_covered = False  # As `core/channel/audience.py` has it.
        self.opened_at = context.now
        self.heard_at = context.now - silence_ms
        # Two crowded nodes with turns of one length could each serve the other for ever out of step.
        self.turn_end = context.now + limits.turn_ms + jitter % limits.turn_ms
        self.quick_tries = 1 if path else limits.quick_tries  # Past this many, an entry is tired.
        # Of a body that can be named again.
        self.most_tries = 1 if path else limits.quick_tries + _SLOW_TRIES
        # The most replies that can be owed, which is what the peer may have in flight.
        self.most_owed = MOST_IN_FLIGHT if path and limits.table < MOST_IN_FLIGHT else limits.table
        self._answer_ms = limits.retry_ms
        self._choice_ms = 0
        # By token. An answer to a request that was resent may be to either copy.
        self._ambiguous_round_trips: Recent[int, int] | None = None

    @property
    def retry_ms(self) -> int:
        """What the pacing of offers and probes is counted in."""
        return self._limits.retry_ms

    @property
    def digest_ms(self) -> int:
        usual_ms = self._limits.digest_ms
        if self.path is None:
            return usual_ms
        return max(usual_ms * _QUIET_DIGESTS, self.path.routine_ms) * (
            _COVERED_DIGESTS if self.is_covered else 1
        )

    @property
    def patience_ms(self) -> int:
        """Long enough for something to get through, unless the link is in trouble."""
        least = self._limits.quick_tries * self._limits.retry_ms
        measured = _PATIENT_ROUND_TRIPS * self.path.round_trip_ms if self.path else 0
        return measured if measured > least else least

    @property
    def longest_wait_ms(self) -> int:
        return max(self._limits.max_backoff_ms, 2 * self.patience_ms if self.is_on_radio else 0)

    @property
    def is_far(self) -> bool:
        return self.path is not None and self.path.round_trip_ms >= FAR_MS

    def cover(self, is_covered: bool) -> None:
        self.is_covered = is_covered

    def has_backlog_on_air(self) -> bool:
        """Whether facts are queueing to be broadcast to this peer, which would seem to lack them."""
        channel = self.path.channel if self.path else None
        return channel is not None and not channel.has_room

    def puts_off_chores(self) -> bool:
        """On a radio, reports and receipts for facts wait until facts and mail have had their turn."""
        return self.is_on_radio and (self.is_covered or self._context.now < self._chores_at())

    def is_idle(self) -> bool:
        """Whether silence has ended the contact."""
        return self.path is None and self._context.now > self.heard_at + self._limits.idle_ms

    def identified_by(self) -> int:
        """When to stop waiting for the peer's first frame. On a far path it is not worth a round trip."""
        return self.opened_at + (0 if self.is_far else self._limits.retry_ms)

    def repeat_ms(self, usual_ms: int) -> int:
        """The wait before a frame goes again in case it was lost, which on a measured path it was not."""
        measured = self.patience_ms if self.path else 0
        return measured if measured > usual_ms else usual_ms

    def hear(self) -> bool:
        """Note a frame. Returns whether the peer is back after an absence."""
        silence_ms, self.heard_at = self._context.now - self.heard_at, self._context.now
        return silence_ms > _ABSENT_ROUNDS * self._limits.summary_ms and not self.path

    def wait_ms(self, tries: int) -> int:
        """How long to wait for the reply to what has gone for the `tries`th time."""
        if self.path:
            return self.patience_ms << min(tries - 1, _MOST_DOUBLINGS)
        return max(backoff(tries, self._limits), self._choice_ms)

    def ask_again_ms(self, fruitless_asks: int) -> int:
        """How long to leave a peer that takes no mail, before trying it again."""
        return min(self.patience_ms << min(fruitless_asks, 8), self.longest_wait_ms)

    def note_choice(self, round_trip_ms: int) -> None:
        """A Choice has come so long after its Tender. Without a path, that is all that shows a slow link."""
        self._choice_ms = min(max(2 * round_trip_ms, self._choice_ms // 2), self.longest_wait_ms)

    def resend_at(self, tries: int) -> int:
        """When to resend an observation that has just gone for the `tries`th time."""
        return self._context.now + self.wait_ms(tries)

    def put_off_until(self, sent_at: int) -> int | None:
        """When to look again at a resend that is due, if the last copy or its reply may yet arrive."""
        if not self.path:
            return None
        now, since = self._context.now, self.path.unconfirmed_since
        until = (now if since is not None and since <= sent_at else sent_at) + self._reply_ms(self.path)
        return until if until > now else None

    def ask_again_at(self, tries: int) -> int:
        """As `resend_at`, for a request."""
        if self.path and tries == 1:
            return self._context.now + self._reply_ms(self.path)  # It may have gone unanswered on purpose.
        return max(self.answer_due_at(), self.resend_at(tries))

    def notice_again_at(self, tries: int) -> int:
        """The same for a notice. The wait has no ceiling, since a 1.0 node never replies."""
        return self._context.now + (self.repeat_ms(self._limits.retry_ms) << (tries - 1))

    def answer_due_at(self) -> int:
        """When an answer to a request made now would be late."""
        return self._context.now + self._answer_ms

    def note_answer(self, token: int, round_trip_ms: int, tries: int) -> None:
        """The first answer to a request has come, this long after its first copy went."""
        if tries == 1:
            self._measure(round_trip_ms)
        else:
            self._ambiguous_round_trips = self._ambiguous_round_trips or Recent(self._limits.window)
            self._ambiguous_round_trips.put(token, round_trip_ms)

    def note_second_answer(self, token: int) -> None:
        """It shows that the first was slow, and that nothing was lost."""
        if self._ambiguous_round_trips and token in self._ambiguous_round_trips:
            self._measure(self._ambiguous_round_trips.pop(token))

    def add_timers(self, timers: list[int], peer_is_known: bool) -> None:
        if self.path is None:
            timers.append(self.heard_at + self._limits.idle_ms + 1)
        if self.is_on_radio:
            timers.append(self._chores_at())
        if not peer_is_known:
            timers.append(self.identified_by())

    def _chores_at(self) -> int:
        return self.opened_at + self.digest_ms // 3

    def _reply_ms(self, path: MeasuredPath) -> int:
        return max(self._limits.retry_ms, _PATIENT_ROUND_TRIPS * path.round_trip_ms)

    def _measure(self, round_trip_ms: int) -> None:
        self._answer_ms = min(2 * round_trip_ms, self.longest_wait_ms)


class Window:
    """How many may await a reply. On a measured path it opens as replies come, so a peer that takes nothing
    is sent little, and one that keeps up is sent all that the path can carry."""

    def __init__(self, timing: Timing, least: int) -> None:
        self.size = self._least = least
        self._most = max(least, MOST_IN_FLIGHT) if timing.path else least

    def note_reply(self, in_flight: int) -> None:
        if _WINDOW_GROWTH * in_flight >= self.size:
            self.size = min(self.size + _WINDOW_GROWTH - 1, self._most)

    def note_resend(self) -> None:
        self.size = self._least
