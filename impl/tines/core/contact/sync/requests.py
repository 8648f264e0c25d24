"""The window of requests that one peer has yet to answer."""

from dataclasses import dataclass

from ...ages import U32_MAX
from ...context import Context
from ...events import Delivered
from ...observation import ObservationId
from ...spans import PARTS
from ...wire import SHORT_ID, Answer, Offer, Probe, encode
from ..outbox import Proposal
from ..timing import Timing
from .answers import from_bits, prints
from .search import Question, offer_of


@dataclass(slots=True)
class _Request:
    question: Question
    due: int
    packed: bool = False
    tries: int = 0
    first_sent_at: int = 0


class Requests:
    def __init__(self, context: Context, timing: Timing, first_token: int) -> None:
        self._context = context
        self._timing = timing
        self.next_token = first_token & U32_MAX
        self._unanswered: dict[int, _Request] = {}

    def __len__(self) -> int:
        return len(self._unanswered)

    def is_full(self) -> bool:
        return len(self._unanswered) >= self._context.limits.window

    def packed_ids(self) -> set[ObservationId]:
        """The facts that are on their way."""
        return set().union(*(request.question.ids for request in self._unanswered.values() if request.packed))

    def ask(self, question: Question) -> None:
        if question.ids or question.spans:
            self._add(_Request(question, self._context.now))

    def note_pack(self, ids: list[ObservationId]) -> None:
        """A Pack has gone with `next_token`. It is asked again as an Offer: the facts may only be slow."""
        request = _Request(offer_of(ids), self._context.now, packed=True)
        self._add(request)
        self._sent(request)

    def hear(self, answer: Answer) -> list[ObservationId]:
        """The facts that this answer shows the peer to lack."""
        request = self._unanswered.get(answer.token)
        if request is None:
            self._timing.note_second_answer(answer.token)
            return []
        question = request.question
        flags = from_bits(answer.bits, len(question.ids) or PARTS * len(question.spans))
        if flags is None or request.tries == 0:
            return []
        del self._unanswered[answer.token]
        self._timing.note_answer(answer.token, self._context.now - request.first_sent_at, request.tries)
        if request.packed:
            for id, lacks in zip(question.ids, flags, strict=True):
                if not lacks:
                    self._context.emit(Delivered(answer.sender, id))
            if request.tries == 1:
                return []  # It refused the rest, and its nonce will say when to try again.
        return question.then(flags)

    def first_due(self) -> int | None:
        """The token of a request to send now."""
        now = self._context.now
        for token, request in self._unanswered.items():
            if request.due <= now:
                return token
        return None

    def propose(self, token: int) -> Proposal:
        me, store, request = self._context.me, self._context.store, self._unanswered[token]
        if spans := request.question.spans:
            frame = encode(Probe(me, token, tuple((span, prints(store, span, token)) for span in spans)))
        else:
            frame = encode(Offer(me, token, tuple(id[:SHORT_ID] for id in request.question.ids)))
        return Proposal(frame, lambda: self._sent(request))

    def drop(self, token: int) -> None:
        del self._unanswered[token]

    def clear(self) -> None:
        self._unanswered.clear()

    def wake(self) -> None:
        for request in self._unanswered.values():
            request.due = min(request.due, self._timing.answer_due_at())

    def add_timers(self, timers: list[int]) -> None:
        for request in self._unanswered.values():
            timers.append(request.due)

    def _add(self, request: _Request) -> None:
        self._unanswered[self.next_token] = request
        self.next_token = (self.next_token + 1) & U32_MAX

    def _sent(self, request: _Request) -> None:
        if request.tries == 0:
            request.first_sent_at = self._context.now
        request.tries += 1
        request.due = self._timing.ask_again_at(request.tries)
