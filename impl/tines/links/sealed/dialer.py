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
from tines.links.sealed.timing import HANDSHAKE_MS, RECALL_MS, SLOW_AFTER_MS, KnockTimer, ProbeTimer

MAX_PROBES = 64

_NO_NOTE = bytes(NOTE_BYTES)
_NO_ANSWER = "no answer: it is not running, out of reach, or in another fleet"
_NOT_LET_IN = "it answers, but no handshake finishes: this robot may have been removed from the fleet"
_NEVER = range(-HANDSHAKE_MS, -HANDSHAKE_MS)
_REFUSALS = ("removed", "anonymous", "foreign", "twin")


@dataclass(slots=True)
class _Call(Generic[Remote]):
    """One listed peer, or one that is being called back."""

    note: bytes  # In each Knock for it, and so in each Answer, from wherever that comes.
    remotes: Sequence[Remote]
    timer: KnockTimer = field(default_factory=KnockTimer)
    instance: int = 0  # Who answered last, or 0.
    send_error: str | None = None  # Set while the latest Knocks could go to none of `remotes`.
    why_silent: str = _NO_ANSWER  # The best guess since the latest Answer.
    refusal: str | None = None  # Why we refuse who is there, until another answers or it is reached.
    answering: range = _NEVER  # The times over which `instance` has kept giving named Answers in vain.

    def why_unreached(self, now: int) -> str:
        is_kept_out = len(self.answering) > HANDSHAKE_MS and now < self.answering.stop + HANDSHAKE_MS
        return self.send_error or self.refusal or (_NOT_LET_IN if is_kept_out else self.why_silent)


class Dialer(Generic[Remote]):
    """Knocks for each listed peer that has no responsive session. It only reads `sessions`.

    It also calls back, for a while, a peer whose session has failed: an idle one is slow to notice.
    """

    def __init__(
        self, greetings: Greetings[Remote], sessions: Sessions[Remote], entropy: Callable[[int], bytes]
    ) -> None:
        self._greetings, self._sessions, self._entropy = greetings, sessions, entropy
        self._calls: dict[str, _Call[Remote]] = {}  # By the name that the status shows.
        self._recalls: dict[Remote, tuple[_Call[Remote], int]] = {}  # And until when.
        self._sweep_at = 0
        self._probed: set[bytes] = set()  # The labels of this period's probes; at most `MAX_PROBES`.
        self._probe_timer = ProbeTimer()

    def call(self, name: str, remotes: Sequence[Remote], now: int) -> None:
        """List a peer, or give a listed one new addresses."""
        call = self._calls.setdefault(name, _Call(self._entropy(NOTE_BYTES), remotes))
        call.remotes = remotes
        call.timer.hurry(now)

    def lists(self, remote: Remote) -> bool:
        """Whether it is an address of a listed peer."""
        return any(remote in call.remotes for call in self._calls.values())

    def recall(self, remote: Remote, instance: int, now: int) -> None:
        """Knock at `remote` until its peer is reached or would have noticed. `instance` is 0 if unknown."""
        if not self.lists(remote):
            call = _Call(self._entropy(NOTE_BYTES), [remote], instance=instance)
            self._recalls[remote] = call, now + RECALL_MS

    def disconnect(self, remote: Remote) -> None:
        """Stop calling whoever is at `remote`."""
        self._calls = {name: call for name, call in self._calls.items() if remote not in call.remotes}
        self._recalls.pop(remote, None)

    def reaches(self, name: str, now: int) -> bool:
        """Whether the peer listed as `name` has a responsive session."""
        call = self._calls.get(name)
        return call is not None and self._sessions.responsive(call.instance, now) is not None

    def unreached(self, now: int) -> list[PeerStatus]:
        """Each listed peer that has no session, and why."""
        return [
            PeerStatus(name, call.why_unreached(now))
            for name, call in self._calls.items()
            if call.instance not in self._sessions.by_instance
        ]

    def beacon(self, remote: Remote, now: int) -> SendError | None:
        """Invite Answers from all who hear `remote`. Returns the error if it did not go."""
        return self._greetings.send(remote, BEACON, _NO_NOTE, now)

    def knock(self, remote: Remote, now: int) -> None:
        """Knock once."""
        self._greetings.send(remote, KNOCK, _NO_NOTE, now)

    def probe(self, remote: Remote, label: bytes, now: int) -> None:
        """Knock where a member's record came from unexpectedly: one of us has restarted or moved."""
        if self._probe_timer.take_new_period(now):
            self._probed.clear()
        if label not in self._probed and len(self._probed) < MAX_PROBES:
            self._probed.add(label)
            self.knock(remote, now)

    def on_answer(self, remote: Remote, answer: Greeting, now: int) -> None:
        """Learn who answers a call. The first after a time alone may mean that others are in range too."""
        if not self._sessions.by_instance and now >= self._sweep_at:
            self._sweep_at = now + SLOW_AFTER_MS
            for call in self._calls.values():
                if call.note != answer.body:
                    call.timer.hurry(now)
        for call in (*self._calls.values(), *(call for call, _ in self._recalls.values())):
            if call.note == answer.body:
                if call.instance != answer.sender:
                    call.refusal = None
                if self._greetings.is_named(answer):
                    goes_on = call.instance == answer.sender and now < call.answering.stop + HANDSHAKE_MS
                    call.answering = range(call.answering.start if goes_on else now, now)
                call.instance, call.why_silent = answer.sender, _NO_ANSWER
                is_spare = remote in call.remotes and bool(self._sessions.responsive(answer.sender, now))
                call.timer.on_answer(self._greetings.round_trip_ms(answer, now), is_spare, now)

    def on_drop(self, remote: Remote, cause: str) -> None:
        """Keep a dropped packet's cause as a hint, if it came from where we call."""
        if cause in ("stranger", "version", "echo", *_REFUSALS):
            hint = f"what comes from there is {DROP_CAUSES[cause]}"
            for call in self._calls.values():
                if remote in call.remotes and cause in _REFUSALS:
                    call.refusal = hint
                elif remote in call.remotes:
                    call.why_silent = hint

    def tick(self, now: int) -> Iterator[int]:
        """Knock where that is due, and yield the time of each next Knock."""
        self._recalls = {
            remote: (call, until)
            for remote, (call, until) in self._recalls.items()
            if now < until and not self._sessions.responsive(call.instance, now)
        }
        # Each kind shares out its own Knocks, so that a crowd that has left does not slow a short list.
        for calls in (self._calls.values(), [call for call, _ in self._recalls.values()]):
            wanting = [call for call in calls if self._wants_knocks(call, now)]
            addresses = sum(len(call.remotes) for call in wanting)
            due = [call for call in wanting if call.timer.due <= now]
            for place, call in enumerate(due, 1):
                call.timer.on_knock(addresses, place / len(due), now)
                errors = [self._greetings.send(remote, KNOCK, call.note, now) for remote in call.remotes]
                call.send_error = str(errors[0]) if errors and all(errors) else None
            yield from (call.timer.due for call in wanting)

    def _wants_knocks(self, call: _Call[Remote], now: int) -> bool:
        if session := self._sessions.responsive(call.instance, now):
            call.timer.on_reached()
            call.refusal, call.answering = None, _NEVER
            # It may have two addresses, or the Answer may have been another robot's.
            return session.remote not in call.remotes
        call.timer.on_away(now)
        return True
