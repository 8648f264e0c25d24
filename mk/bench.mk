.PHONY: bench

bench: $(DEV) bytecode build/release-1.0/ready ## The tables of docs/performance.md (TABLES="airtime field reports grid sockets files order polls speed signed wear million simulator delivery")
	$(PY) -m pip install -q --disable-pip-version-check 'eclipse-zenoh~=1.10'
	$(PY) -m tests.bench $(TABLES)
