"""Carrying the store's time across a restart."""

from tines.core.store import best_effort
from tines.robot.machine import Machine, Reading
from tines.robot.store import RobotStore


class Timeline:
    """The store's own time, tied to the machine's clocks by an anchor that is saved now and then."""

    def __init__(self, store: RobotStore, machine: Machine) -> None:
        self._store = store
        self._machine = machine
        self._untimed_reboot: int | None = None
        reading = self._machine.read_clocks()
        resumed = store.clock_ms
        if anchor := store.note("clock"):
            gap = _elapsed(Reading(*anchor["reading"]), reading)
            self._untimed_reboot = resumed if gap is None else anchor["untimed_reboot"]
            resumed = max(resumed, anchor["store_ms"] + (gap or 0))
        store.resume(reading.boot_ms, resumed - store.clock_ms)
        if anchor and gap is None:
            # A later boot could time the old anchor, and add this downtime to what is stored from now on.
            with best_effort():
                self.save()

    def save(self) -> None:
        """Note a fresh anchor, for the next flush."""
        reading = self._machine.read_clocks()
        anchor = {
            "reading": (reading.boot_id, reading.boot_ms, reading.wall_ms),
            "store_ms": self._store.stamp(reading.boot_ms),
            "untimed_reboot": self._untimed_reboot,
        }
        self._store.set_note("clock", anchor)

    def since_untimed_reboot(self, now: int) -> int | None:
        """How long ago the last reboot was whose downtime is missing from all ages, if there was one."""
        return None if self._untimed_reboot is None else self._store.stamp(now) - self._untimed_reboot


def _elapsed(before: Reading, after: Reading) -> int | None:
    """The time between two readings, or None if no clock that can be trusted spans them."""
    if before.boot_id == after.boot_id:
        return after.boot_ms - before.boot_ms
    if before.wall_ms is not None and after.wall_ms is not None:
        return after.wall_ms - before.wall_ms
    return None
