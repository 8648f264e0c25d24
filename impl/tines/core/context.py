"""What every part of a node may read: who it is, its limits and features, its store and the time."""

from collections import deque
from collections.abc import Mapping

from .events import NodeEvent
from .features import Feature
from .guard import Guard
from .limits import Limits
from .log import Log
from .observation import NodeId, ObservationId
from .outflow import Outflow
from .post import Router, Sorter
from .store import Store

_NO_FACTS: Mapping[ObservationId, bytes] = {}


class Context:
    def __init__(self, me: NodeId, store: Store, limits: Limits, features: frozenset[int]) -> None:
        self.me = me
        self.store = store  # For reading: only `Writer` changes it.
        self.limits = limits
        self.features = features
        self.has_sync = Feature.SYNC in features
        self.log: Log | None = None
        self.guard: Guard | None = None
        self.sorter: Sorter | None = None
        self.router: Router | None = None
        self.outflow: Outflow | None = None
        self.first_facts = _NO_FACTS
        self.carries = True
        self.board_places: dict[NodeId, tuple[int, int]] = {}  # For each board among the members.
        self.now = 0
        self._events: deque[NodeEvent] = deque(maxlen=limits.events)

    def add_feature(self, feature: Feature) -> None:
        """Before the first contact. A node without sync has none."""
        if self.has_sync:
            self.features |= {feature}

    def adopt_log(self, log: Log) -> None:
        self.add_feature(Feature.BOOKMARK)
        self.log = log if self.has_sync else None

    def adopt_guard(self, guard: Guard) -> None:
        self.guard = guard

    def adopt_post(self, sorter: Sorter, router: Router) -> None:
        self.add_feature(Feature.DOUBT)
        self.sorter, self.router = sorter, router

    def adopt_spread(self, *, carries: bool) -> None:
        self.add_feature(Feature.SPREAD)
        self.carries = carries

    def heed(self, outflow: Outflow) -> None:
        self.outflow, self.first_facts = outflow, outflow.first_facts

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
