"""What the UDP link asks of the kernel: on loopback, and between namespaces where that cannot show it."""

import select
import socket
import sys
import time
from contextlib import ExitStack, closing

import pytest

from tests.links.medium import KEY
from tests.service.harness import wait_for
from tines import Busy, SendError
from tines.links.endpoint import Endpoint
from tines.links.sealed.envelope import ACCEPT, BUNDLE, FRAME, TRIAL, VERSION
from tines.links.udp import UdpLink
from tines.links.udp_socket import UdpSocket

PORT = 7465
HOUR_NS = 3600 * 10**9


@pytest.fixture
def keep():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


def plain(host="127.0.0.1", port=0):
    udp = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    udp.settimeout(10)
    udp.bind(Endpoint(host, port).look_up(udp.family)[0])
    return udp


def take(udp):
    assert select.select([udp], [], [], 10)[0]
    return udp.receive()


def call(caller, udp, host, interface=0):
    """Where `udp` takes a packet to `host` to have come from."""
    caller.sendto(b"call", (host, udp.raw.getsockname()[1], *((0, interface) if interface else ())))
    return take(udp)[1]


def reply_source(caller, udp, remote):
    udp.send(remote, b"reply", whole=False)
    return caller.recvfrom(100)[1][0]


@pytest.mark.parametrize("listen", ["", "0.0.0.0"])
def test_each_reply_leaves_from_the_address_that_was_called(keep, listen):
    udp, caller = keep(UdpSocket(Endpoint(listen, 0))), keep(plain())
    hosts = ["127.0.0.2", "127.0.0.1", "127.0.0.3"]
    remotes = [call(caller, udp, host) for host in hosts]
    assert [reply_source(caller, udp, remote) for remote in remotes] == hosts
    assert {*remotes} == {udp.remote(caller.getsockname())}


