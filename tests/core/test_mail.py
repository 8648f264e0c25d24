"""Mail between whole nodes, with the optional frames and without."""

from dataclasses import replace
from functools import partial

import pytest

from tests.core.air import DAY, Air, Script, node_id, settle
from tests.stores.plain import PlainStore
from tines import (
    Expired,
    Forwarding,
    Limits,
    MailState,
    MemStore,
    Node,
    Observation,
    Quota,
    Received,
    Signature,
    StoreFull,
    consts,
)
from tines.core import wire
from tines.stores.sqlite import SqliteStore

pytestmark = pytest.mark.parametrize("sync", [True, False])


def fleet(*names, sync, air=None, **options):
    air = air or Air()
    return air, *map(partial(air.add, sync=sync, **options), names)


def send(air, node, to, count=1, size=2):
    return [node.observe_to(node_id(to), b"task", bytes(size), DAY, air.now) for _ in range(count)]


def inbox(air, node):
    return [obs.id for obs in node.inbox(air.now)]


@pytest.mark.parametrize("store", [MemStore, PlainStore])
def test_a_carrier_takes_mail_and_facts_between_nodes_that_never_meet(sync, store):
    air = Air()
    drone, mule, rover = (air.add(name, store(), sync=sync) for name in ("drone", "mule", "rover"))
    (id,), fact = send(air, drone, "rover"), drone.observe(b"door", b"open", 0)
    air.meet("drone", "mule")
    assert (drone.store.mail_state(id), mule.store.mail_state(id)) == (MailState.RELEASED, MailState.CARRIED)
    air.meet("mule", "rover")
    assert inbox(air, rover) == [id] and rover.store.contains(fact)
    assert mule.store.mail_state(id) is MailState.CLOSED and drone.store.contains(fact)
    air.meet("drone", "mule")
    assert len([frame for frame in air.frames(wire.Obs) if frame.observation.id == id]) == 2


def test_a_released_originator_delivers_directly_and_to_nobody_else(sync):
    air, drone, _, scout, rover = fleet("drone", "mule", "scout", "rover", sync=sync)
    (id,) = send(air, drone, "rover")
    for other in ("mule", "scout", "rover"):
        air.meet("drone", other)
    assert not scout.store.knows(id) and inbox(air, rover) == [id]
    air.meet("mule", "rover")
    assert inbox(air, rover) == [id]


def test_epidemic_offers_until_the_recipient_acks(sync):
    air, drone, *others = fleet("drone", "a", "b", "rover", "c", sync=sync, forwarding=Forwarding.EPIDEMIC)
    (id,) = send(air, drone, "rover")
    for other in ("a", "b", "rover", "c"):
        air.meet("drone", other)
    assert [node.store.contains(id) for node in others] == [True, True, True, False]


def test_two_custodians_never_release_each_other(sync):
    air, drone, a, b = fleet("drone", "a", "b", sync=sync)
    (id,) = send(air, drone, "rover")
    air.link("drone", "a")
    air.meet("drone", "b")
    air.meet("a", "b", ms=60_000)
    assert a.store.mail_state(id) is b.store.mail_state(id) is MailState.CARRIED


def test_a_recipient_in_range_gets_its_mail_without_a_detour(sync):
    air, drone, rover, mule = fleet("drone", "rover", "mule", sync=sync)
    air.link("drone", "rover", "mule")
    air.run(100)
    ids = send(air, drone, "rover", 200)
    air.run(10_000)
    assert inbox(air, rover) == ids and mule.store.is_empty()


def test_a_lost_first_ack_is_made_good_within_the_contact(sync):
    air, drone, _ = fleet("drone", "mule", sync=sync)
    (id,) = send(air, drone, "rover")
    air.passes = lambda source, target, frame: frame[1] != wire.Ack.TAG or len(air.frames(wire.Ack)) > 1
    air.meet("drone", "mule")
    assert len(air.frames(wire.Ack)) == 2 and drone.store.is_released(id)


@pytest.mark.parametrize("seed", range(10))
def test_the_largest_signed_observation_crosses_the_smallest_mtu_at_20_percent_loss(sync, seed):
    air, a, b = fleet("a", "b", sync=sync, air=Air(mtu=85, loss=0.2, seed=seed))
    top = 2**64 - 1
    mail = Observation.addressed(a.id, top, bytes(64), bytes(1024), b.id, top).with_age(2**63)
    mail = replace(mail, observed_at=top, sig=Signature(1, 1, bytes(range(64))))
    fact = replace(mail, dest=None)
    assert len(mail.to_bytes()) == consts.MAX_OBSERVATION
    a.store.insert(mail, 0)
    a.store.insert(fact, 0)
    air.link("a", "b")
    assert air.run(30_000, until=lambda: len(b.store) == 2)
    assert b.inbox(air.now)[0].sig == b.store.get(fact.id, air.now).sig == mail.sig
    assert {frag.count for frag in air.frames(wire.Frag) if frag.id == mail.id} == {26}


