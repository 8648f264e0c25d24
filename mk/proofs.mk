TYPED += proofs
VERIFY_STEPS += proofs

.PHONY: proofs

proofs: $(DEV) ## Prove custody for any fleet (z3), and contracts on the real functions (CrossHair)
	$(PY) -m proofs
