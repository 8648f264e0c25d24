"""One peer's private stream in each direction.

The two take turns. A turn is a short burst that ends with `over`, and the reply acks it and may be a burst
itself.
"""

from tines.core.consts import WIRE_VERSION
from tines.core.transport import Channel, MeasuredPath
from tines.core.wire import HEADER
from tines.links.base import PathStatus
from tines.links.radio.packets import (
    ACK_BYTES,
    BYE,
    CHUNK_BYTES,
    LEAF,
    MORE,
    OVER,
    RECORD,
    RECORD_BYTES,
    Ack,
    Chunk,
    RecordKey,
    write_record,
)
from tines.links.radio.stream import AHEAD, Inflow, Kept, Outflow
from tines.links.radio.turns import Speech, Turns
from tines.links.sealed.gate import Introduced
from tines.links.sealed.noise import Keys

MTU = 384
MOST_TRIES = 10
_ELIDED = HEADER - 1
_SHARED_BURST = 3
_QUICK_TRIES, _FEW_TRIES = 3, 5
_MOST_FRUITLESS = 3 * MOST_TRIES  # Of turns to which the peer replies, without taking anything.
_LEAF_SILENCE_MS = 300_000
_SILENT_ROUNDS = 2.5
_LEAST_ROUTINE_MS = 60_000
_ROUTINE_WINDOWS = 40
_LOSS_GAIN = 1 / 16


def body_of(frame: bytes) -> bytes:
    """A frame as an item, without what the session says already."""
    return frame[1:2] + frame[HEADER:]


def frame_of(body: bytes, sender: bytes) -> bytes:
    """The reverse."""
    return bytes((WIRE_VERSION, body[0])) + sender + body[1:]


