"""One real service, on a disk and with clocks that a power cut affects as it would a robot's."""

import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

from tests.durability.disk import Disk
from tests.service.clocked import Machine
from tines.client import Client

KILLS, CUTS = "kills", "power cuts"
LIFE_S = 0.2, 2.5
MOST_SYNCS = 40  # The first few are those of starting and recovery.
PATIENCE_S = 180


class Computer:
    """It has network time, so no power-off excuses mail that is shown late."""

    def __init__(self, robot, peers, rng):
        self.robot, self._peers, self._rng = robot, peers, rng
        self.counts, self.faults = Counter(), []
        # A client that opened the store itself would write to the disk behind the shim's back.
        robot.client = Client(robot.home, offline=False, timeout=PATIENCE_S)
        robot.configure(journal=True, max_journal="200 MB")
        self._disk = Disk(robot.home)
        self._clocks = Machine(robot.home.with_suffix(".clocks"))
        self._clocks.set(synchronised=True)

    def start(self, cut_at=0):
        self.robot.start(*self._peers, env=self._disk.env(cut_at) | self._clocks.env, wait=False)

    def live_and_crash(self, fate):
        """It dies as it begins a sync, or at a moment of its work."""
        self.start(cut_at=self._rng.choice([0, self._rng.randint(1, MOST_SYNCS)]))
        process = self.robot.process
        while process.poll() is None and not self.robot.client.running():
            time.sleep(0.05)
        with suppress(subprocess.TimeoutExpired):
            process.wait(self._rng.uniform(*LIFE_S))
        self.counts.update({fate: 1, f"{fate} at a sync": process.poll() is not None})
        self.robot.kill()
        if process.returncode != -signal.SIGKILL:
            self._note_own_end()
        if fate == CUTS:
            self._cut_power()

    def keep_running(self):
        if self.robot.process.poll() is not None:
            self._note_own_end()
            self.start()

    def _note_own_end(self):
        robot = self.robot
        self.faults.append(
            f"{robot.name} ended by itself, with {robot.process.returncode}: {robot.log()[-1000:]}"
        )

    def _cut_power(self):
        """Half of the cuts lose all that was not synced, and the others some of its sectors."""
        before = self._files()
        self._disk.cut_power(self._rng.choice([None, self._rng]))
        after = self._files()
        changed = [path for path in before if before[path] != after.get(path)]
        self.counts[f"{CUTS} that lost writes"] += bool(changed)
        self.counts[f"{CUTS} that lost blocks"] += any(path.parent.name == "files" for path in changed)
        self._clocks.reboot(off_s=0)

    def _files(self):
        return {path: path.read_bytes() for path in self.robot.home.rglob("*") if path.is_file()}
