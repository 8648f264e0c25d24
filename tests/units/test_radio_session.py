"""A radio session's bursts, retries and end, and the streams beneath it."""

from math import inf

import pytest

from tests.units.radio import KEYS, FixedTurns, opened, session
from tines.core.codec import WireError
from tines.links.base import PathStatus
from tines.links.radio.packets import LEAF, MORE, OVER, RECORD, Ack, Chunk, read_record
from tines.links.radio.stream import Inflow, Outflow

BARE, ASKING = bytes([RECORD]) * 22, bytes([RECORD | OVER]) * 22


def loaded(chunks, flags=0, **figures):
    one = session(FixedTurns(**figures), flags)
    for _ in range(chunks):
        one.outflow.add(bytes(49), 1000)
    return one


def turn(one, now):
    """The chunks of one turn, and who awaits its reply."""
    said = [one.call(now)]
    while said[-1].packet[0] & MORE:
        assert said[-1].asker is None
        said.append(one.go_on(now))
    chunks = [read_record(opened(speech.packet, KEYS.send))[1] for speech in said]
    assert [speech.has_frames for speech in said] == [chunk is not None for chunk in chunks]
    assert said[-1].asker is one and said[-1].packet[0] & OVER
    return [chunk.number for chunk in chunks if chunk]


@pytest.mark.parametrize(("flags", "others", "burst"), [(0, 1, 8), (0, 2, 3), (LEAF, 0, 3)])
def test_a_burst_is_longer_when_two_robots_have_the_channel_to_themselves(flags, others, burst):
    one = loaded(burst - 1, flags, others=others)
    assert (one.has_room, one.window_bytes, one.unconfirmed_since) == (True, 50 * burst, 1000)
    one.outflow.add(bytes(49), 1001)
    assert not one.has_room and one.status(0) == PathStatus(700, 240, 0, 76, True, 0)
    one.outflow.add(bytes(49), 1002)
    assert turn(one, 2000) == list(range(burst))
    one.hear(BARE, Ack(1, 0b1), None, 2100)
    assert turn(one, 2200) == [1, *range(3, burst + 1)]
    one.note_silence(2300)
    assert turn(one, 2400) == [1]


def test_a_duty_cycle_cuts_a_burst_short_and_a_bare_ack_is_no_turn():
    one = loaded(3, has_airtime=False)
    assert (turn(one, 2000), one.due_at) == ([0], 2000)
    speech = one.begin(3000, may_go_on=False)
    assert (speech.packet[0], speech.has_frames, speech.asker, one.due_at) == (RECORD, False, None, 2000)


def test_an_idle_session_asks_only_at_its_start_or_after_a_long_silence():
    robot, leaf = loaded(0), loaded(0, LEAF)
    assert (robot.due_at, robot.ends_at, leaf.due_at, leaf.ends_at) == (51_000, inf, inf, 301_000)
    assert session(FixedTurns(), is_initiator=True).due_at == 1000
    robot.ask()
    assert (robot.due_at, turn(robot, 1000)) == (1000, [])
    robot.hear(BARE, Ack(0, 0), None, 2000)
    assert robot.due_at == 52_000


@pytest.mark.parametrize(("flags", "now", "tries"), [(0, 11_000, 10), (0, 11_001, 5), (LEAF, 2000, 5)])
def test_retries_slow_down_and_are_fewer_for_a_peer_that_has_probably_gone(flags, now, tries):
    one, waits = loaded(0, flags), []
    while one.ends_at:
        turn(one, now)
        assert one.note_silence(now) is (tries == 10)
        waits.append(one.due_at - now)
    assert waits == [0, 0, 700, 1400, *[2800] * (tries - 4)]


def test_the_status_gives_loss_and_a_silence_from_the_second_on():
    one, found = loaded(0), []
    for now in 2000, 3000:
        turn(one, now)
        one.note_silence(now + 500)
        found.append(one.status(now + 600))
    one.hear(BARE, Ack(0, 0), None, 4000)
    found.append(one.status(4000))
    assert [(it.loss, it.silent_ms) for it in found] == [(1 / 16, 0), (31 / 256, 1600), (465 / 4096, 0)]


@pytest.mark.parametrize(
    ("silences", "packet", "is_sure"),
    [(0, ASKING, True), (1, BARE, True), (1, ASKING, False), (2, BARE, False)],
)
def test_a_reply_times_the_air_only_if_it_must_be_to_the_last_packet(silences, packet, is_sure):
    one = session(turns := FixedTurns())
    for _ in range(silences):
        one.note_silence(2000)
    one.hear(packet, Ack(0, 0), None, 3000)
    assert turns.told == [(22, 3000, is_sure)]


def test_a_peer_that_replies_and_takes_nothing_is_given_up_after_thirty_turns():
    def fruitless(count):
        for _ in range(count):
            assert one.ends_at
            turn(one, 2000)
            one.hear(BARE, ack, None, 2000)

    one, ack = loaded(2), Ack(0, 0)
    fruitless(28)
    assert one.due_at == 2000 + 2800
    ack = Ack(0, 1)
    fruitless(31)
    assert not one.ends_at


@pytest.mark.parametrize(
    ("figures", "routine_ms"),
    [
        ({}, 60_000),
        ({"window_ms": 2000, "chore_factor": 3}, 240_000),
        ({"routine_packet_ms": 50_000, "others": 0}, 200_000),
        ({"routine_packet_ms": 50_000, "others": 3}, 600_000),
    ],
)
def test_the_nodes_routine_slows_with_the_channel(figures, routine_ms):
    assert loaded(0, **figures).routine_ms == routine_ms


def test_a_chunk_is_as_old_as_the_youngest_item_that_ends_in_it():
    outflow = Outflow(ahead=1)
    place = outflow.join(10)
    for size, now in (14, 100), (4, 200), (2, 300):
        outflow.add(bytes(size), now)
    first, second = outflow.cut(10), outflow.cut(10)
    assert (outflow.cut(10), outflow.waiting_bytes, outflow.since) == (None, 3, 100)
    assert not outflow.hear(place, Ack(1, 1)), "it was never sent"
    assert (first.send(1000).held_ms, second.send(1000).held_ms, second.sendings) == (0, 800, 1)
    assert [outflow.hear(place, ack) for ack in (Ack(0, 1), Ack(0, 1), Ack(2, 0))] == [True, False, True]
    assert (outflow.since, outflow.window()) == (300, [])


def test_early_chunks_wait_within_the_window_and_their_wait_is_counted():
    inflow = Inflow(200, first=255)
    for number in 0, 7, 8:
        assert inflow.take(Chunk(number, 64, b"\1b"), 1000) == []
    assert inflow.ack == Ack(255, 0b1000_0001)
    assert inflow.take(Chunk(255, 128, b"\1a"), 1500) == [(b"a", 128), (b"b", 564)]
    assert inflow.ack == Ack(1, 0b10_0000)
    assert inflow.take(Chunk(1, 0, b"\x80"), 0) + inflow.take(Chunk(2, 0, b"\1" + bytes(128)), 0) == [
        (bytes(128), 0)
    ]
    with pytest.raises(WireError, match=r"^an item is empty$"):
        inflow.take(Chunk(3, 0, b"\0"), 0)
