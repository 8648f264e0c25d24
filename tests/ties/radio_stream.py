"""The stream from a, in a session or a broadcast of real radio links. RadioStreamTrace.tla reads this."""

from typing import NamedTuple

from tests.ties.ether import Ether, last_sealed
from tines import Received
from tines.core.codec import sized
from tines.links.radio import packets
from tines.links.radio.options import Air
from tines.links.radio.packets import BROADCAST, KIND, RECORD, Ack, Chunk, RecordKey
from tines.links.radio.session import frame_of
from tines.links.radio.stream import Inflow, Place

AIR = Air(57_600, rate=19_200, packet=48)
FORGED = -1
HEAD_START = 220  # Chunks that go unrecorded, so that indexes and packet numbers soon wrap.


class Listener(NamedTuple):
    """Its parts at both ends. `first` is the number that it gives the first recorded chunk."""

    place: Place
    inflow: Inflow
    first: int
    down: RecordKey  # With which it opens chunks,
    up: RecordKey  # and with which the sender opens its acks.
    state: object = None


class Story(Ether):
    """Each frame fills one chunk, and ends with its number. A subclass finds the stream's parts.

    `loss` and `taping` are shares of the stream's packets. Those in `deaf` hear none of a's.
    """

    def __init__(self, seed):
        super().__init__(seed, AIR, "abc")
        self.listeners, self.deaf, self.tape, self.taping, self.is_over = {}, set(), [], 0, False
        self.a = None
        self.a, b = self.meet("ab")
        self.outflow, self.chunk_bytes, self.queue = self.source()
        self.first = self.queued = self.outflow._cut_count
        self.send(HEAD_START)
        self.first = self.queued
        self.listen(b)

    def at_random(self, rounds):
        for _ in range(rounds):
            self.loss, self.taping = self.random.choice([0, 0.1, 0.2]), 0.15
            self.send(self.random.choice([1, 3, 20]), within_ms=self.random.choice([300, 3000]))
            self.play()
            self.play()
        self.loss = self.taping = 0
        self.send(0)

    def listen(self, node):
        self.listeners[node] = self.parts_of(node)
        node.events.clear()
        self.note("Join", node.name)

    def send(self, count, within_ms=600_000):
        for number in range(self.queued, self.queued + count):
            self.queue.append(frame_of(self.body(number - self.first), self.a.id))
        self.queued, self.a.due_at, outflow = self.queued + count, self.now, self.outflow
        self.run(within_ms, lambda: self.is_over or (outflow._cut_count == self.queued and not outflow.kept))

    def body(self, number):
        return b"\1".ljust(self.chunk_bytes - 5) + number.to_bytes(4, "little", signed=True)

    def play(self, index=None):
        if self.tape and not self.is_over:
            index = self.random.randrange(len(self.tape)) if index is None else index
            kind, node, value, number, packet = self.tape.pop(index)
            if parts := self.listeners.get(node):
                hearer, key = (node, parts.down) if kind == "chunk" else (self.a, parts.up)
                self.note("Play", kind, node.name, number - key.number, value)
                self.deliver([hearer], packet)

    def on_timers(self, node):
        for listener in list(self.listeners):
            if not (self.is_over or (self.a.session(listener) and listener.session(self.a))):
                self.on_end(listener)

    def on_end(self, listener):
        self.is_over = True

    def on_air(self, sender, packet):
        watched = list(self.listeners) if sender is self.a else [self.a] * (sender in self.listeners)
        if self.is_over or packet[0] & KIND != self.kind or not watched:
            self.deliver(self.others(sender), packet, is_watched=False)
            return
        missed = [one for one in watched if self.random.random() < self.loss or one.name in self.deaf]
        heard, sealer = {one.name for one in watched if one not in missed}, self.sealer_of(sender)
        ack, chunk = self.read(last_sealed(sealer, packet))
        is_taped, number = self.random.random() < self.taping, sealer.number - 1
        if sender is not self.a:
            next = (ack.next - self.first) % 256
            self.note("Ack", sender.name, next, bool(heard), is_taped)
            self.tape += [("ack", sender, next, number, packet)] * is_taped
        elif chunk:
            taped, k = [self.random.choice(watched)] * is_taped, _number_in(chunk.data)
            self.note("Chunk", k, (chunk.number - self.first) % 256, heard, {one.name for one in taped})
            self.tape += [("chunk", one, k, number, packet) for one in taped]
        else:
            self.note("NoChunk", heard)
        self.deliver([one for one in self.others(sender) if one not in missed], packet)

    def deliver(self, hearers, packet, is_watched=True):
        for hearer in hearers:
            self.hear(hearer, packet)
            self.take_events(hearer)
        if is_watched:
            self.note("Holds", {self._look(*listener) for listener in self.listeners.items()})

    def _look(self, node, parts):
        handed = tuple(_number_in(event.frame) for event in node.events if type(event) is Received)
        node.events.clear()
        early = frozenset((k - parts.first, _number_in(it[0].data)) for k, it in parts.inflow._early.items())
        askings = parts.state.tries if parts.state else -1
        return (
            node.name,
            parts.inflow._next - parts.first,
            early,
            handed,
            parts.place.next - self.first,
            askings,
        )


