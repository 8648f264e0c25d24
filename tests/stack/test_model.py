"""TLC explains whole-stack runs with the model's own actions, and none by robots with a broken rule."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from model.runner.bounds import custody_constants
from tests.model.test_code_to_model import BUGS
from tests.model.validate import explained
from tests.stack.fleet import Fleet
from tests.stack.recorder import Recorder
from tests.stack.storm import FAULTS, WORK, Storm
from tests.ties.explain import assert_explained, kinds_in
from tines import Limits, MailState, Quota
from tines.core import custody as rules
from tines.core.features import Feature
from tines.core.spread.choosing import Chooser
from tines.robot.settings import RobotSettings

FORWARDING = {"a": "SPREAD", "b": "SPREAD", "c": "EPIDEMIC", "d": "SPREAD"}
ROUTES = ["ad", "bd", "ca", "db", "bb", "ac", "dc", "cb"]
LIFETIME_MS = 45_000
SETTINGS = {
    name: RobotSettings(forwarding=mode.lower(), max_mail=3, max_mail_records=6)
    for name, mode in FORWARDING.items()
}
WEIGHTS = {name: weight for name, weight in (FAULTS | WORK).items() if name not in ("restore", "wrong_clock")}
# How room is shared is local, so the model is given enough for all the mail.
CONSTANTS = custody_constants(
    len(FORWARDING), ["holding"], routes=ROUTES, lifetime=LIFETIME_MS, grace=Limits().stub_grace_ms
) | {"Modes": {name: {mode} for name, mode in FORWARDING.items()}}


class ModelledStorm(Storm):
    """Sends only the model's messages, each once."""

    def __init__(self, fleet):
        super().__init__(fleet, WEIGHTS | {"cancel": 2})
        self.unsent = list(enumerate(ROUTES, 1))

    def _value(self):
        return super()._value()[:900]  # To the model, each half of a longer one would be a message.

    def send(self, one, _):
        for number, route in [item for item in self.unsent if item[1][0] == one.name][:1]:
            self.unsent.remove((number, route))
            self._send(one, route[1], f"m{number}", LIFETIME_MS)

    def cancel(self, one, _):
        for entry in one.pages("sent")[:1]:
            one.call("cancel", id=entry["id"])


@contextmanager
def recorded(recorder, **options):
    with Fleet(*FORWARDING, watchers=[recorder], **options) as fleet:
        for station in fleet:
            # Its boot clock runs through a power cut. What else times one is for `Downtime.tla`.
            station.machine.reboot = lambda: None
        fleet.watchers.remove(fleet.promises)  # Here TLC is the judge.
        yield fleet


def storm(seed):
    """In one of four the mail is plain. In another d forwards by custody, which adds no step."""
    recorder, settings = Recorder(), dict(SETTINGS)
    if seed % 4 == 1:
        settings["d"] = replace(settings["d"], forwarding="custody")
    with recorded(recorder, seed=seed, settings=settings, signed=seed % 4 != 2) as fleet:
        ModelledStorm(fleet).blow(80_000, mean_gap_ms=700)
    return recorder.events


def meet(fleet, *names, ms=3_000):
    fleet.connect(*names)
    fleet.run(ms)
    fleet.part(*names)


def errand(*, signed=True):
    """One message takes every step of spread, some of which a storm seldom comes to."""
    recorder, settings = Recorder(), SETTINGS | {"b": replace(SETTINGS["b"], max_mail=1)}
    with recorded(recorder, settings=settings, signed=signed) as fleet:
        fleet["a"].send("d", "m1", "go", LIFETIME_MS)
        meet(fleet, "a", "b")  # b takes custody.
        meet(fleet, "a", "c")  # c gets a spare,
        fleet.connect("c", "d")
        fleet["d"].store.quota, quota = Quota(mail=0), fleet["d"].store.quota
        fleet.run(3_000)  # and is now likelier, though d has no room,
        meet(fleet, "b", "c")  # so it promotes it.
        fleet.part("c", "d")
        fleet["c"].kill()
        fleet["c"].start()
        fleet.connect("a", "d")
        fleet.run(3_000)
        meet(fleet, "a", "c")  # a is now likelier still, but neither acks nor promotes what it has released.
        fleet.part("a", "d")
        fleet["d"].store.quota = quota
        fleet["b"].send("b", "m5", "note", LIFETIME_MS)  # b evicts what it has released,
        fleet["b"].read_mail()
        meet(fleet, "b", "c")  # and holds it again.
        meet(fleet, "c", "d", ms=10_000)
        fleet["b"].kill()
        fleet["b"].start()
        meet(fleet, "b", "c")  # In a new contact b names it, and word of its arrival clears that copy.
    return recorder.events