class Session(MeasuredPath):
    """`flags` are those of the peer's greeting."""

    def __init__(
        self,
        turns: Turns,
        instance: int,
        flags: int,
        keys: Keys,
        who: Introduced | None,
        now: int,
        *,
        is_initiator: bool,
    ) -> None:
        self._turns, self.instance, self.flags, self.who = turns, instance, flags, who
        self.node = who.node if who else None
        """In an anonymous session, None until the peer has said."""
        labels = keys.handshake_hash[:2], keys.handshake_hash[2:4]
        self._sealer = RecordKey(keys.send, labels[not is_initiator])
        self.opener = RecordKey(keys.receive, labels[is_initiator])
        self.outflow, self._inflow = Outflow(), Inflow(MTU - _ELIDED)
        self._place = self.outflow.join(self._chunk_bytes)
        self.listens_to: Channel | None = None
        self.has_said_who = who is not None
        """Whether the peer has been told this node's id, or needs no telling."""
        self.heard_at = self._spoke_at = self._retry_at = self._asked_since = now
        self._had_turn_at = now  # A bare ack is no turn, or a peer that talks on would keep us last in line.
        self._must_ask = is_initiator
        self._silences = self._fruitless = 0
        self._burst: list[Kept] = []
        self._loss = 0.0

    @property
    def has_room(self) -> bool:
        return self.outflow.waiting_bytes < self.window_bytes

    @property
    def round_trip_ms(self) -> int:
        return round(self._turns.turn_ms)

    @property
    def window_bytes(self) -> int:
        return self._burst_size * self._chunk_bytes

    @property
    def unconfirmed_since(self) -> int | None:
        return self.outflow.since

    @property
    def routine_ms(self) -> int:
        turns = self._turns
        usual_ms = max(_LEAST_ROUTINE_MS, _ROUTINE_WINDOWS * turns.window_ms) * turns.chore_factor
        return round(turns.routine_ms(usual_ms, 4 * max(turns.others, 1)))

    @property
    def channel(self) -> Channel | None:
        return self.listens_to

    @property
    def is_leaf(self) -> bool:
        """Whether the peer is."""
        return bool(self.flags & LEAF)

    @property
    def due_at(self) -> float:
        """When it next has something to say."""
        if self._must_ask or self.outflow.since is not None:
            return max(self._retry_at, self._had_turn_at)
        silence_ms = _SILENT_ROUNDS * self._turns.sign_of_life_ms
        return float("inf") if self.is_leaf else max(self._retry_at, self.heard_at + silence_ms)

    @property
    def ends_at(self) -> float:
        """When the peer counts as gone, unless it is heard."""
        if (
            self._silences >= (_FEW_TRIES if self._is_missed else MOST_TRIES)
            or self._fruitless >= _MOST_FRUITLESS
        ):
            return 0
        return self.heard_at + _LEAF_SILENCE_MS if self.is_leaf else float("inf")

    def ask(self) -> None:
        """Find out whether the peer is still there."""
        self._must_ask = True

    def hear(self, packet: bytes, ack: Ack, chunk: Chunk | None, now: int) -> list[tuple[bytes, int]]:
        """The items that a Record completes, as `Inflow.take` gives them."""
        is_bare = not packet[0] & (MORE | OVER)  # Only a reply is.
        self._turns.note_reply(self, len(packet), now, is_sure=self._silences <= is_bare)
        if self.outflow.hear(self._place, ack) or self.outflow.since is None:
            self._fruitless = 0
        self._loss -= _LOSS_GAIN * self._loss
        self._must_ask, self._silences, self.heard_at = False, 0, now
        self._wait(self._fruitless, now)
        return self._inflow.take(chunk, now) if chunk else []

    def note_silence(self, now: int) -> bool:
        """A turn has had no reply."""
        if not self._silences:
            self._asked_since = self._spoke_at
        self._must_ask, self._silences = True, self._silences + 1
        self._loss += _LOSS_GAIN * (1 - self._loss)
        self._wait(self._silences, now)
        return not self._is_missed

    def begin(self, now: int, *, may_go_on: bool = True) -> Speech:
        """The first packet of a turn. Without `may_go_on` it is a bare ack."""
        self._burst = []
        if may_go_on:
            # After a silence, the burst may have come and only the reply been lost.
            size = 1 if self._silences else self._burst_size
            self._burst = self.outflow.window()[:size]
            while len(self._burst) < size and (chunk := self.outflow.cut(self._chunk_bytes)):
                self._burst.append(chunk)
            self._fruitless += bool(self._burst)
        return self._speak(now, asks=bool(self._burst))

    def call(self, now: int) -> Speech:
        """The first packet of a turn that is no reply."""
        return self.begin(now) if self.outflow.since is not None else self._speak(now, asks=True)

    def go_on(self, now: int) -> Speech:
        """The next packet of a burst."""
        return self._speak(now, asks=True)

    def bye(self) -> Speech:
        """The last packet."""
        return Speech(self._sealer.seal(BYE, bytes(self._inflow.ack)))

    def status(self, now: int) -> PathStatus:
        """For `tines status`."""
        airtime, silent_ms = self._turns.airtime, now - self._asked_since if self._silences > 1 else 0
        return PathStatus(
            self.round_trip_ms, airtime.rate, self._loss, airtime.packet_bytes, not self.has_room, silent_ms
        )

    @property
    def _is_missed(self) -> bool:
        """Whether silence likely means that it has gone. A robot that is near is heard all the time."""
        return self.is_leaf or self._spoke_at - self.heard_at > self._turns.sign_of_life_ms / 2

    @property
    def _chunk_bytes(self) -> int:
        return self._turns.airtime.packet_bytes - RECORD_BYTES - ACK_BYTES - CHUNK_BYTES

    @property
    def _burst_size(self) -> int:
        return AHEAD if self._turns.others <= 1 and not self.is_leaf else _SHARED_BURST

    def _speak(self, now: int, *, asks: bool) -> Speech:
        chunk = self._burst.pop(0).send(now) if self._burst else None
        has_more = bool(self._burst) and self._turns.may_reply(now, at_length=True)
        if not has_more:
            self._burst = []
        flag = MORE if has_more else OVER if asks else 0
        self._spoke_at, self._had_turn_at = now, now if asks else self._had_turn_at
        packet = self._sealer.seal(RECORD | flag, write_record(self._inflow.ack, chunk))
        return Speech(packet, chunk is not None, self if flag == OVER else None)

    def _wait(self, tries: int, now: int) -> None:
        doublings = min(tries - _QUICK_TRIES, 2)
        self._retry_at = now + (round(self._turns.turn_ms) << doublings) if doublings >= 0 else 0
