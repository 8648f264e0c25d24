"""The provisional facts of a restored or copied store, which it has written again under new ids.

If the originals did reach the fleet, each would then be there twice. So at its first meeting the robot
keeps its facts back for a moment, and drops the new ones whose originals the peer brings.
"""

from collections.abc import Sequence

from tines.core.observation import ObservationId
from tines.robot.store import RobotStore

_WAIT_MS = 3000


class Rewritten:
    """It waits at one meeting only, so that short contacts cannot keep the facts in for ever."""

    def __init__(self, store: RobotStore) -> None:
        self._store = store
        self._pairs: list[tuple[str, str]] = store.note("rewritten") or []
        self.due_at: int | None = None

    @property
    def is_pending(self) -> bool:
        """Whether facts are kept back."""
        return bool(self._pairs)

    def note(self, pairs: Sequence[tuple[ObservationId, ObservationId]]) -> None:
        """Each original with its copy, for the next flush."""
        self._pairs = [(original.hex(), copy.hex()) for original, copy in pairs]
        self._store.set_note("rewritten", self._pairs or None)

    def begin_waiting(self, now: int) -> None:
        """The robot is in company."""
        self.due_at = now + _WAIT_MS
        self._store.set_note("rewritten", None)

    def take_twins(self) -> list[ObservationId]:
        """End the wait, and return the copies whose originals have come."""
        pairs, self._pairs, self.due_at = self._pairs, [], None
        return [bytes.fromhex(copy) for first, copy in pairs if self._store.contains(bytes.fromhex(first))]
