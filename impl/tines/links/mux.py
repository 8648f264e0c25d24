"""Several links as one."""

import selectors
from collections import deque
from collections.abc import Iterable

from tines.core.transport import Addr, Busy, Contact, Event, Lost, MeasuredPath, SendError
from tines.links.base import Link, LinkStatus, earliest

BUSY_RETRY_MS = 20
_ANY_MTU = 1500


class Links(Link):
    """Polls its links in turn, and sends each frame by the one that reported the address."""

    def __init__(self, links: Iterable[Link]) -> None:
        self._links = list(links)
        self._turns = deque(self._links)
        self._routes: dict[Addr, Link] = {}
        # Made by `fileno`, so that links without a descriptor can be driven too.
        self._selector: selectors.DefaultSelector | None = None
        self._now = 0
        self._blocked = False

    def poll(self) -> Event | None:
        """The next event of any link."""
        for _ in self._links:
            link = self._turns[0]
            self._turns.rotate()
            event = link.poll()
            if event is not None:
                if type(event) is Contact:
                    self._routes[event.addr] = link
                elif type(event) is Lost:
                    self._routes.pop(event.addr, None)
                return event
        return None

    def send(self, addr: Addr, frame: bytes) -> None:
        """Send by the link that `addr` is on."""
        link = self._routes.get(addr)
        if link is None:
            raise SendError(f"no link is in contact with {addr}")
        try:
            link.send(addr, frame)
        except Busy:
            self._blocked = True
            raise
        self._blocked = False

    def mtu(self) -> int:
        """The largest frame that every link takes."""
        return min((link.mtu() for link in self._links), default=_ANY_MTU)

    def mtu_for(self, addr: Addr) -> int:
        """The largest frame for the link that `addr` is on."""
        link = self._routes.get(addr)
        return self.mtu() if link is None else link.mtu_for(addr)

    def measured_path(self, addr: Addr) -> MeasuredPath | None:
        """As the link that `addr` is on has it."""
        link = self._routes.get(addr)
        return None if link is None else link.measured_path(addr)

    def flush(self, now: int) -> None:
        """Flush every link."""
        for link in self._links:
            link.flush(now)

    def lists(self, address: str) -> bool:
        """Whether any link does."""
        return any(link.lists(address) for link in self._links)

    def recall(self, address: str) -> None:
        """Each link ignores an address that is not of its kind."""
        for link in self._links:
            link.recall(address)

    def fileno(self) -> int:
        """Readable while any link has work."""
        if self._selector is None:
            descriptors = [link.fileno() for link in self._links]
            self._selector = selectors.DefaultSelector()
            for descriptor in descriptors:
                self._selector.register(descriptor, selectors.EVENT_READ)
        return self._selector.fileno()

    def tick(self, now: int) -> None:
        """Run every link's timers."""
        self._now = now
        self._blocked = False
        for link in self._links:
            link.tick(now)

    def next_tick(self) -> int | None:
        """The soonest timer of any link."""
        return earliest(link.next_tick() for link in self._links)

    def wake_at(self, next_poll: int | None) -> int | None:
        """When the loop must next run, given `Node.next_poll`.

        A node whose every send was `Busy` asks to be polled at once. Waiting here keeps that from spinning.
        """
        if self._blocked and next_poll is not None:
            next_poll = max(next_poll, self._now + BUSY_RETRY_MS)
        return earliest((next_poll, self.next_tick()))

    def status(self) -> list[LinkStatus]:
        """One entry for each link."""
        return [status for link in self._links for status in link.status()]

    def close(self) -> None:
        """Close every link."""
        if self._selector is not None:
            self._selector.close()
        for link in self._links:
            link.close()
