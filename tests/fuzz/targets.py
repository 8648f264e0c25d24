"""The fuzz targets. Each takes any bytes, and raises if they lead to a broken promise."""

from contextlib import closing
from random import Random

from tests.differential import weather
from tests.differential.lockstep import Lockstep
from tests.differential.watch import WatchedFleet, agreed_decoding
from tests.fuzz import buggy_member, carried, files, invites, named, post, radio, records, spreading, words
from tests.links import hostile
from tests.traces.impl_driver import ImplDriver
from tests.traces.reference_driver import ReferenceDriver
from tests.traces.script import LIMITS, QUOTAS, robot
from tines_reference import spread_wire, sync_wire, wire

MAX_STEPS = 40


class Tape(Random):
    """Makes each choice from the next bytes of the input, so that a small edit is a small change of story."""

    def __init__(self, data):
        super().__init__(0)
        self.data = data

    def take(self, length):
        taken, self.data = self.data[:length], self.data[length:]
        return taken

    def getrandbits(self, bits):
        return int.from_bytes(self.take((bits + 7) // 8), "big") % 2**bits

    def random(self):
        return self.getrandbits(8) / 256

    def randbytes(self, length):
        return self.take(min(length, 2)).ljust(length, b"\0")


def inject(fleet, addr, tape):
    """Any bytes, usually behind a good header."""
    source = weather.other(fleet, addr, tape)
    header = wire.header(tape.randrange(13), robot(source)) if tape.randrange(8) else b""
    fleet.tell(addr, "recv", source, header + tape.take(tape.randrange(128)))


def tamper(fleet, addr, tape):
    """Change a frame on its way. Unlike one made up, it keeps a live token or id."""
    fleet.exchange(1, 0)
    if fleet.air:
        source, target, frame = fleet.air.pop(tape.randrange(len(fleet.air)))
        place = tape.randrange(len(frame))
        changed = frame[:place] + tape.take(tape.randrange(4)) + frame[place + tape.randrange(4) :]
        fleet.air.append((source, target, changed))


def lie(fleet, addr, tape):
    """A well-formed optional frame with values at the edges."""

    def edge():
        return tape.choice([0, 1, 9, 200, 2**32, 2**63, 2**64 - 1])

    id, depth = weather.recent_id(fleet, tape), tape.choice([0, 1, 4, 5, 20])
    kind = tape.getrandbits(3)
    if kind == 0:
        frame = sync_wire.Digest(
            tape.randrange(2), edge(), id, *(tape.choice([None, edge()]) for _ in range(3))
        )
    elif kind == 1:
        frame = sync_wire.Probe(0, [(depth, int.from_bytes(id, "big") >> 128 - 3 * depth, bytes(32))])
    elif kind == 2:
        fact = wire.Observation(id, edge(), edge(), edge(), b"a", b"", None, (2, 2, tape.take(1)))
        frame = sync_wire.Pack(0, [id], [(0, fact)] * tape.randint(1, 2))
    elif kind == 5:
        marks = [sync_wire.mark_of(robot(tape.choice([0, 1, 9])))] * tape.choice([0, 1, 2, 256])
        frame = sync_wire.Company(min(edge(), 2**32 - 1), marks)
    elif kind == 6:
        frame = sync_wire.Time(tape.getrandbits(2), edge(), id[:4], edge(), tape.choice([None, edge()]))
    elif kind == 7:
        places = [tape.choice([None, sync_wire.Place(min(edge(), 2**32 - 1), edge())]) for _ in range(2)]
        frame = sync_wire.Bookmark(tape.getrandbits(1), tape.randrange(2), *places)
    elif kind == 3 and depth > 1:
        frame = spreading.lie(fleet, tape)
    else:
        frame = sync_wire.Holding([id]) if kind == 3 else wire.Summary(0, b"\xff")
    source = weather.other(fleet, addr, tape)
    fleet.tell(addr, "recv", source, spread_wire.encode(robot(source), frame))


def stock(fleet, tape):
    """Hand both nodes a run of facts, so that sync has something to walk, leap over and probe."""
    for addr in fleet.addrs:
        count = tape.choice([0, 0, 0, 0, 0, 45, 45, 50, 200])
        for start in range(0, count, 50):
            seqs = range(start, min(start + 50, count))
            facts = [(0, wire.Observation(robot(9), seq, seq, None, b"a", b"")) for seq in seqs]
            fleet.tell(addr, "recv", 9, sync_wire.encode(robot(9), sync_wire.Pack(0, [robot(9)], facts)))
        fleet.tell(addr, "lost", 9)


STEPS = [*weather.STEPS, inject, inject, tamper, tamper, lie, lie]


def node(data):
    """Two real nodes, in a story read from `data`. Without sync, each is also held to the reference."""
    tape = Tape(data)
    speakers, size = tape.choice([(), (0,), (0, 1), (0, 1)]), tape.choice(["tiny", "real"])
    drivers = [
        ImplDriver(sync=True) if addr in speakers else Lockstep(ReferenceDriver(), ImplDriver())
        for addr in (0, 1)
    ]
    modes = [tape.choice(["custody", "epidemic"]) for _ in drivers]
    with closing(WatchedFleet(drivers, LIMITS[size], QUOTAS[size], modes, speakers, honest=False)) as fleet:
        for addr in fleet.addrs:
            weather.change_mtu(fleet, addr, tape)
        if size == "real" and len(speakers) == 2:
            stock(fleet, tape)
        fleet.meet(0, 1)
        for _ in range(MAX_STEPS):
            if tape.data:
                tape.choice(STEPS)(fleet, tape.getrandbits(1), tape)
        fleet.exchange(4, 1)
    return fleet


def spread(data):
    """The same for two nodes with feature 4, which are also told lies in its frames."""
    tape = Tape(data)
    size, drivers = tape.choice(["tiny", "real"]), [ImplDriver(sync=True), ImplDriver(sync=True)]
    steps = [*STEPS, *[weather.post, spreading.tell_a_lie, spreading.answer_falsely] * 4]
    with closing(WatchedFleet(drivers, LIMITS[size], QUOTAS[size], ["spread"] * 2, (0, 1), False)) as fleet:
        fleet.meet(0, 1)
        for _ in range(MAX_STEPS):
            if tape.data:
                tape.choice(steps)(fleet, tape.getrandbits(1), tape)
        fleet.exchange(4, 1)
    return fleet


def flow(data):
    """Two flows at work, one of which also gets bundles that make no sense."""
    buggy_member.check(Tape(data))


def radio_story(data):
    """Radio links, one of which lies."""
    radio.check(Tape(data))


TARGETS = {
    "node": node,
    "spread": spread,
    "frames": agreed_decoding,
    "envelope": hostile.check,
    "flow": flow,
    "post": post.check,
    "files": files.check,
    "records": records.check,
    "words": words.check,
    "introduction": named.introduction,
    "named": named.story,
    "invites": invites.check,
    "carried": carried.check,
    "radio": radio_story,
}
