/* Counts instructions on QEMU's Cortex-M4F, to the nearest 40. */
#include <stdint.h>

#define SYSTICK ((volatile uint32_t *)0xE000E010u)
enum { CONTROL, RELOAD, CURRENT };
#define SYSTICK_MASK 0xFFFFFFu
#define INSTRUCTIONS_PER_TICK 40 /* 25 MHz against the 1 GHz of -icount shift=0 */

static inline void start_counting(void) {
    SYSTICK[RELOAD] = SYSTICK_MASK;
    SYSTICK[CONTROL] = 5; /* on, from the processor's clock */
}

static inline uint32_t count_from(void) { return SYSTICK[CURRENT]; }

static inline uint32_t instructions_since(uint32_t start) {
    return ((start - SYSTICK[CURRENT]) & SYSTICK_MASK) * INSTRUCTIONS_PER_TICK;
}
