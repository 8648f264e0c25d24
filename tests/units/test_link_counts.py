"""What links count, when they next wake, and how several act as one."""

from dataclasses import asdict
from unittest.mock import Mock, call

import pytest

from tests.radio.bare import World
from tests.units.errors import complaint
from tines.core.transport import Busy, Contact, Lost, Received, SendError
from tines.links import wired
from tines.links.base import Traffic
from tines.links.mux import Links
from tines.links.radio.packets import BROADCAST, KIND, RECORD


def test_a_wire_counts_each_packet_and_each_drop():
    wire, hello = wired.Wire("w", 1), len(wired.encode(2, 1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wired, "VERSION", 0xB2)
        unknown_version = wired.encode(2, 1)
    for _ in range(2):
        wire.feed(
            b"junk\0" + unknown_version + wired.encode(0, 1) + wired.encode(1, 1) + wired.encode(2, 9, b"x"),
            0,
        )
    assert complaint(SendError, wire.require_contact, "w") == "not in contact with w"
    for _ in range(2):
        wire.feed(wired.encode(2, 1) + wired.encode(2, 1, bytes(240)) + wired.encode(2, 1, bytes(241)), 0)
        wire.wrap(b"", 0)
        wire.wrap(b"abc", 0)
    assert wire.drops == {"noise": 4, "version": 2, "echo": 4, "stale": 2}
    assert wire.traffic == Traffic(2, 2 * hello + 480, 2, 2 * hello + 6, 2, 2 * hello, 2, 2 * hello)
    assert [event.wired for event in wire.events if type(event) is Received] == [True, True]


def test_a_wire_says_hello_each_second_is_lost_after_five_and_reminds_after_35():
    wire = wired.Wire("w", 1)
    assert (wire.next_tick(), bool(wire.tick(0)), bool(wire.tick(999)), wire.next_tick()) == (
        0,
        True,
        False,
        1000,
    )
    reminded = []
    for now, frame in (
        (500, b""),
        (35_499, b""),
        (35_500, b""),
        (70_499, b"x"),
        (105_498, b""),
        (105_499, b""),
    ):
        wire.events.clear()
        wire.feed(wired.encode(2, 1, frame), now)
        reminded.append(Contact("w") in wire.events)
    assert (reminded, wire.next_tick()) == ([True, False, True, False, False, True], 500)
    assert wire.tick(110_498) == wired.encode(1, 2) and wire.next_tick() == 110_499
    assert (wire.tick(110_499), wire.events[-1], wire.up) == (wired.encode(1, 0), Lost("w"), False)


def test_a_radio_counts_every_packet_once_as_frames_or_control():
    world = World()
    a, b = world.meet("ab")
    a.tell(b, 3)
    world.until(lambda: len(b.got(a)) == 3 and not world.flying and a.session(b).unconfirmed_since is None)
    packets = [packet for _, name, packet in world.sent if name == "a"]
    ours, theirs = (Traffic(**node.link.status()[0].traffic) for node in (a, b))
    assert (ours.frames_out, theirs.frames_in, theirs.frames_in_bytes > 90) == (3, 3, True)
    assert ours.frames_out_bytes + ours.control_out_bytes == sum(map(len, packets))
    assert theirs.frames_in_bytes + theirs.control_in_bytes == sum(map(len, packets))
    with_chunks = [it for it in packets if it[0] & KIND == RECORD and len(it) > 22]
    assert (ours.control_out, ours.frames_out_bytes) == (
        len(packets) - len(with_chunks),
        sum(map(len, with_chunks)),
    )
    assert theirs.control_in == len(packets) - 1
    for packet in bytes([BROADCAST]) * 19, bytes([RECORD]) * 20, bytes([9]) * 20, bytes([1]) * 30:
        world.inject(b, packet)
    b.step(b"\xc0junk\xc0")
    (status,) = b.link.status()
    assert (status.name, status.sealed, status.down, status.peers[0].address) == ("radio", True, None, a.addr)
    assert status.drops == {"stranger": 2, "version": 1, "noise": 1}
    assert status.usual_drops == ("noise", "altered", "stranger", "version")
    assert (status.peers[0].path.packet_bytes, b.link.fileno(), status.traffic.keys()) == (
        195,
        -1,
        asdict(ours).keys(),
    )
    assert (
        complaint(SendError, a.link.send, b.addr, bytes(385)) == "a frame of 385 bytes is over the MTU of 384"
    )
    assert complaint(SendError, a.link.send, "x", bytes(384)) == "x is not in contact"


def test_several_links_take_turns_and_each_frame_goes_by_its_own():
    def link(mtu, due, *events):
        methods = {"poll.side_effect": [*events, None, None], "next_tick.return_value": due}
        return Mock(
            mtu=lambda: mtu,
            mtu_for={"a": 1, "b": 2}.get,
            measured_path=str.upper,
            lists="ab"[mtu % 2].__eq__,
            **methods,
        )

    one, other = link(300, None, Contact("a"), Lost("a")), link(241, 900, Contact("b"))
    links = Links([one, other])
    assert [links.poll() for _ in range(4)] == [Contact("a"), Contact("b"), Lost("a"), None]
    assert [(links.mtu_for(it), links.measured_path(it), links.lists(it)) for it in "abc"] == [
        *[(241, None, True), (2, "B", True), (241, None, False)]
    ]
    assert (complaint(SendError, links.send, "a", b""), Links([]).mtu()) == (
        "no link is in contact with a",
        1500,
    )
    links.tick(100)
    other.send.side_effect = [Busy, None, Busy]
    complaint(Busy, links.send, "b", b"x")
    assert [links.wake_at(at) for at in (100, 121, None)] == [120, 121, 900]
    links.send("b", b"x")
    assert links.wake_at(100) == 100
    complaint(Busy, links.send, "b", b"x")
    other.reset_mock()
    links.tick(101)
    links.flush(102)
    links.recall("c")
    links.close()
    assert other.method_calls == [call.tick(101), call.flush(102), call.recall("c"), call.close()]
    assert links.wake_at(101) == 101
