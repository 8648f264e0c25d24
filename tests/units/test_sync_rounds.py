"""When a round of sync begins."""

import pytest

from tests.units.contacts import PEER, digest, path, timers
from tests.units.syncing import Ours, play
from tines.core import wire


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
    assert timers(ours.rounds) == [ours.now.now + 2000]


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
