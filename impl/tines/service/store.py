"""The home's store, with a robot's notes in it."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from zlib import crc32

from tines.common.errors import TinesError
from tines.core.ages import age_at
from tines.core.observation import NodeId, Observation, ObservationId, age_in
from tines.core.store import MailRecord, MailState, StoreDamaged, StoreError
from tines.robot.store import RobotStore, explain, seqs_beyond
from tines.service.home import Home
from tines.service.shelves import SqlShelves
from tines.stores.checks import check_at_opening, check_in_steps
from tines.stores.rows import BODY_COLUMNS, FACT_COLUMNS, body_values
from tines.stores.sent_table import SentTable
from tines.stores.serials import AgeSteps
from tines.stores.space import LONGEST_REWRITE_BYTES, QUICK_REWRITE_BYTES, Space
from tines.stores.sqlite import SqliteStore, StoreFormatError

if TYPE_CHECKING:
    from tines.robot.journal.scribe import JournalScribe

_NOTES = "service/1/"
_PURGE_RETRY_MS = 30_000


class DiskStore(SqliteStore, RobotStore):
    """A robot's store in an SQLite file. Each note carries a checksum."""

    _purge_not_before = 0
    _checks_left: Iterator[None] | None = None

    def check(self) -> None:
        """Look for damage as far as that is quick. `tidy` does the rest."""
        self._checks_left = check_at_opening(self._db)

    def warm_up(self) -> bool:
        self._facts.warm_up()
        return not self._facts.is_warm

    def drop_cache(self) -> None:
        """Frees the pages that SQLite has read. Changes that await a flush stay."""
        self._db.one("PRAGMA shrink_memory")

    def remove(self, id: ObservationId) -> None:
        super().remove(id)
        self.kept_back.note(id, is_unsigned=False)

    def _roll_back(self) -> None:
        super()._roll_back()
        self.kept_back.roll_back()
        for cache in self.caches:
            cache.forget()
        if self.scribe:
            self.scribe.forget()

    def report_to(self, scribe: "JournalScribe") -> None:
        super().report_to(scribe)
        self._mail.on_change = scribe.note_change

    def _unsigned_between(self, after: int, through: int) -> list[ObservationId]:
        # An unsigned fact ends in two absent options. One that may also end in a signature must be decoded.
        rows = "FROM facts WHERE rowid > ? AND rowid <= ? AND substr(body, -2) = x'0000'"
        may_be_signed = "length(body) > 68 AND substr(body, -68, 1) = x'01' AND substr(body, -65, 1) = x'40'"
        ids = []
        for serial, id, is_in_doubt in list(
            self._db.rows(f"SELECT rowid, id, {may_be_signed} {rows}", after, through)
        ):
            if not is_in_doubt or self.facts_after(serial - 1, 0, 1)[0][1].sig is None:
                ids.append(id)
        return ids

    def tidy(self, flush: Callable[[], None]) -> bool:
        is_shrinking = self._space.shrink(flush)
        if self._checks_left is None:
            self._space.rewrite(QUICK_REWRITE_BYTES, flush)
        elif not is_shrinking:
            self._check_on(self._checks_left)
            return True
        return is_shrinking

    def tidy_at_length(self, flush: Callable[[], None]) -> None:
        if self._checks_left is None:
            self._space.rewrite(LONGEST_REWRITE_BYTES, flush)

    def _check_on(self, steps: Iterator[None]) -> None:
        try:
            next(steps)
        except StopIteration:
            self._checks_left = None
        except StoreError:
            self._checks_left = check_in_steps(self._db)  # An error ends a generator, but not the need.
            raise

    @cached_property
    def _space(self) -> Space:
        return Space(self._db)

    @cached_property
    def shelves(self) -> SqlShelves:
        return SqlShelves(self._db, self._facts.hint, self.run_of)

    @cached_property
    def sent_rows(self) -> SentTable:
        return SentTable(self._db)

    def insert(
        self, obs: Observation, now: int, state: MailState = MailState.CARRIED, grace_ms: int = 0
    ) -> bool:
        self._tally(obs)
        if self.turns_away and obs.dest is None and self.turns_away(obs):
            return False
        return super().insert(obs, now, state, grace_ms)

    def _insert_facts(
        self, facts: Sequence[Observation], encodings: Sequence[bytes], now: int
    ) -> Sequence[bool | StoreError]:
        for fact in facts:
            self._tally(fact)
        if not self.turns_away or not any(gone := list(map(self.turns_away, facts))):
            return super()._insert_facts(facts, encodings, now)
        rest = [at for at, is_gone in enumerate(gone) if not is_gone]
        outcomes = iter(
            super()._insert_facts([facts[at] for at in rest], [encodings[at] for at in rest], now)
        )
        return [False if is_gone else next(outcomes) for is_gone in gone]

    def get(self, id: ObservationId, now: int) -> Observation | None:
        return self._as_read(super().get(id, now), now)

    _encoded_facts = SqliteStore._encoded_facts  # `get` changes only mail, so the shortcut still holds.

    def flush(self, now: int) -> None:
        """A failure undoes any purge. Redoing a large one at every poll would leave time for nothing else."""
        try:
            try:
                for cache in self.caches:
                    cache.write_back()
                if self.scribe:
                    self.scribe.write_back()
            finally:
                super().flush(now)
        except StoreError:
            if now >= self._purge_not_before:
                self._purge_not_before = now + _PURGE_RETRY_MS
            if self.scribe:
                self.scribe.forget()
            raise
        self._purge_not_before = 0
        self.good_flushes += 1
        self.kept_back.commit()
        if self.scribe:
            self.scribe.note_commit()

    def purgeable(self, now: int) -> list[MailRecord]:
        return [] if now < self._purge_not_before else super().purgeable(now)

    def next_purge(self, now: int) -> int | None:
        at = super().next_purge(now)
        return None if at is None else max(at, self._purge_not_before)

    def note(self, key: str) -> Any:
        """The value of a note, or None."""
        stored = self.get_meta(_NOTES + key)
        if stored is None:
            return None
        if stored[:4] != crc32(stored[4:]).to_bytes(4, "big"):
            raise self._db.damaged(f"the note {key} fails its checksum")
        return json.loads(stored[4:])

    def set_note(self, key: str, value: object) -> None:
        """Set a note, or delete it with None."""
        data = json.dumps(value).encode()
        self.set_meta(_NOTES + key, None if value is None else crc32(data).to_bytes(4, "big") + data)

    def note_keys(self, prefix: str) -> list[str]:
        """The notes whose keys start with `prefix`."""
        return [key.removeprefix(_NOTES) for key in self.meta_keys(_NOTES + prefix)]

    def note_keys_after(self, prefix: str, after: str, limit: int) -> list[str]:
        sql = "SELECT key FROM meta WHERE key > ? AND key < ? ORDER BY key LIMIT ?"
        rows = self._db.rows(sql, _NOTES + max(prefix, after), f"{_NOTES}{prefix}~", limit)
        return [key.removeprefix(_NOTES) for (key,) in rows]

    def time_at(self, now: int) -> int:
        return now + self._offset

    @property
    def last_serial(self) -> int:
        """The serial of the mail that came last."""
        return self._mail.last_serial

    @property
    def last_fact_serial(self) -> int:
        return self._facts.serials.last

    @property
    def flushed_fact_serial(self) -> int:
        return self._facts.serials.flushed

    def facts_after(self, serial: int, now: int, limit: int) -> list[tuple[int, Observation]]:
        self._tick(now)
        sql = f"SELECT {FACT_COLUMNS} FROM facts WHERE rowid > ? ORDER BY rowid LIMIT ?"
        return [(row[0], self._fact(row)) for row in self._db.rows(sql, serial, limit)]

    def fact_ids_after(self, serial: int, limit: int) -> list[tuple[int, ObservationId]]:
        return list(
            self._db.rows("SELECT rowid, id FROM facts WHERE rowid > ? ORDER BY rowid LIMIT ?", serial, limit)
        )

    def fact_serial(self, id: ObservationId) -> int | None:
        return self._facts.serial_of(id)

    def restamp(self, serial: int, fact: Observation) -> None:
        row = self._db.one(f"SELECT {FACT_COLUMNS} FROM facts WHERE rowid = ? AND id = ?", serial, fact.id)
        if row is not None:
            self._fact(row)  # A damaged row must not get a new checksum.
            # A salvage goes by the age that a row came with.
            fact = fact.with_age(age_in(row[3]))
            self._db.write(
                "UPDATE facts SET body = ?, crc = ? WHERE rowid = ?", *body_values(fact, row[2]), serial
            )
            self.kept_back.note(fact.id, is_unsigned=fact.sig is None)

    def stored_mail(self, id: ObservationId, now: int) -> Observation | None:
        self._tick(now)
        return self._mail.body(id, self._clock)

    def rewrite_mail(self, mail: Observation, state: MailState) -> None:
        assert state is not MailState.CLOSED and mail.dest
        if (row := self._mail_body(mail.id)) and (record := self._mail.record(mail.id, 0)):
            # A damaged row must not get a new checksum.
            came = self._observation(row, self._clock - self._offset)
            rewritten = replace(record, state=state, lifetime_ms=mail.dest.lifetime_ms)
            self._mail.rewrite(rewritten, mail.with_age(came.age_ms), record.state)

    def refile_mail(self, id: ObservationId, born: int, now: int) -> None:
        if (mail := self.stored_mail(id, now)) and (record := self._mail.record(id, 0)):
            self._mail.remove(id)
            mail = mail.with_age(age_at(born, now))
            self._mail.add(mail, record.state, born, record.grace_ms, self._offset)

    def annex(self, id: ObservationId, state: MailState | None = None) -> bytes | None:
        return self._mail.annex(id, state)

    def set_annex(self, id: ObservationId, annex: bytes) -> None:
        self._mail.set_annex(id, annex)

    def _mail_body(self, id: ObservationId) -> Any:
        return self._db.one(f"SELECT {BODY_COLUMNS} FROM mail WHERE id = ? AND state < 4", id)

    def age_facts(self, steps: AgeSteps) -> None:
        self._age_steps = tuple(steps)

    def skip_mail_serials(self, serial: int) -> None:
        self._mail.last_serial = max(self._mail.last_serial, serial)

    def series_page(
        self,
        topic: bytes,
        observer: NodeId,
        epoch: int,
        after_seq: int | None,
        descending: bool,
        limit: int,
        now: int,
    ) -> list[Observation]:
        self._tick(now)
        if not (seqs := seqs_beyond(self.run_of(observer, epoch << 32), after_seq, descending)) or limit < 1:
            return []
        low, high = seqs[0].to_bytes(8, "big"), seqs[-1].to_bytes(8, "big")
        series, way = "facts WHERE topic = ? AND observer = ? AND seq BETWEEN ? AND ?", "DESC" * descending
        if end := self._db.one(
            f"SELECT seq FROM {series} ORDER BY seq {way} LIMIT 1 OFFSET ?",
            topic,
            observer,
            low,
            high,
            limit - 1,
        ):
            low, high = (end[0], high) if descending else (low, end[0])
        rows = self._db.rows(
            f"SELECT {FACT_COLUMNS} FROM {series} ORDER BY seq {way}, id {way}", topic, observer, low, high
        )
        return list(map(self._fact, rows))

    def count_mail(self, state: MailState) -> int:
        return int(self._db.one("SELECT count(*) FROM mail WHERE state = ?", int(state))[0])

    def mail_starting(self, digits: str, now: int) -> list[MailRecord]:
        """The records whose ids start with these hex digits."""
        low, high = (bytes.fromhex(digits.ljust(32, filler)) for filler in "0f")
        return list(self._records(now, "id BETWEEN ? AND ?", low, high))


def open_store(home: Home, *, verify: bool) -> DiskStore:
    """Open the store that `tines join` made. SQLite would take a missing or emptied file for a new one."""
    if not home.store.exists() or home.store.stat().st_size == 0:
        raise StoreDamaged(f"the store {home.store} is missing or empty")
    store = DiskStore(home.store, verify=False)
    try:
        if verify:
            store.check()
    except BaseException:
        store.close()
        raise
    return store


@contextmanager
def errors_explained() -> Iterator[None]:
    """Let the errors of opening and using a store out as `TinesError`."""
    try:
        yield
    except StoreFormatError as error:
        raise TinesError("setup", str(error)) from error
    except StoreError as error:
        raise explain(error) from error
