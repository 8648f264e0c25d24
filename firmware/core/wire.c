/* The fields of the wire format, observations and their hashes. */
#include "wire.h"

#include <string.h>

#include "../support/no_inline.h"
#include "blake2s.h"

#define ED25519 1

TN_NO_INLINE tn_reader tn_reader_at(const uint8_t *data, size_t size) {
    tn_reader reader = {{data, size}, 0, false};
    return reader;
}

size_t tn_left(const tn_reader *reader) { return reader->bytes.size - reader->taken; }

void tn_rest(const tn_reader *reader, tines_bytes *rest) {
    rest->data = reader->bytes.data + reader->taken;
    rest->size = tn_left(reader);
}

TN_NO_INLINE bool tn_took_all(const tn_reader *reader) { return !reader->bad && tn_left(reader) == 0; }

const uint8_t *tn_take(tn_reader *reader, size_t size) {
    size_t start = reader->taken;
    if (start + size > reader->bytes.size) {
        reader->bad = true;
        return NULL;
    }
    reader->taken = start + size;
    return reader->bytes.data + start;
}

uint8_t tn_take_u8(tn_reader *reader, uint8_t max) {
    const uint8_t *byte = tn_take(reader, 1);
    if (byte && *byte <= max) return *byte;
    reader->bad = true;
    return 0;
}

uint64_t tn_take_varint(tn_reader *reader, uint64_t max) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = tn_take_u8(reader, shift == 63 ? 1 : UINT8_MAX);
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte & 0x80) continue;
        bool minimal = byte != 0 || shift == 0;
        if (minimal && value <= max) return value;
        break;
    }
    reader->bad = true;
    return 0;
}

uint8_t tn_take_byte(tn_reader *reader) { return tn_take_u8(reader, UINT8_MAX); }

uint32_t tn_take_u32(tn_reader *reader) { return (uint32_t)tn_take_varint(reader, UINT32_MAX); }

uint64_t tn_take_u64(tn_reader *reader) { return tn_take_varint(reader, UINT64_MAX); }

static size_t take_count(tn_reader *reader, size_t min, size_t max) {
    size_t count = (size_t)tn_take_varint(reader, max);
    if (count < min) reader->bad = true;
    return count;
}

static void take_slice(tn_reader *reader, tines_bytes *slice, size_t size) {
    slice->data = tn_take(reader, size);
    slice->size = slice->data ? size : 0;
}

void tn_take_bytes(tn_reader *reader, tines_bytes *bytes, size_t min, size_t max) {
    take_slice(reader, bytes, take_count(reader, min, max));
}

uint8_t tn_take_list(tn_reader *reader, tines_bytes *items, size_t item_size, uint8_t max) {
    size_t count = take_count(reader, 1, max);
    take_slice(reader, items, count * item_size);
    return (uint8_t)count;
}

const tines_id *tn_take_id(tn_reader *reader) { return (const tines_id *)tn_take(reader, TINES_ID_SIZE); }

void tn_take_topic(tn_reader *reader, tn_view *view) {
    view->has_observed_at = tn_take_u8(reader, 1);
    view->observed_at = view->has_observed_at ? tn_take_u64(reader) : 0;
    tn_take_bytes(reader, &view->topic, 0, TINES_MAX_TOPIC);
}

void tn_take_body(tn_reader *reader, tn_view *view) {
    tn_rest(reader, &view->body);
    tn_take_topic(reader, view);
    tn_take_bytes(reader, &view->payload, 0, TINES_MAX_PAYLOAD);

    view->to = NULL;
    view->lifetime_ms = 0;
    if (tn_take_u8(reader, 1)) {
        view->to = tn_take_id(reader);
        view->lifetime_ms = tn_take_u64(reader);
    }

    view->sig_version = view->sig_algo = 0;
    view->sig = tines_bytes_of(NULL, 0);
    if (tn_take_u8(reader, 1)) {
        view->sig_version = tn_take_byte(reader);
        view->sig_algo = tn_take_byte(reader);
        tn_take_bytes(reader, &view->sig, view->sig_algo == ED25519 ? TINES_MAX_SIG : 0, TINES_MAX_SIG);
        if (view->sig_version == 0 || view->sig_algo == 0) reader->bad = true;
    }
    view->body.size -= tn_left(reader);
}

void tn_take_observation(tn_reader *reader, tn_view *view) {
    view->seq = tn_take_u64(reader);
    view->age_ms = tn_take_u64(reader);
    tn_take_body(reader, view);
}

