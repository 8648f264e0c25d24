"""The UDP link on loopback, and the settings that open it."""

import errno
import os
import socket
import subprocess
import sys
import threading
from dataclasses import asdict

import pytest

from tests.links.medium import KEY, OTHER_KEY
from tests.links.rigs import now
from tines import Busy, SendError
from tines.links import LinkError, LinkSettings, open_links, udp
from tines.links.endpoint import Endpoint
from tines.links.sealed.link import READS_PER_POLL

needs_ipv6 = pytest.mark.skipif(
    not (socket.has_dualstack_ipv6() or "CI" in os.environ), reason="this kernel has no IPv6"
)


def link(bench, listen="127.0.0.1:0", peers=(), key=KEY):
    return bench.add(open_links(LinkSettings(listen=listen, peers=tuple(peers)), key))


def address(links):
    return links.status()[0].name.removeprefix("udp:")


def port(links):
    return int(address(links).rpartition(":")[2])


def why_down(links):
    return [peer.down for peer in links.status()[0].peers]


@pytest.mark.parametrize(
    ("text", "host", "number"),
    [
        ("10.0.0.2:9", "10.0.0.2", 9),
        (" Rover.local ", "Rover.local", 7465),
        (":9", "", 9),
        ("9", "", 9),
        ("[FD00::2]:9", "FD00::2", 9),
        ("[::1]", "::1", 7465),
        ("::", "::", 7465),
        ("fe80::1%wlan0", "fe80::1%wlan0", 7465),
    ],
)
def test_addresses_as_people_type_them(text, host, number):
    assert Endpoint.parse(text, "peer") == Endpoint(host, number)


@pytest.mark.parametrize(
    "text",
    ["", "a:b", "a:", "a:65536", "a:-1", "10.0.0.300:1", "10.0.2:1", "udp://a:1", "a:1,b:2", "[a]:1", "é:1"],
)
def test_a_bad_address_is_named(text):
    with pytest.raises(LinkError, match="peer address"):
        Endpoint.parse(text, "peer")


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"peers": (":7465",)}, "needs a host"),
        ({"peers": ("127.0.0.1:0",)}, "other than 0"),
        ({"peers": ("[::1]:7465",)}, "IPv4 and the other IPv6"),
        ({"interfaces": ("nosuch0",)}, "cannot answer"),
        ({"serial": ("/dev/null@fast",)}, "DEVICE@BAUD"),
    ],
)
def test_settings_that_cannot_work_are_refused_and_leave_nothing_open(settings, complaint):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        listen = f"127.0.0.1:{probe.getsockname()[1]}"
        with pytest.raises(LinkError, match="stop the program that has the port"):
            open_links(LinkSettings(listen=listen), KEY)
    with pytest.raises(LinkError, match=complaint) as kept:
        open_links(LinkSettings(listen=listen, **settings), KEY)
    open_links(LinkSettings(listen=listen), KEY).close()
    assert kept.value


@pytest.mark.parametrize(
    ("listen", "host", "caller"),
    [
        ("127.0.0.1:0", "127.0.0.1", "127.0.0.1:0"),
        ("127.0.0.1:0", "127.0.0.1", None),
        ("localhost:0", "localhost", None),
        pytest.param("[::1]:0", "[::1]", "[::1]:0", marks=needs_ipv6),
        pytest.param(":0", "[::1]", None, marks=needs_ipv6),
        (":0", "127.0.0.2", "127.0.0.1:0"),
    ],
)
def test_one_side_listing_the_other_is_enough(bench, listen, host, caller):
    two = link(bench, listen)
    one = link(bench, caller, [f"{host}:{port(two)}"])
    assert bench.carry(one, two).endswith(f":{port(one)}")
    assert bench.carry(two, one).endswith(f":{port(two)}")
    assert why_down(one) == why_down(two) == [None]
    assert asdict(two.status()[0])["traffic"]["frames_in"] > 0


def test_a_name_may_resolve_late_and_move_and_holds_nothing_up(bench, monkeypatch):
    zone, resolver_up, real = {}, threading.Event(), socket.getaddrinfo

    def getaddrinfo(host, *rest):
        if host == b"rover.test":
            resolver_up.wait()
            if host not in zone:
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real(zone.get(host, host), *rest)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(udp, "LOOK_UP_MS", 50)
    rover, mule = link(bench), link(bench)
    number = port(rover)
    drone = link(bench, peers=[f"rover.test:{number}", address(mule)])
    bench.carry(drone, mule)
    assert "being looked up" in why_down(drone)
    resolver_up.set()
    bench.until(lambda: "cannot look up rover.test: Name or service not known" in why_down(drone))
    zone[b"rover.test"] = b"127.0.0.1"
    bench.carry(drone, rover)

    bench.remove(rover)
    rover = link(bench, f"127.0.0.2:{number}")
    zone[b"rover.test"] = b"127.0.0.2"
    bench.carry(drone, rover)
    assert why_down(drone) == [None, None]


