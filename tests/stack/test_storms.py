"""The promises hold through every kind of fault, and the checks on them notice a planted bug."""

import os
import re
from hashlib import sha256

import pytest

from tests.stack.file_rules import FileRules
from tests.stack.fleet import Fleet
from tests.stack.mail_rules import MailRules
from tests.stack.privacy import Privacy
from tests.stack.station import Station
from tests.stack.storm import DAY, FAULTS, FILES, RECALLS, WORK, Storm
from tests.stack.taps import TappedStore, Watcher
from tests.stack.wire_rules import WireRules
from tines import MailState
from tines.core import custody, wire
from tines.core.slip import Mark
from tines.links.sealed import envelope
from tines.robot.members import Members
from tines.robot.post.halves import Halves
from tines.robot.post.sender import Sender
from tines.robot.sent.ages import Ages
from tines.robot.sent.outbox import Outbox
from tines.robot.sent.word import Word
from tines.robot.settings import RobotSettings

NAMES = "base", "drone", "mule", "rover"
SETTINGS = {
    "drone": RobotSettings(forwarding="epidemic", max_file_disk=500_000),
    "mule": RobotSettings(max_mail=6, max_file_disk=250_000),
}


class Transcript(Watcher):
    def __init__(self):
        self.hash = sha256()

    def transmitted(self, who, datagram):
        self.hash.update(b"%d %b" % (who.fleet.now, datagram))


def weather_a_storm(seed, ms=180_000, weights=FAULTS | WORK | RECALLS, **options):
    drift_ppm = {"base": 200, "rover": -200}
    with Fleet(*NAMES, seed=seed, settings=SETTINGS, drift_ppm=drift_ppm, **options) as fleet:
        storm = Storm(fleet, weights)
        storm.blow(ms)
        for station in fleet:
            station.reads_mail = True
            station.stop()
        fleet.heal()
        fleet.run_until(lambda: not fleet.promises.outcomes.unheard(), 120_000, every_ms=5_000)
        assert not [line for one in fleet for line in one.machine.journal.lines if "two robots run" in line]
        for rules in fleet.watchers:
            if isinstance(rules, FileRules):
                fleet.run(5_000)
                rules.check_parts_have_gone(fleet)
        return storm


def test_the_promises_hold_through_a_storm_and_all_arrives_after_it(seed):
    rules, mail_rules = WireRules(), MailRules()
    watchers = [rules, *{0: [Privacy()], 1: [mail_rules]}.get(seed % 4, [])]  # Each of these takes a while.
    weights, file_rules = FAULTS | WORK | RECALLS, FileRules()
    if has_files := seed % 9 == 2 or "TINES_STACK_FILES" in os.environ:
        weights, watchers = weights | FILES, [*watchers, file_rules]
    fleet = weather_a_storm(seed, weights=weights, watchers=watchers).fleet
    mail = fleet.promises.mail.values()
    assert not has_files or (file_rules.census["Piece"] and fleet.file_promises.files_read)
    assert rules.census["Time"] and rules.census["facts held"]
    assert mail_rules not in watchers or (mail_rules.census["Choice"] and mail_rules.census["receipts"])
    assert any(one.done for one in mail)


@pytest.mark.slow
def test_a_storm_brings_every_fault():
    storm = weather_a_storm(100, ms=400_000)
    assert storm.happened.keys() == (FAULTS | WORK | RECALLS).keys()
    assert any(mail.other and mail.done for mail in storm.fleet.promises.mail.values())
    lines = storm.fleet.network.lines.values()
    assert all(sum(line.dropped[cause] for line in lines) for cause in ("apart", "mtu", "queue", "loss"))


def test_one_seed_gives_the_same_bytes_at_the_same_times():
    transcripts = [Transcript() for _ in range(3)]
    for seed, transcript in zip((1, 1, 2), transcripts, strict=True):
        weather_a_storm(seed, ms=30_000, watchers=[transcript])
    first, again, other = (transcript.hash.digest() for transcript in transcripts)
    assert first == again != other


class NeverCommits(TappedStore):
    def flush(self, now):
        self.tell("flushed")


class ForgetsStubs(TappedStore):
    def advance(self, id, state):
        super().advance(id, state)
        if state is MailState.CLOSED and not self.purging:
            self.remove(id)


class AgesFast(TappedStore):
    def insert(self, obs, *rest):
        return super().insert(obs.with_age(2 * obs.age_ms), *rest)


class Oversleeps(TappedStore):
    def resume(self, now, downtime_ms=0):
        super().resume(now, downtime_ms + DAY)


class Rejuvenates(TappedStore):
    def insert(self, obs, *rest):
        return super().insert(obs.with_age(0), *rest)


class ForgetsItsSequence(TappedStore):
    def set_note(self, key, value):
        super().set_note(key, 1 << 32 if key == "seq" and value else value)


class TrimsTheInbox(TappedStore):
    def flush(self, now):
        for record in self.mail_in(MailState.INBOX, now):
            self.advance(record.id, MailState.CLOSED)
        super().flush(now)


class KeepsQuiet(TappedStore):
    def set_note(self, key, value):
        if key != "unread":
            super().set_note(key, value)


