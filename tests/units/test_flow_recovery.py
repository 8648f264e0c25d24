"""When a flow pings, gives a packet up, tries a larger one, and how it cuts frames."""

from itertools import pairwise

import pytest

from tines.links.flow.bundle import HELD_UNIT_MS, Ack, Piece
from tines.links.flow.frames import WINDOW, Incoming, Outgoing
from tines.links.flow.packet_size import PacketSize
from tines.links.flow.recovery import Recovery, Sent
from tines.links.flow.round_trip import RoundTrip

PIECE = Piece(0, 0, bytes(44), False)  # 50 bytes when it goes again


def sent(number, at, pieces=()):
    return Sent(number, at, 100, list(pieces), False, False, 100, 100 * (number + 1), 300)


@pytest.fixture
def recovery():
    """A reply is late after 270 ms, and an overtaken packet lost after 181."""
    return Recovery(RoundTrip(90, 0))


def test_an_overtaken_packet_is_lost_when_its_own_ack_is_overdue(recovery):
    assert (recovery.bytes_in_flight, recovery.total_bytes, recovery.bytes_sent_since(0)) == (0, 0, 0)
    packets = [sent(number, 1000 + number) for number in range(5)]
    for packet in packets:
        recovery.note_sent(packet, False)
    assert (recovery.bytes_sent_since(1004), recovery.bytes_sent_since(1005)) == (300, 0)
    assert (recovery.bytes_in_flight, recovery.total_bytes, recovery.loss_at) == (500, 500, None)
    assert recovery.take_acked(Ack(3, 0, 0, 0b001)) == packets[2:4]
    assert (recovery.bytes_in_flight, recovery.loss_at) == (100, 1181)
    assert (recovery.take_lost(1180), recovery.take_lost(1181)) == ([], packets[:1])
    assert recovery.take_acked(Ack(1, 0, 0, 0)) == packets[1:2]
    assert recovery.loss_at is None


def test_pings_back_off_until_the_peer_is_in_doubt_and_an_ack_ends_that(recovery):
    assert recovery.ping_at is None
    recovery.note_sent(sent(0, 1000), True)
    times = []
    for number in range(1, 12):
        times.append(recovery.ping_at)
        recovery.note_sent(sent(number, times[-1]), True)
    assert times == [1270, 1330, 1420, 1555, 1757, 2060, 2515, 3000, 3250, 3500, 3750]
    recovery.take_acked(Ack(0, 0, 0, 0))
    recovery.note_heard(3800)
    assert recovery.ping_at == 3750 + 270


def test_any_packet_ends_a_silence_but_only_for_two_minutes(recovery):
    recovery.note_sent(sent(0, 1000), False)
    recovery.note_sent(sent(1, 2000), False)
    owed = [recovery.owed_since]
    for now in 5000, 200_000:
        recovery.note_heard(now)
        owed.append(recovery.owed_since)
    recovery.take_acked(Ack(1, 0, 0, 1))
    recovery.note_heard(200_001)
    assert [*owed, recovery.owed_since] == [1000, 5000, 121_000, None]


@pytest.mark.parametrize(
    ("packets", "pings", "heard_at", "room", "taken"),
    [
        (2, 0, 10, (100, 0), 2),
        (2, 0, 10, (99, 100), 0),
        (2, 1, 10, (0, 100), 2),
        (2, 1, 10, (100, 99), 0),
        (2, 2, 10, (100, 0), 2),
        (2, 0, 11, (100, 100), 0),
        (3, 0, 10, (999, 999), 0),
    ],
)
def test_a_ping_carries_a_short_tail_to_a_silent_peer(recovery, packets, pings, heard_at, room, taken):
    for number in range(packets + pings):
        recovery.note_sent(sent(number, 9 + min(number, 1), [PIECE] * (number < packets)), number >= packets)
    recovery.note_heard(heard_at)
    assert recovery.take_tail(*room) == [PIECE] * taken
    assert not taken or recovery.take_tail(*room) == []


