"""The stores' settings, their errors word for word, and the edges of their checks."""

import sqlite3
from contextlib import closing
from unittest.mock import Mock

import pytest

from tests.core.air import node_id
from tests.units.errors import complaint
from tines import Dest, MemStore, Observation
from tines.core.store import MailState, StoreDamaged, StoreError
from tines.service.store import DiskStore
from tines.stores import space
from tines.stores.database import Database, StoreFormatError
from tines.stores.salvage import Salvaged, salvage
from tines.stores.sent_row import SentRow
from tines.stores.sqlite import SqliteStore

A, B = node_id("a"), node_id("b")
FACT, MAIL = Observation(A, 1, 5, None, b"t", b"v"), Observation(A, 2, 7, None, b"t", b"v", Dest(B, 1000))
SENT = SentRow(1, MAIL.id, None, 2, 3, 4, None, b"entry")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"


def filled(path, *statements):
    with DiskStore(path) as store:
        for one in FACT, MAIL:
            store.insert(one, 0)
        store.set_annex(MAIL.id, b"annex")
        store.sent_rows.add(SENT)
        store.set_note("key", 1)
        store.flush(0)
    with closing(sqlite3.connect(path, isolation_level=None)) as raw:
        for sql in statements:
            raw.execute(sql)
    return path


def test_a_store_is_opened_for_durability_and_little_memory(path):
    wanted = {
        "synchronous": 2,
        "journal_size_limit": 4 << 20,
        "cache_size": -500,
        "temp_store": 2,
        "auto_vacuum": 2,
    }
    with closing(Database(path)) as db:
        assert {name: db.pragma(name) for name in wanted} == wanted
        assert (db.pragma("busy_timeout"), db.pragma("cache_spill") > 15_000) == (1000, True)
        assert (db.one("PRAGMA journal_mode"), db.one("PRAGMA locking_mode")) == (("wal",), ("exclusive",))
        assert db.pragma("application_id").to_bytes(4, "big") == b"tine"
    assert path.stat().st_mode & 0o777 == 0o600


def shelved(store):
    return store.shelves.survey(b"", None, 0, 9)[0]


OBSERVATION = "an observation fails its checksum"
DAMAGE = [
    ("facts SET crc = 1", lambda store: store.get(FACT.id, 0), OBSERVATION),
    ("facts SET crc = 1", lambda store: store._encoded_facts([FACT.id], 0, None), OBSERVATION),
    ("facts SET crc = 1", lambda store: store.restamp(1, FACT), OBSERVATION),
    ("facts SET body = 1", lambda store: store.shelves.heads(shelved(store)), "an observation is garbled"),
    ("facts SET born = 1", lambda store: store.shelves.oldest(b"t", A, 0, 9), "an observation is garbled"),
    ("facts SET observer = 1", shelved, "the index of topics is garbled"),
    ("facts SET id = x'00'", lambda store: store.warm_up(), "a fact's id is garbled"),
    ("mail SET crc = 1", lambda store: store.get(MAIL.id, 0), OBSERVATION),
    ("mail SET crc = 1", lambda store: store.rewrite_mail(MAIL, MailState.CARRIED), OBSERVATION),
    ("mail SET state = 3", lambda store: store.mail_state(MAIL.id), "a mail record fails its checksum"),
    ("mail SET annex = x'00'", lambda store: store.annex(MAIL.id), "a message's annex fails its checksum"),
    (
        "sent SET change = 1",
        lambda store: store.sent_rows.last(),
        "the record of a sent message fails its checksum",
    ),
    (
        "meta SET value = x'00' WHERE key LIKE '%key'",
        lambda store: store.note("key"),
        "the note key fails its checksum",
    ),
]


@pytest.mark.parametrize(("change", "read", "what"), DAMAGE, ids=range(len(DAMAGE)))
def test_each_kind_of_damage_is_named(path, change, read, what):
    with DiskStore(filled(path, f"UPDATE {change}"), verify=False) as store:
        assert complaint(StoreDamaged, read, store) == (
            f"the store {path} is damaged ({what}). It has been left as it is; "
            "salvage copies what can still be read into a new one"
        )


@pytest.mark.parametrize(
    ("version", "problem"),
    [
        (0, "has no tines format version; use another path, or move the file away to start empty"),
        (-1, "has the older format -1, which no release wrote; move it away to start empty"),
        (3, "has the newer format 3, and this release reads 2; upgrade tines"),
    ],
)
def test_another_format_is_named(path, version, problem):
    filled(path, f"PRAGMA user_version = {version}")
    assert complaint(StoreFormatError, SqliteStore, path) == f"the store {path} {problem}"


def test_other_failures_are_named(path, tmp_path):
    assert (
        complaint(StoreError, SqliteStore, path / "x")
        == f"cannot create the store {path}/x: No such file or directory"
    )
    assert (
        complaint(StoreError, SqliteStore, tmp_path)
        == f"cannot open the store {tmp_path}: unable to open database file"
    )
    with SqliteStore(path) as store:
        for words, text in [
            ("database is locked", f"the store {path} is open already; close it there first"),
            ("database or disk is full", f"the disk that holds {path} is full"),
            ("disk I/O error", f"the store {path} failed in SQLite {sqlite3.sqlite_version}: disk I/O error"),
        ]:
            assert str(store._db._translate(sqlite3.OperationalError(words))) == text
        for words in (
            "",
            "unsupported file format",
            "Could not decode to UTF-8 column",
            "file is not a database",
        ):
            assert f"is damaged ({words})" in str(store._db._translate(sqlite3.OperationalError(words)))
        store.flush(0)
        assert (
            complaint(RuntimeError, store.resume, 0)
            == "resume must come before any other call that takes a time"
        )
    assert complaint(StoreError, salvage, path, path) == f"{path} exists already; salvage into a new path"


