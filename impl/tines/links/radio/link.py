"""The radio as a `Link`. It does no I/O, so the same inputs give the same bytes.

It hands each packet that it hears to a handshake, a session or a broadcast, and lets one of them speak when
`Turns` says so.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from math import ceil

from tines.core.codec import WireError
from tines.core.transport import Addr, Busy, Event, MeasuredPath, SendError
from tines.links.base import Link, LinkStatus, PeerStatus, Traffic, require_reported
from tines.links.radio import packets
from tines.links.radio.broadcast import Broadcast
from tines.links.radio.handshakes import Handshakes
from tines.links.radio.line import Unframer, framed
from tines.links.radio.options import Air
from tines.links.radio.packets import BROADCAST, BYE, KIND, LABEL, MORE, OVER, RECORD, RECORD_BYTES
from tines.links.radio.session import MTU, Session
from tines.links.radio.sessions import Sessions
from tines.links.radio.turns import Speech, Turns
from tines.links.sealed.envelope import Rejected
from tines.links.sealed.gate import Gate

_NODE_MS = 30  # How long a reply waits for the node to have something to put in it.
_LONGEST_EXCHANGE = 8  # Of our own packets, before others get a chance.
_MOST_EVENTS = 4096


class RadioLink(Link):
    """Give it the modem's bytes with `hear`, and write what `take_output` gives after each tick and flush.

    `entropy` gives so many random bytes, which must be secret and new unless this is a simulation.
    """

    def __init__(
        self, name: str, fleet_key: bytes, gate: Gate | None, air: Air, entropy: Callable[[int], bytes]
    ) -> None:
        self.name, self._gate, self._gate_changes = name, gate, gate.changes if gate else 0
        self._now = 0
        self._traffic, self._drops = Traffic(), Counter[str]()
        self._unframer, self._output = Unframer(), b""
        instance = int.from_bytes(entropy(4), "little") or 1
        self._turns = turns = Turns(instance, air, entropy)
        self._broadcast = Broadcast(instance, turns, entropy, lambda: self._now)
        self._sessions = Sessions(name, self._broadcast, self._traffic)
        self._handshakes = Handshakes(instance, fleet_key, gate, turns, entropy, self._sessions.by_instance)
        self._owed: tuple[Callable[[], Speech], int] | None = None  # A reply, and when it stops waiting.
        self._bursting: Session | Broadcast | None = None
        self._exchange_length = 0
        self._has_just_broadcast = False
        self._wake_at: float | None = None

    def hear(self, data: bytes) -> None:
        """Bytes from the modem, at the time of the last tick."""
        self._heed_gate()
        for packet in self._unframer.feed(data):
            try:
                if packet is None:
                    self._turns.note_noise(self._now)
                    raise Rejected("noise")
                self._turns.note_heard(packet, self._now)
                self._hear_packet(packet)
            except Rejected as rejection:
                self._drops[rejection.cause] += 1
        if self._unframer.is_midway:
            self._turns.note_noise(self._now)
        self._wake_at = self._now

    def take_output(self) -> bytes:
        """Bytes for the modem."""
        output, self._output = self._output, b""
        return output

    def reset(self) -> None:
        """The modem has gone, and every contact with it."""
        self._unframer = Unframer()
        for session in list(self._sessions.by_instance.values()):
            self._end(session)

    def poll(self) -> Event | None:
        """The next event."""
        self._heed_gate()
        return self._sessions.events.popleft() if self._sessions.events else None

    def send(self, addr: Addr, frame: bytes) -> None:
        """Queue one frame, or raise `Busy` while enough wait for their turn."""
        self._heed_gate()
        require_reported(self._sessions.events, addr)
        if len(frame) > MTU:
            raise SendError(f"a frame of {len(frame)} bytes is over the MTU of {MTU}")
        if (session := self._sessions.by_addr.get(addr)) is None:
            raise SendError(f"{addr} is not in contact")
        if not session.has_room:
            raise Busy
        self._sessions.send(session, frame, self._now)
        self._wake_at = min(self._wake_at or 0, self._now + 1)

    def mtu(self) -> int:
        """The largest frame, whatever the modem's packets."""
        return MTU

    def measured_path(self, addr: Addr) -> MeasuredPath | None:
        """Every contact has one."""
        return self._sessions.by_addr.get(addr)

    def fileno(self) -> int:
        """It has none: the modem is its owner's."""
        return -1

    def tick(self, now: int) -> None:
        """Run the timers."""
        if self._wake_at is None:
            self._turns.begin(now)
        self._now = now
        if self._wake_at is None or now >= self._wake_at:
            self._run(has_node_spoken=False)

    def flush(self, now: int) -> None:
        """A reply that waited for the node's frames can go."""
        self._now = now
        self._run(has_node_spoken=True)

    def next_tick(self) -> int | None:
        """The next packet or timeout, or the present while events wait."""
        return self._now if self._sessions.events else ceil(self._wake_at or 0)

    def status(self) -> list[LinkStatus]:
        """One entry, with every contact."""
        live = self._sessions.by_addr.items()
        peers = tuple(PeerStatus(str(addr), path=session.status(self._now)) for addr, session in live)
        return [LinkStatus(self.name, True, None, peers, asdict(self._traffic), dict(self._drops))]

    def close(self) -> None:
        """Say goodbye to as many peers as a duty cycle allows."""
        for session in list(self._sessions.by_instance.values()):
            if self._turns.may_reply(self._now):
                self._write(session.bye())
            self._end(session)

    def _hear_packet(self, packet: bytes) -> None:
        kind, frames_before = packet[0] & KIND, self._traffic.frames_in
        if kind in (RECORD, BYE, BROADCAST):
            if len(packet) < RECORD_BYTES:
                raise Rejected("stranger")
            if len(self._sessions.events) > _MOST_EVENTS:
                raise Rejected("overload")
            self._hear_record(kind, packet)
        elif kind in (packets.HELLO, packets.OPEN, packets.ACCEPT):
            self._hear_greeting(packet)
        else:
            raise Rejected("version")
        if self._traffic.frames_in > frames_before:
            self._traffic.frames_in_bytes += len(packet)
        else:
            self._traffic.control_in += 1
            self._traffic.control_in_bytes += len(packet)

    def _hear_greeting(self, packet: bytes) -> None:
        outcome = self._handshakes.hear(packet, self._now)
        if isinstance(outcome, Speech):
            self._owed, self._exchange_length = (lambda: outcome, self._now), 0
        elif outcome and outcome.who and outcome.who.is_twin:
            self._owed = outcome.bye, self._now  # So that it has proof too.
            raise Rejected("twin")
        elif outcome:
            self._begin(outcome)
            self._owed = lambda: self._bursts(outcome, outcome.call(self._now)), self._now + _NODE_MS

    def _hear_record(self, kind: int, packet: bytes) -> None:
        if (opened := self._open(kind, packet)) is None:
            return
        session, contents = opened
        try:
            if kind == BROADCAST:
                acks, chunk = packets.read_broadcast(contents)
            elif kind == RECORD:
                ack, chunk = packets.read_record(contents)
            elif len(contents) not in (0, packets.ACK_BYTES):
                raise WireError("a Bye holds an ack at most")
        except WireError:
            raise Rejected("version") from None
        if self._sessions.by_instance.get(session.instance) is not session:
            self._go_live(session, len(packet))
        if kind == BYE:
            self._turns.note_reply(session, len(packet), self._now, is_sure=False)
            self._end(session)
            return
        if not session.is_leaf:
            self._turns.note_near(session.instance, self._now)
        try:
            if kind == BROADCAST:
                items = self._broadcast.hear(session, packet[0], acks, chunk)
            else:
                items = session.hear(packet, ack, chunk, self._now)
            self._sessions.deliver(session, items, overheard=kind == BROADCAST)
        except WireError:
            self._end(session)
            raise Rejected("version") from None
        if kind == RECORD and packet[0] & OVER:
            self._owed = lambda: self._reply(session), self._now + _NODE_MS

    def _open(self, kind: int, packet: bytes) -> tuple[Session, bytes] | None:
        """The kind picks the keys, or any listener could make a Record in the name of a broadcaster."""
        if kind == BROADCAST:
            keys = [(session, listener.opener) for session, listener in self._broadcast.listeners.items()]
        else:
            waiting = (accepted.session for accepted in self._handshakes.accepted.values())
            keys = [(session, session.opener) for session in (*self._sessions.by_instance.values(), *waiting)]
        labelled = [(session, key) for session, key in keys if key and key.label == packet[LABEL]]
        for session, key in labelled:
            if (contents := key.open(packet)) is not None:
                return session, contents
        if labelled:
            raise Rejected("altered")
        return None

    def _go_live(self, session: Session, size: int) -> None:
        accepted = self._handshakes.accepted.pop(session.instance)
        self._turns.note_reply(accepted, size, self._now, is_sure=self._turns.overdue_at is not None)
        if who := session.who:
            who.note_alive(accepted.since)
            if who.is_twin:
                raise Rejected("twin")
        self._begin(session)

    def _begin(self, session: Session) -> None:
        for old in self._sessions.displaced_by(session):
            self._end(old)
        self._handshakes.settle(session)
        self._sessions.begin(session)

    def _end(self, session: Session) -> None:
        self._sessions.end(session)
        self._turns.note_gone(session.instance)
        self._owed = None
        if self._bursting is session:
            self._bursting = None
        if not session.is_leaf:
            self._handshakes.hasten(self._now)

    def _heed_gate(self) -> None:
        if self._gate is None or self._gate.changes == self._gate_changes:
            return
        self._gate_changes, objection = self._gate.changes, self._handshakes.exchange.objection
        self._handshakes.drop_refused()
        for session in list(self._sessions.by_instance.values()):
            if cause := objection(session.who):
                self._drops[cause] += 1
                self._end(session)
        if any(map(objection, self._broadcast.holders.values())):
            self._broadcast.rekey()
            self._wake_at = self._now

    def _reply(self, session: Session) -> Speech:
        is_alone = self._turns.others <= 1 and len(self._sessions.by_instance) == 1
        has_time = self._exchange_length < _LONGEST_EXCHANGE * (2 if session.is_leaf or is_alone else 1)
        speech = session.begin(
            self._now, may_go_on=has_time and self._turns.may_reply(self._now, at_length=True)
        )
        return self._bursts(session, speech)

    def _bursts(self, session: Session, speech: Speech) -> Speech:
        self._bursting = session if speech.packet[0] & MORE else None
        return speech

    def _run(self, *, has_node_spoken: bool) -> None:
        self._heed_gate()
        now, turns = self._now, self._turns
        if (overdue_at := turns.overdue_at) is not None and now >= overdue_at:
            turns.give_up(now)
        live = self._sessions.by_instance.values()
        for session in {*(one for one in live if one.ends_at <= now), *self._broadcast.stuck()}:
            self._end(session)
        speak_at = self._speak(has_node_spoken)
        timers = (speak_at, turns.overdue_at or speak_at, *(session.ends_at for session in live))
        self._wake_at = max(min(timers), now if speak_at <= now else now + 1)

    def _speak(self, has_node_spoken: bool) -> float:
        """Write a packet if one is due. Returns when to look again: at once if so, as the node has room."""
        now, turns = self._now, self._turns
        if self._owed:
            reply, wait_until = self._owed
            if now < wait_until and (self._sessions.events or not has_node_spoken):
                return wait_until
            self._owed = self._bursting = None
            if turns.may_reply(now):
                self._write(reply())
            return now
        if bursting := self._bursting:
            if now < turns.follow_at:
                return turns.follow_at
            self._write(speech := bursting.go_on(now))
            self._bursting = bursting if speech.packet[0] & MORE else None
            return now
        return self._call()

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
            self._write(speech)
            self._bursting = (
                caller if speech.packet[0] & MORE and not isinstance(caller, Handshakes) else None
            )
        return now

    def _write(self, speech: Speech) -> None:
        self._output += b"".join(framed(speech.packet, self._turns.airtime.segment_bytes))
        self._turns.note_sent(speech, self._now)
        self._exchange_length += 1
        if speech.has_frames:
            self._traffic.frames_out_bytes += len(speech.packet)
        else:
            self._traffic.control_out += 1
            self._traffic.control_out_bytes += len(speech.packet)
