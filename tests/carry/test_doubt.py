"""What is known of a drawer goes on with the mail, by links."""

import pytest

from tests.carry.sticks import DAY, HOUR, FatStick, carry, inbox, outcome
from tests.carry.test_time import drawer, with_clocks
from tests.fuzz.doubted import check_doubted
from tests.stack.doubt_rules import DoubtRules
from tests.stack.file_rules import FileRules
from tests.stack.fleet import Fleet
from tests.stack.mail_rules import MailRules
from tests.stack.network import Path
from tines import Observation
from tines.core import wire
from tines.core.contact.negotiation import Notices
from tines.core.doubt import Doubt
from tines.core.fragments import Reassembler, frame_of
from tines.core.limits import Limits
from tines.robot.post.router import MailRouter

NEAR, FAR = Path(), Path(delay_ms=300, jitter_ms=300, loss=0.1, mtu=600)
ID = bytes(16)


def far_site(*names, **options):
    fleet = Fleet(
        "base", "gate", *names, "rover", watchers=[DoubtRules(), *options.pop("rules", ())], **options
    )
    for station in fleet:
        station.reads_mail = False
    return fleet


def to_the_gate(fleet, drawer_ms=0):
    carry(fleet["base"], stick := FatStick())
    if drawer_ms:
        drawer(fleet, drawer_ms)
    carry(fleet["gate"], stick)


def send_each_kind(base, lifetime_ms):
    base.send("rover", "short", "go", lifetime_ms)
    base.send("rover", "long", "x" * 1024, lifetime_ms)
    base.send("rover", "urgent", "stop", lifetime_ms, urgent=True)
    base.send_file("rover", "map", b"map" * 9000, lifetime_ms=lifetime_ms)


def relay(fleet, path, count):
    """By a mule, which loses its power on the way."""
    fleet.connect("gate", "mule", path=path)
    fleet.run(20_000)
    fleet.part()
    fleet["mule"].stop()
    fleet["mule"].start()
    fleet.connect("mule", "rover", path=path)
    fleet.run_until(lambda: len(inbox(fleet["rover"])) == count, 60_000, 1000)


@pytest.mark.parametrize("path", [NEAR, pytest.param(FAR, marks=pytest.mark.slow)])
def test_the_mark_reaches_the_recipient_of_mail_and_of_files(path):
    with far_site("mule", rules=[MailRules(), FileRules()]) as fleet:
        send_each_kind(fleet["base"], 40 * DAY)
        to_the_gate(fleet)
        fleet["gate"].send("rover", "local", "hello")
        relay(fleet, path, 5)
        fleet["rover"].cut_power()
        fleet["rover"].start()
        fleet.run(31_000)
        marks = {mail["topic"]: "untimed" in mail for mail in fleet["rover"].pages("inbox")}
        assert marks == {"short": True, "long": True, "urgent": True, "map": True, "local": False}


@pytest.mark.slow
def test_what_real_time_clocks_said_reaches_the_recipient_and_only_withholds():
    with far_site("mule") as fleet:
        base, _, _, rover = fleet
        with_clocks(fleet, base="rtc", gate="rtc", mule=None, rover=None)
        send_each_kind(base, 40 * DAY)
        to_the_gate(fleet, 30 * DAY)
        relay(fleet, NEAR, 4)
        mail = rover.pages("inbox")
        assert all(10 * DAY - HOUR < one["remaining_ms"] < 10 * DAY and "untimed" not in one for one in mail)
        drawer(fleet, 11 * DAY)
        assert not inbox(rover) and all(rover.call("message", id=one["id"])["withheld"] for one in mail)


def is_marked_after_a_far_path():
    with far_site(signed=False) as fleet:
        fleet["base"].send("rover", "task", "go", urgent=True)
        to_the_gate(fleet)
        fleet.connect("gate", "rover", path=Path(delay_ms=300))
        fleet.run_until(lambda: inbox(fleet["rover"]), 20_000)
        return fleet["rover"].pages("inbox")[0].get("untimed")


def test_a_body_waits_for_the_peers_notice(monkeypatch):
    hear = Notices.hear
    monkeypatch.setattr(Notices, "hear", lambda self, notice: self._asks_sent > 2 and hear(self, notice))
    assert is_marked_after_a_far_path()
    monkeypatch.setattr(Notices, "awaits", lambda *_: False)
    assert not is_marked_after_a_far_path()


