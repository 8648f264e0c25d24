"""The rules for mail. Methods are named after the actions of `model/Custody.tla`."""

from collections.abc import Callable, Iterable
from enum import Enum

from .contact.mail import Candidate
from .contact.outbox import Precedence
from .contact.state import ContactState
from .contact.table import ContactTable
from .context import Context
from .events import Delivered
from .features import Feature
from .guard import Source, Standing
from .observation import Observation, ObservationId
from .scribe import Cause
from .spread.clerk import Clerk
from .spread.stock import Stock
from .store import MailRecord, MailState, best_effort
from .writer import Writer


class Forwarding(Enum):
    """How a node passes mail on. It is a local choice, and a fleet may mix them."""

    CUSTODY = "custody"
    """Hand mail to a carrier and then offer it only to the recipient: few copies, little airtime."""
    EPIDEMIC = "epidemic"
    """Offer mail to everyone until the recipient itself acks: it arrives along any connected path."""
    SPREAD = "spread"
    """Move custody only towards the recipient, and give spares to everyone who has room for them."""


def may_offer(state: MailState | None, to_recipient: bool) -> bool:
    return state is MailState.CARRIED or (to_recipient and state in (MailState.RELEASED, MailState.SPARE))


def may_ack(state: MailState | None, is_recipient: bool, from_first_giver: bool) -> bool:
    """A carrier acks one peer at most, so custody moves down a tree and never round a cycle."""
    return state is not None and (is_recipient or (state is MailState.CARRIED and from_first_giver))


def state_after_ack(state: MailState, from_recipient: bool, forwarding: Forwarding) -> MailState:
    if from_recipient:
        return MailState.CLOSED
    if state is MailState.CARRIED and forwarding is not Forwarding.EPIDEMIC:
        return MailState.RELEASED
    return state


