"""Copying what can still be read out of a damaged store."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..core.store import MailState, StoreError
from . import formats
from .database import SQLITE_ERRORS, Database
from .fact_table import FactTable
from .rows import (
    BODY_COLUMNS,
    INSERT_MAIL,
    RECORD_COLUMNS,
    BadRow,
    read_annex,
    read_body,
    read_record,
    record_values,
    time_blob,
    time_of,
)
from .sent_table import INSERT_SENT, SENT_COLUMNS, read_sent
from .sqlite import CLOCK_KEY

__all__ = ["Salvaged", "salvage"]

_PAGE_BYTES = 4096
_LIKELY_SERIALS = 1 << 40
_SMALLEST_ROW = 64


@dataclass(slots=True)
class Salvaged:
    """What `salvage` found."""

    facts: int = 0
    """Facts copied."""
    mail: int = 0
    """Mail copied, stubs included."""
    unreadable: int = 0
    """Places that could not be read. Each is at least one lost row."""


def salvage(src: str | os.PathLike[str], dst: str | os.PathLike[str]) -> Salvaged:
    """Copy every row that passes its checksum into the new store `dst`. `src` is never changed."""
    return salvage_through(formats.STEPS, Path(src), Path(dst))


def salvage_through(steps: Sequence[formats.Step], src: Path, dst: Path) -> Salvaged:
    """The rows are copied in the format that they have. Being sound, they can then take the steps."""
    if dst.exists():
        raise StoreError(f"{dst} exists already; salvage into a new path")
    found = Salvaged()
    with TemporaryDirectory(dir=dst.parent) as scratch:
        # Even reading may checkpoint the log into the file, so the work is done on a copy.
        copy = Path(shutil.copy(src, scratch))
        with suppress(FileNotFoundError):
            shutil.copy(f"{src}-wal", scratch)
        with closing(sqlite3.connect(copy)) as old:
            version = 1
            with suppress(*SQLITE_ERRORS):
                # This also lets a file that is shorter than its header says be read.
                old.execute("PRAGMA writable_schema = ON")
                version = max(1, formats.version_of(old))
            with closing(Database(dst, steps=steps[: version - 1])) as new:
                _Copier(old, new, found, max(src.stat().st_size, _PAGE_BYTES) // _SMALLEST_ROW).run()
    Database(dst, steps=steps).close()
    return found


class _Copier:
    def __init__(self, old: sqlite3.Connection, new: Database, found: Salvaged, most_rows: int) -> None:
        self._old, self._new, self._found, self._most_rows = old, new, found, most_rows
        self._facts = FactTable(new)
        self._latest = 0

    def run(self) -> None:
        self._copy("meta", "key, value", self._meta)
        self._copy("facts", f"rowid, {BODY_COLUMNS}", self._fact)
        has_annexes = any(column[1] == "annex" for column in list(self._new.rows("PRAGMA table_info(mail)")))
        self._copy("mail", f"{RECORD_COLUMNS}, body, crc, {'annex' if has_annexes else 'NULL'}", self._mail)
        if list(self._new.rows("PRAGMA table_info(sent)")):
            self._copy("sent", SENT_COLUMNS, self._sent)
        # If the clock was lost, the latest arrival keeps every age a lower bound.
        self._new.write("INSERT OR REPLACE INTO meta VALUES (?, ?)", CLOCK_KEY, time_blob(self._latest))
        self._new.commit()

    def _copy(self, table: str, columns: str, keep: Callable[[Sequence[Any]], None]) -> None:
        for row in self._readable(table, columns):
            try:
                keep(row)
            except BadRow:
                self._found.unreadable += 1

    def _readable(self, table: str, columns: str) -> Iterator[Sequence[Any]]:
        """Row by row, stepping over each stretch that cannot be read."""
        after, failures = 0, 0
        while failures <= self._most_rows:
            try:
                sql = f"SELECT rowid, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
                row = self._old.execute(sql, (after,)).fetchone()
            except SQLITE_ERRORS:
                self._found.unreadable += failures == 0
                after, failures = after + 1, failures + 1
                continue
            if row is None:
                return
            after, failures = max(row[0], after + 1), 0
            yield row[1:]

    def _meta(self, row: Sequence[Any]) -> None:
        key, value = row
        if not (isinstance(key, str) and isinstance(value, bytes)):
            raise BadRow
        if key == CLOCK_KEY:
            self._latest = time_of(value)
        self._new.write("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)

    def _fact(self, row: Sequence[Any]) -> None:
        obs, born = read_body(row[1:])
        serials = self._facts.serials
        if serials.last < row[0] < _LIKELY_SERIALS:  # Notes say by serial which facts came before a reboot.
            serials.last = row[0] - 1
        self._latest = max(self._latest, born + obs.age_ms)
        self._found.facts += sum(self._facts.add([obs], [obs.to_bytes()], born + obs.age_ms))

    def _sent(self, row: Sequence[Any]) -> None:
        self._new.write(INSERT_SENT, *read_sent(row), row[-1])

    def _mail(self, row: Sequence[Any]) -> None:
        *columns, body, crc, annex = row
        record = read_record(columns, 0)
        if record.state is not MailState.CLOSED:
            obs, born = read_body((record.id, time_blob(record.born), body, crc))
            self._latest = max(self._latest, born + obs.age_ms)
        try:
            if annex is not None:
                read_annex(record.id, annex)
        except BadRow:
            if record.state is MailState.INBOX:  # It could not be read, and would keep out another copy.
                raise
            annex = None
        is_new = self._new.write(INSERT_MAIL, *record_values(record, 0), body, crc)
        self._found.mail += is_new
        if is_new and annex is not None:
            self._new.write("UPDATE mail SET annex = ? WHERE serial = ?", annex, record.serial)
