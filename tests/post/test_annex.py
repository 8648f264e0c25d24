"""What store format 2 keeps beside mail, on disk and simulated alike."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from tests.stores import test_robot_store
from tines import MailState, Observation, Signature, StoreDamaged
from tines.core.envelope import TOPIC
from tines.robot.post.letter import Letter
from tines.service.store import DiskStore
from tines.stores.salvage import salvage

A, B = b"a" * 16, b"b" * 16
ANNEX = Letter(b"goal", b"row 7").to_bytes()
FIRST, SECOND = (Observation.addressed(A, seq, TOPIC, b"sealed", B, 60_000).with_age(5) for seq in (1, 2))


stores = test_robot_store.reopen


def holding(store, state):
    for mail in FIRST, SECOND:
        store.insert(mail, 0, state)
    store.set_annex(FIRST.id, ANNEX)
    store.flush(0)
    return store


@pytest.mark.parametrize("state", [MailState.CARRIED, MailState.INBOX])
def test_only_the_inbox_reads_as_opened_and_the_annex_goes_with_the_body(stores, state):
    holding(stores(), state)
    store = stores()
    read, content = store.get(FIRST.id, 10), (b"goal", b"row 7")
    assert (read.id, read.age_ms) == (FIRST.id, 15)
    assert (read.topic, read.payload) == (content if state is MailState.INBOX else (TOPIC, b"sealed"))
    assert store.stored_mail(FIRST.id, 10) == FIRST.with_age(15)
    assert (store.annex(FIRST.id), store.annex(SECOND.id)) == (ANNEX, None)
    store.advance(FIRST.id, MailState.CLOSED)
    store.set_annex(FIRST.id, ANNEX)
    assert store.annex(FIRST.id) is store.stored_mail(FIRST.id, 10) is None


def test_rewriting_keeps_the_serial_the_age_and_the_annex(stores):
    store = holding(stores(), MailState.RELEASED)
    signed, before = replace(FIRST, sig=Signature(1, 1, bytes(64))), store.mail_record(FIRST.id, 0)
    store.advance(SECOND.id, MailState.CLOSED)
    for mail in signed.with_age(999), SECOND:
        store.rewrite_mail(mail, MailState.CARRIED)
    store.flush(0)
    store = stores()
    assert store.next_mail(0, 0) == replace(before, state=MailState.CARRIED)
    assert (store.get(FIRST.id, 0), store.annex(FIRST.id)) == (signed, ANNEX)
    assert store.mail_state(SECOND.id) is MailState.CLOSED


def test_refiled_mail_comes_last(stores):
    store = holding(stores(), MailState.INBOX)
    store.refile_mail(FIRST.id, -70, 0)
    store.flush(0)
    assert [(r.id, r.serial, r.born) for r in stores().mail_records(0)] == [
        (SECOND.id, 2, -5),
        (FIRST.id, 3, -70),
    ]


@pytest.mark.parametrize(("state", "kept"), [(MailState.CARRIED, 2), (MailState.INBOX, 1)])
def test_a_damaged_annex_is_noticed_and_salvage_keeps_what_can_still_be_delivered(tmp_path, state, kept):
    path = tmp_path / "store.db"
    holding(DiskStore(path), state).close()
    with closing(sqlite3.connect(path)) as db, db:
        (annex,) = db.execute("SELECT annex FROM mail WHERE serial = 1").fetchone()
        db.execute("UPDATE mail SET annex = ? WHERE serial = 1", (annex.replace(b"7", b"8"),))
    with DiskStore(path) as store, pytest.raises(StoreDamaged, match="annex"):
        store.annex(FIRST.id)
    found = salvage(path, tmp_path / "new.db")
    assert (found.mail, found.unreadable) == (kept, 2 - kept)
    with DiskStore(tmp_path / "new.db") as store:
        assert store.annex(FIRST.id) is None
