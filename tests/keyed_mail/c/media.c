#include "media.h"

#include <string.h>

#include "text.h"
#include "tines_flash.h"

#define MOST_BYTES (256 * 1024)
#define RECORDS 64

medium the_medium;

typedef struct image {
    uint8_t bytes[MOST_BYTES];
    uint32_t used, epoch;
    uint64_t clock_ms;
} image;

static image durable, backup;
static uint8_t memory[MOST_BYTES];
static tines_ram_store ram;
static tines_store inner;

static bool counts_down(uint32_t *count) { return *count > 0 && --*count == 0; }

static bool may_write(void) {
    the_medium.writes++;
    if (counts_down(&the_medium.cut_in)) longjmp(the_medium.power_cut, 1);
    return !counts_down(&the_medium.fail_in);
}

static void save(void) { memcpy(durable.bytes, memory, durable.used = ram.used); }

static void undo(void) { memcpy(memory, durable.bytes, ram.used = durable.used); }

static tines_status changed(tines_status status) {
    if (the_medium.kind == EAGER) save();
    return status;
}

static tines_status insert(void *context, const tines_record *record, const uint8_t *body) {
    tines_record other;
    uint32_t count = 0;
    for (uint32_t cursor = 0; inner.next(context, &cursor, &other) == TINES_OK; count++)
        if (memcmp(&other.id, &record->id, sizeof other.id) == 0) give_up("an id is inserted twice");
    if (count + record->headroom >= RECORDS) return TINES_STORE_FULL;
    return may_write() ? changed(inner.insert(context, record, body)) : TINES_STORE_FAILED;
}

static void check_place(void *context, const tines_record *record) {
    tines_record found;
    if (inner.find(context, &record->id, &found) != TINES_OK || found.place != record->place)
        give_up("a record's place is from before a change");
}

static tines_status read_body(void *context, const tines_record *record, size_t offset, uint8_t *out,
                              size_t size) {
    check_place(context, record);
    return inner.read(context, record, offset, out, size);
}

static tines_status set_state(void *context, const tines_record *record, tines_state state) {
    check_place(context, record);
    return may_write() ? changed(inner.set_state(context, record, state)) : TINES_STORE_FAILED;
}

static tines_status remove_record(void *context, const tines_record *record) {
    check_place(context, record);
    return may_write() ? changed(inner.remove(context, record)) : TINES_STORE_FAILED;
}

static tines_status set_note(void *context, uint8_t key, const uint8_t *value, size_t size) {
    return may_write() ? changed(inner.set_note(context, key, value, size)) : TINES_STORE_FAILED;
}

static tines_status flush(void *context, uint64_t now) {
    (void)context;
    if (!may_write()) {
        undo();
        return TINES_STORE_FAILED;
    }
    durable.clock_ms = now;
    save();
    return TINES_OK;
}

static bool chip_read(void *context, uint32_t address, uint8_t *out, size_t size) {
    (void)context;
    memcpy(out, durable.bytes + address, size);
    return true;
}

/* A cut leaves the first half done. */
static bool chip_program(void *context, uint32_t address, const uint8_t *data, size_t size) {
    (void)context;
    for (size_t i = 0; i < size; i++) {
        if (i == size / 2 && !may_write()) return false;
        durable.bytes[address + i] &= data[i];
    }
    return true;
}

static bool chip_erase(void *context, uint32_t sector) {
    (void)context;
    uint8_t *start = durable.bytes + sector * the_medium.sector_size;
    the_medium.erases++;
    memset(start, 0xFF, the_medium.sector_size / 2);
    if (!may_write()) return false;
    memset(start, 0xFF, the_medium.sector_size);
    return true;
}

void format_medium(void) {
    if (the_medium.size > MOST_BYTES) give_up("the store is too large");
    memset(durable.bytes, 0xFF, the_medium.size);
    durable.used = durable.epoch = 0;
    durable.clock_ms = 0;
    the_medium.writes = the_medium.erases = the_medium.cut_in = the_medium.fail_in = 0;
}

static uint64_t open_flash(uint32_t random, tines_store *store) {
    static tines_flash flash;
    static tines_record index[RECORDS];
    tines_flash_device chip = {.sector_size = the_medium.sector_size,
                               .sector_count = the_medium.size / the_medium.sector_size,
                               .program_size = the_medium.program_size,
                               .read = chip_read,
                               .program = chip_program,
                               .erase = chip_erase};
    tines_flash_status status = tines_flash_open(&flash, &chip, index, RECORDS, random, store);
    if (status == TINES_FLASH_FAILED) status = tines_flash_open(&flash, &chip, index, RECORDS, random, store);
    if (status != TINES_FLASH_OK) give_up(tines_flash_status_text(status));
    return tines_flash_first_seq(&flash);
}

uint64_t open_medium(uint32_t random, tines_store *store) {
    if (the_medium.kind == FLASH) return open_flash(random, store);
    tines_ram_store_init(&ram, memory, the_medium.size, &inner);
    undo();
    *store = inner;
    store->durable = true;
    store->clock_ms = durable.clock_ms;
    store->read = read_body;
    store->insert = insert;
    store->set_state = set_state;
    store->remove = remove_record;
    store->set_note = set_note;
    store->flush = flush;
    durable.epoch = durable.epoch > 0 ? durable.epoch + 1 : random / 2 + 1;
    return (uint64_t)durable.epoch << 32;
}

void leap_epoch(void) { durable.epoch += 65536; }

void back_up_medium(void) { backup = durable; }

void restore_medium(void) { durable = backup; }
