"""The parts of `sent/` put together, and when their work is due."""

from tines.core.store import StoreError
from tines.robot.handovers import Handovers
from tines.robot.host import NodeHost
from tines.robot.inbox.desk import Inbox
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.post.clerk import PostClerk
from tines.robot.post.sender import Sender
from tines.robot.quotas import Quotas
from tines.robot.sent import adoption
from tines.robot.sent.ages import Ages
from tines.robot.sent.cancels import Cancels
from tines.robot.sent.ledger import Ledger
from tines.robot.sent.outbox import Outbox
from tines.robot.sent.streams import Streams
from tines.robot.sent.word import Word
from tines.robot.store import RobotStore
from tines.robot.time.timeline import Timeline

_RETRY_MS = 30_000
_FURTHEST_MS = 2**53


class SentOffice:
    def __init__(
        self,
        store: RobotStore,
        host: NodeHost,
        members: Members,
        clerk: PostClerk,
        inbox: Inbox,
        quotas: Quotas,
        handovers: Handovers,
        timeline: Timeline,
        machine: Machine,
        most: int,
    ) -> None:
        self._store, self._host, self._members, self._handovers = store, host, members, handovers
        self._now = machine.now
        self.ages = ages = Ages(store, timeline, machine)
        self.ledger = ledger = Ledger(store, ages, most)
        self.streams = streams = Streams(store, machine)
        self.cancels = cancels = Cancels(store, host, members, ledger, ages, machine)
        self.sender = sender = Sender(store, members, host, streams, machine)
        word = Word(ledger, ages)
        self.outbox = Outbox(
            store, host, members, sender, inbox, quotas, handovers, ledger, ages, word, cancels, machine
        )
        clerk.on_receipt, clerk.may_believe = word.hear_receipt, streams.may_believe
        clerk.on_arrival.append(word.hear_ack)
        quotas.on_closing.append(self.outbox.note_closing)
        store.on_expiry.append(self.outbox.note_expiry)
        self._has_adopted = store.last_serial == 0 or adoption.is_adopted(store)
        self._not_before = 0

    @property
    def due_at(self) -> int | None:
        """When `catch_up` next has work, on the machine's clock."""
        at, owed_at = self.ledger.due_at if self._has_adopted else 0, self.cancels.due_at
        at = (at if owed_at is None else min(at, owed_at)) - self._store.time_at(0)
        return None if at > _FURTHEST_MS else max(at, self._not_before)

    @property
    def owed_at(self) -> int | None:
        """When a cancel that is owed is next to be tried. The rest can wait until somebody asks."""
        at = self.cancels.due_at
        return None if at is None else max(at - self._store.time_at(0), self._not_before)

    @property
    def version(self) -> tuple[int, int]:
        """It changes whenever an outcome may have."""
        return self.ledger.version, self._members.changes

    def catch_up(self) -> None:
        """Do what is due, and put on disk all that an outcome would go by. Raises `StoreError`."""
        now, ledger = self._now(), self.ledger
        try:
            if (due_at := self.due_at) is not None and now >= due_at:
                self._do_what_is_due(now)
            if ledger.is_unflushed:
                self._host.node.flush(now)
        except StoreError:
            self._not_before = now + _RETRY_MS
            self._host.node.flush(now)  # Only that clears a spoiled transaction.
            raise

    def adopt(self) -> None:
        """Take in what 1.0 sent, before a purge can take any of it. Raises `StoreError`."""
        if not self._has_adopted:
            with self._host.transaction():
                adoption.adopt(self._members.me, self._store, self.ledger, self._handovers, self._now())
                adoption.note_adopted(self._store)
            self._has_adopted = True

    def save(self) -> None:
        """For a checkpoint. Until one, each start looks for 1.0's mail again, which does no harm."""
        if self._has_adopted:
            adoption.note_adopted(self._store)

    def _do_what_is_due(self, now: int) -> None:
        self.adopt()
        if self.ledger.due_at <= self.ages.time():
            self._host.node.next_poll(now)  # Its purge comes first, to tell what has never left.
            self.ledger.catch_up()
        if self.cancels.due_at is not None and self.cancels.due_at <= self.ages.time():
            self.cancels.pay()
