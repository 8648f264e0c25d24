"""The order in which facts came to this store, which loggers keep their places in."""

from tines.core.wire import Place
from tines.robot.store import RobotStore

_EARLIER_LOGS = 16


class Arrivals:
    """A store that may have had a future elsewhere may give a serial again, so each epoch has its own log."""

    def __init__(self, store: RobotStore, epoch: int | None) -> None:
        self._store = store
        self._log = epoch
        # Each with the last serial that it has in common with this one.
        self._earlier: list[tuple[int, int]] = [] if epoch is None else store.note("earlier_logs") or []

    @property
    def log(self) -> int:
        """The number of the present log."""
        return self._log or 0

    def begin(self, epoch: int) -> None:
        """Only `Sequence` calls this, and `save`."""
        if self._log is not None:
            self._earlier = [*self._earlier, (self._log, self._store.flushed_fact_serial)][-_EARLIER_LOGS:]
        self._log = epoch

    def save(self) -> None:
        """Note the earlier logs, for the flush that makes the present epoch durable."""
        self._store.set_note("earlier_logs", self._earlier or None)

    def serial_at(self, place: Place) -> int | None:
        """The serial in this log up to which a reader at `place` has had every fact, if that is known."""
        if place.log == self._log:
            return place.serial
        return next((min(place.serial, end) for log, end in self._earlier if log == place.log), None)
