"""What one contact is offered next, and what is done with its Choices.

Each flow has a place, which moves through it in order. A flow is in one of these states at most:

- to be pushed with no Tender, as the only copy of mail for the peer itself is, and urgent mail for it;
- to be named, in turn with the others by `burden`;
- parked until a time: its recipient is in contact too, or a reply to Lots is awaited;
- blocked, since the peer has no room, until it says that it has or is asked again.

Whatever goes unanswered moves its flow's place back, so nothing here is ever resent as it was.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from itertools import islice
from typing import NamedTuple

from ..codec import varint
from ..consts import ID_BYTES
from ..contact.outbox import Outbox, Precedence, Proposal
from ..contact.state import ContactState
from ..contact.timing import MOST_IN_FLIGHT
from ..custody import Forwarding
from ..features import Feature
from ..guard import Source, Standing
from ..marks import mark_of
from ..observation import ObservationId
from ..recent import Recent
from ..store import MailState
from ..wire import (
    GROUP_BYTES,
    HEADER,
    LOT_BYTES,
    MAX_NAMED,
    NO_WAY,
    Choice,
    Group,
    Lot,
    Lots,
    Tender,
    Verdict,
    encode,
)
from ..wire import Room as RoomFrame
from .flow import Flow, Kind, Role, burden
from .shared import Shared, print_of
from .stock import Giver, Item

_FEW = 8  # What is risked on a peer that has yet to take any, and one flow's turn among several.
_TRIAL = 2  # The same for one that has refused some.
_GROWTH = 8
_WORTH_ASKING = 40  # Fewer ids than this cost no more than Lots would.
_BYTES_EACH = 64  # Of a path's window, for each id that is named and whose body has yet to go.
_FAVOUR = 4  # Of custody over spares, and again of the peer's own mail over that.
_BASIC_SLIP_MS = 5000  # Each new receipt is one more message to a 1.0 robot.


class Manner(Enum):
    """How the peer is offered mail."""

    UNDECIDED = auto()
    BASIC = auto()
    NAMED = auto()


@dataclass(slots=True)
class _Place:
    after: int = 0
    known_through: int = 0
    """The peer has shown that it has all this far, so only custody is worth naming."""
    served: int = 0
    unanswered: int = 0
    allowance: int = _FEW
    their_wait: int | None = None
    was_refused: bool = False
    """Since the flow was last served to its end. Nothing of it is pushed meanwhile."""
    bellwether: ObservationId | None = None
    """While the recipient is in contact: the flow waits again if this has gone by the time that it is due."""


class _Run(NamedTuple):
    """What goes in one group."""

    items: list[Item]
    has_custody: bool


class _Sent(NamedTuple):
    at: int
    runs: list[_Run]


class Namer:
    """`is_bid_for` says whether custody of some mail is on offer in any contact."""

    def __init__(
        self, shared: Shared, contact: ContactState, is_bid_for: Callable[[ObservationId], bool]
    ) -> None:
        self._shared = shared
        self._is_bid_for = is_bid_for
        self._context, self._stock, self._custody = shared.context, shared.stock, shared.custody
        self._contact, self._timing, self._outbox = contact, contact.timing, contact.mail.outbox
        self._slips = Outbox(shared.context, contact.timing, shared.slips.body)
        self._manner = Manner.UNDECIDED
        self._peer = b""
        self._seen = 0  # The stock's serial.
        self._places: dict[Flow, _Place] = {}
        self._to_push: dict[Flow, None] = {}
        self._to_name: dict[Flow, None] = {}
        self._has_urgent = False
        self._parked: dict[Flow, int] = {}
        self._unpark_at: int | None = None
        self._blocked: dict[Flow, None] = {}
        self._ask_at: int | None = None
        self._fruitless_asks = 0
        self._lots_to_ask: dict[bytes, int] = {}
        self._may_ask_lots = True
        self._sent: dict[bytes, _Sent] = {}
        self._named: dict[ObservationId, bool] = {}  # In those, and whether with custody.
        self._unanswered: Recent[bytes, int] = Recent(_FEW)  # When each last went, though given up on.
        self._peer_has: Recent[ObservationId, bool] = Recent(
            MOST_IN_FLIGHT
        )  # And whether it may take custody.
        self._timeouts = self._put_off_until = 0
        self._takes_bodies: bool | None = None
        self._giver: Giver | None = None

    def is_quiet(self) -> bool:
        is_waiting = self._parked or self._blocked or self._sent or self._lots_to_ask
        return not (self._to_push or self._to_name or is_waiting) and self._slips.is_empty()

    def giver(self) -> Giver:
        """What came in this contact has it, and is not named back until the peer asks."""
        self._giver = self._giver or Giver(self._contact.peer)
        return self._giver

    def is_bidding(self, id: ObservationId) -> bool:
        """Whether custody of it is on offer here."""
        return self._named.get(id, False) or (id in self._outbox and not self._outbox.is_spare(id))

    def start_again(self, recipients: tuple[bytes, ...] | None = None) -> None:
        for flow in [flow for flow in self._stock.flows if recipients is None or flow.to in recipients]:
            self._blocked.pop(flow, None)
            self._move_back(flow, 0)
            place = self._place(flow)
            place.known_through = 0
            self._wake(flow)
        self._may_ask_lots = True

    def stage(self, manner: Manner) -> None:
        if self._contact.peer is None:
            return
        now, stock = self._context.now, self._stock
        if manner is not self._manner or not self._peer:
            self._manner, self._peer, self._seen = manner, mark_of(self._contact.peer), 0
            self._to_push, self._to_name = {}, {}
        if self._seen != stock.last_serial:
            for flow in reversed(list(stock.grown_since(self._seen))):
                self._wake(flow)
            self._seen = stock.last_serial
        if self._unpark_at is not None and now >= self._unpark_at:
            self._unpark([flow for flow, until in self._parked.items() if until <= now])
        if self._ask_at is not None and now >= self._ask_at:
            self._fruitless_asks += 1
            self._unblock(list(self._blocked))
        self._give_up_on_silence()
        for flow in list(self._to_push):
            self._push(flow)
        if self._may_ask_lots and manner is Manner.NAMED:
            self._plan_lots()

    def propose(self, mtu: int) -> Proposal | None:
        """Urgent mail goes first, then ids, then slips, and then the rest."""
        if self._outbox.is_next(Precedence.URGENT) and (urgent := self._outbox.propose(mtu)):
            return urgent
        names = self._manner is Manner.NAMED and (self._propose_tender(mtu) or self._propose_lots(mtu))
        for flow in list(self._to_push) if not names else ():  # Naming may have come to some that need none.
            self._push(flow)
        return names or self._slips.propose(mtu)

    def add_timers(self, timers: list[int]) -> None:
        timers += (at for at in (self._unpark_at, self._ask_at) if at is not None)
        if self._sent:
            timers.append(self._answer_due_at())
        self._slips.add_timers(timers)

    def give_slip(self, id: ObservationId) -> None:
        if id not in self._slips and len(self._slips) < MOST_IN_FLIGHT:
            self._slips.add(id, self._context.now)
            self._stock.note_sent(id)

    def hear_reply(self, source: Source, id: ObservationId, is_ack: bool) -> None:
        """An Ack or a Holding, before `Custody` hears of it."""
        if id in self._outbox:
            self._takes_bodies, self._fruitless_asks = True, 0
        elif self._slips.settle(id):
            self._shared.slips.note_taker(id, source.peer)
            if is_ack:
                self._hear_slip_arrived(source, id)
        elif self._takes_bodies is False and id in self._stock.items:  # It was only slow.
            self._takes_bodies, self._fruitless_asks = True, 0
            self._unblock(list(self._blocked))

    def hear_tender(self, tender: Tender) -> None:
        """What the peer has named it need not be named, unless it may take custody."""
        for group in tender.groups:
            may_take = not group.has_custody and group.wait <= self._wait_for(group.to)
            for id in filter(self._stock.items.__contains__, group.ids):
                self._peer_has.put(id, may_take)
                self._shared.slips.note_taker(id, tender.sender)

    def hear_choice(self, source: Source, choice: Choice) -> None:
        if (sent_at := self._unanswered.pop(choice.tender, None)) is not None:
            self._timing.note_choice(self._context.now - sent_at)
        sent = self._sent.get(choice.tender)
        if sent is None or (len(choice.waits), len(choice.verdicts)) != _size(sent.runs):
            return
        self._forget(choice.tender)
        self._timeouts = 0
        verdicts, wanted = iter(choice.verdicts), []
        for (items, has_custody), wait in zip(sent.runs, choice.waits, strict=True):
            flow, taken = items[0].flow, 0
            place = self._place(flow)
            place.their_wait = wait
            self._shared.waits.hear(self._peer, flow.to, wait, self._context.now)
            for item, verdict in zip(items, verdicts, strict=False):
                taken += verdict != Verdict.LATER
                if verdict in (Verdict.SPARE, Verdict.SEND):
                    wanted.append((verdict == Verdict.SPARE, wait, item, has_custody))
                else:
                    self._heed(source, item, has_custody, Verdict(verdict))
            is_refused = flow in self._blocked
            place.allowance = (
                max(_TRIAL, 2 * taken) if is_refused else place.allowance + (_GROWTH - 1) * taken
            )
            self._wake(flow)
        for as_spare, _, item, has_custody in sorted(wanted, key=lambda one: one[:2]):
            self._send(item, as_spare=as_spare or not has_custody)

    def hear_lots(self, lots: Lots) -> None:
        held = self._shared.lots({lot.to for lot in lots.lots})
        for to, wait, takes, count, print in lots.lots:
            self._shared.waits.hear(self._peer, to, wait, self._context.now)
            is_alike = 0 < count <= len(held[to]) and print_of(held[to][:count]) == print
            for flow in dict.fromkeys(item.flow for item in held[to]):
                place = self._place(flow)
                place.their_wait = wait
                if is_alike:
                    place.known_through = held[to][count - 1].serial
                    place.after = place.after if takes else max(place.after, place.known_through)
        self._unpark([flow for flow in self._parked if flow.to in held and not self._place(flow).bellwether])

    def hear_room(self, room: RoomFrame) -> None:
        self._fruitless_asks = 0
        if room.is_anew:
            self._giver = None
            self._peer_has.clear()
            self.start_again(room.marks)
        else:
            self._unblock([flow for flow in self._blocked if flow.to in room.marks])

    # The states of a flow

    def _place(self, flow: Flow) -> _Place:
        if (place := self._places.get(flow)) is None:
            place = self._places[flow] = _Place(allowance=self._most_named() if self._timing.is_far else _FEW)
        return place

    def _wake(self, flow: Flow) -> None:
        """It may have something past its place."""
        if flow in self._blocked or flow in self._parked or flow in self._to_name or flow in self._to_push:
            return
        is_direct, is_basic = flow.to == self._peer, self._manner is Manner.BASIC
        if (is_basic and flow.kind is Kind.ORDINARY) or not (items := self._stock.flows.get(flow)):
            return  # `Custody.offer` sees to a peer without the feature.
        if items[-1].serial <= self._place(flow).after or not (is_direct or self._may_carry(items[0])):
            return
        if not is_direct and self._waits_for_recipient(flow, items):
            return
        if is_basic or (is_direct and not self._place(flow).was_refused):
            self._to_push[flow] = None
        else:
            self._to_name[flow] = None
            self._has_urgent |= flow.kind is Kind.URGENT

    def _may_carry(self, item: Item) -> bool:
        contact = self._contact
        return (
            contact.negotiation.notices.peer_carries or self._shared.clerk.keeper_of(item.to) == contact.peer
        )

    def _waits_for_recipient(self, flow: Flow, items: list[Item]) -> bool:
        """One that is in contact has the first chance, and more for as long as each takes a tenth."""
        place = self._place(flow)
        if flow.kind is Kind.URGENT or not self._shared.contacts.with_peer(items[0].to):
            place.bellwether = None
            return False
        if place.bellwether in self._stock.items:
            return False
        place.bellwether = items[len(items) // 10].id
        self._park(flow, self._context.now + self._timing.patience_ms)
        return True

    def _park(self, flow: Flow, until: int) -> None:
        self._to_name.pop(flow, None)
        self._to_push.pop(flow, None)
        self._parked[flow] = until
        self._unpark_at = until if self._unpark_at is None else min(self._unpark_at, until)

    def _unpark(self, flows: list[Flow]) -> None:
        for flow in flows:
            del self._parked[flow]
        self._unpark_at = min(self._parked.values(), default=None)
        for flow in flows:
            self._wake(flow)

    def _block(self, item: Item) -> None:
        flow, timing = item.flow, self._timing
        self._move_back(flow, item.serial - 1)
        self._to_name.pop(flow, None)
        self._to_push.pop(flow, None)
        self._blocked[flow], place = None, self._place(flow)
        place.was_refused = True
        wait_ms = min(timing.patience_ms << min(self._fruitless_asks, 8), timing.longest_wait_ms)
        self._ask_at = self._context.now + wait_ms * (1 + len(self._blocked) // _FEW)

    def _unblock(self, flows: list[Flow]) -> None:
        for flow in flows:
            del self._blocked[flow]
            self._wake(flow)
        if not self._blocked:
            self._ask_at = None

    def _move_back(self, flow: Flow, serial: int) -> None:
        place = self._place(flow)
        place.after = min(place.after, serial)

    def _give_up_on_silence(self) -> None:
        while self._sent and self._context.now >= self._answer_due_at():
            print, sent = next(iter(self._sent.items()))
            if until := self._timing.put_off_until(sent.at):
                self._put_off_until = until
                break
            self._forget(print)
            self._timeouts += not self._sent
            for items, _ in sent.runs:
                self._move_back(items[0].flow, items[0].serial - 1)
                self._wake(items[0].flow)
        while id := self._slips.first_to_give_up():
            self._slips.remove(id)
            if self._manner is Manner.NAMED and (item := self._stock.items.get(id)):
                self._block(item)
        while self._manner is Manner.NAMED and (id := self._custody.give_up(self._contact)):
            self._takes_bodies = False
            if item := self._stock.items.get(id):
                self._block(item)
                place = self._place(item.flow)
                place.allowance = _TRIAL

    def _answer_due_at(self) -> int:
        at = next(iter(self._sent.values())).at
        return max(at + self._timing.wait_ms(self._timeouts + 1), self._put_off_until)

    def _forget(self, print: bytes) -> None:
        for items, _ in self._sent.pop(print).runs:
            place = self._place(items[0].flow)
            place.unanswered -= len(items)
            for item in items:
                self._named.pop(item.id, None)

    # Sending

    def _heed(self, source: Source, item: Item, has_custody: bool, verdict: Verdict) -> None:
        if verdict is Verdict.LATER:
            self._block(item)
        elif item.role is None and verdict is Verdict.ACK:
            self._hear_slip_arrived(source, item.id)
        elif item.role is None:
            self._shared.slips.note_taker(item.id, source.peer)
            if verdict is Verdict.RESTS:
                self._shared.slips.rest(item.id, None)
        elif verdict is Verdict.ACK and (has_custody or item.to == source.peer):
            self._custody.hear_taken(self._contact, source, item.id)

    def _hear_slip_arrived(self, source: Source, id: ObservationId) -> None:
        if (held := self._shared.slips.held(id)) and held.slip.to == source.peer:
            self._shared.slips.rest(id, source.peer if source.standing is Standing.BELIEVED else None)

    def _send(self, item: Item, *, as_spare: bool) -> None:
        is_direct = item.to == self._contact.peer
        if item.role is None:
            self.give_slip(item.id)
        elif item.flow.kind is Kind.URGENT:
            self._custody.give(self._contact, item.id, Precedence.URGENT, as_spare and not is_direct)
        else:
            precedence = Precedence.DIRECT if is_direct else Precedence.RELAYED
            self._custody.give(self._contact, item.id, precedence, as_spare and not is_direct)

    def _push(self, flow: Flow) -> None:
        place, is_basic = self._place(flow), self._manner is Manner.BASIC
        for item in list(islice(self._stock.after(flow, place.after), self._may_push(flow.kind))):
            if not (is_basic or self._needs_no_tender(item) or item.id in self._outbox):
                del self._to_push[flow]
                self._to_name[flow] = None
                return
            place.after = item.serial
            if item.id not in self._named and (item.role or self._is_slip_for_basic(item) or not is_basic):
                self._send(item, as_spare=False)
        if next(self._stock.after(flow, place.after), None) is None:
            del self._to_push[flow]
            if is_basic and flow.kind is Kind.SLIP and flow.to != self._peer:
                self._park(flow, self._context.now + _BASIC_SLIP_MS)

    def _needs_no_tender(self, item: Item) -> bool:
        flow = item.flow
        is_direct = flow.to == self._peer and not self._place(flow).was_refused
        would_idle = self._manner is Manner.UNDECIDED and self._timing.is_far  # For a round trip.
        return is_direct and (item.is_only_copy or flow.kind is Kind.URGENT or would_idle)

    def _may_push(self, kind: Kind) -> int:
        outbox = self._outbox
        if kind is Kind.SLIP:
            return 0 if self._slips.is_full() else _FEW
        if kind is Kind.URGENT:
            return max(0, self._most_named() - outbox.count(Precedence.URGENT))
        if outbox.is_full() or outbox.unsent(Precedence.DIRECT):
            return 0
        is_worth_a_risk = self._takes_bodies or self._timing.is_far
        return _FEW if is_worth_a_risk else max(0, _FEW - outbox.count(Precedence.DIRECT))

    def _is_slip_for_basic(self, item: Item) -> bool:
        contact = self._contact
        is_robot = item.to == contact.peer or contact.negotiation.speaks(Feature.SYNC)
        return is_robot and not self._shared.slips.has_had(item.id, contact.peer)

    def _most_named(self) -> int:
        if (path := self._timing.path) is None:
            return self._context.limits.outbox
        return max(self._context.limits.outbox, min(path.window_bytes // _BYTES_EACH, MOST_IN_FLIGHT))

    def _plan_lots(self) -> None:
        self._may_ask_lots, flows = False, self._stock.flows
        relayed = [
            f for f in self._to_name if f.to != self._peer and f.kind is not Kind.URGENT and f in flows
        ]
        if sum(len(flows[flow]) for flow in relayed) > _WORTH_ASKING:
            lots = self._shared.lots({flow.to: None for flow in relayed})
            self._lots_to_ask |= {to: len(items) for to, items in lots.items()}
            for flow in relayed:
                self._park(flow, self._context.now + self._timing.wait_ms(1))

    def _propose_lots(self, mtu: int) -> Proposal | None:
        if not self._lots_to_ask:
            return None
        some = list(islice(self._lots_to_ask.items(), min(Lots.MOST, (mtu - HEADER - 3) // LOT_BYTES)))
        lots = tuple(Lot(to, self._wait_for(to), False, count, print_of(())) for to, count in some)

        def commit() -> None:
            for lot in lots:
                del self._lots_to_ask[lot.to]

        return Proposal(encode(Lots(self._context.me, True, lots)), commit)

    def _wait_for(self, to: bytes) -> int:
        is_choosy = self._custody.forwarding is Forwarding.SPREAD
        return self._shared.waits.of(to, self._context.now) if is_choosy else NO_WAY

    def _propose_tender(self, mtu: int) -> Proposal | None:
        if not self._to_name:
            return None
        outbox, most = self._outbox, self._most_named()
        if self._takes_bodies is False:
            left = _TRIAL - len(self._named) - len(outbox)
        else:
            backlog = len(self._named) + outbox.unsent() + len(self._slips)
            left = most - backlog if 2 * backlog <= most and not outbox.is_full() else 0
        flows: list[Flow] = []
        if self._has_urgent:
            flows = [flow for flow in self._to_name if flow.kind is Kind.URGENT]
            self._has_urgent = bool(flows)
        if flows and outbox.count(Precedence.URGENT) < most and (tender := self._tender(flows, _FEW, mtu)):
            return tender
        return self._tender(list(self._to_name), left, mtu) if left > 0 else None

    def _tender(self, flows: list[Flow], most: int, mtu: int) -> Proposal | None:
        runs: list[_Run] = []
        slots, room = MAX_NAMED, mtu - HEADER - 1
        for flow in sorted(flows, key=self._burden) if len(flows) > 1 else flows:
            place, run = self._place(flow), None
            turn = min(place.allowance - place.unanswered, most, _FEW if len(flows) > 1 else most)
            for item, has_custody in islice(self._nameable(flow, place), max(0, turn)):
                is_new = run is None or (run.has_custody, run.items[0].stream) != (has_custody, item.stream)
                slots -= 1 + is_new
                room -= ID_BYTES + len(varint(item.number)) + GROUP_BYTES * is_new
                if slots < 0 or room < 0:
                    return self._proposal(runs)
                if run is None or is_new:
                    runs.append(run := _Run([], has_custody))
                run.items.append(item)
                most -= 1
            if turn <= 0 < most:
                del self._to_name[flow]  # The Choice that it awaits wakes it.
        return self._proposal(runs)

    def _burden(self, flow: Flow) -> float:
        place, first = self._place(flow), next(self._stock.after(flow, self._place(flow).after), None)
        is_direct, is_spare = flow.to == self._peer, first is None or first.role is Role.SPARE
        favour = _FAVOUR**2 if is_direct else 1 if is_spare else _FAVOUR
        wait = 0 if is_direct else NO_WAY // 2 if place.their_wait is None else place.their_wait
        return burden(1 + place.served, wait, favour=favour)

    def _nameable(self, flow: Flow, place: _Place) -> Iterator[tuple[Item, bool]]:
        """With whether custody is on offer. The place moves past what is skipped before the first."""
        has_any = False
        for item in self._stock.after(flow, place.after):
            if self._needs_no_tender(item):
                if not has_any:
                    del self._to_name[flow]
                    self._to_push[flow] = None
                return
            if (has_custody := self._terms(item, place)) is not None:
                has_any = True
                yield item, has_custody
            elif not has_any:
                place.after = item.serial
        if not has_any:
            del self._to_name[flow]
            place.served, place.was_refused = 0, place.was_refused and place.unanswered > 0

    def _terms(self, item: Item, place: _Place) -> bool | None:
        """Whether custody is on offer, or None if it is not to be named."""
        id, contact, forwarding = item.id, self._contact, self._custody.forwarding
        if (
            (item.giver and item.giver is self._giver)
            or id in self._named
            or id in self._outbox
            or id in self._slips
        ):
            return None
        # A copy from before the fleet had keys may be unsigned there, and then the peer wants ours.
        may_take = self._peer_has.get(id) if item.stream or not self._context.guard else None
        if may_take is False and item.to != contact.peer:
            return None
        if id in self._stock.spent and item.to != contact.peer:
            return None
        is_known = item.serial <= place.known_through or (may_take and item.to != contact.peer)
        if item.role is None:
            # It may live for a week, and a carrier seldom loses one. Its writer does not count on that.
            is_routine = self._context.me != item.by and item.to != contact.peer
            return (
                None if is_known or (is_routine and self._shared.slips.has_had(id, contact.peer)) else False
            )
        if (is_known and item.role is Role.SPARE) or (state := self._custody.may_name(contact, id)) is None:
            return None
        is_free = state is MailState.CARRIED and not self._custody.peer_gave(contact, id)
        if is_free and not (forwarding is Forwarding.SPREAD and self._is_bid_for(id)):
            return True
        return False if item.to == contact.peer or forwarding is not Forwarding.CUSTODY else None

    def _proposal(self, runs: list[_Run]) -> Proposal | None:
        if not runs:
            return None
        tender = Tender(self._context.me, tuple(map(self._group, runs)))
        return Proposal(encode(tender), partial(self._note_named, tender.print(), runs))

    def _group(self, run: _Run) -> Group:
        first, gives_spares = run.items[0], self._custody.forwarding is not Forwarding.CUSTODY
        to, by, kind = first.flow
        terms = (
            kind is Kind.URGENT,
            kind is Kind.SLIP,
            run.has_custody,
            gives_spares and kind is not Kind.SLIP,
        )
        ids, numbers = zip(*((item.id, item.number) for item in run.items), strict=True)
        return Group(to, by, *terms, self._wait_for(to), first.stream, ids, numbers)

    def _note_named(self, print: bytes, runs: list[_Run]) -> None:
        self._sent[print] = _Sent(self._context.now, runs)
        self._unanswered.put(print, self._context.now)
        for items, has_custody in runs:
            place = self._place(items[0].flow)
            place.after = items[-1].serial
            place.served += len(items)
            place.unanswered += len(items)
            for item in items:
                self._named[item.id] = has_custody


def _size(runs: list[_Run]) -> tuple[int, int]:
    return len(runs), sum(len(run.items) for run in runs)
