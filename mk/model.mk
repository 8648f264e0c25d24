TYPED += model
TEST_STEPS += model
VERIFY_STEPS += model-deep

.PHONY: model model-deep model-long model-custom

model: $(DEV) ## Model-check custody, spares, gossip, sync, features, company, time and identity, and catch planted bugs
	$(PY) -m model.runner quick

model-deep: $(DEV) ## The same at larger bounds
	$(PY) -m model.runner deep

model-long: $(DEV) ## The bounds that CI has no time for
	$(PY) -m model.runner long

model-custom: $(DEV) ## Your own bounds, such as BOUNDS="--nodes 4 --faults crash,trim"
	$(PY) -m model.runner custom $(BOUNDS)