def test_a_listener_that_was_killed_and_restarted_is_reached_again(bench):
    two = link(bench)
    one = link(bench, peers=[listen := address(two)])
    bench.carry(one, two)
    two._links[0]._sealer.close = lambda: None
    bench.remove(two)
    bench.carry(one, link(bench, listen))


@pytest.mark.parametrize("listen", ["127.0.0.1:0", ":0"])
def test_a_recalled_peer_is_met_though_neither_lists_the_other(bench, listen):
    one, two = link(bench, listen), link(bench)
    one.tick(now())
    one.recall(two.status()[0].name)
    bench.carry(one, two)


@pytest.mark.parametrize(
    ("listen", "shown", "remote"),
    [
        ("127.0.0.1:0", "udp:127.0.0.2:9", ("127.0.0.2", 9)),
        pytest.param(":0", "udp:127.0.0.2:9", ("::ffff:127.0.0.2", 9, 0, 0), marks=needs_ipv6),
        pytest.param(":0", "udp:[::1]:9", ("::1", 9, 0, 0), marks=needs_ipv6),
        pytest.param(":0", "udp:[fe80::1%lo]:9", ("fe80::1", 9, 0, 1), marks=needs_ipv6),
        pytest.param("[::1]:0", "udp:127.0.0.2:9", None, marks=needs_ipv6),
        ("127.0.0.1:0", "udp:[::1]:9", None),
        *(
            (":0", shown, None)
            for shown in [
                *("", "udp:", "udp:9", "udp:127.0.0.2", "udp:127.0.0.2:0", "udp:127.0.0.256:9"),
                *(
                    "127.0.0.2:9",
                    "udp:localhost:9",
                    "udp:[fe80::1%nosuch0]:9",
                    "serial:/dev/ttyS0",
                    "ble:F0:F1",
                ),
            ]
        ),
    ],
)
def test_only_an_address_that_the_socket_can_reach_is_recalled(bench, listen, shown, remote):
    links, recalled = link(bench, listen), []
    links._links[0]._sealer.recall = recalled.append  # So nothing is sent.
    links.recall(shown)
    assert recalled == ([remote] if remote else [])


def test_another_fleet_is_counted_and_never_met(bench):
    two = link(bench, key=OTHER_KEY)
    one = link(bench, peers=[address(two)])
    bench.until(lambda: two.status()[0].drops.get("stranger", 0) >= 2)
    assert not bench.events[one] and not bench.events[two]
    assert "another fleet" in why_down(one)[0]


def test_junk_is_read_a_bounded_amount_at_a_time(bench):
    two = link(bench)
    one = link(bench, peers=[address(two)])
    bench.carry(one, two)
    with socket.socket(type=socket.SOCK_DGRAM) as junk:
        for size in [0, 60_000, *range(100)]:
            junk.sendto(bytes(size), ("127.0.0.1", port(two)))
    two.tick(now())
    two.poll()
    assert two.status()[0].drops.get("stranger", 0) <= READS_PER_POLL
    bench.carry(one, two)
    bench.until(lambda: two.status()[0].drops == {"stranger": 102})


def test_a_full_socket_loses_nothing_and_the_loop_does_not_spin(bench, monkeypatch):
    two = link(bench)
    one = link(bench, peers=[address(two)])
    addr = bench.carry(two, one)
    one.tick(start := now())

    def full(*_):
        raise BlockingIOError(errno.EAGAIN, "full")

    taken = 0
    with monkeypatch.context() as patch:
        patch.setattr(socket.socket, "sendto", full, raising=False)
        with pytest.raises(Busy):
            for taken in range(10):
                one.send(addr, bytes([taken]) * 400)
        one.flush(start)
    assert one.wake_at(start) > start
    path = one.measured_path(addr)
    assert taken > 0 and path.unconfirmed_since is not None
    bench.until(lambda: path.unconfirmed_since is None)
    with pytest.raises(SendError, match="MTU"):
        one.send(addr, bytes(one.mtu_for(addr) + 1))


def test_only_what_is_used_is_loaded():
    script = """
import sys
from tines.links import LinkSettings, open_links
heavy = lambda: sorted({"asyncio", "bumble", "cryptography", "serial"} & set(sys.modules))
assert heavy() == [], heavy()
open_links(LinkSettings(listen="127.0.0.1:0"), bytes(32))
assert heavy() == ["cryptography"], heavy()
sys.modules["bumble"] = None
open_links(LinkSettings(ble="usb:0"), bytes(32))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "LinkError: BLE needs bumble; install tines with its `ble` extra" in result.stderr
