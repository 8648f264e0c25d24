"""What the rest of the node calls when it spreads mail. It hands each frame to the contact's part for it."""

from collections.abc import Iterator
from typing import NoReturn

from ..admission import Admission, Verdict
from ..contact.state import ContactState
from ..contact.table import ContactTable
from ..context import Context
from ..custody import Custody, Forwarding
from ..envelope import is_manifest
from ..features import Feature
from ..guard import Source
from ..marks import mark_of
from ..observation import NodeId, Observation, ObservationId
from ..scribe import Cause
from ..slip import Mark, Slip, slip_of
from ..store import best_effort
from ..wire import Arrived, Choice, Lots, Tender
from ..wire import Room as RoomFrame
from ..writer import Writer
from .adoption import Adoption
from .clerk import Clerk
from .dealings import ContactDealings
from .flow import Flow, Kind, Role
from .manifests import Manifests
from .places import Manner
from .placing import Placing
from .room import Room
from .shared import Shared
from .slips import Slips
from .stock import Item, Stock
from .taking import Taking
from .waits import Waits


class Spreader:
    def __init__(
        self,
        context: Context,
        writer: Writer,
        admission: Admission,
        contacts: ContactTable,
        custody: Custody,
        clerk: Clerk,
        waits: Waits,
        unsent_after: int | None,
    ) -> None:
        self._context, self._writer, self._admission = context, writer, admission
        self._contacts, self._custody, self._clerk, self._waits = contacts, custody, clerk, waits
        self.stock = stock = Stock(context, unsent_after)
        self._slips = slips = Slips(context, stock, clerk)
        self._room = room = Room(context, stock, waits, self._shed, custody.forwarding is Forwarding.SPREAD)
        takes_spares = custody.forwarding is not Forwarding.CUSTODY
        self._placing = Placing(context, room, clerk, takes_spares=takes_spares)
        self._shared = Shared(
            context, writer, contacts, custody, clerk, waits, stock, slips, room, self._placing
        )
        self._dealings: dict[ContactState, ContactDealings] = {}
        self._tenders: list[tuple[ContactState, Tender]] = []  # Of this poll.
        self._room_seen = 0
        self.taking = Taking(self._shared, admission)
        self.adoption = Adoption(self._shared, admission)
        self.manifests = Manifests(self._shared, admission, self.taking, self._read, self._with)
        writer.report_to(stock, slips)
        custody.spread_by(stock, clerk)
        admission.spread_by(room)

    # Contacts

    def identify(self, peer: NodeId) -> None:
        self._waits.meet(mark_of(peer), self._context.now)

    def end(self, contact: ContactState) -> None:
        if contact.peer is not None:
            self._waits.part(mark_of(contact.peer), self._context.now)
        self.adoption.note(contact, is_basic=False)
        if dealings := self._dealings.pop(contact, None):
            contact.mail.deal_by(None)  # Or the two would keep each other alive.
            dealings.chooser.end()

    def reconsider(self, *, has_new_roster: bool = False) -> None:
        """Mail that was passed over may be offered now, or taken."""
        if has_new_roster:
            self._slips.read_again()
        for dealings in self._dealings.values():
            dealings.namer.start_again()
            if has_new_roster:
                dealings.chooser.trust_again()

    def name_again(self, contact: ContactState) -> None:
        """Its peer was left others' mail to get from another robot, and no longer is."""
        if dealings := self._dealings.get(contact):
            dealings.namer.start_again()

    def refresh(self) -> None:
        """Tell the peers that were put off, if there may now be room."""
        if self._room_changes != self._room_seen:
            self._room_seen = self._room_changes
            for contact, dealings in self._dealings.items():
                if dealings.chooser.owes_room:
                    dealings.chooser.look_for_room()
                    self._contacts.sleepers.wake(contact.addr)

    def has_more_at_once(self) -> bool:
        """Whether `refresh` has work again, as when a kept place has lapsed since."""
        return self._room_changes != self._room_seen and any(
            dealings.chooser.owes_room for dealings in self._dealings.values()
        )

    def offer(self, contact: ContactState) -> None:
        """In place of `Custody.offer`, which it calls for a peer without the feature."""
        self._read()
        dealings = self._dealings.get(contact)
        if dealings is None and not self.stock.flows:
            contact.mail.cursor.stand_aside()
            return
        manner = (dealings or self._with(contact)).stage()
        self.adoption.note(contact, manner is Manner.BASIC and self._custody.forwarding is Forwarding.SPREAD)

    # Frames

    def hear_tender(self, contact: ContactState, source: Source, tender: Tender) -> Iterator[Observation]:
        """Gives the mail that it promotes. The Choice waits for `answer`."""
        self._read()
        self._tenders.append((contact, tender))
        dealings = self._with(contact)
        dealings.namer.tendering.hear_tender(tender)
        for id in dealings.chooser.promotable(tender):
            if scribe := self._clerk.scribe:
                scribe.explain(id, Cause.TOOK, source.peer, contact.peer_time)
            if mail := self._admission.promote(id, source):
                yield mail

    def answer(self) -> None:
        """After the flush."""
        tenders, self._tenders = self._tenders, []
        for contact, tender in tenders:
            self._read()
            if dealings := self._dealings.get(contact):
                with best_effort():
                    for slip in dealings.chooser.answer(tender):
                        dealings.namer.give_slip(slip)

    def hear(self, contact: ContactState, source: Source, frame: Choice | Lots | RoomFrame) -> None:
        self._read()
        dealings = self._with(contact)
        if isinstance(frame, Choice):
            dealings.namer.hear_choice(source, frame)
        elif isinstance(frame, RoomFrame):
            dealings.namer.hear_room(frame)
        elif frame.asks:
            dealings.chooser.hear_lots(frame)
        else:
            dealings.namer.tendering.hear_lots(frame)

    def hear_arrived(self, contact: ContactState, arrived: Arrived) -> None:
        self._read()
        for item in filter(None, map(self.stock.items.get, arrived.ids)):
            if item.stream is None and item.role is not Role.INBOX and item.to not in self._clerk.boards():
                if scribe := self._clerk.scribe:
                    scribe.explain(item.id, Cause.ARRIVED, contact.peer, contact.peer_time)
                self._custody.hear_arrived(item.id)
                self.stock.note_spent(item.id)

    def hear_reply(self, contact: ContactState, source: Source, id: ObservationId, *, is_ack: bool) -> None:
        if dealings := self._dealings.get(contact):
            dealings.namer.hear_reply(source, id, is_ack)
            if item := self.stock.items.get(id):
                dealings.stall.note_reply(item.to == contact.peer)

    # Bodies

    def note_distrusted(self, contact: ContactState, mail: Observation) -> None:
        chooser = self._with(contact).chooser
        chooser.note_body(mail.id)
        if not is_manifest(mail):  # Its file may have gone for room a moment ago, and may come again.
            chooser.note_distrusted(mail.id, self.stock.flow_of(mail))
        self._room.withdraw(mail.id)

    def take(self, contact: ContactState, source: Source, mail: Observation, *, as_spare: bool) -> Verdict:
        """Mail that a peer has brought and the guard has passed. Raises `StoreError` and `Unreadable`."""
        self._read()
        id, dealings = mail.id, self._with(contact)
        dealings.chooser.note_body(id)
        self._room.redeem(id)
        try:
            if mail.expired:
                return Verdict.IGNORED
            if slip := slip_of(mail):
                verdict = self._take_slip(slip)
                self._slips.note_taker(id, source.peer)
            else:
                if scribe := self._clerk.scribe:
                    scribe.explain(id, Cause.TOOK, source.peer, contact.peer_time)
                verdict, cover = self.taking.take(source, mail, as_spare)
                if cover and contact.negotiation.speaks(Feature.SPREAD):
                    dealings.namer.give_slip(cover)
                if verdict is Verdict.NO_ROOM:
                    self._refuse(contact, mail)
        finally:
            if id not in self.stock.items:
                self._room.withdraw(id)
        if verdict in (Verdict.NEW, Verdict.SLIP):
            self.stock.note_giver(id, dealings.namer.tendering.giver())
        return verdict

    def take_spare(self, source: Source, mail: Observation) -> Verdict:
        """`take`, for what came with no contact."""
        self._read()
        if mail.expired:
            return Verdict.IGNORED
        if slip := slip_of(mail):
            return self._take_slip(slip)
        if scribe := self._clerk.scribe:
            scribe.explain(mail.id, Cause.STICK, source.peer)
        verdict, _ = self.taking.take(source, mail, as_spare=True)
        if verdict is Verdict.NEW:
            self._custody.send()
        return verdict

    def slips(self) -> Slips:
        self._read()
        return self._slips

    def issue(self, mail: Observation) -> bool:
        """A slip of this node's own. False if too many of those have yet to arrive."""
        self._read()
        slip = slip_of(mail)
        assert slip is not None
        flow = Flow(mark_of(slip.to), mark_of(mail.observer), Kind.SLIP)
        if not (self._slips.latest(flow, slip.label.stream) or self._slips.make_room_to_write(flow)):
            return False
        if self._slips.add(slip, is_written_here=True) is None:
            return False
        if scribe := self._clerk.scribe:
            scribe.note_slip_written(slip)
        self._clear(slip)
        self._custody.send()
        return True

    def was_sent(self, id: ObservationId) -> bool:
        self.stock.read()
        return (item := self.stock.items.get(id)) is None or item.was_sent

    def is_urgent(self, id: ObservationId) -> bool:
        self.stock.read()
        return (item := self.stock.items.get(id)) is not None and item.flow.kind is Kind.URGENT

    @property
    def _room_changes(self) -> int:
        return self.stock.tally.frees + self._waits.meetings

    def _read(self) -> None:
        self.stock.read()
        self._slips.refresh()

    def _with(self, contact: ContactState) -> ContactDealings:
        if (dealings := self._dealings.get(contact)) is None:
            dealings = self._dealings[contact] = ContactDealings(self._shared, contact, self._is_bid_for)
            contact.mail.deal_by(dealings)
            contact.mail.cursor.look_again()
        return dealings

    def _is_bid_for(self, id: ObservationId) -> bool:
        """Each more custodian would pin more room, so custody is offered to one peer at a time."""
        return any(dealings.namer.is_bidding(id) for dealings in self._dealings.values())

    def _refuse(self, contact: ContactState, mail: Observation) -> NoReturn:
        """A recipient's Holding says `later`, so that the peer stops at once and is told when to go on."""
        if mail.dest and mail.dest.to == self._context.me and contact.negotiation.speaks(Feature.SPREAD):
            self._with(contact).chooser.note_refused(self.stock.item_of(mail))
            self._custody.decline(contact, mail.id)
        raise self._room.why_not()

    def _take_slip(self, slip: Slip) -> Verdict:
        is_for_us = slip.to == self._context.me
        if (is_for_us or self._context.carries) and (held := self._slips.add(slip)):
            self._writer.note_change()
            if (is_for_us or self.stock.covered_by(slip)) and self._slips.is_trusted(held):
                if is_for_us:
                    if scribe := self._clerk.scribe:
                        scribe.hear_slip(slip)
                    self._clerk.hear(slip)
                self._clear(slip)
            self._custody.send()
        return Verdict.SLIP

    def _clear(self, slip: Slip) -> None:
        if slip.recipient not in self._clerk.boards():
            for item in self.stock.covered_by(slip):
                if slip.mark(item.number) is Mark.CANCELLED:
                    self._clerk.note_cancelled(item.id)
                if scribe := self._clerk.scribe:
                    scribe.explain_by_slip(item.id, slip, item.number)
                self._custody.clear(item.id)

    def _shed(self, item: Item) -> None:
        is_missed = item.id not in self.stock.spent
        if scribe := self._clerk.scribe:
            scribe.explain(item.id, Cause.SHED)
        if self._custody.shed(item.id) and is_missed:
            for contact, dealings in self._dealings.items():
                if contact.negotiation.speaks(Feature.SPREAD):
                    dealings.chooser.note_dropped(item.flow)
