"""TLC explains recorded runs of the real Node with the model's actions, and no run that is wrong."""

import pytest

from tests.model.recorder import CONSTANTS, Run
from tests.model.validate import explained
from tines import MailState
from tines.core import custody as rules

SEEDS, STEPS = range(30), 500
EVENTS = (
    "Send Offer Receive Refuse Arrived Reply Acked Flush FlushFails Done Trim Expire Tick Part Crash Wipe "
    "Holds"
)
BUGS = {
    "may_ack": lambda state, is_recipient, from_first_giver: is_recipient or state is MailState.CARRIED,
    "state_after_ack": lambda state, from_recipient, forwarding: MailState.CLOSED,
}


def first(run, name):
    return next(index for index, event in enumerate(run) if event[0] == name)


def doctored(run):
    """Copies of a run with one thing changed, each cut off at the event that cannot be explained."""
    receive, offer = first(run, "Receive"), first(run, "Offer")
    _, giver, taker, mail, age = run[receive]
    before, stored = run[:receive], run[: receive + 1]
    return {
        "an ack before the flush": [
            *stored,
            ("Arrived", giver, taker, mail),
            ("Reply", "ack", taker, giver, mail),
        ],
        "a release with no ack": [*stored, ("Acked", taker, giver, mail)],
        "an overstated age": [*before, ("Receive", giver, taker, mail, age + 10_000)],
        "mail from nowhere": [*run[:offer], run[receive]],
        "a copy that vanishes": [*stored, ("Flush", taker), ("Holds", taker, set(), set())],
    }


def mutated():
    """Runs of a Node with one rule broken."""
    runs = {}
    for name, bug in BUGS.items():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(rules, name, bug)
            runs |= {(name, seed): Run(seed).record(STEPS) for seed in SEEDS[:8]}
    return runs


@pytest.mark.slow
@pytest.mark.planted("Custody")
def test_tlc_accepts_real_runs_and_no_others():
    real = {seed: Run(seed).record(STEPS) for seed in SEEDS}
    forged, buggy = doctored(real[SEEDS[0]]), mutated()
    reached = explained(CONSTANTS, real | forged | buggy)

    for seed, run in real.items():
        assert reached[seed] == len(run), f"seed {seed} stops at the last of {run[: reached[seed] + 1][-12:]}"
    assert {name: reached[name] for name in forged} == {name: len(run) - 1 for name, run in forged.items()}
    assert {bug for (bug, seed), run in buggy.items() if reached[bug, seed] < len(run)} == set(BUGS)

    events = [event for run in real.values() for event in run]
    assert {event[0] for event in events} == set(EVENTS.split())
    assert {event[1] for event in events if event[0] == "Reply"} == {"ack", "holding"}
    states = {state for event in events if event[0] == "Holds" for _, state, _ in event[2]}
    assert states == {state.name for state in MailState} - {"SPARE"}  # tests/stack has those.
