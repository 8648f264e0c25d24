"""Sequence numbers that never repeat, even in a home that was restored or copied."""

import os
import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager

from tines.core.belief import epoch_of
from tines.core.store import StoreError
from tines.service.home import Home
from tines.service.store import RobotStore

_BLOCK = 1024


class Sequence:
    """Numbers are reserved on disk in blocks, before they are used.

    Each reservation touches the home's lock file and saves its change time, which no copy can keep. A store
    that holds another time than the file may have had a future elsewhere, so it begins a new epoch. That is
    always safe, but is not done at every start: only within an epoch is the order of facts beyond doubt.
    """

    def __init__(self, home: Home, store: RobotStore) -> None:
        self._home = home
        self._store = store
        self.reserved: int = store.note("seq")
        """The first number past those that may have been used."""
        if self.reserved is None or store.note("seq_stamp") != self._stamp():
            self.begin_epoch()

    def begin_epoch(self) -> None:
        """Go on with a run of numbers that no other store of this robot is likely to have used."""
        self.reserved = secrets.randbits(31) << 32

    def reserve(self, end: int, transaction: Callable[[], AbstractContextManager[None]]) -> None:
        """Put on disk that the numbers below `end` may be used."""
        if end > self.reserved:
            with transaction():
                self._touch_lock()
                self._store.set_note("seq_stamp", self._stamp())
                self._store.set_note("seq", end + _BLOCK)
            self.reserved = end + _BLOCK

    def _stamp(self) -> int:
        return self._home.lock.stat().st_ctime_ns

    def _touch_lock(self) -> None:
        try:
            self._home.lock.touch(0o600)
            with self._home.lock.open("rb") as lock:
                os.fsync(lock.fileno())
        except OSError as error:
            raise StoreError(f"cannot write {self._home.lock}: {error.strerror}") from error


def is_ahead(seq: int, next_seq: int) -> bool:
    """Whether `seq` is one that a robot about to use `next_seq` has yet to reach."""
    return seq >= next_seq and epoch_of(seq) == epoch_of(next_seq)
