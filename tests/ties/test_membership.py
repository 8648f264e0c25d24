"""TLC explains what whole robots do with records and signed facts, and stops at each broken rule."""

from dataclasses import replace

import pytest

from model.runner.identity_bounds import membership
from tests.ties.explain import assert_explained, explained_by, kinds_in, stops, with_bug
from tests.ties.membership import Story, recorded
from tines.robot.identity import fates
from tines.robot.identity.guard import RosterGuard
from tines.robot.identity.roster import Roster
from tines.robot.store import RobotStore

pytestmark = pytest.mark.slow

SAFETY = replace(membership("", "ab").config, properties=["NothingUnsignedAfterEnd"])


def judged(recordings):
    constants = next(iter(recordings.values()))[0]
    runs = {name: events for name, (_, events) in recordings.items()}
    return runs, explained_by("MembershipTrace", replace(SAFETY, constants=constants), runs)


def at_random(story):
    story.at_random(45)


@pytest.mark.oracle("Membership", "Roster")
def test_the_model_explains_an_upgrade_a_removal_and_a_name_that_returns(tie_seeds):
    runs, reached = judged(
        {"tour": recorded(0, True, Story.tour)}
        | {seed: recorded(seed, True, at_random) for seed in tie_seeds}
    )
    assert_explained(runs, reached)
    assert kinds_in(*runs.values()) >= {"GetKeys", "Command", "Wipe", "Took", "Forge", "Quiet"}
    if later := {seed: recorded(seed, False, at_random) for seed in tie_seeds[2::2]}:
        assert_explained(*judged(later))  # A new fleet has other constants, and so costs a start of TLC.


def any_member(roster, _):
    return [entry for entry in roster.entries().values() if entry.keys]


def unless_unsigned(guard, obs, objection=RosterGuard._objection):
    return None if (cause := objection(guard, obs)) == "unsigned" else cause


def unless_put_out(*arguments, of_fact=fates.of_fact):
    fate = of_fact(*arguments)
    return fates.Fate.STAYS if fate in (fates.Fate.PUT_OUT, fates.Fate.INHERITED) else fate


BUGS = {
    "any_member_signs": (Roster, "signers", any_member),
    "first_copy_stays": (RobotStore, "_awaits_signature", lambda *_: False),
    "old_facts_pass": (RosterGuard, "_objection", unless_unsigned),
    "no_review": (fates, "of_fact", unless_put_out),
}


@pytest.mark.planted("Membership", "Roster")
def test_it_stops_at_each_planted_bug():
    recordings = {name: with_bug(bug, recorded, 0, True, Story.tour) for name, bug in BUGS.items()}
    runs, reached = judged(recordings)
    found = {name: (runs[name][reached[name] - 1][0], stop) for name, stop in stops(runs, reached).items()}
    assert found == {
        "any_member_signs": ("Forge", "Holds"),
        "first_copy_stays": ("Holds", "Quiet"),
        "old_facts_pass": ("Forge", "Holds"),
        "no_review": ("Command", "Holds"),
    }
