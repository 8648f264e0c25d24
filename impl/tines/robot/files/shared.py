"""What all the lines of a robot have in common."""

from dataclasses import dataclass

from tines.core.observation import NodeId
from tines.core.store import StoreError
from tines.robot.files.admission import FileAdmission
from tines.robot.files.fates import Fates
from tines.robot.files.room import Room
from tines.robot.files.shelf import Shelf
from tines.robot.parts import Parts


@dataclass(frozen=True, slots=True)
class Shared:
    robot: Parts
    me: NodeId
    shelf: Shelf
    fates: Fates
    room: Room
    admission: FileAdmission

    def now(self) -> int:
        return self.robot.machine.now()

    def wait_for(self, mark: bytes) -> int:
        return self.robot.host.likelihood.waits.of(mark, self.now())

    def warn(self, error: StoreError) -> None:
        self.robot.activity.warn("file", self.now(), str(error))
