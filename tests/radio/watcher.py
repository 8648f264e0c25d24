"""Holds everything that nodes put on the air to docs/radio-format.md, using only the reference.

    watcher = Watcher(fleet_key)
    watcher.know(link_key)                  # each node's private link key
    random = watcher.noting(random)         # hand this to each link, so that its ephemeral keys are known
    watcher.line("rover", data)             # whatever a node writes to its modem; or .packet, for a whole one
    watcher.refuses("base", "rover")        # base has heard that rover was removed, for good

With those keys it follows each handshake and opens each record. It judges senders only, and takes each to
have heard all that was sent, so losses raise no false alarm. It knows nothing of time, turns or duty cycles.
A broken rule raises `Breach` at once. Give it no packet that a test has forged or replayed.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tines_reference import noise, radio_line, radio_stream, radio_wire
from tines_reference.radio_stream import AHEAD_IN_BROADCAST, AHEAD_IN_SESSION, ID_ITEM, KEY_ITEM, Inlet
from tines_reference.radio_wire import (
    ACCEPT,
    ALONE,
    BROADCAST,
    BROADCASTS,
    BYE,
    HELLO,
    LEAF,
    NAMED,
    OPEN,
    OVER,
    Key,
)
from tines_reference.rules import Malformed

KINDS = dict(enumerate(["hello", "open", "accept", "record", "bye", "broadcast"], 1))


class Breach(AssertionError):
    pass


def demand(condition, rule):
    if not condition:
        raise Breach(rule)


class Stream:
    """All that one stream's sender has said."""

    def __init__(self, in_broadcast):
        self.inlet, self.chunks = Inlet(in_broadcast), []  # None for one that was left out
        self.mid_item, self.beginnings = set(), set()  # numbers of chunks

    def begin_at(self, number):
        self.beginnings.add(number)
        demand(number not in self.mid_item, "a listener's first chunk begins with an item")

    def number_of(self, index):
        """The chunk nearest to the first not yet sent."""
        return radio_wire.number_for(len(self.chunks) - 128, index)

    def take(self, chunk):
        """The bodies of the items that end in this chunk, if it is new."""
        number = self.number_of(chunk.place)
        if self.inlet.in_broadcast and number > len(self.chunks):  # Those who needed the rest have gone.
            self.chunks += [None] * (number - len(self.chunks))
            self.inlet = Inlet(in_broadcast=True, next=number)
        demand(0 <= number <= len(self.chunks), "chunks are first sent in order, from 0")
        if number < len(self.chunks):
            demand(chunk.data == self.chunks[number], "a chunk keeps its data")
            return []
        self.chunks.append(chunk.data)
        bodies = [body for body, _ in self.inlet.take(chunk)]
        demand(bodies or chunk.held == 0, "held is 0 if no frame ends in the chunk")
        if self.inlet.data:
            self.mid_item.add(number + 1)
            demand(number + 1 not in self.beginnings, "a listener's first chunk begins with an item")
        return bodies


@dataclass
class End:
    """One end of a session, as a sender. `next` is what it last acked."""

    node: str
    key: Key
    is_responder: bool
    listens: bool
    owes_id: bool
    is_leaf: bool
    other: "End" = None
    stream: Stream = field(default_factory=lambda: Stream(in_broadcast=False))
    next: int = 0
    has_left: bool = False
    is_disowned: bool = False
    has_given_key: bool = False


@dataclass
class Life:
    """One instance of a node."""

    node: str
    hellos: dict = field(default_factory=dict)  # flags, by nonce
    key: Key = None
    stream: Stream = field(default_factory=lambda: Stream(in_broadcast=True))


