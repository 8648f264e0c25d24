"""The real Node takes every transition of some small configurations, and none that the model forbids."""

import pytest

from model.runner.bounds import custody_actions, custody_constants
from tests.model.replay import Graph
from tines import MailState
from tines.core import custody as rules

BUGS = [
    ("may_ack", lambda state, is_recipient, from_first_giver: is_recipient or state is MailState.CARRIED),
    ("may_ack", lambda state, is_recipient, from_first_giver: is_recipient),
    ("may_offer", lambda state, to_recipient: state is MailState.CARRIED),
    ("state_after_ack", lambda state, from_recipient, forwarding: MailState.RELEASED),
]


def replayed(nodes, apart, faults, forwarding="custody", **bounds):
    constants = custody_constants(nodes, faults.split(), forwarding=forwarding, **bounds)
    graph = Graph(constants | {"Apart": set(apart)})
    assert {step[0] for edges in graph.edges.values() for step, _ in edges} == custody_actions(constants)
    graph.replay()
    return graph


@pytest.mark.slow
@pytest.mark.oracle("Custody")
def test_a_relay_with_failing_stores():
    replayed(3, "ac", "part full trim crash flush")


@pytest.mark.slow
@pytest.mark.oracle("Custody")
def test_epidemic_forwarding_with_holding_frames():
    replayed(3, "bc", "part holding", "epidemic")


@pytest.mark.oracle("Custody")
def test_expiry_with_understated_ages():
    replayed(2, "", "expiry off done crash", grace=1)


@pytest.mark.slow
@pytest.mark.planted("Custody")
def test_direct_delivery_and_that_a_broken_rule_would_show(monkeypatch):
    graph = replayed(3, "bc", "part done drop")
    for rule, bug in BUGS:
        with monkeypatch.context() as patch, pytest.raises(AssertionError):
            patch.setattr(rules, rule, bug)
            graph.replay()