def test_a_peer_without_the_feature_gets_the_mail_all_the_same():
    with Fleet("base", "gate", "old", signed=False, boards={}) as fleet:
        fleet["base"].send("old", "task", "go")
        to_the_gate(fleet)
        old = fleet.wire("old", "gate")
        fleet.run_until(old.inbox, 6000)
        assert all(frame[1] != wire.Doubted.TAG for frame in old.heard)


@pytest.mark.parametrize(("ways", "is_marked"), [(("gate", "base"), True), (("base", "gate"), False)])
def test_the_first_copy_keeps_its_own_age_and_mark(ways, is_marked):
    with far_site() as fleet:
        id = fleet["base"].send("rover", "task", "go")
        carry(fleet["base"], stick := FatStick())
        for way in ways:
            carry(fleet["gate"], stick)
            fleet.connect(way, "rover")
            fleet.run(2000)
            fleet.part()
        assert ["untimed" in mail for mail in fleet["rover"].pages("inbox")] == [is_marked]
        assert outcome(fleet["base"], id) == "delivered"


@pytest.mark.parametrize("has_file", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_old_copy_at_the_gate_shows_nothing_twice_though_the_power_went(has_file):
    with far_site() as fleet:
        (base, gate, rover), stick = fleet, FatStick()
        base.send_file("rover", "map", b"map") if has_file else base.send("rover", "task", "go")
        carry(base, stick)
        for count in 1, 0:
            carry(gate, stick.copy())
            fleet.connect("gate", "rover")
            fleet.run(1000)  # Less than it takes for a checkpoint.
            fleet.part()
            assert len(inbox(rover)) == count
            rover.read_mail()
            rover.cut_power()
            rover.start()
            drawer(fleet, 30 * DAY)


def test_a_copy_that_went_for_room_leaves_no_doubt_on_the_next():
    with far_site() as fleet:
        base, gate, rover = fleet
        id = bytes.fromhex(base.send("rover", "task", "go"))
        to_the_gate(fleet)
        gate.robot._host.node._manifests(gate.machine.now()).shed(id)
        fleet.connect("base", "gate")
        fleet.connect("gate", "rover")
        fleet.run_until(lambda: inbox(rover), 20_000)
        assert "untimed" not in rover.pages("inbox")[0]


def test_the_rules_catch_a_relay_that_drops_a_doubt(monkeypatch):
    with far_site("mule") as fleet:
        fleet["base"].send("rover", "task", "go")
        to_the_gate(fleet)
        fleet.connect("gate", "mule")
        fleet.run(2000)
        monkeypatch.setattr(MailRouter, "doubt_of", lambda *_: None)
        fleet.connect("mule", "rover")
        with pytest.raises(AssertionError, match="changed a copy's doubt"):
            fleet.run(5000)


@pytest.mark.parametrize("as_spare", [False, True])
def test_a_doubt_fits_any_mtu_and_goes_with_fragment_0_in_any_order(as_spare):
    most = 2**64 - 1
    mail, doubt = Observation.addressed(ID, most, b"t", bytes(40), ID, most).with_age(most), Doubt(True, most)
    for mtu in range(85, 150):
        frames, index = [], None
        while index != 0:
            data, index = frame_of(ID, mail, mtu, index or 0, as_spare, doubt)
            assert len(data) <= mtu
            frames.append(data)
        assert check_doubted(frames[0])
        first, joiner = wire.decode(frames[0]), Reassembler(Limits())
        if len(frames) > 1:
            *_, last = (
                joiner.add(first.inner, 0, 0, first.doubt),
                *(joiner.add(wire.decode(data), 0) for data in frames[:0:-1]),
            )
            assert last == (mail, doubt)


@pytest.mark.oracle("reference")
def test_both_codecs_refuse_a_doubt_of_anything_else():
    mail, fact = Observation.addressed(ID, 1, b"t", b"p", ID, 9), Observation.broadcast(ID, 1, b"t", b"p")
    sound = wire.Doubted(ID, Doubt(True, 5), wire.Obs(ID, mail))
    inner = wire.Obs(ID, fact), wire.Frag(ID, ID, 1, 2, b"x"), wire.Ack(ID, (ID,)), sound
    data = wire.encode(sound)
    others = (wire.encode(wire.Doubted(ID, sound.doubt, frame)) for frame in inner)
    assert check_doubted(data)
    assert not any(map(check_doubted, (*others, data + b"\0", data[:-1], data[:18] + b"\2" + data[19:])))
