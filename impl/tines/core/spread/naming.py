"""What one contact is sent: the bodies that need no Tender, and those that its Choices ask for."""

from collections.abc import Callable
from itertools import islice

from ..contact.outbox import Outbox, Precedence, Proposal
from ..contact.state import ContactState
from ..contact.timing import MOST_IN_FLIGHT
from ..features import Feature
from ..guard import Source, Standing
from ..observation import ObservationId
from ..wire import Choice, Verdict
from ..wire import Room as RoomFrame
from .flow import Flow, Kind
from .places import FEW, Manner, Places
from .shared import Shared
from .stock import Item
from .tendering import Tendering

_BASIC_SLIP_MS = 5000  # Each new receipt is one more message to a 1.0 robot.


class Namer:
    def __init__(
        self, shared: Shared, contact: ContactState, is_bid_for: Callable[[ObservationId], bool]
    ) -> None:
        self._shared = shared
        self._stock, self._custody = shared.stock, shared.custody
        self._contact, self._outbox = contact, contact.mail.outbox
        self._slips = Outbox(shared.context, contact.timing, shared.slips.body)
        self._places = Places(shared, contact)
        self.tendering = Tendering(shared, contact, self._places, self._slips, is_bid_for)
        self._takes_bodies: bool | None = None
        self._last_pushed = b""

    def is_quiet(self) -> bool:
        return self._places.is_quiet() and self.tendering.is_quiet() and self._slips.is_empty()

    def is_bidding(self, id: ObservationId) -> bool:
        """Whether custody of it is on offer here."""
        return self.tendering.named.get(id, False) or (id in self._outbox and not self._outbox.is_spare(id))

    def start_again(self) -> None:
        self._places.start_again(None)
        self.tendering.start_again(peer_has_lost_some=False)

    def stage(self, manner: Manner) -> None:
        if self._contact.peer is not None:
            self._places.refresh(manner)
            self._give_up_on_silence()
            self._push()
            if manner is Manner.NAMED:
                self.tendering.plan_lots()

    def propose(self, mtu: int) -> Proposal | None:
        """Urgent mail goes first, then ids, then slips, and then the rest."""
        if self._outbox.is_next(Precedence.URGENT) and (urgent := self._outbox.propose(mtu)):
            return urgent
        if self._places.manner is Manner.NAMED:
            had_pushes = len(self._places.to_push)
            if names := self.tendering.propose(mtu, is_on_trial=self._takes_bodies is False):
                return names
            if len(self._places.to_push) > had_pushes:  # It has come to some that need no Tender.
                self._push()
                return self.propose(mtu)
        return self._slips.propose(mtu)

    def add_timers(self, timers: list[int]) -> None:
        self._places.add_timers(timers)
        self.tendering.add_timers(timers)
        self._slips.add_timers(timers)

    def name(self, item: Item) -> None:
        """It may have been passed over, and can be named now."""
        self._places.name_out_of_turn(item)

    def give_slip(self, id: ObservationId) -> None:
        if id not in self._slips and len(self._slips) < MOST_IN_FLIGHT:
            self._slips.add(id, self._shared.context.now)
            self._stock.note_sent(id)

    def hear_reply(self, source: Source, id: ObservationId, is_ack: bool) -> None:
        """An Ack or a Holding, before `Custody` hears of it."""
        item = self._stock.items.get(id) if id in self._outbox and not is_ack else None
        if item and item.to == source.peer and self._contact.negotiation.speaks(Feature.SPREAD):
            self._places.block(item)
        elif id in self._outbox:
            self._takes_bodies = True
            self._places.note_progress()
        elif self._slips.settle(id):
            self._hear_of_slip(source, id, Verdict.ACK if is_ack else Verdict.NO)
        elif self._takes_bodies is False and id in self._stock.items:  # It was only slow.
            self._takes_bodies = True
            self._places.resume()

    def hear_choice(self, source: Source, choice: Choice) -> None:
        places, verdicts, wanted = self._places, iter(choice.verdicts), []
        for (items, has_custody), wait in zip(self.tendering.answered_by(choice), choice.waits, strict=False):
            flow, taken = items[0].flow, 0
            self._shared.waits.hear(places.peer, flow.to, wait, self._shared.context.now)
            for item, verdict in zip(items, map(Verdict, verdicts), strict=False):
                taken += verdict is not Verdict.LATER
                if verdict in (Verdict.SPARE, Verdict.SEND):
                    wanted.append((verdict is Verdict.SPARE or not has_custody, wait, item))
                elif verdict is Verdict.LATER:
                    places.block(item)
                elif item.role is None:
                    self._hear_of_slip(source, item.id, verdict)
                elif verdict is Verdict.ACK and (has_custody or item.to == source.peer):
                    self._custody.hear_taken(self._contact, source, item.id)
            places[flow].note_choice(wait, taken, places.is_blocked(flow))
            places.wake(flow)
        for as_spare, _, item in sorted(wanted, key=lambda one: one[:2]):
            self._send(item, as_spare=as_spare)

    def hear_room(self, room: RoomFrame) -> None:
        if room.is_anew:
            self.tendering.start_again(peer_has_lost_some=True)
            self._places.start_again(room.marks)
        self._places.resume(room.marks)

    def _give_up_on_silence(self) -> None:
        self.tendering.give_up_on_silence()
        is_named = self._places.manner is Manner.NAMED
        while id := self._slips.first_to_give_up():
            self._slips.remove(id)
            if is_named and (item := self._stock.items.get(id)):
                self._places.block(item)
        while is_named and (id := self._custody.give_up(self._contact)):
            self._takes_bodies = False
            if item := self._stock.items.get(id):
                self._places.block(item)

    def _hear_of_slip(self, source: Source, id: ObservationId, verdict: Verdict) -> None:
        slips = self._shared.slips
        slips.note_taker(id, source.peer)
        if verdict is Verdict.RESTS:
            slips.rest(id, None)
        elif verdict is Verdict.ACK and (held := slips.held(id)) and held.slip.to == source.peer:
            slips.rest(id, source.peer if source.standing is Standing.BELIEVED else None)

    def _send(self, item: Item, *, as_spare: bool) -> None:
        if item.role is None:
            self.give_slip(item.id)
            return
        is_direct = item.to == self._contact.peer
        usual = Precedence.DIRECT if is_direct else Precedence.RELAYED
        precedence = Precedence.URGENT if item.flow.kind is Kind.URGENT else usual
        self._custody.give(self._contact, item.id, precedence, as_spare and not is_direct)

    def _push(self) -> None:
        for flow in list(self._places.to_push):
            if most := self._may_push(flow.kind):
                self._push_flow(flow, most)

    def _push_flow(self, flow: Flow, most: int) -> None:
        places = self._places
        place, is_basic = places[flow], places.manner is Manner.BASIC
        for item in list(islice(self._stock.after(flow, place.after), most)):
            if not (is_basic or places.needs_no_tender(item) or item.id in self._outbox):
                places.name(flow)
                return
            place.move_past(item)
            if item.id not in self.tendering.named and (item.role or not is_basic or self._takes_slip(item)):
                self._send(item, as_spare=False)
                if flow.kind is Kind.ORDINARY:
                    self._last_pushed = item.id
        if next(self._stock.after(flow, place.after), None) is None:
            places.set_aside(flow)
            if is_basic and flow.kind is Kind.SLIP and flow.to != places.peer:
                places.park(flow, _BASIC_SLIP_MS)

    def _may_push(self, kind: Kind) -> int:
        outbox = self._outbox
        if kind is Kind.SLIP:
            return 0 if self._slips.is_full() else FEW
        if kind is Kind.URGENT:
            return max(0, self._places.window - outbox.count(Precedence.URGENT))
        if outbox.is_full() or outbox.is_unsent(self._last_pushed):
            return 0
        is_worth_a_risk = self._takes_bodies or self._contact.timing.is_far
        return FEW if is_worth_a_risk else max(0, FEW - outbox.count(Precedence.DIRECT))

    def _takes_slip(self, item: Item) -> bool:
        """Of a peer without the feature. A small board has no room to spare."""
        contact = self._contact
        is_robot = item.to == contact.peer or contact.negotiation.speaks(Feature.SYNC)
        return is_robot and not self._shared.slips.has_had(item.id, contact.peer)
