"""A simulated robot's store: memory, of which only what was flushed outlasts a power cut."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, islice
from typing import Any, NamedTuple

from ..core.observation import Observation, ObservationId
from ..core.store import MailRecord, MailState, Quota
from ..robot.retention.shelves import Entry, PlainShelves
from ..robot.store import RobotStore
from ..stores.memory import MemStore
from ..stores.sent_row import SentRow
from ..stores.serials import AgeSteps, extra_age
from .sent_rows import SimulatedSentRows

Watcher = Callable[[ObservationId, MailState | None], None]
"""Told the state that can be counted on of each copy of mail, whenever that may have changed."""


class _Row(NamedTuple):
    obs: Observation
    born: int
    """On the store's own clock."""
    state: MailState
    grace_ms: int
    serial: int
    annex: bytes | None = None


class _Counts(NamedTuple):
    mail: int
    mail_records: int


@dataclass
class Disk:
    """What the last flush left."""

    rows: dict[ObservationId, _Row] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    sent: dict[int, SentRow] = field(default_factory=dict)
    clock_ms: int = 0
    last_fact_serial: int = 0


class SimulatedStore(MemStore, RobotStore):
    """A copy of mail counts from the flush that makes it durable, and stops as soon as it is let go."""

    def __init__(self, disk: Disk, watcher: Watcher) -> None:
        super().__init__()
        self._disk = disk
        self._watcher = watcher
        self._offset = self._last_serial = 0
        self._last_fact_serial = disk.last_fact_serial
        self._fact_serials: dict[ObservationId, int] = {}  # In order.
        self._age_steps: AgeSteps = ()
        # None stands for a removal.
        self._new_rows: dict[ObservationId, _Row | None] = {}
        self._new_notes: dict[str, Any] = {}
        self._sent_rows = SimulatedSentRows(disk.sent)

    @property
    def sent_rows(self) -> SimulatedSentRows:
        return self._sent_rows

    @property
    def clock_ms(self) -> int:
        return self._disk.clock_ms

    def resume(self, now: int, downtime_ms: int = 0) -> None:
        clock_ms = self._disk.clock_ms + max(0, downtime_ms)
        self._offset = clock_ms - now
        quota, self.quota = self.quota, Quota()
        for id, (obs, born, state, grace_ms, serial, _) in sorted(self._disk.rows.items(), key=_serial_of):
            self._insert(obs.with_age(clock_ms - born), now, state, grace_ms, serial)
            self._report(id)
        self.quota = quota

    def time_at(self, now: int) -> int:
        return now + self._offset

    def note(self, key: str) -> Any:
        return self._new_notes[key] if key in self._new_notes else self._disk.notes.get(key)

    def set_note(self, key: str, value: object) -> None:
        self._new_notes[key] = value

    def note_keys(self, prefix: str) -> list[str]:
        keys = {key for key in (*self._disk.notes, *self._new_notes) if key.startswith(prefix)}
        return sorted(key for key in keys if self.note(key) is not None)

    def counts(self) -> _Counts:
        return _Counts(len(self) - self.fact_count(), len(self._records))

    @property
    def last_serial(self) -> int:
        return self._last_serial

    @property
    def last_fact_serial(self) -> int:
        return self._last_fact_serial

    @property
    def flushed_fact_serial(self) -> int:
        return self._disk.last_fact_serial

    def facts_after(self, serial: int, now: int, limit: int) -> list[tuple[int, Observation]]:
        return [(at, fact) for at, id in self.fact_ids_after(serial, limit) if (fact := self.get(id, now))]

    def fact_ids_after(self, serial: int, limit: int) -> list[tuple[int, ObservationId]]:
        return list(islice(((at, id) for id, at in self._fact_serials.items() if at > serial), limit))

    def fact_serial(self, id: ObservationId) -> int | None:
        return self._fact_serials.get(id)

    @property
    def shelves(self) -> PlainShelves:
        return PlainShelves(self, self._entry, self.facts_after)

    def _entry(self, fact: Observation) -> Entry:
        return Entry(fact.id, fact.seq, self._fact_serials[fact.id], self.time_at(self._bodies[fact.id][1]))

    def restamp(self, serial: int, fact: Observation) -> None:
        if self._fact_serials.get(fact.id) == serial:
            self._bodies[fact.id] = fact, self._bodies[fact.id][1]
            self.kept_back.note(fact.id, is_unsigned=fact.sig is None)
            self._new_rows[fact.id] = self._row(fact.id)._replace(obs=fact)

    def stored_mail(self, id: ObservationId, now: int) -> Observation | None:
        return super().get(id, now) if id in self._records else None

    def rewrite_mail(self, mail: Observation, state: MailState) -> None:
        assert state is not MailState.CLOSED and mail.dest
        if mail.id in self._bodies and (record := self._records.get(mail.id)):
            self._bodies[mail.id] = mail, record.born
            self._unfile(record)
            self._file(replace(record, state=state, lifetime_ms=mail.dest.lifetime_ms))
            self._new_rows[mail.id] = self._row(mail.id)._replace(obs=mail, state=state)
            self._report(mail.id)

    def refile_mail(self, id: ObservationId, born: int, now: int) -> None:
        if mail := self.stored_mail(id, now):
            record, self._last_serial = self._records.pop(id), self._last_serial + 1
            self._bodies[id] = mail, born
            self._unfile(record)
            self._file(replace(record, serial=self._last_serial, born=born))
            self._new_rows[id] = _Row(
                mail, self.time_at(born), record.state, record.grace_ms, self._last_serial
            )

    def annex(self, id: ObservationId, state: MailState | None = None) -> bytes | None:
        return self._row(id).annex if id in self._bodies and state in (None, self.mail_state(id)) else None

    def set_annex(self, id: ObservationId, annex: bytes) -> None:
        if id in self._bodies and id in self._records:
            self._new_rows[id] = self._row(id)._replace(annex=annex)

    def age_facts(self, steps: AgeSteps) -> None:
        self._age_steps = tuple(steps)

    def skip_mail_serials(self, serial: int) -> None:
        self._last_serial = max(self._last_serial, serial)

    def get(self, id: ObservationId, now: int) -> Observation | None:
        obs = super().get(id, now)
        if obs and self._age_steps and obs.dest is None:
            return obs.older_by(extra_age(self._age_steps, self._fact_serials[id]))
        return self._as_read(obs, now)

    def mail_records(
        self, now: int, after_serial: int = 0, state: MailState | None = None
    ) -> Iterator[MailRecord]:
        records = super().mail_records(now) if state is None else self.mail_in(state, now)
        return (record for record in records if record.serial > after_serial)

    def insert(
        self, obs: Observation, now: int, state: MailState = MailState.CARRIED, grace_ms: int = 0
    ) -> bool:
        self._tally(obs)
        if self.turns_away and obs.dest is None and self.turns_away(obs):
            return False
        serial = 1 + (self._last_fact_serial if obs.dest is None else self._last_serial)
        if is_new := self._insert(obs, now, state, grace_ms, serial):
            self._new_rows[obs.id] = _Row(obs, self.time_at(now) - obs.age_ms, state, grace_ms, serial)
        return is_new

    def advance(self, id: ObservationId, state: MailState) -> None:
        super().advance(id, state)
        if (reached := self.mail_state(id)) is not None:
            self._new_rows[id] = self._row(id)._replace(state=reached)
            self._report(id)

    def remove(self, id: ObservationId) -> None:
        super().remove(id)
        self._fact_serials.pop(id, None)
        self.kept_back.note(id, is_unsigned=False)
        self._new_rows[id] = None
        self._report(id)

    def flush(self, now: int) -> None:
        for cache in self.caches:
            cache.write_back()
        super().flush(now)
        self.good_flushes += 1
        self.kept_back.commit()
        self._sent_rows.flush()
        disk = self._disk
        disk.clock_ms = max(disk.clock_ms, self.time_at(now))
        disk.last_fact_serial = self._last_fact_serial
        _apply(self._new_notes, disk.notes)
        for id in _apply(self._new_rows, disk.rows):
            self._report(id)

    def durable_state(self, id: ObservationId) -> MailState | None:
        if (row := self._disk.rows.get(id)) is None:
            return None
        state = self.mail_state(id)
        return row.state if state is MailState.CARRIED else state  # A promotion too waits for its flush.

    def _insert(self, obs: Observation, now: int, state: MailState, grace_ms: int, serial: int) -> bool:
        self._serials = count(serial)
        if not super().insert(obs, now, state, grace_ms):
            return False
        if obs.dest is None:
            self._fact_serials[obs.id] = serial
            self._last_fact_serial = max(self._last_fact_serial, serial)
        else:
            self._last_serial = max(self._last_serial, serial)
        return True

    def _row(self, id: ObservationId) -> _Row:
        return self._new_rows.get(id) or self._disk.rows[id]

    def _report(self, id: ObservationId) -> None:
        self._watcher(id, self.durable_state(id))


def _serial_of(item: tuple[ObservationId, _Row]) -> int:
    return item[1].serial


def _apply(changes: dict[Any, Any], to: dict[Any, Any]) -> list[Any]:
    """Move the changes over, and return their keys."""
    for key, value in changes.items():
        if value is None:
            to.pop(key, None)
        else:
            to[key] = value
    keys = list(changes)
    changes.clear()
    return keys
