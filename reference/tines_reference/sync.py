"""A node that also speaks docs/sync.md. It answers in full, and asks in the simplest valid way.

It offers every fact and packs those wanted, one request at a time, for as long as the digests differ.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

from . import rules, sync_wire, wire
from .contact import Contact, Entry
from .node import Node, Proposal
from .rules import MAX
from .store import Mail, newest
from .sync_wire import Answer, Digest, Holding, Offer, Pack, Probe
from .wire import Summary

HELLO = b"\xff"


@dataclass
class Talk:
    """What sync remembers for the length of one contact."""

    nonce: int
    peer_speaks: bool | None = None  # None while hellos go out
    trusted_until: int = 0  # when a real summary may again mean that it does not
    summaries: int = 0  # since the peer was taken not to speak
    digests_left: int | None = None  # of those that hellos have earned
    digest_at: int = 0
    packs: list[Pack] = field(default_factory=list)  # to answer after the flush
    answers: list[Answer] = field(default_factory=list)
    holding: list[bytes] = field(default_factory=list)
    to_offer: list[bytes] = field(default_factory=list)
    to_pack: list[bytes] = field(default_factory=list)
    asked: tuple[Offer | Pack, list[bytes]] | None = None  # the unanswered request, and its ids
    attempt: Entry = field(default_factory=lambda: Entry(0))
    token: int = 0


class SyncNode(Node):
    """A node with the optional frames."""

    keeps: tuple[int | None, int | None, int | None] = (None, None, None)

    @cached_property
    def talks(self) -> dict[Hashable, Talk]:
        """By the address of each contact."""
        return {}

    def trim(self, keep_per_topic: int, max_age_ms: int, max_facts: int, max_count: int, now: int) -> None:
        """Make room, and from now on advertise this policy."""
        super().trim(keep_per_topic, max_age_ms, max_facts, max_count, now)
        room, age, keep = (
            None if n == MAX else n for n in (min(max_facts, max_count), max_age_ms, keep_per_topic)
        )
        self.keeps = room, age, keep
        for talk in self.talks.values():
            talk.nonce = (talk.nonce + 2**16) % 2**32

    def _open(self, addr: Hashable, silence: int) -> None:
        super()._open(addr, silence)
        nonce = (self.contacts[addr].turn_end + self.salt * 2**12) % 2**32
        self.talks[addr] = Talk(nonce, token=nonce)

    def _end(self, addr: Hashable) -> None:
        super()._end(addr)
        self.talks.pop(addr, None)

    def _fact_ids(self) -> list[bytes]:
        return [fact.id for fact in self.store.facts()]

    # Hearing

    def _receive(self, addr: Hashable, data: bytes) -> None:
        sender, frame = wire.decode(data, sync_wire.fields)
        if not (contact := self._hear(addr, sender)):
            return
        talk = self.talks[addr]
        if isinstance(frame, Summary) and frame.bits == HELLO:
            if talk.peer_speaks is not None:
                talk.digests_left = 1
            elif talk.digests_left is None:
                talk.digests_left = 3
        elif isinstance(frame, wire.Frame):
            if isinstance(frame, Summary) and self.now >= talk.trusted_until:
                talk.peer_speaks = False
            self._handle(contact, frame)
        else:
            talk.trusted_until = self.now + 2 * self.limits.summary_ms  # our Digests go at that period
            if not talk.peer_speaks:
                talk.peer_speaks, talk.digests_left, contact.summary_at = True, 0, self.now
            self._handle_optional(contact, talk, frame)

    def _handle_optional(self, contact: Contact, talk: Talk, frame: sync_wire.Frame) -> None:
        ids = self._fact_ids()
        if isinstance(frame, Digest):
            in_step = (frame.facts, frame.xor) == (len(ids), sync_wire.xor_of(ids))
            if not (in_step or talk.to_offer or talk.to_pack or talk.asked):
                talk.to_offer = self._would_keep(frame)
        elif isinstance(frame, Probe):
            differ = []
            for depth, prefix, theirs in frame.spans:
                ours = sync_wire.prints_of(frame.token, depth, prefix, ids)
                differ += [ours[k] != theirs[4 * k : 4 * k + 4] for k in range(8)]
            self._answer(talk, frame.token, differ)
        elif isinstance(frame, Offer):
            self._answer(talk, frame.token, [short not in [id[:8] for id in ids] for short in frame.shorts])
        elif isinstance(frame, Pack):
            for _, fact in frame.facts:
                self._on_observation(contact, fact)
            talk.packs.append(frame)
        elif isinstance(frame, Answer):
            self._on_answer(contact, talk, frame)
        else:
            for id in frame.ids:
                if id in contact.mail_out and contact.mail_out[id].sent:
                    del contact.mail_out[id]

    def _would_keep(self, digest: Digest) -> list[bytes]:
        facts = self.store.bodies(self.store.facts(), self.now)
        if (keep := digest.keep_per_topic) is not None:
            facts = [
                f for f in facts if f in newest([rival for rival in facts if rival.topic == f.topic], keep)
            ]
        young = [fact.id for fact in facts if digest.max_age_ms is None or fact.age_ms <= digest.max_age_ms]
        return young[: digest.room]

    def _on_answer(self, contact: Contact, talk: Talk, answer: Answer) -> None:
        if talk.asked is None:
            return
        request, ids = talk.asked
        if answer.token == request.token and len(answer.bits) == (len(ids) + 7) // 8:
            talk.asked, talk.attempt = None, Entry(self.now)
            for index, id in enumerate(ids):
                if isinstance(request, Offer) and wire.bit(answer.bits, index):
                    talk.to_pack.append(id)
                if isinstance(request, Pack) and not wire.bit(answer.bits, index):
                    self._raise("delivered", contact.peer, id)

    # Answering

    def _answer(self, talk: Talk, token: int, flags: list[bool]) -> None:
        ones = [index for index, flag in enumerate(flags) if flag]
        if len(talk.answers) < self.limits.table:
            talk.answers.append(Answer(token, wire.bitmap(ones, (len(flags) + 7) // 8)))

    def _commit(self) -> int:
        stored = super()._commit()
        for talk in self.talks.values():
            for pack in talk.packs:
                self._answer(talk, pack.token, [fact.id not in self.store.records for _, fact in pack.facts])
            talk.packs = []
        return stored

    def _reply_to_fact(self, contact: Contact, id: bytes) -> None:
        packs = self.talks[contact.addr].packs if contact in self.rotation else []
        if id not in [fact.id for pack in packs for _, fact in pack.facts]:
            super()._reply_to_fact(contact, id)

    def _reply_to_mail(self, contact: Contact, mail: Mail) -> None:
        if rules.may_ack(mail.state, mail.dest.to == self.id, mail.id in contact.given):
            super()._reply_to_mail(contact, mail)
        elif contact in self.rotation and self.talks[contact.addr].peer_speaks:
            self._buffer(self.talks[contact.addr].holding, mail.id)

    # Sending

    def _stage_facts(self, c: Contact) -> None:
        talk, mtu = self.talks[c.addr], min(self.transport.mtu_for(c.addr), wire.MAX_FRAME)
        if talk.peer_speaks is None and talk.digests_left == 0 and talk.digest_at <= self.now:
            talk.peer_speaks = False
        if not talk.peer_speaks or (self._tired(talk.attempt) and talk.attempt.due <= self.now):
            talk.to_offer, talk.to_pack, talk.asked, talk.attempt = [], [], None, Entry(self.now)
        if talk.asked and len(sync_wire.encode(self.id, talk.asked[0])) > mtu:
            talk.asked = None
        if talk.asked is None and mtu >= wire.MIN_MTU:
            talk.token = (talk.token + 1) % 2**32
            talk.asked = self._next_request(c, talk, mtu)
        super()._stage_facts(c)

    def _next_request(
        self, contact: Contact, talk: Talk, mtu: int
    ) -> tuple[Offer | Pack, list[bytes]] | None:
        pack = Pack(talk.token, [], [])
        while talk.to_pack and len(pack.facts) < 64:
            if fact := self.store.get(talk.to_pack[0], self.now):
                observers = list(dict.fromkeys([*pack.observers, fact.observer]))
                larger = Pack(talk.token, observers, [*pack.facts, (observers.index(fact.observer), fact)])
                if len(sync_wire.encode(self.id, larger)) <= mtu:
                    pack = larger
                elif pack.facts:
                    break
                elif fact.id not in [*contact.queue, *contact.fact_out]:
                    self._buffer(contact.queue, fact.id)
            del talk.to_pack[0]
        if pack.facts:
            return pack, [fact.id for _, fact in pack.facts]
        ids = talk.to_offer[: min(180, (mtu - 25) // 8)]
        del talk.to_offer[: len(ids)]
        return (Offer(talk.token, [id[:8] for id in ids]), ids) if ids else None

    def _lanes(self, c: Contact, mtu: int) -> list[Proposal | None]:
        def digest_gone() -> None:
            talk.digests_left, talk.digest_at = (talk.digests_left or 1) - 1, self.now + self.limits.retry_ms

        def answer_gone() -> None:
            del talk.answers[0]

        def holding_gone() -> None:
            del talk.holding[:count]

        def request_gone() -> None:
            talk.attempt = Entry(self.now + self.limits.retry_ms, talk.attempt.tries + 1)

        talk, count = self.talks[c.addr], min(90, (mtu - 19) // 16)
        extra = [
            (self._digest(talk) if talk.digests_left and talk.digest_at <= self.now else None, digest_gone),
            (talk.answers[0] if talk.answers else None, answer_gone),
            (Holding(talk.holding[:count]) if talk.holding else None, holding_gone),
            (talk.asked[0] if talk.asked and talk.attempt.due <= self.now else None, request_gone),
        ]
        proposals = [(sync_wire.encode(self.id, frame), gone) if frame else None for frame, gone in extra]
        return super()._lanes(c, mtu) + proposals

    def _propose_summary(self, contact: Contact, mtu: int) -> Proposal | None:
        def gone() -> None:
            summary_gone()
            talk.summaries += talk.peer_speaks is False

        if not (proposal := super()._propose_summary(contact, mtu)):
            return None
        talk, (frame, summary_gone) = self.talks[contact.addr], proposal
        if talk.peer_speaks:
            frame = sync_wire.encode(self.id, self._digest(talk))
        elif talk.peer_speaks is None or talk.summaries + 1 in [2**power for power in range(4, 64)]:
            frame = wire.encode(self.id, Summary(self.salt, HELLO))
        return frame, gone

    def _digest(self, talk: Talk) -> Digest:
        ids, (room, max_age_ms, keep_per_topic) = self._fact_ids(), self.keeps
        if len(ids) >= self.store.quota.facts:
            room = 0
        return Digest(talk.nonce, len(ids), sync_wire.xor_of(ids), room, max_age_ms, keep_per_topic)
