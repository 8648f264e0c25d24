# Builds lib/, which an ARM board with MicroPython 1.25 can import, in the current folder:
#
#   make -f /path/to/this/Makefile MPY_DIR=/path/to/micropython [TINES_OPTIONS=-DTINES_KEYS=1]
#
# It needs arm-none-eabi-gcc, MicroPython 1.25's source with mpy-cross built, and `pip install pyelftools ar`.
HERE := $(realpath $(dir $(lastword $(MAKEFILE_LIST))))
PYTHON ?= python3
include $(HERE)/sources.mk

# Code for the Cortex-M0 runs on every Cortex-M.
ARCH ?= armv6m
MOD := _tines
SRC := options $(addprefix $(HERE)/binding/,binding.h module.c $(if $(TINES_KEYED),binding_keys.h))
LINK_RUNTIME := 1
CFLAGS += $(TINES_CFLAGS) -ffreestanding -fno-jump-tables
OBJECTS := $(patsubst $(TINES_DIR)/%.c,build/%.o,$(TINES_SOURCES) $(wildcard $(HERE)/binding/*.c))
MODULES := $(patsubst $(HERE)/%.py,lib/%.mpy,$(wildcard $(HERE)/tines/*.py))

lib: lib/_tines.mpy $(MODULES)
	@$(RM) -f $(filter-out $(MODULES),$(wildcard lib/tines/*))

override SRC_O := build/used.o
include $(MPY_DIR)/py/dynruntime.mk

# Options change the layout of the node, so a change rebuilds everything.
$(shell echo '$(ARCH) $(TINES_OPTIONS)' | cmp -s - options || echo '$(ARCH) $(TINES_OPTIONS)' > options)
$(OBJECTS): options $(wildcard $(addsuffix /*.h,$(TINES_PARTS) $(TINES_DIR)/support $(HERE)/binding))

$(OBJECTS): build/%.o: $(TINES_DIR)/%.c $(CONFIG_H)
	@mkdir -p $(@D) && $(CROSS)gcc $(CFLAGS) -ffunction-sections -fdata-sections -c $< -o $@

# MicroPython's linker keeps all that it is given, and a board holds all of that in RAM.
build/used.o: $(OBJECTS)
	@$(CROSS)ld -r --gc-sections -u mpy_init $^ -o $@
	@$(CROSS)objcopy --strip-unneeded $@

lib/_tines.mpy: $(MOD).mpy
	@mkdir -p $(@D) && cp $< $@

lib/%.mpy: $(HERE)/%.py
	@mkdir -p $(@D) && $(MPY_CROSS) -s $*.py -o $@ $<
