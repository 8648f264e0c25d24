"""Whole robots believe the acks that the model does, and a removal does to their mail what it says."""

from dataclasses import replace

import pytest

from model.runner.identity_bounds import signed_mail
from tests.ties.explain import assert_explained, explained_by, with_bug
from tests.ties.signed_mail import ANONYMOUS, NAMED, NEW_KEYS, REMOVAL, ROUTES, WIRE, at_random, recorded
from tines.core.custody import Custody
from tines.core.guard import Standing
from tines.core.intake import Intake
from tines.robot.identity import fates
from tines.robot.identity.revisions import Revisions
from tines.robot.post.router import MailRouter

pytestmark = pytest.mark.slow

STOLEN = ("Steal", "a", NAMED, "x")
SCENES = {
    "any_name_in_session": ("ab", [("Steal", "a", NAMED, "b")]),
    "wire_ack_closes": ("wb", [("Plant", "c"), ("HearOfKeys", "c"), ("Steal", "c", WIRE, "b")]),
    "anonymous_ack_closes": ("ab", [("Plant", "c"), ("Steal", "c", ANONYMOUS, "b")]),
    "never_take_back": ("ab", [STOLEN, ("HearRecord", "a", REMOVAL)]),
    "take_back_if_absent": ("ab", [STOLEN, ("HearRecord", "a", NEW_KEYS)]),
    "mail_for_the_removed_stays": ("ax", [("HearRecord", "a", REMOVAL)]),
}


def if_absent(revisions, record, _):
    return revisions._members.roster.is_removed(revisions._handovers.taker(record))


BUGS = {
    "any_name_in_session": (Intake, "_standing", lambda *_: Standing.BELIEVED),
    "wire_ack_closes": (Custody, "_is_believed", lambda *_: True),
    "anonymous_ack_closes": (MailRouter, "needs_proof", lambda *_: False),
    "never_take_back": (Revisions, "_has_lost_its_carrier", lambda *_: False),
    "take_back_if_absent": (Revisions, "_has_lost_its_carrier", if_absent),
    "mail_for_the_removed_stays": (fates, "is_for_the_removed", lambda *_: False),
}


def judged(recordings):
    safety = replace(signed_mail("", "", "").config, constants=next(iter(recordings.values()))[0])
    runs = {name: events for name, (_, events) in recordings.items()}
    return runs, explained_by("SignedMailTrace", safety, runs)


def changes(run):
    """Each kind of step, with the states to which it has brought a copy."""
    for before, step, after in zip(run[2::2], run[3::2], run[4::2], strict=False):
        yield from ((step[0], now[0]) for name, now in after[1].items() if now[0] != before[1][name][0])


@pytest.mark.oracle("SignedMail", "Roster")
def test_robots_do_with_signed_mail_what_the_model_does(tie_seeds):
    recordings = {name: recorded(*scene) for name, scene in SCENES.items()}
    recordings["delivery"] = recorded("ab", [("Plant", "b"), ("Meet", "a", "c"), ("Meet", "c", "b")])
    for seed in tie_seeds:
        recordings |= {
            (seed, route): recorded(route, at_random(seed, route, 12), seed)
            for route in ROUTES[seed % 2 :: 2]
        }
    runs, reached = judged(recordings)
    assert_explained(runs, reached)
    assert {change for run in runs.values() for change in changes(run)} >= {
        ("Meet", "RELEASED"),
        ("Meet", "DELIVERED"),
        ("Steal", "RELEASED"),
        ("Plant", "CARRIED"),
        ("HearRecord", "CARRIED"),
        ("HearRecord", "CLOSED"),
    }


@pytest.mark.planted("SignedMail")
def test_it_stops_at_each_planted_bug():
    recordings = {name: with_bug(bug, recorded, *SCENES[name]) for name, bug in BUGS.items()}
    runs, reached = judged(recordings)
    for name, run in runs.items():
        assert run[reached[name] :] == run[-1:] and run[-1][0] == "Holds", f"{name} shows after its last step"
