"""One contact's Tenders and Lots: what they name, and which still await a Choice."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from ..codec import varint
from ..consts import ID_BYTES
from ..contact.outbox import Outbox, Precedence, Proposal
from ..contact.state import ContactState
from ..contact.timing import MOST_IN_FLIGHT
from ..custody import Forwarding
from ..observation import ObservationId
from ..recent import Recent
from ..store import MailState
from ..wire import GROUP_BYTES, HEADER, MAX_NAMED, NO_WAY, Choice, Group, Lot, Lots, Tender, encode
from .flow import Flow, Kind, Role, burden
from .places import FEW, TRIAL, Place, Places
from .shared import Shared, print_of
from .stock import Giver, Item

_WORTH_ASKING = 40  # Fewer ids than this cost no more than Lots would.
_FAVOUR = 4  # Of custody over spares, and again of the peer's own mail over that.


class Run(NamedTuple):
    """What goes in one group."""

    items: list[Item]
    has_custody: bool


class _Sent(NamedTuple):
    at: int
    runs: list[Run]


class Tendering:
    """`is_bid_for` says whether custody of some mail is on offer in any contact."""

    def __init__(
        self,
        shared: Shared,
        contact: ContactState,
        places: Places,
        slips: Outbox,
        is_bid_for: Callable[[ObservationId], bool],
    ) -> None:
        self._shared, self._places, self._slips, self._is_bid_for = shared, places, slips, is_bid_for
        self._context, self._stock, self._custody = shared.context, shared.stock, shared.custody
        self._contact, self._timing, self._outbox = contact, contact.timing, contact.mail.outbox
        self._lots_to_ask: dict[bytes, int] = {}
        self._may_ask_lots = True
        self._sent: dict[bytes, _Sent] = {}
        self.named: dict[ObservationId, bool] = {}
        """What those name, and whether with custody."""
        self._last_sent_at: Recent[bytes, int] = Recent(FEW)  # Also of those that were given up on.
        self._timeouts = self._put_off_until = 0
        # What the peer has named, and whether it may take custody of that.
        self._peer_has: Recent[ObservationId, bool] = Recent(MOST_IN_FLIGHT)
        self._giver: Giver | None = None

    def is_quiet(self) -> bool:
        return not (self._sent or self._lots_to_ask)

    def giver(self) -> Giver:
        """What came in this contact has it, and is not named back until the peer asks."""
        self._giver = self._giver or Giver(self._contact.peer)
        return self._giver

    def start_again(self, *, peer_has_lost_some: bool) -> None:
        self._may_ask_lots = True
        if peer_has_lost_some:
            self._giver = None
            self._peer_has.clear()

    def hear_tender(self, tender: Tender) -> None:
        for group in tender.groups:
            may_take = not group.has_custody and group.wait < self._wait_for(group.to)
            for id in filter(self._stock.items.__contains__, group.ids):
                self._peer_has.put(id, may_take)
                self._shared.slips.note_taker(id, tender.sender)

    def answered_by(self, choice: Choice) -> list[Run]:
        """What it is about, or nothing if it fits no Tender that awaits one."""
        if (sent_at := self._last_sent_at.pop(choice.tender, None)) is not None:
            self._timing.note_choice(self._context.now - sent_at)
        runs = sent.runs if (sent := self._sent.get(choice.tender)) else []
        if (len(choice.waits), len(choice.verdicts)) != (len(runs), sum(len(run.items) for run in runs)):
            return []
        self._forget(choice.tender)
        self._timeouts = 0
        return runs

    def hear_lots(self, lots: Lots) -> None:
        held = self._shared.lots({lot.to for lot in lots.lots})
        for to, wait, takes, count, print in lots.lots:
            self._shared.waits.hear(self._places.peer, to, wait, self._context.now)
            is_alike = 0 < count <= len(held[to]) and print_of(held[to][:count]) == print
            for flow in dict.fromkeys(item.flow for item in held[to]):
                self._places[flow].note_lot(wait, held[to][count - 1].serial if is_alike else 0, takes)
        self._places.end_wait_for_lots(held)

    def give_up_on_silence(self) -> None:
        while self._sent and self._context.now >= self._answer_due_at():
            print, sent = next(iter(self._sent.items()))
            if until := self._timing.put_off_until(sent.at):
                self._put_off_until = until
                return
            self._forget(print)
            self._timeouts += not self._sent
            for items, _ in sent.runs:
                first = min(items, key=attrgetter("serial"))
                self._places[first.flow].move_back_to(first)
                self._places.wake(first.flow)

    def plan_lots(self) -> None:
        if not self._may_ask_lots:
            return
        self._may_ask_lots, places, flows = False, self._places, self._stock.flows
        relayed = [flow for flow in places.to_name if flow.to != places.peer and flow.kind is not Kind.URGENT]
        if sum(len(flows.get(flow, ())) for flow in relayed) > _WORTH_ASKING:
            lots = self._shared.lots({flow.to: None for flow in relayed})
            self._lots_to_ask |= {to: len(items) for to, items in lots.items()}
            for flow in relayed:
                places.park(flow, self._timing.wait_ms(1))

    def propose(self, mtu: int, is_on_trial: bool) -> Proposal | None:
        """`is_on_trial` says that the peer has asked for bodies, and then not replied to them."""
        places, outbox = self._places, self._outbox
        if not places.to_name:
            return self._propose_lots(mtu)
        window = places.window
        if places.urgent_to_name and outbox.count(Precedence.URGENT) < window:
            runs = self._runs(list(places.urgent_to_name), FEW, mtu)
            if runs:
                return self._proposal(runs)
        if is_on_trial:
            most = TRIAL - len(self.named) - len(outbox)
        else:
            backlog = len(self.named) + outbox.unsent() + len(self._slips)
            most = window - backlog if 2 * backlog <= window and not outbox.is_full() else 0
        runs = self._runs(list(places.to_name), most, mtu) if most > 0 else []
        return self._proposal(runs) if runs else self._propose_lots(mtu)

    def add_timers(self, timers: list[int]) -> None:
        if self._sent:
            timers.append(self._answer_due_at())

    def _answer_due_at(self) -> int:
        at = next(iter(self._sent.values())).at
        return max(at + self._timing.wait_ms(self._timeouts + 1), self._put_off_until)

    def _forget(self, print: bytes) -> None:
        for items, _ in self._sent.pop(print).runs:
            self._places[items[0].flow].note_settled(len(items))
            for item in items:
                self.named.pop(item.id, None)

    def _wait_for(self, to: bytes) -> int:
        is_choosy = self._custody.forwarding is Forwarding.SPREAD
        return self._shared.waits.of(to, self._context.now) if is_choosy else NO_WAY

    def _propose_lots(self, mtu: int) -> Proposal | None:
        if not self._lots_to_ask:
            return None
        some = islice(self._lots_to_ask.items(), Lots.most_in(mtu))
        lots = tuple(Lot(to, self._wait_for(to), False, count, print_of(())) for to, count in some)

        def commit() -> None:
            for lot in lots:
                del self._lots_to_ask[lot.to]

        return Proposal(encode(Lots(self._context.me, True, lots)), commit)

    def _runs(self, flows: list[Flow], most: int, mtu: int) -> list[Run]:
        """Up to `most` ids, from the flows that deserve a turn most."""
        runs: list[Run] = []
        slots, room = MAX_NAMED, mtu - HEADER - 1
        for flow in sorted(flows, key=self._burden) if len(flows) > 1 else flows:
            place, run = self._places[flow], None
            if place.unanswered >= place.allowance:
                self._places.set_aside(flow)  # The Choice that it awaits wakes it.
                continue
            turn = min(place.allowance - place.unanswered, most, FEW if len(flows) > 1 else most)
            for item, has_custody in islice(self._nameable(flow, place), turn):
                is_new = run is None or (run.has_custody, run.items[0].stream) != (has_custody, item.stream)
                slots -= 1 + is_new
                room -= ID_BYTES + len(varint(item.number)) + GROUP_BYTES * is_new
                if slots < 0 or room < 0:
                    return runs
                if run is None or is_new:
                    runs.append(run := Run([], has_custody))
                run.items.append(item)
                most -= 1
            if not most:
                break
        return runs

    def _burden(self, flow: Flow) -> float:
        place = self._places[flow]
        if flow.to == self._places.peer:
            return burden(1 + place.served, 0, favour=_FAVOUR**2)
        first = next(self._stock.after(flow, place.after), None)
        favour = 1 if first is None or first.role is Role.SPARE else _FAVOUR
        wait = NO_WAY // 2 if place.their_wait is None else place.their_wait
        return burden(1 + place.served, wait, favour=favour)

    def _nameable(self, flow: Flow, place: Place) -> Iterator[tuple[Item, bool]]:
        """With whether custody is on offer. The place moves past what is skipped before the first."""
        has_any = False
        place.forget_what_left(self._stock)
        for item in place.out_of_turn:
            if (has_custody := self._terms(item, place)) is not None:
                has_any = True
                yield item, has_custody
        for item in self._stock.after(flow, place.after):
            if item in place.out_of_turn:
                continue
            if self._places.needs_no_tender(item):
                if not has_any:
                    self._places.push(flow)
                return
            if (has_custody := self._terms(item, place)) is not None:
                has_any = True
                yield item, has_custody
            elif not has_any:
                place.move_past(item)
        if not has_any:
            self._places.finish(flow)

    def _terms(self, item: Item, place: Place) -> bool | None:
        """Whether custody is on offer, or None if it is not to be named."""
        id, contact, forwarding = item.id, self._contact, self._custody.forwarding
        is_under_way = id in self.named or id in self._outbox or id in self._slips
        if is_under_way or (item.giver and item.giver is self._giver):
            return None
        if item.to != contact.peer and self._is_needless(item, place):
            return None
        if item.role is None:
            return False
        if (state := self._custody.may_name(contact, id)) is None:
            return None
        is_free = state is MailState.CARRIED and not self._custody.peer_gave(contact, id)
        if is_free and not (forwarding is Forwarding.SPREAD and self._is_bid_for(id)):
            return True
        return False if item.to == contact.peer or forwarding is not Forwarding.CUSTODY else None

    def _is_needless(self, item: Item, place: Place) -> bool:
        """Whether a carrier has it, and would not take custody."""
        # A copy from before the fleet had keys may be unsigned there, and then the peer wants ours.
        may_take = self._peer_has.get(item.id) if item.stream or not self._context.guard else None
        if may_take is False or item.id in self._stock.spent:
            return True
        # A slip may live for a week, and a carrier seldom loses one. Its writer does not count on that.
        if item.by != self._context.me and self._shared.slips.has_had(item.id, self._contact.peer):
            return True
        return bool(may_take or item.serial <= place.known_through) and item.role in (Role.SPARE, None)

    def _proposal(self, runs: list[Run]) -> Proposal:
        tender = Tender(self._context.me, tuple(map(self._group, runs)))
        return Proposal(encode(tender), partial(self._note_sent, tender.print(), runs))

    def _group(self, run: Run) -> Group:
        first = run.items[0]
        to, by, kind = first.flow
        has_spare = self._custody.forwarding is not Forwarding.CUSTODY and kind is not Kind.SLIP
        flags = kind is Kind.URGENT, kind is Kind.SLIP, run.has_custody, has_spare
        ids, numbers = zip(*((item.id, item.number) for item in run.items), strict=True)
        return Group(to, by, *flags, self._wait_for(to), first.stream, ids, numbers)

    def _note_sent(self, print: bytes, runs: list[Run]) -> None:
        self._sent[print] = _Sent(self._context.now, runs)
        self._last_sent_at.put(print, self._context.now)
        for items, has_custody in runs:
            self._places[items[0].flow].note_named(items)
            self.named |= dict.fromkeys((item.id for item in items), has_custody)
