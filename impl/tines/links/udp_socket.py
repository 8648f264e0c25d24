"""The UDP link's socket, and the three things that it asks of Linux. Elsewhere it does without them.

A reply leaves from the address that was called, since a NAT or firewall lets no other through. A packet
says how long it has waited here, so that a slow disk is not taken for a slow network. And a packet may be
sent whole or not at all, which is how a path's size is found (RFC 8899).
"""

import errno
import socket
import struct
import sys
import time
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias

from tines.core.transport import Busy, SendError
from tines.links.base import LinkError
from tines.links.endpoint import Endpoint, SocketAddress, mapped, show

READ_BYTES = 2048

_BUFFER_BYTES = 1 << 20
_ANCILLARY_BYTES = 128  # A timestamp, and the local address in both families' forms.
_CLOCK_STEP_NS = 2_000_000

# From the kernel's socket.h, in.h and in6.h; Python does not export them.
_SO_TIMESTAMP, _IP_PKTINFO = 29, 8
_MTU_DISCOVER = ((socket.IPPROTO_IP, 10), (socket.IPPROTO_IPV6, 23))
_PMTUDISC_PROBE = 3
_TIMEVAL = struct.Struct("ll")
_IN_PKTINFO = struct.Struct("4x4s4x")  # Its `ipi_spec_dst`, which is our own address even for a broadcast.
_IN6_PKTINFO = struct.Struct("16sI")

_Ancillary: TypeAlias = list[tuple[int, int, bytes]]


class _Source(tuple[Any, ...]):
    """Where a packet came from. It equals the plain address, but also knows which of ours was called."""

    ancillary: _Ancillary

    @cached_property
    def reply_options(self) -> _Ancillary:
        """What makes a reply leave from that address, or nothing if the kernel would pick it anyway.

        Insisting even then would keep a robot that moves from LTE to Wi-Fi sending from its LTE address.
        """
        told = {(level, kind): data for level, kind, data in self.ancillary}
        if data := told.get((socket.IPPROTO_IP, _IP_PKTINFO)):
            (called,) = _IN_PKTINFO.unpack(data)
            option = socket.IPPROTO_IP, _IP_PKTINFO, _IN_PKTINFO.pack(called)
        elif (data := told.get((socket.IPPROTO_IPV6, socket.IPV6_PKTINFO))) and data[0] != 0xFF:  # Multicast.
            called, interface = _IN6_PKTINFO.unpack(data)
            is_link_local = called[0] == 0xFE and called[1] & 0xC0 == 0x80
            data = _IN6_PKTINFO.pack(called, interface if is_link_local else 0)
            option = socket.IPPROTO_IPV6, socket.IPV6_PKTINFO, data
        else:
            return []
        return [] if _usual_source(self).endswith(called) else [option]


