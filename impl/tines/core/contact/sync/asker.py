"""The asking side of one contact: it offers new facts, searches for others, and packs what the peer lacks."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from itertools import compress, islice

from ...consts import MAX_FRAME
from ...context import Context
from ...observation import NodeId, ObservationId
from ...wire import MAX_OFFER, MAX_PACK, Answer, Digest, Pack, Packer, header
from ..facts import ContactFacts
from ..outbox import Proposal
from ..timing import FAR_MS, Timing
from .coverage import Coverage
from .digests import PeerDigest
from .first import FirstFacts
from .question import Question, ids_per_offer
from .requests import Requests
from .rounds import Rounds

_MOST_AHEAD = 32_768
_WINDOWS_AHEAD = 3  # What is offered now is packed a round trip later, when the window may have tripled.
_USUAL_FACT_BYTES = 100


class _Job(IntEnum):
    OFFER = 0
    PACK = 1
    SEARCH = 2


class Asker:
    def __init__(
        self,
        context: Context,
        timing: Timing,
        facts: ContactFacts,
        first_token: int,
        coverage: Coverage | None,
    ) -> None:
        self._context = context
        self._limits = limits = context.limits
        self._timing = timing
        self._facts = facts  # For those that are too large for a Pack.
        self._coverage = coverage
        self.requests = Requests(context, timing, first_token, coverage)
        self._first: FirstFacts | None = None  # Most fleets have none.
        self._takes_first_facts = True
        self._peer: PeerDigest | None = None
        self._to_pack: OrderedDict[ObservationId, None] = OrderedDict()
        # It must not refer to this object, or an ended contact would stay in memory.
        to_pack, packed = self._to_pack, self.requests.packed_ids
        self.rounds = Rounds(context, timing, coverage, lambda id: id in to_pack or id in packed)
        self._most_to_pack = max(limits.window * MAX_OFFER, 2 * _MOST_AHEAD if timing.path else 0)
        self._fact_bytes = _USUAL_FACT_BYTES  # In the last Pack.
        self._packed_bytes = 0
        self._is_near = False  # It stays so, since our own queue soon makes a slow path seem far.
        self.packing_since: int | None = None  # Since when there have been facts to pack.
        self.packed_at: int | None = None
        self._to_offer: deque[ObservationId] = deque(maxlen=limits.table)
        self._offer_at, self._offer_gap_ms = context.now, timing.retry_ms
        self._last_job = _Job.SEARCH
        self._has_caught_up = False  # Whether the last Pack left nothing to pack.
        self._has_more_at_once = False

    def serve_board(self, board: NodeId, coverage: Coverage, *, takes_first_facts: bool) -> None:
        self.rounds.serve_board(board, coverage)
        self._takes_first_facts = takes_first_facts

    def hear_digest(self, theirs: Digest, ours: Callable[[], Digest]) -> bool:
        """Returns whether the peer asks to start again."""
        again = self._peer is not None and self._peer.digest.nonce != theirs.nonce
        if again:
            self.restart()
        self._peer = PeerDigest(self._context, theirs)
        self.rounds.hear_digest(self._peer, ours, self._has_nothing_in_flight())
        return again

    def hear_answer(self, answer: Answer) -> None:
        if self._first and self._first.requests.awaits(answer.token):
            self._first.hear_answer(answer)
        else:
            self._pack_later(self.requests.hear(answer))

    def note_revised(self, serial: int) -> None:
        """A fact that the peer may have been spared has a signature now."""
        self.rounds.want()
        if self._coverage:
            self._coverage.note_revised(serial)

    def revive(self) -> None:
        self.requests.revive()
        if self._first:
            self._first.requests.revive()

    def stop(self) -> None:
        """Requests refer back to this object, and would keep it in memory."""
        self.requests.clear()
        if self._first:
            self._first.requests.clear()
        if self.rounds.board:
            self.rounds.board.end()

    def restart(self) -> None:
        self.rounds.restart()
        self.requests.note_restart()
        if self._first:
            self._first.restart()
        if self._coverage:
            self._coverage.forget()
        if self.rounds.board:
            self.rounds.board.forget()
        if self.requests:
            self.rounds.note_facts_sent()

    def hear_ack(self, ids: Iterable[ObservationId]) -> None:
        """For facts too large for a Pack. An ack has no token, so after a restart it may be an old one."""
        if self._coverage and not self.requests.restarts:
            self._coverage.confirm(ids)

    def can_get_receipt(self) -> bool:
        takes_facts = self._peer is not None and self._peer.digest.room != 0
        return takes_facts and self._coverage is not None and self._coverage.can_get_receipt()

    def get_receipt(self, serial: int) -> None:
        """Find out that the peer has flushed our facts up to this one."""
        if self._coverage:
            self._coverage.want_receipt(serial)
            self.rounds.want_sweep(serial)

    def announce(self, id: ObservationId, own: bool) -> None:
        if id in self._context.first_facts and self._takes_first_facts:
            return
        if own:
            self._pack_first([id])
            return
        # A fact that came from one peer has often reached the others already, so they are asked first.
        if len(self._to_offer) == self._to_offer.maxlen:
            self.rounds.want()
        self._to_offer.appendleft(id)

    def propose_first(self, mtu: int) -> Proposal | None:
        if self._peer is None or not self._takes_first_facts:
            return None
        if self._first is None:
            token = self.requests.next_token + 2**31  # As far as can be from the others.
            requests = Requests(self._context, self._timing, token, self._coverage)
            self._first = FirstFacts(self._context, self._facts, requests)
        return self._first.propose(self._peer, mtu)

    def propose(self, mtu: int) -> Proposal | None:
        self._has_more_at_once = False
        peer = self._peer
        if peer is None:
            return None
        if peer.digest.room == 0:
            self._stand_down()
            return None
        if self._facts.take_gave_up():
            self.rounds.want()
        moves = self._coverage and self._coverage.moves
        self.rounds.advance(peer, self._has_nothing_in_flight)
        self._has_more_at_once = moves != (self._coverage and self._coverage.moves)
        if proposal := self._due_request(mtu):
            return proposal
        if self.requests.is_full() or (job := self._next_job(mtu)) is None:
            return None
        if job is _Job.PACK:
            return self._pack(peer, mtu)
        if job is _Job.OFFER:
            self.requests.ask(self._offer(peer.next_offer(self._to_offer, ids_per_offer(mtu))))
        else:
            self._search(mtu)
        self._last_job, self._has_more_at_once = job, True
        return self._due_request(mtu)

    def is_quiet(self) -> bool:
        has_first = self._context.first_facts and self._takes_first_facts
        if has_first and not (self._first and self._first.is_quiet()):
            return False
        return self.requests.is_empty() and not self._has_work()

    def is_at_work(self) -> bool:
        """Whether it does more than wait for a frame, or for the time to ask again."""
        return self._peer is not None and self._peer.digest.room != 0 and self._has_work()

    def _has_nothing_in_flight(self) -> bool:
        return not (self.requests or self._to_pack) and self._facts.is_idle()

    def _has_work(self) -> bool:
        return bool(self._to_pack or self._to_offer or self._has_more_at_once) or self.rounds.is_pending()

    def take_has_more(self) -> bool:
        """Whether the last poll made progress that sent nothing, so that the next should follow at once."""
        has_more, self._has_more_at_once = self._has_more_at_once, False
        return has_more

    def add_timers(self, timers: list[int]) -> None:
        if self._to_offer:
            timers.append(self._offer_at)
        self.rounds.add_timers(timers)
        self.requests.add_timers(timers)
        if self._first:
            self._first.requests.add_timers(timers)
        if self._coverage and self._coverage.has_use:
            self._coverage.add_timers(timers)

    def _stand_down(self) -> None:
        self.rounds.abandon()
        self.requests.clear()
        self._to_pack.clear()
        self.packing_since = None
        self._to_offer.clear()

    def _next_job(self, mtu: int) -> _Job | None:
        """They take turns, so that a stream of new facts starves neither the search nor its own packs."""
        can_search = self._can_search()
        if not (self._to_offer or self._to_pack or can_search):
            return None
        worth_a_frame = 1 if self._context.now >= self._offer_at else ids_per_offer(mtu)
        ready = {
            _Job.OFFER: len(self._to_offer) >= worth_a_frame,
            _Job.PACK: bool(self._to_pack) and self._facts.queued() < self._limits.table,
            _Job.SEARCH: can_search,
        }
        in_turn = sorted(_Job, key=lambda job: job <= self._last_job)
        return next((job for job in in_turn if ready[job]), None)

    def _can_search(self) -> bool:
        if self._facts.queued() or not self.rounds.can_step():
            return False
        if (lead := self._lead()) is None:
            return self._has_caught_up or not self._to_pack
        ahead = len(self._to_pack) + self.rounds.ids_on_offer
        return ahead + min(lead // 3, MAX_OFFER) <= lead

    def _lead(self) -> int | None:
        """By how many facts the search should stay ahead of the Packs, to keep a measured path full."""
        path = self._timing.path
        if path is None or not self.rounds.asks_first:
            return None
        ahead_bytes = _WINDOWS_AHEAD * (path.window_bytes + 2 * MAX_FRAME)
        self._is_near |= path.round_trip_ms < FAR_MS
        if self._is_near:  # A short contact is then better spent on facts than on Offers.
            ahead_bytes = min(ahead_bytes, path.window_bytes + self._packed_bytes)
        return min(ahead_bytes // self._fact_bytes, _MOST_AHEAD)

    def _search(self, mtu: int) -> None:
        self._has_caught_up = False
        lead = self._lead()
        step = self.rounds.step(mtu, lead and lead - len(self._to_pack) - self.rounds.ids_on_offer)
        if isinstance(step, Question):
            self.requests.ask(step)
        else:
            self._pack_later(step)

    def _pack_later(self, ids: list[ObservationId]) -> None:
        if ids:
            # A search can turn up a fact that has been announced as well.
            on_the_way = self.requests.packed_ids
            ids = [id for id in ids if not self._first.is_sending(id)] if self._first else ids
            self._to_pack.update((id, None) for id in ids if id not in on_the_way)
            self._note_more_to_pack()

    def _pack_first(self, ids: list[ObservationId]) -> None:
        for id in reversed(ids):
            self._to_pack[id] = None
            self._to_pack.move_to_end(id, last=False)
        self._note_more_to_pack()

    def _note_more_to_pack(self) -> None:
        while len(self._to_pack) > self._most_to_pack:
            self._to_pack.popitem()
            self.rounds.want()
        if self.packing_since is None and self._to_pack:
            self.packing_since = self._context.now

    def _offer(self, ids: list[ObservationId]) -> Question:
        """Until the peer turns out to lack some, further facts wait a while to share a frame."""

        def then(lacks: list[bool]) -> list[ObservationId]:
            if any(lacks):
                self._offer_at, self._offer_gap_ms = self._context.now, self._timing.retry_ms
            # They are new, so they overtake what the search has found.
            self._pack_first([id for id in compress(ids, lacks) if id not in self.requests.packed_ids])
            return []

        if ids:
            self._offer_at = self._context.now + self._offer_gap_ms
            self._offer_gap_ms = min(2 * self._offer_gap_ms, self._limits.summary_ms)
        return Question(then, ids)

    def _due_request(self, mtu: int) -> Proposal | None:
        token = self.requests.first_due()
        if token is None:
            return None
        proposal = self.requests.propose(token)
        if len(proposal.frame) <= mtu:
            return proposal
        # The MTU has shrunk since the question was cut to size.
        self.requests.drop(token)
        self.restart()
        self._has_more_at_once = True
        return None

    def _queued_facts(self, peer: PeerDigest, mtu: int) -> Iterator[tuple[ObservationId, bytes | None]]:
        """The head of the queue, read about a Pack at a time: each id, and its encoding if it is to go."""
        now, queue = self._context.now, islice(self._to_pack, MAX_OFFER)
        while ids := list(islice(queue, min(mtu // self._fact_bytes, MAX_PACK) + 1)):
            store = self._context.store
            facts = store._encoded_facts(store._travelling(ids), now, peer.digest.keep_per_topic)
            for id in ids:
                age_ms, encoding = facts.get(id, (0, None))
                yield id, None if peer.finds_too_old(now - age_ms) else encoding

    def _pack(self, peer: PeerDigest, mtu: int) -> Proposal | None:
        context = self._context
        packer, ids, used = Packer(self.requests.next_token, mtu), [], 0
        oversized, unwanted = None, []
        for id, encoding in self._queued_facts(peer, mtu):
            if encoding is None:
                unwanted.append(id)
            elif packer.add(encoding):
                ids.append(id)
            else:
                oversized = id
                break
            used += 1

        def commit() -> None:
            for _ in range(used):
                self._to_pack.popitem(last=False)
            self._last_job, self._has_caught_up = _Job.PACK, not self._to_pack
            if not self._to_pack:
                self.packing_since = None
            self.rounds.note_facts_sent()
            if unwanted and self._coverage:
                self._coverage.confirm(unwanted)
            if ids:
                self.requests.note_pack(ids)
                self.packed_at, self._fact_bytes = context.now, len(frame) // len(ids)
                self._packed_bytes += len(frame)

        if ids:
            frame = header(Pack, context.me) + packer.body()
            return Proposal(frame, commit)
        if oversized is not None:
            self._facts.send_later(oversized)
            self.packed_at = context.now
            used += 1
        commit()
        self._has_more_at_once = True
        return None
