"""Notes when the code starts, wants and ends a round of sync, and which facts it may leave out of one."""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.ties.transcript import Facts
from tines.core import wire
from tines.core.channel.comparing import Comparing
from tines.core.contact.sync.rounds import Rounds
from tines_reference.wire import bit


@dataclass
class _Pair:
    me: str
    peer: str
    contact: object
    digest: wire.Digest | None = None
    digest_event: int = 0
    heard_at: int = 0
    answerable: set = field(default_factory=set)
    """The facts that the round under way must account for. None once it is called off."""
    was_pending = was_wanted = has_stepped = False


class RoundRecorder:
    def __init__(self, recorder):
        self.recorder, self.add, self._pairs = recorder, recorder.add, {}  # by each contact's timing

    def install(self, tap):
        def of(method):
            return lambda rounds, *_: (pair := self._pairs.get(rounds._timing)) and method(pair, rounds)

        def after(method):
            return lambda _, *arguments: of(method)(*arguments)

        tap(Rounds, "want", of(self._abandon))
        tap(Rounds, "abandon", of(self._abandon_search))
        tap(Rounds, "hear_digest", of(self._before), after(self._after))
        tap(Rounds, "advance", of(self._before), after(self._after))
        tap(Rounds, "_start", after=after(self._started))
        tap(Rounds, "_end", after=after(self._ended))
        tap(Comparing, "_missed", after=self._read_from_xor)

    def begin(self, peer, contact):
        self.forget(self.recorder.me, peer, for_good=True)
        self._pairs[contact.timing] = _Pair(self.recorder.me, peer, contact, answerable=None)

    def end(self, peer, contact):
        self._pairs.pop(contact.timing, None)

    def forget(self, me, peer=None, *, for_good=False):
        for key, pair in list(self._pairs.items()):
            if pair.me == me and peer in (None, pair.peer):
                pair.digest = pair.answerable = None
                if for_good or peer is None:
                    del self._pairs[key]

    def last_digests(self):
        return {pair.digest_event for pair in self._pairs.values() if pair.digest}

    def excuse(self, me, ids):
        for pair in self._pairs.values():
            if pair.me == me and pair.answerable:
                pair.answerable -= ids

    def hear_digest(self, peer, contact, digest, event):
        pair = self._pairs[contact.timing]
        if pair.answerable:
            pair.answerable -= self._unwanted(pair)
        pair.digest, pair.digest_event, pair.heard_at = digest, event, self.recorder.node._context.now

    def hear_answer(self, peer, contact, answer):
        """Returns whether it is to a Pack from before the peer started again."""
        pair, asker = self._pairs[contact.timing], contact.sync.asker
        request = asker and asker.requests._unanswered.get(answer.token)
        if not (request and request.packed):
            return False
        is_doubted, ids = request.restarts != asker.requests.restarts, request.question.ids
        if pair.answerable and (is_doubted or request.tries == 1):  # What it refused waits for its nonce.
            pair.answerable -= {id for at, id in enumerate(ids) if is_doubted or bit(answer.bits, at)}
        return is_doubted

    def _abandon(self, pair, _rounds):
        pair.answerable = None
        self.add("Abandon", pair.me, pair.peer)

    def _abandon_search(self, pair, rounds):
        if rounds._search:
            self._abandon(pair, rounds)

    def _before(self, pair, rounds):
        pair.was_pending, pair.has_stepped = bool(rounds.is_wanted or rounds._search), False
        pair.was_wanted = rounds.is_wanted

    def _after(self, pair, rounds):
        if pair.has_stepped:
            return
        if pair.was_pending and not (rounds.is_wanted or rounds._search):
            pair.answerable = None
            self.add("Agree", pair.me, pair.peer, pair.digest_event)
        elif rounds.is_wanted and not pair.was_wanted:
            self.add("Recheck", pair.me, pair.peer, pair.digest_event)

    def _started(self, pair, rounds):
        self.recorder.look()
        pair.has_stepped, asker = True, pair.contact.sync.asker
        self.add("KeepOnly", pair.me, pair.peer, Facts(self._to_send(pair)))
        self.add("Open", pair.me, pair.peer, pair.digest_event, "ask" if rounds.asks_first else "pack")
        pair.answerable = None if rounds.board else self.recorder.facts() - asker.requests.packed_ids
        if pair.answerable and (coverage := pair.contact.sync.coverage) and coverage.leaves_bookmarks:
            pair.answerable -= self._up_to(coverage.through)
        if rounds.is_wanted:
            self._abandon(pair, rounds)

    def _ended(self, pair, rounds):
        pair.has_stepped, asker = True, pair.contact.sync.asker
        if rounds._search or pair.answerable is None:
            return
        going = {*self._to_send(pair), *asker._to_offer, *asker.requests.packed_ids}
        if asker._first:
            going |= asker._first.requests.packed_ids
        if coverage := pair.contact.sync.coverage:
            going |= self._up_to(coverage.held)
        answerable, pair.answerable = pair.answerable - going - self._unwanted(pair), None
        self.add("Over", pair.me, pair.peer, pair.digest_event, Facts(answerable))

    def _read_from_xor(self, missed, _comparing, contact, _case):
        if missed and (pair := self._pairs.get(contact.timing)):
            self.recorder.look()
            self._abandon(pair, None)
            self.add("Open", pair.me, pair.peer, pair.digest_event, "pack")

    def _to_send(self, pair):
        asker, facts = pair.contact.sync.asker, pair.contact.facts
        return {
            *asker._to_pack,
            *facts._queue,
            *facts.outbox,
            *(asker._first._to_pack if asker._first else ()),
        }

    def _up_to(self, serial):
        rows = self.recorder.node.store.fact_ids_after(0, serial) if serial else ()
        return {id for at, id in rows if at <= serial}

    def _unwanted(self, pair):
        """What the peer's Digest says that it would not keep, by this node's ages and log."""
        node, digest, unwanted = self.recorder.node, pair.digest, set()
        store, now = node.store, node._context.now
        ranks = store.youngest(now, store.fact_count())
        if digest.room is not None and digest.room < len(ranks):
            unwanted |= {rank.id for rank in ranks[digest.room :]}
            if node._context.log:
                unwanted |= self._up_to(max(0, node._context.log.last_serial - digest.room))
        if digest.max_age_ms is not None:
            unwanted |= {rank.id for rank in ranks if pair.heard_at - rank.born > digest.max_age_ms}
        if digest.keep_per_topic is not None:
            series = defaultdict(list)
            for fact in sorted((store.get(rank.id, now) for rank in ranks), key=lambda fact: -fact.seq):
                series[fact.observer, fact.topic].append(fact.id)
            unwanted.update(*(ids[digest.keep_per_topic :] for ids in series.values()))
        return unwanted
