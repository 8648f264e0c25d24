"""The peers that a sealed link seeks out, and why it has not reached them."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from tines.core.transport import SendError
from tines.links.base import DROP_CAUSES

RETRY_MS = 200
EAGER_MS = 60_000
PATIENT_RETRY_MS = 400
RECHECK_MS = 2000

_NO_ANSWER = "no answer: it is not running, out of reach, or in another fleet"

Place = TypeVar("Place", bound=Hashable)
"""Where the medium sends a packet, such as a socket address."""


@dataclass(slots=True)
class Call(Generic[Place]):
    """One peer to knock for, at any of `places`. Its answers carry `note`, from wherever they come."""

    note: bytes
    places: Sequence[Place]
    instance: int = 0
    knock_at: int = 0
    missed_since: int | None = None
    send_error: str | None = None
    silence: str = _NO_ANSWER

    @property
    def problem(self) -> str:
        """The best guess at why there is no session."""
        return self.send_error or self.silence


class Calls(Generic[Place]):
    """Knocks, through `knock`, for each peer without a session. `place_of` finds an instance's."""

    def __init__(
        self, knock: Callable[[Place, bytes], SendError | None], place_of: Callable[[int], Place | None]
    ) -> None:
        self.by_title: dict[str, Call[Place]] = {}
        self._knock, self._place_of = knock, place_of

    def on_answer(self, note: bytes, instance: int) -> None:
        """Learn who answers a call."""
        for call in self.by_title.values():
            if call.note == note:
                call.instance, call.silence = instance, _NO_ANSWER

    def on_drop(self, place: Place, cause: str) -> None:
        """Keep a dropped packet's cause as a hint, if it came from a place that we call."""
        if cause in ("stranger", "version", "echo"):
            for call in self.by_title.values():
                if place in call.places:
                    call.silence = f"what comes from there is {DROP_CAUSES[cause]}"

    def tend(self, now: int) -> Iterator[int]:
        """Knock where that is due, and yield the time of each next knock."""
        for call in self.by_title.values():
            place = self._place_of(call.instance)
            if place is not None:
                call.missed_since = None
                if place in call.places:
                    continue
                # It may have two addresses, or the answer may have been another robot's.
                pause = RECHECK_MS
            else:
                if call.missed_since is None:
                    call.missed_since = call.knock_at = now
                pause = RETRY_MS if now < call.missed_since + EAGER_MS else PATIENT_RETRY_MS
            if now >= call.knock_at:
                call.knock_at = now + pause
                errors = [self._knock(each, call.note) for each in call.places]
                call.send_error = str(errors[0]) if errors and all(errors) else None
            yield call.knock_at
