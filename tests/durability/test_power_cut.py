"""Real services lose power as they begin a sync, which is when the most is at stake."""

import itertools
import random
import shutil
import signal
import time
from contextlib import suppress

import pytest

from tests.durability import planted
from tests.durability.disk import Disk
from tests.service.harness import TINES, Fleet, wait_for
from tines.client import Client, TinesError

pytestmark = pytest.mark.system


class Promises:
    """Works the mule, and notes all that it tells its application and its peer, the drone."""

    def __init__(self, drone, mule):
        self._drone, self._mule = drone, mule
        self._numbers = map(str, itertools.count())
        self.facts, self.sent, self.shown, self.closing, self.done, self.acked = (set() for _ in range(6))

    def work_until_it_dies(self, seconds):
        deadline = time.monotonic() + seconds
        with Client(self._mule.home, timeout=0.3, offline=False) as mule:
            while self._mule.process.poll() is None and time.monotonic() < deadline:
                with suppress(TinesError):
                    self._work(mule, next(self._numbers))

    def _work(self, mule, number):
        self.facts.add(mule.put(f"fact/{number}", number * 100))
        self.sent.add(mule.send("rover", "task", number))
        self._drone.client.send_many([("mule", "task", number), ("rover", "task", number)])
        inbox = mule.inbox()
        self.shown |= {mail.id for mail in inbox}
        for mail in inbox[:-1]:
            self.closing.add(mail.id)
            mule.done(mail)
            self.done.add(mail.id)
        time.sleep(0.02)

    def broken(self):
        """The kinds of promise that the mule's disk does not keep."""
        self.acked |= {m["id"] for m in self._drone.client.status()["mail"] if m["taken_by"] == "mule"}
        copy = self._mule.home.with_name("copy")  # Opening the store itself would write to the disk.
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self._mule.home, copy, ignore=shutil.ignore_patterns("*.sock"))
        with Client(copy) as client:
            facts = list(client.export())
            states = {mail["id"]: mail["state"] for mail in client.status()["mail"]}
        own = {(f.seq, f.id) for f in (*facts, *self._drone.client.export()) if f.observer == "mule"}
        kept = {
            "put": self.facts <= {fact.id for fact in facts},
            "send": self.sent <= states.keys(),
            "ack": self.acked <= states.keys(),
            "inbox": all(states.get(mail) == "inbox" for mail in self.shown - self.closing),
            "done": all(states.get(mail) == "closed" for mail in self.done),
            "seq": len(own) == len(dict(own)),
        }
        return {promise for promise, is_kept in kept.items() if not is_kept}


def test_power_cuts_break_no_promise(tmp_path):
    rng = random.Random(1)
    with Fleet(tmp_path, "drone", "mule", "rover") as fleet:
        drone, mule = fleet["drone"].start(), fleet["mule"]
        disk, promises = Disk(mule.home), Promises(drone, mule)
        # The low numbers fall in start-up and recovery.
        for turn, cut_at in enumerate([30, 1, 2, 25, 3, 4, 5, *range(31, 42)]):
            mule.start(drone, env=disk.env(cut_at), wait=False)
            promises.work_until_it_dies(60)
            assert mule.process.returncode == -signal.SIGKILL, mule.log()
            # A third are plain kills: the next run reads writes that were never synced, and may rely on them.
            if turn % 3:
                disk.cut_power(rng if turn % 3 == 2 else None)
            assert promises.broken() == set(), f"at sync {cut_at}"
        assert all((promises.facts, promises.sent, promises.acked, promises.done))
        epochs = {fact.seq >> 32 for fact in drone.client.export()}
        assert len(epochs) <= 4, "with a new epoch at every start, no seq could have repeated"


def test_the_checker_catches_unsynced_commits(tmp_path):
    command = planted.command("unsynced_commits", "unnoticed_rollback")
    with Fleet(tmp_path, "drone", "mule", "rover", command=command) as fleet:
        drone, mule = fleet["drone"].start(), fleet["mule"]
        mule.cli("put", "before", "the run")
        disk, promises = Disk(mule.home), Promises(drone, mule)
        mule.start(drone, env=disk.env())
        wait_for(
            lambda: (
                promises.work_until_it_dies(0.5)
                or (promises.done and promises.facts and len(drone.values()) > len(promises.facts))
            )
        )
        drone.client.send("mule", "task", "left in the inbox")
        wait_for(lambda: "left in the inbox" in mule.inbox())
        promises.shown |= {mail.id for mail in mule.client.inbox()}
        mule.kill()
        assert promises.broken() == set()
        disk.cut_power()
        mule.cli("put", "after", "the cut")
        assert promises.broken() == {"put", "send", "ack", "inbox", "done", "seq"}


def join_on(disk, robot, cut_at=0):
    robot.home = disk.root / "robots/home"
    return robot.cli("join", robot.invite, env=disk.env(cut_at), check=False).returncode


@pytest.fixture
def empty_disk(tmp_path):
    (tmp_path / "disk").mkdir()
    return Disk(tmp_path / "disk")


def test_join_can_be_cut_at_every_sync_and_once_it_returns_it_holds(tmp_path, empty_disk):
    with Fleet(tmp_path, "mule") as fleet:
        mule = fleet["mule"]
        # Each attempt starts from what the last one left.
        for cut_at in itertools.count(1):
            status = join_on(empty_disk, mule, cut_at)
            empty_disk.cut_power()
            if status != -signal.SIGKILL:
                break
        assert status == 0
        assert cut_at > 1
        mule.cli("put", "door", "open", env=empty_disk.env())
        empty_disk.cut_power()
        assert "open" in mule.cli("get", "door").stdout


@pytest.mark.parametrize(("command", "kept"), [(TINES, 2), (planted.command("unsynced_renames"), 0)])
def test_invites_outlast_a_cut_only_if_their_folders_are_synced(tmp_path, empty_disk, command, kept):
    with Fleet(tmp_path, "mule", command=command) as fleet:
        fleet["mule"].cli(
            "fleet", "new", empty_disk.root / "fleets/barn", "drone", "rover", env=empty_disk.env()
        )
    written = {path: path.read_bytes() for path in empty_disk.root.rglob("*.invite")}
    empty_disk.cut_power()
    assert sum(path.exists() and path.read_bytes() == data for path, data in written.items()) == kept
