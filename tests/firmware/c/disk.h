/* The RAM store with a saved copy, so that it can crash and its flushes can fail. */
#ifndef DISK_H
#define DISK_H

#include "tines.h"

#ifndef DISK_SIZE
#define DISK_SIZE (1 << 20)
#endif

typedef enum flush_mode { FLUSH_OK, FLUSH_FAIL, FLUSH_UNDO } flush_mode;

typedef struct disk {
    tines_ram_store ram; /* first, so that the RAM store's callbacks can share our context */
    tines_store store;
    flush_mode flush_mode;
    uint32_t saved_size;
    uint8_t memory[DISK_SIZE], saved[DISK_SIZE];
} disk;

void disk_format(disk *disk);
void disk_crash(disk *disk);

#endif
