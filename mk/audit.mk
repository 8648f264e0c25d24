# The journal of custody steps, and `tines audit`. Both targets take too long for CI.
AUDIT_SEEDS ?= 0-39

.PHONY: audit-storms audit-cost

audit-storms: $(DEV) ## 80 storms whose journals must raise no false alarm
	TINES_AUDIT_SEEDS=$(AUDIT_SEEDS) $(PY) -m pytest -q -m slow tests/audit/test_storms.py

audit-cost: $(DEV) ## What a journal costs three real services
	$(PY) -m tests.audit.cost
