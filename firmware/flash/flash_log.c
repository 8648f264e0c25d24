#include "flash_log.h"

#include <string.h>

#include "../support/checksum.h"

static const uint8_t log_magic[8] = {'t', 'i', 'n', 'e', 's', 'l', 'o', 'g'};

static uint32_t log_least(uint32_t a, uint32_t b) { return a < b ? a : b; }

static uint32_t log_sector_at(const tines_flash *flash, const tines_flash_log *log, uint32_t position) {
    return (log->first + position / log_sector_room(flash)) % flash->device.sector_count;
}

static uint32_t log_address(const tines_flash *flash, const tines_flash_log *log, uint32_t position) {
    return log_sector_at(flash, log, position) * flash->device.sector_size + log_headers_size(flash) +
           position % log_sector_room(flash);
}

/* A worn cell can fail without the device saying so, and what is acked has to be there. */
bool tines_log_program(const tines_flash *flash, uint32_t address, uint32_t size) {
    const tines_flash_device *device = &flash->device;
    uint8_t kept[LOG_CHUNK];
    if (!device->program(device->context, address, flash->page.bytes, size)) return false;
    for (uint32_t at = 0; at < size; at += LOG_CHUNK) {
        uint32_t step = log_least(LOG_CHUNK, size - at);
        if (!device->read(device->context, address + at, kept, step)) return false;
        if (memcmp(kept, flash->page.bytes + at, step) != 0) return false;
    }
    return true;
}

/* An entry is good only in its own generation and place, so no leftover or copy passes for one. */
static uint32_t log_first_crc(const tines_flash_log *log, uint32_t position) {
    uint8_t place[8];
    le_put(place, log->generation, 4);
    le_put(place + 4, position, 4);
    return crc32_add(0, place, sizeof place);
}

/* ---- Headers --------------------------------------------------------------------------------- */

void tines_log_build_headers(tines_flash *flash, const tines_flash_log *log, uint32_t sector) {
    uint8_t *header = flash->page.bytes;
    memset(header, LOG_ERASED, TINES_FLASH_PAGE);
    memcpy(header, log_magic, sizeof log_magic);
    le_put(header + 8, TINES_FLASH_VERSION, 4);
    le_put(header + 12, flash->device.sector_size, 4);
    le_put(header + 16, flash->device.sector_count, 2);
    le_put(header + 18, flash->device.program_size, 2);
    le_put(header + 20, sector, 2);
    le_put(header + 22, log->first, 2);
    le_put(header + 24, log->generation, 4);
    le_put(header + 28, crc32_add(0, header, 28), 4);
    memcpy(header + LOG_HEADER_SIZE, header, LOG_HEADER_SIZE);
}

static bool log_header_intact(const uint8_t *header) {
    return memcmp(header, log_magic, sizeof log_magic) == 0 &&
           le_get(header + 28, 4) == crc32_add(0, header, 28);
}

tines_flash_status tines_log_read_header(const tines_flash *flash, uint32_t sector, tines_flash_log *log) {
    const tines_flash_device *device = &flash->device;
    uint8_t both[2 * LOG_HEADER_SIZE];
    if (!device->read(device->context, sector * device->sector_size, both, sizeof both))
        return TINES_FLASH_FAILED;

    const uint8_t *header = log_header_intact(both) ? both : both + LOG_HEADER_SIZE;
    if (!log_header_intact(header)) return TINES_FLASH_FOREIGN;
    if (le_get(header + 8, 4) != TINES_FLASH_VERSION) return TINES_FLASH_OTHER_VERSION;

    log->first = (uint32_t)le_get(header + 22, 2);
    log->generation = (uint32_t)le_get(header + 24, 4);
    log->sectors = (sector + device->sector_count - log->first) % device->sector_count + 1;
    log->end = log->sectors * log_sector_room(flash);
    bool fits = le_get(header + 12, 4) == device->sector_size &&
                le_get(header + 16, 2) == device->sector_count &&
                le_get(header + 18, 2) == device->program_size && le_get(header + 20, 2) == sector &&
                log->first < device->sector_count && log->sectors <= log_max_sectors(flash);
    return fits ? TINES_FLASH_OK : TINES_FLASH_OTHER_GEOMETRY;
}

