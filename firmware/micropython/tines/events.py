"""What a node tells its application."""

from .values import Value


class DropReason(Value):
    """Why a frame was dropped."""


class VersionMismatch(DropReason):
    """The peer speaks another wire version, or is no tines node."""

    def __init__(self, version: int) -> None:
        self.version = version


class Malformed(DropReason):
    """The version was right and the rest was not."""


class IdentityChanged(DropReason):
    """The frame names a second sender within one contact, or this node itself."""


class NodeEvent(Value):
    """Something that `Node.drain_events` reports."""


class Stored(NodeEvent):
    """A new fact or new mail arrived and has been flushed. The mail may be for another node."""

    def __init__(self, id: bytes, peer: bytes) -> None:
        self.id, self.peer = id, peer


class Delivered(NodeEvent):
    """A peer stored something that this node sent it. It may be only a carrier, and may never read it."""

    def __init__(self, peer: bytes, id: bytes) -> None:
        self.peer, self.id = peer, id


class Refused(NodeEvent):
    """Something arrived that the store could not keep. It was not acked, so the sender still has it."""

    def __init__(self, id: bytes, error: Exception) -> None:
        self.id, self.error = id, error


class Expired(NodeEvent):
    """Mail expired in this node's inbox before it was `done`. A power cut may make it be reported again."""

    def __init__(self, id: bytes, sender: bytes) -> None:
        self.id, self.sender = id, sender


class FactLost(NodeEvent):
    """A fact of this node's made way for a newer record, and no peer is known to have it."""

    def __init__(self, id: bytes) -> None:
        self.id = id


class Dropped(NodeEvent):
    """A frame was dropped."""

    def __init__(self, reason: DropReason, addr: object) -> None:
        self.reason, self.addr = reason, addr
