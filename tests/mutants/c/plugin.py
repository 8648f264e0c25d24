"""A pytest plugin. When a test links the core for the host, it gets a program from builds.py in its place.

With --core, that has a mutant in it. With --record, it counts lines, and notes the input of each run.
"""

import json
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.firmware.driver import Replayers
from tests.mutants.c.builds import Program
from tests.mutants.c.places import CORE
from tests.mutants.sandbox import ROOT

RECORDER = """#!/bin/bash
export GCOV_PREFIX=$(mktemp -d {current}/run-XXXXXX) GCOV_PREFIX_STRIP=99
printf '%s\\0' {name} "$PWD" "$@" >"$GCOV_PREFIX/call"
exec {program} "$@" < <(tee "$GCOV_PREFIX/input" 2>/dev/null)
"""


def pytest_addoption(parser):
    parser.addoption("--core", type=Path, help="a folder, with the mutated file if there is one")
    parser.addoption("--record", type=Path, help="a folder, which gets one for each test")


def pytest_configure(config):
    folder = config.getoption("--record")
    config.pluginmanager.register(Recorder(folder) if folder else Swapper(config.getoption("--core")))


class Swapper:
    def __init__(self, folder):
        self.folder, self._run, self.has_failed = folder, subprocess.run, False
        subprocess.run = self.run

    def run(self, command, **options):
        tool, *words = map(str, command)
        if "arm-none-eabi-" in " ".join([tool, *words]) or tool.startswith("qemu"):
            pytest.skip("not on the host")
        if tool not in ("gcc", "clang-14"):
            return self._run(command, **options)
        output = Path(words.pop(words.index("-o") + 1))
        files = [Path(word) for word in words if not word.startswith("-")]
        flags = [word for word in words if word.startswith("-") and word not in ("-o", "-c")]
        if any(not path.is_relative_to(ROOT) or path.is_relative_to(self.folder) for path in files):
            pytest.skip("it plants a bug of its own")
        if "-c" in words:
            return self._run(command, **options) if output.is_relative_to(ROOT) else pytest.skip("no program")
        output.unlink(missing_ok=True)
        self.supply(Program.of(tool, flags, [path for path in files if path.parent != CORE]), output)
        return subprocess.CompletedProcess(command, 0, "", "")

    def supply(self, program, output):
        shutil.copy(program.linked(self.folder), output)

    def pytest_runtest_logstart(self, nodeid):
        """If a crash or a loop ends pytest itself, this says in which test."""
        (self.folder / "running").write_text(nodeid)

    def pytest_runtest_logreport(self, report):
        self.has_failed |= report.failed
        if report.when == "teardown" and not self.has_failed:
            (self.folder / "running").unlink()


class Recorder(Swapper):
    """Writes `test.json` for each test that passes, beside what its programs noted and counted."""

    def __init__(self, folder):
        super().__init__(folder)
        self.programs, self.pools, self.count = {}, [], 0
        self.current = folder / "current"
        # A library that pytest itself loads writes its counts here.
        os.environ.update(GCOV_PREFIX=str(self.current), GCOV_PREFIX_STRIP="99")
        start = Replayers.__init__
        Replayers.__init__ = lambda pool, program: self.pools.append(pool) or start(pool, program)

    def supply(self, program, output):
        self.programs[program.name] = program
        counting = program.counting(self.folder)
        if "-shared" in program.flags:
            shutil.copy(counting, output)
        else:
            places = {"current": self.current, "name": program.name, "program": counting}
            output.write_text(RECORDER.format(**{k: shlex.quote(str(v)) for k, v in places.items()}))
            output.chmod(0o755)

    def pytest_runtest_logstart(self, nodeid):
        self.count += 1
        (self.folder / f"test-{self.count}").mkdir()
        self.current.unlink(missing_ok=True)
        self.current.symlink_to(f"test-{self.count}")
        self.began, self.outcomes = time.process_time(), set()

    def pytest_runtest_logreport(self, report):
        self.outcomes.add(report.outcome)
        if report.when != "teardown":
            return
        for pool in self.pools:  # so that no run belongs to two tests
            pool.close()
            pool.started.clear()
            pool.idle.clear()
        if self.outcomes == {"passed"}:
            about = {"test": report.nodeid, "cpu": time.process_time() - self.began}
            (self.current / "test.json").write_text(json.dumps(about))

    def pytest_sessionfinish(self):
        (self.folder / "programs.json").write_text(json.dumps(self.programs))