/* ---- Writing --------------------------------------------------------------------------------- */

/* Erases even a sector that looks blank: one whose erasing was cut short can look so too. */
static bool log_begin_sector(tines_flash *flash, tines_flash_log *log) {
    uint32_t sector = log_sector_at(flash, log, log->end);
    if (log->sectors == log_max_sectors(flash) || !flash->device.erase(flash->device.context, sector))
        return false;
    tines_log_build_headers(flash, log, sector);
    if (!tines_log_program(flash, sector * flash->device.sector_size, log_headers_size(flash))) return false;
    log->sectors++;
    return true;
}

static void log_append(log_writer *writer, const uint8_t *data, uint32_t size) {
    tines_flash *flash = writer->flash;
    tines_flash_log *log = writer->log;
    while (writer->ok && size > 0) {
        if (log->end == log->sectors * log_sector_room(flash) && !log_begin_sector(flash, log)) {
            writer->ok = false;
            return;
        }
        uint32_t address = log_address(flash, log, log->end);
        uint32_t to_page_end = TINES_FLASH_PAGE - address % TINES_FLASH_PAGE;
        uint32_t step = log_least(size, to_page_end - writer->buffered);
        memcpy(flash->page.bytes + writer->buffered, data, step);
        writer->buffered += step;
        data += step;
        size -= step;
        if (writer->buffered == to_page_end) {
            writer->ok = tines_log_program(flash, address, to_page_end);
            writer->buffered = 0;
            log->end += to_page_end;
        }
    }
}

void tines_log_write(log_writer *writer, const uint8_t *data, uint32_t size) {
    writer->crc = crc32_add(writer->crc, data, size);
    log_append(writer, data, size);
}

void tines_log_begin(log_writer *writer, tines_flash *flash, tines_flash_log *log, uint8_t kind,
                     uint8_t state, uint32_t size) {
    const uint8_t head[4] = {kind, state, (uint8_t)size, (uint8_t)(size >> 8)};
    *writer = (log_writer){flash, log, log_first_crc(log, log->end), 0, true};
    tines_log_write(writer, head, sizeof head);
}

void tines_log_write_record(log_writer *writer, const tines_record *record) {
    uint8_t fields[LOG_RECORD_SIZE];
    memcpy(fields, &record->id, TINES_ID_SIZE);
    memcpy(fields + 16, &record->observer, TINES_ID_SIZE);
    memcpy(fields + 32, &record->to, TINES_ID_SIZE);
    le_put(fields + 48, record->seq, 8);
    le_put(fields + 56, record->stored_at, 8);
    le_put(fields + 64, record->age_ms, 8);
    le_put(fields + 72, record->lifetime_ms, 8);
    le_put(fields + 80, record->serial, 8);
    tines_log_write(writer, fields, sizeof fields);
}

bool tines_log_finish(log_writer *writer) {
    tines_flash *flash = writer->flash;
    uint8_t crc[4];
    le_put(crc, writer->crc, sizeof crc);
    log_append(writer, crc, sizeof crc);
    if (!writer->ok || writer->buffered == 0) return writer->ok;

    uint32_t size = log_padded(flash, writer->buffered);
    uint32_t address = log_address(flash, writer->log, writer->log->end);
    memset(flash->page.bytes + writer->buffered, LOG_ERASED, size - writer->buffered);
    writer->log->end += size;
    return tines_log_program(flash, address, size);
}

/* ---- Reading --------------------------------------------------------------------------------- */

static void log_fetch(log_reader *reader, uint8_t *out, uint32_t size) {
    const tines_flash *flash = reader->flash;
    if (reader->status == TINES_FLASH_OK && size > flash->log.end - reader->at)
        reader->status = TINES_FLASH_DAMAGED;
    while (reader->status == TINES_FLASH_OK && size > 0) {
        uint32_t step = log_least(size, log_sector_room(flash) - reader->at % log_sector_room(flash));
        if (!flash->device.read(flash->device.context, log_address(flash, &flash->log, reader->at), out,
                                step)) {
            reader->status = TINES_FLASH_FAILED;
            break;
        }
        reader->at += step;
        out += step;
        size -= step;
    }
    if (size > 0) memset(out, 0, size);
}

