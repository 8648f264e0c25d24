"""Sending mail and calling it back, with its entry in the same flush."""

from itertools import islice
from typing import NamedTuple

from tines.core.observation import NodeId, ObservationId
from tines.core.scribe import Cause
from tines.core.slip import Mark
from tines.core.store import MailRecord, MailState
from tines.robot.handovers import Handovers
from tines.robot.host import NodeHost
from tines.robot.inbox.desk import Inbox
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.post.halves import Halves
from tines.robot.post.letter import REPLACES, Attachment, Follows, Letter
from tines.robot.post.sender import Sender
from tines.robot.quotas import Quotas
from tines.robot.sent.ages import Ages
from tines.robot.sent.cancels import Cancels
from tines.robot.sent.entry import Entry, Stage, Way
from tines.robot.sent.ledger import Ledger
from tines.robot.sent.word import Word
from tines.robot.store import RobotStore

_RECEIPT_MS = 2000  # Until then a receipt is to be expected, and an ack is not worth looking up.


class Draft(NamedTuple):
    """What is the same for every recipient."""

    topic: bytes
    value: bytes
    lifetime_ms: int
    stamp: int | None
    """The fleet time, or None for mail that is to have no stamp."""
    token: bytes
    is_urgent: bool
    replaces: bool
    file: Attachment | None = None
    """Its name is the `value`."""


