"""Runs the `console` and `python` blocks of a page, in order, in one empty folder.

In a console block a line that starts with `$ ` is a command, and the lines after it are what it prints.
Blank lines and spacing do not count, `...` stands for anything, and a command with no lines after it need
only succeed. Ids, durations, sizes and long numbers may differ; an id once shown may be used later, whole or
in part. A command that ends in `&` runs until the page ends, or until `kill $! && wait $!` stops the latest
such. Blocks marked `sh` are not run.
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.service.harness import loopback_address, wait_for
from tines.client import Client

_BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_ID = r"\b[0-9a-f]{32}\b"
_VARIES = rf"({_ID}|\b(?:[\d.]+(?:ms|[smhd]))+\b|[\d.]+ [kMG]?B\b|(?<![\w.:,])\d{{3,}}\b)"
_READS_ONLY = re.compile(r"tines (--home \S+ )?(get|inbox|status|export|history|sent)\b")
_LEAVES_LOOPBACK = re.compile(r"--(interface|ble|serial)|--radio[ =]/|--(peer|listen)[ =](?!127\.0\.0\.1:)")


def run_page(page, folder, monkeypatch):
    """Returns how many blocks it ran."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TINES_HOME", str(folder / "home"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    # A host of its own, so that the page's fixed ports clash with nothing.
    text = page.read_text().replace("127.0.0.1", host := loopback_address().partition(":")[0])
    blocks, namespace = _BLOCK.findall(text), {"__name__": "__main__"}
    with ExitStack() as cleanup:
        shell = _Shell(monkeypatch, cleanup, host)
        for language, body in blocks:
            if language == "python":
                exec(compile(body, page.name, "exec"), namespace)
            else:
                for step in re.split(r"(?m)^\$ ", body)[1:]:
                    command, _, expected = step.partition("\n")
                    shell.run(re.sub(r"\s+# .*", "", command), _squeeze(expected))
        for client in (value for value in namespace.values() if isinstance(value, Client)):
            client.close()
    return len(blocks)


class _Shell:
    def __init__(self, monkeypatch, cleanup, host):
        self._monkeypatch, self._cleanup, self._host = monkeypatch, cleanup, host
        self._ids = {}
        self._latest = None

    def run(self, command, expected):
        on_page = command.replace(self._host, "127.0.0.1")
        assert not _LEAVES_LOOPBACK.search(on_page), f"mark this block `sh`: {on_page}"
        command = re.sub(r"\b[0-9a-f]{4,32}\b", self._real_id, command)
        if setting := re.fullmatch(r"export (\w+)=(\S+)", command):
            self._monkeypatch.setenv(*setting.groups())
        elif command.endswith("&"):
            self._start(command.removesuffix("&"))
        elif command == "kill $! && wait $!":
            self._latest.terminate()
            assert self._latest.wait(30) == 0
        elif _READS_ONLY.search(command):  # What another robot said may still be on its way.
            wait_for(lambda: self._check(command, expected), 20)
        else:
            outcome = self._check(command, expected)
            assert outcome, outcome

    def _start(self, command):
        line = (
            f"exec {command}" if command.startswith("tines run") else command
        )  # So that a signal reaches it.
        process = subprocess.Popen(["bash", "-c", line], start_new_session=True, stdin=subprocess.DEVNULL)

        def end():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

        self._cleanup.callback(end)
        self._latest = process
        if re.search(r"\brun\b", command):
            home = re.search(r"(?:--home |TINES_HOME=)(\S+)", command)
            wait_for(lambda: process.poll() is not None or Client(home and home[1]).running())
            assert process.poll() is None, command

    def _check(self, command, expected):
        result = subprocess.run(
            ["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=60
        )
        parts = re.split(_VARIES, expected)
        pattern = "".join(
            _VARIES if index % 2 else ".*".join(map(re.escape, part.split("...")))
            for index, part in enumerate(parts)
        )
        match = re.fullmatch(pattern or ".*", _squeeze(result.stdout), re.DOTALL)
        if not match or (result.returncode != 0) != ("Error:" in expected):
            return _Mismatch(f"$ {command}\n{result.stdout}")
        self._ids.update(pair for pair in zip(parts[1::2], match.groups(), strict=True) if len(pair[0]) == 32)
        return True

    def _real_id(self, word):
        return next(
            (real[: len(word[0])] for id, real in self._ids.items() if id.startswith(word[0])), word[0]
        )


class _Mismatch(str):
    def __bool__(self):
        return False


def _squeeze(text):
    return " ".join(text.split())