class Sizing:
    def __init__(self, most=1452, rate=1000):
        self.size, self.number = PacketSize(most), 0
        self.size.follow(rate)

    def send(self, count, mtu):
        """The sizes of so many full packets, each acked or lost before the next."""
        size, sizes = self.size, []
        for number in range(self.number, self.number + count):
            sizes.append(size.next)
            if is_probe := sizes[-1] > size.passes:
                size.note_probe(number)
                assert size.next == size.usual
            if sizes[-1] <= mtu:
                size.note_acked(number, sizes[-1])
            else:
                assert size.note_lost(number, sizes[-1], number) is is_probe
        self.number += count
        return sizes


@pytest.mark.parametrize(
    ("most", "rate", "mtu", "sizes"),
    [
        (1452, 1000, 1452, [592, 1452, 1452]),
        (1452, 1000, 1232, [592, 1452, 952, 1232, 1352, 1232, 1232]),
        (1452, 12.31, 1452, [592, 952, 952]),
        (1452, 12.32, 1452, [592, 1232, 1232]),
        (1452, 0, 1452, [592, 952, 952]),
        (1000, 1000, 1452, [592, 1000, 1000]),
        (300, 1000, 1452, [300, 300]),
        (1452, 1000, 228, [592, 528, 528, 528, 528, 1452, 528, 228]),
    ],
)
def test_sizes_are_tried_in_the_documented_order(most, rate, mtu, sizes):
    assert Sizing(most, rate).send(len(sizes), mtu) == sizes


def test_each_lost_probe_doubles_the_pause_up_to_4096_packets():
    probes = [number for number, size in enumerate(Sizing().send(12_170, 528)) if size > 528]
    pauses = [later - earlier - 1 for earlier, later in pairwise(probes)]
    assert pauses == [128, 256, 512, 1024, 2048, 4096, 4096]


def test_four_large_packets_lost_in_a_row_shrink_the_size_and_it_is_tried_again_at_once():
    path = Sizing()
    path.send(3, 1452)
    assert path.send(3, 528) + path.send(1, 1452) + path.send(6, 528) == [1452] * 8 + [592, 528]


def test_a_loss_says_nothing_of_size_if_the_packet_was_small_or_went_before_the_last_news():
    path = Sizing()
    path.send(3, 1452)
    path.size.note_acked(20, 1353)
    for number, size in [(20, 1452), (21, 528)] * 4 + [(21, 529)] * 3:
        path.size.note_lost(number, size, 30)
    path.size.note_acked(22, 1352)
    assert path.size.passes == 1452
    for number in [23, 30, 30, 30, 30]:
        path.size.note_lost(number, 1452, 30)
    assert path.size.passes == path.size.usual == 528


@pytest.mark.parametrize(
    ("room", "lengths"), [(35, []), (36, [32]), (104, [100]), (117, [100]), (118, [100, 10])]
)
def test_frames_fill_a_packet_but_a_cut_is_worth_its_head(room, lengths):
    outgoing = Outgoing()
    outgoing.add(bytes(100), 5)
    outgoing.add(bytes(10), 6)
    assert (outgoing.queued_bytes, outgoing.unconfirmed_since) == (118, 5)
    assert [len(piece.data) for piece in outgoing.take(room, 6)] == lengths


def test_each_piece_says_how_long_its_frame_has_been_held():
    outgoing = Outgoing()
    outgoing.add(bytes(100), 1000)
    pieces = outgoing.take(56, 1000 + 2 * HELD_UNIT_MS) + outgoing.take(99, 999 + 4 * HELD_UNIT_MS)
    assert pieces == [Piece(0, 0, bytes(50), True, 2), Piece(0, 50, bytes(50), False, 3)]


def test_both_ends_keep_to_the_window_of_frame_numbers():
    outgoing, incoming = Outgoing(), Incoming()
    for _ in range(WINDOW - 1):
        outgoing.add(b"x", 0)
    assert outgoing.has_numbers_left
    outgoing.add(b"x", 0)
    assert not outgoing.has_numbers_left
    assert [incoming.add(Piece(n, 0, b"x", False)) for n in (16_384, 16_383, 16_383)] == [None, b"x", None]
