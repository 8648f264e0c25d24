"""The slips that a node holds: which replace which, which rest, and what they cover."""

from collections import Counter
from dataclasses import dataclass, field

from ..ages import age_at
from ..context import Context
from ..marks import mark_of
from ..observation import NodeId, Observation, ObservationId
from ..slip import PAGE, Slip, slip_of
from .clerk import Clerk, KeptSlip
from .flow import Flow, Kind
from .stock import Stock

_FEWEST = 256
_UNLIMITED = 4096
_Series = tuple[bytes, bytes, bytes]  # The marks of its `to` and its writer, and its label's stream.
_Page = tuple[bytes, bytes, bytes, int]


def most_slips(max_mail: int | None) -> int:
    """How many a node with this quota keeps."""
    return _UNLIMITED if max_mail is None else max(_FEWEST, max_mail // 2)


@dataclass(slots=True, eq=False)
class Held:
    slip: Slip
    born: int
    rests: bool
    is_trusted: bool | None = None
    """None until it is needed, since finding out takes a signature check."""
    takers: set[NodeId] = field(default_factory=set)
    """The peers that are known to have had it."""

    @property
    def ends_at(self) -> int:
        assert self.slip.mail.dest is not None
        return self.born + self.slip.mail.dest.lifetime_ms


class Slips:
    """Those that do not rest are listed in the stock. The clerk keeps them all."""

    def __init__(self, context: Context, stock: Stock, clerk: Clerk) -> None:
        self._context = context
        self._stock = stock
        self._clerk = clerk
        self._is_read = self._is_unflushed = False
        self._held: dict[ObservationId, Held] = {}
        self._resting: dict[ObservationId, None] = {}
        self._said_to_rest: dict[ObservationId, None] = {}  # Its own, on a carrier's word.
        self._series: dict[_Series, Held] = {}
        self._pages: dict[_Page, list[Held]] = {}
        self._first_end: int | None = None

    def refresh(self) -> None:
        """Call this before any other use."""
        now = self._context.now
        if not self._is_read:
            self._is_read = True
            for mail, rests in list(self._clerk.kept_slips(now)):
                if (slip := slip_of(mail)) and self._clerk.may_carry(slip) and self._is_news(slip):
                    self._list(Held(slip, now - mail.age_ms, rests), was_sent=True)
                else:
                    self._clerk.keep_slip(mail.id, None, now)
        if self._first_end is not None and now > self._first_end:
            for held in [held for held in self._held.values() if now > held.ends_at]:
                self._drop(held)
            self._first_end = min((held.ends_at for held in self._held.values()), default=None)

    def read_again(self) -> None:
        """What the clerk keeps or trusts may have changed."""
        for held in list(self._held.values()):
            self._unlist(held)
        self._is_read = False

    def note_flush(self, *, has_failed: bool) -> None:
        if has_failed and self._is_unflushed:
            self.read_again()
        self._is_unflushed = False

    def travelling(self) -> list[ObservationId]:
        """Those that do not rest."""
        return [id for id, held in self._held.items() if not held.rests]

    def is_replaced(self, slip: Slip) -> bool:
        """Whether a later one of its series is here."""
        latest = self._series.get(_series_of(slip))
        return latest is not None and latest.slip.label.number > slip.label.number

    def held(self, id: ObservationId) -> Held | None:
        return self._held.get(id)

    def body(self, id: ObservationId) -> Observation | None:
        held = self._held.get(id)
        return held.slip.mail.with_age(age_at(held.born, self._context.now)) if held else None

    def latest(self, flow: Flow, series: bytes) -> Held | None:
        return self._series.get((flow.to, flow.by, series))

    def covering(self, flow: Flow, stream: bytes | None, number: int) -> Held | None:
        """A trusted slip that covers this mail, as far as marks tell."""
        if stream and self._pages:
            for held in self._pages.get((flow.to, flow.by, stream, number // PAGE), ()):
                if held.slip.mark(number) and self.is_trusted(held):
                    return held
        return None

    def is_trusted(self, held: Held) -> bool:
        if held.is_trusted is None:
            held.is_trusted = self._clerk.trusts(held.slip)
        return held.is_trusted

    def add(self, slip: Slip, *, is_written_here: bool = False) -> Held | None:
        """None if it is no news, or there is no room: only this node's own can leave none."""
        if not self._is_news(slip):
            return None
        older = self._series.get(_series_of(slip))
        if older is None and not self._make_room(is_for_us=slip.to == self._context.me):
            return None
        held = Held(slip, self._context.now - slip.mail.age_ms, rests=slip.to == self._context.me)
        self._keep(held)
        self._list(held, was_sent=not is_written_here)
        self._clerk.note_slip(slip)
        return held

    def make_room_to_write(self, flow: Flow) -> bool:
        """For one more of this node's own. Only for want of room does it take a carrier's `rests`."""
        if not self._has_share(flow):
            for id in list(self._said_to_rest):
                self._lay_to_rest(self._held[id])
        return self._has_share(flow)

    def note_taker(self, id: ObservationId, peer: NodeId) -> None:
        if (held := self._held.get(id)) and not held.rests:
            held.takers.add(peer)

    def has_had(self, id: ObservationId, peer: NodeId | None) -> bool:
        return (held := self._held.get(id)) is not None and peer in held.takers

    def rest(self, id: ObservationId, told_by: NodeId | None) -> None:
        """It has arrived, says this peer. Its writer takes that only from the node that it is for."""
        if (held := self._held.get(id)) is None or held.rests:
            return
        if told_by == held.slip.to or held.slip.mail.observer != self._context.me:
            self._lay_to_rest(held)
        else:
            self._said_to_rest[id] = None

    def _lay_to_rest(self, held: Held) -> None:
        id = held.slip.mail.id
        held.rests, self._resting[id] = True, None
        held.takers.clear()
        self._said_to_rest.pop(id, None)
        self._stock.drop_slip(id)
        self._keep(held)

    @property
    def _most(self) -> int:
        return most_slips(self._clerk.mail_tracked or self._context.store.quota.mail)

    def _has_share(self, flow: Flow) -> bool:
        """Half is left for the slips of others. Of its own half, a correspondent gets less than is free."""
        most, flows = self._most // 2, self._stock.flows
        if 2 * (len(self._held) - len(self._resting)) < most:
            return True
        own = sum(len(items) for one, items in flows.items() if one.kind is Kind.SLIP and one.by == flow.by)
        return len(flows.get(flow, ())) < most - own

    def _is_news(self, slip: Slip) -> bool:
        older = self._series.get(_series_of(slip))
        return not slip.mail.expired and (older is None or older.slip.label.number < slip.label.number)

    def _make_room(self, is_for_us: bool) -> bool:
        """Those that rest go first, and then the oldest of whoever has written most."""
        if len(self._held) < self._most:
            return True
        if self._resting:
            self._drop(self._held[next(iter(self._resting))])
            return True
        writers = Counter(held.slip.mail.observer for held in self._held.values())
        del writers[self._context.me]
        for writer, _ in writers.most_common(1):
            self._drop(next(held for held in self._held.values() if held.slip.mail.observer == writer))
        return bool(writers) or is_for_us

    def _keep(self, held: Held) -> None:
        now, mail = self._context.now, held.slip.mail
        self._is_unflushed = True
        self._clerk.keep_slip(mail.id, KeptSlip(mail.with_age(age_at(held.born, now)), held.rests), now)

    def _drop(self, held: Held) -> None:
        self._is_unflushed = True
        self._unlist(held)
        self._clerk.keep_slip(held.slip.mail.id, None, self._context.now)

    def _list(self, held: Held, was_sent: bool) -> None:
        slip, series = held.slip, _series_of(held.slip)
        if older := self._series.get(series):
            self._drop(older)
        self._held[slip.mail.id] = self._series[series] = held
        self._pages.setdefault(_page_of(slip), []).append(held)
        self._first_end = held.ends_at if self._first_end is None else min(self._first_end, held.ends_at)
        if held.rests:
            self._resting[slip.mail.id] = None
        else:
            self._stock.add_slip(slip, was_sent)

    def _unlist(self, held: Held) -> None:
        id, page = held.slip.mail.id, _page_of(held.slip)
        del self._held[id], self._series[_series_of(held.slip)]
        self._resting.pop(id, None)
        self._said_to_rest.pop(id, None)
        self._stock.drop_slip(id)
        self._pages[page].remove(held)
        if not self._pages[page]:
            del self._pages[page]


def _series_of(slip: Slip) -> _Series:
    return mark_of(slip.to), mark_of(slip.mail.observer), slip.label.stream


def _page_of(slip: Slip) -> _Page:
    return mark_of(slip.recipient), mark_of(slip.sender), slip.stream, slip.page
