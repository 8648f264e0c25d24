"""One round of finding which of our facts a peer lacks: walk, leap and probe."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import compress

from ...consts import MAX_FRAME
from ...context import Context
from ...observation import ObservationId
from ...spans import Span
from ...store import Rank
from ...transport import MeasuredPath
from ...wire import HEADER, MAX_DEPTH, MAX_OFFER, MAX_SPANS, PRINTS, SHORT_ID
from .digests import PeerDigest, is_selective

_FIRST_BATCH = 16
_SAMPLES = 16
_LEAF = 8
"""A span with no more facts than this is cheaper to offer than to probe."""
_WORTH_PROBING = 32
_PIPELINE = 4
# The token, and the length of a list.
_REQUEST_OVERHEAD = HEADER + 5 + 2
_SPAN_BYTES = 1 + 9 + PRINTS


def ids_per_offer(mtu: int) -> int:
    return min(MAX_OFFER, (mtu - _REQUEST_OVERHEAD) // SHORT_ID)


def spans_per_probe(mtu: int) -> int:
    return min(MAX_SPANS, (mtu - _REQUEST_OVERHEAD) // _SPAN_BYTES)


@dataclass(slots=True)
class Question:
    """An Offer of `ids` or a Probe of `spans`. `then` takes the answer, and returns the facts to send."""

    then: Callable[[list[bool]], list[ObservationId]]
    ids: list[ObservationId] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)


def offer_of(ids: list[ObservationId]) -> Question:
    return Question(lambda lacks: list(compress(ids, lacks)), ids)


class _Phase(Enum):
    WALK = auto()
    LEAP = auto()
    PROBE = auto()


class Search:
    def __init__(self, context: Context, peer: PeerDigest, peer_is_empty: bool) -> None:
        self._context = context
        self._store = context.store
        self._peer = peer
        self.peer_is_empty = peer_is_empty
        self._peer_had = peer.digest.count
        self._found = 0
        self._found_before_leap: int | None = None
        self._stretch = 0
        self._thorough = False
        self._to_probe: list[Span] = []
        self._to_offer: deque[ObservationId] = deque()
        self._unanswered = 0
        self.ids_on_offer = 0
        self._start_walking()

    def hear_digest(self, peer: PeerDigest) -> None:
        self._peer = peer

    def is_over(self) -> bool:
        return self._phase is _Phase.PROBE and not (self._to_probe or self._to_offer or self._unanswered)

    def can_step(self, path: MeasuredPath | None) -> bool:
        pipeline = max(_PIPELINE, path.window_bytes // MAX_FRAME) if path else _PIPELINE
        if self._phase is _Phase.PROBE:
            # The root waits for the walk's last answers, since what they turn up would make it differ.
            at_once = 1 if self._to_probe == [Span()] else pipeline
            return self._unanswered < at_once and bool(self._to_probe or self._to_offer)
        streaming = self._phase is _Phase.WALK and self._batch >= MAX_OFFER
        return self._unanswered < (pipeline if streaming else 1)

    def is_probing(self) -> bool:
        return self._phase is _Phase.PROBE

    def step(self, mtu: int, wanted: int | None) -> Question | list[ObservationId]:
        """A bounded piece of work: the next thing to ask, or facts to send without asking (maybe none).

        On a measured path, `wanted` is how many more facts it would take to keep that full.
        """
        if self._phase is _Phase.WALK:
            step = self._walk(mtu, wanted)
        else:
            step = self._leap(mtu) if self._phase is _Phase.LEAP else self._probe(mtu)
        if isinstance(step, Question):
            self._unanswered += 1
            self.ids_on_offer += len(step.ids)
        return step

    def _start_walking(self) -> None:
        count, room = self._store.fact_count(), self._peer.digest.room
        self._phase = _Phase.WALK
        self._cursor: Rank | None = None
        self._batch = _FIRST_BATCH
        # Only an estimate, as facts come and go meanwhile, so it ends the walk only where room is short.
        self._left = count if room is None else min(count, room)
        self._short_of_room = self._left < count

    def _walk(self, mtu: int, wanted: int | None) -> Question | list[ObservationId]:
        batch = MAX_OFFER if self.peer_is_empty else min(self._batch, ids_per_offer(mtu))
        if wanted is not None:
            batch = min(batch, max(wanted, _FIRST_BATCH))
        if self._short_of_room:
            batch = min(batch, self._left)
        ranks = self._store.youngest(self._context.now, batch, self._cursor)
        ids = [rank.id for rank in ranks if not self._peer.finds_too_old(rank.born)]
        self._left -= len(ids)
        if ranks:
            self._cursor = ranks[-1]
        if len(ids) < batch or (self._short_of_room and self._left <= 0):
            self._phase = _Phase.PROBE
            if self._found_before_leap is not None and not self._thorough:
                self._cover_the_rest()
        if self.peer_is_empty:
            return ids
        ids = self._peer.worth_offering(ids)
        return Question(lambda lacks: self._walked(ids, lacks, wanted is not None), ids) if ids else []

    def _walked(self, ids: list[ObservationId], lacks: list[bool], is_paced: bool) -> list[ObservationId]:
        self._found += sum(lacks)
        if is_paced and 2 * sum(lacks) > len(lacks):
            self._batch = MAX_OFFER  # From here on, `wanted` keeps Offers in proportion.
        elif any(lacks) or self._thorough:
            self._batch = min(2 * self._batch, MAX_OFFER)
        elif self._phase is _Phase.WALK and self._left > _WORTH_PROBING:
            peer_has_fewer = self._peer_had + self._found < self._store.fact_count()
            if peer_has_fewer and self._found != self._found_before_leap:
                self._phase, self._stretch, self._found_before_leap = _Phase.LEAP, self._left, self._found
            else:
                self._cover_the_rest()
        return self._offered(ids, lacks)

    def _leap(self, mtu: int) -> Question | list[ObservationId]:
        wanted = min(_SAMPLES, ids_per_offer(mtu))
        stride = -(-self._stretch // wanted)
        samples: list[Rank] = []
        now, last = self._context.now, self._cursor
        while len(samples) < wanted:
            found = self._store.youngest(now, 1, last, stride - 1) or self._store.oldest(now, 1)
            if not found or (last is not None and found[0] >= last):
                break
            samples.append(last := found[0])
        if not samples:
            self._cover_the_rest()
            return []
        return Question(lambda lacks: self._landed(samples, stride, lacks), [rank.id for rank in samples])

    def _landed(self, samples: list[Rank], stride: int, lacks: list[bool]) -> list[ObservationId]:
        self._unanswered -= 1
        self.ids_on_offer -= len(samples)
        known = lacks.index(True) if any(lacks) else len(samples)
        if known:
            self._cursor = samples[known - 1]
        first_look, self._stretch = self._stretch == self._left, stride
        self._left = max(1, self._left - known * stride)
        if first_look and not any(lacks):
            self._cover_the_rest()
        elif stride <= _SAMPLES:
            self._phase, self._batch = _Phase.WALK, 2 * _SAMPLES
        return []

    def _cover_the_rest(self) -> None:
        count = self._store.fact_count()
        if is_selective(self._peer.digest, count) and 2 * (self._peer_had + self._found) < count:
            # Probing a peer that keeps few of our facts would turn up all the others.
            self._start_walking()
            self._thorough, self._batch = True, MAX_OFFER
        else:
            self._phase, self._to_probe = _Phase.PROBE, [Span()]

    def _probe(self, mtu: int) -> Question | list[ObservationId]:
        if self._to_offer:
            ids = self._peer.next_offer(self._to_offer, ids_per_offer(mtu))
            return Question(lambda lacks: self._offered(ids, lacks), ids) if ids else []
        # Depth first, so that a short contact gets as far as some facts.
        room = min(spans_per_probe(mtu), len(self._to_probe))
        spans = [self._to_probe.pop() for _ in range(room)]
        return Question(lambda differs: self._probed(spans, differs), spans=spans)

    def _offered(self, ids: list[ObservationId], lacks: list[bool]) -> list[ObservationId]:
        self._unanswered -= 1
        self.ids_on_offer -= len(ids)
        return list(compress(ids, lacks))

    def _probed(self, spans: list[Span], differs: list[bool]) -> list[ObservationId]:
        self._unanswered -= 1
        for part in compress([part for span in spans for part in span.parts()], differs):
            if self._store.fingerprint(part).facts > _LEAF and part.depth <= MAX_DEPTH:
                self._to_probe.append(part)
            else:
                self._to_offer.extend(sorted(self._store.fact_ids(*part.bounds())))
        return []
