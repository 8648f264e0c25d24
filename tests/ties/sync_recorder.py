"""Notes the frames and stores of nodes with sync, for `model/ties/SyncTrace.tla`. A pair has one contact."""

from collections import defaultdict
from itertools import chain

from tests.ties.fact_recorder import FactRecorder, fact_in
from tests.ties.round_recorder import RoundRecorder
from tests.ties.transcript import NOTHING, UNKNOWN, Facts
from tines.core import wire
from tines.core.contact.negotiation import BASIC, SYNC
from tines.core.sync import Sync
from tines_reference.wire import bit

NO_LIMIT = 10**6
_XOR_BITS = 6


def _nonce(number):
    """TLC's integers are signed."""
    return number % 2**31


def _room(digest):
    return NO_LIMIT if digest.room is None else min(digest.room, NO_LIMIT)


def _low_bits(data):
    return frozenset(at + 1 for at in range(_XOR_BITS) if bit(data[-1:], at))


class SyncRecorder(FactRecorder):
    def __init__(self, measured):
        super().__init__()
        self.rounds = RoundRecorder(self)
        self._rooms, self._nonces = defaultdict(lambda: NO_LIMIT), {}
        self._has_fallen_back, self._hellos = set(), {}
        # By (asker, answerer, token): the facts that each bit is about, and the events that answered.
        self._subjects, self._answers = {}, defaultdict(set)
        self._to_answer, self._was_sync = [], False
        speaks = lambda: {name for name, node in self.nodes.items() if node._context.has_sync}  # noqa: E731
        self.add("Start", speaks, measured, self._facts_by_bit, NO_LIMIT)

    def install(self, tap):
        tap(Sync, "answer", lambda *_: self._answer())
        self.rounds.install(tap)

    def rest(self, complete, *, is_served=True):
        """From here on only beacons may go. `complete` names the nodes that keep the youngest facts."""
        self.add("Rest", set(complete), self.rounds.last_digests() if is_served else set())

    # The node's state

    def born(self):
        self.rounds.forget(self.me)
        if lost := self.held[self.me] - self.facts():
            self.add("Lose", self.me, Facts(lost), set())
            self.held[self.me] = Facts(self.held[self.me] - lost)

    def polling(self):
        self.look()

    def polled(self):
        self.look()

    def look(self):
        retention, contacts = self.node._sync.retention, self.contacts()
        room = _room(retention.digest())
        nonces = {(self.me, peer): _nonce(retention.nonce(one.sync.nonce)) for peer, one in contacts.items()}
        if room != self._rooms[self.me] or not nonces.items() <= self._nonces.items():
            self.add("Resize", self.me, room, {(peer, nonce) for (_, peer), nonce in nonces.items()})
            self._rooms[self.me] = room
            self._nonces |= nonces
        self._look_at_store()
        for peer, contact in contacts.items():
            if contact.negotiation.dialect is not BASIC:
                self._has_fallen_back.discard(contact.timing)
            elif contact.timing not in self._has_fallen_back:
                self._fall_back(peer, contact)

    def _look_at_store(self):
        before, facts = self.held[self.me], self.facts()
        if before is facts:
            return
        if facts - before:
            self.add("Write", self.me, Facts(facts - before))
        if before - facts:
            self.add("Discard" if self._has_own_rules() else "MakeRoom", self.me, Facts(before - facts))
            self.rounds.excuse(self.me, before - facts)
        self.held[self.me] = facts

    def _has_own_rules(self):
        retention = self.node._sync.retention
        rules = retention._policy.max_age_ms, retention._policy.keep_per_topic, self.node.store.quota.facts
        return retention._is_declared or any(rule is not None for rule in rules)

    def _fall_back(self, peer, contact):
        self._has_fallen_back.add(contact.timing)
        self.add("FallBack", self.me, peer)
        self.rounds.forget(self.me, peer)

    def began(self, peer, contact):
        self._nonces[self.me, peer] = _nonce(self.node._sync.retention.nonce(contact.sync.nonce))
        self._hellos.pop((self.me, peer), None)
        self.add("Restart", self.me, peer, self._nonces[self.me, peer])
        self.rounds.begin(peer, contact)

    def ended(self, peer, contact):
        self.rounds.end(peer, contact)

    # What it hears

    def hearing(self, peer, contact, frame):
        super().hearing(peer, contact, frame)
        self._was_sync = contact.negotiation.dialect is SYNC
        if type(frame) is wire.Digest:
            self.add("HearDigest", self.me, peer, self.origin(peer, frame))
            self.rounds.hear_digest(peer, contact, frame, self.origin(peer, frame))
        elif type(frame) is wire.Answer:
            is_doubted = self.rounds.hear_answer(peer, contact, frame)
            self.add("HearAnswer", self.me, peer, self.origin(peer, frame), is_doubted)

    def heard(self, peer, contact, frame):
        if type(frame) is wire.Summary and frame.is_hello:
            self._hellos[self.me, peer] = self.origin(peer, frame)
            self.add("HearHello", self.me, peer, self.origin(peer, frame))
        elif type(frame) is wire.Summary:
            if self._was_sync and contact.negotiation.dialect is BASIC:
                self._fall_back(peer, contact)
            elif contact.negotiation.dialect is BASIC:
                self._has_fallen_back.add(contact.timing)
            self.add("Compare", self.me, peer, self.origin(peer, frame))
        elif type(frame) is wire.Pack:
            self._note_answer(peer, frame, self.refused)
            self._learn({fact.id for fact in frame.facts} - self.refused)
            if self.refused:
                self._rooms[self.me] = 0
        elif type(frame) in (wire.Offer, wire.Probe):
            self._to_answer.append((peer, frame))
        else:
            if (
                asker := contact.sync.asker
            ):  # An ack does not stop a Pack, so for those facts it counts as lost.
                self.delivered = [id for id in self.delivered if id not in asker._to_pack]
            super().heard(peer, contact, frame)
            self._look_at_store()

    def overheard(self, peer, contact, frame):
        if (id := fact_in(frame)) in self.facts():
            self.add("Overhear", self.me, self.sent_as[peer, None, id])
            self._learn({id})

    def _learn(self, ids):
        """A robot answers for a fact that it has dropped before, and does not store it."""
        self.held[self.me] = Facts(self.held[self.me] | ids)
        self._look_at_store()

    def _answer(self):
        """Offers and Probes are answered once all that came with them is stored."""
        for peer, frame in self._to_answer:
            self._note_answer(peer, frame, ())
        self._to_answer = []

    def _note_answer(self, peer, frame, refused):
        answer = self.add("Answer", self.me, peer, self.origin(peer, frame), Facts(refused))
        self._answers[peer, self.me, frame.token].add(answer)

    # What it sends

    def sent(self, peer, contact, frame):
        self.look()
        if type(frame) is wire.Summary and frame.is_hello:
            self.note_sent(peer, frame, "Hello")
        elif type(frame) is wire.Summary:
            self.note_sent(peer, frame, "Summarise", *self.read_filter(frame))
        elif type(frame) is wire.Digest:
            says = _nonce(frame.nonce), _room(frame), frame.count, _low_bits(frame.xor)
            self.note_sent(peer, frame, "Digest", self._hellos.get((self.me, peer), NOTHING), says)
        elif type(frame) is wire.Probe:
            parts = [self._facts_in(part) for span, _ in frame.spans for part in span.parts()]
            self._subjects[self.me, peer, frame.token] = parts
            self.note_sent(peer, frame, "Probe", set(parts))
        elif type(frame) is wire.Offer:
            by_short = {id[: wire.SHORT_ID]: id for id in self.transcript.ranks}
            self._note_request(peer, frame, [by_short.get(short, UNKNOWN) for short in frame.shorts])
        elif type(frame) is wire.Pack:
            ids, unacked = [fact.id for fact in frame.facts], {*contact.facts._queue, *contact.facts.outbox}
            self._note_request(
                peer, frame, ids, Facts(unacked if contact.sync.asker.rounds.asks_first else ids)
            )
        elif type(frame) is wire.Answer:
            subjects = self._subjects[peer, self.me, frame.token]
            marked = [subject for at, subject in enumerate(subjects) if bit(frame.bits, at)]
            facts = lambda: Facts(chain.from_iterable(part() or [UNKNOWN] for part in marked))  # noqa: E731
            self.note_sent(peer, frame, "Reply", set(self._answers[peer, self.me, frame.token]), facts)
        else:
            super().sent(peer, contact, frame)

    def broadcast(self, frame):
        self.look()
        if id := fact_in(frame):
            self.sent_as[self.me, None, id] = self.add("Broadcast", self.me, Facts([id]))

    def _note_request(self, peer, frame, ids, *more):
        self._subjects[self.me, peer, frame.token] = [lambda id=id: [id] for id in ids]
        self.note_sent(peer, frame, type(frame).__name__, Facts(ids), *more)

    def _facts_in(self, span):
        """Of all the run's facts, also those that are yet to be written."""
        low, high = span.bounds()
        return lambda: Facts(id for id in self.transcript.ranks if low <= id <= high)

    def _facts_by_bit(self):
        numbers, ids = self.transcript.numbers(), self.transcript.ranks
        return tuple({numbers[id] for id in ids if bit(id[-1:], at)} for at in range(_XOR_BITS))
