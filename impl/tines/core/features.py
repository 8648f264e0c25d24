"""The optional features, and the notice that announces them. A 1.0 node sees only an ack that it ignores.

To add one, number it in `Feature`, call `Notices.want` once there is a use for it, and send its frames only
where `Negotiation.speaks` it.
"""

from enum import IntEnum
from typing import NamedTuple

from .observation import NodeId
from .wire import Ack

# Eleven bytes, so that no observation can be made to have such an id.
NOTICE_MARK = b"tines:feat\x01"
_BITS = 32


class Feature(IntEnum):
    """Each is its bit in a notice, up to 31. A number is never used again for something else."""

    SYNC = 0
    COMPANY = 1
    TIME = 2
    BOOKMARK = 3
    SPREAD = 4
    FILES = 5
    REPORTS = 6
    DOUBT = 7


class Notice(NamedTuple):
    features: frozenset[int]
    asks: bool
    """Whether its sender lacks the receiver's notice."""
    carries: bool = True
    """Whether its sender takes mail for others."""

    def to_ack(self, sender: NodeId) -> Ack:
        bits = sum(1 << feature for feature in self.features)
        return Ack(
            sender,
            (
                NOTICE_MARK
                + bytes((self.asks | (not self.carries) << 1,))
                + bits.to_bytes(_BITS // 8, "little"),
            ),
        )

    @classmethod
    def from_ack(cls, ack: Ack) -> "Notice | None":
        if len(ack.ids) != 1 or not ack.ids[0].startswith(NOTICE_MARK):
            return None
        flags, bits = (
            ack.ids[0][len(NOTICE_MARK)],
            int.from_bytes(ack.ids[0][len(NOTICE_MARK) + 1 :], "little"),
        )
        features = frozenset(bit for bit in range(bits.bit_length()) if bits >> bit & 1)
        return cls(features, bool(flags & 1), not flags & 2)
