"""The record on disk: what 1.0 left, its size, and damage."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from tests.sent.scenes import HOUR, fleet_of, meet, told
from tines import StoreDamaged
from tines.core.consts import MAX_TOPIC
from tines.robot.sent.entry import Entry, Way
from tines.service.config import SENT_BYTES, Config
from tines.service.store import DiskStore
from tines.sim.sent_rows import SimulatedSentRows
from tines.stores.salvage import salvage
from tines.stores.sent_row import STAGES, SentRow

FORMAT_2 = Path(__file__).parents[1] / "stores" / "format-2.db"


def as_1_0_left_it(station, tokens):
    station.stop()
    with DiskStore(station.folder / "store.db") as store:
        store._db.write("DELETE FROM sent")
        store.set_note("ledger/adopted", None)
        for slot, note in enumerate(tokens.items()):
            store.set_note(f"sent/{slot:04}", note)
        store._db.commit()


def test_mail_that_1_0_sent_has_the_outcome_that_its_record_tells():
    with fleet_of("base", "mule", "rover", signed=False) as fleet:
        base, mule, _ = fleet
        mule.send("rover", "not", "the base's")
        arrived = base.send("mule", "a", "")
        meet(fleet, "base", "mule")
        given_up, done, unread = (
            base.send("rover", "b", ""),
            base.send("base", "c", ""),
            base.send("base", "d", ""),
        )
        waits, expires = base.send("rover", "e", "", 3 * HOUR), base.send("rover", "f", "", 1000)
        base.ask({"op": "done", "id": given_up}, {"op": "done", "id": done})
        as_1_0_left_it(base, {"1": arrived, "2": given_up, "3": done})
        fleet.run(2000)
        base.put("door", "open")
        assert {one["id"]: (one["outcome"], one["topic"]) for one in base.pages("sent")} == {
            arrived: ("delivered", None),
            given_up: ("pending", None),
            done: ("done", None),
            unread: ("delivered", "d"),
            waits: ("pending", "e"),
            expires: ("expired", "f"),
        }
        retry = {"to": "mule", "topic": "a", "value": "", "lifetime_ms": HOUR, "token": "1", "retry": True}
        assert base.call("send", **retry)["id"] == arrived
        base.start()
        meet(fleet, "base", "rover")
        assert told(base, waits) == "delivered" and not base.store.note_keys("sent")


def largest_row(serial, random):
    entry = Entry(
        random.randbytes(16), random.randbytes(16), bytes(MAX_TOPIC), Way.SEALED, 0, 0, 0, 0, b"s" * 8
    )
    times = random.getrandbits(62), random.getrandbits(62)
    return SentRow(serial + 2**32, entry.id, entry.place, entry.thread, 2, *times, entry.body())


def test_the_disk_budget_covers_the_largest_rows_and_1_0_s_quotas_still_fit(tmp_path):
    random = Random(0)
    with DiskStore(tmp_path / "store.db") as store:
        before = store._db.pragma("page_count")
        for serial in range(2000):
            store.sent_rows.add(largest_row(serial, random))
        used = (store._db.pragma("page_count") - before) * store._db.pragma("page_size")
    assert used < 2000 * SENT_BYTES * 0.7  # The rest is for pages that removals leave part empty.
    assert Config().worst_disk <= Config().max_disk


def test_a_damaged_row_is_not_believed_and_salvage_leaves_it_out(tmp_path):
    path = shutil.copy(FORMAT_2, tmp_path / "store.db")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE sent SET stage = 3")
    with DiskStore(path) as store, pytest.raises(StoreDamaged, match="sent message"):
        store.sent_rows.last()
    assert salvage(path, tmp_path / "new.db").unreadable == 1
    with DiskStore(tmp_path / "new.db") as store:
        assert store.sent_rows.count() == 0


def test_the_simulator_s_rows_answer_as_the_table_does(tmp_path):
    random, flushed = Random(1), {}

    def answers(rows):
        return (
            (rows.count(), rows.last(), list(rows.before(30)), rows.oldest(2, 40, 5), rows.last_change()),
            (rows.with_ids(bytes([7] * 16), bytes([7] * 16)), rows.with_ids(bytes([9] * 16), b"\xff" * 16)),
            (
                rows.at_places(bytes(31) + b"\5", bytes(31) + b"\x20"),
                rows.in_thread(1, 0),
                rows.last_in_thread(2),
            ),
            (rows.changed_after(2**40, 4), rows.soonest_due(2**60, 3)),
        )

    with DiskStore(tmp_path / "store.db") as store:
        simulated = SimulatedSentRows(flushed)
        for serial in range(1, 60):
            place = bytes(31) + bytes([serial]) if serial % 4 else None
            row = SentRow(
                serial, bytes([serial] * 16), place, serial % 3, 0, random.getrandbits(61), None, b""
            )
            later = row._replace(stage=random.randrange(STAGES), change=random.getrandbits(41))
            for rows in store.sent_rows, simulated:
                rows.add(row)
                if serial % 2:
                    rows.update(later)
                if serial % 5 == 0:
                    rows.remove(serial - 2)
        simulated.flush()
        assert answers(store.sent_rows) == answers(simulated) == answers(SimulatedSentRows(flushed))
