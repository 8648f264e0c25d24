"""Items that arrive whole, once and in order, over packets that may be lost.

A sender strings its items together and cuts chunks off the front as it gets to speak, so small items share a
packet. It keeps each chunk until every listener has acked it. A session has one listener, and a broadcast
many.
"""

from collections import deque
from dataclasses import dataclass, field
from itertools import islice

from tines.core.codec import WireError, read_varint, sized
from tines.links.radio.packets import Ack, Chunk

AHEAD = 8
"""How many chunks an ack can list past the first that is lacking. A session has no more under way."""
BROADCAST_AHEAD = 63
"""How many a broadcast may have, since its acks wait to share a packet."""


@dataclass(slots=True)
class Kept:
    """A chunk that someone has yet to ack."""

    number: int
    data: bytes
    since: int
    """When the oldest item with a byte in it was added."""
    youngest_at: int | None
    """The same for the youngest item that ends in it."""
    sent_at: int = 0
    sendings: int = 0

    def send(self, now: int) -> Chunk:
        """Note that it goes now."""
        self.sent_at, self.sendings = now, self.sendings + 1
        return Chunk(self.number, 0 if self.youngest_at is None else now - self.youngest_at, self.data)


@dataclass(slots=True, eq=False)
class Place:
    """How far one listener has got."""

    next: int
    have: set[int] = field(default_factory=set)

    def lacks(self, chunk: Kept) -> bool:
        """As far as its acks can say."""
        return self.next <= chunk.number <= self.next + AHEAD and chunk.number not in self.have


class Outflow:
    """The sending end."""

    def __init__(self, ahead: int = AHEAD) -> None:
        self._ahead = ahead
        self.kept: deque[Kept] = deque()
        self.waiting_bytes = 0
        """Of items that are not yet cut."""
        self._items: deque[tuple[bytes, int]] = deque()
        self._places: list[Place] = []
        self._cut_count = 0

    @property
    def since(self) -> int | None:
        """When the oldest item that may not have arrived was added."""
        return self.kept[0].since if self.kept else self._items[0][1] if self._items else None

    def add(self, body: bytes, now: int) -> None:
        """Put an item at the end."""
        self._items.append((item := sized(body), now))
        self.waiting_bytes += len(item)

    def join(self, chunk_bytes: int) -> Place:
        """A listener of the items that are added from now on."""
        while self._items:
            self._cut(chunk_bytes)
        self._places.append(place := Place(self._cut_count))
        return place

    def leave(self, place: Place) -> None:
        """Wait for it no more."""
        self._places.remove(place)
        if self._items and not self._places:
            # It may listen still. A chunk that never goes keeps it from joining half an item to the next.
            self._cut(self.waiting_bytes)
        self._drop_acked()

    def window(self) -> list[Kept]:
        """The chunks that may go now, and have yet to or are lacked."""
        chunks = islice(self.kept, self._ahead + 1)
        return [one for one in chunks if not one.sendings or any(place.lacks(one) for place in self._places)]

    def can_cut(self) -> bool:
        """Whether there is more, and the window has room for it."""
        return bool(self._items) and len(self.kept) <= self._ahead

    def cut(self, chunk_bytes: int) -> Kept | None:
        """A new chunk, if `can_cut`."""
        return self._cut(chunk_bytes) if self.can_cut() else None

    def hear(self, place: Place, ack: Ack) -> bool:
        """Returns whether the ack is news."""
        reached = place.next + (ack.next - place.next) % 256
        sent = {chunk.number for chunk in self.kept if chunk.sendings}
        if reached > place.next and reached - 1 not in sent:
            return False
        have = sent & {reached + 1 + bit for bit in range(AHEAD) if ack.have >> bit & 1}
        is_news = reached > place.next or not have <= place.have
        place.next, place.have = reached, have
        self._drop_acked()
        return is_news

    def _cut(self, chunk_bytes: int) -> Kept:
        chunk = Kept(self._cut_count, b"", self._items[0][1], None)
        while self._items and (room := chunk_bytes - len(chunk.data)):
            item, added_at = self._items.popleft()
            chunk.data += item[:room]
            if len(item) > room:
                self._items.appendleft((item[room:], added_at))
            else:
                chunk.youngest_at = added_at
        self.waiting_bytes -= len(chunk.data)
        self._cut_count += 1
        self.kept.append(chunk)
        return chunk

    def _drop_acked(self) -> None:
        first_lacked = min((place.next for place in self._places), default=self._cut_count)
        while self.kept and self.kept[0].number < first_lacked:
            self.kept.popleft()


class Inflow:
    """The receiving end, from the chunk `first` on."""

    def __init__(self, most_item_bytes: int, first: int = 0, ahead: int = AHEAD) -> None:
        self._most_item_bytes, self._next, self._ahead = most_item_bytes, first, ahead
        self._early: dict[int, tuple[Chunk, int]] = {}
        self._rest = b""

    @property
    def ack(self) -> Ack:
        """What has come."""
        return Ack(self._next % 256, sum(1 << number - self._next - 1 for number in self._early) % 256)

    def take(self, chunk: Chunk, now: int) -> list[tuple[bytes, int]]:
        """The items that this completes, each with how long it has been held. Raises `WireError`."""
        if (ahead := (chunk.number - self._next) % 256) <= self._ahead:
            self._early.setdefault(self._next + ahead, (chunk, now))
        items = []
        while early := self._early.pop(self._next, None):
            (_, held_ms, data), came_at = early
            self._next += 1
            self._rest += data
            while body := self._first_item():
                items.append((body, held_ms + now - came_at))
        return items

    def _first_item(self) -> bytes | None:
        rest = self._rest
        if not rest or (len(rest) == 1 and rest[0] >= 128):
            return None
        length, start = read_varint(rest[:2], 0, self._most_item_bytes)
        if length == 0:
            raise WireError("an item is empty")
        if len(rest) < start + length:
            return None
        self._rest = rest[start + length :]
        return rest[start : start + length]
