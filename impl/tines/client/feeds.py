"""What the endless iterators ask and yield, apart from how they wait."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from tines.client.items import Data, Fact, Mail, prefix_request
from tines.client.outcomes import Goal, Outcome, wait_request
from tines.common.errors import TinesError
from tines.robot.protocol import Message, checked

Item = TypeVar("Item")
_LOOK_AGAIN_S = 60


class Feed(ABC, Generic[Item]):
    """A subscription that outlives connections."""

    asks_each_time = False

    def __init__(self, timeout: float | None) -> None:
        if timeout is not None and timeout <= 0:
            raise TinesError(
                "invalid", "the timeout must be above 0: get(), inbox() and outcome() do not wait"
            )
        self._timeout = timeout
        self._active_at = time.monotonic()

    @abstractmethod
    def request(self) -> Message:
        """What to ask the service now."""

    @abstractmethod
    def items(self, reply: Message) -> list[Item]:
        """What a reply holds."""

    def while_down(self) -> Message | None:
        """What to ask the store, if anything, each time that the service is found to be down."""
        return None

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

    def __init__(self, prefix: Data, timeout: float | None, deletes: bool) -> None:
        super().__init__(timeout)
        self._request = prefix_request("watch", prefix) | {"deletes": deletes}

    def request(self) -> Message:
        return self._request

    def items(self, reply: Message) -> list[Fact]:
        return [Fact.from_json(item) for item in checked(reply)["items"]]


class ArrivalFeed(Feed[Fact]):
    """Every fact is pulled by cursor, so a slow reader loses none, and a new connection carries on."""

    asks_each_time = True

    def __init__(
        self,
        prefix: Data,
        timeout: float | None,
        after: str | None,
        on_missed: Callable[[int], object] | None,
    ) -> None:
        super().__init__(timeout)
        self._request = prefix_request("next_facts", prefix)
        self._after = after
        self._on_missed = on_missed or _warn_of_missed

    def request(self) -> Message:
        return self._request | {"after": self._after}

    def items(self, reply: Message) -> list[Fact]:
        if missed := checked(reply)["missed"]:
            self._on_missed(missed)
        if reply["more"]:
            self.resume()  # Passing over other topics is not waiting.
        self._after = reply["cursor"]
        return [Fact.from_json(item) for item in reply["items"]]


def describe_missed(count: int) -> str:
    """What a logger is told of facts that it never saw."""
    facts = "1 fact was" if count == 1 else f"{count:,} facts were"
    return f"{facts} dropped by a quota or a keep rule before being read (all topics count)"


def _warn_of_missed(count: int) -> None:
    logging.getLogger("tines").warning(describe_missed(count))


class MailFeed(Feed[Mail]):
    """Mail is pulled one message at a time, so that none expires or is done while it sits in a buffer."""

    asks_each_time = True
    _after: str | None = None

    def request(self) -> Message:
        return {"op": "next_mail", "after": self._after}

    def items(self, reply: Message) -> list[Mail]:
        self._after = checked(reply)["after"]
        return [Mail.from_json(item) for item in reply["items"]]


class OutcomeFeed(Feed[Outcome]):
    """Outcomes are pulled by cursor, so a new connection carries on."""

    asks_each_time = True

    def __init__(self, timeout: float | None) -> None:
        super().__init__(timeout)
        self._after: str | None = None

    def request(self) -> Message:
        return {"op": "next_outcomes", "after": self._after}

    def items(self, reply: Message) -> list[Outcome]:
        self._after = checked(reply)["after"]
        return [Outcome.from_json(item) for item in reply["items"]]


class WaitFeed(Feed[Outcome]):
    """Gives one outcome, once it has settled. Without a service it can still expire, or be cancelled."""

    def __init__(
        self, mail_id: str, until: Goal, timeout: float | None, on_down: Callable[[], object] | None = None
    ) -> None:
        super().__init__(timeout)
        self._request = wait_request(mail_id, until)
        self._on_down = on_down
        self._look_at = 0.0

    def request(self) -> Message:
        self._look_at = 0.0
        return self._request

    def items(self, reply: Message) -> list[Outcome]:
        if checked(reply)["settled"]:
            return [Outcome.from_json(reply)]
        self._look_at = time.monotonic() + min(reply["remaining_ms"] / 1000, _LOOK_AGAIN_S)
        if self._on_down:
            self._on_down()
        return []

    def while_down(self) -> Message | None:
        return self._request if time.monotonic() >= self._look_at else None
