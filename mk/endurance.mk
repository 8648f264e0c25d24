# Long campaigns, which CI has no time for. Each writes its figures to build/endurance/. See tests/endurance/README.md.
VERIFY_STEPS += endurance-short
ENDURANCE_CRASHES ?= 10000
ENDURANCE_KILLS ?= 1000
ENDURANCE_DAYS ?= 90
ENDURANCE_SEED ?= 1

.PHONY: endurance endurance-crashes endurance-processes endurance-days endurance-short

endurance: endurance-days endurance-crashes endurance-processes ## All three campaigns of endurance

endurance-crashes: $(DEV) bytecode ## 10,000 kills and power cuts in virtual time
	$(PY) -m tests.endurance.crashes --crashes $(ENDURANCE_CRASHES) --seed $(ENDURANCE_SEED) --jobs $$(nproc)

endurance-processes: $(DEV) bytecode build/durability/syncs.so ## 1,000 kills and power cuts of real services, and an audit
	$(PY) -m tests.endurance.processes --crashes $(ENDURANCE_KILLS) --seed $(ENDURANCE_SEED)

endurance-days: $(DEV) bytecode ## 90 days of a busy fleet, with memory and disk flat
	$(PY) -m tests.endurance.days --days $(ENDURANCE_DAYS) --seed $(ENDURANCE_SEED)

# The other two have theirs among the slow tests.
endurance-short: $(DEV) bytecode build/durability/syncs.so ## A few crashes of real services, with and without planted bugs
	$(PY) -m pytest -q -m system tests/endurance
