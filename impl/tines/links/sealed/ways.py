"""Keeps a contact on the best of the addresses at which its peer can be reached.

A round trip says little about capacity. So while a contact's path is full, a second session is opened at
another address as a trial, and kept full with padding. If it proves clearly faster, the contact moves there.
A contact that is not full moves only to an address that is much nearer.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic

from tines.links.flow.flow import Flow
from tines.links.sealed.medium import Remote
from tines.links.sealed.session import Liveness, MeasuredSession, Session
from tines.links.sealed.sessions import Sessions
from tines.links.sealed.timing import RECHECK_MS

_MOST_WAYS = 8  # For one peer.
_FULL_MS = 1000  # Before a trial is worth its padding.
_BETTER = 1.5
_NEARER_MS = 10
_ROBOTS_PACE = 100_000  # Bytes a second. The slowest robot stores more.
_FIRST_REST_MS, _LONGEST_REST_MS = 4000, 600_000  # Between trials of one way.


class Choice(Enum):
    """What to do about another address of a peer that is in contact."""

    STAY = auto()
    TRY = auto()
    MOVE = auto()


@dataclass(slots=True)
class _Way:
    knock_at: int = 0
    try_at: int = 0
    rest_ms: int = _FIRST_REST_MS
    return_at: int = 0  # The earliest next trial after one that won, as the peer may prefer another way.
    rate: int = 0  # When it was last measured.
    was_left: bool = False  # For a faster one, so being nearer is no reason to go back.


class Ways(Generic[Remote]):
    """Knows the other addresses of each peer that has a live session, and judges their trials."""

    def __init__(self, sessions: Sessions[Remote]) -> None:
        self._sessions = sessions
        self._ways: dict[int, dict[Remote, _Way]] = {}

    def of(self, instance: int) -> list[Remote]:
        """The addresses at which a peer has been heard."""
        return list(self._ways.get(instance, ()))

    def is_new(self, instance: int, remote: Remote) -> bool:
        """Whether this may be another way to a peer that is in a measured contact."""
        session = self._sessions.by_instance.get(instance)
        if session is None or session.flow is None:
            return False
        return remote != session.remote and remote not in self._ways.get(instance, ())

    def note(self, instance: int, remote: Remote) -> None:
        """An Answer has come from there. Unlike a Knock or a Beacon, it cannot be a recording."""
        if self.is_new(instance, remote):
            self._way(instance, remote)

    def forget(self, instance: int) -> None:
        """The peer has no session."""
        self._ways.pop(instance, None)

    def note_ended(self, session: Session[Remote], now: int) -> None:
        """Remember how a way did, unless it has failed: then it is a new one if it comes back."""
        if session.liveness(now) is not Liveness.RESPONSIVE and not session.is_trial:
            self._ways.get(session.instance, {}).pop(session.remote, None)
        elif session.flow:
            way = self._way(session.instance, session.remote)
            way.rate = session.flow.rate or 0
            if not session.is_trial:
                way.was_left, way.try_at = True, now + _LONGEST_REST_MS * bool(way.rate)

    def choose(self, session: Session[Remote], remote: Remote, round_trip_ms: int, now: int) -> Choice:
        """An Answer has come from `remote`, while `session` is responsive at another address."""
        way, flow = self._way(session.instance, remote), session.flow
        if flow is None or session.instance in self._sessions.trials:
            return Choice.STAY
        if self._is_worth_trying(way, flow, now):
            way.try_at, way.rate = now + way.rest_ms, 0
            way.rest_ms = min(4 * way.rest_ms, _LONGEST_REST_MS)
            return Choice.TRY
        is_nearer = 2 * round_trip_ms + _NEARER_MS < flow.round_trip.base_ms
        return Choice.MOVE if is_nearer and not way.was_left and flow.full_since is None else Choice.STAY

    def take_knocks(self, session: Session[Remote], now: int) -> list[Remote]:
        """Where to knock, since an Answer would start a trial."""
        flow, remotes = session.flow, []
        if flow and flow.full_since is not None and session.instance not in self._sessions.trials:
            for remote, way in self._ways.get(session.instance, {}).items():
                if remote != session.remote and now >= way.knock_at and self._is_worth_trying(way, flow, now):
                    way.knock_at = now + RECHECK_MS
                    remotes.append(remote)
        return remotes

    def judge(self, trial: MeasuredSession[Remote], now: int) -> None:
        """End one of our trials, if it has won or lost."""
        live = self._sessions.responsive(trial.instance, now)
        to_beat = _BETTER * (live.flow.rate or 0) if live and live.flow else 0
        is_responsive = trial.liveness(now) is Liveness.RESPONSIVE
        if is_responsive and (trial.flow.rate or 0) > to_beat:
            way = self._way(trial.instance, trial.remote)
            way.return_at = way.try_at
            self._sessions.promote(trial, now)
        elif not (is_responsive and trial.flow.is_starting):
            trial.say_goodbye()
            self._sessions.end(trial)

    def _is_worth_trying(self, way: _Way, flow: Flow, now: int) -> bool:
        trip, rate = flow.round_trip, flow.rate
        if flow.full_since is None or now - flow.full_since < _FULL_MS or rate is None:
            return False
        if rate > _ROBOTS_PACE and trip.held_ms > trip.smoothed_ms / 2:
            return False  # The robots are the limit, and padding would beat real work on any path.
        return now >= way.return_at and (now >= way.try_at or way.rate > _BETTER * rate)

    def _way(self, instance: int, remote: Remote) -> _Way:
        ways = self._ways.setdefault(instance, {})
        if remote not in ways and len(ways) == _MOST_WAYS:
            del ways[next(iter(ways))]
        return ways.setdefault(remote, _Way())
