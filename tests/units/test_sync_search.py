"""What a search, a sweep and a board's round ask of a made-up peer."""

import pytest

from tests.units.contacts import PEER, add_facts, context, digest, path
from tests.units.syncing import HeadlinedStore, Ours, play
from tines.core import wire
from tines.core.contact.sync.board import BoardRounds
from tines.core.contact.sync.coverage import Coverage
from tines.core.contact.sync.headlines import Headlines
from tines.core.contact.sync.search import Search
from tines.core.contact.sync.sweep import Sweep


def searched(ours, lacking, wanted=None, **theirs):
    peer = ours.peer(digest(**{"count": len(ours.ids) - len(lacking)} | theirs))
    return play(Search(ours.now, peer, False, ours.coverage), lacking, wanted)


@pytest.mark.parametrize(
    ("wanted", "asked"),
    [
        (None, [16, 32, 64, 128, 160]),
        (500, [16, 180, 180, 24]),
        (0, [16] * 25),
        (100, [16, 100, 100, 100, 84]),
    ],
)
def test_offers_of_the_youngest_double_while_they_are_lacked_or_on_a_path_jump_to_what_is_wanted(
    wanted, asked
):
    ours = Ours(400)
    assert searched(ours, ours.ids, wanted) == (asked, ours.ids[::-1])


@pytest.mark.parametrize(("facts", "asked"), [(48, [16, 16, 16]), (49, [16, "probe"])])
def test_the_walk_stops_at_known_facts_unless_few_are_left(facts, asked):
    assert searched(Ours(facts), []) == (asked, [])


@pytest.mark.parametrize(
    ("lacking", "asked"),
    [
        (slice(0, 100), [16, 16, 16, 32, 64, 4, "probe"]),
        (slice(300, 301), [16, 16, "probe", "probe", "probe", 3]),
    ],
)
def test_it_leaps_to_an_older_stretch_that_is_lacked_and_probes_for_a_single_fact(lacking, asked):
    ours = Ours(600)
    assert searched(ours, ours.ids[lacking]) == (asked, ours.ids[lacking][::-1])


def test_a_peer_with_little_room_is_offered_no_more_than_that():
    ours = Ours(400)
    assert (
        searched(ours, ours.ids, room=60) == ([16, 32, 12], ours.ids[:-61:-1]) and not ours.coverage.is_whole
    )
    assert searched(Ours(400), [], count=199, max_age_ms=10**6)[0] == [16, 16, 180, 180, 40]
    assert searched(Ours(400), [], count=200, max_age_ms=10**6)[0] == [16, 16, "probe"]


def test_current_values_lead_while_they_are_lacked():
    ours = Ours(400, topics=100)
    asked, found = searched(ours, ours.ids)
    assert (asked, len(found)) == ([32, 32, 36, 60, 180, 60], 400) and set(found[:100]) >= set(ours.ids[-84:])


def test_headlines_that_have_lost_the_lead_are_sampled_and_go_on_where_the_lack_begins():
    now = context(store=HeadlinedStore())
    add_facts(now, 330, topics=330)
    order, headlines = list(now.store._headlines(1000)), Headlines(now, None)
    assert (headlines.take(10, list), headlines.lead, headlines.has_sampled) == (order[:10], True, False)
    headlines.hear(order[:10], [False] * 10)
    assert headlines and not headlines.lead
    samples = headlines.take(100, list)
    assert samples == order[10::10] and headlines.asked == {*order[:10], *samples}
    headlines.hear(samples, [False] * 5 + [True] * 27)
    assert headlines.lead and headlines.take(10, list) == [*order[51:60], order[61]]
    assert len(headlines.take(1000, list)) == 278 and not headlines
    assert Headlines(now, 5).take(10, list) == order[:5]


@pytest.mark.parametrize(
    ("held", "theirs", "is_swept"), [(200, 400, True), (199, 400, False), (199, 0, True)]
)
def test_with_a_bookmark_the_rest_is_swept_unless_probing_would_be_cheaper(held, theirs, is_swept):
    ours = Ours(400)
    peer = ours.peer(digest(theirs, room=1000))
    ours.coverage.use_bookmarks()
    ours.coverage.hear_reply(wire.Bookmark(PEER, False, 1, None, wire.Place(1, held)))
    search = Search(ours.now, peer, False, ours.coverage)
    assert (play(search, [])[0], search.leaves_rest_to_sweep) == (
        [16] if is_swept else [16, "probe"],
        is_swept,
    )


@pytest.mark.parametrize(
    ("wanted", "asked"), [(None, [32, 64, 128, 176]), (0, [16] * 25), (100, [32, 64, 100, 100, 100, 4])]
)
def test_a_sweep_goes_through_the_log_in_growing_offers(wanted, asked):
    ours = Ours(400)
    sweep = Sweep(ours.now, ours.peer(digest()), ours.coverage, lambda id: False)
    add_facts(ours.now, 1)
    assert (play(sweep, ours.ids[5::100], wanted), ours.coverage.through) == ((asked, ours.ids[5::100]), 400)


