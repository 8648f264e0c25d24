"""The inbox as ROS topics. They carry JSON in strings, so that there is no interface package to build."""

import json
from typing import Any

from std_msgs.msg import String

from tines.client import Client, Mail, TinesError
from tines.robot.protocol import Message
from tines.ros2.topics import Problems, StateTopic, keep_all

INBOX_SHOWN = 100


class Inbox:
    """`~/inbox` is the list of mail that waits, and `~/done` takes the id of a message to close.

    Files are listed apart, on `~/files`. A node that knows nothing of them would close one unsaved.
    """

    def __init__(self, node: Any, client: Client, problems: Problems) -> None:
        self._client = client
        self._problems = problems
        self._values, self._files = _Listing(node, "~/inbox"), _Listing(node, "~/files")
        self.may_have_changed = True
        node.create_subscription(String, "~/done", self._done, keep_all())

    def review(self) -> None:
        """Mail also leaves by expiring, by a cancel, and when another program marks it done."""
        self.may_have_changed |= self._values.may_be_stale or self._files.may_be_stale

    def refresh(self) -> None:
        """Publish each list, if it has changed or a subscriber has come."""
        if not self.may_have_changed:
            return
        waiting = self._client.inbox()
        self._values.show([mail for mail in waiting if not mail.file][:INBOX_SHOWN])
        self._files.show([mail for mail in waiting if mail.file][:INBOX_SHOWN])
        self.may_have_changed = False

    def _done(self, message: Any) -> None:
        try:
            self._client.done(message.data.strip())
        except TinesError as error:
            self._problems.report("a message was not marked done", error)
        self.may_have_changed = True


class _Listing:
    def __init__(self, node: Any, name: str) -> None:
        self._topic = StateTopic(node, String, name)
        self._shown: list[tuple[str, bool]] | None = None

    @property
    def may_be_stale(self) -> bool:
        return bool(self._shown) or self._topic.is_awaited

    def show(self, waiting: list[Mail]) -> None:
        listed = [(mail.id, mail.late) for mail in waiting]
        if listed != self._shown or self._topic.is_awaited:
            self._topic.publish(String(data=json.dumps(list(map(_listed, waiting)))))
        self._shown, self._topic.is_awaited = listed, False


def _listed(mail: Mail) -> Message:
    """A file's name is no value."""
    return {key: one for key, one in mail.to_json().items() if not (mail.file and key.startswith("value"))}
