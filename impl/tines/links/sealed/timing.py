"""Every timer of the sealed link. The other parts say what has happened, and ask what is due.

Times are monotonic milliseconds. A `take_` method says whether something is due, and if so restarts its
timer, so the caller must then do it.
"""

from enum import Enum, auto

from tines.links.base import REMIND_MS

RETRY_MS = 200  # Between Knocks, Opens or Pings that get no reply.
SLOW_RETRY_MS = 400  # Between Knocks, once a peer has been away for `SLOW_AFTER_MS`.
SLOW_AFTER_MS = 60_000
RECHECK_MS = 2000  # Between Knocks at a listed address, while its peer is in contact at another.
PROBE_MS = 100  # Between Knocks that one session's stray records cause.

FRESH_MS = 5000  # How long a greeting may be answered, and so how long a handshake may take.
REDIRECT_MS = 1000  # How long an Open keeps to one address before it follows a newer Answer.

ALIVE_MS = 2200  # Just above the node's summary period, so that its frames usually stand in.
QUIET_MS = 3000  # Of silence, before we ping,
DOUBT_MS = 4500  # before we look for another way to the peer,
LOST_MS = 10_000  # and before the session ends.

UNPROVED_MS = LOST_MS  # How long a medium with connections keeps one that has no session.


def fresh_since(now: int) -> int:
    """The earliest that we can have made a greeting whose reply still counts."""
    return now - FRESH_MS


def forget_at(greeted_at: int) -> int:
    """When no copy of a greeting taken at `greeted_at` can be fresh any more."""
    return greeted_at + FRESH_MS + 1


class KnockTimer:
    """When to knock for one listed peer."""

    __slots__ = ("_away_since", "due")

    def __init__(self) -> None:
        self.due = 0
        self._away_since: int | None = None  # None while the peer has a responsive session.

    def hurry(self, now: int) -> None:
        """The peer has new addresses."""
        self.due = now

    def on_reached(self) -> None:
        """The peer has a responsive session."""
        self._away_since = None

    def on_away(self, now: int) -> None:
        """The peer has none. The first Knock goes at once."""
        if self._away_since is None:
            self._away_since = self.due = now

    def take_knock(self, now: int) -> bool:
        """Whether to knock."""
        if now < self.due:
            return False
        if self._away_since is None:
            self.due = now + RECHECK_MS
        else:
            self.due = now + (RETRY_MS if now < self._away_since + SLOW_AFTER_MS else SLOW_RETRY_MS)
        return True


class ProbeTimer:
    """The periods within which the Knocks for stray records are rationed."""

    __slots__ = ("_began_at",)

    def __init__(self) -> None:
        self._began_at = 0

    def take_new_period(self, now: int) -> bool:
        """Whether the ration starts afresh."""
        if now < self._began_at + PROBE_MS:
            return False
        self._began_at = now
        return True


class HandshakeTimers:
    """One handshake, counted from the Answer or Open that it last took."""

    __slots__ = ("_redirect_at", "expires_at", "retry_at")

    def __init__(self, now: int) -> None:
        self.retry_at = now
        self.expires_at = now + FRESH_MS
        self._redirect_at = now + REDIRECT_MS

    def has_expired(self, now: int) -> bool:
        """Whether to give up."""
        return now >= self.expires_at

    def may_redirect(self, now: int) -> bool:
        """Whether the Open has gone unanswered for long enough to follow a newer Answer."""
        return now >= self._redirect_at

    def take_retry(self, now: int) -> bool:
        """Whether to send the Open, for the first time or again."""
        if now < self.retry_at:
            return False
        self.retry_at = now + RETRY_MS
        return True


class Liveness(Enum):
    """What a session's silence says of its peer. Any record makes it `RESPONSIVE` again."""

    RESPONSIVE = auto()
    DOUBTED = auto()
    LOST = auto()


class SessionTimers:
    """One live session."""

    __slots__ = ("_heard_at", "_ping_at", "_remind_at", "_sent_at")

    def __init__(self, now: int) -> None:
        self._heard_at = now  # The latest record from the peer, or else the start.
        self._sent_at = now  # The latest record to the peer, or else the start.
        self._ping_at = now  # At once, and on until a record shows that the peer has begun too.
        self._remind_at = now + REMIND_MS  # Counted from the latest event that the node was given.

    @property
    def due(self) -> int:
        """When to look again. Loss needs no time of its own, as Pings are then being repeated."""
        return min(self._ping_at, self._sent_at + ALIVE_MS)

    def on_sent(self, now: int) -> None:
        """A record went out."""
        self._sent_at = now

    def on_frame(self, now: int) -> None:
        """A Frame came."""
        self._heard_at = now
        self._ping_at = now + QUIET_MS
        self._remind_at = now + REMIND_MS

    def on_control(self, now: int) -> None:
        """A record of another kind came."""
        self._heard_at = now
        self._ping_at = now + QUIET_MS

    def liveness(self, now: int) -> Liveness:
        """How the peer stands."""
        silence = now - self._heard_at
        if silence < DOUBT_MS:
            return Liveness.RESPONSIVE
        return Liveness.DOUBTED if silence < LOST_MS else Liveness.LOST

    def needs_keepalive(self, now: int) -> bool:
        """Whether to send an Alive."""
        return now >= self._sent_at + ALIVE_MS

    def take_ping(self, now: int) -> bool:
        """Whether to send a Ping."""
        if now < self._ping_at:
            return False
        self._ping_at = now + RETRY_MS
        return True

    def take_reminder(self, now: int) -> bool:
        """Whether to report `Contact` again."""
        if now < self._remind_at:
            return False
        self._remind_at = now + REMIND_MS
        return True
