/* Arm's MPS2 with a Cortex-M4F, as QEMU emulates it. It has neither flash nor a random generator, so
 * the host stands in for both through semihosting: the file flash.bin, and /dev/urandom. The file
 * slept.txt stands in for a register that keeps its value in standby. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "board.h"

#define CLOCK_HZ 25000000u
#ifdef MODEM_BAUD
#define BAUD MODEM_BAUD
#else
#define BAUD 115200u
#endif
#define SECTOR_SIZE 4096u
#define SECTOR_COUNT 32u

typedef volatile struct {
    uint32_t data, state, control, interrupts, baud_divider;
} uart_registers;
typedef volatile struct {
    uint32_t control, value, reload;
} timer_registers;
typedef volatile struct {
    uint32_t control, reload;
} systick_registers;

#define UART0 ((uart_registers *)0x40004000u)
#define TIMER0 ((timer_registers *)0x40000000u)
#define SYSTICK ((systick_registers *)0xE000E010u)
#define NVIC_ENABLE (*(volatile uint32_t *)0xE000E100u)
#define RESET_CONTROL (*(volatile uint32_t *)0xE000ED0Cu)
#define RESET_REQUEST 0x05FA0004u

enum { UART_TX_FULL = 1, UART_RX_FULL = 2, UART_RX_INTERRUPT = 2, UART_ENABLE_TX_RX_INTERRUPT = 0xB };
enum { TIMER_ENABLE = 1, SYSTICK_ENABLE_WITH_INTERRUPT = 7, UART0_RX_IRQ = 0 };

/* ---- Time ------------------------------------------------------------------------------------ */

void SysTick_Handler(void) {} /* only ends board_sleep */

/* The timer counts down, and wraps every 171 s. */
uint64_t board_now_ms(void) {
    static uint64_t cycles;
    static uint32_t last = UINT32_MAX;
    uint32_t value = TIMER0->value;
    cycles += last - value;
    last = value;
    return cycles / (CLOCK_HZ / 1000);
}

void board_sleep(void) { __asm__ volatile("wfi"); }

/* ---- Randomness ------------------------------------------------------------------------------ */

bool board_true_random(uint8_t *out, size_t size) {
    FILE *generator = fopen("/dev/urandom", "rb");
    if (!generator) return false;
    bool is_filled = fread(out, 1, size, generator) == size;
    return fclose(generator) == 0 && is_filled;
}

uint32_t board_random(void) {
    uint32_t number;
    if (board_true_random((uint8_t *)&number, sizeof number)) return number;
    perror("/dev/urandom");
    exit(EXIT_FAILURE);
}

/* ---- The UART: bytes are taken by interrupt, since the main loop stops while flash is written --- */

static volatile uint8_t received[4096];
static volatile uint32_t received_count, taken_count;

void UART0_RX_Handler(void) {
    UART0->interrupts = UART_RX_INTERRUPT;
    while (UART0->state & UART_RX_FULL) {
        uint8_t byte = (uint8_t)UART0->data;
        if (received_count - taken_count < sizeof received)
            received[received_count++ % sizeof received] = byte;
    }
}

static size_t uart_read(void *context, uint8_t *out, size_t size) {
    size_t count = 0;
    (void)context;
    for (; count < size && taken_count != received_count; taken_count++)
        out[count++] = received[taken_count % sizeof received];
    return count;
}

static size_t uart_write(void *context, const uint8_t *data, size_t size) {
    size_t count = 0;
    (void)context;
    while (count < size && !(UART0->state & UART_TX_FULL)) UART0->data = data[count++];
    return count;
}

static uint64_t uart_now(void *context) {
    (void)context;
    return board_now_ms();
}

const tines_uart board_uart = {NULL, uart_read, uart_write, uart_now};

/* ---- Flash ----------------------------------------------------------------------------------- */

static FILE *flash_file;
static uint8_t flash_bytes[SECTOR_COUNT * SECTOR_SIZE];

static bool flash_save(uint32_t address, size_t size) {
    return fseek(flash_file, (long)address, SEEK_SET) == 0 &&
           fwrite(flash_bytes + address, 1, size, flash_file) == size && fflush(flash_file) == 0;
}

static bool flash_read(void *context, uint32_t address, uint8_t *out, size_t size) {
    (void)context;
    memcpy(out, flash_bytes + address, size);
    return true;
}

static bool flash_program(void *context, uint32_t address, const uint8_t *data, size_t size) {
    (void)context;
    for (size_t i = 0; i < size; i++) flash_bytes[address + i] &= data[i];
    return flash_save(address, size);
}

static bool flash_erase(void *context, uint32_t sector) {
    (void)context;
    memset(flash_bytes + sector * SECTOR_SIZE, 0xFF, SECTOR_SIZE);
    return flash_save(sector * SECTOR_SIZE, SECTOR_SIZE);
}

const tines_flash_device board_flash = {.sector_size = SECTOR_SIZE,
                                        .sector_count = SECTOR_COUNT,
                                        .program_size = 8,
                                        .read = flash_read,
                                        .program = flash_program,
                                        .erase = flash_erase};

static bool flash_init(void) {
    FILE *created = fopen("flash.bin", "ab");
    if (!created || fclose(created) != 0 || !(flash_file = fopen("flash.bin", "r+b"))) return false;
    memset(flash_bytes, 0xFF, sizeof flash_bytes);
    size_t size = fread(flash_bytes, 1, sizeof flash_bytes, flash_file);
    return flash_save(size, sizeof flash_bytes - size);
}

/* ---- The sensor ------------------------------------------------------------------------------ */

void board_read_sensor(char reading[BOARD_READING_SIZE]) {
    time_t now = time(NULL);
    char text[BOARD_READING_SIZE + 1];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime(&now));
    memcpy(reading, text, BOARD_READING_SIZE);
}

void board_power_down(uint32_t ms) {
    for (uint64_t until = board_now_ms() + ms; board_now_ms() < until;) board_sleep();
    FILE *slept = fopen("slept.txt", "w");
    if (slept) fprintf(slept, "%lu", (unsigned long)ms), fclose(slept);
    fclose(flash_file);
    RESET_CONTROL = RESET_REQUEST;
    for (;;) board_sleep();
}

uint32_t board_slept_ms(void) {
    unsigned long ms = 0;
    FILE *slept = fopen("slept.txt", "r");
    if (!slept) return 0;
    if (fscanf(slept, "%lu", &ms) != 1) ms = 0;
    fclose(slept);
    remove("slept.txt"); /* or a power cut would have it counted twice */
    return (uint32_t)ms;
}

void board_init(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!flash_init()) {
        perror("flash.bin");
        exit(EXIT_FAILURE);
    }
    TIMER0->value = TIMER0->reload = UINT32_MAX;
    TIMER0->control = TIMER_ENABLE;
    SYSTICK->reload = CLOCK_HZ / 100 - 1;
    SYSTICK->control = SYSTICK_ENABLE_WITH_INTERRUPT;
    UART0->baud_divider = CLOCK_HZ / BAUD;
    UART0->control = UART_ENABLE_TX_RX_INTERRUPT;
    NVIC_ENABLE = 1u << UART0_RX_IRQ;
}
