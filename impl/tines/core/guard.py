"""What a node asks of whoever holds the keys. A node that is handed no guard signs and checks nothing."""

from enum import Enum, auto
from typing import NamedTuple, Protocol

from .observation import NodeId, Observation


class Standing(Enum):
    """How far the sender that a frame names is believed."""

    BELIEVED = auto()
    OWN_BOARD = auto()
    """It is believed, and what it writes is vouched for here."""
    CARRIER = auto()
    """It may be another, so its ack never counts as the recipient's."""
    IMPOSTOR = auto()


class Source(NamedTuple):
    """The peer that brought something."""

    peer: NodeId
    standing: Standing
    is_proven: bool = False
    """Whether the transport has proved who it is."""


class Guard(Protocol):
    def sign(self, obs: Observation) -> Observation:
        """What this node has written, as it is to be stored."""

    def standing(self, peer: NodeId, *, is_wired: bool) -> Standing:
        """For a frame whose sender the transport has not proved."""

    def check(self, obs: Observation, encoding: bytes | None, source: Source) -> Observation | str:
        """What has come, as it is to be stored; or the cause for which it must not be.

        What it must remember goes with the next flush, so it may raise `StoreError`.
        """
