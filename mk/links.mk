APT_PACKAGES += iproute2 iputils-ping nftables
VERIFY_STEPS += links

.PHONY: links

links: $(DEV) system-packages ## BLE on virtual controllers, and UDP between network namespaces: discovery, and slow or narrow links
	$(PY) -m pytest -q -n 2 -m system tests/links
