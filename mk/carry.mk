.PHONY: carry-storms

carry-storms: $(DEV) ## Random stories of sticks that are pulled out, filled, copied and merged; stores past their quota
	$(PY) -m pytest -q -m system tests/carry
