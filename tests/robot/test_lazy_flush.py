"""Lazy flushes towards peers that know nothing of bookmarks: a board, a library node, or 1.0."""

import pytest

from tests.robot.rig import Wire, run, settle
from tines import MemStore, Node


def is_flushed(rig):
    return rig.store.flushed_fact_serial == rig.store.last_fact_serial


def exchange(rig, node, ms):
    for _ in range(ms // 50):
        for _ in range(8):
            node.poll(rig.now())
            settle(rig)
        run(50, rig)


def library_peer(rig, sync):
    node = Node(b"n" * 16, 0, MemStore(), Wire("node", b""), sync=sync)
    node.transport.plug(rig.start().wire)
    exchange(rig, node, 500)
    return node


@pytest.mark.parametrize(("sync", "flushed"), [(False, [True, True]), (True, [True, False])])
def test_a_peer_without_sync_is_acked_only_after_the_flush(rover, sync, flushed):
    node, seen = library_peer(rover, sync), []
    for topic in (b"first", b"second"):
        node.observe(topic, b"x", rover.now())
        exchange(rover, node, 100)
        assert topic.decode() in rover.values()
        seen.append(is_flushed(rover))
    assert seen == flushed


def test_on_a_path_that_is_not_measured_a_digest_follows_a_flush(rover):
    node = library_peer(rover, sync=True)
    for topic in (b"first", b"second"):
        node.observe(topic, b"x", rover.now())
        exchange(rover, node, 100)
    exchange(rover, node, 5000)
    assert is_flushed(rover)


def test_its_digest_shows_what_is_shared_with_it(rover):
    node, bookmarks = library_peer(rover, sync=True), rover.robot._host.bookmarks
    rover.put("door", "open")
    assert bookmarks.shared_through < rover.store.last_fact_serial
    exchange(rover, node, 5500)
    assert bookmarks.shared_through == rover.store.last_fact_serial
