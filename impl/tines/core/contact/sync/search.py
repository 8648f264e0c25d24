"""One round of finding which of our facts a peer lacks: headlines, walk, leap and probe."""

from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from itertools import compress

from ...context import Context
from ...observation import ObservationId
from ...spans import Span
from ...store import Rank
from ...transport import MeasuredPath
from ...wire import MAX_DEPTH, MAX_OFFER
from .coverage import Coverage
from .digests import PeerDigest, is_selective, may_be_close
from .headlines import Headlines
from .question import FIRST_BATCH, Question, ids_per_offer, most_unanswered, offer_of, spans_per_probe

_SAMPLES = 16
_LEAF = 8
"""A span with no more facts than this is cheaper to offer than to probe."""
_WORTH_PROBING = 32


class _Phase(Enum):
    WALK = auto()
    CHOOSE = auto()
    """The walk has stopped, and the peer's bookmark decides what follows."""
    LEAP = auto()
    PROBE = auto()


def _grown(batch: int, lacks: list[bool], is_paced: bool) -> int:
    """On a measured path it can jump, since `wanted` then keeps Offers in proportion."""
    return MAX_OFFER if is_paced and 2 * sum(lacks) > len(lacks) else min(2 * batch, MAX_OFFER)


class Search:
    def __init__(
        self, context: Context, peer: PeerDigest, peer_is_empty: bool, coverage: Coverage | None
    ) -> None:
        self._context = context
        self._store = context.store
        self._peer = peer
        self.peer_is_empty = peer_is_empty
        self._coverage = coverage
        self.last_serial = coverage.log.last_serial if coverage else 0  # It deals with the facts up to this.
        self.leaves_rest_to_sweep = False
        self._may_choose = coverage is not None and coverage.leaves_bookmarks
        self.headlines = Headlines(context, peer.digest.room)
        self._headline_batch = FIRST_BATCH
        self._is_headlines_turn = False
        # Until they lose the lead. It is handed this search, which it would otherwise keep in memory.
        self._put_off: Callable[[Search], list[ObservationId]] | None = None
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
        if self._phase is _Phase.PROBE:
            # The root waits for the walk's last answers, since what they turn up would make it differ.
            at_once = 1 if self._to_probe == [Span()] else most_unanswered(path)
            return self._unanswered < at_once and bool(self._to_probe or self._to_offer)
        if self._phase is _Phase.CHOOSE and self._coverage and self._coverage.awaits_held():
            return False
        batch = self._headline_batch if self.headlines.lead else self._batch
        streaming = self._phase is _Phase.WALK and batch >= MAX_OFFER
        return self._unanswered < (most_unanswered(path) if streaming else 1)

    def is_probing(self) -> bool:
        return self._phase is _Phase.PROBE

    def step(self, mtu: int, wanted: int | None) -> Question | list[ObservationId]:
        """A bounded piece of work: the next thing to ask, or facts to send without asking (maybe none).

        On a measured path, `wanted` is how many more facts it would take to keep that full.
        """
        if self._phase is _Phase.WALK:
            step = self._headline_or_walk(mtu, wanted)
        elif self._phase is _Phase.CHOOSE:
            step = self._choose()
        else:
            step = self._leap(mtu) if self._phase is _Phase.LEAP else self._probe(mtu)
        return self._follow(step) if isinstance(step, Question) else self._to_send(step)

    def _follow(self, question: Question) -> Question | list[ObservationId]:
        if not (question.ids or question.spans):
            return []
        self._unanswered += 1
        self.ids_on_offer += len(question.ids)

        def then(flags: list[bool]) -> list[ObservationId]:
            self._unanswered -= 1
            self.ids_on_offer -= len(question.ids)
            return self._to_send(question.then(flags))

        return Question(then, question.ids, question.spans)

    def _to_send(self, ids: list[ObservationId]) -> list[ObservationId]:
        if self._coverage:
            ids = self._coverage.uncovered(ids)  # The bookmark may have come since they were offered.
            self._coverage.expect(ids)
        return ids

    def _uncovered(self, ids: list[ObservationId]) -> list[ObservationId]:
        ids = self._store._travelling(ids)
        return self._coverage.uncovered(ids) if self._coverage else ids

    def _worth_offering(self, ids: list[ObservationId]) -> list[ObservationId]:
        return self._peer.worth_offering(self._uncovered(ids))

    def _start_walking(self) -> None:
        count, room = self._store.fact_count(), self._peer.digest.room
        self._phase = _Phase.WALK
        self._cursor: Rank | None = None
        self._batch = FIRST_BATCH
        # Only an estimate, as facts come and go meanwhile, so it ends the walk only where room is short.
        self._left = count if room is None else min(count, room)
        self._short_of_room = self._left < count

    def _headline_or_walk(self, mtu: int, wanted: int | None) -> Question | list[ObservationId]:
        headlines, is_paced = self.headlines, wanted is not None
        batch = self._headline_batch if headlines.lead else self._batch
        batch = MAX_OFFER if self.peer_is_empty else min(batch, ids_per_offer(mtu))
        if wanted is not None:
            batch = min(batch, max(wanted, FIRST_BATCH))
        if headlines.lead and self.peer_is_empty:
            return headlines.take(batch, self._uncovered)
        if headlines.lead and not headlines.asked:
            return self._open(min(batch, ids_per_offer(mtu) // 2), is_paced)
        if headlines.lead or (headlines and self._is_headlines_turn):
            self._is_headlines_turn, was_leading = False, headlines.lead
            ids = headlines.take(batch, self._worth_offering)
            if was_leading and not headlines:
                self._batch = max(self._batch, self._headline_batch)  # So that the path stays full.
            return Question(lambda lacks: self._headlined(ids, lacks, is_paced), ids)
        if self._put_off:
            put_off, self._put_off = self._put_off, None
            return put_off(self)
        ids = self._walk(batch)
        return ids if self.peer_is_empty else Question(lambda lacks: self._walked(ids, lacks, is_paced), ids)

    def _open(self, batch: int, is_paced: bool) -> Question:
        """The first Offer has the start of the walk too, so that known headlines cost no round trip."""
        first = self.headlines.take(batch, self._worth_offering)
        walked = self._walk(batch)
        if not walked and self._phase is _Phase.WALK:  # The youngest facts are those very headlines.
            walked = self._walk(batch)

        def then(lacks: list[bool]) -> list[ObservationId]:
            lacking = self._headlined(first, lacks[: len(first)], is_paced)

            def go_on(search: Search) -> list[ObservationId]:
                return search._walked(walked, lacks[len(first) :], is_paced) if walked else []

            if self.headlines.lead and self._phase is _Phase.WALK:
                self._put_off = go_on
                return lacking
            return lacking + go_on(self)

        return Question(then, first + walked)

    def _headlined(self, ids: list[ObservationId], lacks: list[bool], is_paced: bool) -> list[ObservationId]:
        self._found += sum(lacks)
        self.headlines.hear(ids, lacks)
        if any(lacks):
            self._headline_batch = _grown(self._headline_batch, lacks, is_paced)
        return list(compress(ids, lacks))

    def _walk(self, batch: int) -> list[ObservationId]:
        if self._short_of_room:
            batch = min(batch, self._left)
        ranks = self._store.youngest(self._context.now, batch, self._cursor)
        ids = [rank.id for rank in ranks if not self._peer.finds_too_old(rank.born)]
        self._left -= len(ids)
        if ranks:
            self._cursor = ranks[-1]
        uncovered = self._uncovered(ids)
        if len(ids) < batch or (self._short_of_room and self._left <= 0):
            self._phase = _Phase.PROBE
            if self._may_choose and len(ids) == batch:
                self._phase = _Phase.CHOOSE
            else:
                self._end_walk(is_out_of_room=len(ids) == batch)
        elif self._may_choose and not uncovered:
            self._phase = _Phase.CHOOSE
        ids = [id for id in uncovered if id not in self.headlines.asked]
        if self._may_choose or self.headlines:
            self.headlines.note_asked(ids)
        return ids if self.peer_is_empty else self._peer.worth_offering(ids)

    def _end_walk(self, is_out_of_room: bool) -> None:
        self._phase = _Phase.PROBE
        if self._found_before_leap is not None and not self._thorough:
            self._cover_the_rest()
        elif is_out_of_room and self._coverage:
            self._coverage.note_gap()

    def _walked(self, ids: list[ObservationId], lacks: list[bool], is_paced: bool) -> list[ObservationId]:
        self._found += sum(lacks)
        if any(lacks) or self._thorough:
            self._batch = _grown(self._batch, lacks, is_paced)
        self._is_headlines_turn = 4 * sum(lacks) >= len(lacks)
        if not (any(lacks) or self._thorough) and self._phase is _Phase.WALK and self._left > _WORTH_PROBING:
            if self._may_choose:
                self._phase = _Phase.CHOOSE
            else:
                self._leap_or_cover()
        return list(compress(ids, lacks))

    def _choose(self) -> list[ObservationId]:
        """Probing costs by the difference between the stores, and a sweep by what has come since."""
        coverage, self._may_choose = self._coverage, False
        has_bookmarks = coverage is not None and coverage.held is not None
        if coverage and has_bookmarks:
            is_far_behind = 2 * (self.last_serial - (coverage.through or 0)) > self._store.fact_count()
            if not (is_far_behind and may_be_close(coverage.our_digest(), self._peer.digest)):
                self._phase, self.leaves_rest_to_sweep = _Phase.PROBE, True
                return []
        if self._left > 0:
            self._leap_or_cover()
        elif has_bookmarks or not self._short_of_room:
            self._phase, self._to_probe = _Phase.PROBE, [Span()]
        else:
            self._end_walk(is_out_of_room=True)
        return []

    def _leap_or_cover(self) -> list[ObservationId]:
        peer_has_fewer = self._peer_had + self._found < self._store._travelling_count()
        if not peer_has_fewer or self._found == self._found_before_leap:
            self._cover_the_rest()
        elif self.headlines and not self.headlines.has_sampled:
            self._phase, self._is_headlines_turn, self._put_off = _Phase.WALK, True, Search._leap_or_cover
        else:
            self._phase, self._stretch, self._found_before_leap = _Phase.LEAP, self._left, self._found
        return []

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
        count = self._store._travelling_count()
        if is_selective(self._peer.digest, count) and 2 * (self._peer_had + self._found) < count:
            # Probing a peer that keeps few of our facts would turn up all the others.
            self._start_walking()
            self._thorough, self._batch = True, MAX_OFFER
        else:
            self._phase, self._to_probe = _Phase.PROBE, [Span()]

    def _probe(self, mtu: int) -> Question:
        if self._to_offer:
            return offer_of(self._peer.next_offer(self._to_offer, ids_per_offer(mtu)))
        # Depth first, so that a short contact gets as far as some facts.
        room = min(spans_per_probe(mtu), len(self._to_probe))
        spans = [self._to_probe.pop() for _ in range(room)]
        return Question(lambda differs: self._probed(spans, differs), spans=spans)

    def _probed(self, spans: list[Span], differs: list[bool]) -> list[ObservationId]:
        for part in compress([part for span in spans for part in span.parts()], differs):
            if self._store._travelling_fingerprint(part).facts > _LEAF and part.depth <= MAX_DEPTH:
                self._to_probe.append(part)
            else:
                self._to_offer.extend(self._uncovered(sorted(self._store.fact_ids(*part.bounds()))))
        return []
