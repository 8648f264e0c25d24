"""Beliefs as ROS topics."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from rclpy.exceptions import NameValidationException
from rclpy.validate_full_topic_name import validate_full_topic_name

from tines.client import Client, Fact, TinesError
from tines.ros2.mapping import Route, echo_error
from tines.ros2.names import ros_name
from tines.ros2.topics import Problems, StateTopic
from tines.ros2.values import Codec

MOST_TOPICS = 256
"""For one route. Each costs every node on the robot memory and discovery traffic."""


@dataclass(slots=True)
class _Belief:
    topic: StateTopic
    fact_id: str
    message: Any


class FromFleet:
    """Keeps a ROS topic at the current belief, for each tines topic of one route.

    `sources` are the full names of the topics that the bridge reads. It never publishes on one, whatever
    namespaces and remapping make of the names, so it cannot hear itself. `on_withdrawn` is given the two
    names of each belief that goes: its tines topic and its ROS topic.
    """

    def __init__(
        self,
        node: Any,
        client: Client,
        problems: Problems,
        route: Route,
        sources: Collection[str],
        on_withdrawn: Callable[[str, str], None],
    ):
        self.route = route
        self._node = node
        self._client = client
        self._problems = problems
        self._sources = sources
        self._on_withdrawn = on_withdrawn
        self._codec = Codec(route)
        self._beliefs: dict[str, _Belief] = {}
        self._refused: dict[str, str] = {}
        if not route.is_prefix:
            self._check_name(route.ros)

    def refresh(self, prefix: str) -> None:
        """Make the topics under `prefix` agree with the store. A belief that has gone is withdrawn."""
        facts = {fact.topic: fact for fact in self._client.get(prefix)}
        for topic in [*self._beliefs, *self._refused]:
            if topic.startswith(prefix) and topic not in facts:
                self._withdraw(topic)
        for fact in facts.values():
            self._show(fact)

    def greet(self) -> None:
        """Publish again where a subscriber has come."""
        for belief in self._beliefs.values():
            if belief.topic.is_awaited:
                belief.topic.is_awaited = False
                belief.topic.publish(belief.message)

    def _show(self, fact: Fact) -> None:
        name, belief = self.route.ros_topic(fact.topic), self._beliefs.get(fact.topic)
        if name is None or fact.id == (belief.fact_id if belief else self._refused.get(fact.topic)):
            return
        try:
            if fact.file:
                raise TinesError("invalid", f"it is a file: run `tines save {fact.id} PATH`")
            message = self._codec.to_message(fact.value)
            topic = belief.topic if belief else self._open(fact.topic, name)
        except TinesError as error:
            self._problems.report(f"{fact.topic} from {fact.observer} was not published", error)
            self._withdraw(fact.topic)  # What it showed is no longer the belief.
            if error.code != "full":
                self._refused[fact.topic] = fact.id
            return
        self._beliefs[fact.topic] = _Belief(topic, fact.id, message)
        topic.publish(message)

    def _open(self, topic: str, name: str) -> StateTopic:
        if len(self._beliefs) >= MOST_TOPICS:
            raise TinesError(
                "full", f"{self.route.fact} has over {MOST_TOPICS} topics: map narrower prefixes"
            )
        full_name = self._check_name(name)
        if self.route.is_prefix and ros_name(rest := topic.removeprefix(self.route.fact)) != rest:
            self._node.get_logger().info(f"ROS cannot spell the topic {topic!r}, so it is on {full_name}")
        return StateTopic(self._node, self._codec.message_type, name)

    def _check_name(self, name: str) -> str:
        try:
            full_name: str = self._node.resolve_topic_name(name)
            validate_full_topic_name(full_name)
        except (NameValidationException, RuntimeError):
            raise TinesError("setup", f"{name} is too long for ROS: map it under a shorter name") from None
        if full_name in self._sources:
            raise echo_error(full_name)
        return full_name

    def _withdraw(self, topic: str) -> None:
        self._refused.pop(topic, None)
        if belief := self._beliefs.pop(topic, None):
            belief.topic.close()
            self._on_withdrawn(topic, self._node.resolve_topic_name(self.route.ros_topic(topic)))
