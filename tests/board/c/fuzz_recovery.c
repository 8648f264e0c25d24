/* libFuzzer on recovery. The input is a script that uses a store and then tampers with its flash, also
 * by forging entries and headers whose checksums are right, which blind mutation would never reach. */
#include <string.h>

#include "../../../firmware/flash/flash_private.h"
#include "workload.h"

static tines_bytes input;

static uint32_t take(size_t size) {
    size = size < input.size ? size : input.size;
    uint32_t value = (uint32_t)le_get(input.data, size);
    input = tines_bytes_of(input.data + size, input.size - size);
    return value;
}

/* The first bytes of a put are the lengths of its numbers, so zeros after them make a good one. */
static void forge_entry(tines_flash *flash) {
    entry_writer writer;
    uint8_t kind = (uint8_t)(take(1) % 13);
    uint32_t size = take(1) % 2         ? take(2) % 1500
                    : kind < LOG_CHANGE ? 100
                                        : take(1) % 9,
             given = take(1) % 32;
    if (!tines_flash_ready(flash, LOG_ENTRY_OVERHEAD + size)) return;
    tines_entry_begin(&writer, flash, &flash->log, kind, size);
    for (uint32_t i = 0; i < size; i++)
        tines_entry_write(&writer, &(uint8_t){i < given ? (uint8_t)take(1) : 0}, 1);
    if (tines_entry_finish(&writer) && kind >= LOG_COMMIT) tines_log_drain(flash, &flash->log);
}

/* Format 1's entries, at the start of a sector that is made the newest. */
static void forge_format1(nor *flash, uint8_t *sector) {
    static const uint32_t usual_sizes[6] = {0, 100, 16, 8, 0, 0};
    const tines_flash shape = {.device = flash->device};
    const log_header header = {1u << 20, (uint32_t)(sector - flash->bytes) / shape.device.sector_size, 1, 1};
    uint8_t *stream = sector + log_headers_size(&shape), place[8];
    memset(sector, 0xFF, shape.device.sector_size);
    tines_log_build_header(&shape, &header, sector);
    for (uint32_t at = 0, entries = take(1) % 8; entries > 0; entries--) {
        uint32_t kind = take(1) % 6, size = take(1) % 4 ? usual_sizes[kind] : take(1);
        if (at + size + 8 > tines_log_sector_room(&shape, 1)) return;
        le_put(stream + at, kind | take(1) % 7 << 8 | size << 16, 4);
        stream[at + 4] = (uint8_t)take(1);
        le_put(place, (uint64_t)at << 32 | header.generation, 8);
        le_put(stream + at + 4 + size, crc32_add(crc32_add(0, place, 8), stream + at, 4 + size), 4);
        at += log_padded(&shape, size + 8);
    }
}

static void tamper(nor *flash) {
    uint32_t at = take(2) % nor_size(flash), sector_size = flash->device.sector_size;
    uint8_t *sector = flash->bytes + at / sector_size * sector_size;
    switch (take(1) % 6) {
    case 0:
        for (uint32_t count = take(1); count-- > 0 && at < nor_size(flash);)
            flash->bytes[at++] = (uint8_t)take(1);
        break;
    case 1: memset(sector, 0xFF, sector_size); break;
    case 2:
        memmove(sector, flash->bytes + take(1) % flash->device.sector_count * sector_size, sector_size);
        break;
    case 3:
        at -= at % flash->device.program_size;
        for (uint32_t end = at + (1 + take(1) % 64) * flash->device.program_size;
             at < end && at < nor_size(flash); at++)
            flash->cells[at] = NOR_SPENT | NOR_UNREADABLE;
        break;
    case 4: forge_format1(flash, sector); break;
    default:
        le_put(sector + 8 + at % 20, take(4), 1 + take(1) % 4);
        le_put(sector + 28, crc32_add(0, sector, 28), 4);
    }
}

static void check_recovery(const nor *image, bool salvage) {
    static mounted target;
    nor flash;
    nor_clone(&flash, image);
    tines_flash_status status = (salvage ? tines_flash_salvage : tines_flash_open)(
        &target.flash, &flash.device, target.index, INDEX_SIZE, 0, &target.store);
    if (status == TINES_FLASH_OK) {
        uint64_t digest = digest_of(&target.store), clock_ms = target.store.clock_ms;
        uint64_t first_seq = tines_flash_first_seq(&target.flash);
        if (target.flash.last_generation < UINT32_MAX - 1 && !target.flash.must_rewrite) {
            CHECK(mount(&target, &flash) == TINES_FLASH_OK, "what opened opens again");
            CHECK(digest_of(&target.store) == digest && target.store.clock_ms == clock_ms,
                  "with the same contents");
            CHECK(tines_flash_first_seq(&target.flash) > first_seq, "no seq repeats");
        }
    } else if (status != TINES_FLASH_FAILED) {
        CHECK(flash.writes == 0, "a refusal changes nothing");
        CHECK(!salvage || status != TINES_FLASH_DAMAGED, "damage can be salvaged");
    }
    nor_free(&flash);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static mounted live;
    static model expected;
    nor flash;
    input = tines_bytes_of(data, size);
    random_state = take(1);
    uint32_t shape = take(2);
    nor_init(&flash, 512u << shape % 2, 2 + shape / 2 % 7, 1u << shape / 14 % 7, false);
    flash.ecc = true;
    expected.digests[0] = 0;
    memset(&expected.changes, 0, sizeof expected - offsetof(model, changes));

    if (take(1) % 8 != 0) {
        wake(&live, &flash, &expected);
        for (uint32_t steps = take(1) % 48; steps > 0; steps--) {
            if (random_below(8) == 0) wake(&live, &flash, &expected);
            workload_step(&live.store, &expected);
        }
        for (uint32_t entries = take(1) % 16; entries > 0; entries--) forge_entry(&live.flash);
        if (take(1) % 4 != 1) live.store.flush(live.store.context, UINT32_MAX);
    }
    while (input.size > 0) tamper(&flash);
    /* Tampering is no cut, so a word is as programmable as it looks. */
    for (uint32_t at = 0; at < nor_size(&flash); at++)
        if (!(flash.cells[at] & NOR_UNREADABLE)) flash.cells[at] = 0;
    check_recovery(&flash, false);
    check_recovery(&flash, true);
    nor_free(&flash);
    return 0;
}
