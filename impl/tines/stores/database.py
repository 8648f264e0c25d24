"""The SQLite file under `SqliteStore`: its format, its transactions and its errors."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.store import StoreDamaged, StoreError, StoreFull

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"tine", "big")

# Times and u64s are big-endian blobs, which sort as the numbers do: SQLite's integers are too narrow.
_SCHEMA = f"""
BEGIN;
CREATE TABLE facts (
    id BLOB NOT NULL, topic BLOB NOT NULL, observer BLOB NOT NULL, seq BLOB NOT NULL,
    born BLOB NOT NULL, body BLOB NOT NULL, crc INTEGER NOT NULL);
CREATE INDEX facts_by_age ON facts (born, seq, id);
CREATE INDEX facts_by_topic ON facts (topic, observer, seq);
CREATE TABLE mail (
    serial INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, state INTEGER NOT NULL, recipient BLOB NOT NULL,
    born BLOB NOT NULL, lifetime BLOB NOT NULL, grace BLOB NOT NULL, record_crc INTEGER NOT NULL,
    purge_at BLOB, body BLOB, crc INTEGER);
CREATE INDEX mail_by_state ON mail (state, serial);
CREATE INDEX mail_to_offer ON mail (recipient, serial) WHERE state <= 2;
CREATE INDEX mail_by_purge ON mail (purge_at) WHERE purge_at IS NOT NULL;
CREATE TABLE meta (key TEXT PRIMARY KEY, value BLOB NOT NULL);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

# Ids are random, so an index of them on disk would have most of its pages rewritten by every commit of
# a large transfer: 4 kB of flash wear for each fact. This one is rebuilt in memory on opening.
_ID_INDEX = """
PRAGMA temp_store = MEMORY;
CREATE TEMP TABLE fact_ids (key BLOB PRIMARY KEY, place INTEGER NOT NULL) WITHOUT ROWID;
INSERT OR IGNORE INTO fact_ids SELECT id, rowid FROM facts;
CREATE TEMP TRIGGER skip_known_fact BEFORE INSERT ON facts
    WHEN EXISTS (SELECT 1 FROM fact_ids WHERE key = new.id) BEGIN SELECT RAISE(IGNORE); END;
CREATE TEMP TRIGGER index_fact AFTER INSERT ON facts
    BEGIN INSERT INTO fact_ids VALUES (new.id, new.rowid); END;
CREATE TEMP TRIGGER unindex_fact AFTER DELETE ON facts
    BEGIN DELETE FROM fact_ids WHERE key = old.id; END;
"""

_DAMAGE = re.compile(
    "database disk image is malformed|malformed database schema|file is (encrypted or is )?not a database"
    r"|unsupported file format|no such (table|column|index)|table \S+ has (no column|\d+ columns)"
)


class StoreFormatError(StoreError):
    """The file is not a tines store of the format that this release reads. It is left as it was."""


class Database:
    """One open transaction at a time. A write that fails spoils the whole of it, up to the next `commit`."""

    def __init__(self, path: Path, on_rollback: Callable[[], None] = lambda: None) -> None:
        self.path = path
        self._on_rollback = on_rollback
        self._spoiled: StoreError | None = None
        self._has_writes = False
        try:
            # SQLite would make the file readable by everyone. Never open an existing one by hand:
            # closing it would drop the locks that this process holds on it.
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            pass
        except OSError as error:
            raise StoreError(f"cannot create the store {path}: {error.strerror}") from error
        try:
            self._connection = sqlite3.connect(path, timeout=1, isolation_level=None, check_same_thread=False)
        except sqlite3.Error as error:
            raise self._translate(error) from error
        try:
            self._prepare()
        except StoreError:
            self._connection.close()
            raise

    def one(self, sql: str, *values: object) -> Any:
        """The first row, or None."""
        try:
            return self._connection.execute(sql, values).fetchone()
        except sqlite3.Error as error:
            raise self._failed(error) from error

    def rows(self, sql: str, *values: object) -> Iterator[Any]:
        try:
            cursor = self._connection.execute(sql, values)
            while batch := cursor.fetchmany(256):
                yield from batch
        except sqlite3.Error as error:
            raise self._failed(error) from error

    def write(self, sql: str, *values: object) -> int:
        """Returns how many rows changed."""
        if self._spoiled is not None:
            raise type(self._spoiled)(*self._spoiled.args)
        try:
            if not self._connection.in_transaction:
                self._connection.execute("BEGIN IMMEDIATE")
            changed = self._connection.execute(sql, values).rowcount
        except sqlite3.Error as error:
            raise self._failed(error) from error
        self._has_writes |= changed > 0
        return changed

    def commit(self) -> None:
        """Make the transaction durable, or undo all of it and raise."""
        try:
            if self._spoiled is None and self._connection.in_transaction:
                self.one("COMMIT")
            if self._spoiled is not None:
                raise self._spoiled
        finally:
            self._spoiled, self._has_writes = None, False

    def close(self) -> None:
        self._connection.close()

    def damaged(self, what: str) -> StoreDamaged:
        return StoreDamaged(
            f"the store {self.path} is damaged ({what}). It has been left as it is; "
            "salvage copies what can still be read into a new one"
        )

    def _prepare(self) -> None:
        # A second opener would miss what this one keeps in memory. It also spares the shared-memory
        # file, which could not be made on a full disk.
        self.one("PRAGMA locking_mode = EXCLUSIVE")
        (application,), (version,) = self.one("PRAGMA application_id"), self.one("PRAGMA user_version")
        is_new = (application, version) == (0, 0) and self.one("SELECT 1 FROM sqlite_master") is None
        if not is_new:
            self._check_format(application, version)
        self.one("PRAGMA journal_mode = WAL")
        # In WAL mode anything less lets a power cut undo a commit.
        self.one("PRAGMA synchronous = FULL")
        # Some builds would write every freed page again, as zeros.
        self.one("PRAGMA secure_delete = FAST")
        self.one("PRAGMA journal_size_limit = 4194304")
        try:
            self._connection.executescript(_SCHEMA + _ID_INDEX if is_new else _ID_INDEX)
        except sqlite3.Error as error:
            raise self._translate(error) from error

    def _check_format(self, application: int, version: int) -> None:
        if application != _APPLICATION_ID or version == 0:
            problem = "has no tines format version; use another path, or move the file away to start empty"
        elif version < FORMAT_VERSION:
            problem = f"has the older format {version}, which no release wrote; move it away to start empty"
        elif version > FORMAT_VERSION:
            problem = (
                f"has the newer format {version}, and this release reads {FORMAT_VERSION}; upgrade tines"
            )
        else:
            return
        raise StoreFormatError(f"the store {self.path} {problem}")

    def _failed(self, error: sqlite3.Error) -> StoreError:
        # SQLite may or may not have rolled back by itself. Either way the next commit must not
        # report success for writes that are gone.
        failure = self._translate(error)
        if self._has_writes:
            self._spoiled = failure
        with suppress(sqlite3.Error):
            self._connection.rollback()
        self._on_rollback()
        return failure

    def _translate(self, error: sqlite3.Error) -> StoreError:
        # Python 3.10 gives no error code, so this goes by SQLite's own words, which it never translates.
        words = str(error)
        if _DAMAGE.match(words):
            return self.damaged(words)
        if words == "database is locked":
            return StoreError(f"the store {self.path} is open already; close it there first")
        if words == "database or disk is full":
            return StoreFull(f"the disk that holds {self.path} is full")
        return StoreError(f"the store {self.path} failed: {error}")
