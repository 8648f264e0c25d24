"""Everything that can happen to a fleet. Each step takes the fleet, the node it befalls and a `Random`."""

from random import Random

from tests.traces.script import robot
from tines_reference import wire

TOPICS = [b"", b"a", b"a/1", b"a/2", b"b\xff"]
STRANGER = 9


def other(fleet, addr, random):
    return random.choice([a for a in fleet.addrs if a != addr])


def payload(random):
    return random.randbytes(random.choice([0, 1, 1, 3, 3, 3, 3, 3, 60, 60, 200, random.randrange(1030)]))


def duration(fleet, random):
    """A time on or beside one of the limits."""
    of = fleet.limits
    limit = random.choice(
        [
            1,
            of.retry_ms,
            of.retry_ms,
            of.summary_ms,
            3 * of.summary_ms,
            of.turn_ms,
            of.reassembly_ms,
            of.idle_ms,
        ]
    )
    return limit + random.choice([-1, 0, 0, 1])


def lifetime(fleet, random):
    return random.choice([0, 1, 4, 20, 20, 100]) * duration(fleet, random)


def recent_id(fleet, random):
    return random.choice(fleet.ids[-8:] or [bytes(16)])


def exchange(fleet, addr, random):
    wait = random.choice(
        [0, 1, fleet.limits.retry_ms // 5, fleet.limits.retry_ms // 2, fleet.limits.retry_ms]
    )
    fleet.exchange(random.randint(1, 10), wait, random, loss=random.choice([0, 0, 0.2, 0.6]))


def meet(fleet, addr, random):
    fleet.meet(addr, other(fleet, addr, random), announced=random.random() < 0.8)


def part(fleet, addr, random):
    fleet.part(addr, other(fleet, addr, random), announced=random.random() < 0.6)


def observe(fleet, addr, random):
    for _ in range(random.choice([1, 1, 2, 5])):
        fleet.call(addr, "observe", random.choice(TOPICS), payload(random))


def post(fleet, addr, random):
    for _ in range(random.choice([1, 1, 3])):
        to = robot(random.choice([*fleet.addrs, STRANGER]))
        fleet.call(addr, "observe_to", to, random.choice(TOPICS), payload(random), lifetime(fleet, random))


def done(fleet, addr, random):
    shown = [id for _, id, _ in fleet.call(addr, "inbox")]
    fleet.call(addr, "done", shown[0] if shown else recent_id(fleet, random))


def trim(fleet, addr, random):
    limits = [random.randrange(3), duration(fleet, random), random.randrange(8), random.randrange(10)]
    fleet.call(addr, "trim", *(limit if random.random() < 0.4 else None for limit in limits))


def look(fleet, addr, random):
    fleet.call(addr, "belief", random.choice(["latest", "self"]), random.choice(TOPICS))
    fleet.call(addr, "get", recent_id(fleet, random))
    fleet.call(addr, "inbox")
    fleet.call(addr, "store")
    fleet.say(addr, "events")


def leap(fleet, addr, random):
    fleet.now += duration(fleet, random)
    fleet.poll(addr)


def tick_backwards(fleet, addr, random):
    fleet.poll(addr, behind=duration(fleet, random))


def change_link(fleet, addr, random):
    fleet.say(addr, "link", other(fleet, addr, random), random.choice(["ok", "ok", "busy", "error"]))


def change_mtu(fleet, addr, random):
    mtu = random.choice(
        [84, 85, 85, 165, 166, 1500, 9000, random.randrange(85, 300), random.randrange(85, 1500)]
    )
    fleet.say(addr, "mtu", other(fleet, addr, random), mtu)


def fail_flushes(fleet, addr, random):
    """The disk fails for as long as a few other things happen."""
    fleet.say(addr, "flush", random.choice(["fail", "undo"]))
    for step in random.choices([exchange, exchange, observe, post, done, trim, leap], k=3):
        step(fleet, addr, random)
    fleet.say(addr, "flush", "ok")


def crash(fleet, addr, random):
    """The power goes, often with a change not yet flushed."""
    random.choice([observe, post, done, trim, exchange])(fleet, addr, random)
    fleet.boot(addr)


def garbage(fleet, addr, random):
    """A frame that nobody takes."""
    good = wire.encode(robot(STRANGER), wire.Ack([recent_id(fleet, random)]))
    own = wire.encode(robot(addr), wire.Summary(0, bytes(8)))
    frame = random.choice([good[: random.randrange(len(good))], good + b"\0", b"\3" + good[1:], own])
    fleet.tell(addr, "recv", random.randrange(6), frame)


def forge(fleet, addr, random):
    """Well-formed frames that no honest peer sent. These can lose mail."""
    source = random.choice([other(fleet, addr, random), random.randrange(4, 16)])
    dest = wire.Dest(robot(random.choice(fleet.addrs)), lifetime(fleet, random))
    observation = wire.Observation(
        robot(random.choice([STRANGER, STRANGER + 1])),
        random.choice([0, 1 << 32]) + random.randrange(4),
        random.choice([0, 5, dest.lifetime_ms, dest.lifetime_ms + 1, 2**40]),
        random.choice([None, 2**64 - 1]),
        random.choice(TOPICS),
        random.choice([b"", bytes(100)]),
        random.choice([None, dest]),
        random.choice([None, (1, 1, bytes(64)), (9, 9, b"")]),
    )
    pieces = wire.frames_of(observation, random.choice([85, 120]))
    fleet.ids.append(observation.id)
    for frame in random.choice(
        [
            [observation] * random.randint(1, 2),
            random.sample(pieces, len(pieces)),
            random.choices(pieces, k=2),
            [wire.Frag(observation.id, random.randrange(2), 2, bytes(random.choice([1, 700])))] * 2,
            [wire.Ack([recent_id(fleet, random) for _ in range(4)])],
            [wire.Summary(random.randrange(2**32), random.randbytes(random.choice([1, 2, 16])))],
        ]
    ):
        sender = robot(source if random.random() < 0.9 else STRANGER)
        fleet.tell(addr, "recv", source, wire.encode(sender, frame))


HONEST = [*[exchange] * 6, *[meet, observe, post] * 2, part, done, trim, look, leap, tick_backwards]
HONEST += [change_link, change_mtu, fail_flushes, crash, garbage]
STEPS = [*HONEST, forge, forge]


def wander(fleet, seed, steps, choices=STEPS):
    """A random run, in which more befalls node 0 than the others."""
    random = Random(seed)
    for _ in range(steps):
        random.choice(choices)(fleet, random.choice([0, *fleet.addrs]), random)
    look(fleet, 0, random)
