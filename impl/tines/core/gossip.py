"""The rules for facts that concern every contact: passing on new ones, and summing up the store."""

from . import bloom
from .ages import U32_MAX
from .channels import Channels
from .contact.negotiation import Dialect
from .contact.outbox import Proposal
from .contact.state import ContactState
from .contact.table import ContactTable
from .context import Context
from .observation import ObservationId
from .wire import Summary, encode


class Gossip:
    def __init__(self, context: Context, contacts: ContactTable, channels: Channels, salt: int) -> None:
        self._context = context
        self._store = context.store
        self._contacts = contacts
        self.channels = channels
        self.salt = salt

    def announce(self, id: ObservationId) -> None:
        """Pass a new fact of this node's own to every contact."""
        seen_to = self.channels.take([id], None, (), is_own=True) if self.channels.each else ()
        for contact in self._contacts:
            if contact not in seen_to:
                contact.announce(id, own=True)
        self._contacts.sleepers.wake_all()

    def pass_on(self, ids: list[ObservationId], source: ContactState | None) -> None:
        """Pass new facts to every contact but the one they came from, and those that that one sees to."""
        covered = source.company.theirs if source else ()
        if source and covered:
            for id in ids:
                source.company.leave(id)
        seen_to = self.channels.take(ids, source, covered, is_own=False) if self.channels.each else ()
        for contact in self._contacts:
            if contact is not source and contact.company.mark not in covered and contact not in seen_to:
                for id in ids:
                    contact.announce(id, own=False)
                self._contacts.sleepers.wake(contact.addr)

    def ack(self, contact: ContactState, id: ObservationId) -> None:
        """A fact came by the basic frames, and is durable."""
        contact.facts.acks.add(id)
        if contact.negotiation.dialect is Dialect.BASIC:
            contact.facts.note_heard(id)

    def forget_missing(self) -> None:
        for contact in self._contacts:
            if contact.facts.outbox:
                contact.facts.forget_missing()
                self._contacts.sleepers.wake(contact.addr)

    def propose_summary(self, contact: ContactState, mtu: int) -> Proposal:
        """A filter of the youngest facts, and of those that this peer is known to have sent."""
        heard = contact.facts.heard
        size = bloom.size_for(self._store.fact_count() + len(heard), mtu)
        room = bloom.FACTS_PER_BYTE * size
        ids = list(heard)[-room:]
        ids += [rank.id for rank in self._store.youngest(self._context.now, room - len(ids))]
        summary = Summary(self._context.me, self.salt, bloom.build(self.salt, ids, size))
        return Proposal(encode(summary), self._next_salt)

    def _next_salt(self) -> None:
        self.salt = (self.salt + 1) & U32_MAX
