"""The radio's arithmetic: airtime, the duty cycle, and whose turn it is."""

from hashlib import blake2s
from math import exp

import pytest
from pytest import approx

from tines.links.radio.airtime import Airtime, Duty
from tines.links.radio.options import Air
from tines.links.radio.packets import ACCEPT, MORE, OPEN, OVER, RECORD
from tines.links.radio.turns import Speech, Turns

# A byte takes 1 ms on the line and 2 on the air. The largest packet has 100, and takes 258 ms on the air.
AIR = Air(10_000, rate=5000, packet=105)
UNSTATED = Air(10_000, packet=105)
SLOT, REPLY = 122 + 340 + 20, 105 + 258 + 105 + 150


def test_a_packet_takes_its_time_on_each_line_and_on_the_air():
    air = Airtime(AIR)
    assert (air.slot_ms, air.reply_ms, air.rate) == (SLOT, REPLY, None)
    assert (air.until_gone_ms(50), air.crossing_ms(50), air.between_ms(50)) == (213, 268, 158)
    assert Airtime(Air(10_000, rate=5000, packet=105, lead_ms=300)).charged_ms(101) == 2 * 159 + 600
    assert Airtime(Air(10_000, rate=100_000)).between_ms(50) == 67
    assert [Airtime(Air(9600, packet=size)).packet_bytes for size in (95, 96)] == [180, 91]


def crossed(air, *samples):
    """Each sample is a packet's weight in bytes, preamble and all, and its time on the air."""
    airtime = Airtime(air)
    for weight, ms in samples:
        airtime.note_crossings(2 * (ms + 2 * (weight - 24)), weight - 29, weight - 29)
    return airtime


@pytest.mark.parametrize(
    ("samples", "rate", "largest_ms", "spread_ms"),
    [
        ([(100, 400)], 250, 516, 0),
        ([(100, -50)], 1000, 129, 100),
        ([(100, 10**6)], 15, 8600 + 20_000 / 3, 0),
        ([(100, 300), (100, 500)], 250, 516, 100),
        ([(100, 400), (100, 400), (100, 1351)], 250, 516, 0),
        ([(100, 400), (100, 1350)], 114, 1128.75, 475),
        ([(40, 400), (120, 560)], 265, 665.1111, 71.1111),
        ([(100, 900)] + [(100, 400)] * 32, 250, 516, 0),
    ],
)
def test_round_trips_show_the_air_and_an_outlier_does_not(samples, rate, largest_ms, spread_ms):
    air = crossed(AIR, *samples)
    assert air.rate == rate and air.charged_ms(100) == 258
    assert air.on_air_ms(100) == approx(largest_ms)
    assert air.reply_ms == approx(air.crossing_ms(100) + 150 + 4 * spread_ms)


def test_air_that_was_not_stated_is_feared_slow_until_it_is_measured():
    air, stated = Airtime(UNSTATED), Airtime(AIR)
    assert air.charged_ms(91) == approx(1000)
    air.note_silence()
    assert air.on_air_ms(71) == 160
    for _ in range(9):
        air.note_silence()
    assert air.on_air_ms(91) == approx(8000)
    assert [crossed(UNSTATED, (100, ms)).charged_ms(71) for ms in (60, 400)] == [100, approx(400)]
    for known in stated, crossed(UNSTATED, (100, 200)):
        known.note_silence()
        assert known.on_air_ms(71) == approx(200)


@pytest.mark.parametrize(
    ("share", "saved_ms", "earning"),
    [
        (0.5, 10_000, 0.5 - 10_516 / 3.6e6),
        (0.01, 2580, 0.01 - 3096 / 3.6e6),
        (0.001, 1284, 0.0005),
        (0.0001, 90, 0.0001 / 8),
    ],
)
def test_a_duty_cycle_starts_empty_and_saves_up_a_little(share, saved_ms, earning):
    duty = Duty(share, Airtime(AIR))
    duty.begin(5000)
    assert duty.allows_at(0) == approx(5000)
    assert duty.allows_at(0.25) == approx(5000 + 64.5 / earning)
    assert duty.allows_at(1000) == approx(5000 + saved_ms / earning)
    duty.spend(100, 10**9)
    assert duty.allows_at(1000) - 10**9 == approx(258 / earning)
    assert duty.stretch(10) == 10 / share


