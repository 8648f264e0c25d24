"""Adding, changing and removing mail, and counting it. Times are the store's, less the `offset` given."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..core.ages import age_at
from ..core.observation import Observation, ObservationId
from ..core.recent import Recent
from ..core.scribe import MailChange
from ..core.store import MailRecord, MailState
from .database import Database
from .rows import (
    BODY_COLUMNS,
    INSERT_MAIL,
    RECORD_COLUMNS,
    BadRow,
    annex_value,
    body_values,
    read_annex,
    read_body,
    read_record,
    record_values,
    time_blob,
)

_AT_HAND = 1024  # Each step of a message's way asks for it several times.


class _Counts(NamedTuple):
    bodies: int
    records: int


class MailTable:
    """Tell it of every commit and rollback."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.last_serial: int = db.one("SELECT coalesce(max(serial), 0) FROM mail")[0]
        self._counted: _Counts | None = None
        # To go back to after a rollback: on a full disk every poll has one, and must not read the store.
        self._counted_at_commit: _Counts | None = None
        # With their offsets.
        self._records: Recent[ObservationId, tuple[int, MailRecord | None]] = Recent(_AT_HAND)
        self._bodies: Recent[ObservationId, tuple[Observation, int]] = Recent(_AT_HAND)  # With their births.
        self.on_change: Callable[[MailChange], None] | None = None

    @property
    def counts(self) -> _Counts:
        if self._counted is None:
            sql = "SELECT (SELECT count(*) FROM mail WHERE state < 4), (SELECT count(*) FROM mail)"
            self._counted = self._counted_at_commit = _Counts(*self._db.one(sql))
        return self._counted

    def record(self, id: ObservationId, offset: int) -> MailRecord | None:
        if (known := self._records.get(id)) and known[0] == offset:
            return known[1]
        row = self._db.one(f"SELECT {RECORD_COLUMNS} FROM mail WHERE id = ?", id)
        record = None if row is None else self._read(row, offset)
        self._records.put(id, (offset, record))
        return record

    def body(self, id: ObservationId, clock: int) -> Observation | None:
        """As old as it is at the store's time `clock`."""
        if (known := self._bodies.get(id)) is None:
            if (
                row := self._db.one(f"SELECT {BODY_COLUMNS} FROM mail WHERE id = ? AND state < 4", id)
            ) is None:
                return None
            try:
                self._bodies.put(id, known := read_body(row))
            except BadRow as error:
                raise self._db.damaged(str(error)) from None
        return known[0].with_age(age_at(known[1], clock))

    def records(self, offset: int, where: str, *values: object) -> Iterator[MailRecord]:
        rows = self._db.rows(f"SELECT {RECORD_COLUMNS} FROM mail WHERE {where}", *values)
        return (self._read(row, offset) for row in rows)

    def add(self, mail: Observation, state: MailState, born: int, grace_ms: int, offset: int) -> None:
        assert mail.dest is not None
        (bodies, records), is_open = self.counts, state is not MailState.CLOSED
        self.last_serial += 1
        record = MailRecord(
            mail.id, self.last_serial, state, mail.dest.to, born, mail.dest.lifetime_ms, grace_ms
        )
        body = body_values(mail, time_blob(born + offset)) if is_open else (None, None)
        self._forget(mail.id)
        self._db.write(INSERT_MAIL, *record_values(record, offset), *body)
        self._records.put(mail.id, (offset, record))
        if is_open:
            self._bodies.put(mail.id, (mail, born + offset))
        self._counted = _Counts(bodies + is_open, records + 1)
        if self.on_change:
            self.on_change(
                MailChange(mail.id, None, state, record.to, born + offset, record.lifetime_ms, mail)
            )

    def advance(self, id: ObservationId, state: MailState, offset: int) -> None:
        record = self.record(id, offset)
        if record is None or not record.state.leads_to(state):
            return
        was = record.state
        record = MailRecord(
            id, record.serial, state, record.to, record.born, record.lifetime_ms, record.grace_ms
        )
        (bodies, records), values = self.counts, record_values(record, offset)
        self._forget(id)
        if state is MailState.CLOSED:
            # SQLite gives back the body's space on a delete, but not on an update.
            self._db.write("DELETE FROM mail WHERE serial = ?", record.serial)
            self._db.write(INSERT_MAIL, *values, None, None)
            self._counted = _Counts(bodies - 1, records)
        else:
            sql = "UPDATE mail SET state = ?, record_crc = ?, purge_at = ? WHERE serial = ?"
            self._db.write(sql, int(state), *values[-2:], record.serial)
        self._records.put(id, (offset, record))
        if self.on_change:
            self.on_change(MailChange(id, was, state, record.to, record.born + offset, record.lifetime_ms))

    def rewrite(self, record: MailRecord, mail: Observation, was: MailState) -> None:
        """Give open mail this body, and the open state and lifetime of `record`, in the store's time."""
        columns = "state = ?, lifetime = ?, grace = ?, record_crc = ?, purge_at = ?, body = ?, crc = ?"
        values = *record_values(record, 0)[-4:], *body_values(mail, time_blob(record.born))
        self._forget(record.id)
        self._db.write(
            f"UPDATE mail SET {columns} WHERE serial = ?", int(record.state), *values, record.serial
        )
        if self.on_change:
            self.on_change(
                MailChange(record.id, was, record.state, record.to, record.born, record.lifetime_ms)
            )

    def annex(self, id: ObservationId, state: MailState | None) -> bytes | None:
        row = self._db.one("SELECT annex, state FROM mail WHERE id = ?", id)
        if row is None or row[0] is None or state not in (None, row[1]):
            return None
        try:
            return read_annex(id, row[0])
        except BadRow as error:
            raise self._db.damaged(str(error)) from None

    def set_annex(self, id: ObservationId, annex: bytes) -> None:
        self._db.write("UPDATE mail SET annex = ? WHERE id = ? AND state < 4", annex_value(id, annex), id)

    def remove(self, id: ObservationId) -> bool:
        """Returns whether it was known here."""
        if record := self.record(id, 0):
            bodies, records = self.counts
            self._forget(id)
            self._db.write("DELETE FROM mail WHERE serial = ?", record.serial)
            self._counted = _Counts(bodies - (record.state is not MailState.CLOSED), records - 1)
            if self.on_change:
                self.on_change(MailChange(id, record.state, None, record.to, record.born, record.lifetime_ms))
        return record is not None

    def commit(self) -> None:
        self._counted_at_commit = self._counted

    def roll_back(self) -> None:
        self._counted = self._counted_at_commit
        self._records.clear()
        self._bodies.clear()

    def _forget(self, id: ObservationId) -> None:
        self._records.pop(id, None)
        self._bodies.pop(id, None)

    def _read(self, row: Sequence[Any], offset: int) -> MailRecord:
        try:
            return read_record(row, offset)
        except BadRow as error:
            raise self._db.damaged(str(error)) from None
