"""The facade of the sealed link: it routes packets and ticks to the parts, and keeps the time."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Generic

from tines.core.transport import Addr, MeasuredPath, SendError
from tines.links.base import PeerStatus, earliest
from tines.links.flow.flow import Packaging
from tines.links.flow.packet_size import SIZES
from tines.links.sealed.dialer import Dialer
from tines.links.sealed.envelope import (
    ANSWER,
    BEACON,
    KNOCK,
    LABEL,
    OVERHEAD,
    RECORD_KINDS,
    TAG,
    VERSION,
    FleetKeys,
    Rejected,
)
from tines.links.sealed.gate import Gate
from tines.links.sealed.greetings import Greetings
from tines.links.sealed.handshake import Handshakes
from tines.links.sealed.identity import Authenticator
from tines.links.sealed.medium import Medium, Remote
from tines.links.sealed.session import Liveness, MeasuredSession, Session
from tines.links.sealed.sessions import Sessions
from tines.links.sealed.ways import Ways

DATAGRAMS = Packaging(OVERHEAD, headers=28, largest_packet=SIZES[-1])


class Sealer(Generic[Remote]):
    """Turns a medium that anyone can read and write into contacts with members of the fleet.

    `transmit` puts a packet on the medium or raises `SendError`, `entropy` gives so many random bytes, and
    `name` gives the address by which the node knows a remote. Time is what `tick` last said. What happens is
    appended to `events`. With a `gate` it names itself, and lets in only those whom the gate does.
    """

    def __init__(
        self,
        fleet_key: bytes,
        transmit: Callable[[Remote, bytes], None],
        entropy: Callable[[int], bytes],
        name: Callable[[Remote], str] = str,
        packaging: Packaging = DATAGRAMS,
        gate: Gate | None = None,
    ) -> None:
        self.fleet = FleetKeys(fleet_key)
        self._medium = Medium(transmit, packaging)
        self._greetings = Greetings(self.fleet, self._medium, entropy, has_keys=gate is not None)
        self._sessions = Sessions(self._medium, name, self._on_change, self._on_turn)
        self._ways = Ways(self._sessions)
        self._authenticator = authenticator = Authenticator(
            self.fleet, self._greetings.instance, entropy, gate
        )
        self._handshakes = Handshakes(self._greetings, authenticator, self._sessions, self._ways)
        self._dialer = Dialer(self._greetings, self._sessions, entropy)
        self.events, self.traffic = self._sessions.events, self._medium.traffic
        self.drops: Counter[str] = Counter()
        self._gate, self._gate_changes = gate, gate.changes if gate else 0
        self._told = 0  # By the last tick or flush.
        self._now = 0  # That, or later if `catch_up` says so. It never falls.
        self._due: int | None = None  # Knocks and handshakes have no work before this.
        self._changed: list[Session[Remote]] = []  # Since then.

    def call(self, name: str, remotes: Sequence[Remote]) -> None:
        """Keep in contact with whoever is at any of `remotes`. A known `name` just changes its remotes."""
        self._dialer.call(name, remotes, self._now)
        self._due = self._now

    def lists(self, remote: Remote) -> bool:
        """Whether `call` was given it."""
        return self._dialer.lists(remote)

    def recall(self, remote: Remote) -> None:
        """Call for a while where a peer may still believe in a session from before our restart."""
        self._dialer.recall(remote, 0, self._now)
        self._due = self._now

    def disconnect(self, remote: Remote) -> None:
        """The medium has lost `remote`: end its contact and the calls to it."""
        self._dialer.disconnect(remote)
        self._handshakes.disconnect(remote)
        self._sessions.disconnect(remote)
        self._due = self._now

    def reaches(self, name: str) -> bool:
        """Whether the call of this name has a session that is in no doubt."""
        return self._dialer.reaches(name, self._now)

    def in_contact(self, addr: Addr) -> bool:
        """Whether a session is live at this address."""
        return addr in self._sessions.by_addr

    def measured_path(self, addr: Addr) -> MeasuredPath | None:
        """The flow of the session at this address. One with a 1.0 robot has none."""
        session = self._sessions.by_addr.get(addr)
        return session.flow if session else None

    def beacon(self, remote: Remote) -> SendError | None:
        """Invite answers from members at a broadcast `remote`. Returns the error if it did not go."""
        return self._dialer.beacon(remote, self._now)

    def send(self, addr: Addr, frame: bytes) -> None:
        """Take a frame to seal and transmit, or raise `SendError`."""
        self._heed_gate()
        self._sessions.send(addr, frame, self._told, self._now)

    def receive(self, remote: Remote, packet: bytes, waited_ms: int = 0) -> None:
        """Take in any bytes from anywhere, which reached this machine so long ago. Never raises."""
        self._heed_gate()
        try:
            if len(packet) >= OVERHEAD and packet[0] == VERSION and packet[1] in RECORD_KINDS:
                self._on_record(remote, packet, self._now - waited_ms)
            else:
                self._on_greeting(remote, packet)
        except Rejected as rejected:
            self._count_drop(remote, rejected.cause)
        if self._due == self._now:
            self._run_timers(self._now)  # The next step of a handshake goes out at once.

    def tick(self, now: int) -> None:
        """Set the time and run the timers."""
        self._set_time(now)
        self._run_timers(self._now)

    def catch_up(self, ms: int) -> None:
        """So long has passed since the last tick or flush, as when a poll writes to a slow card."""
        self._now = max(self._now, self._told + ms)

    def _set_time(self, now: int) -> None:
        self._told = max(now, self._told)
        self.catch_up(0)
        self._heed_gate()

    def _heed_gate(self) -> None:
        """It comes before all else that we do, so nothing passes between us and a peer that is out."""
        if self._gate is None or self._gate_changes == self._gate.changes:
            return
        self._gate_changes = self._gate.changes
        self._handshakes.review()
        for session in list(self._sessions.by_label.values()):
            if cause := self._authenticator.objection(session.who):
                self._sessions.dismiss(session)
                self._count_drop(session.remote, cause)
            elif session.who and session.who.is_questioned:
                self._sessions.ping(session, self._now)

    def _count_drop(self, remote: Remote, cause: str) -> None:
        self.drops[cause] += 1
        self._dialer.on_drop(remote, cause)

    def _run_timers(self, now: int) -> None:
        self._sessions.tick(now)
        if self._due is not None and self._due <= now:
            self._follow_changes(now)
            times = [*self._handshakes.tick(now), *self._handshakes.forget_idle(now), *self._dialer.tick(now)]
            self._due = min(times, default=None)

    def flush(self, now: int) -> None:
        """Set the time, and send what was kept back for more frames."""
        self._set_time(now)
        self._sessions.flush(self._now)

    def next_tick(self) -> int | None:
        """When `tick` next has work, or the present while `events` wait."""
        if self._gate and self._gate_changes != self._gate.changes:
            return self._now
        return self._now if self.events else earliest((self._due, self._sessions.next_tick()))

    def peers(self) -> list[PeerStatus]:
        """Every contact, then every call that has none."""
        contacts = [
            PeerStatus(session.addr, path=session.flow.status(self._now) if session.flow else None)
            for session in self._sessions.by_addr.values()
        ]
        return contacts + self._dialer.unreached(self._now)

    def close(self) -> None:
        """Tell every peer that we are going."""
        self._sessions.close(self._now)
        self._due = self._now

    def _on_change(self, session: Session[Remote]) -> None:
        if self._sessions.by_label.get(session.cipher.label) is not session:
            self._ways.note_ended(session, self._now)
        self._changed.append(session)
        self._due = self._now

    def _on_turn(self, session: Session[Remote]) -> None:
        if not session.is_trial:
            for remote in self._ways.take_knocks(session, self._now):
                self._dialer.knock(remote, self._now)
        elif isinstance(session, MeasuredSession) and session.is_caller:
            self._ways.judge(session, self._now)

    def _follow_changes(self, now: int) -> None:
        changed, self._changed = self._changed, []
        for session in changed:
            instance, liveness = session.instance, session.liveness(now)
            if session.flow and not session.is_trial and liveness is not Liveness.RESPONSIVE:
                remotes = [remote for remote in self._ways.of(instance) if remote != session.remote]
                for remote in (*remotes, session.remote) if liveness is Liveness.LOST else remotes:
                    self._dialer.recall(remote, instance, now)
            if instance not in self._sessions.by_instance:
                self._ways.forget(instance)

    def _on_record(self, remote: Remote, packet: bytes, arrived_at: int) -> None:
        session = self._sessions.by_label.get(packet[LABEL])
        if session is None:
            session, contents = self._on_unknown_label(remote, packet)
        else:
            contents = session.cipher.open(packet)
        session.note_source(remote)
        if session.stray_source is not None:
            self._dialer.probe(remote, session.cipher.label, self._now)
        self._sessions.receive(session, packet, contents, arrived_at, self._now)

    def _on_unknown_label(self, remote: Remote, packet: bytes) -> tuple[Session[Remote], bytes]:
        if begun := self._handshakes.on_first_record(packet, self._now):
            self._due = self._now
            return begun
        if packet[LABEL] != self.fleet.label(packet[LABEL]):
            raise Rejected("stranger")
        self._dialer.probe(remote, packet[LABEL], self._now)
        raise Rejected("stale")

    def _on_greeting(self, remote: Remote, packet: bytes) -> None:
        greeting, now = self.fleet.read(packet), self._now
        if greeting.sender == self._greetings.instance:
            if greeting.kind == BEACON:
                return  # Multicast loops back, so that services on one machine find each other.
            raise Rejected("echo")
        if not self._greetings.is_named(greeting) and (cause := self._authenticator.objection(None)):
            raise Rejected(cause)
        self._greetings.admit(greeting, packet[TAG], now, pinned=self._handshakes)
        if greeting.kind in (BEACON, KNOCK):
            if greeting.kind == KNOCK or not self._sessions.responsive(greeting.sender, now):
                self._greetings.send(remote, ANSWER, greeting.body, now, greeting)
            if self._ways.is_new(greeting.sender, remote):
                self._dialer.knock(remote, now)
        else:
            self._handshakes.admit(greeting, now)
            self._due = now
            if greeting.kind == ANSWER:
                self._ways.note(greeting.sender, remote)
                self._dialer.on_answer(remote, greeting, now)
            self._handshakes.on_greeting(remote, greeting, now)
        self._medium.count_in(packet, None)
