APT_PACKAGES += gcc git libc6-dev strace
VERIFY_STEPS += service

.PHONY: service

service: $(DEV) system-packages ## The service's longer fault tests, and installing from a wheel and from git
	$(PY) -m pytest -q -m system tests/service tests/cli
