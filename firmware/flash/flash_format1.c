/* The entries that tines 1.0 wrote. They are read once, to be copied into the present format. */
#include "flash_private.h"

enum { FORMAT1_PUT = 1, FORMAT1_CHANGE = 2, FORMAT1_COMMIT = 3 };

uint8_t tines_format1_read_head(entry_reader *reader) {
    static const uint8_t kinds[] = {[FORMAT1_PUT] = LOG_PUT,
                                    [FORMAT1_CHANGE] = LOG_CHANGE,
                                    [FORMAT1_COMMIT] = LOG_COMMIT,
                                    [FORMAT1_SEAL] = LOG_SEAL};
    uint8_t head[4];
    reader->left = sizeof head;
    tines_entry_read(reader, head, sizeof head);
    reader->kind = head[0] < sizeof kinds ? kinds[head[0]] : 0;
    reader->left = (uint32_t)le_get(head + 2, 2);
    entry_require(reader, reader->kind != 0);
    return head[1];
}

static uint64_t format1_read_u64(entry_reader *reader) {
    uint8_t bytes[8];
    tines_entry_read(reader, bytes, sizeof bytes);
    return le_get(bytes, sizeof bytes);
}

void tines_format1_read_fields(entry_reader *reader, log_entry *entry) {
    tines_record *record = &entry->record;
    if (entry->kind == LOG_COMMIT) entry->number = format1_read_u64(reader);
    if (entry->kind == LOG_PUT || entry->kind == LOG_CHANGE)
        tines_entry_read(reader, record->id.bytes, TINES_ID_SIZE);
    if (entry->kind == LOG_CHANGE) {
        /* It names its record by id. If there is none, no put has this entry's own place. */
        const tines_record *known = tines_index_find(reader->flash, &record->id);
        if (known) record->place = known->place;
    }
    if (entry->kind != LOG_PUT) {
        entry_require(reader, reader->left == 0);
        return;
    }
    entry_require(reader, record->state >= TINES_FACT && record->state <= TINES_CLOSED);
    tines_entry_read(reader, record->observer.bytes, TINES_ID_SIZE);
    tines_entry_read(reader, record->to.bytes, TINES_ID_SIZE);
    record->seq = format1_read_u64(reader);
    record->stored_at = format1_read_u64(reader);
    record->age_ms = format1_read_u64(reader);
    record->lifetime_ms = format1_read_u64(reader);
    record->serial = format1_read_u64(reader);
}