def _number_in(data):
    return int.from_bytes(data[-4:], "little", signed=True)


class InASession(Story):
    kind, read = RECORD, staticmethod(packets.read_record)

    def source(self):
        b = self.nodes["b"]
        return self.a.session(b).outflow, self.a.session(b)._chunk_bytes, self.a.queued[b.addr]

    def sealer_of(self, node):
        return node.session(*self.others(node))._sealer

    def parts_of(self, node):
        near, far = self.a.session(node), node.session(self.a)
        return Listener(near._place, far._inflow, self.first, far.opener, near.opener)


class InABroadcast(Story):
    kind = BROADCAST

    def source(self):
        return self.a.link._broadcast._outflow, self.a.link._broadcast._chunk_bytes, self.a.shouts

    def sealer_of(self, node):
        return node.link._broadcast._sealer

    def read(self, contents):
        acks, chunk = packets.read_broadcast(contents)
        return dict(acks).get(self.sealer_of(self.a).label), chunk

    def parts_of(self, node):
        near, far = _listener(self.a, node), _listener(node, self.a)
        first = far.inflow._next - (near.place.next - self.first)
        return Listener(near.place, far.inflow, first, far.opener, near.opener, near)

    def add_listener(self):
        """On a good channel, with nothing under way."""
        c = self.start("c")
        self.until(self.all_have_met)
        self.until(lambda: all(_listener(one, it).opener for one, it in self.pairs()))
        self.listen(c)

    def forge(self, kind=None, distance=None, offset=None):
        """As a member that listens to both. It may use up packet numbers."""
        if self.listeners and not self.is_over:
            node, parts = self.random.choice(list(self.listeners.items()))
            kind = kind or self.random.choice(["chunk", "ack"])
            distance = self.random.choice([0, 0, 3, 255]) if distance is None else distance
            index = parts.place.next + (self.random.choice([-1, 0, 1, 2, 63]) if offset is None else offset)
            if kind == "chunk":
                hearer, key, contents = node, parts.down, ([], Chunk(index, 0, sized(self.body(FORGED))))
            else:
                ack = self.sealer_of(self.a).label, Ack(index % 256, 0)
                hearer, key, contents = self.a, parts.up, ([ack], None)
            forger = RecordKey(key.key, key.label, key.number + distance)
            self.note("Forge", kind, node.name, distance, (index - self.first) % 256)
            self.deliver([hearer], forger.seal(BROADCAST, packets.write_broadcast(*contents)))

    def on_end(self, listener):
        """The recording goes on only if the sender has given up on one that does not get any further."""
        is_stuck = listener.session(self.a) and self._stuck == {listener.instance}
        self.is_over = not is_stuck or len(self.listeners) == 1
        if is_stuck:
            self.note("Drop", listener.name)
            del self.listeners[listener], self.nodes[listener.name]

    def deliver(self, *arguments, **options):
        super().deliver(*arguments, **options)
        self._stuck = {session.instance for session in self.nodes["a"].link._broadcast.stuck()}


def _listener(node, peer):
    return node.link._broadcast.listeners[node.session(peer)]
