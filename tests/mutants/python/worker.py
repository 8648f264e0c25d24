"""Runs tests inside the sandbox. It imports the libraries once, and forks for each order that it reads.

The fork imports tines afresh, so it gets the mutant as any other process does, constants included.
"""

import gc
import importlib
import inspect
import json
import math
import mmap
import os
import resource
import shutil
import signal
import sys
import time
import zlib
from base64 import b64encode
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests.mutants.python.places import HITS
from tests.mutants.sandbox import SCRATCH

LIBRARIES = (
    *("asyncio", "click.testing", "hypothesis.stateful", "nacl.bindings", "nacl.signing", "pytest_timeout"),
    *("cryptography.hazmat.primitives.asymmetric.x25519", "cryptography.hazmat.primitives.ciphers.aead"),
    *("platformdirs", "serial", "sqlite3", "tqdm", "unittest.mock", "pdb"),
)
OPTIONS = "--disable-plugin-autoload -p pytest_timeout -p no:cacheprovider --assert=plain --tb=native -q"
REAL_TIME_EVENTS = {
    "subprocess.Popen",
    "os.fork",
    "socket.bind",
    "socket.connect",
    "_thread.start_new_thread",
}
MEMORY_BYTES = 3 << 30
COLLECTING_SECONDS = 10
STRAY_WAITS = 2  # As for a file that is not in memory.


def cpu_seconds():
    return sum(os.times()[:4])


def waits():
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def limit_cpu(seconds):
    """From now on. Each process that a test starts inherits the limit."""
    hard = resource.getrlimit(resource.RLIMIT_CPU)[1]
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(time.process_time() + seconds), hard))


class Order:
    """A pytest plugin. It collects each file when it comes to it, as most orders end at their first test."""

    def __init__(self, order, replies):
        self.order, self.replies = order, replies
        self.children = {}
        self.failure = self.is_skipped = self.is_real_time = None

    def say(self, **reply):
        print(json.dumps(reply), file=self.replies, flush=True)

    def pytest_collection(self, session):
        self.top = pytest.Dir.from_parent(session, path=Path("tests").absolute())
        return True

    def pytest_runtestloop(self):
        if "list" in self.order:
            for item in self.tests_in(self.order["list"]):
                source = inspect.getsource(item.function).encode()
                marks = [mark.name for mark in item.iter_markers()]
                self.say(test=item.nodeid, marks=marks, source=zlib.crc32(source))
        elif "map" in self.order:
            self.map(self.order["map"])
        else:
            for test, cpu, wall in self.order["run"]:
                self.say(test=test, outcome=self.run(test, cpu, wall), cause=self.failure)
                if self.failure:
                    break
        return True

    def pytest_runtest_makereport(self, call):
        if call.excinfo and call.excinfo.errisinstance(pytest.skip.Exception):
            self.is_skipped = True
        elif call.excinfo and not self.failure:
            self.failure = call.excinfo.exconly()[:200]

    def collect(self, node):
        if node not in self.children:
            node.ihook.pytest_collectstart(collector=node)
            report = node.ihook.pytest_make_collect_report(collector=node)
            if report.failed:
                self.failure = str(report.longrepr).strip()[-200:]
            self.children[node] = report.result
        return self.children[node]

    def tests_in(self, file, node=None):
        path = Path(file).absolute()
        for child in self.collect(node or self.top):
            if isinstance(child, pytest.Item):
                yield child
            elif path.is_relative_to(child.path):
                yield from self.tests_in(file, child)

    def find(self, test):
        limit_cpu(COLLECTING_SECONDS)
        return next((item for item in self.tests_in(test.partition("::")[0]) if item.nodeid == test), None)

    def run(self, test, cpu, wall):
        self.failure = self.is_skipped = None
        self.say(test=test, outcome="started")
        if item := self.find(test):
            limit_cpu(cpu)
            item.add_marker(pytest.mark.timeout(wall), append=False)
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        return "failed" if self.failure else "passed" if item and not self.is_skipped else "skipped"

    def map(self, tests):
        with open(HITS, "r+b") as file:
            hits = mmap.mmap(file.fileno(), 0)

        def take_hits():
            taken, hits[:] = hits[:], bytes(len(hits))
            return b64encode(zlib.compress(taken)).decode()

        sys.addaudithook(self.notice_real_time)
        self.find(tests[0][0])
        self.say(on_import=take_hits())
        for test, cpu, wall in tests:
            self.is_real_time, began, waits_before = False, cpu_seconds(), waits()
            outcome = self.run(test, cpu, wall)
            self.is_real_time |= waits() - waits_before > STRAY_WAITS
            cost = {"cpu": round(cpu_seconds() - began, 2), "is_real_time": self.is_real_time}
            self.say(test=test, outcome=outcome, cause=self.failure, hits=take_hits(), **cost)

    def notice_real_time(self, event, _):
        if event in REAL_TIME_EVENTS:
            self.is_real_time = True


def obey(order):
    os.setpgid(0, 0)
    replies = os.fdopen(os.dup(1), "w")
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    limit_cpu(COLLECTING_SECONDS)
    pytest.main(OPTIONS.split(), plugins=[Order(order, replies)])


def main():
    for library in LIBRARIES:
        importlib.import_module(library)
    patient = {"deadline": None, "suppress_health_check": list(HealthCheck)}
    settings.register_profile(
        "generated", phases=[Phase.explicit, Phase.generate], derandomize=True, **patient
    )
    settings.load_profile("generated")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    gc.freeze()
    gc.set_threshold(10_000)
    while line := sys.stdin.readline():
        if not (child := os.fork()):
            try:
                obey(json.loads(line))
            finally:
                os._exit(0)
        _, status, usage = os.wait4(child, 0)
        with suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        shutil.rmtree(SCRATCH, ignore_errors=True)
        SCRATCH.mkdir(exist_ok=True)
        ending = {"exit": os.waitstatus_to_exitcode(status), "cpu": usage.ru_utime + usage.ru_stime}
        print(f"\n{json.dumps(ending)}", flush=True)


if __name__ == "__main__":
    main()
