"""Decides which frame goes next. Nothing else sends."""

from .companies import Companies
from .consts import MAX_FRAME, MIN_MTU
from .contact.negotiation import Beacon
from .contact.outbox import Proposal
from .contact.state import ContactState
from .contact.table import ContactTable
from .context import Context
from .custody import Custody
from .gossip import Gossip
from .sync import Sync
from .transport import Busy, SendError, Transport
from .wire import Summary, encode


class Scheduler:
    """Peers go in rotation, and each peer's lanes in a circle, so nothing starves however slow the link."""

    def __init__(
        self,
        context: Context,
        contacts: ContactTable,
        transport: Transport,
        custody: Custody,
        gossip: Gossip,
        sync: Sync,
        companies: Companies,
    ) -> None:
        self._contacts = contacts
        self._transport = transport
        self._custody = custody
        self._gossip = gossip
        self._sync = sync
        self._companies = companies
        self._batch = 2 * context.limits.intake  # So that replies keep up with what one poll takes in.
        self._hello = Proposal(encode(Summary.hello(context.me)), lambda: None)
        self._lanes = (self._control, self._mail_replies, self._fact_replies, self._mail, self._facts)
        self.blocked = False

    def send(self) -> bool:
        """A batch on the measured paths, and one frame on the rest. Returns whether there may be more."""
        self.blocked = False
        contacts = self._contacts.rotation()
        unmeasured = [contact for contact in contacts if not contact.timing.path]
        for contact in unmeasured:
            self._stage(contact)
        sent_one = any(self._serve(contact) for contact in unmeasured)
        left = self._batch
        for contact in contacts:
            path = contact.timing.path
            while path and left and path.has_room:
                self._stage(contact)
                if not self._serve(contact):
                    break
                left -= 1
        return sent_one or not left

    def _stage(self, contact: ContactState) -> None:
        contact.facts.stage()
        self._custody.offer(contact)

    def _serve(self, contact: ContactState) -> bool:
        mtu = min(self._transport.mtu_for(contact.addr), MAX_FRAME)
        if mtu < MIN_MTU:
            self.blocked = True
            return False
        for step in range(len(self._lanes)):
            lane = (contact.first_lane + step) % len(self._lanes)
            if proposal := self._lanes[lane](contact, mtu):
                break
        else:
            contact.resume_at(0)
            if contact.can_sleep():
                self._contacts.sleepers.put_to_sleep(contact)
            return False
        try:
            self._transport.send(contact.addr, proposal.frame)
        except Busy:
            self.blocked = True
            return False
        except SendError:
            pass  # As good as lost on the way, and resent like any other loss.
        proposal.commit()
        contact.resume_at((lane + 1) % len(self._lanes))
        self._contacts.move_to_back(contact)
        return True

    def _control(self, contact: ContactState, mtu: int) -> Proposal | None:
        company = self._companies.propose(contact, mtu) if contact.timing.path else None
        return contact.negotiation.notices.propose() or self._beacon(contact, mtu) or company

    def _beacon(self, contact: ContactState, mtu: int) -> Proposal | None:
        beacon = contact.negotiation.due_beacon()
        if beacon is None:
            return None
        if beacon is Beacon.DIGEST:
            proposal = self._sync.propose_digest(contact)
        else:
            proposal = self._hello if beacon is Beacon.HELLO else self._gossip.propose_summary(contact, mtu)

        def commit() -> None:
            proposal.commit()
            contact.negotiation.sent(beacon)

        return Proposal(proposal.frame, commit)

    def _mail_replies(self, contact: ContactState, mtu: int) -> Proposal | None:
        return contact.mail.propose_reply(mtu)

    def _fact_replies(self, contact: ContactState, mtu: int) -> Proposal | None:
        return contact.sync.propose_answer() or contact.facts.acks.propose(mtu)

    def _mail(self, contact: ContactState, mtu: int) -> Proposal | None:
        return contact.mail.outbox.propose(mtu)

    def _facts(self, contact: ContactState, mtu: int) -> Proposal | None:
        return contact.facts.outbox.propose(mtu) or contact.sync.propose_request(mtu)
