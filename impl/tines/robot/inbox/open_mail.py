"""The private mail that is open here, for this robot or its boards. No store indexes it, so this does.

It reads all of it only when it is first asked for a page or a thread. Ordinary mail asks for neither.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from tines.core.envelope import MESSAGE_PARTS, envelope_of
from tines.core.observation import NodeId, ObservationId
from tines.core.store import MailRecord, MailState
from tines.robot.inbox.entry import Entry, Page, Thread, entry_of
from tines.robot.members import Members
from tines.robot.post.letter import read_letter
from tines.robot.store import RobotStore

K = TypeVar("K")
_Entries = dict[ObservationId, Entry]


def records_for(store: RobotStore, board: NodeId, after_serial: int, now: int) -> Iterator[MailRecord]:
    """The open mail for a board."""
    while record := store.next_mail(now, after_serial, board):
        after_serial = record.serial
        yield record


class OpenMail:
    def __init__(self, store: RobotStore, members: Members, now: Callable[[], int]) -> None:
        self._store, self._members, self._now = store, members, now
        self._entries: _Entries = {}
        self._is_whole = False
        self._by_page: dict[Page, _Entries] = {}
        self._by_thread: dict[tuple[Thread | None, bool], _Entries] = {}

    def get(self, id: ObservationId) -> Entry | None:
        return self._entries.get(id) or self._read(id)

    def on_page(self, page: Page) -> Mapping[ObservationId, Entry]:
        self._read_all()
        return self._by_page.get(page, {})

    def in_thread(self, thread: Thread, *, urgent: bool) -> Mapping[ObservationId, Entry]:
        self._read_all()
        return self._by_thread.get((thread, urgent), {})

    def add(self, entry: Entry) -> None:
        if entry.id in self._entries:
            self.drop(entry.id)
        self._entries[entry.id] = entry
        if self._is_whole:
            self._index(entry)

    def drop(self, id: ObservationId) -> None:
        if (entry := self._entries.pop(id, None)) and self._is_whole:
            _drop(self._by_page, entry.page, id)
            _drop(self._by_thread, (entry.thread, entry.is_urgent), id)

    def _index(self, entry: Entry) -> None:
        self._by_page.setdefault(entry.page, {})[entry.id] = entry
        self._by_thread.setdefault((entry.thread, entry.is_urgent), {})[entry.id] = entry

    def _read_all(self) -> None:
        if self._is_whole:
            return
        store, members, now = self._store, self._members, self._now()
        records = store.mail_in(MailState.INBOX, now)
        for board in filter(members.keeps, members.roster.entries()):
            records += records_for(store, board, 0, now)
        self._entries = {record.id: entry for record in records if (entry := self.get(record.id))}
        self._is_whole = True
        for entry in self._entries.values():
            self._index(entry)

    def _read(self, id: ObservationId) -> Entry | None:
        mail, members = self._store.stored_mail(id, self._now()), self._members
        if not (mail and mail.dest and (mail.dest.to == members.me or members.keeps(mail.dest.to))):
            return None
        if (envelope := envelope_of(mail)) is None or envelope.part not in MESSAGE_PARTS:
            return None
        annex = self._store.annex(id)
        topic = read_letter(annex).topic if annex else None
        return entry_of(mail, envelope.label, topic, members.me, self._now())


def _drop(index: dict[K, _Entries], key: K, id: ObservationId) -> None:
    del index[key][id]
    if not index[key]:
        del index[key]
