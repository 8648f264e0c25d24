# The checks that hold the implementation to the reference.
EVIDENCE := build/evidence
VERIFY_STEPS += trace-coverage

.PHONY: traces trace-coverage

traces: $(DEV) ## Regenerate the conformance traces from the reference
	$(PY) -m tests.traces.generate

trace-coverage: export COVERAGE_FILE := $(EVIDENCE)/coverage
trace-coverage: $(DEV) ## Check that the traces take every branch of the reference (tags 0 to 3)
	@mkdir -p $(EVIDENCE)
	$(PY) -m coverage run --branch --source=reference --omit='*/sync*' -m pytest -q tests/traces -k reference_replays
	$(PY) -m coverage report --show-missing --fail-under=100
