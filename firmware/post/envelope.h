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
    uint64_t first; /* number of its page */
    const tines_id *board;
    const uint8_t *stream;
    tines_bytes runs;
} tn_slip;

bool tn_is_reserved_topic(tines_bytes topic);

/* Whether this is an envelope of our version with a whole label. Its part may be any. */
bool tn_read_envelope(const tn_view *mail, tn_envelope *envelope);

/* All but `rest`. */
uint8_t *tn_put_envelope(uint8_t *out, const tn_envelope *envelope);

bool tn_read_letter(tines_bytes text, tn_letter *letter);
uint8_t *tn_put_letter(uint8_t *out, const tn_letter *letter);

bool tn_read_slip(const tn_envelope *envelope, tn_slip *slip);

/* TN_NO_MARK for a number of another page. */
tn_mark tn_slip_mark(const tn_slip *slip, uint64_t number);

bool tn_mark_rises(uint32_t from, uint32_t to);

/* ---- hpke.c. `sealed` is the encapsulated key, `size` bytes of text, and the tag. ---- */

typedef struct tn_binding {
    const tines_id *observer, *to;
    tines_bytes label;
} tn_binding;

/* `random` is 32 fresh bytes. Returns false if `their_key` is of low order. */
bool tn_seal_letter(uint8_t *sealed, size_t size, const uint8_t their_key[TN_KEY_SIZE],
                    const uint8_t random[TN_KEY_SIZE], const tn_binding *binding);

bool tn_open_letter(uint8_t *sealed, size_t size, const uint8_t private_key[TN_KEY_SIZE],
                    const uint8_t public_key[TN_KEY_SIZE], const tn_binding *binding);

#endif
