"""What a search or a sweep asks, and how much fits in one frame."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress

from ...consts import MAX_FRAME
from ...observation import ObservationId
from ...spans import Span
from ...transport import MeasuredPath
from ...wire import HEADER, MAX_OFFER, MAX_SPANS, PRINTS, SHORT_ID

FIRST_BATCH = 16
_PIPELINE = 4
# The token, and the length of a list.
_REQUEST_OVERHEAD = HEADER + 5 + 2
_SPAN_BYTES = 1 + 9 + PRINTS


def ids_per_offer(mtu: int) -> int:
    return min(MAX_OFFER, (mtu - _REQUEST_OVERHEAD) // SHORT_ID)


def spans_per_probe(mtu: int) -> int:
    return min(MAX_SPANS, (mtu - _REQUEST_OVERHEAD) // _SPAN_BYTES)


def most_unanswered(path: MeasuredPath | None) -> int:
    return max(_PIPELINE, path.window_bytes // MAX_FRAME) if path else _PIPELINE


@dataclass(slots=True)
class Question:
    """An Offer of `ids` or a Probe of `spans`. `then` takes the answer, and returns the facts to send."""

    then: Callable[[list[bool]], list[ObservationId]]
    ids: list[ObservationId] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)


def offer_of(ids: list[ObservationId]) -> Question:
    return Question(lambda lacks: list(compress(ids, lacks)), ids)
