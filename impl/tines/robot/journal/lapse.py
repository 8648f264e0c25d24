"""A robot whose journal is off leaves word of that, so that a later one does not pass for unbroken."""

from tines.robot.store import RobotStore

HEAD = "journal/head"
"""The note of the last line that the store has flushed: its run, its number, and whether it has lapsed."""


class Lapse:
    """As one of the store's `caches`, it puts that in whichever flush is the first to succeed."""

    def __init__(self, store: RobotStore, head: list[object]) -> None:
        self._store, self._lapsed = store, [*head[:2], True]

    def write_back(self) -> None:
        self._store.set_note(HEAD, self._lapsed)

    def forget(self) -> None:
        pass


def note_lapse(store: RobotStore) -> None:
    """For a robot that keeps no journal. It does nothing unless the store had one until now."""
    if (head := store.note(HEAD)) and not head[2]:
        store.caches.append(Lapse(store, head))
