"""Who gets the room in a store with a quota.

Spares take whatever is free, and make way for everything else. Custody cannot be taken back, so a party gets
more only while it holds less than is still free: one flood stops at half the store, and a second at half of
the rest. The robot's own mail, in and out, may fill the store, and then has a reserve beyond it. That is
shared in the same way, so a full inbox or a dead recipient shuts no other correspondent out.
Nor does it close the way through this robot: spares then have a reserve too.
"""

from collections.abc import Callable
from math import inf, log2

from ..ages import U64_MAX
from ..context import Context
from ..observation import ObservationId
from ..recent import Recent
from ..store import Quota, StoreFull
from .flow import Flow, Kind, Role, burden
from .stock import Item, Stock
from .waits import Waits

_TENTH = 10
_URGENT_FAVOUR = 8
_MARGIN = 1.0
_REMEMBERED = 1024


class Room:
    """`shed` makes a spare go. Without `is_fair`, custody of others' mail may fill the store."""

    def __init__(
        self, context: Context, stock: Stock, waits: Waits, shed: Callable[[Item], None], is_fair: bool
    ) -> None:
        self._context = context
        self._stock = stock
        self._waits = waits
        self._shed = shed
        self._is_fair = is_fair
        self._promised: dict[ObservationId, tuple[Flow, Role]] = {}
        self._burdens: dict[Flow, tuple[float, Flow]] = {}
        self._ousted: Recent[Flow, float] = Recent(_REMEMBERED)
        self._weighed_at: tuple[int, int] | None = None

    def has(
        self, flow: Flow, role: Role, *, count: int = 1, freed: int = 0, is_awaited: bool = False
    ) -> bool:
        """Whether so many more can be stored, if spares make way. `is_awaited` mail holds up the inbox.

        `freed` bodies of the robot's own are to be closed in the same flush.
        """
        quota, (held, records) = self._context.store.quota, self._context.store._mail_counts()
        held += len(self._promised)
        is_ours, most = role in (Role.INBOX, Role.OWN), quota.mail
        if is_ours and (most is None or held + count <= most) and _fits(records + count, quota.mail_records):
            return True  # A command that finds the service down mostly need not read the stock.
        self._stock.read()
        tally, reserve, more = self._stock.tally, quota.inbox_reserve, count - freed - 1
        has_little = is_ours and tally.roles[role] + count <= reserve
        if not _fits(records + count, self._most_records(quota, is_ours, has_little)):
            return False
        if most is None or freed >= count:
            return True
        if role is Role.SPARE:
            return tally.total < self._capacity(most) or self._victim(flow) is not None
        free = most - (tally.total - tally.roles[Role.SPARE]) - more
        if is_ours:
            own = 0 if is_awaited else tally.pinned[flow] + more
            can_wait = role is Role.INBOX and flow.kind is not Kind.URGENT and not is_awaited
            return free > 0 or has_little or 2 * own - free < (3 * reserve // 2 if can_wait else 2 * reserve)
        if not self._is_fair:
            return free > 0
        return free > most // _TENTH and tally.custody_by[flow.by] + tally.custody_for[flow.to] < 2 * free

    def why_not(self) -> StoreFull:
        """Once `has` has said no."""
        quota, (_, records) = self._context.store.quota, self._context.store._mail_counts()
        if quota.mail is None or not _fits(records + 1, self._most_records(quota, False, False)):
            return StoreFull(f"the store is at its quota of {quota.mail_records} messages and stubs")
        return StoreFull(f"the store is at its quota of {quota.mail} messages")

    def make(self, flow: Flow, role: Role) -> None:
        """Drop what must go for one more, which `has` allows."""
        most = self._context.store.quota.mail
        if most is not None and self._context.store._mail_counts()[0] + len(self._promised) >= most:
            self._stock.read()
            for _ in range(self._stock.tally.total + 1 - self._capacity(most, role)):
                if victim := self._victim(flow if role is Role.SPARE else None):
                    if role is Role.SPARE and self._stock.tally.spares[victim.flow] == 1:
                        self._ousted.put(victim.flow, self._staleness(victim.flow) + _MARGIN)
                    self._shed(victim)

    def make_way_for(self, flow: Flow, stream: bytes | None, number: int) -> bool:
        """Drop a spare that was sent after this one. A full inbox may take nothing else until it has this."""
        spares = self._stock.spares.get(flow)
        if not spares or spares[-1].stream != stream or spares[-1].number <= number:
            return False
        self._shed(spares[-1])
        return True

    def widest_quota(self) -> Quota:
        """What the store itself is to enforce, once `has` has allowed something."""
        quota = self._context.store.quota
        return Quota(quota.facts, None, self._most_records(quota, True, True))

    def promise(self, id: ObservationId, flow: Flow, role: Role) -> None:
        """Keep a place for mail that a peer has been asked for."""
        self.redeem(id)
        self.make(flow, role)
        self._promised[id] = flow, role
        self._stock.tally.add(flow, role, +1)
        self._stock.hurry(id, flow.kind is Kind.URGENT)

    def is_promised(self, id: ObservationId) -> bool:
        return id in self._promised

    def redeem(self, id: ObservationId) -> None:
        """It has come."""
        if promise := self._promised.pop(id, None):
            self._stock.tally.add(*promise, -1)

    def withdraw(self, id: ObservationId) -> None:
        """It is no longer expected."""
        self.redeem(id)
        if id not in self._stock.items:
            self._stock.hurry(id, False)

    def _capacity(self, most: int, newcomer: Role = Role.SPARE) -> int:
        """How many bodies the store may hold before a spare must go."""
        tally, reserve = self._stock.tally, self._context.store.quota.inbox_reserve
        pinned = tally.total - tally.roles[Role.SPARE] + (newcomer is not Role.SPARE)
        ours = tally.roles[Role.INBOX] + tally.roles[Role.OWN] + (newcomer in (Role.INBOX, Role.OWN))
        return max(most, min(pinned + min(reserve, ours // 2), most + 3 * reserve))

    def _most_records(self, quota: Quota, is_ours: bool, has_little: bool) -> int | None:
        if (most := quota.mail_records) is None:
            return None
        if is_ours:
            return min(most + quota.inbox_reserve * has_little, U64_MAX)
        return most - most // _TENTH * self._is_fair

    def _victim(self, newcomer: Flow | None) -> Item | None:
        """The last spare of the flow that deserves it least, if that is less than the newcomer would."""
        counts, spares = self._stock.tally.spares, self._stock.spares
        if self._stock.spent or not spares:
            return next(iter(self._stock.spent.values()), None)
        burdens = self._weigh()
        most, flow = max(burdens.values())
        if flow == newcomer:  # A stale spare does not make way for one of its own flow.
            most, flow = max((one for one in burdens.values() if one[1] != newcomer), default=(-inf, flow))
        if newcomer:
            staleness = self._ousted.get(newcomer, 0.0) if counts[flow] == 1 else 0.0
            if most <= self._burden(newcomer, counts[newcomer] + 1) + staleness:
                return None
        return spares[flow][-1]

    def _weigh(self) -> dict[Flow, tuple[float, Flow]]:
        """The flows that have spares. Waits and ages change slowly, so all are weighed only once a second."""
        tally, spares = self._stock.tally, self._stock.spares
        if (moment := (self._context.now // 1000, self._waits.meetings)) != self._weighed_at:
            self._weighed_at, self._burdens = moment, {}
            tally.recounted.update(spares)
        for flow in tally.recounted:
            if flow in spares:
                self._burdens[flow] = self._burden(flow, tally.spares[flow]) + self._staleness(flow), flow
            else:
                self._burdens.pop(flow, None)
        tally.recounted.clear()
        return self._burdens

    def _staleness(self, flow: Flow) -> float:
        """Half the life left is as bad as twice the wait. A Tender gives no age, so a newcomer counts as new.

        That would let two backlogs push each other out for ever, so it holds only for a lone spare. A flow
        whose own was pushed out counts, against a lone one, as a little staler than that was.
        """
        if self._stock.tally.spares[flow] > 1:
            return 0
        (item,) = self._stock.spares[flow]
        return log2((1 + item.lifetime_ms) / max(1, item.born + item.lifetime_ms - self._context.now))

    def _burden(self, flow: Flow, count: int) -> float:
        favour = _URGENT_FAVOUR if flow.kind is Kind.URGENT else 1
        return burden(count, self._waits.of(flow.to, self._context.now), favour=favour)


def _fits(count: int, most: int | None) -> bool:
    return most is None or count <= most
