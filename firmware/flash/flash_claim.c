/* A cut while the first sector is first erased can leave anything in it. So that this is not taken for
 * somebody's data, a blank device is first claimed, by a few zeros in its last sector. With ECC a cut can
 * garble those too, so anything in their place counts. They go where nobody would put data on its own. */
#include "flash_private.h"

#define CLAIM_OFFSET 200
#define CLAIM_SIZE 8
#define CLAIM_TRIES 3
#define CLAIM_NAME_SIZE 8 /* "tineslog", with which a claim of format 1 starts */

typedef struct claim_survey {
    uint32_t from, to; /* the addresses of the places for a claim */
    bool claimed, end_marked;
} claim_survey;

/* Format 1 claimed with the headers of generation 0, at the start of any page of the last sector. */
static tines_flash_status claim_check_format1(const tines_flash *flash, uint32_t address) {
    const log_header claim = {0, flash->device.sector_count - 1, 1, 1};
    uint8_t meant[LOG_HEADER_SIZE], found[2 * LOG_HEADER_SIZE];
    tines_flash_status status = tines_chip_read(&flash->device, address, found, sizeof found);
    if (status != TINES_FLASH_OK) return status == TINES_FLASH_DAMAGED ? TINES_FLASH_OK : status;

    tines_log_build_header(flash, &claim, meant);
    bool any_bit = false, only_its_bits = true;
    for (uint32_t i = 0; i < sizeof found; i++) {
        any_bit |= found[i] != LOG_ERASED;
        only_its_bits &= (found[i] & meant[i % sizeof meant]) == meant[i % sizeof meant];
    }
    bool ours = any_bit && (only_its_bits || memcmp(found, meant, CLAIM_NAME_SIZE) == 0);
    return ours ? TINES_FLASH_OK : TINES_FLASH_FOREIGN;
}

static tines_flash_status claim_refusal(chip_look look) {
    return look == CHIP_UNREADABLE || look == CHIP_FAILED ? TINES_FLASH_FAILED : TINES_FLASH_FOREIGN;
}

static tines_flash_status claim_survey_last_sector(const tines_flash *flash, claim_survey *survey,
                                                   bool salvage) {
    const tines_flash_device *device = &flash->device;
    const uint32_t end = device->sector_count * device->sector_size;
    const uint32_t end_mark = end - log_end_mark_size(flash, TINES_FLASH_VERSION);
    for (uint32_t at = end - device->sector_size, size; at < end; at += size) {
        bool at_claim = at >= survey->from && at < survey->to, at_old_claim = at % TINES_FLASH_PAGE == 0;
        size = at_old_claim ? log_headers_size(flash) : device->program_size;
        chip_look look = tines_chip_look(device, at, size);
        if (look == CHIP_BLANK) continue;
        if (look == CHIP_FAILED || !(at_claim || at_old_claim || at == end_mark)) return claim_refusal(look);
        if (at == end_mark) {
            survey->end_marked = true;
            continue;
        }
        tines_flash_status status = at_claim ? TINES_FLASH_OK : claim_check_format1(flash, at);
        /* Garbled from its first word on, it looks like the settings that programs keep just there. So only
         * a salvage lets it pass, and it says nothing of the first sector. */
        if (status == TINES_FLASH_FOREIGN && salvage) continue;
        if (status != TINES_FLASH_OK) return status;
        survey->claimed = true;
    }
    return TINES_FLASH_OK;
}

tines_flash_status tines_flash_claim(tines_flash *flash, bool salvage) {
    const tines_flash_device *device = &flash->device;
    const uint32_t last = device->sector_count - 1, size = log_padded(flash, CLAIM_SIZE);
    claim_survey survey = {last * device->sector_size + log_padded(flash, CLAIM_OFFSET), 0, false, false};
    survey.to = log_least(survey.from + CLAIM_TRIES * size, (last + 1) * device->sector_size);

    tines_flash_status status = claim_survey_last_sector(flash, &survey, salvage);
    if (status != TINES_FLASH_OK) return status;
    if (survey.end_marked && !survey.claimed) return TINES_FLASH_FOREIGN;
    for (uint32_t sector = survey.claimed ? 1 : 0; sector < last; sector++) {
        chip_look look = tines_chip_look(device, sector * device->sector_size, device->sector_size);
        if (look != CHIP_BLANK) return claim_refusal(look);
    }

    /* A place may refuse, if an earlier try there was cut before any bit showed. */
    for (uint32_t at = survey.from; !survey.claimed && at < survey.to; at += size)
        survey.claimed = tines_chip_program_zeros(device, at, size);
    tines_log_start(&flash->log, &(log_header){0, last, 1, TINES_FLASH_VERSION});
    return chip_sync(device) ? TINES_FLASH_OK : TINES_FLASH_FAILED;
}
