"""The numbers under which peers keep their places in this store's order of facts."""

from tines.core.wire import Place
from tines.robot.store import RobotStore

MOST_LOGS = 128
_LOGS = "logs"


class Logs:
    """Any start may be from a disk image, whose next serials a lost future has used. So each has its own log.

    A logger's cursor needs none of this, since it names its fact. It must also outlast any number of starts.
    """

    def __init__(self, store: RobotStore, is_new: bool) -> None:
        self._store = store
        self.present: int | None = None  # A command that finds the service down needs none.
        # Each with the last serial that it has in common with this store, oldest first.
        self._earlier: dict[int, int] = {
            log: store.flushed_fact_serial if end is None else end
            for log, end in ([] if is_new else store.note(_LOGS) or [])
        }

    def begin(self, log: int) -> None:
        """Only `Sequence` calls this."""
        if self.present is not None:
            self._earlier[self.present] = self._store.flushed_fact_serial
        self.present = log

    def save(self) -> None:
        """Call it before the first new fact is flushed, or that would seem to belong to the last log."""
        present = [] if self.present is None else [[self.present, None]]
        self._store.set_note(_LOGS, [*map(list, self._earlier.items()), *present][-MOST_LOGS:])

    def serial_at(self, place: Place) -> int | None:
        """The serial up to which this store has the order that `place` was in, if that is known."""
        if place.log == self.present:
            return place.serial if place.serial <= self._store.flushed_fact_serial else None
        return min(place.serial, self._earlier[place.log]) if place.log in self._earlier else None
