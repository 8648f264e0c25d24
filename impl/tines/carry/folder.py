"""The one directory that `carry` uses. It needs no more than FAT has: no rename, link, mode or time."""

import errno
import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from tines.common.errors import TinesError
from tines.core.backports import Self

NAME = "tines-carry"
_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


class NoRoom(Exception):
    """The stick is full, or its directory is."""


class Folder:
    """`NAME` within a folder that must be there. No link below that folder is followed.

    It holds the folder's lock until it is closed. Its methods raise `OSError`.
    """

    def __init__(self, path: str, timeout: float) -> None:
        self.path = path
        self._exits = ExitStack()
        if os.path.basename(os.path.abspath(path)).lower() == NAME:
            raise TinesError(
                "invalid", f"{path} is where tines keeps its files: give the folder that holds it"
            )
        try:
            self._outer = self._keep(os.open(path, _DIRECTORY))
        except (FileNotFoundError, NotADirectoryError) as error:
            advice = "mount the stick, or make the folder"
            raise TinesError("not_found", f"there is no folder {path}: {advice}") from error
        with self._exits as exits:
            self._lock(timeout)
            with os.scandir(self._outer) as entries:  # A copy may have changed its case.
                name = max((entry.name for entry in entries if entry.name.lower() == NAME), default=None)
            self._inner = None if name is None else self._enter(name)
            self._exits = exits.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    @property
    def is_writable(self) -> bool:
        return os.access(".", os.W_OK, dir_fd=self._outer if self._inner is None else self._inner)

    def free_bytes(self) -> int:
        space = os.fstatvfs(self._outer)
        return space.f_bavail * space.f_frsize if space.f_blocks else 2**62  # Some file systems do not say.

    def room_for(self, size: int) -> int:
        """What a file of this size takes."""
        cluster = os.fstatvfs(self._outer).f_frsize or 1
        return -(-size // cluster) * cluster

    def names(self) -> Iterator[str]:
        """Of all but directories."""
        if self._inner is not None:
            with os.scandir(self._inner) as entries:
                yield from (entry.name for entry in entries if not entry.is_dir(follow_symlinks=False))

    def read(self, name: str, most: int) -> bytes | None:
        """None unless it is an ordinary file of at most this size."""
        if not stat.S_ISREG(os.stat(name, dir_fd=self._inner, follow_symlinks=False).st_mode):
            return None
        with open(
            os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._inner), "rb"
        ) as file:
            size = os.fstat(file.fileno()).st_size
            return file.read(size) if size <= most else None

    def write(self, name: str, data: bytes) -> None:
        """A new file. If it raises `NoRoom`, it has left none."""
        try:
            if self._inner is None:
                os.mkdir(NAME, dir_fd=self._outer)
                self._inner = self._enter(NAME)
                _sync_directory(self._outer)
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(name, flags, 0o666, dir_fd=self._inner), "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            self.remove(name)
            raise NoRoom from error

    def remove(self, name: str) -> None:
        if self._inner is not None:
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=self._inner)

    def sync(self) -> None:
        """Make the names that have come and gone durable."""
        if self._inner is not None:
            _sync_directory(self._inner)

    def _keep(self, descriptor: int) -> int:
        self._exits.callback(os.close, descriptor)
        return descriptor

    def _enter(self, name: str) -> int:
        try:
            return self._keep(os.open(name, _DIRECTORY | os.O_NOFOLLOW, dir_fd=self._outer))
        except OSError as error:
            if error.errno not in (errno.ENOTDIR, errno.ELOOP):
                raise
            where = os.path.join(self.path, name)
            raise TinesError(
                "invalid", f"{where} is a link or a file, and not a folder: remove it"
            ) from error

    def _lock(self, timeout: float) -> None:
        """Two swaps at once would each take the other's new files for leftovers."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                fcntl.flock(self._outer, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    advice = "let it end, and try again"
                    raise TinesError("unavailable", f"another carry is using {self.path}: {advice}") from None
                time.sleep(0.05)
                continue
            except OSError:
                pass  # Not every file system has locks.
            return


def _sync_directory(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
