"""The inbox as ROS topics. They carry JSON in strings, so that there is no interface package to build."""

import json
from typing import Any

from std_msgs.msg import String

from tines.client import Client, TinesError
from tines.ros2.topics import Problems, StateTopic, keep_all

INBOX_SHOWN = 100


class Inbox:
    """`~/inbox` is the list of mail that waits, and `~/done` takes the id of a message to close."""

    def __init__(self, node: Any, client: Client, problems: Problems) -> None:
        self._client = client
        self._problems = problems
        self._topic = StateTopic(node, String, "~/inbox")
        self._shown: list[tuple[str, bool]] | None = None
        self.may_have_changed = True
        node.create_subscription(String, "~/done", self._done, keep_all())

    def review(self) -> None:
        """Mail also leaves by expiring, by a cancel, and when another program marks it done."""
        self.may_have_changed |= bool(self._shown) or self._topic.is_awaited

    def refresh(self) -> None:
        """Publish the list, if it has changed or a subscriber has come."""
        if not self.may_have_changed:
            return
        waiting = self._client.inbox()[:INBOX_SHOWN]
        listed = [(mail.id, mail.late) for mail in waiting]
        if listed != self._shown or self._topic.is_awaited:
            self._topic.publish(String(data=json.dumps([mail.to_json() for mail in waiting])))
        self._shown, self.may_have_changed, self._topic.is_awaited = listed, False, False

    def _done(self, message: Any) -> None:
        try:
            self._client.done(message.data.strip())
        except TinesError as error:
            self._problems.report("a message was not marked done", error)
        self.may_have_changed = True
