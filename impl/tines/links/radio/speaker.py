"""What goes on the air next: a reply that is owed, else the rest of a burst, else a new exchange.

A reply is made only as it goes, so that it has the latest acks and whatever the node has queued by then.
"""

from collections.abc import Callable
from typing import NamedTuple

from tines.links.base import Traffic
from tines.links.radio.broadcast import Broadcast
from tines.links.radio.handshakes import Handshakes
from tines.links.radio.line import framed
from tines.links.radio.packets import MORE, OVER
from tines.links.radio.session import Session
from tines.links.radio.sessions import Sessions
from tines.links.radio.turns import Speech, Turns

_NODE_MS = 30  # How long a reply waits for the node to have something to put in it.
_LONGEST_EXCHANGE = 8  # Of our own packets, before others get a chance.


class _Owed(NamedTuple):
    make: Callable[[], Speech]
    wait_until: int
    session: Session | None = None


class Speaker:
    """The one writer to the modem."""

    def __init__(
        self, turns: Turns, handshakes: Handshakes, sessions: Sessions, broadcast: Broadcast, traffic: Traffic
    ) -> None:
        self._turns, self._handshakes, self._sessions = turns, handshakes, sessions
        self._broadcast, self._traffic = broadcast, traffic
        self._output = b""
        self._now = 0
        self._owed: _Owed | None = None  # Only the last packet heard can still be answered in time.
        self._bursting: Session | Broadcast | None = None
        self._exchange_length = 0
        self._has_just_broadcast = False

    def take_output(self) -> bytes:
        """Bytes for the modem."""
        output, self._output = self._output, b""
        return output

    def owe_greeting(self, make: Callable[[], Speech], now: int) -> None:
        """A packet that is part of a handshake."""
        self._owed, self._exchange_length = _Owed(make, now), 0

    def owe_first_record(self, session: Session, now: int) -> None:
        """Our Open has been accepted."""
        self._owed = _Owed(lambda: session.call(self._now), now + _NODE_MS, session)

    def owe_reply(self, session: Session, now: int) -> None:
        """A Record had `over`."""
        self._owed = _Owed(lambda: self._reply(session), now + _NODE_MS, session)

    def forget(self, session: Session) -> None:
        """It has ended."""
        if self._owed and self._owed.session is session:
            self._owed = None
        if self._bursting is session:
            self._bursting = None

    def say_bye(self, session: Session, now: int) -> None:
        """At once, if a duty cycle allows."""
        self._now = now
        if self._turns.may_reply(now):
            self._write(session.bye())

    def speak(self, now: int, *, has_node_spoken: bool) -> float:
        """Write a packet if one is due. Returns when to look again: at once if so, as the node has room."""
        self._now, turns = now, self._turns
        if owed := self._owed:
            if now < owed.wait_until and (self._sessions.events or not has_node_spoken):
                return owed.wait_until
            self._owed = self._bursting = None
            if turns.may_reply(now):
                self._write(owed.make(), owed.session)
            return now
        if bursting := self._bursting:
            if now < turns.follow_at:
                return turns.follow_at
            self._write(bursting.go_on(now), bursting)
            return now
        return self._call()

    def _reply(self, session: Session) -> Speech:
        is_alone = self._turns.others <= 1 and len(self._sessions.by_instance) == 1
        has_time = self._exchange_length < _LONGEST_EXCHANGE * (2 if session.is_leaf or is_alone else 1)
        return session.begin(
            self._now, may_go_on=has_time and self._turns.may_reply(self._now, at_length=True)
        )

    def _call(self) -> float:
        """Begin an exchange for whoever has waited longest, once it is this node's turn."""
        now, turns, handshakes = self._now, self._turns, self._handshakes
        callers: list[Handshakes | Broadcast | Session] = [
            self._broadcast,
            *self._sessions.by_instance.values(),
        ]
        due_at, caller = min(((one.due_at, one) for one in (*callers, handshakes)), key=lambda due: due[0])
        if due_at > now:
            turns.stand_down()
            return due_at
        if handshakes.is_leaf_waiting:
            caller = handshakes
        elif self._broadcast.due_at <= now and not self._has_just_broadcast:
            caller = self._broadcast
        # Others often have cause to broadcast or to open at the very same moment.
        may_hurry = isinstance(caller, Session) or (turns.others <= 1 and caller is not handshakes)
        if (start_at := turns.start_at(now, may_hurry=may_hurry)) > now:
            return start_at
        if speech := caller.call(now):
            turns.stand_down()
            self._exchange_length, self._has_just_broadcast = 0, caller is self._broadcast
            self._write(speech, None if isinstance(caller, Handshakes) else caller)
        return now

    def _write(self, speech: Speech, source: Session | Broadcast | None = None) -> None:
        self._bursting = source if speech.packet[0] & MORE else None
        self._output += b"".join(framed(speech.packet, self._turns.airtime.segment_bytes))
        self._turns.note_sent(speech, self._now)
        self._exchange_length = self._exchange_length + 1 if speech.packet[0] & (MORE | OVER) else 0
        if speech.has_frames:
            self._traffic.frames_out_bytes += len(speech.packet)
        else:
            self._traffic.control_out += 1
            self._traffic.control_out_bytes += len(speech.packet)
