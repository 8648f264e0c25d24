"""Looking for damage in a file that is too large for `PRAGMA integrity_check`, which cannot be paused.

Every table and index is read in order, a few rows at a time. Each row must be in every index that covers it,
and each entry of an index must lead to its row. The store may change between two steps.
"""

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from .database import Database

SMALL_FILE_BYTES = 16_000_000
_STEP_ROWS = 4000
_WAL_HEADER, _FRAME_HEADER = struct.Struct(">16x8s8x"), struct.Struct(">I4x8s8x")


def check_at_opening(db: Database) -> Iterator[None] | None:
    """Raise for a small file that is damaged, or a large one that is cut short. Gives the steps left."""
    pages, page_bytes = db.pragma("page_count"), db.pragma("page_size")
    if pages * page_bytes < SMALL_FILE_BYTES or _may_be_cut_short(db.path, pages, page_bytes):
        db.verify()
        return None
    return check_in_steps(db)


def check_in_steps(db: Database) -> Iterator[None]:
    """Each item is one step done. Raises `StoreDamaged`."""
    schema = list(db.rows("SELECT type, name, tbl_name, sql FROM sqlite_master"))
    for table in (name for kind, name, _, _ in schema if kind == "table"):
        # The last column is the one that reaches a long row's further pages.
        *_, (_, last_column, *_) = db.rows(f"PRAGMA table_info({table})")
        whole, is_indexed = (
            f"{table} AS a NOT INDEXED",
            [f"ifnull(length(substr(a.{last_column}, -1)), 0) < 2"],
        )
        for index, sql in ((name, sql) for kind, name, of, sql in schema if kind == "index" and of == table):
            keys = [*(name for _, _, name in db.rows(f"PRAGMA index_info({index})")), "rowid"]
            same = " AND ".join(f"b.{key} = a.{key}" for key in keys)
            covers = (sql or "").partition(" WHERE ")[2] or "1"
            has_row = f"EXISTS (SELECT 1 FROM {table} AS b NOT INDEXED WHERE {same})"
            yield from _walk(db, index, f"{table} AS a INDEXED BY {index}", keys, covers, has_row)
            entry = f"SELECT 1 FROM {table} AS b INDEXED BY {index} WHERE {same} AND {covers}"
            is_indexed.append(f"(NOT ({covers}) OR EXISTS ({entry}))")
        yield from _walk(db, table, whole, ["rowid"], "1", " AND ".join(is_indexed))


def _walk(
    db: Database, name: str, source: str, keys: Sequence[str], covers: str, sound: str
) -> Iterator[None]:
    """Go through `source` in the order of `keys`, and raise at a row that is not `sound`."""
    order, marks = ", ".join(keys), ", ".join("?" * len(keys))
    # SQLite can seek by a row of values only where they are all columns of the index.
    seek = keys[:-1] or keys
    onwards = f"({', '.join(seek)}) >= ({', '.join('?' * len(seek))}) AND ({order}) > ({marks})"
    where, ends = covers, set()
    values: list[object] = []
    while True:
        rest = f"FROM {source} WHERE {where} ORDER BY {order}"
        (failures,) = db.one(
            f"SELECT total(ok IS NOT 1) FROM (SELECT {sound} AS ok {rest} LIMIT {_STEP_ROWS})", *values
        )
        end = db.one(f"SELECT {order} {rest} LIMIT 1 OFFSET {_STEP_ROWS - 1}", *values)
        if failures or end in ends:  # Keys that are out of order could lead round in a circle.
            raise db.damaged(f"{name} is out of step with the rest")
        yield
        if end is None:
            return
        ends.add(end)
        where, values = f"{covers} AND {onwards}", [*end[: len(seek)], *end]


def _may_be_cut_short(path: Path, pages: int, page_bytes: int) -> bool:
    """SQLite sees this itself only if whole pages are gone, and no log was left behind by a crash."""
    missing = set(range(path.stat().st_size // page_bytes + 1, pages + 1))
    with suppress(OSError, struct.error), open(f"{path}-wal", "rb", buffering=0) as log:
        (salt,) = _WAL_HEADER.unpack(log.read(_WAL_HEADER.size))
        while missing:
            page, frame_salt = _FRAME_HEADER.unpack(log.read(_FRAME_HEADER.size))
            if frame_salt != salt:
                break
            missing.discard(page)
            log.seek(page_bytes, 1)
    return bool(missing)
