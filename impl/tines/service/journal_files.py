"""A home's journal: two files, of which the newer takes the older's place when it has half of the room."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tines.common.errors import TinesError
from tines.core.store import StoreError
from tines.robot.journal.lines import FILE, OLDER_FILE
from tines.service.files import write_private


class JournalFiles:
    """It is a robot's `JournalFile`. Nothing stays open, so the files may be moved away at any time."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._path, self._older, self._half = folder / FILE, folder / OLDER_FILE, most_bytes // 2

    def append(self, lines: Sequence[bytes], heading: bytes) -> None:
        with self._errors():
            while lines := self._append_some(lines, heading):
                self.sync()
                self._path.replace(self._older)

    def sync(self) -> None:
        with self._errors(), self._path.open("rb") as file:
            os.fdatasync(file.fileno())

    def end(self, size: int) -> bytes:
        with self._errors(), self._path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            return file.read()

    def _append_some(self, lines: Sequence[bytes], heading: bytes) -> Sequence[bytes]:
        """Returns those that the newer file has no room for."""
        descriptor = self._open()
        if descriptor is None:
            write_private(self._path, heading.decode())
            return self._append_some([line for line in lines if line != heading], heading)
        try:
            size = os.fstat(descriptor).st_size
            # A torn line must not take the next with it, and a file that was emptied needs its heading.
            text = bytearray(heading if size == 0 else b"\n" * (os.pread(descriptor, 1, size - 1) != b"\n"))
            taken = 0
            while taken < len(lines) and size + len(text) + len(lines[taken]) <= self._half:
                text += lines[taken]
                taken += 1
            while text and taken:
                del text[: os.write(descriptor, text)]
            return lines[taken:]
        finally:
            os.close(descriptor)

    def _open(self) -> int | None:
        try:
            return os.open(self._path, os.O_RDWR | os.O_APPEND)
        except FileNotFoundError:
            return None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"cannot write {self._path}: {error.strerror}") from error
        except TinesError as error:
            raise StoreError(str(error)) from error
