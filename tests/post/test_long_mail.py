"""A message that travels as a head and a tail is one message to everybody."""

from dataclasses import replace

import pytest

from tests.post.scenes import LONG, LONG_TOPIC, LONG_VALUE, halves, inbox, meet
from tests.stack.fleet import Fleet
from tests.stack.forgeries import drops, say, signed_by
from tests.stack.station import HOUR
from tests.stack.taps import Watcher
from tests.stores.test_sqlite import fail_once
from tines import Dest, MailState, Stored
from tines.client import TinesError
from tines.core import wire
from tines.core.ages import U64_MAX
from tines.robot.settings import RobotSettings
from tines.service.config import JOURNAL_BYTES, MAIL_BYTES, RECORD_BYTES, SENT_BYTES

NAMES = "base", "mule", "rover"
EITHER_ORDER = pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["head first", "tail first"])


class Announced(Watcher):
    """What a service would tell those who watch."""

    def __init__(self):
        self.ids = []

    def stepped(self, who, events):
        mail = [event.id for event in events if isinstance(event, Stored) and event.mail]
        self.ids += [id.hex() for id in mail if who.robot.views.visible(id, who.machine.now())]


def barn(**settings):
    """The mule can hand the rover anything, and the base is out of reach."""
    fleet = Fleet(*NAMES, settings={name: RobotSettings(**one) for name, one in settings.items()})
    fleet["rover"].reads_mail = False
    fleet.connect("mule", "rover")
    return fleet


def bring(fleet, half):
    say(fleet["mule"], "rover", wire.Obs(fleet.node_id("mule"), half.with_age(0)))


def listed(station):
    return [(mail["id"], mail["state"]) for mail in station.pages("held")]


def test_every_length_arrives():
    with barn() as fleet:
        base, _, rover = fleet
        values = [LONG_VALUE[:length] for length in (0, *range(872, 896), 1023, 1024)]
        sent = [(base.send("rover", LONG_TOPIC, value), LONG_TOPIC, value) for value in values]
        assert {len(halves(base, id)) for id, *_ in sent[1:-2]} == {1, 2}
        meet(fleet, "base", "rover")
        assert inbox(rover) == sent and len(listed(base)) == len(listed(rover)) == len(sent)


@EITHER_ORDER
@pytest.mark.parametrize("restarts", [False, True])
def test_it_shows_once_when_whole_also_to_a_reader_that_is_past_its_first_half(order, restarts):
    with barn() as fleet:
        base, mule, rover = fleet
        id, announced = base.send("rover", *LONG), Announced()
        first, second = (halves(base, id)[at] for at in order)
        fleet.watchers.append(announced)
        bring(fleet, first)
        between = mule.send("rover", "task", "go")
        fleet.run(1000)
        page = rover.call("next_mail")
        assert [mail["id"] for mail in page["items"]] == [between] and rover.get() == {"task": "go"}
        assert rover.pages("held")[0]["why"] == "half of a long message: waiting for the other half"
        if restarts:
            rover.cut_power()
            rover.start()
            fleet.run(60_000)
        for half in second, first, second:
            bring(fleet, half)
        page = rover.call("next_mail", after=page["after"])
        assert [(mail["id"], mail["value"]) for mail in page["items"]] == [(id, LONG_VALUE)]
        assert not rover.call("next_mail", after=page["after"])["items"]
        assert announced.ids == [between, id] and rover.get() == {"task": "go", LONG_TOPIC: LONG_VALUE}
        assert listed(rover) == [(between, "inbox"), (id, "inbox")]
        rover.call("done", id=id[:8])
        assert listed(rover) == [(between, "inbox"), (id, "closed")] and rover.store.counts().mail == 1


@EITHER_ORDER
def test_halves_that_come_in_one_poll_are_announced_once(order):
    with barn() as fleet:
        base, mule, _ = fleet
        id, announced = base.send("rover", *LONG), Announced()
        fleet.watchers.append(announced)
        fleet.run(3000)
        fleet["rover"].busy_until = fleet.now + 200
        for at in order:
            frame = wire.Obs(fleet.node_id("mule"), halves(base, id)[at])
            mule.robot.node.transport.send("udp:rover", wire.encode(frame))
        mule.wake()
        fleet.run(1000)
        assert announced.ids == [id]