@pytest.mark.parametrize("share", [None, 1])
def test_no_duty_cycle_holds_nothing_back(share):
    duty = Duty(share, Airtime(AIR))
    duty.begin(5000)
    duty.spend(100, 5000)
    assert (duty.allows_at(1000), duty.stretch(10)) == (0, 10)


class Asker:
    silences = 0

    def note_silence(self, now):
        self.silences += now > 0
        return True


def turns_among(others, air=AIR, chance=0.5):
    """Instance 1, which has known the others since long before 100,000."""
    turns = Turns(1, air, lambda size: int(chance * 65536).to_bytes(size, "little"))
    for instance in range(2, 2 + others):
        turns.note_near(instance, 0)
    turns.known_from(0)
    return turns


def test_waits_grow_with_the_number_of_robots_and_with_a_duty_cycle():
    few, many, sparing = turns_among(0), turns_among(3), turns_among(0, Air(10_000, 5000, 105, duty=0.01))
    assert [(it.window_ms, it.turn_ms, it.sign_of_life_ms) for it in (few, many, sparing)] == [
        (2 * SLOT, 3 * SLOT, 20_000),
        (8 * SLOT, 6 * SLOT, 64 * SLOT),
        (2 * SLOT, 25_800 + 2 * SLOT, 79_000),
    ]
    assert sparing.routine_ms(0, 3) == 237_000
    assert (few.known_from(5), turns_among(7).known_from(5)) == (12 * SLOT, 16 * SLOT)
    few.note_near(2, 50_000)
    assert few.known_from(50_000) == 50_000 + 12 * SLOT


@pytest.mark.parametrize(("duty", "memory_ms"), [(None, 600_000), (0.01, 16 * 79_000)])
def test_a_robot_that_is_not_heard_stops_counting(duty, memory_ms):
    turns, counts = turns_among(2, Air(10_000, 5000, 105, duty)), []
    for now in memory_ms, memory_ms + 1:
        turns.note_near(9, now)
        counts.append(turns.others)
    turns.note_gone(9)
    turns.note_gone(9)
    assert (counts, turns.others, turns_among(70).others) == ([3, 1], 0, 64)


def test_chores_are_put_off_on_a_full_channel():
    turns, span_ms = turns_among(0), 8 * SLOT
    factors = []
    for now in [1000] * 4 + [1500] + [1400] * 9:
        turns.note_heard(bytes(100), now, is_vouched=False)
        factors.append(turns.chore_factor)
    each = 468 / span_ms
    assert factors[1:5] == approx(
        [1, 30 * each - 2, 40 * each - 2, (40 * exp(-500 / span_ms) + 10) * each - 2]
    )
    assert factors[5] == approx(factors[4] + 10 * each) and factors[-1] == 6


def test_a_duty_cycle_serves_short_replies_first_and_a_wake_last():
    turns, packet_ms = turns_among(0, Air(10_000, 5000, 105, duty=0.01)), 258 / (0.01 - 3096 / 3.6e6)
    turns.begin(0)
    questions = (
        turns.may_reply,
        lambda now: turns.may_reply(now, at_length=True),
        turns.can_see_a_wake_through,
    )
    for may, packets in zip(questions, (0.4, 2, 4.5), strict=True):
        assert (may(packets * packet_ms - 1), may(packets * packet_ms + 1)) == (False, True)
    assert turns.start_at(0, may_hurry=True) == approx(2 * packet_ms)


@pytest.mark.parametrize(
    ("first", "second", "after_ms", "rate"),
    [
        ((OPEN, True), (ACCEPT, True), 552, 250),
        ((ACCEPT, True), (RECORD, False), 552, 250),
        ((ACCEPT, True), (RECORD, False), 0, None),
        ((ACCEPT, False), (RECORD, False), 552, None),
        ((OPEN, True), (ACCEPT, False), 552, None),
        ((OPEN, True), (RECORD, True), 552, None),
    ],
)
def test_only_the_true_handshakes_of_others_measure_the_air(first, second, after_ms, rate):
    turns = turns_among(0)
    for (kind, is_vouched), now in (first, 1000), (second, 1000 + after_ms):
        turns.note_heard(bytes([kind | OVER]) + bytes(70), now, is_vouched=is_vouched)
    assert turns.airtime.rate == rate


