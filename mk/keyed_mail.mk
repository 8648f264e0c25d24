# The mail of a board with keys: firmware/post, against the vectors, a scripted peer and real robots.
DAYS ?= 10

.PHONY: keyed-mail keyed-mail-long keyed-mail-fuzz keyed-lifetime keyed-days

firmware: keyed-mail

keyed-mail: $(DEV) system-packages
	$(BIN)/clang-format --dry-run --Werror $(wildcard firmware/post/*.[ch] tests/keyed_mail/c/*)
	$(PY) -m pytest -q -m system tests/keyed_mail

keyed-mail-long: $(DEV) system-packages ## A board's private mail: every power cut, 24 storms, all planted bugs
	TINES_KEYED_MAIL_LONG=1 $(PY) -m pytest -q -m system tests/keyed_mail/test_checks.py

keyed-mail-fuzz: $(DEV) system-packages ## Fuzz a board's private mail for C_FUZZ_SECONDS
	$(PY) -m tests.keyed_mail.fuzzing $(C_FUZZ_SECONDS)

keyed-lifetime: $(DEV) system-packages ## How long the flash of a board with keys lasts
	$(PY) -m tests.keyed_mail.lives lifetime

keyed-days: $(DEV) system-packages ## A board with keys and its base, with a command and a message a minute for DAYS
	$(PY) -m tests.keyed_mail.lives days $(DAYS)
