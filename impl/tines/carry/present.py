"""The ids of what a folder holds."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from tines.common.errors import TinesError
from tines.core.observation import ObservationId


class Present:
    """Past 8 MB, which is some 300,000 ids, they go to a temporary file that nobody else can open."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._execute = database.execute
        self._execute("PRAGMA cache_size = -8192")
        self._execute("CREATE TABLE ids (id BLOB PRIMARY KEY, is_leaving INTEGER) WITHOUT ROWID")

    def add(self, id: ObservationId) -> bool:
        """Returns whether it is the first copy."""
        return self._execute("INSERT OR IGNORE INTO ids VALUES (?, 0)", (id,)).rowcount == 1

    def note_leaving(self, id: ObservationId) -> None:
        """Its parcel has been dropped, so it is to be given again."""
        self._execute("UPDATE ids SET is_leaving = 1 WHERE id = ?", (id,))

    def has(self, id: ObservationId) -> bool:
        return bool(self._execute("SELECT 1 FROM ids WHERE id = ? AND NOT is_leaving", (id,)).fetchone())

    def has_had(self, id: ObservationId) -> bool:
        return bool(self._execute("SELECT 1 FROM ids WHERE id = ?", (id,)).fetchone())


@contextmanager
def nothing_present() -> Iterator[Present]:
    try:
        with closing(sqlite3.connect("")) as database:
            yield Present(database)
    except sqlite3.OperationalError as error:
        advice = "set TMPDIR to a folder with room"
        raise TinesError("storage", f"cannot keep a list of what is carried ({error}): {advice}") from error
