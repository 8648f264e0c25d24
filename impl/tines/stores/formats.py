"""The formats of the SQLite store: the first, and the step from each to the next.

A new store is made in the first format and taken through every step, so it is the same as a migrated one.
Opening runs each step that a store lacks in one transaction with its new version. So whenever the power goes
or the disk fills, the store is wholly in one format, and the next opening goes on from there.

To change the format, append a step to `STEPS`. Never change one that has been released.
"""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, Protocol

APPLICATION_ID = int.from_bytes(b"tine", "big")

# Times and u64s are big-endian blobs, which sort as the numbers do: SQLite's integers are too narrow.
FIRST_FORMAT = f"""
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
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1;
COMMIT;
"""


class Execute(Protocol):
    """Runs one statement inside a step's transaction, and gives its rows."""

    def __call__(self, sql: str, *values: object) -> list[Any]: ...


Step = Callable[[Execute], object]
"""It changes nothing outside the store, and raises `BadRow` rather than give a bad row a new checksum."""


def _to_format_2(execute: Execute) -> None:
    # What this robot alone knows of a message. It goes with the body.
    execute("ALTER TABLE mail ADD COLUMN annex BLOB")
    # What this robot has sent, which outlasts the mail.
    execute(
        "CREATE TABLE sent (serial INTEGER PRIMARY KEY, id BLOB NOT NULL, place BLOB, "
        "thread INTEGER NOT NULL, stage INTEGER NOT NULL, due INTEGER NOT NULL, change INTEGER, "
        "entry BLOB NOT NULL, crc INTEGER NOT NULL)"
    )
    execute("CREATE INDEX sent_by_id ON sent (id)")
    execute("CREATE INDEX sent_by_place ON sent (place) WHERE place IS NOT NULL")
    execute("CREATE INDEX sent_by_thread ON sent (thread, stage)")
    execute("CREATE INDEX sent_by_due ON sent (due)")
    execute("CREATE INDEX sent_by_change ON sent (change) WHERE change IS NOT NULL")


STEPS: Sequence[Step] = (_to_format_2,)
"""`STEPS[0]` leads from format 1 to format 2, and so on."""


def take_step(connection: sqlite3.Connection, step: Step, new_version: int) -> None:
    """Do all of it durably, or none of it."""

    def execute(sql: str, *values: object) -> list[Any]:
        # A step may have caught the error with which SQLite rolled back. The rest would commit by itself.
        if not connection.in_transaction:
            raise sqlite3.OperationalError("the step's transaction ended early")
        return connection.execute(sql, values).fetchall()

    connection.execute("BEGIN IMMEDIATE")
    with connection:
        step(execute)
        execute(f"PRAGMA user_version = {new_version}")


def version_of(connection: sqlite3.Connection) -> int:
    """The format that the file says it has."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def has_its_tables(connection: sqlite3.Connection, steps: Sequence[Step]) -> bool:
    """Whether the file's tables and columns are those of the format that it says it has."""
    if (version := version_of(connection)) == 0:
        return True  # It has yet to be made.
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as model:
        model.executescript(FIRST_FORMAT)
        for new_version, step in enumerate(steps[: version - 1], start=2):
            take_step(model, step, new_version)
        tables = model.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        columns = [f"PRAGMA table_info({table})" for (table,) in tables]
        return all(connection.execute(sql).fetchall() == model.execute(sql).fetchall() for sql in columns)
