"""A real node with mail, an honest peer and a member that lies, on real radio links.

RadioKeysTrace.tla reads this.
"""

from itertools import combinations, permutations

from tests.radio.bare import QUICK
from tests.ties.ether import Ether, last_sealed
from tines import Busy, Delivered, MailState, MemStore, Node, Received, Transport
from tines.core import wire
from tines.core.codec import sized, varint
from tines.links.radio import packets
from tines.links.radio.broadcast import KEY_ITEM
from tines.links.radio.packets import BROADCAST, KIND, RECORD, Ack, Chunk, RecordKey
from tines.links.radio.session import body_of

NAMES, HONEST, NONE = "abm", "ab", ("none",)
MEET_MS, STEP_MS = 200_000, 8000


class Gated(Transport):
    """a's link. It is too busy for the mail, but for the peer to which the story lets that be offered."""

    def __init__(self, story, link):
        self.story, self.link = story, link

    def poll(self):
        return self.link.poll()

    def send(self, addr, frame):
        is_mail = isinstance(wire.decode(frame, True), wire.Obs)
        if is_mail and not (self.story.asker and addr == self.story.asker.addr):
            raise Busy
        self.link.send(addr, frame)
        if is_mail:
            self.story.note("Offer", self.story.asker.name, self.story.is_stored)

    def mtu(self):
        return self.link.mtu()

    def measured_path(self, addr):
        return self.link.measured_path(addr)


