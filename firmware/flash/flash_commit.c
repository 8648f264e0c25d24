/* How changes become durable. A flush appends a commit and a seal. When the log has grown long, or a write
 * has failed, what is live is rewritten as a new generation, in the sectors after the present one.
 *
 * A rewrite commits whatever has changed. So it is done early, before the first change after a flush, and
 * the changes up to the next flush then stand or fall together. */
#include "flash_private.h"

#define FLASH_MAX_BACKOFF 22 /* 2^22 ms is 70 minutes */
#define FLASH_ATOMIC 2048    /* the room that is made for the changes between two flushes */
#define FLASH_LONG_LOG 8192  /* every opening reads the log, so past this it is cut short if that is cheap */
#define FLASH_CHEAP 16       /* as it is when the log is so many times what is live */

/* ---- Room ------------------------------------------------------------------------------------ */

static uint32_t flash_less(uint32_t size, uint32_t part) { return size > part ? size - part : 0; }

/* What a generation holds besides its last commit and seal. */
static uint32_t flash_log_limit(const tines_flash *flash) {
    uint32_t size = log_max_sectors(flash) * tines_log_sector_room(flash, TINES_FLASH_VERSION);
    return flash_less(size, LOG_MAX_NUMBER_ENTRY + log_padded(flash, LOG_ENTRY_OVERHEAD));
}

/* What is left of that for records and notes, if one of them comes after a rewrite. The rewrite has a seq,
 * a commit and a seal; then come a mark, and perhaps a seq and a pad. */
static uint32_t flash_usable(const tines_flash *flash) {
    uint32_t others = 3 * (LOG_MAX_NUMBER_ENTRY + flash->device.program_size) + LOG_ENTRY_OVERHEAD;
    return flash_less(flash_log_limit(flash), others + log_padded(flash, LOG_ENTRY_OVERHEAD));
}

/* A quarter stays free, so that a rewrite copies only a few bytes for each that it makes room for. */
uint32_t tines_flash_capacity(const tines_flash *flash) {
    uint32_t usable = flash_usable(flash);
    return log_least(flash_log_limit(flash) / 4 * 3,
                     usable - log_least(entry_note_size(TINES_MAX_NOTE), usable / 4));
}

uint32_t tines_flash_reserve(const tines_flash *flash) {
    return flash_usable(flash) - tines_flash_capacity(flash);
}

uint32_t tines_flash_room(const tines_flash *flash) {
    return flash_less(tines_flash_capacity(flash), flash->used);
}

static bool flash_rewrite_is_due(const tines_flash *flash) {
    uint32_t end = flash->log.end,
             begun = flash->log.sectors * tines_log_sector_room(flash, flash->log.version);
    bool is_long =
        flash->log.sectors * flash->device.sector_size >= FLASH_LONG_LOG && end / FLASH_CHEAP >= flash->used;
    return end + log_least(FLASH_ATOMIC, tines_flash_reserve(flash) / 2) > flash_log_limit(flash) ||
           (is_long && begun - end < TINES_FLASH_PAGE);
}

static bool flash_begin_append(tines_flash *flash, uint32_t size) {
    tines_flash_log *log = &flash->log;
    if (log->phase == LOG_SEALED && !flash->resumable) log->phase = LOG_OPEN;
    uint32_t mark = log->phase == LOG_SEALED ? flash->device.program_size : 0;
    if (flash->must_rewrite || log->end + mark + size > flash_log_limit(flash)) return false;
    flash->must_rewrite = mark > 0 && !tines_log_set_start_mark(flash, log);
    return !flash->must_rewrite;
}

bool tines_flash_ready(tines_flash *flash, uint32_t size) {
    return !(flash->log.phase == LOG_SEALED && flash_rewrite_is_due(flash)) &&
           flash_begin_append(flash, size);
}

bool tines_flash_make_ready(tines_flash *flash, uint32_t size) {
    return tines_flash_ready(flash, size) || (tines_flash_rewrite(flash) && flash_begin_append(flash, size));
}

/* ---- Committing ------------------------------------------------------------------------------ */

static bool flash_write_commit(tines_flash *flash, tines_flash_log *log) {
    flash->must_rewrite = true;
    return tines_entry_write_number(flash, log, LOG_COMMIT, flash->clock_ms) && chip_sync(&flash->device);
}

/* The changes are safe without a seal, but the next opening can go on from here only if it finds one. */
static void flash_seal(tines_flash *flash) {
    flash->changed = false;
    flash->must_rewrite = !tines_entry_write_number(flash, &flash->log, LOG_SEAL, 0) ||
                          (flash->resumable && !chip_sync(&flash->device));
    flash->log.phase = LOG_SEALED;
}

bool tines_flash_commit(tines_flash *flash) {
    if (!flash_write_commit(flash, &flash->log)) return false;
    flash_seal(flash);
    return true;
}

/* ---- Rewriting ------------------------------------------------------------------------------- */

/* Finish an entry with the body or value of the one at `place`, unless that has decayed. */
static bool flash_copy_tail(entry_writer *writer, uint32_t place, uint32_t size) {
    if (size > 0) {
        entry_reader reader;
        uint8_t chunk[LOG_CHUNK];
        tines_entry_open_tail(&reader, writer->flash, place, size);
        for (uint32_t left = size, step; left > 0; left -= step) {
            step = log_least(left, LOG_CHUNK);
            tines_entry_read(&reader, chunk, step);
            tines_entry_write(writer, chunk, step);
        }
        if (tines_entry_close(&reader) != TINES_FLASH_OK) return false;
    }
    return tines_entry_finish(writer);
}

static bool flash_copy_all(tines_flash *flash, tines_flash_log *next) {
    entry_writer writer;
    for (const tines_record *record = flash->index; record < flash->index + flash->count; record++) {
        tines_entry_begin_put(&writer, flash, next, record);
        if (!flash_copy_tail(&writer, record->place, record->body_size)) return false;
    }
    for (const tines_flash_note *note = flash->notes; note < flash->notes + flash->note_count; note++) {
        tines_entry_begin_note(&writer, flash, next, note);
        if (!flash_copy_tail(&writer, note->place, note->size)) return false;
    }
    return true;
}

static void flash_move_places(tines_flash *flash, uint32_t place) {
    for (uint32_t i = 0; i < flash->count; place += tines_entry_put_size(&flash->index[i++]))
        flash->index[i].place = place;
    for (uint32_t i = 0; i < flash->note_count; place += entry_note_size(flash->notes[i++].size))
        flash->notes[i].place = place;
}

static bool flash_write_generation(tines_flash *flash) {
    uint32_t first = (flash->log.first + flash->log.sectors) % flash->device.sector_count;
    tines_flash_log next;
    tines_log_start(&next, &(log_header){++flash->last_generation, first, 0, TINES_FLASH_VERSION});
    if (flash->resumable && !tines_entry_write_number(flash, &next, LOG_SEQ, flash->next_seq)) return false;
    uint32_t first_place = next.end;
    if (!flash_copy_all(flash, &next) || !flash_write_commit(flash, &next)) return false;

    tines_log_set_end_mark(flash, &flash->log);
    flash->log = next;
    flash_move_places(flash, first_place);
    flash_seal(flash);
    return true;
}

/* The node retries a failed flush at every poll, and each try erases a sector, so tries back off. */
bool tines_flash_rewrite(tines_flash *flash) {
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
