"""The blocks that come from one peer: which to ask for, how many at once, and putting them together.

The window grows by a block for each that comes within half a second and two round trips, and shrinks by one
for each that does not. So a slow peer is never owed much that a quicker one could have brought.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from heapq import heappop, heappush

from tines.core.dock import Line
from tines.core.files import tree
from tines.core.files.runs import first_from, lowest, mask_in, mask_of
from tines.core.files.wire import Holds, Lacks, Piece, Want, Waybill, in_frames
from tines.core.observation import ObservationId
from tines.core.store import StoreError
from tines.core.wire import Frame
from tines.robot.files.blob import Blob
from tines.robot.files.shared import Shared

_LEAST_WINDOW, _FIRST_WINDOW, _MOST_WINDOW = 4, 8, 512
_AHEAD_MS = 500
_OVERDUE_MS = 3000  # Then another peer may be asked for the same block.
_RETRY_MS = 1000
_DISK_RETRY_MS = 10_000
_FALSE_BLOCKS = 3  # From one peer for one file, before it is asked for no more.


@dataclass(slots=True)
class _Asked:
    at: int
    missing: int
    pieces: dict[int, bytes] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class _Source:
    """One file that the peer offers. It lasts as long as the offer, even if this robot drops the file."""

    waybill: Waybill
    manifests: set[ObservationId] = field(default_factory=set)
    taken: set[ObservationId] = field(default_factory=set)
    """Those of `manifests` for whose sake blocks are wanted."""
    listed: int = 0
    start: int | None = None
    asked: dict[int, _Asked] = field(default_factory=dict)
    false_blocks: int = 0
    is_queued: bool = False


class Fetching:
    """`everyone` gives those of all lines, this one included."""

    def __init__(self, shared: Shared, line: Line, everyone: Callable[[], Iterable["Fetching"]]) -> None:
        self._shared, self._shelf, self._line, self._everyone = shared, shared.shelf, line, everyone
        self._sources: dict[tree.FileId, _Source] = {}
        self._queue: list[tuple[bool, bool, int, tree.FileId]] = []  # A heap, in which some have gone.
        self._stalled: set[tree.FileId] = set()
        self._words: deque[Frame] = deque()
        self._window, self._asked, self._ever_asked = _FIRST_WINDOW, 0, 0
        self.is_paused = False
        """Since a block could not be written."""
        self.due_at: int | None = None

    @property
    def has_words(self) -> bool:
        return bool(self._words) or self._is_time_to_ask()

    def start_of(self, file: tree.FileId) -> int:
        return (source.start or 0) if (source := self._sources.get(file)) else 0

    def allow(self, waybill: Waybill, is_allowed: bool) -> None:
        """Whether blocks are wanted for the sake of this manifest."""
        source = self._sources.get(waybill.file)
        if is_allowed:
            source = source or self._sources.setdefault(waybill.file, _Source(waybill))
            source.manifests.add(waybill.id)
            source.taken.add(waybill.id)
            self._enqueue(source)
        elif source:
            source.taken.discard(waybill.id)

    def forget(self, waybill: Waybill) -> None:
        """It has been withdrawn."""
        if source := self._sources.get(waybill.file):
            source.manifests.discard(waybill.id)
            source.taken.discard(waybill.id)
            if not source.manifests:
                self._asked -= len(self._sources.pop(waybill.file).asked)

    def hear_holds(self, holds: Holds) -> None:
        if source := self._sources.get(holds.file):
            source.listed |= mask_in(holds.runs)
            source.start = holds.start if source.start is None else source.start
            self._enqueue(source)

    def hear_lacks(self, lacks: Lacks) -> None:
        if source := self._sources.get(lacks.file):
            source.listed &= ~(lacking := mask_in(lacks.runs))
            for number in [number for number in source.asked if lacking >> number & 1]:
                self._settle(source, number)
            self._put_what_waits(source)

    def hear_piece(self, piece: Piece) -> None:
        source = self._sources.get(piece.file)
        asked = source and source.asked.get(piece.block)
        if source and asked and asked.missing > 0 and piece.offset not in asked.pieces:
            asked.pieces[piece.offset] = piece.data
            asked.missing -= len(piece.data)
            if asked.missing <= 0:
                self._follow_pace(self._shared.now() - asked.at)
                self._put(source, piece.block)
                if not tree.is_data(piece.block):
                    self._put_what_waits(source)

    def step(self) -> None:
        if self.due_at is not None and self._shared.now() >= self.due_at:
            self.due_at, self.is_paused, stalled, self._stalled = None, False, self._stalled, set()
            for source in filter(None, map(self._sources.get, sorted(stalled))):
                self._enqueue(source)

    def next_frame(self) -> Frame | None:
        if not self._words and self._is_time_to_ask():
            while self._queue and self._asked < self._window:
                self._ask_first()
        return self._words.popleft() if self._words else None

    def _is_time_to_ask(self) -> bool:
        return bool(self._queue) and 4 * self._asked <= 3 * self._window and not self.is_paused

    def _enqueue(self, source: _Source) -> None:
        """A small file overtakes a large one, but not for ever: its place is where it would end."""
        blob = None if source.is_queued else self._shelf.blobs.get(source.waybill.file)
        if blob and source.taken and source.listed & ~blob.held:
            source.is_queued, waybill = True, source.waybill
            end = self._ever_asked + tree.block_count(blob.size) - blob.held.bit_count()
            heappush(self._queue, (not waybill.is_urgent, waybill.to != self._shared.room.me, end, blob.file))

    def _ask_first(self) -> None:
        file = self._queue[0][-1]
        source, blob = self._sources.get(file), self._shelf.blobs.get(file)
        is_wanted = source and source.taken and source.false_blocks < _FALSE_BLOCKS
        if source and blob and is_wanted and (blocks := self._choose(source, blob)):
            self._words += (Want(self._shared.me, file, runs) for runs in in_frames(blocks, self._line.mtu))
            return
        heappop(self._queue)
        if source:
            source.is_queued = False

    def _choose(self, source: _Source, blob: Blob) -> int:
        """It notes them as asked for."""
        now, asked, chosen = self._shared.now(), source.asked, 0
        useful = source.listed & blob.all & ~blob.held & ~sum(1 << number for number in asked)
        free = useful and self._unclaimed(useful, blob.file, now)
        while free and self._asked < self._window:
            # Its parents come from the same peer, so that it never waits for another.
            lineage = tree.lineage(first_from(free, source.start or 0))
            numbers = [number for number in lineage if number not in asked and not blob.has(number)]
            blocks = sum(1 << number for number in numbers)
            if unlisted := blocks & ~source.listed:  # The peer has lost it, or its Holds is still to come.
                free &= ~mask_of(tree.family(lowest(unlisted), blob.size))
                continue
            asked |= {number: _Asked(now, tree.length_of(number, blob.size)) for number in numbers}
            free, chosen = free & ~blocks, chosen | blocks
            self._asked, self._ever_asked = self._asked + len(numbers), self._ever_asked + len(numbers)
        return chosen

    def _unclaimed(self, useful: int, file: tree.FileId, now: int) -> int:
        """Those that no other peer was asked for; or if there are none, those that it is slow to bring."""
        claimed = fresh = 0
        for other in self._everyone():
            if other is not self and (source := other._sources.get(file)):
                overdue_ms = _OVERDUE_MS + 2 * self._line.path.round_trip_ms
                for number, asked in source.asked.items():
                    claimed |= 1 << number
                    fresh |= (now - asked.at < overdue_ms) << number
        if useful & claimed:
            self._stalled.add(file)
            self.due_at = self.due_at or now + _RETRY_MS
        return useful & ~claimed or useful & ~fresh

    def _follow_pace(self, took_ms: int) -> None:
        if took_ms > _AHEAD_MS + 2 * self._line.path.round_trip_ms:
            self._window = max(_LEAST_WINDOW, self._window - 1)
        elif 2 * self._asked >= self._window:
            self._window = min(_MOST_WINDOW, self._window + 1)

    def _put(self, source: _Source, number: int) -> None:
        """It has come whole. It waits if its parent is still on its way."""
        blob, pieces = self._shelf.blobs.get(source.waybill.file), source.asked[number].pieces
        if blob and not blob.has(number):
            if blob.can_prove(number):
                self._store(source, blob, number, b"".join(pieces[offset] for offset in sorted(pieces)))
            elif tree.parent_of(number)[0] in source.asked:
                return
        self._settle(source, number)

    def _store(self, source: _Source, blob: Blob, number: int, block: bytes) -> None:
        try:
            if not self._shelf.put(blob, number, block):
                source.false_blocks += 1
                self._shared.fates.manifests.distrust(self._line.contact, "forged")
        except StoreError as error:
            self._shared.warn(error)
            self.is_paused, self.due_at = True, self._shared.now() + _DISK_RETRY_MS
            self._window = _LEAST_WINDOW

    def _put_what_waits(self, source: _Source) -> None:
        for number in sorted(number for number, asked in source.asked.items() if asked.missing <= 0):
            self._put(source, number)

    def _settle(self, source: _Source, number: int) -> None:
        del source.asked[number]
        self._asked -= 1
        self._enqueue(source)
