# Builds $(BUILD)/libtines.a. For a Cortex-M4F:
#
#   make CC=arm-none-eabi-gcc CFLAGS="-Os -mcpu=cortex-m4 -mthumb -mfloat-abi=hard"
#
# Build options go in CPPFLAGS, such as "-DTINES_SYNC=0 -DTINES_MAX_PEERS=2". Give your own code the same.
BUILD ?= build
CFLAGS ?= -Os
ifeq ($(origin AR),default)
AR := $(shell $(CC) -print-prog-name=ar)
endif

COMPILE := $(CC) -std=c99 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes -ffunction-sections -fdata-sections -Iinclude $(CPPFLAGS) $(CFLAGS)
OBJECTS := $(patsubst core/%.c,$(BUILD)/%.o,$(wildcard core/*.c))

.PHONY: clean FORCE

$(BUILD)/libtines.a: $(OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/%.o: core/%.c $(wildcard include/*.h core/*.h) $(BUILD)/command
	$(COMPILE) -c $< -o $@

# Options change the layout of the node, so a change of command rebuilds everything.
$(BUILD)/command: FORCE
	@mkdir -p $(@D)
	@echo '$(COMPILE)' | cmp -s - $@ || echo '$(COMPILE)' > $@

clean:
	$(RM) $(OBJECTS) $(BUILD)/libtines.a $(BUILD)/command
