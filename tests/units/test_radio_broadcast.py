"""When a broadcast sends, resends and acks."""

from math import inf

import pytest

from tests.units.radio import FixedTurns, entropy, opened, session
from tines.core.codec import WireError
from tines.core.wire import HEADER
from tines.links.radio.broadcast import KEY_ITEM, Broadcast
from tines.links.radio.packets import BROADCAST, MORE, OVER, Ack, Chunk, read_broadcast

FRAME = bytes(HEADER + 49)  # It fills one chunk.
NOTHING = Ack(0, 0)


def key_item(label):
    return bytes([KEY_ITEM]) + bytes(32) + label + bytes(2)


class Station:
    """An ack may wait 2 s, and an unacked chunk goes again after 3."""

    def __init__(self, listeners=2, frames=0, **figures):
        self.turns, self.now = FixedTurns(**figures), 1000
        self.broadcast = Broadcast(1, self.turns, entropy(), lambda: self.now)
        self.peers = [session(self.turns, instance=2 + number) for number in range(listeners)]
        for peer in self.peers:
            self.broadcast.join(peer)
            self.broadcast.take_key(peer, key_item(b"p%c" % peer.instance))
            peer.outflow.cut(99).send(0)
            peer.hear(bytes(22), Ack(1, 0), None, 1000)
        self.turns.told.clear()
        self.label = self.broadcast._sealer.label
        for _ in range(frames):
            self.broadcast.send(FRAME)

    def turn(self, now):
        """The chunks of one turn. Its acks and its last flag are noted."""
        said = [self.broadcast.call(now)]
        while said[-1].packet[0] & MORE:
            said.append(self.broadcast.go_on(now))
        read = [read_broadcast(opened(speech.packet, self.broadcast._sealer.key)) for speech in said]
        assert [speech.has_frames for speech in said] == [chunk is not None for _, chunk in read]
        assert all(len(speech.packet) <= 76 for speech in said)
        self.acks, self.is_over = [ack for acks, _ in read for ack in acks], bool(said[-1].packet[0] & OVER)
        return [chunk.number for _, chunk in read if chunk]

    def hear(self, now, peer=0, ack=None, label=None, chunk=None, flag=0):
        self.now, acks = now, [(label or self.label, ack)] if ack else []
        self.broadcast.hear(
            self.peers[peer], BROADCAST | flag, acks, None if chunk is None else Chunk(chunk, 0, b"\1x")
        )
        return self.broadcast.due_at


def test_with_no_listener_it_keeps_nothing_and_with_nothing_to_say_it_gives_a_sign_of_life():
    alone, station = Station(0, frames=9).broadcast, Station()
    assert (alone.due_at, alone.has_room, alone.rank(None), alone.rank(station.peers[1])) == (inf, True, 1, 3)
    assert (station.broadcast.due_at, station.turn(5000), station.broadcast.due_at) == (21_000, [], 25_000)
    assert station.acks == [(b"p\2", NOTHING), (b"p\3", NOTHING)]
    assert station.peers[0].channel is station.broadcast
    with pytest.raises(WireError):
        station.broadcast.take_key(station.peers[0], key_item(b"pp") + b"x")


@pytest.mark.parametrize(("others", "burst"), [(1, 5), (7, 7)])
def test_a_burst_has_a_chunk_for_each_robot_and_five_at_least(others, burst):
    station = Station(frames=burst - 1, others=others)
    assert station.broadcast.has_room
    station.broadcast.send(FRAME)
    assert not station.broadcast.has_room
    station.broadcast.send(FRAME)
    assert (station.broadcast.due_at, station.turn(2000)) == (1000, list(range(burst)))
    assert (station.broadcast.due_at, station.turn(2001)) == (2000, [burst])


def test_a_duty_cycle_cuts_a_burst_short_and_the_rest_stays_due():
    station = Station(frames=3, has_airtime=False)
    assert (station.turn(2000), station.broadcast.due_at, station.turn(2001)) == ([0], 2000, [1])


