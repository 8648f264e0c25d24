"""Whether a manifest that has come beside its blocks, from a peer or a stick, becomes a parcel."""

from typing import NamedTuple

from tines.core.contact.state import ContactState
from tines.core.files.manifest import manifest_of
from tines.core.files.wire import Standing
from tines.core.marks import mark_of
from tines.core.observation import Observation
from tines.core.post import Unreadable
from tines.robot.files.fates import Fates
from tines.robot.files.room import Claim, Room
from tines.robot.files.shelf import Shelf
from tines.robot.identity.signatures import BY_OBSERVER
from tines.robot.parts import Parts
from tines.robot.time.drawers import Drawer


class Admitted(NamedTuple):
    standing: Standing
    """`TAKING` if it is a parcel now, `LATER` for want of room, and otherwise `NO`."""
    distrust: str | None = None


class FileAdmission:
    def __init__(self, robot: Parts, shelf: Shelf, fates: Fates, room: Room) -> None:
        self._robot, self._shelf, self._fates, self._room = robot, shelf, fates, room

    def admit(self, mail: Observation, drawer: Drawer, contact: ContactState | None = None) -> Admitted:
        """It may flush, and raise `StoreError`. `contact` is sent any slip that covers it."""
        if mail.id in self._shelf.parcels:
            return Admitted(Standing.TAKING)
        robot, manifests, manifest = self._robot, self._fates.manifests, manifest_of(mail)
        if cause := manifests.objection(mail):
            return Admitted(Standing.NO, cause)
        if not (manifest and mail.dest and mail.sig and mail.sig.version == BY_OBSERVER):
            return Admitted(Standing.NO, "unreadable")
        to, me = mail.dest.to, robot.members.me
        is_wanted = to == me or (robot.settings.carry and not robot.members.keeps(to))
        if manifests.is_covered(mail, contact) or self._fates.is_over(mail.id):
            return Admitted(Standing.NO)
        if mail.older_by(drawer.missed.likely_ms).expired or not is_wanted:
            return Admitted(Standing.NO)
        try:
            if to == me:
                robot.sorter.open(mail)
        except Unreadable:
            return Admitted(Standing.NO, "unreadable")
        if not self._room.make(Claim(manifest.size, mark_of(to), mark_of(mail.observer), manifest.file)):
            return Admitted(Standing.LATER)
        self._fates.note_new(self._shelf.add(mail, manifest, drawer))
        return Admitted(Standing.TAKING)
