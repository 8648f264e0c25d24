# The auditor's page, and the checks that hold the implementation to the reference.
EVIDENCE := build/evidence
ATHERIS := $(EVIDENCE)/atheris
FUZZ_SECONDS ?= 40
VERIFY_STEPS += trace-coverage fuzz mutants
APT_PACKAGES += clang-14 libclang-rt-14-dev g++

.PHONY: evidence oracle-coverage traces trace-coverage fuzz mutants

# What the checks need is made by name, since the other files in mk/ have not all been read yet.
evidence: test-bytecode system-packages ## Run the checks behind each promise, and write build/evidence/evidence.md
	@$(MAKE) --no-print-directory $(SYNC_SHIM) $(RELEASE)/ready $(MUTMUT)/ready firmware-crypto
	$(PY) -m tests.evidence

oracle-coverage: test-bytecode ## The share of each package's branches that a model or the reference judges
	$(PY) -m tests.evidence.oracles

traces: $(DEV) ## Regenerate the conformance traces from the reference
	$(PY) -m tests.traces.generate

trace-coverage: export COVERAGE_FILE := $(EVIDENCE)/coverage
trace-coverage: $(DEV) ## Check that the traces take every branch of the reference (tags 0 to 3, and identity)
	@mkdir -p $(EVIDENCE)
	$(PY) -m coverage run --branch --source=reference --omit='*/sync*,*/spread*,*/slips.py,*/recipient.py' -m pytest -q tests/traces -k reference_replays
	$(PY) -m coverage report --show-missing --fail-under=100

# On aarch64 there is no wheel, and pip builds it against clang's libFuzzer.
$(ATHERIS)/ready: | $(DEV) system-packages
	CLANG_BIN=$$(command -v clang-14) $(PY) -m pip install -q --disable-pip-version-check --upgrade --target $(ATHERIS) atheris==3.0.0
	@touch $@

fuzz: $(DEV) $(ATHERIS)/ready ## Coverage-guided fuzzing, for FUZZ_SECONDS of CPU
	PYTHONPATH=$(ATHERIS) $(PY) -m tests.fuzz.campaign --seconds $(FUZZ_SECONDS) --work $(EVIDENCE)/fuzz $(FUZZ_ARGS)

mutants: test-bytecode ## Plant protocol bugs in a copy of the implementation, and name the check that catches each
	$(PY) -m pytest -q -m system tests/mutants
	$(PY) -m tests.mutants.plant
