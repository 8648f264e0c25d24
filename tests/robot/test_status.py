"""What a status and the log say of peers and their links, with the measurements made up."""

import logging
from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest

from tests.robot.rig import MINUTE, Wire, meet, run
from tines import Node
from tines.cli.status import _path_words, _peer_row
from tines.core.node import Peer
from tines.links import LinkStatus, PathStatus, PeerStatus
from tines.robot.paths import figures, format_rate

CLEAR = PathStatus(round_trip_ms=3, rate=4000, loss=0.0, packet_bytes=1252)
FULL, SILENT, FAR = (
    replace(CLEAR, **change) for change in ({"full": True}, {"silent_ms": 12_000}, {"round_trip_ms": 3000})
)
WAITING_TO_MEET = "waiting to meet rover, or a robot that will carry it"


def measure(rig, **paths):
    peers = tuple(PeerStatus(address, None, path) for address, path in paths.items())
    rig.wire.status = lambda: [LinkStatus("wire", True, None, peers)]


def peer(rig, name):
    return next(peer for peer in rig.ask("status")["peers"] if peer["name"] == name)


def unacked_mail(drone, other):
    meet(drone.start(), other.start())
    return drone.send("rover", "task")  # The other is not stepped again.


def why(rig, mail, *, in_flight=True):
    with pytest.MonkeyPatch.context() as patch:  # Only the status is to see it, and not the node.
        path = SimpleNamespace(unconfirmed_since=0 if in_flight else None)
        patch.setattr(rig.wire, "measured_path", lambda _: path)
        alone, listed = rig.robot.answer([{"op": "message", "id": mail}, {"op": "held"}])
    assert [alone] == listed["items"]
    return alone["why"]


def test_a_peer_has_its_path_while_in_contact(drone, rover):
    meet(drone.start(), rover.start())
    assert peer(drone, "rover")["path"] is None
    measure(drone, rover=FULL)
    assert peer(drone, "rover")["path"] == asdict(FULL)
    drone.stop()
    assert peer(drone, "rover")["path"] is None


@pytest.mark.parametrize(
    ("path", "in_flight", "expected"),
    [
        (FULL, True, "waiting: the link to rover is full at 32 kbit/s"),
        (replace(FULL, rate=None), True, "waiting: the link to rover is full"),
        (replace(SILENT, full=True), True, "waiting: rover has not answered for 12s"),
        (FAR, True, "on its way: the round trip to rover takes 3s"),
        (FAR, False, "on offer to rover, which has not taken it: it may be full"),
        (CLEAR, True, "on offer to rover, which has not taken it: it may be full"),
        (None, True, "on offer to rover, which has not taken it: it may be full"),
    ],
)
def test_mail_says_when_the_link_to_its_recipient_is_why_it_waits(drone, rover, path, in_flight, expected):
    mail = unacked_mail(drone, rover)
    measure(drone, rover=path)
    assert why(drone, mail, in_flight=in_flight) == expected


def test_mail_says_when_the_link_to_a_carrier_is_why_it_waits(drone, make):
    mail = unacked_mail(drone, mule := make("mule"))
    measure(drone, mule=CLEAR)
    assert why(drone, mail).startswith(f"{WAITING_TO_MEET}; those in contact are offered spares")
    measure(drone, mule=FULL)
    assert why(drone, mail) == f"{WAITING_TO_MEET}; the link to mule is full at 32 kbit/s"

    run(5000, drone, mule)
    measure(mule, drone=FULL)
    assert why(drone, mail).startswith("mule took custody")
    assert why(mule, mail) == WAITING_TO_MEET  # It would not go back to the drone.


@pytest.mark.parametrize(
    ("rate", "words"),
    [
        (30, "240 bit/s"),
        (300, "2.4 kbit/s"),
        (4013, "32.1 kbit/s"),
        (124_999, "1 Mbit/s"),
        (10**9, "8 Gbit/s"),
    ],
)
def test_rates_are_in_bits(rate, words):
    assert format_rate(rate) == words


def test_a_peers_row_has_its_figures_or_says_why_not():
    def row(address="udp:10.0.0.2:7465", **fields):
        peer = {"name": "rover", "address": address, "in_contact": True} | fields
        return _peer_row(peer)[1], _path_words(peer)

    lossy = replace(FULL, loss=0.042)
    assert row(path=asdict(lossy) | {"later": 1}) == (
        "in contact",
        "round trip 3ms, rate 32 kbit/s, loss 4%, packets 1,252 B, full",
    )
    assert row(path=asdict(SILENT))[0] == "in contact, but no answer for 12s"
    assert row(path=None) == ("in contact", "not measured: it runs tines 1.0")
    assert row("serial:/dev/ttyS0", path=None)[1] == "not measured: a serial line"
    assert "the service here is still 1.0" in row()[1]
    assert figures(PathStatus(0, None, 0.004, 548)) == (
        "round trip under 1ms, rate not measured yet, loss under 1%, packets 548 B"
    )


