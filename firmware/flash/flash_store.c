/* The store's callbacks. The index in RAM is the truth, and the log is how it survives. */
#include "flash_log.h"

#include <string.h>

#include "../support/checksum.h"

#define FLASH_MAX_BACKOFF 22 /* 2^22 ms is 70 minutes */

/* ---- The index ------------------------------------------------------------------------------- */

tines_record *tines_flash_lookup(const tines_flash *flash, const tines_id *id) {
    for (tines_record *record = flash->index; record < flash->index + flash->count; record++)
        if (record->id.bytes[0] == id->bytes[0] && memcmp(&record->id, id, sizeof *id) == 0) return record;
    return NULL;
}

void tines_flash_apply(tines_flash *flash, tines_record *record, uint8_t state) {
    flash->used -= log_put_size(flash, record);
    if (state == LOG_REMOVED) {
        memmove(record, &flash->index[--flash->count], sizeof *record);
        return;
    }
    record->state = state;
    if (state == TINES_CLOSED) record->body_size = 0;
    flash->used += log_put_size(flash, record);
}

static tines_flash_note *flash_find_note(tines_flash *flash, uint8_t key) {
    for (uint32_t i = 0; i < flash->note_count; i++)
        if (flash->notes[i].key == key) return &flash->notes[i];
    return NULL;
}

bool tines_flash_index_note(tines_flash *flash, tines_flash_note note) {
    tines_flash_note *old = flash_find_note(flash, note.key);
    if (old) {
        flash->used -= log_entry_size(flash, old->size);
        *old = flash->notes[--flash->note_count];
    }
    if (note.size == 0) return true;
    if (flash->note_count == TINES_FLASH_NOTES) return false;
    flash->notes[flash->note_count++] = note;
    flash->used += log_entry_size(flash, note.size);
    return true;
}

/* ---- Room ------------------------------------------------------------------------------------ */

/* What a generation holds besides its last commit and seal. */
static uint32_t flash_log_limit(const tines_flash *flash) {
    uint32_t size = log_max_sectors(flash) * log_sector_room(flash);
    uint32_t closing = log_entry_size(flash, LOG_CLOCK_SIZE) + log_entry_size(flash, 0);
    return size > closing ? size - closing : 0;
}

static bool flash_can_append(const tines_flash *flash, uint32_t size) {
    return !flash->must_rewrite && flash->log.end + size <= flash_log_limit(flash);
}

/* A quarter stays free, so that a rewrite copies at most three bytes for each that it makes room for. */
static uint32_t flash_capacity(const tines_flash *flash) { return flash_log_limit(flash) / 4 * 3; }

uint32_t tines_flash_room(const tines_flash *flash) {
    uint32_t capacity = flash_capacity(flash);
    return capacity > flash->used ? capacity - flash->used : 0;
}

static bool flash_has_room(const tines_flash *flash, const tines_record *record) {
    uint32_t stub_size = log_entry_size(flash, LOG_RECORD_SIZE);
    uint32_t headroom = log_padded(flash, tines_headroom_bytes(record, stub_size, flash_capacity(flash)));
    return record->headroom < flash->index_size - flash->count &&
           log_put_size(flash, record) + headroom <= tines_flash_room(flash);
}

/* ---- Committing ------------------------------------------------------------------------------ */

static bool flash_commit(tines_flash *flash, tines_flash_log *log) {
    log_writer writer;
    uint8_t clock[LOG_CLOCK_SIZE];
    le_put(clock, flash->clock_ms, sizeof clock);
    tines_log_begin(&writer, flash, log, LOG_COMMIT, 0, sizeof clock);
    tines_log_write(&writer, clock, sizeof clock);
    flash->must_rewrite = true;
    if (!tines_log_finish(&writer)) return false;
    if (flash->device.sync && !flash->device.sync(flash->device.context)) return false;

    flash->changed = false;
    tines_log_begin(&writer, flash, log, LOG_SEAL, 0, 0);
    flash->must_rewrite = !tines_log_finish(&writer);
    return true;
}

