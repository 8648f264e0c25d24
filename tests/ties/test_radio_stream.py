"""TLC explains each chunk and ack between real radio links, and stops at each broken rule."""

from dataclasses import replace

import pytest

from model.runner.radio_catalogue import stream
from tests.ties.explain import assert_explained, explained_by, kinds_in, stops, with_bug
from tests.ties.radio_stream import InABroadcast, InASession
from tines.links.radio import broadcast
from tines.links.radio.packets import RecordKey

pytestmark = pytest.mark.slow

MANY = 100_000
# From docs/radio-format.md. Four sendings of a broadcast's chunk go before those that ask for acks.
SESSION, BROADCAST = {"Ahead": 8, "Askings": MANY}, {"Ahead": 63, "Askings": 15}


def explained(constants, runs):
    config = stream("", "bc", MANY, "forge", MANY).config
    constants = {**config.constants, "Indexes": 256, "Numbers": 256, **constants}
    config = replace(config, constants=constants, invariants=["WholeUnlessForged"])
    return explained_by("RadioStreamTrace", config, runs)


def in_a_session(seed):
    story = InASession(seed)
    story.at_random(8)
    return story.events


def overtaken(story):
    """A chunk is taped and lost, and is played once the next has come."""
    story.deaf, story.taping = {"b"}, 1
    story.send(2, within_ms=0)
    story.until(lambda: story.tape)
    story.deaf, story.taping = set(), 0
    story.until(lambda: story.listeners[story.nodes["b"]].inflow.ack.have)
    story.play(0)


def unheard(story):
    story.deaf = {"b"}
    story.send(70, within_ms=200_000)


def scripted(scene):
    scene(story := InABroadcast(0))
    return story.events


def in_a_broadcast(seed):
    """A second listener joins. Then a member forges, or a listener goes deaf."""
    story = InABroadcast(seed)
    story.send(3)
    story.add_listener()
    story.at_random(6)
    story.loss = 0.2
    story.run(60_000)
    if seed % 2:
        for _ in range(4):
            story.forge()
            story.send(3, within_ms=2000)
    else:
        story.deaf = {"c"}
        story.send(70)
    return story.events


@pytest.mark.oracle("RadioStream")
def test_the_model_explains_a_sessions_stream(tie_seeds):
    runs = {seed: in_a_session(seed) for seed in tie_seeds}
    assert_explained(runs, explained(SESSION, runs))
    assert kinds_in(*runs.values()) >= {"Chunk", "Ack", "Play"}


@pytest.mark.oracle("RadioStream")
def test_the_model_explains_a_broadcast(tie_seeds):
    runs = {seed: in_a_broadcast(seed) for seed in tie_seeds}
    runs |= {scene.__name__: scripted(scene) for scene in (overtaken, unheard)}
    assert_explained(runs, explained(BROADCAST, runs))
    assert kinds_in(*runs.values()) >= {"Join", "Chunk", "NoChunk", "Ack", "Play", "Forge", "Drop"}


def open_old_numbers(key, packet, open=RecordKey.open):
    contents = open(key, packet)
    return contents or open(RecordKey(key.key, key.label, max(0, key.number - 128)), packet)


def take_any_ack(self, listener, *arguments, hear=broadcast.Broadcast._hear_ack):
    hear(self, listener, *arguments)
    listener.tries = 0


BUGS = {
    "old_numbers_open": ((RecordKey, "open", open_old_numbers), overtaken, "Holds"),
    "send_too_far": ((broadcast, "BROADCAST_AHEAD", 64), unheard, "Chunk"),
    "any_ack_will_do": ((broadcast.Broadcast, "_hear_ack", take_any_ack), unheard, "Holds"),
    "never_give_up": ((broadcast.Broadcast, "stuck", lambda _: []), unheard, "Chunk"),
}


@pytest.mark.planted("RadioStream")
def test_it_stops_at_each_planted_bug():
    runs = {name: with_bug(bug, scripted, scene) for name, (bug, scene, _) in BUGS.items()}
    assert stops(runs, explained(BROADCAST, runs)) == {name: bug[-1] for name, bug in BUGS.items()}
