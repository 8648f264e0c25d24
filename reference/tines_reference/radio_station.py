"""A node on the radio: the rules for greetings, and which key opens which record.

It has no clock. `hear` gives what a packet leads to, greetings in reply included. The caller says when to
send anything else and which chunk goes in it, so resends, acks taken and giving up are the caller's too.
It refuses a twin at once, without proving it. Where the page leaves a choice, it does the least:
it never says `alone` nor acts on it, puts off no Open, and does not repeat its Open when two cross.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from . import noise
from .introduction import Introduction, judge, read_introduction
from .radio_session import Event, Session
from .radio_stream import ID_ITEM, cut, key_item
from .radio_wire import (
    ACCEPT,
    BROADCAST,
    BROADCASTS,
    BYE,
    HELLO,
    LEAF,
    NAMED,
    OPEN,
    OVER,
    SHORTEST_RECORD,
    Chunk,
    Contents,
    Dropped,
    Greeting,
    Key,
    begin_handshake,
    drop_if,
    keys_of,
    kind_of,
    read_contents,
    read_greeting,
)
from .records import Record
from .roster import Upgrade
from .rules import Malformed
from .signatures import id_of


class Opened(NamedTuple):
    """An Open that awaits its Accept."""

    greeting: Greeting
    handshake: noise.Handshake
    ephemeral: bytes
    is_to_leaf: bool


class Accepted(NamedTuple):
    """An Accept that awaits the first record."""

    message: bytes
    reply: bytes
    session: Session


class Station:
    """`link_key` is private, and empty for a node without keys. `flags` are bits 1 and 2 of its greetings."""

    def __init__(
        self,
        fleet_key: bytes,
        me: Introduction,
        link_key: bytes,
        upgrade: Upgrade,
        flags: int,
        random: Callable[[int], bytes],
    ) -> None:
        self.fleet_key, self.me, self.link_key, self.upgrade = fleet_key, me, link_key, upgrade
        self.flags, self.random = flags, random
        self.instance = int.from_bytes(random(4), "little")
        self.nonces: list[int] = []
        self.opened: dict[int, Opened] = {}
        self.accepted: list[Accepted] = []
        self.sessions: dict[int, Session] = {}
        self.broadcast_key = Key(random(32), random(2))
        self.broadcast_chunks: list[bytes] = []
        self.had_key: list[Session] = []

    # What the caller may send.

    def hello(self) -> bytes:
        """A new Hello."""
        self.nonces.append(int.from_bytes(self.random(4), "little"))
        flags = self.flags + NAMED * bool(self.link_key)
        return Greeting(HELLO, flags, self.instance, 0, self.nonces[-1]).encode(self.fleet_key)

    def record(self, to: int, first: int, number: int | None, held: int) -> bytes:
        """A Record, with the chunk of this number if any; or a Bye, which ends the session."""
        session = self.sessions.pop(to) if kind_of(bytes([first])) == BYE else self.sessions[to]
        chunk = None if number is None else Chunk(number % 256, held, session.chunks[number])
        return session.sending.seal(first, Contents([session.inlet.ack()], chunk).encode(first))

    def broadcast(self, first: int, number: int | None, held: int) -> bytes:
        """A Broadcast, which acks every other."""
        acks = [it.broadcast.ack(it.broadcast_key.label) for it in self.sessions.values() if it.broadcast_key]
        chunk = None if number is None else Chunk(number % 256, held, self.broadcast_chunks[number])
        return self.broadcast_key.seal(first, Contents(acks, chunk).encode(BROADCAST))

    # What it hears.

    def hear(self, packet: bytes) -> list[Event]:
        """Everything that this packet leads to."""
        events: list[Event] = []
        try:
            kind = kind_of(packet)
            events += self.hear_greeting(kind, packet) if kind <= ACCEPT else self.hear_record(kind, packet)
        except Dropped as cause:
            events.append(("dropped", *cause.args))
        return events + self.review()

    def hear_greeting(self, kind: int, packet: bytes) -> Iterator[Event]:
        """The table of causes, and then the rule for its kind."""
        greeting = read_greeting(self.fleet_key, packet)
        drop_if(greeting.sender == self.instance, "echo")
        if kind != HELLO and greeting.to != self.instance:
            if kind == ACCEPT and greeting.sender in self.opened and self.opened[greeting.sender].is_to_leaf:
                del self.opened[greeting.sender]
            return
        drop_if(not greeting.flags & NAMED and self.upgrade.has_ended(), "anonymous")
        drop_if(kind != HELLO and greeting.flags & NAMED and not self.link_key, "version")
        try:
            yield from {HELLO: self.on_hello, OPEN: self.on_open, ACCEPT: self.on_accept}[kind](greeting)
        except Malformed:
            raise Dropped("stale") from None

    def on_hello(self, hello: Greeting) -> Iterator[Event]:
        """Rule 2."""
        is_leaf = bool(hello.flags & LEAF)
        if (
            self.flags & LEAF
            or hello.sender in self.opened
            or (hello.sender in self.sessions and not is_leaf)
        ):
            return
        named, ephemeral = hello.flags & NAMED * bool(self.link_key), self.random(32)
        handshake = begin_handshake(self.fleet_key, named, self.instance, hello.sender)
        handshake, message = handshake.write(ephemeral, self.link_key, self.me.encode() * named)
        greeting = Greeting(
            OPEN + OVER, self.flags + named, self.instance, hello.sender, hello.nonce, 0, message
        )
        self.opened[hello.sender] = Opened(greeting, handshake, ephemeral, is_leaf)
        yield "sent", greeting.encode(self.fleet_key)

    def on_open(self, open: Greeting) -> Iterator[Event]:
        """Rule 3."""
        drop_if(open.nonce not in self.nonces[-4:], "stale")
        named = open.flags & NAMED
        handshake = begin_handshake(self.fleet_key, named, open.sender, self.instance)
        handshake, payload = handshake.read(open.body, {})
        proof = self.admit(payload, handshake.s[0]) if named else None
        if (self.flags & LEAF and self.sessions) or (
            open.sender in self.opened and self.instance < open.sender
        ):
            return
        if not any(it.message == open.body for it in self.accepted):
            handshake, reply = handshake.write(self.random(32), self.link_key, self.me.encode() * named)
            theirs, ours = keys_of(handshake)
            self.accepted.append(Accepted(open.body, reply, self.session(open, ours, theirs, proof)))
        self.opened.pop(open.sender, None)
        reply = next(it.reply for it in self.accepted if it.message == open.body)
        fields = self.flags + named, self.instance, open.sender, open.nonce, open.attempt
        yield "sent", Greeting(ACCEPT + OVER, *fields, reply).encode(self.fleet_key)

    def on_accept(self, accept: Greeting) -> Iterator[Event]:
        """Rule 4, at the initiator."""
        drop_if(accept.sender not in self.opened, "stale")
        open, handshake, ephemeral, _ = self.opened[accept.sender]
        drop_if(accept.nonce != open.nonce or (accept.flags ^ open.flags) & NAMED, "stale")
        handshake, payload = handshake.read(accept.body, noise.by_public_key(ephemeral, self.link_key))
        proof = self.admit(payload, handshake.s[1]) if accept.flags & NAMED else None
        yield from self.go_live(self.session(accept, *keys_of(handshake), proof))

    def admit(self, payload: bytes, link_key: bytes) -> tuple[bytes, bytes]:
        """Judge an introduction, and keep the record that it brings."""
        cause, roster = judge(self.upgrade.roster, self.me, payload, link_key)
        self.upgrade = self.upgrade._replace(roster=roster)
        drop_if(cause, cause or "")
        return payload, link_key

    def session(
        self, their: Greeting, sending: Key, receiving: Key, proof: tuple[bytes, bytes] | None
    ) -> Session:
        """One that is not yet live."""
        peer = self.id_of(read_introduction(proof[0])) if proof else None
        listens = bool(their.flags & self.flags & BROADCASTS)
        return Session(their.sender, sending, receiving, listens, proof, peer)

    def id_of(self, member: Introduction) -> bytes:
        """A member's id."""
        return id_of(self.upgrade.roster.fleet.id, member.name)

    def go_live(self, new: Session) -> Iterator[Event]:
        """Rules 4 and 5."""

        def gives_way(old: Session) -> bool:
            return old.instance == new.instance or bool(old.proof and old.peer == new.peer)

        for old in list(filter(gives_way, self.sessions.values())):
            yield self.end(old)
        self.accepted = [it for it in self.accepted if not (gives_way(it.session) or self.flags & LEAF)]
        self.opened.pop(new.instance, None)
        self.sessions[new.instance] = new
        if not new.proof:
            new.chunks += cut([bytes([ID_ITEM]) + self.id_of(self.me)], 64)
        self.give_key(new)
        yield "contact", new.instance, new.peer

    def end(self, session: Session) -> Event:
        """The peer's broadcast key goes with the session."""
        del self.sessions[session.instance]
        return "lost", session.instance

    def hear_record(self, kind: int, packet: bytes) -> Iterator[Event]:
        """A Record, a Bye or a Broadcast."""
        drop_if(len(packet) < SHORTEST_RECORD, "stranger")
        sessions = [*self.sessions.values(), *(it.session for it in self.accepted)]
        keys = [(it, key) for it in sessions if (key := it.key_for(kind)) and key.label == packet[1:3]]
        for session, key in keys:
            if (plaintext := key.open(packet)) is not None:
                yield from self.on_record(session, kind, read_contents(kind, plaintext).chunk)
                return
        drop_if(keys, "altered")

    def on_record(self, session: Session, kind: int, chunk: Chunk | None) -> Iterator[Event]:
        """One that has opened."""
        if session not in self.sessions.values():
            yield from self.go_live(session)
        try:
            if chunk:
                yield from session.overhear(chunk) if kind == BROADCAST else session.take(chunk)
        except Malformed:
            yield self.end(session)
        if kind == BYE:
            yield self.end(session)

    # Who may listen.

    def learn(self, record: Record) -> list[Event]:
        """The roster gains a record."""
        roster = self.upgrade.roster
        self.upgrade = self.upgrade._replace(roster=roster._replace(records=roster.records | {record}))
        return self.review()

    def refuses(self, session: Session) -> bool:
        """Whether its handshake would now be refused."""
        if session.proof is None:
            return self.upgrade.has_ended()
        return judge(self.upgrade.roster, self.me, *session.proof)[0] is not None

    def review(self) -> list[Event]:
        """End what would now be refused, and draw a new broadcast key if that is due."""
        events = [self.end(it) for it in list(self.sessions.values()) if self.refuses(it)]
        self.accepted = [it for it in self.accepted if not self.refuses(it.session)]
        labels = [it.broadcast_key.label for it in self.sessions.values() if it.broadcast_key]
        if any(map(self.refuses, self.had_key)) or self.broadcast_key.label in labels:
            self.broadcast_key, self.had_key = Key(self.random(32), self.random(2)), []
            for session in self.sessions.values():
                self.give_key(session)
        return events

    def give_key(self, session: Session) -> None:
        """Queue it, as a chunk of its own. The listener begins after all that is queued for broadcast."""
        if session.listens:
            session.chunks += cut([key_item(self.broadcast_key, len(self.broadcast_chunks))], 64)
            self.had_key.append(session)
