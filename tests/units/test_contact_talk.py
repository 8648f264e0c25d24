"""What one contact says about itself, and when: beacons, notices, the time and its company."""

from types import SimpleNamespace

import pytest

from tests.units.contacts import ME, PEER, context, path, sent, timers, timing
from tines.core import wire
from tines.core.contact.clock import ContactClock
from tines.core.contact.company import ContactCompany
from tines.core.contact.negotiation import BASIC, DIGEST, HELLO, SUMMARY, SYNC, Negotiation
from tines.core.features import Feature, Notice
from tines.core.marks import mark_of

ALL = frozenset(Feature)


def opened(way=None, has_waited=False, **options):
    now = context(**options)
    return now, Negotiation(now, timing(now, way), has_waited)


def beacons(now, talk, count):
    """Each with the wait before it."""
    found = []
    for _ in range(count):
        wait_ms = timers(talk)[0] - now.now
        now.now += wait_ms - 1
        assert talk.due_beacon() is None
        now.now += 1
        found.append((wait_ms, talk.due_beacon()))
        talk.sent(found[-1][1])
    return found


def test_a_hello_earns_three_digests_and_then_one_each_time():
    now, talk = opened()
    assert beacons(now, talk, 2) == [(0, HELLO), (2000, HELLO)]
    talk.hear_hello()
    assert beacons(now, talk, 4) == [(0, DIGEST), (500, DIGEST), (500, DIGEST), (500, SUMMARY)]
    talk.hear_hello()
    assert beacons(now, talk, 2) == [(0, DIGEST), (500, SUMMARY)]
    talk.hear_summary()
    rest = beacons(now, talk, 62)
    assert [5 + n for n, beacon in enumerate(rest) if beacon != (2000, SUMMARY)] == [16, 32, 64]


def test_on_a_path_three_digests_come_first_unless_the_contact_waited():
    assert beacons(*opened(path()), 4) == [(0, DIGEST), (2000, DIGEST), (2000, DIGEST), (2000, SUMMARY)]
    assert beacons(*opened(path(), has_waited=True), 1) == [(0, HELLO)]
    assert beacons(*opened(path(), features=()), 1) == [(0, SUMMARY)]


@pytest.mark.parametrize(("digests", "wait_ms"), [(0, 0), (1, 5000), (2, 5000), (3, 0)])
def test_a_sync_frame_is_answered_at_once_unless_a_digest_is_on_its_way(digests, wait_ms):
    now, talk = opened()
    talk.hear_hello()
    beacons(now, talk, digests)
    talk.hear_sync_frame()
    assert beacons(now, talk, 2) == [(wait_ms, DIGEST), (5000, DIGEST)]
    talk.hear_new_nonce()
    assert talk.due_beacon() is None
    talk.hear_hello()
    assert talk.due_beacon() is DIGEST


def test_a_summary_ends_sync_only_after_two_digests_have_been_missed():
    now, talk = opened()
    talk.hear_sync_frame()
    for now.now, dialect, beacon in (11_000, SYNC, None), (11_001, BASIC, SUMMARY):
        talk.sent(DIGEST)
        talk.hear_summary()
        assert (talk.dialect, talk.due_beacon()) == (dialect, beacon)


@pytest.mark.parametrize(
    ("way", "gaps", "echoes"),
    [
        (None, [0, 2000, 1999, 1, 1, 1], [0, 0, 1, 1, 1, 0]),
        (path(), [14_999, 1, 14_999, 1], [0, 1, 0, 1]),
        (path(2000), [15_999, 1], [0, 1]),
    ],
)
def test_a_digest_is_echoed_if_it_came_early_or_on_a_path_if_ours_is_old(way, gaps, echoes):
    (now, talk), found = opened(way), []
    talk.hear_sync_frame()
    talk.sent(DIGEST)
    for gap_ms in gaps:
        now.now += gap_ms
        talk.hear_digest()
        found.append(talk.due_beacon() is DIGEST)
        if found[-1]:
            talk.sent(DIGEST)
    assert found == echoes


@pytest.mark.parametrize(("way", "wait_ms", "until"), [(None, 500, 6000), (path(), 2000, 32_000)])
def test_a_notice_is_asked_for_ever_more_rarely_and_awaited_for_a_while(way, wait_ms, until):
    now, talk = opened(way)
    notices = talk.notices
    notices.want(Feature.SYNC)
    assert notices.propose() is None and not notices.awaits(Feature.SYNC)
    notices.want(Feature.TIME)
    ours = ALL - {Feature.SYNC} - ({Feature.COMPANY} if way is None else set())
    assert Notice.from_ack(sent(notices.propose())) == Notice(ours, True, True)
    notices.want(Feature.TIME)
    assert (notices.propose(), timers(talk)) == (None, [1000, 1000 + wait_ms])
    now.now = 2000
    assert notices.awaits(Feature.DOUBT) and sent(notices.propose()) and notices.ask_at == 2000 + wait_ms
    now.now = until - 1
    assert (
        notices.awaits(Feature.DOUBT) and sent(notices.propose()) and notices.ask_at == now.now + 2 * wait_ms
    )
    now.now = until
    assert not notices.awaits(Feature.DOUBT)


