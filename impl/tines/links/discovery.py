"""Multicast beacons on named network interfaces, which may come and go. Linux only."""

import errno
import fcntl
import selectors
import socket
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from tines.core.transport import SendError
from tines.links.base import LinkError
from tines.links.endpoint import SocketAddress, mapped

PORT = 7466
GROUPS = {socket.AF_INET: "239.255.74.65", socket.AF_INET6: "ff02::7465"}
BEACON_MS = 1000
FIRST_BEACONS_MS = (150, 150, 300)  # Wi-Fi does not resend multicast, so a newcomer repeats itself.

# From the kernel's sockios.h, if.h and in.h; Python does not export them.
_SIOCGIFFLAGS, _SIOCGIFADDR = 0x8913, 0x8915
_IFF_UP, _IFF_LOOPBACK, _IFF_RUNNING, _IFF_MULTICAST = 0x1, 0x8, 0x40, 0x1000
_IP_MULTICAST_ALL = 49

_NO_ADDRESS = (errno.EADDRNOTAVAIL, errno.ENETUNREACH)


class Discovery:
    """Sends beacons from the link's own socket, so that answers come to it, and listens for those of others.

    Its listening sockets are kept registered with `selector`.
    """

    def __init__(
        self,
        patterns: Sequence[str],
        sender: socket.socket,
        beacon: Callable[[SocketAddress], SendError | None],
        families: Sequence[socket.AddressFamily],
        selector: selectors.BaseSelector,
    ) -> None:
        if sys.platform != "linux":
            raise LinkError("discovery on an interface needs Linux; list the other robots as peers instead")
        self.problems: dict[str, str | None] = dict.fromkeys(patterns, "not tried yet")
        """For each pattern, why no beacon goes out on it, or None."""
        self.due = 0
        self._sender, self._families, self._selector = sender, families, selector
        self._beacon = beacon
        self._kernel = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)  # Only this family answers `_ask`.
        self._listeners: dict[tuple[int, socket.AddressFamily], socket.socket] = {}
        self._pauses: Iterator[int] = iter(())

    def announce(self, now: int) -> None:
        """Look at the interfaces afresh, and send a beacon by each that works."""
        interfaces = socket.if_nameindex()
        working: set[tuple[int, socket.AddressFamily]] = set()
        for pattern in self.problems:
            problems = [
                self._announce_on(index, name, working)
                for index, name in interfaces
                if name == pattern or (fnmatchcase(name, pattern) and not self._flags(name) & _IFF_LOOPBACK)
            ]
            if not problems:
                names = ", ".join(name for _, name in interfaces)
                problems = [f"there is no interface {pattern!r}; this machine has {names}"]
            self.problems[pattern] = "; ".join(map(str, problems)) if all(problems) else None
        for key in self._listeners.keys() - working:
            self._stop_listening(key)
        self.due = now + next(self._pauses, BEACON_MS)

    def close(self) -> None:
        """Leave the groups."""
        self._kernel.close()
        for key in list(self._listeners):
            self._stop_listening(key)

    def _announce_on(
        self, index: int, name: str, working: set[tuple[int, socket.AddressFamily]]
    ) -> str | None:
        flags = self._flags(name)
        if not flags & _IFF_UP:
            return f"{name} is down"
        if not flags & _IFF_RUNNING:
            return f"{name} is not connected"
        if not flags & (_IFF_MULTICAST | _IFF_LOOPBACK):
            return f"{name} has no multicast; list the other robots as peers instead"
        reason = ""
        for family in self._families:
            try:
                if (index, family) not in working:
                    self._announce_by(index, name, family)
                    working.add((index, family))
            except (OSError, SendError) as error:
                cause = error.__cause__ or error
                if not reason and getattr(cause, "errno", None) not in _NO_ADDRESS:
                    reason = f"cannot discover on {name}: {cause}"
        if any((index, family) in working for family in self._families):
            return None
        return reason or f"{name} has no address that can be used yet"

    def _announce_by(self, index: int, name: str, family: socket.AddressFamily) -> None:
        group: SocketAddress = (GROUPS[family], PORT, 0, index)
        if family == socket.AF_INET:
            # Without an address of its own, the interface would borrow one that peers cannot answer.
            self._ask(_SIOCGIFADDR, name)
            self._sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, struct.pack("8xi", index))
            group = mapped(group[:2]) if self._sender.family == socket.AF_INET6 else group[:2]
        if error := self._beacon(group):
            raise error
        if (index, family) not in self._listeners:
            self._listeners[index, family] = listener = _listen(index, family)
            self._selector.register(listener, selectors.EVENT_READ)
            self._pauses = iter(FIRST_BEACONS_MS)

    def _stop_listening(self, key: tuple[int, socket.AddressFamily]) -> None:
        listener = self._listeners.pop(key)
        self._selector.unregister(listener)
        listener.close()

    def _flags(self, name: str) -> int:
        with suppress(OSError):  # It has just vanished.
            return int.from_bytes(self._ask(_SIOCGIFFLAGS, name)[16:18], sys.byteorder)
        return 0

    def _ask(self, request: int, name: str) -> bytes:
        return fcntl.ioctl(
            self._kernel, request, struct.pack("16s24x", name.encode(errors="surrogateescape"))
        )


def _listen(index: int, family: socket.AddressFamily) -> socket.socket:
    """A socket that gets the beacons of one interface alone, and shares them with other services."""
    listener = socket.socket(family, socket.SOCK_DGRAM)
    try:
        listener.setblocking(False)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        group = socket.inet_pton(family, GROUPS[family])
        if family == socket.AF_INET:
            listener.setsockopt(socket.IPPROTO_IP, _IP_MULTICAST_ALL, 0)
            listener.bind((GROUPS[family], PORT))
            listener.setsockopt(
                socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, struct.pack("4s4xi", group, index)
            )
        else:
            listener.bind((GROUPS[family], PORT, 0, index))
            listener.setsockopt(
                socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, struct.pack("16sI", group, index)
            )
    except OSError:
        listener.close()
        raise
    return listener