@pytest.mark.slow
def test_2000_messages_pass_one_carrier_with_every_table_overflowing(sync):
    limits = Limits(peers=2, table=4, outbox=8, events=2, reassemblies=2)
    senders = ("s0", "s1", "s2", "s3")
    air, mule, rover, *nodes = fleet("mule", "rover", *senders, sync=sync, limits=limits, air=Air(loss=0.1))
    ids = [id for node in nodes for id in send(air, node, "rover", 500)]

    def run_until(condition):
        for _ in range(200):
            air.run(20_000)
            held = [record for node in (mule, *nodes) for record in node.store.mail_in(MailState.CARRIED, 0)]
            assert {record.id for record in held} | set(inbox(air, rover)) == set(ids)
            if condition():
                return
        pytest.fail("some mail never got its turn")

    for name in senders:
        air.link("mule", name)
    run_until(lambda: len(mule.store) == 2000)
    for name in senders:
        air.cut("mule", name)
    air.link("mule", "rover")
    run_until(lambda: len(rover.store) == 2000)
    assert sorted(inbox(air, rover)) == sorted(ids)


@pytest.mark.parametrize("shape", ["star", "clique"])
def test_with_more_peers_than_slots_all_get_turns(sync, shape):
    names = [f"n{n}" for n in range(9)]
    air, hub, *others = fleet(*names, sync=sync, limits=Limits(peers=3))
    for name in names[1:]:
        send(air, hub, name)
        send(air, air.nodes[name], "n0")
    for group in [names] if shape == "clique" else [("n0", name) for name in names[1:]]:
        air.link(*group)
    assert air.run(120_000, until=lambda: len(hub.inbox(air.now)) == 8 and all(inbox(air, n) for n in others))
    assert len(hub.peers()) == 3


def test_a_blocked_peer_holds_up_no_other_and_is_served_when_it_clears(sync):
    air, a, stuck, free = fleet("a", "stuck", "free", sync=sync)
    a.transport.blocked.add("stuck")
    air.link("a", "stuck")
    air.link("a", "free")
    late, prompt = send(air, a, "stuck", 3), send(air, a, "free", 3)
    air.run(100)
    assert inbox(air, free) == prompt and air.frames(target="stuck") == []
    a.transport.blocked.clear()
    air.run(100)
    assert inbox(air, stuck) == late


def test_mail_never_enters_a_summary(sync):
    def summaries(messages):
        air, a, _ = fleet("a", "b", sync=sync)
        a.observe(b"door", b"open", 0)
        for to in ("a", "b", "far"):
            send(air, a, to, messages)
        air.meet("a", "b", ms=20_000)
        return air.frames(wire.Summary | wire.Digest | wire.Offer | wire.Probe, source="a")

    assert summaries(50) == summaries(0) != []


def test_a_full_carrier_does_not_ack_and_takes_the_mail_once_it_has_room(sync):
    air, drone = fleet("drone", sync=sync)
    mule = air.add("mule", MemStore(Quota(mail=1)), sync=sync)
    first, second = send(air, drone, "rover", 2)
    air.link("drone", "mule")
    air.run(100_000)
    assert drone.store.mail_state(second) is MailState.CARRIED
    mule.done(first, air.now)
    assert air.run(30_000, until=lambda: drone.store.is_released(second))


def test_short_contacts_do_not_all_offer_the_same_mail(sync):
    air, a, b = fleet("a", "b", sync=sync, forwarding=Forwarding.EPIDEMIC, air=Air(frame_ms=100))
    send(air, a, "far", 50)
    for _ in range(15):
        air.meet("a", "b", ms=1_500)
    assert len(b.store) == 50


def test_nothing_starves_at_two_frames_a_second_among_eight_peers(sync):
    """Fragments to one peer are then further apart than the reassembly timeout."""
    names = [f"n{n}" for n in range(8)]
    air, hub, *others = fleet("hub", *names, sync=sync, air=Air(mtu=85, frame_ms=500))
    fact = hub.observe(b"map", bytes(200), 0)
    for name in names:
        send(air, hub, name, size=200)
        send(air, air.nodes[name], "hub", size=200)
        air.link("hub", name)

    def all_arrived():
        mail_is_in = len(hub.inbox(air.now)) == 8 and all(inbox(air, node) for node in others)
        return mail_is_in and all(node.store.contains(fact) for node in others)

    assert air.run(600_000, until=all_arrived)


