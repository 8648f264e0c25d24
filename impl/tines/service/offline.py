"""Answering requests in the caller's own process, while the service is down."""

from collections.abc import Sequence

from tines.core.ledger import best_effort
from tines.service.activity import Activity
from tines.service.handlers import Handlers
from tines.service.home import Home
from tines.service.protocol import Message
from tines.service.robot import open_robot

# Checking a whole store for damage is worth doing once, and not for every page.
_verified: set[str] = set()


def answer(home: Home, requests: Sequence[Message]) -> list[Message] | None:
    """The replies, or None if another process has the store."""
    if (lock := home.try_lock_store()) is None:
        return None
    with lock, open_robot(home, None, verify=str(home.path) not in _verified) as robot:
        _verified.add(str(home.path))
        replies = Handlers(robot, Activity(robot, running=False), reload=lambda: None).answer(requests)
        with best_effort():
            robot.checkpoint()  # What was seen to have expired must stay so, whatever the next boot's clock.
        return replies
