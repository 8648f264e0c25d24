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
        self._has_ended = False

    def hear_digest(self, peer: PeerDigest) -> None:
        self._peer = peer

    def is_over(self) -> bool:
        return self._has_ended and not self._unanswered

    def can_step(self, path: MeasuredPath | None) -> bool:
        return not self._has_ended and self._unanswered < most_unanswered(path)

    def is_probing(self) -> bool:
        return False

    def step(self, mtu: int, wanted: int | None) -> Question | list[ObservationId]:
        most = ids_per_offer(mtu) if wanted is None else min(ids_per_offer(mtu), max(wanted, FIRST_BATCH))
        coverage = self._coverage
        if self._headlines and self._is_headlines_turn:
            ids = self._peer.worth_offering(coverage.uncovered(self._headlines.take(most)))
            coverage.expect(ids)
        else:
            self._cursor, ids = max(self._cursor, coverage.through or 0), []
            for _ in range(_PAGES_A_STEP):
                if len(ids) < most and not self._has_ended:
                    ids += self._page(most - len(ids))
            coverage.expect(ids)
            coverage.mark(self._cursor, self._has_ended)
        self._is_headlines_turn = not self._is_headlines_turn
        ids = [id for id in ids if not self._is_going(id)]
        if not ids:
            return []
        self._unanswered += 1
        self.ids_on_offer += len(ids)
        return Question(lambda lacks: self._offered(ids, lacks), ids)

    def _page(self, most: int) -> list[ObservationId]:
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
        return [id for _, id in worth[:most]]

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

    def _offered(self, ids: list[ObservationId], lacks: list[bool]) -> list[ObservationId]:
        self._unanswered -= 1
        self.ids_on_offer -= len(ids)
        return list(compress(ids, lacks))