def test_nothing_begins_while_a_reply_is_awaited_and_a_sure_one_measures_the_air():
    turns, asker = turns_among(0), Asker()
    turns.note_sent(Speech(bytes([MORE]) * 71), 1000)
    assert (turns.follow_at, turns.overdue_at) == (1200, None)
    turns.note_sent(Speech(bytes([OVER]) * 71, asker=asker), 1100)
    assert turns.start_at(1200, may_hurry=True) == turns.overdue_at == 1476 + 76 + REPLY
    turns.note_reply(Asker(), 71, 1300, is_sure=True)
    assert turns.overdue_at
    turns.note_reply(asker, 71, 1100 + 2 * 552, is_sure=True)
    assert (turns.overdue_at, turns.airtime.rate, asker.silences) == (None, 250, 0)


@pytest.mark.parametrize(("early_ms", "air_ms"), [(1, 100), (0, 160)])
def test_only_a_whole_wait_in_vain_makes_the_air_seem_slower(early_ms, air_ms):
    turns, asker = turns_among(0, UNSTATED), Asker()
    turns.note_sent(Speech(bytes([OVER]) * 71, asker=asker), 1000)
    turns.give_up(turns.overdue_at - early_ms)
    turns.give_up(10_000)
    assert (turns.overdue_at, asker.silences, turns.airtime.on_air_ms(71)) == (None, 1, air_ms)
    assert turns.start_at(100_000, may_hurry=True) > 100_000


def after_hearing(turns, packet, now, may_hurry=False, failures=0):
    turns.note_heard(packet, 100_000, is_vouched=False)
    turns.note_broadcast(was_heard=True)
    for _ in range(failures):
        turns.note_broadcast(was_heard=False)
    return turns.start_at(100_000 + now, may_hurry=may_hurry) - 100_000


@pytest.mark.parametrize("last", range(8))
def test_the_last_bytes_heard_give_each_robot_a_slot_and_then_the_channel_is_idle(last):
    packet = bytes(range(20)) + bytes([last])
    lots = [blake2s(packet[-8:] + instance.to_bytes(4, "little")).digest() for instance in range(5)]
    has_open_slot = lots[0][0] % 3 == 0
    slot_at, idle_at = SLOT * (has_open_slot + sorted(lots[1:]).index(lots[1])), SLOT * (has_open_slot + 4)
    turns = turns_among(3)
    assert after_hearing(turns, packet, slot_at + 120) == slot_at
    assert after_hearing(turns, packet, slot_at + 121, may_hurry=True) == idle_at + 4 * SLOT
    assert after_hearing(turns, packet, idle_at, may_hurry=True) == idle_at
    assert after_hearing(turns, packet, idle_at + 5) == idle_at + 5 + 4 * SLOT
    assert after_hearing(turns, packet, idle_at, may_hurry=True, failures=1) == idle_at + 4 * SLOT
    waits = [after_hearing(turns, packet, 0, failures=count) for count in (1, 2, 3, 4)]
    assert waits == [slot_at, idle_at + 8 * SLOT, idle_at + 16 * SLOT, idle_at + 16 * SLOT]
    assert after_hearing(turns, bytes([MORE]) + packet, 0) == REPLY + slot_at
    chances = iter((b"\xff\xff", bytes(2), bytes(2)))
    turns._entropy = lambda _: next(chances)
    assert after_hearing(turns, packet, 0, failures=2) == (0 if has_open_slot else idle_at)


def test_a_newcomer_picks_a_random_moment_and_keeps_to_it_until_something_is_heard():
    turns = Turns(1, AIR, lambda size: b"\0\x40"[:size])
    assert turns.start_at(1000, may_hurry=True) == turns.start_at(1100, may_hurry=True) == 1000 + 3 * SLOT
    turns.note_noise(1200)
    for _ in range(2):
        turns.note_broadcast(was_heard=False)
    assert turns.start_at(1300, may_hurry=True) == 1200 + REPLY + 6 * SLOT


@pytest.mark.parametrize(("others", "patience_ms"), [(0, 64 * REPLY), (3, 128 * SLOT)])
def test_patience_with_a_channel_that_is_never_quiet_runs_out(others, patience_ms):
    turns = turns_among(others)
    turns.start_at(100_000, may_hurry=False)
    turns.note_noise(200_000)
    assert turns.start_at(200_000, may_hurry=False) == 100_000 + patience_ms
    turns.stand_down()
    assert turns.start_at(200_000, may_hurry=False) > 200_000
