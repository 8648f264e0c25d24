"""The paths that take a Pack at a time do just what the plain ones do, fact by fact."""

import random
from contextlib import closing

import pytest

from tests.core.air import Script, settle
from tests.stores.test_sqlite import A, B, fact, fail_once, fill, mail, overwrite
from tines import (
    Fingerprint,
    MemStore,
    Node,
    Observation,
    Quota,
    Refused,
    Signature,
    Span,
    StoreDamaged,
    StoreFull,
)
from tines.core.codec import Reader, WireError, varint
from tines.core.wire import Answer, Pack, decode, encode
from tines.service.store import DiskStore
from tines.stores.sqlite import SqliteStore

EDGES = [0, 1, 127, 128, 129, 255, 256, 2**14, 2**32 - 1, 2**32, 2**32 + 1, 2**62, 2**62 + 1, 2**64 - 1]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"


def any_fact(rng):
    observer, seq, age_ms = rng.choice([A, B]), rng.choice(EDGES), rng.choice(EDGES)
    topic, payload = rng.choice([b"", b"\0\xff"]), bytes(rng.choice([0, 128]))
    sig = rng.choice([None, Signature(1, 9, b"\x80")])
    return Observation(observer, seq, age_ms, rng.choice([None, 2**63]), topic, payload, None, sig)


def insert_all(store, facts, now=0):
    outcomes = store._insert_facts(facts, [one.to_bytes() for one in facts], now)
    return [type(outcome) if isinstance(outcome, Exception) else outcome for outcome in outcomes]


@pytest.mark.parametrize("seed", range(6))
def test_sqlite_agrees_with_the_defaults(path, seed):
    rng, quota = random.Random(seed), Quota(facts=60 if seed % 2 else None)
    plain, asked = MemStore(quota), [mail(0).id]
    with SqliteStore(path, quota) as store:
        for one in (plain, store):
            one.insert(mail(0), 0)
        for now in range(0, 2_000, 100):
            facts = [any_fact(rng) for _ in range(rng.randint(1, 12))]
            facts += facts[: rng.randrange(2)]
            assert insert_all(store, facts, now) == insert_all(plain, facts, now)
            asked += (one.id for one in facts)
            for per_topic in (None, 0, 1, 3, 2**64 - 1):
                ours, theirs = (one._encoded_facts(asked, now + 7, per_topic) for one in (store, plain))
                assert ours == theirs
            for span in (Span(), Span(1, 3))[: 1 + (now > 1_000)]:
                assert store.fingerprint(span) == plain.fingerprint(span)


def test_a_pack_that_fills_the_disk_is_refused_whole_and_leaves_no_trace(path):
    with SqliteStore(path) as store:
        store.fingerprint(Span())
        store._db.one("PRAGMA max_page_count = 20")
        facts = [fact(seq, 1_000) for seq in range(64)]
        assert insert_all(store, facts)[-1] is StoreFull
        with pytest.raises(StoreFull):
            store.flush(0)
        assert (store.fingerprint(Span()), list(store.fact_ids())) == ((0, 0), [])
        assert insert_all(store, facts[:2]) == [True, True]
        store.flush(0)


def test_ctrl_c_in_the_middle_of_an_insert_leaves_the_index_true(path):
    with SqliteStore(path) as store:
        fail_once(store, "INSERT OR ROLLBACK INTO facts", after=0, error=KeyboardInterrupt())
        with pytest.raises(KeyboardInterrupt):
            store.insert(fact(0), 0)
        assert store.insert(fact(1), 0)
        assert store.get(fact(0).id, 0) is None


def test_after_a_failed_flush_a_pack_is_answered_only_for_what_was_durable(path):
    fill(path, 1)
    old, new = fact(0, 100), fact(1)
    with SqliteStore(path) as store:
        node = Node(B, 0, store, Script())
        settle(node, 0)
        fail_once(store, "COMMIT", after=0)
        node.transport.feed("a", Pack(A, 5, (new, old, new)))
        assert settle(node, 1, Answer) == [Answer(B, 5, b"\x05")]
        assert [event.id for event in node.drain_events() if isinstance(event, Refused)] == [new.id]
        assert store.fingerprint(Span()) == Fingerprint.of([old.id])


def test_a_flipped_bit_is_not_sent(path):
    fill(path)
    overwrite(path, path.read_bytes().index(b"<000300>"), b"(")
    with SqliteStore(path) as store, pytest.raises(StoreDamaged, match="checksum"):
        store._encoded_facts([fact(300, 100).id], 0, None)


def test_no_shortcut_goes_round_what_a_subclass_overrides(path):
    class Picky:
        def insert(self, obs, now):
            return obs.seq != 1 and super().insert(obs, now)

    class Secretive(Picky, SqliteStore):
        def get(self, id, now):
            return None

    with Secretive(path) as store:
        assert insert_all(store, [fact(0), fact(1)]) == [True, False]
        assert store._encoded_facts([fact(0).id], 0, None) == {}


def test_a_robot_hears_of_its_own_numbers_in_a_pack(path):
    with closing(DiskStore(path)) as store:
        store.track(A, 0)
        insert_all(store, [fact(3), fact(7), fact(2**32 + 9)])
        assert store.highest_seq == 7


@pytest.mark.parametrize("seed", range(20))
def test_a_pack_that_is_read_has_the_same_facts_and_their_encodings(seed):
    rng = random.Random(seed)
    facts = tuple(any_fact(rng) for _ in range(6))
    pack = decode(encode(Pack(A, 0, facts)))
    assert pack.facts == facts and [one.id for one in pack.facts] == [one.id for one in facts]
    assert pack.encodings == tuple(one.to_bytes() for one in facts)
    with pytest.raises(AttributeError):
        pack.facts[0].seq = 0


@pytest.mark.parametrize("before", EDGES)
def test_a_seq_reads_as_any_number_whatever_came_before(before):
    def second(read, data):
        reader = Reader(varint(before) + data)
        try:
            return read(reader), read(reader), reader.position
        except WireError:
            return None

    tail = varint(before)[1:]
    for data in (*map(varint, EDGES), *(bytes([first]) + tail for first in range(256)), b"", b"\x80\0"):
        for cut in (data, data[:-1]):
            assert second(Reader.seq, cut) == second(Reader.number, cut)
