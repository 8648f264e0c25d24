"""Facts' serials: their numbers in the order in which they came. In SQLite a fact's serial is its rowid."""

from bisect import bisect_left
from collections.abc import Sequence

from .database import Database

SERIAL_KEY = "tines.fact_serial"

AgeSteps = Sequence[tuple[int, int]]
"""Pairs of a serial and an extra age, by serial. Each covers the facts since the pair before it."""


def extra_age(steps: AgeSteps, serial: int) -> int:
    at = bisect_left(steps, (serial,))
    return steps[at][1] if at < len(steps) else 0


class Serials:
    """A serial that has been flushed is never given again.

    The highest rowid shows how far they have got. Only once that row has been removed does it take a mark.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        mark = int.from_bytes(db.meta(SERIAL_KEY) or b"", "big")
        self.last = self.flushed = max(mark, self._highest_row())
        self._needs_mark = False

    def note_removal(self, serial: int) -> None:
        self._needs_mark |= serial == self.last

    def save(self) -> None:
        """Call it before each commit."""
        if self._needs_mark and self._highest_row() < self.last:
            self._db.set_meta(SERIAL_KEY, self.last.to_bytes(8, "big"))

    def commit(self) -> None:
        self.flushed, self._needs_mark = self.last, False

    def roll_back(self) -> None:
        self.last, self._needs_mark = self.flushed, False

    def _highest_row(self) -> int:
        return int(self._db.one("SELECT coalesce(max(rowid), 0) FROM facts")[0])
