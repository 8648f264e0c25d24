"""The library and the reference put stamped facts, plain ones, tombstones and mail in one order."""

import os
from collections import Counter
from contextlib import closing
from random import Random

import pytest

from tests.differential.lockstep import Lockstep
from tests.traces.driver import line
from tests.traces.impl_driver import ImplDriver
from tests.traces.reference_driver import ReferenceDriver
from tests.traces.scenarios.stamps import LARGEST_STAMP, tombstone, value
from tests.traces.script import LIMITS, QUOTAS, robot, setup
from tines_reference import wire

EFFORT = int(os.environ.get("EFFORT", "1"))
TOPICS = [b"a", b"a/1", b"a/2"]
NO_STAMPS = [None, None, 3, value(0) - 1, tombstone(LARGEST_STAMP) + 1, 2**56 + value(1)]


def any_observations(random, stamped_only):
    """Few observers, seqs, ages and stamps, so that each kind of tie is common."""
    made = {}
    topics = TOPICS[: random.randint(1, 3)]
    for _ in range(random.randint(1, 12)):
        stamp = random.choice([0, 1, 1, 2, 3, LARGEST_STAMP])
        marked = [value(stamp)] * 4 + [tombstone(stamp)] * 2
        observed_at = random.choice(marked if stamped_only else marked * 2 + NO_STAMPS)
        observation = wire.Observation(
            robot(random.choice([0, 5, 6])),
            random.randrange(3) << 32 | random.randrange(4),
            random.randrange(4),
            observed_at,
            random.choice(topics),
            b"" if observed_at == tombstone(stamp) else random.choice([b"", b"x", b"y"]),
            wire.Dest(robot(0), 10**9) if not stamped_only and random.random() < 0.15 else None,
        )
        made[observation.id] = observation
    return list(made.values())


def answers(driver, observations, keeps):
    """The ids of every belief and of what is stored, at first and after each trim."""

    def ids(*words):
        return sorted(text.split(" ")[1] for text in driver.run(line(*words)))

    with closing(driver):
        for command in [
            *setup(LIMITS["real"], QUOTAS["real"]),
            line("boot", 9, robot(0), 9 << 32, 0, "custody"),
        ]:
            driver.run(command)
        for observation in observations:
            driver.run(line("recv", 1, wire.encode(robot(1), observation)))
        driver.run("poll 9")
        found = []
        for keep in [None, *keeps]:
            driver.run(line("trim", 9, keep, None, None, None))
            beliefs = [ids("belief", 9, policy, prefix) for policy in ("latest", "self") for prefix in TOPICS]
            found.append((beliefs, ids("store", 9)))
        return found


def compare(make_driver, seeds):
    """Hold a driver to the reference. Returns how often the cases that matter came up."""
    census = Counter()
    for seed in seeds:
        random = Random(seed)
        observations = any_observations(random, stamped_only=False)
        try:
            found = answers(
                Lockstep(ReferenceDriver(), make_driver()), observations, [random.randint(2, 5), 1]
            )
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
        beliefs, by_id = found[0][0], {o.id.hex(): o for o in observations}
        census["deleted"] += not beliefs[0]
        census["own differs"] += beliefs[0] != beliefs[3]
        census["trimmed"] += found[0][1] != found[1][1] != found[2][1]
        for winner in map(by_id.get, beliefs[0]):
            census["mail" if winner.dest else "plain" if winner.stamp is None else "stamped"] += 1
    return census


@pytest.mark.parametrize(("store", "runs"), [("memory", 150), ("sqlite", 40)])
@pytest.mark.oracle("reference")
def test_beliefs_and_trims_are_the_reference_s(store, runs):
    census = compare(lambda: ImplDriver(store), range(runs * EFFORT))
    assert all(census[case] for case in ("deleted", "own differs", "trimmed", "mail", "plain", "stamped"))


def check_ages_and_arrival_do_not_matter(make_driver, seeds):
    for seed in seeds:
        random = Random(seed)
        facts = any_observations(random, stamped_only=True)
        shuffled = random.sample(facts, len(facts))
        aged = [fact._replace(age_ms=random.choice([0, 1, 5, 2**40])) for fact in shuffled]
        assert answers(make_driver(), facts, [3, 1]) == answers(make_driver(), aged, [3, 1]), f"seed {seed}"


@pytest.mark.parametrize("make_driver", [ReferenceDriver, ImplDriver])
def test_stamped_facts_give_one_answer_whatever_their_ages_and_order_of_arrival(make_driver):
    check_ages_and_arrival_do_not_matter(make_driver, range(60 * EFFORT))


class Misreader(ReferenceDriver):
    """A node that takes each `observed_at` that it hears for another."""

    def __init__(self, misread):
        super().__init__()
        self.misread = misread

    def do_recv(self, addr, data):
        sender, heard = wire.decode(bytes.fromhex(data), wire.Reader.frame)
        super().do_recv(addr, wire.encode(sender, heard._replace(observed_at=self.misread(heard))).hex())


def reads_no_stamps(_):
    return None


def reads_no_tombstones(heard):
    return value(heard.stamp) if heard.is_tombstone else heard.observed_at


@pytest.mark.parametrize("misread", [reads_no_stamps, reads_no_tombstones])
@pytest.mark.planted("reference")
def test_a_node_that_misreads_stamps_is_caught(misread):
    with pytest.raises(AssertionError, match="driver 1"):
        compare(lambda: Misreader(misread), range(40))


@pytest.mark.planted("reference")
def test_an_order_by_age_is_caught():
    with pytest.raises(AssertionError, match="seed"):
        check_ages_and_arrival_do_not_matter(lambda: Misreader(reads_no_stamps), range(40))