static bool flash_copy(tines_flash *flash, tines_flash_log *log, const tines_record *record) {
    log_writer writer;
    tines_log_begin(&writer, flash, log, LOG_PUT, record->state,
                    LOG_RECORD_SIZE + (uint32_t)record->body_size);
    tines_log_write_record(&writer, record);
    if (record->body_size > 0) {
        log_reader reader;
        uint8_t chunk[LOG_CHUNK];
        tines_log_open(&reader, flash, record->place);
        tines_log_skip(&reader, LOG_RECORD_SIZE);
        for (uint32_t left = record->body_size, step; left > 0; left -= step) {
            step = left < LOG_CHUNK ? left : LOG_CHUNK;
            tines_log_read(&reader, chunk, step);
            tines_log_write(&writer, chunk, step);
        }
        if (tines_log_close(&reader) != TINES_FLASH_OK) return false;
    }
    return tines_log_finish(&writer);
}

static bool flash_read_note(const tines_flash *flash, const tines_flash_note *note, uint8_t *out,
                            size_t room) {
    log_reader reader;
    tines_log_open(&reader, flash, note->place);
    if (room > 0) tines_log_read(&reader, out, room < note->size ? (uint32_t)room : note->size);
    return tines_log_close(&reader) == TINES_FLASH_OK;
}

static bool flash_write_note(tines_flash *flash, tines_flash_log *log, const tines_flash_note *note,
                             const uint8_t *value) {
    log_writer writer;
    tines_log_begin(&writer, flash, log, LOG_NOTE, note->key, note->size);
    tines_log_write(&writer, value, note->size);
    return tines_log_finish(&writer);
}

/* Compaction: write what is live as a new generation, in the sectors after the present one. */
static bool flash_write_generation(tines_flash *flash) {
    uint32_t first = (flash->log.first + flash->log.sectors) % flash->device.sector_count;
    tines_flash_log next = {++flash->last_generation, first, 0, 0};
    for (uint32_t i = 0; i < flash->count; i++)
        if (!flash_copy(flash, &next, &flash->index[i])) return false;
    uint32_t note_place = next.end;
    for (const tines_flash_note *note = flash->notes; note < flash->notes + flash->note_count; note++) {
        uint8_t value[TINES_MAX_NOTE];
        if (!flash_read_note(flash, note, value, sizeof value) ||
            !flash_write_note(flash, &next, note, value))
            return false;
    }
    if (!flash_commit(flash, &next)) return false;

    for (uint32_t i = 0; i < flash->note_count; note_place += log_entry_size(flash, flash->notes[i++].size))
        flash->notes[i].place = note_place;
    flash->log = next;
    for (uint32_t i = 0, place = 0; i < flash->count; place += log_put_size(flash, &flash->index[i++]))
        flash->index[i].place = place;
    return true;
}

/* The node retries a failed flush at every poll, and each try erases a sector, so tries back off. */
static bool flash_rewrite(tines_flash *flash) {
    flash->must_rewrite = true;
    if (flash->last_generation == UINT32_MAX || flash->clock_ms < flash->retry_at) return false;
    if (flash_write_generation(flash)) {
        flash->failures = 0;
        return true;
    }
    if (flash->failures < FLASH_MAX_BACKOFF) flash->failures++;
    if (flash->failures > 1) flash->retry_at = flash->clock_ms + (1u << flash->failures);
    return false;
}

static void flash_advance_clock(tines_flash *flash, uint64_t now) {
    if (now <= flash->clock_ms) return;
    flash->clock_ms = now;
    flash->changed = true;
}

/* ---- The callbacks --------------------------------------------------------------------------- */

static tines_status flash_next(void *context, uint32_t *cursor, tines_record *record) {
    const tines_flash *flash = context;
    if (*cursor >= flash->count) return TINES_NOT_FOUND;
    *record = flash->index[(*cursor)++];
    return TINES_OK;
}

static tines_status flash_find(void *context, const tines_id *id, tines_record *record) {
    const tines_record *found = tines_flash_lookup(context, id);
    if (!found) return TINES_NOT_FOUND;
    *record = *found;
    return TINES_OK;
}

/* Checks the whole entry each time: a body that had decayed would spread as a new observation. */
static tines_status flash_read(void *context, const tines_record *record, size_t offset, uint8_t *out,
                               size_t size) {
    log_reader reader;
    if (size == 0) return TINES_OK;
    tines_log_open(&reader, context, record->place);
    tines_log_skip(&reader, LOG_RECORD_SIZE + (uint32_t)offset);
    tines_log_read(&reader, out, (uint32_t)size);
    return tines_log_close(&reader) == TINES_FLASH_OK ? TINES_OK : TINES_STORE_FAILED;
}

