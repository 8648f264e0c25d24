"""A real sender, with the reference's node for its carrier."""

import os
from collections import Counter
from itertools import count
from random import Random

import pytest

from tests.differential.recipient import Courier
from tests.stack.fleet import Fleet
from tests.stack.stand_in import standing_in
from tines.core import slip
from tines_reference import envelope, slips
from tines_reference.envelope import Label
from tines_reference.rules import State
from tines_reference.signatures import private_key, sign
from tines_reference.slips import RECEIPT, Mark, Slip

SEEDS = range(3 * int(os.environ.get("EFFORT", "1")))
HOUR, TICK = 3_600_000, 20_000


def key_of(station, use):
    return private_key(station.machine.invite.secret, use)


def test_mail_a_cancel_and_receipts_go_through_the_reference():
    def meet(name):
        fleet.connect("mule", name)
        fleet.run(6000)
        fleet.part("mule", name)
        fleet.run(40_000)

    calls = {"base": ["udp:mule"], "rover": ["udp:mule"]}
    with Fleet("base", "mule", "rover", calls=calls, station=standing_in("mule")) as fleet:
        fleet.watchers.clear()  # They cannot see into the mule.
        base, mule, rover = fleet
        rover.reads_mail = False
        ids = [base.send("rover", "task", value) for value in ("short", "long" * 250, "wrong")]
        meet("base")
        assert len(mule.node.store.mail(State.CARRIED)) == 4
        base.call("cancel", id=ids[2])
        meet("base")
        meet("rover")
        assert [mail["id"] for mail in rover.pages("inbox")] == ids[:2]
        rover.call("done", id=ids[0])
        for name in "rover", "base":
            meet(name)
        assert [base.call("outcome", id=id)["outcome"] for id in ids] == ["done", "delivered", "cancelled"]
        assert not mule.node.store.mail(State.CARRIED, State.SPARE, State.RELEASED)
        assert mule.node.resting >= mule.node.slips.keys()


class Story:
    """base writes to rover, who is away. The test writes rover's receipts, true to no rule."""

    def __init__(self, fleet, seed, census):
        self.fleet, self.random, self.census, self.seqs = fleet, Random(seed), census, count(1 << 32)
        self.base, self.mule, self.rover = fleet
        self.mail, self.topics, self.born = [], {}, {}
        self.heard, self.cancelled = [], set()

    def send(self):
        topic, replace = self.random.choice(["pump", "door"]), self.random.random() < 0.15
        lifetime_ms = self.random.choice([TICK // 2, HOUR, HOUR])
        live = [
            it for it in self.mail if self.topics[it.id] == topic and self._age(it) <= it.dest.lifetime_ms
        ]
        live = [it for it in live if it.id not in self.cancelled and self._outcome(it) != "cancelled"]
        fields = {"to": "rover", "topic": topic, "value": "", "lifetime_ms": lifetime_ms, "replace": replace}
        id, now = bytes.fromhex(self.base.call("send", **fields)["id"]), self.fleet.now
        self.fleet.run_until(lambda: id in self.mule.node.store.records, 1000, every_ms=10)
        mail = self.mule.node.store.records[id].body
        _, letter = envelope.read(key_of(self.rover, "mail"), mail)
        assert letter.flags == replace
        if letter.follows:
            assert letter.follows[:2] == slips.label_of(live[-1])[1:3]
            assert letter.follows.life_ms == self.born[live[-1].id] + live[-1].dest.lifetime_ms - now
            self.census["follows"] += 1
        elif replace or not live or self._outcome(live[-1]) != "done":
            assert "pending" not in map(self._outcome, live)
        self.cancelled |= {it.id for it in live if replace}
        self.mail.append(mail)
        self.topics[id], self.born[id] = topic, now

    def cancel(self):
        mail = self.random.choice(self.mail)
        self.base.call("cancel", id=mail.id.hex())
        self.cancelled.add(mail.id)

    def hear(self):
        stream = slips.label_of(self.random.choice(self.mail)).stream
        numbers = {it.number for it in map(slips.label_of, self.mail) if it.stream == stream}
        marks = {number: Mark(self.random.randint(1, 5)) for number in numbers if self.random.random() < 0.3}
        seq, ends = next(self.seqs), (self.fleet.node_id("rover"), self.fleet.node_id("base"))
        label = Label(0, seq.to_bytes(8, "big"), 1, self.mule.node.roster.entry("base").serial)
        receipt = Slip(RECEIPT, *ends, label, None, stream, 0, marks)
        self.mule.bring("base", sign(slips.write_slip(receipt, seq, HOUR), key_of(self.rover, "sign")))
        self.heard.append(receipt)
        self.fleet.run(10)

    def wait(self):
        self.fleet.run(TICK)

    def restart(self):
        self.base.kill()
        self.base.start()
        self.fleet.run(100)

    def check(self):
        told = {item["id"]: item["outcome"] for item in self.base.pages("sent")}
        assert told == {mail.id.hex(): self._outcome(mail) for mail in self.mail}, f"seed {self.fleet.seed}"
        self.census.update(told.values())

    def _age(self, mail):
        return self.fleet.now - self.born[mail.id]

    def _outcome(self, mail):
        return slips.outcome(mail, self._age(mail), [(receipt, 0) for receipt in self.heard])


@pytest.mark.slow
@pytest.mark.oracle("reference")
def test_a_sender_writes_and_concludes_as_the_reference_does():
    census = Counter()
    for seed in SEEDS:
        station = standing_in("mule", kind=Courier)
        with Fleet(
            "base", "mule", "rover", seed=seed, calls={"base": ["udp:mule"]}, station=station
        ) as fleet:
            fleet.watchers.clear()
            fleet.connect("base", "mule")
            fleet.run(1000)
            story = Story(fleet, seed, census)
            steps = [story.send, story.hear, story.cancel, story.wait, story.restart]
            for step in [story.send, *story.random.choices(steps, [8, 3, 1, 1, 1], k=30)]:
                step()
                story.check()
    assert all(census[kind] for kind in ("follows", "pending", "delivered", "done", "cancelled", "expired"))


@pytest.mark.slow
@pytest.mark.planted("reference")
def test_a_sender_whose_marks_may_fall_is_caught(monkeypatch):
    monkeypatch.setattr(slip.Mark, "rises_to", lambda _, later: bool(later))
    with pytest.raises(AssertionError, match=r"seed \d+"):
        test_a_sender_writes_and_concludes_as_the_reference_does()
