"""How old a sent message is, when the robot may have been switched off for some of its life."""

from tines.core.slip import GRACE_MS
from tines.robot.machine import Machine
from tines.robot.sent.entry import Entry
from tines.robot.store import RobotStore
from tines.robot.time.timeline import Timeline


class Ages:
    """An outcome goes only by the downtime that peers are told of too. A real-time clock may be wrong."""

    def __init__(self, store: RobotStore, timeline: Timeline, machine: Machine) -> None:
        self._store, self._timeline, self._now = store, timeline, machine.now

    def time(self) -> int:
        """On the store's own clock."""
        return self._store.time_at(self._now())

    def ends_at(self, entry: Entry) -> int:
        """The last moment of its life, on that clock."""
        return (
            entry.born
            + entry.lifetime_ms
            - self._timeline.withholding.missed_since(entry.mail_serial).sure_ms
        )

    def left_ms(self, entry: Entry) -> int:
        """Below 0 once it has expired."""
        return self.ends_at(entry) - self.time()

    def likely_age_ms(self, entry: Entry) -> int:
        return self.time() - entry.born + self._timeline.withholding.missed_since(entry.mail_serial).likely_ms

    def may_be_forgotten(self, entry: Entry) -> bool:
        """Whether its recipient may no longer know that it came. After a reboot, any clock is evidence."""
        may_be_older = entry.stamp and self._timeline.withholding.has_rebooted_since(entry.mail_serial)
        by_fleet_time = self._timeline.fleet_ms(self._now()) - entry.stamp if may_be_older else 0
        return max(self.likely_age_ms(entry), by_fleet_time) > entry.lifetime_ms + GRACE_MS

    def downtime(self) -> list[list[int]]:
        """`ends_at` changes only when this does."""
        return self._timeline.withholding.sure_downtime
