"""The durable store."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.ages import U32_MAX
from ..core.backports import Self
from ..core.belief import last_of_life
from ..core.consts import MAX_TOPIC
from ..core.observation import NodeId, Observation, ObservationId
from ..core.spans import Fingerprint, Span
from ..core.store import (
    HIGHEST_ID,
    LOWEST_ID,
    MailRecord,
    MailState,
    Quota,
    Rank,
    Store,
    StoreDamaged,
    StoreError,
    StoreFull,
    best_effort,
)
from .database import Database, StoreFormatError
from .fact_table import FactTable
from .mail_table import MailTable
from .rows import BODY_COLUMNS, FACT_COLUMNS, BadRow, read_body, read_encoding, time_blob, time_of
from .serials import AgeSteps, extra_age

__all__ = ["Counts", "SqliteStore", "StoreDamaged", "StoreFormatError"]

CLOCK_KEY = "tines.clock"
_NO_QUOTA = Quota()
_PAST_ANY_TOPIC = b"\xff" * MAX_TOPIC
_TOPIC_ROWS = 128
# Those that replace the row of `facts` at hand, as `belief.replaces` has it.
_LATER_FACTS = """
SELECT 1 FROM facts AS later
WHERE later.topic = facts.topic AND later.observer = facts.observer
    AND later.seq > facts.seq AND later.seq <= CAST(substr(facts.seq, 1, 2) || x'ffffffffffff' AS BLOB)
    AND (substr(later.seq, 1, 4) = substr(facts.seq, 1, 4) OR later.born >= facts.born)
