"""The members that are microcontrollers, as far as a node has been told.

A board keeps little, may sleep by reset, and without keys may begin an epoch at each boot. So its facts form
longer runs than a robot's, and it is not sent what it would only throw away again.
"""

from typing import NamedTuple

from .observation import NodeId

_BOOTS_IN_A_RUN = 256


class Boards(NamedTuple):
    keyless: frozenset[NodeId] = frozenset()
    keyed: frozenset[NodeId] = frozenset()
    counting_boots: frozenset[NodeId] = frozenset()
    """Those without keys, and past members, which may have been such."""

    def run_of(self, observer: NodeId, seq: int) -> range:
        """The seqs that this one is in one run with. Within a run, the higher seq is the newer.

        A robot's run is its epoch. A board's is a block of epochs: one that was erased counts on from a
        random number, and would soon repeat its seqs if that were so close below its former count.
        """
        size = _BOOTS_IN_A_RUN << 32 if observer in self.counting_boots else 1 << 32
        return range(start := seq - seq % size, start + size)
