"""Holding on to a warning that keeps coming back, as routers damp a route that flaps."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
_FIRST_HOLD_MS = 300_000
_LONGEST_HOLD_MS = 3_600_000
_FORGIVEN_MS = 6 * 3_600_000


class Damping(Generic[Key]):
    """A warning is raised at once, and the first time it is cleared at once too."""

    def __init__(self) -> None:
        self.raised: set[Key] = set()
        self._seen_at: dict[Key, int] = {}
        self._hold_ms: dict[Key, int] = {}

    def note(self, present: Iterable[Key], now: int) -> None:
        for key in [key for key, at in self._seen_at.items() if now - at > _FORGIVEN_MS]:
            del self._seen_at[key], self._hold_ms[key]
            self.raised.discard(key)  # After a long suspend it may still be up, and then starts afresh.
        present = set(present)
        for key in present - self.raised:
            last_ms = self._hold_ms.get(key)
            longer_ms = min(max(_FIRST_HOLD_MS, 4 * (last_ms or 0)), _LONGEST_HOLD_MS)
            self._hold_ms[key] = 0 if last_ms is None else longer_ms
        self._seen_at |= dict.fromkeys(present, now)
        held = {key for key in self.raised if now - self._seen_at.get(key, now) < self._hold_ms.get(key, 0)}
        self.raised = present | held
