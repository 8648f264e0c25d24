"""Flows, among which room and airtime are shared."""

from enum import Enum, IntEnum, auto
from math import log2
from typing import NamedTuple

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


def burden(count: int, wait: int, *, favour: int = 1) -> float:
    """How little a flow deserves its `count`th place. With `favour` it deserves so many times as many."""
    return _FAIRNESS * log2(count / favour) + min(wait, _LONGEST_WAIT) / WAIT_STEPS
