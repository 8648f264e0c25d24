"""What a robot remembers of the facts that it dropped, so that no peer brings them back.

While a topic is held, a note gives the *floor* of each series that was cut: the seq at or below which nothing
is admitted. It lapses when the limit that caused it is loosened. A topic that goes whole leaves a *grave*
instead, which also keeps out whatever had lost to its winner. Only the latest graves are kept, and an older
one raises the floor of its whole run. Those of deletes are kept apart, so that no flood of values pushes them
out, and in the end they raise the floors of the runs that they deleted from too.

After a failed flush this may be ahead of the store. It then turns away only facts that are still held.
"""

from collections import deque
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

from tines.core.belief import epoch_of, newest_first
from tines.core.observation import NodeId, Observation
from tines.robot.host import NodeHost
from tines.robot.protocol import RESERVED
from tines.robot.retention.limits import Cause, Limits
from tines.robot.retention.survey import IsVital, current
from tines.robot.store import RobotStore

MOST_GRAVES = 4096
_GRAVES_PER_NOTE = 64
_MOST_RUNS = 1024
_RUNS_PER_TOPIC = 16
_RUNS = "retention/runs"
_GRAVES = "retention/graves/", "retention/deletes/"  # By `is_tombstone`.
_SERIES = "floor/"

K = TypeVar("K")
V = TypeVar("V")


class _RunFloors(NamedTuple):
    series: int = -1
    """The highest floor of any of its series, above which there is no need to look for one."""
    values: int = -1
    tombstones: int = -1


class _Grave(NamedTuple):
    topic: bytes
    observer: NodeId
    seq: int
    is_tombstone: bool
    stamp: int | None
    born: int
    floors: dict[str, int]
    """Of the topic's series, the winner's among them."""
    dug_stamp: int
    dug_at: int

    @classmethod
    def from_note(cls, note: Any) -> "_Grave":
        return cls(bytes.fromhex(note[0]), bytes.fromhex(note[1]), *note[2:])

    def to_note(self) -> list[Any]:
        return [self.topic.hex(), self.observer.hex(), *self[2:]]


