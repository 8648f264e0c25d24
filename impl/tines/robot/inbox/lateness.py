"""Which mail in the inbox a later message of its thread has overtaken."""

from collections.abc import Callable

from tines.core.observation import ObservationId
from tines.core.store import MailRecord, MailState
from tines.robot.inbox.entry import Entry, Thread
from tines.robot.inbox.ledgers import Listing
from tines.robot.inbox.open_mail import OpenMail
from tines.robot.inbox.threads import Threads
from tines.robot.store import RobotStore
from tines.robot.time.withholding import Withholding


class Lateness:
    def __init__(self, store: RobotStore, threads: Threads, mail: OpenMail, withholding: Withholding) -> None:
        self._store, self._threads, self._mail, self._withholding = store, threads, mail, withholding
        self.notes = Listing(store, "late/")
        self._as_of: int | None = None
        self._exposed: list[MailRecord] = []  # Not withheld yet. The next that could be is the last.
        self._own_through = 0
        self._own: dict[bytes, list[ObservationId]] = {}  # By topic: mail to itself that is not late yet.
        self._held_back: dict[Thread | None, dict[ObservationId, Entry]] = {}

    def note_shown(self, entry: Entry, now: int) -> None:
        assert entry.thread is not None
        if self._threads.show(entry.thread, entry.rank, lambda: self._born(entry.id, now)):
            self.notes.add(entry.id.hex())
        if entry.is_urgent:
            for other in self._mail.in_thread(entry.thread, urgent=False).values():
                if other.rank.is_before(entry.rank):
                    self.notes.add(other.id.hex())

    def note_own_urgent(
        self, id: ObservationId, is_urgent: Callable[[ObservationId], bool], now: int
    ) -> None:
        """Mail from this robot to itself is plain, and comes in order. So it overtakes all on its topic."""
        store = self._store
        for record in store.mail_records(now, self._own_through, MailState.INBOX):
            self._own_through = record.serial
            if (mail := store.stored_mail(record.id, now)) is None or mail.observer != record.to:
                continue
            if record.id == id:
                for other in self._own.pop(mail.topic, ()):
                    if store.mail_state(other) is MailState.INBOX:
                        self.notes.add(other.hex())
            elif not is_urgent(record.id):
                self._own.setdefault(mail.topic, []).append(record.id)

    def note_handed(self, id: ObservationId, now: int) -> None:
        """It overtakes what is withheld after a reboot, and what is back but not yet handed out."""
        if self._store.downtime is None:
            return
        self._find_held_back(now)
        if self._held_back and (entry := self._mail.get(id)) and (held := self._held_back.get(entry.thread)):
            held.pop(id, None)
            for other in [other for other in held.values() if other.rank.is_before(entry.rank)]:
                del held[other.id]
                if self._store.mail_state(other.id) is MailState.INBOX:
                    self.notes.add(other.id.hex())

    def in_later_streams(self, id: ObservationId) -> list[ObservationId]:
        if not ((entry := self._mail.get(id)) and entry.thread):
            return []
        if (latest := self._threads.latest(entry.thread)) is None or latest.stream == entry.rank.stream:
            return []
        others = [
            *self._mail.in_thread(entry.thread, urgent=False).values(),
            *self._mail.in_thread(entry.thread, urgent=True).values(),
        ]
        later = (
            (o.rank, o.id) for o in others if entry.rank.is_before(o.rank) and o.id.hex() not in self.notes
        )
        return [id for _, id in sorted(later, reverse=True)]

    def _born(self, id: ObservationId, now: int) -> int:
        record = self._store.mail_record(id, now)
        return self._store.time_at(record.born if record else now)

    def _find_held_back(self, now: int) -> None:
        withholding = self._withholding
        if self._as_of != withholding.reviews:
            records = [record for record in withholding.from_before(now) if record.state is MailState.INBOX]
            returned = {serial for serial, _ in withholding.returned_after(0)}
            for record in records:
                if record.serial in returned:
                    self._hold_back(record)
            self._exposed = sorted(records, key=lambda record: -withholding.left_ms(record, now))
            self._as_of = withholding.reviews
        while self._exposed and withholding.why(self._exposed[-1], now):
            self._hold_back(self._exposed.pop())

    def _hold_back(self, record: MailRecord) -> None:
        if entry := self._mail.get(record.id):
            self._held_back.setdefault(entry.thread, {})[entry.id] = entry
