# make IDENTITY=/path/to/barn/probe [run | run-sensor]: the folder comes from `tines fleet add barn probe --board`.
# The image, and the file that stands in for its flash, go in that folder. The sensor wakes every PERIOD_MS.
#
# make IDENTITY=... MODEM=/path/to/tty run-radio: the same sensor on a radio. Its folder comes from `--keyed-board`.
# AIR_RATE and MODEM_BAUD are the speeds of the air and of the modem's serial port.
ifeq ($(wildcard $(IDENTITY)/tines_identity.h),)
$(error Set IDENTITY to the full path of a folder that `tines fleet add FLEET NAME --board` made)
endif

PERIOD_MS ?= 60000
SOURCES := mps2.c ../cortex-m4f/startup.c $(wildcard ../core/*.c ../flash/*.c ../serial/*.c)
CHIP := -Os -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16
OPTIONS := -DTINES_MAX_PEERS=1
FLAGS := -std=c99 -Wall -Wextra -Werror $(CHIP) $(OPTIONS) \
	-ffunction-sections -fdata-sections -Wl,--gc-sections --specs=rdimon.specs -T ../cortex-m4f/mps2-an386.ld \
	-I../include -I../flash -I../serial

HEADERS := $(wildcard ../*/*.h) $(IDENTITY)/tines_identity.h

$(IDENTITY)/example.elf: main.c $(SOURCES) $(HEADERS)
	@arm-none-eabi-gcc $(FLAGS) -I$(IDENTITY) $(filter %.c,$^) -o $@

$(IDENTITY)/sensor-$(PERIOD_MS).elf: sensor.c link_serial.c $(SOURCES) $(HEADERS)
	@arm-none-eabi-gcc $(FLAGS) -DPERIOD_MS=$(PERIOD_MS) -I$(IDENTITY) $(filter %.c,$^) -o $@

AIR_RATE ?= 9600
MODEM_BAUD ?= 9600
RADIO_IMAGE := $(IDENTITY)/radio-$(PERIOD_MS)-$(AIR_RATE)-$(MODEM_BAUD).elf
KEYED := ../build/example/libtines.a

$(KEYED): $(wildcard ../core/* ../include/* ../crypto/*.[ch] ../keys/* ../post/* ../radio/*)
	@$(MAKE) -sC .. BUILD=build/example CC=arm-none-eabi-gcc CFLAGS="$(CHIP) $(OPTIONS) -DTINES_KEYS=1"

$(RADIO_IMAGE): sensor.c link_radio.c mps2.c ../cortex-m4f/startup.c $(wildcard ../flash/*.c) $(KEYED) $(HEADERS)
	@arm-none-eabi-gcc $(FLAGS) -flto-partition=one -DTINES_KEYS=1 -I../keys -I../radio -I$(IDENTITY) -DPERIOD_MS=$(PERIOD_MS) \
	  -DAIR_RATE=$(AIR_RATE) -DMODEM_BAUD=$(MODEM_BAUD) $(LDFLAGS) $(filter %.c %.a,$^) -o $@

QEMU := qemu-system-arm -M mps2-an386 -display none -monitor none -semihosting-config enable=on,target=native

.PHONY: radio run run-sensor run-radio
radio: $(RADIO_IMAGE)
run: $(IDENTITY)/example.elf
run-sensor: $(IDENTITY)/sensor-$(PERIOD_MS).elf
run run-sensor:
	@cd $(IDENTITY) && exec $(QEMU) -serial pty -kernel $<

run-radio: $(RADIO_IMAGE)
	@test -c "$(MODEM)" || { echo "Set MODEM to the full path of a modem's serial port, as tines channel makes" >&2; exit 1; }
	@cd $(IDENTITY) && exec $(QEMU) -chardev serial,id=modem,path=$(MODEM) -serial chardev:modem -kernel $<
