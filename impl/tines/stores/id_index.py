"""The index of facts by id, and the one way to add facts, which keeps it up to date.

Ids are random, so an index of them on disk would have most of its pages rewritten by every commit of a large
transfer: 4 kB of flash wear for each fact. This one is rebuilt in memory on opening.
"""

from collections.abc import Sequence
from functools import cache
from itertools import chain, compress
from sqlite3 import Connection
from typing import Any

CREATE = """
PRAGMA temp_store = MEMORY;
CREATE TEMP TABLE fact_ids (key BLOB PRIMARY KEY, place INTEGER NOT NULL) WITHOUT ROWID;
INSERT OR IGNORE INTO fact_ids SELECT id, rowid FROM facts;
CREATE TEMP TRIGGER unindex_fact AFTER DELETE ON facts
    BEGIN DELETE FROM fact_ids WHERE key = old.id; END;
"""

# Each number of rows makes another statement, which SQLite then keeps in memory.
_ROWS_AT_ONCE = 16

_Rows = Sequence[Sequence[Any]]


def add_facts(connection: Connection, rows: _Rows, first: int) -> list[bool]:
    """Insert those rows of `fact_values` whose ids are new, and say which they were."""
    are_new: list[bool] = []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        are_new += _add_few(connection, rows[start : start + _ROWS_AT_ONCE], first + sum(are_new))
    return are_new


def _add_few(connection: Connection, rows: _Rows, first: int) -> list[bool]:
    """Each id claims the place that SQLite will give its row. Only a new id's claim goes in."""
    claims, are_new = _claims(rows, first), [True] * len(rows)
    if _insert(connection, "OR IGNORE INTO fact_ids", claims) < len(rows):
        went_in = "SELECT 1 FROM fact_ids WHERE key = ? AND place = ?"
        are_new = [connection.execute(went_in, claim).fetchone() is not None for claim in claims]
        rows = list(compress(rows, are_new))
        _insert(connection, "OR REPLACE INTO fact_ids", _claims(rows, first))
    _insert(
        connection,
        "OR ROLLBACK INTO facts (rowid, id, topic, observer, seq, born, body, crc)",
        [(at, *row) for at, row in enumerate(rows, first)],
    )
    return are_new


def _claims(rows: _Rows, first: int) -> _Rows:
    return [(row[0], place) for place, row in enumerate(rows, first)]


def _insert(connection: Connection, into: str, rows: _Rows) -> int:
    """Returns how many went in. One statement for all is quicker than `executemany`."""
    if not rows:
        return 0
    return connection.execute(_statement(into, len(rows), len(rows[0])), [*chain(*rows)]).rowcount


@cache
def _statement(into: str, rows: int, columns: int) -> str:
    return f"INSERT {into} VALUES " + ", ".join([f"({', '.join('?' * columns)})"] * rows)
