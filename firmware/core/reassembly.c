#include "reassembly.h"

#include <string.h>

tines_partial *tn_find_partial(tines_partial *partials, const tines_limits *limits, const tines_id *id) {
    for (uint32_t i = 0; i < limits->reassemblies; i++)
        if (partials[i].count > 0 && memcmp(&partials[i].id, id, sizeof *id) == 0) return &partials[i];
    return NULL;
}

/* A free slot, or else one that has been silent for too long, or NULL. */
static tines_partial *reusable_partial(tines_partial *partials, const tines_limits *limits, uint64_t now) {
    tines_partial *stalest = partials;
    for (uint32_t i = 0; i < limits->reassemblies; i++) {
        tines_partial *partial = &partials[i];
        if (partial->count == 0) return partial;
        if (partial->last < stalest->last ||
            (partial->last == stalest->last && memcmp(&partial->id, &stalest->id, sizeof partial->id) < 0))
            stalest = partial;
    }
    return now - stalest->last > limits->reassembly_ms ? stalest : NULL;
}

static size_t piece_start(const tines_partial *partial, size_t index) {
    return index > 0 ? partial->ends[index - 1] : 0;
}

static bool has_piece(const tines_partial *partial, size_t index) {
    return partial->ends[index] > piece_start(partial, index);
}

static bool insert_piece(tines_partial *partial, size_t index, tines_bytes piece) {
    size_t start = piece_start(partial, index), total = partial->ends[partial->count - 1];
    if (total + piece.size > sizeof partial->data) return false;
    memmove(partial->data + start + piece.size, partial->data + start, total - start);
    memcpy(partial->data + start, piece.data, piece.size);
    for (size_t i = 0; i < partial->count; i++)
        if (i >= index) partial->ends[i] = (uint16_t)(partial->ends[i] + piece.size);
    return true;
}

tn_progress tn_reassemble(tines_partial *partials, const tines_limits *limits, const tn_frame *fragment,
                          uint64_t now, tn_joined *joined) {
    tines_partial *partial = tn_find_partial(partials, limits, fragment->id);
    if (!partial || partial->count != fragment->count) {
        if (!partial) partial = reusable_partial(partials, limits, now);
        if (!partial) return TN_INCOMPLETE;
        partial->id = *fragment->id;
        partial->count = fragment->count;
        memset(partial->ends, 0, sizeof partial->ends);
    }

    partial->last = now;
    if (has_piece(partial, fragment->index)) return TN_INCOMPLETE;
    if (!insert_piece(partial, fragment->index, fragment->data)) {
        partial->count = 0;
        return TN_OVERSIZED;
    }
    if (fragment->index == 0) partial->head_at = now;

    for (size_t i = 0; i < partial->count; i++)
        if (!has_piece(partial, i)) return TN_INCOMPLETE;
    joined->bytes = tines_bytes_of(partial->data, partial->ends[partial->count - 1]);
    joined->head_at = partial->head_at;
    partial->count = 0;
    return TN_JOINED;
}

void tn_drop_partial(tines_partial *partials, const tines_limits *limits, const tines_id *id) {
    tines_partial *partial = tn_find_partial(partials, limits, id);
    if (partial) partial->count = 0;
}
