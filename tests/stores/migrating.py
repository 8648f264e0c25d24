"""Two made-up formats after the first. As a program it migrates a store: `migrating.py STORE [STATEMENT]`.

With STATEMENT, it kills itself after the statement of that number.
"""

import itertools
import os
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tines.stores.database import Database

FORMAT_1 = Path(__file__).with_name("format-1.db")


def add_spares(execute):
    execute("CREATE TABLE spares (id BLOB NOT NULL, body BLOB NOT NULL)")
    # More than SQLite's cache holds, so that part of the transaction reaches the disk before its commit.
    for (id,) in execute("SELECT id FROM mail"):
        execute("INSERT INTO spares VALUES (?, ?)", id, id * 40_000)
    execute("UPDATE meta SET key = 'old ' || key WHERE key = 'note'")


def rebuild_meta(execute):
    execute("ALTER TABLE meta RENAME TO old_meta")
    execute("CREATE TABLE meta (key TEXT PRIMARY KEY, value BLOB NOT NULL, size INTEGER)")
    execute("INSERT INTO meta SELECT key, value, length(value) FROM old_meta")
    execute("DROP TABLE old_meta")


STEPS = (add_spares, rebuild_meta)


def contents(path):
    """The format of a store, and each table's rows. It reads a copy, and so recovers nothing in place."""
    with TemporaryDirectory() as scratch:
        for file in path.parent.glob(path.name + "*"):
            shutil.copy(file, scratch)
        with closing(sqlite3.connect(Path(scratch, path.name))) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            rows = {table: sorted(db.execute(f"SELECT * FROM {table}")) for (table,) in tables}
            return db.execute("PRAGMA user_version").fetchone()[0], rows


def whole_formats():
    """What `contents` may give for the fixture, by format. It is worked out without running the steps."""
    first = contents(FORMAT_1)[1]
    second = first | {
        "spares": sorted((row[1], row[1] * 40_000) for row in first["mail"]),
        "meta": sorted((key.replace("note", "old note"), value) for key, value in first["meta"]),
    }
    third = second | {"meta": [(key, value, len(value)) for key, value in second["meta"]]}
    return {1: first, 2: second, 3: third}


def format_if_whole(path):
    version, rows = contents(path)
    return version if rows == whole_formats()[version] else None


def command(path, *args):
    return [sys.executable, __file__, path, *map(str, args)]


def _dying(step, statements, last):
    def run(execute):
        def counted(*args):
            rows = execute(*args)
            if next(statements) == last:
                os.kill(os.getpid(), signal.SIGKILL)
            return rows

        step(counted)

    return run


if __name__ == "__main__":
    statements, last = itertools.count(1), int(sys.argv[2]) if sys.argv[2:] else None
    Database(Path(sys.argv[1]), steps=[_dying(step, statements, last) for step in STEPS]).close()
