"""Facts between whole nodes. Byte counts are exact, so the benchmark's targets are held here too."""

import random

import pytest

from tests.bench import airtime
from tests.bench.airtime import history, pair
from tests.core.air import DAY, Air, Script, node_id, settle
from tines import Delivered, Dropped, Limits, MemStore, Node, Observation, Quota, TrimPolicy
from tines.core import wire


def test_stores_in_step_meet_cheaply():
    assert airtime.in_step(2_000) <= 300


def test_a_small_difference_costs_little():
    assert airtime.ten_differ(10_000) <= 8_000


def test_a_late_joiner_pays_little_more_than_the_facts():
    assert airtime.late_join(2_000) <= 120


@pytest.mark.parametrize(
    "policy",
    [TrimPolicy(), TrimPolicy(max_count=200), TrimPolicy(max_age_ms=30_000), TrimPolicy(keep_per_topic=0)],
)
def test_a_link_goes_quiet_whatever_one_side_keeps(policy):
    assert airtime.quiet_with_trim(1_000, policy) <= 2_000


def test_a_link_goes_quiet_with_undeliverable_mail_on_both_sides():
    assert airtime.quiet_with_mail(100) <= 2_000


@pytest.mark.parametrize("quota", [False, True])
def test_a_small_node_gets_its_own_across_and_is_not_flooded(quota):
    assert airtime.small_meets_large(5_000, quota) <= 60_000


@pytest.mark.parametrize("frames", [20, 31, 57])
@pytest.mark.parametrize("policy", [None, TrimPolicy(keep_per_topic=100, max_facts=10_000)])
def test_cut_contacts_bring_the_youngest_first_and_nothing_twice(frames, policy):
    assert airtime.cut_contacts(1_500, frames, policy)[0] == 0


def test_mail_goes_before_a_backlog_of_facts():
    air, a, b = pair(history(1_000), [], frame_ms=10)
    a.observe_to(b.id, b"task", b"go", DAY, air.now)
    air.link("a", "b")
    assert air.run(1_000, until=lambda: len(b.store) > 0) and b.inbox(air.now)


@pytest.mark.parametrize(("mtu", "loss"), [(1400, 0.2), (85, 0.0), (85, 0.2), (244, 0.2)])
@pytest.mark.parametrize("seed", range(3))
def test_stores_converge_under_loss_and_at_any_mtu(mtu, loss, seed):
    rng, facts = random.Random(seed), history(600)
    air, *_ = pair(rng.sample(facts, 400), rng.sample(facts, 500), mtu=mtu, loss=loss, seed=seed)
    air.link("a", "b")
    assert air.run(60_000, until=air.in_step)


def test_a_slow_link_carries_no_fact_twice():
    air, *_ = pair(history(300), [], delay_ms=2_000, frame_ms=500)
    air.link("a", "b")
    assert air.run(60_000, until=air.in_step)
    air.run(30_000)
    assert sum(len(pack.facts) for pack in air.frames(wire.Pack)) == 300


@pytest.mark.parametrize("sync", [True, False])
def test_a_new_fact_goes_down_a_chain_at_once_and_is_acked(sync):
    air = Air()
    a, b, c = (air.add(name, sync=sync) for name in "abc")
    air.link("a", "b")
    air.link("b", "c")
    air.run(100)
    fact = a.observe(b"door", b"open", air.now)
    air.run(10)
    assert c.store.contains(fact) and a.store.contains(fact)
    assert a.drain_events() == [Delivered(b.id, fact)]


def test_a_burst_beyond_every_queue_still_arrives():
    air = Air()
    a, *_ = (air.add(name, limits=Limits(window=1, table=4)) for name in "abc")
    air.link("a", "b")
    air.link("b", "c")
    air.run(100)
    for n in range(1_000):
        a.observe(b"cell", b"%d" % n, air.now)
    assert air.run(20_000, until=air.in_step)


