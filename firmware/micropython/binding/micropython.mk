# The user C module, for ports that build with Make: USER_C_MODULES=/path/to/firmware/micropython
# Build options go in TINES_OPTIONS, such as -DTINES_MAX_PEERS=1.
TINES_DIR := $(realpath $(USERMOD_DIR)/../..)
SRC_USERMOD_C += $(addprefix $(USERMOD_DIR)/,module.c handle.c bind_node.c bind_store.c bind_serial.c)
SRC_USERMOD_LIB_C += $(wildcard $(addprefix $(TINES_DIR)/,core/*.c flash/*.c serial/*.c))
CFLAGS_USERMOD += $(addprefix -I$(TINES_DIR)/,include flash serial) $(TINES_OPTIONS)
