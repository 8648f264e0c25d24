"""The actions of the z3 proof take the same steps as those of the TLA+ model."""

import random
from collections import defaultdict
from itertools import product

import pytest
import z3

from model.runner.bounds import custody_constants
from model.runner.mail_bounds import with_spares
from proofs import custody as proof
from tests.model.replay import MAIL, Graph

NODES = {name: z3.IntVal(number) for number, name in enumerate("abc")}
PAIRS = list(product(NODES, repeat=2))
FAULTS = ["part", "forget", "trim", "done", "crash", "flush"]
EDGES_PER_ACTION = 12


def table(entries, default):
    """A function of z3 terms that looks them up in a dict."""

    def look_up(*at):
        key = tuple("abc"[term.as_long()] for term in at[:2])
        return entries.get(key, default)

    return look_up


def relation(pairs):
    return table(dict.fromkeys(pairs, z3.BoolVal(True)), z3.BoolVal(False))


def fleet(state):
    """A state of the model as the proof sees it. No time passes here, so every age is 0."""
    zero = z3.IntVal(0)

    def copies(stores):
        return table({(n,): getattr(proof, stores[n][MAIL]["state"]) for n in NODES}, None)

    def frames(kind):
        return relation((frame["from"], frame["to"]) for frame in state["net"] if frame["kind"] == kind)

    return proof.Fleet(
        sender=NODES["a"],
        to=NODES["c"],
        lifetime=zero,
        true_age=zero,
        store=copies(state["store"]),
        disk=copies(state["disk"]),
        age=lambda _: zero,
        new=table({(n,): z3.BoolVal(state["store"][n][MAIL]["via"] != "") for n in NODES}, None),
        unflushed=relation((n, state["store"][n][MAIL]["via"]) for n in NODES),
        given=relation(record[:2] for record in state["given"]),
        offered=relation(record[:2] for record in state["offered"]),
        mail=frames("mail"),
        ack=frames("ack"),
        slip=z3.BoolVal(any(frame["kind"] == "slip" for frame in state["net"])),
        dropped=z3.BoolVal(False),
        newest=NODES["a"],
    )


def contents(s):
    pairs = [(NODES[n], NODES[p]) for n, p in PAIRS]
    terms = [s.slip, *(copies(n) for copies in (s.store, s.disk, s.new) for n in NODES.values())]
    terms += [records(*pair) for records in (s.unflushed, s.given, s.offered, s.ack) for pair in pairs]
    terms += [s.mail(*pair, z3.IntVal(0)) for pair in pairs]
    return [z3.simplify(term).sexpr() for term in terms]


def choices(step, before):
    """The proof's action, nodes and possible flags for a step of the model."""
    match step:
        case ("Receive", {"from": "past", "to": n}, _):
            return "ReceivePast", n, n, [False]
        case ("Receive" | "Ack" | "Release" | "Close" as action, frame, *more):
            return action.replace("Close", "Release"), frame["to"], frame["from"], [more == ["EPIDEMIC"]]
        case ("KeepSpare" | "HoldAgain" | "Promote" | "PromoteById" as action, frame):
            return action.removesuffix("ById"), frame["to"], frame["from"].replace("past", "a"), [False]
        case ("Evict", n, _):
            return "Evict" + before["store"][n][MAIL]["state"].title(), n, n, [False]
        case ("WriteReceipt" | "WriteCancel" as action, _):
            return action, "a", "a", [False]
        case ("Offer" | "OfferBlind" | "Part" | "Forget" as action, n, p, *_):
            return action.removesuffix("Blind"), n, p, [False, True]
        case (action, n, *more):
            return action, n, n, [more == [True]]


def custody_graph(*faults):
    return Graph(custody_constants(3, faults) | {"Apart": set("ac")})


def spread_graph(*faults):
    constants = with_spares(custody_constants(3, faults), hops="ab ba bc") | {"Apart": set()}
    return Graph(constants, "SpreadEdges", "SpreadEdgeSpec")


@pytest.mark.parametrize(
    ("make_graph", "faults", "kinds"),
    [
        (custody_graph, FAULTS, 12),
        (custody_graph, ["wipe", "blind"], 9),
        (spread_graph, ["adopt", "evict", "receipt", "cancel", "crash"], 17),
    ],
)
@pytest.mark.slow
def test_each_action_matches_the_model(make_graph, faults, kinds):
    graph = make_graph(*faults)
    by_action = defaultdict(list)
    for source, edges in graph.edges.items():
        for step, target in edges:
            if target != source:
                from_past = step[0] == "Receive" and step[1]["from"] == "past"
                by_action["ReceivePast" if from_past else step[0]].append(
                    (graph.states[source], step, graph.states[target])
                )

    ((before, _, after),) = by_action.pop("Send")
    assert contents(proof.sent(fleet(before), NODES["a"])) == contents(fleet(after))
    assert all(contents(fleet(s)) == contents(fleet(t)) for s, _, t in by_action.pop("GiveSpare", [])[:3])
    assert len(by_action) == kinds
    zero = z3.IntVal(0)
    for edges in by_action.values():
        for before, step, after in random.Random(0).sample(edges, min(len(edges), EDGES_PER_ACTION)):
            action, n, p, flags = choices(step, before)
            tries = [(fleet(before), NODES[n], NODES[p], zero, zero, z3.BoolVal(flag)) for flag in flags]
            steps = [(proof.actions(*one) | proof.spread_actions(*one))[action] for one in tries]
            allowed = [contents(state) for guard, state in steps if z3.is_true(z3.simplify(z3.And(guard)))]
            assert contents(fleet(after)) in allowed, step