def with_store(store_type):
    return type("Faulty", (Station,), {"store_type": store_type})


def storm_until_broken(complaint, **options):
    """One fault may break several promises, and which is first depends on the seed."""
    others = []
    for seed in range(10):
        try:
            weather_a_storm(seed, weights=FAULTS | WORK, **options)
        except AssertionError as error:
            if re.search(complaint, str(error)):
                return
            others.append(str(error))
    pytest.fail(f"no storm complained that {complaint}, but: {others}")


@pytest.mark.parametrize(
    ("store_type", "complaint"),
    [
        (NeverCommits, "a confirmed fact is gone|has no custodian"),
        (ForgetsStubs, "shown again after it was done"),
        (AgesFast, "an age is overstated"),
        (ForgetsItsSequence, "a sequence number was used twice"),
        (KeepsQuiet, "expired unread was not counted"),
        (TrimsTheInbox, "left the inbox unread"),
    ],
)
def test_a_faulty_store_is_caught(store_type, complaint):
    storm_until_broken(complaint, station=with_store(store_type))


def test_a_carrier_that_acks_any_copy_is_caught(monkeypatch):
    monkeypatch.setattr(custody, "may_ack", lambda state, is_recipient, from_first_giver: True)
    storm_until_broken("has no custodian")


@pytest.mark.parametrize(
    ("owner", "name", "planted"),
    [
        (Outbox, "_has_never_left", lambda self, id: True),
        (Word, "give", lambda self, entry, mark, give=Word.give: give(self, entry, Mark.DONE)),
        (Ages, "left_ms", lambda self, entry: -1),
    ],
    ids=["nothing has ever left", "every mark is done", "all has expired"],
)
def test_a_false_outcome_is_caught(monkeypatch, owner, name, planted):
    monkeypatch.setattr(owner, name, planted)
    with Fleet("base", "mule", "rover") as fleet, pytest.raises(AssertionError, match="has a false outcome"):
        base, rover = fleet["base"], fleet["rover"]
        rover.reads_mail = False
        ids = [base.send("rover", topic, "go") for topic in "ab"]
        for way in ("base", "mule"), ("mule", "rover"):
            fleet.part()
            fleet.connect(*way)
            fleet.run(3_000)
        rover.pages("inbox")
        base.call("cancel", id=ids[0])
        fleet.heal()
        fleet.run(5_000)
        base.pages("sent")


def test_a_sender_that_never_hears_is_caught(monkeypatch):
    monkeypatch.setattr(Word, "hear_receipt", lambda self, slip: None)
    with Fleet("base", "rover") as fleet:
        id = fleet["base"].send("rover", "task", "go")
        fleet.heal()
        assert [item["id"] for item in fleet.promises.outcomes.unheard()] == [id]


def test_mail_that_never_moves_is_caught(monkeypatch):
    monkeypatch.setattr(custody.Custody, "_is_ready", lambda self, contact, record: False)
    with pytest.raises(AssertionError, match="mail has not arrived"):
        weather_a_storm(0, ms=20_000)


def test_facts_that_do_not_spread_are_caught(monkeypatch):
    monkeypatch.setattr(wire.Packer, "add", lambda self, fact: True)
    with pytest.raises(AssertionError, match="hold different facts"):
        weather_a_storm(0, ms=20_000)


def test_mail_from_the_wrong_sender_is_caught(monkeypatch):
    monkeypatch.setattr(Members, "name_of", lambda self, node: "base")
    storm_until_broken("was shown as")


def test_a_frame_above_the_mtu_is_caught(monkeypatch):
    monkeypatch.setattr(wire, "HEADER", -2000)
    storm_until_broken("above its MTU")


def test_a_link_that_does_not_encrypt_is_caught(monkeypatch):
    seal = envelope.Cipher.seal
    monkeypatch.setattr(envelope.Cipher, "seal", lambda self, kind, body=b"": seal(self, kind, body) + body)
    storm_until_broken("readable on the air")


def test_mail_that_goes_plain_is_caught(monkeypatch):
    monkeypatch.setattr(Sender, "_reader_for", lambda self, to: None)
    storm_until_broken("in a frame", watchers=[Privacy()])


def test_halves_that_are_never_joined_are_caught(monkeypatch):
    monkeypatch.setattr(Halves, "other_half", lambda *_: None)
    storm_until_broken("came, and it is not shown")


def test_mail_that_is_shown_late_is_caught():
    with Fleet("a", "b", station=with_store(Rejuvenates)) as fleet:
        fleet["b"].reads_mail = False
        fleet["a"].send("b", "task", "go", lifetime_ms=60_000)
        fleet.run(50_000)
        fleet.connect()
        fleet.run(20_000)
        with pytest.raises(AssertionError, match="shown after it had expired"):
            fleet["b"].read_mail()


def test_mail_that_expires_early_is_caught():
    with Fleet("a", "b", station=with_store(Oversleeps)) as fleet:
        fleet["a"].send("b", "task", "go")
        fleet.run(1_000)
        fleet["a"].cut_power()
        with pytest.raises(AssertionError, match=r"an age is overstated|expired early"):
            fleet["a"].start()
