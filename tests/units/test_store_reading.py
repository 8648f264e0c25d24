"""What the stores give back, in pages and as time passes."""

from collections import Counter
from dataclasses import replace

import pytest

from tests.core.air import node_id
from tines import Dest, MemStore, Observation, Signature
from tines.core.belief import replaces
from tines.service.store import DiskStore
from tines.stores.sent_row import SentRow

A, B = node_id("a"), node_id("b")
FACT, MAIL = Observation(A, 1, 5, None, b"t", b"v"), Observation(A, 2, 7, None, b"t", b"v", Dest(B, 1000))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"


@pytest.mark.parametrize("kind", [MemStore, DiskStore])
@pytest.mark.parametrize(
    "call",
    [
        lambda store: store.get(FACT.id, 50),
        lambda store: list(store.mail_records(50)),
        lambda store: list(store.under(b"", 50)),
        lambda store: list(store.facts_of(b"t", 50)),
        lambda store: store.purgeable(50),
        lambda store: store.flush(50),
        lambda store: store.insert(MAIL, 50),
    ],
)
def test_time_in_a_store_never_goes_back(kind, call, path):
    store = kind() if kind is MemStore else kind(path)
    store.insert(FACT, 0)
    call(store)
    assert store.get(FACT.id, 10).age_ms == 55


def test_the_sent_table_finds_rows_by_each_of_its_keys(path):
    rows = [
        SentRow(
            n, bytes([n]) * 16, bytes([9 - n]) if n % 2 else None, n % 2, n // 2, 90 - n, n % 3 or None, b""
        )
        for n in range(1, 10)
    ]
    with DiskStore(path) as store:
        table = store.sent_rows
        assert (table.last(), table.last_change(), table.count()) == (None, 0, 0)
        for row in rows:
            table.add(row)
        table.update(rows[0]._replace(stage=2, change=7))
        table.remove(8)
        found = [
            *(
                table.before(3),
                table.with_ids(bytes(16), b"\xff" * 16),
                table.at_places(b"\2", b"\6"),
                table.in_thread(1, 2),
            ),
            *(table.last_in_thread(1), table.changed_after(1, 3), table.soonest_due(84, 2), [table.last()]),
        ]
        serials = [[row.serial for row in some] for some in found]
        assert serials == [[2, 1], [1, 2], [7, 5, 3], [1, 5], [3, 5, 7, 9], [2, 5, 1], [9, 7], [9]]
        assert (table.oldest(2, 6, 3), table.last_change(), table.count()) == ([1, 4, 5], 7, 8)


SEQS = [epoch << 32 | n for epoch in (1, 2, 255, 256, 257, 70_000) for n in (1, 255, 256)]


@pytest.fixture
def history(path):
    with DiskStore(path) as store:
        for seq in SEQS:
            for by, topic in (A, b"t"), (B, b"t"), (A, b"u"):
                store.insert(Observation(by, seq, 0, seq, topic, b""), 0)
        yield store


@pytest.mark.parametrize("page", [1, 2, 7, 100])
def test_a_survey_in_pages_of_any_size_counts_each_fact_once_in_its_epoch(history, page):
    after, sizes, unshared = None, Counter(), 0
    for _ in range(60):
        found, after = history.shelves.survey(b"", after, 10, page)
        assert sum(one.size for one in found) <= page
        for one in found:
            sizes[one.topic, one.observer, one.seq >> 32] += one.size
            unshared += one.unshared
        assert {serial: head.observed_at for serial, head in history.shelves.heads(found).items()} == {
            one.serial: one.seq for one in found
        }
        if after is None:
            break
    assert (after, list(sizes.values()), unshared) == (None, [3] * 18, 44)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("limit", [0, 1, 2, 9])
def test_a_series_is_read_in_pages_either_way(history, descending, limit):
    seqs = SEQS[3:6][:: -1 if descending else 1]
    for after, left in (None, seqs), (seqs[0], seqs[1:]), (seqs[-1], []):
        page = history.series_page(b"t", A, 2, after, descending, limit, 5)
        assert [(fact.seq, fact.age_ms) for fact in page] == [(seq, 5) for seq in left[:limit]]


@pytest.mark.parametrize(
    ("seq", "age_ms", "expected"),
    [
        (1, 0, False),
        (2, 9, True),
        (1 << 32, 5, True),
        (1 << 32, 6, False),
        (2**48 - 1, 0, True),
        (2**48, 0, False),
    ],
)
def test_a_later_fact_replaces_one_of_its_epoch_or_an_older_one_of_its_life(seq, age_ms, expected):
    later, store = replace(FACT, seq=seq, age_ms=age_ms, payload=b""), MemStore()
    for one in FACT, later, replace(later, observer=B):
        store.insert(one, 0)
    assert replaces(later, FACT) == store.superseded(FACT, 1, 0) == expected
    assert not replaces(replace(later, observer=B), FACT)


def test_an_unsigned_fact_is_told_from_one_whose_signature_ends_like_it(path):
    ending, lookalike = bytes(64), b"\1\1\1\x40" + bytes(62)
    facts = [
        FACT,
        replace(FACT, seq=2, sig=Signature(1, 1, ending)),
        replace(FACT, seq=3, payload=lookalike),
        replace(FACT, seq=4, sig=Signature(1, 1, b"\1" * 64)),
    ]
    with DiskStore(path) as store:
        for fact in facts:
            store.insert(fact, 0)
        assert store._unsigned_between(0, 4) == [facts[0].id, facts[2].id]
        assert store._unsigned_between(1, 2) == []
