"""The sessions of a sealed link, without I/O or a clock. docs/sealed.md gives the rules."""

import os
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

from tines.core.transport import Addr, Contact, Event, Lost, Received, SendError
from tines.links import noise
from tines.links.base import REMIND_MS, PeerStatus, Traffic, earliest, require_reported
from tines.links.calls import RETRY_MS, Call, Calls, Place
from tines.links.envelope import (
    ACCEPT,
    ALIVE,
    ANSWER,
    BEACON,
    BYE,
    FRAME,
    KNOCK,
    LABEL,
    NOTE_BYTES,
    OPEN,
    OVERHEAD,
    PING,
    RECORD_KINDS,
    VERSION,
    Cipher,
    FleetKeys,
    Greeting,
    Rejected,
    prologue,
)
from tines.links.greeter import FRESH_MS, Greeter

REDIRECT_MS = 1000
ALIVE_MS = 2200  # Just above the node's summary period, so that its frames usually stand in.
QUIET_MS = 3000
DOUBT_MS = 4500
LOST_MS = 10_000
MAX_PEERS = 512
MAX_PROBES = 64

_NO_NOTE = bytes(NOTE_BYTES)


@dataclass(slots=True)
class _Session(Generic[Place]):
    instance: int
    place: Place
    cipher: Cipher
    heard_at: int
    addr: str = ""  # Empty until it is live.
    sent_at: int = 0
    ping_at: int = 0
    remind_at: int = 0
    elsewhere: Place | None = None  # Where its latest record came from, if that was not `place`.
    handshake: tuple[bytes, bytes] = (b"", b"")  # What we accepted and replied, should the reply be lost.


@dataclass(slots=True)
class _Opening(Generic[Place]):
    initiator: noise.Initiator
    place: Place
    answer: Greeting
    answered_at: int
    retry_at: int = 0


@dataclass(slots=True)
class _Peer(Generic[Place]):
    """One instance that has shown itself to be running now."""

    greeted_at: int = 0
    handshake_stamp: int = 0
    opening: _Opening[Place] | None = None
    accepted: _Session[Place] | None = None
    live: _Session[Place] | None = None


