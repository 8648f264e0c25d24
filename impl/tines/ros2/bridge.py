"""`tines ros2`: one ROS node. Threads only wait on the service, and all else happens on the main one."""

import json
import math
import signal
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String

from tines.client import Client, Fact, TinesError
from tines.robot.protocol import bytes_field
from tines.ros2.every_fact import EveryFact
from tines.ros2.from_fleet import FromFleet
from tines.ros2.inbox import Inbox
from tines.ros2.mapping import Mapping, echo_error
from tines.ros2.outbox import Outbox
from tines.ros2.requests import FactRequests
from tines.ros2.to_fleet import ToFleet
from tines.ros2.topics import Problems, keep_all

Item = TypeVar("Item")
_REVIEW_S = 0.5
_REFRESH_S = 5.0
_OWN_TOPICS = (
    "~/inbox",
    "~/files",
    "~/receipts",
    "~/outcomes",
    "~/sent",
    "~/problems",
    "~/history",
    "~/withdrawn",
)


def serve(client: Client, mapping: Mapping, home: Path, ros_args: Sequence[str]) -> None:
    """Run the bridge until SIGTERM or SIGINT."""
    try:
        rclpy.init(args=list(ros_args), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise TinesError("setup", f"ROS did not start: {error}") from error
    try:
        _Bridge(rclpy.create_node("tines"), client, mapping, home).run()
    finally:
        rclpy.shutdown()


class _Bridge:
    def __init__(self, node: Any, client: Client, mapping: Mapping, home: Path) -> None:
        self._node = node
        self._client = client
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._problems = problems = Problems(node)
        self._sources = [ToFleet(node, client, problems, route) for route in mapping.to_fleet]
        read = {source.topic for source in self._sources}
        if own := read.intersection(map(node.resolve_topic_name, _OWN_TOPICS)):
            raise echo_error(min(own))
        self._withdrawn = node.create_publisher(String, "~/withdrawn", keep_all())
        self._sinks = [
            FromFleet(node, client, problems, route, read, self._announce_withdrawal)
            for route in mapping.from_fleet
            if not route.all
        ]
        self._streams = [
            EveryFact(node, client, problems, route, home) for route in mapping.from_fleet if route.all
        ]
        if echoed := read.intersection(stream.topic for stream in self._streams):
            raise echo_error(min(echoed))
        self._requests = FactRequests(node, client, problems)
        self._inbox = Inbox(node, client, problems)
        self._outbox = Outbox(node, client, problems)
        self._changes: set[tuple[FromFleet, str]] = set()
        self._mail_came = threading.Event()
        self._failure: Exception | None = None
        self._stopping = False
        self._review_at = self._refresh_at = 0.0
        for route in (*mapping.to_fleet, *mapping.from_fleet):
            node.get_logger().info(str(route))

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        waiters = [self._wait_on(self._client.mail(), lambda _: self._mail_came.set())]
        waiters.append(self._wait_on(self._outbox.changes, self._outbox.take))
        for sink in self._sinks:
            changes = self._client.watch(sink.route.fact, deletes=True)
            waiters.append(self._wait_on(changes, partial(self._note_change, sink)))
        waiters += [self._wait_on(stream.arrivals(), stream.take) for stream in self._streams]
        self._node.get_logger().info(f"bridging {self._client.name}")
        try:
            while not self._stopping:
                self._turn()
            for source in self._sources:
                source.share()
        finally:
            for stream in self._streams:
                stream.close()
            self._problems.sum_up(everything=True)
            self._client.close()
            for waiter in waiters:
                waiter.join()
        if self._failure:
            raise self._failure

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _wait_on(self, feed: Iterable[Item], take: Callable[[Item], None]) -> threading.Thread:
        def wait() -> None:
            try:
                for item in feed:
                    take(item)
                    self._executor.wake()
            except Exception as error:  # A bridge that has gone deaf must not seem to run.
                self._failure, self._stopping = error, True

        thread = threading.Thread(target=wait, daemon=True)
        thread.start()
        return thread

    def _note_change(self, sink: FromFleet, fact: Fact) -> None:
        self._changes.add((sink, fact.topic))

    def _announce_withdrawal(self, topic: str, ros_topic: str) -> None:
        names = bytes_field("topic", topic.encode(errors="surrogateescape")) | {"ros": ros_topic}
        self._withdrawn.publish(String(data=json.dumps(names)))

    def _turn(self) -> None:
        due_at = min((source.due_at for source in self._sources), default=math.inf)
        self._executor.spin_once(timeout_sec=max(0, min(due_at, self._review_at) - time.monotonic()))
        now = time.monotonic()
        for source in self._sources:
            if source.due_at <= now:
                source.share()
        for stream in self._streams:
            stream.publish()
        if self._mail_came.is_set():
            self._mail_came.clear()
            self._inbox.may_have_changed = True
        try:
            for _ in range(len(self._changes)):
                sink, topic = self._changes.pop()
                sink.refresh(topic)
            self._outbox.publish_changes()
            if now >= self._review_at:
                self._review(now)
            self._inbox.refresh()
        except TinesError as error:
            self._problems.report("the store cannot be read", error)

    def _review(self, now: float) -> None:
        self._review_at = now + _REVIEW_S
        self._problems.sum_up()
        for source in self._sources:
            source.review()
        self._inbox.review()
        self._outbox.review()
        refresh = now >= self._refresh_at
        for sink in self._sinks:
            if refresh:
                self._refresh_at = now + _REFRESH_S
                sink.refresh(sink.route.fact)
            sink.greet()
