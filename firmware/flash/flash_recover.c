/* What the flash holds after a power cut at any moment, and what is not ours to touch. */
#include "flash_log.h"

#include "../support/checksum.h"

/* The newest generation before `below`, in flash->log; generation 0 if there is none. */
static tines_flash_status find_generation(tines_flash *flash, uint64_t below, bool *any_header) {
    flash->log = (tines_flash_log){0, 0, 0, 0};
    for (uint32_t sector = 0; sector < flash->device.sector_count; sector++) {
        tines_flash_log log;
        tines_flash_status status = tines_log_read_header(flash, sector, &log);
        if (status == TINES_FLASH_FOREIGN) continue;
        if (status != TINES_FLASH_OK) return status;

        *any_header = true;
        if (log.generation > flash->last_generation) flash->last_generation = log.generation;
        bool newer = log.generation > flash->log.generation && log.generation < below;
        bool longer = log.generation == flash->log.generation && log.sectors > flash->log.sectors;
        if (newer || longer) flash->log = log;
    }
    return TINES_FLASH_OK;
}

/* Where the last commit that counts ends, or 0. A bad entry is a write that was cut short, unless a
 * seal follows: a seal is written only once everything before it is durable. */
static tines_flash_status find_commit(const tines_flash *flash, bool salvage, uint32_t *committed) {
    bool broken = false;
    *committed = 0;
    for (uint32_t at = 0; at < flash->log.end;) {
        log_reader entry;
        tines_log_open(&entry, flash, at);
        tines_flash_status status = tines_log_close(&entry);
        if (status == TINES_FLASH_FAILED) return status;
        if (status == TINES_FLASH_DAMAGED) {
            broken = true;
            at += flash->device.program_size;
            if (!tines_log_seek_entry(flash, &at)) return TINES_FLASH_FAILED;
            continue;
        }
        at += log_entry_size(flash, entry.size);
        if (entry.kind == LOG_COMMIT && !broken) *committed = at;
        if (entry.kind == LOG_SEAL && broken) {
            if (!salvage) return TINES_FLASH_DAMAGED;
            *committed = at;
            broken = false;
        }
    }
    return TINES_FLASH_OK;
}

static void keep_later_clock(tines_flash *flash, uint64_t clock_ms) {
    if (clock_ms > flash->clock_ms) flash->clock_ms = clock_ms;
}

static tines_flash_status replay_entry(tines_flash *flash, uint32_t *at) {
    log_reader entry;
    tines_record record = {.place = *at};
    uint8_t clock[LOG_CLOCK_SIZE];
    tines_log_open(&entry, flash, *at);
    if (entry.kind == LOG_PUT) tines_log_read_record(&entry, &record);
    if (entry.kind == LOG_CHANGE) tines_log_read(&entry, record.id.bytes, TINES_ID_SIZE);
    if (entry.kind == LOG_COMMIT) tines_log_read(&entry, clock, sizeof clock);
    tines_flash_status status = tines_log_close(&entry);
    if (status != TINES_FLASH_OK) return status;
    *at += log_entry_size(flash, entry.size);

    if (entry.kind == LOG_COMMIT) keep_later_clock(flash, le_get(clock, sizeof clock));
    if (entry.kind == LOG_NOTE &&
        !tines_flash_index_note(flash, (tines_flash_note){record.place, entry.state, (uint8_t)entry.size}))
        return TINES_FLASH_INDEX_FULL;
    if (entry.kind != LOG_PUT && entry.kind != LOG_CHANGE) return TINES_FLASH_OK;

    /* A salvage can meet a change without its put, or a second put without the removal between. */
    tines_record *known = tines_flash_lookup(flash, &record.id);
    if (known) tines_flash_apply(flash, known, entry.kind == LOG_CHANGE ? entry.state : LOG_REMOVED);
    if (entry.kind == LOG_PUT) {
        if (flash->count == flash->index_size) return TINES_FLASH_INDEX_FULL;
        flash->index[flash->count++] = record;
        flash->used += log_put_size(flash, &record);
        keep_later_clock(flash, record.stored_at);
    }
    return TINES_FLASH_OK;
}

static tines_flash_status replay(tines_flash *flash, uint32_t committed, bool salvage) {
    for (uint32_t at = 0; at < committed;) {
        tines_flash_status status = replay_entry(flash, &at);
        if (status == TINES_FLASH_DAMAGED && salvage) {
            at += flash->device.program_size;
            if (!tines_log_seek_entry(flash, &at)) return TINES_FLASH_FAILED;
        } else if (status != TINES_FLASH_OK) {
            return status;
        }
    }
    return TINES_FLASH_OK;
}

/* A cut while the first sector is first erased can leave anything in it. So that this is not taken
 * for somebody's data, a blank device is first claimed, by a header in its last sector. */
static tines_flash_status claim_if_unused(tines_flash *flash) {
    const tines_flash_device *device = &flash->device;
    const tines_flash_log claim = {0, device->sector_count - 1, 1, 0};
    const uint32_t last_sector = claim.first * device->sector_size, end = last_sector + device->sector_size;
    bool claimed = false, first_sector_blank = true;
    uint8_t chunk[LOG_CHUNK];

    tines_log_build_headers(flash, &claim, claim.first);
    for (uint32_t address = 0; address < end; address += LOG_CHUNK) {
        if (!device->read(device->context, address, chunk, LOG_CHUNK)) return TINES_FLASH_FAILED;
        bool at_claim = address >= last_sector && address % TINES_FLASH_PAGE == 0;
        for (uint32_t i = 0; i < LOG_CHUNK; i++) {
            uint8_t meant = flash->page.bytes[i];
            if (chunk[i] == LOG_ERASED) continue;
            if (address < device->sector_size)
                first_sector_blank = false;
            else if (at_claim && (chunk[i] & meant) == meant)
                claimed = true;
            else
                return TINES_FLASH_FOREIGN;
        }
    }
    if (!claimed && !first_sector_blank) return TINES_FLASH_FOREIGN;

    /* A page may refuse, if an earlier try there was cut before any bit showed. */
    for (uint32_t address = last_sector; !claimed && address < end; address += TINES_FLASH_PAGE)
        claimed = tines_log_program(flash, address, log_headers_size(flash));
    flash->log = claim;
    return !device->sync || device->sync(device->context) ? TINES_FLASH_OK : TINES_FLASH_FAILED;
}

tines_flash_status tines_flash_recover(tines_flash *flash, uint32_t random, bool salvage) {
    tines_flash_status status;
    bool any_header = false;
    for (uint64_t below = UINT64_MAX;; below = flash->log.generation) {
        uint32_t committed;
        if ((status = find_generation(flash, below, &any_header)) != TINES_FLASH_OK) return status;
        if (flash->log.generation == 0) break;
        if ((status = find_commit(flash, salvage, &committed)) != TINES_FLASH_OK) return status;
        if (committed > 0) return replay(flash, committed, salvage);
    }

    random &= INT32_MAX;
    if (random > flash->last_generation) flash->last_generation = random;
    status = claim_if_unused(flash);
    if (status == TINES_FLASH_FOREIGN && any_header) return salvage ? TINES_FLASH_OK : TINES_FLASH_DAMAGED;
    return status;
}
