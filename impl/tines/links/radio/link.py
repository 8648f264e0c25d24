"""The radio as a `Link`. It does no I/O, so the same inputs give the same bytes.

It hands each packet that it hears to a handshake, a session or a broadcast, and ends the sessions that must
end. `Speaker` says what goes out.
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
from tines.links.radio.line import Unframer
from tines.links.radio.options import Air
from tines.links.radio.packets import BROADCAST, BYE, KIND, LABEL, OVER, RECORD, RECORD_BYTES
from tines.links.radio.session import MTU, Session
from tines.links.radio.sessions import Sessions
from tines.links.radio.speaker import Speaker
from tines.links.radio.turns import Turns
from tines.links.sealed.envelope import Rejected
from tines.links.sealed.gate import Gate

_USUAL_DROPS = "noise", "altered", "stranger", "version"  # Any of these can be what a collision left.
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
        self._unframer = Unframer()
        instance = int.from_bytes(entropy(4), "little") or 1
        self._turns = turns = Turns(instance, air, entropy)
        self._broadcast = Broadcast(instance, turns, entropy, lambda: self._now)
        self._sessions = Sessions(name, self._broadcast, self._traffic)
        self._handshakes = Handshakes(instance, fleet_key, gate, turns, entropy, self._sessions.by_instance)
        self._speaker = Speaker(turns, self._handshakes, self._sessions, self._broadcast, self._traffic)
        self._wake_at, self._has_begun = 0.0, False

    def hear(self, data: bytes) -> None:
        """Bytes from the modem, at the time of the last tick."""
        for packet in self._unframer.feed(data):
            self._heed_gate()  # The last packet may have brought a record.
            try:
                if packet is None:
                    self._turns.note_noise(self._now)
                    raise Rejected("noise")
                self._turns.note_heard(packet, self._now, is_vouched=self._handshakes.vouches_for(packet))
                self._hear_packet(packet)
            except Rejected as rejection:
                self._drops[rejection.cause] += 1
        if self._unframer.is_midway:
            self._turns.note_noise(self._now)
        self._wake_at = self._now

    def take_output(self) -> bytes:
        """Bytes for the modem."""
        return self._speaker.take_output()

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
        self._wake_at = min(self._wake_at, self._now + 1)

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
        self._set_time(now)
        if now >= self._wake_at:
            self._run(has_node_spoken=False)

    def flush(self, now: int) -> None:
        """A reply that waited for the node's frames can go."""
        self._set_time(now)
        self._run(has_node_spoken=True)

    def next_tick(self) -> int | None:
        """The next packet or timeout, or the present while events wait."""
        return self._now if self._sessions.events else ceil(self._wake_at)

    def status(self) -> list[LinkStatus]:
        """One entry, with every contact."""
        live = self._sessions.by_addr.items()
        peers = tuple(PeerStatus(str(addr), path=session.status(self._now)) for addr, session in live)
        return [
            LinkStatus(self.name, True, None, peers, asdict(self._traffic), dict(self._drops), _USUAL_DROPS)
        ]

    def close(self) -> None:
        """Say goodbye to as many peers as a duty cycle allows."""
        for session in list(self._sessions.by_instance.values()):
            self._speaker.say_bye(session, self._now)
            self._end(session)

    def _set_time(self, now: int) -> None:
        if not self._has_begun:
            self._turns.begin(now)
        self._now, self._has_begun = now, True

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
        if callable(outcome):
            self._speaker.owe_greeting(outcome, self._now)
        elif outcome and outcome.who and outcome.who.is_twin:
            self._speaker.owe_greeting(outcome.bye, self._now)  # So that it has proof too.
            raise Rejected("twin")
        elif outcome:
            self._begin(outcome)
            self._speaker.owe_first_record(outcome, self._now)

    def _hear_record(self, kind: int, packet: bytes) -> None:
        if (opened := self._open(kind, packet)) is None:
            return
        session, contents = opened
        try:
            if kind == BROADCAST:
                acks, chunk = packets.read_broadcast(contents)
            elif kind == RECORD:
                ack, chunk = packets.read_record(contents)
            else:
                packets.read_bye(contents)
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
            self._speaker.owe_reply(session, self._now)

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
        self._speaker.forget(session)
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

    def _run(self, *, has_node_spoken: bool) -> None:
        self._heed_gate()
        now, turns = self._now, self._turns
        if (overdue_at := turns.overdue_at) is not None and now >= overdue_at:
            turns.give_up(now)
        live, stuck = self._sessions.by_instance.values(), self._broadcast.stuck()
        for session in [one for one in live if one.ends_at <= now or one in stuck]:
            self._end(session)
        speak_at = self._speaker.speak(now, has_node_spoken=has_node_spoken)
        timers = (speak_at, turns.overdue_at or speak_at, *(session.ends_at for session in live))
        self._wake_at = max(min(timers), now if speak_at <= now else now + 1)
