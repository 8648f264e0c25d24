"""The asking side of one contact: when to search, what is unanswered, and packing what the peer lacks."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import compress

from ..ages import U32_MAX
from ..events import Delivered
from ..ledger import Ledger
from ..meeting import Meeting
from ..observation import ObservationId
from ..outbox import Proposal, backoff
from ..recent import Recent
from ..spans import PARTS
from ..wire import MAX_OFFER, SHORT_ID, Answer, Digest, Frame, Offer, Pack, Packer, Probe, encode, header
from .answers import from_bits, prints
from .retention import Appetite, is_choosy, keep_alike
from .search import Question, Search, ids_per_offer


class _Job(IntEnum):
    OFFER = 0
    PACK = 1
    SEARCH = 2


@dataclass(slots=True)
class _Request:
    question: Question
    due: int
    packed: bool = False
    sends: int = 0
    first_sent_at: int = 0


class Asker:
    def __init__(self, ledger: Ledger, meeting: Meeting, first_token: int) -> None:
        self._ledger = ledger
        self._limits = limits = ledger.limits
        self._meeting = meeting
        self._token = first_token & U32_MAX
        self._appetite: Appetite | None = None
        self._search: Search | None = None
        self._round_wanted = True
        self._round_at = self._recheck_at = self._relay_at = ledger.now
        self._recheck_ms = limits.summary_ms
        self._has_sent_facts = False
        self._requests: dict[int, _Request] = {}
        self._patience_ms = self._relay_ms = limits.retry_ms
        self._unsure_round_trips: Recent[int, int] = Recent(limits.window)
        self._to_pack: deque[ObservationId] = deque(maxlen=limits.window * MAX_OFFER)
        self._to_offer: deque[ObservationId] = deque(maxlen=limits.table)
        self._asked_at = self._fed_at = ledger.now - limits.retry_ms
        self._last_job = _Job.SEARCH
        self._has_caught_up = False
        self.has_more_at_once = False

    def hear_digest(self, theirs: Digest, ours: Digest) -> bool:
        """Returns whether the peer asks to start again."""
        now, last = self._ledger.now, self._appetite
        again = last is not None and last.digest.nonce != theirs.nonce
        if again:
            self.restart()
        self._appetite = appetite = Appetite(self._ledger, theirs)
        if self._search is not None:
            self._search.appetite = appetite
        if appetite.is_in_step():
            self._recheck_ms = self._limits.summary_ms
        elif now >= self._recheck_at and self._is_idle():
            # Nothing should be missing after a round, but digests that differ for no reason say otherwise.
            choosy = is_choosy(theirs, ours.count) or is_choosy(ours, theirs.count)
            # Nodes that keep alike differ between their trims too, so they check seldom.
            overdue = keep_alike(ours, theirs) and now >= self._recheck_at + self._limits.retention_ms
            self._round_wanted |= overdue or not choosy
        return again

    def restart(self) -> None:
        if self._search is not None and self._search.peer_is_empty and self._has_sent_facts:
            self._round_at = self._ledger.now  # Once in a contact at most: the next round offers first.
        self._search = None
        self._round_wanted = True
        self._has_sent_facts |= bool(self._requests)

    def wake(self) -> None:
        for request in self._requests.values():
            request.due = min(request.due, self._ledger.now + self._patience_ms)

    def note_fed(self) -> None:
        self._fed_at = self._ledger.now

    def announce(self, id: ObservationId, own: bool) -> None:
        # A fact that came from one peer has often reached the others already, so they are asked first.
        queue = self._to_pack if own else self._to_offer
        self._round_wanted |= len(queue) == queue.maxlen
        queue.appendleft(id)

    def hear_answer(self, answer: Answer) -> None:
        if answer.token in self._unsure_round_trips:
            # A second answer shows that the first was slow, and that nothing was lost.
            self._expect(self._unsure_round_trips.pop(answer.token))
        request = self._requests.get(answer.token)
        if request is None or request.sends == 0:
            return
        question = request.question
        flags = from_bits(answer.bits, len(question.ids) or PARTS * len(question.spans))
        if flags is None:
            return
        del self._requests[answer.token]
        round_trip = self._ledger.now - request.first_sent_at
        if request.sends == 1:
            self._expect(round_trip)
        else:
            self._unsure_round_trips.put(answer.token, round_trip)
        if request.packed:
            taken = (id for id, lacks in zip(question.ids, flags, strict=True) if not lacks)
            self._ledger.events.extend(Delivered(answer.sender, id) for id in taken)
            if request.sends == 1:
                return  # It refused the rest, and its nonce will say when to try again.
        self._send_later(question.then(flags))

    def propose(self, mtu: int) -> Proposal | None:
        self.has_more_at_once = False
        appetite = self._appetite
        if appetite is None:
            return None
        if appetite.digest.room == 0:
            self._stand_down()
            return None
        self._keep_rounds(appetite)
        if proposal := self._due_request(mtu):
            return proposal
        if len(self._requests) >= self._limits.window:
            return None
        job = self._next_job(mtu)
        if job is _Job.PACK:
            return self._pack(appetite, mtu)
        if job is _Job.OFFER:
            self._ask(self._relay_offer(appetite.next_offer(self._to_offer, ids_per_offer(mtu))))
        elif job is _Job.SEARCH and self._search is not None:
            self._has_caught_up = False
            step = self._search.step(mtu)
            if isinstance(step, Question):
                self._ask(step)
                self._asked_at = self._ledger.now
            else:
                self._send_later(step)
        else:
            return None
        self._last_job = job
        self.has_more_at_once = True
        return self._due_request(mtu)

    def timers(self) -> Iterator[int]:
        if self._round_wanted:
            yield self._round_at
        if self._to_offer:
            yield self._relay_at
        if self._search is not None:
            yield self._asked_at + self._limits.retry_ms
            yield self._fed_at + self._limits.retry_ms
        for request in self._requests.values():
            yield request.due

    def _is_idle(self) -> bool:
        meeting = self._meeting
        return not (
            self._search or self._requests or self._to_pack or meeting.queue or meeting.fact_out.entries
        )

    def _stand_down(self) -> None:
        self._search = None
        self._requests.clear()
        self._to_pack.clear()
        self._to_offer.clear()

    def _keep_rounds(self, appetite: Appetite) -> None:
        now = self._ledger.now
        if self._meeting.gave_up_a_fact:
            self._meeting.gave_up_a_fact = False
            self._round_wanted = True
        if self._search is None and not self._round_wanted:
            return
        if appetite.is_in_step():
            self._search, self._round_wanted = None, False
        elif self._search is not None and self._search.is_over():
            self._search = None
            self._recheck_at = now + self._recheck_ms
            self._recheck_ms = min(2 * self._recheck_ms, self._limits.max_backoff_ms)
        if self._search is None and self._round_wanted and now >= self._round_at:
            self._search = Search(
                self._ledger, appetite, appetite.digest.count == 0 and not self._has_sent_facts
            )
            if appetite.digest.count > self._ledger.store.fact_count():
                self.note_fed()  # It is about to.
            self._round_wanted = False
            self._round_at = now + self._limits.summary_ms

    def _next_job(self, mtu: int) -> _Job | None:
        """They take turns, so that a stream of new facts starves neither the search nor its own packs."""
        worth_a_frame = 1 if self._ledger.now >= self._relay_at else ids_per_offer(mtu)
        ready = {
            _Job.OFFER: len(self._to_offer) >= worth_a_frame,
            _Job.PACK: bool(self._to_pack) and len(self._meeting.queue) < self._limits.table,
            _Job.SEARCH: self._search is not None and self._may_step(self._search),
        }
        in_turn = sorted(_Job, key=lambda job: job <= self._last_job)
        return next((job for job in in_turn if ready[job]), None)

    def _may_step(self, search: Search) -> bool:
        if self._meeting.queue or (self._to_pack and not self._has_caught_up):
            return False
        # While the peer is filling us in, most differences are its facts, which no probe of ours can move.
        paced_until = min(self._asked_at, self._fed_at) + self._limits.retry_ms
        paced = search.is_probing() and self._ledger.now < paced_until
        return search.can_step() and not paced

    def _send_later(self, ids: list[ObservationId]) -> None:
        if not ids:
            return
        # A search can turn up a fact that has been announced as well.
        on_the_way = set(self._to_pack).union(*(r.question.ids for r in self._requests.values() if r.packed))
        ids = [id for id in ids if id not in on_the_way]
        self._round_wanted |= len(self._to_pack) + len(ids) > self._limits.window * MAX_OFFER
        self._to_pack.extend(ids)

    @staticmethod
    def _offer_of(ids: list[ObservationId]) -> Question:
        return Question(lambda lacks: list(compress(ids, lacks)), ids)

    def _relay_offer(self, ids: list[ObservationId]) -> Question:
        """Until the peer turns out to lack some, further facts wait a while to share a frame."""

        def then(lacks: list[bool]) -> list[ObservationId]:
            if any(lacks):
                self._relay_at, self._relay_ms = self._ledger.now, self._limits.retry_ms
            return list(compress(ids, lacks))

        if ids:
            self._relay_at = self._ledger.now + self._relay_ms
            self._relay_ms = min(2 * self._relay_ms, self._limits.summary_ms)
        return Question(then, ids)

    def _ask(self, question: Question, packed: bool = False) -> _Request:
        request = _Request(question, self._ledger.now, packed)
        if question.ids or question.spans:
            self._requests[self._token] = request
            self._token = (self._token + 1) & U32_MAX
        return request

    def _due_request(self, mtu: int) -> Proposal | None:
        now = self._ledger.now
        due = next((item for item in self._requests.items() if item[1].due <= now), None)
        if due is None:
            return None
        token, request = due
        frame = encode(self._frame_for(token, request.question))
        if len(frame) <= mtu:
            return Proposal(frame, lambda: self._sent(request))
        # The MTU has shrunk since the question was cut to size.
        del self._requests[token]
        self.restart()
        self.has_more_at_once = True
        return None

    def _frame_for(self, token: int, question: Question) -> Frame:
        me, store = self._ledger.me, self._ledger.store
        if question.spans:
            return Probe(me, token, tuple((span, prints(store, span, token)) for span in question.spans))
        return Offer(me, token, tuple(id[:SHORT_ID] for id in question.ids))

    def _sent(self, request: _Request) -> None:
        now = self._ledger.now
        if request.sends == 0:
            request.first_sent_at = now
        request.sends += 1
        request.due = now + max(self._patience_ms, backoff(request.sends, self._limits))

    def _expect(self, round_trip: int) -> None:
        self._patience_ms = min(2 * round_trip, self._limits.max_backoff_ms)

    def _pack(self, appetite: Appetite, mtu: int) -> Proposal | None:
        ledger = self._ledger
        packer, ids, used = Packer(self._token, mtu), [], 0
        oversized = None
        for id in self._to_pack:
            fact = ledger.store.get(id, ledger.now)
            if fact is not None and fact.dest is None and appetite.keeps(fact):
                if not packer.add(fact):
                    oversized = id
                    break
                ids.append(id)
            used += 1
            if used == MAX_OFFER:
                break

        def commit() -> None:
            for _ in range(used):
                self._to_pack.popleft()
            self._has_sent_facts, self._last_job = True, _Job.PACK
            self._has_caught_up = not self._to_pack
            # If no answer comes, it is asked again as an Offer: the facts may only be slow.
            self._sent(self._ask(self._offer_of(ids), packed=True))

        if ids:
            return Proposal(header(Pack, ledger.me) + packer.body(), commit)
        if oversized is not None:
            self._meeting.queue[oversized] = None
            used += 1
        commit()
        self.has_more_at_once = True
        return None
