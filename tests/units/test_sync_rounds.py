"""The shape of a search and a sweep against a made-up peer, and when a round begins."""

from dataclasses import replace

import pytest

from tests.units.contacts import PEER, ListLog, add_facts, context, digest, path, sent, timers, timing
from tines import MemStore
from tines.core import wire
from tines.core.contact.facts import ContactFacts
from tines.core.contact.sync.answers import to_bits
from tines.core.contact.sync.asker import Asker
from tines.core.contact.sync.board import BoardRounds
from tines.core.contact.sync.coverage import Coverage
from tines.core.contact.sync.digests import PeerDigest
from tines.core.contact.sync.headlines import Headlines
from tines.core.contact.sync.question import Question
from tines.core.contact.sync.rounds import Rounds
from tines.core.contact.sync.search import Search
from tines.core.contact.sync.sweep import Sweep
from tines.core.spans import EVERYTHING


class HeadlinedStore(MemStore):
    """As a robot's is: the newest fact of each topic, the youngest first."""

    def _headlines(self, now):
        ids = (rank.id for rank in self.youngest(now, 10**6))
        return (id for id in ids if not self.superseded(self.get(id, now), 1, now))


class Ours:
    def __init__(self, facts, topics=None, way=None):
        self.now = context(store=HeadlinedStore() if topics else None)
        self.now.log = ListLog()
        self.ids = add_facts(self.now, facts, topics or 1)
        self.timing = timing(self.now, way)
        self.coverage = Coverage(self.now, self.timing, self.now.log, self.digest)
        self.rounds = Rounds(self.now, self.timing, self.coverage, lambda id: False)

    def digest(self):
        count, xor = self.now.store.fingerprint(EVERYTHING)
        return replace(digest(count), xor=xor.to_bytes(16, "big"))

    def peer(self, theirs):
        self.coverage.hear_digest(theirs, False)
        return PeerDigest(self.now, theirs)


def play(search, lacking, wanted=None, mtu=1500):
    """The size of each Offer, or `probe`; and the facts that it finds."""
    asked, found, coverage = [], [], search._coverage
    for _ in range(500):
        if search.is_over():
            return asked, found
        assert search.can_step(None)
        step = search.step(mtu, wanted)
        if isinstance(step, Question):
            assert search.ids_on_offer == len(step.ids) and not search.is_over()
            left = [id for id in lacking if id not in found]
            parts = (part.bounds() for span in step.spans for part in span.parts())
            asked.append(len(step.ids) or "probe")
            flags = [id in left for id in step.ids] + [
                any(low <= id <= high for id in left) for low, high in parts
            ]
            ids, step = step.ids, step.then(flags)
            coverage.confirm(ids)
        found += step
    raise AssertionError("it never ends")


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


def finish_round(ours, peer):
    ours.rounds.advance(peer, lambda: True)
    assert ours.rounds.can_step()
    play(ours.rounds._search, [])
    ours.rounds.advance(peer, lambda: True)
    assert not ours.rounds.is_pending()


def test_digests_that_go_on_differing_earn_rounds_ever_more_rarely():
    ours = Ours(3)
    peer = ours.peer(digest(3))
    for gap_ms in 2000, 4000, 8000, 16_000, 30_000, 30_000:
        finish_round(ours, peer)
        for ms, is_idle, is_wanted in (gap_ms - 1, True, False), (1, False, False), (0, True, True):
            ours.now.now += ms
            ours.rounds.hear_digest(peer, ours.digest, is_idle)
            assert ours.rounds.is_wanted is is_wanted
    ours.rounds.hear_digest(ours.peer(ours.digest()), ours.digest, True)
    finish_round(ours, peer)
    ours.rounds.want()
    assert timers(ours.rounds) == [ours.now.now + 2000] == [ours.rounds._recheck_at]


def test_nodes_that_drop_alike_check_every_ten_minutes_and_a_peer_that_is_filling_us_in_is_left_to_it():
    ours = Ours(3)
    finish_round(ours, ours.peer(digest(3)))
    for ours.now.now, keep, is_wanted in (602_999, 5, False), (603_000, 4, False), (603_000, 5, True):
        ours.rounds.hear_digest(ours.peer(digest(3, keep=keep)), lambda: digest(3, keep=5), True)
        assert ours.rounds.is_wanted is is_wanted
    for now, count, is_wanted in (2999, 4, False), (3000, 4, True), (2999, 3, True):
        ours = Ours(3, way=path())
        ours.rounds.call_off()
        ours.rounds.note_pack_heard()
        ours.now.now = now
        ours.rounds.hear_digest(ours.peer(digest(count)), ours.digest, True)
        assert ours.rounds.is_wanted is is_wanted


