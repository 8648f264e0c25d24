"""One flow, whose peer is played by the test: what goes, when, and what it reports."""

import pytest

from tines.core.transport import Busy
from tines.links.base import PathStatus
from tines.links.flow import bundle
from tines.links.flow.bundle import Ack, Piece
from tines.links.flow.crowd import Crowd
from tines.links.flow.flow import Arrival, Flow, Lesson, Packaging

PACKAGING = Packaging(envelope=28, headers=48, largest_packet=1452)


class End:
    """It begins at 1000, with a round trip of 100 ms."""

    def __init__(self, crowd=None, round_trip_ms=100):
        self.packets, self.is_busy, self.heard = [], False, 0
        self.flow = Flow(self.transmit, PACKAGING, crowd or Crowd(), round_trip_ms, 1000)

    def transmit(self, contents, has_pieces):
        if self.is_busy:
            raise Busy
        assert has_pieces is bool(bundle.decode(contents)[3])
        self.packets.append(contents)
        return len(self.packets) - 1

    def fill(self, now):
        while self.flow.has_room:
            self.flow.send(bytes(300), now, now)
        self.flow.flush(now)

    def hear(self, now, ack=None, size=0, at_once=True):
        pieces = [Piece(self.heard, 0, bytes(size), False, 2)] if size else []
        contents = bundle.encode(ack.encode() if ack else b"", pieces, bool(size), bool(size) and at_once)
        self.heard += bool(size)
        arrivals = self.flow.receive(self.heard, contents, now, now)
        self.flow.flush(now)
        return arrivals

    def ack_all(self, now):
        newest = len(self.packets) - 1
        self.hear(now, Ack(newest, now, 0, (1 << newest) - 1))

    def last(self):
        ack, wants_ack, at_once, pieces = bundle.decode(self.packets[-1])
        return ack and ack.newest, wants_ack + at_once, [len(piece.data) for piece in pieces]


def test_a_short_packet_waits_one_tick_for_more_frames():
    end = End()
    flow = end.flow
    assert (flow.due, flow.awaits_flush, flow.confirmed_at, flow.rate) == (None, False, 0, None)
    flow.send(bytes(10), 990, 1000)
    flow.tick(1000)
    flow.send(bytes(20), 1000, 1000)
    assert (end.packets, flow.due, flow.awaits_flush, flow.unconfirmed_since) == ([], 1001, True, 990)
    flow.tick(1001)
    assert (end.last(), flow.owed_since, flow.due, flow.full_since) == ((None, 2, [10, 20]), 1001, 1301, None)
    end.ack_all(1081)
    assert (flow.confirmed_at, flow.round_trip_ms, flow.owed_since, flow.due) == (1001, 80, None, None)


@pytest.mark.parametrize(("size", "packets"), [(496, 0), (497, 1)])
def test_a_packet_that_is_full_does_not_wait(size, packets):
    end = End()
    end.flow.send(bytes(size), 1000, 1000)
    assert len(end.packets) == packets


def test_the_first_window_is_filled_and_the_status_follows():
    end = End()
    end.fill(1000)
    flow = end.flow
    assert [len(packet) + 28 for packet in end.packets] == [528] * 6
    assert (flow.window_bytes, flow.full_since, flow.is_starting) == (3300, 1000, True)
    with pytest.raises(Busy, match=r"^the path is full$"):
        flow.send(b"x", 1000, 1000)
    assert flow.status(1100) == PathStatus(100, None, 0, 528, False, 0)
    assert flow.status(2999) == PathStatus(100, None, 0, 528, True, 0)
    assert flow.status(3000).silent_ms == 2000


def test_an_overtaken_packet_goes_again_and_counts_as_lost():
    end = End()
    for now in 1000, 1001:
        end.flow.send(bytes(now - 990), now, now)
        end.flow.flush(now)
    end.hear(1101, Ack(1, 0, 0, 0))
    assert end.flow.due == 1000 + end.flow.round_trip.reorder_ms
    end.flow.tick(end.flow.due)
    assert (end.last(), end.flow.status(1200).loss) == ((None, 2, [10]), 0.062)


@pytest.mark.parametrize(("size", "resent"), [(174, [174]), (175, [])])
def test_a_ping_takes_the_last_pieces_again_if_they_are_small(size, resent):
    end = End()
    end.flow.send(bytes(size), 1000, 1000)
    end.flow.flush(1000)
    end.flow.tick(1299)
    assert len(end.packets) == 1
    end.flow.tick(1300)
    assert (len(end.packets), end.last()) == (2, (None, 2, resent))


