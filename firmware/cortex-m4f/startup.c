/* Reset code for a Cortex-M4F. It hands over to newlib's _start, which clears .bss and calls main. */
#include <stdint.h>
#include <stdlib.h>

extern uint32_t __stack, __data_load__, __data_start__, __data_end__;
extern void _start(void);

#define CPACR (*(volatile uint32_t *)0xE000ED88u)
#define FPU_FULL_ACCESS (0xFu << 20)

void Reset_Handler(void);
void Default_Handler(void);
void SysTick_Handler(void) __attribute__((weak, alias("Default_Handler")));
void UART0_RX_Handler(void) __attribute__((weak, alias("Default_Handler")));

void Reset_Handler(void) {
    CPACR |= FPU_FULL_ACCESS;
    __asm__ volatile("dsb; isb");

    const uint32_t *from = &__data_load__;
    for (uint32_t *to = &__data_start__; to < &__data_end__;) *to++ = *from++;
    _start();
}

/* With semihosting, a fault ends the emulator with this status instead of hanging it. */
void Default_Handler(void) { _Exit(70); }

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[16])(void);
} vectors = {
    &__stack,
    {
        Reset_Handler,
        Default_Handler, /* NMI */
        Default_Handler, /* HardFault, to which the other faults escalate */
        [14] = SysTick_Handler,
        [15] = UART0_RX_Handler,
    },
};
