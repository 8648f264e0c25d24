"""What a flow measures, by worked examples on each side of each threshold."""

import pytest
from pytest import approx

from tines.links.flow import bundle
from tines.links.flow.acks import Acks
from tines.links.flow.bundle import CLOCK_WRAP, MOST_ACKED, Ack
from tines.links.flow.crowd import Crowd
from tines.links.flow.delivery import Delivery, Sample
from tines.links.flow.loss import Loss
from tines.links.flow.pacer import Pacer
from tines.links.flow.peer_clock import PeerClock
from tines.links.flow.queueing import Queueing
from tines.links.flow.recovery import Sent
from tines.links.flow.round_trip import RoundTrip


def steady(ms, deviation_ms=0):
    trip = RoundTrip(ms, 0)
    trip.deviation_ms = deviation_ms
    return trip


def test_the_first_measurement_replaces_the_handshakes_and_later_ones_are_smoothed():
    def state():
        return trip.smoothed_ms, trip.deviation_ms, trip.latest_ms, trip.held_ms, trip.base_ms

    trip = RoundTrip(301, 0)
    assert state() == (301, 150.5, 301, 0, 301)
    trip.measure(81, 65, 0)
    assert state() == (81, 30.375, 81, 16, 65)
    trip.measure(161, 160, 0)
    assert state() == (91, 42.78125, 161, 14, 65)


@pytest.mark.parametrize(
    ("trip", "reply", "reorder", "ping_gap", "doubt", "lost", "memory"),
    [
        (steady(8), 18, 10, 250, 2000, 10_000, 10_000),
        (steady(100, 30), 220, 161, 250, 2000, 10_000, 10_000),
        (steady(1602), 1802, 1803, 400, 5206, 14_806, 64_080),
    ],
)
def test_every_wait_follows_from_the_round_trip(trip, reply, reorder, ping_gap, doubt, lost, memory):
    assert (trip.reply_ms, trip.reorder_ms, trip.ping_gap_ms) == (reply, reorder, ping_gap)
    assert (trip.doubt_ms, trip.lost_ms, trip.memory_ms) == (doubt, lost, memory)
    assert (trip.is_base_old(memory), trip.is_base_old(memory + 1)) == (False, True)


def test_pings_back_off_by_half_each_time_up_to_a_limit():
    waits = [steady(90).ping_wait_ms(pings) for pings in (0, 1, 2, 16, 17)]
    assert waits == [101, 60, 90, 26_273, 26_273]


def test_the_base_is_renewed_by_a_time_that_is_as_short():
    trip = steady(100)
    trip.measure(100, 100, 5000)
    trip.measure(101, 101, 6000)
    assert (trip.is_base_old(15_000), trip.is_base_old(15_001)) == (False, True)
    assert not trip.check_base(124, 10, False, 7000)
    assert trip.check_base(123, 10, False, 8000) and trip.base_ms == 100


def test_the_base_rises_only_in_doubt_and_once_the_time_has_stopped_falling():
    trip = steady(100)
    assert not any(trip.check_base(500, 0, False, now) for now in (1, 2))
    assert [trip.check_base(ms, 0, True, 3) for ms in (500, 450, 406)] == [False, False, True]
    assert trip.base_ms == 406
    assert [trip.check_base(ms, 0, True, 4) for ms in (800, 900)] == [False, True]
    assert trip.base_ms == 800


def test_loss_starts_gently_and_is_then_an_average_of_128_packets():
    loss = Loss()
    loss.note(True, 0)
    assert loss.share == 1 / 16
    loss.start_again(50)
    loss.note(True, 49)
    assert loss.share == 0
    for _ in range(19):
        loss.note(False, 50)
    loss.note(True, 50)
    assert loss.share == 1 / 20
    loss.start_again(60)
    for is_lost in [False] * 200 + [True]:
        loss.note(is_lost, 60)
    assert loss.share == 1 / 128


