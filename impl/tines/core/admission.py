"""The one step before any insert: whether an observation may enter the store, and in what state.

What this node writes comes through here. So does what a peer sends, whole, in fragments or packed, once
`vet` has passed it.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from enum import Enum, auto

from .ages import U64_MAX
from .context import Context
from .guard import Source
from .observation import Observation, ObservationId
from .post import Filing
from .spread.flow import Flow, Role
from .spread.room import Room
from .store import MailState, Quota, StoreError, StoreFull
from .writer import Writer


class Verdict(Enum):
    NEW = auto()
    KNOWN = auto()
    IGNORED = auto()
    """It is not stored, and earns no reply."""
    PROMOTED = auto()
    DECLINED = auto()
    """It is not stored, and the peer is told to stop sending it."""
    NO_ROOM = auto()
    SLIP = auto()


_STATES = {Role.OWN: MailState.CARRIED, Role.CUSTODY: MailState.CARRIED, Role.SPARE: MailState.SPARE}


class Admission:
    def __init__(self, context: Context, writer: Writer) -> None:
        self._context = context
        self._writer = writer
        self._room: Room | None = None

    def spread_by(self, room: Room) -> None:
        """From now on mail comes by `place`, and no longer by `admit`."""
        self._room = room

    def vet(self, obs: Observation, encoding: bytes | None, source: Source) -> Observation | str:
        """What a peer brought, as it may be admitted; or the cause for which it may not.

        A copy of what is known is worth a check only if it could replace an unsigned one. That is done here,
        and may raise `StoreError`. Either way it is then admitted as a duplicate.
        """
        guard, store = self._context.guard, self._context.store
        if guard is None:
            return obs
        if not (store.knows(obs.id) if obs.dest else store._holds_fact(obs)):
            return guard.check(obs, encoding, source)
        if store._awaits_signature(obs.id, self._context.now):
            copy = guard.check(obs, encoding, source)
            if not isinstance(copy, str) and copy.sig is not None:
                self._writer.replace(copy)
        return obs

    def admit(self, obs: Observation) -> Verdict:
        """Store it if the rules allow. Raises `StoreError` if the store cannot keep it, and `Unreadable`."""
        if obs.expired:
            return Verdict.IGNORED
        is_for_us = obs.dest is not None and obs.dest.to == self._context.me
        is_new = self._into_inbox(obs) if is_for_us else self._writer.insert(obs)
        return Verdict.NEW if is_new else Verdict.KNOWN

    def filing(self, mail: Observation) -> Filing | None:
        """Raises `Unreadable`."""
        return self._context.sorter.filing(mail) if self._context.sorter else None

    def place(self, mail: Observation, flow: Flow, role: Role, filing: Filing | None) -> None:
        """Store new mail for which there is room, or which `filing` says needs none."""
        assert self._room is not None
        needs_none = filing is not None and filing.completes
        if not needs_none:
            self._room.make(flow, role)
        with self._quota(Quota() if needs_none else self._room.widest_quota()):
            if role is Role.INBOX:
                self._writer.insert(mail, MailState.INBOX, self._grace_ms(mail))
            else:
                self._writer.insert(mail, _STATES[role])
        if filing:
            filing.finish()
            if filing.spent:
                self._writer.advance(filing.spent, MailState.CLOSED)

    def promote(self, id: ObservationId, source: Source) -> Observation | None:
        """Take a spare as a first copy. None if it would not be taken from a peer just now."""
        guard, mail = self._context.guard, self._context.store.get(id, self._context.now)
        if mail is None or mail.expired or (guard and isinstance(guard.check(mail, None, source), str)):
            return None
        if (sorter := self._context.sorter) and not sorter.may_store(mail):
            return None
        self._store_afresh(mail, MailState.CARRIED)
        return mail

    def hold_again(self, mail: Observation, flow: Flow) -> None:
        """Give a stub its body back, as a released copy."""
        assert self._room is not None
        self._room.make(flow, Role.SPARE)
        self._store_afresh(mail, MailState.RELEASED)

    def admit_facts(
        self, facts: Sequence[Observation], encodings: Sequence[bytes]
    ) -> Sequence[bool | StoreError]:
        """For each, whether it is new, or why the store cannot keep it."""
        return self._writer.insert_facts(facts, encodings)

    def _store_afresh(self, mail: Observation, state: MailState) -> None:
        with self._quota(Quota()):
            self._writer.remove_mail(mail.id, is_back_at_once=True)
            self._writer.insert(mail, state)

    def _quota(self, quota: Quota) -> AbstractContextManager[None]:
        """Not every store lets its quota be set, so that is done only where the usual one would refuse."""
        store = self._context.store
        limits = zip(store._mail_counts(), (store.quota.mail, store.quota.mail_records), strict=True)
        is_full = any(most is not None and count >= most for count, most in limits)
        return store._widened_quota(quota) if is_full else nullcontext()

    def _grace_ms(self, mail: Observation) -> int:
        grace_ms = self._context.limits.stub_grace_ms
        if self._context.guard and mail.dest:
            # However false its age, the stub then lasts until the guard can tell that a replay is stale.
            return min(max(grace_ms, 2 * mail.dest.lifetime_ms), U64_MAX)
        return grace_ms

    def _into_inbox(self, mail: Observation) -> bool:
        store, grace_ms = self._context.store, self._grace_ms(mail)
        try:
            return self._writer.insert(mail, MailState.INBOX, grace_ms)
        except StoreFull:
            quota, reserve = store.quota, store.quota.inbox_reserve
            if store._inbox_size(self._context.now, reserve) >= reserve:
                raise
        records = None if quota.mail_records is None else min(quota.mail_records + reserve, U64_MAX)
        with store._widened_quota(Quota(quota.facts, None, records)):
            return self._writer.insert(mail, MailState.INBOX, grace_ms)
