"""Has TLC take a model's actions through runs that were recorded from the real code."""

from dataclasses import replace

import pytest

from model.runner import tlc
from model.runner.checks import Check, faults_of


def explained_by(module, safety, runs):
    """How many events of each run `module`, of model/ties, could explain.

    `safety` is a `Config` of the model. It gives the constants, and what must hold on the way.
    """
    config = replace(
        safety,
        module=module,
        constants={**safety.constants, "Runs": list(runs.values())},
        spec="TraceSpec",
        view="TraceView",
        folder=tlc.MODELS / "ties",
    )
    outcome = tlc.run(config, brief=True)
    faults = faults_of(Check("trace", config), outcome)
    assert not faults, "\n".join(faults)
    furthest = dict(sorted(outcome.tagged("explained")))
    return {name: furthest.get(number, 0) for number, name in enumerate(runs, 1)}


def assert_explained(runs, reached):
    for name, run in runs.items():
        assert reached[name] == len(run), f"{name} stops at the last of {run[: reached[name] + 1][-12:]}"


def stops(runs, reached):
    """The kind of the first event of each run that was not explained, or None."""
    return {name: next((event[0] for event in run[reached[name] :]), None) for name, run in runs.items()}


def with_bug(bug, record, *args, **options):
    """What `record` gives under `bug`: a function of a `MonkeyPatch`, or the arguments for its `setattr`."""
    with pytest.MonkeyPatch.context() as patch:
        bug(patch) if callable(bug) else patch.setattr(*bug)
        return record(*args, **options)


def assert_each_bug_stops(bugs, record, explained):
    """`bugs` maps a name to a bug, the story that shows it, and the kind of event at which TLC must stop."""
    runs = {name: with_bug(bug, record, story) for name, (bug, story, _) in bugs.items()}
    found, expected = stops(runs, explained(runs)), {name: kind for name, (*_, kind) in bugs.items()}
    assert found == expected, f"TLC stops at {found}, and not at {expected}"


def kinds_in(*runs):
    return {event[0] for run in runs for event in run}
