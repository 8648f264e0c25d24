# The whole stack in virtual time. `make test` runs the first few seeds.
VERIFY_STEPS += storms
STORM_SEEDS ?= 3-8
FILE_SEEDS ?= 0-39

.PHONY: storms storms-long file-storms

storms: $(DEV) ## More seeded storms on the test bench, some held to TLC (STORM_SEEDS=100-999 for others)
	TINES_STACK_SEEDS=$(STORM_SEEDS) $(PY) -m pytest -q -m 'not system' tests/stack -k 'promises_hold or tlc_accepts or all_agree'
	TINES_STACK_SEEDS=$(STORM_SEEDS) $(PY) -m pytest -q -m system tests/stack/test_bookmarks.py tests/stack/test_upgrade.py tests/stack/test_removal.py

storms-long: ## The storms that CI has no time for
	$(MAKE) --no-print-directory storms STORM_SEEDS=9-59

file-storms: $(DEV) ## Storms of files that CI has no time for (FILE_SEEDS=100-999 for others)
	TINES_FILE_SEEDS=$(FILE_SEEDS) $(PY) -m pytest -q -m slow tests/stack/test_file_storms.py
