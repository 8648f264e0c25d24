/* Checks of the flash store on its own: flash_checks CHECK SECTOR_SIZE SECTORS PROGRAM_SIZE nor|cached STEPS
 */
#include <string.h>

#include "store_contract.h"
#include "workload.h"

static nor flash;
static mounted live;
static model expected;
static uint32_t steps, cuts, second_cuts;

static void copy_model(model *copy, const model *original) {
    memcpy(copy->digests, original->digests, (original->changes + 1) * sizeof(uint64_t));
    memcpy(&copy->changes, &original->changes, sizeof *copy - offsetof(model, changes));
}

static void reopen(mounted *target, nor *device, model *allowed) {
    tines_flash_status status = mount(target, device);
    CHECK(status == TINES_FLASH_OK, tines_flash_status_text(status));
    workload_resume(target, allowed);
}

/* ---- cut: the power fails at every write, and for some of them again at every write of recovery */

static void check_second_cut(nor *copy) {
    static mounted target;
    static model allowed;
    copy_model(&allowed, &expected);
    reopen(&target, copy, &allowed);
    second_cuts++;
}

static void cut_recovery(nor *copy, const nor_write *write) { nor_each_cut(copy, write, check_second_cut); }

static void check_cut(nor *copy) {
    static mounted target;
    static model allowed;
    copy_model(&allowed, &expected);
    bool first_boot = expected.first_seq == 0;
    if (first_boot || random_below(100) == 0) copy->before_write = cut_recovery;
    reopen(&target, copy, &allowed);
    copy->before_write = NULL;
    cuts++;

    if (!first_boot && random_below(4) != 0) return;
    for (int i = 0; i < 4; i++) workload_step(&target.store, &allowed);
    CHECK(workload_flush(&target.store, &allowed), "a recovered store works");
    reopen(&target, copy, &allowed);
}

static void cut_here(nor *device, const nor_write *write) { nor_each_cut(device, write, check_cut); }

/* The run itself goes on through power cuts and failed writes, so that their traces pile up. */
static void check_cuts(void) {
    flash.before_write = cut_here;
    reopen(&live, &flash, &expected);
    for (uint32_t step = 0; step < steps; step++) {
        if (flash.fail_in == 0 && random_below(25) == 0) {
            flash.fail_in = 1 + random_below(8);
            flash.fail_is_cut = random_below(3) == 0;
        }
        workload_step(&live.store, &expected);
        if (flash.off) {
            flash.off = false;
            reopen(&live, &flash, &expected);
        }
        CHECK(digest_of(&live.store) == expected.digests[expected.changes], "reads see every change");
    }
    printf("%u writes, %u cuts, %u second cuts\n", flash.writes, cuts, second_cuts);
}

/* ---- decay: one bit changes, in each byte in turn */

static void check_decay(void) {
    static mounted target;
    uint32_t refused = 0;
    reopen(&live, &flash, &expected);
    for (uint32_t step = 0; step < steps; step++) workload_step(&live.store, &expected);
    CHECK(workload_flush(&live.store, &expected) && live.flash.count > 1, "there is something to lose");

    for (uint32_t at = 0; at < nor_size(&flash); at++) {
        nor copy;
        nor_clone(&copy, &flash);
        copy.bytes[at] ^= (uint8_t)(1 << random_below(8));
        tines_flash_status status = mount(&target, &copy);
        if (status == TINES_FLASH_OK) {
            CHECK(digest_of(&target.store) == expected.digests[0], "decay never passes unnoticed");
        } else {
            refused++;
            CHECK(status == TINES_FLASH_DAMAGED && copy.writes == 0, "a damaged store is refused untouched");
            static tines_record roomy[4 * INDEX_SIZE];
            status =
                tines_flash_salvage(&target.flash, &copy.device, roomy, 4 * INDEX_SIZE, 0, &target.store);
            CHECK(status == TINES_FLASH_OK, "a damaged store can be salvaged");
            CHECK(target.flash.count + 1 >= live.flash.count, "one bad bit costs at most one record");
            digest_of(&target.store);
        }
        CHECK(target.flash.epoch > live.flash.epoch, "no seq repeats");
        nor_free(&copy);
    }

    /* While the store is open, a bad body is neither served nor copied under a new checksum. */
    uint32_t unreadable = 0;
    for (uint32_t at = 0; at < nor_size(&flash); at += 7) {
        tines_record record;
        uint8_t good[TINES_MAX_BODY], body[TINES_MAX_BODY];
        nor copy;
        nor_clone(&copy, &flash);
        target = live;
        target.flash.index = target.index;
        target.flash.device = copy.device;
        target.store.context = &target.flash;
        copy.bytes[at] ^= 0x10;
        target.flash.changed = target.flash.must_rewrite = true;
        target.store.flush(target.store.context, 0);
        for (uint32_t i = 0, cursor = 0; target.store.next(&target.flash, &cursor, &record) == TINES_OK;
             i++) {
            live.store.read(&live.flash, &live.index[i], 0, good, record.body_size);
            if (target.store.read(&target.flash, &record, 0, body, record.body_size) != TINES_OK)
                unreadable++;
            else
                CHECK(memcmp(body, good, record.body_size) == 0, "a decayed body is never served");
        }
        nor_free(&copy);
    }
    CHECK(refused > 0 && unreadable > 0, "some bits matter");
    printf("%u bytes, %u refused\n", nor_size(&flash), refused);
}

/* ---- wear */

static void check_wear(void) {
    uint32_t least = UINT32_MAX, most = 0;
    for (uint32_t step = 0; step < steps; step++) {
        if (step == 0 || random_below(200) == 0) reopen(&live, &flash, &expected);
        workload_step(&live.store, &expected);
    }
    for (uint32_t sector = 0; sector < flash.device.sector_count; sector++) {
        if (flash.erases[sector] < least) least = flash.erases[sector];
        if (flash.erases[sector] > most) most = flash.erases[sector];
    }
    CHECK(least > 10 && most - least <= 1, "every sector is erased in turn");

    uint32_t writes = flash.writes;
    for (uint64_t day = expected.now + 86400000; expected.now < day; expected.now += 100) {
        flash.fail_in = 1;
        flash.fail_is_cut = live.flash.must_rewrite = true;
        workload_flush(&live.store, &expected);
        flash.off = false;
    }
    flash.fail_in = 0;
    CHECK(flash.writes - writes < 50, "a day of failing flushes does not wear the flash out");
    expected.now += 1 << 22;
    CHECK(workload_flush(&live.store, &expected), "the store comes back with the device");
    printf("%u to %u erases a sector\n", least, most);
}

static void check_contract(void) {
    static tines_record index[256];
    CHECK(tines_flash_open(&live.flash, &flash.device, index, 256, 0, &live.store) == TINES_FLASH_OK,
          "it opens");
    const char *broken = tines_store_contract(&live.store);
    CHECK(broken == NULL, broken);
}

int main(int argc, char **argv) {
    CHECK(argc == 7, "usage");
    nor_init(&flash, (uint32_t)atoi(argv[2]), (uint32_t)atoi(argv[3]), (uint32_t)atoi(argv[4]),
             strcmp(argv[5], "cached") == 0);
    steps = (uint32_t)atoi(argv[6]);
    random_state = steps;
    if (strcmp(argv[1], "cut") == 0)
        check_cuts();
    else if (strcmp(argv[1], "decay") == 0)
        check_decay();
    else if (strcmp(argv[1], "wear") == 0)
        check_wear();
    else
        check_contract();
    nor_free(&flash);
    return 0;
}