class Story(Ether):
    """Each step is a method. Greetings pass only between the two that are to meet, and nothing is lost."""

    def __init__(self, seed):
        super().__init__(seed, QUICK, NAMES)
        self.has_anonymous = True  # So each begins its contacts with a frame, as a node does.
        self.a, self.b, self.m = map(self.start, NAMES)
        self.removal = self.barn.remove("m")
        self.node = Node(self.a.id, 0, store := MemStore(), Gated(self, self.a.link))
        self.mail, self.store = self.node.observe_to(self.b.id, b"task", b"go", 2**31, self.now), store
        self.meeting, self.asker, self.is_stored, self.taker = set(), None, False, "nobody"
        self.keys, self.loot, self._held = {}, {}, {}
        self._look()

    def scripted(self, steps):
        for name, *arguments in steps:
            if self.taker == "nobody":
                getattr(self, name)(*arguments)
                self._look()
        return self.events

    def at_random(self, count):
        return self.scripted(self._step() for _ in range(count))

    def meet(self, name, other):
        one, peer, self.meeting = self.nodes[name], self.nodes[other], {name, other}
        self.note("Meet", name, other)
        self.run(MEET_MS, lambda: one.session(peer) and peer.session(one))
        self.meeting = set()
        self.run(STEP_MS)

    def part(self, name, other):
        self.note("Part", name, other)
        self._end_sessions(name, other)
        self._end_sessions(other, name)

    def learn(self, name):
        self.note("Learn", name)
        self.nodes[name].gate.members.add(self.removal)
        self.nodes[name].due_at = self.now
        self._end_sessions("m", name)
        self.run(STEP_MS)

    def wait(self):
        """Long enough for each to broadcast."""
        self.run(60_000)

    def offer(self, name):
        self.asker, self.a.due_at = self.nodes[name], self.now
        self.run(STEP_MS)
        self.asker = None

    def ack(self, name, peer="a"):
        """In its own session."""
        node, peer = self.nodes[name], self.nodes[peer]
        if node.session(peer) and (node is self.m or self.is_stored):
            self.note("Ack", name, "Record", ("session", name, peer.name))
            node.queued[peer.addr].append(self._ack_frame())
            node.due_at = self.now
            self.run(STEP_MS)

    def forge(self, kind, owner):
        """m seals an ack with a key of its own, or one of that owner's, and numbers it as a expects."""
        if owner == "session" and (session := self.m.session(self.a)):
            name, key = ("session", "m", "a"), session._sealer
        elif keys := [key for key in self._keys_of_m() if self.keys[key.key][1] == owner]:
            key = self.random.choice(keys)
            name = self.keys[key.key]
        else:
            return
        number, index = key.number, 0
        for session, listener in self.a.link._broadcast.listeners.items():
            for opener in (session.opener, listener.opener):
                if opener and opener.key == key.key:
                    number, index = (
                        opener.number,
                        (listener.inflow if kind == "Broadcast" else session._inflow)._next,
                    )
        chunk, key = Chunk(index, 0, sized(body_of(self._ack_frame()))), RecordKey(key.key, key.label, number)
        self.note("Ack", "m", kind, name)
        if kind == "Broadcast":
            self.hear(self.a, key.seal(BROADCAST, packets.write_broadcast([], chunk)))
        else:
            self.hear(self.a, key.seal(RECORD, packets.write_record(Ack(0, 0), chunk)))
        self.run(STEP_MS)

    def pass_off(self, name):
        """m gives this peer, as its own, a key that it has had from the other."""
        keys = [key for key in self.loot.values() if self.keys[key.key][1] != name]
        if keys and (session := self.m.session(self.nodes[name])):
            key = self.random.choice(keys)
            session.outflow.add(bytes((KEY_ITEM, *key.key, *key.label, 0)) + varint(key.number), self.now)
            self.m.due_at = self.now
            self.run(STEP_MS)

    def serve(self, node):
        if node is not self.a:
            super().serve(node)
            if node is self.b and not self.is_stored and any(map(_brings_mail, node.events)):
                self.is_stored = True
                self.note("Offer", "b", True)
            node.events.clear()
            return
        self.node.poll(self.now)
        for event in self.node.drain_events():
            if isinstance(event, Delivered) and self.store.mail_state(self.mail) is not MailState.CARRIED:
                self.taker = next(one.name for one in self.nodes.values() if one.id == event.peer)

    def due_at(self, node):
        due_at = super().due_at(node)
        return min(due_at, self.now + 500) if node is self.a and self.asker else due_at

    def on_air(self, sender, packet):
        kind = packet[0] & KIND
        if kind == BROADCAST and sender.name in HONEST:
            sealer = sender.link._broadcast._sealer
            assert last_sealed(sealer, packet) is not None
            if (event := ("Broadcast", sender.name, self._name_of(sender, sealer))) not in self.events[-2:]:
                self.note(*event)
        for hearer in self.others(sender):
            if kind >= RECORD or {sender.name, hearer.name} == self.meeting:
                self.hear(hearer, packet)

    def _step(self):
        random = self.random
        honest, pair = random.choice(HONEST), random.choice(["ab", "am", "bm"])
        steps = {
            ("meet", *pair): 8,
            ("part", *pair): 2,
            ("learn", honest): 1,
            ("wait",): 1,
            ("offer", random.choice("bm")): 2,
            ("ack", random.choice("bm"), "a"): 1,
            ("ack", "b", "m"): 1,
            ("forge", "Broadcast", random.choice([*NAMES, "b", "session"])): 5,
            ("forge", "Record", random.choice([*NAMES, "b"])): 4,
            ("pass_off", honest): 1,
        }
        return random.choices(list(steps), list(steps.values()))[0]

    def _end_sessions(self, name, other):
        node = self.nodes[name]
        if session := node.session(self.nodes[other]):
            node.link._end(session)
            node.due_at = self.now

    def _ack_frame(self):
        return wire.encode(wire.Ack(self.m.id, (self.mail,)))

    def _keys_of_m(self):
        return [self.m.link._broadcast._sealer, *self.loot.values()]

    def _name_of(self, node, sealer):
        epoch = sum(name[1] == node.name for name in self.keys.values())
        return self.keys.setdefault(sealer.key, ("broadcast", node.name, epoch))

    def _look(self):
        if self.taker != "nobody":  # The model's story ends here.
            self.note("Released", self.taker)
            return
        own = {name: self._name_of(node, node.link._broadcast._sealer) for name, node in self.nodes.items()}
        holds = {name: dict.fromkeys(NAMES, NONE) for name in NAMES}
        for node, peer in permutations(self.nodes.values(), 2):
            listener = node.link._broadcast.listeners.get(node.session(peer))
            if key := listener and listener.opener:
                holds[node.name][peer.name] = self.keys[key.key]
                self.loot |= {key.key: key} if node is self.m else {}
                if self._held.get((node, peer)) is not key:
                    self._held[node, peer] = key
                    self.note("GiveKey", peer.name, node.name, self.keys[key.key])
        pairs = combinations(self.nodes.values(), 2)
        live = {frozenset((one.name, it.name)) for one, it in pairs if one.session(it) or it.session(one)}
        self.note("Holds", live, own, {name: holds[name] for name in HONEST})


def _brings_mail(event):
    return type(event) is Received and isinstance(wire.decode(event.frame, True), wire.Obs)
