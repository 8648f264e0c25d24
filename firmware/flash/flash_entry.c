/* Entries lie end to end, and their numbers take only the bytes that they need. */
#include "flash_private.h"

#define ENTRY_HEAD_SIZE 2
#define PUT_NUMBERS 5
#define PUT_LENGTHS_SIZE 3 /* four bits for the length of each number, and then whether it has a `to` */
#define PUT_HAS_TO (1u << 4 * PUT_NUMBERS)
#define PUT_MAX_FIELDS (LOG_MAX_STUB - LOG_ENTRY_OVERHEAD)

/* An entry is good only in its own generation and place, so no leftover or copy passes for one. */
static uint32_t entry_first_crc(const tines_flash_log *log, uint32_t position) {
    uint8_t place[8];
    le_put(place, log->generation, 4);
    le_put(place + 4, position, 4);
    return crc32_add(0, place, sizeof place);
}

/* ---- Writing --------------------------------------------------------------------------------- */

static uint32_t entry_put_number(uint8_t *out, uint64_t number) {
    uint32_t length = 0;
    for (; number > 0; number >>= 8) out[length++] = (uint8_t)number;
    return length;
}

static uint32_t entry_put_fields(uint8_t *out, const tines_record *record) {
    static const tines_id nobody = {{0}};
    const uint64_t numbers[PUT_NUMBERS] = {record->seq, record->stored_at, record->age_ms,
                                           record->lifetime_ms, record->serial};
    uint32_t lengths = 0, size = PUT_LENGTHS_SIZE + 2 * TINES_ID_SIZE;
    memcpy(out + PUT_LENGTHS_SIZE, &record->id, TINES_ID_SIZE);
    memcpy(out + PUT_LENGTHS_SIZE + TINES_ID_SIZE, &record->observer, TINES_ID_SIZE);
    if (memcmp(&record->to, &nobody, TINES_ID_SIZE) != 0) {
        memcpy(out + size, &record->to, TINES_ID_SIZE);
        size += TINES_ID_SIZE;
        lengths = PUT_HAS_TO;
    }
    for (uint32_t i = 0; i < PUT_NUMBERS; i++) {
        uint32_t length = entry_put_number(out + size, numbers[i]);
        lengths |= length << 4 * i;
        size += length;
    }
    le_put(out, lengths, PUT_LENGTHS_SIZE);
    return size;
}

uint32_t tines_entry_put_size(const tines_record *record) {
    uint8_t fields[PUT_MAX_FIELDS];
    return LOG_ENTRY_OVERHEAD + entry_put_fields(fields, record) + record->body_size;
}

void tines_entry_write(entry_writer *writer, const uint8_t *data, uint32_t size) {
    writer->crc = crc32_add(writer->crc, data, size);
    writer->ok = writer->ok && tines_log_append(writer->flash, writer->log, data, size);
}

void tines_entry_begin(entry_writer *writer, const tines_flash *flash, tines_flash_log *log, uint8_t kind,
                       uint32_t size) {
    const uint8_t head[ENTRY_HEAD_SIZE] = {(uint8_t)((uint32_t)kind << 4 | size >> 8), (uint8_t)size};
    *writer = (entry_writer){flash, log, entry_first_crc(log, log->end), true};
    tines_entry_write(writer, head, sizeof head);
}

bool tines_entry_finish(entry_writer *writer) {
    uint8_t crc[4];
    le_put(crc, writer->crc, sizeof crc);
    tines_entry_write(writer, crc, sizeof crc);
    return writer->ok;
}

void tines_entry_begin_put(entry_writer *writer, const tines_flash *flash, tines_flash_log *log,
                           const tines_record *record) {
    uint8_t fields[PUT_MAX_FIELDS];
    uint32_t size = entry_put_fields(fields, record);
    tines_entry_begin(writer, flash, log, record->state, size + record->body_size);
    tines_entry_write(writer, fields, size);
}

void tines_entry_begin_note(entry_writer *writer, const tines_flash *flash, tines_flash_log *log,
                            const tines_flash_note *note) {
    tines_entry_begin(writer, flash, log, LOG_NOTE, 1u + note->size);
    tines_entry_write(writer, &note->key, 1);
}

/* Those from LOG_COMMIT on are padded to the end of their unit, and programmed at once. */
bool tines_entry_write_number(const tines_flash *flash, tines_flash_log *log, uint8_t kind, uint64_t number) {
    entry_writer writer;
    uint8_t bytes[8];
    uint32_t length = entry_put_number(bytes, number);
    tines_entry_begin(&writer, flash, log, kind, length);
    tines_entry_write(&writer, bytes, length);
    return tines_entry_finish(&writer) && (kind < LOG_COMMIT || tines_log_drain(flash, log));
}

/* ---- Reading --------------------------------------------------------------------------------- */

