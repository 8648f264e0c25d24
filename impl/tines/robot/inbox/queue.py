"""The order in which programs are handed the inbox: urgent mail first, and each kind by serial."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from tines.core.observation import ObservationId
from tines.core.store import MailRecord, MailState
from tines.robot.inbox.ledgers import Listing
from tines.robot.store import RobotStore


class Place(NamedTuple):
    """The serials of the last that a reader has had of each kind."""

    ordinary: int = 0
    urgent: int = 0

    @property
    def urgent_through(self) -> int:
        """A reader gets ordinary mail only once it has had all the urgent."""
        return max(self)


class Queue:
    """Mail that waits is left out. It gets a new serial when it is passed, and so is past every reader."""

    def __init__(self, store: RobotStore, waiting: Listing) -> None:
        self._store, self._waiting = store, waiting
        self.urgent = Listing(store, "urgent/")
        self._urgent: list[tuple[int, ObservationId]] | None = None
        # For the serial of each that waits: the last of those that wait in a row with it, to leap to.
        self._rows: dict[int, list[int]] = {}
        self._handed: set[ObservationId] = set()
        self._unwatched_through = store.last_serial

    def is_hidden(self, id: ObservationId) -> bool:
        return (name := id.hex()) in self._waiting and name not in self.urgent

    def add_urgent(self, id: ObservationId, now: int) -> None:
        self.urgent.add(id.hex())
        if self._urgent is not None and (record := self._store.mail_record(id, now)):
            self._urgent.append((record.serial, id))

    def drop(self, id: ObservationId, now: int) -> None:
        self._handed.discard(id)
        if id.hex() in self.urgent:
            self.urgent.discard(id.hex())
            if self._urgent and (record := self._store.mail_record(id, now)):
                at = bisect_left(self._urgent, (record.serial, id))
                if self._urgent[at : at + 1] == [(record.serial, id)]:
                    del self._urgent[at]

    def note_handed(self, id: ObservationId) -> None:
        self._handed.add(id)

    def was_handed(self, id: ObservationId) -> bool:
        return id in self._handed

    def may_have_been_handed(self, record: MailRecord) -> bool:
        """What was here before this object is in doubt, since nothing on disk says who has read it."""
        is_in_doubt = record.serial <= self._unwatched_through and not self.is_hidden(record.id)
        return is_in_doubt or self.was_handed(record.id)

    def is_behind(self, place: Place, record: MailRecord) -> bool:
        return record.serial < (place.urgent_through if record.id.hex() in self.urgent else place.ordinary)

    def after(self, place: Place, now: int) -> Iterator[tuple[MailRecord, Place]]:
        """Each comes with the place just past it."""
        for record in self._urgent_after(place.urgent_through, now):
            place = Place(place.ordinary, record.serial)
            yield record, place
        for record in self._shown_after(place.ordinary, now):
            if record.id.hex() not in self.urgent:
                yield record, Place(record.serial, place.urgent)

    def _urgent_after(self, serial: int, now: int) -> Iterator[MailRecord]:
        store = self._store
        if self._urgent is None:
            records = filter(None, (store.mail_record(bytes.fromhex(name), now) for name in self.urgent))
            self._urgent = sorted((r.serial, r.id) for r in records if r.state is MailState.INBOX)
        for at in range(bisect_right(self._urgent, serial, key=lambda one: one[0]), len(self._urgent)):
            if record := store.mail_record(self._urgent[at][1], now):
                yield record

    def _shown_after(self, serial: int, now: int) -> Iterator[MailRecord]:
        if len(self._rows) > 2 * len(self._waiting):
            self._rows = {}
        records, row = self._store.mail_records(now, serial, MailState.INBOX), None
        while record := next(records, None):
            if not self.is_hidden(record.id):
                row = None
                yield record
                continue
            known = self._rows.setdefault(record.serial, row or [record.serial])
            row = row or known
            row[0] = max(row[0], known[0], record.serial)
            if row[0] > record.serial:
                records = self._store.mail_records(now, row[0], MailState.INBOX)
