"""How a store is opened, and what it says and saves when it fails or is damaged."""

import sqlite3
from contextlib import closing
from unittest.mock import Mock

import pytest

from tests.core.air import node_id
from tests.units.errors import complaint
from tines import Dest, Observation
from tines.core.store import MailState, StoreDamaged, StoreError
from tines.service.store import DiskStore
from tines.stores import checks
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


@pytest.mark.parametrize(("spare_bytes", "is_put_off"), [(1, False), (0, True)])
def test_only_a_small_file_is_checked_whole_as_it_is_opened(path, spare_bytes, is_put_off, monkeypatch):
    monkeypatch.setattr(checks, "SMALL_FILE_BYTES", filled(path).stat().st_size + spare_bytes)
    with DiskStore(path, verify=False) as store:
        store.check()
        assert store.tidy(Mock()) is is_put_off
