"""How far one contact has got in each flow, and which flows are to be served.

A place moves through its flow in order. Whatever goes unanswered moves it back, so nothing is ever resent
as it was. A flow is in one of these states at most:

- to be pushed, with no Tender;
- to be named;
- parked until a time: its recipient is in contact too, or a crowd is, or a reply to Lots is awaited;
- blocked, since the peer has no room, until it says that it has or is asked again.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import islice

from ..contact.state import ContactState
from ..contact.timing import MOST_IN_FLIGHT
from ..marks import mark_of
from ..observation import ObservationId
from .flow import Flow, Kind
from .shared import Shared
from .stock import Item, Stock

FEW = 8
"""What is risked on a peer that has yet to take any, and one flow's turn among several."""
TRIAL = 2
"""The same for one that has refused some."""
_GROWTH = 8
_NO_CROWD = 3  # Contacts.
_ROUND_MS_EACH, _LONGEST_ROUND_MS = 400, 4000
_BYTES_EACH = 64  # Of a path's window, for each id that is named and whose body has yet to go.


class Manner(Enum):
    """How the peer is offered mail."""

    UNDECIDED = auto()
    BASIC = auto()
    NAMED = auto()


@dataclass(slots=True)
class Place:
    allowance: int
    """How many of its ids may await a Choice."""
    after: int = 0
    known_through: int = 0
    """The peer has shown that it has all this far, so only custody is worth naming."""
    served: int = 0
    unanswered: int = 0
    their_wait: int | None = None
    was_refused: bool = False
    """Since the flow was last served to its end. Nothing of it is pushed meanwhile."""
    bellwether: ObservationId | None = None
    """While the recipient is in contact: the flow waits again if this has gone by the time that it is due."""
    out_of_turn: list[Item] = field(default_factory=list)
    """To be named next, without moving the place."""

    def move_past(self, item: Item) -> None:
        self.after = item.serial

    def move_back_to(self, item: Item) -> None:
        self.after = min(self.after, item.serial - 1)

    def forget_what_left(self, stock: Stock) -> None:
        self.out_of_turn = [item for item in self.out_of_turn if stock.items.get(item.id) is item]

    def note_named(self, items: list[Item]) -> None:
        in_turn = [item for item in items if item not in self.out_of_turn] if self.out_of_turn else items
        self.out_of_turn = [item for item in self.out_of_turn if item not in items]
        if in_turn:
            self.after = in_turn[-1].serial
        self.served += len(items)
        self.unanswered += len(items)

    def note_settled(self, count: int) -> None:
        self.unanswered -= count

    def note_choice(self, wait: int, taken: int, is_refused: bool) -> None:
        self.their_wait = wait
        growth = 2 if self.was_refused else _GROWTH
        self.allowance = max(TRIAL, 2 * taken) if is_refused else self.allowance + (growth - 1) * taken

    def note_lot(self, wait: int, known_through: int, takes_custody: bool) -> None:
        self.their_wait, self.known_through = wait, known_through
        if not takes_custody:
            self.after = max(self.after, known_through)


