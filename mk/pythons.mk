# `make test` runs on the machine's Python, in CI the oldest that we claim. This runs the newest.
VERIFY_STEPS += newest-python
NEWEST := build/newest-python
NEWEST_PYTHON ?= $(NEWEST)/conda/bin/python

.PHONY: newest-python

newest-python: $(NEWEST)/ready ## The package's tests on Python 3.14 (from micromamba, or set NEWEST_PYTHON)
	$(NEWEST)/venv/bin/python -m compileall -q impl reference
	$(NEWEST)/venv/bin/python -m pytest -q $(addprefix tests/,core stores traces links robot service cli sim)

$(NEWEST)/conda/bin/python:
	micromamba create -q -y -p $(CURDIR)/$(NEWEST)/conda -c conda-forge python=3.14

$(NEWEST)/ready: pyproject.toml requirements-dev.txt $(NEWEST_PYTHON)
	$(NEWEST_PYTHON) -m venv $(NEWEST)/venv
	$(NEWEST)/venv/bin/python -m pip install -q --disable-pip-version-check -e '.[ble]' \
	  -c requirements-dev.txt hypothesis noiseprotocol pytest pytest-timeout
	@touch $@
