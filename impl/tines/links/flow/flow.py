"""One path to one peer: it takes frames, and decides which packet goes when."""

from collections.abc import Callable
from typing import NamedTuple

from tines.core.transport import Busy, MeasuredPath
from tines.links.base import PathStatus, earliest
from tines.links.flow import bundle
from tines.links.flow.acks import Acks
from tines.links.flow.bundle import Ack, Piece
from tines.links.flow.control import Control, Phase
from tines.links.flow.crowd import Crowd
from tines.links.flow.delivery import Delivery
from tines.links.flow.frames import Incoming, Outgoing
from tines.links.flow.packet_size import PacketSize
from tines.links.flow.peer_clock import PeerClock
from tines.links.flow.recovery import Recovery, Sent
from tines.links.flow.round_trip import RoundTrip

_BUSY_MS = 5  # Before another try at a medium that had no room.
_SMALL = 180  # Bytes of pieces that are no load on any path.
_LONGEST_ACK_WAIT_MS = 4000


class Packaging(NamedTuple):
    """What the medium adds to a bundle, in bytes."""

    envelope: int
    headers: int  # Outside the packet, such as IP and UDP.
    largest_packet: int


class Arrival(NamedTuple):
    """A whole frame, and how long its sender's flow had held it."""

    frame: bytes
    held_ms: int


class Lesson(NamedTuple):
    """What one flow leaves to the next, so that short contacts do not all go on finding the rate."""

    rate: float
    base_ms: int


def _refuse(contents: bytes, has_pieces: bool) -> int:
    raise Busy("the session has ended")


