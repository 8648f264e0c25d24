"""One contact's facts, as far as they go by the basic frames."""

from collections import OrderedDict
from collections.abc import Collection

from .. import bloom
from ..consts import SUMMARY_BYTES
from ..context import Context
from ..events import Delivered
from ..observation import NodeId, ObservationId
from ..recent import Recent
from ..store import Rank
from ..wire import Ack, Summary
from .outbox import AckQueue, Outbox
from .timing import Timing


class ContactFacts:
    def __init__(self, context: Context, timing: Timing) -> None:
        self._context = context
        self._store = context.store
        self._limits = context.limits
        self.acks = AckQueue(context, timing, Ack)
        self.outbox = Outbox(context, timing)
        self._is_slowed = False
        self._queue: OrderedDict[ObservationId, None] = OrderedDict()
        self._cursor: Rank | None = None  # The last fact that was compared with a summary.
        self.gave_up = False
        self._board: NodeId | None = None
        self._opened_at = timing.opened_at
        self._heard: Recent[ObservationId, None] | None = None

    def note_board(self, board: NodeId) -> None:
        self._board = board

    def queued(self) -> int:
        return len(self._queue)

    @property
    def heard(self) -> Collection[ObservationId]:
        """The facts that a peer without sync has lately sent. Summaries list them, so that it goes quiet."""
        return self._heard or ()

    def is_idle(self) -> bool:
        return not self._queue and self.outbox.is_empty()

    def is_quiet(self) -> bool:
        return not (self._queue or self.gave_up) and self.outbox.is_empty() and self.acks.is_empty()

    def compare(self, summary: Summary) -> None:
        """Queue what the peer lacks. The cursor carries on from the last summary, so all get a turn."""
        scan = self._limits.scan
        ranks = self._store.youngest(self._context.now, scan + 1, self._cursor)
        dropped: Collection[ObservationId] = ()
        if self._board:
            ids = (rank.id for rank in ranks[:scan])
            dropped = self._dropped_by(
                self._board, [id for id in ids if not bloom.holds(summary.salt, summary.bits, id)]
            )
        for rank in ranks[:scan]:
            if len(self._queue) >= self._limits.table:
                return
            self._cursor = rank
            is_settled = rank.id in self.outbox or rank.id in dropped
            if not is_settled and not bloom.holds(summary.salt, summary.bits, rank.id):
                self.send_later(rank.id)
        if len(ranks) <= scan:
            self._cursor = None

    def send_later(self, id: ObservationId) -> None:
        self._queue[id] = None

    def announce(self, id: ObservationId) -> None:
        """A new fact goes first."""
        self._queue[id] = None
        self._queue.move_to_end(id, last=False)
        if len(self._queue) > self._limits.table:
            self._queue.popitem()

    def stage(self) -> None:
        outbox = self.outbox
        # Unlike mail, a fact can be given up on: the next comparison finds it again.
        while id := outbox.first_due(tired=True):
            outbox.remove(id)
            self.gave_up = True
        while self._queue and self._has_room() and outbox.first_due() is None:
            id, _ = self._queue.popitem(last=False)
            if id not in outbox and self._may_go(id) and self._store.mail_state(id) is None:
                outbox.add(id, self._context.now)

    def acked(self, peer: NodeId, id: ObservationId) -> None:
        if self.outbox.settle(id):
            self._is_slowed = False
            self._context.emit(Delivered(peer, id))

    def take_gave_up(self) -> bool:
        """Whether a fact has been given up on since the last call."""
        gave_up, self.gave_up = self.gave_up, False
        return gave_up

    def slow_down(self) -> None:
        """Send one fact at a time, until the peer acks again."""
        self._is_slowed = True

    def note_heard(self, id: ObservationId) -> None:
        self._heard = self._heard or Recent(bloom.FACTS_PER_BYTE * SUMMARY_BYTES)
        self._heard.put(id, None)

    def forget_heard(self) -> None:
        self._heard = None

    def forget_missing(self) -> None:
        for id in [id for id in self.outbox if not self._may_go(id)]:
            self.outbox.remove(id)

    def hand_over_to_sync(self) -> None:
        self._queue.clear()  # The first round covers these, in fewer bytes.
        self._heard = None
        self._is_slowed = False

    def _dropped_by(self, board: NodeId, ids: list[ObservationId]) -> set[ObservationId]:
        """A board is sent no fact of its own but a current value that it has had time to replace."""
        store, now = self._store, self._context.now
        own = store._made_by(board, ids, now)
        if now < self._opened_at + self._limits.summary_ms:
            return own
        return own - {id for id in store._made_by(board, [*own], now, 1) if store._is_current(id, now)}

    def _may_go(self, id: ObservationId) -> bool:
        return self._store.contains(id) and bool(self._store._travelling([id]))

    def _has_room(self) -> bool:
        return not (self.outbox if self._is_slowed else self.outbox.is_full())
