"""Sync where more is going on than one pair filling in: streams, several sources, and faults."""

import random
from contextlib import suppress

import pytest

from tests.bench.airtime import EPOCH, START, history, pair
from tests.core.air import Air
from tines import Busy, Contact, MemStore, Quota, StoreFull, TrimPolicy
from tines.core import wire


def fleet(holdings, **conditions):
    air = Air(**conditions)
    air.now = START
    for name, facts in holdings.items():
        node = air.add(name, first_seq=EPOCH)
        for fact in facts:
            node.store.insert(fact, START)
    return air


def publish(air, node, count, every_ms):
    made = []
    for n in range(count):
        made.append(node.observe(b"pose", b"%d" % n, air.now))
        air.run(every_ms)
    return made


def facts_packed(air, **route):
    return sum(len(pack.facts) for pack in air.frames(wire.Pack, **route))


def test_a_stream_of_new_facts_does_not_starve_the_backlog_at_one_poll_a_tick():
    backlog = history(500)
    air, a, b = pair(backlog, backlog[:1])
    air.link("a", "b")
    for n in range(400):  # A control loop: one new fact and one poll in each tick.
        a.observe(b"pose", b"%d" % n, air.now)
        air.tick(100)
    assert all(b.store.contains(fact.id) for fact in backlog)
    assert facts_packed(air) <= 499 + 400


def test_a_stream_is_relayed_over_a_link_with_fewer_frames_a_second_than_facts():
    air = fleet({"a": [], "b": [], "c": []})
    a, b, c = air.nodes.values()
    send, free_at = b.transport.send, {"c": 0}

    def slow_to_c(addr, frame):
        if air.now < free_at.get(addr, 0):
            raise Busy
        free_at["c"] = air.now + 200 if addr == "c" else free_at["c"]
        send(addr, frame)

    b.transport.send = slow_to_c
    air.link("a", "b")
    air.link("b", "c")
    made = publish(air, a, 300, every_ms=50)
    assert all(map(c.store.contains, made[:-40]))


def feeding(sources, had, count=4_000, **conditions):
    facts = history(count)
    air = fleet({"joiner": facts[:had], **{f"source {n}": facts for n in range(sources)}}, **conditions)
    for n in range(sources):
        air.link("joiner", f"source {n}")
    return air


@pytest.mark.parametrize("had", [0, 500])
@pytest.mark.parametrize("frame_ms", [0, 10])
def test_a_joiner_among_several_peers_gets_most_facts_once(had, frame_ms):
    air = feeding(4, had, frame_ms=frame_ms)
    assert air.run(30_000, until=air.in_step)
    air.run(5_000)
    assert facts_packed(air) < 1.5 * (4_000 - had)


@pytest.mark.parametrize("had", [0, 500])
def test_a_feeder_whose_facts_never_come_holds_up_no_other_for_long(had):
    air = feeding(2, had, count=1_000)
    air.passes = lambda source, target, frame: (source, frame[1]) != ("source 0", wire.Pack.TAG)
    assert air.run(10_000, until=air.in_step)


def test_a_full_peer_without_sync_is_not_flooded_and_is_filled_once_it_has_room():
    air, *_ = pair(history(1_000), [])
    plain = air.add("b", MemStore(Quota(facts=200)), sync=False)
    air.link("a", "b")
    air.run(20_000)
    air.log.clear()
    air.run(60_000)
    assert len(air.frames(wire.Obs)) < 150
    plain.store.quota = Quota()
    assert air.run(60_000, until=air.in_step)


def test_trimmed_facts_come_back_from_a_peer_without_sync_when_the_policy_loosens():
    air, a, _ = pair([], [])
    plain = air.add("b", sync=False)
    air.link("a", "b")
    publish(air, plain, 50, every_ms=10)
    a.trim(TrimPolicy(max_facts=10), air.now)
    air.run(10_000)
    assert len(a.store) == 10
    a.trim(TrimPolicy(), air.now)
    assert air.run(20_000, until=air.in_step)


def upset(air, name, rng, epoch):
    node = air.nodes[name]
    match rng.choice(["burst", "restart", "wipe", "trim", "quota", "contact"]):
        case "burst":
            with suppress(StoreFull):
                for n in range(60):
                    node.observe(b"cell/%d" % (n % 5), bytes(rng.choice([1, 1, 1, 300])), air.now)
        case "restart" | "wipe" as kind:  # Its peers are not told.
            air.add(name, node.store if kind == "restart" else None, first_seq=epoch << 32)
            air.nodes[name].transport.arrived.extend(Contact(b) for a, b in sorted(air.links) if a == name)
        case "trim":
            node.trim(rng.choice([TrimPolicy(max_facts=20), TrimPolicy(keep_per_topic=1)]), air.now)
        case "quota":
            node.store.quota = Quota(facts=len(node.store) + 5)
        case "contact":
            node.transport.arrived.append(Contact(min(b for a, b in air.links if a == name)))


@pytest.mark.parametrize("seed", range(6))
def test_a_ring_agrees_and_goes_quiet_after_restarts_trims_and_reordering(seed):
    rng, facts = random.Random(seed), history(200)
    holdings = {name: rng.sample(facts, rng.choice([0, 100, 198])) for name in "abcd"}
    air = fleet(holdings, mtu=rng.choice([244, 1400]), loss=0.2, jitter_ms=rng.choice([50, 1_500]), seed=seed)
    for names in ("ab", "bc", "cd", "da"):
        air.link(*names)
    for epoch in range(12):
        upset(air, rng.choice("abcd"), rng, epoch)
        air.run(rng.choice([3, 300, 4_000]))
    for node in air.nodes.values():
        node.store.quota = Quota()
        node.trim(TrimPolicy(), air.now)
    assert air.run(120_000, until=air.in_step)
    air.loss = 0
    air.run(60_000)
    air.log.clear()
    air.run(60_000)
    assert {type(frame) for frame in air.frames()} == {wire.Digest}


def test_a_choosy_node_whose_quota_is_raised_before_it_fills_gets_the_rest():
    facts = history(300)
    air, _, b = pair(facts, [], MemStore(Quota(facts=100)))
    b.trim(TrimPolicy(keep_per_topic=1), air.now)
    air.link("a", "b")
    assert air.run(1_000, until=lambda: bool(air.frames(wire.Pack)))
    b.store.quota = Quota()
    assert air.run(20_000, until=air.in_step)
