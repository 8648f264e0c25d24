"""Lets another thread hand items to a loop that sleeps on a descriptor."""

import socket
from collections import deque
from contextlib import suppress
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Handoff(Generic[Item]):
    """A queue whose descriptor is readable while it holds anything."""

    def __init__(self) -> None:
        self._items: deque[Item] = deque()
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)
        self._writer.setblocking(False)

    def __len__(self) -> int:
        return len(self._items)

    def fileno(self) -> int:
        """The descriptor to sleep on."""
        return self._reader.fileno()

    def put(self, item: Item) -> None:
        """Add an item, from any thread."""
        self._items.append(item)
        self._ring()

    def take(self) -> Item | None:
        """The oldest item, or None. Call it until None, which alone makes the descriptor quiet."""
        if not self._items:
            with suppress(BlockingIOError):
                self._reader.recv(4096)
            if not self._items:
                return None
            self._ring()  # What was just read may have announced these.
        return self._items.popleft()

    def close(self) -> None:
        """Release the descriptors."""
        self._reader.close()
        self._writer.close()

    def _ring(self) -> None:
        with suppress(OSError):  # Full, and so readable already; or closed, and nobody is waiting.
            self._writer.send(b"!")
