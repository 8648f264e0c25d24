"""With the optional frames, nodes need not keep step, but must keep every promise and agree in the end."""

from collections import Counter
from contextlib import closing
from random import Random

import pytest
from hypothesis import strategies as st

from tests.differential import weather
from tests.differential.machine import MODES, NODES, machine, run
from tests.differential.watch import WatchedFleet, agreed_decoding
from tests.traces.impl_driver import ImplDriver
from tests.traces.reference_driver import ReferenceDriver
from tests.traces.script import LIMITS, QUOTAS, robot
from tines_reference import sync_wire
from tines_reference.sync_wire import Answer, Digest, Offer, Pack, Probe
from tines_reference.wire import Dest, Observation, decode_observation

KINDS = {
    "impl with sync": lambda: ImplDriver("memory", sync=True),
    "impl with sync on SQLite": lambda: ImplDriver("sqlite", sync=True),
    "reference with sync": lambda: ReferenceDriver(sync=True),
    "impl": ImplDriver,
    "reference": ReferenceDriver,
}
SPREADERS = [
    (kind, "spread") for kind in ("impl with sync on SQLite", "impl with sync", "reference with sync")
]
OTHERS = [("impl with sync", "custody"), ("reference", "epidemic")]
ROOMY = (1000, 200, 200)
PATIENCE = 1500
"""Rounds of polls in which a healed fleet must agree."""


def fleet_of(kinds, limits, quota, modes, census=None):
    speakers = [addr for addr, kind in enumerate(kinds) if "sync" in kind]
    # Without sync, a contact reaches only `scan` facts for each summary that it lasts, youngest first.
    limits = limits._replace(scan=ROOMY[0])
    return WatchedFleet([KINDS[kind]() for kind in kinds], limits, quota, modes, speakers, census=census)


def unsettled(fleet):
    """The facts that some node lacks, and the live mail that has not reached a recipient in the fleet."""
    facts = [view.facts for view in fleet.views]
    return (set.union(*facts) - set.intersection(*facts)) | {
        id
        for id, (to, alive_until) in fleet.posted.items()
        for addr in fleet.addrs
        if robot(addr) == to and id not in fleet.views[addr].mail and fleet.now <= alive_until
    }