def test_mail_crosses_a_one_way_link(sync):
    air, a, b = fleet("a", "b", sync=sync)
    ids = send(air, a, "b", 100)
    air.passes = lambda source, target, frame: source == "a"
    air.meet("a", "b", ms=10_000)
    assert inbox(air, b) == ids and len(a.store.mail_in(MailState.CARRIED, air.now)) == 100


def test_mail_is_not_offered_back_to_its_giver_over_a_second_link(sync):
    node = Node(node_id("b"), 0, MemStore(), Script(), sync=sync)
    mail = Observation.addressed(node_id("a"), 1, b"task", b"go", node_id("c"), DAY)
    node.transport.feed("radio", wire.Summary(node_id("a"), 0, bytes(8)))
    node.transport.feed("wifi", wire.Obs(node_id("a"), mail))
    assert [frame for now in range(0, 20_000, 500) for frame in settle(node, now, wire.Obs)] == []


def test_a_wiped_sender_does_not_take_custody_back(sync):
    air, a, b = fleet("a", "b", sync=sync)
    mail = a.observe_to(node_id("c"), b"task", b"go", DAY, air.now)
    air.meet("a", "b")
    (first_ack,) = air.frames(wire.Ack, "b")
    a = air.add("a", first_seq=1 << 32, sync=sync)
    air.meet("a", "b")
    assert a.store.contains(mail)

    air.passes = lambda source, target, frame: frame[1] != wire.Holding.TAG
    air.link("a", "b")
    air.run(600)
    a.transport.arrived.append(Received("b", wire.encode(first_ack)))
    air.run(1_000)
    assert MailState.CARRIED in (a.store.mail_state(mail), b.store.mail_state(mail))


@pytest.mark.parametrize("late_ms", [0, 30 * DAY])
def test_mail_that_expires_unread_is_reported_once_to_its_recipient(sync, late_ms):
    air, a, b = fleet("a", "b", sync=sync)
    read, unread = (a.observe_to(b.id, topic, b"go", 5_000, air.now) for topic in (b"read", b"unread"))
    a.observe_to(node_id("c"), b"carried", b"go", 5_000, air.now)
    air.meet("a", "b")
    b.done(read, air.now)
    b.drain_events()

    assert b.inbox(6_000 + late_ms) == []
    b.poll(60 * DAY)
    (event,) = b.drain_events()
    assert (type(event), event.id, event.sender, event.topic) == (Expired, unread, a.id, b"unread")


class OwnQuotaStore(PlainStore):
    """As a user of 1.0 would have written it."""

    def __init__(self, quota):
        super().__init__()
        self.quota = quota

    def insert(self, obs, now, *record):
        if not self.knows(obs.id):
            self.quota.admit(obs, 0, len(self.bodies), len(self.records))
        return super().insert(obs, now, *record)


@pytest.mark.parametrize("quota", [Quota(mail=1), Quota(mail_records=1), Quota(mail=1, mail_records=1)])
@pytest.mark.parametrize("kind", [MemStore, OwnQuotaStore, SqliteStore])
def test_nodes_that_are_full_of_mail_for_each_other_deliver_it(sync, kind, quota, tmp_path):
    air = Air()
    stores = [kind(tmp_path / name, quota) if kind is SqliteStore else kind(quota) for name in "ab"]
    a, b = (air.add(name, store, sync=sync) for name, store in zip("ab", stores, strict=True))
    to_b, to_a = (sender.observe_to(to.id, b"task", b"go", DAY, 0) for sender, to in ((a, b), (b, a)))
    air.meet("a", "b")
    assert [[mail.id for mail in node.inbox(air.now)] for node in (a, b)] == [[to_a], [to_b]]
    assert a.store.quota == quota


def test_the_inbox_reserve_is_a_tenth_of_the_quota_and_only_for_the_inbox(sync):
    node = Node(node_id("a"), 0, MemStore(Quota(mail=30)), Script(), sync=sync)
    for to in 30 * [node_id("b")] + 3 * [node.id]:
        node.observe_to(to, b"task", b"go", DAY, 0)
    for to in (node_id("b"), node.id):
        with pytest.raises(StoreFull):
            node.observe_to(to, b"task", b"go", DAY, 0)


def test_a_store_whose_quota_cannot_be_set_just_refuses(sync):
    class Fixed(OwnQuotaStore):
        quota = property(lambda _: Quota(mail=1))
        __init__ = PlainStore.__init__

    node = Node(node_id("a"), 0, Fixed(), Script(), sync=sync)
    node.observe_to(node_id("b"), b"task", b"go", DAY, 0)
    with pytest.raises(StoreFull):
        node.observe_to(node.id, b"task", b"go", DAY, 0)