class Outbox:
    """The caller reserves sequence numbers, has `Cancels.write` follow, and flushes."""

    def __init__(
        self,
        store: RobotStore,
        host: NodeHost,
        members: Members,
        sender: Sender,
        inbox: Inbox,
        quotas: Quotas,
        handovers: Handovers,
        ledger: Ledger,
        ages: Ages,
        word: Word,
        cancels: Cancels,
        machine: Machine,
    ) -> None:
        self._store, self._host, self._sender, self._quotas = store, host, sender, quotas
        self._inbox, self._handovers, self._ledger, self._ages = inbox, handovers, ledger, ages
        self._members, self._word, self._cancels, self._now = members, word, cancels, machine.now

    def send(self, to: NodeId, draft: Draft) -> tuple[Entry, list[Entry]]:
        """The message, and those that it replaces. After a `StoreError` or `TinesError` there are neither."""
        ledger, file = self._ledger, draft.file
        earlier = {kind: ledger.last_on_topic(to, draft.topic, is_file=kind) for kind in ledger.kinds}
        replaced = ledger.unfinished(to, draft.topic) if draft.replaces else []
        follows = self._follows(to, draft, earlier.get(file is not None, {}))
        letter = Letter(
            draft.topic, draft.value, REPLACES * draft.replaces, follows, file.key if file else b""
        )
        last = max((entry for kind in earlier.values() for entry in kind.values()), key=_serial, default=None)
        freed = self._bodies_of(replaced) if replaced else 0
        entry = self._sender.send(
            to,
            letter,
            draft.lifetime_ms,
            draft.stamp,
            last,
            is_urgent=draft.is_urgent,
            freed=freed,
            file=file,
        )
        entry.token = draft.token
        if entry.way is Way.TO_ITSELF and draft.is_urgent:
            self._inbox.hurry(entry.id)
        for one in replaced:
            one.replaced_by = entry.id
            self.cancel(one)
        self._ledger.add(entry)
        return entry, replaced

    def cancel(self, entry: Entry) -> None:
        """Stop its copy here, and chase any other."""
        if entry.is_called_back:
            return
        entry.is_called_back = True
        record = self._store.mail_record(entry.id, self._now()) if entry.way is Way.TO_ITSELF else None
        if record and record.state is MailState.INBOX:
            entry.mark = Mark.WITHDRAWN if self._inbox.may_have_been_handed(record) else Mark.CANCELLED
        entry.never_left |= self._has_never_left(entry.id)
        self._ledger.save(entry)
        self._quotas.close_mail(entry.id, Cause.RECALLED)
        if entry.stream and entry.mark in (Mark.NONE, Mark.DELIVERED):
            self._cancels.chase(entry)

    def note_closing(self, id: ObservationId) -> None:
        """Mail is about to be closed by `done`, or because of a removal. It may be anyone's."""
        if (entry := self._ledger.find(id)) is None:
            return
        if entry.way is Way.TO_ITSELF:
            self._word.give(entry, Mark.DONE)
        elif self._has_open_part(id):
            entry.is_given_up, entry.never_left = True, entry.never_left or self._has_never_left(id)
            self._ledger.save(entry)
            if entry.stream and entry.never_left:  # Later mail on its topic would wait for it.
                self._cancels.chase(entry)

    def note_expiry(self, record: MailRecord) -> None:
        """Open mail is about to be purged. It may be anyone's."""
        if record.state in (MailState.CARRIED, MailState.INBOX) and (entry := self._ledger.find(record.id)):
            if record.state is MailState.INBOX:
                self._word.give(entry, Mark.UNREAD)
            elif self._has_never_left(entry.id):
                entry.never_left = True
                self._ledger.save(entry)

    def _follows(self, to: NodeId, draft: Draft, earlier: dict[int, Entry]) -> Follows | None:
        """Nothing, if nothing is to be waited for: a recipient that was wiped would wait for it in vain."""
        if (last := earlier.get(Stage.UNHEARD)) is None:
            return None
        unheard = [last]
        if not (draft.replaces or self._is_on_its_way(last)):
            unheard = self._ledger.unheard(to, draft.topic, is_file=draft.file is not None)
            unheard = [entry for entry in unheard if not entry.is_given_up]
            if not any(map(self._is_on_its_way, unheard)):
                return None
        record = self._members.roster.entries().get(to)
        standing = unheard[-1], earlier.get(Stage.IN_THE_INBOX), earlier.get(Stage.FINISHED)
        for entry in sorted(filter(None, standing), key=_serial, reverse=True):
            if entry.mark is Mark.DONE and not (entry.is_urgent or draft.replaces):
                return None  # It was handed out, so the recipient has stopped waiting for any before it.
            could_open_it = record is not None and record.serial == entry.key
            if entry.stream and could_open_it and (left_ms := self._ages.left_ms(entry)) >= 0:
                return Follows(entry.stream, entry.number, left_ms)
        return None

    def _is_on_its_way(self, entry: Entry) -> bool:
        """Of one with no receipt. It is not if it was given up, or its recipient has acked all of it."""
        if entry.is_given_up or entry.stream is None or self._ages.time() < entry.born + _RECEIPT_MS:
            return not entry.is_given_up
        return any(
            self._store.mail_state(part) is not MailState.CLOSED or self._handovers.was_given_up(part)
            for part in Halves(self._store).parts_of(entry.id)
        )

    def _bodies_of(self, entries: list[Entry]) -> int:
        """How many they have here that would not make way. One message needs the room of two at most."""
        parts = (part for entry in reversed(entries) for part in Halves(self._store).parts_of(entry.id))
        held = (
            part for part in parts if self._store.mail_state(part) in (MailState.CARRIED, MailState.INBOX)
        )
        return len(list(islice(held, 2)))

    def _has_open_part(self, id: ObservationId) -> bool:
        states = map(self._store.mail_state, Halves(self._store).parts_of(id))
        return any(state not in (None, MailState.CLOSED) for state in states)

    def _has_never_left(self, id: ObservationId) -> bool:
        """Half of a message is never shown, so one half that has stayed is enough."""
        unsent = (part for part in Halves(self._store).parts_of(id) if not self._host.node._was_sent(part))
        records = filter(None, (self._store.mail_record(part, self._now()) for part in unsent))
        return any(one.state is MailState.CARRIED and self._handovers.taker(one) is None for one in records)


def _serial(entry: Entry) -> int:
    return entry.serial
