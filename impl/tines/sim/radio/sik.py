"""A pair of SiK telemetry radios, which share the air by turns.

Each has a window, with a short silence after it. In its window a radio sends whatever bytes it has, in
packets that fit. As soon as it has none it yields the rest to the other. The timings are those of `tdm.c`
in the SiK firmware. The empty packets that keep a pair in step are left out, and so is frequency hopping.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf

from tines.sim.radio.ether import Ether
from tines.sim.radio.modem import Modem

_LATENCY_BYTES = 13  # Preamble, sync word, header and checksum.
_TRAILER_BYTES = 4
_LEAST_BYTES = 16  # With less room than this in the window, it waits for the next.
_PACKET_BYTES = 248


@dataclass(frozen=True, kw_only=True)
class Sik:
    window_ms: float = 131
    buffer: int = 1850
    _pairs: dict[Ether, list["_Modem"]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def fit(self, ether: Ether, name: str, hear: Callable[[bytes], None], rate: int, baud: int) -> Modem:
        pair = self._pairs.setdefault(ether, [])
        if len(pair) == 2:
            raise ValueError("SiK radios work in pairs, so a channel has room for two")
        pair.append(_Modem(self, pair, ether, name, hear, rate, baud))
        return pair[-1]


class _Modem(Modem):
    def __init__(
        self,
        kind: Sik,
        pair: list["_Modem"],
        ether: Ether,
        name: str,
        hear: Callable[[bytes], None],
        rate: int,
        baud: int,
    ) -> None:
        super().__init__(ether, name, hear, rate, baud, kind.buffer)
        self._pair, self._place = pair, len(pair)
        self._latency_ms = _LATENCY_BYTES * self._air_byte_ms
        self._overhead_ms = self._latency_ms + _TRAILER_BYTES * self._air_byte_ms
        longest = 3 * (self._latency_ms + _PACKET_BYTES * self._air_byte_ms)
        shortest = self._overhead_ms + (_LEAST_BYTES + 1) * self._air_byte_ms
        self._window_ms = max(shortest, min(kind.window_ms, longest))
        self._busy_since = inf  # It has not run out of bytes since then.
        self._rests_until = 0.0

    def _take(self, at: float, byte: int) -> None:
        super()._take(at, byte)
        self._busy_since = min(self._busy_since, at)

    def _forget(self) -> None:
        super()._forget()
        self._busy_since = inf

    def _act(self) -> float:
        now, turn_ms = self.ether.now, self._window_ms + 2 * self._latency_ms
        if now < self._rests_until:
            return self._rests_until
        if not self._buffer:
            self._busy_since = inf
            return self._line[0][0] if self._line else inf
        turn = int(now / turn_ms + 1e-9)
        opened_at, is_ours = turn * turn_ms, turn % 2 == self._place
        room = int((opened_at + self._window_ms - now - self._overhead_ms) / self._air_byte_ms)
        if room < _LEAST_BYTES or (is_ours and not self._keeps(opened_at)):
            return opened_at + turn_ms
        if not is_ours and any(other._keeps(opened_at) for other in self._pair if other is not self):
            return now + self._latency_ms
        if not is_ours and now < opened_at + self._overhead_ms:  # The other's empty packet says so.
            return opened_at + self._overhead_ms
        self._rests_until = (
            self._send_buffered(min(room, _PACKET_BYTES), self._overhead_ms) + self._latency_ms
        )
        return self._rests_until

    def _keeps(self, opened_at: float) -> bool:
        self._take_in()
        return self._busy_since <= opened_at
