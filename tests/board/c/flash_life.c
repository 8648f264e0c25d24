/* How long the flash of a sensor lasts that sleeps by reset. Each minute it opens the store, starts a node,
 * trims the old reading, publishes 20 bytes and flushes. Prints a Markdown table of years.
 *
 * The store sees only sizes. So a signed reading is stood in for by one that is as much longer, with a stamp,
 * and what a board with keys notes by a roster that stays and a time that changes at each wake. */
#include <string.h>

#include "nor.h"

#define CYCLES 10000
#define WAKES_A_YEAR 525960.0
#define RECORDS 16
#define READING 20
#define SIGNATURE 67
#define ROSTER_NOTES 4
#define ROSTER_NOTE 160

typedef struct life {
    double years, bytes_read;
} life;

static bool hears_nothing(void *context, tines_link_event *event) { return context && event; }

static tines_status sends_nothing(void *context, tines_addr addr, const uint8_t *frame, size_t size) {
    (void)context, (void)addr, (void)frame, (void)size;
    return TINES_SEND_FAILED;
}

static size_t no_mtu(void *context, tines_addr addr) { return context && addr; }

/* Returns how many bytes the opening read. */
static uint64_t wake(nor *chip, bool is_signed, uint64_t minute) {
    static const uint8_t filler[ROSTER_NOTE] = {1};
    static tines_flash flash;
    static tines_record index[RECORDS];
    static tines_node node;
    tines_store store;
    tines_config config;
    const tines_transport link = {.poll = hears_nothing, .send = sends_nothing, .mtu = no_mtu};
    const uint64_t now = (minute + 2000000) * 60000, stamp = UINT64_MAX - minute, before = chip->bytes_read;
    CHECK(tines_flash_open(&flash, &chip->device, index, RECORDS, 0x7654321, &store) == TINES_FLASH_OK,
          "it opens");
    uint64_t bytes_read = chip->bytes_read - before;

    tines_config_init(&config, &(tines_id){{1}}, tines_flash_first_seq(&flash));
    config.spare_unsent = false; /* there is no base to take the old reading */
    CHECK(tines_node_init(&node, &config, &store, &link) == TINES_OK, "the node starts");
    CHECK(config.first_seq >> 32 == 0x7654322, "it keeps one epoch");
    for (uint8_t key = 0; is_signed && key <= ROSTER_NOTES; key++)
        CHECK(store.set_note(store.context, key, key ? filler : (const uint8_t *)&stamp,
                             key ? ROSTER_NOTE : 8) == TINES_OK,
              "a note is set");
    CHECK(tines_trim(&node, &(tines_trim_policy){TINES_NONE, TINES_NONE, 0, TINES_NONE}, now, NULL) ==
                  TINES_OK &&
              tines_observe(&node, TINES_TEXT("soil/probe"),
                            tines_bytes_of(filler, READING + (is_signed ? SIGNATURE : 0)),
                            is_signed ? &stamp : NULL, now, NULL) == TINES_OK &&
              tines_flush(&node, now) == TINES_OK,
          "the reading is saved");
    return bytes_read;
}

static life live(uint32_t sectors, uint32_t sector_size, uint32_t unit, bool is_signed) {
    nor chip;
    uint64_t minute = 0, bytes_read = 0;
    nor_init(&chip, sector_size, sectors, unit, false);
    while (chip.erases[0] < 2) bytes_read += wake(&chip, is_signed, minute++);
    for (uint32_t sector = 1; sector < sectors; sector++)
        CHECK(chip.erases[sector] <= chip.erases[0], "wear is even");
    nor_free(&chip);
    double wakes = (double)(minute - 1); /* the last began the second round of the ring */
    return (life){wakes * CYCLES / WAKES_A_YEAR, (double)bytes_read / wakes};
}

/* With an argument, only that program size. */
int main(int argc, char **argv) {
    static const uint32_t shapes[][2] = {{2, 32},  {4, 16},  {16, 4}, {32, 2},
                                         {2, 128}, {16, 16}, {64, 4}, {128, 2}};
    static const uint32_t units[] = {4, 8, 16, 32, 256};
    puts("| Sectors | Reading | 4 | 8 | 16 | 32 | 256 | KiB read at opening |");
    puts("|---|---|--:|--:|--:|--:|--:|--:|");
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        uint32_t sectors = shapes[i][0], kib = shapes[i][1];
        bool is_signed = sectors * kib > 64;
        double bytes_read = 0;
        printf("| %u × %u KiB | %s |", sectors, kib, is_signed ? "signed" : "plain");
        for (size_t j = 0; j < sizeof units / sizeof *units; j++) {
            life result = argc > 1 && atol(argv[1]) != units[j]
                              ? (life){0, 0}
                              : live(sectors, kib * 1024, units[j], is_signed);
            if (units[j] == 8) bytes_read = result.bytes_read;
            printf(" %.1f |", result.years);
        }
        printf(" %.0f |\n", bytes_read / 1024);
    }
    return 0;
}
