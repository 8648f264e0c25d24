"""Migration, on made-up steps. tests/durability cuts the power and fills the disk under the same ones."""

import itertools
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest

from tests.stores import migrating
from tests.stores.migrating import FORMAT_1, STEPS, add_spares, contents, format_if_whole
from tines import StoreDamaged, StoreError, StoreFull
from tines.stores import formats
from tines.stores.database import Database
from tines.stores.rows import BadRow
from tines.stores.salvage import salvage, salvage_through
from tines.stores.sqlite import SqliteStore, StoreFormatError


@pytest.fixture
def path(tmp_path):
    return shutil.copy(FORMAT_1, tmp_path / "store.db")


def migrate(path, steps=STEPS):
    Database(path, steps=steps).close()


@pytest.mark.parametrize("version", range(1, len(formats.STEPS) + 2))
def test_every_real_format_has_a_fixture_which_opens_and_salvages_alike(tmp_path, version):
    path = shutil.copy(FORMAT_1.with_name(f"format-{version}.db"), tmp_path / "store.db")
    assert contents(path)[0] == version
    assert all(contents(path)[1].values()), "the fixture leaves a table empty"
    assert salvage(path, tmp_path / "salvaged.db").unreadable == 0
    SqliteStore(path).close()
    assert contents(tmp_path / "salvaged.db") == contents(path)


def test_each_step_runs_once_and_an_older_release_then_refuses_the_store(path):
    for steps, version in ((STEPS[:1], 2), (STEPS, 3), (STEPS, 3)):
        migrate(path, steps)
        assert format_if_whole(path) == version
    with pytest.raises(StoreFormatError, match="newer format 3, and this release reads 2"):
        migrate(path, STEPS[:1])


def test_a_new_store_has_the_tables_of_a_migrated_one(path):
    def schema(path):
        with closing(Database(path, steps=STEPS)) as db:
            return sorted(db.rows("SELECT name, sql FROM sqlite_master")), db.one("PRAGMA user_version")

    assert schema(path.with_name("new.db")) == schema(path)


def too_new(execute):
    execute("SELECT a_later_function()")


def fills_the_disk(execute):
    execute("PRAGMA max_page_count = 1")
    execute("INSERT INTO meta VALUES ('large', zeroblob(100000))")


def goes_on_after_a_rollback(execute):
    with suppress(sqlite3.Error):
        execute("INSERT OR ROLLBACK INTO meta VALUES (NULL, NULL)")
    execute("DELETE FROM facts")


def finds_a_bad_row(_):
    raise BadRow("a row fails its checksum")


def is_interrupted(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("steps_before", [0, 1])
@pytest.mark.parametrize(
    ("fail", "kind", "words"),
    [
        (too_new, StoreError, "cannot bring the store to format .*no such function"),
        (fills_the_disk, StoreFull, "cannot bring the store to format .*is full"),
        (goes_on_after_a_rollback, StoreError, "ended early"),
        (finds_a_bad_row, StoreDamaged, "checksum"),
        (is_interrupted, KeyboardInterrupt, None),
    ],
)
def test_a_step_that_fails_leaves_the_format_before_it_whole(path, steps_before, fail, kind, words):
    def step(execute):
        execute("DROP TABLE mail")
        fail(execute)

    with pytest.raises(kind, match=words) as caught:
        migrate(path, [*STEPS[:steps_before], step])
    assert caught.type is kind
    assert format_if_whole(path) == 1 + steps_before
    migrate(path)
    assert format_if_whole(path) == 3


def test_a_kill_after_any_statement_leaves_one_format_whole(tmp_path):
    found = []
    for statement in itertools.count(1):
        path = shutil.copy(FORMAT_1, tmp_path / f"{statement}.store")
        if (status := subprocess.run(migrating.command(path, statement)).returncode) == 0:
            break
        assert status == -signal.SIGKILL
        found.append(format_if_whole(path))
        migrate(path)
        assert format_if_whole(path) == 3
    assert found == [1] * 7 + [2] * 4


def test_a_damaged_store_of_an_old_format_is_left_alone_and_salvaged_into_the_new(path):
    with closing(sqlite3.connect(path)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'facts_by_age'").fetchone()
    damaged = bytearray(path.read_bytes())
    damaged[(page - 1) * 4096 : page * 4096] = b"\xee" * 4096
    path.write_bytes(damaged)
    with pytest.raises(StoreDamaged):
        migrate(path)
    assert path.read_bytes() == damaged
    salvage_through(STEPS, path, path.with_name("new.db"))
    assert format_if_whole(path.with_name("new.db")) == 3


def test_salvage_repeats_no_step(path):
    steps = [lambda execute: execute("UPDATE meta SET key = key || '!' WHERE key LIKE 'note%'")] * 2
    migrate(path, steps[:1])
    salvage_through(steps, path, path.with_name("new.db"))
    assert ("note!!", b"kept") in contents(path.with_name("new.db"))[1]["meta"]


@pytest.mark.parametrize("sql", ["SELECT 1 FROM a_later_table", "SELECT later() FROM mail", "LATER SYNTAX"])
def test_a_statement_that_this_sqlite_lacks_is_not_damage(path, sql):
    with closing(Database(path, steps=[add_spares])) as db, pytest.raises(StoreError) as caught:
        db.one(sql)
    assert caught.type is StoreError and sqlite3.sqlite_version in str(caught.value)


@pytest.mark.parametrize(
    ("name", "spoilt"),
    [(b"lifetime BLOB", b"lifetimd BLOB"), (b"value BLOB", b"valud BLOB"), (b"TABLE mail", b"TABLD mail")],
)
def test_a_flipped_bit_in_the_schema_is_damage(path, name, spoilt):
    path.write_bytes(path.read_bytes().replace(name, spoilt))
    with pytest.raises(StoreDamaged), SqliteStore(path) as store:
        list(store.mail_records(0))
