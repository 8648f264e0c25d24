"""What the fleet has transmitted, and for what."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

from ..core import wire
from ..core.features import NOTICE_MARK
from ..core.observation import ObservationId

KINDS = ("mail", "facts", "receipts", "summaries")
_KIND_OF_TAG = {
    frame.TAG: kind
    for kind, frames in {
        "facts": (wire.Pack,),
        "receipts": (wire.Holding, wire.Answer),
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
    """`is_mail` is None where there are no facts to tell it from."""

    def __init__(self, is_mail: Callable[[ObservationId], bool] | None) -> None:
        self.airtime = Airtime()
        self._is_mail = is_mail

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
        if self._is_mail is None:
            return "mail"
        frame = wire.decode(data)
        id = frame.observation.id if isinstance(frame, wire.Obs) else cast(wire.Frag, frame).id
        return "mail" if self._is_mail(id) else "facts"
