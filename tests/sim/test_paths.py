"""The simulator's measured path keeps the promises of `MeasuredPath`, and both ends agree on having one."""

from collections import Counter

import pytest

from tests.sim.test_simulation import PAIR, A, B, run, trace
from tines import Busy, Contact, Lost, Node, Received
from tines.core import wire
from tines.sim import Encounter, Fact, Message, Settings, Simulation, Trace, Workload
from tines.sim.agenda import Agenda
from tines.sim.air import Air
from tines.sim.airtime import Meter
from tines.sim.line import Medium
from tines.sim.trace import Window

OUT, BACK = Window(0, 60_000, A, B), Window(0, 60_000, B, A)


class Pair:
    """Two radios with no robots."""

    def __init__(self, **settings):
        self.agenda, self.wakes = Agenda(0), []
        meter = Meter()
        self.airtime, self.air = meter.airtime, Air(Medium(self.agenda, Settings(**settings), meter))
        self.a = self.air.add_radio(b"a" * 16, True, lambda: self.wakes.append(self.agenda.now), self.now)
        self.b = self.air.add_radio(b"b" * 16, True, lambda: None, self.now)
        self.air.open([OUT])
        self.air.open([BACK])  # After a one-way contact, both ends learn at once.
        self.path = self.a.measured_path(B)
        self.a.events.clear()
        self.b.events.clear()
        self.wakes.clear()

    def now(self):
        return self.agenda.now

    def send(self, *frames):
        for frame in frames:
            self.a.send(B, frame)
        self.a.flush(0)


def frame(n, size=100):
    return bytes((1, wire.Pack.TAG, n)).ljust(size, b"\0")


def test_each_frame_arrives_once_and_every_copy_is_airtime():
    pair = Pair(loss=0.5, duplicate=1, jitter_ms=30)
    for n in range(200):
        pair.send(frame(n))
        pair.agenda.run_until(pair.now() + 10)
    pair.agenda.run_until(59_000)
    assert Counter(event.frame for event in pair.b.events) == Counter(map(frame, range(200)))
    assert 340 < pair.airtime.frames < 460
    assert pair.path.unconfirmed_since is None


def test_a_lost_frame_goes_again_a_round_trip_later_until_the_contact_ends():
    pair = Pair(loss=1, delay_ms=100)
    pair.agenda.run_until(7)
    pair.send(frame(0))
    pair.agenda.run_until(7 + 200)
    assert pair.airtime.frames == 1
    pair.agenda.run_until(7 + 210)
    assert (pair.airtime.frames, pair.path.unconfirmed_since) == (2, 7)
    pair.air.close([OUT, BACK])
    pair.agenda.run_until(59_000)
    assert (pair.airtime.frames, list(pair.b.events)) == (2, [Lost(A)])


def test_a_full_path_refuses_frames_and_wakes_its_node_when_it_has_room():
    pair = Pair(rate=1000)
    pair.send(frame(0, 1000))
    with pytest.raises(Busy):
        pair.send(frame(1))
    pair.agenda.run_until(979)
    assert (pair.wakes, pair.path.has_room) == ([], False)
    pair.agenda.run_until(5000)
    assert (pair.wakes, pair.path.has_room) == ([980], True)


def test_the_round_trip_and_the_window_follow_the_line():
    near, far = Pair(delay_ms=50).path, Pair(delay_ms=500).path
    assert (near.round_trip_ms, far.round_trip_ms) == (100, 1000)
    assert (
        far.window_bytes == 10 * near.window_bytes == 10 * Pair(delay_ms=500, rate=12_500).path.window_bytes
    )


def test_what_is_in_flight_arrives_before_the_contact_is_lost_but_never_in_the_next():
    for reopens, expected in ((False, [Received(A, frame(0)), Lost(A)]), (True, [Lost(A), Contact(A)])):
        pair = Pair(delay_ms=100)
        pair.send(frame(0))
        pair.air.close([OUT, BACK])
        if reopens:
            pair.air.open([OUT, BACK])
        pair.agenda.run_until(1000)
        assert list(pair.b.events) == expected


def test_a_change_between_one_way_and_both_is_a_new_contact():
    pair = Pair()
    pair.air.close([BACK])
    assert not (pair.a.paths or pair.b.paths or pair.path.has_room)
    pair.air.open([BACK])
    assert pair.a.paths and pair.b.paths
    assert list(pair.a.events) == [Lost(B), Contact(B), Contact(B)]
    assert list(pair.b.events) == [Lost(A), Contact(A)]


def test_the_second_end_learns_of_a_contact_a_flight_later_and_before_any_frame():
    pair = Pair(delay_ms=100)
    pair.air.close([OUT, BACK])
    pair.agenda.run_until(1000)
    pair.air.open([OUT, BACK])
    pair.send(frame(0))
    pair.agenda.run_until(1100)
    assert (list(pair.a.events), list(pair.b.events)) == ([Lost(B), Contact(B)], [Lost(A)])
    pair.agenda.run_until(1101)
    assert list(pair.b.events) == [Lost(A), Contact(A), Received(A, frame(0))]


def test_a_power_cut_ends_the_contact_at_both_ends():
    pair = Pair()
    pair.b.switch(on=False)
    assert not (pair.a.paths or pair.b.paths)
    pair.b.switch(on=True)
    assert (list(pair.a.events), list(pair.b.events)) == ([Lost(B), Contact(B)], [Contact(A)])


@pytest.mark.parametrize(
    ("contacts", "settings", "is_measured"),
    [
        (PAIR, {}, True),
        (PAIR, {"measured": "off"}, False),
        (PAIR, {"measured": "mixed"}, False),
        (PAIR, {"sync": "mixed"}, False),
        (PAIR, {"delay_ms": 15_001}, False),
        (trace((0, 20, "a>b")), {}, False),
    ],
)
def test_both_ends_have_a_path_or_neither(contacts, settings, is_measured):
    simulation = Simulation(contacts, Workload(), Settings(**settings))
    simulation.run_until(1000)
    assert [bool(robot.radio.paths) for robot in simulation.robots] == [is_measured] * 2


def test_a_slow_path_is_not_polled_while_it_is_full(monkeypatch):
    polls, poll = [], Node.poll
    monkeypatch.setattr(Node, "poll", lambda node, now: polls.append(now) or poll(node, now))
    assert run(PAIR, *[Message(0, A, B, size=850)] * 10, rate=1000).mail.delivered == 10
    assert len(polls) < 200  # Polling while it waited would take over 500.


def test_notices_and_company_count_as_summaries():
    room = Trace.of(Encounter(0, 20_000, a, b) for a, b in ("ab", "ac", "bc"))
    quiet, told = run(room).airtime.by_kind, run(room, facts=[Fact(1000, A)]).airtime.by_kind
    assert quiet["receipts"] == quiet["facts"] == 0
    assert told["summaries"] > quiet["summaries"] > 3 * run(PAIR).airtime.by_kind["summaries"]
