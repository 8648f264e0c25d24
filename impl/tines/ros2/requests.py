"""Deleting a topic and asking for its history. As with mail, the ROS topics carry strings."""

import json
from typing import Any

from std_msgs.msg import String

from tines.client import Client, TinesError
from tines.robot.protocol import Message, read_bytes
from tines.ros2.topics import Problems, check_keys, json_object, keep_all, latched

DEFAULT_LIMIT = 100
MOST_ITEMS = 1000
ANSWERS_KEPT = 10


def read_limit(request: Message) -> int:
    """How many items a question asks for."""
    limit = request.get("limit", DEFAULT_LIMIT)
    if type(limit) is not int or not 0 < limit <= MOST_ITEMS:
        raise TinesError("invalid", f'"limit" must be a whole number from 1 to {MOST_ITEMS}')
    return limit


class FactRequests:
    """`~/delete` takes a topic. `~/ask_history` takes a question, and `~/history` answers it."""

    def __init__(self, node: Any, client: Client, problems: Problems) -> None:
        self._client = client
        self._problems = problems
        self._answers = node.create_publisher(String, "~/history", latched(ANSWERS_KEPT))
        node.create_subscription(String, "~/delete", self._delete, keep_all())
        node.create_subscription(String, "~/ask_history", self._answer, keep_all())

    def _delete(self, message: Any) -> None:
        topic = message.data
        try:
            is_known = any(self._client.history(topic, limit=1))
            self._client.delete(topic)
        except TinesError as error:
            self._problems.report("a topic was not deleted", error)
            return
        if not is_known:
            self._problems.report(
                "a topic was deleted that has no fact here", f"is {topic!r} one whole topic?"
            )

    def _answer(self, message: Any) -> None:
        request: Message = {}
        try:
            request = json_object(message.data, '{"topic": "soil/1", "limit": 10}')
            check_keys(request, ("topic", "topic_base64", "limit", "ref"))
            limit = read_limit(request)
            facts = [fact.to_json() for fact in self._client.history(read_bytes(request, "topic"), limit + 1)]
            answer: Message = {"facts": facts[:limit], "more": len(facts) > limit}
        except TinesError as error:
            self._problems.report("a history was not read", error)
            answer = {"error": error.code, "message": str(error)}
        self._answers.publish(String(data=json.dumps({"ref": request.get("ref")} | answer)))