@pytest.fixture
def company(drone, monkeypatch):
    """The contacts that the drone's node says it has. `asked` counts how often it is asked."""
    company = SimpleNamespace(peers=[], asked=0)

    def peers(_):
        company.asked += 1
        return list(company.peers)

    monkeypatch.setattr(Node, "peers", peers)
    drone.start()
    return company


def strangers(numbers, heard_at):
    return [Peer(f"at{number}", number.to_bytes(16, "big"), heard_at) for number in numbers]


def look(rig, after_ms=1000):
    rig.skip(after_ms)
    rig.robot.step()
    return rig.ask("status")["peers"]


def test_a_quiet_peer_is_seen_for_as_long_as_its_link_says_so(drone, company):
    company.peers = strangers([1], drone.now())
    assert look(drone, 50_000)[0]["last_seen_ms"] == 50_000
    measure(drone, at1=CLEAR)
    assert look(drone)[0]["last_seen_ms"] == 0
    measure(drone, at1=SILENT)
    assert look(drone)[0]["last_seen_ms"] == 12_000
    company.peers = []
    measure(drone)
    assert [(peer["in_contact"], peer["last_seen_ms"]) for peer in look(drone)] == [(False, 13_000)]


def test_a_peer_on_two_links_is_shown_at_the_measured_one(drone, company):
    (wifi,) = strangers([1], drone.now())
    company.peers = [wifi, replace(wifi, addr="serial", heard_at=drone.now() + 1)]
    measure(drone, at1=CLEAR)
    assert [(peer["address"], peer["path"]) for peer in look(drone)] == [("at1", asdict(CLEAR))]


def test_all_who_are_in_contact_are_remembered(drone, company):
    company.peers = strangers(range(600, 700), drone.now() + 500)
    look(drone)
    company.peers = strangers(range(512), drone.now() - 1000)
    assert [peer["in_contact"] for peer in look(drone)] == [True] * 512


def test_a_crowd_is_listed_once_a_second_and_a_change_is_still_saved(drone, company):
    company.peers = strangers(range(250), drone.now())
    run(MINUTE + 5000, drone)
    company.asked = 0
    for _ in range(300):
        drone.skip(10)
        drone.robot.step()
    assert company.asked <= 4
    del company.peers[1:]
    run(1500, drone)
    assert drone.store.note("activity")["in_contact"] == ["at0"]


def test_a_crowd_or_a_flapping_peer_does_not_fill_the_log(drone, company, caplog):
    caplog.set_level(logging.INFO)
    company.peers = strangers(range(250), drone.now())
    look(drone)
    del company.peers[240:]
    look(drone)
    run(MINUTE, drone)
    assert caplog.messages[20:] == ["met 230 more and lost 10 more in the last minute; 240 in contact"]
    del company.peers[-1]
    look(drone)
    assert caplog.messages[21].startswith("lost ")


@pytest.fixture
def recalled(monkeypatch):
    addresses = []
    monkeypatch.setattr(Wire, "recall", lambda _, address: addresses.append(address))
    return addresses


def test_a_restart_recalls_only_those_who_were_in_contact(drone, rover, make, recalled):
    meet(drone.start(), mule := make("mule").start())
    mule.kill()
    meet(drone, rover.start())
    drone.kill()
    drone.ask("status")
    assert recalled == []
    drone.start()
    assert recalled == ["rover"]


def test_a_peer_that_has_moved_is_recalled_at_its_new_address(drone, company, recalled):
    (radio,) = company.peers = strangers([1], drone.now())
    look(drone, 3000)
    company.peers = [replace(radio, addr="wifi")]
    look(drone, 3000)
    drone.kill()
    drone.start()
    assert recalled == ["wifi"]


def test_a_note_from_1_0_recalls_nobody(drone, recalled):
    note = {"seen": {"ab" * 16: ["udp:10.0.0.2:7465", 0]}, "links": [], "drops": []}
    drone.start().store.set_note("activity", note)
    drone.put("flush", "it")
    drone.kill()
    assert [peer["address"] for peer in drone.start().ask("status")["peers"]] == ["udp:10.0.0.2:7465"]
    assert recalled == []
