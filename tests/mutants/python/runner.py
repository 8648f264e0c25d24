"""Gives orders to a worker in a sandbox."""

import json
import os
import signal
import sys
from subprocess import PIPE
from typing import NamedTuple

from tests.mutants import sandbox


class Failure(NamedTuple):
    test: str
    cause: str


class Runner:
    def __init__(self, copy):
        self.copy = copy
        self.cpu = 0.0
        env = {"PYTHONPATH": f"{copy}/impl{os.pathsep}{copy}/reference", "PYTHONHASHSEED": "0"}
        command = [sys.executable, "-m", "tests.mutants.python.worker"]
        self.worker = sandbox.start(command, copy, env, stdin=PIPE, stdout=PIPE, text=True)

    def close(self):
        self.worker.kill()
        self.worker.communicate()

    def ask(self, **order):
        """The worker's replies, and its fork's exit code."""
        print(json.dumps(order), file=self.worker.stdin, flush=True)
        replies = []
        for line in filter(str.strip, self.worker.stdout):
            reply = json.loads(line)
            if "exit" in reply:
                self.cpu += reply["cpu"]
                return replies, reply["exit"]
            replies.append(reply)
        raise RuntimeError("The sandbox has ended. It needs `unshare`, `ip` and user namespaces.")

    def run(self, tests):
        """Run these (test, CPU limit, wall limit) until one fails. Returns how many ran, and the Failure."""
        replies, code = self.ask(run=tests)
        if not replies:
            return 1, Failure(tests[0][0], "tines cannot be imported")
        count, last = sum(reply["outcome"] == "started" for reply in replies), replies[-1]
        if last["outcome"] == "started":
            return count, Failure(
                last["test"], "out of CPU time" if code == -signal.SIGXCPU else f"exit {code}"
            )
        return count, Failure(last["test"], last["cause"]) if last["outcome"] == "failed" else None
