"""The file of `tines watch --all --log`. Its last line is its cursor, so no crash can part the two."""

import fcntl
import json
import os
from contextlib import suppress
from pathlib import Path

from tines.client import Fact, TinesError

_LINE_START = b'{"topic'
_CHUNK_BYTES = 65_536  # Far more than two of the longest lines.


class FactLog:
    """Opening it removes a last line that a crash cut short. Nothing else in the file is ever changed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if path.exists() and not path.is_file():
            raise TinesError("invalid", f"{path} is not a plain file: for a pipe, use --json and --after")
        self._file = path.open("a+b")
        try:
            self._lock()
            self.cursor = self._recover()
            """That of the last line when it was opened, or None if it had none."""
        except BaseException:
            self._file.close()
            raise

    def append(self, fact: Fact) -> None:
        """Add a line. If a power cut takes it, it takes its cursor too, and the fact comes again."""
        self._file.write(json.dumps(fact.to_json()).encode() + b"\n")
        self._file.flush()

    def close(self) -> None:
        """Let another logger have it."""
        self._file.close()

    def _lock(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TinesError(
                "running", f"another `tines watch` is writing {self._path}: end it first"
            ) from None

    def _recover(self) -> str | None:
        start, tail = self._tail()
        whole, newline, rest = tail.rpartition(b"\n")
        is_torn = _is_unfinished_line(rest)
        kept = whole + newline if is_torn else tail
        cursor = None
        if start or kept.strip():
            line = _parse(kept.rstrip().rpartition(b"\n")[2])
            if not isinstance(line, dict) or not isinstance(cursor := line.get("cursor"), str):
                raise TinesError(
                    "invalid",
                    f'the last line of {self._path} is not a fact with a "cursor", as `tines watch --all` '
                    "writes them: remove that line, or give another file",
                )
        self._file.truncate(start + len(kept))
        if not is_torn:
            self._file.write(b"\n")
        return cursor

    def _tail(self) -> tuple[int, bytes]:
        """The file's last bytes and where they start, without the zeros that a power cut can leave."""
        end = self._file.seek(0, os.SEEK_END)
        while True:
            start = self._file.seek(max(0, end - _CHUNK_BYTES))
            tail = self._file.read(end - start)
            if not tail.endswith(b"\0"):
                return start, tail
            end = start + len(tail.rstrip(b"\0"))


def _is_unfinished_line(text: bytes) -> bool:
    """Whether `append` could have begun it. One that holds a whole object is somebody's data."""
    with suppress(ValueError, RecursionError):
        json.JSONDecoder().raw_decode(text.decode(errors="replace"))
        return False
    return _LINE_START.startswith(text[: len(_LINE_START)])


def _parse(line: bytes) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    return None
