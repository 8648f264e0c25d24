"""Sending mail, calling it back and hearing of it, as ROS topics that carry JSON in strings."""

import json
from collections import deque
from itertools import islice
from typing import Any

from std_msgs.msg import String

from tines.client import Client, Outcome, TinesError
from tines.client.items import DEFAULT_LIFETIME, send_request
from tines.robot.protocol import Message, read_bytes, read_flag
from tines.ros2.requests import ANSWERS_KEPT, read_limit
from tines.ros2.topics import Problems, check_keys, json_object, keep_all, latched

RECEIPTS_KEPT = 100
_REFS_KEPT = 10_000
_LOOKUPS_AT_ONCE = 50
_SEND_KEYS = ("to", "topic", "value", "value_base64", "lifetime", "urgent", "replace", "ref")


class Outbox:
    """`~/send` takes mail and `~/cancel` calls it back. `~/sent` answers `~/ask_sent`.

    `~/receipts` follows a message as far as the recipient's inbox. `~/outcomes` has every change of outcome.
    """

    def __init__(self, node: Any, client: Client, problems: Problems) -> None:
        self._client = client
        self._problems = problems
        self._receipts = node.create_publisher(String, "~/receipts", latched(RECEIPTS_KEPT))
        self._outcomes = node.create_publisher(String, "~/outcomes", latched(RECEIPTS_KEPT))
        self._answers = node.create_publisher(String, "~/sent", latched(ANSWERS_KEPT))
        self.changes = client.outcomes()
        """For a thread to read, and `take`."""
        self._changed: deque[Outcome] = deque()
        self._refs: dict[str, object] = {}
        self._followed: dict[str, Message] = {
            mail["id"]: _receipt(mail, ref=None)
            for mail in client.status()["mail"]
            if mail.get("outcome") == "pending"
        }
        node.create_subscription(String, "~/send", self._send, keep_all())
        node.create_subscription(String, "~/cancel", self._cancel, keep_all())
        node.create_subscription(String, "~/ask_sent", self._answer, keep_all())

    def take(self, outcome: Outcome) -> None:
        """Any thread may call this."""
        self._changed.append(outcome)

    def publish_changes(self) -> None:
        """Publish the outcomes that have been taken."""
        for _ in range(len(self._changed)):
            outcome = self._changed.popleft()
            _publish(self._outcomes, self._with_ref(outcome))
            if outcome.id in self._followed and outcome.outcome != "pending":
                self._look_up(outcome.id)

    def review(self) -> None:
        """Look up some of the open messages, in rotation: a change of custodian is no change of outcome."""
        for mail_id in list(islice(self._followed, _LOOKUPS_AT_ONCE)):
            self._look_up(mail_id)

    def _look_up(self, mail_id: str) -> None:
        last = self._followed[mail_id]
        try:
            mail = self._client.message(mail_id)
        except TinesError as error:
            if error.code != "not_found":
                raise
            mail = last | {"outcome": "expired"}
        is_receipt_due = mail.get("outcome") == "pending" and mail.get("taken_by") == mail["to"]
        receipt = last if is_receipt_due else _receipt(mail, last["ref"])
        del self._followed[mail_id]
        if mail.get("outcome") == "pending":
            self._followed[mail_id] = receipt
        if receipt != last:
            _publish(self._receipts, receipt)

    def _send(self, message: Any) -> None:
        request: Message = {}
        try:
            request = json_object(message.data, '{"to": "rover", "topic": "task", "value": "inspect"}')
            sent = self._client._send(_send_request(request))
        except TinesError as error:
            self._refuse(error, request.get("ref"))
            return
        ref = request.get("ref")
        for one in sent:
            if "error" in one:
                self._refuse(TinesError(one["error"], one["message"]), ref, to=one["to"])
                continue
            self._followed[one["id"]] = _receipt(one | {"outcome": "pending", "state": "carried"}, ref)
            _publish(self._receipts, self._followed[one["id"]])
            self._refs[one["id"]] = ref
            if len(self._refs) > _REFS_KEPT:
                del self._refs[next(iter(self._refs))]

    def _refuse(self, error: TinesError, ref: object, **recipient: str) -> None:
        self._problems.report("a message was not sent", error)
        state = "unknown" if error.code == "unavailable" else "refused"
        cause = {"error": error.code, "message": str(error)}
        _publish(self._receipts, {"ref": ref, "state": state} | recipient | cause)

    def _cancel(self, message: Any) -> None:
        try:
            outcome = self._client.cancel(message.data.strip())
        except TinesError as error:
            self._problems.report("a message was not cancelled", error)
            return
        if not self._client.running():  # Then no change is heard of.
            self.take(outcome)

    def _answer(self, message: Any) -> None:
        request: Message = {}
        try:
            request = json_object(message.data, '{"outcome": "pending", "limit": 10}')
            check_keys(request, ("id", "to", "outcome", "limit", "ref"))
            limit = read_limit(request)
            if "id" in request:
                found = [self._client.outcome(request["id"])]
            else:
                sent = self._client.sent(to=request.get("to"), outcome=request.get("outcome"))
                found = list(islice(sent, limit + 1))
            answer: Message = {"sent": list(map(self._with_ref, found[:limit])), "more": len(found) > limit}
        except TinesError as error:
            self._problems.report("the sent mail was not listed", error)
            answer = {"error": error.code, "message": str(error)}
        _publish(self._answers, {"ref": request.get("ref")} | answer)

    def _with_ref(self, outcome: Outcome) -> Message:
        return {"ref": self._refs.get(outcome.id)} | outcome.to_json()


def _publish(publisher: Any, message: Message) -> None:
    publisher.publish(String(data=json.dumps(message)))


def _receipt(mail: Message, ref: object) -> Message:
    outcome = mail.get("outcome", "expired")
    if outcome == "pending":
        state = {"carried": "accepted", "released": "handed_on"}.get(mail["state"], "closed")
    else:
        state = "delivered" if outcome == "done" else outcome
    return {"ref": ref, "state": state, "id": mail["id"], "to": mail["to"], "taken_by": mail.get("taken_by")}


def _send_request(request: Message) -> Message:
    check_keys(request, _SEND_KEYS)
    if not isinstance(to := request.get("to"), str | list):
        raise TinesError("invalid", '"to" must be a robot\'s name, a list of names, or "*"')
    content = read_bytes(request, "topic"), read_bytes(request, "value")
    lifetime = str(request.get("lifetime", DEFAULT_LIFETIME))
    urgent, replace = read_flag(request, "urgent"), read_flag(request, "replace")
    return send_request(to, *content, lifetime, urgent=urgent, replace=replace)