def test_a_pacer_catches_up_on_its_own_lateness_but_hardly_on_a_rest():
    pacer = Pacer(10)
    assert pacer.send_at == 0
    pacer.note_sent(1005, 1000)
    assert pacer.send_at == 851
    pacer.note_rest(2000)
    pacer.note_rest(1000)
    assert pacer.send_at == 1997
    pacer.note_sent(1000, 2000)
    pacer.set_pace(1, 1000, 2000)
    assert pacer.send_at == 2097
    pacer.set_pace(100, 1000, 2000)
    pacer.note_sent(500, 2010)
    assert pacer.send_at == 2015


def test_more_than_two_full_flows_share_what_one_would_queue():
    crowd, shares = Crowd(), []
    for flow, is_full in ("a", True), ("b", True), ("c", True), ("d", True), ("a", False), ("e", False):
        shares.append(crowd.share)
        crowd.note_full(flow, is_full)
    assert [*shares, crowd.share] == [1, 1, 1, 2 / 3, 1 / 2, 2 / 3, 2 / 3]


def test_a_queue_that_one_flow_saw_makes_the_others_patient_for_twice_its_length():
    crowd, one, other = Crowd(), object(), object()
    assert crowd.patience_ms(other, 0) == 0
    crowd.note_queue(one, 500, 1000)
    crowd.note_queue(other, 499, 1999)
    assert [crowd.patience_ms(*of) for of in ((other, 1999), (other, 2000), (one, 1999))] == [1000, 0, 0]
    crowd.note_queue(other, 100, 2000)
    assert crowd.patience_ms(one, 2000) == 200
    crowd.note_queue(one, 100, 2001)
    assert crowd.patience_ms(other, 2200) == 200
    crowd.note_queue(one, 70_000, 2002)
    assert crowd.patience_ms(other, 0) == 120_000


@pytest.mark.parametrize("offset", [0, 12_345, CLOCK_WRAP - 120])
def test_the_peers_clock_shows_a_queue_on_the_way_back_until_it_is_forgotten(offset):
    def read(reached_at, back_ms):
        ack = Ack(0, (reached_at + offset) % CLOCK_WRAP, 5, 0)
        return clock.read(ack, reached_at + 5 + back_ms, 1000)

    clock = PeerClock()
    readings = [read(100, 20), read(150, 50), read(200, 10), read(1170, 40), read(1171, 40)]
    assert [at - offset for at, _ in readings] == [100, 150, 200, 1170, 1171]
    assert [queued for _, queued in readings] == [0, 30, 0, 30, 0]


def sample(least_round_trip_ms):
    return Sample(1, 1, least_round_trip_ms, True, False)


def test_a_queue_is_what_is_left_after_the_base_and_the_packets_own_time():
    queue = Queueing(steady(100))
    assert not (queue.is_line_busy or queue.is_seen or queue.stands(-70))
    found = []
    for ms, sending_ms in (
        (101, 0),
        (102, 0),
        (120, 10),
        (121, 10),
        (155, 10),
        (156, 10),
        (185, 10),
        (186, 10),
    ):
        queue.note(sample(ms), sending_ms, 0)
        found.append(queue.is_line_busy + queue.is_seen + queue.stands(5))
    assert found == [0, 1, 0, 1, 1, 2, 2, 3]
    queue.forget()
    assert not queue.is_seen


@pytest.mark.parametrize(("smoothed_ms", "patience_ms"), [(100, 2000), (1000, 3000)])
def test_a_queue_is_stuck_when_it_has_long_not_fallen_by_a_quarter(smoothed_ms, patience_ms):
    trip = steady(100)
    trip.smoothed_ms, queue = smoothed_ms, Queueing(trip)
    assert not queue.is_stuck(10**6)
    for ms, now, since in (500, 10, 10), (400, 20, 10), (399, 30, 30):
        queue.note(sample(ms), 0, now)
        assert (queue.is_stuck(since + patience_ms), queue.is_stuck(since + patience_ms + 1)) == (False, True)


