"""Programs that use a `Node` over a sealed link with no `Robot`, by the loop of docs/links.md."""

from collections import deque
from random import Random

from tests.stack.network import Network, Path
from tines import MemStore, Node, Transport
from tines.links import Links
from tines.links.sealed.link import DatagramLink
from tines.sim.agenda import NODES, Agenda

FLEET_KEY = bytes(32)
HOUR = 3_600_000


class Wrapper(Transport):
    """As written for 1.0, so it hides the measured path from its node."""

    def __init__(self, links):
        self.links = links

    def poll(self):
        return self.links.poll()

    def send(self, addr, frame):
        self.links.send(addr, frame)

    def mtu(self):
        return self.links.mtu()


class Program:
    """It never calls `flush`."""

    def __init__(self, site, name, calls, wrapped, **options):
        self.agenda, self.name, self.arrived, self.wake_at = site.agenda, name, deque(), None
        link = DatagramLink(
            FLEET_KEY,
            transmit=lambda target, datagram: site.network.send(name, target, datagram),
            receive=lambda: self.arrived.popleft() if self.arrived else None,
            entropy=Random(name).randbytes,
            peers=[f"udp:{other}" for other in calls],
        )
        self.links = Links([link])
        transport = Wrapper(self.links) if wrapped else self.links
        self.node = Node(name.encode().ljust(16), 1, MemStore(), transport, **options)
        self.wake_by(self.agenda.now)

    def put(self, value=b"v"):
        self.wake_by(self.agenda.now)
        return self.node.observe(b"t/%d" % self.node.next_seq, value, self.agenda.now)

    def send(self, to, value=b"v"):
        self.wake_by(self.agenda.now)
        return self.node.observe_to(to.node.id, b"task", value, HOUR, self.agenda.now)

    def has(self, *ids):
        return all(map(self.node.store.contains, ids))

    def wake_by(self, at):
        if at is not None and (self.wake_at is None or at < self.wake_at):
            self.wake_at = at
            self.agenda.add(at, NODES, self._work)

    def _work(self):
        now = self.agenda.now
        if self.wake_at != now:
            return
        self.wake_at = None
        for _ in range(10_000):
            self.links.tick(now)
            self.node.poll(now)
            at = self.links.wake_at(self.node.next_poll(now))
            if not self.arrived and (at is None or at > now):
                return self.wake_by(at)
        raise AssertionError(f"{self.name} asks to be polled at once for ever")


class Site:
    def __init__(self, path=None):
        self.agenda, self.path, self.programs = Agenda(0), path or Path(), {}
        self.network = Network(self.agenda, Random(0), self._deliver)

    def add(self, name, calls=(), wrapped=False, **options):
        for other in calls:
            for ends in (name, other), (other, name):
                self.network.line(*(f"udp:{end}" for end in ends)).path = self.path
        self.programs[name] = Program(self, name, calls, wrapped, **options)
        return self.programs[name]

    def run(self, ms):
        """The bytes that were sent meanwhile."""
        before = self._bytes()
        self.agenda.run_until(self.agenda.now + ms)
        return self._bytes() - before

    def time_until(self, condition, most_ms=300_000):
        start = self.agenda.now
        while not condition() and self.agenda.now - start < most_ms:
            self.run(10)
        return self.agenda.now - start

    def _bytes(self):
        return sum(line.offered_bytes for line in self.network.lines.values())

    def _deliver(self, name, source, datagram):
        program = self.programs[name]
        program.arrived.append((datagram, source, 0))
        program.wake_by(self.agenda.now)
