"""One end of a radio session: what it takes from the peer's Records, and from the peer's Broadcasts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from .radio_stream import (
    ID_ITEM,
    KEY_ITEM,
    Inlet,
    counts_in_broadcast,
    frame_of,
    read_key_item,
)
from .radio_wire import BROADCAST, Chunk, Key
from .wire import require

Event = tuple[object, ...]


@dataclass(eq=False)
class Session:
    """`proof` is the peer's introduction and link key, and None if the session is anonymous."""

    instance: int
    sending: Key
    receiving: Key
    listens: bool
    proof: tuple[bytes, bytes] | None
    peer: bytes | None
    chunks: list[bytes] = field(default_factory=list)
    inlet: Inlet = field(default_factory=lambda: Inlet(in_broadcast=False))
    broadcast_key: Key | None = None
    broadcast: Inlet = field(default_factory=lambda: Inlet(in_broadcast=True))

    def key_for(self, kind: int) -> Key | None:
        """The only key of the peer's that may open this kind of packet."""
        return self.broadcast_key if kind == BROADCAST else self.receiving

    def take(self, chunk: Chunk) -> Iterator[Event]:
        """A chunk from a Record. Raises `Malformed` if the session must end."""
        for body, held in self.inlet.take(chunk):
            if body[0] < KEY_ITEM:
                yield "frame", self.frame(body), held
            elif body[0] == ID_ITEM and len(body) == 17 and self.peer is None:
                self.peer = body[1:]
            elif body[0] == KEY_ITEM and self.listens:
                key, index = read_key_item(body)
                if self.broadcast_key is None:
                    self.broadcast.next = index
                self.broadcast_key = key

    def overhear(self, chunk: Chunk) -> Iterator[Event]:
        """The same from a Broadcast."""
        for body, held in self.broadcast.take(chunk):
            if body[0] < KEY_ITEM and counts_in_broadcast(self.frame(body)):
                yield "overheard", self.frame(body), held

    def frame(self, body: bytes) -> bytes:
        """A frame needs a sender."""
        require(self.peer is not None)
        return frame_of(body, self.peer or b"")
