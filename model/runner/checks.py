"""A check is a search and the verdict expected of it. Any other result is a failure."""

import re
from dataclasses import dataclass, replace

from model.runner.tlc import MODELS, Config, Outcome

# TLC's exit codes: 12 for an invariant, 13 for a temporal or action property.
_VIOLATED = (12, 13)


@dataclass(frozen=True)
class Check:
    """With `breaks`, TLC must refute that property. Without, all must hold and every action happen."""

    name: str
    config: Config
    actions: frozenset[str] = frozenset()
    breaks: str | None = None
    long: bool = False

    def refuting(self, name: str, claim: str, bug: str = "") -> "Check":
        """The same search with `bug` planted, for `claim` alone."""
        is_invariant = claim in self.config.invariants
        config = replace(
            self.config,
            constants={**self.config.constants, "Bug": bug},
            invariants=[claim] if is_invariant else [],
            properties=[] if is_invariant else [claim],
        )
        return Check(name, config, breaks=claim)


def actions_of(*modules: str) -> frozenset[str]:
    """The names that these modules give their steps."""
    text = "".join((MODELS / f"{module}.tla").read_text() for module in modules)
    return frozenset(re.findall(r'(?:Step|Log)\(<<"(\w+)"', text))


def violated(outcome: Outcome) -> bool:
    """Whether TLC stopped at a counterexample, and not at an error in the model."""
    return outcome.exit_code in _VIOLATED and bool(outcome.trace)


def faults_of(check: Check, outcome: Outcome) -> list[str]:
    """Every reason not to accept the outcome. TLC itself exits with 0 on several of them."""
    faults = [f"TLC warned: {warning}" for warning in outcome.warnings]
    if violated(outcome):
        return faults if check.breaks else [*faults, outcome.errors[0]]
    if outcome.exit_code != 0 or outcome.errors or not outcome.finished:
        return [*faults, f"TLC stopped with exit code {outcome.exit_code}:\n{outcome.output[-3000:]}"]
    if check.breaks:
        faults.append(f"{check.breaks} should have been refuted, but it held")
    if not (check.config.invariants or check.config.properties):
        faults.append("nothing was checked")
    if outcome.states < 2:
        faults.append("the search was empty")
    if dead := check.actions - {name for (name,) in outcome.tagged("happened")}:
        faults.append(f"these actions never happened: {', '.join(sorted(dead))}")
    return faults