"""
_MOST_ROWS = 2**63 - 1
# A method for many facts at once, and the methods whose work it does.
_BULK_METHODS = {"_insert_facts": {"insert"}, "_encoded_facts": {"get", "superseded"}}


@dataclass(slots=True)
class Counts:
    """How much a store holds, in the terms of `Quota`."""

    facts: int
    """Facts."""
    mail: int
    """Mail with a body."""
    mail_records: int
    """Mail, stubs included."""


class SqliteStore(Store):
    """A store in one SQLite file, which only its owner can read. It can be open only once at a time.

    All changes between two flushes are one transaction: a crash or a failed flush undoes them together.

    It keeps a timeline of its own, so the caller's clock may start anywhere each time it is opened.
    Ages go on from the last flush, unless `resume` says how long the store was closed.

    Raises `StoreFormatError` for a file of another format. `verify` reads the whole file for damage
    first; without it, damage raises `StoreDamaged` only when it is met.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        """No shortcut goes round a method that a subclass overrides."""
        super().__init_subclass__(**options)
        for bulk, singles in _BULK_METHODS.items():
            owner = next(base for base in cls.__mro__ if vars(base).keys() & {bulk, *singles})
            if bulk not in vars(owner):
                setattr(cls, bulk, getattr(Store, bulk))

    def __init__(
        self, path: str | os.PathLike[str], quota: Quota = _NO_QUOTA, *, verify: bool = True
    ) -> None:
        self.quota = quota
        self._age_steps: AgeSteps = ()
        self._db = Database(Path(path))
        try:
            if verify:
                self._db.verify()
            clock = self.get_meta(CLOCK_KEY)
            self._facts, self._mail = FactTable(self._db), MailTable(self._db)
        except BaseException:
            self._db.close()
            raise
        self._db.on_rollback = self._roll_back
        self._saved_clock = self._clock = 0 if clock is None else time_of(clock)
        self._offset = 0
        self._resumed = False

    @property
    def clock_ms(self) -> int:
        """The store's own time at its last flush."""
        return self._saved_clock

    def resume(self, now: int, downtime_ms: int = 0) -> None:
        """Declare that `now` is `downtime_ms` after the last flush. Call it before any other use."""
        if self._resumed:
            raise RuntimeError("resume must come before any other call that takes a time")
        self._clock = self._saved_clock + max(0, downtime_ms)
        self._offset = self._clock - now
        self._resumed = True

    def get_meta(self, key: str) -> bytes | None:
        """A value that the application keeps beside the observations."""
        return self._db.meta(key)

    def set_meta(self, key: str, value: bytes | None) -> None:
        """Set such a value, or delete it with None. It becomes durable with the next flush."""
        self._db.set_meta(key, value)

    def meta_keys(self, prefix: str) -> list[str]:
        """The keys of those values that start with `prefix`, in order."""
        sql = "SELECT key FROM meta WHERE key BETWEEN ? AND ? ORDER BY key"
        return [key for (key,) in self._db.rows(sql, prefix, prefix + chr(sys.maxunicode))]

    def counts(self) -> Counts:
        """How much it holds."""
        return Counts(self._facts.count, *self._mail.counts)

    def close(self) -> None:
        """Close the file. What has not been flushed is lost."""
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def insert(
        self, obs: Observation, now: int, state: MailState = MailState.CARRIED, grace_ms: int = 0
    ) -> bool:
        self._tick(now)
        try:
            self.quota.admit(obs, self._facts.count, *self._mail.counts)
        except StoreFull:
            if self._facts.holds(obs) if obs.dest is None else self.mail_state(obs.id) is not None:
                return False
            raise
        if obs.dest is None:
            return self._facts.add([obs], [obs.to_bytes()], self._clock)[0]
        if self.mail_state(obs.id) is not None:
            return False
        self._facts.hint(obs.id, None)
        self._mail.add(obs, state, self._clock - self._offset - obs.age_ms, grace_ms, self._offset)
        return True

    def get(self, id: ObservationId, now: int) -> Observation | None:
        self._tick(now)
        if (serial := self._facts.serial_of(id)) is None:
            return self._mail.body(id, self._clock)
        if row := self._db.one(f"SELECT {FACT_COLUMNS} FROM facts WHERE rowid = ? AND id = ?", serial, id):
            return self._fact(row)
        raise self._facts.missing()

    def contains(self, id: ObservationId) -> bool:
        sql = "SELECT 1 FROM mail WHERE id = ? AND state < 4"
        return self._facts.serial_of(id) is not None or self._db.one(sql, id) is not None

    def ids(self) -> Iterator[ObservationId]:
        return (
            id
            for (id,) in self._db.rows("SELECT id FROM facts UNION ALL SELECT id FROM mail WHERE state < 4")
        )

    def __len__(self) -> int:
        return self._facts.count + self._mail.counts.bodies

    def mail_records(
        self, now: int, after_serial: int = 0, state: MailState | None = None
    ) -> Iterator[MailRecord]:
        """The records by serial, read lazily; optionally only those past a serial, or in one state."""
        if state is None:
            return self._records(now, "serial > ? ORDER BY serial", after_serial)
        return self._records(now, "state = ? AND serial > ? ORDER BY serial", int(state), after_serial)

    def mail_state(self, id: ObservationId) -> MailState | None:
        return record.state if (record := self._mail.record(id, self._offset)) else None

    def advance(self, id: ObservationId, state: MailState) -> None:
        self._mail.advance(id, state, self._offset)

    def remove(self, id: ObservationId) -> None:
        if not self._facts.remove(id) and self._mail.remove(id):
            self._facts.hint(id, None)

    def flush(self, now: int) -> None:
        self._tick(now)
        try:
            if self._clock != self._saved_clock:
                self.set_meta(CLOCK_KEY, time_blob(self._clock))
            self._facts.serials.save()
        finally:
            self._db.commit()
        self._saved_clock = self._clock
        self._facts.commit()
        self._mail.commit()

    def under(self, prefix: bytes, now: int) -> Iterator[Observation]:
        now = self._tick(now)
        facts = f"SELECT {FACT_COLUMNS} FROM facts WHERE topic BETWEEN ? AND ?"
        for row in self._db.rows(facts, prefix, prefix + _PAST_ANY_TOPIC):
            yield self._fact(row)
        for row in self._db.rows(f"SELECT {BODY_COLUMNS} FROM mail WHERE state = ?", int(MailState.INBOX)):
            if (obs := self._observation(row, now)).topic.startswith(prefix):
                yield obs

    def facts_of(self, topic: bytes, now: int) -> Iterator[Observation]:
        self._tick(now)
        rows = self._db.rows(f"SELECT {FACT_COLUMNS} FROM facts WHERE topic = ?", topic)
        return map(self._fact, rows)

    def topics(self, prefix: bytes, now: int, after: bytes | None = None) -> Iterator[bytes]:
        low = prefix if after is None else max(prefix, after + b"\0")
        # A few rows at a time, each time from past the last topic, so as to leap over a long history.
        some = f"SELECT topic FROM facts WHERE topic BETWEEN ? AND ? ORDER BY topic LIMIT {_TOPIC_ROWS}"
        sql, high = f"SELECT DISTINCT topic FROM ({some})", prefix + _PAST_ANY_TOPIC
        while topics := sorted(topic for (topic,) in self._db.rows(sql, low, high)):
            if topics[-1] < low:
                raise self._db.damaged("the topics are out of order")
            yield from topics
            low = topics[-1] + b"\0"

    def fact_ids(self, low: bytes = LOWEST_ID, high: bytes = HIGHEST_ID) -> Iterator[ObservationId]:
        return self._facts.index.between(low, high)

    def fact_count(self) -> int:
        return self._facts.count

    def fingerprint(self, span: Span) -> Fingerprint:
        return self._facts.index.fingerprint(span)

    def youngest(self, now: int, limit: int, after: Rank | None = None, skip: int = 0) -> list[Rank]:
        self._tick(now)
        order = "ORDER BY born DESC, seq DESC, id DESC LIMIT ? OFFSET ?"
        if after is None:
            return self._ranks_where(order, limit, skip)
        place = time_blob(after.born + self._offset), after.seq.to_bytes(8, "big"), after.id
        return self._ranks_where(f"WHERE (born, seq, id) < (?, ?, ?) {order}", *place, limit, skip)

    def oldest(self, now: int, limit: int) -> list[Rank]:
        self._tick(now)
        return self._ranks_where("ORDER BY born, seq, id LIMIT ?", limit)

    def superseded(self, fact: Observation, times: int, now: int) -> bool:
        self._tick(now)
        later = "topic = ? AND observer = ? AND seq > ? AND seq <= ? AND (seq <= ? OR born >= ?)"
        seqs = (seq.to_bytes(8, "big") for seq in (fact.seq, last_of_life(fact.seq), fact.seq | U32_MAX))
        values = fact.topic, fact.observer, *seqs, time_blob(self._clock - fact.age_ms)
        sql = f"SELECT 1 FROM facts WHERE {later} LIMIT 1 OFFSET ?"
        return times == 0 or bool(self._db.one(sql, *values, min(times - 1, _MOST_ROWS)))

    def crowded_topics(self, most: int, now: int) -> list[bytes]:
        sql = "SELECT topic FROM facts GROUP BY topic HAVING count(*) > ?"
        return [topic for (topic,) in self._db.rows(sql, min(most, _MOST_ROWS))]

    def mail_record(self, id: ObservationId, now: int) -> MailRecord | None:
        self._tick(now)
        return self._mail.record(id, self._offset)

    def mail_in(self, state: MailState, now: int) -> list[MailRecord]:
        return list(self.mail_records(now, state=state))

    def next_mail(self, now: int, after: int, to: NodeId | None = None) -> MailRecord | None:
        where, key = (
            ("state = ?", int(MailState.CARRIED)) if to is None else ("state <= 2 AND recipient = ?", to)
        )
        return next(self._records(now, f"{where} AND serial > ? ORDER BY serial LIMIT 1", key, after), None)

    def next_purge(self, now: int) -> int | None:
        first = next(self._records(now, "purge_at IS NOT NULL ORDER BY purge_at LIMIT 1"), None)
        return None if first is None else first.purge_at

    def purgeable(self, now: int) -> list[MailRecord]:
        self._tick(now)
        return list(self._records(now, "purge_at <= ?", time_blob(self._clock)))

    def _holds_fact(self, fact: Observation) -> bool:
        return self._facts.holds(fact)

    def _insert_facts(
        self, facts: Sequence[Observation], encodings: Sequence[bytes], now: int
    ) -> Sequence[bool | StoreError]:
        self._tick(now)
        if self.quota.facts is None or self.fact_count() + len(facts) <= self.quota.facts:
            with best_effort():
                return self._facts.add(facts, encodings, self._clock)
        return super()._insert_facts(facts, encodings, now)  # None of them is in yet, but some may fit.

    def _encoded_facts(
        self, ids: Sequence[ObservationId], now: int, per_topic: int | None
    ) -> dict[ObservationId, tuple[int, bytes]]:
        self._tick(now)
        if per_topic == 0:
            return {}
        values = self._facts.serials_of(ids)
        sql = f"SELECT {FACT_COLUMNS} FROM facts WHERE rowid IN ({', '.join('?' * len(values))})"
        if per_topic is not None:
            sql += f" AND ({_LATER_FACTS} LIMIT 1 OFFSET ?) IS NULL"
            values.append(min(per_topic - 1, _MOST_ROWS))
        try:
            return {
                row[1]: read_encoding(row, self._clock_for(row[0])) for row in self._db.rows(sql, *values)
            }
        except BadRow as error:
            raise self._db.damaged(str(error)) from None

    def _contenders(self, topic: bytes, now: int) -> Iterator[Observation]:
        self._tick(now)
        sql = (
            f"SELECT {FACT_COLUMNS} FROM facts WHERE topic = ? AND (observer, seq) < (?, ?) "
            "ORDER BY observer DESC, seq DESC, id DESC LIMIT 1"
        )
        below = (b"\xff" * 17, b"")
        while row := self._db.one(sql, topic, *below):
            yield (fact := self._fact(row))
            below = (fact.observer, self._boards.run_of(fact.observer, fact.seq).start.to_bytes(8, "big"))

    def _inbox(self, now: int, after_serial: int) -> Iterator[MailRecord]:
        return self.mail_records(now, after_serial, MailState.INBOX)

    def _inbox_size(self, now: int, most: int) -> int:
        sql = "SELECT count(*) FROM (SELECT 1 FROM mail WHERE state = ? LIMIT ?)"
        return int(self._db.one(sql, int(MailState.INBOX), min(most, _MOST_ROWS))[0])

    def _mail_counts(self) -> tuple[int, int]:
        return self._mail.counts

    def _tick(self, now: int) -> int:
        """The greatest time seen, on the caller's clock."""
        if not self._resumed:
            self.resume(now)
        self._clock = max(self._clock, now + self._offset)
        return self._clock - self._offset

    def _roll_back(self) -> None:
        self._facts.roll_back()
        self._mail.roll_back()

    def _clock_for(self, serial: int) -> int:
        return self._clock + extra_age(self._age_steps, serial) if self._age_steps else self._clock

    def _fact(self, row: Sequence[Any]) -> Observation:
        """From a row of `FACT_COLUMNS`."""
        self._facts.hint(row[1], row[0])
        return self._observation(row[1:], self._clock_for(row[0]) - self._offset)

    def _observation(self, row: Sequence[Any], now: int) -> Observation:
        try:
            return read_body(row, now + self._offset)[0]
        except BadRow as error:
            raise self._db.damaged(str(error)) from None

    def _records(self, now: int, where: str, *values: object) -> Iterator[MailRecord]:
        self._tick(now)
        return self._mail.records(self._offset, where, *values)

    def _ranks_where(self, clause: str, *values: object) -> list[Rank]:
        rows = list(self._db.rows(f"SELECT born, seq, id, rowid FROM facts {clause}", *values))
        if not self._facts.is_warm:
            for _, _, id, serial in rows:
                self._facts.hint(id, serial)
        return [
            Rank(time_of(born) - self._offset, int.from_bytes(seq, "big"), id) for born, seq, id, _ in rows
        ]
