"""One contact's share of "Company" in `docs/sync.md`: whom each end has said that it keeps up to date."""

from collections import deque
from functools import lru_cache
from hashlib import blake2s

from ..context import Context
from ..observation import NodeId, ObservationId
from ..wire import MARK, Company, encode
from .outbox import Proposal

ANSWERABLE_MS = 60_000
"""How long after passing on a fact a node answers for it, and how long the receiver remembers it."""
_NOBODY: frozenset[bytes] = frozenset()


@lru_cache(maxsize=1024)
def mark_of(node: NodeId) -> bytes:
    return blake2s(node).digest()[:MARK]


class ContactCompany:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.mark = b""  # The peer's, once it is known.
        self.theirs = _NOBODY
        self.told: frozenset[bytes] | None = None  # Our last Company.
        self._their_serial = -1
        self.is_told_stale = False  # Since a nonce changed, after which the peer takes our company for empty.
        self._their_nonce: int | None = None
        self._our_nonce: int | None = None
        self._left: deque[tuple[int, ObservationId]] | None = None  # Most contacts never need it.

    @property
    def has_others(self) -> bool:
        """A peer shows, by sending a Company, that it has other contacts and so a use for ours."""
        return self._their_serial >= 0

    def identify(self, peer: NodeId) -> None:
        self.mark = mark_of(peer)

    def hear(self, company: Company) -> frozenset[bytes]:
        """Returns the marks that have dropped out."""
        before = self.theirs
        if company.serial > self._their_serial:
            self._their_serial, self.theirs = company.serial, frozenset(company.peers)
        return before - self.theirs

    def hear_nonce(self, nonce: int) -> frozenset[bytes]:
        """The same. A peer that starts again may have forgotten whom it listed."""
        before, last, self._their_nonce = self.theirs, self._their_nonce, nonce
        if last is None or last == nonce:
            return _NOBODY
        self.theirs, self.is_told_stale = _NOBODY, True
        return before

    def note_nonce_sent(self, nonce: int) -> None:
        self.is_told_stale |= self._our_nonce not in (None, nonce)
        self._our_nonce = nonce

    def leave(self, id: ObservationId) -> None:
        if self._left is None:
            self._left = deque(maxlen=self._context.limits.table)
        self._left.append((self._context.now, id))

    def left_lately(self) -> list[ObservationId] | None:
        """The facts that have been left to this peer, or None if they were too many to remember."""
        ids = [id for at, id in self._left or () if self._context.now - at <= ANSWERABLE_MS]
        return None if len(ids) == self._context.limits.table else ids

    def propose(self, ours: frozenset[bytes], serial: int) -> Proposal:
        def commit() -> None:
            self.told, self.is_told_stale = ours, False

        return Proposal(encode(Company(self._context.me, serial, tuple(sorted(ours)))), commit)
