"""A home's folder of blocks."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tines.core.store import StoreError, StoreFull
from tines.robot.files.disk import FileDisk, Space
from tines.service.files import give_to_owner, sync_folder

_MOST_OPEN = 8
_WRITE_OUT_BYTES = 1 << 20


class FolderDisk(FileDisk):
    """The folder is made when it is first written to."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: dict[str, int] = {}  # The one that was used last is last.
        self._has_new_names = True
        self._unhurried_bytes = 0

    def names(self) -> list[str]:
        with self._explained("read"), suppress(FileNotFoundError):
            return [name for name in os.listdir(self._folder) if len(name) == 32 and name.isalnum()]
        return []

    def read(self, name: str, offset: int, length: int) -> bytes:
        with self._explained("read"), suppress(FileNotFoundError):
            return os.pread(self._descriptor(name), length, offset)
        return b""

    def write(self, name: str, offset: int, data: bytes) -> None:
        with self._explained("write"):
            try:
                descriptor = self._descriptor(name)
            except FileNotFoundError:
                descriptor = self._create(name)
            rest = memoryview(data)
            while rest:  # A disk that is filling up takes a part, and fails only at the next try.
                rest = rest[os.pwrite(descriptor, rest, offset + len(data) - len(rest)) :]
            self._unhurried_bytes += len(data)
            if self._unhurried_bytes >= _WRITE_OUT_BYTES:
                # Linux then starts writing it out, so that a sync holds up the service only briefly.
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
                self._unhurried_bytes = 0

    def sync(self, name: str) -> None:
        with self._explained("write"):
            os.fsync(self._descriptor(name))
            if self._has_new_names:
                sync_folder(self._folder)
                self._has_new_names = False

    def remove(self, name: str) -> None:
        with self._explained("write"):
            if (descriptor := self._open.pop(name, None)) is not None:
                os.close(descriptor)
            (self._folder / name).unlink(missing_ok=True)

    def space(self) -> Space:
        with self._explained("read"):
            stats = os.statvfs(self._folder if self._folder.is_dir() else self._folder.parent)
        return Space(stats.f_bavail * stats.f_frsize, stats.f_blocks * stats.f_frsize)

    def close(self) -> None:
        while self._open:
            os.close(self._open.popitem()[1])

    def _descriptor(self, name: str) -> int:
        if (descriptor := self._open.pop(name, None)) is None:
            descriptor = os.open(self._folder / name, os.O_RDWR | os.O_NOFOLLOW)
            if len(self._open) >= _MOST_OPEN:
                os.close(self._open.pop(next(iter(self._open))))
        self._open[name] = descriptor
        return descriptor

    def _create(self, name: str) -> int:
        if not self._folder.is_dir():
            self._folder.mkdir(mode=0o700)
            give_to_owner(self._folder, self._folder.parent)
            sync_folder(self._folder.parent)
        (self._folder / name).touch(0o600, exist_ok=False)
        self._has_new_names = True
        give_to_owner(descriptor := self._descriptor(name), self._folder)
        return descriptor

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kind = StoreFull if error.errno in (errno.ENOSPC, errno.EDQUOT) else StoreError
            raise kind(f"cannot {verb} {self._folder}: {error.strerror}") from error
