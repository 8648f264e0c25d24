/* firmware/example/board.h on the host, for tests/board/hosted.py, which owns the time, the line and the
 * flash. The library is loaded afresh for each boot, so nothing in RAM outlasts one. */
#include <setjmp.h>
#include <string.h>

#include "board.h"

#define BUFFER 256

/* hosted.py has the same layout. */
struct {
    uint64_t now;
    uint8_t *flash;
    uint32_t *erases;
    bool (*idle)(void); /* lets a few milliseconds pass, and returns whether the power is still on */
    uint32_t random, slept_ms, sleep_ms, programmed, received_size, to_send_size;
    char reading[20];
    uint8_t received[16 * BUFFER], to_send[BUFFER];
} world;

static jmp_buf power_off;

static size_t uart_read(void *context, uint8_t *out, size_t size) {
    (void)context;
    if (size > world.received_size) size = world.received_size;
    memcpy(out, world.received, size);
    world.received_size -= (uint32_t)size;
    memmove(world.received, world.received + size, world.received_size);
    return size;
}

static size_t uart_write(void *context, const uint8_t *data, size_t size) {
    (void)context;
    if (size > BUFFER - world.to_send_size) size = BUFFER - world.to_send_size;
    memcpy(world.to_send + world.to_send_size, data, size);
    world.to_send_size += (uint32_t)size;
    return size;
}

static uint64_t uart_now(void *context) { return (void)context, world.now; }

const tines_uart board_uart = {NULL, uart_read, uart_write, uart_now};

static bool flash_read(void *context, uint32_t address, uint8_t *out, size_t size) {
    (void)context;
    memcpy(out, world.flash + address, size);
    return true;
}

static bool flash_program(void *context, uint32_t address, const uint8_t *data, size_t size) {
    (void)context;
    for (size_t i = 0; i < size; i++) world.flash[address + i] &= data[i];
    world.programmed += (uint32_t)size;
    return true;
}

static bool flash_erase(void *context, uint32_t sector) {
    (void)context;
    memset(world.flash + sector * SECTOR_SIZE, 0xFF, SECTOR_SIZE);
    world.erases[sector]++;
    return true;
}

const tines_flash_device board_flash = {.sector_size = SECTOR_SIZE,
                                        .sector_count = SECTOR_COUNT,
                                        .program_size = PROGRAM_SIZE,
                                        .read = flash_read,
                                        .program = flash_program,
                                        .erase = flash_erase};

void board_init(void) {}
uint64_t board_now_ms(void) { return world.now; }
uint32_t board_random(void) { return world.random; }
uint32_t board_slept_ms(void) { return world.slept_ms; }
void board_read_sensor(char *reading) { memcpy(reading, world.reading, sizeof world.reading); }

void board_sleep(void) {
    if (!world.idle()) longjmp(power_off, 1);
}

void board_power_down(uint32_t ms) {
    world.sleep_ms = ms;
    longjmp(power_off, 1);
}

#ifdef main
/* The examples print at each wake. */
int hosted_printf(const char *format, ...) { return (void)format, 0; }

int main(void);

void run(void) {
    if (!setjmp(power_off)) main();
}
#endif
