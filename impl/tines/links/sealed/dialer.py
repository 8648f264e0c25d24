"""Sends every Knock and Beacon, and knows why a listed peer has not been reached."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic

from tines.core.transport import SendError
from tines.links.base import DROP_CAUSES, PeerStatus
from tines.links.sealed.envelope import BEACON, KNOCK, NOTE_BYTES, Greeting
from tines.links.sealed.greetings import Greetings
from tines.links.sealed.medium import Remote
from tines.links.sealed.sessions import Sessions
from tines.links.sealed.timing import KnockTimer, ProbeTimer

MAX_PROBES = 64

_NO_NOTE = bytes(NOTE_BYTES)
_NO_ANSWER = "no answer: it is not running, out of reach, or in another fleet"


@dataclass(slots=True)
class _Call(Generic[Remote]):
    """One listed peer."""

    note: bytes  # In each Knock for it, and so in each Answer, from wherever that comes.
    remotes: Sequence[Remote]
    timer: KnockTimer = field(default_factory=KnockTimer)
    instance: int = 0  # Who answered last, or 0.
    send_error: str | None = None  # Set while the latest Knocks could go to none of `remotes`.
    why_silent: str = _NO_ANSWER  # The best guess since the latest Answer.


class Dialer(Generic[Remote]):
    """Knocks for each listed peer that has no responsive session. It only reads `sessions`."""

    def __init__(
        self, greetings: Greetings[Remote], sessions: Sessions[Remote], entropy: Callable[[int], bytes]
    ) -> None:
        self._greetings, self._sessions, self._entropy = greetings, sessions, entropy
        self._calls: dict[str, _Call[Remote]] = {}  # By the name that the status shows.
        self._probed: set[bytes] = set()  # The labels of this period's probes; at most `MAX_PROBES`.
        self._probe_timer = ProbeTimer()

    def call(self, name: str, remotes: Sequence[Remote], now: int) -> None:
        """List a peer, or give a listed one new addresses."""
        call = self._calls.setdefault(name, _Call(self._entropy(NOTE_BYTES), remotes))
        call.remotes = remotes
        call.timer.hurry(now)

    def disconnect(self, remote: Remote) -> None:
        """Stop calling whoever is at `remote`."""
        self._calls = {name: call for name, call in self._calls.items() if remote not in call.remotes}

    def reaches(self, name: str, now: int) -> bool:
        """Whether the peer listed as `name` has a responsive session."""
        call = self._calls.get(name)
        return call is not None and self._sessions.responsive(call.instance, now) is not None

    def unreached(self) -> list[PeerStatus]:
        """Each listed peer that has no session, and why."""
        return [
            PeerStatus(name, call.send_error or call.why_silent)
            for name, call in self._calls.items()
            if call.instance not in self._sessions.by_instance
        ]

    def beacon(self, remote: Remote, now: int) -> SendError | None:
        """Invite Answers from all who hear `remote`. Returns the error if it did not go."""
        return self._greetings.send(remote, BEACON, _NO_NOTE, now)

    def probe(self, remote: Remote, label: bytes, now: int) -> None:
        """Knock where a member's record came from unexpectedly: one of us has restarted or moved."""
        if self._probe_timer.take_new_period(now):
            self._probed.clear()
        if label not in self._probed and len(self._probed) < MAX_PROBES:
            self._probed.add(label)
            self._greetings.send(remote, KNOCK, _NO_NOTE, now)

    def on_answer(self, answer: Greeting) -> None:
        """Learn who answers a call."""
        for call in self._calls.values():
            if call.note == answer.body:
                call.instance, call.why_silent = answer.sender, _NO_ANSWER

    def on_drop(self, remote: Remote, cause: str) -> None:
        """Keep a dropped packet's cause as a hint, if it came from where we call."""
        if cause in ("stranger", "version", "echo"):
            for call in self._calls.values():
                if remote in call.remotes:
                    call.why_silent = f"what comes from there is {DROP_CAUSES[cause]}"

    def tick(self, now: int) -> Iterator[int]:
        """Knock where that is due, and yield the time of each next Knock."""
        for call in self._calls.values():
            if session := self._sessions.responsive(call.instance, now):
                call.timer.on_reached()
                if session.remote in call.remotes:
                    continue
                # It may have two addresses, or the Answer may have been another robot's.
            else:
                call.timer.on_away(now)
            if call.timer.take_knock(now):
                errors = [self._greetings.send(remote, KNOCK, call.note, now) for remote in call.remotes]
                call.send_error = str(errors[0]) if errors and all(errors) else None
            yield call.timer.due
