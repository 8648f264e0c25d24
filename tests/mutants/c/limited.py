"""Runs a program under a limit of CPU time. Wall time never ends it, so a busy machine kills no mutant."""

import math
import os
import resource
import select
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile

from tests.firmware.tools import ENVIRONMENT
from tests.mutants.sandbox import ROOT

MOST_OUTPUT = 1 << 28
QUICK = {
    "ASAN_OPTIONS": "detect_leaks=0:symbolize=0",
    "UBSAN_OPTIONS": "symbolize=0",
    "PYTHONDONTWRITEBYTECODE": "",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # which also takes away its limit of wall time
}


def cpu_used():
    return sum(os.times()[:4])


def _watch(process, seconds):
    """Until it ends. The kernel's limit counts only whole seconds, and is there for its children."""
    with open(os.pidfd_open(process.pid)) as ending:
        while not select.select([ending], [], [], 0.1)[0]:
            user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
            if int(user) + int(system) > seconds * os.sysconf("SC_CLK_TCK"):
                os.kill(process.pid, signal.SIGKILL)


def run(command, seconds, cwd=ROOT, stdin=os.devnull):
    """Returns its exit status, its output and its CPU time."""
    with open(stdin, "rb") as given, TemporaryFile() as output:
        pipes = {"stdin": given, "stdout": output, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(command, cwd=cwd, env=ENVIRONMENT | QUICK, **pipes)
        limits = {"CPU": math.ceil(seconds), "FSIZE": MOST_OUTPUT, "CORE": 0}
        for name, most in limits.items():
            resource.prlimit(process.pid, getattr(resource, f"RLIMIT_{name}"), (most, most))
        _watch(process, seconds)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        return process.returncode, output.read(), usage.ru_utime + usage.ru_stime


def pytest(seconds, *words):
    options = "-q", "-m", "system", "-p", "no:cacheprovider", "-p", "tests.mutants.c.plugin"
    return run([sys.executable, "-m", "pytest", *options, *map(str, words)], seconds)
