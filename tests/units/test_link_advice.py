"""What a user is told about a link that cannot work, word for word, and the edges of each setting."""

import errno
import os
import socket
from contextlib import closing
from dataclasses import asdict
from unittest.mock import Mock

import pytest

from tests.links.medium import KEY
from tests.units.errors import complaint, failing
from tines.core.transport import Busy, SendError
from tines.links import LinkError, LinkSettings, device, discovery, open_links, serial, udp, udp_socket
from tines.links.base import DROP_CAUSES, LinkStatus, PeerStatus
from tines.links.endpoint import Endpoint, look_up_later, read_shown, show
from tines.links.radio import options
from tines.links.radio.options import Air

BAUD = (
    "the BAUD of DEVICE@BAUD is the speed of the modem's serial port, such as 9600 or 57600, "
    "and is at least 1200"
)
RADIOS = {
    "m": "it is not DEVICE@BAUD. Give the speed of the modem's serial port, like /dev/ttyUSB0@9600",
    "m\0@9600": "it is not DEVICE@BAUD. Give the speed of the modem's serial port, like /dev/ttyUSB0@9600",
    "m@1199": f"{BAUD}, not '1199'",
    "m@100000001": f"{BAUD}, not '100000001'",
    "m@" + "9" * 300: f"{BAUD}, not '{'9' * 50}'",
    "m@1200,air=1": "air: 1 could be bit/s or kbit/s: write 1k, or 1bit/s",
    "m@1200,air=299": "air: 299 could be bit/s or kbit/s: write 299k, or 299bit/s",
    "m@1200,air=49bps": "air: '49bps' is not a rate of at least 50 bit/s, such as 2400 or 2.4k",
    "m@1200,air=100000001": "air: '100000001' is not a rate of at least 50 bit/s, such as 2400 or 2.4k",
    "m@1200,duty=1.5": "duty: 1.5 needs its sign: write 1.5%",
    "m@1200,duty=1": "duty: 1 needs its sign: write 1%, or 100% if it is a fraction",
    "m@1200,duty=0.0099%": "duty: the least is 0.01%. For no limit, leave it out",
    "m@1200,duty=1=2": "duty: '1=2' is not a percentage of at most 100, such as 1% or 0.1%",
    "m@1200,packet=47": "packet: '47' is not a size from 48 to 512 bytes",
    "m@1200,lead=10001ms": "lead: 10001ms is more than 10s. A usual key-up time is 300ms",
    "m@1200,air": "'air' is not one of air=RATE, duty=PERCENT, packet=BYTES and lead=DURATION",
}


@pytest.mark.parametrize("setting", RADIOS, ids=lambda setting: ascii(setting[:24]))
def test_a_radio_setting_just_out_of_range(setting):
    assert complaint(LinkError, options.parse, setting) == f"radio {setting[:200]!r}: {RADIOS[setting]}"


def test_settings_at_the_edge_of_their_range():
    assert options.parse("m@1200,air=50bps,packet=48B,duty=0.01%,lead=0")[1] == Air(1200, 50, 48, 0.0001, 0)
    assert options.parse("m@100M,air=100M,packet=512,duty=100%,lead=10s")[1] == Air(
        10**8, 10**8, 512, 1, 10_000
    )
    assert options.parse("m@1200,air=300")[1] == Air(1200, 300, 200, None, 0)
    assert [serial.parse(it) for it in ("a", "a@1200", "a@b@100000000")] == [
        ("a", 115_200),
        ("a", 1200),
        ("a@b", 10**8),
    ]
    assert Endpoint.parse("[FD00::A]:65535", "peer") == Endpoint("FD00::A", 65_535)


NO_HOST_PORT = "is not HOST:PORT; write it like 10.0.0.2:7465, rover.local:7465 or [fd00::2]:7465"
HERE = "127.0.0.1:0"
SETTINGS = [
    ({"listen": "a b"}, f"listen address 'a b' {NO_HOST_PORT}"),
    ({"listen": ":65536"}, "listen address ':65536' has a port above 65535"),
    ({"listen": HERE, "peers": ("é",)}, f"peer address 'é' {NO_HOST_PORT}"),
    (
        {"listen": HERE, "peers": (":1",)},
        "peer address ':1' needs a host and a port other than 0, like 10.0.0.2:7465",
    ),
    (
        {"listen": HERE, "peers": ("::1",)},
        "peer [::1]:7465 cannot be reached from udp:HERE, as one is IPv4 and the other IPv6; "
        "listen on :PORT, which serves both",
    ),
    (
        {"listen": HERE, "interfaces": ("w", "lo")},
        "robots on w cannot answer udp:HERE; listen on :PORT instead",
    ),
    (
        {"serial": ("a@1199",)},
        "serial port 'a@1199' is not DEVICE or DEVICE@BAUD with at least 1200 baud; "
        "write it like /dev/ttyACM0@115200",
    ),
    ({"radio": ("a@1200", "a@2400")}, "the radio a is given twice: give it once, with all its settings"),
    (
        {"radio": ("a@1200", "./a@1200")},
        "the radio ./a is given twice, once as a: give it once, with all its settings",
    ),
    (
        {"radio": ("a@1200",), "serial": ("a",)},
        "a is given both as a radio and as a serial line. A serial line is not sealed: "
        "if it is a radio, take it out of `serial`, in config.toml too",
    ),
    ({"ble": "usb:0"}, "BLE needs bumble; install tines with its `ble` extra: pip install '.[ble]'"),
]


