"""TLC explains every session that two real sealers begin under attack, and stops at each broken rule."""

import pytest

from model.runner.identity_bounds import handshake
from tests.ties.explain import assert_each_bug_stops, assert_explained, explained_by, kinds_in
from tests.ties.handshake import ANONYMOUS, NONE, Story, ThiefsStory, homemade, posing
from tines.links.sealed import envelope, greetings, noise
from tines.links.sealed.handshake import Handshakes
from tines.links.sealed.sessions import Sessions
from tines.robot.identity.gate import RosterGate

pytestmark = pytest.mark.slow

STEPS = 200
STORIES = {"outsider": Story, "thief": ThiefsStory}


def without(token):
    return noise, "_IX", noise._IX._replace(second=tuple(one for one in noise._IX.second if one != token))


KNOCK, ANSWER, OPEN = (("replay", kind) for kind in (envelope.KNOCK, envelope.ANSWER, envelope.NAMED_OPEN))
LAST = "deliver", 1
# Each has a scene, and the event at which TLC must stop.
BUGS = {
    "outsider": {
        "ignore_echo": (
            (greetings.Greetings, "_require_fresh", lambda *_: None),
            [KNOCK, ("pause",), ANSWER],
            "Open",
        ),
        "forget_greetings": (
            (greetings, "MAX_NAMED", 0),
            [KNOCK, ANSWER, OPEN, ("wait", 6000), OPEN],
            "Accept",
        ),
    },
    "thief": {
        "no_se": (without("se"), [("open", posing("b"), "a"), LAST], "Confirm"),
        "no_es": (without("es"), [KNOCK, ANSWER, ("accept", posing("a")), ("accept", posing("b"))], "Finish"),
        "unsigned_record": (
            (RosterGate, "_check", lambda *_: True),
            [("open", homemade("b"), "a")],
            "Accept",
        ),
        "follow_stripped_bit": (
            (RosterGate, "admits_anonymous", True),
            [("hear", "a", "End"), ("hear", "b", "End"), ("answer", ANONYMOUS)],
            "Open",
        ),
        "sessions_outlive_news": (
            (Sessions, "dismiss", lambda *_: None),
            [("open", posing("x"), "a"), LAST, ("hear", "a", "Robot")],
            "Holds",
        ),
        "handshakes_outlive_news": (
            (Handshakes, "review", lambda _: None),
            [("open", posing("x"), "a"), ("hear", "a", "Removal")],
            "Holds",
        ),
    },
}


def explained(attacker, runs):
    config = handshake("", attacker, calls="ab" * STEPS, accepts="ab" * STEPS, later="stays").config
    return explained_by("HandshakeTrace", config, runs)


@pytest.mark.oracle("Handshake")
@pytest.mark.parametrize("attacker", STORIES)
def test_the_model_explains_every_session(attacker, tie_seeds):
    runs = {
        seed: STORIES[attacker](seed).at_random(STEPS) for one in tie_seeds for seed in (2 * one, 2 * one + 1)
    }
    runs |= {name: STORIES[attacker](0).scripted(scene) for name, (_, scene, _) in BUGS[attacker].items()}
    assert_explained(runs, explained(attacker, runs))
    assert kinds_in(*runs.values()) >= {
        "Knock",
        "Answer",
        "Open",
        "Accept",
        "Finish",
        "Confirm",
        "Hear",
        "Pause",
    }
    proved = {name for run in runs.values() for event in run if event[0] == "Holds" for _, name in event[2]}
    assert proved == ({"a", "b"} if attacker == "outsider" else {"a", "b", "x", NONE})
    assert ("Refuse" in kinds_in(*runs.values())) == (attacker == "thief")


@pytest.mark.planted("Handshake")
@pytest.mark.parametrize("attacker", STORIES)
def test_it_stops_at_each_planted_bug(attacker):
    assert_each_bug_stops(
        BUGS[attacker],
        lambda scene: STORIES[attacker](0).scripted(scene),
        lambda runs: explained(attacker, runs),
    )
