"""What the node holds, by flow. No store keeps that, so it is read when it is first needed."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter, OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeVar

from ..context import Context
from ..envelope import MESSAGE_PARTS, URGENT, Part, envelope_of
from ..marks import mark_of
from ..observation import NodeId, Observation, ObservationId
from ..slip import PAGE, Slip
from ..store import MailState
from .flow import Flow, Kind, Role

K = TypeVar("K")
_serial = attrgetter("serial")
_turn = attrgetter("number", "serial")
_OPEN = MailState.SPARE, MailState.CARRIED, MailState.RELEASED, MailState.INBOX
Page = tuple[NodeId, NodeId, bytes, int]
"""A sender, a recipient, a stream and a page of its numbers."""


@dataclass(frozen=True, slots=True, eq=False)
class Giver:
    """Stands for the contact in which something came."""

    peer: NodeId | None


@dataclass(slots=True, eq=False)
class Item:
    """One open message, or half of one, or a slip that does not rest."""

    id: ObservationId
    flow: Flow
    to: NodeId
    by: NodeId
    stream: bytes | None
    number: int
    role: Role | None
    """None for a slip, which takes no room from mail."""
    is_signed: bool
    was_sent: bool
    """Whether its body may have left this node."""
    was_released: bool = False
    born: int = 0
    lifetime_ms: int = 0
    is_manifest: bool = False
    serial: int = 0
    giver: Giver | None = None

    @property
    def is_only_copy(self) -> bool:
        return not self.was_sent and self.giver is None and self.role in (Role.OWN, None)


class Tally:
    """How much room each party takes, with what peers have been asked to send."""

    def __init__(self) -> None:
        self.roles: Counter[Role] = Counter()
        self.total = 0
        self.spares: Counter[Flow] = Counter()
        self.pinned: Counter[Flow] = Counter()
        self.custody_by: Counter[bytes] = Counter()
        self.custody_for: Counter[bytes] = Counter()
        self.frees = 0
        """Goes up whenever there may be more room."""
        self.recounted: set[Flow] = set()
        """Those whose `spares` have changed, until `Room` has seen that."""

    def note_room(self) -> None:
        self.frees += 1

    def add(self, flow: Flow, role: Role, count: int) -> None:
        self.roles[role] += count
        self.total += count
        self.frees += count < 0
        _add(self.spares if role is Role.SPARE else self.pinned, flow, count)
        if role is Role.SPARE:
            self.recounted.add(flow)
        elif role is Role.CUSTODY:
            _add(self.custody_by, flow.by, count)
            _add(self.custody_for, flow.to, count)


def _add(counts: Counter[K], key: K, count: int) -> None:
    if total := counts.get(key, 0) + count:
        counts[key] = total
    else:
        counts.pop(key)


class Stock:
    """`Writer` tells it of every change. Own mail past the serial `unsent_after` has never left this node."""

    def __init__(self, context: Context, unsent_after: int | None) -> None:
        self._context = context
        self.unsent_after = unsent_after
        self._is_read = False
        self._touched: dict[ObservationId, None] = {}  # Since the last flush.
        self._hurried: set[ObservationId] = set()  # Plain mail has no label to say that it is urgent.
        self._pages: dict[Page, dict[ObservationId, Item]] = {}
        self.items: dict[ObservationId, Item] = {}
        """In order of serial."""
        self.flows: dict[Flow, list[Item]] = {}
        """All but the inbox, each by serial. None is empty."""
        self.spares: dict[Flow, list[Item]] = {}
        """Each in the order sent, as far as numbers tell."""
        self.spent: dict[ObservationId, Item] = {}
        """Released copies that are said to have arrived."""
        self.tally = Tally()
        self.last_serial = 0
        self._grown: OrderedDict[Flow, int] = OrderedDict()  # The serial that each last got, in that order.

    def read(self) -> None:
        """Call this before reading any field."""
        if not self._is_read:
            self._is_read = True
            store, now, unsent_after = self._context.store, self._context.now, self.unsent_after
            records = [record for state in _OPEN for record in store.mail_in(state, now)]
            for record in sorted(records, key=_serial):
                if mail := store._as_stored(record.id, now):
                    self._add(mail, record.state, unsent_after is None or record.serial <= unsent_after)

    def flow_of(self, mail: Observation) -> Flow:
        return self.item_of(mail).flow

    def item_of(self, mail: Observation) -> Item:
        """For mail that need not be stored."""
        return self._item(mail, MailState.SPARE, was_sent=True)

    def grown_since(self, serial: int) -> Iterator[Flow]:
        for flow, last in reversed(self._grown.items()):
            if last <= serial:
                return
            yield flow

    def after(self, flow: Flow, serial: int) -> Iterator[Item]:
        """Do not change the stock while iterating."""
        items = self.flows.get(flow, [])
        return map(items.__getitem__, range(bisect_right(items, serial, key=_serial), len(items)))

    def earliest(self, flow: Flow) -> list[Item]:
        """The message that was sent first, or its halves. Plain mail has no order."""
        items = self.flows.get(flow)
        if not items or (stream := min(items, key=attrgetter("born")).stream) is None:
            return []
        number = min(item.number for item in items if item.stream == stream)
        return [item for item in items if item.number == number and item.stream == stream]

    def covered_by(self, slip: Slip) -> list[Item]:
        items = self._pages.get((slip.sender, slip.recipient, slip.stream, slip.page), {})
        return [item for item in items.values() if slip.mark(item.number)]

    def hurry(self, id: ObservationId, is_urgent: bool) -> None:
        """Say so of mail that is about to be stored, and take it back if it is not."""
        (self._hurried.add if is_urgent else self._hurried.discard)(id)

    def note_sent(self, id: ObservationId, serial: int | None = None) -> None:
        """Its body is going on offer. Mail has a `serial` in the store."""
        if item := self.items.get(id):
            item.was_sent = True
        if serial is not None and self.unsent_after is not None:
            self.unsent_after = max(self.unsent_after, serial)

    def note_spent(self, id: ObservationId) -> None:
        if (item := self.items.get(id)) and item.was_released:
            self.spent[id] = item
            self.tally.note_room()

    def note_giver(self, id: ObservationId, giver: Giver) -> None:
        if item := self.items.get(id):
            item.giver = giver

    def add_slip(self, slip: Slip, was_sent: bool) -> None:
        mail, flow = slip.mail, Flow(mark_of(slip.to), mark_of(slip.mail.observer), Kind.SLIP)
        label = slip.label
        self._list(
            Item(mail.id, flow, slip.to, mail.observer, label.stream, label.number, None, True, was_sent)
        )

    def drop_slip(self, id: ObservationId) -> None:
        self._drop(id)

    def note_stored(self, mail: Observation, state: MailState) -> None:
        self._touched[mail.id] = None
        if self._is_read:
            self._add(mail, state, was_sent=False)

    def note_state(self, id: ObservationId, state: MailState | None) -> None:
        """It has been released, closed or removed."""
        self._touched[id] = None
        if state is not MailState.RELEASED:
            self._drop(id)
            self._hurried.discard(id)
        elif (item := self.items.get(id)) and item.role is not Role.INBOX:
            self._count(item, -1)
            item.role, item.was_released = Role.SPARE, True
            self._count(item, +1)

    def note_rewritten(self, id: ObservationId) -> None:
        """Anything about it may have changed."""
        self._touched[id] = None
        if self._is_read:
            store = self._context.store
            self._drop(id)
            if (state := store.mail_state(id)) is not None and (
                mail := store._as_stored(id, self._context.now)
            ):
                self._add(mail, state, was_sent=True)

    def note_trimmed(self) -> None:
        for id in [
            id for id, item in self.items.items() if item.role and not self._context.store.contains(id)
        ]:
            self.note_state(id, None)

    def note_flush(self, *, has_failed: bool) -> None:
        for id in list(self._touched) if has_failed else ():
            self.note_rewritten(id)
        self._touched.clear()

    def _item(self, mail: Observation, state: MailState, was_sent: bool) -> Item:
        assert mail.dest is not None
        envelope, to, by = envelope_of(mail), mail.dest.to, mail.observer
        label = envelope.label if envelope and envelope.part in MESSAGE_PARTS else None
        is_urgent = label.flags & URGENT if label else mail.id in self._hurried
        flow = Flow(mark_of(to), mark_of(by), Kind.URGENT if is_urgent else Kind.ORDINARY)
        if state is MailState.CARRIED:
            role = Role.OWN if by == self._context.me else Role.CUSTODY
        else:
            role = Role.INBOX if state is MailState.INBOX else Role.SPARE
        stream, number = (label.stream, label.number) if label else (None, 0)
        history = (
            was_sent,
            state is MailState.RELEASED,
            self._context.now - mail.age_ms,
            mail.dest.lifetime_ms,
            envelope is not None and envelope.part == Part.FILE,
        )
        return Item(mail.id, flow, to, by, stream, number, role, mail.sig is not None, *history)

    def _add(self, mail: Observation, state: MailState, was_sent: bool) -> None:
        item = self._item(mail, state, was_sent)
        if item.role is Role.INBOX:
            self.items[item.id] = item
        else:
            self._list(item)
            if page := _page_of(item):
                self._pages.setdefault(page, {})[item.id] = item
        self._count(item, +1)

    def _list(self, item: Item) -> None:
        item.serial = self.last_serial = self.last_serial + 1
        self.items[item.id] = item
        self.flows.setdefault(item.flow, []).append(item)
        self._grown[item.flow] = item.serial
        self._grown.move_to_end(item.flow)

    def _drop(self, id: ObservationId) -> None:
        if (item := self.items.pop(id, None)) is None:
            return
        self._count(item, -1)
        self.spent.pop(id, None)
        if item.role is Role.INBOX:
            return
        items = self.flows[item.flow]
        del items[bisect_left(items, item.serial, key=_serial)]
        if not items:
            del self.flows[item.flow], self._grown[item.flow]
        if page := _page_of(item):
            del self._pages[page][id]
            if not self._pages[page]:
                del self._pages[page]

    def _count(self, item: Item, count: int) -> None:
        if item.role:
            self.tally.add(item.flow, item.role, count)
        if item.role is Role.SPARE and count > 0:
            insort(self.spares.setdefault(item.flow, []), item, key=_turn)
        elif item.role is Role.SPARE:
            spares = self.spares[item.flow]
            del spares[bisect_left(spares, _turn(item), key=_turn)]
            if not spares:
                del self.spares[item.flow]


def _page_of(item: Item) -> Page | None:
    return (item.by, item.to, item.stream, item.number // PAGE) if item.stream and item.role else None
