/* A generation is a run of sectors, and what lies between their headers and end marks is one stream.
 *
 * A cut can leave a word that reads as erased and is not, so the end of a stream does not show whether it
 * can be appended to. The order of programming does. After a seal comes a start mark, which is one unit of
 * zeros; then one unit on its own; then the rest. Each is durable before the next is begun. So if the
 * place of the mark is blank, it has had nothing but zeros, and nothing lies beyond. If the unit after a
 * mark is blank, it alone may be torn, and is left as a gap. */
#include "flash_private.h"

static const uint8_t log_magic[8] = {'t', 'i', 'n', 'e', 's', 'l', 'o', 'g'};

uint32_t tines_log_sector_room(const tines_flash *flash, uint8_t version) {
    return flash->device.sector_size - log_headers_size(flash) - log_end_mark_size(flash, version);
}

static uint32_t log_sector(const tines_flash *flash, uint32_t first, uint32_t nth) {
    return (first + nth) % flash->device.sector_count;
}

static uint32_t log_address(const tines_flash *flash, const tines_flash_log *log, uint32_t position) {
    uint32_t room = tines_log_sector_room(flash, log->version);
    return log_sector(flash, log->first, position / room) * flash->device.sector_size +
           log_headers_size(flash) + position % room;
}

static uint32_t log_left_in_sector(const tines_flash *flash, const tines_flash_log *log, uint32_t position) {
    uint32_t room = tines_log_sector_room(flash, log->version);
    return room - position % room;
}

/* ---- Sectors --------------------------------------------------------------------------------- */

void tines_log_build_header(const tines_flash *flash, const log_header *header, uint8_t *out) {
    memcpy(out, log_magic, sizeof log_magic);
    le_put(out + 8, header->version, 4);
    le_put(out + 12, flash->device.sector_size, 4);
    le_put(out + 16, flash->device.sector_count, 2);
    le_put(out + 18, flash->device.program_size, 2);
    le_put(out + 20, log_sector(flash, header->first, header->sectors - 1), 2);
    le_put(out + 22, header->first, 2);
    le_put(out + 24, header->generation, 4);
    le_put(out + 28, crc32_add(0, out, 28), 4);
}

static tines_flash_status log_read_copy(const tines_flash_device *device, uint32_t address, uint8_t *out) {
    tines_flash_status status = tines_chip_read(device, address, out, LOG_HEADER_SIZE);
    if (status != TINES_FLASH_OK) return status;
    bool intact =
        memcmp(out, log_magic, sizeof log_magic) == 0 && le_get(out + 28, 4) == crc32_add(0, out, 28);
    return intact ? TINES_FLASH_OK : TINES_FLASH_FOREIGN;
}

tines_flash_status tines_log_read_header(const tines_flash *flash, uint32_t sector, log_header *header) {
    const tines_flash_device *device = &flash->device;
    uint8_t found[LOG_HEADER_SIZE], meant[LOG_HEADER_SIZE];
    tines_flash_status status = log_read_copy(device, sector * device->sector_size, found);
    if (status == TINES_FLASH_FOREIGN || status == TINES_FLASH_DAMAGED)
        status = log_read_copy(device, sector * device->sector_size + LOG_HEADER_SIZE, found);
    if (status != TINES_FLASH_OK) return status;

    uint32_t version = (uint32_t)le_get(found + 8, 4);
    if (version < 1 || version > TINES_FLASH_VERSION) return TINES_FLASH_OTHER_VERSION;
    header->version = (uint8_t)version;
    header->first = (uint32_t)le_get(found + 22, 2) % device->sector_count;
    header->generation = (uint32_t)le_get(found + 24, 4);
    header->sectors = (sector + device->sector_count - header->first) % device->sector_count + 1;
    tines_log_build_header(flash, header, meant);
    bool fits = memcmp(found, meant, sizeof meant) == 0 && header->sectors <= log_max_sectors(flash);
    return fits ? TINES_FLASH_OK : TINES_FLASH_OTHER_GEOMETRY;
}

void tines_log_start(tines_flash_log *log, const log_header *header) {
    log->generation = header->generation;
    log->first = header->first;
    log->sectors = header->sectors;
    log->version = header->version;
    log->end = log->programmed = 0;
    log->phase = LOG_OPEN;
}

static uint32_t log_end_mark_address(const tines_flash *flash, const tines_flash_log *log) {
    return (log_sector(flash, log->first, log->sectors - 1) + 1) * flash->device.sector_size -
           flash->device.program_size;
}

chip_look tines_log_look_at_end_mark(const tines_flash *flash, const tines_flash_log *log) {
    return tines_chip_look(&flash->device, log_end_mark_address(flash, log),
                           log_end_mark_size(flash, log->version));
}

