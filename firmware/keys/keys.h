/* What the core, the post and the radio call in this folder. Terms are those of docs/identity.md. */
#ifndef TINES_KEYS_PRIVATE_H
#define TINES_KEYS_PRIVATE_H

#include "../core/core.h"

#if TINES_KEYS

#include "../crypto/crypto.h"
#include "tines_keys.h"

/* Whether tines_keys_start has been called. Nothing else here is for a node on which it has not. */
static inline bool tn_keyed(const tines_node *node) { return node->keys.is_keyed; }

#define TN_IF_KEYED(node, statement)                                                                         \
    do {                                                                                                     \
        if (tn_keyed(node)) statement;                                                                       \
    } while (0)

/* ---- identity.c: what `tines fleet` wrote, and what follows from its secret ---- */

typedef enum tn_key_use { TN_SIGN_KEY, TN_LINK_KEY, TN_MAIL_KEY } tn_key_use;

/* Derived afresh, for two hashes. Wipe it after use. */
void tn_private_key(const tines_node *node, tn_key_use use, uint8_t key[TN_KEY_SIZE]);
const uint8_t *tn_public_key(const tines_node *node, tn_key_use use);
const uint8_t *tn_fleet_key(const tines_node *node);

/* Of our own Robot record. */
static inline uint32_t tn_own_serial(const tines_node *node) { return node->keys.serial; }

/* TINES_OK, or why the node writes nothing and takes nothing: it has been removed, or failed to start. */
static inline tines_status tn_standing(const tines_node *node) { return (tines_status)node->keys.standing; }

/* Cannot fail. */
void tn_random(tines_node *node, uint8_t *out, size_t size);

/* ---- roster.c. It leaves node->frame alone. A read that fails sets read_failed and finds nothing. ---- */

typedef enum tn_kind { TN_NO_ENTRY, TN_ROBOT, TN_BOARD, TN_REMOVAL, TN_HEIR, TN_END } tn_kind;

#define TN_MAX_RECORD (2 + 5 + 1 + TINES_MAX_NAME + 3 * TN_KEY_SIZE) /* a record's payload */

/* All that the roster says of one name. */
typedef struct tn_member {
    tines_id id;
    uint32_t serial;        /* of its entry */
    uint32_t removal, heir; /* the serials of those records, or 0 */
    bool was_expelled;      /* it has a Removal that is not early */
    uint8_t kind;           /* of its entry: a tn_kind up to TN_REMOVAL */
    uint8_t entry_size, name_at, fields_at;
    uint8_t entry[TN_MAX_RECORD];
} tn_member;

/* Returns whether it has an entry. `member` is filled in either way. */
bool tn_look_up(tines_node *node, const tines_id *id, tn_member *member);

/* Of a member whose entry is a Robot. */
static inline const uint8_t *tn_key_of(const tn_member *robot, tn_key_use use) {
    return robot->entry + robot->fields_at + use * TN_KEY_SIZE;
}

/* The keeper of a member whose entry is a Board, if it counts. `keeper` may be `board`. */
bool tn_keeper_of(tines_node *node, const tn_member *board, tn_member *keeper);

/* Goes up whenever the roster changes. It starts afresh at each boot. */
static inline uint32_t tn_roster_changes(const tines_node *node) { return node->keys.changes; }

/* ---- signatures.c ---- */

/* `view->body` is unsigned, and lies at `body` with room for 67 bytes more. Sign it there, and update `view`.
 */
void tn_sign(const tines_node *node, tn_view *view, uint8_t *body);

/* TINES_OK, or why it is refused. It may learn a record, which moves the store's records. */
tines_status tn_judge(tines_node *node, const tn_view *view, const tines_id *id);

/* ---- gate.c: who may have a session. It leaves node->frame alone, so a transport's poll may call it. ----
 */

#define TN_MAX_INTRODUCTION (1 + 5 + 1 + TINES_MAX_NAME + 5 + 5 + 1 + 2 * TN_KEY_SIZE + TN_SIGNATURE_SIZE)

/* The rows of docs/sealed.md. A board has no twins' evidence to keep, so it refuses one at once. */
typedef enum tn_verdict {
    TN_LET_IN,
    TN_GATE_VERSION,
    TN_GATE_FOREIGN,
    TN_GATE_REMOVED,
    TN_GATE_ECHO,
    TN_GATE_TWIN,
    TN_GATE_NO_ROOM /* its record is right, but the roster or the store cannot take it */
} tn_verdict;

typedef struct tn_admitted {
    tines_id id;
    uint32_t serial;
} tn_admitted;

/* Returns its size. */
size_t tn_introduce(const tines_node *node, uint8_t out[TN_MAX_INTRODUCTION]);

/* A record that it brings goes into the roster, for one signature check. `peer` is set for TN_LET_IN. */
tn_verdict tn_admit_peer(tines_node *node, const uint8_t link_key[TN_KEY_SIZE], tines_bytes introduction,
                         tn_admitted *peer);

/* It reads the store, so ask only when tn_roster_changes has moved. */
bool tn_still_admitted(tines_node *node, const tn_admitted *peer);

/* ---- stamps.c ---- */

static inline uint64_t tn_fleet_ms(const tines_node *node) { return node->now + node->keys.time.lead; }

/* The `observed_at` of mail that is written now. */
static inline uint64_t tn_mail_stamp(const tines_node *node) {
    return (uint64_t)0xF5 << 48 | (tn_fleet_ms(node) & (((uint64_t)1 << 48) - 1));
}

#else
#define TN_IF_KEYED(node, statement) ((void)0)
#endif

#endif