@pytest.mark.parametrize(("settings", "text"), SETTINGS, ids=range(len(SETTINGS)))
def test_links_that_cannot_be_opened(settings, text, monkeypatch):
    monkeypatch.setattr("tines.links.find_spec", {"bumble": None}.__getitem__)
    monkeypatch.setattr(udp_socket, "show", lambda address: "udp:HERE")
    assert complaint(LinkError, open_links, LinkSettings(**settings), KEY) == text


@pytest.mark.parametrize(
    ("number", "advice"),
    [
        (errno.EADDRINUSE, "stop the program that has the port, or choose another"),
        (errno.EACCES, "choose a port above 1023"),
        (errno.EADDRNOTAVAIL, "give an address of this machine, or :PORT for all of them"),
    ],
)
def test_a_port_that_cannot_be_had(number, advice, monkeypatch):
    monkeypatch.setattr(socket.socket, "bind", failing(number))
    text = complaint(LinkError, udp_socket.UdpSocket, Endpoint("127.0.0.1", 5))
    assert text == f"cannot listen on 127.0.0.1:5: {os.strerror(number)}; {advice}"


def test_a_packet_that_cannot_go_and_a_name_that_cannot_be_found(monkeypatch):
    udp = udp_socket.UdpSocket(Endpoint("127.0.0.1", 0))
    texts = []
    for number, kind in (errno.EAGAIN, Busy), (errno.ENOBUFS, Busy), (errno.EPERM, SendError):
        monkeypatch.setattr(socket.socket, "sendto", failing(number))
        texts.append(complaint(kind, udp.send, udp.raw.getsockname(), b"", whole=False))
    udp.close()
    assert texts == ["the network cannot keep up"] * 2 + [
        f"cannot send to it from {udp.name}: Operation not permitted"
    ]
    monkeypatch.setattr(socket, "getaddrinfo", failing(errno.EPERM))
    monkeypatch.setattr(
        "threading.Thread", lambda target, name, daemon: Mock(start=daemon and "rover" in name and target)
    )
    look_up_later(Endpoint("rover", 1), 0, "name", found := Mock())
    found.put.assert_called_once_with(("name", "cannot look up rover: Operation not permitted"))


def test_a_link_local_address_is_shown_with_its_interface():
    lo = socket.if_nametoindex("lo")
    assert [show(("fe80::1", 5, 0, index)) for index in (0, lo, 2**30)] == [
        f"udp:[fe80::1{scope}]:5" for scope in ("", "%lo", f"%{2**30}")
    ]
    assert read_shown("udp:[fe80::1%lo]:5", socket.AF_INET6) == ("fe80::1", 5, 0, lo)


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (errno.ENOENT, "plug it in, or look for its name in /dev/serial/by-id"),
        (errno.EACCES, "add this user to the group that owns it, usually dialout"),
        (errno.EAGAIN, "another program has it open"),
        (errno.EBUSY, "another program has it open"),
        (errno.EINVAL, "check that it is a serial port that takes 9600 baud"),
    ],
)
@pytest.mark.parametrize("kind", ["serial", "radio"])
def test_a_device_that_cannot_be_opened_is_tried_twice_a_second(kind, error, text, monkeypatch):
    monkeypatch.setattr(device, "Serial", opening := failing(error))
    links = open_links(LinkSettings(**{kind: ("m@9600",)}), KEY)
    assert (links.status()[0].down, links.next_tick()) == ("not opened yet", 0)
    for now in 1000, 1499, 1500:
        links.tick(now)
    (status,) = links.status()
    assert (status.name, status.sealed, status.peers) == (f"{kind}:m", kind == "radio", ())
    assert (status.down, opening.call_count, links.next_tick()) == (
        f"cannot open it: {os.strerror(error)}; {text}",
        2,
        2000,
    )
    links.close()