def test_a_peer_without_sync_sees_no_optional_frame_and_goes_quiet_beside_a_saturated_filter():
    air, large, _ = pair(history(6_000), [])
    plain = air.add("b", MemStore(Quota(facts=300)), sync=False)
    own = [plain.observe(b"own", b"%d" % n, air.now) for n in range(300)]
    air.link("a", "b")
    assert air.run(60_000, until=lambda: all(map(large.store.contains, own)))
    air.run(4_000)
    assert max(frame[1] for _, _, frame in air.log) <= wire.Ack.TAG
    air.log.clear()
    air.run(10_000)
    assert air.frames(wire.Obs, source="b") == []


def test_a_link_that_drops_the_optional_frames_falls_back_after_a_few():
    air, *_ = pair(history(50), history(50, seed=1))
    air.passes = lambda source, target, frame: frame[1] <= wire.Ack.TAG
    air.link("a", "b")
    assert air.run(10_000, until=air.in_step)
    air.run(600_000)
    assert len(air.frames(wire.Digest, source="a")) <= 10


def test_a_node_without_sync_reports_an_optional_frame_as_malformed():
    node = Node(node_id("me"), 0, MemStore(), Script(), sync=False)
    node.transport.feed("a", wire.Holding(node_id("a"), (bytes(16),)))
    node.poll(0)
    assert [type(event) for event in node.drain_events()] == [Dropped]


def test_facts_come_back_when_a_policy_loosens_or_lapses():
    air, _, b = pair(history(500), [])
    b.trim(TrimPolicy(max_count=100), air.now)
    air.link("a", "b")
    air.run(20_000)
    assert len(b.store) == 100
    b.trim(TrimPolicy(max_count=300), air.now)
    air.run(20_000)
    assert len(b.store) == 300
    air.run(Limits().retention_ms)
    assert air.in_step()


def test_a_peer_that_keeps_one_fact_a_topic_is_not_sent_the_history():
    air, a, b = pair([], [])
    newest = [a.observe(b"cell/%d" % (n % 5), b"%d" % n, air.now) for n in range(2_000)][-5:]
    b.trim(TrimPolicy(keep_per_topic=1), air.now)
    air.meet("a", "b")
    assert set(b.store.ids()) == set(newest) and air.bytes_sent() < 1_000


@pytest.mark.parametrize("bait", ["digest", "summary"])
def test_a_small_frame_buys_bounded_airtime(bait):
    node = Node(node_id("me"), 0, MemStore(), Script())
    for seq in range(5_000):
        node.store.insert(Observation.broadcast(node.id, seq, b"t", bytes(1_000)), 0)
    peer = node_id("peer")
    frame = (
        wire.Digest(peer, 0, 0, bytes(16), None, None, None)
        if bait == "digest"
        else wire.Summary(peer, 0, b"\0")
    )
    node.transport.feed("peer", frame)
    sent = [frame for now in range(0, 60_000, 100) for frame in settle(node, now, wire.Obs | wire.Pack)]
    limits = Limits()
    assert 0 < len(sent) <= (limits.window if bait == "digest" else limits.table * (limits.quick_tries + 1))


@pytest.mark.parametrize("seed", range(12))
def test_a_choosy_peer_ends_with_all_that_it_keeps_whatever_it_began_with(seed):
    rng, facts = random.Random(seed), history(800)
    keep = rng.choice([50, 300, 700])
    policy = rng.choice([TrimPolicy(max_facts=keep), TrimPolicy(max_age_ms=20_000 + 50 * keep)])
    had = [fact for fact in facts[rng.randrange(800) :] if rng.random() < 0.99]
    air, _, b = pair(facts, had, loss=0.1, mtu=rng.choice([244, 1400]), seed=seed)
    b.trim(policy, air.now)
    air.meet("a", "b", ms=19_000)
    assert all(b.store.contains(fact.id) for fact in facts[-keep:])


def test_nodes_that_keep_alike_find_a_fact_that_went_missing_mid_contact():
    facts = history(100)
    air, a, b = pair(facts, facts)
    for node in (a, b):
        node.trim(TrimPolicy(keep_per_topic=100), air.now)
    air.link("a", "b")
    air.run(1_000)
    b.store.remove(facts[50].id)
    for _ in range(11):
        for node in (a, b):
            node.trim(TrimPolicy(keep_per_topic=100), air.now)
        air.run(60_000)
    assert air.in_step()
