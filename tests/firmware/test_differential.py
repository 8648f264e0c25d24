"""The C core in the Hypothesis machines: in lockstep with both Python nodes, and in mixed fleets."""

from collections import Counter
from contextlib import closing

import pytest
from hypothesis import strategies as st

from tests.differential import test_mixed_fleets, weather
from tests.differential.machine import MODES, NODES, machine, run, run_lockstep
from tests.differential.test_mixed_fleets import KINDS, ROOMY, feed, fleet_of, heal_and_settle, settle
from tests.traces.impl_driver import ImplDriver
from tests.traces.script import LIMITS, QUOTAS, robot
from tines_reference.wire import Observation

pytestmark = pytest.mark.system

FIRMWARE_LIMITS = LIMITS["real"]._replace(peers=4, table=8, outbox=4, reassemblies=1, events=12, intake=8)


@pytest.fixture(autouse=True)
def c_nodes(replayers, monkeypatch):
    monkeypatch.setitem(KINDS, "C", replayers.driver)
    monkeypatch.setitem(KINDS, "C with sync", lambda: replayers.driver(sync=True))


def pair(*kinds):
    return closing(fleet_of(kinds, FIRMWARE_LIMITS, ROOMY, ["custody"] * 2))


@pytest.mark.parametrize("size", ["tiny", "real", "odd"])
def test_c_keeps_step_with_the_reference_and_the_library(replayers, size):
    run_lockstep([ImplDriver, replayers.driver], size, examples=10)


@pytest.mark.parametrize("limits", [LIMITS["tiny"], FIRMWARE_LIMITS], ids=["tiny", "firmware"])
def test_mixed_fleets_keep_their_promises_and_agree_once_healed(limits):
    census = Counter()

    def fleet(others, quota, modes):
        return lambda: fleet_of(["impl with sync", "C with sync", *others], limits, quota, modes, census)

    kinds = st.sampled_from(["C with sync", "C", "reference with sync", "impl"])
    others = st.lists(kinds, min_size=NODES - 2, max_size=NODES - 2)
    fleets = st.builds(fleet, others, st.sampled_from([ROOMY, ROOMY, QUOTAS["tiny"]]), MODES)
    expected = ["Digest", "Offer", "Pack", "Answer", "Holding", "released", "inbox", "settled"]
    run(machine(fleets, weather.HONEST, heal_and_settle), 10, census, expected)


def frames_in(fleet, seconds):
    """The kinds of frame that go in this time, which the fleet spends without loss."""
    fleet.census.clear()
    fleet.exchange(seconds * 4, 250)
    return {kind for kind in fleet.census if kind[0].isupper()}


@pytest.mark.parametrize("mtu", [85, 1500])
@pytest.mark.parametrize("peer", ["impl with sync", "C with sync", "impl"])
def test_stores_that_differ_among_their_oldest_facts_agree_through_loss_and_go_quiet(peer, mtu):
    with pair("C with sync", peer) as fleet:
        for addr in fleet.addrs:
            fleet.say(addr, "mtu", 1 - addr, mtu)
            fleet.call(addr, "observe", b"old", bytes(300))
        fleet.now += 1
        for addr in fleet.addrs:
            feed(fleet, addr, [Observation(robot(9), seq, 0, None, b"shared", b"") for seq in range(40)])
        fleet.meet(0, 1)
        settle(fleet, loss=0.2)
        assert len(fleet.views[0].facts) == 42
        frames_in(fleet, 20)
        assert frames_in(fleet, 15) == {"Digest" if "sync" in peer else "Summary"}


@pytest.mark.parametrize("policy", [(2, None, None, None), (None, 0, None, None), (None, None, 5, None)])
@pytest.mark.parametrize("kinds", [["C with sync", "impl with sync"], ["impl with sync", "C with sync"]])
def test_a_node_that_trims_is_left_in_peace_until_it_stops(kinds, policy):
    with pair(*kinds) as fleet:
        for _ in range(20):
            fleet.call(1, "observe", b"t", b"")
        fleet.meet(0, 1)
        for _ in range(4):
            frames_in(fleet, 5)
            fleet.call(0, "trim", *policy)
        assert frames_in(fleet, 40) == {"Digest"}
        assert len(fleet.views[0].facts) <= 5

        fleet.call(0, "trim", None, None, None, None)
        settle(fleet)


def test_c_gives_the_answers_of_the_reference():
    test_mixed_fleets.test_impl_gives_the_answers_of_the_reference("C with sync")


def test_two_custodians_of_one_message_both_keep_it_and_go_quiet():
    test_mixed_fleets.test_two_custodians_of_one_message_both_keep_it_and_go_quiet("C with sync")