def test_a_serial_line_says_which_way_is_dead_and_takes_a_tenth_of_a_second_of_bytes():
    link = serial.SerialLink("m@9600")
    link._port.close()
    link._port = port = Mock(down=None, unwritten=b"", baud=9600)
    found = []
    for link._wire.peer, link._wire.up in (0, False), (2, False), (2, True):
        found += link.status()[0].peers
    assert found == [
        PeerStatus("serial:m", "no answer: check that the other end runs tines, at 9600 baud"),
        PeerStatus("serial:m", "we hear it, but it does not hear us: check the wire from our TX to its RX"),
        PeerStatus("serial:m"),
    ]
    for size in 0, 241:
        assert (
            complaint(SendError, link.send, "serial:m", bytes(size))
            == f"a frame has 1 to 240 bytes, not {size}"
        )
    port.queued.side_effect = [96, 96, 97]
    for size in 1, 240:
        link.send("serial:m", bytes(size))
    complaint(Busy, link.send, "serial:m", b"x")


@pytest.mark.parametrize(
    ("heard", "drops", "text"),
    [
        (0, {}, "nothing heard: check the modem's channel and air rate, and that it is at 9600 baud"),
        (0, {"noise": 1}, "only noise so far: check that the modem is transparent or KISS, at 9600 baud"),
        (0, {"noise": 1, "stranger": 1}, "what it hears is dropped: the drops say why"),
        (1, {"noise": 1}, "nobody is in contact now"),
    ],
)
def test_a_radio_says_why_it_is_alone(heard, drops, text):
    links = open_links(LinkSettings(radio=("m@9600",)), KEY)
    (port,) = links._links
    port._port.down = None
    port._link.status = lambda: [LinkStatus("r", True, traffic={"control_in": heard}, drops=drops)]
    assert links.status()[0].peers == (PeerStatus("r", text),)
    links.close()


@pytest.mark.parametrize(
    ("pattern", "flags", "error", "text"),
    [
        ("eth0", 0, None, "there is no interface 'eth0'; this machine has lo, w0, w1"),
        ("l*", 0x49, None, "there is no interface 'l*'; this machine has lo, w0, w1"),
        ("lo", 0x49, None, None),
        ("w*", 0x1040, None, "w0 is down; w1 is down"),
        ("w0", 0x1001, None, "w0 is not connected"),
        ("w0", 0x41, None, "w0 has no multicast; list the other robots as peers instead"),
        ("w0", 0x1041, errno.EADDRNOTAVAIL, "w0 has no address that can be used yet"),
        ("w0", 0x1041, errno.EPERM, "cannot discover on w0: [Errno 1] Operation not permitted"),
        ("w*", 0x1041, None, None),
    ],
)
def test_discovery_says_what_is_wrong_with_an_interface(pattern, flags, error, text, monkeypatch):
    """The interfaces and sockets are all made up."""
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo"), (2, "w0"), (3, "w1")])
    monkeypatch.setattr(discovery, "_listen", listen := Mock())
    beacon = failing(error) if error else Mock(return_value=None)
    finder = discovery.Discovery([pattern], Mock(), beacon, [socket.AF_INET6], Mock())
    finder._flags, waits = lambda name: name and flags, []
    assert (finder.problems, finder.due) == ({pattern: "not tried yet"}, 0)
    for _ in range(4):
        finder.announce(5000)
        waits.append(finder.due - 5000)
    finder.close()
    assert (finder.problems, waits) == ({pattern: text}, [1000] * 4 if text else [150, 150, 300, 1000])
    assert listen.return_value.close.call_count == listen.call_count
    assert text or beacon.call_args.args == (("ff02::7465", 7466, 0, 1 if pattern == "lo" else 3),)


def test_each_cause_of_a_drop_reads_as_the_end_of_a_sentence():
    """`tines status` and the log both put it after other words."""
    assert all(
        cause.islower() and text[0].islower() and text[-1].islower() for cause, text in DROP_CAUSES.items()
    )


def test_a_name_that_is_not_found_is_looked_up_again_two_seconds_after_each_answer(monkeypatch):
    asked = []
    monkeypatch.setattr(
        udp, "look_up_later", lambda _, __, name, found: asked.append(found.put((name, "unknown")))
    )
    with closing(udp.UdpLink(KEY, "127.0.0.1:0", ["rover:1"])) as link:
        assert link.status()[0].peers == (PeerStatus("udp:rover:1", "being looked up"),)
        for now, count in (0, 1), (100, 1), (2099, 1), (2100, 2):
            link.tick(now)
            assert len(asked) == count
        assert link.status()[0].peers == (PeerStatus("udp:rover:1", "unknown"),)


def test_a_status_with_no_counts_is_fit_for_json():
    empty = {"down": None, "peers": (), "traffic": {}, "drops": {}, "usual_drops": ()}
    assert asdict(LinkStatus("discovery:x", True)) == {"name": "discovery:x", "sealed": True, **empty}
