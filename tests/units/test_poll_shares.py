"""How much one poll takes in and sends."""

import pytest

from tests.core.air import settle
from tests.units.contacts import ME, PEER, TimedStore, path
from tests.units.spreading import DAY, OTHER, Wires
from tines import Limits, Node, Observation
from tines.core import wire


def node_on(way, **limits):
    node = Node(ME, 0, TimedStore(), Wires(), limits=Limits(**limits))
    node.transport.way = way
    return node


@pytest.mark.parametrize(("way", "at_once"), [(None, 1), (path(), 6)])
def test_a_poll_sends_one_frame_or_on_paths_twice_what_it_would_take_in(way, at_once):
    node = node_on(way, intake=3)
    for peer in PEER, OTHER:
        node.transport.feed(peer, wire.Summary(peer, 0, bytes(8)))
    settle(node, 1000)
    for to in [PEER, OTHER] * 5:
        node.observe_to(to, b"t", b"", DAY, 1000)
    node.transport.sent.clear()
    node.poll(1000)
    assert (len(node.transport.sent), node.next_poll(1000)) == (at_once, 1000)


def test_a_poll_takes_in_only_so_much_and_then_asks_for_another():
    node = node_on(None, intake=3)
    node.transport.feed("a", *(wire.Obs(PEER, Observation(PEER, n, 0, None, b"t", b"")) for n in range(5)))
    assert [node.poll(1000) for _ in range(3)] == [3, 2, 0]
