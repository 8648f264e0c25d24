"""Asks z3 for a proof, and accepts nothing less."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeAlias

import z3

Term: TypeAlias = Any
"""A z3 expression, or a Python value that z3 takes for one."""

# Counted in z3's own steps, so that a busy machine gives the same verdict.
_STEP_LIMIT = 200_000_000


class Verdict(Enum):
    """What z3 made of a claim."""

    PROVED = "proved"
    REFUTED = "refuted"
    VACUOUS = "vacuous: the assumptions contradict each other"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Claim:
    """`goal` holds for all values that meet the `assumptions`."""

    name: str
    assumptions: Sequence[Term]
    goal: Term


def decide(claim: Claim, step_limit: int = _STEP_LIMIT) -> tuple[Verdict, str]:
    """The verdict, with the counterexample if there is one."""

    def check(*formulas: Term) -> tuple[Term, Term]:
        solver = z3.Solver()
        solver.set(rlimit=step_limit)
        solver.add(*formulas)
        return solver.check(), solver

    possible, _ = check(*claim.assumptions)
    if possible == z3.unsat:
        return Verdict.VACUOUS, ""
    breakable, solver = check(*claim.assumptions, z3.Not(claim.goal))
    if breakable == z3.sat:
        return Verdict.REFUTED, str(solver.model())
    return Verdict.PROVED if (possible, breakable) == (z3.sat, z3.unsat) else Verdict.UNKNOWN, ""
