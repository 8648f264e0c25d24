/* Records, and what they add up to for one name. Adding only ever takes the later of two, so the order in
 * which records come makes no difference. A member is encoded alike in an identity and in a note:
 *
 *     id ‖ removal: u32le ‖ heir: u32le ‖ was_expelled: u8 ‖ the payload of its entry, if it has one */
#include "inner.h"

#define ENTRY_AT (TINES_ID_SIZE + 9)

static uint8_t lower(uint8_t letter) { return letter >= 'A' && letter <= 'Z' ? letter | 0x20 : letter; }

void tn_take_name(tn_reader *reader, tines_bytes *name) {
    tn_take_bytes(reader, name, 1, TINES_MAX_NAME);
    for (size_t i = 0; i < name->size; i++) {
        uint8_t c = lower(name->data[i]);
        bool is_mark = c == '.' || c == '_' || c == '-';
        if (!((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (is_mark && i > 0))) reader->bad = true;
    }
}

bool tn_parse_record(const uint8_t *payload, size_t size, tn_roster_record *record) {
    tn_reader reader = tn_reader_at(payload, size);
    bool is_known = tn_take_byte(&reader) == TN_RECORD_FORMAT;
    record->payload = reader.bytes;
    record->kind = tn_take_u8(&reader, TN_END);
    record->serial = tn_take_u32(&reader);
    if (record->kind == TN_END)
        tn_take_bytes(&reader, &record->name, 0, 0);
    else
        tn_take_name(&reader, &record->name);
    tn_rest(&reader, &record->fields);
    if (record->kind == TN_ROBOT) tn_take(&reader, 3 * TN_KEY_SIZE);
    tines_bytes keeper;
    if (record->kind == TN_BOARD) tn_take_name(&reader, &keeper);
    if (record->kind == TN_REMOVAL) tn_take_u8(&reader, 1);
    return is_known && record->kind != TN_NO_ENTRY && tn_took_all(&reader);
}

TN_NO_INLINE static uint8_t *put_lower(uint8_t *out, const uint8_t *name, size_t size) {
    for (size_t i = 0; i < size; i++) *out++ = lower(name[i]);
    return out;
}

size_t tn_put_record_topic(uint8_t topic[TN_MAX_TOPIC_OF_RECORD], const tn_roster_record *record) {
    uint8_t *out = tn_put(topic, "$tines/roster/", 14);
    *out++ = (uint8_t)('0' + record->kind);
    *out++ = '/';
    return (size_t)(put_lower(out, record->name.data, record->name.size) - topic);
}

void tn_id_of(const uint8_t *fleet_id, const uint8_t *name, size_t size, tines_id *id) {
    uint8_t lowered[TINES_MAX_NAME];
    tn_hash hash;
    put_lower(lowered, name, size);
    tn_hash_start_keyed(&hash, fleet_id, TINES_ID_SIZE, "tines id");
    tn_hash_bytes(&hash, lowered, size);
    tn_hash_output(&hash, id->bytes, TINES_ID_SIZE);
}

static bool add_entry(tn_member *member, const tn_roster_record *record) {
    tines_bytes payload = record->payload;
    /* No payload is the start of another, so the shorter length is enough to compare. */
    if (member->kind != TN_NO_ENTRY && record->serial <= member->serial &&
        (record->serial < member->serial ||
         memcmp(payload.data, member->entry, TN_MIN(payload.size, member->entry_size)) <= 0))
        return false;
    member->kind = record->kind;
    member->serial = record->serial;
    member->entry_size = payload.size;
    member->name_at = (size_t)(record->name.data - payload.data);
    member->fields_at = (size_t)(record->fields.data - payload.data);
    memcpy(member->entry, payload.data, payload.size);
    return true;
}

static bool add_removal(tn_member *member, uint32_t serial, bool expels) {
    if (serial <= member->removal) return false;
    member->removal = serial;
    member->was_expelled = expels;
    return true;
}

static bool add_heir(tn_member *member, uint32_t serial) {
    if (serial <= member->heir) return false;
    member->heir = serial;
    return true;
}

bool tn_add_record(tn_member *member, const tn_roster_record *record) {
    if (record->kind == TN_HEIR) return add_heir(member, record->serial);
    bool is_news = record->kind == TN_REMOVAL && add_removal(member, record->serial, !record->fields.data[0]);
    return add_entry(member, record) || is_news;
}

bool tn_parse_entry(const tines_bytes *encoded, tn_roster_record *entry) {
    return encoded->size > ENTRY_AT &&
           tn_parse_record(encoded->data + ENTRY_AT, encoded->size - ENTRY_AT, entry) &&
           entry->kind <= TN_REMOVAL;
}

bool tn_is_encoded_member(const tines_bytes *encoded) {
    tn_roster_record entry;
    return encoded->size == ENTRY_AT || tn_parse_entry(encoded, &entry);
}

bool tn_add_encoded(tn_member *member, const tines_bytes *encoded) {
    const uint8_t *serials = encoded->data + TINES_ID_SIZE;
    tn_roster_record entry;
    bool is_news = add_removal(member, tn_u32_at(serials), serials[8] != 0);
    is_news |= add_heir(member, tn_u32_at(serials + 4));
    return (tn_parse_entry(encoded, &entry) && add_entry(member, &entry)) || is_news;
}

size_t tn_encode_member(uint8_t out[TN_MAX_MEMBER], const tn_member *member) {
    uint8_t *end =
        tn_put_u32(tn_put_u32(tn_put(out, &member->id, TINES_ID_SIZE), member->removal), member->heir);
    *end++ = member->was_expelled;
    return (size_t)(tn_put(end, member->entry, member->entry_size) - out);
}
