"""Offers our log in order, from as far as the peer is accounted for. It can stop and resume anywhere."""

from collections.abc import Callable
from itertools import compress

from ...context import Context
from ...observation import ObservationId
from ...transport import MeasuredPath
from ...wire import MAX_OFFER
from .coverage import Coverage
from .digests import PeerDigest
from .headlines import Headlines
from .question import FIRST_BATCH, Question, ids_per_offer, most_unanswered

_PAGES_A_STEP = 4
_FACTS_A_MARK = 8  # A contact may be too short for all that one Offer turns up.


class Sweep:
    """It has the methods of a `Search`. The `headlines` that a search has left take turns with the log."""

    peer_is_empty = False

    def __init__(
        self,
        context: Context,
        peer: PeerDigest,
        coverage: Coverage,
        is_going: Callable[[ObservationId], bool],
        headlines: Headlines | None = None,
    ) -> None:
        self._context = context
        self._peer = peer
        self._coverage = coverage
        self._is_going = is_going
        self._headlines = headlines
        self._asked = set() if headlines is None else headlines.asked
        self._is_headlines_turn = True
        self._cursor = 0
        self._end = coverage.log.last_serial
        self._unanswered = self.ids_on_offer = 0
        self._batch = 2 * FIRST_BATCH
        self._has_ended = False

    def hear_digest(self, peer: PeerDigest) -> None:
        self._peer = peer

    def is_over(self) -> bool:
        return self._has_ended and not self._unanswered

    def can_step(self, path: MeasuredPath | None) -> bool:
        at_once = most_unanswered(path) if self._batch == MAX_OFFER else 1
        return not self._has_ended and self._unanswered < at_once

    def is_probing(self) -> bool:
        return False

    def step(self, mtu: int, wanted: int | None) -> Question | list[ObservationId]:
        most = min(self._batch, ids_per_offer(mtu), MAX_OFFER if wanted is None else max(wanted, FIRST_BATCH))
        headlines = self._headlines
        if headlines and (headlines.lead or self._is_headlines_turn):
            self._is_headlines_turn = False
            ids = headlines.take(most, lambda ids: self._peer.worth_offering(self._coverage.uncovered(ids)))
            self._coverage.expect(ids)
        else:
            self._is_headlines_turn, headlines = True, None
            ids = [id for id in self._next_in_log(most) if not self._is_going(id)]
        if not ids:
            return []
        self._unanswered += 1
        self.ids_on_offer += len(ids)
        return Question(lambda lacks: self._offered(ids, lacks, headlines), ids)

    def _next_in_log(self, most: int) -> list[ObservationId]:
        coverage = self._coverage
        self._cursor = max(self._cursor, coverage.through or 0)
        rows: list[tuple[int, ObservationId]] = []
        for _ in range(_PAGES_A_STEP):
            if len(rows) < most and not self._has_ended:
                rows += self._page(most - len(rows))
        for at in range(0, len(rows), _FACTS_A_MARK):
            coverage.mark(rows[at][0] - 1, is_last=False)
            coverage.expect(id for _, id in rows[at : at + _FACTS_A_MARK])
        coverage.mark(self._cursor, is_last=self._has_ended)
        return [id for _, id in rows]

    def _page(self, most: int) -> list[tuple[int, ObservationId]]:
        """Move the cursor on, and return up to `most` facts that are worth offering."""
        page = self._coverage.log.ids_after(self._cursor, MAX_OFFER)
        rows = [row for row in page if row[0] <= self._end]
        worth = self._worth_offering([row for row in rows if row[1] not in self._asked])
        if len(worth) > most:
            self._cursor = worth[most - 1][0]
        elif len(rows) == MAX_OFFER:
            self._cursor = rows[-1][0]
        else:
            self._cursor, self._has_ended = self._end, True
        return worth[:most]

    def _worth_offering(self, rows: list[tuple[int, ObservationId]]) -> list[tuple[int, ObservationId]]:
        """Of facts beyond the room of a peer that keeps much less, it would keep only current values."""
        room, context = self._peer.digest.room, self._context
        is_short = room is not None and not self._coverage.is_whole and room < context.store.fact_count()
        horizon = self._end - (room or 0) if is_short else 0
        ids = [id for serial, id in rows if serial > horizon]
        if old := [id for serial, id in rows if serial <= horizon]:
            ids += context.store._encoded_facts(old, context.now, 1)
        worth = set(self._peer.worth_offering(ids)) if ids else ()
        return [row for row in rows if row[1] in worth]

    def _offered(
        self, ids: list[ObservationId], lacks: list[bool], headlines: Headlines | None
    ) -> list[ObservationId]:
        if headlines is not None:
            headlines.hear(ids, lacks)
        self._unanswered -= 1
        self._batch = min(2 * self._batch, MAX_OFFER)
        self.ids_on_offer -= len(ids)
        return list(compress(ids, lacks))
