"""Giving back to the disk the pages that a store no longer uses.

A new store has `auto_vacuum = INCREMENTAL`, so SQLite can move its last pages into the gaps, a few at a time.
One that release 1.0 made can only be rewritten whole, by `VACUUM`. From then on it is like a new one.
"""

import sqlite3
from collections.abc import Callable
from contextlib import closing

from ..core.store import best_effort
from . import formats
from .database import Database

_WORTH_FREEING_BYTES = 1_000_000
_STEP_PAGES = 128
QUICK_REWRITE_BYTES = 12_000_000
LONGEST_REWRITE_BYTES = 256_000_000  # The new copy is put together in memory.


class Space:
    """`flush` must be the store's own, since other changes may be waiting in the same transaction."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._is_shrinking = False
        self._has_tried_rewriting = False

    def shrink(self, flush: Callable[[], None]) -> bool:
        """Take a step if over a quarter of the file is free, or was. Returns whether more is left."""
        if not (self._is_shrinking or (self._is_incremental() and self._is_free(1 / 4))):
            return False
        self._is_shrinking = False  # A step that fails is not followed by another at once.
        free = self._db.pragma("freelist_count")
        try:
            # One page a statement, since some versions of `sqlite3` stop after the first anyway.
            for _ in range(min(free, _STEP_PAGES)):
                self._db.write_all("PRAGMA incremental_vacuum(1)")
        finally:
            flush()
        self._is_shrinking = free > _STEP_PAGES
        if not self._is_shrinking:
            self._cut_files()
        return self._is_shrinking

    def rewrite(self, most_bytes: int, flush: Callable[[], None]) -> None:
        """Convert a sound store of 1.0 if it is mostly free space, and holds no more than this."""
        if self._has_tried_rewriting or self._is_incremental() or not self._is_free(1 / 2):
            return
        db = self._db
        used = (db.pragma("page_count") - db.pragma("freelist_count")) * db.pragma("page_size")
        if used <= most_bytes and vacuum_keeps_rowids():
            flush()
            self._has_tried_rewriting = True  # Each try on a full disk would fill it again.
            try:
                db.one("PRAGMA auto_vacuum = INCREMENTAL")
                db.one("VACUUM")
            finally:
                self._cut_files()

    def _is_incremental(self) -> bool:
        return self._db.pragma("auto_vacuum") != 0

    def _is_free(self, share: float) -> bool:
        free = self._db.pragma("freelist_count")
        is_enough = free * self._db.pragma("page_size") > _WORTH_FREEING_BYTES
        return is_enough and free > share * self._db.pragma("page_count")

    def _cut_files(self) -> None:
        with best_effort():
            self._db.one("PRAGMA wal_checkpoint(TRUNCATE)")


def vacuum_keeps_rowids() -> bool:
    """They are the facts' serials. SQLite keeps those of a table with an index, but does not promise to."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as model:
        model.executescript(
            f"""{formats.FIRST_FORMAT}
            INSERT INTO facts (rowid, id, topic, observer, seq, born, body, crc)
                VALUES (7, 0, 0, 0, 0, 0, 0, 0);
            PRAGMA auto_vacuum = INCREMENTAL;
            VACUUM;"""
        )
        return model.execute("SELECT rowid FROM facts").fetchall() == [(7,)]
