"""What retention reads, from the SQLite store's index of topics."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from tines.core.consts import ID_BYTES, MAX_TOPIC
from tines.core.observation import NodeId, ObservationId
from tines.robot.retention.shelves import Entry, Head, Position, Series, Shelves
from tines.stores.database import Database
from tines.stores.rows import time_of

_PAST_ANY_TOPIC = b"\xff" * MAX_TOPIC
_PLACE = "(topic, observer, seq)"
_SERIES = "FROM facts WHERE topic = ? AND observer = ? AND seq BETWEEN ? AND ?"
# With max(), SQLite takes the bare columns from the row that has the maximum.
_SUMS = "topic, observer, max(seq), rowid, count(*), sum(rowid > ?)"
_FEW_RUNS = 64
_ROWS_AT_ONCE = 256
# An encoding goes on from its observer with two varints and an optional third, which is `observed_at`.
_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
_OBSERVED_AT = re.compile(_VARINT * 2 + rb"(?:\x00|\x01(" + _VARINT + rb"))")


class SqlShelves(Shelves):
    """`hint` is told each id that is given out with its serial, so that removing it needs no other index."""

    def __init__(
        self, db: Database, hint: Callable[[ObservationId, int], None], run_of: Callable[[NodeId, int], range]
    ) -> None:
        self._run_of = run_of
        self._db = db
        self._hint = hint

    def survey(
        self, prefix: bytes, after: Position | None, shared_through: int, facts: int
    ) -> tuple[list[Series], Position | None]:
        start = (prefix, b"", b"") if after is None else (*after[:2], after[2].to_bytes(8, "big"))
        last = prefix + _PAST_ANY_TOPIC, b"\xff" * (ID_BYTES + 1), b""
        between = f"FROM facts WHERE {_PLACE} > (?, ?, ?) AND {_PLACE} <= (?, ?, ?)"
        sql = f"SELECT topic, observer, seq {between} ORDER BY topic, observer, seq LIMIT 1 OFFSET ?"
        end = self._db.one(sql, *start, *last, facts - 1)
        try:
            if after and end and end[:2] == start[:2] and self._spans_few_runs(after, end[2]):
                rows = self._runs_between(after, int.from_bytes(end[2], "big"), shared_through)
            else:
                sql = f"SELECT {_SUMS} {between} GROUP BY topic, observer, substr(seq, 1, 4) ORDER BY 1, 2, 3"
                rows = self._db.rows(sql, shared_through, *start, *(end or last))
            epochs = (
                Series(topic + b"", observer + b"", int.from_bytes(seq, "big"), serial, size, unshared)
                for topic, observer, seq, serial, size, unshared in rows
            )
            found = self._joined(epochs)
            return found, found[-1][:3] if end else None
        except (TypeError, IndexError):
            raise self._db.damaged("the index of topics is garbled") from None

    def heads(self, series: Sequence[Series]) -> dict[int, Head]:
        sql = f"SELECT rowid, born, substr(body, {ID_BYTES + 1}, 32) FROM facts WHERE rowid IN "
        sql += f"({', '.join('?' * _ROWS_AT_ONCE)})"
        serials, heads = sorted(one.serial for one in series), {}
        for start in range(0, len(serials), _ROWS_AT_ONCE):
            some = serials[start : start + _ROWS_AT_ONCE]
            for serial, born, body in self._db.rows(sql, *some, *[0] * (_ROWS_AT_ONCE - len(some))):
                if not (type(born) is type(body) is bytes and (match := _OBSERVED_AT.match(body))):
                    raise self._db.damaged("an observation is garbled")
                heads[serial] = Head(_number(match[1]) if match[1] else None, time_of(born))
        return heads

    def oldest(self, topic: bytes, observer: NodeId, epoch: int, limit: int) -> list[Entry]:
        sql = f"SELECT id, seq, rowid, born {_SERIES} ORDER BY seq LIMIT ?"
        try:
            entries = [
                Entry(id, int.from_bytes(seq, "big"), serial, time_of(born))
                for id, seq, serial, born in self._db.rows(
                    sql, topic, observer, *self._seqs_of(observer, epoch), limit
                )
            ]
        except TypeError:
            raise self._db.damaged("an observation is garbled") from None
        for entry in entries:
            self._hint(entry.id, entry.serial)
        return entries

    def head_id(self, topic: bytes, observer: NodeId, epoch: int) -> ObservationId | None:
        row = self._db.one(
            f"SELECT id {_SERIES} ORDER BY seq DESC LIMIT 1", topic, observer, *self._seqs_of(observer, epoch)
        )
        return None if row is None else row[0]

    def observers(self, after: int, through: int, limit: int) -> tuple[Counter[NodeId], int]:
        some = "SELECT observer, rowid AS serial FROM facts WHERE rowid > ? AND rowid <= ? ORDER BY 2 LIMIT ?"
        sql = f"SELECT CAST(observer AS BLOB), count(*), max(serial) FROM ({some}) GROUP BY 1"
        rows = list(self._db.rows(sql, after, through, limit))
        counts = Counter({observer or b"": count for observer, count, _ in rows})
        return counts, max(row[2] for row in rows) if counts.total() == limit else through

    def _spans_few_runs(self, after: Position, end: bytes) -> bool:
        run = self._run_of(*after[1:])
        return int.from_bytes(end, "big") < run.start + _FEW_RUNS * (run.stop - run.start)

    def _runs_between(self, after: Position, end: int, shared_through: int) -> Iterator[Sequence[Any]]:
        """A query for each: a range of row values is sought by its first columns only, and grouping sorts."""
        topic, observer, seq = after
        while seq < end:
            low, seq = seq + 1, min(self._run_of(observer, seq + 1)[-1], end)
            seqs = low.to_bytes(8, "big"), seq.to_bytes(8, "big")
            row = self._db.one(f"SELECT {_SUMS} {_SERIES}", shared_through, topic, observer, *seqs)
            if row[4]:
                yield row

    def _joined(self, epochs: Iterable[Series]) -> list[Series]:
        """One series for each run, from one for each epoch."""
        found: list[Series] = []
        for one in epochs:
            if found and found[-1][:2] == one[:2] and one.seq in self._run_of(*found[-1][1:3]):
                found[-1] = one.continuing(found[-1])
            else:
                found.append(one)
        return found

    def _seqs_of(self, observer: NodeId, epoch: int) -> tuple[bytes, bytes]:
        run = self._run_of(observer, epoch << 32)
        return run[0].to_bytes(8, "big"), run[-1].to_bytes(8, "big")


def _number(varint: bytes) -> int:
    number = 0
    for byte in reversed(varint):
        number = number << 7 | byte & 127
    return number
