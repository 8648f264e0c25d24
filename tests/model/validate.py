"""Has TLC take the model's actions through recorded runs."""

from dataclasses import replace

from model.runner import tlc
from model.runner.bounds import custody
from model.runner.checks import Check, faults_of
from model.runner.mail_bounds import with_spares


def explained(constants, runs, **roles):
    """How many events of each run TLC could explain. Every safety property is checked on the way."""
    safety = custody("", with_spares(constants, **roles) | {"Runs": list(runs.values())}).config
    config = replace(safety, module="CustodyTrace", spec="TraceSpec", view="TraceView")
    outcome = tlc.run(config, brief=True)
    faults = faults_of(Check("trace", config), outcome)
    assert not faults, "\n".join(faults)
    furthest = dict(outcome.tagged("explained"))
    return {name: furthest.get(number, 0) for number, name in enumerate(runs, 1)}
