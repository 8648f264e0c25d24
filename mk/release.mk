# This version beside the released 1.0, which is installed from its commit.
APT_PACKAGES += git
VERIFY_STEPS += release
RELEASE_COMMIT := f7108eb2db1ccd5b2b1b8377fe419c4f327f020e
RELEASE := build/release-1.0
# 1.0 needs Python 3.11 or later.
RELEASE_PYTHON ?= $(PYTHON)

.PHONY: release release-sensor-life

release: $(DEV) bytecode $(RELEASE)/ready ## 1.0's homes, robots, examples and names against this version
	$(PY) -m pytest -q -n 2 -m system tests/release

release-sensor-life: $(DEV) $(RELEASE)/ready ## Print what a board that runs 1.0 and sleeps by reset costs its base
	@$(PY) -m tests.board.sensor_life --released

$(RELEASE)/ready: | system-packages
	@git cat-file -e '$(RELEASE_COMMIT)^{commit}' || { \
	  echo "Release 1.0 is commit $(RELEASE_COMMIT), which is not here. Use a full clone, or run: git fetch --unshallow" >&2; exit 1; }
	rm -rf $(@D) && mkdir -p $(@D)/source
	git archive $(RELEASE_COMMIT) | tar -x -C $(@D)/source
	$(RELEASE_PYTHON) -m venv $(@D)/venv
	$(@D)/venv/bin/python -m pip install -q --disable-pip-version-check ./$(@D)/source
	@touch $@
