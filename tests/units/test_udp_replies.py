"""From which address a reply leaves, and how long a packet is said to have waited. The socket is made up."""

import errno
import socket
import struct
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock, call

import pytest

from tines.links import udp_socket
from tines.links.endpoint import Endpoint

V4, V6 = (socket.IPPROTO_IP, 8), (socket.IPPROTO_IPV6, socket.IPV6_PKTINFO)


@pytest.fixture
def udp(monkeypatch):
    """The kernel's usual source is 192.0.2.1 or 2001:db8::1."""

    def asker(family, kind):
        assert kind == socket.SOCK_DGRAM, "a stream would send a packet"
        usual = "192.0.2.1" if family == socket.AF_INET else "2001:db8::1"
        return MagicMock(**{"__enter__.return_value.getsockname.return_value": (usual, 1)})

    made = udp_socket.UdpSocket(Endpoint("127.0.0.1", 0))
    made.close()
    made.raw = Mock()
    monkeypatch.setattr(udp_socket, "socket", SimpleNamespace(**vars(socket) | {"socket": asker}))
    return made


def called(address, interface=0):
    if ":" in address:
        return (*V6, socket.inet_pton(socket.AF_INET6, address) + struct.pack("I", interface))
    return (*V4, bytes(4) + socket.inet_aton(address) + bytes(4))


def reply(udp, address):
    peer = ("2001:db8::9", 7, 0, 0) if ":" in address else ("192.0.2.9", 7)
    udp.raw.recvmsg.return_value = b"call", [called(address, 3)], 0, peer
    udp.send(udp.receive()[1], b"reply", whole=False)
    return peer


@pytest.mark.parametrize(
    ("address", "interface"),
    [
        *((usual, None) for usual in ("192.0.2.1", "2001:db8::1", "ff02::7465")),
        *((other, 0) for other in ("192.0.2.2", "2001:db8::2", "fec0::1", "fd80::1")),
        *((local, 3) for local in ("fe80::1", "febf::1")),
    ],
)
def test_a_reply_names_the_address_that_was_called_unless_the_kernel_would_pick_it(udp, address, interface):
    peer = reply(udp, address)
    plain, named = (
        call.sendto(b"reply", peer),
        call.sendmsg([b"reply"], [called(address, interface or 0)], 0, peer),
    )
    assert udp.raw.method_calls[1:] == [plain if interface is None else named]


@pytest.mark.parametrize("number", [errno.EINVAL, errno.ENETUNREACH, errno.ENODEV, errno.EADDRNOTAVAIL])
def test_a_reply_leaves_from_any_address_once_that_one_has_gone(udp, number):
    udp.raw.sendmsg.side_effect = OSError(number, "gone")
    peer = reply(udp, "192.0.2.2")
    udp.raw.sendto.assert_called_once_with(b"reply", peer)


@pytest.mark.parametrize(
    ("waited_us", "step_ns", "ms"),
    [(1999, 0, 1), (999, 0, 0), (-5000, 0, 0), (7_000_000, 2_000_000, 7000), (7000, -2_000_001, 0)],
)
def test_a_packets_wait_is_told_unless_the_wall_clock_has_stepped(udp, waited_us, step_ns, ms, monkeypatch):
    clock = SimpleNamespace(time_ns=lambda: 100 * 10**9, monotonic_ns=lambda: 5)
    monkeypatch.setattr(udp_socket, "time", clock)
    stamp = socket.SOL_SOCKET, 29, struct.pack("ll", *divmod(100 * 10**6 - waited_us, 10**6))
    udp.raw.recvmsg.side_effect = [BlockingIOError, (b"x", [called("192.0.2.1"), stamp], 0, ("192.0.2.9", 7))]
    assert udp.receive() is None
    clock.monotonic_ns = lambda: 5 - step_ns
    assert udp.receive() == (b"x", ("192.0.2.9", 7), ms)