def settle(fleet, loss=0.0):
    random = Random(0)
    for _ in range(PATIENCE):
        if not unsettled(fleet):
            return
        fleet.remind()
        fleet.exchange(1, fleet.limits.retry_ms // 5, random, loss)
    raise AssertionError(f"the fleet never agreed on {unsettled(fleet)}")


def heal_and_settle(fleet):
    if fleet.drivers[0].quota == ROOMY:
        fleet.heal()
        for addr in fleet.addrs:
            fleet.call(addr, "trim", None, None, None, None)
        fleet.census["settled"] += bool(unsettled(fleet))
        settle(fleet)


@pytest.mark.parametrize("size", LIMITS)
def test_mixed_fleets_keep_their_promises_and_agree_once_healed(size):
    census = Counter()

    def fleet(others, quota, modes):
        return lambda: fleet_of(
            ["impl with sync", "reference with sync", *others], LIMITS[size], quota, modes, census
        )

    others = st.lists(st.sampled_from(list(KINDS)), min_size=NODES - 2, max_size=NODES - 2)
    fleets = st.builds(fleet, others, st.sampled_from([ROOMY, ROOMY, QUOTAS["tiny"]]), MODES)
    kinds = ["Digest", "Offer", "Pack", "Answer", "Holding", "released", "inbox", "settled"]
    run(machine(fleets, weather.HONEST, heal_and_settle), 14, census, expected=kinds)


@pytest.mark.slow
def test_nodes_that_spread_keep_those_promises_too():
    census = Counter()

    def fleet(others, size, quota):
        kinds, modes = zip(*SPREADERS[1:], *others, strict=True)
        return lambda: fleet_of(kinds, LIMITS[size], quota, modes, census)

    others = st.lists(st.sampled_from(SPREADERS + OTHERS), min_size=NODES - 2, max_size=NODES - 2)
    fleets = st.builds(fleet, others, st.sampled_from(list(LIMITS)), st.sampled_from([ROOMY, QUOTAS["tiny"]]))
    kinds = ["Tender", "Choice", "Spare", "spare", "released", "inbox", "settled"]
    run(machine(fleets, weather.HONEST, heal_and_settle), 6, census, expected=kinds)


@pytest.mark.parametrize("mtu", [85, 1500])
@pytest.mark.parametrize("peer", ["impl with sync", "reference with sync", "reference"])
def test_two_stores_that_differ_among_their_oldest_facts_agree_through_loss(peer, mtu):
    fleet = fleet_of(["impl with sync", peer], LIMITS["real"], ROOMY, ["custody"] * 2)
    for addr in fleet.addrs:
        fleet.say(addr, "mtu", 1 - addr, mtu)
        feed(fleet, addr, [Observation(robot(8), addr, 0, None, b"old", bytes(100), sig=(2, 2, b"signed"))])
    fleet.now += 1
    for addr in fleet.addrs:
        feed(fleet, addr, [Observation(robot(9), seq, 0, None, b"shared", b"") for seq in range(120)])
    fleet.meet(0, 1)
    settle(fleet, loss=0.2)
    assert len(fleet.views[1].facts) == 122
    assert bool(fleet.census["Probe"]) == ("sync" in peer)


@pytest.mark.parametrize("kind", ["impl with sync", "reference with sync"])
def test_two_custodians_of_one_message_both_keep_it_and_go_quiet(kind):
    fleet = fleet_of([kind, kind], LIMITS["real"], ROOMY, ["custody"] * 2)
    [[_, id]] = fleet.call(0, "observe_to", robot(8), b"t", b"", 10**6)
    [[_, body]] = fleet.call(0, "get", id)
    feed(fleet, 1, [decode_observation(bytes.fromhex(body))])
    fleet.meet(0, 1)
    fleet.exchange(20, 100)
    offers = fleet.census["Observation"]
    fleet.exchange(20, 1000)
    assert [view.mail[id] for view in fleet.views] == ["carried", "carried"]
    assert fleet.census["Observation"] == offers


def feed(fleet, addr, frames):
    """A passer-by at address 9 hands these over. Returns the frames that it is sent."""
    replies = []
    for start in range(0, len(frames), 8):
        for frame in frames[start : start + 8]:
            fleet.tell(addr, "recv", 9, sync_wire.encode(robot(9), frame))
        fleet.backlog[addr] = 0
        while sent := [row[2] for row in fleet.call(addr, "poll") if row[0] == "sent"]:
            replies.append(agreed_decoding(bytes.fromhex(sent[0])))
    fleet.tell(addr, "lost", 9)
    return replies


@pytest.mark.parametrize("kind", ["impl with sync", "impl with sync on SQLite"])
@pytest.mark.oracle("reference")
def test_impl_gives_the_answers_of_the_reference(kind):
    random = Random(1)
    facts = [Observation(robot(9), seq, 0, None, b"t", b"") for seq in range(60)]
    requests = [Pack(token, [robot(9)], [(0, f) for f in random.sample(facts, 9)]) for token in range(12)]
    for token in range(100, 160):
        ids = [fact.id for fact in random.sample(facts, random.choice([1, 8, 9, 55]))]
        spans = [
            (depth, int.from_bytes(random.choice(ids), "big") >> 128 - 3 * depth)
            for depth in (0, 1, 3, 4, 20)
        ]
        spans = [(*span, b"".join(sync_wire.prints_of(token, *span, ids))) for span in spans]
        requests.append(Probe(token, spans) if token % 2 else Offer(token, [id[:8] for id in ids]))

    letter = Observation(robot(9), 0, 0, None, b"t", b"", Dest(robot(8), 1000))
    requests = [letter, *requests, Offer(200, [letter.id[:8]])]

    kinds = ["reference with sync", kind]
    with closing(fleet_of(kinds, LIMITS["real"], (45, 1, 1), ["custody"] * 2)) as fleet:
        fleet.honest = False
        expected, replies = (feed(fleet, addr, requests) for addr in fleet.addrs)
        fleet.now += 1
        digests = [
            next(f[1:] for f in feed(fleet, a, requests[-1:]) if isinstance(f, Digest)) for a in fleet.addrs
        ]
    answers = sorted(frame for frame in replies if isinstance(frame, Answer))
    assert answers == sorted(frame for frame in expected if isinstance(frame, Answer))
    assert len(answers) == len(requests) - 1
    assert any(answers[11].bits), "the store never filled"
    assert digests[0] == digests[1]
