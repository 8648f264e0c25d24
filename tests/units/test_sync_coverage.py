"""What a Digest says of its peer, how far that peer is accounted for, and when a Bookmark says so."""

import pytest

from tests.units.contacts import ME, PEER, ListLog, context, digest, path, sent, timers, timing
from tines.core.contact.sync import digests, question
from tines.core.contact.sync.coverage import Coverage
from tines.core.wire import Bookmark, Place

A, B, C = ListLog(3).ids


@pytest.mark.parametrize(
    ("theirs", "ours", "selective", "close", "enough"),
    [
        (digest(0), digest(100), False, True, True),
        (digest(99, room=100), digest(100), False, True, True),
        (digest(100, room=100), digest(100), True, True, True),
        (digest(80, room=84), digest(85), True, True, True),
        (digest(79, room=84), digest(84), False, False, True),
        (digest(0, room=50), digest(100), True, False, True),
        (digest(0, room=50), digest(101), True, False, False),
        (digest(0), digest(0, room=0), True, True, True),
        (digest(0, max_age_ms=2**62), digest(100), True, True, True),
        (digest(0, max_age_ms=5), digest(100), True, False, False),
        (digest(0, max_age_ms=5), digest(100, max_age_ms=5), True, True, True),
        (digest(0, keep=4), digest(100, keep=5), True, False, False),
        (digest(0, keep=5), digest(100, keep=4), True, False, True),
    ],
)
def test_what_two_digests_say_of_each_other(theirs, ours, selective, close, enough):
    assert digests.either_is_selective(theirs, ours) == selective
    assert (digests.may_be_close(theirs, ours), digests.keeps_enough(theirs, ours)) == (close, enough)


def test_a_peer_is_not_offered_what_it_would_find_too_old():
    peers = [
        digests.PeerDigest(context(), it) for it in (digest(max_age_ms=300), digest(room=0), digest(room=1))
    ]
    assert (peers[0].finds_too_old(699), peers[0].finds_too_old(700)) == (True, False)
    assert [peer.takes_any_current_value() for peer in peers] == [False, False, True]


def test_questions_fill_a_frame_and_a_window():
    assert [question.ids_per_offer(mtu) for mtu in (104, 105, 9000)] == [9, 10, 180]
    assert [question.spans_per_probe(mtu) for mtu in (24 + 4 * 42, 25 + 4 * 42, 9000)] == [3, 4, 32]
    assert [question.most_unanswered(it) for it in (None, path(), path(window_bytes=10_000))] == [4, 4, 6]


def covering(way=None, theirs=None):
    """Of a log with 100 facts."""
    now = context()
    coverage = Coverage(now, timing(now, way), ListLog(100), lambda: digest(100))
    coverage.hear_digest(theirs or digest(), is_in_step=False)
    return now, coverage


def reply(serial=None, is_whole=True, nonce=1):
    return Bookmark(PEER, False, nonce, None, serial and Place(int(is_whole), serial))


def bookmark(asks, serial=None, is_whole=True):
    return Bookmark(ME, asks, 1, serial and Place(int(is_whole), serial), None)


def test_a_mark_is_reached_when_all_that_was_expected_before_it_is_confirmed():
    _, coverage = covering()
    for id, serial in (A, 10), (B, 20):
        coverage.expect([id])
        coverage.mark(serial, is_last=False)
    coverage.expect([A, C])
    steps = [(coverage.through, coverage.moves, coverage.is_settled())]
    for id in B, A:
        coverage.confirm([id, b"unknown"])
        steps.append((coverage.through, coverage.moves, coverage.is_settled()))
    assert steps == [(None, 0, False), (None, 0, False), (20, 2, True)] and coverage.expects(C)
    coverage.mark(30, is_last=True)
    coverage.begin()
    coverage.mark(5, is_last=True)
    assert (coverage.through, coverage.expects(C), coverage.propose()) == (20, False, None)


def test_a_revised_fact_holds_the_bookmark_back_until_the_next_round():
    _, coverage = covering()
    coverage.mark(50, is_last=False)
    for serial in 31, 41:
        coverage.note_revised(serial)
        assert coverage.through == 30
    coverage.mark(60, is_last=True)
    assert coverage.through == 30
    coverage.begin()
    coverage.mark(60, is_last=True)
    assert coverage.through == 60


