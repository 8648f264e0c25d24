"""All that the inbox knows as of the store's present transaction, and how each event changes it."""

from collections.abc import Callable

from tines.core.envelope import Label
from tines.core.observation import Observation, ObservationId
from tines.core.scribe import Cause
from tines.core.slip import GRACE_MS, PAGE, Mark, Slip
from tines.core.store import MailRecord, MailState
from tines.robot.handovers import Handovers
from tines.robot.host import NodeHost
from tines.robot.inbox.boards import BoardQueues
from tines.robot.inbox.entry import Entry, Page, Thread, entry_of
from tines.robot.inbox.events import Passed
from tines.robot.inbox.lateness import Lateness
from tines.robot.inbox.marks import Marks, OnRise
from tines.robot.inbox.open_mail import OpenMail
from tines.robot.inbox.order import Order, Passing
from tines.robot.inbox.queue import Queue
from tines.robot.inbox.threads import Threads
from tines.robot.inbox.waiting import Waiting
from tines.robot.members import Members
from tines.robot.post.letter import REPLACES, Letter
from tines.robot.store import RobotStore
from tines.robot.time.withholding import Withholding

_CAUSES = {
    (Mark.CANCELLED, False): "its sender cancelled it before it was handed out",
    (Mark.CANCELLED, True): "its sender replaced it before it was handed out",
    (Mark.WITHDRAWN, False): "its sender has withdrawn it, though it may have been handed out by then",
    (Mark.WITHDRAWN, True): "its sender has replaced it, though it may have been handed out by then",
}