class Places:
    def __init__(self, shared: Shared, contact: ContactState) -> None:
        self._shared = shared
        self._context, self._stock = shared.context, shared.stock
        self._contact, self._timing = contact, contact.timing
        self.manner = Manner.UNDECIDED
        self.peer = b""
        """Its mark."""
        self.to_push: dict[Flow, None] = {}
        self.to_name: dict[Flow, None] = {}
        self.urgent_to_name: dict[Flow, None] = {}  # Those of `to_name`.
        self._seen = 0  # The stock's serial.
        self._places: dict[Flow, Place] = {}
        self._parked: dict[Flow, int] = {}
        self._unpark_at: int | None = None
        self._blocked: dict[Flow, None] = {}
        self._blocked_at = self._fruitless_asks = 0

    def __getitem__(self, flow: Flow) -> Place:
        if (place := self._places.get(flow)) is None:
            place = self._places[flow] = Place(self.window if self._timing.is_far else FEW)
        return place

    @property
    def window(self) -> int:
        """How many ids may await a Choice, or have been asked for and not yet sent."""
        least, path = self._context.limits.outbox, self._timing.path
        return max(least, min(path.window_bytes // _BYTES_EACH, MOST_IN_FLIGHT)) if path else least

    def is_quiet(self) -> bool:
        return not (self.to_push or self.to_name or self._parked or self._blocked)

    def is_blocked(self, flow: Flow) -> bool:
        return flow in self._blocked

    def needs_no_tender(self, item: Item) -> bool:
        flow = item.flow
        if flow.to != self.peer or self[flow].was_refused:
            return False
        would_idle = self.manner is Manner.UNDECIDED and self._timing.is_far  # For a whole round trip.
        return item.is_only_copy or flow.kind is Kind.URGENT or would_idle

    def refresh(self, manner: Manner) -> None:
        """Wake the flows that have grown, and those whose wait is over. The peer must be known."""
        now, stock = self._context.now, self._stock
        if manner is not self.manner or not self.peer:
            self.manner, self.peer, self._seen = manner, mark_of(self._contact.peer), 0
            self.to_push, self.to_name, self.urgent_to_name = {}, {}, {}
        if self._seen != stock.last_serial:
            for flow in reversed(list(stock.grown_since(self._seen))):
                if self._seen and (ms := self._ms_until_turn(flow)):
                    self.park(flow, ms)
                self.wake(flow)
            self._seen = stock.last_serial
        if self._unpark_at is not None and now >= self._unpark_at:
            self._unpark([flow for flow, until in self._parked.items() if until <= now])
        if self._blocked and now >= self._ask_at():
            self._fruitless_asks += 1
            for flow in self._blocked:
                self._put_earliest_first(flow)
            self._unblock(list(self._blocked))

    def wake(self, flow: Flow) -> None:
        """It may have something past its place."""
        if flow in self._blocked or flow in self._parked or flow in self.to_name or flow in self.to_push:
            return
        is_direct, is_basic = flow.to == self.peer, self.manner is Manner.BASIC
        if (is_basic and flow.kind is Kind.ORDINARY) or not (items := self._stock.flows.get(flow)):
            return  # `Custody.offer` sees to a peer without the feature.
        if items[-1].serial <= self[flow].after:
            return
        if is_direct or (self._may_carry(items[0]) and not self._waits_for_recipient(flow, items)):
            (self.push if is_basic or self.needs_no_tender(items[-1]) else self.name)(flow)

    def push(self, flow: Flow) -> None:
        self.set_aside(flow)
        self.to_push[flow] = None

    def name(self, flow: Flow) -> None:
        self.set_aside(flow)
        self.to_name[flow] = None
        if flow.kind is Kind.URGENT:
            self.urgent_to_name[flow] = None

    def name_out_of_turn(self, item: Item) -> None:
        """Or in its turn, if the place has yet to reach it."""
        flow, place = item.flow, self[item.flow]
        if flow in self._blocked or flow in self._parked or flow in self.to_push:
            place.move_back_to(item)
        elif item.serial <= place.after and item not in place.out_of_turn:
            place.out_of_turn.append(item)
            self.name(flow)

    def set_aside(self, flow: Flow) -> None:
        """Until it is woken."""
        for flows in (self.to_push, self.to_name, self.urgent_to_name):
            flows.pop(flow, None)

    def finish(self, flow: Flow) -> None:
        """It has been named to its end."""
        self.set_aside(flow)
        place = self[flow]
        place.served, place.was_refused = 0, place.was_refused and place.unanswered > 0

    def park(self, flow: Flow, ms: int) -> None:
        self.set_aside(flow)
        self._parked[flow] = until = self._context.now + ms
        self._unpark_at = until if self._unpark_at is None else min(self._unpark_at, until)

    def end_wait_for_lots(self, recipients: Collection[bytes]) -> None:
        self._unpark([flow for flow in self._parked if flow.to in recipients and not self[flow].bellwether])

    def block(self, item: Item) -> None:
        """The peer has put it off, or not replied to its body."""
        if not self._blocked:
            self._blocked_at = self._context.now
        self.set_aside(item.flow)
        self._blocked[item.flow], place = None, self[item.flow]
        place.move_back_to(item)
        place.allowance, place.was_refused = TRIAL, True

    def note_progress(self) -> None:
        self._fruitless_asks = 0

    def resume(self, recipients: Collection[bytes] | None = None) -> None:
        self._fruitless_asks = 0
        self._unblock([flow for flow in self._blocked if recipients is None or flow.to in recipients])

    def start_again(self, recipients: Collection[bytes] | None) -> None:
        for flow in [flow for flow in self._stock.flows if recipients is None or flow.to in recipients]:
            self._blocked.pop(flow, None)
            place = self[flow]
            place.after = place.known_through = 0
            self.wake(flow)

    def add_timers(self, timers: list[int]) -> None:
        if self._unpark_at is not None:
            timers.append(self._unpark_at)
        if self._blocked:
            timers.append(self._ask_at())

    def _ask_at(self) -> int:
        """Asking costs about the same however many flows are blocked."""
        wait_ms = self._timing.ask_again_ms(self._fruitless_asks)
        return self._blocked_at + wait_ms * (1 + len(self._blocked) // FEW)

    def _ms_until_turn(self, flow: Flow) -> int:
        """In a crowd, all would name to all at once what one has just given to all.

        So hearsay is named in rounds, at a moment of each end's own. Then one Tender serves both, for many.
        """
        round_ms = min(_ROUND_MS_EACH * (len(self._shared.contacts) - _NO_CROWD), _LONGEST_ROUND_MS)
        if round_ms <= 0 or flow.kind is Kind.URGENT or flow.to == self.peer:
            return 0
        is_busy = flow in self.to_name or flow in self._parked or self[flow].unanswered
        if is_busy or self._stock.flows[flow][-1].by == self._context.me:
            return 0
        phase = int.from_bytes(mark_of(self._context.me), "big") + 2 * int.from_bytes(self.peer, "big")
        return (phase - self._context.now) % round_ms

    def _put_earliest_first(self, flow: Flow) -> None:
        """Mail may have come here out of order, and the peer be full of what waits for the earliest."""
        place, earliest = self[flow], self._stock.earliest(flow) if flow.kind is not Kind.SLIP else []
        following = list(islice(self._stock.after(flow, place.after), len(earliest)))
        place.out_of_turn = [] if earliest == following else earliest
        place.allowance = TRIAL + len(place.out_of_turn)

    def _may_carry(self, item: Item) -> bool:
        is_keeper = self._shared.clerk.keeper_of(item.to) == self._contact.peer
        return is_keeper or self._contact.takes_others_mail

    def _waits_for_recipient(self, flow: Flow, items: list[Item]) -> bool:
        """One that is in contact has the first chance, and more for as long as each takes a tenth."""
        place = self[flow]
        if flow.kind is Kind.URGENT or not self._shared.contacts.with_peer(items[0].to):
            place.bellwether = None
            return False
        if place.bellwether in self._stock.items:
            return False
        place.bellwether = items[len(items) // 10].id
        self.park(flow, self._timing.patience_ms)
        return True

    def _unpark(self, flows: Iterable[Flow]) -> None:
        for flow in flows:
            del self._parked[flow]
            self.wake(flow)
        self._unpark_at = min(self._parked.values(), default=None)

    def _unblock(self, flows: Iterable[Flow]) -> None:
        for flow in flows:
            del self._blocked[flow]
            self.wake(flow)
