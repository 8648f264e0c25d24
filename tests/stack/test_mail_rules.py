"""The checks on the rules of spread notice a planted bug. test_storms.py holds robots to them."""

from dataclasses import replace

import pytest

from tests.stack.fleet import Fleet
from tests.stack.mail_rules import MailRules
from tests.stack.station import Station
from tests.stack.taps import TappedStore
from tests.stack.test_wire_rules import sending
from tines import MailState
from tines.core import custody
from tines.core.features import Feature, Notice
from tines.core.spread import slips
from tines.core.spread.spreader import Spreader
from tines.robot.inbox import receipts
from tines.robot.settings import RobotSettings
from tines_reference import sync_wire
from tines_reference.spread_wire import CUSTODY, SLIPS, Arrived, Choice, Lots, Room, Spare, Tender, Verdict
from tines_reference.sync_features import notice, read_notice
from tines_reference.sync_wire import Holding
from tines_reference.wire import Ack, Observation

SETTINGS = {"scout": RobotSettings(carry=False), "drone": RobotSettings(max_mail=4)}
OLD = "old"
pytestmark = pytest.mark.slow


def without_the_feature(station, ack):
    heard = read_notice(ack)
    return notice(heard.asks, heard.features & ~(2**Feature.SPREAD)) if heard else ack


def errand(station=Station, faulty="base mule drone scout rover", signed=True):
    """Mail from base to rover lies about as spares, is promoted, arrives, and is cleared by receipts."""

    def make(fleet, machine, *rest):
        name = machine.invite.name
        kind = sending(Ack, without_the_feature) if name == OLD else station if name in faulty else Station
        return kind(fleet, machine, *rest)

    def meet(*names, halfway=lambda: None):
        for name in names:
            fleet[name].start()
        fleet.after(1500, halfway)
        fleet.run(3000)
        for name in names:
            fleet[name].stop()
        fleet.run(10_000)

    rules = MailRules()
    names = "base", "mule", "drone", "scout", "rover", OLD
    with Fleet(*names, settings=SETTINGS, station=make, signed=signed) as fleet:
        fleet.watchers = [rules]  # The others might notice first.
        base, rover = fleet["base"], fleet["rover"]
        for one in fleet:
            one.stop()
        fleet.connect()
        meet("base", "rover")
        base.start()
        ids = [base.send("rover", "task", str(count)) for count in range(42)]
        for pair in ("base", "mule"), ("base", "scout"), ("mule", "drone"), ("base", "mule"):
            meet(*pair)
        base.send("scout", "task", "look")
        base.settings = replace(base.settings, forwarding="custody")
        meet("base", "mule")
        rover.reads_mail = False
        meet("drone", "rover")
        meet("drone", "mule")
        meet("mule", "rover", halfway=rover.read_mail)
        base.call("cancel", id=ids[-1])
        for pair in (
            ("rover", "drone"),
            ("drone", "base"),
            ("drone", "mule"),
            ("mule", "scout"),
            ("base", "rover"),
        ):
            meet(*pair)
        fleet["mule"].send("rover", "task", "last")
        meet("mule", OLD)
    return rules.census


def naming(change):
    return sending(Tender, lambda _, tender: Tender([change(group) for group in tender.groups]))


def saying(truth, lie):
    table = bytes.maketrans(bytes([truth]), bytes([lie]))
    return sending(Choice, lambda _, choice: choice._replace(verdicts=choice.verdicts.translate(table)))


def in_lots(flags, change):
    def changed(_, lots):
        return Lots(flags, [change(lot) for lot in lots.lots]) if lots.flags == flags else lots

    return sending(Lots, changed)


def renumbered(group):
    return group._replace(items=[(id, number + 1) for id, number in group.items])


def as_spare_for_the_old(station, mail):
    return Spare(mail) if mail.dest and mail.observer == station.machine.invite.node_id else mail


class Forgetful(TappedStore):
    def flush(self, now):
        super(TappedStore, self).flush(now)  # The watchers take it that nothing is flushed.


