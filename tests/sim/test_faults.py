"""Seeded fault runs: inject, heal, then demand convergence, delivery and independence from contact order.

`TINES_FAULT_SEEDS=100-199` runs other seeds, and a failure names the one that replays it.
"""

import os
from dataclasses import replace
from itertools import combinations, pairwise
from random import Random

import pytest

from tines import LatestWins, Limits
from tines.cli.sim import seeds
from tines.core import custody
from tines.core.contact.facts import ContactFacts
from tines.sim import Encounter, Fact, Message, Settings, Simulation, Trace, Workload

NAMES = "abcde"
STORM_MS, CALM_MS = 40_000, 120_000
TIGHT = Limits(peers=2, table=8, outbox=3, reassemblies=4, intake=4, window=2)


def weather(seed, forwarding, sync):
    random = Random(seed)
    return Settings(
        seed=seed,
        forwarding=forwarding,
        sync=sync,
        loss=random.choice((0.05, 0.2, 0.5)),
        duplicate=random.choice((0, 0.3)),
        jitter_ms=random.choice((0, 40, 1500)),
        rate=random.choice((3000, 125_000)),
        mtu=random.choice((85, 200, 1400)),
        reboots=random.choice((0, 12, 40)),  # A quarter fall in the storm; healing cancels the rest.
        downtime_ms=random.choice((1, 3000)),
        max_mail=random.choice((None, None, 6)),
        limits=random.choice((Limits(), Limits(), TIGHT)),
    )


def workload(seed):
    random, nodes = Random(seed), range(len(NAMES))

    def size():
        return random.choice((0, 20, 20, 64, 64, 300, 1024))

    # Some mail dies in the storm, some outlives the run, and some is for its own sender.
    lifetimes = (4000, 3_600_000, 3_600_000)
    messages = [
        Message(random.randrange(STORM_MS), *random.choices(nodes, k=2), random.choice(lifetimes), size())
        for _ in range(12)
    ]
    facts = [Fact(random.randrange(STORM_MS), random.choice(nodes), size()) for _ in range(20)]
    return Workload(tuple(messages), tuple(facts))


def contacts(settings, order):
    """The seed's brief meetings, at times that depend on `order`, and then a calm with lasting links."""
    random, timing = Random(settings.seed), Random(f"{settings.seed}/{order}")
    storm = []
    for _ in range(30):
        length, start = random.choice((8, 30, 300, 2000, 9000)), timing.randrange(STORM_MS)
        storm.append(Encounter(start, start + length, *random.sample(NAMES, 2), random.random() < 0.25))
    # Custody promises delivery once the custodian meets the recipient; the others, along any connected path.
    # A released copy cannot cross to a node without the optional frames.
    needs_a_path = settings.forwarding == "epidemic" or (
        settings.forwarding == "spread" and settings.sync != "mixed"
    )
    pairs = pairwise(timing.sample(NAMES, len(NAMES))) if needs_a_path else combinations(NAMES, 2)
    calm = [Encounter(STORM_MS, STORM_MS + CALM_MS, a, b) for a, b in pairs]
    return Trace.of([Encounter(0, 1, "a", "b"), *storm, *calm])


def healed_state(settings, order):
    """Check one run, and return what it ended with."""
    simulation = Simulation(contacts(settings, order), workload(settings.seed), settings)
    simulation.run_until(STORM_MS)
    simulation.heal()
    result = simulation.finish()

    assert result.mail.lost == 0, "custody was broken"
    lasting = [v for v in result.verdicts if v.journey.sent and v.journey.message.lifetime_ms > CALM_MS]
    assert [v.journey.message for v in lasting if v.outcome != "delivered"] == [], "mail did not arrive"
    assert not any(result.faults.values()), result.faults
    assert all(v.reachable for v in result.verdicts if v.outcome == "delivered"), "mail outran the contacts"
    made = simulation._facts  # Their ids depend on the order of contacts, since receipts are numbered too.
    facts = {frozenset(made[id] for id in robot.node.store.fact_ids()) for robot in simulation.robots}
    beliefs = {
        tuple(made[fact.id] for fact in robot.node.beliefs(b"fact/", LatestWins(), robot.now))
        for robot in simulation.robots
    }
    assert len(facts) == len(beliefs) == 1, "the stores did not converge"
    if settings.max_facts is None:
        assert len(next(iter(facts))) == result.facts.made, "a fact vanished"
    return facts, beliefs, {v.journey.message for v in lasting}


def check(settings):
    try:
        first, second = (healed_state(settings, order) for order in (0, 1))
        # What a full store refuses or trims does depend on the order.
        if settings.max_facts is None:
            assert first[:2] == second[:2], "the facts depend on the order of contacts"
        assert first[2] == second[2] or settings.max_mail, "the mail depends on the order of contacts"
    except Exception:
        print(f"Replay: TINES_FAULT_SEEDS={settings.seed} pytest tests/sim/test_faults.py\n{settings}")
        raise


MODES = ("custody", "spread", "mixed", "spread", "epidemic", "spread")


def fault_cases():
    """Each seed that is asked for with each kind of fleet. Otherwise the kinds share the first three."""
    kinds = [("on", "on"), ("on", "off"), ("on", "mixed"), ("off", "off"), ("mixed", "on")]
    if asked := os.environ.get("TINES_FAULT_SEEDS"):
        return [(seed, *kind) for seed in seeds(asked) for kind in kinds]
    return [(1 + number % 3, *kind) for number, kind in enumerate(kinds)]


@pytest.mark.parametrize(("seed", "sync", "measured"), fault_cases())
def test_a_healed_fleet_converges_and_delivers(seed, sync, measured):
    settings = replace(weather(seed, MODES[seed % len(MODES)], sync), measured=measured)
    if seed % 5 == 0:
        settings = replace(settings, max_facts=5, limits=replace(settings.limits, retention_ms=10_000))
    check(settings)


@pytest.mark.parametrize(
    ("target", "name", "bug", "complaint"),
    [
        (custody, "may_ack", lambda state, *_: state is not None, "custody was broken"),
        (custody, "may_offer", lambda state, to_recipient: False, "mail did not arrive"),
        (ContactFacts, "compare", lambda *_: None, "did not converge"),
    ],
)
def test_a_planted_bug_fails_a_run_which_names_its_seed(monkeypatch, capsys, target, name, bug, complaint):
    monkeypatch.setattr(target, name, bug)
    with pytest.raises(AssertionError, match=complaint):
        check(weather(7, "custody", "off"))
    assert "TINES_FAULT_SEEDS=7 " in capsys.readouterr().out
