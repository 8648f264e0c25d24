"""The live sessions. Each is one contact of the node's, and only this module reports events to it."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic

from tines.core.transport import Addr, Contact, Event, Lost, Received, SendError
from tines.links.base import require_reported
from tines.links.sealed.envelope import ALIVE, BYE, FRAME, OVERHEAD, PING, Cipher
from tines.links.sealed.identity import Proof
from tines.links.sealed.medium import Medium, Remote
from tines.links.sealed.timing import Liveness, SessionTimers


@dataclass(slots=True)
class Session(Generic[Remote]):
    """Only `stray_source` is ever assigned again: a peer that moves or restarts gets a new session."""

    instance: int
    cipher: Cipher
    remote: Remote  # Where its records go.
    addr: str  # What the node calls `remote`.
    timers: SessionTimers
    stray_source: Remote | None = None  # Where its latest record came from, if that was not `remote`.


class Sessions(Generic[Remote]):
    """At most one session for each instance, and one at each address. `name` gives a remote's address."""

    def __init__(self, medium: Medium[Remote], name: Callable[[Remote], str]) -> None:
        self._medium, self._traffic, self._name = medium, medium.traffic, name
        # For each session `Contact` comes first and `Lost` last, before any of the next at its address.
        self.events: deque[Event] = deque()
        # Three indexes of the same sessions.
        self.by_label: dict[bytes, Session[Remote]] = {}
        self.by_addr: dict[Addr, Session[Remote]] = {}
        self.by_instance: dict[int, Session[Remote]] = {}

    def responsive(self, instance: int, now: int) -> Session[Remote] | None:
        """The session with an instance, unless it is in doubt."""
        session = self.by_instance.get(instance)
        return session if session and session.timers.liveness(now) is Liveness.RESPONSIVE else None

    def begin(self, proof: Proof, remote: Remote, now: int) -> Session[Remote]:
        """Start a session, in place of any other with its instance or at its address."""
        session = Session(proof.instance, proof.cipher, remote, self._name(remote), SessionTimers(now))
        if replaced := self.by_instance.get(session.instance):
            self._end(replaced)
        if replaced := self.by_addr.get(session.addr):
            self._end(replaced)
        self.by_label[session.cipher.label] = session
        self.by_addr[session.addr] = session
        self.by_instance[session.instance] = session
        self.events.append(Contact(session.addr))
        return session

    def send(self, addr: Addr, frame: bytes, now: int) -> None:
        """Seal and transmit a frame, or raise `SendError`."""
        if self.events:
            require_reported(self.events, addr)
        session = self.by_addr.get(addr)
        if session is None:
            raise SendError(f"not in contact with {addr}")
        self._medium.transmit(session.remote, session.cipher.seal(FRAME, frame))
        session.timers.on_sent(now)
        traffic = self._traffic
        traffic.frames_out += 1
        traffic.frames_out_bytes += len(frame) + OVERHEAD

    def on_frame(self, session: Session[Remote], stray_source: Remote | None, frame: bytes, now: int) -> None:
        """Hand the node the contents of a Frame."""
        session.stray_source = stray_source
        session.timers.on_frame(now)
        traffic = self._traffic
        traffic.frames_in += 1
        traffic.frames_in_bytes += len(frame) + OVERHEAD
        self.events.append(Received(session.addr, frame))

    def on_control(self, session: Session[Remote], stray_source: Remote | None, kind: int, now: int) -> None:
        """Take in an Alive, a Ping or a Bye."""
        session.stray_source = stray_source
        session.timers.on_control(now)
        if kind == PING:
            self._send_control(session, ALIVE, now)
        if kind == BYE:
            self._end(session)
        elif session.timers.take_reminder(now):
            self.events.append(Contact(session.addr))

    def tick(self, now: int) -> Iterator[int]:
        """End the sessions that are lost, keep the others alive, and yield when each is next due."""
        for session in list(self.by_addr.values()):
            timers = session.timers
            if timers.liveness(now) is Liveness.LOST:
                self._end(session)
                continue
            if timers.take_ping(now):
                self._send_control(session, PING, now)
            elif timers.needs_keepalive(now):
                self._send_control(session, ALIVE, now)
            yield timers.due

    def disconnect(self, remote: Remote) -> None:
        """End the session at `remote`, with no goodbye."""
        for session in list(self.by_addr.values()):
            if session.remote == remote:
                self._end(session)

    def close(self, now: int) -> None:
        """End every session with a Bye."""
        for session in list(self.by_addr.values()):
            self._send_control(session, BYE, now)
            self._end(session)

    def _end(self, session: Session[Remote]) -> None:
        del self.by_label[session.cipher.label]
        del self.by_addr[session.addr]
        del self.by_instance[session.instance]
        self.events.append(Lost(session.addr))

    def _send_control(self, session: Session[Remote], kind: int, now: int) -> None:
        session.timers.on_sent(now)
        self._medium.send_control(session.remote, session.cipher.seal(kind))
