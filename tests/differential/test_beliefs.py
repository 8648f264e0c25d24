"""`Node.beliefs` reads a few items by an index, and must say what the reference does by reading all."""

from collections import Counter
from contextlib import closing
from random import Random

import pytest

from tests.differential.lockstep import Lockstep
from tests.traces.driver import line
from tests.traces.impl_driver import ImplDriver
from tests.traces.reference_driver import ReferenceDriver
from tests.traces.scenarios.stamps import tombstone, value
from tests.traces.script import LIMITS, QUOTAS, robot, setup
from tines import LatestWins, SelfFirst
from tines.core.inbox_index import InboxIndex
from tines_reference import wire

TOPICS = [b"a/1", b"a/2", b"b"]  # None begins another, since the reference is asked by prefix.
# A subclass is given every item, and so takes the other way through the index.
POLICIES = [LatestWins(), SelfFirst(), type("Thorough", (LatestWins,), {})()]


def any_observation(random, seq):
    is_mail = random.random() < 0.8
    observed_at = None if is_mail else random.choice([None, None, None, value(seq), tombstone(seq)])
    return wire.Observation(
        robot(random.choice([0, 5, 6, 7])),
        random.randrange(2) << 32 | seq,
        random.randrange(200),
        observed_at,
        random.choice(TOPICS),
        b"",
        wire.Dest(robot(0), random.choice([300, 10**9])) if is_mail else None,
    )


def compare(seed, store):
    random, census, heard = Random(seed), Counter(), []
    reference, impl = ReferenceDriver(), ImplDriver(store)
    with closing(Lockstep(reference, impl)) as both:
        for command in [
            *setup(LIMITS["real"], QUOTAS["real"]),
            line("boot", 0, robot(0), 9 << 32, 0, "custody"),
        ]:
            both.run(command)
        for now, seq in zip(range(20, 1000, 20), random.sample(range(50), 50), strict=False):
            both.run(line("flush", random.choices(["ok", "fail", "undo"], [18, 1, 1])[0]))
            if heard and random.random() < 0.35:
                both.run(line("done", now, random.choice(heard[-6:]).id))
            else:
                heard.append(any_observation(random, seq))
                both.run(line("recv", 1, wire.encode(robot(1), heard[-1])))
            both.run(line("poll", now))
            for policy in POLICIES:
                asked = [reference.node.belief(topic, type(policy) is SelfFirst, now) for topic in TOPICS]
                census.update("nothing" if one is None else "mail" if one.dest else "fact" for one in asked)
                expected = [(one.id, one.age_ms) for one in asked if one]
                found = [(one.id, one.age_ms) for one in impl.node.beliefs(b"", policy, now)]
                assert found == expected, f"seed {seed} at {now}: another belief"
    return census


@pytest.mark.oracle("reference")
@pytest.mark.parametrize(("store", "seeds"), [("memory", range(8)), ("sqlite", range(8, 10))])
def test_beliefs_are_the_reference_s_as_mail_comes_and_goes(store, seeds):
    census = sum((compare(seed, store) for seed in seeds), Counter())
    assert census.keys() == {"nothing", "mail", "fact"}


@pytest.mark.planted("reference")
def test_an_index_that_reads_the_first_message_of_a_run_is_caught(monkeypatch):
    last_live = InboxIndex._last_live
    monkeypatch.setattr(InboxIndex, "_last_live", lambda self, run: last_live(self, run[:1]))
    with pytest.raises(AssertionError, match="another belief"):
        compare(0, "memory")
