"""What the fleet has transmitted, and for what."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from typing import cast

from ..core import wire
from ..core.features import NOTICE_MARK
from ..core.observation import ObservationId

KINDS = ("mail", "facts", "receipts", "summaries", "spares", "tenders", "slips")
_KIND_OF_TAG = {
    frame.TAG: kind
    for kind, frames in {
        "facts": (wire.Pack,),
        "receipts": (wire.Holding, wire.Answer, wire.Arrived),
        "spares": (wire.Spare, wire.SpareFrag),
        "tenders": (wire.Lots, wire.Tender, wire.Choice, wire.Room),
        "summaries": (
            wire.Summary,
            wire.Digest,
            wire.Probe,
            wire.Offer,
            wire.Company,
            wire.Time,
            wire.Bookmark,
        ),
    }.items()
    for frame in frames
}


@dataclass(slots=True)
class Airtime:
    """Every core frame that was transmitted, whether or not it arrived."""

    frames: int = 0
    seconds: float = 0.0
    """Time spent transmitting, summed over the links."""
    by_kind: dict[str, int] = field(default_factory=lambda: dict.fromkeys(KINDS, 0))
    """Bytes."""
    by_node: Counter[int] = field(default_factory=Counter)
    """Bytes that each node sent."""

    @property
    def bytes(self) -> int:
        """Bytes in all."""
        return sum(self.by_kind.values())


class Meter:
    """It is told which ids are the workload's. What else a robot writes is a slip, if it has a recipient."""

    def __init__(self, mail: Container[ObservationId] = (), facts: Container[ObservationId] = ()) -> None:
        self.airtime = Airtime()
        self._mail, self._facts = mail, facts

    def count(self, node: int, frames: list[bytes], size: int, seconds: float) -> None:
        airtime = self.airtime
        airtime.frames += len(frames)
        airtime.seconds += seconds
        airtime.by_node[node] += size
        for frame in frames:
            airtime.by_kind[_KIND_OF_TAG.get(frame[1]) or self._kind_by_content(frame)] += len(frame)

    def _kind_by_content(self, data: bytes) -> str:
        if data[1] == wire.Ack.TAG:
            return "summaries" if NOTICE_MARK in data else "receipts"
        frame = wire.decode(data)
        if isinstance(frame, wire.Obs):
            id, is_fact = frame.observation.id, frame.observation.dest is None
        else:
            id = cast(wire.Frag, frame).id
            is_fact = id in self._facts
        return "facts" if is_fact else "mail" if id in self._mail else "slips"
