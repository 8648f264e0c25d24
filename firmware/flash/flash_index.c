/* What is live, and how many bytes a rewrite would copy for it. */
#include "flash_private.h"

tines_record *tines_index_find(const tines_flash *flash, const tines_id *id) {
    for (tines_record *record = flash->index; record < flash->index + flash->count; record++)
        if (record->id.bytes[0] == id->bytes[0] && memcmp(&record->id, id, sizeof *id) == 0) return record;
    return NULL;
}

bool tines_index_add(tines_flash *flash, const tines_record *record) {
    if (flash->count == flash->index_size) return false;
    flash->index[flash->count++] = *record;
    flash->used += tines_entry_put_size(record);
    return true;
}

void tines_index_set_state(tines_flash *flash, tines_record *record, uint8_t state) {
    flash->used -= tines_entry_put_size(record);
    if (state == LOG_REMOVED) {
        memmove(record, &flash->index[--flash->count], sizeof *record);
        return;
    }
    record->state = state;
    if (state == TINES_CLOSED) record->body_size = 0;
    flash->used += tines_entry_put_size(record);
}

tines_flash_note *tines_index_find_note(tines_flash *flash, uint8_t key) {
    for (tines_flash_note *note = flash->notes; note < flash->notes + flash->note_count; note++)
        if (note->key == key) return note;
    return NULL;
}

bool tines_index_set_note(tines_flash *flash, const tines_flash_note *note) {
    tines_flash_note *old = tines_index_find_note(flash, note->key);
    if (old) {
        flash->used -= entry_note_size(old->size);
        memmove(old, &flash->notes[--flash->note_count], sizeof *old);
    }
    if (note->size == 0) return true;
    if (flash->note_count == TINES_FLASH_NOTES) return false;
    flash->notes[flash->note_count++] = *note;
    flash->used += entry_note_size(note->size);
    return true;
}
