"""`make proofs`: every claim must be proved, and every planted bug must spoil a proof."""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import click

from proofs import arithmetic, contracts, custody, planted, receipts, symbolic
from proofs.solver import Verdict, decide

_Z3_SUBJECTS = {"custody": custody, "receipts": receipts, "arithmetic": arithmetic}
_SUBJECTS = [*_Z3_SUBJECTS, "contracts"]


class _Result(NamedTuple):
    is_planted: bool
    is_as_expected: bool
    line: str


def _z3(name: str) -> Iterator[_Result]:
    subject = _Z3_SUBJECTS[name]
    for claim in subject.claims():
        verdict, counterexample = decide(claim)
        line = f"z3 {verdict.value}: {claim.name}\n{counterexample}".strip()
        yield _Result(False, verdict is Verdict.PROVED, line)
    for bug in subject.BUGS:
        broken = next((c.name for c in subject.claims(bug) if decide(c)[0] is Verdict.REFUTED), None)
        yield _Result(True, broken is not None, f"z3 with the bug {bug} refutes: {broken or 'nothing'}")


def _crosshair() -> Iterator[_Result]:
    for name, words in symbolic.verdicts(contracts).items():
        yield _Result(False, words == symbolic.CONFIRMED, f"CrossHair on {name}: {words}")
    for name, words in symbolic.verdicts(planted).items():
        is_rejected = words not in (symbolic.CONFIRMED, symbolic.SEARCHED)
        yield _Result(True, is_rejected, f"CrossHair rejects {name}: {words}")
    for bug, mutant in planted.MUTANTS.items():
        words = symbolic.verdict_on(mutant, contracts)
        yield _Result(True, words.startswith(symbolic.REFUTED), f"CrossHair where {bug}: {words}")


@click.command()
@click.argument("subjects", nargs=-1, type=click.Choice(_SUBJECTS))
def main(subjects: tuple[str, ...]) -> None:
    """Prove these, or all. Print one line for each result, and fail if any is not as expected."""
    counts: Counter[str] = Counter()
    for name in subjects or _SUBJECTS:
        for result in _z3(name) if name in _Z3_SUBJECTS else _crosshair():
            print(f"{'ok  ' if result.is_as_expected else 'FAIL'} {result.line}", flush=True)
            counts[
                "failed" if not result.is_as_expected else "caught" if result.is_planted else "proved"
            ] += 1
    if counts["failed"]:
        sys.exit(f"{counts['failed']} failed.")
    print(f"{counts['proved']} proved; of the planted bugs, {counts['caught']} caught")


main()
