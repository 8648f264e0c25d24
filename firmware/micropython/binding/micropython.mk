# The user C module, for ports that build with Make: USER_C_MODULES=/path/to/firmware/micropython
# Build options go in TINES_OPTIONS, such as -DTINES_KEYS=1 or -DTINES_MAX_PEERS=1.
include $(USERMOD_DIR)/../sources.mk
SRC_USERMOD_C += $(filter-out %/native_libc.c,$(wildcard $(USERMOD_DIR)/*.c))
SRC_USERMOD_LIB_C += $(TINES_SOURCES)
CFLAGS_USERMOD += $(TINES_CFLAGS)
QSTR_GLOBAL_DEPENDENCIES += $(wildcard $(USERMOD_DIR)/*.h)