class Sealer(Generic[Place]):
    """Turns a medium that anyone can read and write into contacts with members of the fleet.

    `transmit` puts a packet on the medium or raises `SendError`, and `name` gives the address by which the
    node knows a place. Time is what `tick` last said. What happens is appended to `events`.
    """

    def __init__(
        self,
        fleet_key: bytes,
        transmit: Callable[[Place, bytes], None],
        name: Callable[[Place], str] = str,
        entropy: Callable[[int], bytes] = os.urandom,
    ) -> None:
        self.fleet = FleetKeys(fleet_key)
        self.events: deque[Event] = deque()
        self.traffic = Traffic()
        self.drops: Counter[str] = Counter()
        self._transmit, self._name, self._entropy = transmit, name, entropy
        self._peers: dict[int, _Peer[Place]] = {}
        self._by_label: dict[bytes, _Session[Place]] = {}
        self._by_addr: dict[Addr, _Session[Place]] = {}
        self._calls: Calls[Place] = Calls(
            lambda place, note: self._greet(place, KNOCK, note), self._trusted_place
        )
        self._probed: set[bytes] = set()
        self._greeter = Greeter(self.fleet, entropy(16), self._peers)
        self._now = self._probed_at = 0
        self._due: int | None = None

    def call(self, title: str, places: Sequence[Place]) -> None:
        """Keep in contact with whoever is at any of `places`. A known `title` just changes its places."""
        call = self._calls.by_title.setdefault(title, Call(self._entropy(NOTE_BYTES), places))
        call.places, call.knock_at, self._due = places, self._now, self._now

    def hang_up(self, place: Place) -> None:
        """The medium has lost `place`: end its contact and the calls to it."""
        calls = self._calls.by_title.items()
        self._calls.by_title = {title: call for title, call in calls if place not in call.places}
        for peer in self._peers.values():
            if peer.opening and peer.opening.place == place:
                peer.opening = None
            for session in (peer.accepted, peer.live):
                if session and session.place == place:
                    self._end(session)

    def reaches(self, title: str) -> bool:
        """Whether the call of this title has a session that is in no doubt."""
        call = self._calls.by_title.get(title)
        return call is not None and self._trusted(call.instance)

    def in_contact(self, addr: Addr) -> bool:
        """Whether a session is live at this address."""
        return addr in self._by_addr

    def beacon(self, place: Place) -> SendError | None:
        """Invite answers from members at a broadcast `place`. Returns the error if it did not go."""
        return self._greet(place, BEACON, _NO_NOTE)

    def send(self, addr: Addr, frame: bytes) -> None:
        """Seal and transmit a frame, or raise `SendError`."""
        if self.events:
            require_reported(self.events, addr)
        session = self._by_addr.get(addr)
        if session is None:
            raise SendError(f"not in contact with {addr}")
        self._transmit(session.place, session.cipher.seal(FRAME, frame))
        session.sent_at = self._now
        self.traffic.frames_out += 1
        self.traffic.frames_out_bytes += len(frame) + OVERHEAD

    def receive(self, place: Place, packet: bytes) -> None:
        """Take in any bytes from anywhere. Never raises."""
        try:
            if len(packet) >= OVERHEAD and packet[0] == VERSION and packet[1] in RECORD_KINDS:
                self._on_record(place, packet)
            else:
                self._on_greeting(place, packet)
        except Rejected as rejected:
            self.drops[rejected.cause] += 1
            self._calls.on_drop(place, rejected.cause)
        if self._due == self._now:
            self.tick(self._now)  # The next step of a handshake goes out at once.

    def tick(self, now: int) -> None:
        """Set the time and run the timers."""
        self._now = now = max(now, self._now)
        if self._due is not None and self._due <= now:
            times = [self._tend_peer(instance, peer) for instance, peer in list(self._peers.items())]
            self._due = earliest([*times, *self._calls.tend(now)])

    def next_tick(self) -> int | None:
        """When `tick` next has work, or the present while `events` wait."""
        return self._now if self.events else self._due

    def peers(self) -> list[PeerStatus]:
        """Every contact, then every call that has none."""
        statuses = [PeerStatus(session.addr) for session in self._by_addr.values()]
        calls = self._calls.by_title.items()
        return statuses + [
            PeerStatus(title, call.problem) for title, call in calls if not self._live(call.instance)
        ]

    def close(self) -> None:
        """Tell every peer that we are going."""
        for session in list(self._by_addr.values()):
            self._signal(session, BYE)
            self._end(session)

    def _on_record(self, place: Place, packet: bytes) -> None:
        session = self._by_label.get(packet[LABEL])
        if session is None:
            if packet[LABEL] != self.fleet.label(packet[LABEL]):
                raise Rejected("stranger")
            self._probe(place, packet[LABEL])
            raise Rejected("stale")
        frame = session.cipher.open(packet)
        now, kind = self._now, packet[1]
        if not session.addr:
            self._begin(session)
        session.heard_at, session.ping_at = now, now + QUIET_MS
        if place == session.place:
            session.elsewhere = None
        else:
            session.elsewhere = place
            self._probe(place, session.cipher.label)
        if kind == FRAME:
            session.remind_at = now + REMIND_MS
            self.traffic.frames_in += 1
            self.traffic.frames_in_bytes += len(packet)
            self.events.append(Received(session.addr, frame))
            return
        self.traffic.control_in += 1
        self.traffic.control_in_bytes += len(packet)
        if kind == PING:
            self._signal(session, ALIVE)
        if kind == BYE:
            self._end(session)
        elif now >= session.remind_at:
            session.remind_at = now + REMIND_MS
            self.events.append(Contact(session.addr))

    def _on_greeting(self, place: Place, packet: bytes) -> None:
        greeting = self.fleet.read(packet)
        if greeting.sender == self._greeter.instance:
            if greeting.kind == BEACON:
                return  # Multicast loops back, so that services on one machine find each other.
            raise Rejected("echo")
        self._greeter.admit(greeting, self._now)
        if greeting.kind in (BEACON, KNOCK):
            if greeting.kind == KNOCK or not self._trusted(greeting.sender):
                self._greet(place, ANSWER, greeting.body, greeting)
        else:
            if greeting.sender not in self._peers and len(self._peers) >= MAX_PEERS:
                raise Rejected("overload")
            peer = self._peers.setdefault(greeting.sender, _Peer())
            peer.greeted_at = self._due = self._now
            if greeting.kind == ANSWER:
                self._on_answer(place, peer, greeting)
            else:
                self._on_handshake(place, peer, greeting)
        self.traffic.control_in += 1
        self.traffic.control_in_bytes += len(packet)

    def _on_answer(self, place: Place, peer: _Peer[Place], answer: Greeting) -> None:
        self._calls.on_answer(answer.body, answer.sender)
        live = peer.live
        if live and (place == live.place or (self._trusted(answer.sender) and place != live.elsewhere)):
            return
        if peer.opening:
            # Keep the ephemeral key: on a slow path its reply may still be on the way.
            if self._now >= peer.opening.answered_at + REDIRECT_MS:
                peer.opening = _Opening(peer.opening.initiator, place, answer, self._now)
        elif not peer.accepted:
            context = prologue(self._greeter.instance, answer.sender)
            initiator = noise.Initiator(self.fleet.psk, context, self._entropy(noise.KEY_BYTES))
            peer.opening = _Opening(initiator, place, answer, self._now)

    def _on_handshake(self, place: Place, peer: _Peer[Place], greeting: Greeting) -> None:
        if greeting.stamp < peer.handshake_stamp:
            raise Rejected("stale")
        try:
            if greeting.kind == OPEN:
                self._on_open(place, peer, greeting)
            else:
                self._on_accept(peer, greeting)
        except noise.HandshakeError:
            raise Rejected("stale") from None
        peer.handshake_stamp = greeting.stamp

    def _on_open(self, place: Place, peer: _Peer[Place], greeting: Greeting) -> None:
        if peer.opening and self._greeter.instance < greeting.sender:
            return  # Both opened at once, and the lower instance's handshake is the one to finish.
        if peer.live and peer.live.handshake[0] == greeting.body:
            return  # A resend that was overtaken.
        session = peer.accepted
        if session is None or session.handshake[0] != greeting.body:
            context = prologue(greeting.sender, self._greeter.instance)
            reply, keys = noise.respond(
                self.fleet.psk, context, self._entropy(noise.KEY_BYTES), greeting.body
            )
            session = self._new_session(greeting.sender, place, keys)
            session.handshake = greeting.body, reply
            if peer.accepted:
                self._end(peer.accepted)
        session.place, session.heard_at = place, self._now
        peer.opening, peer.accepted = None, session
        self._greet(place, ACCEPT, session.handshake[1], greeting)

    def _on_accept(self, peer: _Peer[Place], greeting: Greeting) -> None:
        if peer.opening is None:
            raise Rejected("stale")
        keys = peer.opening.initiator.finish(greeting.body)
        session = self._new_session(greeting.sender, peer.opening.place, keys)
        peer.opening = None
        self._begin(session)  # It pings at once, and until the responder shows that it has begun too.

    def _new_session(self, instance: int, place: Place, keys: noise.Keys) -> _Session[Place]:
        session = _Session(instance, place, Cipher(keys, self.fleet), self._now)
        if self._by_label.setdefault(session.cipher.label, session) is not session:
            raise Rejected("overload")
        return session

    def _begin(self, session: _Session[Place]) -> None:
        """Make a session live, in place of any other with its instance or at its address."""
        peer, addr = self._peers[session.instance], self._name(session.place)
        if peer.live:
            self._end(peer.live)
        if addr in self._by_addr:
            self._end(self._by_addr[addr])
        peer.accepted, peer.live, self._by_addr[addr] = None, session, session
        session.addr, session.sent_at, session.remind_at = addr, self._now, self._now + REMIND_MS
        self.events.append(Contact(addr))
        self._due = self._now

    def _end(self, session: _Session[Place]) -> None:
        peer = self._peers[session.instance]
        del self._by_label[session.cipher.label]
        if session is peer.live:
            del self._by_addr[session.addr]
            peer.live, self._due = None, self._now
            self.events.append(Lost(session.addr))
        else:
            peer.accepted = None

    def _live(self, instance: int) -> _Session[Place] | None:
        peer = self._peers.get(instance)
        return peer.live if peer else None

    def _trusted_place(self, instance: int) -> Place | None:
        live = self._live(instance)
        return live.place if live and self._now < live.heard_at + DOUBT_MS else None

    def _trusted(self, instance: int) -> bool:
        return self._trusted_place(instance) is not None

    def _tend_peer(self, instance: int, peer: _Peer[Place]) -> int | None:
        now, times = self._now, []
        if peer.opening and now >= peer.opening.answered_at + FRESH_MS:
            peer.opening = None
        if peer.accepted and now >= peer.accepted.heard_at + FRESH_MS:
            self._end(peer.accepted)
        if peer.live and now >= peer.live.heard_at + LOST_MS:
            self._end(peer.live)
        if opening := peer.opening:
            if now >= opening.retry_at:
                opening.retry_at = now + RETRY_MS
                self._greet(opening.place, OPEN, opening.initiator.message, opening.answer)
            times.append(opening.retry_at)
        if peer.accepted:
            times.append(peer.accepted.heard_at + FRESH_MS)
        if live := peer.live:
            if now >= live.ping_at:
                live.ping_at = now + RETRY_MS
                self._signal(live, PING)
            elif now >= live.sent_at + ALIVE_MS:
                self._signal(live, ALIVE)
            times += live.ping_at, live.sent_at + ALIVE_MS
        if not times:
            if now <= peer.greeted_at + FRESH_MS:
                return peer.greeted_at + FRESH_MS + 1
            del self._peers[instance]
        return earliest(times)

    def _probe(self, place: Place, label: bytes) -> None:
        """Knock where a member's record came from unexpectedly: one of us has restarted or moved."""
        if self._now >= self._probed_at + RETRY_MS // 2:
            self._probed_at = self._now
            self._probed.clear()
        if label not in self._probed and len(self._probed) < MAX_PROBES:
            self._probed.add(label)
            self._greet(place, KNOCK, _NO_NOTE)

    def _greet(
        self, place: Place, kind: int, body: bytes, answering: Greeting | None = None
    ) -> SendError | None:
        return self._control(place, self._greeter.write(kind, body, self._now, answering))

    def _signal(self, session: _Session[Place], kind: int) -> None:
        session.sent_at = self._now
        self._control(session.place, session.cipher.seal(kind))

    def _control(self, place: Place, packet: bytes) -> SendError | None:
        """Send a packet of our own. A timer repeats each, so an error is only returned."""
        try:
            self._transmit(place, packet)
        except SendError as error:
            return error
        self.traffic.control_out += 1
        self.traffic.control_out_bytes += len(packet)
        return None
