"""`tines`, in a process whose clocks follow a file. The machine's own are never touched."""

import json
import os
import sys
import time
from pathlib import Path

COMMAND = [sys.executable, __file__]


class Machine:
    """The test's end of that file."""

    def __init__(self, path):
        self.path = path
        self.env = {"TEST_CLOCK": str(path)}
        self.state = {"boot": 0, "boot_s": 0, "wall_s": 0, "synchronised": False}
        self.set()

    def set(self, **changes):
        self.state |= changes
        draft = self.path.with_suffix(".new")
        draft.write_text(json.dumps(self.state))
        draft.replace(self.path)

    def wait(self, seconds):
        """Let time pass at a stroke, as a suspend does."""
        self.set(boot_s=self.state["boot_s"] + seconds, wall_s=self.state["wall_s"] + seconds)

    def reboot(self, off_s, **changes):
        just_booted = -int(time.clock_gettime(time.CLOCK_BOOTTIME))
        self.set(boot=self.state["boot"] + 1, boot_s=just_booted, wall_s=self.state["wall_s"] + off_s)
        self.set(**changes)


def main():
    def state():
        return json.loads(Path(os.environ["TEST_CLOCK"]).read_text())

    real = time.clock_gettime_ns
    offsets = {time.CLOCK_BOOTTIME: "boot_s", time.CLOCK_REALTIME: "wall_s"}
    time.clock_gettime_ns = lambda which: real(which) + state().get(offsets.get(which), 0) * 10**9
    time.time_ns = lambda: time.clock_gettime_ns(time.CLOCK_REALTIME)
    time.time = lambda: time.time_ns() / 1e9

    from tines import cli
    from tines.service import clock

    clock.boot_id = lambda: str(state()["boot"])
    clock.synchronised = lambda: state()["synchronised"]
    cli.main(prog_name="tines")


if __name__ == "__main__":
    main()
