"""The node: its calls, and the five steps of a poll."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from hashlib import blake2s
from typing import NamedTuple, Protocol

from . import rules, wire
from .contact import Contact, Entry, Limits, Partial
from .rules import MAX, Malformed, State
from .store import FlushFailed, Full, Mail, Store, newest
from .wire import Ack, Dest, Frag, Observation, Summary, VersionMismatch

Proposal = tuple[bytes, Callable[[], None]]
"""A frame, and what to do once it has gone."""


class Transport(Protocol):
    """Moves datagrams."""

    def poll(self) -> tuple[str, Hashable, bytes] | None:
        """The next event: "contact", "lost" or "recv", the address, and the frame if there is one."""

    def send(self, addr: Hashable, frame: bytes) -> bool:
        """False for Busy. Any other failure looks like loss."""

    def mtu_for(self, addr: Hashable) -> int:
        """The largest frame that this address takes."""


class Arrival(NamedTuple):
    """An observation that came in this poll, and waits for the flush."""

    id: bytes
    contact: Contact
    new: bool


class Node:
    """A node that speaks tags 0 to 3. Events are tuples, spelled as in tests/traces/README.md."""

    def __init__(
        self,
        id: bytes,
        first_seq: int,
        store: Store,
        transport: Transport,
        limits: Limits,
        epidemic: bool = False,
        salt: int | None = None,
    ) -> None:
        self.id, self.next_seq, self.store, self.transport = id, first_seq, store, transport
        self.limits, self.epidemic = limits, epidemic
        self.salt = (first_seq ^ first_seq >> 32) % 2**32 if salt is None else salt
        self.now = self.relay_from = 0
        self.contacts: dict[Hashable, Contact] = {}  # in order of opening
        self.rotation: list[Contact] = []
        self.waiting: dict[Hashable, int] = {}  # to its silence
        self.reported: dict[Hashable, int] = {}  # to the time of the last report
        self.events: list[tuple[object, ...]] = []
        self.arrivals: list[Arrival] = []

    # Calls

    def advance(self, now: int) -> None:
        """What every call does first."""
        self.now = max(self.now, now)
        for id in self.store.purge(self.id, self.limits.stub_grace_ms, self.now):
            self._raise("expired", id)
        self._drop_dead_entries()

    def observe(self, topic: bytes, payload: bytes, now: int) -> bytes:
        """Make a fact."""
        id = self._make(topic, payload, None, now)
        for contact in self.rotation:
            self._announce(contact, id)
        return id

    def observe_to(self, to: bytes, topic: bytes, payload: bytes, lifetime_ms: int, now: int) -> bytes:
        """Make mail, durably."""
        id = self._make(topic, payload, Dest(to, lifetime_ms), now)
        if not self._flush():
            self.store.records.pop(id, None)
            raise FlushFailed
        return id

    def done(self, id: bytes, now: int) -> None:
        """Close mail, durably."""
        self.advance(now)
        if isinstance(mail := self.store.records.get(id), Mail):
            self.store.move(mail, State.CLOSED)
            self._drop_dead_entries()
            if not self._flush():
                raise FlushFailed

    def inbox(self, now: int) -> list[Observation]:
        """Mail for this node that is neither done nor expired."""
        self.advance(now)
        return self.store.bodies(self.store.mail(State.INBOX), self.now)

    def belief(self, prefix: bytes, self_first: bool, now: int) -> Observation | None:
        """The newest under a topic prefix; with `self_first`, this node's own if it has any."""
        known = self.inbox(now) + self.store.bodies(self.store.facts(), self.now)
        known = [o for o in known if o.topic.startswith(prefix)]
        deleted = {
            topic
            for topic in {o.topic for o in known}
            if newest([o for o in known if o.topic == topic])[0].is_tombstone
        }
        known = [o for o in known if o.topic not in deleted]
        own = [o for o in known if self_first and o.observer == self.id]
        return next((o for o in newest(own or known) if not o.is_tombstone), None)

    def trim(self, keep_per_topic: int, max_age_ms: int, max_facts: int, max_count: int, now: int) -> None:
        """Make room. `MAX` is no limit."""
        self.advance(now)
        self.store.trim(keep_per_topic, max_age_ms, max_facts, max_count, self.now)
        self._drop_dead_entries()

    def poll(self, now: int) -> int:
        """Take in, commit, take turns, stage, and send at most one frame. Returns how many were stored."""
        self.advance(now)
        self._take_in()
        stored = self._commit()
        self._take_turns()
        for contact in self.rotation:
            self._stage_facts(contact)
            self._stage_mail(contact)
        self._send()
        return stored

    def _make(self, topic: bytes, payload: bytes, dest: Dest | None, now: int) -> bytes:
        self.advance(now)
        if len(topic) > wire.MAX_TOPIC or len(payload) > wire.MAX_PAYLOAD:
            raise ValueError("the topic or the payload is too long")
        observation = Observation(self.id, self.next_seq, 0, None, topic, payload, dest)
        self.next_seq += 1
        self.store.insert(observation, self.id, self.now)
        return observation.id

    def _flush(self) -> bool:
        with suppress(FlushFailed):
            self.store.flush()
            return True
        self.advance(self.now)  # the failure may have brought back what was purged
        return False

    def _raise(self, *event: object) -> None:
        self.events = [*self.events, event][-self.limits.events :]

    def _announce(self, contact: Contact, id: bytes) -> None:
        contact.queue = [id, *(other for other in contact.queue if other != id)][: self.limits.table]

    def _tired(self, entry: Entry) -> bool:
        return entry.tries > self.limits.quick_tries

    def _peer_gave(self, contact: Contact) -> list[bytes]:
        """A contact whose peer is unknown has heard nothing, so its `given` is empty."""
        return [id for other in self.rotation if other.peer == contact.peer for id in other.given]

    def _drop_dead_entries(self) -> None:
        for c in self.rotation:
            offered = [m.id for m in self.store.mail(*State) if rules.may_offer(m.state, m.dest.to == c.peer)]
            c.mail_out = {id: entry for id, entry in c.mail_out.items() if id in offered}
            c.fact_out = {id: entry for id, entry in c.fact_out.items() if id in self.store.records}

    # 1. Take in

    def _take_in(self) -> None:
        for _ in range(self.limits.intake):
            if (event := self.transport.poll()) is None:
                return
            kind, addr, data = event
            if kind == "lost":
                self._end(addr)
                self.waiting.pop(addr, None)
            elif kind == "contact":
                self._end(addr)
                self._admit(addr)
            else:
                try:
                    self._receive(addr, data)
                except VersionMismatch:
                    self._report(addr, "version", data[0])
                except Malformed:
                    self._report(addr, "malformed")

    def _admit(self, addr: Hashable) -> None:
        if not self.waiting and len(self.contacts) < self.limits.peers:
            self._open(addr, silence=0)
        elif addr in self.waiting or len(self.waiting) < self.limits.table:
            self.waiting[addr] = 0

    def _open(self, addr: Hashable, silence: int) -> None:
        jitter = int.from_bytes(blake2s(self.salt.to_bytes(4, "little") + self.id).digest()[:4], "little")
        turn_end = self.now + self.limits.turn_ms + jitter % self.limits.turn_ms
        now, start = self.now, self.relay_from
        self.contacts[addr] = Contact(addr, now, now - silence, turn_end, now, relay=start, start=start)
        self.rotation.append(self.contacts[addr])

    def _end(self, addr: Hashable) -> None:
        if addr in self.contacts:
            self.rotation.remove(self.contacts.pop(addr))

    def _report(self, addr: Hashable, *reason: object) -> None:
        if addr in self.reported and self.now - self.reported[addr] < self.limits.drop_report_ms:
            return
        self._raise("dropped", addr, *reason)
        others = [item for item in self.reported.items() if item[0] != addr]
        self.reported = dict([*others, (addr, self.now)][-self.limits.peers :])

    def _receive(self, addr: Hashable, data: bytes) -> None:
        sender, frame = wire.decode(data, wire.Reader.frame)
        if contact := self._hear(addr, sender):
            self._handle(contact, frame)

    def _hear(self, addr: Hashable, sender: bytes) -> Contact | None:
        """The contact that a well-formed frame belongs to, if it is to be handled."""
        if sender != self.id and addr not in self.contacts:
            self._admit(addr)
        contact = self.contacts.get(addr)
        if sender == self.id or (contact and contact.peer not in (None, sender)):
            self._report(addr, "identity")
            return None
        if contact:
            if contact.peer is None:
                contact.peer = sender
                gave = self._peer_gave(contact)
                contact.mail_out = {id: entry for id, entry in contact.mail_out.items() if id not in gave}
            if self.now - contact.heard > 3 * self.limits.summary_ms:
                for entry in filter(self._tired, contact.mail_out.values()):
                    entry.tries, entry.due = 1, self.now
                if contact.sweep_at is not None:
                    contact.sweep_at = self.now
            contact.heard = self.now
        return contact

    def _handle(self, contact: Contact, frame: wire.Frame) -> None:
        if isinstance(frame, Summary):
            self._on_summary(contact, frame)
        elif isinstance(frame, Observation):
            self._on_observation(contact, frame)
        elif isinstance(frame, Frag):
            self._on_fragment(contact, frame)
        else:
            for id in frame.ids:
                self._on_ack(contact, id)

    def _on_summary(self, c: Contact, summary: Summary) -> None:
        facts = [fact for fact in self.store.facts() if c.fact_cursor is None or fact[:3] < c.fact_cursor]
        for _ in range(self.limits.scan):
            if not facts or len(c.queue) >= self.limits.table:
                break
            fact = facts.pop(0)
            c.fact_cursor = fact.born, fact.seq, fact.id
            positions = wire.positions(summary.salt, len(summary.bits), fact.id)
            if not all(wire.bit(summary.bits, p) for p in positions) and fact.id not in [
                *c.queue,
                *c.fact_out,
            ]:
                c.queue.append(fact.id)
        if not facts:
            c.fact_cursor = None

    def _on_observation(self, contact: Contact, observation: Observation) -> None:
        if observation.dest and rules.expired(observation.age_ms, observation.dest.lifetime_ms):
            return
        new = observation.id not in self.store.records
        try:
            self.store.insert(observation, self.id, self.now)
            self.arrivals.append(Arrival(observation.id, contact, new))
        except Full:
            self._raise("refused", observation.id)

    def _on_fragment(self, c: Contact, frag: Frag) -> None:
        if frag.id in self.store.records:
            c.partials.pop(frag.id, None)
            self.arrivals.append(Arrival(frag.id, c, new=False))
        else:
            self._assemble(c, frag)

    def _assemble(self, c: Contact, frag: Frag) -> None:
        if frag.id in c.partials and c.partials[frag.id].count != frag.pieces:
            del c.partials[frag.id]
        if frag.id not in c.partials and len(c.partials) >= self.limits.reassemblies:
            last, stalest = min((partial.last, id) for id, partial in c.partials.items())
            if self.now - last <= self.limits.reassembly_ms:
                return
            del c.partials[stalest]
        partial = c.partials.setdefault(frag.id, Partial(frag.pieces))
        partial.last = self.now
        partial.pieces.setdefault(frag.place, (frag.data, self.now))
        joined = b"".join(data for _, (data, _) in sorted(partial.pieces.items()))
        if len(joined) > wire.MAX_OBSERVATION:
            del c.partials[frag.id]
            raise Malformed
        if len(partial.pieces) == partial.count:
            del c.partials[frag.id]
            observation = wire.decode_observation(joined)
            wire.require(observation.id == frag.id)
            _, head_came = partial.pieces[0]
            age_ms = min(observation.age_ms + self.now - head_came, MAX)
            self._on_observation(c, observation._replace(age_ms=age_ms))

    def _on_ack(self, c: Contact, id: bytes) -> None:
        outbox = c.mail_out if id in c.mail_out else c.fact_out
        if id not in outbox or not outbox[id].sent:
            return
        del outbox[id]
        self._raise("delivered", c.peer, id)
        if isinstance(mail := self.store.records[id], Mail):
            self.store.move(mail, rules.after_ack(mail.state, mail.dest.to == c.peer, self.epidemic))
            self._drop_dead_entries()

    # 2. Commit

    def _commit(self) -> int:
        arrivals, self.arrivals = self.arrivals, []
        if not self._flush():
            for id in [arrival.id for arrival in arrivals if arrival.new]:
                self.store.records.pop(id, None)
                self._raise("refused", id)
            arrivals = [arrival for arrival in arrivals if arrival.id in self.store.records]
        for id, c, new in arrivals:
            record = self.store.records[id]
            if new:
                self._raise("stored", id, c.peer)
            if isinstance(record, Mail):
                if new and record.state is State.CARRIED and record.body and record.body.observer != self.id:
                    c.given = [*(other for other in c.given if other != id), id][-self.limits.table :]
                self._reply_to_mail(c, record)
                continue
            for other in self.rotation:
                if new and other is not c:
                    self._announce(other, id)
            self._reply_to_fact(c, id)
        return len([arrival for arrival in arrivals if arrival.new])

    def _reply_to_mail(self, contact: Contact, mail: Mail) -> None:
        if rules.may_ack(mail.state, mail.dest.to == self.id, mail.id in contact.given):
            self._buffer(contact.mail_acks, mail.id)

    def _reply_to_fact(self, contact: Contact, id: bytes) -> None:
        self._buffer(contact.fact_acks, id)

    def _buffer(self, ids: list[bytes], id: bytes) -> None:
        if id not in ids and len(ids) < self.limits.table:
            ids.append(id)

    # 3. Take turns

    def _take_turns(self) -> None:
        for contact in list(self.rotation):
            if self.now - contact.heard > self.limits.idle_ms:
                self._end(contact.addr)
        while self.waiting:
            if len(self.contacts) >= self.limits.peers:
                longest_served = next(iter(self.contacts.values()))
                if longest_served.turn_end > self.now:
                    return
                self._end(longest_served.addr)
                self.waiting[longest_served.addr] = self.now - longest_served.heard
            first = next(iter(self.waiting))
            self._open(first, self.waiting.pop(first))

    # 4. Stage

    def _stage_facts(self, c: Contact) -> None:
        c.fact_out = {id: e for id, e in c.fact_out.items() if not (self._tired(e) and e.due <= self.now)}
        while c.queue and len(c.fact_out) < self.limits.outbox and not self._due(c.fact_out):
            id = c.queue.pop(0)
            if id in self.store.records:
                c.fact_out.setdefault(id, Entry(self.now))

    def _stage_mail(self, c: Contact) -> None:
        if c.peer is None and self.now - c.opened < self.limits.retry_ms:
            return
        while all(self._tired(c.mail_out[id]) for id in self._due(c.mail_out)):
            held = self.store.mail(State.CARRIED, State.RELEASED, State.SPARE)
            direct = [m for m in held if m.serial > c.direct and m.dest.to == c.peer]
            relay = [m for m in held if m.serial > c.relay and m.state is State.CARRIED]
            wrap = [m for m in held if c.wrap < m.serial <= c.start and m.state is State.CARRIED]
            if not (direct or relay or wrap):
                if c.sweep_at is None or c.sweep_at > self.now:
                    return
                c.direct, c.relay, c.wrap, c.start, c.sweep_at = 0, 0, 0, 0, None
                continue
            mail = (direct or relay or wrap)[0]
            if mail.id not in [*c.mail_out, *self._peer_gave(c)] and (direct or mail.dest.to != c.peer):
                if len(c.mail_out) >= self.limits.outbox:
                    tired = [id for id, entry in c.mail_out.items() if self._tired(entry)]
                    if not tired:
                        return
                    del c.mail_out[tired[0]]
                    if c.sweep_at is None:
                        c.sweep_at = self.now + self.limits.max_backoff_ms
                recipient_is_near = not direct and any(other.peer == mail.dest.to for other in self.rotation)
                wait = self.limits.quick_tries * self.limits.retry_ms if recipient_is_near else 0
                c.mail_out[mail.id] = Entry(self.now + wait)
                if not direct:
                    self.relay_from = mail.serial
            if direct:
                c.direct = mail.serial
            elif relay:
                c.relay = mail.serial
            else:
                c.wrap = mail.serial

    def _due(self, outbox: dict[bytes, Entry]) -> list[bytes]:
        return [id for id, entry in outbox.items() if entry.due <= self.now]

    # 5. Send

    def _send(self) -> None:
        for contact in self.rotation:
            mtu = min(self.transport.mtu_for(contact.addr), wire.MAX_FRAME)
            if mtu < wire.MIN_MTU:
                continue
            lanes = self._lanes(contact, mtu)
            circle = [*range(contact.lane, len(lanes)), *range(contact.lane)]
            ready = [(lane, proposal) for lane in circle if (proposal := lanes[lane])]
            if not ready:
                contact.lane = 0
                continue
            lane, (frame, gone) = ready[0]
            if self.transport.send(contact.addr, frame):
                gone()
                contact.lane = (lane + 1) % len(lanes)
                self.rotation = [*(other for other in self.rotation if other is not contact), contact]
                return

    def _lanes(self, c: Contact, mtu: int) -> list[Proposal | None]:
        return [
            self._propose_summary(c, mtu),
            self._propose_ack(c.mail_acks, mtu),
            self._propose_ack(c.fact_acks, mtu),
            self._propose_data(c.mail_out, mtu),
            self._propose_data(c.fact_out, mtu),
        ]

    def _propose_summary(self, contact: Contact, mtu: int) -> Proposal | None:
        def gone() -> None:
            contact.summary_at = self.now + self.limits.summary_ms
            self.salt = (self.salt + 1) % 2**32

        if contact.summary_at > self.now:
            return None
        facts = self.store.facts()
        size = rules.summary_size(len(facts), mtu)
        ones = [p for fact in facts[: 4 * size] for p in wire.positions(self.salt, size, fact.id)]
        return wire.encode(self.id, Summary(self.salt, wire.bitmap(ones, size))), gone

    def _propose_ack(self, ids: list[bytes], mtu: int) -> Proposal | None:
        def gone() -> None:
            del ids[:count]

        count = min(90, (mtu - 19) // 16)
        return (wire.encode(self.id, Ack(ids[:count])), gone) if ids else None

    def _propose_data(self, outbox: dict[bytes, Entry], mtu: int) -> Proposal | None:
        def gone() -> None:
            entry.index = (index + 1) % len(frames)
            if entry.index == 0:
                entry.tries += 1
                quick, retry = self.limits.quick_tries, self.limits.retry_ms
                entry.due = self.now + rules.backoff(entry.tries, quick, retry, self.limits.max_backoff_ms)

        if not (due := self._due(outbox)):
            return None
        id = ([id for id in due if not self._tired(outbox[id])] or due)[0]
        entry, observation = outbox[id], self.store.get(id, self.now)
        assert observation, "an entry goes when its body does"
        frames = wire.frames_of(observation, mtu)
        index = entry.index if entry.index < len(frames) else 0
        return wire.encode(self.id, frames[index]), gone
