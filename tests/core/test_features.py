"""Announcing optional features: both ends come to know, and a node without any notices nothing."""

import pytest

from tests.core.air import DAY, Air, Radio, node_id
from tines import Contact, MemStore, Node
from tines.core import wire
from tines.core.features import Feature, Notice

FILES, STAMPS, SPARES = 5, 6, 31


def add(air, name, *features):
    class Newer(Node):
        _FEATURES = frozenset({Feature.SYNC, *features})

        def _make_contact(self, *arguments):
            contact = super()._make_contact(*arguments)
            contact.negotiation.notices.want(features[0])
            return contact

    air.nodes[name] = Newer(node_id(name), 0, MemStore(), Radio(air, name))
    return air.nodes[name]


def spoken(node):
    (contact,) = node._contacts
    return {feature for feature in range(32) if contact.negotiation.speaks(feature)}


def notices(air, source=None):
    return list(filter(None, map(Notice.from_ack, air.frames(wire.Ack, source))))


def test_a_notice_has_these_bytes():
    ack = Notice(frozenset({1, 31}), asks=True).to_ack(b"\1" * 16)
    assert wire.encode(ack).hex() == "a103" + "01" * 16 + "01" + "74696e65733a6665617401" + "01" + "02000080"


@pytest.mark.parametrize("seed", range(10))
def test_each_end_speaks_what_both_have_despite_loss_and_then_goes_quiet(seed):
    air = Air(loss=0.4, jitter_ms=700, seed=seed)
    a, b = add(air, "a", FILES, STAMPS), add(air, "b", STAMPS, SPARES)
    air.link("a", "b")
    air.run(10_000)
    air.loss = 0
    air.run(60_000)
    assert spoken(a) == spoken(b) == {Feature.SYNC, STAMPS}
    air.log.clear()
    air.run(600_000)
    assert notices(air) == []


def test_an_end_that_forgets_the_contact_alone_is_told_again():
    air = Air()
    a, _ = add(air, "a", FILES), add(air, "b", FILES)
    air.link("a", "b")
    air.run(1_000)
    a.transport.arrived.append(Contact("b"))
    a.poll(air.now)
    assert FILES not in spoken(a)
    air.run(10)
    assert FILES in spoken(a)


@pytest.mark.parametrize("sync", [True, False])
def test_a_node_without_features_sees_nothing_amiss_and_is_asked_ever_less(sync):
    air = Air()
    new, old = add(air, "new", FILES), air.add("old", sync=sync)
    new.observe_to(old.id, b"task", b"go", DAY, 0)
    air.link("new", "old")
    air.run(3_600_000)
    assert [type(event).__name__ for event in old.drain_events()] == ["Stored"]
    assert FILES not in spoken(new)
    assert notices(air, "old") == []
    assert len(notices(air, "new")) == 13


def test_with_only_sync_to_announce_no_notice_is_sent():
    air = Air()
    a, _ = air.add("a"), air.add("b")
    air.link("a", "b")
    air.run(60_000)
    assert spoken(a) == {Feature.SYNC}
    assert notices(air) == []
