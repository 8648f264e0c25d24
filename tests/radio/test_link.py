"""Sessions between bare links: what they carry, and how they begin and end."""

import pytest

from tests.radio.bare import MINUTE, QUICK, World, on_the_line
from tests.traces.identity.formats import flip
from tines.core.transport import Received
from tines.links.radio.options import Air
from tines.links.radio.packets import ACCEPT, BYE, KIND, OPEN, OVER, RECORD
from tines_reference import radio_wire

slow = pytest.mark.slow


def exchange(world, a, b, number=3, size=10):
    before = len(b.got(a)), len(a.got(b))
    there, back = a.tell(b, number, size), b.tell(a, number, size)
    world.until(lambda: b.got(a)[-1:] == there[-1:] and a.got(b)[-1:] == back[-1:])
    assert (b.got(a)[before[0] :], a.got(b)[before[1] :]) == (there, back)


def of_kind(world, kind, name=None):
    return [packet for _, by, packet in world.sent if packet[0] & KIND == kind and name in (None, by)]


@pytest.mark.parametrize("packet", [48, *(pytest.param(size, marks=slow) for size in (58, 96, 200, 512))])
def test_frames_come_once_and_in_order_past_the_wrap_of_the_numbers(packet):
    world = World(Air(57_600, rate=19_200, packet=packet), loss=0.1, seed=packet)
    a, b = world.meet("ab")
    exchange(world, a, b, number=20 + packet, size=300)
    assert min(it.session(peer).outflow._cut_count for it, peer in world.pairs()) > 256
    assert not a.losses + b.losses


@slow
def test_a_frame_of_any_size_makes_no_short_segment():
    world = World(Air(57_600, rate=19_200, packet=48))
    a, b = world.meet("ab")
    for size in range(130):
        exchange(world, a, b, 1, size)


def test_a_frame_says_how_long_it_was_held():
    world = World()
    a, b = world.meet("ab")
    world.drops, sent_at = lambda *_: world.now < sent_at + 2000, world.now
    a.tell(b)
    world.until(lambda: b.got(a))
    assert 2000 - 64 <= b.events[-1].held_ms <= world.now - sent_at
    assert b.events[-1].proven == a.id


@pytest.mark.parametrize("who", "ab")
def test_either_end_restarts(who):
    world = World(loss=0.1)
    world.meet("ab")
    old = world.nodes[who]
    [stayer] = (node for node in world.nodes.values() if node is not old)
    new = world.start(who)
    world.until(world.all_have_met, MINUTE)
    exchange(world, new, stayer)
    assert stayer.losses == [old.addr]


@pytest.mark.parametrize("who", [0, 1])
def test_a_link_whose_modem_was_unplugged_is_soon_back(who):
    world = World()
    nodes = world.meet("ab")
    world.run(2 * MINUTE)
    nodes[who].link.reset()
    nodes[who].due_at = world.now
    world.until(lambda: nodes[1 - who].losses and world.all_have_met(), 15_000)
    exchange(world, *nodes)


@slow
def test_replayed_altered_and_reflected_packets_change_nothing():
    world = World()
    a, b = world.meet("ab")
    exchange(world, a, b)
    facts = a.shout(3)
    world.until(lambda: b.got(a, overheard=True) == facts)
    events = len(a.events), len(b.events)
    for _, _, packet in list(world.sent):
        for copy in packet, flip(packet, 0), flip(packet, 3), flip(packet, len(packet) - 1), packet[:-1]:
            world.inject(a, copy)
            world.inject(b, copy)
        world.run(200)
    world.run(MINUTE)
    assert (len(a.events), len(b.events)) == events
    assert {"altered", "echo", "stranger", "stale"} <= {*a.drops, *b.drops}
    exchange(world, a, b)


def test_a_reply_is_not_dropped_because_another_session_ends():
    world = World()
    a, b, c = world.meet("abc")
    world.drops = lambda *_: True
    b.tell(a)
    world.sent.clear()
    world.until(lambda: of_kind(world, RECORD, "b"))
    c.link.close()
    world.write(c, c.link.take_output())
    world.write(a, a.step(b"".join(map(on_the_line, of_kind(world, RECORD) + of_kind(world, BYE)))))
    assert a.losses == [c.addr] and of_kind(world, RECORD, "a")


