"""What a robot asks of its store, on disk and simulated alike."""

from dataclasses import replace

import pytest

from tests.stores.test_sqlite import A, B, fact, fail_once, mail
from tines import Observation, StoreFull
from tines.service.store import DiskStore
from tines.sim.store import Disk, SimulatedStore


@pytest.fixture(params=["disk", "simulated"])
def reopen(request, tmp_path):
    """Each call cuts the power, and opens the store again."""
    disk, opened = Disk(), []

    def reopen():
        if request.param == "simulated":
            store = SimulatedStore(disk, lambda *_: None)
        else:
            if opened:
                opened.pop().close()
            opened.append(store := DiskStore(tmp_path / "store.db"))
        store.resume(0)
        return store

    yield reopen
    for store in opened:
        store.close()


def holding(store, facts):
    for one in facts:
        store.insert(one, 0)
    store.flush(0)
    return store


@pytest.mark.parametrize("order", [(2, 1), (1, 2), (2, 1, 0)])
def test_a_flushed_serial_is_never_given_again(reopen, order):
    store = holding(reopen(), map(fact, range(3)))
    for seq in order:
        store.remove(fact(seq).id)
        store.flush(0)
        store = reopen()
        assert (store.last_fact_serial, store.flushed_fact_serial) == (3, 3)
    store.insert(fact(9), 0)
    assert (store.last_fact_serial, store.flushed_fact_serial) == (4, 3)
    assert store.fact_ids_after(1, 9) == [(4, fact(9).id)]
    assert store.fact_serial(fact(9).id) == 4


def test_a_failed_flush_takes_its_serials_back(tmp_path):
    with DiskStore(tmp_path / "store.db") as store:
        holding(store, [fact(0)]).insert(fact(1), 0)
        fail_once(store, "COMMIT", after=0)
        with pytest.raises(StoreFull):
            store.flush(0)
        assert (store.last_fact_serial, store.flushed_fact_serial) == (1, 1)
        assert holding(store, [fact(2)]).facts_after(0, 0, 9) == [(1, fact(0)), (2, fact(2))]


def test_a_new_stamp_changes_nothing_else(reopen):
    store, stamped = holding(reopen(), [fact(0), fact(1)]), replace(fact(0), observed_at=2**63)
    store.restamp(1, stamped.with_age(777))
    store.restamp(2, stamped)
    store.flush(50)
    expected = [(1, stamped.with_age(50)), (2, fact(1).with_age(50))]
    assert store.facts_after(0, 50, 9) == expected == reopen().facts_after(0, 0, 9)


def test_an_extra_age_shows_in_every_read_of_a_fact_but_not_in_ranks_or_on_disk(reopen):
    facts = [Observation.broadcast(bytes([n]) * 16, 0, b"t", b"") for n in range(4)]
    store = holding(reopen(), [*facts, mail(0)])
    ids, ranks = [one.id for one in facts], store.oldest(0, 9)
    store.age_facts([(1, 500), (3, 20)])
    for read in (
        [store.get(id, 0) for id in ids],
        store.facts_of(b"t", 0),
        store._contenders(b"t", 0),
        (one for one in store.under(b"", 0) if one.dest is None),
        (one for _, one in store.facts_after(0, 0, 9)),
        (Observation.from_bytes(data) for _, data in store._encoded_facts(ids, 0, None).values()),
    ):
        assert {one.id: one.age_ms for one in read} == dict(zip(ids, [500, 20, 20, 0], strict=True))
    assert (store.oldest(0, 9), store.get(mail(0).id, 0).age_ms) == (ranks, 0)
    store.flush(0)
    assert reopen().get(ids[0], 0).age_ms == 0


def test_mail_serials_can_be_skipped(reopen):
    store = holding(reopen(), [mail(0)])
    store.skip_mail_serials(7)
    store.skip_mail_serials(3)
    assert store.last_serial == 7
    assert [record.serial for record in holding(store, [mail(1)]).mail_records(0)] == [1, 8]


@pytest.mark.parametrize("descending", [False, True])
def test_a_series_is_paged_whole_even_where_a_seq_was_used_twice(reopen, descending):
    series = [fact(2**32 + n, size) for n in (0, 1, 2, 5, 2**32 - 1) for size in (20, 21)[: 1 + n % 2]]
    others = [fact(2**32 - 1), fact(2**33), replace(series[0], observer=B), replace(series[0], topic=b"x")]
    store, read = holding(reopen(), series + others), []
    while page := store.series_page(b"door", A, 1, read[-1].seq if read else None, descending, 2, 0):
        assert len(page) <= 3
        read += page
    assert read == sorted(series, key=lambda one: (one.seq, one.id), reverse=descending)
