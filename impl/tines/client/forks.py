"""What a client needs in a program that forks.

A child gets a copy of every lock and descriptor, but none of the other threads, so what those held stays
held for ever. So a fork waits for work that takes locks which are not ours to reset, the child closes its
copies of the connections, and each process has its own locks and connections from then on.
"""

# Its fork hook must be registered before ours, and so run after it. It takes a lock, for which the work
# that ours waits for might be waiting.
import logging  # noqa: F401
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar
from weakref import WeakSet

Value = TypeVar("Value")

# Both are re-entrant, because a signal handler may fork in a thread that holds them.
_turnstile = threading.RLock()
_at_work: "set[threading.RLock]" = set()
_sockets: WeakSet[socket.socket] = WeakSet()


class PerProcess(Generic[Value]):
    """A value that each process makes afresh."""

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make = make
        self._by_pid: dict[int, Value] = {}

    def get(self) -> Value:
        """This process's."""
        pid = os.getpid()
        return self._by_pid[pid] if pid in self._by_pid else self._by_pid.setdefault(pid, self._make())


@contextmanager
def held_off() -> Iterator[None]:
    """Make forks wait for the end of the block: for imports, the home's lock and SQLite. Do not nest it."""
    mine = threading.RLock()
    with mine:
        try:
            with _turnstile:
                _at_work.add(mine)
            yield
        finally:
            _at_work.discard(mine)


def close_in_children(sock: socket.socket) -> None:
    """Keep a socket from outliving this process in its children."""
    _sockets.add(sock)


def _wait_for_work() -> None:
    _turnstile.acquire()
    for work in list(_at_work):
        with work:
            pass


def _begin_child() -> None:
    global _turnstile
    _turnstile = threading.RLock()
    for sock in list(_sockets):
        sock.close()


if hasattr(os, "register_at_fork"):  # Elsewhere, `Home` says that tines needs Linux.
    os.register_at_fork(
        before=_wait_for_work, after_in_parent=lambda: _turnstile.release(), after_in_child=_begin_child
    )
