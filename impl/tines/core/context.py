"""What every part of a node may read: who it is, its limits and features, its store and the time."""

from collections import deque

from .events import NodeEvent
from .features import Feature
from .limits import Limits
from .observation import NodeId
from .store import Store


class Context:
    def __init__(self, me: NodeId, store: Store, limits: Limits, features: frozenset[int]) -> None:
        self.me = me
        self.store = store  # For reading: only `Writer` changes it.
        self.limits = limits
        self.features = features
        self.has_sync = Feature.SYNC in features
        self.now = 0
        self._events: deque[NodeEvent] = deque(maxlen=limits.events)

    def add_feature(self, feature: Feature) -> None:
        """Before the first contact. A node without sync has none."""
        if self.has_sync:
            self.features |= {feature}

    def advance(self, now: int) -> None:
        if now > self.now:
            self.now = now

    def emit(self, event: NodeEvent) -> None:
        self._events.append(event)

    def drain_events(self) -> list[NodeEvent]:
        if not self._events:
            return []
        events = list(self._events)
        self._events.clear()
        return events
