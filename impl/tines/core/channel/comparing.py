"""Whether a listener's Digest calls for a round, which on a shared channel costs everyone."""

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
    first_heard_at: int
    heard_at: int
    judged_at: int
    due_at: int | None = None
    needs_round: bool = False
    """Whatever the Digest says. It holds until the round begins."""


class Comparing:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._has_news = False
        self._cases: dict[ContactState, _Case] = {}

    def hear(self, contact: ContactState, digest: Digest, *, is_alone: bool) -> None:
        now, timing, asker = self._context.now, contact.timing, contact.sync.asker
        is_first = contact not in self._cases
        case = self._cases.setdefault(contact, _Case(digest, now, now, now))
        case.digest, case.heard_at = digest, now
        if not (asker and timing.path and asker.rounds.is_wanted) or case.needs_round:
            return
        # Now and then even a covered contact is compared, in case the robot that covers it is at fault.
        if timing.is_covered and now - case.judged_at < timing.digest_ms // 2:
            asker.rounds.call_off()
        elif case.due_at is None:
            is_far_apart = abs(digest.count - self._context.store.fact_count()) > MOST_IDS
            is_urgent = is_far_apart or (is_alone and is_first)
            case.due_at = now + (0 if is_urgent else _WAITED_ROUND_TRIPS * timing.path.round_trip_ms)
            asker.rounds.put_off(case.due_at)
        self._has_news = True

    def insist(self, contact: ContactState) -> None:
        """It has been spared facts since its Digest, which only a round will find."""
        if asker := contact.sync.asker:
            asker.rounds.want()
            if case := self._cases.get(contact):
                case.needs_round = True

    def note_facts(self) -> None:
        """New ones, which may be all that a Digest had beyond ours."""
        self._has_news = True

    def judge(self) -> list[ContactState]:
        """Returns the contacts that have been judged, and so may have work."""
        now, judged, has_news, self._has_news = self._context.now, [], self._has_news, False
        for contact, case in self._cases.items():
            if (asker := contact.sync.asker) is None:
                continue
            case.needs_round &= asker.rounds.is_wanted
            if case.due_at is None or not (has_news or case.due_at <= now):
                continue
            missed = None if case.needs_round else self._missed(contact, case)
            if missed is not None:
                asker.rounds.call_off()
                for id in missed:
                    asker.announce(id, own=True)
            if missed is not None or case.due_at <= now:
                case.due_at, case.judged_at = None, now
                judged.append(contact)
        return judged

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
        due_by = max(case.first_heard_at, case.heard_at - contact.timing.patience_ms)
        return [id for id in lacked if born[id] <= due_by]
