"""Keeps several peers from filling this node in with the same facts at the same time."""

from collections.abc import Sequence
from typing import NamedTuple

from ..ledger import Ledger
from ..recent import Recent
from ..roster import Roster
from ..transport import Addr
from ..wire import MAX_OFFER


class _Order(NamedTuple):
    addr: Addr
    until: int


class Feeders:
    """Which peer was first told that we lack each fact. It has a short while to send it."""

    def __init__(self, ledger: Ledger, roster: Roster) -> None:
        self._ledger = ledger
        self._limits = ledger.limits
        self._roster = roster
        self._orders: Recent[bytes, _Order] = Recent(ledger.limits.window * MAX_OFFER)

    def order(self, addr: Addr, shorts: Sequence[bytes]) -> bool:
        """Note that this peer is asked for these facts; or return False, if most are coming from others."""
        now = self._ledger.now
        orders = [self._orders.get(short) for short in shorts]
        coming = sum(self._is_coming(order) for order in orders if order and order.addr != addr)
        if 2 * coming > len(shorts):
            return False
        ours = _Order(addr, now + self._limits.quick_tries * self._limits.retry_ms)
        for short, order in zip(shorts, orders, strict=True):
            # Never renewed, or a peer whose facts do not get through could keep the others waiting.
            if order is None:
                self._orders.put(short, ours)
        return True

    def _is_coming(self, order: _Order) -> bool:
        return self._ledger.now < order.until and self._roster.serves(order.addr)
