APT_PACKAGES += iproute2
VERIFY_STEPS += links

.PHONY: links

links: $(DEV) system-packages ## BLE on virtual controllers, and UDP between network namespaces
	$(PY) -m pytest -q -n 2 -m system tests/links
