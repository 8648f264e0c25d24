"""A home that holds files must open in every later release. Never make it again; its keys are public."""

import io
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.files.barn import contents
from tines.client import Client
from tines.robot.invite import Invite
from tines.service import setup
from tines.service.home import Home

FIXTURE = Path(__file__).parent / "format-2"
WHOLE, SENT = contents(2000, 1), contents(3000, 3)


def only_file(client):
    (mail,) = client.inbox()
    client.save(mail, saved := io.BytesIO())
    return mail.file.name, saved.getvalue()


@pytest.mark.slow
def test_a_file_in_the_inbox_a_part_and_a_sent_file_are_all_there(tmp_path):
    shutil.copytree(FIXTURE / "home", tmp_path / "base")
    setup.join(Home(tmp_path / "rover"), Invite.from_text((FIXTURE / "rover.invite").read_bytes(), "fixture"))
    (stick := tmp_path / "stick").mkdir()
    with Client(tmp_path / "base") as base, Client(tmp_path / "rover") as rover:
        assert only_file(base) == ("whole.bin", WHOLE)
        assert [(one.file.name, one.received) for one in base.incoming()] == [("part.bin", 12_750)]
        base.carry(stick)
        rover.carry(stick)
        assert only_file(rover) == ("sent.bin", SENT)


@pytest.mark.parametrize("lost", ["file/parcel/", "file/blob/", "file/"])
def test_a_salvage_that_loses_the_notes_of_a_file_in_the_inbox_keeps_the_file(tmp_path, lost):
    home = Home(shutil.copytree(FIXTURE / "home", tmp_path / "base"))
    with closing(sqlite3.connect(home.store)) as store, store:
        assert store.execute("UPDATE meta SET value = x'00' WHERE key LIKE ?", (f"%{lost}%",)).rowcount
    setup.salvage(home)
    with Client(home.path) as base:
        assert only_file(base) == ("whole.bin", WHOLE)
    assert len(list(home.files.iterdir())) == 2  # The part has gone, and the sent file has not.