class Books:
    """A rollback makes it void. Nothing here flushes, so all of it may be called within a poll."""

    def __init__(
        self,
        store: RobotStore,
        members: Members,
        host: NodeHost,
        handovers: Handovers,
        withholding: Withholding,
        now: Callable[[], int],
        on_rise: OnRise,
    ) -> None:
        self._store, self._me, self._host, self._handovers = store, members.me, host, handovers
        self._withholding, self._now = withholding, now
        self._mail, self._threads = OpenMail(store, members, now), Threads(store)
        self.marks, self.waiting = marks, waiting = Marks(store, on_rise), Waiting(store, withholding)
        self.queue = Queue(store, waiting.notes)
        self.order = Order(store, marks, waiting, self._note_passed)
        self.lateness = Lateness(store, self._threads, self._mail, withholding)
        self.boards = BoardQueues(store, host, self._mail, withholding, lambda id: id.hex() in waiting.notes)
        self.ledgers = marks.sheets, marks.gone, self._threads.summaries, self._threads.replaced
        self.tables = *self.ledgers, marks.owed, waiting.notes, self.queue.urgent, self.lateness.notes
        self.events: list[Passed] = []

    def take_whole(self, mail: Observation, label: Label, letter: Letter) -> None:
        """It has just been stored, with its letter."""
        entry = entry_of(mail, label, letter.topic, self._me, now := self._now())
        assert entry.thread is not None
        if self._turn_away(entry):
            return
        ends_at, follows = self._end_of(mail), letter.follows
        self._mail.add(entry)
        # A keeper has no stub of what expired, so a copy that seems younger may come again.
        if comes_again := bool(entry.page.board) and self.marks.has_come(entry.page, entry.number):
            self.queue.note_handed(entry.id)
        self.marks.note_come(entry, ends_at)
        last_ends_at = self._store.time_at(now) + follows.life_ms + GRACE_MS if follows else 0
        self._threads.keep_until(entry.thread, max(ends_at, last_ends_at))
        if self._threads.is_replaced(entry.thread, entry.rank):
            self._close(entry, Mark.WITHDRAWN if comes_again else Mark.CANCELLED, is_replaced=True)
        elif not entry.page.board:
            self.marks.give(entry, Mark.DELIVERED)
        if letter.flags & REPLACES:
            self._replace_by(entry, entry.thread, letter)
            follows = None
        elif comes_again:  # After a restart, only what does not wait counts as handed out.
            follows = None
        if entry.is_urgent and not entry.page.board and self._mail.get(entry.id):
            self.queue.add_urgent(entry.id, now)
            self.lateness.note_shown(entry, now)  # Before any that waited for it.
        if wait := self.order.wait_for(entry, mail, follows, now):
            self.waiting.add(wait, now)
        else:
            self.order.pass_newcomer(entry, now)

    def take_half(self, half: Observation, label: Label) -> None:
        """It has just been stored, and the other has not."""
        if not self._turn_away(entry := entry_of(half, label, None, self._me, self._now())):
            self._mail.add(entry)

    def has_half(self, page: Page, number: int) -> bool:
        return any(e.thread is None and e.number == number for e in self._mail.on_page(page).values())

    def hear_cancel(self, cancel: Slip) -> None:
        page = Page(cancel.sender, cancel.board or b"", cancel.stream, cancel.page * PAGE)
        self.marks.keep_until(page, self._end_of(cancel.mail) - GRACE_MS)  # Its own life has that in it.
        for entry in [entry for entry in self._mail.on_page(page).values() if cancel.mark(entry.number)]:
            self._call_back(entry, is_replaced=False)
        for number, mark in enumerate(cancel.marks, page.first):
            is_unknown = not (self.marks.has_come(page, number) or self.marks.mark(page, number))
            if mark == Mark.CANCELLED and is_unknown:
                self.marks.rise(page, number, Mark.CANCELLED)
        self.order.pass_unseen(page, self._now(), cancel.lapsed())

    def done(self, id: ObservationId, close: Callable[[ObservationId], bool]) -> bool:
        entry = self._mail.get(id)
        if not close(id):
            return False
        if entry is None:
            self.marks.rise_if_gone(id, Mark.DONE)
        elif entry.thread and not entry.page.board:
            self.marks.give(entry, Mark.DONE)
        return True

    def note_ack_by_board(self, id: ObservationId) -> None:
        if entry := self._mail.get(id):
            self.marks.give(entry, Mark.DELIVERED)
        self.drop(id)

    def note_expiry(self, record: MailRecord) -> None:
        """It still has its body."""
        if record.state is MailState.INBOX and (entry := self._mail.get(record.id)) and entry.thread:
            self.marks.give(entry, Mark.UNREAD)
            self.marks.note_gone(entry)
        self.drop(record.id)

    def drop(self, id: ObservationId) -> None:
        """It is being closed, for whatever reason."""
        self._mail.drop(id)
        self.queue.drop(id, self._now())
        self.lateness.notes.discard(id.hex())
        self.boards.drop(id)

    def _end_of(self, mail: Observation) -> int:
        assert mail.dest is not None
        return self._store.time_at(self._now()) + mail.dest.lifetime_ms - mail.age_ms + GRACE_MS

    def _turn_away(self, entry: Entry) -> bool:
        """Close it if it was cancelled before it came."""
        is_cancelled = self.marks.mark(entry.page, entry.number) is Mark.CANCELLED
        if is_cancelled:
            self._close(entry, Mark.CANCELLED, is_replaced=False)
        return is_cancelled

    def _replace_by(self, entry: Entry, thread: Thread, letter: Letter) -> None:
        for stream, through in filter(
            None, ((entry.page.stream, entry.number - 1), letter.follows and letter.follows[:2])
        ):
            if through > 0:
                self._threads.replace(thread, stream, through)
        for urgent in False, True:
            for other in list(self._mail.in_thread(thread, urgent=urgent).values()):
                if other.id != entry.id and self._threads.is_replaced(thread, other.rank):
                    self._call_back(other, is_replaced=True)

    def _call_back(self, entry: Entry, *, is_replaced: bool) -> None:
        record = self._store.mail_record(entry.id, self._now())
        if entry.thread is None or record is None:
            is_too_late = False
        elif entry.page.board:
            is_hidden = self.queue.is_hidden(entry.id) and not entry.is_urgent
            was_sent = self._host.node._was_sent(entry.id) or self.queue.was_handed(entry.id)
            is_too_late = not is_hidden and was_sent
        else:
            is_too_late = self.queue.may_have_been_handed(record)
        self._close(entry, Mark.WITHDRAWN if is_too_late else Mark.CANCELLED, is_replaced=is_replaced)

    def _close(self, entry: Entry, mark: Mark, *, is_replaced: bool) -> None:
        self._handovers.note_given_up(entry.id, _CAUSES[mark, is_replaced])
        if self._store.scribe:
            self._store.scribe.explain(entry.id, Cause.CALLED_BACK)
        self._host.node._close(entry.id)
        self.drop(entry.id)
        if entry.thread:
            self.marks.give(entry, mark)
        if mark is Mark.WITHDRAWN and not entry.page.board:
            self.marks.note_gone(entry)

    def _note_passed(self, entry: Entry, how: Passing) -> None:
        if entry.is_urgent or not (
            self._mail.get(entry.id) if how is Passing.AT_ONCE else self._refile(entry.id)
        ):
            return
        assert entry.thread is not None
        if entry.page.board:
            self.boards.stirred[entry.thread] = None
            return
        self.lateness.note_shown(entry, self._now())
        if how is Passing.AFTER_WAITING:
            self.events.append(Passed(entry.id))

    def _refile(self, id: ObservationId) -> bool:
        """Put it at the end of the queue, if it is still live."""
        store, now = self._store, self._now()
        record, annex = store.mail_record(id, now), store.annex(id)
        if record is None or annex is None or record.expired(now):
            return False
        self._withholding.note_refiling(record)
        store.refile_mail(id, record.born, now)
        store.set_annex(id, annex)
        return True
