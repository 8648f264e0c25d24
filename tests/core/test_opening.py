"""How a contact opens on a measured path."""

from tests.core.air import Script, node_id, settle
from tines import Contact, Limits, MeasuredPath, MemStore, Node
from tines.core import wire


class Path(MeasuredPath):
    has_room, round_trip_ms, window_bytes, unconfirmed_since = True, 10, 10_000, None


class Measured(Script):
    def measured_path(self, addr):
        return Path()


def in_contact(*addrs, **options):
    node = Node(node_id("a"), 0, MemStore(), Measured(), **options)
    node.transport.arrived.extend(map(Contact, addrs))
    return node


def digest(nonce):
    return wire.Digest(node_id("b"), nonce, 0, bytes(16), None, None, None)


def kinds(node, now):
    return [type(frame) for frame in settle(node, now)]


def test_it_opens_with_one_digest_and_answers_a_peer_that_opens_again():
    node = in_contact("b")
    assert kinds(node, 0) == [wire.Digest]
    node.transport.feed("b", digest(1))
    assert kinds(node, 10) == []
    node.transport.feed("b", digest(2))
    assert kinds(node, 20) == [wire.Digest]


def test_a_contact_that_waited_for_its_turn_opens_with_a_hello():
    node = in_contact("b", "c", limits=Limits(peers=1, turn_ms=100))
    settle(node, 0)
    assert settle(node, 200) == [wire.Summary.hello(node_id("a"))]


def test_a_node_without_sync_passes_over_the_digest_and_is_then_sent_summaries():
    plain, node = in_contact("b", sync=False), in_contact("b")
    plain.transport.feed("b", digest(1))
    (summary,) = settle(plain, 0)
    assert plain.drain_events() == []
    settle(node, 0)
    node.transport.feed("b", wire.Summary(node_id("b"), summary.salt, summary.bits))
    assert kinds(node, 10) == kinds(node, 5000) == [wire.Summary]
