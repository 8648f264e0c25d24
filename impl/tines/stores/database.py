"""The SQLite file under `SqliteStore`: its opening, its transactions and its errors."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..core.store import StoreDamaged, StoreError, StoreFull
from . import formats
from .rows import BadRow

# Python raises the second where SQLite's message quotes a damaged schema.
SQLITE_ERRORS = (sqlite3.Error, UnicodeDecodeError)
_DAMAGE = re.compile(
    "database disk image is malformed|malformed database schema|file is (encrypted or is )?not a database"
    "|unsupported file format|Could not decode to UTF-8"
)


class StoreFormatError(StoreError):
    """The file is not a tines store of the format that this release reads. It is left as it was."""


class Database:
    """One open transaction at a time. A write that fails spoils the whole of it, up to the next `commit`.

    Opening brings the file to the format at the end of `steps`.
    """

    def __init__(self, path: Path, steps: Sequence[formats.Step] = formats.STEPS) -> None:
        self.path = path
        self._steps = steps
        self.on_rollback: Callable[[], None] = lambda: None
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
        except SQLITE_ERRORS as error:
            raise StoreError(f"cannot open the store {path}: {error}") from error
        try:
            self._prepare()
        except BaseException:
            self._connection.close()
            raise

    def one(self, sql: str, *values: object) -> Any:
        """The first row, or None."""
        try:
            return self._connection.execute(sql, values).fetchone()
        except SQLITE_ERRORS as error:
            raise self._failed(error) from error

    def rows(self, sql: str, *values: object) -> Iterator[Any]:
        try:
            cursor = self._connection.execute(sql, values)
            while batch := cursor.fetchmany(256):
                yield from batch
        except SQLITE_ERRORS as error:
            raise self._failed(error) from error

    def write(self, sql: str, *values: object) -> int:
        """Returns how many rows changed."""
        self._begin()
        try:
            changed = self._connection.execute(sql, values).rowcount
        except SQLITE_ERRORS as error:
            raise self._failed(error) from error
        self._has_writes |= changed > 0
        return changed

    def write_all(self, sql: str) -> None:
        """A write that SQLite carries out only as its rows are read."""
        self._begin()
        self._has_writes = True
        list(self.rows(sql))

    def pragma(self, name: str) -> int:
        return int(self.one(f"PRAGMA {name}")[0])

    def meta(self, key: str) -> bytes | None:
        row = self.one("SELECT value FROM meta WHERE key = ?", key)
        return None if row is None else bytes(row[0])

    def set_meta(self, key: str, value: bytes | None) -> None:
        """To spare pages, an unchanged value is not written, and a changed one is updated in place."""
        old = self.meta(key)
        if value == old:
            self._check_unspoiled()
        elif value is None:
            self.write("DELETE FROM meta WHERE key = ?", key)
        elif old is None:
            self.write("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)
        else:
            self.write("UPDATE meta SET value = ? WHERE key = ?", value, key)

    @contextmanager
    def undone_if_interrupted(self, then: Callable[[], None]) -> Iterator[None]:
        """Ctrl-C may come between a write and what is noted of it in memory."""
        try:
            yield
        except StoreError:
            raise
        except BaseException:
            self._failed(sqlite3.OperationalError("interrupted"))
            then()
            raise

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

    def verify(self) -> None:
        """Read the whole file, and raise if its structure is damaged."""
        if (problem := self.one("PRAGMA integrity_check(1)")[0]) != "ok":
            raise self.damaged(" ".join(problem.split()))

    def damaged(self, what: str) -> StoreDamaged:
        return StoreDamaged(
            f"the store {self.path} is damaged ({what}). It has been left as it is; "
            "salvage copies what can still be read into a new one"
        )

    def _check_unspoiled(self) -> None:
        if self._spoiled is not None:
            raise type(self._spoiled)(*self._spoiled.args)

    def _begin(self) -> None:
        self._check_unspoiled()
        if not self._connection.in_transaction:
            self.one("BEGIN IMMEDIATE")

    def _prepare(self) -> None:
        # A second opener would miss what this one keeps in memory. It also spares the shared-memory
        # file, which could not be made on a full disk.
        self.one("PRAGMA locking_mode = EXCLUSIVE")
        (application,), (version,) = self.one("PRAGMA application_id"), self.one("PRAGMA user_version")
        is_new = (application, version) == (0, 0) and self.one("SELECT 1 FROM sqlite_master") is None
        if is_new:
            self.one("PRAGMA auto_vacuum = INCREMENTAL")  # Only before anything is written.
        else:
            self._check_format(application, version)
        self.one("PRAGMA journal_mode = WAL")
        # In WAL mode anything less lets a power cut undo a commit.
        self.one("PRAGMA synchronous = FULL")
        self._sync_log()
        # Some builds would write every freed page again, as zeros.
        self.one("PRAGMA secure_delete = FAST")
        self.one("PRAGMA journal_size_limit = 4194304")
        # Up to 64 MB of changes wait in memory. Spilling them would make a read fail on a full disk.
        self.one("PRAGMA cache_spill = -64000")
        # A quarter of the usual. The kernel caches the file too, and gives that memory back on demand.
        self.one("PRAGMA cache_size = -500")
        self.one("PRAGMA temp_store = MEMORY")
        if is_new:
            self._run_script(formats.FIRST_FORMAT)
        self._migrate(1 if is_new else version)

    def _sync_log(self) -> None:
        """A kill may have left a commit written and not synced. SQLite shows it, so it must now last."""
        log = Path(f"{self.path.resolve()}-wal")  # It bears no lock, so it is safe to open.
        try:
            if log.exists() and log.stat().st_size:
                with log.open("r+b") as file:
                    os.fsync(file.fileno())
        except OSError as error:
            raise StoreError(f"cannot sync {log}: {error.strerror}") from error

    def _run_script(self, script: str) -> None:
        try:
            self._connection.executescript(script)
        except SQLITE_ERRORS as error:
            raise self._failed(error) from error

    def _migrate(self, version: int) -> None:
        if steps := self._steps[version - 1 :]:
            self.verify()  # Writing to a damaged file could lose what salvage would find.
        for new_version, step in enumerate(steps, start=version + 1):
            try:
                formats.take_step(self._connection, step, new_version)
            except BadRow as error:
                raise self.damaged(str(error)) from error
            except SQLITE_ERRORS as error:
                if isinstance(failure := self._failed(error), StoreDamaged):
                    raise failure from error
                raise type(failure)(f"cannot bring the store to format {new_version}: {failure}") from error

    def _check_format(self, application: int, version: int) -> None:
        latest = len(self._steps) + 1
        if application != formats.APPLICATION_ID or version == 0:
            problem = "has no tines format version; use another path, or move the file away to start empty"
        elif version < 0:
            problem = f"has the older format {version}, which no release wrote; move it away to start empty"
        elif version > latest:
            problem = f"has the newer format {version}, and this release reads {latest}; upgrade tines"
        else:
            return
        raise StoreFormatError(f"the store {self.path} {problem}")

    def _failed(self, error: Exception) -> StoreError:
        # SQLite may or may not have rolled back by itself. Either way the next commit must not
        # report success for writes that are gone.
        with suppress(sqlite3.Error):
            self._connection.rollback()
        failure = self._translate(error)
        if self._has_writes:
            self._spoiled = failure
        self.on_rollback()
        return failure

    def _translate(self, error: Exception) -> StoreError:
        # Python 3.10 gives no error code, so this goes by SQLite's own words, which it never translates.
        words = str(error)
        if _is_damage(error):
            return self.damaged(words)
        if words == "database is locked":
            return StoreError(f"the store {self.path} is open already; close it there first")
        if words == "database or disk is full":
            return StoreFull(f"the disk that holds {self.path} is full")
        # "No such table" and its kin may as well mean that the statement is too new for this SQLite.
        try:
            is_sound = formats.has_its_tables(self._connection, self._steps)
        except SQLITE_ERRORS as second_error:
            is_sound = not _is_damage(second_error)
        if not is_sound:
            return self.damaged(words)
        return StoreError(f"the store {self.path} failed in SQLite {sqlite3.sqlite_version}: {error}")


def _is_damage(error: Exception) -> bool:
    is_garbled = isinstance(error, UnicodeDecodeError) or not str(error)  # Python 3.10 drops the message.
    return is_garbled or bool(_DAMAGE.match(str(error)))
