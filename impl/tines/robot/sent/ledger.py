"""The entries of what this robot has sent: finding them, keeping them up with the time, and forgetting them.

A row's stage and its due time follow from its entry and the clock. One that waits for word is due when its
life ends, and any other when it may be forgotten.
"""

from collections.abc import Callable, Iterator
from itertools import islice, product

from tines.core.observation import NodeId, ObservationId
from tines.core.slip import GRACE_MS
from tines.robot.sent.ages import Ages
from tines.robot.sent.entry import Entry, Stage, entry_in, place_of, thread_of
from tines.robot.settings import RECENT_SENDS
from tines.robot.store import RobotStore
from tines.stores.sent_row import SentRow

_NEVER = 2**63 - 1
_STEP = 256
_FORGOTTEN_TOGETHER_MS = 3_600_000
_CHANGES_PER_MS = 1024
_DOWNTIME_NOTE = "ledger/downtime"
_FILES_NOTE = "ledger/files"


class Ledger:
    """Its changes are durable with the next flush. As a `WriteBack` it hears of flushes and rollbacks."""

    def __init__(self, store: RobotStore, ages: Ages, most: int) -> None:
        self._store, self._rows, self._ages, self._most = store, store.sent_rows, ages, most
        self.is_unflushed = self._was_in_last_flush = False
        self.version = 0
        """Goes up whenever an outcome may have changed."""
        self.rollbacks = 0
        """Goes up whenever changes of its own may have been undone."""
        self.on_write: Callable[[Entry], None] | None = None
        self._read_again()
        store.caches.append(self)

    def _read_again(self) -> None:
        self._size: int | None = None
        self._last_serial = 0  # Known when the size is.
        self._last_change: int | None = None
        self._due_at: int | None = None
        self._downtime: list[list[int]] = []  # As the rows have it. Known when the due time is.
        # Each is the last of its thread, and unheard.
        self._just_sent: dict[tuple[NodeId, bytes, bool], Entry] = {}
        self._has_files: bool | None = None

    def write_back(self) -> None:
        self._was_in_last_flush, self.is_unflushed = self.is_unflushed, False

    def forget(self) -> None:
        if self.is_unflushed or self._was_in_last_flush:
            self.is_unflushed = self._was_in_last_flush = False
            self.rollbacks += 1
            self._read_again()

    # Reading

    def find(self, id: ObservationId) -> Entry | None:
        return next(map(entry_in, self._rows.with_ids(id, id)), None)

    def find_plain(self, id: ObservationId) -> Entry | None:
        return next((entry_in(row) for row in self._rows.with_ids(id, id) if row.place is None), None)

    def starting(self, digits: str) -> list[Entry]:
        """Up to two whose ids start with these hex digits."""
        low, high = (bytes.fromhex(digits.ljust(32, filler)) for filler in "0f")
        return list(map(entry_in, self._rows.with_ids(low, high)))

    def newest_first(self, before_serial: int | None = None) -> Iterator[Entry]:
        return map(entry_in, self._rows.before(_NEVER if before_serial is None else before_serial))

    def recent(self) -> Iterator[Entry]:
        """Those that no lack of room pushes out."""
        return islice(self.newest_first(), RECENT_SENDS)

    def numbered(self, to: NodeId, stream: bytes, first: int, last: int) -> list[Entry]:
        return list(
            map(entry_in, self._rows.at_places(place_of(to, stream, first), place_of(to, stream, last)))
        )

    def unfinished(self, to: NodeId, topic: bytes) -> list[Entry]:
        """The live mail on a topic that has been neither called back nor finished with."""
        threads = [thread_of(to, topic, is_file=is_file) for is_file in self.kinds]
        stages = product((Stage.IN_THE_INBOX, Stage.UNHEARD), threads)
        return [entry_in(row) for stage, thread in stages for row in self._rows.in_thread(thread, stage)]

    def unheard(self, to: NodeId, topic: bytes, *, is_file: bool) -> list[Entry]:
        """Those of them that have no mark, in the order sent."""
        return list(map(entry_in, self._rows.in_thread(thread_of(to, topic, is_file=is_file), Stage.UNHEARD)))

    def last_on_topic(self, to: NodeId, topic: bytes, *, is_file: bool) -> dict[int, Entry]:
        """By stage. A stage may be left out if the last of all is `UNHEARD`. Do not change them."""
        if entry := self._just_sent.get((to, topic, is_file)):
            return {Stage.UNHEARD: entry}
        rows = self._rows.last_in_thread(thread_of(to, topic, is_file=is_file))
        return {row.stage: entry_in(row) for row in rows}

    @property
    def kinds(self) -> tuple[bool, ...]:
        """The values of `is_file` that are worth a look."""
        if self._has_files is None:
            self._has_files = bool(self._store.note(_FILES_NOTE))
        return (False, True) if self._has_files else (False,)

    def changed_after(self, change: int, limit: int) -> list[Entry]:
        return list(map(entry_in, self._rows.changed_after(change, limit)))

    @property
    def last_change(self) -> int:
        if self._last_change is None:
            self._last_change = self._rows.last_change()
        return self._last_change

    # Writing

    def add(self, entry: Entry) -> None:
        """It has just been sent."""
        if self._size is None:
            last = self._rows.last()
            self._size, self._last_serial = self._rows.count(), last.serial if last else 0
        if self._size >= self._most:
            self._size -= self._make_room()
        if entry.file and True not in self.kinds:
            self._store.set_note(_FILES_NOTE, True)
            self._has_files = True
        entry.serial = self._last_serial + 1
        self._rows.add(row := self._row_to_write(entry, is_news=bool(entry.mark)))
        self._size, self._last_serial = self._size + 1, entry.serial
        self.version += bool(entry.mark)
        if self.on_write and entry.mark:
            self.on_write(entry)
        if row.stage == Stage.UNHEARD:
            if len(self._just_sent) >= _STEP:
                self._just_sent.clear()
            self._just_sent[entry.to, entry.topic, bool(entry.file)] = entry

    def save(self, entry: Entry, *, is_news: bool = True) -> None:
        """It has changed. News goes to those who follow the outcomes."""
        self._rows.update(self._row_to_write(entry, is_news=is_news))
        self.version += 1
        if self.on_write and is_news:
            self.on_write(entry)

    # Time

    @property
    def due_at(self) -> int:
        """When `catch_up` may next have work, on the store's own clock."""
        if self._due_at is None:
            self._due_at = self._soonest_due()
            self._downtime = self._store.note(_DOWNTIME_NOTE) or []
        return self._due_at if self._downtime == self._ages.downtime() else -_NEVER

    def catch_up(self) -> None:
        """Note what has expired, and forget some of what is past remembering."""
        if self.due_at == -_NEVER:
            self._take_up_downtime()
        time, forgotten = self._ages.time(), 0
        while forgotten < _STEP and (rows := self._rows.soonest_due(time, _STEP)):
            for row in rows:
                if row.stage < Stage.FINISHED:
                    self.save(entry_in(row), is_news=row.stage != Stage.IN_THE_INBOX)
                else:
                    self._remove(row.serial)
                    forgotten, self._size = forgotten + 1, self._size and self._size - 1
        self._due_at = self._soonest_due()

    def _soonest_due(self) -> int:
        return next((row.due for row in self._rows.soonest_due(_NEVER, 1)), _NEVER)

    def _take_up_downtime(self) -> None:
        """Evidence may also be taken back, and then mail that had seemed to expire lives again."""
        serial, self._downtime = _NEVER, self._ages.downtime()
        while rows := list(islice(self._rows.before(serial), _STEP)):
            serial = rows[-1].serial
            for row in rows:
                stage, due = self._standing(entry := entry_in(row))
                if due != row.due:
                    self.save(
                        entry, is_news=stage != row.stage and Stage.IN_THE_INBOX not in (stage, row.stage)
                    )
        if serial != _NEVER:
            self.is_unflushed = True
            self._store.set_note(_DOWNTIME_NOTE, self._downtime)

    def _standing(self, entry: Entry) -> tuple[Stage, int]:
        ends_at = self._ages.ends_at(entry)
        if (stage := entry.stage(is_live=self._ages.time() <= ends_at)) < Stage.FINISHED:
            return stage, min(ends_at + 1, _NEVER)
        hours = (entry.born + entry.lifetime_ms + GRACE_MS) // _FORGOTTEN_TOGETHER_MS + 1
        return stage, min(hours * _FORGOTTEN_TOGETHER_MS, _NEVER)

    def _row_to_write(self, entry: Entry, *, is_news: bool) -> SentRow:
        self.is_unflushed = True
        self._just_sent.pop((entry.to, entry.topic, bool(entry.file)), None)
        if is_news:  # By the clock, so that the count does not fall when the last to change is forgotten.
            entry.change = self._last_change = max(self.last_change + 1, self._ages.time() * _CHANGES_PER_MS)
        stage, due = self._standing(entry)
        if self._due_at is not None and due < self._due_at:
            self._due_at = due
        return SentRow(
            entry.serial, entry.id, entry.place, entry.thread, +stage, due, entry.change, entry.body()
        )

    def _make_room(self) -> int:
        """The oldest go, but those that wait for word only if no others can."""
        through = self._last_serial - RECENT_SENDS
        serials = self._rows.oldest(Stage.CHASED, through, _STEP)
        if len(serials) < _STEP // 8:  # Or the search would be made again for every message.
            serials = list({*serials, *self._rows.oldest(Stage.UNHEARD, through, _STEP // 8)})
        for serial in serials:
            self._remove(serial)
        self._just_sent.clear()
        return len(serials)

    def _remove(self, serial: int) -> None:
        self.is_unflushed = True
        self._rows.remove(serial)
        self.version += 1
