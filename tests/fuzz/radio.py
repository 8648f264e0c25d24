"""Two radio links that trust a third, which sends anything: on the line, in greetings, and under its keys."""

from tests.links.medium import KEY
from tests.radio.bare import HOUR, World
from tines.core.transport import Received
from tines.links.radio.options import Air
from tines_reference import radio_wire, wire
from tines_reference.radio_wire import BROADCAST, BYE, RECORD, Ack, Chunk, Contents, Key
from tines_reference.rules import varint

MOST_STEPS = 24
AIRS = [Air(57_600, 19_200), Air(9600, packet=48), Air(57_600, packet=512), Air(115_200, 64_000, duty=0.1)]
EDGES = [0, 1, 255, 2**32, 2**64 - 2, 2**64 - 1]


class Story:
    def __init__(self, tape):
        self.tape, self.told = tape, []
        has_keys = tape.randrange(4) < 3
        self.world = World(tape.choice(AIRS), has_anonymous=not has_keys, is_watched=False)
        self.victim, self.friend, self.liar = self.world.meet("abc", has_keys=has_keys)

    def some(self, most):
        return self.tape.take(self.tape.randrange(most))

    def first(self, kind):
        return kind | self.tape.getrandbits(2) << 6

    def give(self, packet):
        self.world.inject(self.victim, packet[:512] or b"\0")

    # Before the seal.

    def line(self):
        self.world.write(self.victim, self.victim.step(self.some(64)))

    def packet(self):
        self.give(bytes([self.first(self.tape.randrange(8))]) + self.some(48))

    def copy(self):
        tape = self.tape
        packet = self.world.sent[-1 - tape.randrange(len(self.world.sent))][2]
        place = tape.randrange(len(packet))
        self.give(packet[:place] + self.some(3) + packet[place + tape.randrange(3) :])

    # Behind it.

    def greeting(self):
        tape = self.tape
        true = [packet for _, _, packet in self.world.sent if radio_wire.kind_of(packet) <= radio_wire.ACCEPT]
        old = radio_wire.read_greeting(KEY, true[-1 - tape.randrange(len(true))])
        instances = [node.instance for node in self.world.nodes.values()]
        fields = {
            "first": self.first(tape.randrange(1, 4)),
            "flags": tape.getrandbits(8),
            "sender": tape.choice([*instances, 0, 1, 2**32 - 1]),
            "to": tape.choice([self.victim.instance, 0]),
            "nonce": self.victim.link._handshakes._nonces[-1] if self.victim.link._handshakes._nonces else 0,
            "attempt": tape.getrandbits(8),
            "body": old.body[: tape.choice([0, 31, 48, 512])],
        }
        changes = {name: value for name, value in fields.items() if tape.getrandbits(1)}
        self.give(old._replace(**changes).encode(KEY))

    def item(self):
        tape = self.tape
        label = tape.choice([self.victim.link._broadcast._sealer.label, b"zz"])
        key = b"\x80" + bytes(32) + label + tape.take(1) + varint(tape.choice(EDGES))
        return tape.choice(
            [wire.sized(it) for it in (key, b"\x81" + self.friend.id, b"\x03a")] + [self.some(9)]
        )

    def contents(self, kind, next):
        tape = self.tape
        if not tape.randrange(8):
            return self.some(12)
        label = self.victim.link._broadcast._sealer.label * (kind == BROADCAST)
        ack = Ack(label, tape.choice([0, 1, 2, 9, 64, 255]), tape.getrandbits(8))
        index = (next + tape.choice([0, 0, 0, 1, 8, 9, 63, 64, 255])) % 256
        data = b"".join(self.item() for _ in range(tape.randrange(3)))
        return Contents([ack], Chunk(index, tape.choice(EDGES), data) if data else None).encode(kind)

    def seal(self, opener, kind, next):
        number = opener.number + self.tape.choice([0, 0, 1, 255])
        if number < 2**64:
            self.give(Key(opener.key, opener.label, number).seal(self.first(kind), self.contents(kind, next)))

    def record(self):
        if session := self.victim.session(self.liar):
            self.seal(session.opener, self.tape.choice([RECORD] * 7 + [BYE]), session._inflow.ack.next)

    def broadcast(self):
        """Its own, or the friend's, whose key it has as a listener."""
        session = self.victim.session(self.tape.choice([self.liar, self.friend]))
        if (listener := self.victim.link._broadcast.listeners.get(session)) and listener.opener:
            self.seal(listener.opener, self.tape.choice([BROADCAST] * 3 + [RECORD]), listener.inflow.ack.next)

    # Life goes on.

    def talk(self):
        size = self.tape.choice([0, 100, 300])
        self.told += self.friend.tell(self.victim, 2, size)
        self.victim.tell(self.liar, 2, size)
        self.tape.choice([self.victim, self.friend]).shout(2, size)

    def wait(self):
        self.world.loss = self.tape.choice([0, 0.3, 1])
        self.world.run(self.tape.choice([1, 30, 300, 3000, 20_000]))

    def sleep(self):
        self.world.now += self.tape.choice([1000, HOUR])

    def unplug(self):
        self.victim.link.reset()
        self.victim.due_at = self.world.now

    def judge(self):
        world, victim, friend = self.world, self.victim, self.friend
        del world.nodes["c"]
        world.loss, deadline, last = 0, world.now + 2 * HOUR, []
        while not world.run(10_000 * bool(last), lambda: set(last) & set(victim.got(friend))):
            assert world.now < deadline, "the links heal"
            last.extend(friend.tell(victim))  # An earlier one may have gone with its session.
        facts = iter(self.told + last)
        assert all(frame in facts for frame in victim.got(friend) if frame[1] == 1), (
            "once, in order, and true"
        )
        if victim.gate:
            ids = {node.addr: node.id for node in (friend, self.liar)}
            for event in victim.events:
                assert type(event) is not Received or event.frame[2:18] == event.proven == ids[event.addr]
        victim.link.status()
        victim.link.close()


STEPS = (
    "line packet copy greeting greeting record record record broadcast broadcast talk wait wait sleep unplug"
)


def check(tape):
    story = Story(tape)
    for _ in range(MOST_STEPS):
        if tape.data:
            getattr(story, tape.choice(STEPS.split()))()
    story.judge()
