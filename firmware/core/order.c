/* Youngest first, for a store that has no order and a node that has no room to sort. */
#include "core.h"

void tn_rank_of(const tines_record *record, tines_rank *rank) {
    rank->stored_at = record->stored_at;
    rank->age_ms = record->age_ms;
    rank->seq = record->state == TINES_FACT ? record->seq : record->serial;
    tn_copy_id(&rank->id, &record->id);
}

void tn_copy_rank(tines_rank *to, const tines_rank *from) { *to = *from; }

bool tn_younger(const tines_rank *a, const tines_rank *b) {
    /* Compares stored_at - age_ms, with each age moved to the other side and the carries kept. */
    uint64_t left = a->stored_at + b->age_ms, right = b->stored_at + a->age_ms;
    bool left_carry = left < b->age_ms, right_carry = right < a->age_ms;
    if (left_carry != right_carry) return left_carry;
    if (left != right) return left > right;
    if (a->seq != b->seq) return a->seq > b->seq;
    return tn_compare_ids(&a->id, &b->id) > 0;
}

bool tn_find_oldest(tines_node *node, tines_state state,
                    bool (*counts)(const tines_node *, const tines_record *), tines_record *oldest) {
    bool found = false;
    tines_record record;
    tines_rank rank, oldest_rank;
    for (uint32_t cursor = 0; tn_next(node, &cursor, &record);) {
        tn_rank_of(&record, &rank);
        if (record.state != state || (counts && !counts(node, &record)) ||
            (found && tn_younger(&rank, &oldest_rank)))
            continue;
        *oldest = record;
        tn_copy_rank(&oldest_rank, &rank);
        found = true;
    }
    return found;
}

/* Count the facts strictly between two ranks, but stop at `enough`. `last` gets the last one counted. */
static uint32_t count_between(tines_node *node, const tines_rank *after, const tines_rank *before,
                              uint32_t enough, tines_rank *last) {
    uint32_t count = 0;
    tines_record record;
    tines_rank rank;
    for (uint32_t cursor = 0; count < enough && tn_next_fact(node, &cursor, &record);) {
        tn_rank_of(&record, &rank);
        if ((after && !tn_younger(after, &rank)) || (before && !tn_younger(&rank, before))) continue;
        count++;
        if (last) tn_copy_rank(last, &rank);
    }
    return count;
}

bool tn_any_fact_after(tines_node *node, const tines_rank *after) {
    return count_between(node, after, NULL, 1, NULL) > 0;
}

/* Quickselect. A log is roughly in order of age, so the middle of a scan is a good pivot. */
bool tn_nth_fact(tines_node *node, const tines_rank *after, uint32_t n, tines_rank *nth) {
    tines_rank young_bound, old_bound;
    const tines_rank *before = NULL;
    uint32_t inside = count_between(node, after, NULL, UINT32_MAX, NULL);
    if (inside <= n) return false;

    while (count_between(node, after, before, inside / 2 + 1, nth) > 0 && !node->read_failed) {
        uint32_t position = count_between(node, after, nth, UINT32_MAX, NULL) + 1;
        if (position == n) return true;
        if (position > n) {
            tn_copy_rank(&old_bound, nth);
            before = &old_bound;
            inside = position - 1;
        } else {
            tn_copy_rank(&young_bound, nth);
            after = &young_bound;
            inside -= position;
            n -= position;
        }
    }
    return false;
}

bool tn_batch_wants(const tn_batch *batch, const tines_rank *after, const tines_rank *rank) {
    return (!after || tn_younger(after, rank)) &&
           (batch->count < TN_BATCH || tn_younger(rank, &batch->ranks[TN_BATCH - 1]));
}

void tn_batch_add(tn_batch *batch, const tines_rank *rank) {
    if (batch->count < TN_BATCH) batch->count++;
    tines_rank *place = &batch->ranks[batch->count - 1];
    for (; place > batch->ranks && tn_younger(rank, place - 1); place--) tn_copy_rank(place, place - 1);
    tn_copy_rank(place, rank);
}
