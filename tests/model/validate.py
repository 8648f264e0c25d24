"""Has TLC take the model's actions through recorded runs."""

from dataclasses import replace

from model.runner import tlc
from model.runner.bounds import custody
from model.runner.checks import Check, faults_of


def explained(constants, runs):
    """How many events of each run TLC could explain. Every safety property is checked on the way."""
    safety = custody("", constants | {"Runs": list(runs.values())}).config
    config = replace(safety, module="CustodyTrace", spec="TraceSpec", view="TraceView")
    outcome = tlc.run(config, brief=True)
    assert faults_of(Check("trace", config), outcome) == []
    furthest = dict(outcome.tagged("explained"))
    return {name: furthest.get(number, 0) for number, name in enumerate(runs, 1)}
