/* Joins fragments. It sees only a contact's table of partials. */
#ifndef TINES_REASSEMBLY_H
#define TINES_REASSEMBLY_H

#include "wire.h"

typedef enum tn_progress { TN_INCOMPLETE, TN_OVERSIZED, TN_JOINED } tn_progress;

/* An encoding, not yet checked. Its bytes last until the table next changes. */
typedef struct tn_joined {
    tines_bytes bytes;
    uint64_t head_at;
} tn_joined;

tn_progress tn_reassemble(tines_partial *partials, const tines_limits *limits, const tn_frame *fragment,
                          uint64_t now, tn_joined *joined);

tines_partial *tn_find_partial(tines_partial *partials, const tines_limits *limits, const tines_id *id);
void tn_drop_partial(tines_partial *partials, const tines_limits *limits, const tines_id *id);

#endif
