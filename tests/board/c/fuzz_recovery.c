/* libFuzzer on recovery. The input is a script that uses a store and then tampers with its flash, also
 * by forging entries and headers whose checksums are right, which blind mutation would never reach. */
#include <string.h>

#include "../../../firmware/flash/flash_log.h"
#include "../../../firmware/support/checksum.h"
#include "workload.h"

static tines_bytes input;

static uint32_t take(size_t size) {
    size = size < input.size ? size : input.size;
    uint32_t value = (uint32_t)le_get(input.data, size);
    input = tines_bytes_of(input.data + size, input.size - size);
    return value;
}

static void forge_entry(tines_flash *flash) {
    static const uint32_t usual_sizes[6] = {[LOG_PUT] = 100, [LOG_CHANGE] = 16, [LOG_COMMIT] = 8};
    log_writer writer;
    uint8_t kind = (uint8_t)(take(1) % 6), state = (uint8_t)(take(1) % 7);
    uint32_t size = take(1) % 2 ? take(2) % 1500 : usual_sizes[kind], given = take(1) % 32;
    tines_log_begin(&writer, flash, &flash->log, kind, state, size);
    for (uint32_t i = 0; i < size; i++)
        tines_log_write(&writer, &(uint8_t){i < given ? (uint8_t)take(1) : 0}, 1);
    tines_log_finish(&writer);
}

static void tamper(nor *flash) {
    uint32_t at = take(2) % nor_size(flash), sector_size = flash->device.sector_size;
    uint8_t *sector = flash->bytes + at / sector_size * sector_size;
    switch (take(1) % 4) {
    case 0:
        for (uint32_t count = take(1); count-- > 0 && at < nor_size(flash);)
            flash->bytes[at++] = (uint8_t)take(1);
        break;
    case 1: memset(sector, 0xFF, sector_size); break;
    case 2:
        memmove(sector, flash->bytes + take(1) % flash->device.sector_count * sector_size, sector_size);
        break;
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
        uint32_t epoch = target.flash.epoch;
        if (epoch < UINT32_MAX) {
            CHECK(mount(&target, &flash) == TINES_FLASH_OK, "what opened opens again");
            CHECK(digest_of(&target.store) == digest && target.store.clock_ms == clock_ms,
                  "with the same contents");
            CHECK(target.flash.epoch > epoch, "no seq repeats");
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
    expected.changes = 0;
    expected.now = 0;

    if (take(1) % 8 != 0) {
        CHECK(mount(&live, &flash) == TINES_FLASH_OK, "a blank device opens");
        for (uint32_t steps = take(1) % 48; steps > 0; steps--) workload_step(&live.store, &expected);
        for (uint32_t entries = take(1) % 16; entries > 0; entries--) forge_entry(&live.flash);
        if (take(1) % 4 != 1) live.store.flush(live.store.context, UINT32_MAX);
    }
    while (input.size > 0) tamper(&flash);
    check_recovery(&flash, false);
    check_recovery(&flash, true);
    nor_free(&flash);
    return 0;
}
