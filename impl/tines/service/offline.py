"""Answering requests in the caller's own process, while the service is down."""

from collections.abc import Sequence

from tines.core.store import best_effort
from tines.service.activity import Activity
from tines.service.handlers import Handlers
from tines.service.home import Home
from tines.service.protocol import BATCH, Message, checked
from tines.service.robot import open_robot

# Checking a whole store for damage is worth doing once, and not for every page.
_verified: set[str] = set()


def answer(home: Home, requests: Sequence[Message]) -> list[Message] | None:
    """The replies, or None if another process has the store."""
    if (lock := home.try_lock_store()) is None:
        return None
    with lock, open_robot(home, None, verify=str(home.path) not in _verified) as robot:
        _verified.add(str(home.path))
        handlers = Handlers(robot, Activity(robot, running=False), reload=lambda: None)
        replies = handlers.answer(requests)
        _read_ahead(handlers, requests[-1], replies[-1])
        with best_effort():
            robot.checkpoint()  # What was seen to have expired must stay so, whatever the next boot's clock.
        return replies


def _read_ahead(handlers: Handlers, request: Message, reply: Message) -> None:
    """Add the following pages to a reply: opening a large store costs far more than one page does."""
    while reply.get("after") is not None and len(reply["items"]) < BATCH:
        following = checked(handlers.answer([request | {"after": reply["after"]}])[0])
        reply["items"] += following["items"]
        reply["after"] = following["after"]
