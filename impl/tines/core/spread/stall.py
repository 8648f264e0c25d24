"""Backing off from a peer without the feature that takes nothing. It cannot say that it is full.

The basic profile goes on offering it everything, round and round. Here a window that earns no reply at all is
taken back, and one message at a time is tried, ever more rarely, until there is a reply.
"""

from ..contact.state import ContactState
from .flow import Kind
from .shared import Shared

_FEW = 8  # So few are left to the basic profile's own backoff.


class Stall:
    def __init__(self, shared: Shared, contact: ContactState) -> None:
        self._shared = shared
        self._contact = contact
        self._replied_at = shared.context.now
        self._trials = 0
        self._holds_direct = False  # A full carrier may still take its own mail.
        self.try_at: int | None = None
        """Set while the peer is stalled."""

    def note_reply(self, is_direct: bool) -> None:
        self._replied_at = self._shared.context.now
        if self.try_at is not None and self._holds(is_direct):
            self.try_at, self._trials, self._holds_direct = None, 0, False
            self._contact.mail.cursor.rewind_by(self._replied_at)

    def stage(self) -> None:
        contact, now, items = self._contact, self._shared.context.now, self._shared.stock.items
        outbox, timing = contact.mail.outbox, contact.timing
        tired = items.get(outbox.first_to_give_way() or b"")
        if tired is None or tired.flow.kind is Kind.URGENT:
            return
        if self.try_at is None and (len(outbox) <= _FEW or now - self._replied_at < timing.patience_ms):
            return
        self._holds_direct |= tired.to == contact.peer
        offers = [item for id in outbox if (item := items.get(id)) and item.flow.kind is not Kind.URGENT]
        self._shared.custody.take_back(contact, [i.id for i in offers if self._holds(i.to == contact.peer)])
        self.try_at = now + timing.ask_again_ms(self._trials)
        self._trials += 1
        contact.mail.cursor.rewind_by(self.try_at)

    def allows(self, is_direct: bool) -> bool:
        """Whether another may go on offer."""
        if self.try_at is None or not self._holds(is_direct):
            return True
        return self._shared.context.now >= self.try_at and self._contact.mail.outbox.is_empty()

    def _holds(self, is_direct: bool) -> bool:
        return self._holds_direct or not is_direct
