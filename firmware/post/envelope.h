/* The envelope and the letter of docs/identity.md, and the slips of docs/receipts.md. Nothing here keeps
 * state, and what a reader returns points into the bytes that it was given. */
#ifndef TINES_ENVELOPE_H
#define TINES_ENVELOPE_H

#include "../core/wire.h"
#include "../crypto/crypto.h"

#define TN_ENVELOPE_TOPIC "$tines/m"
#define TN_STREAM_SIZE 8
#define TN_MAX_ENVELOPE_START 26 /* the version, the part and the longest label */
#define TN_MAX_LETTER 1136
#define TN_SEALING (TN_KEY_SIZE + TN_TAG_SIZE)
#define TN_PAGE 512u
#define TN_URGENT 1u   /* of a label's flags */
#define TN_REPLACES 1u /* of a letter's */

typedef enum tn_part { TN_WHOLE, TN_HEAD, TN_TAIL, TN_RECEIPT, TN_CANCEL } tn_part;

typedef enum tn_mark { TN_NO_MARK, TN_DELIVERED, TN_DONE, TN_CANCELLED, TN_UNREAD, TN_WITHDRAWN } tn_mark;

typedef struct tn_envelope {
    uint64_t number;
    const uint8_t *stream;
    uint32_t key;
    uint8_t part, flags;
    tines_bytes label, rest; /* set by the reader */
} tn_envelope;

typedef struct tn_letter {
    uint64_t follows_number, follows_life_ms;
    const uint8_t *follows_stream; /* NULL if it has no predecessor */
    tines_bytes topic, value;
    uint8_t flags;
} tn_letter;

typedef struct tn_slip {
    uint64_t page;
    const tines_id *board;
    const uint8_t *stream;
    uint8_t *marks;      /* the caller's room for TN_PAGE of them */
    uint32_t first, end; /* its page's first number, modulo 2^32, and the one past its last mark */
} tn_slip;

bool tn_is_envelope(const tn_view *mail);

/* Whether this is an envelope of our version with a whole label. Its part may be any. */
bool tn_read_envelope(const tn_view *mail, tn_envelope *envelope);

/* All but `rest`. */
uint8_t *tn_put_envelope(uint8_t *out, const tn_envelope *envelope);

bool tn_read_letter(tines_bytes text, tn_letter *letter);
uint8_t *tn_put_letter(uint8_t *out, const tn_letter *letter);

bool tn_read_slip(const tn_envelope *envelope, tn_slip *slip);

static inline uint32_t tn_slip_mark(const tn_slip *slip, uint32_t number) {
    return number - slip->first < TN_PAGE ? slip->marks[number - slip->first] : TN_NO_MARK;
}

bool tn_mark_rises(uint32_t from, uint32_t to);

/* ---- hpke.c. `sealed` is the encapsulated key, `size` bytes of text, and the tag. ---- */

typedef struct tn_binding {
    const tines_id *observer, *to;
    const uint8_t *key; /* the recipient's public one */
    tines_bytes label;
} tn_binding;

/* Open it in place with the recipient's key, or seal it with 32 fresh random bytes. Returns false if it does
 * not open, or a public key is of low order. */
bool tn_hpke(uint8_t *sealed, size_t size, const uint8_t private_key[TN_KEY_SIZE], const tn_binding *binding,
             bool opens);

#endif