def test_it_asks_for_acks_when_its_window_is_half_full():
    station, asks = Station(frames=30), []
    for _ in range(6):
        station.turn(1000)
    for frames in 1, 1, 0:
        for _ in range(frames):
            station.broadcast.send(FRAME)
        station.turn(1000)
        asks.append(station.is_over)
    assert asks == [False, True, False]


def test_only_the_oldest_chunk_goes_again_unasked_ever_more_slowly_until_its_listener_is_stuck():
    station, now, waits, overs = Station(frames=2), 1000, [], []
    assert station.turn(now) == [0, 1]
    while not station.broadcast.stuck():
        waits.append(station.broadcast.due_at - now)
        now = int(station.broadcast.due_at)
        assert station.turn(now) == [0]
        overs.append(station.is_over)
    assert waits == [3000, 4500, 6000, 7500, *[9000] * 10]
    assert overs == [False] * 3 + [True] * 11
    assert station.turns.told == [False] * 13 and station.broadcast.stuck() == station.peers
    station.hear(now, ack=Ack(1, 0))
    assert station.turns.told[-1] is True and station.broadcast.stuck() == station.peers[1:]


@pytest.mark.parametrize(("now", "is_asked"), [(5000, False), (5001, True)])
def test_a_silent_listener_that_lacks_a_resent_chunk_is_asked_in_its_session(now, is_asked):
    station = Station(frames=1)
    station.turn(1000)
    station.hear(1000, peer=1, ack=Ack(1, 0))
    station.turn(now)
    assert [peer.due_at <= now for peer in station.peers] == [is_asked, False]


@pytest.mark.parametrize(("now", "resent"), [(1600, []), (1601, [1, 3])])
def test_an_ack_shows_what_was_missed_if_it_was_made_after_that_went(now, resent):
    station = Station(frames=4)
    station.turn(1000)
    assert station.hear(now, ack=Ack(1, 0b01)) == (1000 if resent else 4000)
    assert (station.turn(now), station.turn(now)) == (resent, [])


@pytest.mark.parametrize(
    ("heard", "due_at"),
    [
        ({}, 21_000),
        ({"chunk": 0}, 4000),
        ({"chunk": 1}, 2000),
        ({"flag": OVER}, 2000),
        ({"ack": Ack(0, 0), "label": b"p\3"}, 21_000),
        ({"ack": Ack(1, 0), "label": b"p\3"}, 2000),
        ({"ack": Ack(63, 0), "label": b"p\3"}, 2000),
        ({"ack": Ack(64, 0), "label": b"p\3"}, 21_000),
        ({"ack": Ack(1, 0), "label": b"??"}, 21_000),
    ],
)
def test_an_ack_waits_unless_it_is_asked_for_or_would_show_a_gap(heard, due_at):
    station = Station()
    assert (station.hear(2000, **heard), station.peers[0].heard_at) == (due_at, 2000)
    station.turn(4000)
    assert station.broadcast.due_at == 24_000
    if "label" in heard:
        assert station.hear(5000, **heard) == 24_000, "one gap is shown once"


def test_acks_that_are_owed_go_first_and_follow_a_full_chunk_in_a_packet_of_their_own():
    station = Station(listeners=15, frames=1)
    station.hear(2000, peer=14, flag=OVER)
    assert station.turn(2000) == [0]
    assert [label[1] for label, _ in station.acks] == [16, *range(2, 14)]


@pytest.mark.parametrize(("number", "has_left"), [(63, False), (64, True), (127, True), (128, False)])
def test_a_broadcast_that_has_run_ahead_cannot_be_followed(number, has_left):
    station = Station()
    station.hear(2000, chunk=number)
    station.hear(2000, chunk=0)
    assert station.broadcast.stuck() == station.peers[:has_left]
