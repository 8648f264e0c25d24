"""Frames cut to fit packets, and joined again. Each is handed over once, as soon as it is whole."""

from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from tines.core.consts import MAX_FRAME
from tines.links.flow.bundle import FRAME_NUMBERS, HELD_UNIT_MS, MOST_HELD, Piece

WINDOW = 16_384
"""How far a frame's number may be ahead of the oldest that has not arrived."""

_LEAST_CUT = 32  # A shorter piece is not worth its head.


@dataclass(slots=True)
class _Unconfirmed:
    taken_at: int
    bytes_left: int


class Outgoing:
    """Each byte of an unconfirmed frame is either queued here, or in exactly one packet."""

    def __init__(self) -> None:
        self.queued_bytes = 0  # With the pieces' heads.
        self._queue: deque[Piece] = deque()
        self._next = 0
        self._unconfirmed: OrderedDict[int, _Unconfirmed] = OrderedDict()

    @property
    def unconfirmed_since(self) -> int | None:
        """When the oldest frame that has not been acked was added."""
        return next(iter(self._unconfirmed.values())).taken_at if self._unconfirmed else None

    @property
    def has_numbers_left(self) -> bool:
        """Whether another frame would be within the receiver's window."""
        return self._next - next(iter(self._unconfirmed), self._next) < WINDOW

    def add(self, frame: bytes, now: int) -> None:
        """Queue a frame."""
        piece = Piece(self._next, 0, frame, False)
        self._unconfirmed[self._next] = _Unconfirmed(now, len(frame))
        self._next += 1
        self._queue.append(piece)
        self.queued_bytes += piece.head_bytes + len(frame)

    def take(self, room: int, now: int) -> list[Piece]:
        """The next pieces, to fill so many bytes. Each says how long its frame has been held."""
        pieces = []
        while self._queue:
            frame, offset, data, has_more, _ = queued = self._queue[0]
            held = min((now - self._unconfirmed[frame].taken_at) // HELD_UNIT_MS, MOST_HELD)
            piece = queued if held == queued.held else Piece(frame, offset, data, has_more, held)
            room -= piece.head_bytes
            if room < min(len(data), _LEAST_CUT):
                break
            self._queue.popleft()
            self.queued_bytes -= queued.head_bytes + len(data)
            if len(data) > room:
                self._put_first(Piece(frame, offset + room, data[room:], has_more))
                piece = Piece(frame, offset, data[:room], True, held)
            pieces.append(piece)
            room -= len(piece.data)
        return pieces

    def put_back(self, pieces: Sequence[Piece]) -> None:
        """These go next."""
        for piece in reversed(pieces):
            self._put_first(piece)

    def confirm(self, pieces: Sequence[Piece]) -> None:
        """These have arrived."""
        for piece in pieces:
            frame = self._unconfirmed[piece.frame]
            frame.bytes_left -= len(piece.data)
            if frame.bytes_left == 0:
                del self._unconfirmed[piece.frame]

    def _put_first(self, piece: Piece) -> None:
        self._queue.appendleft(piece)
        self.queued_bytes += piece.head_bytes + len(piece.data)


@dataclass(slots=True)
class _Partial:
    data: bytearray = field(default_factory=lambda: bytearray(MAX_FRAME))
    filled: int = 0  # A bit for each byte, as a resend may be cut in other places.
    length: int | None = None


class Incoming:
    """The frames that have come, and the parts of those that have not."""

    def __init__(self) -> None:
        self._floor = 0  # Every frame below this has been handed over,
        self._done: set[int] = set()  # and so have these.
        self._partials: dict[int, _Partial] = {}

    def add(self, piece: Piece) -> bytes | None:
        """The frame that this piece completes, if any."""
        number = self._floor + (piece.frame - self._floor) % FRAME_NUMBERS
        if number >= self._floor + WINDOW or number in self._done:
            return None
        frame = self._join(number, piece) if piece.offset or piece.has_more else piece.data
        if frame is not None:
            self._partials.pop(number, None)
            self._done.add(number)
            while self._floor in self._done:
                self._done.remove(self._floor)
                self._floor += 1
        return frame

    def _join(self, number: int, piece: Piece) -> bytes | None:
        partial = self._partials.get(number) or self._partials.setdefault(number, _Partial())
        end = piece.offset + len(piece.data)
        partial.data[piece.offset : end] = piece.data
        partial.filled |= (1 << end) - (1 << piece.offset)
        if not piece.has_more:
            partial.length = end
        if partial.length is None or partial.filled != (1 << partial.length) - 1:
            return None
        return bytes(partial.data[: partial.length])
