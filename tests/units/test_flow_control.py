"""The controller's phases, pace and window, against the steps in docs/flow.md."""

from math import ceil, sqrt

import pytest
from pytest import approx

from tines.links.flow.control import Control, Phase
from tines.links.flow.crowd import Crowd
from tines.links.flow.delivery import Sample
from tines.links.flow.round_trip import RoundTrip

STARTUP, DRAIN, CRUISE, PROBE = Phase
PACKET = 1000


class Path:
    """Rates are bytes a millisecond. Each ack is for a packet that went after the one before had come."""

    def __init__(self, base_ms=100):
        self.trip, self.crowd, self.now = RoundTrip(base_ms, 0), Crowd(), 0
        self.control = Control(self.trip, self.crowd)

    def ack(
        self, rate, queue_ms=0, *, arriving=None, full=True, overdriven=False, after_ms=20, sent_ago_ms=0
    ):
        self.now += after_ms
        least_ms = self.trip.base_ms + PACKET / max(rate, self.control.rate) + queue_ms
        sample = Sample(rate, arriving or rate, least_ms, full, overdriven)
        self.control.note_ack(sample, self.now - sent_ago_ms, PACKET, self.now)
        return self.control.phase

    def until(self, phase, rate=100):
        assert any(self.ack(rate) is phase for _ in range(20))
        return self

    @property
    def pace(self):
        return self.control.pacer._pace


def test_the_first_window_goes_in_a_clump_and_later_packets_are_paced():
    path = Path()
    control = path.control
    assert (control.window, control.rate, control.ack_every, path.pace) == (3300, 0, 0, 33)
    control.pacer.note_sent(3300, 0)
    assert (control.send_at(3299), control.send_at(3300)) == (0, 100)
    control.note_ack(None, 0, PACKET, 0)
    assert (control.window, control.ack_every, path.pace, control.is_rate_a_limit) == (3300, 0, 33, False)
    path.until(DRAIN).control.pacer.note_sent(PACKET, path.now)
    assert control.send_at(0) == 0 < control.send_at(1)
    assert Path(0).pace == 3300


def test_the_start_triples_until_two_rounds_bring_less_than_a_quarter_more():
    path = Path()
    phases = [path.ack(rate) for rate in (100, 100, 100, 100, 125, 125, 156, 156, 156)]
    assert phases == [STARTUP] * 9
    assert (path.pace, path.control.window) == (468, 46_800 + 156 * 15 + 5850 + PACKET)
    assert path.ack(156) is DRAIN


@pytest.mark.parametrize(
    ("ack", "phase"),
    [({"queue_ms": 75}, STARTUP), ({"queue_ms": 76}, DRAIN), ({"overdriven": True, "full": False}, DRAIN)],
)
def test_the_start_also_ends_when_a_queue_stands_or_much_is_lost_and_that_loss_is_forgotten(ack, phase):
    path = Path()
    path.control.loss.note(True, 0)
    assert path.ack(100, **ack) is phase
    path.control.loss.note(True, 19)
    assert (path.control.loss.share == 0) == (phase is DRAIN) and path.control.is_rate_a_limit


@pytest.mark.parametrize("ack", [{"full": False}, {"after_ms": 0}, {"sent_ago_ms": 10_000}])
def test_a_round_needs_a_full_path_some_time_and_a_packet_of_its_own(ack):
    path = Path()
    assert {path.ack(100, **ack) for _ in range(20)} == {STARTUP}
    assert path.control.rate == 100 and path.control.is_rate_a_limit == ("full" not in ack)


def test_it_cruises_for_five_rounds_and_probes_for_one():
    path = Path().until(CRUISE)
    steps = [(path.ack(100), path.pace) for _ in range(16)]
    assert steps == ([(CRUISE, 100)] * 4 + [(PROBE, 125)] * 2 + [(DRAIN, 100), (CRUISE, 100)]) * 2
    assert (path.control.window, path.control.unloaded_bytes) == (10_000 + 1500 + 1800 + PACKET, 5000)


def test_probes_grow_bolder_while_they_deliver_half_of_what_they_add():
    path, gains = Path().until(PROBE), []
    for _ in range(4):
        gains.append(path.pace / path.control.rate)
        assert [path.ack(10**6), path.ack(1), path.ack(1)] == [PROBE, DRAIN, PROBE]
    assert (gains, path.control.rate) == ([1.25, 1.5, 2, 2], 750)
    for rate, phase in (112.5, CRUISE), (112.6, PROBE):
        path = Path().until(PROBE)
        assert [path.ack(rate) for _ in range(3)] == [PROBE, DRAIN, phase]


def test_it_eases_off_while_packets_queue_and_does_not_probe():
    path = Path().until(DRAIN)
    steps = [(path.ack(100, queue_ms=50), path.pace) for _ in range(9)]
    assert steps == [(DRAIN, 75)] * 3 + [(CRUISE, 85)] * 6
    path = Path().until(CRUISE)
    assert (path.ack(100, queue_ms=11), path.pace) == (CRUISE, 97)


def test_the_rate_is_the_best_of_nine_rounds():
    path, rates = Path().until(CRUISE), []
    for _ in range(11):
        path.ack(50)
        rates.append(path.control.rate)
    assert rates == [100] * 8 + [50] * 3