def test_another_system_goes_without(keep, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    udp, caller = keep(UdpSocket(Endpoint("", 0))), keep(plain())
    caller.sendto(b"call", ("127.0.0.2", udp.raw.getsockname()[1]))
    packet, remote, waited_ms = take(udp)
    udp.send(remote, packet, whole=True)
    assert waited_ms == 0 and caller.recvfrom(100)[1][0] == "127.0.0.1"


def waited_ms(udp, caller, meanwhile=lambda: None):
    """For a packet that is left in the socket for 50 ms."""
    assert udp.receive() is None
    caller.sendto(b"call", ("127.0.0.1", udp.raw.getsockname()[1]))
    time.sleep(0.05)
    meanwhile()
    return take(udp)[2]


@pytest.mark.parametrize("listen", ["", "127.0.0.1"])
def test_a_packet_says_how_long_it_waited(keep, listen):
    udp, caller = keep(UdpSocket(Endpoint(listen, 0))), keep(plain())
    start = time.monotonic()
    waited = wait_for(lambda: waited_ms(udp, caller))  # The kernel takes a moment to start stamping.
    assert 49 <= waited <= 1000 * (time.monotonic() - start)


@pytest.mark.parametrize("step_ns", [HOUR_NS, 10**8, -(10**7), -HOUR_NS])
def test_a_step_of_the_wall_clock_is_not_a_wait(keep, monkeypatch, step_ns):
    udp, caller, real = keep(UdpSocket(Endpoint("127.0.0.1", 0))), keep(plain()), time.time_ns
    wait_for(lambda: waited_ms(udp, caller))
    assert waited_ms(udp, caller, lambda: monkeypatch.setattr(time, "time_ns", lambda: real() + step_ns)) == 0
    assert udp.receive() is None
    monkeypatch.undo()  # A step back to the clock that the kernel stamps by.
    assert waited_ms(udp, caller) >= 49


@pytest.mark.parametrize("tell_the_time", [UdpLink.tick, UdpLink.flush])
def test_the_links_time_goes_on_while_a_poll_takes_long(keep, monkeypatch, tell_the_time):
    link, clock = keep(UdpLink(KEY, "127.0.0.1:0")), [50.0]
    monkeypatch.setattr("tines.links.udp.time.monotonic", lambda: clock[0])
    tell_the_time(link, 7000)
    clock[0] += 0.25
    link.poll()
    assert link._sealer._now == 7250
    clock[0] += 0.25
    with pytest.raises(SendError):
        link.send("udp:nobody", b"frame")
    assert (link._sealer._told, link._sealer._now) == (7000, 7500)


def test_the_mtu_option_is_set_only_when_the_kind_changes(keep, monkeypatch):
    link, peer, set_to = keep(UdpLink(KEY, "127.0.0.1:0")), keep(plain()), []
    usual = link._socket.raw.getsockopt(socket.IPPROTO_IP, 10)
    monkeypatch.setattr(socket.socket, "setsockopt", lambda *call: set_to.append(call[-1]), raising=False)
    for kind in (FRAME, BUNDLE, TRIAL, BUNDLE, ACCEPT, FRAME, TRIAL):
        link._send_to(peer.getsockname(), bytes([VERSION, kind]))
    assert set_to == [3, usual, 3]


@pytest.mark.system
@pytest.mark.parametrize(
    ("listen", "caller_at", "hosts"),
    [
        ("", "10.9.0.9", ["10.9.0.1", "10.9.0.2"]),
        ("0.0.0.0", "10.9.0.9", ["10.9.0.1", "10.9.0.2"]),
        ("", "fd00::9", ["fd00::1", "fd00::2", "fe80::1"]),
        ("", "fe80::9%eth0", ["fe80::1", "fe80::2", "fd00::1"]),
    ],
)
def test_replies_between_machines_and_once_the_address_has_gone(machines, keep, listen, caller_at, hosts):
    base, rover = machines("base", "rover")
    ours = "10.9.0.1/24 10.9.0.2/24 fd00::1/64 fd00::2/64 fe80::1/64 fe80::2/64"
    base.cable("eth0", ours, rover, "eth0", "10.9.0.9/24 fd00::9/64 fe80::9/64")
    base.run("tee /proc/sys/net/ipv4/conf/eth0/promote_secondaries", input="1")
    with rover.inside():
        caller, interface = keep(plain(caller_at)), socket.if_nametoindex("eth0")
    with base.inside():
        udp = keep(UdpSocket(Endpoint(listen, PORT)))
        remotes = [call(caller, udp, host, interface * host.startswith("fe80")) for host in hosts]
        assert [reply_source(caller, udp, remote) for remote in remotes] == hosts
        unusual = 1 if reply_source(caller, udp, tuple(remotes[0])) == hosts[0] else 0
        base.ip(f"address delete {hosts[unusual]}/{64 if ':' in caller_at else 24} dev eth0")
        assert reply_source(caller, udp, remotes[unusual]) == hosts[1 - unusual]


@pytest.mark.system
@pytest.mark.parametrize(
    ("listen", "group", "own"),
    [
        ("", "10.9.0.255", "10.9.0.1"),
        ("0.0.0.0", "10.9.0.255", "10.9.0.1"),
        ("", "255.255.255.255", "10.9.0.1"),
        ("0.0.0.0", "224.0.0.1", "10.9.0.1"),
        ("", "ff02::1", "fe80::1"),
    ],
)
def test_no_reply_leaves_from_a_broadcast_or_multicast_address(machines, keep, listen, group, own):
    base, rover = machines("base", "rover")
    base.cable("eth0", "10.9.0.1/24 fe80::1/64", rover, "eth0", "10.9.0.9/24 fe80::9/64")
    # With these, the kernel itself would not refuse such a source.
    base.run("tee /proc/sys/net/ipv4/ip_nonlocal_bind /proc/sys/net/ipv6/ip_nonlocal_bind", input="1")
    with rover.inside():
        caller = keep(plain("fe80::9%eth0" if ":" in group else "10.9.0.9"))
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    with base.inside():
        udp = keep(UdpSocket(Endpoint(listen, PORT)))
        assert reply_source(caller, udp, call(caller, udp, group)) == own


@pytest.mark.system
def test_a_robot_whose_route_changes_sends_from_its_new_address(machines, keep):
    base, rover = machines("base", "rover")
    base.cable("lte", "10.1.0.1/24", rover, "lte", "10.1.0.2/24")
    base.cable("wifi", "10.2.0.1/24", rover, "wifi", "10.2.0.2/24")
    base.ip("address add 10.9.0.1/32 dev lo")
    rover.ip("route add default via 10.1.0.1")
    with base.inside():
        peer = keep(plain("10.9.0.1"))
    with rover.inside():
        udp = keep(UdpSocket(Endpoint("", PORT)))
        remote = call(peer, udp, "10.1.0.2")
        assert reply_source(peer, udp, remote) == "10.1.0.2"
        rover.ip("route replace default via 10.2.0.1")
        assert reply_source(peer, udp, remote) == "10.2.0.2"


@pytest.mark.system
@pytest.mark.parametrize(("listen", "host"), [("", "10.2.0.2"), ("0.0.0.0", "10.2.0.2"), ("", "fd02::2")])
def test_a_whole_packet_is_never_fragmented_and_ignores_the_cached_mtu(machines, keep, listen, host):
    base, router, rover = machines("base", "router", "rover")
    base.cable("eth0", "10.1.0.2/24 fd01::2/64", router, "near", "10.1.0.1/24 fd01::1/64 fe80::1/64")
    rover.cable("eth0", "10.2.0.2/24 fd02::2/64", router, "far", "10.2.0.1/24 fd02::1/64 fe80::1/64")
    base.ip("route add default via 10.1.0.1", "route add default via fd01::1")
    router.forward()
    router.ip("link set far mtu 1300")
    with rover.inside():
        peer = keep(plain(host, PORT))
    with base.inside():
        udp = keep(UdpSocket(Endpoint(listen, PORT)))

    def arrives(size, whole):
        remote = udp.remote(peer.getsockname())
        udp.send(remote, bytes(size), whole=whole)
        udp.send(remote, b"end", whole=whole)
        return list(iter(lambda: peer.recv(4096), b"end")) == [bytes(size)]

    wait_for(lambda: arrives(1400, whole=False))  # In fragments, once the router has said what fits.
    assert "mtu 1300" in base.run(f"ip route get {host}")
    assert not arrives(1400, whole=True)
    assert arrives(1400, whole=False)
    router.ip("link set far mtu 1500")
    assert arrives(1400, whole=True) and "mtu 1300" in base.run(f"ip route get {host}")

    with pytest.raises(SendError, match="too long") as refused:
        arrives(1600, whole=True)
    assert not isinstance(refused.value, Busy)
    assert arrives(1600, whole=False)
