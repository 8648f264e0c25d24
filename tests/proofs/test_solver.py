"""Only a real proof counts as one."""

import z3

from proofs.solver import Claim, Verdict, decide

x, y = z3.BitVecs("x y", 64)


def test_a_true_claim_is_proved():
    assert decide(Claim("", [z3.ULT(x, 5)], z3.ULT(x + 1, 6))) == (Verdict.PROVED, "")


def test_a_false_claim_comes_with_its_counterexample():
    assert decide(Claim("", [], z3.ULT(x, x + 1))) == (Verdict.REFUTED, f"[x = {2**64 - 1}]")


def test_contradictory_assumptions_prove_nothing():
    assert decide(Claim("", [x == 1, x == 2], x == 3))[0] is Verdict.VACUOUS


def test_giving_up_is_no_proof():
    hard = Claim("", [], z3.UDiv(x, y) * y + z3.URem(x, y) == x)
    assert decide(hard, step_limit=10_000)[0] is Verdict.UNKNOWN
