"""What the two endless iterators ask and yield, apart from how they wait."""

import time
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from tines.client.items import Data, Fact, Mail, prefix_request
from tines.common.errors import TinesError
from tines.robot.protocol import Message, checked

Item = TypeVar("Item")


class Feed(ABC, Generic[Item]):
    """A subscription that outlives connections."""

    asks_each_time = False

    def __init__(self, timeout: float | None) -> None:
        if timeout is not None and timeout <= 0:
            raise TinesError("invalid", "the timeout must be above 0: get() and inbox() do not wait")
        self._timeout = timeout
        self._active_at = time.monotonic()

    @abstractmethod
    def request(self) -> Message:
        """What to ask the service now."""

    @abstractmethod
    def items(self, reply: Message) -> list[Item]:
        """What a reply holds."""

    def resume(self) -> None:
        """Note that the application has come back for more."""
        self._active_at = time.monotonic()

    def patience(self) -> float | None:
        """How many more seconds to wait, or None for ever. Raises TimeoutError when none are left."""
        if self._timeout is None:
            return None
        left = self._active_at + self._timeout - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return left


class BeliefFeed(Feed[Fact]):
    """The service pushes beliefs as they change."""

    def __init__(self, prefix: Data, timeout: float | None) -> None:
        super().__init__(timeout)
        self._prefix = prefix

    def request(self) -> Message:
        return prefix_request("watch", self._prefix)

    def items(self, reply: Message) -> list[Fact]:
        return [Fact.from_json(item) for item in checked(reply)["items"]]


class MailFeed(Feed[Mail]):
    """Mail is pulled one message at a time, so that none expires or is done while it sits in a buffer."""

    asks_each_time = True
    _after: str | None = None

    def request(self) -> Message:
        return {"op": "next_mail", "after": self._after}

    def items(self, reply: Message) -> list[Mail]:
        self._after = checked(reply)["after"]
        return [Mail.from_json(item) for item in reply["items"]]