class UdpSocket:
    """Bound to `listen`, or with no host to every address. It never blocks."""

    def __init__(self, listen: Endpoint) -> None:
        self.raw, self.family = _bind(listen)
        """`family` is the one that it serves, or `AF_UNSPEC` for both."""
        self.name = show(self.raw.getsockname())
        self._usual_mtu_modes = _ask_of_linux(self.raw) if sys.platform == "linux" else {}
        self._sends_whole = False
        self._wall_offset_ns = _wall_offset_ns()  # As it was when the socket was last found empty.

    def fileno(self) -> int:
        """Readable while a packet waits."""
        return self.raw.fileno()

    def remote(self, address: SocketAddress) -> SocketAddress:
        """An address as this socket spells it."""
        return mapped(address) if self.raw.family == socket.AF_INET6 else address

    def receive(self) -> tuple[bytes, SocketAddress, int] | None:
        """The next packet, its source, and the milliseconds since it reached this machine, or 0 if unsure."""
        try:
            packet, ancillary, _, address = self.raw.recvmsg(READ_BYTES, _ANCILLARY_BYTES)
        except OSError:
            self._wall_offset_ns = _wall_offset_ns()
            return None
        source = _Source(address)
        source.ancillary = ancillary
        for level, kind, data in ancillary:
            if kind == _SO_TIMESTAMP and level == socket.SOL_SOCKET:
                return packet, source, self._ms_since(data)
        return packet, source, 0

    def send(self, remote: SocketAddress, packet: bytes, *, whole: bool) -> None:
        """Raises `Busy` or another `SendError`. A reply needs the very `remote` that `receive` gave.

        A `whole` packet is never fragmented, and is tried whatever the kernel believes of the path's MTU.
        """
        try:
            if whole != self._sends_whole:
                for (level, option), usual in self._usual_mtu_modes.items():
                    self.raw.setsockopt(level, option, _PMTUDISC_PROBE if whole else usual)
                self._sends_whole = whole
            if not (type(remote) is _Source and remote.reply_options and self._reply(remote, packet)):
                self.raw.sendto(packet, remote)
        except OSError as error:
            if error.errno in (errno.EAGAIN, errno.ENOBUFS):
                raise Busy("the network cannot keep up") from error
            raise SendError(f"cannot send to it from {self.name}: {error.strerror}") from error

    def close(self) -> None:
        """Release the port."""
        self.raw.close()

    def _reply(self, source: _Source, packet: bytes) -> bool:
        """False if the address that was called, or its interface, has gone."""
        try:
            self.raw.sendmsg([packet], source.reply_options, 0, source)
        except OSError as error:
            if error.errno in (errno.EINVAL, errno.ENETUNREACH, errno.ENODEV, errno.EADDRNOTAVAIL):
                return False
            raise
        return True

    def _ms_since(self, timeval: bytes) -> int:
        seconds, microseconds = _TIMEVAL.unpack(timeval)
        waited_ms: int = (time.time_ns() // 1000 - seconds * 1_000_000 - microseconds) // 1000
        # The stamp is the wall clock's, and may be from either side of a step in that.
        if waited_ms <= 0 or abs(_wall_offset_ns() - self._wall_offset_ns) > _CLOCK_STEP_NS:
            return 0
        return waited_ms


def _wall_offset_ns() -> int:
    """Only a step or a suspend changes it: both clocks are slewed alike."""
    return time.time_ns() - time.monotonic_ns()


def _usual_source(remote: SocketAddress) -> bytes:
    """The address from which the kernel would send to `remote`, or nothing. No packet is sent."""
    family = _family_of(remote)
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as asker:
        if family == socket.AF_INET6:
            asker.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        asker.connect(remote)
        return socket.inet_pton(family, asker.getsockname()[0])
    return b""


def _family_of(address: SocketAddress) -> socket.AddressFamily:
    return socket.AF_INET if len(address) == 2 else socket.AF_INET6


def _ask_of_linux(udp: socket.socket) -> dict[tuple[int, int], int]:
    """Ask what is to be told of each packet, and return the present value of each MTU option that works."""
    wanted = [(socket.SOL_SOCKET, _SO_TIMESTAMP)]
    if udp.getsockname()[0] in ("0.0.0.0", "::"):
        wanted += [(socket.IPPROTO_IP, _IP_PKTINFO), (socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO)]
    # An IPv6 socket needs IPv4's options too, for its IPv4 peers. An IPv4 socket refuses IPv6's.
    for level, option in wanted:
        with suppress(OSError):
            udp.setsockopt(level, option, 1)
    modes = {}
    for level, option in _MTU_DISCOVER:
        with suppress(OSError):
            modes[level, option] = udp.getsockopt(level, option)
    return modes


def _bind(listen: Endpoint) -> tuple[socket.socket, socket.AddressFamily]:
    try:
        if not listen.host:
            listen = Endpoint("::" if socket.has_dualstack_ipv6() else "0.0.0.0", listen.port)
        address = listen.look_up(socket.AF_UNSPEC)[0]
        family = _family_of(address)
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