UNFLUSHED = type("Faulty", (Station,), {"store_type": Forgetful})
WRONG_FRAMES = [
    ("had listed it", sending(sync_wire.Digest, lambda *_: Room(0, [bytes(4)]))),
    ("before old had listed it", sending(Observation, as_spare_for_the_old), "mule"),
    ("whether it carries", sending(Ack, lambda _, ack: notice(*it[:2]) if (it := read_notice(ack)) else ack)),
    ("offered State.SPARE mail", sending(Spare, lambda _, spare: spare.mail), "mule"),
    ("offered State.SPARE mail", naming(lambda group: group._replace(flags=group.flags | CUSTODY)), "mule"),
    ("offered mail before its flush", UNFLUSHED, "base"),
    ("misdescribed", naming(renumbered)),
    ("slip that rests, or that it lacks", naming(lambda group: group._replace(flags=group.flags | SLIPS))),
    ("fits no Tender", sending(Choice, lambda _, choice: choice._replace(waits=choice.waits + b"\0"))),
    ("said `send`", saying(Verdict.SPARE, Verdict.SEND)),
    ("said `ack`", saying(Verdict.SPARE, Verdict.ACK)),
    ("said `rests`", saying(Verdict.SEND, Verdict.RESTS), "drone"),
    ("acked a spare", sending(Holding, lambda _, holding: Ack(holding.ids))),
    ("did not give it custody", sending(Tender, lambda _, it: Ack([it.groups[0].items[0][0]])), "base"),
    ("acked mail that it has not flushed", UNFLUSHED, "rover"),
    ("more than zeros", in_lots(1, lambda lot: lot._replace(takes=1))),
    ("miscounted a lot", in_lots(0, lambda lot: lot._replace(size=lot.size + 1))),
    ("wrong print", in_lots(0, lambda lot: lot._replace(print=bytes(4)))),
    ("spares that it lacks", in_lots(0, lambda lot: lot._replace(takes=1))),
    ("room for what it does not carry", sending(sync_wire.Time, lambda *_: Room(0, [bytes(4)])), "scout"),
    ("for mail with a label", sending(Holding, lambda _, holding: Arrived(holding.ids))),
    ("said that mail has arrived", sending(Holding, lambda _, holding: Arrived(holding.ids)), "mule", False),
]


def marking(change):
    honest = receipts.slip_payload
    return receipts, "slip_payload", lambda *fields: honest(*fields[:-1], change(bytes(fields[-1])))


def deaf_to_the_flag(ack, honest=Notice.from_ack):
    return (heard := honest(ack)) and heard._replace(carries=True)


def ignoring_forwarding(state, from_recipient, forwarding):
    return MailState.CLOSED if from_recipient else max(state, MailState.RELEASED)


WRONG_CODE = {
    "to one that does not carry": (Notice, "from_ack", deaf_to_the_flag),
    "with no ack that counts": (custody, "state_after_ack", ignoring_forwarding),
    "mail that is covered": (Spreader, "_clear", lambda *_: None),
    "named a slip that rests": (
        slips,
        "Held",
        lambda slip, born, rests, held=slips.Held: held(slip, born, False),
    ),
    "has not flushed whole": marking(lambda marks: marks + b"\1"),
    "done what nobody closed": marking(lambda marks: marks.replace(b"\1", b"\2")),
    "cancelled what it had shown": marking(lambda marks: marks.replace(b"\1", b"\3").replace(b"\2", b"\3")),
    "took back": marking(lambda marks: marks.replace(b"\2", b"\0")),
}


def test_the_scene_is_sound_with_no_bug():
    census = errand()
    kinds = "Choice", "Spare", "prints", "promoted", "released", "later", "rests", "cancels", "marked done"
    assert [kind for kind in kinds if not census[kind]] == []


def test_and_so_it_is_with_plain_mail():
    assert errand(signed=False)["Arrived"]


@pytest.mark.parametrize("bug", WRONG_FRAMES, ids=lambda bug: bug[0])
def test_a_wrong_frame_is_caught(bug):
    complaint, *how = bug
    with pytest.raises(AssertionError, match=complaint):
        errand(*how)


@pytest.mark.parametrize("complaint", WRONG_CODE)
def test_wrong_code_is_caught(complaint, monkeypatch):
    monkeypatch.setattr(*WRONG_CODE[complaint])
    with pytest.raises(AssertionError, match=complaint):
        errand()
