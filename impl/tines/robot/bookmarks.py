"""How far this robot has got through each peer's facts, and how far another has got through its own."""

from tines.core.wire import Place
from tines.robot.arrivals import Arrivals
from tines.robot.store import RobotStore

_SHARED = "shared"
_BOOKMARK = "bookmark/"


class Bookmarks:
    def __init__(self, store: RobotStore, arrivals: Arrivals) -> None:
        self._store = store
        shared = store.note(_SHARED)
        self.shared_through: int = (shared and arrivals.serial_at(Place(*shared))) or 0
        """The fact serial up to which another robot is known to have flushed what this one holds."""

    def forget(self) -> None:
        """This robot now wants facts that it once turned down, so peers must offer them again."""
        for key in self._store.note_keys(_BOOKMARK):
            self._store.set_note(key, None)