def offered_twice():
    """Beside a carrier without the feature the sender stays a custodian, and so offers it again."""
    recorder = Recorder()
    with recorded(recorder, settings=SETTINGS) as fleet:
        fleet["b"].robot.node._context.features -= {Feature.SPREAD}
        fleet["a"].send("d", "m1", "go", LIFETIME_MS)
        for _ in range(2):
            meet(fleet, "a", "b", ms=5_000)
            fleet["a"].kill()
            fleet["a"].start()
    return recorder.events


def beside_an_old_carrier():
    recorder = Recorder()
    with recorded(recorder, settings=SETTINGS) as fleet:
        fleet["a"].robot.node._context.features -= {Feature.SPREAD}
        meet(fleet, "d", "c")
        fleet["d"].send("c", "m7", "go", LIFETIME_MS)
        meet(fleet, "d", "b")  # b has never met c, so it takes only a spare,
        meet(fleet, "b", "a", ms=40_000)  # and then custody, unasked.
    return recorder.events


def ack_a_spare(custody, contact, id, as_spare=False):
    contact.mail.acks.add(id)


def promote_released(chooser, item):
    return chooser._context.store.mail_state(item.id) in (MailState.SPARE, MailState.RELEASED)


def evict_without_stub(custody, id):
    custody._writer.remove_mail(id)
    custody._withdraw(id)
    return True


# Each takes the place of a rule, and TLC must stop at this kind of event.
PLANTED = [
    (BUGS["may_ack"], rules, "may_ack", "Reply"),
    (BUGS["state_after_ack"], rules, "state_after_ack", "Holds"),
    (ack_a_spare, rules.Custody, "ack", "Reply"),
    (promote_released, Chooser, "_may_promote", "Promote"),
    (evict_without_stub, rules.Custody, "shed", "Holds"),
]


@pytest.mark.slow
@pytest.mark.oracle("Custody", "Spread")
def test_tlc_accepts_storms_on_the_whole_stack(seeds):
    runs = {seed: storm(seed) for seed in seeds[:40]}
    assert_explained(runs, explained(CONSTANTS, runs))
    assert kinds_in(*runs.values()) >= {
        "Send",
        "Receive",
        "Acked",
        "KeepSpare",
        "WriteReceipt",
        "WriteCancel",
        "Clear",
        "Done",
        "Expire",
        "Part",
        "Crash",
        "Wipe",
    }


@pytest.mark.slow
@pytest.mark.planted("Custody", "Spread")
def test_tlc_explains_each_step_of_spread_and_no_broken_one():
    real, buggy = {"signed": errand(), "plain": errand(signed=False)}, {}
    for bug, owner, name, _ in PLANTED:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(owner, name, bug)
            buggy[bug] = offered_twice() if name == "may_ack" else errand()
    sound = real | {"twice": offered_twice()}
    reached = explained(CONSTANTS, sound | buggy)

    assert_explained(sound, reached)
    for run in real.values():
        assert kinds_in(run) >= {"GiveSpare", "KeepSpare", "Promote", "Evict", "HoldAgain"}
    assert "Clear" in kinds_in(real["signed"])
    stops = [[event[0] for event in run[reached[bug] :][:1]] for bug, run in buggy.items()]
    assert stops == [[kind] for *_, kind in PLANTED]


@pytest.mark.slow
@pytest.mark.oracle("Custody", "Spread")
def test_tlc_explains_custody_that_is_taken_unasked():
    runs = {"old": beside_an_old_carrier()}
    assert_explained(runs, explained(CONSTANTS, runs, old="a"))
    assert "Adopt" in kinds_in(runs["old"])
    assert any(event[:4] == ("Receive", "b", "a", "m7") for event in runs["old"])