void tines_log_read(log_reader *reader, uint8_t *out, uint32_t size) {
    if (reader->status == TINES_FLASH_OK && size > reader->left) reader->status = TINES_FLASH_DAMAGED;
    log_fetch(reader, out, size);
    reader->crc = crc32_add(reader->crc, out, size);
    reader->left -= size;
}

static bool log_well_formed(const log_reader *entry) {
    switch (entry->kind) {
    case LOG_PUT:
        return entry->state >= TINES_FACT && entry->state <= TINES_CLOSED && entry->size >= LOG_RECORD_SIZE &&
               entry->size <= LOG_RECORD_SIZE + TINES_MAX_BODY;
    case LOG_CHANGE:
        return entry->size == TINES_ID_SIZE &&
               (entry->state == LOG_REMOVED || entry->state == TINES_RELEASED ||
                entry->state == TINES_CLOSED);
    case LOG_COMMIT: return entry->size == LOG_CLOCK_SIZE;
    case LOG_SEAL: return entry->size == 0;
    case LOG_NOTE: return entry->size <= TINES_MAX_NOTE;
    default: return false;
    }
}

void tines_log_open(log_reader *reader, const tines_flash *flash, uint32_t position) {
    uint8_t head[4];
    *reader = (log_reader){flash,          position, sizeof head, log_first_crc(&flash->log, position),
                           TINES_FLASH_OK, 0,        0,           0};
    tines_log_read(reader, head, sizeof head);
    reader->kind = head[0];
    reader->state = head[1];
    reader->left = reader->size = (uint16_t)le_get(head + 2, 2);
    if (reader->status == TINES_FLASH_OK && !log_well_formed(reader)) reader->status = TINES_FLASH_DAMAGED;
}

void tines_log_read_record(log_reader *reader, tines_record *record) {
    uint8_t fields[LOG_RECORD_SIZE];
    tines_log_read(reader, fields, sizeof fields);
    memcpy(&record->id, fields, TINES_ID_SIZE);
    memcpy(&record->observer, fields + 16, TINES_ID_SIZE);
    memcpy(&record->to, fields + 32, TINES_ID_SIZE);
    record->seq = le_get(fields + 48, 8);
    record->stored_at = le_get(fields + 56, 8);
    record->age_ms = le_get(fields + 64, 8);
    record->lifetime_ms = le_get(fields + 72, 8);
    record->serial = le_get(fields + 80, 8);
    record->state = reader->state;
    record->body_size = (uint16_t)reader->left;
}

void tines_log_skip(log_reader *reader, uint32_t size) {
    uint8_t chunk[LOG_CHUNK];
    for (uint32_t at = 0; reader->status == TINES_FLASH_OK && at < size; at += LOG_CHUNK)
        tines_log_read(reader, chunk, log_least(LOG_CHUNK, size - at));
}

tines_flash_status tines_log_close(log_reader *reader) {
    uint8_t crc[4];
    tines_log_skip(reader, reader->left);
    log_fetch(reader, crc, sizeof crc);
    if (reader->status == TINES_FLASH_OK && le_get(crc, sizeof crc) != reader->crc)
        return TINES_FLASH_DAMAGED;
    return reader->status;
}

bool tines_log_seek_entry(const tines_flash *flash, uint32_t *position) {
    uint8_t chunk[LOG_CHUNK];
    while (*position < flash->log.end) {
        log_reader reader = {flash, *position, 0, 0, TINES_FLASH_OK, 0, 0, 0};
        uint32_t size = log_least(LOG_CHUNK, flash->log.end - *position);
        log_fetch(&reader, chunk, size);
        if (reader.status != TINES_FLASH_OK) return false;
        for (uint32_t at = 0; at < size; at += flash->device.program_size) {
            if (chunk[at] >= LOG_PUT && chunk[at] <= LOG_NOTE) return true;
            *position += flash->device.program_size;
        }
    }
    return true;
}
