"""Real nodes and robots do only what `model/Sync.tla` allows, and end where it says."""

from dataclasses import replace
from functools import partial

import pytest

from model.runner.bounds import sync
from tests.ties import sync_scenes as scenes
from tests.ties.explain import assert_explained, explained_by, kinds_in, stops, with_bug
from tines.core import spans
from tines.core.contact.negotiation import Negotiation
from tines.core.contact.sync import answers, rounds, search
from tines.core.contact.sync.asker import Asker
from tines.core.retention import Retention

pytestmark = pytest.mark.slow

NODES = "abcd"


def explain(runs):
    config = sync("", [{0, 1}] * len(NODES), []).config
    constants = {
        "Fact": range(1, 1000),
        "Start": {name: {0} for name in NODES},
        "Links": {frozenset((one, other)) for one in NODES for other in NODES},
    }
    invariants = ["MailNeverInSummary", "PlainHearsOnlyPlain"]
    safety = replace(config, constants=config.constants | constants, invariants=invariants, properties=[])
    return explained_by("SyncTrace", safety, runs)


def record(scenes, seeds):
    return {(name, seed): scene(seed) for name, scene in scenes.items() for seed in seeds}


@pytest.mark.oracle("Sync", "Gossip")
def test_the_model_explains_library_nodes_and_whole_robots(tie_seeds):
    once = {
        "rough": scenes.rough,
        "rough, measured": partial(scenes.rough, measured=True),
        "alike": scenes.alike,
        "board": scenes.board,
        "board without sync": partial(scenes.board, sync=False),
        "cramped": scenes.cramped,
        "radio": scenes.radio,
        "bridge": scenes.bridge,
    }
    each = {
        "deep": scenes.deep,
        "deep, measured": partial(scenes.deep, measured=True),
        "robots": scenes.robots,
    }
    runs = record(once, tie_seeds[::2]) | record(each, tie_seeds)
    runs |= {("choosy", seed): scenes.choosy(seed) for seed in range(tie_seeds.start, tie_seeds.stop + 1)}
    assert_explained(runs, explain(runs))
    assert kinds_in(*runs.values()) >= {
        *("Hello", "HearHello", "Summarise", "Compare", "FallBack", "Push", "Take", "Ack", "HearAck"),
        *("Digest", "HearDigest", "Open", "Agree", "Abandon", "Over", "Rest"),
        *("Offer", "Probe", "Pack", "Answer", "Reply", "HearAnswer", "Broadcast", "Overhear"),
        *("Write", "MakeRoom", "Discard", "Lose", "Resize", "Restart"),
    }
    events = [event for run in runs.values() for event in run]
    assert {event[5] for event in events if event[0] == "Open"} == {"ask", "pack"}
    assert any(event[0] == "Probe" and len(event[4]) > spans.PARTS for event in events), "none descended"
    assert any(event[0] == "Answer" and event[5] for event in events), "no Pack was refused"


def digest_unasked(patch):
    def begin(negotiation, *arguments, begin=Negotiation.__init__):
        begin(negotiation, *arguments)
        negotiation._digests_to_try = 1

    patch.setattr(Negotiation, "__init__", begin)


def ignore_room(patch):
    patch.setattr(rounds, "either_is_selective", lambda *_: False)


def ignore_nonce(patch):
    patch.setattr(Asker, "restart", lambda _: None)


def grow_in_silence(patch):
    patch.setattr(Retention, "nonce", lambda _, of_contact: of_contact)


def walk_is_enough(patch):
    patch.setattr(search.Search, "_cover_the_rest", lambda one: setattr(one, "_phase", search._Phase.PROBE))


def descend_into_one_part(patch):
    def probed(one, spans, differs, probed=search.Search._probed):
        first = differs.index(True) if any(differs) else None
        return probed(one, spans, [at == first for at in range(len(differs))])

    patch.setattr(search.Search, "_probed", probed)


def prints_say_nothing(patch):
    patch.setattr(answers, "short_print", lambda *_: bytes(4))


def pack_all_that_was_offered(patch):
    patch.setattr(search, "compress", lambda items, _: items)


# Each with its scene, and where TLC must stop.
BUGS = {
    digest_unasked: (scenes.deep, "Digest"),
    ignore_room: (scenes.choosy, "Recheck"),
    ignore_nonce: (scenes.choosy, "Rest"),
    grow_in_silence: (scenes.choosy, "Resize"),
    walk_is_enough: (scenes.deep, "Over"),
    descend_into_one_part: (scenes.deep, "Over"),
    prints_say_nothing: (scenes.deep, "Reply"),
    pack_all_that_was_offered: (scenes.deep, "Pack"),
}


@pytest.mark.planted("Sync")
def test_the_model_stops_at_each_planted_bug():
    runs = {plant: with_bug(plant, scene, 0) for plant, (scene, _) in BUGS.items()}
    assert stops(runs, explain(runs)) == {plant: kind for plant, (_, kind) in BUGS.items()}
