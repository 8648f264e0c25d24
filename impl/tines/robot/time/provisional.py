"""The facts whose stamps may still be corrected.

A robot that is behind stamps its facts too early. While it is alone they are provisional, and move with its
fleet time when that leaps. They are frozen, on disk, before any of them leaves: an id does not cover its
stamp, so a second stamp for one id would never be put right.
"""

from collections.abc import Callable
from typing import Any

from tines.core.belief import epoch_of
from tines.core.observation import NodeId, Observation
from tines.core.stamps import marked
from tines.robot.store import RobotStore
from tines.robot.time.timeline import Timeline
from tines.robot.time.withholding import PRESUMED_OFF_MS

CORRECTED = 1024
"""So many of the latest facts are corrected, and the last of as many topics. More would stall a contact."""


class Provisional:
    """No other robot's facts come while it is open, so they are a run of serials."""

    def __init__(self, me: NodeId, store: RobotStore, timeline: Timeline) -> None:
        self._me = me
        self._store = store
        self._timeline = timeline
        saved: dict[str, Any] = store.note("provisional") or {}
        self.is_open = bool(saved)
        self.epoch: int = saved.get("epoch", 0)
        self._after: int = saved.get("after", 0)  # The serial before the first.
        self._lead: int = saved.get("lead", 0)  # The fleet time that the stamps go by.
        self._gaps: int = saved.get("gaps", 0)
        self._read_through: int = saved.get("read_through", 0)
        self._saved_lasts: list[int] = saved.get("lasts", [])
        self._lasts: dict[bytes, int] | None = None  # By topic, the latest last. Read when first needed.

    @property
    def is_due(self) -> bool:
        """Whether `correct` has work."""
        fleet, gaps = self._timeline.fleet, self._timeline.downtime.count
        return self.is_open and (self._lead != fleet.lead or self._gaps != gaps or not fleet.is_behind)

    def open(self, epoch: int) -> None:
        """The facts written from now on are provisional. Call it in the transaction of the first."""
        self._lead, self._gaps = self._timeline.fleet.lead, self._timeline.downtime.count
        self.is_open, self.epoch, self._lasts = True, epoch, {}
        self._after = self._read_through = self._store.last_fact_serial
        self.save()

    def note_written(self, topic: bytes, now: int) -> None:
        """The store's last fact is a provisional one."""
        _note_last(self._last_of_topics(now), topic, self._store.last_fact_serial)
        self._read_through = self._store.last_fact_serial

    def correct(self, sign: Callable[[Observation], Observation], now: int) -> None:
        """Bring the stamps in line with the fleet time, for the next flush."""
        timeline = self._timeline
        shift_ms = timeline.fleet.lead - self._lead
        if self._gaps != timeline.downtime.count:
            if timeline.fleet.has_met:
                self.freeze()  # Nothing will tell how much of a leap is due to the earlier power-off.
                return
            # Its first meeting moves them all the way from the origin, the power-off included.
            off_ms = timeline.timed_gap_ms()
            shift_ms -= PRESUMED_OFF_MS if off_ms is None else off_ms
        first_seq = self._first_seq(now) if shift_ms < 0 else 0
        for serial, fact in self.facts(now) if shift_ms else ():
            old = fact.stamp or 0
            # One that went above a rival's stamp may be late enough already.
            new = min(old + shift_ms, max(old, timeline.fleet_ms(now) - fact.age_ms))
            if new < old:
                rivals = self._replaced(fact.topic, first_seq, now)
                new = min(old, max(0, new, *((rival.stamp or 0) + 1 for rival in rivals)))
            self._store.restamp(serial, sign(fact.with_observed_at(marked(new, tombstone=fact.is_tombstone))))
        self._lead, self._gaps = timeline.fleet.lead, timeline.downtime.count
        if timeline.fleet.is_behind:
            self.save()
        else:
            self.freeze()

    def freeze(self) -> None:
        """Leave the stamps as they are for good, from the next flush on."""
        self.is_open = False
        self.save()

    def give_up(self) -> None:
        """The same, when that cannot be put on disk."""
        self.is_open = False

    def facts(self, now: int) -> list[tuple[int, Observation]]:
        """Those that a correction changes, by serial. None joins them later but by being written."""
        store = self._store
        first = max(self._after, store.last_fact_serial - CORRECTED)
        lasts = sorted(serial for serial in self._last_of_topics(now).values() if serial <= first)
        facts = [*self._read(lasts, now), *store.facts_after(first, now, CORRECTED)]
        return [(serial, fact) for serial, fact in facts if self._is_ours(fact)]

    def save(self) -> None:
        """Note all this, for the next flush."""
        if self.is_open:
            lasts = self._saved_lasts if self._lasts is None else list(self._lasts.values())
            where = {"epoch": self.epoch, "after": self._after, "read_through": self._read_through}
            self._store.set_note(
                "provisional", where | {"lead": self._lead, "gaps": self._gaps, "lasts": lasts}
            )
        elif self._store.note("provisional"):
            self._store.set_note("provisional", None)

    def _first_seq(self, now: int) -> int:
        since = self._store.facts_after(self._after, now, CORRECTED)
        return next((fact.seq for _, fact in since if self._is_ours(fact)), 0)

    def _replaced(self, topic: bytes, first_seq: int, now: int) -> list[Observation]:
        """The last frozen fact of each observer and epoch, this one included."""
        store = self._store
        others = (one for one in store._contenders(topic, now) if not self._is_ours(one))
        return [*others, *store.series_page(topic, self._me, self.epoch, first_seq, True, 1, now)]

    def _is_ours(self, fact: Observation) -> bool:
        return fact.stamp is not None and (fact.observer, epoch_of(fact.seq)) == (self._me, self.epoch)

    def _last_of_topics(self, now: int) -> dict[bytes, int]:
        if self._lasts is None:
            self._lasts = {}
            # A crash leaves those since the last checkpoint out of the note.
            unread = max(self._read_through, self._store.last_fact_serial - CORRECTED)
            known = self._read(self._saved_lasts, now)
            for serial, fact in [*known, *self._store.facts_after(unread, now, CORRECTED)]:
                _note_last(self._lasts, fact.topic, serial)
            self._read_through = self._store.last_fact_serial
        return self._lasts

    def _read(self, serials: list[int], now: int) -> list[tuple[int, Observation]]:
        found = ((serial, self._store.facts_after(serial - 1, now, 1)) for serial in serials)
        return [rows[0] for serial, rows in found if rows and rows[0][0] == serial]


def _note_last(lasts: dict[bytes, int], topic: bytes, serial: int) -> None:
    lasts.pop(topic, None)
    lasts[topic] = serial
    if len(lasts) > CORRECTED:
        del lasts[next(iter(lasts))]
