# The C core: traces on the host and in QEMU, the differential machine, libFuzzer, CBMC and the footprint.
APT_PACKAGES += build-essential cmake clang-14 libclang-rt-14-dev gcc-arm-none-eabi libnewlib-arm-none-eabi \
	qemu-system-arm cadical
VERIFY_STEPS += firmware
TYPED += firmware/tools firmware/crypto

CBMC_ROOT := build/firmware/cbmc
C_FUZZ_SECONDS ?= 600

.PHONY: firmware firmware-core firmware-crypto firmware-footprint firmware-fuzz

firmware: firmware-core ## Check the C core, the flash store, the example and MicroPython

firmware-core: $(DEV) firmware-footprint $(CBMC_ROOT)/ready
	$(BIN)/clang-format --dry-run --Werror \
	  $(wildcard $(addsuffix /*.[ch],firmware/include firmware/core firmware/crypto firmware/keys firmware/cortex-m4f firmware/tools tests/firmware/c tests/firmware/rules/c))
	$(PY) -m pytest -q -m system tests/firmware

# Each build would fetch it for itself, but with a Python that may have no pip.
firmware-footprint firmware-fuzz board board-radio keyed-mail: firmware-crypto

firmware-crypto: $(DEV) system-packages
	$(PY) firmware/crypto/fetch.py firmware/build/crypto

firmware-footprint: $(DEV) system-packages ## Flash, RAM, stack and instructions of the C core on a Cortex-M4F
	$(PY) firmware/tools/footprint.py build/firmware/footprint

firmware-fuzz: $(DEV) system-packages ## Fuzz the C core for C_FUZZ_SECONDS, and keep the inputs that reach new code
	$(PY) -m tests.firmware.fuzzing $(C_FUZZ_SECONDS)
	$(PY) -m tests.firmware.keys.fuzzing $(C_FUZZ_SECONDS)

# Debian 12 has no CBMC. Debian 13's is unpacked, never installed, and runs on the libraries beside it.
$(CBMC_ROOT)/ready: | system-packages
	rm -rf $(@D) && mkdir -p $(@D)
	cd $(@D) && $(CURDIR)/firmware/tools/debian13.sh $(CURDIR)/build/debian13 download \
	  cbmc libc6 libstdc++6 libgcc-s1 minisat zlib1g
	cd $(@D) && for package in *.deb; do dpkg -x "$$package" . && rm "$$package" || exit; done
	@touch $@
