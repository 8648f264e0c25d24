"""Past moments, kept so that their ages stay true through reboots."""

from typing import NamedTuple

from tines.robot.machine import Machine
from tines.robot.reports.wire import Age
from tines.robot.store import RobotStore
from tines.robot.time.timeline import Timeline


class Moment(NamedTuple):
    store_ms: int
    gaps: int
    """How many reboots there had been when it was noted."""
    doubt_ms: int | None


class Moments:
    def __init__(self, store: RobotStore, timeline: Timeline, machine: Machine) -> None:
        self._store, self._downtime, self._now = store, timeline.downtime, machine.now

    def ago(self, age: Age) -> Moment:
        return Moment(self._store.time_at(self._now()) - age.ms, self._downtime.count, age.doubt_ms)

    def counted_ago(self, ms: int) -> Moment:
        """One that the store's own clock has timed, which leaves out the reboots since."""
        store_ms = self._store.time_at(self._now()) - ms
        reboots = sum(gap.store_ms >= store_ms for gap in self._downtime.gaps) if ms else 0
        return Moment(store_ms, self._downtime.count - reboots, None)

    def age_of(self, moment: Moment) -> Age:
        age = Age(max(0, self._store.time_at(self._now()) - moment.store_ms), moment.doubt_ms)
        if moment.gaps >= self._downtime.count:
            return age
        (sure_ms, likely_ms), is_timed = self._downtime.missed_since(moment.gaps)
        return age.plus(Age(sure_ms, None if is_timed else likely_ms - sure_ms))