def test_a_board_on_a_radio_is_told_our_features_unasked():
    ways = path(routine_ms=1), path(routine_ms=1, channel=object()), path()
    assert [opened(way)[1].notices.ask_at for way in ways] == [1000, None, None]


def clock_of(way=None, has_told_before=False):
    now, talk = opened(way)
    keeper = SimpleNamespace(has_heard={PEER: has_told_before}.get, tell=time, heard=[])
    keeper.hear = lambda *heard: keeper.heard.append(heard)
    clock = ContactClock(now, talk._timing, talk, keeper)
    clock.identify(PEER)
    return now, talk, clock, keeper.heard


def time(asks):
    return wire.Time(ME, asks, False, 5, bytes(4), 6, None)


def test_the_time_is_asked_for_until_it_comes_once_the_peer_has_the_feature():
    now, talk, clock, heard = clock_of()
    assert clock.is_settled() and not clock.is_asking and not timers(clock)
    clock.ask()
    assert (clock.propose(), clock.is_asking, talk.notices.ask_at) == (None, True, 1000)
    talk.notices.hear(Notice(ALL, False))
    for now.now, again_at in (1000, 1500), (1500, 2500):
        assert (sent(clock.propose()), clock.propose(), timers(clock)) == (
            time(True),
            None,
            [again_at, 33_000],
        )
    clock.hear(time(False), 7)
    assert (clock.is_settled(), clock.propose(), heard) == (True, None, [(time(False), 7)])


@pytest.mark.parametrize(
    ("way", "has_asked", "reply"),
    [(None, True, time(False)), (path(), False, time(False)), (path(), True, None)],
)
def test_an_ask_for_the_time_is_answered_unless_it_crossed_ours_on_a_path(way, has_asked, reply):
    _, talk, clock, _ = clock_of(way)
    talk.notices.hear(Notice(ALL, False))
    clock.ask()
    if has_asked:
        sent(clock.propose())
    clock.hear(time(True), 0)
    clock.hear(time(False), 0)
    assert (sent(clock.propose()), clock.propose()) == (reply, None)


@pytest.mark.parametrize(
    ("way", "has_told_before", "has_dialect", "features", "settled_at"),
    [
        (None, False, False, None, 3000),
        (None, False, True, None, 1000),
        (path(), False, True, None, 3000),
        (None, True, True, None, 33_000),
        (None, False, False, ALL, 33_000),
        (None, True, False, frozenset(), 1000),
    ],
)
def test_the_time_is_awaited_longer_from_a_peer_known_to_tell_it(
    way, has_told_before, has_dialect, features, settled_at
):
    now, talk, clock, _ = clock_of(way, has_told_before)
    clock.ask()
    if has_dialect:
        talk.hear_summary()
    if features is not None:
        talk.notices.hear(Notice(features, False))
    for now.now in 1000, max(1000, settled_at - 1), settled_at:
        assert clock.is_settled() == (now.now == settled_at)


def test_a_company_stands_until_a_later_one_or_a_new_nonce():
    company, (a, b) = ContactCompany(context()), (b"aaaa", b"bbbb")
    assert not company.has_others and not company.hear(wire.Company(PEER, 0, (a, b))) and company.has_others
    assert [company.hear(wire.Company(PEER, serial, (a,))) for serial in (0, 1)] == [set(), {b}]
    assert [(company.hear_nonce(n), company.is_told_stale) for n in (5, 5, 6)] == [(set(), False)] * 2 + [
        ({a}, True)
    ]
    assert sent(company.propose(frozenset((b, a)), 3)) == wire.Company(ME, 3, (a, b))
    stale = []
    for nonce in 1, 1, 2, 2:
        company.note_nonce_sent(nonce)
        stale.append(company.is_told_stale)
    assert (stale, company.told, company.theirs) == ([False, False, True, True], {a, b}, set())
    company.hear(wire.Company(PEER, 2, (b,)))
    assert (company.end(), company.end()) == ({b}, set())


@pytest.mark.parametrize(("lower", "is_watcher"), [(3, True), (4, False)])
def test_the_first_four_of_a_company_watch_its_peer(lower, is_watcher):
    company = ContactCompany(context())
    company.hear(
        wire.Company(PEER, 0, (*(n.to_bytes(4, "big") for n in range(lower)), mark_of(ME), b"\xff" * 4))
    )
    assert company.is_watcher() is is_watcher


def test_facts_that_are_left_to_a_peer_are_checked_on_and_remembered_for_a_minute():
    now = context(table=2)
    company = ContactCompany(now)
    assert (company.left_lately(), company.check_at, company.has_been_asked) == ([], None, False)
    company.note_asked()
    assert (company.check_at, company.has_been_asked) == (3000, True)
    company.leave(b"old")
    assert (company.left_lately(), company.check_at, company.has_been_asked) == ([b"old"], 3200, False)
    now.now = 61_000
    company.leave(b"new")
    company.note_checked()
    assert (company.left_lately(), company.check_at) == (None, None)
    now.now += 1
    assert company.left_lately() == [b"new"]


def test_a_reply_with_the_time_does_not_ask_even_if_an_ask_is_due():
    _, talk, clock, _ = clock_of(None)
    talk.notices.hear(Notice(ALL, False))
    clock.hear(time(True), 0)
    clock.ask()
    assert [sent(clock.propose()).asks for _ in range(2)] == [False, True]
