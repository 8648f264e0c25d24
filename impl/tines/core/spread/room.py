"""Who gets the room in a store with a quota.

Spares take whatever is free, and make way for everything else. Custody cannot be taken back, so a party gets
more only while it holds less than is still free: one flood stops at half the store, and a second at half of
the rest. The robot's own mail, in and out, may fill the store, and then has a reserve beyond it. That is
shared in the same way, so a full inbox or a dead recipient shuts no other correspondent out.
"""

from collections.abc import Callable
from math import log2

from ..ages import U64_MAX
from ..context import Context
from ..observation import ObservationId
from ..store import Quota, StoreFull
from .flow import Flow, Kind, Role, burden
from .stock import Item, Stock
from .waits import Waits

_TENTH = 10
_URGENT_FAVOUR = 8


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

    def has(self, flow: Flow, role: Role, *, count: int = 1, is_awaited: bool = False) -> bool:
        """Whether so many more can be stored, if spares make way. `is_awaited` mail holds up the inbox."""
        quota, (held, records) = self._context.store.quota, self._context.store._mail_counts()
        held += len(self._promised)
        is_ours, most = role in (Role.INBOX, Role.OWN), quota.mail
        if is_ours and (most is None or held + count <= most) and _fits(records + count, quota.mail_records):
            return True  # A command that finds the service down mostly need not read the stock.
        self._stock.read()
        tally, reserve, more = self._stock.tally, quota.inbox_reserve, count - 1
        has_little = is_ours and tally.roles[role] + more < reserve
        if not _fits(records + count, self._most_records(quota, is_ours, has_little)):
            return False
        if most is None:
            return True
        if role is Role.SPARE:
            return tally.total < most or self._victim(flow) is not None
        free = most - (tally.total - tally.roles[Role.SPARE]) - more
        if is_ours:
            own = 0 if is_awaited else tally.pinned[flow] + more
            return free > 0 or has_little or 2 * own - free < 2 * reserve
        if not self._is_fair:
            return free > 0
        return free > most // _TENTH and tally.custody_by[flow.by] + tally.custody_for[flow.to] < 2 * free

    def why_not(self) -> StoreFull:
        """Once `has` has said no."""
        quota, (_, records) = self._context.store.quota, self._context.store._mail_counts()
        if quota.mail is None or not _fits(records + 1, self._most_records(quota, False, False)):
            return StoreFull(f"the store is at its quota of {quota.mail_records} messages and stubs")
        return StoreFull(f"the store is at its quota of {quota.mail} messages")

    def has_plenty(self) -> bool:
        """Whether a spare that was dropped could come back, and not be dropped again at once."""
        most = self._context.store.quota.mail
        return most is None or most - self._stock.tally.total > (most - 1) // _TENTH

    def make(self, flow: Flow, role: Role) -> None:
        """Drop what must go for one more, which `has` allows."""
        most = self._context.store.quota.mail
        if most is not None and self._context.store._mail_counts()[0] + len(self._promised) >= most:
            self._stock.read()
            for _ in range(self._stock.tally.total + 1 - most):
                if victim := self._victim(flow if role is Role.SPARE else None):
                    self._shed(victim)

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
        most, flow = max((self._burden(f, counts[f]) + self._staleness(f, newcomer), f) for f in spares)
        if newcomer and most <= self._burden(newcomer, counts[newcomer] + 1):
            return None
        return next(reversed(spares[flow].values()))

    def _staleness(self, flow: Flow, newcomer: Flow | None) -> float:
        """Half the life left is as bad as twice the wait. A Tender gives no age, so a newcomer counts as new.

        That would let two backlogs push each other out for ever, so it holds only for a lone spare.
        """
        if flow == newcomer or self._stock.tally.spares[flow] > 1:
            return 0
        (item,) = self._stock.spares[flow].values()
        return log2((1 + item.lifetime_ms) / max(1, item.born + item.lifetime_ms - self._context.now))

    def _burden(self, flow: Flow, count: int) -> float:
        favour = _URGENT_FAVOUR if flow.kind is Kind.URGENT else 1
        return burden(count, self._waits.of(flow.to, self._context.now), favour=favour)


def _fits(count: int, most: int | None) -> bool:
    return most is None or count <= most
