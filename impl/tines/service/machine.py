"""Linux and a home folder, as a robot's machine."""

import logging
import os
import secrets
from contextlib import suppress

from tines.core.store import StoreError
from tines.robot.invite import Invite
from tines.robot.journal.file import JournalFile
from tines.robot.machine import Machine, Reading, Usage
from tines.service import clock
from tines.service.file_disk import FolderDisk
from tines.service.home import Home
from tines.service.setup import read_identity


class HomeMachine(Machine):
    """Its copy stamp is the change time of the home's lock file, which no copy can keep."""

    def __init__(self, home: Home, log: logging.Logger) -> None:
        self._home = home
        self.log = log

    def now(self) -> int:
        return clock.now()

    def read_clocks(self) -> Reading:
        return clock.read()

    def random_bits(self, count: int) -> int:
        return secrets.randbits(count)

    def file_disk(self) -> FolderDisk:
        return FolderDisk(self._home.files)

    def journal_file(self, most_bytes: int) -> JournalFile:
        from tines.service.journal_files import JournalFiles

        return JournalFiles(self._home.path, most_bytes)

    def copy_stamp(self) -> int:
        return self._home.lock.stat().st_ctime_ns

    def renew_copy_stamp(self) -> None:
        try:
            self._home.lock.touch(0o600)
            with self._home.lock.open("rb") as lock:
                os.fsync(lock.fileno())
        except OSError as error:
            raise StoreError(f"cannot write {self._home.lock}: {error.strerror}") from error

    def read_invite(self) -> Invite:
        return read_identity(self._home)

    def usage(self) -> Usage:
        used = 0
        for path in self._home.store_files():
            with suppress(OSError):
                used += path.stat().st_size
        free = None
        with suppress(OSError):
            if (disk := os.statvfs(self._home.path)).f_blocks:  # Some file systems do not say.
                free = disk.f_frsize * (disk.f_bavail if os.geteuid() else disk.f_bfree)
        return Usage(str(self._home.path), os.getpid(), used, free)
