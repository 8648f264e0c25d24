"""Keeps several peers from filling this node in with the same facts at the same time."""

from collections.abc import Sequence
from typing import NamedTuple

from .contact.state import ContactState
from .contact.table import ContactTable
from .context import Context
from .recent import Recent
from .transport import Addr
from .wire import MAX_OFFER


class _Fetch(NamedTuple):
    addr: Addr
    until: int


class Fetches:
    """Which peer was first told that we lack each fact. It has a short while to send it."""

    def __init__(self, context: Context, contacts: ContactTable) -> None:
        self._context = context
        self._contacts = contacts
        self._by_short_id: Recent[bytes, _Fetch] = Recent(context.limits.window * MAX_OFFER)

    def start(self, contact: ContactState, shorts: Sequence[bytes]) -> bool:
        """Note that this peer is asked for these facts; or return False, if most are coming from others."""
        earlier = [self._by_short_id.get(short) for short in shorts]
        coming = sum(self._is_coming(fetch) for fetch in earlier if fetch and fetch.addr != contact.addr)
        if 2 * coming > len(shorts):
            return False
        new = _Fetch(contact.addr, self._context.now + contact.timing.patience_ms)
        for short, fetch in zip(shorts, earlier, strict=True):
            # Never renewed, or a peer whose facts do not get through could keep the others waiting.
            if fetch is None:
                self._by_short_id.put(short, new)
        return True

    def _is_coming(self, fetch: _Fetch) -> bool:
        return self._context.now < fetch.until and self._contacts.serves(fetch.addr)
