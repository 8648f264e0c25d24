"""A model of what the sealed link makes of a line between two robots that both measure it.

It takes frames while the line has little queued, and those of one step share packets. A lost packet goes
again when its ack would have come. So each frame arrives once, unless the contact ends first. The model knows
the line's rate and delay from the start, and its acks are never lost and take no airtime.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, inf

from ..core.transport import Busy, MeasuredPath
from .agenda import WORLD
from .line import Line, Medium

LONGEST_ROUND_TRIP_MS = 30_000
"""The sealed link makes no contact beyond this."""

_QUEUE_MS = 20
_FEW = 16
_QUICK_TRIES = 4  # After each so many losses of one packet, the wait doubles.
_MOST_BACKOFF_MS = 2000


@dataclass(slots=True)
class _Packet:
    frames: list[bytes]
    size: int
    taken_at: int
    sent_at: int = 0
    losses: int = 0
    confirmed_at: int | None = None


class SimulatedPath(MeasuredPath):
    """`deliver` hands frames to the other end, and `wake` asks this end for a poll. `clock` is this end's."""

    round_trip_ms: int = 0

    def __init__(
        self,
        medium: Medium,
        line: Line,
        back: Line,
        deliver: Callable[[list[bytes], int], None],
        wake: Callable[[], None],
        clock: Callable[[], int],
    ) -> None:
        self._medium = medium
        self._agenda = medium.agenda
        self._line = line
        self._back = back
        self._deliver = deliver
        self._wake = wake
        self._clock = clock
        self.round_trip_ms = line.delay_ms + back.delay_ms + medium.settings.jitter_ms
        self._filling: _Packet | None = None
        self._unconfirmed: list[_Packet] = []
        self._room_at = -inf  # It counts the packet that is being filled.
        self._is_awaiting_room = False
        self._is_sending = self._is_delivering = True
        self.last_arrival = 0

    @property
    def has_room(self) -> bool:
        return self._room_at <= self._agenda.now

    @property
    def window_bytes(self) -> int:
        return max(2 * self._line.rate * self.round_trip_ms // 1000, 2 * self._medium.settings.mtu)

    @property
    def unconfirmed_since(self) -> int | None:
        self._forget_confirmed()
        if not self._unconfirmed:
            return None
        return self._clock() - (self._agenda.now - self._unconfirmed[0].taken_at)

    def send(self, frame: bytes) -> None:
        now, packet = self._agenda.now, self._filling
        if self._room_at > now:
            raise Busy
        if packet and packet.size + len(frame) <= self._medium.settings.mtu:
            packet.frames.append(frame)
            packet.size += len(frame)
        else:
            if packet:
                self._transmit(packet)
            if len(self._unconfirmed) > _FEW:
                self._forget_confirmed()
            self._filling = packet = _Packet([frame], len(frame), now)
            self._unconfirmed.append(packet)
        self._room_at = self._line.free_after(packet.size) - _QUEUE_MS

    def flush(self) -> None:
        """Send the packet that is being filled."""
        if packet := self._filling:
            self._filling = None
            self._transmit(packet)

    def stop_sending(self) -> None:
        """The lines have gone. What is in flight still arrives, by `last_arrival`."""
        self._is_sending, self._room_at = False, inf

    def end(self) -> None:
        self.stop_sending()
        self._is_delivering = False

    def _transmit(self, packet: _Packet) -> None:
        if not self._is_sending:
            return
        line, agenda = self._line, self._agenda
        packet.sent_at = agenda.now
        gets_through, arrives = line.transmit(packet.frames, packet.size), line.arrival()
        if gets_through:
            if arrives > self.last_arrival:
                self.last_arrival = arrives
            agenda.add(arrives, WORLD, self._land, packet)
        else:
            backoff_ms = min(
                self.round_trip_ms * (2 ** (packet.losses // _QUICK_TRIES) - 1), _MOST_BACKOFF_MS
            )
            packet.losses += 1
            agenda.add(arrives + self._back.delay_ms + backoff_ms + 1, WORLD, self._transmit, packet)
        self._room_at = line.free_at - _QUEUE_MS
        if self._room_at > agenda.now and not self._is_awaiting_room:
            self._await_room()

    def _await_room(self) -> None:
        room_at = ceil(self._line.free_at) - _QUEUE_MS
        self._is_awaiting_room = room_at > self._agenda.now
        if self._is_awaiting_room:
            self._agenda.add(room_at, WORLD, self._await_room)
        elif self._is_sending:
            self._wake()

    def _land(self, packet: _Packet) -> None:
        if self._is_delivering:
            now, back = self._agenda.now, self._back
            packet.confirmed_at = (ceil(back.free_at) if back.free_at > now else now) + back.delay_ms
            self.round_trip_ms = (self.round_trip_ms + packet.confirmed_at - packet.sent_at + 1) // 2
            self._deliver(packet.frames, packet.sent_at - packet.taken_at)

    def _forget_confirmed(self) -> None:
        packets = self._unconfirmed
        while packets and (at := packets[0].confirmed_at) is not None and at <= self._agenda.now:
            del packets[0]
