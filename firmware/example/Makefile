# make IDENTITY=/path/to/barn/probe [run | run-sensor]: the folder comes from `tines fleet add barn probe --board`.
# The image, and the file that stands in for its flash, go in that folder. The sensor wakes every PERIOD_MS.
ifeq ($(wildcard $(IDENTITY)/tines_identity.h),)
$(error Set IDENTITY to the full path of a folder that `tines fleet add FLEET NAME --board` made)
endif

PERIOD_MS ?= 60000
SOURCES := mps2.c ../cortex-m4f/startup.c $(wildcard ../core/*.c ../flash/*.c ../serial/*.c)
FLAGS := -std=c99 -Os -Wall -Wextra -Werror -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 \
	-ffunction-sections -fdata-sections -Wl,--gc-sections --specs=rdimon.specs -T ../cortex-m4f/mps2-an386.ld \
	-I../include -I../flash -I../serial -DTINES_MAX_PEERS=1

HEADERS := $(wildcard ../*/*.h) $(IDENTITY)/tines_identity.h

$(IDENTITY)/example.elf: main.c $(SOURCES) $(HEADERS)
	@arm-none-eabi-gcc $(FLAGS) -I$(IDENTITY) $(filter %.c,$^) -o $@

$(IDENTITY)/sensor-$(PERIOD_MS).elf: sensor.c link_serial.c $(SOURCES) $(HEADERS)
	@arm-none-eabi-gcc $(FLAGS) -DPERIOD_MS=$(PERIOD_MS) -I$(IDENTITY) $(filter %.c,$^) -o $@

.PHONY: run run-sensor
run: $(IDENTITY)/example.elf
run-sensor: $(IDENTITY)/sensor-$(PERIOD_MS).elf
run run-sensor:
	@cd $(IDENTITY) && exec qemu-system-arm -M mps2-an386 -display none -monitor none -serial pty \
	  -semihosting-config enable=on,target=native -kernel $<
