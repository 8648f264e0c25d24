"""The rules of "Bookmarks" in `docs/sync.md` that concern the node: keeping them, and asking for receipts.

A receipt is a reply that shows our own facts to be on a peer's disk. It costs that peer a flush, so one peer
is asked at a time, and seldom.
"""

from collections.abc import Iterable

from .contact.outbox import Proposal
from .contact.state import ContactState
from .contact.sync.asker import Asker
from .contact.table import ContactTable
from .context import Context
from .features import Feature
from .log import Log
from .retention import Retention
from .store import best_effort
from .wire import Bookmark, encode
from .writer import Writer

RECEIPT_MS = 30_000


class Bookmarking:
    """A node without a log hands it no frames."""

    def __init__(
        self, context: Context, writer: Writer, contacts: ContactTable, retention: Retention
    ) -> None:
        self._context = context
        self._writer = writer
        self._contacts = contacts
        self._retention = retention
        self.asking: list[tuple[ContactState, Bookmark]] = []  # In this poll.
        self._asked: ContactState | None = None
        self._asked_for = 0
        self._receipt_at = 0
        self._has_looked = False  # At every contact, since `_receipt_at` came.

    def hear(self, contact: ContactState, frame: Bookmark, log: Log) -> None:
        if frame.offered and self._retention.stands_by(contact.sync.nonce, frame.nonce):
            with best_effort():
                self._writer.set_bookmark(log, frame.sender, frame.offered)
        if frame.asks:
            self._writer.flush_in_this_poll()
            self.asking.append((contact, frame))
            contact.negotiation.notices.want(Feature.BOOKMARK)
        elif frame.offered is None and (coverage := contact.sync.coverage):
            coverage.hear_reply(frame)

    def reply(self) -> None:
        """Reply to this poll's questions, if the store has flushed."""
        asking, self.asking, log = self.asking, [], self._context.log
        if not (log and self._writer.is_flushed()):
            return
        for contact, frame in asking:
            nonce, held = self._retention.nonce(contact.sync.nonce), log.bookmark(frame.sender)
            contact.sync.owe_bookmark(encode(Bookmark(self._context.me, False, nonce, None, held)))

    def refresh(self, log: Log) -> None:
        """While some of our facts are not shared: ask for a receipt, if it is time."""
        now = self._context.now
        if now < self._receipt_at:
            return
        # A contact that comes to be able to give one is awake then.
        if self._has_looked and not _able(self._contacts.sleepers.awake.values()):
            return
        self._has_looked = True
        if not (able := _able(self._contacts)):
            return
        # The same peer again has least to be offered. One that did not reply goes last.
        has_failed = self._asked_for > log.shared_through
        contact, asker = max(able, key=lambda pair: (pair[0] is self._asked) != has_failed)
        self._asked, self._asked_for = contact, min(log.written_through, log.flushed_serial)
        routine_ms = contact.timing.path.routine_ms if contact.timing.path else 0
        self._receipt_at, self._has_looked = now + max(RECEIPT_MS, routine_ms), False
        asker.get_receipt(self._asked_for)
        self._contacts.sleepers.wake(contact.addr)

    def end(self, contact: ContactState) -> None:
        if contact is self._asked:
            self._asked, self._receipt_at = None, 0

    def propose(self, contact: ContactState) -> Proposal | None:
        negotiation, coverage = contact.negotiation, contact.sync.coverage
        if coverage and coverage.has_use:
            negotiation.notices.want(Feature.BOOKMARK)
            if negotiation.notices.has_heard:
                coverage.note_feature(negotiation.speaks(Feature.BOOKMARK))
        else:
            coverage = None
        if not negotiation.speaks(Feature.BOOKMARK):
            return None
        return contact.sync.propose_bookmark_reply() or (coverage.propose() if coverage else None)

    def add_timers(self, timers: list[int]) -> None:
        """As for `refresh`."""
        if self._asked:
            timers.append(self._receipt_at)


def _able(contacts: Iterable[ContactState]) -> list[tuple[ContactState, Asker]]:
    linked = (one for one in contacts if not one.timing.puts_off_chores())
    return [(one, asker) for one in linked if (asker := one.sync.asker) and asker.can_get_receipt()]
