"""Sealed frames over UDP, to fixed peers and to those found on an interface."""

import os
import selectors
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from tines.core.transport import Addr
from tines.links.base import LinkError, LinkStatus, PeerStatus, earliest
from tines.links.discovery import Discovery
from tines.links.endpoint import Endpoint, LookedUp, SocketAddress, look_up_later, read_shown, show
from tines.links.handoff import Handoff
from tines.links.sealed.envelope import BUNDLE, TRIAL
from tines.links.sealed.gate import Gate
from tines.links.sealed.link import READS_PER_POLL, DatagramLink
from tines.links.udp_socket import READ_BYTES, UdpSocket

LOOK_UP_MS = 2000
_LONGEST_POLL_MS = 1000

# The link finds the size for these itself. A 1.0 peer's frames need the kernel to fragment them.
_NEVER_FRAGMENTED = (BUNDLE, TRIAL)


@dataclass(slots=True)
class _HostName:
    """A fixed peer whose address may be unknown, or may change."""

    endpoint: Endpoint
    problem: str | None = "being looked up"
    due: int | None = 0  # None while a look-up runs.


class UdpLink(DatagramLink[SocketAddress]):
    """One socket, on `listen` or else on every address at a port that the system picks."""

    def __init__(
        self,
        fleet_key: bytes,
        listen: str | None = None,
        peers: Sequence[str] = (),
        interfaces: Sequence[str] = (),
        gate: Gate | None = None,
    ) -> None:
        super().__init__(
            fleet_key,
            transmit=self._send_to,
            receive=self._receive_from,
            entropy=os.urandom,
            name_of=show,
            gate=gate,
        )
        self._hosts: dict[str, _HostName] = {}
        self._found: Handoff[LookedUp] | None = None
        self._discovery: Discovery | None = None
        self._due: int | None = 0
        self._ticked_at = time.monotonic()
        self._socket = UdpSocket(Endpoint("", 0) if listen is None else Endpoint.parse(listen, "listen"))
        self.name, self._family = self._socket.name, self._socket.family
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

    def fileno(self) -> int:
        """Readable when a packet, a beacon or a looked-up name waits."""
        return self._selector.fileno()

    def tick(self, now: int) -> None:
        """Take in beacons and names, and run the timers."""
        self._ticked_at = time.monotonic()
        self._sealer.tick(now)
        if self._discovery or self._hosts:
            for key, _ in self._selector.select(0):
                if key.fileobj is self._found:
                    self._take_names(now)
                elif key.fileobj is not self._socket:
                    self._read_beacons(cast(socket.socket, key.fileobj))
        if self._due is not None and self._due <= now:
            self._look_up_names(now)
            if self._discovery and self._discovery.due <= now:
                self._discovery.announce(now)
            beacon_at = self._discovery.due if self._discovery else None
            self._due = earliest([beacon_at, *(host.due for host in self._hosts.values())])

    def send(self, addr: Addr, frame: bytes) -> None:
        """Take one frame to seal and send, or raise `Busy` while the path is full."""
        self._catch_up()
        super().send(addr, frame)

    def flush(self, now: int) -> None:
        """Send the packets that were waiting for more frames."""
        self._ticked_at = time.monotonic()
        super().flush(now)

    def next_tick(self) -> int | None:
        """The next knock, keepalive, beacon or look-up."""
        sealer_due, due = self._sealer.next_tick(), self._due
        return sealer_due if due is None else earliest((sealer_due, due))

    def lists(self, address: str) -> bool:
        """Whether it is an address of one of `peers`."""
        found = read_shown(address, self._family)
        return found is not None and self._sealer.lists(self._socket.remote(found))

    def recall(self, address: str) -> None:
        """Call there for a while, if it is a UDP address that this socket can reach."""
        if found := read_shown(address, self._family):
            self._sealer.recall(self._socket.remote(found))

    def status(self) -> list[LinkStatus]:
        """The socket with its peers, then each interface."""
        (own,) = super().status()
        peers = {peer.address: peer for peer in own.peers}
        for name, host in self._hosts.items():
            if host.problem and not self._sealer.reaches(name):
                peers[name] = PeerStatus(name, host.problem)
        interfaces = self._discovery.problems.items() if self._discovery else ()
        return [
            replace(own, peers=tuple(peers.values())),
            *(LinkStatus(f"discovery:{pattern}", True, problem) for pattern, problem in interfaces),
        ]

    def close(self) -> None:
        """Say goodbye and close the sockets."""
        super().close()
        for part in (self._discovery, self._found, self._selector, self._socket):
            if part is not None:
                part.close()

    def _add_peer(self, text: str) -> None:
        endpoint = Endpoint.parse(text, "peer")
        if not endpoint.host or not endpoint.port:
            raise LinkError(f"peer address {text!r} needs a host and a port other than 0, like 10.0.0.2:7465")
        name, family = f"udp:{endpoint}", endpoint.literal_family
        if family and self._family not in (family, socket.AF_UNSPEC):
            raise LinkError(
                f"peer {endpoint} cannot be reached from {self.name}, as one is IPv4 and the other IPv6; "
                "listen on :PORT, which serves both"
            )
        if family and "%" not in endpoint.host:
            self._sealer.call(name, [self._socket.remote(address) for address in endpoint.look_up(family)])
            return
        self._hosts[name] = _HostName(endpoint)
        if self._found is None:
            self._found = Handoff()
            self._selector.register(self._found, selectors.EVENT_READ)

    def _discover(self, interfaces: Sequence[str]) -> None:
        host = self._socket.raw.getsockname()[0]
        if (host == "::1" or host.startswith("127.")) and list(interfaces) != ["lo"]:
            raise LinkError(f"robots on {interfaces[0]} cannot answer {self.name}; listen on :PORT instead")
        families = [self._family] if self._family else [socket.AF_INET, socket.AF_INET6]
        self._discovery = Discovery(interfaces, self._socket.raw, self.beacon, families, self._selector)

    def _look_up_names(self, now: int) -> None:
        for name, host in self._hosts.items():
            if host.due is None or host.due > now:
                continue
            if self._sealer.reaches(name):
                host.due = now + LOOK_UP_MS
            elif (found := self._found) is not None:
                host.due = None
                look_up_later(host.endpoint, self._family, name, found)

    def _take_names(self, now: int) -> None:
        while self._found is not None and (found := self._found.take()):
            name, outcome = found
            host = self._hosts[name]
            host.due, self._due = now + LOOK_UP_MS, now
            # A failure keeps the last addresses: a robot out of the resolver's reach may still be in ours.
            host.problem = outcome if isinstance(outcome, str) else None
            if not isinstance(outcome, str):
                self._sealer.call(name, [self._socket.remote(address) for address in outcome])
                self._sealer.tick(now)

    def _read_beacons(self, listener: socket.socket) -> None:
        for _ in range(READS_PER_POLL):
            try:
                packet, address = listener.recvfrom(READ_BYTES)
            except OSError:
                return
            self._sealer.receive(self._socket.remote(address), packet)

    def _receive_from(self) -> tuple[bytes, SocketAddress, int] | None:
        self._catch_up()
        return self._socket.receive()

    def _catch_up(self) -> None:
        """Or the time that a poll takes would look like a queue on the network."""
        self._sealer.catch_up(min(int(1000 * (time.monotonic() - self._ticked_at)), _LONGEST_POLL_MS))

    def _send_to(self, remote: SocketAddress, packet: bytes) -> None:
        self._socket.send(remote, packet, whole=packet[1] in _NEVER_FRAGMENTED)