void tines_entry_read(entry_reader *reader, uint8_t *out, uint32_t size) {
    entry_require(reader, size <= reader->left);
    if (reader->status == TINES_FLASH_OK)
        reader->status = tines_log_fetch(reader->flash, reader->at, out, size);
    if (reader->status != TINES_FLASH_OK) memset(out, 0, size);
    reader->crc = crc32_add(reader->crc, out, size);
    reader->at += size;
    reader->left -= size;
}

void tines_entry_skip(entry_reader *reader, uint32_t size) {
    uint8_t chunk[LOG_CHUNK];
    for (uint32_t at = 0; reader->status == TINES_FLASH_OK && at < size; at += LOG_CHUNK)
        tines_entry_read(reader, chunk, log_least(LOG_CHUNK, size - at));
}

static uint64_t entry_read_number(entry_reader *reader, uint32_t length) {
    uint8_t bytes[8];
    entry_require(reader, length <= sizeof bytes);
    if (reader->status != TINES_FLASH_OK) return 0;
    tines_entry_read(reader, bytes, length);
    return le_get(bytes, length);
}

/* Returns the state of a put. */
static uint8_t entry_open(entry_reader *reader, const tines_flash *flash, uint32_t position) {
    uint8_t head[ENTRY_HEAD_SIZE];
    *reader = (entry_reader){flash,          position, sizeof head, entry_first_crc(&flash->log, position),
                             TINES_FLASH_OK, 0};
    if (flash->log.version == 1) return tines_format1_read_head(reader);

    tines_entry_read(reader, head, sizeof head);
    uint8_t kind = head[0] >> 4;
    entry_require(reader, kind >= LOG_PUT && kind <= LOG_PAD);
    reader->kind = kind < LOG_CHANGE ? LOG_PUT : kind;
    reader->left = (head[0] & 15u) << 8 | head[1];
    return kind;
}

void tines_entry_open_tail(entry_reader *reader, const tines_flash *flash, uint32_t position, uint32_t size) {
    entry_open(reader, flash, position);
    entry_require(reader, size <= reader->left);
    tines_entry_skip(reader, reader->left - size);
}

tines_flash_status tines_entry_close(entry_reader *reader) {
    tines_entry_skip(reader, reader->left);
    uint32_t crc = reader->crc;
    reader->left = sizeof crc;
    entry_require(reader, entry_read_number(reader, sizeof crc) == crc);
    return reader->status;
}

static void entry_read_record(entry_reader *reader, tines_record *record) {
    uint64_t *const numbers[PUT_NUMBERS] = {&record->seq, &record->stored_at, &record->age_ms,
                                            &record->lifetime_ms, &record->serial};
    uint32_t lengths = (uint32_t)entry_read_number(reader, PUT_LENGTHS_SIZE);
    tines_entry_read(reader, record->id.bytes, TINES_ID_SIZE);
    tines_entry_read(reader, record->observer.bytes, TINES_ID_SIZE);
    if (lengths & PUT_HAS_TO) tines_entry_read(reader, record->to.bytes, TINES_ID_SIZE);
    for (uint32_t i = 0; i < PUT_NUMBERS; i++) *numbers[i] = entry_read_number(reader, lengths >> 4 * i & 15);
}

static void entry_read_fields(entry_reader *reader, log_entry *entry) {
    if (reader->kind == LOG_PUT) {
        entry_read_record(reader, &entry->record);
    } else if (reader->kind == LOG_NOTE) {
        tines_entry_read(reader, &entry->note.key, 1);
        entry_require(reader, reader->left <= TINES_MAX_NOTE);
        entry->note.size = (uint8_t)reader->left;
    } else {
        entry->number = entry_read_number(reader, reader->left);
    }
    if (reader->kind == LOG_CHANGE) {
        entry->record.state = (uint8_t)entry->number;
        entry->record.place = (uint32_t)(entry->number >> 8);
    }
}

tines_flash_status tines_entry_load(const tines_flash *flash, uint32_t position, log_entry *entry) {
    entry_reader reader;
    bool old = flash->log.version == 1;
    memset(entry, 0, sizeof *entry);
    entry->record.place = entry->note.place = position;
    entry->record.state = entry_open(&reader, flash, position);
    entry->kind = reader.kind;
    (old ? tines_format1_read_fields : entry_read_fields)(&reader, entry);

    uint8_t state = entry->record.state;
    entry_require(&reader, reader.left <= TINES_MAX_BODY);
    entry_require(&reader, entry->kind != LOG_CHANGE || state == LOG_REMOVED || state == TINES_RELEASED ||
                               state == TINES_CLOSED);
    entry->record.body_size = (uint16_t)reader.left;
    tines_flash_status status = tines_entry_close(&reader);
    entry->next = old || entry->kind >= LOG_COMMIT ? log_padded(flash, reader.at) : reader.at;
    return status;
}
