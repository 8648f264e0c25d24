/* Whatever 1.0 can leave on a flash must open whole, also if the power fails while it is migrated:
 *
 *     flash_migration SECTOR_SIZE SECTORS PROGRAM_SIZE nor|ecc STEPS
 */
#include <string.h>

#include "workload.h"

#define ROOMY 256

int released_open(const tines_flash_device *device, tines_store *store, uint32_t records,
                  uint64_t *first_seq);

static nor flash;
static tines_store old;
static model expected;
static uint32_t cuts, second_cuts, lost_to_old, garbled_claims;

static void boot_old(uint32_t records) {
    uint64_t first_seq;
    CHECK(released_open(&flash.device, &old, records, &first_seq) == TINES_FLASH_OK, "1.0 opens its store");
    expected.first_seq = expected.next_seq = first_seq;
}

/* ---- 1.0 is cut at every write */

static void check_migrates(nor *copy) {
    static mounted target;
    static model allowed;
    copy_model(&allowed, &expected);
    reopen(&target, copy, &allowed);
    second_cuts++;
}

static void cut_migration(nor *copy, const nor_write *write) { nor_each_cut(copy, write, check_migrates); }

static void check_cut(nor *copy) {
    static mounted target;
    static model allowed;
    nor other;
    tines_store store;
    uint64_t first_seq;
    nor_clone(&other, copy);
    lost_to_old += released_open(&other.device, &store, INDEX_SIZE, &first_seq) != TINES_FLASH_OK;
    nor_free(&other);

    copy_model(&allowed, &expected);
    nor_clone(&other, copy);
    if (flash.ecc && flash.writes == 0 && mount(&target, &other) == TINES_FLASH_FOREIGN) {
        CHECK(tines_flash_salvage(&target.flash, &copy->device, target.index, INDEX_SIZE, 0, &store) ==
                  TINES_FLASH_OK,
              "a claim that is garbled beyond knowing can be salvaged");
        garbled_claims++;
    }
    nor_free(&other);

    if (expected.first_seq == 0 || random_below(30) == 0) copy->before_write = cut_migration;
    reopen(&target, copy, &allowed);
    copy->before_write = NULL;
    CHECK(tines_flash_first_seq(&target.flash) >> 32 > expected.first_seq >> 32, "the epoch is new");
    workload_step(&target.store, &allowed);
    CHECK(workload_flush(&target.store, &allowed), "a migrated store works");
    wake(&target, copy, &allowed);
    cuts++;
}

static void cut_here(nor *device, const nor_write *write) { nor_each_cut(device, write, check_cut); }

static void check_cuts(uint32_t steps) {
    flash.before_write = cut_here;
    boot_old(INDEX_SIZE);
    for (uint32_t step = 0; step < steps; step++) {
        workload_step(&old, &expected);
        if (random_below(40) == 0 && workload_flush(&old, &expected)) boot_old(INDEX_SIZE);
    }
    flash.before_write = NULL;
}

/* ---- 1.0 is filled to the last byte, with the records that are largest in format 2 */

static uint64_t full_digest;

static void open_full(nor *copy, tines_store *store) {
    static tines_flash targets[2];
    static tines_record indexes[2][ROOMY];
    bool outer = copy->before_write != NULL;
    CHECK(tines_flash_open(&targets[outer], &copy->device, indexes[outer], ROOMY, 0, store) ==
                  TINES_FLASH_OK &&
              digest_of(store) == full_digest,
          "a full store opens whole");
}

static void check_full_cut(nor *copy) {
    tines_store store;
    open_full(copy, &store);
    second_cuts++;
}

static void cut_full(nor *copy, const nor_write *write) { nor_each_cut(copy, write, check_full_cut); }

static void check_full(uint32_t body_size) {
    static const uint8_t body[TINES_MAX_BODY];
    tines_record record;
    tines_store store;
    boot_old(ROOMY);
    for (uint32_t cursor = 0; old.next(old.context, &cursor, &record) == TINES_OK; cursor = 0)
        old.remove(old.context, &record);
    for (uint32_t n = 0;; n++) {
        memset(&record, 0x77, sizeof record);
        memcpy(record.id.bytes, &n, sizeof n);
        record.state = TINES_INBOX;
        record.body_size = (uint16_t)body_size;
        if (old.insert(old.context, &record, body) == TINES_OK) continue;
        if (body_size == 0) break;
        body_size--;
    }
    CHECK(old.flush(old.context, 0) == TINES_OK, "1.0 flushes");
    full_digest = digest_of(&old);

    nor copy;
    nor_clone(&copy, &flash);
    copy.before_write = cut_full;
    open_full(&copy, &store);
    copy.before_write = NULL;
    for (uint32_t cursor = 0; store.next(store.context, &cursor, &record) == TINES_OK; cursor = 0)
        CHECK(store.remove(store.context, &record) == TINES_OK && store.flush(store.context, 0) == TINES_OK,
              "and can be emptied");
    nor_free(&copy);
}

/* ---- A sector of 1.0's does not answer, on a device that cannot have ECC */

static uint32_t silent_sector;

static bool ignores_sector(nor *copy, uint32_t address, size_t size) {
    return size > 0 && address / copy->device.sector_size == silent_sector;
}

static void check_silent_sectors(void) {
    static mounted target;
    for (silent_sector = 0; silent_sector < flash.device.sector_count; silent_sector++) {
        nor copy;
        nor_clone(&copy, &flash);
        copy.ignores_read = ignores_sector;
        CHECK(mount(&target, &copy) == TINES_FLASH_FAILED && copy.writes == 0, "silence is no cut");
        nor_free(&copy);
    }
}

static void check_salvage_spares_foreign_data(void) {
    static mounted target;
    nor copy;
    nor_clone(&copy, &flash);
    memcpy(copy.bytes, "program", 7);
    memcpy(copy.bytes + nor_size(&copy) - copy.device.sector_size, "settings", 8);
    CHECK(tines_flash_salvage(&target.flash, &copy.device, target.index, INDEX_SIZE, 0, &target.store) ==
                  TINES_FLASH_FOREIGN &&
              copy.writes == 0,
          "what may be a garbled claim does not make the first sector ours");
    nor_free(&copy);
}

int main(int argc, char **argv) {
    CHECK(argc == 6, "usage");
    nor_init(&flash, (uint32_t)atoi(argv[1]), (uint32_t)atoi(argv[2]), (uint32_t)atoi(argv[3]), false);
    flash.ecc = strcmp(argv[4], "ecc") == 0;
    check_salvage_spares_foreign_data();
    check_cuts((uint32_t)atoi(argv[5]));
    if (flash.device.program_size == 1) check_silent_sectors();
    check_full(0);
    check_full(TINES_MAX_BODY);
    CHECK(flash.ecc == (lost_to_old > 0) && flash.ecc == (garbled_claims > 0),
          "ECC is what 1.0 could not bear");
    printf("%u cuts, of which 1.0 could not open %u; %u cuts of the migration\n", cuts, lost_to_old,
           second_cuts);
    nor_free(&flash);
    return 0;
}
