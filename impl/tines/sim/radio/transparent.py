"""A transparent modem, as Ebyte's LoRa modules are.

It sends once it has a whole packet, or its serial line has paused for three bytes. It knows nothing of
the host's frames, so it may join two or split one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from tines.sim.radio.ether import Ether
from tines.sim.radio.modem import Modem

_PAUSE_BYTES = 3
_SENSE_BYTES = 2  # A carrier goes unnoticed for so long, and a little more while the radio turns round.
_TURN_MS = 2
_LISTEN_MS = 2000  # After this it sends anyway.


@dataclass(frozen=True, kw_only=True)
class Transparent:
    packet: int = 200
    buffer: int = 400
    lead_ms: float = 5
    """Key-up time."""
    overhead: int = 12
    """Preamble, header and checksum, in bytes."""
    listens: bool = False
    """Whether it listens before it talks."""

    def fit(self, ether: Ether, name: str, hear: Callable[[bytes], None], rate: int, baud: int) -> Modem:
        return _Modem(self, ether, name, hear, rate, baud)


class _Modem(Modem):
    def __init__(
        self, kind: Transparent, ether: Ether, name: str, hear: Callable[[bytes], None], rate: int, baud: int
    ) -> None:
        super().__init__(ether, name, hear, rate, baud, kind.buffer)
        self._kind, self._last_byte_at = kind, -inf
        self._listens_until: float | None = None

    def _take(self, at: float, byte: int) -> None:
        super()._take(at, byte)
        self._last_byte_at = at

    def _forget(self) -> None:
        super()._forget()
        self._listens_until = None

    def _act(self) -> float:
        kind, now = self._kind, self.ether.now
        if self._listens_until is None and (ready_at := self._ready_at()) > now:
            return ready_at
        if kind.listens:
            self._listens_until = self._listens_until or now + _LISTEN_MS
            sense_ms = _TURN_MS + _SENSE_BYTES * self._air_byte_ms
            clear_at = self.ether.carrier_until(self.name, sense_ms)
            if clear_at is not None and now < self._listens_until:
                return min(clear_at + self.ether.random.uniform(0, 4 * sense_ms), self._listens_until)
            self._listens_until = None
        return self._send_buffered(kind.packet, kind.lead_ms + kind.overhead * self._air_byte_ms)

    def _ready_at(self) -> float:
        pause_ms, count = _PAUSE_BYTES * self._line_byte_ms, len(self._buffer)
        last = self._last_byte_at if count else inf
        for at, _ in self._line:
            if count >= self._kind.packet or at > last + pause_ms:
                break
            last, count = at, count + 1
        return last if count >= self._kind.packet else last + pause_ms
