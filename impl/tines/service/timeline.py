"""Carrying the store's time across a restart."""

from dataclasses import astuple

from tines.service import clock
from tines.service.store import RobotStore


class Timeline:
    """The store's own time, tied to the machine's clocks by an anchor that is saved now and then."""

    def __init__(self, store: RobotStore) -> None:
        self._store = store
        self._untimed_reboot: int | None = None
        reading = clock.read()
        resumed = store.clock_ms
        if anchor := store.note("clock"):
            gap = clock.elapsed(clock.Reading(*anchor["reading"]), reading)
            self._untimed_reboot = resumed if gap is None else anchor["untimed_reboot"]
            resumed = max(resumed, anchor["store_ms"] + (gap or 0))
        store.resume(reading.boot_ms, resumed - store.clock_ms)
        self._offset = resumed - reading.boot_ms

    def stamp(self, now: int) -> int:
        """`now` on the store's timeline, which is what a note must hold to outlast a reboot."""
        return now + self._offset

    def save(self) -> None:
        """Note a fresh anchor, for the next flush."""
        reading = clock.read()
        anchor = {"reading": astuple(reading), "store_ms": self.stamp(reading.boot_ms)}
        self._store.set_note("clock", anchor | {"untimed_reboot": self._untimed_reboot})

    def since_untimed_reboot(self, now: int) -> int | None:
        """How long ago the last reboot was whose downtime is missing from all ages, if there was one."""
        return None if self._untimed_reboot is None else self.stamp(now) - self._untimed_reboot
