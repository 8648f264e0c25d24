"""The mail that has come and is not passed. It stays listed though it is closed: more may follow it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from heapq import heapify, heappop, heappush
from typing import Any, NamedTuple

from tines.core.marks import mark_of
from tines.core.observation import NodeId, ObservationId
from tines.robot.inbox.entry import Entry, Page, Rank, Thread
from tines.robot.inbox.ledgers import Listing
from tines.robot.store import RobotStore
from tines.robot.time.withholding import Withholding

_Stream = tuple[bytes, bytes, bytes]  # The sender's mark, the board and the stream.


class Wait(NamedTuple):
    entry: Entry
    stream: bytes
    number: int
    """With `stream`, its predecessor. It is 0 if it only waits for its turn to be passed."""
    ends_at: int
    """On the store's clock, which has not counted time that the robot was only thought to be off."""

    @property
    def awaited_stream(self) -> _Stream:
        return mark_of(self.entry.page.sender), self.entry.page.board, self.stream

    def to_note(self) -> tuple[object, ...]:
        _, page, rank, is_urgent, thread, _ = self.entry
        assert thread is not None
        return page.name, *rank[:2], is_urgent, thread.topic.hex(), self.stream.hex(), *self[2:]

    @classmethod
    def from_note(cls, name: str, note: Any) -> "Wait":
        page_name, stamp, number, is_urgent, topic, stream, awaited, ends_at = note
        page = Page.named(page_name)
        thread = Thread(page.sender, page.board, bytes.fromhex(topic))
        entry = Entry(bytes.fromhex(name), page, Rank(stamp, number, page.stream), is_urgent, thread)
        return cls(entry, bytes.fromhex(stream), awaited, ends_at)


@dataclass(slots=True)
class _Awaited:
    sender: NodeId
    highest: int = 0
    followers: dict[int, list[ObservationId]] = field(default_factory=dict)


class Waiting:
    """Each step costs the logarithm of how many wait, at most."""

    def __init__(self, store: RobotStore, withholding: Withholding) -> None:
        self._store, self._withholding = store, withholding
        self.notes = Listing(store, "waiting/")
        self._awaited: dict[_Stream, _Awaited] = {}
        self._by_thread: dict[Thread | None, list[tuple[Rank, ObservationId]]] = {}  # Each is a heap.
        self._ends: list[tuple[int, ObservationId]] = []  # A heap, in which some have gone.
        self._ends_as_of: int | None = None

    def get(self, id: ObservationId) -> Wait | None:
        return self._waits.get(id) if id.hex() in self.notes else None

    def __iter__(self) -> Iterator[Wait]:
        return iter(self._waits.values())

    def add(self, wait: Wait, now: int) -> None:
        self._waits[wait.entry.id] = wait
        self._index(wait)
        heappush(self._ends, (self.end_of(wait, now), wait.entry.id))
        self.notes.add(wait.entry.id.hex(), wait.to_note())

    def end(self, id: ObservationId, now: int) -> None:
        """Make it overdue, if it still waits."""
        if wait := self.get(id):
            self._waits[id] = wait = wait._replace(ends_at=self._store.time_at(now))
            heappush(self._ends, (self.end_of(wait, now), id))
            self.notes.discard(id.hex())
            self.notes.add(id.hex(), wait.to_note())

    def has_crowd_before(self, entry: Entry, most: int) -> bool:
        """Whether more than so many of its thread wait, the first of which is earlier."""
        heap = self._by_thread.get(entry.thread, []) if self._waits else []
        return len(heap) > most and heap[0] < (entry.rank, entry.id)

    def followers(self, page: Page, number: int) -> list[Entry]:
        waits, awaited = self._waits, self._awaited.get((mark_of(page.sender), page.board, page.stream))
        entries = (waits[id].entry for id in awaited.followers.get(number, ())) if awaited else ()
        return [entry for entry in entries if entry.page.sender == page.sender]

    def sender_held_up(self, sender_mark: bytes, stream: bytes, number: int) -> NodeId | None:
        """Whose mail for this robot may wait for that message. The one that it names may name a lower."""
        awaited = self._awaited.get((sender_mark, b"", stream)) if self._waits else None
        return awaited.sender if awaited and number <= awaited.highest else None

    def take_through(self, last: Entry) -> Iterator[Entry]:
        """Take out its thread's earlier ones, in order, and itself if it is here."""
        waits, heap = self._waits, self._by_thread.get(last.thread, [])
        while heap and heap[0] <= (last.rank, last.id):
            wait = waits.pop(id := heappop(heap)[1])
            if not heap:
                del self._by_thread[last.thread]
            followers = self._awaited[wait.awaited_stream].followers
            followers[wait.number].remove(id)
            if not followers[wait.number]:
                del followers[wait.number]
            if not followers:
                del self._awaited[wait.awaited_stream]
            self.notes.discard(id.hex())
            yield wait.entry

    def first_to_end(self, now: int) -> tuple[int, Entry] | None:
        """With when, on the machine's clock."""
        if not (waits := self._waits):
            self._ends.clear()
            return None
        if self._ends_as_of != self._withholding.reviews or len(self._ends) > 2 * len(waits):
            self._ends = [(self.end_of(wait, now), id) for id, wait in waits.items()]
            self._ends_as_of = self._withholding.reviews
            heapify(self._ends)
        while self._ends[0][1] not in waits:
            heappop(self._ends)
        at, id = self._ends[0]
        return at, waits[id].entry

    def end_of(self, wait: Wait, now: int) -> int:
        """On the machine's clock. The time that the robot was off counts, as it does towards expiry."""
        record = self._store.mail_record(wait.entry.id, now) if self._store.downtime else None
        missed_ms = self._withholding.missed_ms(record) if record else 0
        return wait.ends_at - self._store.time_at(0) - missed_ms

    @cached_property
    def _waits(self) -> dict[ObservationId, Wait]:
        waits = [Wait.from_note(name, self.notes.get(name)) for name in self.notes]
        for wait in waits:
            self._index(wait)
        return {wait.entry.id: wait for wait in waits}

    def _index(self, wait: Wait) -> None:
        entry = wait.entry
        awaited = self._awaited.setdefault(wait.awaited_stream, _Awaited(entry.page.sender))
        awaited.highest = max(awaited.highest, wait.number)
        awaited.followers.setdefault(wait.number, []).append(entry.id)
        heappush(self._by_thread.setdefault(entry.thread, []), (entry.rank, entry.id))