static tines_status flash_insert(void *context, const tines_record *record, const uint8_t *body) {
    tines_flash *flash = context;
    uint32_t size = log_put_size(flash, record);
    if (flash->epoch == 0) return TINES_STORE_FAILED;
    if (!flash_has_room(flash, record)) return TINES_STORE_FULL;
    flash_advance_clock(flash, record->stored_at);
    if (!flash_can_append(flash, size) && (!flash_rewrite(flash) || !flash_can_append(flash, size)))
        return TINES_STORE_FAILED;

    log_writer writer;
    uint32_t place = flash->log.end;
    tines_log_begin(&writer, flash, &flash->log, LOG_PUT, record->state,
                    LOG_RECORD_SIZE + (uint32_t)record->body_size);
    tines_log_write_record(&writer, record);
    tines_log_write(&writer, body, record->body_size);
    flash->must_rewrite = !tines_log_finish(&writer);
    if (flash->must_rewrite) return TINES_STORE_FAILED;

    flash->index[flash->count] = *record;
    flash->index[flash->count++].place = place;
    flash->used += size;
    flash->changed = true;
    return TINES_OK;
}

/* Cannot fail: a change that the log does not take is saved by the next rewrite. */
static tines_status flash_change(tines_flash *flash, const tines_id *id, uint8_t state) {
    tines_record *record = tines_flash_lookup(flash, id);
    if (!record) return TINES_NOT_FOUND;
    if (flash_can_append(flash, log_entry_size(flash, TINES_ID_SIZE))) {
        log_writer writer;
        tines_log_begin(&writer, flash, &flash->log, LOG_CHANGE, state, TINES_ID_SIZE);
        tines_log_write(&writer, id->bytes, TINES_ID_SIZE);
        flash->must_rewrite = !tines_log_finish(&writer);
    } else {
        flash->must_rewrite = true;
    }
    tines_flash_apply(flash, record, state);
    flash->changed = true;
    return TINES_OK;
}

static tines_status flash_set_state(void *context, const tines_record *record, tines_state state) {
    return flash_change(context, &record->id, (uint8_t)state);
}

static tines_status flash_remove(void *context, const tines_record *record) {
    return flash_change(context, &record->id, LOG_REMOVED);
}

static tines_status flash_flush(void *context, uint64_t now) {
    tines_flash *flash = context;
    if (flash->epoch == 0) return TINES_STORE_FAILED;
    flash_advance_clock(flash, now);
    if (!flash->changed) return TINES_OK;
    bool saved = flash_can_append(flash, 0) ? flash_commit(flash, &flash->log) : flash_rewrite(flash);
    return saved ? TINES_OK : TINES_STORE_FAILED;
}

static tines_status flash_get_note(void *context, uint8_t key, uint8_t *out, size_t *size) {
    const tines_flash_note *note = flash_find_note(context, key);
    if (!note) return TINES_NOT_FOUND;
    if (!flash_read_note(context, note, out, *size)) return TINES_STORE_FAILED;
    *size = note->size;
    return TINES_OK;
}

static tines_status flash_set_note(void *context, uint8_t key, const uint8_t *value, size_t size) {
    tines_flash *flash = context;
    if (size > TINES_MAX_NOTE) return TINES_INVALID;
    if (flash->epoch == 0) return TINES_STORE_FAILED;
    const tines_flash_note *old = flash_find_note(flash, key);
    uint32_t needed = log_entry_size(flash, (uint32_t)size);
    if (!old && size == 0) return TINES_OK;
    if (needed > tines_flash_room(flash) + (old ? log_entry_size(flash, old->size) : 0) ||
        (!old && flash->note_count == TINES_FLASH_NOTES))
        return TINES_STORE_FULL;
    if (!flash_can_append(flash, needed) && (!flash_rewrite(flash) || !flash_can_append(flash, needed)))
        return TINES_STORE_FAILED;

    tines_flash_note note = {flash->log.end, key, (uint8_t)size};
    flash->must_rewrite = !flash_write_note(flash, &flash->log, &note, value);
    if (flash->must_rewrite) return TINES_STORE_FAILED;
    tines_flash_index_note(flash, note);
    flash->changed = true;
    return TINES_OK;
}

