/* The flash store of 1.0. This is compiled with that release's headers and sources, and other names. */
#include "tines_flash.h"

int released_open(const tines_flash_device *device, tines_store *store, uint32_t records,
                  uint64_t *first_seq);
int released_open(const tines_flash_device *device, tines_store *store, uint32_t records,
                  uint64_t *first_seq) {
    static tines_flash flashes[2];
    static tines_record indexes[2][256];
    static const void *live; /* the first device stays open while copies of it are tried */
    if (!live) live = device->context;
    int which = device->context != live;
    tines_flash_status status =
        tines_flash_open(&flashes[which], device, indexes[which], records, 1000, store);
    *first_seq = tines_flash_first_seq(&flashes[which]);
    return (int)status;
}
