APT_PACKAGES += iproute2 iputils-ping nftables
VERIFY_STEPS += links

.PHONY: links radio-capacity radio-storms radio-fleet direwolf

links: $(DEV) system-packages ## BLE on virtual controllers, and UDP between network namespaces: discovery, and slow or narrow links
	$(PY) -m pytest -q -n 2 -m system tests/links

radio-capacity: $(DEV) ## How much a simulated radio channel carries, and the slowest that keeps up (about 5 minutes)
	@$(PY) -m tests.radio.capacity

radio-storms: $(DEV) ## Thirty storms on a simulated radio channel
	TINES_RADIO_SEEDS=30 $(PY) -m pytest -q -n 2 -m slow tests/radio/test_fleet.py -k storm

radio-fleet: $(DEV) ## Eight real services on one simulated 9,600 bit/s channel, for seven minutes (RADIO_FLEET='--modem kiss')
	$(PY) -m tests.links.radio_fleet $(RADIO_FLEET)

direwolf: APT_PACKAGES += direwolf
direwolf: $(DEV) system-packages ## Real services through Dire Wolf's KISS modems, joined by audio, for a few minutes
	$(PY) -m pytest -q -m system tests/links/through_direwolf.py
