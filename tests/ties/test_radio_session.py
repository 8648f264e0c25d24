"""TLC explains how real radio links begin and end their sessions, and stops at each broken rule."""

import pytest

from model.runner.radio_catalogue import sessions
from tests.ties.explain import assert_explained, explained_by, kinds_in, stops, with_bug
from tests.ties.radio_session import Story
from tines.links.radio.handshakes import Handshakes
from tines.links.radio.sessions import Sessions

pytestmark = pytest.mark.slow

STEPS = 80
RUNS_AT_ONCE = 25  # TLC runs out of memory on 200.


def explained(runs):
    safety, names, reached = sessions("", "ab al bl", "restart", STEPS).config, list(runs), {}
    for at in range(0, len(names), RUNS_AT_ONCE):
        some = {name: runs[name] for name in names[at : at + RUNS_AT_ONCE]}
        reached |= explained_by("RadioSessionTrace", safety, some)
    return reached


@pytest.mark.oracle("RadioSession")
def test_the_model_explains_every_packet_of_a_handshake_or_a_session(tie_seeds):
    runs = {seed: Story(seed).at_random(STEPS) for seed in range(4 * tie_seeds.start, 4 * tie_seeds.stop)}
    runs |= {name: scripted(scene) for name, (_, scene) in BUGS.items()}
    assert_explained(runs, explained(runs))
    kinds = {"Hello", "HeedHello", "Open", "Accept", "Record", "Play", "Restart", "Quit", "GiveUp"}
    assert kinds_in(*runs.values()) >= kinds
    looks = [event[1] for run in runs.values() for event in run if event[0] == "Holds"]
    handed = {
        (name, peer) for look in looks for name in look for (peer, _), frames in look[name][2] if frames
    }
    assert handed == {tuple(pair) for pair in ("ab", "ba", "al", "la", "bl", "lb")}


def keep_other_handshakes(handshakes, session):
    handshakes._openings.pop(session.instance, None)
    handshakes.accepted.pop(session.instance, None)


def keep_old_life(sessions, session):
    return [one for one in sessions.by_instance.values() if one.instance == session.instance]


def neither_gives_way(handshakes, greeting, now, hear_open=Handshakes._hear_open):
    if (opening := handshakes._openings.get(greeting.sender)) and opening.sendings:
        return lambda: handshakes._open(opening, now)
    return hear_open(handshakes, greeting, now)


def are_in_session(a, b):
    return a[2] and b[2]


def restart_in_a_handshake(story):
    story.losing(("a", "Open"), ("b", "Record"), until=lambda a, _: a[1])
    story.restart("b")
    story.losing(until=are_in_session)


def restart_in_a_session(story):
    story.losing(until=are_in_session)
    story.restart("b")
    story.losing(until=lambda _, b: any(b[2].values()))


def crossed_opens(story):
    story.losing(("a", "Open"), ("b", "Open"), until=lambda a, b: a[0] and b[0])
    story.losing(("b", "Open"), until=are_in_session)


BUGS = {
    "keep_other_handshakes": ((Handshakes, "settle", keep_other_handshakes), restart_in_a_handshake),
    "keep_old_life": ((Sessions, "displaced_by", keep_old_life), restart_in_a_session),
    "neither_gives_way": ((Handshakes, "_hear_open", neither_gives_way), crossed_opens),
}


def scripted(scene):
    scene(story := Story(0))
    return story.events


@pytest.mark.planted("RadioSession")
def test_it_stops_at_each_planted_bug():
    runs = {name: with_bug(bug, scripted, scene) for name, (bug, scene) in BUGS.items()}
    assert stops(runs, explained(runs)) == dict.fromkeys(BUGS, "Holds")
