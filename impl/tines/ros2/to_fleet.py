"""A ROS topic as facts."""

import math
import time
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from tines.client import Client, TinesError
from tines.ros2.mapping import Route
from tines.ros2.topics import Problems
from tines.ros2.values import Codec

_RETRY_S = 1.0


class ToFleet:
    """Shares a topic's newest message, at most once an interval. The last of a burst is always shared."""

    def __init__(self, node: Any, client: Client, problems: Problems, route: Route) -> None:
        self.topic: str = node.resolve_topic_name(route.ros)
        self._node = node
        self._client = client
        self._problems = problems
        self._route = route
        self._codec = Codec(route)
        self._newest: bytes | None = None
        self._is_replay = False
        self._allowed_at = 0.0
        self._subscription: Any = None
        self._policies = (ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE)
        self._subscribe()

    @property
    def due_at(self) -> float:
        """When `share` should next be called, on the monotonic clock."""
        return math.inf if self._newest is None else self._allowed_at

    def share(self) -> None:
        """Put the message that is waiting, if one is."""
        if self._newest is None:
            return
        pause = (self._route.every_ms or 0) / 1000
        try:
            value = self._codec.to_value(self._newest)
            # After a restart, an old latched message must not pass for a new observation.
            if not (self._is_replay and value == self._last_shared()):
                self._client.put(self._route.fact, value)
            self._newest = None
        except TinesError as error:
            self._problems.report(f"a message on {self.topic} was not shared", error)
            if error.code == "invalid":
                self._newest = None
            else:
                pause = max(pause, _RETRY_S)
        self._allowed_at = time.monotonic() + pause

    def review(self) -> None:
        """Ask for as much as the publishers offer. One that offers less than we ask is never heard."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        if other_types := {one.topic_type for one in publishers} - {self._route.type}:
            cause = f"it carries {min(other_types)}, and the mapping says {self._route.type}"
            self._problems.report(f"{self.topic} cannot be read", cause)
        offers = [one.qos_profile for one in publishers if one.topic_type == self._route.type]
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        policies = (
            ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        if offers and policies != self._policies:
            self._policies = policies
            self._node.destroy_subscription(self._subscription)
            self._subscribe()

    def _subscribe(self) -> None:
        since_ns = time.time_ns()

        def hear(cdr: bytes, info: dict[str, Any]) -> None:
            self._newest, self._is_replay = cdr, info["source_timestamp"] < since_ns

        qos = QoSProfile(depth=1, reliability=self._policies[0], durability=self._policies[1])
        self._subscription = self._node.create_subscription(
            self._codec.message_type, self._route.ros, hear, qos, raw=True
        )

    def _last_shared(self) -> bytes | None:
        facts, me = self._client.history(self._route.fact), self._client.name
        return next((fact.value for fact in facts if fact.observer == me and not fact.deleted), None)
