"""Flows, among which room and airtime are shared, and the pieces of mail in them."""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from math import log2
from typing import NamedTuple

from ..observation import NodeId, ObservationId
from ..wire import WAIT_STEPS

# A flow gets a share in proportion to the fourth root of how soon its mail would arrive. So likelihood
# decides between single messages, and no flood, however likely, leaves the others nothing.
_FAIRNESS = 4
_LONGEST_WAIT = 22 * WAIT_STEPS  # Seven weeks. Knowing of no way is no worse than that.


class Kind(IntEnum):
    URGENT = 0
    SLIP = 1
    ORDINARY = 2


class Flow(NamedTuple):
    """Both ends go by their marks, which is all that a Tender says of them."""

    to: bytes
    by: bytes
    kind: Kind


class Role(Enum):
    """Why a piece of mail takes up room."""

    INBOX = auto()
    OWN = auto()
    CUSTODY = auto()
    SPARE = auto()
    """Released copies too. Only these can be made to go."""


@dataclass(frozen=True, slots=True, eq=False)
class Giver:
    """Stands for the contact in which something came."""

    peer: NodeId | None


@dataclass(slots=True, eq=False)
class Item:
    """One open message, or half of one, or a slip that does not rest."""

    id: ObservationId
    flow: Flow
    to: NodeId
    by: NodeId
    stream: bytes | None
    number: int
    role: Role | None
    """None for a slip, which takes no room from mail."""
    is_signed: bool
    was_sent: bool
    """Whether its body may have left this node."""
    serial: int = 0
    giver: Giver | None = None
    bidder: object = None
    """The contact in which custody of it was last offered."""

    @property
    def is_only_copy(self) -> bool:
        return not self.was_sent and self.giver is None and self.role in (Role.OWN, None)


def burden(count: int, wait: int, *, favour: int = 1) -> float:
    """How little a flow deserves its `count`th place. With `favour` it deserves so many times as many."""
    return _FAIRNESS * log2(count / favour) + min(wait, _LONGEST_WAIT) / WAIT_STEPS