@pytest.mark.parametrize(("facts", "sweeps"), [(255, False), (256, True)])
def test_many_facts_from_a_peer_with_a_bookmark_are_offered_back_once_they_stop(facts, sweeps):
    ours = Ours(facts)
    peer = ours.peer(digest())
    ours.rounds.call_off()
    ours.coverage.use_bookmarks()
    ours.coverage.hear_reply(wire.Bookmark(PEER, False, 1, None, None))
    ours.coverage.mark(0, is_last=True)
    ours.rounds.note_pack_heard()
    assert timers(ours.rounds) == [1500] * sweeps
    for ours.now.now in 1499, 1500:
        ours.rounds.advance(peer, lambda: True)
        assert ours.rounds.can_step() == (sweeps and ours.now.now == 1500)


@pytest.mark.parametrize(("way", "at"), [(path(), [1000]), (path(routine_ms=1), [303_000]), (None, [])])
def test_a_contact_that_lasts_refreshes_its_bookmark_every_five_minutes(way, at):
    ours = Ours(3, way=way)
    for ours.now.now, expected in (300_999, []), (301_000, at):
        ours.rounds.hear_digest(ours.peer(digest(keep=1)), ours.digest, False)
        ours.rounds.call_off()
        assert timers(ours.rounds) == expected
    ours.rounds.abandon()
    ours.now.now = 600_999
    ours.rounds.hear_digest(ours.peer(digest(keep=1)), ours.digest, False)
    assert not ours.rounds.is_pending()


def asker_of(ours, theirs):
    asker = Asker(ours.now, ours.timing, ContactFacts(ours.now, ours.timing), 2**32 - 1, ours.coverage)
    asker.hear_digest(theirs, ours.digest)
    return asker


def test_hearsay_that_the_peer_has_is_offered_ever_less_often_until_it_lacks_some():
    ours = Ours(0)
    asker, waits = asker_of(ours, ours.digest()), []
    assert asker.propose(1400) is None and asker.is_quiet()
    for token, lacks in enumerate([False] * 4 + [True, False, False], -1):
        asker.announce(add_facts(ours.now, 1)[0], own=False)
        waits.append(timers(asker)[0] - ours.now.now)
        if waits[-1]:
            ours.now.now += waits[-1] - 1
            assert asker.propose(1400) is None and asker.is_at_work()
            ours.now.now += 1
        offer = sent(asker.propose(1400))
        assert (len(offer.shorts), offer.token, asker.is_quiet()) == (1, token % 2**32 + (token > 3), False)
        asker.hear_answer(wire.Answer(PEER, offer.token, to_bits([lacks])))
        if lacks:
            assert asker.packing_since == ours.now.now
            asker.hear_answer(wire.Answer(PEER, sent(asker.propose(1400)).token, to_bits([False])))
            assert (asker.packing_since, asker.packed_at) == (None, ours.now.now)
    assert waits == [0, 500, 1000, 2000, 2000, 0, 500]


@pytest.mark.parametrize(("round_trip_ms", "offered"), [(199, 30), (200, 180)])
def test_on_a_far_path_the_search_runs_three_windows_ahead_of_the_packs(round_trip_ms, offered):
    ours = Ours(600, way=path(round_trip_ms))
    asker = asker_of(ours, digest(1))
    first = sent(asker.propose(1500))
    asker.hear_answer(wire.Answer(PEER, first.token, to_bits([True] * 16)))
    assert asker._lead() == offered
    frames = list(iter(lambda: sent(asker.propose(1500)), None))
    assert [type(frame) for frame in frames[:2]] == [wire.Pack, wire.Offer]
    each = len(wire.encode(frames[0])) // 16
    assert asker._lead() == (18_000 if round_trip_ms == 200 else 3000 + len(wire.encode(frames[0]))) // each
    assert sum(len(frame.shorts) for frame in frames[1:]) == asker.rounds.ids_on_offer <= asker._lead()
    asker.hear_digest(digest(1, room=0), ours.digest)
    assert (asker.propose(1500), asker.requests.is_empty(), asker.is_at_work()) == (None, True, False)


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
