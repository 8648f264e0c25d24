"""One manifest that this robot holds beside its blocks. It may be stored as mail too."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tines.core.envelope import URGENT, Label
from tines.core.files.manifest import manifest_of
from tines.core.files.tree import FileId
from tines.core.observation import NodeId, Observation, ObservationId
from tines.robot.files.blob import Blob
from tines.robot.time.downtime import Missed
from tines.robot.time.drawers import Drawer


@dataclass(slots=True, eq=False)
class Parcel:
    mail: Observation
    """Its age means nothing."""
    label: Label
    blob: Blob
    born: int
    """On the store's clock."""
    reboots: int
    """How many the robot had been through when it came."""
    arrived: int = 0
    """The most blocks that its recipient is known to have had."""
    carried: int = 0
    """The same for any one carrier."""
    is_saved: bool = False
    settled_with: set[NodeId] = field(default_factory=set)
    """The carriers that last had it all. They are offered other files first."""
    drawer: Drawer = field(default_factory=Drawer)
    """Its time in carried folders, beyond what `born` counts."""

    @property
    def id(self) -> ObservationId:
        return self.mail.id

    @property
    def to(self) -> NodeId:
        assert self.mail.dest is not None
        return self.mail.dest.to

    @property
    def lifetime_ms(self) -> int:
        assert self.mail.dest is not None
        return self.mail.dest.lifetime_ms

    @property
    def ends_at(self) -> int:
        """When this robot's own count has used up its lifetime, on the store's clock."""
        return self.born + self.lifetime_ms + 1

    @property
    def is_urgent(self) -> bool:
        return bool(self.label.flags & URGENT)

    @property
    def is_whole(self) -> bool:
        return self.is_saved and self.blob.is_whole

    def to_note(self) -> object:
        encoded = b64encode(self.mail.to_bytes()).decode()
        return encoded, self.born, self.reboots, self.arrived, self.carried, self.drawer

    @classmethod
    def from_note(cls, note: Any, blobs: Mapping[FileId, Blob]) -> "Parcel | None":
        """None if a salvage has lost the note of its blocks."""
        encoded, born, reboots, arrived, carried, (missed, is_untimed) = note
        manifest = manifest_of(mail := Observation.from_bytes(b64decode(encoded)))
        if manifest is None or (blob := blobs.get(manifest.file)) is None:
            return None
        drawer = Drawer(Missed(*missed), is_untimed)
        return cls(mail, manifest.label, blob, born, reboots, arrived, carried, is_saved=True, drawer=drawer)