def samples(acks, base_ms=0, packet_bytes=100):
    """Each ack is (sent at, arrived at, round trip, bytes sent so far, was full), and acks 100 bytes."""
    delivery = Delivery()
    for at, arrived_at, round_trip_ms, total, was_full in acks:
        delivery.add(100)
        packet = Sent(0, at, 100, [], was_full, False, 100, total, 0)
        yield delivery.sample(packet, arrived_at, round_trip_ms, base_ms, packet_bytes)


@pytest.mark.parametrize(
    ("gap_ms", "base_ms", "first"), [(50, 0, 2), (10, 0, 2), (9, 0, 3), (10, 81, 4), (10, 82, 5)]
)
def test_a_sample_spans_two_acks_and_half_a_round_trip_at_least(gap_ms, base_ms, first):
    found = list(samples([(n * gap_ms, 7 + n * gap_ms, 30, 100 * n, True) for n in range(8)], base_ms))
    assert found == [None] * first + [Sample(approx(100 / gap_ms), 100 / gap_ms, 30, True, False)] * (
        8 - first
    )


def test_a_sample_has_the_slower_end_and_the_least_round_trip_of_its_own_span():
    acks = [(n * 20, n * 10, ms, 100 * n, n != 2) for n, ms in enumerate((30, 40, 50, 60, 70, 35))]
    assert list(samples(acks))[2:] == [
        Sample(5, 10, ms, is_full, False)
        for ms, is_full in ((30, False), (40, False), (50, True), (35, True))
    ]


@pytest.mark.parametrize(
    ("sent", "sending_ms", "expected"),
    [(1200, 20, True), (1199, 20, False), (1900, 99, True), (1900, 100, False)],
)
def test_a_path_is_overdriven_when_half_of_a_dozen_packets_do_not_come_out(sent, sending_ms, expected):
    acks = [(5, 0, 1, 50, True), (6, 10, 1, 60, True), (5 + sending_ms, 20, 1, 50 + sent, True)]
    assert list(samples(acks))[-1].was_overdriven is expected


def proposed(acks, now):
    return bundle.decode(bundle.encode(acks.propose(now), [], False, False))[0]


def test_an_ack_names_what_came_and_when_and_each_packet_is_in_eight():
    acks = Acks(1000)
    assert (acks.propose(1000), acks.unacked_bytes, acks.is_overdue) == (b"", 0, False)
    for number, at in (0, 1010), (3, 1020), (1, 1030), (3, 1040):
        acks.note(number, 25, at)
    assert (proposed(acks, 1050), acks.unacked_bytes) == (Ack(3, 20, 30, 0b110), 100)
    assert proposed(acks, 1019).delay_ms == 0
    acks.commit()
    assert (acks.propose(1050), acks.unacked_bytes) == (b"", 0)
    covers = []
    for number in range(4, 13):
        acks.note(number, 1, 1000 + CLOCK_WRAP + 7)
        covers.append(proposed(acks, 0).covers(0))
        assert proposed(acks, 0).clock == 7
        acks.commit()
    assert covers == [True] * 7 + [False] * 2


def test_an_ack_is_overdue_long_before_it_could_not_name_a_packet():
    acks = Acks(0)
    acks.note(5, 1, 0)
    acks.note(4 + MOST_ACKED // 8, 1, 0)
    assert not acks.is_overdue
    acks.note(4, 1, 0)
    assert acks.is_overdue


def test_an_ack_that_may_wait_does_so_for_one_and_a_half_gaps():
    acks = Acks(0)
    acks.note_wish(False, 4000)
    assert (acks.asked_at, acks.next_expected_by) == (None, 10_002)
    acks.note_wish(False, 4011)
    acks.advance(4028)
    assert (acks.asked_at, acks.next_expected_by) == (None, 4029)
    acks.advance(4029)
    acks.note_wish(True, 4030)
    assert (acks.asked_at, acks.next_expected_by) == (4029, None)
    acks.commit()
    acks.note_wish(False, 8031)
    assert (acks.asked_at, acks.next_expected_by) == (8031, None)
