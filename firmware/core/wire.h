/* The codec. Decoding copies nothing: what it returns points into the bytes it was given. */
#ifndef TINES_WIRE_H
#define TINES_WIRE_H

#include "tines.h"

#define TN_HEADER_SIZE 18 /* version, tag and sender */
#define TN_MAX_HEAD 36    /* observer, seq and age_ms */
#define TN_MAX_FILTER 512
#define TN_MAX_IDS 90
#define TN_SHORT_ID_SIZE 8
#define TN_PRINT_SIZE 4
#define TN_PARTS 8 /* of a span */

typedef enum tn_tag {
    TN_SUMMARY,
    TN_OBS,
    TN_FRAG,
    TN_ACK,
    TN_DIGEST,
    TN_PROBE,
    TN_OFFER,
    TN_PACK,
    TN_ANSWER,
    TN_HOLDING
} tn_tag;

/* Once `bad` is set it stays set, and what was read is meaningless but safe to have read. */
typedef struct tn_reader {
    tines_bytes bytes;
    size_t taken;
    bool bad;
} tn_reader;

/* An observation. */
typedef struct tn_view {
    const tines_id *observer;
    const tines_id *to; /* NULL for a fact */
    bool has_observed_at;
    uint8_t sig_version, sig_algo; /* 0 when unsigned */
    tines_bytes topic, payload, sig;
    tines_bytes body; /* the encoding after age_ms */
    uint64_t seq, age_ms, observed_at, lifetime_ms;
} tn_view;

/* Only the fields of its tag are set. */
typedef struct tn_frame {
    tn_tag tag;
    const tines_id *from;
    const tines_id *id; /* Frag; the XOR of a Digest */
    uint32_t number;    /* the salt, nonce or token */
    uint8_t index;      /* Frag */
    uint8_t count;      /* of fragments, ids, short ids, spans or packed facts */
    tines_bytes data;   /* bits, a fragment, or the items of the list */
    tn_view obs;
#if TINES_SYNC
    tines_bytes observers; /* Pack */
    uint64_t fact_count;   /* Digest, as is the rest */
    tines_retention keeps;
    uint8_t keeps_given; /* a bit for each option, lowest first */
#endif
} tn_frame;

static inline uint32_t tn_u32_at(const uint8_t *at) {
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

tn_reader tn_reader_at(const uint8_t *data, size_t size);
#define tn_reader_of(bytes) tn_reader_at((bytes).data, (bytes).size)

size_t tn_left(const tn_reader *reader);
void tn_rest(const tn_reader *reader, tines_bytes *rest);

/* Whether it has come to the end, and met nothing bad. */
bool tn_took_all(const tn_reader *reader);

const uint8_t *tn_take(tn_reader *reader, size_t size);
const tines_id *tn_take_id(tn_reader *reader);
uint8_t tn_take_u8(tn_reader *reader, uint8_t max);
uint64_t tn_take_varint(tn_reader *reader, uint64_t max);

/* The same, for any value that fits. */
uint8_t tn_take_byte(tn_reader *reader);
uint32_t tn_take_u32(tn_reader *reader);
uint64_t tn_take_u64(tn_reader *reader);

/* A length from `min` to `max`, and that many bytes. */
void tn_take_bytes(tn_reader *reader, tines_bytes *bytes, size_t min, size_t max);

/* A count from 1 to `max`, which it returns, and that many items. */
uint8_t tn_take_list(tn_reader *reader, tines_bytes *items, size_t item_size, uint8_t max);

/* The first two fields of a body, for those who have read no more of it. */
void tn_take_topic(tn_reader *reader, tn_view *view);
void tn_take_body(tn_reader *reader, tn_view *view);

/* Everything after the observer. */
void tn_take_observation(tn_reader *reader, tn_view *view);

bool tn_decode_observation(tines_bytes bytes, tn_view *view);

/* 0, or why the frame is dropped. */
int tn_decode(tines_bytes bytes, bool sync, tn_frame *frame);

/* Each writes at `out`, where the caller has made sure of room, and returns the end. */
uint8_t *tn_put(uint8_t *out, const void *bytes, size_t size);
uint8_t *tn_put_varint(uint8_t *out, uint64_t value);
uint8_t *tn_put_number(uint8_t *out, uint32_t value); /* as a varint */
uint8_t *tn_put_u32(uint8_t *out, uint32_t value);    /* as four bytes, little-endian */
uint8_t *tn_put_option(uint8_t *out, bool given, uint64_t value);
uint8_t *tn_put_list(uint8_t *out, const void *items, size_t count, size_t item_size);
uint8_t *tn_put_bytes(uint8_t *out, const tines_bytes *bytes);
uint8_t *tn_put_header(uint8_t *out, tn_tag tag, const tines_id *from);
uint8_t *tn_begin_frame(tines_node *node, tn_tag tag); /* its header, in node->frame */
uint8_t *tn_put_head(uint8_t *out, const tines_id *observer, uint64_t seq, uint64_t age_ms);
uint8_t *tn_put_body(uint8_t *out, const tn_view *view);

/* Put its body at `out`, and have `view->body` say so. */
void tn_build_body(tn_view *view, uint8_t *out);

void tn_identify(const tn_view *view, tines_id *id);

/* The first two words of BLAKE2s-256(salt ‖ id). */
uint64_t tn_salted_hash(uint32_t salt, const tines_id *id);

/* An id's three bits in a Bloom filter of `size` bytes, which is a power of two. */
void tn_filter_positions(uint32_t salt, const tines_id *id, size_t size, size_t positions[3]);

bool tn_bit(const uint8_t *bits, size_t index);
void tn_set_bit(uint8_t *bits, size_t index);

#if TINES_SYNC
typedef struct tn_span {
    uint8_t depth;
    uint64_t prefix;
    const uint8_t *prints;
} tn_span;

void tn_take_span(tn_reader *reader, tn_span *span);
void tn_take_packed_fact(tn_reader *reader, tines_bytes observers, tn_view *view);
uint8_t *tn_put_limit(uint8_t *out, uint64_t limit);
void tn_take_sync_fields(tn_reader *reader, tn_frame *frame);
void tn_print(uint32_t token, uint64_t count, const tines_id *ids_xor, uint8_t print[TN_PRINT_SIZE]);
#endif

#endif