def test_no_reply_goes_to_a_session_that_has_ended():
    world = World()
    a, b = world.meet("ab")
    world.drops = lambda *_: True
    b.tell(a)
    world.sent.clear()
    world.until(lambda: of_kind(world, RECORD, "b"))
    a.link.hear(on_the_line(of_kind(world, RECORD)[0]))
    world.remove("b", a)
    world.run(1000)
    assert a.losses == [b.addr] and not of_kind(world, RECORD, "a")


def test_new_keys_shut_out_the_old_within_one_read():
    world = World(is_watched=False)
    a, b = world.meet("ab")
    world.drops = lambda sender, _, packet: sender is b or packet[0] & KIND in (OPEN, ACCEPT)
    b.tell(a)
    world.barn.remove("b")
    world.barn.add("b")
    new = world.start("b.2")
    world.sent.clear()

    def opens():
        return [it for it in of_kind(world, OPEN, "b.2") if it[6:10] == a.instance.to_bytes(4, "little")]

    world.until(lambda: opens() and of_kind(world, RECORD, "b"))
    a.step(on_the_line(opens()[-1]) + on_the_line(of_kind(world, RECORD, "b")[0]))
    assert a.losses == [b.addr] and not a.got(b) and not a.got(new)


def test_an_accept_must_have_the_nonce_of_an_open():
    world = World()
    world.drops = lambda _, __, packet: packet[0] & KIND == ACCEPT
    nodes = world.start("a"), world.start("b")
    world.until(lambda: of_kind(world, ACCEPT))
    accept = radio_wire.read_greeting(world.watcher.fleet_key, of_kind(world, ACCEPT)[0])
    [opener] = (node for node in nodes if node.instance == accept.to)
    for wrong in accept._replace(nonce=accept.nonce ^ 1), accept:
        assert not opener.contacts
        world.inject(opener, wrong.encode(world.watcher.fleet_key))
    assert opener.contacts and opener.drops["stale"] == 1


@slow
def test_twins_find_each_other_out_and_have_no_contact():
    world = World()
    one, other = world.start("a"), world.start("a.2")
    world.run(5 * MINUTE)
    assert one.drops["twin"] and other.drops["twin"] and not one.events + other.events
    assert world.barn.twins == {("a", "a")} and len(of_kind(world, OPEN)) < 20


@pytest.mark.parametrize("has_keys", [False, True])
def test_a_robot_without_keys_meets_another(has_keys):
    world = World(loss=0.1, has_anonymous=True)
    a, b = world.start("a", has_keys=False), world.start("b", has_keys=has_keys)
    world.until(world.all_have_met)
    facts = a.shout(3)
    world.until(lambda: a.got(b) and b.got(a) and b.got(a, overheard=True) == facts)
    exchange(world, a, b)
    assert {event.proven for event in a.events + b.events if type(event) is Received} == {None}


def test_every_peer_hears_the_bye():
    world = World()
    a, b, c = world.meet("abc")
    a.link.close()
    world.write(world.nodes.pop("a"), a.link.take_output())
    world.run(1000)
    assert b.losses == c.losses == [a.addr]


@pytest.mark.parametrize("is_busy", [False, True])
def test_a_peer_that_goes_without_a_bye_is_given_up(is_busy):
    world = World()
    a, b = world.meet("ab")
    del world.nodes["a"]
    b.tell(a, 5 * is_busy)
    world.until(lambda: b.losses, 2 * MINUTE)


@slow
def test_sessions_that_end_together_end_in_the_order_in_which_they_began():
    world = World()
    a, *_ = world.meet("abcdef")
    began = list(a.contacts)
    for addr in began:
        a.link.measured_path(addr)._silences = 10
    a.step()
    a.step()
    assert a.losses == began


@slow
def test_one_seed_gives_the_same_bytes():
    def story():
        world = World(QUICK, loss=0.3)
        nodes = [world.start(name) for name in "abcde"]
        for node in nodes:
            node.shout(20, 200)
        world.run(MINUTE)
        world.drops = lambda *_: True
        world.run(5 * MINUTE)
        assert all(node.losses for node in nodes) and any(it[0] & OVER for it in of_kind(world, RECORD))
        return world.sent, [node.events for node in nodes]

    assert story() == story()