class Flow(MeasuredPath):
    """`transmit` sends a bundle and returns its packet number, which rises. It may raise only `Busy`.

    It is also told whether the bundle holds any pieces. After any call, `due` says when to call `tick`.
    """

    def __init__(
        self,
        transmit: Callable[[bytes, bool], int],
        packaging: Packaging,
        crowd: Crowd,
        round_trip_ms: int,
        now: int,
    ) -> None:
        self._transmit, self._packaging, self._crowd = transmit, packaging, crowd
        self.round_trip = RoundTrip(round_trip_ms, now)
        self.full_since: int | None = None  # Since when something has always been waiting to go.
        self.confirmed_at = 0  # When we sent the packet that was last acked.
        self._outgoing, self._incoming, self._acks = Outgoing(), Incoming(), Acks(now)
        self._recovery, self._delivery = Recovery(self.round_trip), Delivery()
        self._control, self._size = Control(self.round_trip, crowd), PacketSize(packaging.largest_packet)
        self._peer_clock = PeerClock()
        self._newest_sent = -1
        self._bytes_since_asking = self._bare_ack_bytes = 0
        self._is_padding = self._wants_ping = False
        self._busy_until = now
        # Since when short packets have been kept back, in case the node adds frames that could share them.
        # A flush or a later tick ends that. The tick that this asks for is also the node's wake-up.
        self._gathering_since: int | None = None

    @property
    def has_room(self) -> bool:
        """While the peer is sending a run of packets, replies collect at the node, and then go as one."""
        is_listening = self._acks.next_expected_by is not None and not self._has_data()
        return self._can_take_frame() and not (is_listening and self.full_since is None)

    @property
    def round_trip_ms(self) -> int:
        """Smoothed, and with the time that the peer takes."""
        return int(self.round_trip.smoothed_ms)

    @property
    def window_bytes(self) -> int:
        """As the controller has it."""
        return self._control.window

    @property
    def unconfirmed_since(self) -> int | None:
        """When the oldest frame that is not acked was taken."""
        return self._outgoing.unconfirmed_since

    @property
    def owed_since(self) -> int | None:
        """Since when the peer has owed an ack, and been silent. Time in the link's queue is left out."""
        since = self._recovery.owed_since
        return None if since is None else since + self._patience_ms()

    @property
    def rate(self) -> int | None:
        """Bytes a second, once the path has been filled."""
        return int(1000 * self._control.rate) if self._control.is_rate_a_limit else None

    @property
    def is_starting(self) -> bool:
        """Whether the rate may yet turn out to be far higher."""
        return self._control.phase is Phase.STARTUP

    @property
    def awaits_flush(self) -> bool:
        """Whether it may be keeping something back, in case more frames come."""
        return self._gathering_since is not None

    @property
    def due(self) -> int | None:
        """When `tick` next has work."""
        if self._gathering_since is not None:
            return max(self._gathering_since + 1, self._busy_until)
        at = earliest(
            (
                self._send_at() if self._has_data() and self._is_window_open() else None,
                self._ack_at(),
                self._acks.next_expected_by,
                self._busy_until if self._wants_ping else self._ping_at(),
                self._recovery.loss_at,
            )
        )
        return None if at is None else max(at, self._busy_until)

    def status(self, now: int) -> PathStatus:
        """For people to read."""
        trip, owed_since, full_since = self.round_trip, self.owed_since, self.full_since
        silent_ms = 0 if owed_since is None or now - owed_since < trip.doubt_ms else now - owed_since
        full = full_since is not None and now - full_since > trip.smoothed_ms
        loss = round(self._control.loss.share, 3)
        rate = None if self.is_starting else self.rate  # So far it shows only our own window.
        return PathStatus(round(trip.smoothed_ms), rate, loss, self._size.passes, full, silent_ms)

    def send(self, frame: bytes, made_at: int, now: int) -> None:
        """Take a frame, or raise `Busy`. The node last knew the time at `made_at`."""
        if not self._can_take_frame():
            raise Busy("the path is full")
        self._outgoing.add(frame, made_at)
        self._gather(now)
        self._send_data(now, may_be_short=False)

    def ping(self, now: int) -> None:
        """See that something goes which the peer must ack."""
        self._wants_ping = True
        self._gather(now)

    def pad(self, is_padding: bool, now: int) -> None:
        """Keep the path full with nothing, to measure it; or stop that."""
        self._is_padding = is_padding
        self._gather(now)

    def resume(self, last: Lesson, now: int) -> None:
        """Start from what an earlier flow to the same address learnt, if this looks like the same path."""
        if self.round_trip.base_ms <= 2 * last.base_ms <= 4 * self.round_trip.base_ms:
            self._control.resume(last.rate, self._size.usual, now)

    def end(self) -> Lesson:
        """It will not be used again."""
        self._note_full(None)
        self._transmit = _refuse  # Or it and its owner would keep each other, and the keys, in memory.
        return Lesson(self._control.rate, self.round_trip.base_ms)

    def receive(self, number: int, contents: bytes, arrived_at: int, now: int) -> list[Arrival] | None:
        """The frames that a packet completes, or None if it has no pieces. `WireError` changes nothing."""
        ack, wants_ack, wants_ack_now, pieces = bundle.decode(contents)
        self._gather(now)
        if ack and ack.newest <= self._newest_sent:
            self._on_ack(ack, arrived_at, now)
        self._recovery.note_heard(now)
        if wants_ack:
            self._acks.note(number, len(contents) if pieces else _SMALL, arrived_at)
            self._acks.note_wish(wants_ack_now, now)
            if self._acks.is_overdue:
                self._emit(now, 0, wants_ack=False)
        self._send_data(now, may_be_short=False)
        if not pieces:
            return None
        return [
            Arrival(frame, piece.held * bundle.HELD_UNIT_MS)
            for piece in pieces
            if (frame := self._incoming.add(piece)) is not None
        ]

    def tick(self, now: int) -> None:
        """Send what is due. A short packet waits until the node has had a chance to fill it."""
        had_room = self.has_room
        self._acks.advance(now)
        self._take_losses(now)
        self._send_data(now, may_be_short=False)
        if self.has_room and not had_room:
            self._gathering_since = now
        elif self._gathering_since != now:
            self.flush(now)

    def flush(self, now: int) -> None:
        """Send what is due, however short."""
        had_room, self._gathering_since = self.has_room, None
        self._send_data(now, may_be_short=True)
        if had_room and not self._has_data():
            self._note_full(None)
        if self._wants_ping or ((ping_at := self._ping_at()) is not None and ping_at <= now):
            self._send_ping(now)
        if (ack_at := self._ack_at()) is not None and ack_at <= now:
            self._emit(now, 0, wants_ack=False)
        if self.has_room and not had_room:
            self._gathering_since = now  # So that the node is polled.

    def _gather(self, now: int) -> None:
        if self._gathering_since is None:
            self._gathering_since = now

    def _note_full(self, since: int | None) -> None:
        self.full_since = since
        self._crowd.note_full(self, since is not None)

    def _patience_ms(self) -> int:
        return self._crowd.patience_ms(self, self._recovery.owed_since or 0)

    def _ping_at(self) -> int | None:
        at = self._recovery.ping_at
        return None if at is None else at + self._patience_ms()

    def _can_take_frame(self) -> bool:
        """Just over a packet is kept waiting, so that what is sent next is decided as late as can be."""
        return self._outgoing.queued_bytes <= self._size.next and self._outgoing.has_numbers_left

    def _has_data(self) -> bool:
        return self._outgoing.queued_bytes > 0 or self._is_padding

    def _send_at(self) -> int:
        return self._control.send_at(self._recovery.bytes_in_flight)

    def _is_window_open(self) -> bool:
        return self._recovery.bytes_in_flight < self._control.window

    def _ack_at(self) -> int | None:
        """The ack of a short reply waits for our next packet, if we are the one with much to send."""
        asked_at = self._acks.asked_at
        if asked_at is None or self._acks.unacked_bytes >= _SMALL or self.full_since is None:
            return asked_at
        return asked_at + min(self.round_trip_ms, _LONGEST_ACK_WAIT_MS)

    def _send_data(self, now: int, may_be_short: bool) -> None:
        outgoing = self._outgoing
        while self._has_data():
            size = self._size.next
            is_short = outgoing.queued_bytes <= size - self._packaging.envelope and not self._is_padding
            if is_short and not may_be_short:
                return
            may_go = now >= self._send_at() and self._is_window_open()
            if not (may_go and self._emit(now, None, size=self._size.usual if is_short else size)):
                if self.full_since is None and not is_short:
                    self._note_full(now)
                return

    def _send_ping(self, now: int) -> None:
        """The last pieces go again with it, if that takes less time than first asking whether they came."""
        room = self._size.usual - self._packaging.envelope - bundle.FLAGS_BYTES - len(self._acks.propose(now))
        cheap = int(self._control.rate * self.round_trip.smoothed_ms / 2)
        tail = self._recovery.take_tail(min(max(cheap, _SMALL), room), min(_SMALL, room))
        self._outgoing.put_back(tail)
        # Each may now need two more bytes, to say how long it was held.
        self._emit(now, sum(piece.head_bytes + 2 + len(piece.data) for piece in tail), is_ping=True)

    def _emit(
        self, now: int, room: int | None, *, size: int = 0, wants_ack: bool = True, is_ping: bool = False
    ) -> bool:
        """Send a packet with `room` for pieces, or else one of `size`. Returns whether the medium took it."""
        if now < self._busy_until:
            return False
        envelope, headers, _ = self._packaging
        ack = self._acks.propose(now)
        if room is None:
            room = size - envelope - bundle.FLAGS_BYTES - len(ack)
        pieces = self._outgoing.take(room, now)
        wants_ack_now = wants_ack and (is_ping or self._should_ask(size + headers))
        contents = bundle.encode(ack, pieces, wants_ack, wants_ack_now)
        if self._is_padding or size > self._size.passes:
            contents = contents.ljust(size - envelope, b"\0")
        try:
            self._newest_sent = self._transmit(contents, bool(pieces))
        except Busy:
            self._outgoing.put_back(pieces)
            self._busy_until = now + _BUSY_MS
            if wants_ack:
                self._recovery.expect_ack(now)  # Or a medium that stays busy would hide a peer's going.
            return False
        self._acks.commit()
        if size > self._size.passes:
            self._size.note_probe(self._newest_sent)
        if wants_ack:
            self._track(len(contents) + envelope + headers, pieces, wants_ack_now, is_ping, now)
        elif self._recovery.bytes_in_flight:
            self._bare_ack_bytes += len(contents) + envelope + headers
        return True

    def _should_ask(self, size: int) -> bool:
        """One ack does for several packets, as long as more are about to follow."""
        is_last = not self._has_data() or self._recovery.bytes_in_flight + size >= self._control.window
        return is_last or self._bytes_since_asking + size >= self._control.ack_every

    def _track(self, size: int, pieces: list[Piece], has_asked: bool, is_ping: bool, now: int) -> None:
        self._wants_ping &= not has_asked
        self._bytes_since_asking = 0 if has_asked else self._bytes_since_asking + size
        is_unloaded = self._recovery.bytes_in_flight <= self._control.unloaded_bytes
        clump = self._recovery.bytes_sent_since(now - 1) + size
        line_bytes, self._bare_ack_bytes = size + self._bare_ack_bytes, 0
        was_full, total = self.full_since is not None, self._recovery.total_bytes + line_bytes
        packet = Sent(self._newest_sent, now, size, pieces, was_full, is_unloaded, line_bytes, total, clump)
        self._recovery.note_sent(packet, is_ping)
        if self.full_since is None:
            self._control.pacer.note_rest(now)
        self._control.pacer.note_sent(size, now)

    def _on_ack(self, ack: Ack, arrived_at: int, now: int) -> None:
        if not self._is_window_open():
            self._control.pacer.note_rest(arrived_at)
        acked, headers = self._recovery.take_acked(ack), self._packaging.headers
        for packet in acked:
            self.confirmed_at = packet.at
            self._outgoing.confirm(packet.pieces)
            self._size.note_acked(packet.number, packet.size - headers)
            self._delivery.add(packet.line_bytes)
            self._control.loss.note(False, packet.at)
        if acked and (newest := acked[-1]).number == ack.newest:
            delivered_at, queued_ms = self._peer_clock.read(ack, arrived_at, self.round_trip.memory_ms)
            network_ms = max(0, arrived_at - newest.at - ack.delay_ms - queued_ms)
            self.round_trip.measure(max(now - newest.at, network_ms), network_ms, now)
            self._crowd.note_queue(self, network_ms + queued_ms - self.round_trip.base_ms, now)
            if newest.was_unloaded:
                self._control.note_unloaded(newest.size, network_ms, now)
            self._control.note_clump(newest.clump_bytes, network_ms)
            base_ms, packet_bytes = self.round_trip.base_ms, self._size.usual + headers
            sample = self._delivery.sample(newest, delivered_at, network_ms, base_ms, packet_bytes)
            self._control.note_ack(sample, newest.at, packet_bytes, now)
            self._size.follow(self._control.rate)
        self._wants_ping |= self._control.window == self._recovery.bytes_in_flight == 0
        self._take_losses(now)

    def _take_losses(self, now: int) -> None:
        lost = self._recovery.take_lost(now)
        for packet in lost:
            if not self._size.note_lost(
                packet.number, packet.size - self._packaging.headers, self._newest_sent
            ):
                self._control.loss.note(True, packet.at)
        if lost:
            self._outgoing.put_back([piece for packet in lost for piece in packet.pieces])
