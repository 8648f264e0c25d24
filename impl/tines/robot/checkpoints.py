"""When to save what a restart should find: the time, and whatever else is kept in memory."""

from collections.abc import Callable, Sequence

from tines.robot.host import NodeHost

CHECKPOINT_MS = 30_000
_SOONEST_MS = 2000


class Checkpoints:
    """Regular, and sooner after a change, but never so often that they wear the disk."""

    def __init__(self, host: NodeHost, savers: Sequence[Callable[[], None]], now: int) -> None:
        self._host = host
        self._savers = savers
        self._last_at = now
        self.due_at = now

    def hasten(self) -> None:
        """Something has changed that is worth saving."""
        self.due_at = min(self.due_at, self._last_at + _SOONEST_MS)

    def save(self, now: int) -> None:
        """Raises `StoreError`, and then too the next is a regular one."""
        self._last_at, self.due_at = now, now + CHECKPOINT_MS
        with self._host.transaction():
            for save in self._savers:
                save()
