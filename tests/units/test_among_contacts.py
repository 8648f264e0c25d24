"""What a node decides across its contacts: whom it answers for, asks for a receipt, and fetches from."""

from unittest.mock import Mock, call

import pytest

from tests.units.contacts import ME, ListLog, Table, contact, context, digest, path, sent, timers
from tines.core import wire
from tines.core.bookmarking import Bookmarking
from tines.core.companies import Companies
from tines.core.features import Feature, Notice
from tines.core.fetches import Fetches


def meeting(count=3, **limits):
    now = context(**limits)
    table = Table(*(contact(now, name, path()) for name in "abc"[:count]))
    for one in table:
        one.negotiation.notices.hear(Notice(frozenset(Feature), False))
    return now, table


def told(companies, one, mtu=1400):
    company = sent(companies.propose(one, mtu))
    return company and len(company.peers)


def passing():
    now, table = meeting()
    companies = Companies(now, table)
    assert (told(companies, table[0]), told(companies, table[0])) == (0, None)
    companies.hear(table[0], wire.Company(ME, 0, ()))
    assert told(companies, table[0]) is None
    table[0].sync.asker.packing_since = 1000
    return now, table, companies


@pytest.mark.parametrize(
    ("way", "packing_since", "size"),
    [
        ({"round_trip_ms": 1000, "unconfirmed_since": -1000}, -1000, 3),
        ({"round_trip_ms": 1001}, None, 2),
        ({"unconfirmed_since": -1001}, None, 2),
        ({}, -1001, 2),
    ],
)
def test_a_company_has_the_peers_that_are_within_two_seconds(way, packing_since, size):
    _, (a, b, _), companies = passing()
    vars(b.timing.path).update(way)
    b.sync.asker.packing_since = packing_since
    assert (told(companies, a), told(companies, a)) == (size, None)
    assert told(companies, a, wire.company_bytes(size)) is None
    assert [told(companies, a, wire.company_bytes(size) - 1) for _ in range(2)] == [0, None]


@pytest.mark.parametrize(("after_ms", "size", "woken"), [(60_000, 2, ["all"]), (60_001, None, [])])
def test_for_a_minute_after_a_fact_its_receiver_hears_of_a_peer_that_drops_out(after_ms, size, woken):
    now, table, companies = passing()
    a, b, _ = table
    told(companies, a)
    a.sync.asker.configure_mock(packing_since=None, packed_at=1000)
    companies.refresh()
    now.now += after_ms
    b.timing.path.round_trip_ms = 5000
    companies.refresh()
    assert (told(companies, a), table.woken) == (size, woken)
    b.timing.path.round_trip_ms = 10
    companies.refresh()
    assert (told(companies, a), table.woken) == (None, woken)


@pytest.mark.parametrize(("unconfirmed_since", "takes_over"), [(3200, True), (3201, False), (None, False)])
def test_a_peer_that_was_left_facts_is_asked_and_if_it_is_silent_they_are_passed_on(
    unconfirmed_since, takes_over
):
    now, table = meeting()
    companies, (a, b, c) = Companies(now, table), table
    companies.hear(a, wire.Company(ME, 0, (a.company.mark, b.company.mark)))
    a.company.leave(b"fact")
    a.negotiation.sent(a.negotiation.due_beacon())
    a.timing.path.unconfirmed_since = unconfirmed_since
    for now.now, check_at in (3199, 3200), (3200, 5200), (5200, None):
        companies.refresh()
        assert a.company.check_at == check_at
    assert [one.announce.mock_calls for one in table] == [[], [call(b"fact", own=False)] * takes_over, []]
    assert (table.woken, timers(a.negotiation), b.sync.asker.rounds.want.called) == (
        ["b"] * takes_over,
        [3200],
        False,
    )
    assert c.mock_calls == []


@pytest.mark.parametrize("loss", ["end", "nonce"])
def test_after_more_facts_than_it_remembers_a_lost_company_takes_a_round(loss):
    now, table = meeting(table=1)
    companies, (a, b, _) = Companies(now, table), table
    companies.hear_digest(a, digest(nonce=1))
    companies.hear(a, wire.Company(ME, 0, (b.company.mark,)))
    a.company.leave(b"fact")
    companies.end(a) if loss == "end" else companies.hear_digest(a, digest(nonce=2))
    assert b.mock_calls == [call.sync.asker.rounds.want()]


@pytest.mark.parametrize(("routine_ms", "gap_ms"), [(0, 30_000), (90_000, 90_000)])
def test_one_peer_at_a_time_is_asked_for_a_receipt_and_one_that_gave_none_goes_last(routine_ms, gap_ms):
    (now, table), log = meeting(2), ListLog(9)
    bookmarking, log.written_through = Bookmarking(now, Mock(), table, Mock()), 7
    for one in table:
        one.timing.path.routine_ms = routine_ms
    assert timers(bookmarking) == []
    for log.shared_through in 0, 6, 7, 6:
        bookmarking.refresh(log)
        assert timers(bookmarking) == [now.now + gap_ms]
        now.now += gap_ms - 1
        bookmarking.refresh(log)
        now.now += 1
    assert table.woken == [*"abba"] and table[0].sync.asker.get_receipt.mock_calls == [call(7)] * 2
    now.now -= 1
    for one, asked in (table[1], 4), (table[0], 5):
        bookmarking.end(one)
        bookmarking.refresh(log)
        assert len(table.woken) == asked


def test_facts_are_left_to_another_peer_only_while_most_of_them_are_coming_from_it():
    now, table = meeting()
    fetches, (a, b, c) = Fetches(now, table), table
    assert [
        fetches.start(one, [*shorts]) for one, shorts in ((a, "12"), (a, "12"), (b, "123"), (b, "1234"))
    ] == [*(True, True, False, True)]
    del table.sleepers.awake["b"]
    assert fetches.start(c, [*"34"])
    for now.now, is_free in (2999, False), (3000, True):
        assert fetches.start(c, [*"12"]) is is_free
