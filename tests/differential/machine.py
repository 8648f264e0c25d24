"""The Hypothesis state machines: four nodes, to which anything in `weather` may happen."""

import os
from collections import Counter
from contextlib import closing
from random import Random

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.differential import weather
from tests.differential.lockstep import Lockstep
from tests.differential.watch import WatchedFleet
from tests.traces.reference_driver import ReferenceDriver
from tests.traces.script import LIMITS, QUOTAS
from tines_reference.contact import Limits

NODES = 4
EFFORT = int(os.environ.get("EFFORT", "1"))
"""Multiplies the number of examples."""
BATCHES = 6
EVERYTHING = [
    *("Summary", "Observation", "Frag", "Ack"),
    *("stored", "delivered", "refused", "expired"),
    *("dropped malformed", "dropped version", "dropped identity"),
    *("carried", "released", "inbox", "closed"),
    *(
        "error full",
        "error flush",
        "belief",
        "body",
        "lost in a crash",
        "polled while busy",
        "ticked backwards",
    ),
]
SEEDS = st.integers(0, 2**32)
MODES = st.lists(st.sampled_from(["custody", "epidemic"]), min_size=NODES, max_size=NODES)
ODD_LIMITS = st.builds(
    Limits, **{name: st.integers(1, 300 if name.endswith("_ms") else 5) for name in Limits._fields}
)


def machine(fleets, steps, ending=None):
    """A machine over a fleet that `fleets` draws a maker for. `ending` gets each fleet that survives."""

    class Weather(RuleBasedStateMachine):
        fleet, sound = None, False

        @initialize(make=fleets, luck=SEEDS)
        def start(self, make, luck):
            self.fleet, random = make(), Random(luck)
            for step in weather.meet, weather.observe, weather.post, weather.change_mtu:
                for addr in random.sample(range(NODES), 3):
                    step(self.fleet, addr, random)
            for step in random.sample(steps, len(steps)):  # so that even a short run has some of everything
                step(self.fleet, random.randrange(NODES), random)
            self.sound = True

        @rule(step=st.sampled_from(steps), addr=st.integers(0, NODES - 1), luck=SEEDS)
        def happen(self, step, addr, luck):
            self.sound, random = False, Random(luck)
            step(self.fleet, addr, random)
            self.fleet.exchange(random.randrange(2), 0)
            self.sound = True

        def teardown(self):
            if self.fleet:
                with closing(self.fleet):
                    if self.sound and ending:
                        ending(self.fleet)

    return Weather


def run(machine, examples, census, expected):
    """Run seeded batches of examples, until each expected kind of thing has happened."""
    quiet = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    chosen = settings(max_examples=examples * EFFORT, stateful_step_count=30, **quiet)
    for batch in range(BATCHES):
        run_state_machine_as_test(seed(batch)(machine), settings=chosen)
        if not (missing := [kind for kind in expected if not census[kind]]):
            return
    raise AssertionError(f"these never happened: {missing}")


def run_lockstep(makers, size, examples):
    """Hold the drivers that `makers` make to the reference, at "tiny", "real" or "odd" limits.

    Fails unless `EVERYTHING` happened, and returns how often.
    """
    census = Counter()

    def fleet(limits, quota, modes):
        def make():
            drivers = [Lockstep(ReferenceDriver(), *(maker() for maker in makers)) for _ in range(NODES)]
            return WatchedFleet(drivers, limits, quota, modes, honest=False, census=census)

        return make

    limits = ODD_LIMITS if size == "odd" else st.just(LIMITS[size])
    quotas = st.sampled_from([QUOTAS["tiny"], QUOTAS.get(size, (30, 2, 3))])
    run(machine(st.builds(fleet, limits, quotas, MODES), weather.STEPS), examples, census, EVERYTHING)
    return census
