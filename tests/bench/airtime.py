"""Bytes on the air, both ways, for facts with 64-byte payloads. These are counts, so they repeat exactly."""

import random
from collections import Counter

from tests.core.air import DAY, Air, node_id
from tines import MemStore, Observation, Quota, TrimPolicy
from tines.core import wire

START = 10_000_000
EPOCH = 0x5EED_1234 << 32


def history(count, observers=10, seed=0):
    """Facts from a fleet of robots, oldest first, with nine-byte seqs as the service makes them."""
    rng = random.Random(seed)
    robots = [rng.randbytes(16) for _ in range(observers)]
    return [
        Observation(
            rng.choice(robots), EPOCH + n, (count - n) * 50, None, b"cell/%05d" % n, rng.randbytes(64)
        )
        for n in range(count)
    ]


def pair(facts_a, facts_b, store_b=None, **conditions):
    air = Air(**conditions)
    air.now = START
    for name, facts, store in (("a", facts_a, None), ("b", facts_b, store_b)):
        node = air.add(name, store, first_seq=EPOCH)
        for fact in facts:
            node.store.insert(fact, START)
    return air, *air.nodes.values()


def converge(air, within_ms=4_000):
    """Bytes until the stores agree and the link has gone quiet."""
    air.link("a", "b")
    assert air.run(within_ms, until=air.in_step), "the stores did not converge"
    air.run(900)
    return air.bytes_sent()


def in_step(count):
    facts = history(count)
    return converge(pair(facts, facts)[0])


def ten_differ(count, seed=0):
    facts = history(count)
    odd = [fact.id for fact in random.Random(seed).sample(facts, 10)]
    a, b = ([fact for fact in facts if fact.id not in lacking] for lacking in (odd[:5], odd[5:]))
    return converge(pair(a, b)[0])


def late_join(count, observers=10):
    return converge(pair(history(count, observers), [])[0]) / count


def quiet_minute(air, chore=lambda: None):
    """The worst of ten minutes, after one to settle. The chore runs every ten seconds."""
    air.link("a", "b")
    minutes = []
    for _ in range(11):
        air.log.clear()
        for _ in range(6):
            chore()
            air.run(10_000)
        minutes.append(air.bytes_sent())
    return max(minutes[1:])


def quiet(count):
    facts = history(count)
    return quiet_minute(pair(facts, facts)[0])


def quiet_with_trim(count, policy):
    air, _, b = pair(history(count), [])
    return quiet_minute(air, lambda: b.trim(policy, air.now))


def quiet_with_mail(count):
    mail = [
        Observation.addressed(bytes(16), n, b"task", bytes(64), node_id("far"), DAY) for n in range(count)
    ]
    return quiet_minute(pair(mail, mail)[0])


def small_meets_large(count, quota):
    """Bytes in the first minute of a node with 100 facts and room for 200, by quota or by trimming."""
    own = history(100, seed=1)
    air, large, small = pair(history(count), own, MemStore(Quota(facts=200 if quota else None)))
    air.link("a", "b")
    for _ in range(6):
        if not quota:
            small.trim(TrimPolicy(max_count=200), air.now)
        air.run(10_000)
    assert all(large.store.contains(fact.id) for fact in own if quota or fact.age_ms <= 50 * 90)
    return air.bytes_sent()


def cut_contacts(count, frames, policy=None):
    """A joiner is fed through short contacts. Returns facts sent that it had already, and contacts needed."""
    facts = history(count)
    air, _, b = pair(facts, [], frame_ms=10)
    contacts = again = 0
    while not air.in_step():
        had = set(b.store.ids())
        if policy:
            b.trim(policy, air.now)
        air.log.clear()
        air.link("a", "b")
        air.run(60_000, until=lambda: len(air.log) >= frames)
        air.cut("a", "b")
        air.run(100)
        contacts += 1
        assert contacts <= count / 10, "the contacts make no progress"
        sent = Counter(fact.id for pack in air.frames(wire.Pack) for fact in pack.facts)
        again += sum(times - (id not in had) for id, times in sent.items())
        assert set(b.store.ids()) == {fact.id for fact in facts[count - len(b.store) :]}, "not youngest first"
    return again, contacts


def rows():
    """(case, measured, target, unit)"""
    yield "Two stores of 100,000 in step meet", in_step(100_000), 300, "B"
    yield (
        "10 facts differ among 100,000 (worst of 3)",
        max(ten_differ(100_000, s) for s in range(3)),
        8_000,
        "B",
    )
    for observers in (1, 10, 100):
        yield (
            f"Late joiner, 10,000 facts, {observers} observing",
            late_join(10_000, observers),
            120,
            "B a fact",
        )
    yield "Quiet link", quiet(10_000), 2_000, "B a minute"
    for name, policy in (("count", TrimPolicy(max_count=200)), ("age", TrimPolicy(max_age_ms=100_000))):
        yield f"Quiet link, one side trims by {name}", quiet_with_trim(10_000, policy), 2_000, "B a minute"
    yield "Quiet link, both hold 100 undeliverable messages", quiet_with_mail(100), 2_000, "B a minute"
    yield "Facts sent again, 10,000 through contacts of 100 frames", cut_contacts(10_000, 100)[0], 0, "facts"
    yield "Room for 200 meets 100,000, first minute", small_meets_large(100_000, quota=False), None, "B"
