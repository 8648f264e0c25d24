"""Answering requests in the caller's own process, while the service is down."""

from collections.abc import Sequence
from logging import Logger

from tines.robot.protocol import BATCH, Message, checked
from tines.robot.robot import Robot
from tines.service import config
from tines.service.home import Home
from tines.service.machine import HomeMachine
from tines.service.setup import keep_private, read_identity
from tines.service.store import errors_explained, open_store

# Checking a whole store for damage is worth doing once, and not for every page.
_verified: set[str] = set()


def answer(home: Home, requests: Sequence[Message], log: Logger) -> list[Message] | None:
    """The replies, or None if another process has the store."""
    if (lock := home.try_lock_store()) is None:
        return None
    with lock, errors_explained():
        keep_private(home)
        with open_store(home, verify=str(home.path) not in _verified) as store:
            # The flags of the last `tines run`, so as to keep to the same quotas.
            settings = config.load(home.config, store.note("flags") or {})
            robot = Robot(read_identity(home), settings, store, None, HomeMachine(home, log))
            _verified.add(str(home.path))
            replies = robot.answer(requests)
            _read_ahead(robot, requests[-1], replies[-1])
            robot.stop()
            return replies


def _read_ahead(robot: Robot, request: Message, reply: Message) -> None:
    """Add the following pages to a reply: opening a large store costs far more than one page does."""
    is_feed = request.get("op") == "next_outcomes"  # Its cursor never ends.
    while not is_feed and reply.get("after") is not None and len(reply["items"]) < BATCH:
        following = checked(robot.answer([request | {"after": reply["after"]}])[0])
        reply["items"] += following["items"]
        reply["after"] = following["after"]
