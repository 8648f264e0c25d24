# What both builds with Make compile, by TINES_OPTIONS. -DTINES_KEYS=1 adds signatures, private mail and the radio.
# Their crypto is fetched into TINES_CRYPTO, unless TINES_CRYPTO_FROM names folders that hold copies of your own.
TINES_DIR := $(realpath $(dir $(lastword $(MAKEFILE_LIST)))..)
TINES_CRYPTO ?= $(TINES_DIR)/build/crypto
TINES_KEYED := $(filter -DTINES_KEYS -DTINES_KEYS=1,$(TINES_OPTIONS))
TINES_PARTS := $(addprefix $(TINES_DIR)/,include core flash serial $(if $(TINES_KEYED),crypto keys post radio))
TINES_SOURCES := $(wildcard $(TINES_PARTS:%=%/*.c))
TINES_CFLAGS := $(addprefix -I$(TINES_DIR)/,include flash serial keys post radio) $(TINES_OPTIONS)

ifneq ($(TINES_KEYED),)
TINES_CFLAGS += -isystem $(TINES_CRYPTO)
ifneq ($(shell $(PYTHON) $(TINES_DIR)/crypto/fetch.py $(TINES_CRYPTO) $(TINES_CRYPTO_FROM) >&2 && echo ok),ok)
$(error tines with keys needs the sources of Monocypher and LibTomCrypt)
endif
endif
