"""Keeps a room of robots from all offering each other the fact that one of them has just sent to all."""

from itertools import islice

from .contact.company import ANSWERABLE_MS, BEHIND_MS
from .contact.outbox import Proposal
from .contact.state import ContactState
from .contact.table import ContactTable
from .context import Context
from .features import Feature
from .wire import MAX_COMPANY, Company, Digest, company_bytes


class Companies:
    def __init__(self, context: Context, contacts: ContactTable) -> None:
        self._context = context
        self._contacts = contacts
        # Our company is followed only while we answer for a fact. Otherwise these are None and empty.
        self._ours: frozenset[bytes] | None = None
        self._followed_until = 0
        self._keeping_up: set[ContactState] = set()
        self._unsettled: set[ContactState] = set()  # Those that may fall behind or catch up in their sleep.
        self._has_changed = False
        self._serial = 0  # It rises across contacts, as a peer may not notice that one has ended.

    def refresh(self) -> None:
        """Bring our company up to date, and if anyone has dropped out, wake those who may have to be told."""
        for contact in [*self._contacts.sleepers.awake.values()]:
            if (at := contact.company.check_at) is not None and at <= self._context.now:
                self._check_on(contact)
        before = self._ours
        if before is None:
            return
        if self._context.now > self._followed_until:
            self._ours, self._keeping_up, self._unsettled = None, set(), set()
            return
        self._unsettled.update(self._contacts.sleepers.awake.values())
        if (ours := self._follow()) is not before and not before <= ours:
            self._contacts.sleepers.wake_all()
            self._unsettled.update(self._contacts)

    def begin(self) -> None:
        """A contact is about to be added. One that was alone then has a use for the feature."""
        if len(self._contacts) == 1:
            self._contacts.sleepers.wake_all()

    def hear(self, contact: ContactState, company: Company) -> None:
        self._take_over(contact, contact.company.hear(company))

    def hear_digest(self, contact: ContactState, digest: Digest) -> None:
        self._take_over(contact, contact.company.hear_nonce(digest.nonce))

    def end(self, contact: ContactState) -> None:
        if self._ours is not None:
            self._note(contact, keeps_up=False)
            self._unsettled.discard(contact)
        self._take_over(contact, contact.company.end())

    def propose(self, contact: ContactState, mtu: int) -> Proposal | None:
        """A Company, if this peer is owed one."""
        if contact.company.told is None and len(self._contacts) < 2:
            return None
        if (marks := self._owed(contact, mtu)) is None:
            return None
        self._serial += 1
        return contact.company.propose(marks, self._serial)

    def _check_on(self, contact: ContactState) -> None:
        """A peer that drives off just after a fact cannot say whom it missed. A Digest shows if it has."""
        company, path = contact.company, contact.timing.path
        if not company.has_been_asked and company.is_watcher():
            contact.negotiation.beacon_now()
            company.note_asked()
            return
        since = path.unconfirmed_since if path and company.has_been_asked else None
        company.note_checked()
        if since is not None and self._context.now - since >= BEHIND_MS:
            self._take_over(contact, company.theirs)

    def _owed(self, contact: ContactState, mtu: int) -> frozenset[bytes] | None:
        company, asker = contact.company, contact.sync.asker
        if company.told is None:
            contact.negotiation.notices.want(Feature.COMPANY)
            return frozenset() if contact.negotiation.speaks(Feature.COMPANY) else None
        if company.is_told_stale:
            return frozenset()  # The next fact then brings the list.
        if not (asker and company.has_others):
            return None
        is_passing = asker.packing_since is not None
        has_passed = asker.packed_at is not None and self._context.now - asker.packed_at <= ANSWERABLE_MS
        if not (is_passing or has_passed):
            return None
        ours = self._our_company(self._context.now if is_passing else asker.packed_at or 0)
        is_owed = ours != company.told if is_passing else not company.told <= ours
        if company_bytes(len(ours)) > mtu:
            ours, is_owed = frozenset(), bool(company.told)
        return ours if is_owed else None

    def _our_company(self, passed_at: int) -> frozenset[bytes]:
        self._followed_until = max(self._followed_until, passed_at + ANSWERABLE_MS)
        if self._ours is not None:
            return self._ours
        self._unsettled.update(self._contacts)
        return self._follow()

    def _follow(self) -> frozenset[bytes]:
        awake = self._contacts.sleepers.awake
        for contact in list(self._unsettled):
            self._note(contact, self._keeps_up(contact))
            path = contact.timing.path
            if contact.addr not in awake and (path is None or path.unconfirmed_since is None):
                self._unsettled.remove(contact)
        if self._ours is None or self._has_changed:
            marks = sorted(contact.company.mark for contact in self._keeping_up)
            self._ours, self._has_changed = frozenset(islice(marks, MAX_COMPANY)), False
        return self._ours

    def _note(self, contact: ContactState, keeps_up: bool) -> None:
        if keeps_up != (contact in self._keeping_up):
            self._keeping_up ^= {contact}
            self._has_changed = True

    def _keeps_up(self, contact: ContactState) -> bool:
        path, asker = contact.timing.path, contact.sync.asker
        if not (path and asker) or 2 * path.round_trip_ms > BEHIND_MS:
            return False
        waits = (path.unconfirmed_since, asker.packing_since)
        return all(since is None or self._context.now - since <= BEHIND_MS for since in waits)

    def _take_over(self, source: ContactState, marks: frozenset[bytes]) -> None:
        if not marks or (ids := source.company.left_lately()) == []:
            return
        for contact in self._contacts:
            if contact.company.mark in marks and contact is not source:
                for id in ids or ():
                    contact.announce(id, own=False)
                if ids is None and contact.sync.asker:
                    contact.sync.asker.rounds.want()
                self._contacts.sleepers.wake(contact.addr)
