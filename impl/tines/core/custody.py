"""The rules for mail. Methods are named after the actions of `model/Custody.tla`."""

from enum import Enum

from .events import Delivered
from .ledger import Ledger
from .meeting import Meeting
from .observation import NodeId, Observation, ObservationId
from .roster import Roster
from .store import MailRecord, MailState, best_effort


class Forwarding(Enum):
    """How a node passes mail on. It is a local choice, and a fleet may mix both."""

    CUSTODY = "custody"
    """Hand mail to a carrier and then offer it only to the recipient: few copies, little airtime."""
    EPIDEMIC = "epidemic"
    """Offer mail to everyone until the recipient itself acks: it arrives along any connected path."""


def may_offer(state: MailState | None, to_recipient: bool) -> bool:
    return state is MailState.CARRIED or (state is MailState.RELEASED and to_recipient)


def may_ack(state: MailState | None, is_recipient: bool, from_first_giver: bool) -> bool:
    """A carrier acks one peer at most, so custody moves down a tree and never round a cycle."""
    return state is not None and (is_recipient or (state is MailState.CARRIED and from_first_giver))


def state_after_ack(state: MailState, from_recipient: bool, forwarding: Forwarding) -> MailState:
    if from_recipient:
        return MailState.CLOSED
    if state is MailState.CARRIED and forwarding is Forwarding.CUSTODY:
        return MailState.RELEASED
    return state


class Custody:
    def __init__(self, ledger: Ledger, roster: Roster, forwarding: Forwarding) -> None:
        self._ledger = ledger
        self._store = ledger.store
        self._limits = ledger.limits
        self._roster = roster
        self._forwarding = forwarding

    def send(self, mail: Observation) -> None:
        self._ledger.insert(mail)
        self._look_again()

    def receive(self, meeting: Meeting, id: ObservationId) -> None:
        """A first copy came in this contact, and is durable."""
        self._look_again()
        if self._store.mail_state(id) is MailState.CARRIED:
            meeting.given.put(id, None)

    def ack(self, meeting: Meeting, id: ObservationId) -> bool:
        """Ack a durable copy if the rule allows it."""
        record = self._store.mail_record(id, self._ledger.now)
        if record is None or id in self._ledger.unflushed_mail:
            return False
        if not may_ack(record.state, record.to == self._ledger.me, id in meeting.given):
            return False
        meeting.mail_acks.add(id)
        return True

    def release(self, meeting: Meeting, peer: NodeId, id: ObservationId) -> None:
        """The peer acked `id`."""
        if not meeting.mail_out.was_sent(id):
            return
        meeting.mail_out.remove(id)
        self._ledger.events.append(Delivered(peer, id, mail=True))
        record = self._store.mail_record(id, self._ledger.now)
        if record is None:
            return
        state = state_after_ack(record.state, peer == record.to, self._forwarding)
        if state is not record.state:
            with best_effort():
                self._ledger.advance(id, state)
            self._withdraw(id)

    def close(self, id: ObservationId) -> bool:
        if self._store.mail_state(id) is None:
            return False
        self._ledger.advance(id, MailState.CLOSED)
        self._withdraw(id)
        return True

    def expire(self) -> bool:
        expired = self._ledger.purge()
        if expired:
            self.trim()
        return bool(expired)

    def trim(self) -> None:
        """Stop offering whatever the store has let go."""
        for id in {id for meeting in self._roster for id in meeting.mail_out.entries}:
            self._withdraw(id)

    def wake(self, meeting: Meeting) -> None:
        """The peer is back after a silence, so backing off from it no longer makes sense."""
        for id in meeting.mail_out.tired():
            entry = meeting.mail_out.entries[id]
            entry.tries, entry.due = 1, self._ledger.now
        if meeting.sweep_at is not None:
            meeting.sweep_at = self._ledger.now

    def offer(self, meeting: Meeting) -> None:
        """Put the next mail for this contact in its outbox."""
        now, outbox = self._ledger.now, meeting.mail_out
        if meeting.peer is None and now - meeting.opened < self._limits.retry_ms:
            return  # Who the peer is decides what goes first; only a one-way link never says.
        while self._has_more(meeting) and outbox.first_due() is None:
            record, direct = self._candidate(meeting)
            if record is None:
                self._run_out(meeting)
                continue
            if self._is_wanted(meeting, record, direct):
                if outbox.is_full() and not self._evict(meeting):
                    return
                recipient_first = not direct and self._roster.meets(record.to)
                hold = self._limits.quick_tries * self._limits.retry_ms if recipient_first else 0
                outbox.add(record.id, now + hold)
                if not direct:
                    self._ledger.relay_from = record.serial
            if direct:
                meeting.direct = record.serial
            elif record.serial > meeting.start:
                meeting.relay = record.serial
            else:
                meeting.wrap = record.serial

    def _has_more(self, meeting: Meeting) -> bool:
        return not meeting.mail_exhausted or self._is_sweep_due(meeting)

    def _is_sweep_due(self, meeting: Meeting) -> bool:
        return meeting.sweep_at is not None and meeting.sweep_at <= self._ledger.now

    def _candidate(self, meeting: Meeting) -> tuple[MailRecord | None, bool]:
        now = self._ledger.now
        if meeting.peer is not None and (record := self._store.next_mail(now, meeting.direct, meeting.peer)):
            return record, True
        if record := self._store.next_mail(now, meeting.relay):
            return record, False
        record = self._store.next_mail(now, meeting.wrap) if meeting.wrap < meeting.start else None
        return (record if record and record.serial <= meeting.start else None), False

    def _run_out(self, meeting: Meeting) -> None:
        meeting.mail_exhausted = not self._is_sweep_due(meeting)
        if not meeting.mail_exhausted:
            meeting.direct = meeting.relay = meeting.wrap = meeting.start = 0
            meeting.sweep_at = None

    def _is_wanted(self, meeting: Meeting, record: MailRecord, direct: bool) -> bool:
        # The store's filtering is not trusted: all of it is checked again here.
        return (
            direct == (record.to == meeting.peer)
            and may_offer(record.state, direct)
            and not record.expired(self._ledger.now)
            and record.id not in meeting.mail_out.entries
            and record.id not in meeting.given
            and record.id not in self._ledger.unflushed_mail
        )

    def _evict(self, meeting: Meeting) -> bool:
        """Give mail that is not being acked a later turn, so that it holds up no other."""
        tired = meeting.mail_out.tired()
        if not tired:
            return False
        meeting.mail_out.remove(tired[0])
        if meeting.sweep_at is None:
            meeting.sweep_at = self._ledger.now + self._limits.max_backoff_ms
        return True

    def _withdraw(self, id: ObservationId) -> None:
        offering = [meeting for meeting in self._roster if id in meeting.mail_out.entries]
        record = self._store.mail_record(id, self._ledger.now) if offering else None
        for meeting in offering:
            if record is None or not may_offer(record.state, record.to == meeting.peer):
                meeting.mail_out.remove(id)

    def _look_again(self) -> None:
        for meeting in self._roster:
            meeting.mail_exhausted = False
