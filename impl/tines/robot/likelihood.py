"""Keeping across restarts what the node has learnt of who meets whom."""

from tines.core.spread.waits import Waits
from tines.robot.machine import Machine
from tines.robot.store import RobotStore

_NOTE = "waits"


class Likelihood:
    """Time switched off is left out, since nobody could be met in it."""

    def __init__(self, store: RobotStore, machine: Machine) -> None:
        self._store, self._now = store, machine.now
        self.waits = Waits(now := machine.now())
        if saved := store.note(_NOTE):
            at, table = saved
            self.waits.restore(table, now - max(0, store.clock_ms - at))
        self._saved = self.waits.meetings

    def save(self) -> None:
        """For a checkpoint."""
        if self._saved != self.waits.meetings:
            now, self._saved = self._now(), self.waits.meetings
            self._store.set_note(_NOTE, (self._store.time_at(now), self.waits.to_json(now)))
