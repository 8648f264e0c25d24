"""`make proofs`: every claim must be proved, and every planted bug must spoil a proof."""

import sys
from collections.abc import Iterator

from proofs import arithmetic, contracts, custody, planted, receipts, symbolic
from proofs.solver import Verdict, decide


def _z3() -> Iterator[tuple[bool, str]]:
    for subject in (custody, receipts, arithmetic):
        for claim in subject.claims():
            verdict, counterexample = decide(claim)
            yield verdict is Verdict.PROVED, f"z3 {verdict.value}: {claim.name}\n{counterexample}".strip()
        for bug in subject.BUGS:
            broken = next((c.name for c in subject.claims(bug) if decide(c)[0] is Verdict.REFUTED), None)
            yield broken is not None, f"z3 with the bug {bug} refutes: {broken or 'nothing'}"


def _crosshair() -> Iterator[tuple[bool, str]]:
    for name, words in symbolic.verdicts(contracts).items():
        yield words == symbolic.CONFIRMED, f"CrossHair on {name}: {words}"
    for name, words in symbolic.verdicts(planted).items():
        yield words not in (symbolic.CONFIRMED, symbolic.SEARCHED), f"CrossHair rejects {name}: {words}"
    for bug, mutant in planted.MUTANTS.items():
        words = symbolic.verdict_on(mutant, contracts)
        yield words.startswith(symbolic.REFUTED), f"CrossHair where {bug}: {words}"


def main() -> None:
    """Print one line for each result, and fail if any is not as expected."""
    failures = 0
    for results in (_z3(), _crosshair()):
        for as_expected, line in results:
            print(f"{'ok  ' if as_expected else 'FAIL'} {line}", flush=True)
            failures += not as_expected
    if failures:
        sys.exit(f"{failures} failed.")


main()
