"""This node's broadcast, and its peers'.

A chunk goes once to all listeners. They do not reply to it, but list their acks in their own next Broadcast,
so a busy fleet sends hardly any packet for acks alone. The chunk goes again when a listener turns out to lack
it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from tines.core.codec import Reader, varint
from tines.core.consts import MAX_FRAME
from tines.core.transport import Channel, MeasuredPath
from tines.core.wire import HEADER
from tines.links.radio.packets import (
    ACK_BYTES,
    BROADCAST,
    CHUNK_BYTES,
    LABEL_BYTES,
    MORE,
    OVER,
    RECORD_BYTES,
    Ack,
    Chunk,
    RecordKey,
    write_broadcast,
)
from tines.links.radio.session import MOST_TRIES, Session, body_of
from tines.links.radio.stream import BROADCAST_AHEAD, Inflow, Kept, Outflow, Place
from tines.links.radio.turns import Speech, Turns
from tines.links.sealed.gate import Introduced
from tines.links.sealed.noise import KEY_BYTES

KEY_ITEM = 0x80
_LEAST_BURST = 5
_ACK_WINDOWS = 2
_TRIES_BEFORE_ASKING = 2
_TRIES_BEFORE_OVER = 4  # That has every listener ack at once, so it is a last resort.
_HALF_ROUND = 128  # Of the chunks' numbers.
_MOST_CHUNKS = 100  # With one more frame, a new listener still begins less than half a round ahead.
_NEVER = float("inf")


@dataclass(slots=True)
class Listener:
    """A peer that listens to this node, and is listened to."""

    place: Place
    tries: int = 0
    """How often the first chunk that it lacks has gone."""
    opener: RecordKey | None = None
    inflow: Inflow | None = None
    is_owed_ack: bool = False
    asked_for: int | None = None
    has_left_us: bool = False
    """Its broadcast has gone on without our acks. Once its numbers came round, we would splice its facts."""


class Broadcast(Channel):
    """`now` gives the link's time."""

    def __init__(
        self, instance: int, turns: Turns, entropy: Callable[[int], bytes], now: Callable[[], int]
    ) -> None:
        self._instance, self._turns, self._entropy, self._now = instance, turns, entropy, now
        self.listeners: dict[Session, Listener] = {}
        self.holders: dict[bytes | None, Introduced | None] = {}
        """Of the present key, by id, whether or not they are still in contact."""
        self._outflow = Outflow(BROADCAST_AHEAD)
        self._sealer = self._draw_key()
        self._missed: set[int] = set()
        self._burst: list[Kept] = []
        self._has_sent_chunk = False  # In this turn.
        self._ack_at = _NEVER
        self._spoke_at = 0

    @property
    def has_room(self) -> bool:
        waiting = self._outflow.waiting_bytes / self._chunk_bytes
        return waiting < self._burst_size and len(self._outflow.kept) + waiting < _MOST_CHUNKS

    def rank(self, path: MeasuredPath | None) -> int:
        return path.instance if isinstance(path, Session) else self._instance

    def send(self, frame: bytes) -> None:
        if self.listeners:
            self._outflow.add(body_of(frame), self._now())

    def join(self, session: Session) -> None:
        """Give a peer the key, and from now on wait for its acks."""
        if not self.listeners:
            self._spoke_at = self._now()
        self.listeners[session] = Listener(self._outflow.join(self._chunk_bytes))
        session.listens_to = self
        self.give_key(session)

    def leave(self, session: Session) -> None:
        """Its session has ended."""
        if listener := self.listeners.pop(session, None):
            self._outflow.leave(listener.place)

    def rekey(self) -> None:
        """Go on under a key that only the present listeners have."""
        self._sealer, self.holders = self._draw_key(), {}
        for session in self.listeners:
            self.give_key(session)

    def give_key(self, session: Session) -> None:
        """If it listens. In an anonymous session our id goes first."""
        if session not in self.listeners or not session.has_said_who:
            return
        sealer, first = self._sealer, self.listeners[session].place.next % 256
        item = bytes((KEY_ITEM, *sealer.key, *sealer.label, first)) + varint(sealer.number)
        session.outflow.add(item, self._now())
        self.holders.setdefault(session.who.node if session.who else None, session.who)

    def take_key(self, session: Session, item: bytes) -> None:
        """A peer's own. Raises `WireError`."""
        if (listener := self.listeners.get(session)) is None:
            return
        reader = Reader(item[1:])
        key, label, first, number = (
            reader.raw(KEY_BYTES),
            reader.raw(LABEL_BYTES),
            reader.byte(),
            reader.number(),
        )
        reader.finish()
        listener.opener = RecordKey(key, label, number)
        listener.inflow = listener.inflow or Inflow(MAX_FRAME - HEADER + 1, first, BROADCAST_AHEAD)
        if label == self._sealer.label:
            self.rekey()  # Or acks of the one would pass for acks of the other.

    def hear(
        self, session: Session, first: int, acks: list[tuple[bytes, Ack]], chunk: Chunk | None
    ) -> list[tuple[bytes, int]]:
        """The items that a peer's Broadcast completes, as `Inflow.take` gives them."""
        listener, now = self.listeners[session], self._now()
        session.heard_at = now
        for label, ack in acks:
            if label == self._sealer.label:
                self._hear_ack(listener, ack, now)
            else:
                self._overhear_ack(label, ack, now)
        if chunk and listener.inflow:
            ahead = (chunk.number - listener.inflow.ack.next) % 256
            listener.has_left_us |= BROADCAST_AHEAD < ahead < _HALF_ROUND
        items = listener.inflow.take(chunk, now) if chunk and listener.inflow else []
        if chunk or first & OVER:
            has_gap = listener.inflow is not None and listener.inflow.ack.have != 0
            self._owe_ack(listener, now + (0 if first & OVER or has_gap else self._ack_ms))
        return items

    def stuck(self) -> list[Session]:
        """The listeners that cannot be got any further, or whose own broadcast we cannot follow."""
        most = _TRIES_BEFORE_OVER + MOST_TRIES
        return [session for session, one in self.listeners.items() if one.tries > most or one.has_left_us]

    @property
    def due_at(self) -> float:
        """When it next has something to say."""
        if not self.listeners:
            return _NEVER
        if self._outflow.can_cut():
            return self._spoke_at
        chunks_at = min(map(self._chunk_due_at, self._outflow.window()), default=_NEVER)
        return min(chunks_at, self._ack_at, self._spoke_at + self._turns.sign_of_life_ms)

    def call(self, now: int) -> Speech:
        """The first packet of a turn."""
        outflow = self._outflow
        self._burst = [chunk for chunk in outflow.window() if self._chunk_due_at(chunk) <= now][
            : self._burst_size
        ]
        while len(self._burst) < self._burst_size and (chunk := outflow.cut(self._chunk_bytes)):
            self._burst.append(chunk)
        self._has_sent_chunk = bool(self._burst)
        return self.go_on(now)

    def go_on(self, now: int) -> Speech:
        """The next packet of a burst."""
        chunk = self._take_chunk(now) if self._burst else None
        room = self._turns.airtime.packet_bytes - RECORD_BYTES - 1 - (len(chunk.to_bytes()) if chunk else 0)
        acks = self._take_acks(max(0, room) // (LABEL_BYTES + ACK_BYTES))
        has_more = bool(self._burst or (chunk and self._ack_at <= now))
        if has_more and self._turns.may_reply(now, at_length=True):
            flag = MORE
        else:
            self._burst, flag = [], OVER if self._wants_acks and self._has_sent_chunk else 0
        self._spoke_at = now
        return Speech(self._sealer.seal(BROADCAST | flag, write_broadcast(acks, chunk)), chunk is not None)

    @property
    def _burst_size(self) -> int:
        """One that passes on the facts of all has no more turns than they."""
        return max(_LEAST_BURST, self._turns.others)

    @property
    def _wants_acks(self) -> bool:
        is_filling = len(self._outflow.kept) > BROADCAST_AHEAD // 2
        return is_filling or any(one.tries > _TRIES_BEFORE_OVER for one in self.listeners.values())

    @property
    def _chunk_bytes(self) -> int:
        return self._turns.airtime.packet_bytes - RECORD_BYTES - 1 - CHUNK_BYTES

    @property
    def _ack_ms(self) -> float:
        return self._turns.routine_ms(_ACK_WINDOWS * self._turns.window_ms)

    def _draw_key(self) -> RecordKey:
        return RecordKey(self._entropy(KEY_BYTES), self._entropy(LABEL_BYTES))

    def _chunk_due_at(self, chunk: Kept) -> float:
        if not chunk.sendings or chunk.number in self._missed:
            return self._spoke_at
        # It is more likely an ack that has gone missing. Any one chunk has it sent again.
        wait_ms = (self._ack_ms + self._turns.window_ms) * (1 + min(chunk.sendings - 1, 4) / 2)
        return chunk.sent_at + wait_ms if chunk is self._outflow.kept[0] else _NEVER

    def _hear_ack(self, listener: Listener, ack: Ack, now: int) -> None:
        before = listener.place.next
        self._outflow.hear(listener.place, ack)
        if listener.place.next > before:
            listener.tries = 0
            self._turns.note_broadcast(was_heard=True)
        made_by = now - 2 * self._turns.airtime.reply_ms
        lacked = filter(listener.place.lacks, self._outflow.window())
        self._missed.update(chunk.number for chunk in lacked if chunk.sendings and chunk.sent_at < made_by)
        self._missed &= {chunk.number for chunk in self._outflow.kept}

    def _overhear_ack(self, label: bytes, ack: Ack, now: int) -> None:
        """Another listener's ack may be all that shows this node to have missed a chunk."""
        for listener in self.listeners.values():
            if listener.opener and listener.inflow and listener.opener.label == label:
                ours = listener.inflow.ack.next
                if 0 < (ack.next - ours) % 256 <= BROADCAST_AHEAD and listener.asked_for != ours:
                    listener.asked_for = ours
                    self._owe_ack(listener, now)

    def _owe_ack(self, listener: Listener, by: float) -> None:
        listener.is_owed_ack, self._ack_at = True, min(self._ack_at, by)

    def _take_chunk(self, now: int) -> Chunk:
        chunk = self._burst.pop(0)
        self._missed.discard(chunk.number)
        if chunk.sendings > 1 and all(listener.place.lacks(chunk) for listener in self.listeners.values()):
            self._turns.note_broadcast(was_heard=False)
        for session, listener in self.listeners.items():
            if listener.place.next == chunk.number:
                listener.tries += 1
                if listener.tries >= _TRIES_BEFORE_ASKING and now - session.heard_at > 2 * self._ack_ms:
                    session.ask()
        return chunk.send(now)

    def _take_acks(self, most: int) -> list[tuple[bytes, Ack]]:
        """Those that are owed, and then the rest, which show their senders what never came."""
        acks: list[tuple[bytes, Ack]] = []
        for listener in sorted(self.listeners.values(), key=lambda listener: not listener.is_owed_ack):
            if listener.opener and listener.inflow and len(acks) < most:
                listener.is_owed_ack = False
                acks.append((listener.opener.label, listener.inflow.ack))
        if not any(listener.is_owed_ack for listener in self.listeners.values()):
            self._ack_at = _NEVER
        return acks
