"""A board cannot put mail in order, so its keeper hands it one message of a thread at a time."""

from collections.abc import Callable
from heapq import heappop, heappush

from tines.core.envelope import is_envelope
from tines.core.observation import NodeId, ObservationId
from tines.core.store import MailRecord, MailState
from tines.robot.host import NodeHost
from tines.robot.inbox.entry import Rank, Thread
from tines.robot.inbox.open_mail import OpenMail, records_for
from tines.robot.store import RobotStore
from tines.robot.time.withholding import Withholding


class BoardQueues:
    """It reads the boards' mail as it is asked about it. What it has not read has not been offered."""

    def __init__(
        self,
        store: RobotStore,
        host: NodeHost,
        mail: OpenMail,
        withholding: Withholding,
        is_waiting: Callable[[ObservationId], bool],
    ) -> None:
        self._store, self._host, self._mail, self._withholding = store, host, mail, withholding
        self._is_waiting = is_waiting
        self._as_of: int | None = None
        self._read_through: dict[NodeId, int] = {}
        self._queues: dict[Thread, list[tuple[Rank, ObservationId]]] = {}  # Each is a heap.
        self._queued: dict[ObservationId, tuple[Thread, Rank]] = {}
        self.stirred: dict[Thread, None] = {}
        """The threads whose next message may be offered now."""

    def may_give(self, record: MailRecord, now: int) -> bool:
        if self._host.node._is_urgent(record.id):
            return True
        self._read(record.to, now)
        if (queued := self._queued.get(record.id)) is None:
            return not self._is_waiting(record.id)
        first = self._first(queued[0], now)
        return first is None or first >= (queued[1], record.id)

    def drop(self, id: ObservationId) -> None:
        if queued := self._queued.pop(id, None):
            self.stirred[queued[0]] = None

    def offer(self, now: int) -> None:
        """Call it when all is flushed."""
        while self.stirred:
            thread, _ = self.stirred.popitem()
            self._read(thread.board, now)
            if first := self._first(thread, now):
                self._host.node._offer(first[1], now)

    def _first(self, thread: Thread, now: int) -> tuple[Rank, ObservationId] | None:
        store, queue = self._store, self._queues.get(thread)
        while queue:
            record = store.mail_record(queue[0][1], now)
            if record and record.state is not MailState.CLOSED and not store._withholds(record, now):
                return queue[0]
            heappop(queue)
        self._queues.pop(thread, None)
        return None

    def _read(self, board: NodeId, now: int) -> None:
        if self._as_of != self._withholding.reviews:  # What was withheld may be back.
            self._as_of = self._withholding.reviews
            self._read_through, self._queues, self._queued = {}, {}, {}
        for record in records_for(self._store, board, self._read_through.get(board, 0), now):
            if queued := self._place_of(record, now):
                self._queued[record.id] = queued
                heappush(self._queues.setdefault(queued[0], []), (queued[1], record.id))
            self._read_through[board] = record.serial

    def _place_of(self, record: MailRecord, now: int) -> tuple[Thread, Rank] | None:
        if entry := self._mail.get(record.id):
            is_hidden = self._is_waiting(record.id) and not entry.is_urgent
            return (entry.thread, entry.rank) if entry.thread and not is_hidden else None
        mail = self._store.stored_mail(record.id, now)
        if mail is None or is_envelope(mail) or mail.observer != self._host.node.id:
            return None
        # It is written plain.
        return Thread(mail.observer, record.to, mail.topic), Rank(0, record.serial, b"")