class Custody:
    def __init__(
        self, context: Context, writer: Writer, contacts: ContactTable, forwarding: Forwarding
    ) -> None:
        self._context = context
        self._store = context.store
        self._writer = writer
        self._contacts = contacts
        self.forwarding = forwarding
        self._stock: Stock | None = None
        self._clerk = Clerk()
        # Where the last contact stopped relaying, so that short contacts do not all offer the same mail.
        self.relay_from = 0
        self._offering: dict[ContactState, None] = {}  # Among them, all whose outboxes hold mail.

    def spread_by(self, stock: Stock, clerk: Clerk) -> None:
        self._stock, self._clerk = stock, clerk

    def send(self) -> None:
        """The store has new mail, which every contact may offer once it is flushed."""
        for contact in self._contacts:
            contact.mail.cursor.look_again()
        self._contacts.sleepers.wake_all()

    def reconsider(self) -> None:
        """Mail that the contacts have passed over may be wanted now."""
        for contact in self._contacts:
            contact.mail.cursor.rewind_by(self._context.now)
        self._contacts.sleepers.wake_all()

    def reroute(self) -> None:
        """Take back the offers that the router no longer allows, and make those that it now does."""
        for contact in self._offering:
            self._withdraw_forbidden(contact)
        self.reconsider()

    def identify(self, contact: ContactState, is_wired: bool) -> None:
        """The peer of this contact has just become known."""
        contact.mail.identify(is_wired)
        if contact in self._offering:
            self._withdraw_forbidden(contact)
            for id in [id for id in contact.mail.outbox if self.peer_gave(contact, id)]:
                contact.mail.outbox.remove(id)

    def withdraw_relayed(self, contact: ContactState) -> None:
        """Its peer does not carry, and mail may have gone on offer before it said so."""
        for id in list(contact.mail.outbox):
            record = self._store.mail_record(id, self._context.now)
            if record and contact.peer not in (record.to, self._clerk.keeper_of(record.to)):
                contact.mail.outbox.remove(id)

    def end(self, contact: ContactState) -> None:
        self._offering.pop(contact, None)

    def receive(self, contact: ContactState, mail: Observation, as_spare: bool = False) -> None:
        """A first copy came in this contact, and is durable."""
        self.send()
        if as_spare:
            return
        # Our own mail can be new only after a wipe. An ack of it could close a cycle with one from before.
        if self._store.mail_state(mail.id) is MailState.CARRIED and mail.observer != self._context.me:
            contact.mail.note_given(mail.id)

    def ack(self, contact: ContactState, id: ObservationId, as_spare: bool = False) -> None:
        """Reply to a durable copy: with an ack if the rule allows it, or else with a Holding."""
        record = self._store.mail_record(id, self._context.now)
        if record is None or self._writer.is_unflushed(id):
            return
        if self.earns_ack(contact, record, as_spare):
            contact.mail.acks.add(id)
        else:
            self.decline(contact, id)

    def earns_ack(self, contact: ContactState, record: MailRecord, as_spare: bool) -> bool:
        is_given = not as_spare and contact.mail.was_given(record.id)
        return may_ack(record.state, record.to == self._context.me, is_given)

    def decline(self, contact: ContactState, id: ObservationId) -> None:
        """Tell the peer to stop sending it, if it can be told."""
        if contact.negotiation.speaks(Feature.SYNC) or contact.negotiation.speaks(Feature.SPREAD):
            contact.mail.holdings.add(id)

    def reply_to_slip(self, contact: ContactState, id: ObservationId, *, is_for_us: bool) -> None:
        if is_for_us:
            contact.mail.acks.add(id)
        else:
            self.decline(contact, id)

    def release(self, contact: ContactState, source: Source, id: ObservationId) -> None:
        """The peer acked `id`."""
        outbox = contact.mail.outbox
        id = outbox.meant_by(id)
        was_refused, was_spare = outbox.is_tired(id), outbox.is_spare(id)
        if outbox.settle(id) and not was_spare:
            contact.mail.note_taken(was_refused)
            self.hear_taken(contact, source, id)

    def hear_taken(self, contact: ContactState, source: Source, id: ObservationId) -> None:
        """It has acked what it was offered in this contact, as custody or as its own."""
        peer = source.peer
        self._context.emit(Delivered(peer, id, mail=True))
        record = self._store.mail_record(id, self._context.now)
        if record is None:
            return
        from_recipient = peer == record.to and self._is_believed(source, record)
        # Only a carrier that has chosen to take it is known to be no less likely to deliver it.
        is_chosen = contact.negotiation.speaks(Feature.SPREAD) and not contact.mail.was_blind(id)
        stays = self.forwarding is Forwarding.SPREAD and not is_chosen
        state = state_after_ack(
            record.state, from_recipient, Forwarding.EPIDEMIC if stays else self.forwarding
        )
        if scribe := self._clerk.scribe:
            scribe.explain(id, Cause.ACKED, peer, contact.peer_time)
        if state is not record.state:
            with best_effort():
                if from_recipient:
                    self._clerk.note_arrival(record)
                    self._tell_giver(id)
                self._writer.advance(id, state)
            self._withdraw(id)
        elif scribe:
            scribe.note_if_unmoved(id)

    def hear_arrived(self, id: ObservationId) -> None:
        """A carrier says that this plain mail has arrived. It may lie, so a custodian only releases."""
        if (state := self._store.mail_state(id)) in (MailState.SPARE, MailState.CARRIED):
            with best_effort():
                self._tell_giver(id)
                self._writer.advance(id, MailState.CLOSED if state is MailState.SPARE else MailState.RELEASED)
            self._withdraw(id)

    def tell_if_arrived(self, contact: ContactState, stub: MailRecord) -> None:
        """The peer has named this plain mail."""
        if stub.to != self._context.me and self._clerk.has_arrived(stub):
            contact.mail.arrivals.add(stub.id)

    def desist(self, contact: ContactState, id: ObservationId) -> None:
        """The peer has `id` and will not take custody. That ends the resends, and nothing else."""
        contact.mail.outbox.settle(contact.mail.outbox.meant_by(id))

    def close(self, id: ObservationId) -> bool:
        if self._store.mail_state(id) is None:
            return False
        self._writer.advance(id, MailState.CLOSED)
        self._withdraw(id)
        return True

    def clear(self, id: ObservationId) -> None:
        """A trusted slip covers it."""
        if self._store.mail_state(id) is MailState.SPARE:
            self.shed(id)
        else:
            self.close(id)

    def shed(self, id: ObservationId) -> bool:
        """Let a spare go. Returns False if it is none, as when custody has been taken back."""
        if (state := self._store.mail_state(id)) not in (MailState.SPARE, MailState.RELEASED):
            if self._stock:
                self._stock.note_rewritten(id)
            return False
        self._clerk.note_shed(id, state)
        if state is MailState.SPARE:
            self._writer.remove_mail(id)
        else:
            self._writer.advance(id, MailState.CLOSED)
        self._withdraw(id)
        return True

    def may_name(self, contact: ContactState, id: ObservationId) -> MailState | None:
        """Its state, if it may go to this peer in some form."""
        record = self._store.mail_record(id, self._context.now)
        return record.state if record and self._may_go(contact, record) else None

    def give(self, contact: ContactState, id: ObservationId, precedence: Precedence, as_spare: bool) -> None:
        """Put it on offer, if the rules allow. If custody has gone meanwhile, it goes as a spare."""
        record = self._store.mail_record(id, self._context.now)
        if record is None or id in contact.mail.outbox or not self._may_go(contact, record):
            return
        direct = record.to == contact.peer
        as_spare |= not may_offer(record.state, direct) or (not direct and self.peer_gave(contact, id))
        gives_spares = self.forwarding is not Forwarding.CUSTODY and contact.negotiation.speaks(
            Feature.SPREAD
        )
        if gives_spares or not as_spare:
            self._put_on_offer(contact, record, self._context.now, precedence, as_spare)

    def give_to_recipient(self, id: ObservationId) -> None:
        if record := self._store.mail_record(id, self._context.now):
            for contact in self._contacts.with_peer(record.to):
                self.give(contact, id, Precedence.DIRECT, as_spare=False)
                self._contacts.sleepers.wake(contact.addr)

    def give_up(self, contact: ContactState) -> ObservationId | None:
        """Take back one offer to which the peer has not replied, if there is one."""
        if id := contact.mail.outbox.first_to_give_up():
            contact.mail.outbox.remove(id)
        return id

    def take_back(self, contact: ContactState, ids: Iterable[ObservationId]) -> None:
        for id in ids:
            contact.mail.outbox.remove(id)

    def expire(self) -> bool:
        expired = self._writer.purge()
        if expired:
            self.trim()
        return bool(expired)

    def trim(self) -> None:
        """Stop offering whatever the store has let go."""
        for id in {id for contact in self._offering for id in contact.mail.outbox}:
            self._withdraw(id)

    def offer(self, contact: ContactState, allows: Callable[[bool], bool] | None = None) -> None:
        """Put the next mail for this contact in its outbox. `allows` is told whether it is the peer's own."""
        now, mail = self._context.now, contact.mail
        if contact.peer is None and now < contact.timing.identified_by():
            return  # Who the peer is decides what goes first.
        while mail.cursor.has_more() and mail.outbox.first_due() is None:
            candidate = mail.cursor.peek(contact.peer)
            if candidate is None:
                return
            is_wanted = self._is_wanted(contact, candidate)
            if is_wanted and self._may_give(contact, candidate.record):
                if (allows and not allows(candidate.direct)) or not mail.make_room():
                    return
                record, direct = candidate
                recipient_first = not direct and self._contacts.with_peer(record.to)
                self._put_on_offer(
                    contact, record, now + (contact.timing.patience_ms if recipient_first else 0)
                )
                if not direct:
                    self.relay_from = record.serial
            elif is_wanted and contact.peer is None:  # It may be given once the peer is known.
                mail.cursor.rewind_by(now + contact.timing.longest_wait_ms)
            mail.cursor.move_past(candidate)

    def _tell_giver(self, id: ObservationId) -> None:
        """Plain mail gets no receipt, so without this its copies would fill the way that it came."""
        item = self._stock.items.get(id) if self._stock else None
        if item and item.giver and item.stream is None:
            for contact in self._contacts.with_peer(item.giver.peer):
                if contact.negotiation.speaks(Feature.SPREAD):
                    contact.mail.arrivals.add(id)
                    self._contacts.sleepers.wake(contact.addr)

    def _put_on_offer(
        self,
        contact: ContactState,
        record: MailRecord,
        due: int,
        precedence: Precedence = Precedence.DIRECT,
        as_spare: bool = False,
    ) -> None:
        router, direct = self._context.router, record.to == contact.peer
        stand_in = router.stand_in(record) if router and direct and contact.mail.is_wired else None
        contact.mail.outbox.add(record.id, due, stand_in, precedence, as_spare)
        self._offering[contact] = None
        if self._stock:
            self._stock.note_sent(record.id, record.serial)
            if not contact.negotiation.notices.has_heard and not direct:
                contact.mail.note_blind(record.id)

    def _is_wanted(self, contact: ContactState, candidate: Candidate) -> bool:
        # The store's filtering is not trusted: all of it is checked again here.
        record, direct = candidate
        return (
            direct == (record.to == contact.peer)
            and may_offer(record.state, direct)
            and self._is_ready(contact, record)
            and record.id not in contact.mail.outbox
            and not self.peer_gave(contact, record.id)
        )

    def _may_go(self, contact: ContactState, record: MailRecord) -> bool:
        is_open = record.state <= MailState.RELEASED
        return is_open and self._is_ready(contact, record) and self._may_give(contact, record)

    def _is_ready(self, contact: ContactState, record: MailRecord) -> bool:
        now, outflow = self._context.now, self._context.outflow
        if record.to != contact.peer:
            is_keeper = contact.peer is not None and self._clerk.keeper_of(record.to) == contact.peer
            if (outflow and outflow.holds_mail()) or not (contact.takes_others_mail or is_keeper):
                return False
        return not (
            record.expired(now) or self._store._withholds(record, now) or self._writer.is_unflushed(record.id)
        )

    def _is_believed(self, source: Source, record: MailRecord) -> bool:
        if source.standing is not Standing.BELIEVED:
            return source.standing is Standing.OWN_BOARD
        router = self._context.router
        return source.is_proven or router is None or not router.needs_proof(record)

    def _may_give(self, contact: ContactState, record: MailRecord) -> bool:
        router = self._context.router
        return router is None or router.may_give(record, contact.peer, is_wired=contact.mail.is_wired)

    def _withdraw_forbidden(self, contact: ContactState) -> None:
        if self._context.router:
            for id in list(contact.mail.outbox):
                record = self._store.mail_record(id, self._context.now)
                if record and not self._may_give(contact, record):
                    contact.mail.outbox.remove(id)

    def peer_gave(self, contact: ContactState, id: ObservationId) -> bool:
        """Over any link. Acks go by one contact alone, as another may be with the peer's earlier life."""
        return any(other.mail.was_given(id) for other in self._contacts.with_peer(contact.peer))

    def _withdraw(self, id: ObservationId) -> None:
        self._offering = {contact: None for contact in self._offering if contact.mail.outbox}
        offering = [contact for contact in self._offering if id in contact.mail.outbox]
        record = self._store.mail_record(id, self._context.now) if offering else None
        for contact in offering:
            outbox = contact.mail.outbox
            if record is None or not may_offer(
                record.state, record.to == contact.peer or outbox.is_spare(id)
            ):
                contact.mail.outbox.remove(id)
                self._contacts.sleepers.wake(contact.addr)
