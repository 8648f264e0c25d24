"""A KISS TNC, with the channel access of Chepponis and Karn's paper, and its defaults but for TXDELAY.

It takes whole frames from the host. Once the channel is clear it sends with the chance `persistence`, or
else waits a slot and looks again. It then keys up, waits TXDELAY, and sends every frame that it holds.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from tines.sim.radio.ether import Ether
from tines.sim.radio.modem import Modem

_FEND, _FESC, _ESCAPED_FEND, _ESCAPED_FESC = b"\xc0", b"\xdb", b"\xdb\xdc", b"\xdb\xdd"
_HDLC_BYTES = 4  # Two flags and a checksum.
_STUFFING = 63 / 62  # Of random bits.
_SENSE_BYTES = 3
_TURN_MS = 10


@dataclass(frozen=True, kw_only=True)
class Tnc:
    lead_ms: float = 300
    """TXDELAY, as Dire Wolf has it."""
    persistence: float = 0.25
    slot_ms: float = 100
    packet: int = 330
    """It drops a longer frame. This is AX.25's usual limit: 256 bytes, and the longest header."""
    smallest: int = 15
    """Or a shorter one, which could not hold two AX.25 addresses."""
    buffer: int = 4096

    def fit(self, ether: Ether, name: str, hear: Callable[[bytes], None], rate: int, baud: int) -> Modem:
        return _Modem(self, ether, name, hear, rate, baud)


class _Modem(Modem):
    def __init__(
        self, kind: Tnc, ether: Ether, name: str, hear: Callable[[bytes], None], rate: int, baud: int
    ) -> None:
        super().__init__(ether, name, hear, rate, baud, kind.buffer)
        self._kind = kind
        self._frames: deque[bytes] = deque()
        self._is_keyed, self._slot_ends_at = False, 0.0

    def _has_work(self) -> bool:
        return bool(self._buffer or self._frames)

    def _forget(self) -> None:
        super()._forget()
        self._frames.clear()

    def _take(self, at: float, byte: int) -> None:
        if byte != _FEND[0]:
            super()._take(at, byte)
            return
        stretch = bytes(self._buffer).replace(_ESCAPED_FEND, _FEND).replace(_ESCAPED_FESC, _FESC)
        self._buffer.clear()
        frame, most = stretch[1:], min(self._kind.packet, self._room - sum(map(len, self._frames)))
        if stretch[:1] == b"\0" and self._kind.smallest <= len(frame) <= most:
            self._frames.append(frame)
        elif stretch:
            self.ether.counts[self.name].refused_bytes += len(frame)

    def _for_host(self, data: bytes) -> bytes:
        return _FEND + b"\0" + data.replace(_FESC, _ESCAPED_FESC).replace(_FEND, _ESCAPED_FEND) + _FEND

    def _act(self) -> float:
        kind, now = self._kind, self.ether.now
        if not self._frames:
            self._is_keyed = False
            return next((at for at, byte in self._line if byte == _FEND[0]), inf)
        if not self._is_keyed:
            if now < self._slot_ends_at:
                return self._slot_ends_at
            if clear_at := self.ether.carrier_until(self.name, _TURN_MS + _SENSE_BYTES * self._air_byte_ms):
                return clear_at + _TURN_MS
            if self.ether.random.random() >= kind.persistence:
                self._slot_ends_at = now + kind.slot_ms
                return self._slot_ends_at
        frame, lead_ms = self._frames.popleft(), 0 if self._is_keyed else kind.lead_ms
        self._is_keyed = True
        return self._send(frame, lead_ms + (len(frame) * _STUFFING + _HDLC_BYTES) * self._air_byte_ms)
