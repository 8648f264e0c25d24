"""The simulated network does what its settings say."""

from random import Random

import pytest

from tests.stack.network import HEADERS, Network, Path
from tines.sim.agenda import Agenda


def arrivals(path, packets, size=1000):
    agenda, times = Agenda(0), []
    network = Network(agenda, Random(0), lambda *_: times.append(agenda.now))
    network.line("udp:a", "udp:b").path = path
    for _ in range(packets):
        network.send("a", "udp:b", bytes(size - HEADERS))
    agenda.run_until(10**9)
    return times


def test_packets_wait_for_the_line_and_then_fly():
    assert arrivals(Path(rate=10_000, delay_ms=30), 3) == [130, 230, 330]


def test_a_full_queue_drops_the_tail():
    assert len(arrivals(Path(rate=10_000, queue=5_000), 20)) == 5


def test_a_packet_above_the_mtu_vanishes():
    assert [len(arrivals(Path(mtu=576), 1, size)) for size in (576, 577)] == [1, 0]


@pytest.mark.parametrize(("path", "expected"), [({"loss": 0.2}, 1600), ({"duplicate": 0.2}, 2400)])
def test_chances(path, expected):
    assert len(arrivals(Path(queue=10**9, **path), 2000)) == pytest.approx(expected, rel=0.04)


def test_nothing_crosses_a_partition():
    assert arrivals(None, 5) == []


def test_a_line_counts_what_it_was_offered_and_what_it_carried():
    agenda = Agenda(0)
    network = Network(agenda, Random(0), lambda *_: None)
    line = network.line("udp:a", "udp:b")
    line.path = Path(mtu=576)
    for size in (500, 1000):
        network.send("a", "udp:b", bytes(size - HEADERS))
    agenda.run_until(1_000)
    assert (line.offered_bytes, line.carried_bytes, line.dropped["mtu"]) == (1500, 500, 1)
