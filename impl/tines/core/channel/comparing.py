"""Whether a listener's Digest calls for a round, which on a shared channel costs everyone."""

from collections.abc import Callable
from dataclasses import dataclass

from ..contact.state import ContactState
from ..context import Context
from ..observation import ObservationId
from ..spans import EVERYTHING
from ..wire import Digest
from .difference import MOST_IDS, ids_that_give

_WAITED_ROUND_TRIPS = 6  # For the facts that the peer had, and that were on their way here.


@dataclass(slots=True)
class _Case:
    digest: Digest
    heard_at: int
    judged_at: int
    due_at: int | None = None


class Comparing:
    """`supply` is given a listener, and facts that it should have had."""

    def __init__(self, context: Context, supply: Callable[[ContactState, list[ObservationId]], None]) -> None:
        self._context, self._supply = context, supply
        self._cases: dict[ContactState, _Case] = {}

    def hear(self, contact: ContactState, digest: Digest, *, is_alone: bool) -> None:
        now, last = self._context.now, self._cases.get(contact)
        case = self._cases[contact] = _Case(
            digest, now, last.judged_at if last else now, last.due_at if last else None
        )
        if not ((asker := contact.sync.asker) and asker.rounds.is_waiting()):
            return
        # Now and then even a covered contact is compared, in case the robot that covers it is at fault.
        if contact.timing.is_covered and now - case.judged_at < contact.timing.digest_ms // 2:
            asker.rounds.call_off()
        else:
            self.reopen(contact, is_urgent=is_alone and last is None)

    def reopen(self, contact: ContactState, *, is_urgent: bool = False) -> None:
        """Judge by its last Digest."""
        case, asker, path = self._cases.get(contact), contact.sync.asker, contact.timing.path
        if not (case and asker and path):
            return
        is_far_apart = abs(case.digest.count - self._context.store.fact_count()) > MOST_IDS
        if case.due_at is None:
            wait_ms = 0 if is_urgent or is_far_apart else _WAITED_ROUND_TRIPS * path.round_trip_ms
            case.due_at = max(case.heard_at + wait_ms, self._context.now)
        asker.rounds.put_off(case.due_at)

    def judge(self) -> list[ContactState]:
        """Those that are due. Returns them."""
        now = self._context.now
        due = [one for one, case in self._cases.items() if case.due_at is not None and case.due_at <= now]
        for contact in due:
            case = self._cases[contact]
            case.due_at, case.judged_at = None, now
            if (asker := contact.sync.asker) and (missed := self._missed(contact, case)) is not None:
                asker.rounds.call_off()
                self._supply(contact, missed)
        return due

    def end(self, contact: ContactState) -> None:
        self._cases.pop(contact, None)

    def add_timers(self, timers: list[int]) -> None:
        timers += (case.due_at for case in self._cases.values() if case.due_at is not None)

    def _missed(self, contact: ContactState, case: _Case) -> list[ObservationId] | None:
        """None if the two differ in more than young facts. Those that were only on their way are left out."""
        store = self._context.store
        born = {rank.id: rank.born for rank in store.youngest(self._context.now, MOST_IDS)}
        xor = store._travelling_fingerprint(EVERYTHING)[1] ^ int.from_bytes(case.digest.xor, "big")
        if (lacked := ids_that_give(xor, list(born))) is None:
            return None
        due_by = max(contact.timing.opened_at, case.heard_at - contact.timing.patience_ms)
        return [id for id in lacked if born[id] <= due_by]