/* The store is whole without it, so a failure is let pass. */
void tines_log_set_end_mark(const tines_flash *flash, const tines_flash_log *log) {
    uint32_t size = log_end_mark_size(flash, log->version);
    if (log->sectors > 0 && size > 0 && tines_log_look_at_end_mark(flash, log) == CHIP_BLANK)
        tines_chip_program_zeros(&flash->device, log_end_mark_address(flash, log), size);
}

/* Erases even a sector that looks blank: one whose erasing was cut short can look so too. */
static bool log_begin_sector_if_due(const tines_flash *flash, tines_flash_log *log) {
    const tines_flash_device *device = &flash->device;
    const log_header header = {log->generation, log->first, log->sectors + 1, log->version};
    uint32_t sector = log_sector(flash, log->first, log->sectors);
    if (log->end < log->sectors * tines_log_sector_room(flash, log->version)) return true;
    if (log->sectors == log_max_sectors(flash) || !device->erase(device->context, sector)) return false;
    if (!chip_sync(device)) return false; /* or the old end mark could outlast a cut, under the new header */

    uint8_t *page = memset(log->page.bytes, LOG_ERASED, TINES_FLASH_PAGE); /* nothing waits there now */
    tines_log_build_header(flash, &header, page);
    memcpy(page + LOG_HEADER_SIZE, page, LOG_HEADER_SIZE);
    if (!tines_chip_program(device, sector * device->sector_size, page, log_headers_size(flash)))
        return false;
    if (log->sectors > 0 && !chip_sync(device)) return false;
    tines_log_set_end_mark(flash, log);
    log->sectors++;
    return true;
}

/* ---- Writing --------------------------------------------------------------------------------- */

static bool log_program(const tines_flash *flash, tines_flash_log *log, uint32_t size) {
    uint8_t *page = log->page.bytes;
    if (size == 0) return true;
    if (!tines_chip_program(&flash->device, log_address(flash, log, log->programmed), page, size))
        return false;
    log->programmed += size;
    memmove(page, page + size, log->end - log->programmed);
    return true;
}

bool tines_log_set_start_mark(const tines_flash *flash, tines_flash_log *log) {
    const tines_flash_device *device = &flash->device;
    if (!log_begin_sector_if_due(flash, log) ||
        !tines_chip_program_zeros(device, log_address(flash, log, log->end), device->program_size))
        return false;
    log->programmed = log->end += device->program_size;
    log->phase = LOG_MARKED;
    return chip_sync(device);
}

bool tines_log_program_first_unit(const tines_flash *flash, tines_flash_log *log) {
    if (log->phase != LOG_MARKED) return true;
    log->phase = LOG_OPEN;
    return log_program(flash, log, flash->device.program_size) && chip_sync(&flash->device);
}

bool tines_log_drain(const tines_flash *flash, tines_flash_log *log) {
    while (log->end % flash->device.program_size != 0)
        log->page.bytes[log->end++ - log->programmed] = LOG_ERASED;
    return tines_log_program_first_unit(flash, log) && log_program(flash, log, log->end - log->programmed);
}

bool tines_log_append(const tines_flash *flash, tines_flash_log *log, const uint8_t *data, uint32_t size) {
    while (size > 0) {
        if (!log_begin_sector_if_due(flash, log)) return false;
        uint32_t fits = log_least(TINES_FLASH_PAGE - log_address(flash, log, log->end) % TINES_FLASH_PAGE,
                                  log_left_in_sector(flash, log, log->end));
        uint32_t step = log_least(size, fits);
        memcpy(log->page.bytes + (log->end - log->programmed), data, step);
        log->end += step;
        data += step;
        size -= step;
        if (step == fits && !tines_log_drain(flash, log)) return false;
    }
    return true;
}

/* ---- Reading --------------------------------------------------------------------------------- */

tines_flash_status tines_log_fetch(const tines_flash *flash, uint32_t position, uint8_t *out, uint32_t size) {
    const tines_flash_log *log = &flash->log;
    if (position + size > log->end) return TINES_FLASH_DAMAGED;
    while (size > 0 && position < log->programmed) {
        uint32_t step =
            log_least(size, log_least(log->programmed - position, log_left_in_sector(flash, log, position)));
        tines_flash_status status =
            tines_chip_read(&flash->device, log_address(flash, log, position), out, step);
        if (status != TINES_FLASH_OK) return status;
        position += step;
        out += step;
        size -= step;
    }
    if (size > 0) memcpy(out, log->page.bytes + (position - log->programmed), size);
    return TINES_FLASH_OK;
}

chip_look tines_log_look(const tines_flash *flash, uint32_t position, uint32_t size) {
    const tines_flash_log *log = &flash->log;
    if (position >= log->end) return CHIP_BLANK;
    return tines_chip_look(&flash->device, log_address(flash, log, position),
                           log_least(size, log_left_in_sector(flash, log, position)));
}
