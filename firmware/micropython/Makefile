# Builds lib/, which an ARM board with MicroPython 1.25 can import, in the current folder:
#
#   make -f /path/to/this/Makefile MPY_DIR=/path/to/micropython
#
# It needs arm-none-eabi-gcc, MicroPython 1.25's source with mpy-cross built, and `pip install pyelftools ar`.
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
VPATH := $(HERE) $(HERE)binding $(addprefix $(HERE)../,core flash serial)

# Code for the Cortex-M0 runs on every Cortex-M.
ARCH ?= armv6m
MOD := _tines
SRC := binding.h $(notdir $(wildcard $(VPATH:%=%/*.c)))
LINK_RUNTIME := 1
CFLAGS += $(addprefix -I$(HERE)../,include flash serial) -ffreestanding -fno-jump-tables $(TINES_OPTIONS)

lib: lib/_tines.mpy $(patsubst $(HERE)%.py,lib/%.mpy,$(wildcard $(HERE)tines/*.py))

include $(MPY_DIR)/py/dynruntime.mk

# Options change the layout of the node, so a change rebuilds everything.
$(shell echo '$(ARCH) $(TINES_OPTIONS)' | cmp -s - options || echo '$(ARCH) $(TINES_OPTIONS)' > options)
$(SRC_O): options $(wildcard $(VPATH:%=%/*.h) $(HERE)../include/*.h $(HERE)../support/*.h)

lib/_tines.mpy: $(MOD).mpy
	@mkdir -p $(@D) && cp $< $@

lib/%.mpy: %.py
	@mkdir -p $(@D) && $(MPY_CROSS) -s $*.py -o $@ $<
