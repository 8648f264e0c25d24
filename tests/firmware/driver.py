"""The C core as a trace driver: the replayer, under ASan and UBSan, at the other end of a pipe."""

import subprocess

from tests.firmware.tools import ENVIRONMENT


class Replayers:
    """Lends out running replayers, because starting one for every node would take most of the time."""

    def __init__(self, program):
        self.program, self.started, self.idle = program, [], []

    def driver(self, sync=False):
        if not self.idle:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.started.append(subprocess.Popen([self.program], text=True, env=ENVIRONMENT, **pipes))
            self.idle.append(self.started[-1])
        return CoreDriver(self.idle.pop(), self.idle, sync)

    def close(self):
        for process in self.started:
            process.communicate()


class CoreDriver:
    def __init__(self, process, idle, sync):
        self.process, self.idle, self.sync = process, idle, sync

    def run(self, command):
        name, *words = command.split(" ")
        if name == "boot" and self.sync:
            self.run("sync")
        if name == "limit" and words[0] == "summary_ms":
            self.run(f"limit digest_ms {int(words[1]) * 5 // 2}")  # in proportion to the defaults
        print(command, file=self.process.stdin, flush=True)
        output = []
        while (text := self.process.stdout.readline()) != "\n":
            assert text, f"the replayer stopped at: {command[:100]}"
            output.append(text.rstrip("\n"))
        return output

    def close(self):
        if self.process.poll() is None:
            self.idle.append(self.process)
