"""Two flows over a made-up medium, in virtual time. Their promises are checked as they run."""

from collections import Counter, deque
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count
from math import ceil
from random import Random

from tines.core.transport import Busy
from tines.links.flow.crowd import Crowd
from tines.links.flow.flow import Flow
from tines.links.sealed.sealer import DATAGRAMS

MOST_ITEMS = 3000  # In a flow's containers. No test here has nearly so much in flight.


@dataclass
class Weather:
    rate: int = 100  # Bytes a millisecond.
    delay_ms: int = 5
    jitter_ms: int = 0
    loss: float = 0
    duplicate: float = 0
    busy: float = 0
    unsent_ms: int | None = None  # The medium is busy while it has so much to send, as BLE is.
    mtu: int = 1500  # With IPv6 and UDP.


def items_in(flow):
    """How much is in all the containers of a flow's parts."""
    parts = [part for part in vars(flow).values() if type(part).__module__.startswith("tines.links.flow")]
    fields = [field for part in parts for field in getattr(part, "__dict__", {}).values()]
    return sum(len(field) for field in fields if isinstance(field, (list, deque, set, dict)))


class End:
    """A flow, and a driver that calls it only when it has asked, or a packet or a frame has come."""

    def __init__(self, pair, packaging, flushes, began_at):
        self.pair, self.packaging, self.flushes = pair, packaging, flushes
        self.flow = Flow(self._transmit, packaging, Crowd(), 2 * pair.weather.delay_ms, began_at)
        self.peer = None
        self.backlog, self.inbox = deque(), []
        self.on_the_way, self.taken_at = Counter(), {}
        self.numbers = count()
        self.newest_sent = -1
        self._line_free_at = 0
        self._turns = 0  # In a row, after which it was still due.

    def offer(self, frames):
        self.backlog += frames
        self.take_turn()

    def next_turn(self):
        times = [self.flow.due, self.inbox[0][0] if self.inbox else None]
        return min((time for time in times if time is not None), default=None)

    def take_turn(self):
        flow, now = self.flow, self.pair.now
        self._call(flow.tick, now)
        while self.inbox and self.inbox[0][0] <= now:
            _, _, number, contents, sent_at = heappop(self.inbox)
            for arrival in self._call(flow.receive, number, contents, now, now) or ():
                self._check(arrival, sent_at)
        while self.backlog and flow.has_room:
            frame = self.backlog.popleft()
            self.on_the_way[frame] += 1
            self.taken_at.setdefault(frame, now)
            flow.send(frame, now, now)
        if self.flushes:
            self._call(flow.flush, now)
        self._turns = self._turns + 1 if flow.due is not None and flow.due <= now else 0
        assert self._turns < 20, "it asks for ticks at once for ever"

    def tick_early(self):
        flow, sent, had_room = self.flow, self.newest_sent, self.flow.has_room
        flow.tick(self.pair.now)
        # While the medium is busy, all else waits too.
        assert (sent, had_room) == (self.newest_sent, flow.has_room) or self.pair.now < flow._busy_until, (
            "it had work before it was due"
        )
        if flow.has_room != had_room:
            self.take_turn()

    def _call(self, method, *arguments):
        flow, had_room = self.flow, self.flow.has_room
        result = method(*arguments)
        if flow.has_room and not had_room:
            wake_by = max(self.pair.now + 1, flow._busy_until)
            assert flow.due is not None and flow.due <= wake_by, "there is room, and no wake-up"
        return result

    def _check(self, arrival, sent_at):
        if self.pair.is_honest:
            frame, sender = arrival.frame, self.peer
            assert sender.on_the_way[frame] > 0, "a frame arrived twice, or altered"
            sender.on_the_way[frame] -= 1
            assert arrival.held_ms <= sent_at - sender.taken_at[frame], "held_ms overstates"

    def _transmit(self, contents, has_pieces):
        pair, weather, random = self.pair, self.pair.weather, self.pair.random
        size, number = len(contents) + self.packaging.envelope, next(self.numbers)
        assert size <= self.packaging.largest_packet, "a packet is too large for the medium"
        queued_ms = self._line_free_at - pair.now
        if random.random() < weather.busy or (weather.unsent_ms and queued_ms > weather.unsent_ms):
            raise Busy("no room")
        self.newest_sent = number
        if size + 48 <= weather.mtu and queued_ms < 2000:
            self._line_free_at = max(self._line_free_at, pair.now) + size / weather.rate
            for _ in range((random.random() >= weather.loss) * (1 + (random.random() < weather.duplicate))):
                at = ceil(self._line_free_at) + weather.delay_ms + random.randint(0, weather.jitter_ms)
                heappush(self.peer.inbox, (at, next(pair.ties), number, contents, pair.now))
        return number


class Pair:
    def __init__(self, seed=0, weather=None, packaging=DATAGRAMS, flushes=True, now=100_000, age_ms=0):
        self.random, self.ties = Random(seed), count()
        self.weather, self.now = weather or Weather(), now
        self.is_honest = True  # Whether each flow hears only the other.
        self.ends = one, other = [End(self, packaging, flushes, now - age_ms) for _ in range(2)]
        one.peer, other.peer = other, one

    def run(self, ms):
        until = self.now + ms
        while times := [(at, n) for n, end in enumerate(self.ends) if (at := end.next_turn()) is not None]:
            at, which = min(times)
            if at > until:
                break
            if at > self.now + 1 and self.random.random() < 0.2:
                self.now = at - 1
                self.ends[which].tick_early()
                continue
            self.now = max(self.now, at)
            self.ends[which].take_turn()
        self.now = until
        for end in self.ends:
            if end.flow.due is None:
                end.tick_early()
            assert not self.is_honest or items_in(end.flow) < MOST_ITEMS, "its state grows"

    def settle(self, within_ms=300_000):
        """Run until all has arrived and nothing more is due."""
        for _ in range(within_ms // 1000):
            self.run(1000)
            if all(end.next_turn() is None for end in self.ends):
                break
        for end in self.ends:
            assert not end.backlog and not end.on_the_way.total(), "a frame never arrived"
            assert end.next_turn() is None, "it never goes quiet"
            flow = end.flow
            assert flow.unconfirmed_since is None and flow.owed_since is None, "it still waits for an ack"
            assert not flow._incoming._done and not flow._incoming._partials, "its state grows"
            assert flow._outgoing.queued_bytes == flow._recovery.bytes_in_flight == 0, "it has miscounted"
