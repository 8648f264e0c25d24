/* Mail on a board with keys. tines_observe_to, tines_inbox and tines_done need nothing from here: once the
 * node has its identity they seal, open, keep order and write receipts. This adds options and outcomes.
 * docs/board-keys.md is the manual. */
#ifndef TINES_POST_H
#define TINES_POST_H

#include "../keys/tines_keys.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TINES_URGENT 1u  /* its recipient is handed it at once, and ahead of its other mail */
#define TINES_REPLACE 2u /* its recipient drops this board's earlier mail on that topic */

/* tines_observe_to, for another member, with any of those options. */
tines_status tines_send(tines_node *node, const tines_id *to, tines_bytes topic, tines_bytes payload,
                        uint64_t lifetime_ms, unsigned options, uint64_t now, tines_id *id);

typedef enum tines_outcome {
    TINES_MAIL_PENDING = 0,   /* there is no word yet */
    TINES_MAIL_DELIVERED = 1, /* it is on its recipient's disk */
    TINES_MAIL_DONE = 2,      /* a program there has closed it */
    TINES_MAIL_CANCELLED = 3, /* it was replaced before any program was handed it */
    TINES_MAIL_EXPIRED = 4 /* its life ended with no word. It may have arrived, and a late receipt says so. */
} tines_outcome;

/* What has become of mail that this board sent to another member. TINES_NOT_FOUND once it is forgotten. */
tines_status tines_outcome_of(tines_node *node, const tines_id *id, uint64_t now, tines_outcome *outcome);

#ifdef __cplusplus
}
#endif
#endif