def test_the_peers_bookmark_is_asked_for_four_times_and_awaited_for_two():
    now, coverage = covering(path())
    assert not (coverage.awaits_held() or coverage.has_use or timers(coverage))
    for _ in range(2):
        coverage.use_bookmarks()
    assert (coverage.moves, timers(coverage), coverage.has_use) == (1, [0, 1000, 5000], True)
    for now.now in 1000, 3000, 5000, 7000:
        assert (sent(coverage.propose()), coverage.awaits_held()) == (bookmark(True), now.now < 5000)
        now.now += 1999
        assert coverage.propose() is None
    now.now = 10**6
    assert coverage.propose() is None


def test_progress_is_told_twice_a_second_and_the_end_at_once():
    now, coverage = covering()
    coverage.use_bookmarks()
    coverage.hear_reply(reply(nonce=2))
    assert coverage.held is None
    coverage.hear_reply(reply())
    assert (coverage.held, coverage.propose(), coverage.uncovered([A])) == (0, None, [A])
    told = []
    for now.now, serial, is_last in (
        (1000, 1, False),
        (1499, 2, False),
        (1500, 2, False),
        (1501, 3, True),
        (9000, 3, True),
    ):
        coverage.mark(serial, is_last)
        told.append(sent(coverage.propose()))
    assert told == [bookmark(False, 1), None, bookmark(False, 2), bookmark(False, 3), None]
    assert coverage.uncovered(coverage.log.ids[1:4]) == coverage.log.ids[3:4]
    moves = coverage.moves
    coverage.note_in_step()
    assert (sent(coverage.propose()), coverage.moves) == (bookmark(False, 100), moves + 1)


@pytest.mark.parametrize(
    ("theirs", "held", "written", "through", "shared"),
    [
        (digest(), reply(40), 90, 40, 40),
        (digest(), reply(40, is_whole=False), 90, 10, 10),
        (digest(), reply(40, is_whole=False), 10, 40, 10),
        (digest(keep=1), reply(40, is_whole=False), 90, 40, 10),
    ],
)
def test_a_bookmark_with_gaps_does_not_hide_unshared_facts_from_a_peer_that_now_keeps_them(
    theirs, held, written, through, shared
):
    _, coverage = covering(theirs=theirs)
    coverage.log.shared_through, coverage.log.written_through = 10, written
    coverage.hear_reply(held)
    coverage.hear_reply(reply(50, is_whole=False))
    assert (coverage.held, coverage.through, coverage.log.shared_through) == (40, through, shared)


def test_a_receipt_is_asked_for_once_the_peer_is_accounted_for_that_far():
    _, coverage = covering()
    coverage.want_receipt(20)
    coverage.mark(19, is_last=True)
    assert (coverage.propose(), coverage.can_get_receipt(), coverage.may_reply()) == (None, False, False)
    coverage.note_feature(True)
    coverage.mark(20, is_last=True)
    assert coverage.can_get_receipt() and coverage.may_reply() and coverage.log.shared_through == 0
    assert (sent(coverage.propose()), coverage.propose(), timers(coverage)) == (
        bookmark(True, 20),
        None,
        [3000],
    )
    coverage.note_feature(False)
    coverage.note_gap()
    coverage.mark(30, is_last=True)
    coverage.note_feature(False)
    assert coverage.log.shared_through == 20


@pytest.mark.parametrize(("way", "shared"), [(None, 100), (path(), 0)])
def test_a_digest_in_step_covers_all_and_off_a_path_shows_it_flushed(way, shared):
    _, coverage = covering(way)
    coverage.expect([A])
    coverage.hear_digest(digest(keep=1), is_in_step=False)
    assert not coverage.is_whole
    coverage.hear_digest(digest(), is_in_step=True)
    assert (coverage.through, coverage.is_whole, coverage.expects(A)) == (100, True, False)
    assert (coverage.log.shared_through, coverage.can_get_receipt()) == (shared, way is not None)
