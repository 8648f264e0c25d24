"""Downtime.tla must explain what a real robot does with its mail, whatever its clocks say of a power-off."""

from random import Random

import pytest

from model.runner.time_bounds import downtime
from tests.ties.explain import assert_explained, explained_by, kinds_in, stops, with_bug
from tests.ties.power_offs import LIFETIME, NETWORK, RTC, record
from tines.robot.time import downtime as code
from tines.robot.time import peer_clocks
from tines.robot.time.downtime import Downtime, Evidence, Witness
from tines.robot.time.withholding import Withholding

pytestmark = pytest.mark.slow

LENGTHS = 0, 1, 2, 4, 7
SEND, MEET, RUN = ("send", "robot"), ("meet",), ("run",)

STORIES = {
    "a peer overrules a clock": [MEET, SEND, ("power_off", 1, 7), MEET, *[RUN] * (LIFETIME + 1)],
    "a peer overrules two nights together": [MEET, SEND, ("power_off", 2, 4), ("power_off", 2, 4), MEET],
    "mail comes between two nights": [MEET, ("power_off", 7, 7), SEND, ("power_off", 1), MEET],
    "the peer was rebooted": [RUN, RUN, MEET, SEND, ("reboot_peer",), ("power_off", 7, 7), MEET],
    "network time comes late": [SEND, ("power_off", 1, 7), ("synchronise", 1), ("power_off", 7, None, 7)],
}


def random_steps(seed, count=30):
    random, steps = Random(seed), []
    has_network = has_date = True  # In this boot.
    late = None

    def said(length):
        return random.choice([length, random.choice(LENGTHS)])

    while len(steps) < count:
        length = random.choice(LENGTHS)
        by_rtc = said(length) if has_date and random.random() < 0.85 else None
        has_network &= random.random() < 0.85
        has_date = has_network or by_rtc is not None
        others = [SEND, ("send", "absent"), RUN, MEET, ("meet", True), ("reboot_peer",)]
        steps += (boot := random.choices(others, [3, 1, 3, 2, 1, 0.5], k=random.randrange(4)))
        if late:
            steps.insert(len(steps) - random.randint(0, len(boot)), late)
        if has_network and random.random() < 0.3:
            steps.append(("power_off", length, None, said(length)))
            late = None
        else:
            steps.append(("power_off", length, by_rtc))
            late = ("synchronise", said(length)) if has_network else None
    return [*steps, MEET]


def explained(runs):
    safety = downtime("", power_offs=1000, lengths=LENGTHS, lifetime=LIFETIME).config
    return explained_by("DowntimeTrace", safety, runs)


@pytest.mark.oracle("Downtime")
def test_the_model_explains_what_becomes_of_each_message(tie_seeds):
    recorded = {name: record(steps) for name, steps in STORIES.items()}
    recorded |= {seed: record(random_steps(seed), seed) for seed in tie_seeds}
    runs = {(name, n): run for name, each in recorded.items() for n, run in enumerate(each)}
    assert_explained(runs, explained(runs))
    kinds = {"Arrive", "Run", "PowerOff", "ReadClock", "Meet", "Shown", "Withheld", "Gone"}
    assert kinds_in(*runs.values()) == kinds
    begun = {event[:2] for run in runs.values() for event in run}
    assert begun >= {("ReadClock", NETWORK), ("ReadClock", RTC), ("Meet", True), ("Meet", False)}


def evidence_deletes(patch):
    review = Withholding.review

    def deleting(withholding, waiting, now):
        review(withholding, waiting, now)
        for mail in list(withholding.from_before(now)):
            if withholding.left_ms(mail, now) < 0:
                withholding._store.remove(mail.id)

    patch.setattr(Withholding, "review", deleting)


def ignore_real_time_clock(patch):
    add = Downtime._add
    patch.setattr(Downtime, "_add", lambda self, new: new.witness is Witness.RTC or add(self, new))


def trust_rebooted_peer(patch):
    blake2s = peer_clocks.blake2s
    patch.setattr(peer_clocks, "blake2s", lambda _: blake2s(b"one boot"))


def charge_whole_timing(patch):
    add = Downtime._add
    patch.setattr(Downtime, "_add", lambda self, new: add(self, new._replace(first=new.end - 1)))


def clocks_overrule(patch):
    patch.setattr(Evidence, "overrules", lambda *_: False)


def cap_each_night_alone(patch):
    patch.setattr(code, "_fit_within", lambda *_: None)


BUGS = {
    evidence_deletes: ("a peer overrules a clock", "Gone"),
    ignore_real_time_clock: ("the peer was rebooted", "Shown"),
    trust_rebooted_peer: ("the peer was rebooted", "Shown"),
    charge_whole_timing: ("mail comes between two nights", "Withheld"),
    clocks_overrule: ("a peer overrules two nights together", "Withheld"),
    cap_each_night_alone: ("a peer overrules two nights together", "Withheld"),
}


@pytest.mark.planted("Downtime")
def test_the_model_stops_at_each_planted_bug():
    runs = {}
    for plant, (story, _) in BUGS.items():
        (runs[plant.__name__],) = with_bug(plant, record, STORIES[story])
    assert stops(runs, explained(runs)) == {plant.__name__: kind for plant, (_, kind) in BUGS.items()}
