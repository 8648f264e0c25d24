"""A mule carries a secret, and only its recipient can read the value or the topic."""

from dataclasses import replace

import pytest

from tests.post.scenes import LONG, SECRET, inbox, meet, sealed_by
from tests.stack.fleet import Fleet
from tests.stack.forgeries import drops, made_up, say, signed_by, stored
from tests.stack.privacy import Privacy
from tines import MailState
from tines.client import TinesError
from tines.core import wire
from tines.core.envelope import envelope_of, is_envelope
from tines.robot.identity import authority
from tines.robot.post.letter import Letter

NAMES = "base", "mule", "rover"


@pytest.fixture
def fleet():
    with Fleet(*NAMES, boards={}) as fleet:
        fleet["rover"].reads_mail = False
        yield fleet


def content(station, id):
    mail = station.call("message", id=id)
    return mail["topic"], mail["value"]


@pytest.mark.parametrize("sent", [SECRET, LONG], ids=["short", "long"])
def test_a_carriers_files_log_and_status_show_neither_topic_nor_value(fleet, sent):
    base, mule, rover = fleet
    fleet.watchers.append(Privacy())
    id = base.send("rover", *sent)
    meet(fleet, "base", "mule")
    (held,) = mule.pages("held")
    assert (held["id"], held["sender"], held["to"], held["state"]) == (id, "base", "rover", "carried")
    assert (content(base, id), content(mule, id)) == (sent, (None, None))
    mule.call("status")
    mule.kill()
    assert "store.db-wal" in mule.backup()
    mule.start()
    meet(fleet, "mule", "rover")
    rover.stop()
    assert inbox(rover) == [(id, *sent)] and content(rover, id) == sent
    assert rover.get() == dict([sent])
    assert rover.pages("inbox")[0]["vouched_by"] == "base"


def test_the_search_finds_it_on_a_carrier_without_keys():
    privacy = Privacy()
    privacy.sent = lambda *_: None
    with Fleet(*NAMES, signed=False, watchers=[privacy]) as fleet:
        fleet["base"].send("rover", *SECRET)
        meet(fleet, "base", "mule")
        with pytest.raises(AssertionError, match="mule has another's mail in the reply to held"):
            fleet["mule"].pages("held")
        with pytest.raises(AssertionError, match=r"mule has another's mail in store\.db"):
            fleet["mule"].kill()


def test_messages_are_numbered_for_each_recipient_in_a_stream_that_is_new_at_each_start(fleet):
    base = fleet["base"]

    def label(to):
        return envelope_of(stored(base, base.send(to, *SECRET))).label

    first = [label(to) for to in ("rover", "mule", "rover")]
    assert [one.number for one in first] == [1, 1, 2]
    base.stop()
    base.start()
    again = label("rover")
    assert again.number == 1 and again.stream != first[0].stream == first[2].stream


def test_mail_to_oneself_is_signed_and_goes_nowhere(fleet):
    _, mule, rover = fleet
    id = rover.send("rover", *LONG)
    meet(fleet, "mule", "rover")
    assert inbox(rover) == [(id, *LONG)] and stored(rover, id).sig
    assert rover.store.counts().mail == 1 and not mule.pages("held")


def changed(mail, change):
    return replace(mail, payload=change(mail.payload))


TEXT = Letter(b"task", b"go").to_bytes()
UNREADABLE = {
    "a later version": lambda base: changed(sealed_by(base, "rover", TEXT), lambda it: b"\2" + it[1:]),
    "a later part": lambda base: sealed_by(base, "rover", TEXT, part=3),
    "a later kind": lambda base: sealed_by(base, "rover", b"\1" + TEXT[1:]),
    "cut short": lambda base: changed(sealed_by(base, "rover", TEXT), lambda it: it[:-1]),
    "empty": lambda base: changed(sealed_by(base, "rover", TEXT), lambda it: b""),
    "half, for later keys": lambda base: sealed_by(base, "rover", TEXT, part=1, key=99),
    "a letter on tines' own topic": lambda base: sealed_by(
        base, "rover", Letter(b"$tines/x", b"").to_bytes()
    ),
    "plain, on tines' own topic": lambda base: made_up(base.fleet, "base", "$tines/x", "", to="rover"),
}