def test_a_busy_medium_is_tried_again_soon_and_counts_as_silence():
    end = End()
    end.is_busy = True
    end.flow.ping(1000)
    end.flow.flush(1000)
    end.is_busy = False
    end.flow.flush(1004)
    assert (end.packets, end.flow.due, end.flow.owed_since) == ([], 1005, 1000)
    end.flow.tick(1005)
    assert (end.last(), end.flow.due) == ((None, 2, []), 1305)


def test_an_ack_goes_when_it_is_asked_for_or_the_next_packet_is_overdue():
    end = End()
    assert end.hear(1000, size=5) == [Arrival(bytes(5), 128)]
    assert (end.last(), end.flow.due, end.flow.owed_since) == ((1, 0, []), None, None)
    end.hear(1010, size=5, at_once=False)
    assert (len(end.packets), end.flow.has_room, end.flow.due) == (1, False, 1027)
    end.flow.tick(1027)
    assert (len(end.packets), end.flow.has_room, end.flow.due) == (1, True, 1028)
    end.flow.tick(1028)
    assert end.last() == (2, 0, [])
    assert end.hear(1030) is None


@pytest.mark.parametrize(
    ("size", "round_trip_ms", "wait_ms"), [(172, 100, 100), (172, 9000, 4000), (173, 100, 0)]
)
def test_a_full_flow_lets_the_ack_of_a_short_reply_wait_for_its_next_packet(size, round_trip_ms, wait_ms):
    end = End(round_trip_ms=round_trip_ms)
    end.fill(1000)
    end.hear(1010, size=size)
    if wait_ms:
        assert (len(end.packets), end.flow.due) == (6, 1010 + wait_ms)
        end.flow.tick(end.flow.due)
    assert end.last() == (1, 0, [])


def test_the_peers_own_delay_is_in_the_round_trip_but_not_in_the_base():
    end = End()
    end.flow.ping(1000)
    end.flow.flush(1000)
    end.hear(1050, Ack(1, 0, 0, 1))
    assert end.flow.owed_since == 1050, "an ack for a packet that was never sent"
    end.hear(1090, Ack(0, 0, 30, 0))
    trip = end.flow.round_trip
    assert (trip.smoothed_ms, trip.base_ms, trip.held_ms) == (90, 60, 30)
    assert end.flow.end() == Lesson(0, 60)


@pytest.mark.parametrize(("last_ms", "window"), [(49, 3300), (50, 15_000), (200, 15_000), (201, 3300)])
def test_a_lesson_counts_if_the_round_trip_is_within_a_factor_of_two(last_ms, window):
    flow = End().flow
    flow.resume(Lesson(150, last_ms), 1000)
    assert flow.window_bytes == window


def test_flows_of_one_link_share_a_window_and_allow_for_each_others_queues():
    crowd = Crowd()
    one, other, *rest = ends = [End(crowd) for _ in range(4)]
    for end in ends:
        end.fill(1000)
    assert one.flow.window_bytes == 1650
    for end in rest:
        end.flow.end()
    assert one.flow.window_bytes == 3300
    one.hear(1250, Ack(0, 0, 0, 0))
    assert (other.flow.owed_since, other.flow.due) == (1300, 1600)


def test_padding_fills_the_path_and_shows_its_rate():
    """The peer acks a packet every 50 ms, a second after it could first have."""
    end = End(round_trip_ms=1000)
    end.flow.pad(True, 1000)
    end.flow.flush(1000)
    assert [len(packet) + 28 for packet in end.packets] == [528] * 6
    now = 2000
    for number in range(400):
        while (due := end.flow.due) < now:
            end.flow.tick(due)
        end.hear(now, Ack(number, now % 65536, 0, (1 << number) - 1))
        now += (len(end.packets[number + 1]) + 28 + 48) // 10
    status = end.flow.status(now)
    assert not end.flow.is_starting and status.rate == end.flow.rate == pytest.approx(10_000, rel=0.01)
    asks = [bundle.decode(packet)[2] for packet in end.packets[-100:]]
    assert 45 <= sum(asks) <= 70, "one ack does for about two packets"
    end.flow.pad(False, now)
    end.flow.flush(now)
    assert end.flow.full_since is None
