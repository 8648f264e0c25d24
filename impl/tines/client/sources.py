"""Reading the file that is to be sent, in chunks that can be read again after a restart of the service."""

import io
import os
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from tines.client.files import PathOrFile, failed
from tines.client.pipeline import AT_ONCE
from tines.common.errors import TinesError
from tines.robot.protocol import CHUNK

_MOST_UNFLUSHED = 9 * 2**20  # What a kill of the service can cost an upload.


class Source:
    """A pipe, or any file object. It is read once, so its latest chunks are kept."""

    size: int | None = None

    def __init__(self, file: BinaryIO, label: str) -> None:
        self._file = file
        self._label = label
        self._kept: deque[bytes] = deque(maxlen=_MOST_UNFLUSHED // CHUNK + AT_ONCE + 1)
        self._end = 0

    def chunk_at(self, offset: int) -> bytes:
        """The bytes from there up to the next multiple of `CHUNK`, or to the end."""
        if offset == self._end and self.size is None:
            self._kept.append(chunk := self._read(CHUNK))
            self._end += len(chunk)
            if len(chunk) < CHUNK:
                self.size = self._end
            return chunk
        end = self._end
        for chunk in reversed(self._kept):
            end -= len(chunk)
            if end <= offset:
                return chunk[offset - end :]
        raise TinesError(
            "unavailable",
            f"the robot has dropped the start of {self._label}, which cannot be read again. "
            "It does so after 10 minutes without more. Write it to a file, and send that",
        )

    def _read(self, count: int) -> bytes:
        """Fewer only at the end."""
        parts = []
        try:
            while count and (part := self._file.read(count)) != b"":
                if not isinstance(part, bytes):
                    raise TypeError('a file to send must be blocking and binary: open it with "rb"')
                parts.append(part)
                count -= len(part)
        except OSError as error:
            raise failed(f"read {self._label}", error) from error
        return b"".join(parts)


class _RegularFile(Source):
    """From where it stands to its end. It must not change meanwhile."""

    size: int

    def __init__(self, file: BinaryIO, label: str) -> None:
        super().__init__(file, label)
        self._start = file.seek(0, os.SEEK_CUR)  # This also flushes what its owner has written.
        self._version = self._look()
        self.size = max(0, self._version[0] - self._start)

    def chunk_at(self, offset: int) -> bytes:
        self._file.seek(self._start + offset)
        count = min(CHUNK - offset % CHUNK, self.size - offset)
        chunk = self._read(count)
        if len(chunk) < count or self._look() != self._version:
            raise TinesError(
                "invalid",
                f"{self._label} changed while it was read, so it was not sent. "
                "Send it once it is finished, or send a copy",
            )
        return chunk

    def _look(self) -> tuple[int, int]:
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns


@contextmanager
def open_source(source: PathOrFile) -> Iterator[Source]:
    """A file object is left open."""
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "read"):
            raise TypeError(f"give a path or a binary file, not {type(source).__name__}: try io.BytesIO()")
        yield _source_of(source, "the input")
        return
    path = os.fsdecode(source)
    try:
        file = open(path, "rb")  # noqa: SIM115
    except IsADirectoryError:
        raise TinesError("invalid", f"{path} is a folder: pack it into one file, as with tar") from None
    except OSError as error:
        raise failed(f"read {path}", error) from error
    with file:
        yield _source_of(file, path)


def default_name(source: PathOrFile) -> str:
    """The last part of a path. The rest would tell the recipient of this robot's folders."""
    return os.path.basename(os.fsdecode(source)) if isinstance(source, str | os.PathLike) else ""


def _source_of(file: BinaryIO, label: str) -> Source:
    # A wrapper such as gzip's has the descriptor of other bytes. Files in /proc and /sys give a false size.
    if isinstance(getattr(file, "raw", file), io.FileIO):
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size > CHUNK:
            return _RegularFile(file, label)
    return Source(file, label)
