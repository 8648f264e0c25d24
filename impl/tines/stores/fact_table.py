"""Adding and removing facts, and finding them by id.

The index of ids is in memory, so it has to be built after each opening, which takes seconds in a large store.
`warm_up` does that a step at a time, and whatever needs the whole index sooner finishes the job. Most work
does not need it. A fact that is being added is looked for by its topic, and one that was read a moment ago is
found again through a hint.
"""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import compress, count

from ..core.consts import ID_BYTES
from ..core.observation import Observation, ObservationId
from .database import Database
from .id_index import IdIndex
from .rows import FACT_VALUES, fact_values
from .serials import Serials

_WARM_UP_ROWS = 8192
_ROWS_IN_HAND = 256  # Python would keep the memory that more of them took.
_MOST_HINTS = 16_384
# Each number of rows makes another statement, which SQLite then keeps in memory.
_ROWS_AT_ONCE = 16
# The index by age has every id, and is far smaller than the table.
_PAST = "FROM facts WHERE (born, seq, id) > (?, ?, ?)"
_BY_AGE = "ORDER BY born, seq, id"


class FactTable:
    """Tell it of every commit and rollback."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.serials = Serials(db)
        self._count: int | None = None
        # To take them back after a rollback: on a full disk every poll has one, and must not read the store.
        self._changes: list[tuple[list[tuple[ObservationId, int]], int]] = []
        self._start_index()

    def _start_index(self) -> None:
        self._index, self._count = IdIndex(), None
        self._newest_at_opening = self.serials.last
        """Later facts are indexed as they come."""
        self._indexed_through: tuple[bytes, ...] = (b"", b"", b"")
        self._restored: set[int] = set()
        """What a rollback has indexed ahead of `warm_up`."""
        self._hints: OrderedDict[ObservationId, int | None] = OrderedDict()
        self.is_warm: bool = self.serials.last == 0

    @property
    def count(self) -> int:
        if self._count is None:
            self._count = int(self._db.one("SELECT count(*) FROM facts")[0])
        return self._count

    @property
    def index(self) -> IdIndex:
        """The whole index, for reading."""
        while not self.is_warm:
            self.warm_up()
        return self._index

    def warm_up(self) -> None:
        """Index some more of the facts that were there at opening."""
        for done in range(0, _WARM_UP_ROWS, _ROWS_IN_HAND):
            if not self.is_warm:
                self._index_more(min(_ROWS_IN_HAND, _WARM_UP_ROWS - done))

    def _index_more(self, most: int) -> None:
        sql = f"SELECT id, rowid {_PAST} {_BY_AGE} LIMIT {most}"
        rows = list(self._db.rows(sql, *self._indexed_through))
        if not all(type(id) is bytes and len(id) == ID_BYTES for id, _ in rows):
            raise self._db.damaged("a fact's id is garbled")
        is_last = len(rows) < most
        end = self._indexed_through if is_last else self._place_of(rows[-1][1])
        newest, restored = self._newest_at_opening, self._restored
        try:
            self._index.add([row for row in rows if row[1] <= newest and row[1] not in restored])
            self._indexed_through, self.is_warm = end, is_last
        except BaseException:  # Such as Ctrl-C.
            self._start_index()
            raise
        if is_last:
            self._hints.clear()

    def hint(self, id: ObservationId, serial: int | None) -> None:
        """Note where a fact is, or with None that an id is no fact's, in case it is soon asked for."""
        if not self.is_warm:
            self._hints[id] = serial
            self._hints.move_to_end(id)
            if len(self._hints) > _MOST_HINTS:
                self._hints.popitem(last=False)

    def serial_of(self, id: ObservationId) -> int | None:
        serial = self._index.serial_of(id)
        if serial is not None or self.is_warm:
            return serial
        if id in self._hints:
            serial, sql = self._hints[id], "SELECT 1 FROM facts WHERE rowid = ? AND id = ?"
            return serial if serial is not None and self._db.one(sql, serial, id) else None
        return None if self._db.one("SELECT 1 FROM mail WHERE id = ?", id) else self.index.serial_of(id)

    def serials_of(self, ids: Iterable[ObservationId]) -> list[int]:
        """Of those that are facts' ids."""
        find = self._index.serial_of if self.is_warm else self.serial_of
        return [serial for serial in map(find, ids) if serial is not None]

    def holds(self, fact: Observation) -> bool:
        if self.is_warm:
            return self._index.serial_of(fact.id) is not None
        sql = "SELECT 1 FROM facts WHERE topic = ? AND observer = ? AND seq = ? AND id = ?"
        return bool(self._db.one(sql, fact.topic, fact.observer, fact.seq.to_bytes(8, "big"), fact.id))

    def add(self, facts: Sequence[Observation], encodings: Sequence[bytes], clock: int) -> list[bool]:
        """Insert those that are new, as one write, and say which they were. `clock` is the store's time."""
        ids = [fact.id for fact in facts]
        if self.is_warm and self._index.surely_lacks(ids) and len(set(ids)) == len(ids):
            self._insert(ids, fact_values(facts, encodings, clock))
            return [True] * len(ids)
        first_at = {id: at for at, id in reversed(list(enumerate(ids)))}
        are_new = [first_at[fact.id] == at and not self.holds(fact) for at, fact in enumerate(facts)]
        values = fact_values(compress(facts, are_new), compress(encodings, are_new), clock)
        self._insert(list(compress(ids, are_new)), values)
        return are_new

    def remove(self, id: ObservationId) -> bool:
        """Returns whether it was a fact's id."""
        if (serial := self.serial_of(id)) is None:
            return False
        with self._db.undone_if_interrupted(self._start_index):
            if not self._db.write("DELETE FROM facts WHERE rowid = ? AND id = ?", serial, id):
                raise self.missing()
            self.serials.note_removal(serial)
            self._index.discard(id)
            self._note([(id, serial)], -1)
        return True

    def missing(self) -> Exception:
        """The error for a serial that does not lead to its fact."""
        return self._db.damaged("an index names a fact that is not there")

    def commit(self) -> None:
        self.serials.commit()
        self._changes.clear()

    def roll_back(self) -> None:
        self.serials.roll_back()
        while self._changes:
            entries, change = self._changes.pop()
            if self._count is not None:
                self._count -= change * len(entries)
            for id, serial in entries:
                self._index.discard(id)
                self.hint(id, None)
                if change < 0:
                    self._index.add([(id, serial)])
                    if not self.is_warm:
                        self._restored.add(serial)

    def _insert(self, ids: list[ObservationId], values: list[object]) -> None:
        if not ids:
            return
        entries = list(zip(ids, count(self.serials.last + 1)))
        with self._db.undone_if_interrupted(self._start_index):
            for start in range(0, len(ids), _ROWS_AT_ONCE):
                some = values[start * FACT_VALUES : (start + _ROWS_AT_ONCE) * FACT_VALUES]
                self._db.write(_insert_of(len(some) // FACT_VALUES), entries[start][1], *some)
            self.serials.last += len(ids)
            self._index.add(entries)
            self._note(entries, +1)

    def _place_of(self, serial: int) -> tuple[bytes, ...]:
        place: tuple[bytes, ...] = self._db.one("SELECT born, seq, id FROM facts WHERE rowid = ?", serial)
        if not place or set(map(type, place)) != {bytes} or place <= self._indexed_through:
            raise self.missing()
        return place

    def _note(self, entries: list[tuple[ObservationId, int]], change: int) -> None:
        self._changes.append((entries, change))
        if self._count is not None:
            self._count += change * len(entries)


@cache
def _insert_of(rows: int) -> str:
    """One statement for all is quicker than `executemany`. SQLite numbers the rows on from the first."""
    marks = ", ?" * FACT_VALUES
    columns = "rowid, id, topic, observer, seq, born, body, crc"
    return f"INSERT OR ROLLBACK INTO facts ({columns}) VALUES (?{marks})" + f", (NULL{marks})" * (rows - 1)
