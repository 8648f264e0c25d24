"""What a radio says next, and what it forgets when a session ends."""

from math import inf
from unittest.mock import Mock

import pytest

from tests.radio.bare import World
from tests.units.radio import FixedTurns, session
from tines.links.base import Traffic
from tines.links.radio.broadcast import Broadcast
from tines.links.radio.handshakes import Handshakes
from tines.links.radio.line import Unframer, framed
from tines.links.radio.packets import LEAF, MORE, OVER, RECORD, Ack
from tines.links.radio.sessions import Sessions
from tines.links.radio.speaker import Speaker
from tines.links.radio.turns import Speech


class Mouth:
    def __init__(self, peers=1, flags=0, **figures):
        self.turns = FixedTurns(follow_at=0, note_sent=Mock(), stand_down=Mock(), **figures)
        self.turns.start_at = Mock(side_effect=lambda now, may_hurry: now)
        self.shakes = Mock(Handshakes, due_at=inf, is_leaf_waiting=False, call=lambda now: Speech(b"\1"))
        self.broadcast = Mock(Broadcast, due_at=inf, call=lambda now: Speech(b"\6"))
        self.sessions = Sessions("r", self.broadcast, Traffic())
        self.peers = [session(self.turns, flags, instance) for instance in range(peers)]
        for peer in self.peers:
            self.sessions.begin(peer)
        self.sessions.events.clear()
        self.speaker = Speaker(self.turns, self.shakes, self.sessions, self.broadcast, Traffic())

    def speak(self, now, has_node_spoken=True):
        """The first byte of what it says, or when to look again."""
        at = self.speaker.speak(now, has_node_spoken=has_node_spoken)
        packets = Unframer().feed(self.speaker.take_output())
        return packets[0][0] if packets and at == now else at


def test_a_reply_waits_30_ms_for_the_node_unless_that_has_spoken():
    one = Mouth()
    for owe, first in (one.speaker.owe_reply, RECORD), (one.speaker.owe_first_record, RECORD | OVER):
        owe(one.peers[0], 2000)
        assert (one.speak(2029, False), one.speak(2030, False)) == (2030, first)
    one.speaker.owe_reply(one.peers[0], 3000)
    one.sessions.events.append("unread")
    assert one.speak(3000) == 3030
    one.sessions.events.clear()
    assert one.speak(3000) == RECORD


@pytest.mark.parametrize(
    ("options", "packets"),
    [
        ({}, 16),
        ({"peers": 2}, 8),
        ({"others": 2}, 8),
        ({"others": 2, "flags": LEAF}, 16),
        ({"has_airtime": False}, 0),
    ],
)
def test_an_exchange_goes_on_for_eight_packets_or_twice_that_with_a_leaf_or_alone(options, packets):
    one, said = Mouth(**options), []
    for number in range(packets + 1):
        one.peers[0].outflow.add(b"x", 2000)
        one.peers[0].hear(bytes(22), Ack(number, 0), None, 2000)
        one.speaker.owe_reply(one.peers[0], 2000)
        said.append(one.speak(2000))
    assert said == [RECORD | OVER] * packets + [RECORD]
    one.speaker.owe_reply(one.peers[0], 2000)
    assert one.speak(2000) == RECORD | OVER * bool(packets)


def test_a_burst_keeps_its_pace_and_ends_with_its_session():
    one = Mouth()
    one.peers[0].outflow.add(bytes(120), 1000)
    one.turns.follow_at = 2100
    assert [one.speak(now) for now in (2000, 2099, 2100)] == [RECORD | MORE, 2100, RECORD | MORE]
    one.sessions.end(one.peers[0])
    one.speaker.forget(one.peers[0])
    assert (one.speak(2100), one.turns.stand_down.call_count) == (inf, 2)


@pytest.mark.parametrize("others", [1, 2])
def test_a_leaf_goes_first_broadcasts_alternate_with_the_rest_and_only_some_may_hurry(others):
    one = Mouth(others=others)
    one.peers[0].ask()
    one.broadcast.due_at = one.shakes.due_at = 1500
    said = [one.speak(2000) for _ in range(3)]
    one.shakes.is_leaf_waiting = True
    assert [*said, one.speak(2000)] == [6, RECORD | OVER, 6, 1]
    hurries = [call.kwargs["may_hurry"] for call in one.turns.start_at.mock_calls]
    assert hurries == [others == 1, True, others == 1, False]


def test_a_65th_session_displaces_the_longest_silent():
    one, newcomer = Mouth(peers=63), session(FixedTurns(), instance=99)
    assert one.sessions.displaced_by(newcomer) == []
    one.sessions.begin(session(one.turns, instance=63))
    one.peers[7].heard_at = 0
    assert one.sessions.displaced_by(newcomer) == [one.peers[7]]


def test_a_packet_of_512_bytes_is_the_longest_on_the_line():
    unframer = Unframer()
    for size, segment in (512, 512), (513, 513), (512, 43), (513, 43):
        packet = b"\xc0" * size
        data = b"".join(framed(packet, segment))
        assert (unframer.feed(data[:-1]), unframer.is_midway) == ([], True)
        assert (unframer.feed(data[-1:]), unframer.is_midway) == ([packet if size == 512 else None], False)


def test_a_peer_that_says_goodbye_no_longer_counts_and_may_soon_be_greeted():
    world = World()
    a, b = world.meet("ab")
    world.run(120_000)
    assert a.link._turns.others == 1
    b.link.close()
    world.write(b, b.link.take_output())
    del world.nodes["b"]
    world.until(lambda: a.losses)
    assert a.link._turns.others == 0 and a.link._handshakes.due_at <= world.now + a.link._turns.turn_ms
