# make IDENTITY=/path/to/barn/probe [run]: the folder comes from `tines fleet add barn probe --board`.
# The image, and the file that stands in for its flash, go in that folder.
ifeq ($(wildcard $(IDENTITY)/tines_identity.h),)
$(error Set IDENTITY to the full path of a folder that `tines fleet add FLEET NAME --board` made)
endif

SOURCES := main.c mps2.c ../cortex-m4f/startup.c $(wildcard ../core/*.c ../flash/*.c ../serial/*.c)
FLAGS := -std=c99 -Os -Wall -Wextra -Werror -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 \
	-ffunction-sections -fdata-sections -Wl,--gc-sections --specs=rdimon.specs -T ../cortex-m4f/mps2-an386.ld \
	-I../include -I../flash -I../serial -DTINES_MAX_PEERS=1

$(IDENTITY)/example.elf: $(SOURCES) $(wildcard ../*/*.h) $(IDENTITY)/tines_identity.h
	@arm-none-eabi-gcc $(FLAGS) -I$(IDENTITY) $(SOURCES) -o $@

.PHONY: run
run: $(IDENTITY)/example.elf
	@cd $(IDENTITY) && exec qemu-system-arm -M mps2-an386 -display none -monitor none -serial pty \
	  -semihosting-config enable=on,target=native -kernel example.elf
