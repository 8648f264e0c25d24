"""Scripted traces of facts, trims and beliefs."""

from tests.traces.script import NOTHING, QUOTAS
from tines_reference import wire
from tines_reference.rules import MAX
from tines_reference.wire import Summary, frames_of


def facts(s):
    """Facts spread by summary and by announcement."""
    s.boot()
    first = s.call("observe", b"door/1", b"open")
    s.now += 5
    s.call("observe", b"door/2", b"shut")
    s.note("The longest topic and payload are taken; one byte more is not.")
    s.call("observe", bytes(64), bytes(1024))
    s.call("observe", bytes(65), b"")
    s.call("observe", b"", bytes(1025))
    s.note("A peer that lacks everything is sent it, youngest first. An ack ends the resends of one.")
    s.say("contact", 1)
    s.give(1, NOTHING)
    s.ack(1, first, bytes(16))
    s.settle(s.of.retry_ms - 1)
    s.settle(1)
    s.call("trim", None, 0, None, None)
    s.note("A fact from one peer is acked and goes on to the other. A duplicate is acked and keeps its age.")
    s.greet(2)
    fact = s.fact(age=70, observed_at=12345, sig=(9, 9, b"any"))
    s.give(1, fact)
    s.give(1, fact._replace(age_ms=0, sig=None))
    s.call("get", fact.id)
    s.note("An unacked fact is given up after its quick tries, until a summary asks again.")
    s.linger(s.of.retry_ms * (s.of.quick_tries + 3), s.of.retry_ms, 1, 2)
    s.give(2, NOTHING, NOTHING)
    s.note("A filter that holds the fact asks for nothing, however far it is folded.")
    for size in 1, 4, 512:
        s.give(1, Summary(99, wire.bitmap(wire.positions(99, size, fact.id), size)))
    s.note("A fact that is trimmed while it waits is not sent, and may come back.")
    s.call("observe", b"door/1", b"shut")
    s.call("trim", None, None, 0, None)
    s.give(1, fact)
    s.call("store")


def many_facts(s):
    """More facts than the queue, the ack buffer, one summary and the quota can take."""
    s.boot(salt=2**32 - 2)
    s.say("link", 1, "busy")
    batch = [s.fact(age=n * 7 % 50, payload=b"") for n in range(QUOTAS[s.size][0] + 1)]
    s.give(1, *batch)
    s.call("observe", b"no", b"room")
    s.say("mtu", 1, 85 if s.size == "tiny" else 9000)
    s.say("link", 1, "ok")
    s.settle()
    s.note("The summary shrinks to fit the MTU, and then leaves out the oldest facts.")
    for mtu in 85, 88, 89, 536, 537:
        s.say("mtu", 1, mtu)
        s.greet(1)
        s.settle(s.of.summary_ms)
    s.note("Each summary goes on from where the last one stopped.")
    s.say("lost", 1)
    s.give(2, NOTHING, NOTHING)
    for _ in range(3):
        s.ack(2, *s.node.contacts[2].fact_out or [bytes(16)])
        s.give(2, NOTHING)
    s.note("Announcing to a full queue drops its last id.")
    s.call("trim", None, None, QUOTAS[s.size][0] - 4, None)
    s.say("link", 2, "busy")
    s.give(2, NOTHING, NOTHING)
    for n in range(4):
        s.call("observe", b"new", bytes([n]))
    s.say("link", 2, "ok")
    s.ack(2, *s.node.contacts[2].fact_out or [bytes(16)])
    for _ in range(12):
        s.step()


def trims(s):
    """The four limits of a trim, and their order."""
    s.boot()
    for policy in (
        [None] * 4,
        [2, None, None, None],
        [None, 20, None, None],
        [None, None, 3, None],
        [1, 45, 1, 9],
    ):
        s.note("Seven facts: within one observer the higher seq is the newer, whatever the ages say.")
        s.call("trim", 0, None, None, None)
        ages = [
            (7, b"a", 10),
            (7, b"a", 50),
            (8, b"a", 20),
            (8, b"a", 21),
            (9, b"a", 20),
            (7, b"b", 20),
            (7, b"", 0),
        ]
        s.give(1, *(s.fact(observer, topic, age=age) for observer, topic, age in ages))
        s.call("trim", *policy)
        s.call("store")
    s.note("The count takes facts, then released mail, then the oldest carried mail, and never the inbox.")
    released = s.mail(to=5, age=1)
    s.give(1, s.mail(to=5, age=5), s.mail(to=5, age=9), released, s.mail(to=0, age=99))
    s.greet(2)
    s.settle()
    s.linger(s.of.retry_ms * (s.of.quick_tries + 1), s.of.retry_ms, 2)
    s.ack(2, released.id)
    s.settle()
    for count in range(5, -1, -1):
        s.call("trim", None, None, None, count)
        s.call("store")
        s.settle(s.of.retry_ms)


def beliefs(s):
    """Newest, within and between observers and epochs."""
    s.boot()
    s.call("belief", "latest", b"")
    s.call("observe", b"door/1", b"mine")
    s.now += 100
    for why, observation in {
        "A younger fact wins": s.fact(7, b"door/1", age=50, seq=5),
        "A lower seq loses though it looks younger": s.fact(7, b"door/1", age=10, seq=4),
        "A higher seq wins though it looks older": s.fact(7, b"door/2", age=60, seq=6),
        "A repeated seq goes to the higher id": s.fact(7, b"door/2", b"again", age=70, seq=6),
        "Between epochs age decides": s.fact(7, b"door/1", age=55, seq=1 << 32),
        "A tie goes to the higher observer": s.fact(8, b"door/1", age=55, seq=1),
        "And then to the higher seq": s.fact(8, b"door/1", age=55, seq=2 << 32),
        "Carried mail is invisible": s.mail(5, topic=b"door/1"),
        "The inbox is not": s.mail(0, topic=b"door/2"),
    }.items():
        s.note(f"{why}.")
        s.give(1, observation)
        for policy, prefix in ("latest", b"door"), ("latest", b"door/1"), ("self", b""), ("self", b"door/2"):
            s.call("belief", policy, prefix)
    s.call("belief", "self", b"door/11")


def extremes(s):
    """Ages that saturate, and the latest time."""
    s.boot()
    forever = s.mail(to=0, lifetime=MAX, age=MAX)
    s.give(1, s.fact(7, age=MAX), s.fact(8, age=MAX - 5), s.fact(6, age=MAX - 9), s.fact(5, b"u", age=2**63))
    s.give(1, forever, s.mail(to=5, lifetime=MAX - 1, age=MAX - 3), s.mail(to=5, lifetime=MAX, age=MAX - 1))
    pieces = frames_of(s.fact(4, payload=bytes(60), age=MAX - 2), 85)
    s.give(1, pieces[0])
    for wait in 2, 1, 20:
        s.now += wait
        s.call("store")
        s.call("belief", "latest", b"t")
    s.give(1, *pieces[1:])
    s.give(2, NOTHING)
    s.call("done", forever.id)
    s.call("trim", 3, MAX, 3, MAX)
    s.now = 2**63 - 1 - s.of.retry_ms
    s.give(2, NOTHING)
    s.settle(s.of.retry_ms)
    s.call("store")


SCENARIOS = [facts, many_facts, trims, beliefs, extremes]
