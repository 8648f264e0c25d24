"""A simulated robot's record of what it has sent."""

from collections import defaultdict
from collections.abc import Iterator
from heapq import nsmallest
from itertools import islice
from operator import attrgetter

from ..stores.sent_row import STAGES, SentRow


class SimulatedSentRows:
    """It is the robot's `SentRows`. Only `flush` changes `flushed`."""

    def __init__(self, flushed: dict[int, SentRow]) -> None:
        self._flushed = flushed
        self._rows: dict[int, SentRow] = {}  # By serial.
        self._ids: dict[bytes, int] = {}
        self._places: dict[bytes, int] = {}
        self._threads: defaultdict[tuple[int, int], set[int]] = defaultdict(set)
        self._touched: set[int] = set()
        for serial in sorted(flushed):
            self.add(flushed[serial])

    def flush(self) -> None:
        for serial in self._touched:
            if row := self._rows.get(serial):
                self._flushed[serial] = row
            else:
                self._flushed.pop(serial, None)
        self._touched.clear()

    def add(self, row: SentRow) -> None:
        self._rows[row.serial], self._ids[row.id] = row, row.serial
        if row.place:
            self._places[row.place] = row.serial
        self._threads[row.thread, row.stage].add(row.serial)
        self._touched.add(row.serial)

    def update(self, row: SentRow) -> None:
        if old := self._rows.get(row.serial):
            self._threads[old.thread, old.stage].remove(old.serial)
            self.add(row)

    def remove(self, serial: int) -> None:
        row = self._rows.pop(serial)
        self._ids.pop(row.id, None)
        self._places.pop(row.place or b"", None)
        self._threads[row.thread, row.stage].remove(serial)
        self._touched.add(serial)

    def count(self) -> int:
        return len(self._rows)

    def before(self, serial: int) -> Iterator[SentRow]:
        return (row for row in reversed(self._rows.values()) if row.serial < serial)

    def last(self) -> SentRow | None:
        return next(reversed(self._rows.values()), None)

    def oldest(self, least_stage: int, through_serial: int, limit: int) -> list[int]:
        rows = (
            row for row in self._rows.values() if row.serial <= through_serial and row.stage >= least_stage
        )
        return [row.serial for row in islice(rows, limit)]

    def with_ids(self, low: bytes, high: bytes) -> list[SentRow]:
        ids = [low] if low == high else sorted(id for id in self._ids if low <= id <= high)
        return [self._rows[self._ids[id]] for id in ids[:2] if id in self._ids]

    def at_places(self, low: bytes, high: bytes) -> list[SentRow]:
        numbers = range(int.from_bytes(low[-8:], "big"), int.from_bytes(high[-8:], "big") + 1)
        places = (low[:-8] + number.to_bytes(8, "big") for number in numbers)
        return [self._rows[self._places[place]] for place in places if place in self._places]

    def in_thread(self, thread: int, stage: int) -> list[SentRow]:
        return [self._rows[serial] for serial in sorted(self._threads.get((thread, stage), ()))]

    def last_in_thread(self, thread: int) -> list[SentRow]:
        stages = (self._threads.get((thread, stage)) for stage in range(STAGES))
        return [self._rows[serial] for serial in sorted(map(max, filter(None, stages)))]

    def changed_after(self, change: int, limit: int) -> list[SentRow]:
        rows = (row for row in self._rows.values() if (row.change or 0) > change)
        return nsmallest(limit, rows, key=attrgetter("change"))

    def last_change(self) -> int:
        return max((row.change or 0 for row in self._rows.values()), default=0)

    def soonest_due(self, by: int, limit: int) -> list[SentRow]:
        return nsmallest(limit, (row for row in self._rows.values() if row.due <= by), key=attrgetter("due"))