@pytest.mark.slow
def test_the_halves_go_by_different_carriers_and_the_sender_waits_for_both():
    settings = {name: RobotSettings(max_mail=1) for name in ("mule", "drone")}
    with Fleet("base", "drone", "mule", "rover", settings=settings) as fleet:
        base, _, mule, rover = fleet
        rover.reads_mail = False
        id = base.send("rover", *LONG)
        meet(fleet, "base", "mule")
        assert listed(base) == [(id, "carried")]
        assert mule.pages("held")[0]["why"].startswith("half of a long message: waiting to meet rover")
        meet(fleet, "base", "drone")
        assert listed(base) == [(id, "released")]
        meet(fleet, "drone", "rover")
        assert not inbox(rover)
        meet(fleet, "mule", "rover")
        assert inbox(rover) == [(id, *LONG)]


@pytest.mark.parametrize("taken", [0, 1], ids=["head", "tail"])
def test_the_sender_says_that_it_arrived_only_when_both_have(taken):
    with barn() as fleet:
        base, _, rover = fleet
        id = base.send("rover", *LONG)
        parts = halves(base, id)
        base.store._withholds = lambda record, _: record.id != parts[taken].id
        meet(fleet, "base", "rover")
        assert base.store.mail_state(parts[taken].id) is MailState.CLOSED
        (mail,) = base.pages("held")
        assert (mail["id"], mail["state"], mail["taken_by"], mail["value"]) == (
            id,
            "carried",
            None,
            LONG_VALUE,
        )
        del base.store._withholds
        meet(fleet, "base", "rover")
        assert base.call("message", id=id)["why"].startswith("reached rover's inbox")
        assert listed(base) == [(id, "closed")] and inbox(rover) == [(id, *LONG)]


@EITHER_ORDER
def test_an_inbox_that_is_full_of_first_halves_takes_the_second(order):
    with barn(rover={"max_mail": 2, "max_mail_records": 2}) as fleet:
        base, _, rover = fleet
        ids = [base.send("rover", *LONG) for _ in range(3)]
        for at in order:
            for id in ids:
                bring(fleet, halves(base, id)[at])
        assert inbox(rover) == [(id, *LONG) for id in ids[:2]] and rover.store.counts().mail == 2


def test_a_sender_with_room_for_one_half_stores_neither():
    with barn(base={"max_mail": 2}) as fleet:
        base = fleet["base"]
        id = base.send("rover", "task", "go")
        with pytest.raises(TinesError, match="quota of 2 messages"):
            base.send("rover", *LONG)
        assert listed(base) == [(id, "carried")]


def test_a_disk_that_fails_at_the_head_keeps_no_tail():
    with barn() as fleet:
        base = fleet["base"]
        fail_once(base.store, "INSERT OR IGNORE INTO mail", after=1)
        with pytest.raises(TinesError, match="full"):
            base.send("rover", *LONG)
        assert not listed(base) and not base.store.note_keys("half/")


@EITHER_ORDER
def test_a_flush_that_fails_at_the_second_half_keeps_the_first(order):
    with barn() as fleet:
        base, _, rover = fleet
        id = base.send("rover", *LONG)
        first, second = (halves(base, id)[at] for at in order)
        bring(fleet, first)
        fail_once(rover.store, "COMMIT", after=0)
        bring(fleet, second)
        assert not inbox(rover) and not rover.store.knows(second.id)
        bring(fleet, second)
        assert inbox(rover) == [(id, *LONG)] and rover.get() == dict([LONG])


@pytest.mark.parametrize("holder", ["base", "mule"])
def test_giving_up_takes_both(holder):
    with barn() as fleet:
        fleet.part()
        id = fleet["base"].send("rover", *LONG)
        meet(fleet, "base", "mule")
        fleet[holder].call("done", id=id)
        assert fleet[holder].store.counts().mail == 0
        assert [mail["why"][:13] for mail in fleet[holder].pages("held")] == ["given up here"]


def test_making_room_spares_the_half_that_is_still_in_custody():
    with barn(base={"max_mail": 2}, mule={"max_mail": 1}) as fleet:
        fleet.part()
        base = fleet["base"]
        id = base.send("rover", *LONG)
        meet(fleet, "base", "mule")
        other = base.send("rover", "task", "go")
        assert listed(base) == [(id, "carried"), (other, "carried")]


