"""What a node needs from a radio."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TypeAlias

Addr: TypeAlias = Hashable
"""A transport's handle for a peer. It only routes: a frame says who sent it."""
FrameBuf: TypeAlias = bytes
"""One whole frame."""


@dataclass(frozen=True, slots=True)
class Contact:
    """A peer came into range. On a live address this starts a new contact."""

    addr: Addr
    """The peer's address."""


@dataclass(frozen=True, slots=True)
class Lost:
    """A peer went out of range."""

    addr: Addr
    """The peer's address."""


@dataclass(frozen=True, slots=True)
class Received:
    """One whole frame arrived."""

    addr: Addr
    """The peer's address."""
    frame: FrameBuf
    """Its bytes."""
    held_ms: int = 0
    """At least how long the sender's transport kept it, as for a resend. It is added to the ages within."""
    proven: bytes | None = field(default=None, compare=False)
    """The id of the node that the transport has proved to be its sender, if it proves that."""
    wired: bool = field(default=False, compare=False)
    """Whether it came over a wire that joins only these two."""
    overheard: bool = field(default=False, compare=False)
    """Whether it was said to all on a `Channel`. Any of them could have made it, so only its facts count."""


Event: TypeAlias = Contact | Lost | Received
"""What `Transport.poll` reports."""


class SendError(Exception):
    """The frame could not be sent. The node treats it as lost on the way."""


class Busy(SendError):
    """The link cannot take this frame yet. The node changes nothing and tries again."""


class Channel(ABC):
    """A medium on which one frame reaches several peers at once, as on a radio."""

    @property
    @abstractmethod
    def has_room(self) -> bool:
        """Whether to `send` now. The transport asks for a poll when this becomes true."""

    @abstractmethod
    def rank(self, path: "MeasuredPath | None") -> int:
        """Of the peer at the end of a path, or with None of this node. All agree on the order.

        The transport brings about contacts with the lowest first, so work that one node does for all is its.
        """

    @abstractmethod
    def send(self, frame: bytes) -> None:
        """Say it to every contact whose path has this channel. Each gets it once, unless it ends first."""


class MeasuredPath(ABC):
    """The way to one peer, where the transport measures it and makes good its losses.

    Each frame that `send` takes arrives once, unless the contact ends first. A peer that has gone is reported
    `Lost` with no help from the node. Both ends of a contact have such a path, or neither has.
    Times are on the node's clock.
    """

    @property
    @abstractmethod
    def has_room(self) -> bool:
        """Whether `send` would take a frame. The transport asks for a poll when this becomes true."""

    @property
    @abstractmethod
    def round_trip_ms(self) -> int:
        """How long a reply takes of late, with the time that it spends in queues."""

    @property
    @abstractmethod
    def window_bytes(self) -> int:
        """How much may be on its way at once."""

    @property
    @abstractmethod
    def unconfirmed_since(self) -> int | None:
        """When `send` took the oldest frame that is not yet known to have arrived; None if all have."""

    @property
    def routine_ms(self) -> int:
        """Where peers share scarce air, the time to leave between frames that can wait. Otherwise 0."""
        return 0

    @property
    def channel(self) -> Channel | None:
        """The channel that this peer listens to, if any. It stays the same for the whole contact."""
        return None


class Transport(ABC):
    """Moves datagrams, which it may lose, duplicate, delay or reorder.

    A frame must reach only the peer it was sent to: an ack names no addressee, so one that is
    overheard can lose mail. Report `Contact` again when a peer returns after a silence.

    A contact must not span a restart of either end: after a wipe, a frame from before can lose mail too.
    """

    @abstractmethod
    def poll(self) -> Event | None:
        """The next thing that happened, or None. Never blocks."""

    @abstractmethod
    def send(self, addr: Addr, frame: bytes) -> None:
        """Send one frame without blocking, or raise `Busy` or another `SendError`."""

    @abstractmethod
    def mtu(self) -> int:
        """The largest frame that `send` takes, in bytes. Below `MIN_MTU` the node sends nothing."""

    def mtu_for(self, addr: Addr) -> int:
        """The largest frame for one peer, where links differ."""
        return self.mtu()

    def measured_path(self, addr: Addr) -> MeasuredPath | None:
        """The path of the contact at `addr`. With None, the node resends and times out as `Limits` says."""
        return None
