VERIFY_STEPS += metrics
PROMTOOL := build/promtool/usr/bin/promtool

.PHONY: metrics

metrics: $(DEV) $(PROMTOOL) ## Check `tines metrics`, and the manual's alerts, with Prometheus's promtool
	$(PY) -m pytest -q -m system tests/glance

# The package is unpacked and not installed, which would start a server.
$(PROMTOOL): | system-packages
	rm -rf build/promtool && mkdir -p build/promtool
	cd build/promtool && $(CURDIR)/firmware/tools/debian13.sh $(CURDIR)/build/debian13 download promtool
	cd build/promtool && dpkg -x promtool_*.deb . && rm promtool_*.deb
