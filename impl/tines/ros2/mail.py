"""Mail as ROS topics. They carry JSON in strings, so that there is no interface package to build."""

import json
from itertools import islice
from typing import Any

from std_msgs.msg import String

from tines.client import Client, TinesError
from tines.client.items import DEFAULT_LIFETIME
from tines.robot.protocol import Message, read_bytes
from tines.ros2.topics import Problems, StateTopic, check_keys, json_object, keep_all, latched

INBOX_SHOWN = 100
RECEIPTS_KEPT = 100
_LOOKUPS_AT_ONCE = 50
_SEND_KEYS = ("to", "topic", "value", "value_base64", "lifetime", "ref")


class Inbox:
    """`~/inbox` is the list of mail that waits, and `~/done` takes the id of a message to close."""

    def __init__(self, node: Any, client: Client, problems: Problems) -> None:
        self._client = client
        self._problems = problems
        self._topic = StateTopic(node, String, "~/inbox")
        self._shown: list[str] | None = None
        self.may_have_changed = True
        node.create_subscription(String, "~/done", self._done, keep_all())

    def review(self) -> None:
        """Mail also leaves by expiring, and when another program marks it done."""
        self.may_have_changed |= bool(self._shown) or self._topic.is_awaited

    def refresh(self) -> None:
        """Publish the list, if it has changed or a subscriber has come."""
        if not self.may_have_changed:
            return
        waiting = self._client.inbox()[:INBOX_SHOWN]
        ids = [mail.id for mail in waiting]
        if ids != self._shown or self._topic.is_awaited:
            self._topic.publish(String(data=json.dumps([mail.to_json() for mail in waiting])))
        self._shown, self.may_have_changed, self._topic.is_awaited = ids, False, False

    def _done(self, message: Any) -> None:
        try:
            self._client.done(message.data.strip())
        except TinesError as error:
            self._problems.report("a message was not marked done", error)
        self.may_have_changed = True


class Outbox:
    """`~/send` takes mail, and `~/receipts` tells what becomes of it."""

    def __init__(self, node: Any, client: Client, problems: Problems) -> None:
        self._client = client
        self._problems = problems
        self._receipts = node.create_publisher(String, "~/receipts", latched(RECEIPTS_KEPT))
        self._followed: dict[str, Message] = {
            mail["id"]: _receipt(mail, ref=None)
            for mail in client.status()["mail"]
            if mail["sender"] == client.name and mail["state"] in ("carried", "released")
        }
        node.create_subscription(String, "~/send", self._send, keep_all())

    def review(self) -> None:
        """Look up some of the open messages, in rotation, and report each change."""
        for mail_id, last in list(islice(self._followed.items(), _LOOKUPS_AT_ONCE)):
            try:
                receipt = _receipt(self._client.message(mail_id), last["ref"])
            except TinesError as error:
                if error.code != "not_found":
                    raise
                receipt = last | {"state": "expired"}
            del self._followed[mail_id]
            if receipt["state"] in ("accepted", "handed_on"):
                self._followed[mail_id] = receipt
            if receipt != last:
                self._publish(receipt)

    def _send(self, message: Any) -> None:
        request: Message = {}
        try:
            request = json_object(message.data, '{"to": "rover", "topic": "task", "value": "inspect"}')
            to, topic, value, lifetime = _send_arguments(request)
            mail_id = self._client.send(to, topic, value, lifetime)
        except TinesError as error:
            self._problems.report("a message was not sent", error)
            state = "unknown" if error.code == "unavailable" else "refused"
            self._publish(
                {"ref": request.get("ref"), "state": state, "error": error.code, "message": str(error)}
            )
            return
        mail = {"id": mail_id, "to": to, "state": "carried", "taken_by": None}
        self._followed[mail_id] = _receipt(mail, request.get("ref"))
        self._publish(self._followed[mail_id])

    def _publish(self, receipt: Message) -> None:
        self._receipts.publish(String(data=json.dumps(receipt)))


def _receipt(mail: Message, ref: object) -> Message:
    if mail["state"] == "inbox" or mail["to"] == mail["taken_by"]:
        state = "delivered"
    else:
        state = {"carried": "accepted", "released": "handed_on", "closed": "closed"}[mail["state"]]
    return {"ref": ref, "state": state, "id": mail["id"], "to": mail["to"], "taken_by": mail["taken_by"]}


def _send_arguments(request: Message) -> tuple[str, bytes, bytes, str]:
    check_keys(request, _SEND_KEYS)
    if not isinstance(to := request.get("to"), str):
        raise TinesError("invalid", '"to" must be a robot\'s name')
    lifetime = str(request.get("lifetime", DEFAULT_LIFETIME))
    return to, read_bytes(request, "topic"), read_bytes(request, "value"), lifetime
