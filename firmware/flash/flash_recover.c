/* What the flash holds after a power cut at any moment, and what is not ours to touch.
 *
 * The newest generation with a commit counts. Sectors that hold nothing usable are passed over, because an
 * erase that was cut leaves such. If one of them had held something newer, the end mark of the generation
 * that we are left with says so. */
#include "flash_private.h"

/* The newest generation before `below`, in flash->log; generation 0 if there is none. */
static tines_flash_status find_generation(tines_flash *flash, uint64_t below, flash_findings *found) {
    log_header best = {0, 0, 0, TINES_FLASH_VERSION};
    for (uint32_t sector = 0; sector < flash->device.sector_count; sector++) {
        log_header header;
        tines_flash_status status = tines_log_read_header(flash, sector, &header);
        if (status == TINES_FLASH_DAMAGED) found->silent = true;
        if (status == TINES_FLASH_FOREIGN || status == TINES_FLASH_DAMAGED) continue;
        if (status != TINES_FLASH_OK) return status;

        found->any_header = true;
        if (header.generation > flash->last_generation) flash->last_generation = header.generation;
        bool newer = header.generation > best.generation && header.generation < below;
        bool longer = header.generation == best.generation && header.sectors > best.sectors;
        if (newer || longer) best = header;
    }
    tines_log_start(&flash->log, &best);
    return TINES_FLASH_OK;
}

/* Something that had been flushed is not to be found. */
static tines_flash_status accept_loss(flash_findings *found) {
    if (found->silent) return TINES_FLASH_FAILED;
    found->damaged = true;
    return found->salvage ? TINES_FLASH_OK : TINES_FLASH_DAMAGED;
}

static tines_flash_status check_nothing_follows(const tines_flash *flash, flash_findings *found) {
    if (log_end_mark_size(flash, flash->log.version) == 0) {
        /* Format 1 cannot say, and a store that 1.0 left in mid-erase has to open. But what is programmed
         * by the byte, as a file is, has no ECC words to tear. */
        bool may_be_torn =
            flash->device.program_size > 1 && log_end_mark_size(flash, TINES_FLASH_VERSION) > 0;
        if (found->silent && !may_be_torn) return TINES_FLASH_FAILED;
        found->damaged |= found->silent;
        return TINES_FLASH_OK;
    }
    chip_look mark = tines_log_look_at_end_mark(flash, &flash->log);
    if (mark == CHIP_FAILED) return TINES_FLASH_FAILED;
    return mark == CHIP_BLANK ? TINES_FLASH_OK : accept_loss(found);
}

static tines_flash_status find_store(tines_flash *flash, uint32_t random, flash_findings *found) {
    tines_flash_status status;
    for (uint64_t below = UINT64_MAX;; below = flash->log.generation) {
        if ((status = find_generation(flash, below, found)) != TINES_FLASH_OK) return status;
        if (flash->log.generation == 0) break;
        if ((status = tines_flash_replay(flash, found)) != TINES_FLASH_OK) return status;
        if (!found->committed) continue;
        /* A later one that was given up could lie in this one's way. */
        if (below != UINT64_MAX) found->at_rest = false;
        return check_nothing_follows(flash, found);
    }

    random &= INT32_MAX;
    if (random > flash->last_generation) flash->last_generation = random;
    status = tines_flash_claim(flash, found->salvage);
    if (status == TINES_FLASH_FOREIGN && found->any_header) return accept_loss(found);
    return status == TINES_FLASH_OK ? check_nothing_follows(flash, found) : status;
}

tines_flash_status tines_flash_recover(tines_flash *flash, uint32_t random, flash_findings *found) {
    const tines_flash_device *device = &flash->device;
    tines_flash_status status = find_store(flash, random, found);
    if (found->damaged) {
        /* What is lost may have given out epochs: one for each unit, and one for each try at a rewrite. */
        uint32_t units = device->sector_size / device->program_size * device->sector_count;
        flash->last_generation += log_least(units + UINT16_MAX, UINT32_MAX - flash->last_generation);
        found->at_rest = false;
    }
    return status;
}
