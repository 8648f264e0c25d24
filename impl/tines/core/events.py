"""What a node tells its application. Later releases may add kinds, so ignore those you do not know."""

from dataclasses import dataclass, field

from .observation import NodeId, ObservationId, Topic
from .store import StoreError
from .transport import Addr


@dataclass(frozen=True, slots=True)
class DropReason:
    """Why a frame was dropped."""


@dataclass(frozen=True, slots=True)
class VersionMismatch(DropReason):
    """The peer speaks another wire version, or is no tines node."""

    version: int
    """The frame's first byte."""


@dataclass(frozen=True, slots=True)
class Malformed(DropReason):
    """The version was right and the rest was not."""


@dataclass(frozen=True, slots=True)
class IdentityChanged(DropReason):
    """The frame names a second sender within one contact, or this node itself."""


@dataclass(frozen=True, slots=True)
class NodeEvent:
    """Something that `Node.drain_events` reports."""


@dataclass(frozen=True, slots=True)
class Stored(NodeEvent):
    """A new fact or new mail arrived and is durable. The mail may be for another node."""

    id: ObservationId
    """What arrived."""
    peer: NodeId
    """Who handed it over."""
    mail: bool = field(default=False, compare=False)
    """Whether it is mail."""


@dataclass(frozen=True, slots=True)
class Promoted(NodeEvent):
    """This node has taken custody of mail that it held as a spare."""

    id: ObservationId
    """The mail."""
    peer: NodeId
    """Who had custody."""


@dataclass(frozen=True, slots=True)
class Delivered(NodeEvent):
    """A peer stored something that this node sent it. It may be only a carrier, and may never read it."""

    peer: NodeId
    """Who took it."""
    id: ObservationId
    """What it took."""
    mail: bool = field(default=False, compare=False)
    """Whether it is mail."""


@dataclass(frozen=True, slots=True)
class Refused(NodeEvent):
    """Something arrived that the store could not keep. It was not acked, so the sender still has it."""

    id: ObservationId
    """What arrived."""
    error: StoreError = field(compare=False)
    """What the store said."""


@dataclass(frozen=True, slots=True)
class Expired(NodeEvent):
    """Mail expired in this node's inbox before it was `done`. A crash may make it be reported again."""

    id: ObservationId
    """The mail, which is now closed or gone."""
    sender: NodeId = field(compare=False)
    """Who wrote it."""
    topic: Topic = field(compare=False)
    """What it was about. Its value is not shown, as it is out of date."""


@dataclass(frozen=True, slots=True)
class Distrusted(NodeEvent):
    """A frame or an observation was turned down by the service's guard. It earned no ack."""

    cause: str
    """The guard's word for why."""
    addr: Addr
    """Where it came from."""


@dataclass(frozen=True, slots=True)
class Dropped(NodeEvent):
    """A frame was dropped. Reports are limited for each address by `Limits.drop_report_ms`."""

    reason: DropReason
    """Why."""
    addr: Addr
    """Where it came from. No sender is named, since the frame cannot be trusted."""