@pytest.mark.parametrize(
    ("queue_ms", "loss", "arriving", "rate"),
    [
        (91, 0, 99, 99),
        (90, 0, 99, 100),
        (50, 0, 89, 89),
        (50, 0, 90, 100),
        (50, 0.1, 69, 69),
        (50, 0.1, 71, 100),
        (0, 0, 10, 100),
    ],
)
def test_with_a_queue_what_arrives_is_the_rate_unless_loss_explains_it(queue_ms, loss, arriving, rate):
    path = Path().until(CRUISE)
    path.control.loss.share = loss
    path.ack(100, queue_ms, arriving=arriving)
    assert path.control.rate == rate


@pytest.mark.parametrize(("loss", "counted"), [(0.19, 0.19), (0.9, 0.5)])
def test_half_of_the_loss_is_made_up_for_and_all_of_it_in_a_probe(loss, counted):
    path, make_up = Path(), 1 / sqrt(1 - counted)
    path.control.loss.share = loss
    path.ack(100)
    assert path.pace == approx(300 * make_up)
    path.until(CRUISE)
    ack_every = int(1800 / (1 + 8 * counted))
    assert (path.pace, path.control.ack_every) == (approx(100 * make_up), ack_every)
    assert path.control.window == approx(
        10_000 * make_up + 1500 + ack_every + PACKET * (1 + 12 * counted), abs=1
    )
    assert path.until(PROBE).pace == approx(125 * make_up**2)
    path.ack(100, queue_ms=11)
    assert path.pace == 125


@pytest.mark.parametrize(
    ("rate", "ack_every"), [(100, 1800), (200, 2500), (1000, 6000), (2000, 8000), (9000, 24_000)]
)
def test_acks_are_asked_for_less_often_on_a_faster_path(rate, ack_every):
    assert Path().until(CRUISE, rate).control.ack_every == ack_every


@pytest.mark.parametrize(
    ("held_ms", "arriving", "more"), [(10, 200, 2000), (10, 50, 1000), (5000, 100, 128_000)]
)
def test_more_is_in_flight_to_a_peer_that_is_busy(held_ms, arriving, more):
    path = Path().until(CRUISE)
    path.trip.held_ms = held_ms
    path.ack(100, arriving=arriving)
    assert path.control.window - path.control.ack_every == 10_000 + more + 1500 + PACKET


def test_a_crowd_shares_the_spare_and_the_pace_is_a_packet_a_round_trip_at_least():
    path = Path().until(CRUISE, rate=2)
    for flow in "abcd":
        path.crowd.note_full(flow, True)
    assert (path.pace, path.control.window) == (10, 200 + (30 + 1800 + PACKET) // 2)


@pytest.mark.parametrize(
    ("base_ms", "size", "took_ms", "pace", "window"),
    [
        (400, 2474, 50, 8.25, 3300),
        (400, 2475, 50, 49.5, 19_800),
        (400, 2475, 0, 100, 40_000),
        (100, 2475, 1, 200, 20_000),
        (4000, 2475, 1, 16, 64_000),
    ],
)
def test_a_first_clump_that_came_quickly_is_trusted_up_to_a_limit(base_ms, size, took_ms, pace, window):
    path = Path(base_ms)
    path.control.note_clump(size, base_ms + took_ms)
    path.control.note_ack(None, 0, PACKET, 0)
    assert (path.pace, path.control.window) == (pace, window)


def test_it_resumes_at_the_last_contacts_rate():
    path = Path()
    path.control.resume(150, PACKET, 0)
    assert (path.pace, path.control.window) == (150, 15_000)


@pytest.mark.parametrize(("rate", "window"), [(100, 5000), (21, 1050), (20, 0)])
def test_an_old_base_is_looked_at_again_with_the_path_half_empty(rate, window):
    path = Path().until(CRUISE, rate)
    path.ack(rate, after_ms=10_000)
    assert path.control.window == window
    path.control.note_unloaded(PACKET, 113 + PACKET // rate, path.now)
    path.ack(rate)
    assert path.control.window > 100 * rate


@pytest.mark.parametrize(("flows", "is_emptied"), [("ab", True), ("abc", False)])
def test_so_is_a_queue_that_will_not_drain_unless_it_is_a_crowds(flows, is_emptied):
    path = Path().until(CRUISE)
    for flow in flows:
        path.crowd.note_full(flow, True)
    path.ack(100, queue_ms=50)
    path.ack(100, queue_ms=50, after_ms=2001)
    assert (path.control.window == 5000) == is_emptied


@pytest.mark.parametrize(
    ("ms", "flows", "phase"), [(215, "", CRUISE), (216, "", STARTUP), (216, "abc", CRUISE)]
)
def test_a_path_that_has_grown_much_longer_starts_afresh(ms, flows, phase):
    path = Path()
    path.control.resume(200, PACKET, 0)
    path.until(CRUISE, rate=20).ack(20, queue_ms=50, after_ms=10_000)
    for flow in flows:
        path.crowd.note_full(flow, True)
    for _ in range(2):
        path.control.note_unloaded(PACKET, ms, path.now)
    path.control.note_ack(None, 0, PACKET, path.now)
    assert (path.control.phase, path.trip.base_ms) == (phase, ms)
    assert path.pace == (60 if phase is STARTUP else 20) and path.control.window >= ceil(path.pace * ms)
    if phase is STARTUP:
        assert [path.ack(20) for _ in range(6)] == [STARTUP] * 5 + [DRAIN]