@pytest.mark.parametrize("make", UNREADABLE.values(), ids=UNREADABLE)
def test_what_does_not_open_is_carried_but_its_recipient_counts_it_and_does_not_ack(fleet, make):
    base, mule, rover = fleet
    mail = signed_by(base, make(base))
    fleet.connect("base", "mule")
    say(base, "mule", wire.Obs(fleet.node_id("base"), mail))
    fleet.part()
    meet(fleet, "mule", "rover")
    assert mule.store.mail_state(mail.id) is MailState.CARRIED and not drops(mule)
    assert list(drops(rover)) == ["unreadable"] and not rover.store.knows(mail.id)


def test_an_envelope_needs_a_signature_and_the_recipients_present_key(fleet):
    base, mule, _ = fleet
    fleet.connect("base", "mule")
    for mail in sealed_by(base, "rover", TEXT, key=0), replace(sealed_by(base, "rover", TEXT), sig=None):
        say(base, "mule", wire.Obs(fleet.node_id("base"), mail))
    assert drops(mule) == {"removed": 1, "forged": 1} and not mule.pages("held")


def test_no_program_can_send_an_envelope(fleet):
    with pytest.raises(TinesError, match="belong to tines"):
        fleet["base"].send("rover", "$tines/m", "x")


def test_mail_for_a_robot_whose_record_is_lacking_is_not_sent_plain(fleet, monkeypatch):
    monkeypatch.setattr(authority, "_RECORDS_IN_ALL_INVITES", 0)
    fleet.add("scout").stop()
    base = fleet["base"]
    base.join()
    (reply,) = base.ask({"op": "send", "to": "scout", "topic": "task", "value": "go", "lifetime_ms": 9000})
    assert "cannot be made private, so it was not sent: its record has not" in reply.get("message", "")
    assert not base.pages("held")


@pytest.fixture
def upgrading():
    """Only the base has its keys."""
    with Fleet(*NAMES, signed=False, boards={}) as fleet:
        fleet["rover"].reads_mail = False
        fleet.upgrade()
        fleet["base"].join()
        yield fleet


def test_a_robot_that_has_no_keys_yet_is_sent_plain_mail_and_refuses_an_envelope(upgrading):
    base, _, rover = upgrading
    id = base.send("rover", *LONG)
    assert not is_envelope(stored(base, id))
    upgrading.connect("base", "rover")
    for part in range(3):
        say(base, "rover", wire.Obs(upgrading.node_id("base"), sealed_by(base, "rover", TEXT, part=part)))
    assert inbox(rover) == [(id, *LONG)] and drops(rover)["unreadable"] == 3


def test_during_an_upgrade_an_unproved_ack_of_an_envelope_is_a_carriers(upgrading):
    base = upgrading["base"]
    mail = sealed_by(base, "rover", TEXT)
    base.robot.node._introduce(mail, base.machine.now())
    plain = base.send("rover", *SECRET)
    upgrading.watchers.remove(upgrading.promises)  # A liar can lose mail.
    upgrading.wire("rover", "base")
    upgrading.run(3000)
    assert [base.call("message", id=id)["state"] for id in (mail.id.hex(), plain)] == ["carried", "closed"]


def test_an_ack_over_a_wire_is_not_told_as_a_delivery(fleet):
    base, _, rover = fleet
    id = base.send("rover", *SECRET)
    fleet.promises.mail[bytes.fromhex(id)].excused = True  # A liar can lose custody.
    impostor = fleet.wire("rover", "base")
    fleet.run(3000)
    mail = base.call("message", id=id)
    assert (mail["state"], mail["taken_by"]) == ("carried", "rover")
    assert mail["why"].startswith("taken in rover's name, which was not proved")
    assert not any(text.encode() in frame for frame in impostor.heard for text in SECRET)
    base.unplug(impostor)
    meet(fleet, "base", "rover")
    assert inbox(rover) == [(id, *SECRET)] and base.call("message", id=id)["why"].startswith("reached rover")