def test_a_sweep_moves_the_bookmark_eight_facts_at_a_time_and_spares_a_small_peer_old_history():
    ours, through = Ours(100, topics=60), []
    ours.coverage.mark(10, is_last=True)
    sweep = Sweep(ours.now, ours.peer(digest()), ours.coverage, ours.ids[30].__eq__)
    assert sweep.step(1500, None).ids == ours.ids[10:30] + ours.ids[31:42] and not sweep.can_step(None)
    for id in ours.ids[10:26]:
        ours.coverage.confirm([id])
        through.append(ours.coverage.through)
    assert through == [10] * 7 + [18] * 8 + [26]
    ours = Ours(100, topics=10)
    ours.coverage.note_gap()
    assert (
        play(Sweep(ours.now, ours.peer(digest(room=30)), ours.coverage, lambda id: False), ours.ids)[1]
        == ours.ids[70:]
    )


def test_a_board_is_offered_current_values_then_what_it_has_room_for_and_later_only_what_is_new():
    def wake(count, room, lacking):
        coverage = Coverage(ours.now, ours.timing, ours.now.log, ours.digest)
        rounds = BoardRounds(ours.now, ours.timing, coverage, PEER)
        asked, found = play(rounds.begin(ours.peer(digest(count, room)), lambda id: False), lacking)
        rounds.end()
        return asked, len(found)

    ours = Ours(100, topics=40)
    assert (wake(20, 50, ours.ids), ours.now.board_places) == (([40, 10], 50), {PEER: (100, 20)})
    assert wake(10, 50, []) == ([16], 0)
    new = add_facts(ours.now, 3)
    assert wake(50, 50, new) == ([3], 3)
    assert wake(24, 50, [])[0] == [40, 10]


def test_a_boards_own_current_value_waits_until_it_has_had_time_to_replace_it():
    ours = Ours(0, topics=1)
    own = add_facts(ours.now, 3, by=PEER)
    rounds, found = BoardRounds(ours.now, ours.timing, ours.coverage, PEER), []
    for ours.now.now in 2999, 3000:
        found.append((play(rounds.begin(ours.peer(digest(0, 50)), lambda id: False), own)[1], rounds.put_off))
    assert found == [([], own[2:]), (own[2:], [])]


@pytest.mark.parametrize("kind", [Search, Sweep])
@pytest.mark.parametrize(("way", "at_once"), [(None, 4), (path(window_bytes=9000), 6)])
def test_offers_go_one_at_a_time_until_they_are_full_and_then_fill_the_window(kind, way, at_once):
    ours, counts = Ours(1600), []
    peer = ours.peer(digest(1))
    parts = (False, ours.coverage) if kind is Search else (ours.coverage, lambda id: False)
    round = kind(ours.now, peer, *parts)
    while len(counts) < 9 and max(counts, default=1) == 1:
        asked = []
        while round.can_step(way):
            asked.append(round.step(1500, None))
        counts.append(len(asked))
        for question in asked:
            question.then([True] * len(question.ids))
    assert counts == [1] * (4 if kind is Search else 3) + [at_once]


def test_an_empty_peer_is_sent_all_unasked():
    ours = Ours(200, topics=20)
    assert play(Search(ours.now, ours.peer(digest()), True, ours.coverage), []) == ([], ours.ids[::-1])


@pytest.mark.parametrize(("theirs", "count"), [({}, 6), ({"keep": 2}, 2), ({"max_age_ms": 3}, 3)])
def test_only_what_a_peer_would_keep_is_worth_offering(theirs, count):
    ours = Ours(6)
    assert ours.peer(digest(**theirs)).worth_offering(ours.ids) == ours.ids[-count:]


@pytest.mark.parametrize(
    ("lacking", "wanted", "most_questions", "most_ids"),
    [
        (slice(None), 500, 5, 400),
        (slice(0, 340), None, 12, 432),
        (slice(0, 340), 90, 10, 432),
        (slice(384, None, 2), 500, 3, 64),
    ],
)
def test_a_search_among_current_values_finds_each_lack_once_at_little_cost(
    lacking, wanted, most_questions, most_ids
):
    ours = Ours(400, topics=300)
    asked, found = searched(ours, ours.ids[lacking], wanted)
    assert sorted(found) == sorted(ours.ids[lacking])
    assert len(asked) <= most_questions and sum(size for size in asked if size != "probe") <= most_ids


def test_a_board_is_not_offered_what_it_has_just_brought_nor_what_that_replaced():
    ours = Ours(0, topics=1)
    old = add_facts(ours.now, 2, topics=2, by=PEER)
    rounds = BoardRounds(ours.now, ours.timing, ours.coverage, PEER)
    play(rounds.begin(ours.peer(digest(0, 50)), lambda id: False), old)
    new, ours.now.now = add_facts(ours.now, 1, by=PEER), 3000
    assert play(rounds.begin(ours.peer(digest(0, 50)), lambda id: False), old + new) == ([1], old[1:])