static tines_status flash_next_note(void *context, uint32_t from, uint8_t *key) {
    for (; from <= UINT8_MAX; from++)
        if (flash_find_note(context, *key = (uint8_t)from)) return TINES_OK;
    return TINES_NOT_FOUND;
}

/* ---- Opening --------------------------------------------------------------------------------- */

static bool flash_device_valid(const tines_flash_device *device) {
    uint32_t unit = device->program_size;
    return device->read && device->program && device->erase && unit >= 1 && unit <= TINES_FLASH_PAGE &&
           (unit & (unit - 1)) == 0 && device->sector_size >= 2 * TINES_FLASH_PAGE &&
           device->sector_size % TINES_FLASH_PAGE == 0 && device->sector_count >= 2 &&
           device->sector_count <= UINT16_MAX && device->sector_size <= INT32_MAX / device->sector_count;
}

static tines_flash_status flash_open(tines_flash *flash, const tines_flash_device *device,
                                     tines_record *index, uint32_t index_size, uint32_t random,
                                     tines_store *store, bool salvage) {
    if (!flash || !device || !index || !store || index_size == 0) return TINES_FLASH_INVALID;
    if (!flash_device_valid(device)) return TINES_FLASH_INVALID;
    memset(flash, 0, sizeof *flash);
    flash->device = *device;
    flash->index = index;
    flash->index_size = index_size;
    /* The first generation has to fit in one sector for claiming to work. */
    if (log_sector_room(flash) <= log_entry_size(flash, LOG_CLOCK_SIZE) + log_entry_size(flash, 0))
        return TINES_FLASH_INVALID;

    /* A cut can leave a word that reads as erased and is not, so an old log is never appended to. */
    tines_flash_status status = tines_flash_recover(flash, random, salvage);
    if (status == TINES_FLASH_OK && !flash_rewrite(flash)) status = TINES_FLASH_FAILED;
    if (status != TINES_FLASH_OK) {
        flash->count = 0;
        return status;
    }
    flash->epoch = flash->log.generation;
    *store = (tines_store){.context = flash,
                           .durable = true,
                           .clock_ms = flash->clock_ms,
                           .next = flash_next,
                           .find = flash_find,
                           .read = flash_read,
                           .insert = flash_insert,
                           .set_state = flash_set_state,
                           .remove = flash_remove,
                           .flush = flash_flush,
                           .get_note = flash_get_note,
                           .set_note = flash_set_note,
                           .next_note = flash_next_note};
    return TINES_FLASH_OK;
}

tines_flash_status tines_flash_open(tines_flash *flash, const tines_flash_device *device, tines_record *index,
                                    uint32_t index_size, uint32_t random, tines_store *store) {
    return flash_open(flash, device, index, index_size, random, store, false);
}

tines_flash_status tines_flash_salvage(tines_flash *flash, const tines_flash_device *device,
                                       tines_record *index, uint32_t index_size, uint32_t random,
                                       tines_store *store) {
    return flash_open(flash, device, index, index_size, random, store, true);
}

const char *tines_flash_status_text(tines_flash_status status) {
    switch (status) {
    case TINES_FLASH_OK: return "the store is open";
    case TINES_FLASH_INVALID:
        return "the store needs an index and at least 2 sectors, each a multiple of 256 bytes from 512 "
               "(1,024 if the program size is 256), and a program size that is a power of two up to 256";
    case TINES_FLASH_FAILED:
        return "the flash failed to read, program or erase; check its driver and its supply";
    case TINES_FLASH_FOREIGN:
        return "the flash holds something other than a tines store; check its address, or erase it yourself";
    case TINES_FLASH_OTHER_VERSION:
        return "the store was written by another version of tines; open it with that one";
    case TINES_FLASH_OTHER_GEOMETRY:
        return "the store was written with another address, sector size, sector count or program size; use "
               "those";
    case TINES_FLASH_INDEX_FULL: return "the store holds more records than were allowed for; allow more";
    case TINES_FLASH_DAMAGED: return "the store is damaged; salvage it to keep what is intact";
    }
    return "unknown status";
}
