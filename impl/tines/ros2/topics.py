"""What the bridge's topics share: their QoS, requests in JSON, and publishers for state and for problems."""

import json
import math
import time
from collections.abc import Sequence
from typing import Any

from rclpy.event_handler import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile
from std_msgs.msg import String

from tines.common.errors import TinesError
from tines.common.text import printable
from tines.robot.protocol import Message

_REPEAT_S = 30
_MOST_SUBJECTS = 1024
_PROBLEMS_KEPT = 20


def latched(depth: int) -> Any:
    """Reliable, and the last `depth` messages are kept for subscribers that ask for history."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def keep_all() -> Any:
    """Reliable, and a newer message never pushes out an older one."""
    return QoSProfile(history=HistoryPolicy.KEEP_ALL)


def json_object(text: str, example: str) -> Message:
    """The request in a string, or `TinesError`."""
    try:
        request = json.loads(text)
    except (ValueError, RecursionError):
        request = None
    if not isinstance(request, dict):
        raise TinesError("invalid", f"send JSON such as {example}")
    return request


def check_keys(request: Message, keys: Sequence[str]) -> None:
    """A mistyped key must not pass for a default."""
    if unknown := request.keys() - set(keys):
        raise TinesError("invalid", f"there is no key {min(unknown)!r}: the keys are {', '.join(keys)}")


class StateTopic:
    """A topic whose last message is its state, which every new subscriber is given.

    A subscriber with ROS's default settings takes nothing from before it came. So when one comes,
    `is_awaited` is set, and the owner publishes again.
    """

    def __init__(self, node: Any, message_type: Any, name: str) -> None:
        self.is_awaited = False
        self._node = node
        events = PublisherEventCallbacks(matched=self._matched)
        self._publisher = node.create_publisher(message_type, name, latched(1), event_callbacks=events)

    def publish(self, message: Any) -> None:
        """Replace the state."""
        self._publisher.publish(message)

    def close(self) -> None:
        """Withdraw the topic, and its state with it."""
        self._node.destroy_publisher(self._publisher)

    def _matched(self, status: Any) -> None:
        self.is_awaited |= status.total_count_change > 0


class Problems:
    """Says what could not be bridged, in the log and on `~/problems`. Repeats are counted and summed up."""

    def __init__(self, node: Any) -> None:
        self._log = node.get_logger()
        self._publisher = node.create_publisher(String, "~/problems", latched(_PROBLEMS_KEPT))
        self._said_at: dict[str, float] = {}
        self._unsaid: dict[str, tuple[int, str]] = {}

    def report(self, subject: str, cause: object) -> None:
        """Say it now, unless the same subject came up lately."""
        if subject not in self._said_at and len(self._said_at) >= _MOST_SUBJECTS:
            subject, cause = "more problems", f"{subject}: {cause}"
        if subject in self._said_at:
            self._unsaid[subject] = (self._unsaid.get(subject, (0, ""))[0] + 1, str(cause))
        else:
            self._say(subject, str(cause))

    def sum_up(self, *, everything: bool = False) -> None:
        """Say what has been held back for long enough."""
        cutoff = math.inf if everything else time.monotonic() - _REPEAT_S
        for subject in [subject for subject, at in self._said_at.items() if at < cutoff]:
            del self._said_at[subject]
            if subject in self._unsaid:
                count, cause = self._unsaid.pop(subject)
                self._say(subject, f"{cause} (the last of {count} more)")

    def _say(self, subject: str, cause: str) -> None:
        self._said_at[subject] = time.monotonic()
        line = printable(f"{subject}: {cause}")
        self._log.warning(line)
        self._publisher.publish(String(data=line))
