"""Standard output and error for a process that must not wait for whoever reads them."""

import atexit
import io
import os
import select
import stat
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO

_MAX_LINES = 1000
_LAST_WORDS_S = 1.0


def never_waiting(stream: TextIO | None, report_dropped: Callable[[int], str]) -> TextIO:
    """A stream to use instead of `stream`. Where it has to drop lines, it writes `report_dropped(count)`."""
    if stream is None:  # The process was started with it closed.
        return open(os.devnull, "w")
    if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
        return stream  # A file has no reader to wait for, and so keeps every line through a kill.
    backlog = _Backlog(stream.fileno(), report_dropped)
    atexit.register(backlog.drain)
    return io.TextIOWrapper(backlog, stream.encoding, "backslashreplace", line_buffering=True)


class _Backlog(io.RawIOBase):
    """Lines wait here for a thread that writes them. Once it is full, it takes no more until it is empty.

    Making the descriptor non-blocking would need no thread, but would change it for every process that
    shares it, such as the shell.
    """

    def __init__(self, descriptor: int, report_dropped: Callable[[int], str]) -> None:
        self.name = self._descriptor = descriptor
        self._report_dropped = report_dropped
        self._lines: deque[bytes] = deque()
        """The first is being written."""
        self._dropped = 0
        self._changed = threading.Condition()
        threading.Thread(target=self._keep_writing, name="tines output", daemon=True).start()

    def fileno(self) -> int:
        return self._descriptor

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        with self._changed:
            for line in bytes(data).splitlines(keepends=True):
                if self._dropped or len(self._lines) >= _MAX_LINES:
                    self._dropped += 1
                else:
                    self._lines.append(line)
            self._changed.notify_all()
        return len(data)

    def drain(self) -> None:
        """Give the reader a moment to take what is left."""
        with self._changed:
            self._changed.wait_for(lambda: not self._lines, _LAST_WORDS_S)

    def _keep_writing(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._lines)
            self._write_whole(self._lines[0])
            with self._changed:
                self._lines.popleft()
                if self._dropped and not self._lines:
                    self._lines.append(self._report_dropped(self._dropped).encode() + b"\n")
                    self._dropped = 0
                self._changed.notify_all()

    def _write_whole(self, line: bytes) -> None:
        with suppress(OSError):  # The reader has gone.
            while line:
                try:
                    line = line[os.write(self._descriptor, line) :]
                except BlockingIOError:
                    select.select([], [self._descriptor], [])
