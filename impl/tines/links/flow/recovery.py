"""The packets that await an ack. One is lost when a later one has been acked, and its own ack is overdue."""

from collections import deque
from dataclasses import dataclass
from itertools import islice

from tines.links.flow.bundle import Ack, Piece
from tines.links.flow.round_trip import RoundTrip

_LONGEST_QUEUE_MS = 120_000  # For which a peer's other packets excuse its ack.


@dataclass(slots=True)
class Sent:
    """A packet that wants an ack."""

    number: int
    at: int
    size: int  # On the medium.
    pieces: list[Piece]
    path_was_full: bool  # If not, its ack says nothing of how much more the path could take.
    was_unloaded: bool  # Whether so little was in flight that it cannot have queued behind ours.
    line_bytes: int  # With the bare acks since the last such packet, which took their turn on the line too.
    total_bytes: int  # The sum of that so far.
    clump_bytes: int  # Of the packets that left at the same moment, up to this one.


class Recovery:
    """Where the last packets or their acks are lost, nothing later can show it, so a ping goes after them."""

    def __init__(self, round_trip: RoundTrip) -> None:
        self._round_trip = round_trip
        self.bytes_in_flight = self.total_bytes = 0
        self.owed_since: int | None = None  # The peer's latest packet or, after a rest, our first since.
        self._in_flight: deque[Sent] = deque()
        self._overtaken: list[Sent] = []  # No longer on the path, or about to leave it.
        self._pings = 0  # Since the last ack, or the end of a long silence.

    @property
    def ping_at(self) -> int | None:
        """When to send a ping."""
        if not self._in_flight:
            return None
        trip, last_at = self._round_trip, self._in_flight[-1].at
        in_doubt_at = (self.owed_since or 0) + trip.doubt_ms
        # A peer that has been silent for long gets many chances before it counts as gone.
        return min(last_at + trip.ping_wait_ms(self._pings), max(last_at + trip.ping_gap_ms, in_doubt_at))

    @property
    def loss_at(self) -> int | None:
        """When `take_lost` will next have something."""
        return self._overtaken[0].at + self._round_trip.reorder_ms if self._overtaken else None

    def bytes_sent_since(self, at: int) -> int:
        """The size of the last clump, if that was still going at this time."""
        last = self._in_flight[-1] if self._in_flight else None
        return last.clump_bytes if last and last.at >= at else 0

    def note_sent(self, packet: Sent, is_ping: bool) -> None:
        """A packet has gone."""
        self._pings += is_ping and bool(self._in_flight)
        self._in_flight.append(packet)
        self.bytes_in_flight += packet.size
        self.total_bytes = packet.total_bytes
        self.expect_ack(packet.at)

    def expect_ack(self, now: int) -> None:
        """The peer's silence counts from now, unless it does already."""
        if self.owed_since is None:
            self.owed_since = now

    def take_acked(self, ack: Ack) -> list[Sent]:
        """The packets that this is the first ack of, in the order sent."""
        in_flight, passed = self._in_flight, self._overtaken
        while in_flight and in_flight[0].number <= ack.newest:
            passed.append(in_flight.popleft())
            self.bytes_in_flight -= passed[-1].size
        acked: list[Sent] = []
        self._overtaken = []
        for packet in passed:
            is_acked = packet.number <= ack.newest and ack.covers(packet.number)
            (acked if is_acked else self._overtaken).append(packet)
        if acked:
            self._pings = 0
        return acked

    def note_heard(self, now: int) -> None:
        """A packet has come, and its ack has been taken in. That of ours may be in a queue behind it."""
        if self.owed_since is not None and now - self.owed_since >= self._round_trip.doubt_ms:
            self._pings = 0  # They went into an outage. Backed off so far, the next could be minutes away.
        self.owed_since = min(now, self._in_flight[0].at + _LONGEST_QUEUE_MS) if self._in_flight else None

    def take_lost(self, now: int) -> list[Sent]:
        """The packets that are now given up on."""
        if not self._overtaken:
            return []
        sent_by = now - self._round_trip.reorder_ms
        lost = [packet for packet in self._overtaken if packet.at <= sent_by]
        del self._overtaken[: len(lost)]
        return lost

    def take_tail(self, most_bytes: int, safe_bytes: int) -> list[Piece]:
        """The pieces in flight, if a ping can carry them. Every other ping is small, for black holes."""
        carriers = list(islice((packet for packet in self._in_flight if packet.pieces), 3))
        pieces = [piece for packet in carriers for piece in packet.pieces]
        size = sum(piece.head_bytes + 2 + len(piece.data) for piece in pieces)
        if carriers and (self.owed_since or 0) > carriers[-1].at:
            return []  # The peer has been heard since, so its ack may well be in a queue.
        if len(carriers) > 2 or size > (safe_bytes if self._pings % 2 else most_bytes):
            return []
        for packet in carriers:
            packet.pieces = []
        return pieces
