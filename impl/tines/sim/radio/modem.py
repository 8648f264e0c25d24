"""What all modems share: a serial line each way, a buffer of a fixed size, and a half-duplex radio.

Each byte that the host writes is given the time at which it will have crossed the line. A kind of modem
says in `_act` what it does with those that have, and when it must next look.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from functools import partial
from math import inf

from tines.sim.radio.ether import Ether, Packet

LINE_BITS = 10  # A start bit, eight of data and a stop bit.
BATCH_MS = 16  # A USB serial adapter hands the host what it has this often.


class Modem(ABC):
    def __init__(
        self, ether: Ether, name: str, hear: Callable[[bytes], None], rate: int, baud: int, room: int
    ) -> None:
        self.ether, self.name, self._hear, self._room = ether, name, hear, room
        self._air_byte_ms, self._line_byte_ms = 8000 / rate, 1000 * LINE_BITS / baud
        self.longest_flight_ms = 0.0
        """Of any byte that it has received, from one host to the other. It is an upper bound."""
        self._line: deque[tuple[float, int]] = deque()
        self._buffer = bytearray()
        self._sending: Packet | None = None
        self._in_free_at = self._out_free_at = self._written_at = self._on_since = ether.now
        self._wake_at = inf
        ether.receivers[name] = self._receive

    def write(self, data: bytes) -> None:
        """Bytes from the host, at the ether's present time."""
        if self._on_since == inf or not data:
            return
        now = self.ether.now
        if not self._line and not self._has_work():
            self._written_at = now
        start = max(now, self._in_free_at)
        self._line.extend((start + place * self._line_byte_ms, byte) for place, byte in enumerate(data, 1))
        self._in_free_at = self._line[-1][0]
        self._wake_by(now)

    def switch_off(self) -> None:
        """It loses all that it holds, and what it was sending."""
        self._on_since = inf
        self._line.clear()
        self._forget()
        self._in_free_at = self._out_free_at = self.ether.now
        if self._sending and self._sending.end > self.ether.now:
            self._sending.is_cut_short = True

    def switch_on(self) -> None:
        self._on_since = min(self._on_since, self.ether.now)

    @abstractmethod
    def _act(self) -> float:
        """Send if it is time to. Returns when to be called again. It is not called while sending."""

    def _has_work(self) -> bool:
        return bool(self._buffer)

    def _forget(self) -> None:
        self._buffer.clear()

    def _take(self, at: float, byte: int) -> None:
        if len(self._buffer) < self._room:
            self._buffer.append(byte)
        else:
            self.ether.counts[self.name].refused_bytes += 1

    def _for_host(self, data: bytes) -> bytes:
        return data

    def _take_in(self) -> None:
        while self._line and self._line[0][0] <= self.ether.now:
            self._take(*self._line.popleft())

    def _send(self, data: bytes, lasts_ms: float) -> float:
        last, now = self._sending, self.ether.now
        keyed_at = last.keyed_at if last and last.end == now else now
        self._sending = self.ether.send(self.name, data, lasts_ms, self._written_at, keyed_at)
        return self._sending.end

    def _send_buffered(self, most: int, overhead_ms: float) -> float:
        data = bytes(self._buffer[:most])
        del self._buffer[:most]
        return self._send(data, overhead_ms + len(data) * self._air_byte_ms)

    def _wake_by(self, at: float) -> None:
        if at < self._wake_at:
            self._wake_at = at
            self.ether.plan(at, partial(self._wake, at))

    def _wake(self, at: float) -> None:
        if at == self._wake_at:
            self._wake_at = inf
            self._take_in()
            sending = self._sending
            self._wake_by(sending.end if sending and sending.end > self.ether.now else self._act())

    def _receive(self, packet: Packet) -> None:
        start = max(self.ether.now, self._out_free_at)
        data = self._for_host(packet.data)
        waiting = (start - self.ether.now) / self._line_byte_ms
        if packet.start < self._on_since or (waiting and waiting + len(data) > self._room):
            packet.heard_by.remove(self.name)
            return
        ends = [*range(1, len(data), max(1, int(BATCH_MS / self._line_byte_ms))), len(data)]
        for begin, end in zip([0, *ends], ends, strict=False):
            self._out_free_at = start + end * self._line_byte_ms
            self.ether.plan(self._out_free_at, partial(self._hand_over, data[begin:end], packet))
        self.longest_flight_ms = max(self.longest_flight_ms, self._out_free_at - packet.written_at)

    def _hand_over(self, data: bytes, packet: Packet) -> None:
        if packet.start >= self._on_since:
            self._hear(data)
