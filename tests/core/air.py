"""Nodes joined by an in-memory medium, woken only as `next_poll` and arrivals ask."""

import random
from bisect import insort
from collections import deque
from itertools import combinations

from tines import Busy, Contact, Lost, MemStore, Node, Received, Transport
from tines.core import wire

DAY = 86_400_000


def node_id(name):
    return name.encode().ljust(16, b".")


class Radio(Transport):
    def __init__(self, air, name):
        self.air, self.name = air, name
        self.arrived = deque()
        self.blocked = set()
        self.free_at = 0

    def poll(self):
        return self.arrived.popleft() if self.arrived else None

    def send(self, addr, frame):
        air = self.air
        if addr in self.blocked or air.now < self.free_at:
            raise Busy
        assert len(frame) <= air.mtu
        self.free_at = air.now + air.frame_ms
        air.log.append((self.name, addr, frame))
        heard = (self.name, addr) in air.links and air.random.random() >= air.loss
        if heard and air.passes(self.name, addr, frame):
            at = air.now + air.delay_ms + (air.random.randrange(air.jitter_ms) if air.jitter_ms else 0)
            insort(air.flying, (at, addr, Received(self.name, frame)), key=lambda item: item[0])

    def mtu(self):
        return self.air.mtu


class Air:
    def __init__(self, mtu=1400, loss=0.0, delay_ms=1, frame_ms=0, jitter_ms=0, seed=0):
        self.mtu, self.loss, self.delay_ms, self.frame_ms = mtu, loss, delay_ms, frame_ms
        self.jitter_ms = jitter_ms
        self.random = random.Random(seed)
        self.passes = lambda source, target, frame: True
        self.now = 0
        self.nodes, self.links, self.log, self.flying = {}, set(), [], deque()

    def add(self, name, store=None, first_seq=0, **options):
        store = MemStore() if store is None else store
        self.nodes[name] = Node(node_id(name), first_seq, store, Radio(self, name), **options)
        return self.nodes[name]

    def link(self, *names):
        for pair in combinations(names, 2):
            for a, b in (pair, pair[::-1]):
                self.links.add((a, b))
                self.nodes[a].transport.arrived.append(Contact(b))

    def cut(self, *pair):
        for a, b in (pair, pair[::-1]):
            self.links.discard((a, b))
            self.nodes[a].transport.arrived.append(Lost(b))
        self.flying = deque(item for item in self.flying if {item[1], item[2].addr} != set(pair))

    def meet(self, *pair, ms=1_000):
        self.link(*pair)
        self.run(ms)
        self.cut(*pair)

    def run(self, ms, until=lambda: False):
        """Returns whether `until` came true in time."""
        end = self.now + ms
        while not until():
            self._land()
            wakes = [self.flying[0][0]] if self.flying else []
            for node in self.nodes.values():
                at = self.now if node.transport.arrived else node.next_poll(self.now)
                if at is not None:
                    wakes.append(at)
                    if at <= self.now:
                        node.poll(self.now)
            soonest = min(wakes, default=end + 1)
            if soonest > end:
                self.now = end
                return until()
            self.now = max(self.now, soonest)
        return True

    def tick(self, ms):
        """Poll every node once, whatever `next_poll` says."""
        self.now += ms
        self._land()
        for node in self.nodes.values():
            node.poll(self.now)

    def _land(self):
        while self.flying and self.flying[0][0] <= self.now:
            _, name, event = self.flying.popleft()
            self.nodes[name].transport.arrived.append(event)

    def frames(self, kind=wire.Frame, source=None, target=None):
        sent = (frame for a, b, frame in self.log if source in (None, a) and target in (None, b))
        return [frame for frame in map(wire.decode, sent) if isinstance(frame, kind)]

    def bytes_sent(self):
        return sum(len(frame) for _, _, frame in self.log)

    def in_step(self):
        return len({node.store.fingerprint(wire.Span()) for node in self.nodes.values()}) == 1


class Script(Transport):
    """A transport that a test feeds by hand."""

    def __init__(self, mtu=1400):
        self.arrived, self.sent, self.size = deque(), [], mtu

    def feed(self, addr, *frames):
        for frame in frames:
            self.arrived.append(Received(addr, frame if isinstance(frame, bytes) else wire.encode(frame)))

    def poll(self):
        return self.arrived.popleft() if self.arrived else None

    def send(self, addr, frame):
        self.sent.append((addr, wire.decode(frame)))

    def mtu(self):
        return self.size


def settle(node, now, kind=wire.Frame):
    """Poll until the node has nothing to do at `now`, and return the frames of one kind that it sent."""
    node.transport.sent.clear()
    node.poll(now)
    while (at := node.next_poll(now)) is not None and at <= now:
        node.poll(now)
    return [frame for _, frame in node.transport.sent if isinstance(frame, kind)]