class Floors:
    """`limits` gives those in force. Changes are notes, which `save` completes for the next flush."""

    def __init__(
        self,
        store: RobotStore,
        host: NodeHost,
        limits: Callable[[], Limits],
        fleet_time: Callable[[], int],
        is_vital: IsVital,
        now: Callable[[], int],
    ) -> None:
        self._store = store
        self._host = host
        self._fleet_time = fleet_time
        self._limits = limits
        self._is_vital = is_vital
        self._now = now
        self._runs = {
            (bytes.fromhex(observer), epoch): _RunFloors(*floors)
            for observer, epoch, *floors in store.note(_RUNS) or ()
        }
        self._pages = [
            deque((key, list(map(_Grave.from_note, store.note(key)))) for key in store.note_keys(prefix))
            for prefix in _GRAVES
        ]
        graves = (grave for pages in self._pages for _, page in pages for grave in page)
        self._graves = {grave.topic: grave for grave in sorted(graves, key=lambda grave: grave.dug_at)}
        self._unsaved_pages: dict[str, list[_Grave]] = {}
        self._runs_have_changed = False
        self._arm()

    def turns_away(self, fact: Observation) -> bool:
        """Whether this fact, or a later one that makes it worthless, was dropped here."""
        if fact.topic.startswith(RESERVED) and self._is_vital(fact.topic, fact.observer, fact.seq):
            return False
        if (grave := self._graves.get(fact.topic)) and self._is_buried(fact, grave):
            return True
        run = self._runs.get(self._run(fact.observer, fact.seq))
        if run is None:
            return False
        if fact.seq <= run.series and fact.seq <= self._floor(fact.topic, fact.observer, fact.seq):
            return True
        if fact.seq > (run.tombstones if fact.is_tombstone else run.values) or fact.topic.startswith(
            RESERVED
        ):
            return False
        # To turn away what beats the value that is shown here would leave that showing.
        rival = current(self._store, fact.topic, self._now())
        return rival is None or next(newest_first((rival, fact))) is rival

    def raise_floor(self, topic: bytes, observer: NodeId, seq: int, cause: Cause) -> None:
        """A series has been cut up to here."""
        if seq > self._floor(topic, observer, seq):
            floors = dict(self._store.note(_SERIES + topic.hex()) or {})
            _put_last(floors, self._tag(observer, seq), [seq, cause.kind, cause.amount], _RUNS_PER_TOPIC)
            self._store.set_note(_SERIES + topic.hex(), floors)
        self._raise_run(observer, seq, _RunFloors(series=seq))

    def bury(self, winner: Observation, born: int) -> None:
        """A topic has gone whole."""
        key = _SERIES + winner.topic.hex()
        floors = {tag: floor[0] for tag, floor in (self._store.note(key) or {}).items()}
        if floors:
            self._store.set_note(key, None)
        if earlier := self._graves.get(winner.topic):
            floors = earlier.floors | floors
        _put_last(floors, self._tag(winner.observer, winner.seq), winner.seq, _RUNS_PER_TOPIC)
        pages = self._pages[winner.is_tombstone]
        if not pages or len(pages[-1][1]) == _GRAVES_PER_NOTE:
            self._turn_page(pages, _GRAVES[winner.is_tombstone])
        who, dug = (winner.observer, winner.seq), (self._fleet_time(), self._store.time_at(self._now()))
        grave = _Grave(winner.topic, *who, winner.is_tombstone, winner.stamp, born, floors, *dug)
        key, page = pages[-1]
        page.append(grave)
        self._graves[winner.topic], self._unsaved_pages[key] = grave, page
        self._arm()

    def forget_graves(self) -> None:
        """There is room for more topics now. Those that were deleted stay so."""
        self.save()
        for key in self._store.note_keys(_GRAVES[False]):
            self._store.set_note(key, None)
        self._pages[False].clear()
        self._graves = {grave.topic: grave for _, page in self._pages[True] for grave in page}
        self._runs = {key: _RunFloors(run.series) for key, run in self._runs.items()}
        self._runs_have_changed = bool(self._runs)
        self.save()

    def lift(self, topic: bytes) -> None:
        """A fact on it has been set aside. What was cut may have lost only to that."""
        if self._runs:
            self._store.set_note(_SERIES + topic.hex(), None)

    def pardon(self, observers: Collection[NodeId]) -> None:
        """Their facts have been set aside, so their graves and floors must keep nothing out."""
        for key, page in (page for pages in self._pages for page in pages):
            page[:] = (grave for grave in page if grave.observer not in observers)
            self._unsaved_pages[key] = page
        self._graves = {topic: one for topic, one in self._graves.items() if one.observer not in observers}
        self._runs = {key: run for key, run in self._runs.items() if key[0] not in observers}
        self._runs_have_changed = self._store.note(_RUNS) is not None or bool(self._runs)
        self.save()

    def save(self) -> None:
        if self._runs_have_changed:
            runs = [[observer.hex(), epoch, *run] for (observer, epoch), run in self._runs.items()]
            self._store.set_note(_RUNS, runs)
        for key, page in self._unsaved_pages.items():
            self._store.set_note(key, [grave.to_note() for grave in page])
        self._runs_have_changed, self._unsaved_pages = False, {}

    def _is_buried(self, fact: Observation, grave: _Grave) -> bool:
        if fact.seq <= grave.floors.get(self._tag(fact.observer, fact.seq), -1):
            return True
        run, node = self._run(fact.observer, fact.seq), self._host.node
        # A later fact of the winner's run beats it, and one of this robot's run may be a write.
        if run in (self._run(grave.observer, grave.seq), (node.id, epoch_of(node.next_seq))):
            return False
        born = self._store.time_at(self._now()) - fact.age_ms
        if fact.stamp is None or grave.stamp is None:
            return born < grave.born
        # A winner stamped in the future must not keep out what is written after it has gone.
        is_later = fact.stamp > grave.dug_stamp and born >= grave.dug_at
        return not is_later and (fact.stamp, fact.observer, fact.seq) < (
            grave.stamp,
            grave.observer,
            grave.seq,
        )

    def _arm(self) -> None:
        if self._runs or self._graves:
            self._store.turns_away = self.turns_away

    def _floor(self, topic: bytes, observer: NodeId, seq: int) -> int:
        floor = (self._store.note(_SERIES + topic.hex()) or {}).get(self._tag(observer, seq))
        return int(floor[0]) if floor and self._limits().still_has(topic, *floor[1:]) else -1

    def _raise_run(self, observer: NodeId, seq: int, to: _RunFloors) -> None:
        key = self._run(observer, seq)
        _put_last(self._runs, key, _RunFloors(*map(max, self._runs.get(key, to), to)), _MOST_RUNS)
        self._runs_have_changed = True
        self._arm()

    def _turn_page(self, pages: deque[tuple[str, list[_Grave]]], prefix: str) -> None:
        self.save()
        number = int(pages[-1][0].removeprefix(prefix)) + 1 if pages else 0
        pages.append((f"{prefix}{number:012}", []))
        while (len(pages) - 1) * _GRAVES_PER_NOTE > MOST_GRAVES:
            key, page = pages.popleft()
            observers = {self._tag(observer, epoch << 32): observer for observer, epoch in self._runs}
            for grave in page:
                for tag, seq in grave.floors.items():
                    if grave.is_tombstone and tag in observers:
                        self._raise_run(observers[tag], seq, _RunFloors(values=seq))
                floors = _RunFloors(values=grave.seq, tombstones=grave.seq if grave.is_tombstone else -1)
                self._raise_run(grave.observer, grave.seq, floors)
                if self._graves.get(grave.topic) is grave:
                    del self._graves[grave.topic]
            self._store.set_note(key, None)

    def _run(self, observer: NodeId, seq: int) -> tuple[NodeId, int]:
        return observer, epoch_of(self._store.run_of(observer, seq).start)

    def _tag(self, observer: NodeId, seq: int) -> str:
        return f"{observer[:8].hex()}{self._run(observer, seq)[1]:08x}"


def _put_last(bounded: dict[K, V], key: K, value: V, most: int) -> None:
    """The entry that has gone longest without a change makes way."""
    bounded.pop(key, None)
    bounded[key] = value
    while len(bounded) > most:
        del bounded[next(iter(bounded))]