@pytest.mark.parametrize(
    ("changes", "found", "annex"),
    [
        ([], Salvaged(1, 1, 0), b"annex"),
        (["mail SET annex = x'00'"], Salvaged(1, 1, 0), None),
        (
            ["facts SET crc = 1", "sent SET crc = 1", "meta SET value = 1 WHERE key LIKE '%key'"],
            Salvaged(0, 1, 3),
            b"annex",
        ),
        (["mail SET crc = 1", "facts SET rowid = 9"], Salvaged(1, 0, 1), None),
    ],
)
def test_salvage_counts_what_it_saves_and_loses(path, changes, found, annex):
    new = path.with_name("new")
    assert salvage(filled(path, *(f"UPDATE {change}" for change in changes)), new) == found
    with DiskStore(new) as store:
        assert (store.annex(MAIL.id), store.clock_ms) == (annex, 0)
        assert store.last_fact_serial == (9 if not found.mail else found.facts)
        assert store.sent_rows.last() == (SENT if found.facts else None)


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
    ],
)
def test_time_in_a_store_never_goes_back(kind, call, path):
    store = kind() if kind is MemStore else kind(path)
    store.insert(FACT, 0)
    call(store)
    assert store.get(FACT.id, 10).age_ms == 55


def test_a_failed_flush_puts_purging_off_for_half_a_minute(path):
    with DiskStore(filled(path)) as store:
        store.resume(0)
        store.caches = [Mock(**{"write_back.side_effect": [StoreError, StoreError, StoreError, None]})]
        for now, again_at in (5000, 35_000), (34_999, 35_000), (35_000, 65_000):
            complaint(StoreError, store.flush, now)
            assert store.next_purge(now) == again_at
        assert (len(store.purgeable(64_999)), len(store.purgeable(65_000))) == (0, 1)
        store.flush(65_000)
        assert store.next_purge(65_000) == 994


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


def file_of(pages, free, auto_vacuum):
    figures = {"page_count": pages, "freelist_count": free, "auto_vacuum": auto_vacuum, "page_size": 1000}
    return Mock(pragma=figures.__getitem__, figures=figures)


@pytest.mark.parametrize(
    ("pages", "free", "auto_vacuum"), [(1001, 1000, 2), (4004, 1001, 2), (1001, 1001, 0)]
)
def test_a_file_shrinks_only_with_over_a_megabyte_and_a_quarter_free(pages, free, auto_vacuum):
    assert not space.Space(db := file_of(pages, free, auto_vacuum)).shrink(None) and not db.method_calls


def test_it_then_shrinks_128_pages_at_a_time_to_the_end():
    room, steps = space.Space(db := file_of(4003, 1001, 2)), []
    for db.figures["freelist_count"] in 1001, 129, 128, 5:
        db.reset_mock()
        steps.append((room.shrink(db.flush), db.write_all.call_count, db.flush.call_count, db.one.call_count))
    assert steps == [(True, 128, 1, 0), (True, 128, 1, 0), (False, 128, 1, 1), (False, 0, 0, 0)]


@pytest.mark.parametrize(
    ("pages", "auto_vacuum", "most_bytes", "is_rewritten"),
    [
        (3999, 0, 1_999_000, True),
        (3999, 0, 1_998_999, False),
        (4000, 0, 10**9, False),
        (3999, 2, 10**9, False),
    ],
)
def test_a_store_of_1_0_is_rewritten_once_if_it_is_mostly_free_and_small_enough(
    pages, auto_vacuum, most_bytes, is_rewritten
):
    room = space.Space(db := file_of(pages, 2000, auto_vacuum))
    for _ in range(2):
        room.rewrite(most_bytes, db.flush)
    assert (db.flush.call_count, db.one.call_count) == (is_rewritten, 3 * is_rewritten)


def test_mail_at_hand_is_read_from_memory_until_it_changes(path):
    with DiskStore(filled(path)) as store:
        store._db._connection.set_trace_callback((statements := []).append)
        store.warm_up()
        counts = []
        for change in None, None, MailState.RELEASED, None:
            if change:
                store.advance(MAIL.id, change)
            statements.clear()
            assert store.stored_mail(MAIL.id, 0) == MAIL and store.mail_record(MAIL.id, 0).to == B
            counts.append(len(statements))
        assert counts == [2, 0, 1, 0]


def test_an_index_that_leads_nowhere_is_damage(path):
    with DiskStore(filled(path)) as store:
        store.warm_up()
        store._db.write("DELETE FROM facts")
        for call in lambda: store.get(FACT.id, 0), lambda: store.remove(FACT.id):
            assert "damaged (an index names a fact that is not there)" in complaint(StoreDamaged, call)
