# Running unattended: power cuts, full disks and the soak.
APT_PACKAGES += gcc libc6-dev mount util-linux
VERIFY_STEPS += durability soak-short
SYNC_SHIM := build/durability/syncs.so

.PHONY: durability soak soak-short

durability: $(DEV) $(SYNC_SHIM) ## Power cuts and full disks under real services
	unshare --map-root-user --mount $(PY) -m pytest -q -m system tests/durability

$(SYNC_SHIM): tests/durability/syncs.c | system-packages
	@mkdir -p $(@D)
	gcc -std=c11 -O2 -Wall -Wextra -Werror -shared -fPIC -o $@ $<

soak: $(DEV) ## 8 services for 5 minutes, with partitions, 20% loss and 120 kills
	$(PY) -m tests.soak.soak

soak-short: $(DEV) ## The soak for 25 seconds, and its checks against planted bugs
	$(PY) -m tests.soak.soak --seconds 25 --kills 12
	$(PY) -m pytest -q -m system tests/soak
