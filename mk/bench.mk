.PHONY: bench

bench: $(DEV) bytecode ## Airtime, the cost of a poll, and speed beside Zenoh (TABLES="airtime sealed polls speed")
	$(PY) -m pip install -q --disable-pip-version-check 'eclipse-zenoh~=1.10'
	$(PY) -m tests.bench $(TABLES)
