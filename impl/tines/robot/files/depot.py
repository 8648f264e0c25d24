"""The parts of `files/` put together, and the order of their work."""

from tines.core.files.manifest import manifest_of
from tines.core.observation import Observation
from tines.core.store import StoreDamaged, StoreError
from tines.links.base import earliest
from tines.robot.files.admission import FileAdmission
from tines.robot.files.blob import Blob
from tines.robot.files.disk import FileDisk
from tines.robot.files.exchange import Exchange
from tines.robot.files.fates import Fates
from tines.robot.files.room import Room
from tines.robot.files.sending import Sending
from tines.robot.files.shared import Shared
from tines.robot.files.shelf import Shelf
from tines.robot.files.views import FileViews
from tines.robot.parts import Parts

_RELIEF_MS = 10_000
_RETRY_MS = 2000


class Depot:
    def __init__(self, robot: Parts, disk: FileDisk) -> None:
        self._now = robot.machine.now
        self.shelf = shelf = Shelf(robot, disk)
        self.fates = fates = Fates(robot, shelf)
        self._room = room = Room(robot, disk, shelf, fates)
        self.admission = FileAdmission(robot, shelf, fates, room)
        shared = Shared(robot, robot.members.me, shelf, fates, room, self.admission)
        self.exchange = Exchange(shared)
        self.sending = Sending(shared)
        self.views = FileViews(shared, self.exchange)
        shelf.on_change, fates.on_news = self._note_change, self.exchange.note_news
        self._not_before = self._relief_at = 0

    def has_whole(self, mail: Observation) -> bool:
        if parcel := self.shelf.parcels.get(mail.id):
            return parcel.is_whole
        return (manifest := manifest_of(mail)) is not None and self.sending.is_sending(manifest.file)

    @property
    def due_at(self) -> int | None:
        relief_at = self._relief_at if self.shelf.blobs else None
        at = earliest((self.shelf.save_at, self.fates.due_at, self.exchange.due_at, relief_at))
        return None if at is None else max(at, self._not_before)

    def step(self) -> None:
        """A bounded share of what is due. Raises `StoreError`, once all else has had its turn."""
        failure = None
        for task in self._relieve, self.shelf.save_if_due, self.fates.step, self.exchange.step:
            try:
                task()
            except StoreDamaged:
                raise
            except StoreError as error:
                self._not_before, failure = self._now() + _RETRY_MS, failure or error
        if failure:
            raise failure

    def settle(self) -> None:
        """All that needs no peer, as before the store is closed. Raises `StoreError`."""
        self.fates.step()
        while self.shelf.save_at is not None or self.fates.has_work:
            if self.shelf.save_at is not None:
                self.shelf.save()
            self.fates.step()

    def _relieve(self) -> None:
        if self.shelf.blobs and self._now() >= self._relief_at:
            self._relief_at = self._now() + _RELIEF_MS
            if self._room.relieve():
                self._relief_at = self._now()

    def _note_change(self, blob: Blob) -> None:
        self.exchange.note_change(blob)
        for parcel in self.shelf.parcels_of(blob) if blob.has_all else ():
            self.fates.look_at(parcel.id)
