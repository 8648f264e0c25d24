/* All that the example needs of its hardware. To port it, write these for your board. */
#ifndef BOARD_H
#define BOARD_H

#include "tines_flash.h"
#include "tines_serial.h"

extern const tines_flash_device board_flash;
extern const tines_uart board_uart;

void board_init(void);
uint64_t board_now_ms(void);

/* Different at each boot, whatever the flash holds. */
uint32_t board_random(void);

/* Until a byte arrives, or for a few milliseconds. */
void board_sleep(void);

#endif
