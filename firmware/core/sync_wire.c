/* The codec's share of the optional frames. */
#include "blake2s.h"
#include "wire.h"

#if TINES_SYNC

#define MAX_DEPTH 20
#define MAX_SPANS 32
#define MAX_SHORT_IDS 180
#define MAX_PACKED 64
#define MAX_ANSWER 32

void tn_take_span(tn_reader *reader, tn_span *span) {
    span->depth = tn_take_u8(reader, MAX_DEPTH);
    span->prefix = tn_take_varint(reader, ((uint64_t)1 << 3 * span->depth) - 1);
    span->prints = tn_take(reader, TN_PARTS * TN_PRINT_SIZE);
}

void tn_take_packed_fact(tn_reader *reader, tines_bytes observers, tn_view *view) {
    size_t offset = (size_t)tn_take_byte(reader) * TINES_ID_SIZE;
    view->observer = offset < observers.size ? (const tines_id *)(observers.data + offset) : NULL;
    tn_take_observation(reader, view);
    if (!view->observer || view->to) reader->bad = true;
}

/* Check a list whose items vary in size, and leave them in `data` to be taken again. */
static void take_spans_or_facts(tn_reader *reader, tn_frame *frame, uint8_t max) {
    frame->count = (uint8_t)tn_take_varint(reader, max);
    tn_rest(reader, &frame->data);
    if (frame->count == 0) reader->bad = true;
    for (uint8_t i = 0; i < frame->count && !reader->bad; i++) {
        tn_span span;
        if (frame->tag == TN_PROBE)
            tn_take_span(reader, &span);
        else
            tn_take_packed_fact(reader, frame->observers, &frame->obs);
    }
}

static uint64_t take_limit(tn_reader *reader, tn_frame *frame, size_t index) {
    if (!tn_take_u8(reader, 1)) return TINES_NONE;
    tn_set_bit(&frame->keeps_given, index);
    return tn_take_u64(reader);
}

uint8_t *tn_put_limit(uint8_t *out, uint64_t limit) { return tn_put_option(out, limit != TINES_NONE, limit); }

void tn_take_sync_fields(tn_reader *reader, tn_frame *frame) {
    frame->number = tn_take_u32(reader);
    switch (frame->tag) {
    case TN_DIGEST:
        frame->fact_count = tn_take_u64(reader);
        frame->id = tn_take_id(reader);
        frame->keeps_given = 0;
        frame->keeps.room = take_limit(reader, frame, 0);
        frame->keeps.max_age_ms = take_limit(reader, frame, 1);
        frame->keeps.keep_per_topic = take_limit(reader, frame, 2);
        break;
    case TN_PROBE: take_spans_or_facts(reader, frame, MAX_SPANS); break;
    case TN_OFFER: frame->count = tn_take_list(reader, &frame->data, TN_SHORT_ID_SIZE, MAX_SHORT_IDS); break;
    case TN_PACK:
        tn_take_list(reader, &frame->observers, TINES_ID_SIZE, MAX_PACKED);
        take_spans_or_facts(reader, frame, MAX_PACKED);
        break;
    default: tn_take_bytes(reader, &frame->data, 1, MAX_ANSWER); break;
    }
}

void tn_print(uint32_t token, uint64_t count, const tines_id *ids_xor, uint8_t print[TN_PRINT_SIZE]) {
    tn_hash hash;
    tn_hash_start(&hash);
    tn_hash_integer(&hash, 4, token);
    tn_hash_integer(&hash, 8, count);
    tn_hash_bytes(&hash, ids_xor->bytes, TINES_ID_SIZE);
    tn_hash_output(&hash, print, TN_PRINT_SIZE);
}

#endif
