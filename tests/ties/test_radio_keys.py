"""Real radio links hold the keys and heed the acks that the model does, and no others."""

import pytest

from model.runner.tlc import Config
from tests.ties.explain import assert_each_bug_stops, assert_explained, explained_by
from tests.ties.radio_keys import Story
from tines.core.contact.outbox import Outbox
from tines.core.intake import Intake
from tines.links.radio.broadcast import Broadcast
from tines.links.radio.link import RadioLink
from tines.links.radio.packets import BROADCAST

pytestmark = pytest.mark.slow

SAFETY = Config("RadioKeys", {"Bug": ""}, ["OnlyOwnAckReleases", "RemovedLacksKey"])


def try_every_key(link, kind, packet, open=RadioLink._open):
    return open(link, kind, packet) or open(link, BROADCAST, packet)


def forget_past_listeners(broadcast, session, leave=Broadcast.leave):
    leave(broadcast, session)
    broadcast.holders.pop(session.node, None)


OFFERED = [("meet", "a", "b"), ("meet", "b", "m"), ("offer", "b")]
ONCE_MET = [("meet", "a", "b"), ("meet", "a", "m"), ("part", "a", "m")]
# Each has a scene, and the event at which TLC must stop.
BUGS = {
    "try_every_key": ((RadioLink, "_open", try_every_key), [*OFFERED, ("forge", "Record", "b")], "Released"),
    "ack_in_broadcast": (
        (Intake, "_overhear", Intake._handle),
        [*OFFERED, ("forge", "Broadcast", "b")],
        "Released",
    ),
    "ack_without_offer": (
        (Outbox, "settle", lambda *_: True),
        [("meet", "a", "m"), ("ack", "m")],
        "Released",
    ),
    "forget_past_listeners": (
        (Broadcast, "leave", forget_past_listeners),
        [*ONCE_MET, ("learn", "a")],
        "Holds",
    ),
}


@pytest.mark.oracle("RadioKeys")
def test_links_do_with_keys_and_acks_what_the_model_does(tie_seeds):
    runs = {seed: Story(seed).at_random(40) for seed in range(2 * tie_seeds.start, 2 * tie_seeds.stop)}
    runs |= {name: Story(0).scripted(scene) for name, (_, scene, _) in BUGS.items()}
    runs["b"] = Story(0).scripted([*OFFERED, ("learn", "b"), ("meet", "b", "m"), ("wait",), ("ack", "b")])
    runs["m"] = Story(0).scripted([("meet", "a", "m"), ("offer", "m"), ("ack", "m")])
    assert_explained(runs, explained_by("RadioKeysTrace", SAFETY, runs))
    assert (runs["b"][-1], runs["m"][-1]) == (("Released", "b"), ("Released", "m"))
    assert ("Broadcast", "b", ("broadcast", "b", 1)) in runs["b"]


@pytest.mark.planted("RadioKeys")
def test_it_stops_at_each_planted_bug():
    assert_each_bug_stops(
        BUGS,
        lambda scene: Story(0).scripted(scene),
        lambda runs: explained_by("RadioKeysTrace", SAFETY, runs),
    )
