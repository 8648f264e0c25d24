"""A kill in the middle of a commit leaves it readable but not durable. The next to read it may act on it."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.durability.disk import Disk
from tests.service.harness import Fleet, wait_for
from tines.client import Client, TinesError
from tines.stores.sqlite import SqliteStore

pytestmark = pytest.mark.system

PUBLISH = """
import sys, tines, tines.stores.sqlite as sqlite
store = sqlite.SqliteStore(sys.argv[1])
for number in range(100):
    store.insert(tines.Observation.broadcast(b"o" * 16, number, b"topic", b"value"), 0)
    store.flush(0)
"""
COUNT = """
import os, sys, tines.stores.sqlite as sqlite
store = sqlite.SqliteStore(sys.argv[1])
os._exit(store.counts().facts)
"""


@pytest.mark.parametrize("is_linked", [False, True])
def test_what_a_store_shows_once_it_is_open_outlasts_a_power_cut(tmp_path, is_linked):
    (folder := tmp_path / "disk").mkdir()
    SqliteStore(path := folder / "store.db").close()
    disk = Disk(folder)
    if is_linked:
        (tmp_path / "link").symlink_to(path)
        path = tmp_path / "link"

    def run(program, cut_at=0):
        return subprocess.run([sys.executable, "-c", program, path], env=os.environ | disk.env(cut_at))

    assert run(PUBLISH, cut_at=6).returncode == -signal.SIGKILL
    seen = run(COUNT).returncode
    disk.cut_power()
    with SqliteStore(path) as store:
        assert store.counts().facts == seen > 1


@pytest.mark.parametrize("cut_at", [1, 2])
def test_the_journal_has_no_step_that_a_cut_can_take_from_the_store(tmp_path, cut_at):
    with Fleet(tmp_path, "drone", "rover") as fleet:
        drone = fleet["drone"]
        drone.configure(journal=True)
        disk, journal = Disk(drone.home), drone.home / "journal.jsonl"
        drone.start(env=disk.env(cut_at=20), wait=False)
        with Client(drone.home, timeout=0.3, offline=False) as client:
            while drone.process.poll() is None:
                with suppress(TinesError):
                    client.send("rover", "task", "go")
        drone.start(env=disk.env(cut_at), wait=False)
        wait_for(lambda: drone.process.poll() is not None)
        written = journal.read_bytes().count(b'"step":"wrote"')
        disk.cut_power()
        assert len(list(drone.client.sent())) >= written > 0
