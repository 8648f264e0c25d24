# Each area keeps its targets in mk/, and adds to TEST_STEPS, VERIFY_STEPS, TYPED and APT_PACKAGES.
.DEFAULT_GOAL := help
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PY := $(BIN)/python
VENV := .venv/ready
DEV := .venv/dev-ready
TYPED := impl reference

include $(sort $(wildcard mk/*.mk))

.PHONY: help demo test verify lint pytest slow-tests bytecode test-bytecode system-packages clean

help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed 's/:.*## /\t/' | sort | expand -t 18

$(VENV): pyproject.toml
	$(PYTHON) -m venv .venv
	$(PY) -m pip install -q --disable-pip-version-check -e .
	@touch $@

$(DEV): $(VENV) requirements-dev.txt
	$(PY) -m pip install -q --disable-pip-version-check -e '.[ble]' -r requirements-dev.txt
	@touch $@

# Where PYTHONDONTWRITEBYTECODE is set, every process would otherwise compile the package afresh.
bytecode: $(VENV)
	@$(PY) -m compileall -q impl reference

# pytest compiles test files in its own way, and each of its workers would do so for all of them.
test-bytecode: $(DEV) bytecode
	@$(PY) -m compileall -q model tests -x '/test_|fixtures/'
	@env -u PYTHONDONTWRITEBYTECODE $(PY) -m pytest -qq --collect-only >/dev/null || true

demo: bytecode ## Three robots on loopback carry a task and a map
	@$(BIN)/tines demo

# mypy and TLC each keep one core busy, so they run beside the rest.
test: $(DEV) ## Everything that needs only Python
	@$(MAKE) --no-print-directory -j2 --output-sync=target lint $(TEST_STEPS) pytest

verify: slow-tests $(VERIFY_STEPS) ## The slower checks, and those that need system tools (installs them)

lint: $(DEV) ## ruff, mypy --strict and the import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(TYPED)
	$(BIN)/lint-imports

# More workers than a small machine has cores: the process tests mostly wait.
pytest: test-bytecode
	$(PY) -m pytest -q -n 4

slow-tests: test-bytecode ## The tests that would take `make test` past five minutes
	$(PY) -m pytest -q -n 3 -m slow

system-packages:
	@dpkg -s $(sort $(APT_PACKAGES)) >/dev/null 2>&1 || { \
	  sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); $$sudo apt-get update -qq && \
	  $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $(sort $(APT_PACKAGES)); }

clean: ## Remove everything that was built or downloaded
	rm -rf .venv build dist firmware/build
