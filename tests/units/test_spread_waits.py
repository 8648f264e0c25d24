"""How soon a robot expects to meet a recipient."""

from math import log2

from tines.core.spread.flow import burden
from tines.core.spread.waits import Waits
from tines.core.wire import NO_WAY


def wait(seconds):
    return round(8 * log2(1 + seconds))


def test_the_wait_for_a_peer_is_half_way_between_the_usual_gap_and_the_time_since():
    waits = Waits(began_at=2000)
    assert waits.of(b"a", 0) == NO_WAY
    for now in 10_000, 11_000:
        waits.meet(b"a", now)
    waits.part(b"a", 12_000)
    assert (waits.of(b"a", 12_000), waits.meetings) == (0, 1)
    waits.part(b"a", 20_000)
    assert (waits.of(b"a", 20_000), waits.of(b"a", 32_000), waits.meetings) == (wait(4), wait(10), 2)
    assert (waits.of(b"a", 0), waits.of(b"a", 10**15)) == (1, NO_WAY - 1)
    waits.meet(b"a", 60_001)
    assert waits.to_json(61_000) == (59_000, [(b"a".hex(), 0, 16_000)], [])
    waits.part_from_all(62_000)
    assert waits.of(b"a", 62_000) == wait(8)


def test_a_way_through_a_peer_counts_double_ages_and_outlasts_a_restart():
    waits = Waits()
    waits.meet(b"a", 8000)
    for peer, recipient, theirs in (b"a", b"b", NO_WAY), (b"a", b"a", 8), (b"stranger", b"b", 8):
        waits.hear(peer, recipient, theirs, 8000)
    assert waits.to_json(8000)[2] == []
    for now, theirs, way in (8000, 8, (0, 12_000)), (12_000, 16, (4000, 12_000)), (12_001, 16, (0, 16_000)):
        waits.hear(b"a", b"b", theirs, now)
        assert waits.to_json(now)[2] == [(b"b".hex(), *way)]
    waits.part(b"a", 13_000)
    (again := Waits()).restore(waits.to_json(16_001), 500)
    assert (again.of(b"b", 500), again.to_json(500)) == (wait(20), waits.to_json(16_001))


def test_a_flow_with_twice_as_many_is_as_one_that_waits_sixteen_times_as_long():
    assert [burden(2, 0), burden(1, 32), burden(16, 0, favour=8)] == [4] * 3
    assert burden(1, 175) < burden(1, 176) == burden(1, NO_WAY)
