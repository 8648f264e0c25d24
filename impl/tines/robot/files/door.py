"""What the rest of the robot knows of files. Most robots never see one, and so never load the rest."""

from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

from tines.core.dock import Line
from tines.core.observation import NodeId, Observation, ObservationId
from tines.core.slip import Slip
from tines.core.store import StoreDamaged, StoreError, best_effort
from tines.robot.protocol import Message

if TYPE_CHECKING:
    from tines.robot.files.depot import Depot
    from tines.robot.parts import Parts

NOTES = "file/"
SALVAGED = NOTES + "salvaged"
"""It is set while some of the others may be missing."""


class Files:
    """It is the node's `Freight`."""

    def __init__(self, robot: "Parts") -> None:
        self._robot = robot
        self._disk = robot.machine.file_disk()
        self._depot: Depot | None = None

    @property
    def is_announced(self) -> bool:
        """A robot whose room was taken away still passes on what it holds."""
        return self._disk is not None and (self._robot.settings.max_file_disk > 0 or self._were_left)

    @property
    def depot(self) -> "Depot":
        """Raises `StoreError`."""
        if self._depot is None:
            from tines.robot.files.depot import Depot

            assert self._disk is not None, "this machine has no place for files"
            self._depot = Depot(self._robot, self._disk)
        return self._depot

    @property
    def in_use(self) -> "Depot | None":
        """The depot, unless it would be empty."""
        return self.depot if self._depot or self._were_left else None

    @property
    def due_at(self) -> int | None:
        """When `step` has work."""
        return self._depot.due_at if self._depot else None

    def wake(self) -> None:
        """The service has started. Raises `StoreError`."""
        if self._were_left or (self._disk and self._disk.names()):
            self.step()

    def step(self) -> None:
        """Raises `StoreError`."""
        self.depot.step()

    def stop(self) -> None:
        """Keep what has come, and free what has gone."""
        if self._depot:
            with best_effort():
                self._depot.settle()

    def close(self) -> None:
        if self._disk:
            self._disk.close()

    def describe(self, mail: ObservationId) -> Message:
        """What a message gains if it is a file."""
        return depot.views.describe(mail) if (depot := self.in_use) else {}

    def quota(self) -> Message:
        if depot := self.in_use:
            return depot.views.quota()
        return {"used": 0, "limit": self._robot.settings.max_file_disk, "spares": 0}

    def refused(self) -> list[Message]:
        """The offers for this robot that do not fit."""
        return depot.views.refused() if (depot := self.in_use) else []

    def has_whole(self, manifest: Observation) -> bool:
        return (depot := self.in_use) is not None and depot.has_whole(manifest)

    def is_whole_at(self, peer: NodeId | None, manifest: ObservationId) -> bool:
        """Whether it has said so in a contact that still lasts."""
        return self._depot is not None and self._depot.exchange.is_whole_at(peer, manifest)

    def note_slip(self, slip: Slip) -> None:
        if depot := self.in_use:
            depot.fates.note_slip(slip)

    # As the node's freight

    @property
    def has_any(self) -> bool:
        return self._depot is not None and bool(self._depot.shelf.parcels)

    @property
    def busy(self) -> Collection[Line]:
        return self._depot.exchange.busy if self._depot else ()

    def meet(self, line: Line) -> None:
        self.depot.exchange.meet(line)

    def part(self, line: Line) -> None:
        if self._depot:
            self._depot.exchange.part(line)

    def part_from_all(self) -> None:
        if self._depot:
            self._depot.exchange.part_from_all()

    def hear(self, line: Line, frame: bytes, held_ms: int) -> None:
        try:
            self.depot.exchange.hear(line, frame, held_ms)
        except StoreDamaged:
            raise
        except StoreError as error:
            self._robot.activity.warn("file", self._robot.machine.now(), str(error))

    def next_frame(self, line: Line) -> bytes | None:
        return self.depot.exchange.next_frame(line)

    def note_closed(self, mail: ObservationId) -> None:
        if depot := self.in_use:
            depot.fates.look_at(mail)

    @cached_property
    def _were_left(self) -> bool:
        """By an earlier run."""
        return self._disk is not None and bool(self._robot.store.note_keys_after(NOTES, "", 1))
