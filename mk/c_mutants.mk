# Generated mutants of the C core: tests/mutants/c/README.md. MUTANT_SEED and MUTANT_COUNT are in mutants.mk.
UNIVERSALMUTATOR := build/mutants/universalmutator
VERIFY_STEPS += mutants-c-ci

.PHONY: mutants-c mutants-c-ci mutants-c-checks

# Only its regular expressions are used, which need no other package.
$(UNIVERSALMUTATOR)/ready: mk/c_mutants.mk | $(DEV)
	rm -rf $(UNIVERSALMUTATOR)
	$(PY) -m pip install -q --disable-pip-version-check --no-deps --no-compile --target $(UNIVERSALMUTATOR) universalmutator==1.14.1
	@touch $@

mutants-c: $(DEV) $(UNIVERSALMUTATOR)/ready firmware-crypto ## Score 300 generated mutants of the C core (MUTANT_SEED=2 for others); it resumes
	$(PY) -m tests.mutants.c --seed $(MUTANT_SEED) --size $(MUTANT_COUNT) $(MUTANT_ARGS)

mutants-c-ci: $(DEV) $(UNIVERSALMUTATOR)/ready system-packages ## A small pinned sample of the C core's mutants must stay dead
	$(PY) -m tests.mutants.c.ci

mutants-c-checks: $(DEV) $(UNIVERSALMUTATOR)/ready system-packages ## Show that the C campaign fails with weak tests, and counts no false kill
	$(PY) -m pytest -q -m system tests/mutants/c/checks.py