bool tn_decode_observation(tines_bytes bytes, tn_view *view) {
    tn_reader reader = tn_reader_of(bytes);
    view->observer = tn_take_id(&reader);
    tn_take_observation(&reader, view);
    return tn_took_all(&reader);
}

uint8_t *tn_put(uint8_t *out, const void *bytes, size_t size) {
    if (size > 0) memcpy(out, bytes, size);
    return out + size;
}

uint8_t *tn_put_varint(uint8_t *out, uint64_t value) {
    for (; value > 0x7F; value >>= 7) *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

TN_NO_INLINE uint8_t *tn_put_number(uint8_t *out, uint32_t value) { return tn_put_varint(out, value); }

uint8_t *tn_put_u32(uint8_t *out, uint32_t value) {
    for (int i = 0; i < 4; i++, value >>= 8) *out++ = (uint8_t)value;
    return out;
}

uint8_t *tn_put_option(uint8_t *out, bool given, uint64_t value) {
    *out++ = given;
    return given ? tn_put_varint(out, value) : out;
}

uint8_t *tn_put_list(uint8_t *out, const void *items, size_t count, size_t item_size) {
    return tn_put(tn_put_varint(out, count), items, count * item_size);
}

uint8_t *tn_put_bytes(uint8_t *out, const tines_bytes *bytes) {
    return tn_put_list(out, bytes->data, bytes->size, 1);
}

uint8_t *tn_put_header(uint8_t *out, tn_tag tag, const tines_id *from) {
    *out++ = TINES_WIRE_VERSION;
    *out++ = (uint8_t)tag;
    return tn_put(out, from, sizeof *from);
}

TN_NO_INLINE uint8_t *tn_begin_frame(tines_node *node, tn_tag tag) {
    return tn_put_header(node->frame, tag, &node->config.id);
}

uint8_t *tn_put_head(uint8_t *out, const tines_id *observer, uint64_t seq, uint64_t age_ms) {
    return tn_put_varint(tn_put_varint(tn_put(out, observer, sizeof *observer), seq), age_ms);
}

uint8_t *tn_put_body(uint8_t *out, const tn_view *view) {
    out = tn_put_option(out, view->has_observed_at, view->observed_at);
    out = tn_put_bytes(out, &view->topic);
    out = tn_put_bytes(out, &view->payload);
    *out++ = view->to != NULL;
    if (view->to) out = tn_put_varint(tn_put(out, view->to, sizeof *view->to), view->lifetime_ms);
    *out++ = view->sig_version != 0;
    if (view->sig_version == 0) return out;
    *out++ = view->sig_version;
    *out++ = view->sig_algo;
    return tn_put_bytes(out, &view->sig);
}

void tn_build_body(tn_view *view, uint8_t *out) {
    view->body.size = (size_t)(tn_put_body(out, view) - out);
    view->body.data = out;
}

bool tn_bit(const uint8_t *bits, size_t index) { return bits[index / 8] >> index % 8 & 1; }

void tn_set_bit(uint8_t *bits, size_t index) { bits[index / 8] |= (uint8_t)(1u << index % 8); }

void tn_identify(const tn_view *view, tines_id *id) {
    tn_hash hash;
    tn_hash_start(&hash);
    tn_hash_bytes(&hash, view->observer->bytes, TINES_ID_SIZE);
    tn_hash_integer(&hash, 8, view->seq);
    tn_hash_integer(&hash, 2, view->topic.size);
    tn_hash_bytes(&hash, view->topic.data, view->topic.size);
    tn_hash_integer(&hash, 2, view->payload.size);
    tn_hash_bytes(&hash, view->payload.data, view->payload.size);
    tn_hash_integer(&hash, 1, view->to != NULL);
    if (view->to) tn_hash_bytes(&hash, view->to->bytes, TINES_ID_SIZE);
    tn_hash_output(&hash, id->bytes, TINES_ID_SIZE);
}

uint64_t tn_salted_hash(uint32_t salt, const tines_id *id) {
    tn_hash hash;
    tn_hash_start(&hash);
    tn_hash_integer(&hash, 4, salt);
    tn_hash_bytes(&hash, id->bytes, TINES_ID_SIZE);
    tn_hash_finish(&hash);
    return (uint64_t)hash.state[1] << 32 | hash.state[0];
}

void tn_filter_positions(uint32_t salt, const tines_id *id, size_t size, size_t positions[3]) {
    uint64_t hash = tn_salted_hash(salt, id);
    for (int i = 0; i < 3; i++, hash >>= 16) positions[i] = (uint16_t)hash & (8 * size - 1);
}
