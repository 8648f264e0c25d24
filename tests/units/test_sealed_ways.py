"""When a contact tries another of its peer's addresses, and when it moves there."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from tines.links.sealed.session import Liveness
from tines.links.sealed.ways import Choice, Ways

STAY, TRY, MOVE = Choice


def session(remote, rate=1000, full_since=0, held_ms=0, is_starting=False, is_trial=False, is_heard=True):
    trip = SimpleNamespace(base_ms=100, smoothed_ms=120, held_ms=held_ms)
    flow = SimpleNamespace(rate=rate, full_since=full_since, round_trip=trip, is_starting=is_starting)
    liveness = Liveness.RESPONSIVE if is_heard else Liveness.DOUBTED
    return Mock(
        instance=7, remote=remote, flow=flow, is_trial=is_trial, liveness=lambda now: now > 0 and liveness
    )


def ways_with(live):
    sessions = Mock(
        by_instance={7: live}, trials={}, responsive=lambda instance, now: now > 0 and {7: live}[instance]
    )
    return Ways(sessions), sessions


@pytest.mark.parametrize(
    ("live", "round_trip_ms", "choice"),
    [
        ({}, 500, TRY),
        ({"full_since": 1}, 1, STAY),
        ({"rate": None}, 1, STAY),
        ({"rate": 100_001, "held_ms": 61}, 500, STAY),
        ({"rate": 100_001, "held_ms": 60}, 500, TRY),
        ({"rate": 100_000, "held_ms": 61}, 500, TRY),
        ({"full_since": None}, 44, MOVE),
        ({"full_since": None}, 45, STAY),
    ],
)
def test_a_full_path_earns_a_trial_and_an_idle_one_moves_only_to_one_much_nearer(live, round_trip_ms, choice):
    ways, sessions = ways_with(live := session("radio", **live))
    sessions.trials[7] = live
    assert ways.choose(live, "wifi", round_trip_ms, 1000) is STAY and ways.take_knocks(live, 1000) == []
    sessions.trials.clear()
    assert ways.take_knocks(live, 1000) == ["wifi"] * (choice is TRY)
    if choice is TRY:
        assert (ways.take_knocks(live, 2999), ways.take_knocks(live, 3000)) == ([], ["wifi"])
    assert ways.choose(live, "wifi", round_trip_ms, 1000) is choice


def test_trials_that_lose_come_four_times_as_far_apart_up_to_ten_minutes():
    (ways, _), now = ways_with(live := session("radio")), 1000
    for rest_ms in 4000, 16_000, 64_000, 256_000, 600_000, 600_000:
        assert [ways.choose(live, "wifi", 500, at) for at in (now - 1, now)] == [STAY, TRY]
        ways.note_ended(session("wifi", rate=1500, is_trial=True, is_heard=False), now)
        now += rest_ms
    ways.note_ended(session("wifi", rate=1501, is_trial=True), 2000)
    assert [ways.choose(live, "wifi", 500, 2000) for _ in range(2)] == [TRY, STAY]


@pytest.mark.parametrize(
    ("trial", "fate"),
    [
        ({"rate": 1501}, "promote"),
        ({"rate": 1500}, "end"),
        ({"rate": None, "is_starting": True}, None),
        ({"rate": 9000, "is_starting": True, "is_heard": False}, "end"),
    ],
)
def test_a_trial_wins_by_delivering_half_as_much_again(trial, fate):
    ways, sessions = ways_with(session("radio"))
    ways.judge(trial := session("wifi", is_trial=True, **trial), 5000)
    assert (
        sessions.method_calls
        == {"promote": [("promote", (trial, 5000))], "end": [("end", (trial,))], None: []}[fate]
    )
    assert trial.say_goodbye.called == (fate == "end")


@pytest.mark.parametrize(("rate", "again_at"), [(900, 602_000), (None, 2000)])
def test_a_way_that_was_left_is_not_gone_back_to_for_being_near(rate, again_at):
    ways, _ = ways_with(live := session("wifi"))
    ways.note_ended(session("radio", rate), 2000)
    assert ways.choose(session("wifi", full_since=None), "radio", 1, 2000) is STAY
    assert [ways.choose(live, "radio", 1, at) for at in (again_at - 1, again_at)] == [STAY, TRY]


def test_eight_ways_are_remembered_and_one_that_failed_is_new_again():
    ways, _ = ways_with(session("live"))
    for instance, remote in (8, "other"), *((7, n) for n in range(9)), (7, "live"):
        ways.note(instance, remote)
    ways.note_ended(session(8, is_heard=False), 1000)
    assert (ways.of(7), ways.of(8), ways.is_new(7, 8), ways.is_new(7, 7)) == ([*range(1, 8)], [], True, False)
    ways.forget(7)
    assert ways.of(7) == []
