"""Real nodes without sync do only what `model/Gossip.tla` allows, and end where it says."""

from dataclasses import replace

import pytest

from model.runner.bounds import gossip
from tests.ties.explain import assert_explained, explained_by, kinds_in, stops, with_bug
from tests.ties.gossip_recorder import GossipRecorder
from tests.ties.node_fleet import NodeFleet
from tests.ties.node_taps import listening
from tines import Limits, TrimPolicy
from tines.core import bloom, wire
from tines.core.contact.facts import ContactFacts
from tines.core.contact.outbox import Proposal
from tines.core.gossip import Gossip

pytestmark = pytest.mark.slow

NODES = "abc"


def record(seed, mtu, steps=30):
    """At the smallest MTU the shared facts crowd the filter, so that it hides a third of the others."""
    with listening(GossipRecorder()) as recorder:
        fleet = NodeFleet(recorder, seed=seed, mtu=mtu, loss=0.3, duplicate=0.1, jitter_ms=300)
        shared = fleet.old_facts(90 if mtu < 100 else 5)
        for name in NODES:
            fleet.add(name, sync=False, limits=Limits(intake=1))
            fleet.give(name, shared + fleet.old_facts(6))
            fleet.post(name, "nobody")

        def trim(name, _):
            node = fleet.nodes[name]
            node.trim(TrimPolicy(max_facts=max(0, node.store.fact_count() - 2)), fleet.now)

        def go_deaf(one, other):
            fleet.links.discard((one, other))
            fleet.links.discard((other, one))
            fleet.write(one)

        deeds = [fleet.link, fleet.link, fleet.cut, go_deaf, trim, lambda name, _: fleet.write(name)]
        deeds += [lambda name, _: fleet.restart(name, wipe=mtu > 100 and fleet.random.random() < 0.5)]
        fleet.link(*NODES)
        fleet.blow(steps, deeds)
        fleet.loss = fleet.duplicate = 0
        fleet.link(*NODES)
        fleet.run(30_000, until=fleet.in_step)
        fleet.tick(1)
        recorder.rest()
    return recorder.finish()


def explain(runs):
    facts = range(1, 200)
    config = gossip("", [{0, facts[-1]}] * len(NODES)).config
    constants = {
        "Fact": facts,
        "Start": {name: {0} for name in NODES},
        "Links": {frozenset((one, other)) for one in NODES for other in NODES},
    }
    safety = replace(config, constants=config.constants | constants, properties=["OnlyTrimRemovesFacts"])
    return explained_by("GossipTrace", safety, runs)


@pytest.mark.oracle("Gossip")
def test_the_model_explains_what_nodes_without_sync_do(tie_seeds):
    runs = {seed: record(seed, mtu=[85, 1400][seed % 2]) for seed in tie_seeds}
    assert_explained(runs, explain(runs))
    assert kinds_in(*runs.values()) == {
        *("Write", "Trim", "Summarise", "Compare", "Push", "Take", "Ack", "HearAck"),
        *("GiveUp", "Part", "Holds", "Rest"),
    }
    assert any(event[0] == "Summarise" and event[5] for run in runs.values() for event in run)


def mail_in_summary(patch):
    def propose(gossip, _contact, mtu):
        ids = list(gossip._store.ids())
        bits = bloom.build(gossip.salt, ids, bloom.size_for(len(ids), mtu))
        return Proposal(wire.encode(wire.Summary(gossip._context.me, gossip.salt, bits)), gossip._next_salt)

    patch.setattr(Gossip, "propose_summary", propose)


def ack_drops_fact(patch):
    def acked(facts, peer, id, acked=ContactFacts.acked):
        if id in facts.outbox:
            acked(facts, peer, id)
            facts._store.remove(id)

    patch.setattr(ContactFacts, "acked", acked)


def fixed_salt(patch):
    patch.setattr(Gossip, "_next_salt", lambda _: None)


def new_facts_are_not_passed_on(patch):
    patch.setattr(Gossip, "pass_on", lambda *_: None)


# Each with the MTU of its run, and where TLC must stop.
BUGS = {
    mail_in_summary: (1400, "Summarise"),
    ack_drops_fact: (1400, "Holds"),
    new_facts_are_not_passed_on: (1400, "Holds"),
    fixed_salt: (85, "Rest"),
}


@pytest.mark.planted("Gossip")
def test_the_model_stops_at_each_planted_bug():
    runs = {plant: with_bug(plant, record, 0, mtu, steps=3) for plant, (mtu, _) in BUGS.items()}
    assert stops(runs, explain(runs)) == {plant: kind for plant, (_, kind) in BUGS.items()}
