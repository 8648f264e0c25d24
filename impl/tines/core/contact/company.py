"""One contact's share of "Company" in `docs/sync.md`: whom each end has said that it keeps up to date."""

from collections import deque

from ..context import Context
from ..marks import mark_of
from ..observation import NodeId, ObservationId
from ..wire import Company, encode
from .outbox import Proposal

ANSWERABLE_MS = 60_000
"""How long after passing on a fact a node answers for it, and how long the receiver remembers it."""
BEHIND_MS = 2000
"""A peer whose facts take longer than this may be better served by another."""
_GRACE_MS = 200  # For word that one has fallen behind to get here.
_WATCHERS = 4  # Of a company, so many check on a peer that has left facts with them. All would cost too much.
_NOBODY: frozenset[bytes] = frozenset()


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
        self.check_at: int | None = None  # When to see whether the peer that we rely on is still there.
        self.has_been_asked = False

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
        self.check_at, self.has_been_asked = self._context.now + BEHIND_MS + _GRACE_MS, False

    def is_watcher(self) -> bool:
        """Whether this node is among the first of the peer's company."""
        mine = mark_of(self._context.me)
        return sum(mark < mine for mark in self.theirs) < _WATCHERS

    def note_asked(self) -> None:
        self.check_at, self.has_been_asked = self._context.now + BEHIND_MS, True

    def note_checked(self) -> None:
        self.check_at = None

    def end(self) -> frozenset[bytes]:
        """Every mark drops out, so that facts which came in this same poll are not left either."""
        before, self.theirs = self.theirs, _NOBODY
        return before

    def left_lately(self) -> list[ObservationId] | None:
        """The facts that have been left to this peer, or None if they were too many to remember."""
        ids = [id for at, id in self._left or () if self._context.now - at <= ANSWERABLE_MS]
        return None if len(ids) == self._context.limits.table else ids

    def propose(self, ours: frozenset[bytes], serial: int) -> Proposal:
        def commit() -> None:
            self.told, self.is_told_stale = ours, False

        return Proposal(encode(Company(self._context.me, serial, tuple(sorted(ours)))), commit)
