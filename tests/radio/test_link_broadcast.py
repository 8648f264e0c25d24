"""Broadcasts between bare links: what every listener gets, and what no listener can do."""

import pytest

from tests.radio.bare import MINUTE, World
from tests.radio.test_link import exchange, of_kind
from tests.traces.radio.stage import forged
from tines.core.transport import Received
from tines.links.radio.options import Air
from tines.links.radio.packets import BROADCAST, BYE, KIND, OVER, RECORD
from tines_reference import wire
from tines_reference.radio_stream import key_item
from tines_reference.radio_wire import Key

slow = pytest.mark.slow
SMALL = Air(57_600, rate=19_200, packet=48)


def shout(world, sender, hearers, number=3, size=10):
    facts = sender.shout(number, size)
    world.until(lambda: all(it.got(sender, overheard=True)[-1:] == facts[-1:] for it in hearers))
    assert all(it.got(sender, overheard=True)[-number:] == facts for it in hearers)


def key_of(sender, listener):
    """As that listener has it."""
    opener = listener.link._broadcast.listeners[listener.session(sender)].opener
    return Key(opener.key, opener.label, opener.number)


def end_one_side(node, peer):
    node.link._end(node.session(peer))
    node.step()


def is_broadcast(packet):
    return packet[0] & KIND == BROADCAST


@pytest.mark.parametrize(
    ("names", "packet", "loss"),
    [("abc", 48, 0.1), *(pytest.param(*it, marks=slow) for it in [("abcde", 58, 0.2), ("abcd", 200, 0.25)])],
)
def test_every_listener_gets_each_fact_once_and_none_is_given_up(names, packet, loss):
    world = World(Air(57_600, rate=19_200, packet=packet))
    a, *others = world.meet(names)
    world.loss = loss
    shout(world, a, others, number=packet // 2, size=800)
    assert a.link._broadcast._outflow._cut_count > 256
    assert all(len(it.got(a, overheard=True)) == packet // 2 for it in others) and not a.losses


def test_whatever_a_listener_forges_is_only_overheard():
    world = World()
    a, b, c = world.meet("abc")
    key, ack = key_of(a, c), wire.encode(a.id, wire.Ack([bytes(16)]))
    for first in RECORD, BYE, BROADCAST:
        swap = key_item(Key(bytes(32), b"zz"), 0)
        world.inject(b, forged(key, first, 0, ack[1:2] + ack[18:], swap, b"\x81" + c.id))
    [event] = (event for event in b.events if type(event) is Received)
    assert event.overheard and event.frame == ack and key_of(a, b).key == key.key and not b.losses
    exchange(world, a, b)


@pytest.mark.parametrize("has_left", [False, True])
def test_a_removed_robot_opens_no_later_broadcast(has_left):
    world = World()
    a, b, c = world.meet("abc")
    key = key_of(a, c)
    if has_left:
        del world.nodes["c"]
        world.until(lambda: a.losses)
    a.shout(10, 300)
    world.until(lambda: b.got(a, overheard=True))  # In the middle of a burst.
    world.remove("c", a)
    world.sent.clear()
    shout(world, a, [b])
    assert len(b.got(a, overheard=True)) == 13 and a.losses == [c.addr]
    assert not any(key.open(packet) for packet in of_kind(world, BROADCAST, "a"))


def test_a_label_that_collides_costs_one_new_key():
    world = World()
    a, b = world.meet("ab")
    old, broadcast = key_of(a, b), b.link._broadcast
    broadcast._draw_key, draw = lambda: type(broadcast._sealer)(key, old.label), broadcast._draw_key
    key = broadcast._entropy(32)
    broadcast.rekey()
    broadcast._draw_key = draw
    world.run(2 * MINUTE)
    assert key_of(a, b).label != old.label == key_of(b, a).label
    assert [by for by, _, body in world.watcher.items if body[0] == 0x80][2:] == ["b", "a"]
    shout(world, a, [b])
    shout(world, b, [a])


def test_a_listener_that_is_deaf_to_broadcasts_is_asked_ten_times_and_holds_up_nobody():
    world = World()
    a, b, c = world.meet("abc")
    world.drops = lambda sender, hearer, packet: (sender, hearer) == (a, c) and is_broadcast(packet)
    world.sent.clear()
    shout(world, a, [b], 1)
    world.until(lambda: a.losses)
    assert a.losses == [c.addr]
    assert sum(packet[0] & OVER > 0 for packet in of_kind(world, BROADCAST, "a")) >= 10
    shout(world, a, [b], 50, 300)


@pytest.mark.parametrize("is_watched", [False, True])
def test_one_that_still_listens_after_its_session_ended_gets_no_spliced_fact(is_watched):
    world = World(SMALL, is_watched=is_watched)
    a, b = world.meet("ab")
    world.drops = lambda sender, hearer, packet: {sender, hearer} == {a, b} and not is_broadcast(packet)
    facts = a.shout(1, 400)
    world.until(lambda: a.link._broadcast._outflow._cut_count == 5 and not a.link._broadcast._burst)
    end_one_side(a, b)
    c = world.start("c")
    world.until(lambda: c.addr in a.contacts)
    facts += a.shout(5, 100)
    world.until(lambda: len(c.got(a, overheard=True)) == 5)
    assert set(b.got(a, overheard=True)) <= set(facts) and not b.losses


@slow
def test_nor_does_it_when_the_numbers_come_round():
    world = World(SMALL)
    a, b, c = world.meet("abc")
    facts = a.shout(30, 700)
    world.until(lambda: b.got(a, overheard=True))
    end_one_side(a, b)
    deaf_until = world.now + 2000
    world.drops = lambda sender, hearer, packet: (
        {sender, hearer} == {a, b} and (not is_broadcast(packet) or world.now < deaf_until)
    )
    world.until(lambda: c.got(a, overheard=True) == facts)
    assert b.got(a, overheard=True) == facts[: len(b.got(a, overheard=True))]
    assert b.losses == [a.addr] and "version" not in b.drops


@slow
def test_listeners_that_keep_joining_do_not_let_it_run_far_past_the_window():
    world = World(SMALL)
    a, b = world.meet("ab")
    world.drops = lambda sender, _, packet: sender is b and is_broadcast(packet)
    world.is_watched, outflow = False, a.link._broadcast._outflow
    a.shout(40, 1400)
    world.until(lambda: len(outflow.kept) > 63)
    for _ in range(12):
        outflow.leave(outflow.join(a.link._broadcast._chunk_bytes))
        a.step()
    assert len(outflow.kept) < 128
