from dataclasses import replace

import pytest

from tests.stores.plain import PlainStore
from tines import MailState, MemStore, Observation, Quota, StoreFull
from tines.store_conformance import CHECKS, check_store
from tines.stores.sqlite import SqliteStore


@pytest.mark.parametrize("check", CHECKS)
def test_our_stores_and_one_that_overrides_nothing_conform(check, tmp_path):
    CHECKS[check](MemStore())
    CHECKS[check](PlainStore())
    with SqliteStore(tmp_path / "store.db") as store:
        CHECKS[check](store)


class DropsSignatures(PlainStore):
    def insert(self, obs, *args, **options):
        return super().insert(replace(obs, sig=None), *args, **options)


class KeepsNoStubs(PlainStore):
    def advance(self, id, state):
        super().advance(id, state)
        if self.mail_state(id) is MailState.CLOSED:
            self.remove(id)


class LetsTimeGoBack(PlainStore):
    def get(self, id, now):
        self.now = max(now, 100) if now else 0
        return super().get(id, now)


class CountsMailAsFacts(PlainStore):
    def fact_count(self):
        return len(self)


@pytest.mark.parametrize(
    ("store", "check"),
    [
        (DropsSignatures, "every_field_is_kept"),
        (KeepsNoStubs, "closing_leaves_a_stub"),
        (LetsTimeGoBack, "ages_grow_with_time_held"),
        (CountsMailAsFacts, "fact_queries_leave_mail_out"),
    ],
)
def test_a_planted_bug_is_caught(store, check):
    with pytest.raises(AssertionError, match=check):
        check_store(store)


@pytest.mark.parametrize("on_disk", [False, True])
def test_facts_mail_and_stubs_have_separate_quotas(on_disk, tmp_path):
    quota, me = Quota(facts=1, mail=1, mail_records=2), bytes(16)
    store = SqliteStore(tmp_path / "store.db", quota) if on_disk else MemStore(quota)
    facts = [Observation.broadcast(me, seq, b"t", b"") for seq in range(2)]
    mail = [Observation.addressed(me, seq, b"t", b"", me, 9) for seq in range(3)]
    assert store.insert(facts[0], 0) and store.insert(mail[0], 0)
    assert not store.insert(facts[0], 0)
    with pytest.raises(StoreFull, match="1 facts"):
        store.insert(facts[1], 0)
    with pytest.raises(StoreFull, match="1 messages"):
        store.insert(mail[1], 0)
    store.advance(mail[0].id, MailState.CLOSED)
    assert store.insert(mail[1], 0)
    store.advance(mail[1].id, MailState.CLOSED)
    with pytest.raises(StoreFull, match="2 messages and stubs"):
        store.insert(mail[2], 0)
