"""Finding what a board lacks. It takes the place of the search.

A board has no bookmarks, drops most of what it is given, and may be back every minute. Comparing stores
would find the same differences each time, and send it the same facts, its own old readings among them. So
the node keeps a bookmark on its behalf, in memory. A round offers current values, and then the log from the
bookmark on. Of the board's own facts it offers only current values, and those only once the board has had
time to replace them.
"""

from collections import deque
from collections.abc import Callable
from itertools import compress, islice
from typing import NamedTuple

from ...context import Context
from ...observation import NodeId, ObservationId
from ..timing import Timing
from .coverage import Coverage
from .digests import PeerDigest
from .question import FIRST_BATCH, Question, ids_per_offer
from .sweep import Sweep

_SMALL = 1024  # With no more room, the current values that come first can fill it.


class _Place(NamedTuple):
    serial: int
    facts: int
    """How many the board had, as that contact began."""


class BoardRounds:
    """One contact's. It leaves the bookmark for the next."""

    def __init__(self, context: Context, timing: Timing, coverage: Coverage, board: NodeId) -> None:
        self._context, self._coverage, self._board = context, coverage, board
        self._own_from = timing.opened_at + context.limits.summary_ms
        self._place = _Place(*place) if (place := context.board_places.get(board)) else None
        self._count: int | None = None
        self._serial_at_opening = coverage.log.last_serial
        self.put_off: list[ObservationId] = []
        """The board's own current values, for a later round."""

    def begin(self, peer: PeerDigest, is_going: Callable[[ObservationId], bool]) -> Sweep:
        context, coverage, digest = self._context, self._coverage, peer.digest
        if self._count is None:
            self._count = digest.count
            if self._place and 2 * digest.count < self._place.facts:
                self._place = None  # It has been erased.
        coverage.begin()
        coverage.note_gap()  # What a board has had is not safe with it.
        room = 2**64 if digest.room is None else digest.room
        is_known = self._place is not None or coverage.through is not None
        # A board that is at its room would push out one current value for another, at every wake.
        most = 0 if is_known and digest.count >= room else min(room, _SMALL)
        current = list(islice(context.store._headlines(context.now), most))
        own = dict.fromkeys(
            [*self.put_off, *sorted(context.store._made_by(self._board, current, context.now))]
        )
        others = [id for id in current if id not in own]
        is_early = context.now < self._own_from
        self.put_off = [*own] if is_early else []
        start = self._place.serial if self._place else 0
        if room <= _SMALL:
            start = max(start, coverage.log.last_serial - room)
        return _Round(
            context,
            peer,
            coverage,
            is_going,
            start,
            [*([] if is_early else filter(self._may_lack, own)), *others],
            is_known,
        )

    def _may_lack(self, own: ObservationId) -> bool:
        """Not what it has just brought, nor what that has replaced."""
        context, serial = self._context, self._coverage.log.serial_of(own)
        is_old = serial is not None and serial <= self._serial_at_opening
        return is_old and bool(context.store._encoded_facts([own], context.now, 1))

    def forget(self) -> None:
        """The board wants facts that it did not want before."""
        self._place = None
        self._context.board_places.pop(self._board, None)

    def end(self) -> None:
        if self._count is not None and self._coverage.through is not None:
            self._context.board_places[self._board] = _Place(self._coverage.through, self._count)


class _Round(Sweep):
    """With `is_known`, the board has had the current values before. It then gets no more of them once an
    Offer shows that it still has them."""

    def __init__(
        self,
        context: Context,
        peer: PeerDigest,
        coverage: Coverage,
        is_going: Callable[[ObservationId], bool],
        start: int,
        current: list[ObservationId],
        is_known: bool,
    ) -> None:
        super().__init__(context, peer, coverage, is_going)
        self._cursor, self._current, self._is_known = start, deque(current), is_known

    def step(self, mtu: int, wanted: int | None) -> Question | list[ObservationId]:
        if not self._current:
            return super().step(mtu, wanted)
        most = min(FIRST_BATCH if self._is_known else len(self._current), ids_per_offer(mtu))
        ids = [id for id in self._peer.next_offer(self._current, most) if not self._is_going(id)]
        if not ids:
            return []
        self._asked.update(ids)
        self._coverage.expect(ids)
        self._unanswered += 1
        self.ids_on_offer += len(ids)
        return Question(lambda lacks: self._offered_current(ids, lacks), ids)

    def _offered_current(self, ids: list[ObservationId], lacks: list[bool]) -> list[ObservationId]:
        """Each is the last of one writer's run, which another's may have replaced."""
        store, now = self._context.store, self._context.now
        replaced = {id for id in compress(ids, lacks) if not store._is_current(id, now)}
        self._coverage.confirm(replaced)
        wanted = [id for id in self._offered(ids, lacks, None) if id not in replaced]
        if self._is_known and not wanted:
            self._current.clear()
        return wanted

    def _worth_offering(self, rows: list[tuple[int, ObservationId]]) -> list[tuple[int, ObservationId]]:
        own = self._context.store._made_by(
            self._peer.digest.sender, [id for _, id in rows], self._context.now
        )
        return super()._worth_offering([row for row in rows if row[1] not in own])
