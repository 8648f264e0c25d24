"""A long run of large requests, in bounded memory.

The next request is made while the service works on the last. That takes a connection of its own, so other
threads' calls go on meanwhile. While the service is down or restarts, the requests go in batches as any do.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import islice

from tines.client.channel import Channel
from tines.robot.protocol import Message, checked
from tines.service.home import Home

AT_ONCE = 16
"""The most requests that are made before the first of them is answered."""

Exchange = Callable[[list[Message]], list[Message]]


class Pipeline:
    """Any request may be sent twice. `exchange` is the client's usual way, with its retries."""

    def __init__(self, home: Home, timeout: float, exchange: Exchange) -> None:
        self._home = home
        self._timeout = timeout
        self._exchange = exchange

    def ask(self, request: Message) -> Message:
        """One reply, which may be an error."""
        return self._exchange([request])[0]

    def replies(self, requests: Iterator[Message]) -> Generator[Message, None, None]:
        """In the order of the requests. It raises the first error."""
        unanswered: deque[Message] = deque()
        while True:
            yield from self._from_service(requests, unanswered)
            if not (batch := [*unanswered, *islice(requests, AT_ONCE - len(unanswered))]):
                return
            unanswered.clear()
            yield from map(checked, self._exchange(batch))

    def _from_service(self, requests: Iterator[Message], unanswered: deque[Message]) -> Iterator[Message]:
        """It stops early if the service is down, or goes."""
        try:
            channel = Channel(self._home)
        except ConnectionError:
            return
        with closing(channel):
            while (request := next(requests, None)) or unanswered:
                try:
                    if request:
                        unanswered.append(request)
                        channel.write([request], self._timeout)
                        channel.flush(self._timeout)
                        if len(unanswered) == 1:
                            continue
                    reply = channel.read(self._timeout)
                except (ConnectionError, TimeoutError):
                    return
                unanswered.popleft()
                yield checked(reply)
