"""Keeps a room of robots from all offering each other the fact that one of them has just sent to all."""

from itertools import islice

from .contact.company import ANSWERABLE_MS
from .contact.outbox import Proposal
from .contact.state import ContactState
from .contact.table import ContactTable
from .context import Context
from .features import Feature
from .wire import MAX_COMPANY, Company, company_bytes

_BEHIND_MS = 2000  # A peer whose facts take longer than this may be better served by another.


class Companies:
    def __init__(self, context: Context, contacts: ContactTable) -> None:
        self._context = context
        self._contacts = contacts
        self._ours: frozenset[bytes] | None = None  # Worked out at most once in a poll.

    def refresh(self) -> None:
        self._ours = None

    def hear(self, contact: ContactState, company: Company) -> None:
        self._take_over(contact, contact.company.hear(company))

    def end(self, contact: ContactState) -> None:
        self._take_over(contact, contact.company.theirs)

    def propose(self, contact: ContactState, mtu: int) -> Proposal | None:
        """A Company, if this peer is owed one."""
        company, asker = contact.company, contact.sync.asker
        if company.told is None:
            if len(self._contacts) < 2:
                return None
            contact.negotiation.notices.want(Feature.COMPANY)
            return company.propose(frozenset()) if contact.negotiation.speaks(Feature.COMPANY) else None
        if not (asker and company.has_others):
            return None
        is_passing = asker.packing_since is not None
        has_passed = asker.packed_at is not None and self._context.now - asker.packed_at <= ANSWERABLE_MS
        if not (is_passing or has_passed):
            return None
        ours = self._our_company()
        is_owed = ours != company.told if is_passing else not company.told <= ours
        if company_bytes(len(ours)) > mtu:
            ours, is_owed = frozenset(), bool(company.told)
        return company.propose(ours) if is_owed else None

    def _our_company(self) -> frozenset[bytes]:
        if self._ours is None:
            marks = sorted(contact.company.mark for contact in self._contacts if self._keeps_up(contact))
            self._ours = frozenset(islice(marks, MAX_COMPANY))
        return self._ours

    def _keeps_up(self, contact: ContactState) -> bool:
        path, asker = contact.timing.path, contact.sync.asker
        if not (path and asker) or 2 * path.round_trip_ms > _BEHIND_MS:
            return False
        waits = (path.unconfirmed_since, asker.packing_since)
        return all(since is None or self._context.now - since <= _BEHIND_MS for since in waits)

    def _take_over(self, source: ContactState, marks: frozenset[bytes]) -> None:
        ids = source.company.left_lately() if marks else []
        for contact in self._contacts if ids != [] else ():
            if contact.company.mark in marks and contact is not source:
                for id in ids or ():
                    contact.announce(id, own=False)
                if ids is None and contact.sync.asker:
                    contact.sync.asker.rounds.want()
