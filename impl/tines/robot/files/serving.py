"""The blocks that go to one peer: listing them, and sending those that it asks for."""

from collections import deque
from dataclasses import dataclass, field

from tines.core.dock import Line
from tines.core.files.runs import lowest, mask_in
from tines.core.files.tree import FileId
from tines.core.files.wire import PIECE_HEAD, Holds, Lacks, Piece, Want, Waybill, in_frames
from tines.core.observation import ObservationId
from tines.core.store import StoreError
from tines.core.wire import Frame
from tines.robot.files.shared import Shared

_RELIST_MS = 1000
_MOST_WANTS = 1024  # An honest peer asks for fewer blocks than this at once.


@dataclass(slots=True)
class _Served:
    manifests: set[ObservationId] = field(default_factory=set)
    """Those of this file that the peer is taking, and may."""
    listed: int = 0
    """What the peer takes this robot to have."""


class Serving:
    def __init__(self, shared: Shared, line: Line) -> None:
        self._shared, self._blobs, self._line = shared, shared.shelf.blobs, line
        self._served: dict[FileId, _Served] = {}
        self._to_list: dict[FileId, None] = {}
        self._wanted: dict[FileId, deque[int]] = {}  # Files take turns, a block at a time.
        self._lacking: dict[FileId, int] = {}
        self._words: deque[Frame] = deque()
        self._pieces: deque[Piece] = deque()
        self._lists_after: int | None = None  # When a frame went that no Holds may overtake.
        self.due_at: int | None = None
        """When to see whether it may list blocks again."""

    def allow(self, waybill: Waybill, is_allowed: bool) -> None:
        """Whether the blocks may go for the sake of this manifest."""
        file, served = waybill.file, self._served.get(waybill.file)
        if is_allowed:
            served = served or self._served.setdefault(file, _Served())
            if waybill.id not in served.manifests:
                served.manifests.add(waybill.id)
                self.note_grown(file)
        elif served:
            served.manifests.discard(waybill.id)
            if not served.manifests:
                del self._served[file]

    def is_sending(self, file: FileId) -> bool:
        return file in self._wanted

    def note_grown(self, file: FileId) -> None:
        if file in self._served:
            self._to_list[file] = None

    def hear(self, want: Want) -> None:
        if want.file in self._served and len(self._wanted.get(want.file, ())) < _MOST_WANTS:
            self._wanted.setdefault(want.file, deque()).append(mask_in(want.runs))
        elif len(self._lacking) < _MOST_WANTS:
            self._lack(want.file, mask_in(want.runs))

    def list_after(self, sent_at: int) -> None:
        """No Holds goes until all that was sent by then has arrived."""
        self._lists_after = max(sent_at, self._lists_after or 0)
        self.due_at = self._shared.now() + _RELIST_MS

    def step(self) -> None:
        if self._lists_after is None or self._line.has_confirmed(self._lists_after):
            self._lists_after = self.due_at = None
        else:
            self.due_at = self._shared.now() + _RELIST_MS

    def next_word(self) -> Frame | None:
        me, mtu = self._shared.me, self._line.mtu
        if self._lacking and not self._words:
            file, blocks = self._lacking.popitem()
            self._words += (Lacks(me, file, runs) for runs in in_frames(blocks, mtu))
        while self._to_list and not self._words and self._lists_after is None:
            del self._to_list[file := next(iter(self._to_list))]
            if (served := self._served.get(file)) and (blob := self._blobs.get(file)):
                news, served.listed = blob.held & ~served.listed, served.listed | blob.held
                self._words += (Holds(me, file, blob.start, runs) for runs in in_frames(news, mtu))
        if self._words and isinstance(self._words[0], Lacks):
            self.list_after(self._shared.now())  # Or the peer would go by the older word.
        return self._words.popleft() if self._words else None

    def next_piece(self) -> Frame | None:
        """If it finds that it lacks them all, that word instead."""
        while self._wanted and not self._pieces:
            self._read_next()
        return self._pieces.popleft() if self._pieces else self.next_word()

    def _read_next(self) -> None:
        wants = self._wanted.pop(file := next(iter(self._wanted)))
        wanted = wants.popleft()
        blob = self._blobs.get(file) if file in self._served else None
        held = wanted & blob.held if blob else 0
        lacking = wanted & ~held
        if blob and held:
            number = lowest(held)
            if rest := held ^ 1 << number:
                wants.appendleft(rest)
            try:
                self._cut(file, number, self._shared.shelf.read(blob, number))
            except StoreError as error:
                self._shared.warn(error)
                lacking |= 1 << number
        if wants:
            self._wanted[file] = wants
        if lacking:
            self._lack(file, lacking)

    def _lack(self, file: FileId, blocks: int) -> None:
        self._lacking[file] = self._lacking.get(file, 0) | blocks
        if served := self._served.get(file):
            served.listed &= ~blocks
            self.note_grown(file)

    def _cut(self, file: FileId, number: int, block: bytes) -> None:
        me, room = self._shared.me, self._line.mtu - PIECE_HEAD
        self._pieces += (
            Piece(me, file, number, at, block[at : at + room]) for at in range(0, len(block), room)
        )
