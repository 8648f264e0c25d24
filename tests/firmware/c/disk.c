#include "disk.h"

#include <string.h>

static tines_status disk_flush(void *context, uint64_t now) {
    disk *disk = context;
    (void)now;
    if (disk->flush_mode == FLUSH_UNDO) disk_crash(disk);
    if (disk->flush_mode != FLUSH_OK) return TINES_STORE_FAILED;
    memcpy(disk->saved, disk->memory, disk->saved_size = disk->ram.used);
    return TINES_OK;
}

void disk_format(disk *disk) {
    tines_ram_store_init(&disk->ram, disk->memory, sizeof disk->memory, &disk->store);
    disk->store.durable = true;
    disk->store.flush = disk_flush;
    disk->flush_mode = FLUSH_OK;
    disk->saved_size = 0;
}

void disk_crash(disk *disk) { memcpy(disk->memory, disk->saved, disk->ram.used = disk->saved_size); }