@pytest.mark.parametrize("came", [(0,), (1,), (0, 1)], ids=["head", "tail", "both"])
def test_it_expires_as_one_and_never_in_silence(came):
    with barn() as fleet:
        base, _, rover = fleet
        id = base.send("rover", *LONG, lifetime_ms=20_000)
        parts = halves(base, id)
        for at in came:
            bring(fleet, parts[at])
        fleet.run(30_000)
        unread = rover.call("status")["expired_unread"]
        assert (unread["count"], unread["latest"][0]["topic"]) == (1, LONG_TOPIC if len(came) == 2 else None)
        (line,) = (line for line in rover.machine.journal.lines if "expired unread" in line)
        assert line.endswith(LONG_TOPIC if len(came) == 2 else "from base, of which only half had come")
        assert not base.store.note_keys("half/") and not base.store.note_keys("head/")


def test_withheld_after_a_night_it_counts_as_one():
    with barn() as fleet:
        base = fleet["base"]
        base.machine.synchronised = True
        base.send("rover", *LONG)
        fleet.run(1000)
        base.stop()
        base.cut_power()
        base.machine.wall_error_ms = 2 * HOUR
        fleet.watchers.remove(fleet.promises)
        base.start()
        fleet.run(1000)
        assert base.call("status")["clock"]["withheld"] == 1
        assert any("withholding 1 message " in line for line in base.machine.journal.lines)


@EITHER_ORDER
def test_done_with_the_first_half_takes_the_second_when_it_comes(order):
    with barn() as fleet:
        base, _, rover = fleet
        first, second = (halves(base, id)[at] for id in [base.send("rover", *LONG)] for at in order)
        bring(fleet, first)
        rover.call("done", id=first.id.hex())
        bring(fleet, second)
        assert rover.store.mail_state(second.id) is MailState.CLOSED and len(listed(rover)) == 1


@pytest.mark.parametrize("order", [(0, 2, 1), (2, 0, 1), (1, 2, 0)])
def test_another_members_head_cannot_claim_a_tail(order):
    with barn() as fleet:
        base, mule, rover = fleet
        id = base.send("rover", *LONG, lifetime_ms=HOUR)
        parts = halves(base, id)
        parts.append(signed_by(mule, replace(parts[0], observer=fleet.node_id("mule"))))
        for at in order:
            bring(fleet, parts[at])
        rover.call("done", id=parts[2].id.hex())
        assert inbox(rover) == [(id, *LONG)] and not drops(rover)


def test_heads_for_a_tail_that_has_gone_keep_to_the_quota():
    with barn(rover={"max_mail": 4, "max_mail_records": 4}) as fleet:
        _, mule, rover = fleet
        head, _ = halves(mule, mule.send("rover", *LONG))
        fleet.run_until(lambda: inbox(rover), 5000)
        for more in range(1, 6):
            bring(fleet, signed_by(mule, replace(head, seq=head.seq + more)))
        assert rover.store.counts().mail_records == 4, "the quota was passed"
        assert len(inbox(rover)) == 1


@EITHER_ORDER
def test_halves_of_the_greatest_age_are_joined(order):
    with barn() as fleet:
        base, mule, rover = fleet
        fleet.watchers.clear()  # They take every age to be honest.
        parts = halves(base, base.send("rover", *LONG))
        for at in order:
            half = replace(parts[at], age_ms=U64_MAX, dest=Dest(fleet.node_id("rover"), U64_MAX))
            say(mule, "rover", wire.Obs(fleet.node_id("mule"), signed_by(base, half)))
        assert inbox(rover) == [(parts[0].id.hex(), *LONG)]


@pytest.mark.slow
@pytest.mark.parametrize("size", [860, 1024])
def test_private_mail_keeps_within_its_share_of_max_disk_also_as_it_expires(size):
    with barn() as fleet:
        fleet.watchers.clear()
        sender, count = next(iter(fleet)), 1500
        fleet.part()
        request = {"op": "send", "to": "rover", "topic": "t" * 64, "value": "v" * size, "lifetime_ms": 1000}
        for _ in range(count // 100):
            sender.ask(*[request] * 100)
        share = sender.store.counts().mail * (MAIL_BYTES + RECORD_BYTES + SENT_BYTES)
        assert 3000 * count < sender.store._db.pragma("page_count") * 4096 < share + 200_000
        fleet.run(2000)
        assert sender.store.counts().mail == 0
        assert len(sender.backup()["store.db-wal"]) < JOURNAL_BYTES * 3 // 4
