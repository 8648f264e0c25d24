"""What the rest of the node calls when it spreads mail. It hands each frame to the contact's part for it."""

from collections.abc import Iterator

from ..admission import Admission, Verdict
from ..contact.negotiation import BASIC, SYNC
from ..contact.outbox import Proposal
from ..contact.state import ContactState
from ..contact.table import ContactTable
from ..context import Context
from ..custody import Custody, Forwarding
from ..features import Feature
from ..guard import Source
from ..marks import mark_of
from ..observation import NodeId, Observation, ObservationId
from ..post import Filing
from ..slip import Mark, Slip, slip_of
from ..store import MailState, best_effort
from ..wire import Arrived, Choice, Lots, Tender
from ..wire import Room as RoomFrame
from ..writer import Writer
from .adoption import Adoption
from .choosing import Chooser
from .clerk import Clerk
from .flow import Flow, Kind, Role
from .naming import Manner, Namer
from .placing import Placing, Refusal, Terms
from .room import Room
from .shared import Shared
from .slips import Slips
from .stall import Stall
from .stock import Item, Stock
from .waits import Waits


class _Dealings:
    """One contact's. Most meetings need none, so it is made on first use."""

    def __init__(self, namer: Namer, chooser: Chooser, stall: Stall) -> None:
        self.namer, self.chooser, self.stall = namer, chooser, stall
        self.asked_at: int | None = None
        self.decide_at: int | None = None

    def note_asked(self, now: int) -> int:
        self.asked_at = now if self.asked_at is None else self.asked_at
        return self.asked_at

    def note_manner(self, decide_at: int | None) -> None:
        self.decide_at = decide_at

    def is_quiet(self) -> bool:
        return self.decide_at is None and self.namer.is_quiet() and self.chooser.is_quiet()

    def propose(self, mtu: int) -> Proposal | None:
        return self.namer.propose(mtu)

    def propose_reply(self, mtu: int) -> Proposal | None:
        return self.chooser.propose(mtu)

    def add_timers(self, timers: list[int]) -> None:
        timers += (at for at in (self.decide_at, self.stall.try_at) if at is not None)
        self.namer.add_timers(timers)
        self.chooser.add_timers(timers)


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
        self._dealings: dict[ContactState, _Dealings] = {}
        self._tenders: list[tuple[ContactState, Tender]] = []  # Of this poll.
        self._room_seen = 0
        self.adoption = Adoption(self._shared, admission)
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

    def refresh(self) -> None:
        """Tell the peers that were put off, if there may now be room."""
        if (changes := self.stock.tally.frees + self._waits.meetings) != self._room_seen:
            self._room_seen = changes
            for contact, dealings in self._dealings.items():
                if dealings.chooser.owes_room:
                    dealings.chooser.look_for_room()
                    self._contacts.sleepers.wake(contact.addr)

    def offer(self, contact: ContactState) -> None:
        """In place of `Custody.offer`, which it calls for a peer without the feature."""
        self._read()
        dealings = self._dealings.get(contact)
        if dealings is None and not self.stock.flows:
            contact.mail.cursor.stand_aside()
            return
        dealings = dealings or self._with(contact)
        was_undecided = dealings.decide_at is not None
        manner = self._manner(contact, dealings)
        dealings.chooser.stage()
        dealings.namer.stage(manner)
        self.adoption.note(contact, manner is Manner.BASIC and self._custody.forwarding is Forwarding.SPREAD)
        if contact.peer is None and contact.timing.is_far:
            self._custody.offer(contact)  # It may be the recipient, and asking would cost a round trip.
            return
        if manner is not Manner.BASIC:
            contact.mail.cursor.stand_aside()
            return
        if was_undecided:
            contact.mail.cursor.look_again()
        dealings.stall.stage()
        self._custody.offer(contact, dealings.stall.allows)

    # Frames

    def hear_tender(self, contact: ContactState, source: Source, tender: Tender) -> Iterator[Observation]:
        """Gives the mail that it promotes. The Choice waits for `answer`."""
        self._read()
        self._tenders.append((contact, tender))
        dealings = self._with(contact)
        dealings.namer.hear_tender(tender)
        for id in dealings.chooser.promotable(tender):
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
            dealings.namer.hear_lots(frame)

    def hear_arrived(self, arrived: Arrived) -> None:
        self._read()
        for item in filter(None, map(self.stock.items.get, arrived.ids)):
            if item.stream is None and item.role is not Role.INBOX and item.to not in self._clerk.boards():
                self._custody.hear_arrived(item.id)
                self.stock.note_spent(item.id)

    def hear_reply(self, contact: ContactState, source: Source, id: ObservationId, *, is_ack: bool) -> None:
        if dealings := self._dealings.get(contact):
            dealings.namer.hear_reply(source, id, is_ack)
            if item := self.stock.items.get(id):
                dealings.stall.note_reply(item.to == contact.peer)

    # Bodies

    def needs_body(self, id: ObservationId, *, as_spare: bool) -> bool:
        """Of mail that the store knows."""
        state = self._context.store.mail_state(id)
        return state is not None and (
            self._placing.is_lacking(id, state) or (state is MailState.SPARE and not as_spare)
        )

    def note_distrusted(self, contact: ContactState, mail: Observation) -> None:
        chooser = self._with(contact).chooser
        chooser.note_body(mail.id)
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
                verdict = self._take_mail(contact, source, mail, as_spare)
        finally:
            if id not in self.stock.items:
                self._room.withdraw(id)
        if verdict in (Verdict.NEW, Verdict.SLIP):
            self.stock.note_giver(id, dealings.namer.giver())
        return verdict

    def write(self, mail: Observation, *, is_urgent: bool, parts: int) -> None:
        """This node's own. `parts` is how many are to be written, this one included."""
        assert mail.dest is not None
        self.stock.hurry(mail.id, is_urgent)
        flow, role = self.stock.flow_of(mail), Role.INBOX if mail.dest.to == self._context.me else Role.OWN
        try:
            if not self._room.has(flow, role, count=parts):
                raise self._room.why_not()
            self._admission.place(mail, flow, role, self._admission.filing(mail))
        except BaseException:
            self.stock.hurry(mail.id, False)
            raise

    def issue(self, mail: Observation) -> bool:
        """A slip of this node's own. False if too many of those have yet to arrive."""
        self._read()
        slip = slip_of(mail)
        assert slip is not None
        flow = Flow(mark_of(slip.to), mark_of(mail.observer), Kind.SLIP)
        if not (self._slips.latest(flow, slip.label.stream) or self._slips.has_room_to_write()):
            return False
        if self._slips.add(slip, is_written_here=True) is None:
            return False
        self._clear(slip)
        self._custody.send()
        return True

    def was_sent(self, id: ObservationId) -> bool:
        self.stock.read()
        return (item := self.stock.items.get(id)) is None or item.was_sent

    def is_urgent(self, id: ObservationId) -> bool:
        self.stock.read()
        return (item := self.stock.items.get(id)) is not None and item.flow.kind is Kind.URGENT

    def _read(self) -> None:
        self.stock.read()
        self._slips.refresh()

    def _with(self, contact: ContactState) -> _Dealings:
        if (dealings := self._dealings.get(contact)) is None:
            parts = Namer(self._shared, contact, self._is_bid_for), Chooser(self._shared, contact)
            dealings = self._dealings[contact] = _Dealings(*parts, Stall(self._shared, contact))
            contact.mail.deal_by(dealings)
            contact.mail.cursor.look_again()
        return dealings

    def _is_bid_for(self, id: ObservationId) -> bool:
        """Each more custodian would pin more room, so custody is offered to one peer at a time."""
        return any(dealings.namer.is_bidding(id) for dealings in self._dealings.values())

    def _manner(self, contact: ContactState, dealings: _Dealings) -> Manner:
        negotiation, timing = contact.negotiation, contact.timing
        if negotiation.notices.has_heard or Feature.SPREAD not in self._context.features:
            dealings.note_manner(None)
            return Manner.NAMED if negotiation.speaks(Feature.SPREAD) else Manner.BASIC
        if dealings.asked_at is None and not self.stock.flows:
            return Manner.UNDECIDED
        negotiation.notices.want(Feature.SPREAD)
        asked_at = dealings.note_asked(self._context.now)
        # A notice that went before our hello would have been replied to before that was.
        has_passed_it_over = negotiation.dialect is SYNC and asked_at == timing.opened_at
        decide_at = asked_at + (timing.longest_wait_ms if timing.path else timing.retry_ms)
        if (
            negotiation.dialect is BASIC
            or self._context.now >= decide_at
            or (has_passed_it_over and not timing.path)
        ):
            dealings.note_manner(None)
            return Manner.BASIC
        dealings.note_manner(decide_at)
        return Manner.UNDECIDED

    def _take_slip(self, slip: Slip) -> Verdict:
        is_for_us = slip.to == self._context.me
        if (is_for_us or self._context.carries) and (held := self._slips.add(slip)):
            self._writer.note_change()
            if (is_for_us or self.stock.covered_by(slip)) and self._slips.is_trusted(held):
                if is_for_us:
                    self._clerk.hear(slip)
                self._clear(slip)
            self._custody.send()
        return Verdict.SLIP

    def _clear(self, slip: Slip) -> None:
        if slip.recipient not in self._clerk.boards():
            for item in self.stock.covered_by(slip):
                if slip.mark(item.number) is Mark.CANCELLED:
                    self._clerk.note_cancelled(item.id)
                self._custody.clear(item.id)

    def _take_mail(self, contact: ContactState, source: Source, mail: Observation, as_spare: bool) -> Verdict:
        assert mail.dest is not None
        placing, state = self._placing, self._context.store.mail_state(mail.id)
        item, is_for_us = self.stock.item_of(mail), mail.dest.to == self._context.me
        cover = self._slips.covering(item.flow, item.stream, item.number)
        if cover and contact.negotiation.speaks(Feature.SPREAD):
            self._with(contact).namer.give_slip(cover.slip.mail.id)
        if not placing.is_lacking(mail.id, state):
            may_promote = state is MailState.SPARE and not as_spare and placing.may_promote(item.flow)
            return (
                Verdict.PROMOTED
                if may_promote and self._admission.promote(mail.id, source)
                else Verdict.KNOWN
            )
        if cover and not is_for_us and mail.dest.to not in self._clerk.boards():
            return Verdict.DECLINED
        filing = self._admission.filing(mail)
        role = self._role(item, filing, Terms(not as_spare, True), has_stub=state is not None)
        if role is Refusal.UNWANTED:
            return Verdict.DECLINED
        if role is Refusal.NO_ROOM:
            raise self._room.why_not()
        if state is not None:
            self._admission.hold_again(mail, item.flow)
            self._clerk.note_held_again(mail.id)
        else:
            self._admission.place(mail, item.flow, role, filing)
        return Verdict.NEW

    def _role(self, item: Item, filing: Filing | None, terms: Terms, has_stub: bool) -> Role | Refusal:
        is_for_us = item.to == self._context.me
        if filing and filing.completes:
            return Role.INBOX if is_for_us else Role.CUSTODY
        is_awaited = is_for_us and bool(
            item.stream and self._clerk.awaits(item.flow.by, item.stream, item.number)
        )
        role = self._placing.role(item.flow, terms, has_stub=has_stub, is_awaited=is_awaited)
        # It went by a mark, which another node may share.
        return role if (role is Role.INBOX) == is_for_us or isinstance(role, Refusal) else Refusal.UNWANTED

    def _shed(self, item: Item) -> None:
        is_missed = item.id not in self.stock.spent
        if self._custody.shed(item.id) and is_missed:
            for contact, dealings in self._dealings.items():
                if contact.negotiation.speaks(Feature.SPREAD):
                    dealings.chooser.note_dropped(item.flow)
