"""Which of this robot's mail is known never to have left it, so that a cancel need not wait to be sure."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from tines.core.store import StoreDamaged, StoreError
from tines.robot.machine import Machine
from tines.robot.store import RobotStore

_NOTE = "unsent"


class Unsent:
    """What one run knew is handed to the next only by a clean stop, and only within one boot.

    The note is void after the next reservation, which comes before anything can be sent. After a reboot the
    disk may be a restored image, whose mail has left in a future that it knows nothing of.
    """

    def __init__(self, store: RobotStore, machine: Machine, *, may_be_a_copy: bool) -> None:
        self._store, self._machine = store, machine
        saved, self.after = store.note(_NOTE), store.last_serial
        """Its mail past this serial has never left."""
        if saved and not may_be_a_copy and list(saved[1:]) == self._circumstances():
            self.after = min(self.after, saved[0])

    def save(self, after: int | None) -> None:
        """Once nothing more will be sent."""
        if after is not None and after < self._store.last_serial:
            saved = [after, *self._circumstances()]
            if self._store.note(_NOTE) != saved:
                self._store.set_note(_NOTE, saved)

    def void(self, transaction: Callable[[], AbstractContextManager[None]]) -> None:
        """Mail is about to leave with no reservation before it. Raises `StoreError`."""
        if (saved := self._store.note(_NOTE)) and list(saved[1:]) == self._circumstances():
            try:
                with transaction():
                    self._store.set_note(_NOTE, None)
            except StoreDamaged:
                raise
            except StoreError:  # A full disk must not keep mail in. The next run takes the store for a copy.
                self._machine.renew_copy_stamp()

    def _circumstances(self) -> list[object]:
        return [self._machine.read_clocks().boot_id, self._store.note("seq")]
