"""Where files meet the node: which peers are asked, and which frames come and go."""

from unittest.mock import Mock

from tests.core.air import settle
from tests.units.contacts import ME, PEER, contact, context, path
from tests.units.spreading import OTHER, Post
from tines import Busy, Contact, Dropped, Malformed, Received
from tines.core import wire
from tines.core.dock import Line
from tines.core.events import Distrusted
from tines.core.features import Feature, Notice


def test_frames_of_files_come_only_from_a_proved_peer_and_one_that_cannot_go_is_held_over():
    post, frames = Post(way=path()), [b"\xa1\x14" + ME + bytes([n]) for n in range(70)]
    freight = Mock(busy=[], has_any=True, next_frame=lambda line: frames.pop(0) if frames else None)
    post.node._ship(freight, is_announced=True)
    wires, frame = post.node.transport, b"\xa1\x14" + PEER + b"x"
    wires.arrived += [Received("a", frame), Received("b", frame, 0, OTHER), Received(PEER, frame, 7, PEER)]
    asks = [Notice.from_ack(ack) for ack in settle(post.node, 1000, wire.Ack)]
    assert post.node.drain_events() == [Dropped(Malformed(), "a"), Distrusted("impostor", "b")]
    ((line, *heard),) = (one.args for one in freight.hear.mock_calls)
    assert (heard, line.peer, line.mtu, Feature.FILES in asks[0].features) == ([frame, 7], PEER, 1400, True)
    post.hear(Notice(frozenset([Feature.FILES]), False).to_ack(PEER))
    freight.meet.assert_called_once_with(line)
    freight.busy, wires.send = [line], Mock(side_effect=[None, Busy, *[None] * 70])
    post.node.poll(1000)
    assert (wires.send.call_count, post.node.next_poll(1000)) == (2, 1020)
    post.node.poll(1020)
    assert [one.args[1][-1] for one in wires.send.mock_calls] == [0, 1, *range(1, 65)]


def test_a_peer_that_left_before_there_were_files_is_not_asked_about_them():
    post, freight = Post(way=path()), Mock(busy=[], has_any=False)
    post.node._ship(freight, is_announced=True)
    notice = wire.encode(Notice(frozenset([Feature.FILES]), False).to_ack(PEER))
    post.node.transport.arrived += [Received(PEER, notice, 0, PEER), Contact(PEER)]
    post.hear()
    freight.has_any = True
    post.hear()
    assert [one[0] for one in freight.method_calls] == ["part_from_all", "part"]


def test_on_a_radio_a_file_must_be_able_to_arrive_in_time():
    now = context()
    radio, wifi = (Line(contact(now, "a", way), ME, way, 0) for way in (path(100, routine_ms=1), path(100)))
    assert (radio.is_worth(30_000, 1000), radio.is_worth(30_001, 1000), wifi.is_worth(10**9, 1)) == (
        True,
        False,
        True,
    )
    assert radio.has_confirmed(5)
    radio.path.unconfirmed_since = 5
    assert (radio.has_confirmed(4), radio.has_confirmed(5)) == (True, False)
