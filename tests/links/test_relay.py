"""The relay that other tests and the benchmark trust to shape a link."""

from random import Random

from tests.bench.real_links import transfer
from tests.links.relay import HEADERS, Direction

PACKET = bytes(1000 - HEADERS)


def direction(**shape):
    return Direction(
        Random(1), **{"rate": 4000, "delay_s": 1, "loss": 0, "queue": 10**9, "mtu": 1000} | shape
    )


def test_packets_queue_for_the_line_and_those_that_do_not_fit_vanish():
    way = direction(queue=3000)
    for packet in [PACKET + b"!", *[PACKET] * 4]:
        way.offer(packet, now=10)
    assert [len([*way.arrivals(now)]) for now in (11.24, 11.25, 11.5, 11.75, 99)] == [0, 1, 1, 1, 0]
    assert way.offered_bytes == 5001


def test_a_lost_packet_takes_its_time_on_the_line():
    way = direction(loss=0.2)
    for _ in range(1000):
        way.offer(PACKET, now=0)
    assert 750 < len(way.in_flight) < 850 and way.in_flight[-1][0] > 249


def test_a_transfer_is_no_faster_than_its_line():
    done = transfer(rate=20_000, round_trip_ms=20, cargo="mail", count=20)
    assert (done.arrived, done.unreleased) == (20, 0)
    assert done.seconds > 0.5 and done.out_bytes > 10_000 and done.back_bytes > 0
