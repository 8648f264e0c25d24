"""A fleet for the radio's scenes, and a stage that writes down each command and its output."""

from tests.traces.driver import line, octets
from tests.traces.identity.driver import id_of, secret_of
from tests.traces.identity.formats import issued, robot, short
from tests.traces.radio.driver import FLEET_KEY, RadioDriver, raw
from tines_reference import radio_wire, wire
from tines_reference.introduction import Introduction
from tines_reference.radio_wire import Ack, Chunk, Contents, Key
from tines_reference.signatures import private_key, sign
from tines_reference.wire import Dest, Observation

SERIALS = {"base": 1, "rover": 2, "scout": 3, "probe": 4}
FOUNDERS = ("base", "rover")
ROBOT, LEAF = radio_wire.BROADCASTS, radio_wire.LEAF


def link_key(name):
    return private_key(secret_of(name, SERIALS[name]), "link")


def carried(record):
    return short(issued(record))


def introduction(name, fill, serial=None):
    record = robot(name, serial or SERIALS[name])
    rest = record.signing_key + record.mail_key + carried(record)[-64:]
    return Introduction(record.serial, name, 0, fill * 4, None if name in FOUNDERS and not serial else rest)


def body(frame):
    """A frame as an item's body."""
    data = wire.encode(bytes(16), frame)
    return data[1:2] + data[18:]


def fact(name, seq, to=None):
    plain = Observation(id_of(name), seq, 0, None, b"soil", b"0.31", to and Dest(id_of(to), 60_000))
    return sign(plain, private_key(secret_of(name, SERIALS.get(name, 9)), "sign"))


class Stage:
    def __init__(self):
        self.driver, self.lines = RadioDriver(), ["format 1"]

    def scene(self, title):
        self.lines += ["", f"# {title}."]
        self.do("reset")

    def note(self, text):
        self.lines.append(f"# {text}.")

    def do(self, *words):
        """The packet that it sent, if any."""
        output = self.driver.run(line(*words))
        self.lines += [line(*words), *(f"> {it}" for it in output)]
        return next((octets(it[5:]) for it in output if it.startswith("sent ")), None)

    def boot(self, node, fill, flags=ROBOT, upgrade="ended", new_keys=None, **changes):
        """The node `rover.2` is another life, or another copy, of `rover`. `new_keys` is a later serial."""
        name, fill = node.partition(".")[0], octets(fill)
        if name not in SERIALS:
            self.do("boot", node, fill, flags, "upgrading", None, None)
            return
        me = introduction(name, fill, new_keys)
        self.do(
            "boot", node, fill, flags, upgrade, secret_of(name, me.serial), me._replace(**changes).encode()
        )
        for record in dict.fromkeys([*(robot(it, SERIALS[it]) for it in FOUNDERS), robot(name, me.serial)]):
            self.do("learn", node, carried(record))

    def __getitem__(self, node):
        return self.driver.stations[node]

    def instance(self, node):
        return raw(self[node].instance)

    def hello(self, node):
        return self.do("hello", node)

    def hear(self, nodes, packet):
        """The last reply."""
        return [self.do("hear", node, packet) for node in nodes.split()][-1]

    def queue(self, node, to, *frames, size=400):
        bodies = [it if isinstance(it, bytes) else body(it) for it in frames]
        self.do("queue", node, to if to == "all" else self.instance(to), size, *bodies)

    def send(self, node, to, first, chunk=None, held=0):
        return self.do("send", node, to if to == "all" else self.instance(to), first, chunk, held)

    def say(self, node, to, first, chunk=None, held=0):
        packet = self.send(node, to, first, chunk, held)
        self.hear(to, packet)
        return packet

    def tell(self, node, to, *frames):
        """One chunk with these."""
        self.queue(node, to, *frames)
        return self.say(node, to, "04", len(self.session(node, to).chunks) - 1)

    def shout(self, node, hearers, *frames):
        """The same, in a Broadcast."""
        self.queue(node, "all", *frames)
        packet = self.send(node, "all", "86", len(self[node].broadcast_chunks) - 1)
        self.hear(hearers, packet)
        return packet

    def session(self, node, to):
        return self[node].sessions[self[to].instance]

    def greet(self, initiator, responder):
        """The Open and the Accept. The initiator is then live, and the responder is not."""
        open = self.hear(initiator, self.hello(responder))
        accept = self.hear(responder, open)
        self.hear(initiator, accept)
        return open, accept

    def meet(self, initiator, responder):
        """A whole handshake, and the items with which each stream begins. Gives the first three packets."""
        packets = list(self.greet(initiator, responder))
        for node, to, first in (initiator, responder, "84"), (responder, initiator, "04"):
            for chunk in range(len(self.session(node, to).chunks)) or [None]:
                packets.append(self.say(node, to, first, chunk))
        return packets[:3]


def changed(packet, **fields):
    """A greeting, as anyone who has the fleet key can remake it."""
    return radio_wire.read_greeting(FLEET_KEY, packet)._replace(**fields).encode(FLEET_KEY)


def forged(key, first, index, *bodies):
    """A record with these items, by one who has this key. The key's owner does not know of it."""
    acks = [] if first & radio_wire.KIND == radio_wire.BROADCAST else [Ack(b"", 0, 0)]
    contents = Contents(acks, Chunk(index, 0, b"".join(map(wire.sized, bodies))) if bodies else None)
    return Key(key.key, key.label, key.number).seal(first, contents.encode(first & radio_wire.KIND))
