"""Radio links without robots, in virtual time, under the watcher.

The channel takes as long as a transparent modem does, and loses what `loss` and `drops` say. Nothing
collides. Every step checks that `next_tick` moves on.
"""

import heapq
from collections import defaultdict, deque
from itertools import count
from random import Random

from tests.links.medium import KEY
from tests.links.named import Barn, Card
from tests.radio.watcher import Watcher
from tines.core.transport import Busy, Contact, Lost, Received
from tines.links.radio.link import RadioLink
from tines.links.radio.options import Air
from tines_reference import radio_line, wire

MINUTE, HOUR = 60_000, 3_600_000
QUICK = Air(57_600, rate=19_200)
MOST_STEPS_AT_ONCE = 50


def on_the_line(packet):
    return b"".join(map(radio_line.line_of, radio_line.segments_of(packet, 512)))


class Node:
    """One life of a link. It sends what is queued as the link has room, and keeps what comes."""

    def __init__(self, world, name, gate, air):
        self.world, self.name, self.gate = world, name, gate
        self.id = world.barn.id(name.partition(".")[0])
        entropy = world.watcher.noting(Random(world.random.random()).randbytes)
        self.link = RadioLink("radio", KEY, gate, air, entropy)
        self.instance = self.link._handshakes._instance
        self.addr, self.contacts, self.events = f"radio#{self.instance:08x}", {}, []
        self.queued, self.shouts, self.serials = defaultdict(deque), deque(), count(1)
        self.due_at, self.gone_at = world.now, 0

    def frames(self, number, size):
        topic, serials = b"t", (next(self.serials) for _ in range(number))
        facts = (wire.Observation(self.id, n, 0, None, topic, bytes([n % 256]) * size) for n in serials)
        return [wire.encode(self.id, fact) for fact in facts]

    def tell(self, peer, number=1, size=10):
        self.queued[peer.addr] += (frames := self.frames(number, size))
        self.due_at = self.world.now
        return frames

    def shout(self, number=1, size=10):
        self.shouts += (frames := self.frames(number, size))
        self.due_at = self.world.now
        return frames

    def got(self, peer, overheard=False):
        return [
            event.frame
            for event in self.events
            if type(event) is Received and (event.addr, event.overheard) == (peer.addr, overheard)
        ]

    @property
    def losses(self):
        return [event.addr for event in self.events if type(event) is Lost]

    @property
    def drops(self):
        return self.link.status()[0].drops

    def session(self, peer):
        return self.link.measured_path(peer.addr)

    def step(self, data=b""):
        """As a service does. Returns what the link wrote."""
        link, now = self.link, self.world.now
        link.tick(now)
        if data:
            link.hear(data)
        while event := link.poll():
            self.note(event)
        self.feed()
        link.flush(now)
        self.due_at = link.next_tick()
        assert self.due_at >= now, "next_tick is in the past"
        return link.take_output()

    def note(self, event):
        assert (event.addr in self.contacts) == (type(event) is not Contact), f"{event} is out of turn"
        self.events.append(event)
        if type(event) is Contact:
            self.contacts[event.addr] = None
            if not self.gate or self.world.has_anonymous:  # As a node does, and so its id is known.
                self.queued[event.addr].appendleft(wire.encode(self.id, wire.Ack([bytes(16)])))
        elif type(event) is Lost:
            del self.contacts[event.addr]

    def feed(self):
        for addr in self.contacts:
            try:
                while self.queued[addr]:
                    self.link.send(addr, self.queued[addr][0])
                    self.queued[addr].popleft()
            except Busy:
                pass
        channels = (self.link.measured_path(addr).channel for addr in self.contacts)
        channel = next(filter(None, channels), None)
        while channel and self.shouts and channel.has_room:
            channel.send(self.shouts.popleft())


class World:
    """`sent` has each (time, name, packet). `drops(sender, hearer, packet)` picks packets to lose."""

    def __init__(self, air=QUICK, loss=0.0, seed=0, has_anonymous=False, is_watched=True):
        self.air, self.loss, self.random, self.now = air, loss, Random(seed), 1000
        self.has_anonymous, self.is_watched = has_anonymous, is_watched
        self.barn = Barn(self, names=tuple("abcdefgh"), is_new=not has_anonymous)
        self.watcher, self.nodes, self.sent = Watcher(KEY), {}, []
        self.drops = lambda sender, hearer, packet: False
        self.flying, self.order, self.cards = [], count(), {}

    def start(self, name, has_keys=True, air=None):
        """`a.2` is a copy of `a`. A name that is running starts again."""
        gate = None
        if has_keys:
            gate = self.barn.gate(name.partition(".")[0], card=self.cards.setdefault(name, Card(self)))
            self.watcher.know(gate.secret)
        self.nodes[name] = Node(self, name, gate, air or self.air)
        return self.nodes[name]

    def meet(self, names, **options):
        nodes = [self.start(name, **options) for name in names]
        self.until(self.all_have_met)
        self.until(lambda: all(one.session(it).unconfirmed_since is None for one, it in self.pairs()))
        return nodes

    def pairs(self):
        return [(one, it) for one in self.nodes.values() for it in self.nodes.values() if one is not it]

    def all_have_met(self):
        return all(it.addr in one.contacts for one, it in self.pairs())

    def remove(self, name, *told):
        record = self.barn.remove(name)
        for node in told:
            node.gate.members.add(record)
            self.watcher.refuses(node.name, name)
            node.due_at = self.now

    def inject(self, node, packet):
        self.write(node, node.step(on_the_line(packet)))

    def write(self, node, data):
        if self.is_watched:
            self.watcher.line(node.name, data)
        line = b""
        receiver = radio_line.Receiver()
        for stretch in filter(None, data.split(radio_line.END)):
            line += radio_line.END + stretch + radio_line.END
            for packet in receiver.feed(radio_line.END + stretch + radio_line.END):
                self.launch(node, packet, line)
                line = b""

    def launch(self, node, packet, line):
        self.sent.append((self.now, node.name, packet))
        line_ms = 10_000 * len(line) / self.air.baud
        node.gone_at = max(node.gone_at, self.now + line_ms) + self.air_ms(packet)
        for hearer in self.nodes.values():
            if hearer is not node and not (
                self.drops(node, hearer, packet) or self.random.random() < self.loss
            ):
                heapq.heappush(
                    self.flying, (round(node.gone_at + line_ms), next(self.order), hearer.name, line)
                )

    def air_ms(self, packet):
        segments = -(-len(packet) // (self.air.packet - 5))
        return 10_000 * (len(packet) + 24 * segments) / (self.air.rate or self.air.baud)

    def until(self, is_done, ms=30 * MINUTE):
        assert self.run(ms, is_done), f"not within {ms} ms"

    def run(self, ms, is_done=lambda: False):
        end, steps = self.now + ms, 0
        while not is_done():
            node, data = min(self.nodes.values(), key=lambda node: node.due_at), b""
            at = min(node.due_at, self.flying[0][0]) if self.flying else node.due_at
            if at > end:
                self.now = end
                return False
            if self.flying and self.flying[0][0] == at:
                _, _, name, data = heapq.heappop(self.flying)
                node = self.nodes.get(name)
            steps = steps + 1 if at <= self.now and not data else 0
            assert steps < MOST_STEPS_AT_ONCE, "next_tick is stuck"
            self.now = max(self.now, at)
            if node:
                self.write(node, node.step(data))
        return True
