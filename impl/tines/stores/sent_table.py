"""The table of what a robot has sent."""

from collections.abc import Iterator, Sequence
from typing import Any
from zlib import crc32

from .database import Database
from .rows import BadRow
from .sent_row import STAGES, SentRow

SENT_COLUMNS = "serial, id, place, thread, stage, due, change, entry, crc"
INSERT_SENT = f"INSERT OR IGNORE INTO sent ({SENT_COLUMNS}) VALUES ({'?, ' * 8}?)"
_LAST_OF_EACH_STAGE = " UNION ALL ".join(
    f"SELECT max(serial) FROM sent WHERE thread = ?1 AND stage = {stage}" for stage in range(STAGES)
)


def sent_crc(row: SentRow) -> int:
    serial, id, place, thread, stage, due, change, body = row
    return crc32(b"%d %d %d %d %d %b%b%b" % (serial, thread, stage, due, change or 0, id, place or b"", body))


def read_sent(values: Sequence[Any]) -> SentRow:
    row = SentRow._make(values[:-1])
    try:
        if sent_crc(row) == values[-1]:
            return row
    except TypeError:
        pass
    raise BadRow("the record of a sent message fails its checksum")


class SentTable:
    """It is a robot's `SentRows`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, row: SentRow) -> None:
        self._db.write(INSERT_SENT, *row, sent_crc(row))

    def update(self, row: SentRow) -> None:
        sql = "UPDATE sent SET stage = ?, due = ?, change = ?, entry = ?, crc = ? WHERE serial = ?"
        self._db.write(sql, *row[4:], sent_crc(row), row.serial)

    def remove(self, serial: int) -> None:
        self._db.write("DELETE FROM sent WHERE serial = ?", serial)

    def count(self) -> int:
        return int(self._db.one("SELECT count(*) FROM sent")[0])

    def before(self, serial: int) -> Iterator[SentRow]:
        return self._rows("serial < ? ORDER BY serial DESC", serial)

    def last(self) -> SentRow | None:
        return next(self._rows("serial = (SELECT max(serial) FROM sent)"), None)

    def oldest(self, least_stage: int, through_serial: int, limit: int) -> list[int]:
        sql = "SELECT serial FROM sent WHERE serial <= ? AND stage >= ? ORDER BY serial LIMIT ?"
        return [serial for (serial,) in self._db.rows(sql, through_serial, least_stage, limit)]

    def with_ids(self, low: bytes, high: bytes) -> list[SentRow]:
        return list(self._rows("id BETWEEN ? AND ? LIMIT 2", low, high))

    def at_places(self, low: bytes, high: bytes) -> list[SentRow]:
        return list(self._rows("place IS NOT NULL AND place BETWEEN ? AND ? ORDER BY place", low, high))

    def in_thread(self, thread: int, stage: int) -> list[SentRow]:
        return list(self._rows("thread = ? AND stage = ? ORDER BY serial", thread, stage))

    def last_in_thread(self, thread: int) -> list[SentRow]:
        return list(self._rows(f"serial IN ({_LAST_OF_EACH_STAGE})", thread))

    def changed_after(self, change: int, limit: int) -> list[SentRow]:
        return list(self._rows("change IS NOT NULL AND change > ? ORDER BY change LIMIT ?", change, limit))

    def last_change(self) -> int:
        return int(self._db.one("SELECT max(change) FROM sent WHERE change IS NOT NULL")[0] or 0)

    def soonest_due(self, by: int, limit: int) -> list[SentRow]:
        return list(self._rows("due <= ? ORDER BY due LIMIT ?", by, limit))

    def _rows(self, where: str, *values: object) -> Iterator[SentRow]:
        try:
            yield from map(
                read_sent, self._db.rows(f"SELECT {SENT_COLUMNS} FROM sent WHERE {where}", *values)
            )
        except BadRow as error:
            raise self._db.damaged(str(error)) from None
