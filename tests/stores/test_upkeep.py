"""Checking a large store in steps, and giving space back."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.robot.rig import MINUTE, new_rig, run
from tests.stores.test_bulk import insert_all
from tests.stores.test_sqlite import fact, fail_once, fill, mail, overwrite
from tines import Observation, StoreDamaged, StoreFull
from tines.robot.robot import Robot
from tines.service import store as disk_store
from tines.service.store import DiskStore
from tines.stores import checks, space


@pytest.fixture
def path(tmp_path, monkeypatch):
    """Here every store counts as large."""
    monkeypatch.setattr(checks, "SMALL_FILE_BYTES", 0)
    monkeypatch.setattr(checks, "_STEP_ROWS", 40)
    return tmp_path / "store.db"


def opened(path):
    store = DiskStore(path, verify=False)
    try:
        store.check()
    except StoreDamaged:
        store.close()
        raise
    return store


def tidy(store):
    """Returns how many steps it took."""
    return next(steps for steps in range(1, 9999) if not store.tidy(lambda: store.flush(0)))


def on_disk(path):
    return sum(file.stat().st_size for file in path.parent.glob(path.name + "*"))


def as_release_1_0_made_it(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA auto_vacuum = NONE; VACUUM")


def test_a_sound_store_passes_while_it_changes(path):
    fill(path, 200)
    with opened(path) as store:
        for step in range(100):
            store.insert(mail(1 + step), 0)
            store.insert(fact(500 + step), 0)
            store.remove(fact(2 * step, 100).id)
            store.set_meta(str(step), bytes(5000))
            store.tidy(lambda: store.flush(0))
        assert store._checks_left is None


def test_a_ruined_page_of_any_table_or_index_is_found(path):
    fill(path, 150)
    with DiskStore(path) as store:
        store.set_meta("long", b"x" * 10_000)
        store.flush(0)
    sound = path.read_bytes()
    # Past the schema and the pointer map. The last page of a long value has no structure to break.
    pages = [at for at in range(2 * 4096, len(sound), 4096) if sound[at : at + 5] != b"\0\0\0\0x"]
    assert len(pages) > 20
    for at in pages:
        path.write_bytes(sound[:at] + b"\xee" * 4096 + sound[at + 4096 :])
        with pytest.raises(StoreDamaged), opened(path) as store:
            tidy(store)


@pytest.mark.parametrize(
    "change", ["DELETE FROM facts WHERE rowid = 90", "INSERT INTO facts SELECT * FROM facts LIMIT 1"]
)
@pytest.mark.parametrize("index", ["facts_by_age", "facts_by_topic"])
def test_an_index_that_missed_a_change_is_found(path, index, change):
    fill(path, 100)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        entry = db.execute("SELECT * FROM sqlite_master WHERE name = ?", (index,)).fetchone()
        db.executescript(f"PRAGMA writable_schema = ON; DELETE FROM sqlite_master WHERE name = '{index}'")
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(f"{change}; PRAGMA writable_schema = ON")
        db.execute("INSERT INTO sqlite_master VALUES (?, ?, ?, ?, ?)", entry)
    with opened(path) as store, pytest.raises(StoreDamaged, match="out of step"):
        tidy(store)


@pytest.mark.parametrize("cut", [0, 4000, 4096])
@pytest.mark.parametrize("has_log", [False, True])
def test_a_file_that_is_cut_short_is_refused_at_once(path, cut, has_log):
    fill(path)
    copy = path.with_name("copy.db")
    with DiskStore(path) as store:
        for seq in range(1, 30 * has_log):
            store.insert(Observation.addressed(bytes(16), seq, b"t", bytes(1000), bytes(16), 9), 0)
        store.flush(0)
        for file in path.parent.glob("store.db*"):
            shutil.copy(file, str(file).replace("store.db", "copy.db"))
    copy.write_bytes(copy.read_bytes()[: -cut or None])
    if cut:
        with pytest.raises(StoreDamaged):
            opened(copy)
    else:
        with opened(copy) as store:
            assert tidy(store) > 10


def test_a_running_robot_finds_damage_that_nothing_reads(path):
    rover = new_rig(path.parent, "rover")
    with DiskStore(rover.path) as store:
        store.set_meta("long", b"x" * 10_000)
        store.flush(0)
    overwrite(rover.path, rover.path.read_bytes().index(b"x" * 4092) - 4, b"\xee" * 4)
    with opened(rover.path) as store:
        rover.robot = Robot(rover.invite, rover.settings, store, rover.open_links, rover)
        assert rover.put("door", "shut")
        with pytest.raises(StoreDamaged):
            run(MINUTE, rover)


def mostly_emptied(path, is_of_1_0, kept=20):
    """Returns the serials and ids of the facts that are left."""
    with DiskStore(path) as store:
        insert_all(store, facts := [fact(seq, 1000) for seq in range(1200)])
        store.flush(0)
    if is_of_1_0:
        as_release_1_0_made_it(path)
    with DiskStore(path) as store:
        for one in [*facts[: -kept - 1], facts[-1]]:
            store.remove(one.id)
        store.flush(0)
        return store.fact_ids_after(0, 9999)


@pytest.mark.parametrize("is_of_1_0", [False, True])
def test_a_running_robot_gives_space_back_and_keeps_every_serial(path, is_of_1_0):
    rover = new_rig(path.parent, "rover")
    left = mostly_emptied(rover.path, is_of_1_0)
    assert on_disk(rover.path) > 1_500_000
    run(5000, rover.start())
    assert on_disk(rover.path) < 200_000
    rover.kill()
    with DiskStore(rover.path) as store:
        assert store.fact_ids_after(0, len(left)) == left and store.last_fact_serial >= 1200
        assert store._db.pragma("auto_vacuum") == 2


def test_space_goes_back_in_steps(path):
    mostly_emptied(path, False)
    with DiskStore(path) as store:
        assert tidy(store) > 2


@pytest.mark.parametrize("is_of_1_0", [False, True])
def test_a_little_free_space_is_kept_for_what_comes_next(path, monkeypatch, is_of_1_0):
    monkeypatch.setattr(space, "_WORTH_FREEING_BYTES", 0)
    mostly_emptied(path, is_of_1_0, kept=1000)
    before = path.read_bytes()
    with DiskStore(path) as store:
        assert tidy(store) == 1
    assert path.read_bytes() == before


def test_a_long_rewrite_waits_for_the_robot_to_stop(path, monkeypatch):
    monkeypatch.setattr(disk_store, "QUICK_REWRITE_BYTES", 0)
    rover = new_rig(path.parent, "rover")
    mostly_emptied(rover.path, True)
    run(MINUTE, rover.start())
    assert on_disk(rover.path) > 1_500_000
    rover.stop()
    assert on_disk(rover.path) < 200_000


@pytest.mark.parametrize("reason", ["it is yet to be checked", "rowids would change"])
def test_a_store_is_not_rewritten_where_that_could_lose_something(path, monkeypatch, reason):
    mostly_emptied(path, True)
    with opened(path) as store:
        if reason == "rowids would change":
            monkeypatch.setattr(
                space.formats,
                "FIRST_FORMAT",
                "CREATE TABLE facts (id, topic, observer, seq, born, body, crc);",
            )
            tidy(store)
        store.tidy_at_length(lambda: store.flush(0))
    assert on_disk(path) > 1_500_000


@pytest.mark.parametrize("statement", ["VACUUM", "PRAGMA incremental_vacuum", "COMMIT"])
def test_a_failure_while_giving_space_back_loses_nothing(path, statement):
    left = mostly_emptied(path, statement == "VACUUM")
    with DiskStore(path) as store:
        fail_once(store, statement, after=0)
        with pytest.raises(StoreFull):
            tidy(store)
        store.insert(fact(5000), 0)
        store.flush(0)
        tidy(store)
    with DiskStore(path) as store:
        assert store.fact_ids_after(0, 99) == [*left, (1201, fact(5000).id)]


def test_a_flush_writes_no_page_that_it_need_not(path):
    def pages_written(change):
        before = on_disk(path)
        change()
        store.flush(store.clock_ms + 1000)
        return (on_disk(path) - before) // 4096

    fill(path, 3)
    with DiskStore(path) as store:
        store.resume(store.clock_ms)
        store.set_note("long", "x" * 9000)
        store.flush(0)
        assert pages_written(lambda: store.set_note("long", "x" * 9000)) == 1
        assert pages_written(lambda: store.insert(fact(9), 0)) == 4
