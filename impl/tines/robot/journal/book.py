"""Getting lines into the journal's file, so that it says what the store has flushed: no more, and no less.

A step waits for the store's next flush. It is then numbered, and its line goes into the store as a note, in
the same transaction. Only after the commit is the line appended to the file, and only after that does the
node ack. So the file never has a step that a crash took back, and each start can mend a tail that a crash or
a power cut took. The file is synced once in many lines, and their notes then go.

An aside, such as that mail was shown, changes nothing in the store. It is appended at once, and is noted with
the next flush.

Every line has a number in its run, so whatever is lost all the same shows as a gap.
"""

from collections.abc import Callable, Mapping
from logging import Logger

from tines.core.store import StoreError
from tines.robot.journal import lines
from tines.robot.journal.file import JournalFile
from tines.robot.journal.lapse import HEAD
from tines.robot.store import RobotStore

SYNC_BYTES = 32_768
MOST_WAITING_BYTES = 262_144
"""For a file that cannot be written. Beyond this the robot goes on, and lines are lost."""
_NOTES = "journal/lines/"

Fields = Mapping[str, object]


class Book:
    """One run's. `start` is its first line, which is written only once there is a second or `begin`."""

    def __init__(
        self,
        store: RobotStore,
        file: JournalFile,
        run: str,
        start: Fields,
        time: Callable[[], int],
        log: Logger,
    ) -> None:
        self._store, self._file, self._run, self._time, self._log = store, file, run, time, log
        self._heading = lines.encode({"journal": lines.VERSION, "run": run, "n": 0, "at": time(), **start})
        self._count = 0
        self._steps: list[Fields] = []
        self._in_flush: list[bytes] = []
        self._asides: list[bytes] = []  # Those that are in no note yet.
        self._notes: dict[str, int] = {}  # The size of each whose lines are not known to be synced.
        self._note_in_flush: dict[str, int] = {}
        self._spent_notes: list[str] = []
        self._unsynced: list[bytes] = []
        self._unsynced_bytes = 0
        self._appended = 0  # How many of those the file has.
        self._is_failing = False

    @property
    def has_begun(self) -> bool:
        return self._count > 0

    def begin(self) -> None:
        """Write the first line, after those of earlier runs that the file has lost."""
        if not self.has_begun:
            self._recover()
            self._add_aside(self._heading)

    def add_step(self, fields: Fields) -> None:
        """It stands or falls with the store's present transaction."""
        self._steps.append(fields)

    def add_aside(self, fields: Fields) -> None:
        self.begin()
        self._add_aside(self._line(self._count, self._time(), fields))

    # The store's flush

    def write_back(self) -> None:
        """A flush is about to be made. Raises `StoreError`."""
        store = self._store
        if self._steps:
            self.begin()
        at = self._time()
        self._in_flush = [self._line(n, at, step) for n, step in enumerate(self._steps, self._count)]
        for key in self._spent_notes:
            store.set_note(key, None)
        if text := b"".join((*self._asides, *self._in_flush)):
            last = self._count + len(self._in_flush) - 1
            store.set_note(HEAD, (self._run, last, False))
            if sum(self._notes.values()) + len(text) <= MOST_WAITING_BYTES:
                store.set_note(key := f"{_NOTES}{at:016x}{self._run}{last:08x}", text.decode())
                self._note_in_flush = {key: len(text)}

    def note_commit(self) -> None:
        committed = self._in_flush
        self._count += len(committed)
        self._notes |= self._note_in_flush
        self._asides, self._spent_notes = [], []
        self.forget()
        self._append(committed)

    def forget(self) -> None:
        """The store has gone back to its last flush."""
        self._steps, self._in_flush, self._note_in_flush = [], [], {}

    # The file

    def _line(self, n: int, at: int, fields: Fields) -> bytes:
        return lines.encode({"run": self._run, "n": n, "at": at, **fields})

    def _add_aside(self, line: bytes) -> None:
        self._count += 1
        if len(self._asides) * len(line) < MOST_WAITING_BYTES:
            self._asides.append(line)
        self._append([line])

    def _recover(self) -> None:
        texts = {key: self._store.note(key).encode() for key in self._store.note_keys(_NOTES)}
        self._notes = {key: len(text) for key, text in texts.items()}
        noted = b"".join(texts.values()).splitlines(keepends=True)
        self._unsynced_bytes = sum(self._notes.values())
        try:
            there = set(self._file.end(self._unsynced_bytes + SYNC_BYTES).splitlines(keepends=True))
        except StoreError:
            there = set()
        self._unsynced = sorted(noted, key=lambda line: line not in there)
        self._appended = sum(line in there for line in noted)

    def _append(self, new: list[bytes]) -> None:
        self._unsynced += new
        self._unsynced_bytes += sum(map(len, new))
        if self._appended == len(self._unsynced):
            return
        try:
            self._file.append(self._unsynced[self._appended :], self._heading)
            self._appended = len(self._unsynced)
            if self._unsynced_bytes >= SYNC_BYTES:
                self._sync()
        except StoreError as error:
            self._note_failure(error)
        else:
            if self._is_failing:
                self._log.info("the journal can be written again")
            self._is_failing = False

    def _sync(self) -> None:
        self._appended = 0  # After a failed sync, the system may have dropped them.
        self._file.sync()
        self._spent_notes += self._notes
        self._notes, self._unsynced, self._unsynced_bytes = {}, [], 0

    def _note_failure(self, error: StoreError) -> None:
        while self._unsynced_bytes > MOST_WAITING_BYTES:
            self._unsynced_bytes -= len(self._unsynced.pop())
        self._appended = min(self._appended, len(self._unsynced))
        if not self._is_failing:
            self._log.warning("%s. The robot goes on, and `tines audit` will report any gap", error)
        self._is_failing = True
