"""Every fact of a route once, on one ROS topic.

ROS drops what nobody hears. So facts wait in the store until the topic has a subscriber, and the saved cursor
passes a fact only when the subscribers have acknowledged it. Where that is in doubt, it is published again.
"""

import json
import threading
import time
from collections import deque
from collections.abc import Iterator
from hashlib import blake2s
from pathlib import Path
from typing import Any

from rclpy.duration import Duration
from rclpy.event_handler import PublisherEventCallbacks

from tines.client import Client, Fact, TinesError
from tines.client.feeds import describe_missed
from tines.ros2.mapping import Route
from tines.ros2.topics import Problems, keep_all
from tines.ros2.values import Codec
from tines.service.files import write_private

_WINDOW = 1000
_SAVE_S = 2.0
_PARTING_S = 5


class EveryFact:
    """`arrivals` and `take` run on a thread that waits on the service, and all else on the main one."""

    def __init__(self, node: Any, client: Client, problems: Problems, route: Route, home: Path) -> None:
        self.topic: str = node.resolve_topic_name(route.ros)
        self._client = client
        self._problems = problems
        self._route = route
        self._codec = Codec(route)
        name = blake2s(f"{self.topic} {route.fact}".encode(), digest_size=8).hexdigest()
        self._file = home / f"ros2-{name}.cursor"
        self._room = threading.Semaphore(_WINDOW)
        self._waiting: deque[Fact] = deque()
        self._notices: deque[tuple[str, object]] = deque()
        self._unacked: list[Fact] = []
        self._unsaved: str | None = None  # The cursor of the last fact that was acknowledged.
        self._unacked_since = self._saved_at = 0.0
        self._is_closed = False
        self._audience = 0  # The most subscribers that the unacknowledged facts went to.
        self._departures = 0
        events = PublisherEventCallbacks(matched=self._matched)
        self._publisher = node.create_publisher(
            self._codec.message_type, route.ros, keep_all(), event_callbacks=events
        )

    def arrivals(self) -> Iterator[Fact]:
        """The route's facts past the saved cursor. If that is no good, all that are stored."""
        try:
            yield from self._watch(self._file.read_text(errors="replace") if self._file.exists() else None)
        except TinesError as error:
            if error.code != "invalid":
                raise
            cause = f"{self._file.name} is not a place in this store, so some facts may come twice"
            self._notices.append((f"{self.topic} starts again with what is stored", cause))
            yield from self._watch(None)

    def take(self, fact: Fact) -> None:
        """Queue it, waiting while the window is full."""
        if not self._is_closed and self._route.ros_topic(fact.topic):
            self._room.acquire()
            self._waiting.append(fact)

    def publish(self) -> None:
        """Publish what waits, and move the cursor past what has been acknowledged."""
        now = time.monotonic()
        while self._notices:
            self._problems.report(*self._notices.popleft())
        self._collect_acks(patience_s=0)
        if now >= self._saved_at + _SAVE_S:
            self._save()
        if not self._unacked:
            self._unacked_since, self._audience = now, 0
        # ROS tells only whether everything is acknowledged, which in a steady stream takes a pause.
        while self._waiting and now < self._unacked_since + _SAVE_S:
            if not (subscribers := self._publisher.get_subscription_count()):
                return
            self._audience = max(self._audience, subscribers)
            self._unacked.append(fact := self._waiting.popleft())
            self._publish(fact)

    def close(self) -> None:
        """Save how far it got, and let the waiting thread end."""
        self._is_closed = True
        self._room.release()
        self._collect_acks(_PARTING_S)
        self._save()

    def _watch(self, after: str | None) -> Iterator[Fact]:
        def missed(count: int) -> None:
            self._notices.append((f"{self.topic} may lack facts", describe_missed(count)))

        return self._client.watch_all(self._route.fact, after=after, on_missed=missed)

    def _publish(self, fact: Fact) -> None:
        try:
            if self._route.encoding == "fact":
                self._publisher.publish(self._codec.message_type(data=json.dumps(fact.to_json())))
            elif not fact.deleted:
                self._publisher.publish(self._codec.to_message(fact.value))
        except TinesError as error:
            self._problems.report(f"{fact.topic} from {fact.observer} was not published", error)

    def _collect_acks(self, patience_s: int) -> None:
        # A subscriber that has left counts as having acknowledged, and `_matched` may hear of it only later.
        if (
            self._unacked
            and self._publisher.wait_for_all_acked(Duration(seconds=patience_s))
            and self._publisher.get_subscription_count() >= self._audience
        ):
            self._unsaved = self._unacked[-1].cursor
            self._room.release(len(self._unacked))
            self._unacked.clear()

    def _matched(self, status: Any) -> None:
        if (departures := status.total_count - status.current_count) > self._departures:
            self._departures = departures
            self._waiting.extendleft(reversed(self._unacked))
            self._unacked.clear()

    def _save(self) -> None:
        if self._unsaved is not None:
            self._saved_at = time.monotonic()
            try:
                write_private(self._file, self._unsaved + "\n")
                self._unsaved = None
            except TinesError as error:
                self._problems.report(f"{self.topic} would repeat facts after a restart", error)