class Watcher:
    """`counts` has the packets of each kind, and `items` each (node, peer or None for all, body)."""

    def __init__(self, fleet_key):
        self.fleet_key, self.secrets = fleet_key, {}
        self.counts, self.items = Counter(), []
        self.receivers = defaultdict(radio_line.Receiver)
        self.lives, self.present = {}, {}  # by instance, and by node
        self.opens, self.replies, self.ephemerals = defaultdict(list), set(), set()
        self.ends = defaultdict(list)  # by node and label
        self.given, self.refused = defaultdict(set), defaultdict(set)  # peers by key, and by node
        self.spent = set()  # broadcast keys that have been used

    def know(self, key):
        self.secrets |= noise.by_public_key(key)

    def noting(self, random):
        """`random(size)`, whose results may be keys."""

        def draw(size):
            data = random(size)
            if size >= 32:
                self.know(data[:32])
            return data

        return draw

    def refuses(self, node, peer):
        self.refused[node].add(peer)

    def line(self, node, data):
        receiver = self.receivers[node]
        for stretch in filter(None, (receiver.stretch + data).split(radio_line.END)[:-1]):
            segment = radio_line.segment_in(stretch)
            demand(
                not segment or len(segment) >= radio_line.SHORTEST_SEGMENT, f"{node} wrote a short segment"
            )
        for packet in receiver.feed(data):
            demand(packet, f"{node} wrote noise to its modem")
            self.packet(node, packet)

    def packet(self, node, packet):
        try:
            kind = radio_wire.kind_of(packet)
            self.counts[KINDS[kind]] += 1
            demand(len(packet) <= radio_line.MAX_PACKET, "a packet has at most 512 bytes")
            if kind <= ACCEPT:
                self.greeting(node, kind, radio_wire.read_greeting(self.fleet_key, packet))
            else:
                demand(len(packet) >= radio_wire.SHORTEST_RECORD, "a record has at least 20 bytes")
                self.broadcast(node, packet) if kind == BROADCAST else self.record(node, kind, packet)
        except (Breach, radio_wire.Dropped, Malformed) as fault:
            raise Breach(f"{node} sent {packet.hex()}: {fault!r}") from fault

    # Greetings.

    def greeting(self, node, kind, greeting):
        if greeting.sender not in self.lives:
            self.lives[greeting.sender] = self.present[node] = Life(node)
        life = self.lives[greeting.sender]
        demand(life is self.present.get(node), "an instance is new at each start")
        if kind == HELLO:
            demand(
                greeting.nonce not in life.hellos and greeting.attempt == 0,
                "a Hello has a new nonce, and try 0",
            )
            life.hellos[greeting.nonce] = greeting.flags
            if greeting.flags & ALONE:
                self.disown(node)
            return
        demand(greeting.first & OVER, "an Open and an Accept have over")
        demand(greeting.to in self.lives, "it is for an instance that has been heard")
        self.open(greeting) if kind == OPEN else self.accept(node, greeting)

    def disown(self, node):
        """It says that those of its sessions with robots which were live have ended."""
        for ends in self.ends.values():
            for end in ends:
                end.is_disowned |= end.node == node and end.key.number > 0 and not end.other.is_leaf

    def open(self, open):
        hellos = self.lives[open.to].hellos
        demand(not open.flags & LEAF, "a leaf sends no Open")
        demand(open.nonce in hellos, "an Open has the nonce of a Hello")
        demand(open.flags & NAMED <= hellos[open.nonce] & NAMED, "it is named only if the Hello was")
        earlier = self.opens[open.sender, open.to]
        sendings = sum(it.body == open.body for it in earlier)
        demand(open.attempt == sendings % 256, "try counts the sendings of an Open")
        if not sendings:
            self.fresh(open.body)
        earlier.append(open)

    def fresh(self, message):
        demand(message[:32] not in self.ephemerals, "each handshake has a new ephemeral key")
        demand(message[:32] in self.secrets, "the ephemeral key was drawn where the watcher could note it")
        self.ephemerals.add(message[:32])

    def accept(self, node, accept):
        def subject(it):
            return it.nonce, it.attempt, it.flags & NAMED

        opens = [it for it in self.opens[accept.to, accept.sender] if subject(it) == subject(accept)]
        demand(opens, "an Accept has the nonce, try and named of an Open")
        if accept.body in self.replies:
            return
        self.fresh(accept.body)
        self.replies.add(accept.body)
        named = accept.flags & NAMED
        start = radio_wire.begin_handshake(self.fleet_key, named, accept.to, accept.sender)
        for open in reversed(opens):
            try:
                done, _ = start.read(open.body, {})[0].read(accept.body, self.secrets)
            except Malformed:
                continue
            nodes, listens = (self.lives[accept.to].node, node), open.flags & accept.flags & BROADCASTS
            one, other = (
                End(nodes[n], key, n == 1, listens, not named, bool((open, accept)[n].flags & LEAF))
                for n, key in enumerate(radio_wire.keys_of(done))
            )
            one.other, other.other = other, one
            for end in one, other:
                self.ends[end.node, end.key.label].append(end)
            return
        raise Breach("the handshake fails in Noise")

    # Sessions.

    def record(self, node, kind, packet):
        opened = ((end, end.key.open(packet)) for end in self.ends[node, packet[1:3]])
        end, plaintext = next((it for it in opened if it[1] is not None), (None, None))
        demand(end, "a record opens under a session key of its sender's, with a new number")
        demand(not end.has_left, "a Bye ends the session")
        demand(not end.is_disowned or kind == BYE, "a node that is alone has no session but with leaves")
        demand(end.other.key.number or not end.is_responder, "the responder waits for the first record")
        demand(
            end.other.node not in self.refused[node] or kind == BYE, "a session that would be refused ends"
        )
        end.has_left = kind == BYE
        acks, chunk = radio_wire.read_contents(kind, plaintext)
        for ack in acks:
            sent = len(end.other.stream.chunks)
            end.next = radio_stream.acked_by(ack.next, end.next, sent)
            demand(end.next % 256 == ack.next, "next neither goes back, nor passes what was sent")
            demand(not ack.have or end.next + ack.have.bit_length() < sent, "have lists only what was sent")
        if chunk:
            demand(
                end.stream.number_of(chunk.place) <= end.other.next + AHEAD_IN_SESSION,
                "a chunk is at most 8 ahead",
            )
            for body in end.stream.take(chunk):
                self.item(end, body)

    def item(self, end, body):
        self.items.append((end.node, end.other.node, body))
        is_id = body[0] == ID_ITEM and len(body) == 17
        demand(is_id == end.owes_id, "an id is the first item of an anonymous stream, and no other")
        end.owes_id = False
        if body[0] == KEY_ITEM:
            demand(end.listens, "a key is only for a listener")
            key, index = radio_stream.read_key_item(body)
            self.given[key.key].add(end.other.node)
            if not end.has_given_key:
                stream = self.present[end.node].stream
                stream.begin_at(stream.number_of(index))
            end.has_given_key = True

    # Broadcasts.

    def broadcast(self, node, packet):
        demand(node in self.present, "a node greets before it broadcasts")
        life = self.present[node]
        if (plaintext := life.key and life.key.open(packet)) is None:
            life.key, plaintext = self.new_key(life, packet)
        demand(not self.given[life.key.key] & self.refused[node], "a removed robot lacks the key")
        demand(packet[1:3] == life.key.label, "the label stays with its key")
        _, chunk = radio_wire.read_contents(BROADCAST, plaintext)
        if chunk:  # A listener may go unseen, so only a chunk that is sent again shows what is not acked.
            lead = len(life.stream.chunks) - 1 - life.stream.number_of(chunk.place)
            demand(lead <= AHEAD_IN_BROADCAST, "a chunk of a broadcast is at most 63 ahead")
        for body in life.stream.take(chunk) if chunk else ():
            self.items.append((node, None, body))
            counts = body[0] < KEY_ITEM and radio_stream.counts_in_broadcast(
                radio_stream.frame_of(body, bytes(16))
            )
            demand(counts, "a broadcast has only facts and Company")

    def new_key(self, life, packet):
        """Its item may come later or never, so every draw is tried. Its numbers may begin again or go on."""
        for secret in reversed(self.secrets.values()):
            for number in () if secret in self.spent else {0, life.key.number if life.key else 0}:
                key = Key(secret, packet[1:3], number)
                if (plaintext := key.open(packet)) is not None:
                    self.spent.add(secret)
                    return key, plaintext
        raise Breach("a Broadcast opens under its sender's present key with a new number, or under a new key")
