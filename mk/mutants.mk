# Generated mutants: tests/mutants/README.md. The planted ones are in evidence.mk.
MUTMUT := build/mutants/mutmut
MUTANT_SEED ?= 1
MUTANT_COUNT ?= 300
APT_PACKAGES += iproute2 mount util-linux
VERIFY_STEPS += mutants-ci

.PHONY: mutants-python mutants-ci mutants-checks

# Only its generator is used, which needs nothing but libcst.
$(MUTMUT)/ready: mk/mutants.mk | $(DEV)
	rm -rf $(MUTMUT)
	$(PY) -m pip install -q --disable-pip-version-check --no-deps --no-compile --target $(MUTMUT) mutmut==3.10.0 libcst==1.10.0
	@touch $@

mutants-python: $(DEV) $(MUTMUT)/ready system-packages ## Score 300 generated mutants of the Python code (MUTANT_SEED=2 for others); it resumes
	$(PY) -m tests.mutants.python --seed $(MUTANT_SEED) --size $(MUTANT_COUNT) $(MUTANT_ARGS)

mutants-ci: $(DEV) $(MUTMUT)/ready system-packages ## A small pinned sample of generated mutants must stay dead
	$(PY) -m tests.mutants.python.ci

mutants-checks: $(DEV) $(MUTMUT)/ready system-packages ## Show that a campaign fails with weak tests, and counts no false kill
	$(PY) -m pytest -q -m system tests/mutants/python/checks.py
