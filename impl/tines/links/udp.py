"""Sealed frames over UDP, to fixed peers and to those found on an interface."""

import errno
import selectors
import socket
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import cast

from tines.core.transport import Addr, Busy, Event, SendError
from tines.links.base import Link, LinkError, LinkStatus, PeerStatus, earliest
from tines.links.discovery import Discovery
from tines.links.endpoint import Endpoint, LookedUp, SocketAddress, look_up_later, mapped, show
from tines.links.handoff import Handoff
from tines.links.sealer import Sealer

MTU = 1400  # With the envelope, UDP and IPv6, this fits in one Ethernet frame.
LOOK_UP_MS = 2000
READS_PER_POLL = 32  # So that a flood cannot keep the caller from its other work.

_READ_BYTES = 2048
_BUFFER_BYTES = 1 << 20


@dataclass(slots=True)
class _Name:
    """A fixed peer whose address may be unknown, or may change."""

    endpoint: Endpoint
    problem: str | None = "being looked up"
    due: int | None = 0  # None while a look-up runs.


class UdpLink(Link):
    """One socket, on `listen` or else on every address at a port that the system picks."""

    def __init__(
        self,
        fleet_key: bytes,
        listen: str | None = None,
        peers: Sequence[str] = (),
        interfaces: Sequence[str] = (),
    ) -> None:
        self._sealer: Sealer[SocketAddress] = Sealer(fleet_key, self._transmit, show)
        self._names: dict[str, _Name] = {}
        self._found: Handoff[LookedUp] | None = None
        self._discovery: Discovery | None = None
        self._due: int | None = 0
        self._socket, self._family = _bind(
            Endpoint("", 0) if listen is None else Endpoint.parse(listen, "listen")
        )
        self.name = show(self._socket.getsockname())
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)
        try:
            for peer in peers:
                self._add_peer(peer)
            if interfaces:
                self._discover(interfaces)
        except LinkError:
            self.close()
            raise

    def poll(self) -> Event | None:
        """The next event, reading a bounded number of packets to find one."""
        events = self._sealer.events
        if not events:
            self._read(self._socket, until_event=True)
        return events.popleft() if events else None

    def send(self, addr: Addr, frame: bytes) -> None:
        """Seal one frame and send it."""
        if len(frame) > MTU:
            raise SendError(f"a frame of {len(frame)} bytes is over the MTU of {MTU}")
        self._sealer.send(addr, frame)

    def mtu(self) -> int:
        """1,400 bytes."""
        return MTU

    def fileno(self) -> int:
        """Readable when a packet, a beacon or a looked-up name waits."""
        return self._selector.fileno()

    def tick(self, now: int) -> None:
        """Take in beacons and names, and run the timers."""
        self._sealer.tick(now)
        if self._discovery or self._names:
            for key, _ in self._selector.select(0):
                if key.fileobj is self._found:
                    self._take_names(now)
                elif key.fileobj is not self._socket:
                    self._read(cast(socket.socket, key.fileobj), until_event=False)
        if self._due is not None and self._due <= now:
            self._look_up_names(now)
            if self._discovery and self._discovery.due <= now:
                self._discovery.announce(now)
            beacon_at = self._discovery.due if self._discovery else None
            self._due = earliest([beacon_at, *(name.due for name in self._names.values())])

    def next_tick(self) -> int | None:
        """The next knock, keepalive, beacon or look-up."""
        sealer_due, due = self._sealer.next_tick(), self._due
        return sealer_due if due is None else earliest((sealer_due, due))

    def status(self) -> list[LinkStatus]:
        """The socket with its peers, then each interface."""
        peers = {peer.address: peer for peer in self._sealer.peers()}
        for title, name in self._names.items():
            if name.problem and not self._sealer.reaches(title):
                peers[title] = PeerStatus(title, name.problem)
        traffic, drops = asdict(self._sealer.traffic), dict(self._sealer.drops)
        interfaces = self._discovery.problems.items() if self._discovery else ()
        return [
            LinkStatus(self.name, True, None, tuple(peers.values()), traffic, drops),
            *(LinkStatus(f"discovery:{pattern}", True, problem) for pattern, problem in interfaces),
        ]

    def close(self) -> None:
        """Say goodbye and close the sockets."""
        self._sealer.close()
        for part in (self._discovery, self._found, self._selector, self._socket):
            if part is not None:
                part.close()

    def _add_peer(self, text: str) -> None:
        endpoint = Endpoint.parse(text, "peer")
        if not endpoint.host or not endpoint.port:
            raise LinkError(f"peer address {text!r} needs a host and a port other than 0, like 10.0.0.2:7465")
        title, family = f"udp:{endpoint}", endpoint.literal_family
        if family and self._family not in (family, socket.AF_UNSPEC):
            raise LinkError(
                f"peer {endpoint} cannot be reached from {self.name}, as one is IPv4 and the other IPv6; "
                "listen on :PORT, which serves both"
            )
        if family and "%" not in endpoint.host:
            self._sealer.call(title, [self._place(address) for address in endpoint.look_up(family)])
            return
        self._names[title] = _Name(endpoint)
        if self._found is None:
            self._found = Handoff()
            self._selector.register(self._found, selectors.EVENT_READ)

    def _discover(self, interfaces: Sequence[str]) -> None:
        host = self._socket.getsockname()[0]
        if (host == "::1" or host.startswith("127.")) and list(interfaces) != ["lo"]:
            raise LinkError(f"robots on {interfaces[0]} cannot answer {self.name}; listen on :PORT instead")
        families = [self._family] if self._family else [socket.AF_INET, socket.AF_INET6]
        self._discovery = Discovery(interfaces, self._socket, self._sealer.beacon, families, self._selector)

    def _look_up_names(self, now: int) -> None:
        for title, name in self._names.items():
            if name.due is None or name.due > now:
                continue
            if self._sealer.reaches(title):
                name.due = now + LOOK_UP_MS
            elif (found := self._found) is not None:
                name.due = None
                look_up_later(name.endpoint, self._family, title, found)

    def _take_names(self, now: int) -> None:
        while self._found is not None and (found := self._found.take()):
            title, outcome = found
            name = self._names[title]
            name.due, self._due = now + LOOK_UP_MS, now
            # A failure keeps the last addresses: a robot out of the resolver's reach may still be in ours.
            name.problem = outcome if isinstance(outcome, str) else None
            if not isinstance(outcome, str):
                self._sealer.call(title, [self._place(address) for address in outcome])
                self._sealer.tick(now)

    def _place(self, address: SocketAddress) -> SocketAddress:
        return mapped(address) if self._socket.family == socket.AF_INET6 else address

    def _read(self, source: socket.socket, until_event: bool) -> None:
        sealer = self._sealer
        for _ in range(READS_PER_POLL):
            try:
                packet, address = source.recvfrom(_READ_BYTES)
            except OSError:
                return
            sealer.receive(address if source is self._socket else self._place(address), packet)
            if until_event and sealer.events:
                return

    def _transmit(self, place: SocketAddress, packet: bytes) -> None:
        try:
            self._socket.sendto(packet, place)
        except OSError as error:
            if error.errno in (errno.EAGAIN, errno.ENOBUFS):
                raise Busy("the network cannot keep up") from error
            raise SendError(f"cannot send to it from {self.name}: {error.strerror}") from error


def _bind(listen: Endpoint) -> tuple[socket.socket, socket.AddressFamily]:
    """A socket, and the one family that it serves, or `AF_UNSPEC` for both."""
    try:
        if not listen.host:
            listen = Endpoint("::" if socket.has_dualstack_ipv6() else "0.0.0.0", listen.port)
        address = listen.look_up(socket.AF_UNSPEC)[0]
        family = socket.AF_INET if len(address) == 2 else socket.AF_INET6
        udp = socket.socket(family, socket.SOCK_DGRAM)
        try:
            udp.setblocking(False)
            udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            udp.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
            if family == socket.AF_INET6:
                udp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            udp.bind(address)
        except OSError:
            udp.close()
            raise
    except OSError as error:
        advice = {
            errno.EADDRINUSE: "stop the program that has the port, or choose another",
            errno.EACCES: "choose a port above 1023",
        }.get(error.errno or 0, "give an address of this machine, or :PORT for all of them")
        raise LinkError(f"cannot listen on {listen}: {error.strerror}; {advice}") from error
    return udp, socket.AF_UNSPEC if address[0] == "::" else family
