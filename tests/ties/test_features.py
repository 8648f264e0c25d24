"""Real nodes and robots learn and use each other's features only as `model/Features.tla` allows."""

from dataclasses import replace

import pytest

from model.runner.bounds import features
from tests.stack.fleet import Fleet
from tests.stack.network import Path
from tests.ties.explain import assert_explained, explained_by, kinds_in, stops, with_bug
from tests.ties.features_recorder import FeaturesRecorder
from tests.ties.node_fleet import NodeFleet
from tests.ties.node_taps import listening
from tines import Contact, Forwarding
from tines.core.contact.negotiation import Negotiation, Notices
from tines.core.features import Notice
from tines.robot.settings import RobotSettings

pytestmark = pytest.mark.slow

COMPANY, SPREAD, REPORTS = 1, 4, 6
ALL = set(range(1, 8))
# Each kind of library node, with the features that it has off a measured path.
KINDS = {
    "spreads": ({"forwarding": Forwarding.SPREAD}, {SPREAD}),
    "syncs": ({}, set()),
    "plain": ({"sync": False}, set()),
}


def nodes(seed, kind, measured=False):
    """a spreads mail, and b is of this kind. c is there to give them a use for Company."""
    options, theirs = KINDS[kind]
    company = {COMPANY} if measured else set()
    has = {"a": {SPREAD} | company, "b": set() if kind == "plain" else theirs | company}
    with listening(FeaturesRecorder(**has)) as recorder:
        faults = {} if measured else {"loss": 0.4, "duplicate": 0.2}
        fleet = NodeFleet(recorder, seed=seed, measured=measured, jitter_ms=700, **faults)
        fleet.add("a", forwarding=Forwarding.SPREAD)
        fleet.add("b", **options)
        fleet.add("c")
        fleet.link(*"abc")

        def forget(name, other):
            fleet.nodes[name].transport.arrived.append(Contact(other))

        fleet.blow(25, [forget, forget, fleet.post, fleet.post, fleet.link])
        fleet.link("a", "b")
        fleet.post("a", "b")
        fleet.loss = 1 if fleet.loss else 0  # So that the last contact's first notices are lost.
        fleet.run(400)
        fleet.loss = fleet.duplicate = 0
        fleet.run(20_000)
        recorder.rest()
        fleet.run(20_000)
    return recorder.events


def robots(seed):
    """b has reports turned off, and keeps little, so they use bookmarks. Each is killed once."""
    with (
        listening(FeaturesRecorder(a=ALL, b=ALL - {REPORTS})) as recorder,
        Fleet(*"abc", seed=seed, settings={"b": RobotSettings(keep_per_topic=1)}) as fleet,
    ):
        recorder.names |= {fleet.node_id(name): name for name in "abc"}
        a, b, _ = fleet
        b.reports = False
        b.stop()
        b.start()
        fleet.connect(path=Path(delay_ms=30, jitter_ms=100, loss=0.1))
        for one, other in ((a, b), (b, a)):
            one.put("door", "open")
            one.send(other.name, "task", "go")
            one.send_file(other.name, "map", b"x" * 100)
            fleet.run(fleet.random(one.name).randrange(1_000, 8_000))
            one.kill()
            one.start()
        fleet.run(40_000)
        recorder.rest()
        a.put("door", "shut")
        fleet.run(40_000)
    return recorder.events


def explain(runs):
    safety = replace(features("").config, properties=["UsesOnlyWhatPeerHas", "PlainHearsOnlyNotices"])
    return explained_by("FeaturesTrace", safety, runs)


@pytest.mark.oracle("Features")
def test_the_model_explains_notices_and_the_use_of_features(tie_seeds):
    runs = {("robots", seed): robots(seed) for seed in tie_seeds[::2]}
    for kind in KINDS:
        runs |= {(kind, path, seed): nodes(seed, kind, path) for seed in tie_seeds for path in (False, True)}
    assert_explained(runs, explain(runs))
    assert kinds_in(*runs.values()) >= {"Restart", "Want", "Announce", "HearNotice", "Use", "Answer", "Rest"}
    assert {event[2] for run in runs.values() for event in run if event[0] == "Use"} >= {1, 2, 3, 4, 5}


def after_hearing(patch, change):
    def hear(notices, notice, hear=Notices.hear):
        had_heard = notices.has_heard
        hear(notices, notice)
        change(notices, had_heard)

    patch.setattr(Notices, "hear", hear)


def use_unannounced(patch):
    patch.setattr(Negotiation, "speaks", lambda negotiation, feature: feature in negotiation.notices._ours)


def use_all_on_any_notice(patch):
    after_hearing(patch, lambda notices, _: setattr(notices, "shared", notices._ours))


def reply_once(patch):
    after_hearing(patch, lambda notices, had_heard: had_heard and setattr(notices, "_owes_reply", False))


def always_ask(patch):
    patch.setattr(Notice, "to_ack", lambda one, me, to_ack=Notice.to_ack: to_ack(one._replace(asks=True), me))


def ask_once(patch):
    def sent(notices):
        notices._owes_reply = False
        notices.ask_at = notices.ask_at and notices._context.now + 10**9

    patch.setattr(Notices, "_sent", sent)


# Each with b's kind, whether the path is measured, and where TLC must stop.
BUGS = {
    use_unannounced: ("plain", True, "Use"),
    use_all_on_any_notice: ("syncs", True, "HearNotice"),
    reply_once: ("spreads", False, "HearNotice"),
    always_ask: ("spreads", False, "Announce"),
    ask_once: ("spreads", False, "Rest"),
}


@pytest.mark.planted("Features")
def test_the_model_stops_at_each_planted_bug():
    runs = {plant: with_bug(plant, nodes, 0, kind, measured) for plant, (kind, measured, _) in BUGS.items()}
    assert stops(runs, explain(runs)) == {plant: stop for plant, (*_, stop) in BUGS.items()}
