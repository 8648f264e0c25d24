"""How far this robot has got through each peer's facts, and how far another has got through its own."""

from tines.core.log import Reach
from tines.core.observation import NodeId, ObservationId
from tines.core.wire import Place
from tines.robot.arrivals import Arrivals
from tines.robot.logs import Logs
from tines.robot.store import RobotStore

MOST_BOOKMARKS = 1024
_SHARED = "shared"
_BOOKMARK = "bookmark/"
_WITH_GAPS = 1 << 31  # Set in the log's number, which is below it, for a place that is not whole.


class _Forgetting:
    """One of the store's `caches`. It removes the bookmarks, and again if a rollback brings them back."""

    def __init__(self, store: RobotStore) -> None:
        self._store = store
        self._flushes_before: int | None = None
        self.is_undone = False

    def begin(self) -> None:
        self._flushes_before, self.is_undone = self._store.good_flushes, True
        self.write_back()

    def write_back(self) -> None:
        if self.is_undone:
            for key in self._store.note_keys(_BOOKMARK):
                self._store.set_note(key, None)
            self.is_undone = False

    def forget(self) -> None:
        self.is_undone = self._flushes_before == self._store.good_flushes


class Bookmarks:
    """It is the node's `Log`."""

    def __init__(self, store: RobotStore, arrivals: Arrivals, logs: Logs) -> None:
        self._store = store
        self._arrivals = arrivals
        self._logs = logs
        shared = store.note(_SHARED)
        self.shared_through: int = (shared and arrivals.serial_at(Place(*shared))) or 0
        """The fact serial up to which another robot is known to have flushed what this one holds."""
        self.written_through = store.last_fact_serial  # Finding the last own fact could take a scan.
        self.times_forgotten = 0
        self._forgetting = _Forgetting(store)
        store.caches.append(self._forgetting)
        self._revised: int | None = None
        if store.note("seq") is None:  # A salvage by 1.0 leaves the bookmarks, but maybe not their facts.
            store.set_note(_SHARED, None)
            self.forget()

    def forget(self) -> None:
        """This robot now wants facts that it once turned down, so peers must offer them again."""
        self.times_forgotten += 1
        self._forgetting.begin()

    def save(self) -> None:
        """For a checkpoint. If it is lost, some facts count as unshared until a peer is asked again."""
        self._logs.save()  # In case the disk was full at the start.
        if self.shared_through:
            self._store.set_note(_SHARED, [self._arrivals.log, self.shared_through])

    @property
    def last_serial(self) -> int:
        return self._store.last_fact_serial

    @property
    def flushed_serial(self) -> int:
        return self._store.flushed_fact_serial

    def ids_after(self, serial: int, limit: int) -> list[tuple[int, ObservationId]]:
        return self._store.fact_ids_after(serial, limit)

    def serial_of(self, id: ObservationId) -> int | None:
        return self._store.fact_serial(id)

    def place_of(self, reach: Reach) -> Place:
        return Place(self._logs.offer(reach.serial) | (0 if reach.is_whole else _WITH_GAPS), reach.serial)

    def reach_of(self, place: Place) -> Reach | None:
        serial = self._logs.serial_at(Place(place.log & ~_WITH_GAPS, place.serial))
        return None if serial is None else Reach(serial, not place.log & _WITH_GAPS)

    def note_written(self) -> None:
        self.written_through = self.last_serial

    def note_revised(self, serial: int) -> None:
        self._revised = min(serial, self._revised or serial)
        self._logs.revise(serial)

    def take_revised(self) -> int | None:
        serial, self._revised = self._revised, None
        return serial

    def note_failed_flush(self) -> None:
        self.written_through = min(self.written_through, self.last_serial)

    def note_shared(self, serial: int) -> None:
        self.shared_through = max(self.shared_through, min(serial, self.flushed_serial))

    def bookmark(self, peer: NodeId) -> Place | None:
        note = self._store.note(_BOOKMARK + peer.hex())
        return Place(*note[:2]) if note and not self._forgetting.is_undone else None

    def set_bookmark(self, peer: NodeId, place: Place) -> bool:
        store = self._store
        self._forgetting.write_back()
        if (old := self.bookmark(peer)) is None:
            if len(keys := store.note_keys(_BOOKMARK)) >= MOST_BOOKMARKS:
                store.set_note(min(keys, key=lambda key: store.note(key)[2]), None)
        elif old.log == place.log and old.serial >= place.serial:
            return False
        store.set_note(_BOOKMARK + peer.hex(), [*place, store.clock_ms])
        return True
