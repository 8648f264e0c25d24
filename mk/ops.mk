# Running unattended: power cuts, full disks, the soak and the standalone build.
APT_PACKAGES += binutils gcc libc6-dev mount patchelf strace systemd util-linux
VERIFY_STEPS += binary-test durability soak-short
TYPED += packaging
ARCHIVE := dist/tines-linux-$(shell uname -m).tar.gz
# The same build without the C compiler's optimiser, which would double its time.
TESTED_ARCHIVE ?= build/binary-quick/tines.tar.gz
BINARY_SOURCES := pyproject.toml $(wildcard packaging/*.* packaging/licences/*) $(shell find impl -type f ! -name '*.pyc')
SYNC_SHIM := build/durability/syncs.so

.PHONY: binary binary-test durability large-files soak soak-short

durability: $(DEV) $(SYNC_SHIM) ## Power cuts and full disks under real services
	unshare --map-root-user --mount $(PY) -m pytest -q -m system tests/durability

large-files: $(DEV) bytecode ## Disks that fill in the middle of a file, and memory that does not grow with one
	unshare --map-root-user --mount $(PY) -m pytest -q -m system tests/durability/large_files.py

$(SYNC_SHIM): tests/durability/syncs.c | system-packages
	@mkdir -p $(@D)
	gcc -std=c11 -O2 -Wall -Wextra -Werror -shared -fPIC -o $@ $<

soak: $(DEV) ## 8 services for 5 minutes, with partitions, 20% loss and 120 kills
	$(PY) -m tests.soak.soak

soak-short: $(DEV) ## The soak for 25 seconds, and its checks against planted bugs
	$(PY) -m tests.soak.soak --seconds 25 --kills 12
	$(PY) -m pytest -q -m system tests/soak

$(ARCHIVE): $(BINARY_SOURCES) | system-packages
	packaging/build.sh $(PYTHON) build/binary $@

build/binary-quick/tines.tar.gz: $(BINARY_SOURCES) | system-packages
	OPTIMISE=-O0 packaging/build.sh $(PYTHON) $(@D) $@

binary: $(ARCHIVE) ## A standalone build with its systemd unit, in dist/, and its figures
	@$(PYTHON) packaging/measure.py $<

binary-test: $(DEV) $(TESTED_ARCHIVE) ## The demo and a relay from the standalone build, and the checks on the unit
	@$(PYTHON) packaging/measure.py $(TESTED_ARCHIVE)
	TINES_ARCHIVE=$(abspath $(TESTED_ARCHIVE)) $(PY) -m pytest -q -m system tests/packaging
