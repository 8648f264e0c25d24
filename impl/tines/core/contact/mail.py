"""One contact's mail: what is on offer, what is owed a reply, and what the peer gave. `Custody` decides."""

from typing import NamedTuple, Protocol

from ..context import Context
from ..observation import NodeId, ObservationId
from ..recent import Recent
from ..store import MailRecord
from ..wire import Ack, Arrived, Holding
from .negotiation import Notices
from .outbox import AckQueue, Outbox, Proposal
from .timing import Timing


class Candidate(NamedTuple):
    record: MailRecord
    direct: bool
    """Whether it was found as mail for the peer itself."""


class Dealings(Protocol):
    """What a contact does for `docs/spread.md`."""

    def is_quiet(self) -> bool: ...

    def propose(self, mtu: int) -> Proposal | None: ...

    def propose_reply(self, mtu: int) -> Proposal | None: ...

    def add_timers(self, timers: list[int]) -> None: ...


class MailCursor:
    """How far a contact has got through the store's mail, by serial.

    Mail for the peer comes first. The rest starts after `relay_from`, and wraps round to end there.
    """

    def __init__(self, context: Context, relay_from: int) -> None:
        self._context = context
        self._direct = self._wrap = 0
        self._relay = self._start = relay_from
        self._is_at_end = False  # Spares the store a look at every poll.
        self.rewind_at: int | None = None

    def has_more(self) -> bool:
        return not self._is_at_end or (self.rewind_at is not None and self._is_rewind_due())

    def peek(self, peer: NodeId | None) -> Candidate | None:
        """The next mail to consider. It stays the next until `move_past`."""
        candidate = self._find(peer)
        if candidate is None and self._is_rewind_due():
            self._direct = self._relay = self._wrap = self._start = 0
            self.rewind_at = None
            candidate = self._find(peer)
        self._is_at_end = candidate is None
        return candidate

    def move_past(self, candidate: Candidate) -> None:
        serial = candidate.record.serial
        if candidate.direct:
            self._direct = serial
        elif serial > self._start:
            self._relay = serial
        else:
            self._wrap = serial

    def look_again(self) -> None:
        """There may be new mail, or the peer is now known."""
        self._is_at_end = False

    def stand_aside(self) -> None:
        """This contact's mail is chosen in another way, for now."""
        self._is_at_end, self.rewind_at = True, None

    def rewind_by(self, at: int) -> None:
        self.rewind_at = at if self.rewind_at is None else min(self.rewind_at, at)

    def _is_rewind_due(self) -> bool:
        return self.rewind_at is not None and self.rewind_at <= self._context.now

    def _find(self, peer: NodeId | None) -> Candidate | None:
        store, now = self._context.store, self._context.now
        if peer is not None and (record := store.next_mail(now, self._direct, peer)):
            return Candidate(record, direct=True)
        if record := store.next_mail(now, self._relay):
            return Candidate(record, direct=False)
        record = store.next_mail(now, self._wrap) if self._wrap < self._start else None
        return Candidate(record, direct=False) if record and record.serial <= self._start else None


class ContactMail:
    def __init__(self, context: Context, timing: Timing, notices: Notices, relay_from: int) -> None:
        self._context = context
        self._timing = timing
        self._may_revive_at = 0
        self.cursor = MailCursor(context, relay_from)
        self.outbox = Outbox(context, timing, notices=notices)
        self.acks = AckQueue(context, timing, Ack)
        self.holdings = AckQueue(context, timing, Holding)
        self.arrivals = AckQueue(context, timing, Arrived)
        self.is_wired = False
        self._given: Recent[ObservationId, None] | None = None
        self._blind: Recent[ObservationId, None] | None = None
        self._dealings: Dealings | None = None

    def deal_by(self, dealings: Dealings | None) -> None:
        self._dealings = dealings

    def identify(self, is_wired: bool) -> None:
        self.is_wired = is_wired

    def note_given(self, id: ObservationId) -> None:
        """Its first copy came in this contact, and is durable."""
        self._given = self._given or Recent(self._timing.most_owed)
        self._given.put(id, None)

    def note_blind(self, id: ObservationId) -> None:
        """It is offered to a carrier whose notice has not come."""
        self._blind = self._blind or Recent(self._timing.most_owed)
        self._blind.put(id, None)

    def was_blind(self, id: ObservationId) -> bool:
        return self._blind is not None and id in self._blind

    def was_given(self, id: ObservationId) -> bool:
        return self._given is not None and id in self._given

    def make_room(self) -> bool:
        """Whether the outbox can take more. Mail that is not being acked gives way, for a later turn."""
        while self.outbox.is_full():
            if (tired := self.outbox.first_to_give_way()) is None:
                return False
            self.outbox.remove(tired)
            self.cursor.rewind_by(self._context.now + self._timing.longest_wait_ms)
        return True

    def revive(self) -> None:
        """The peer is back after a silence, so backing off from it no longer makes sense."""
        self.outbox.revive()
        if self.cursor.rewind_at is not None:
            self.cursor.rewind_by(self._context.now)

    def is_quiet(self) -> bool:
        if self.cursor.has_more() or (self._dealings and not self._dealings.is_quiet()):
            return False
        has_replies = not (self.acks.is_empty() and self.holdings.is_empty() and self.arrivals.is_empty())
        return self.outbox.is_empty() and not has_replies

    def note_taken(self, was_refused: bool) -> None:
        """The peer has acked mail. After refusals that shows room, which the rest need not wait for."""
        now = self._context.now
        is_news = was_refused or self.cursor.rewind_at is not None
        if is_news and self._timing.path and now >= self._may_revive_at:
            self._may_revive_at = now + self._timing.patience_ms
            self.revive()

    def propose_reply(self, mtu: int) -> Proposal | None:
        """A Holding that refuses mail must not be overtaken by the word that there is room again."""
        reply = self.acks.propose(mtu) or self.holdings.propose(mtu)
        return reply or (self._dealings and self._dealings.propose_reply(mtu)) or self.arrivals.propose(mtu)

    def propose(self, mtu: int) -> Proposal | None:
        return (self._dealings and self._dealings.propose(mtu)) or self.outbox.propose(mtu)

    def add_timers(self, timers: list[int]) -> None:
        if self.cursor.rewind_at is not None:
            timers.append(self.cursor.rewind_at)
        self.outbox.add_timers(timers)
        if self._dealings:
            self._dealings.add_timers(timers)
