/* Making room. Each step picks its next victim afresh, because a change may move every record. */
#include "sync.h"

typedef struct trimming {
    tines_node *node;
    size_t dropped;
    tines_status status;
} trimming;

static bool drop_body(trimming *trim, tines_record *record) {
    if (trim->status != TINES_OK) return false;
    trim->status = record->state == TINES_FACT ? tn_remove(trim->node, record)
                                               : tn_set_state(trim->node, record, TINES_CLOSED);
    if (trim->status == TINES_OK) trim->dropped++;
    return trim->status == TINES_OK;
}

static bool find_oldest(tines_node *node, tines_state state, tines_record *oldest) {
    bool found = false;
    tines_record record;
    tines_rank rank, oldest_rank;
    for (uint32_t cursor = 0; tn_next(node, &cursor, &record);) {
        tn_rank_of(&record, &rank);
        if (record.state != state || (found && tn_younger(&rank, &oldest_rank))) continue;
        *oldest = record;
        oldest_rank = rank;
        found = true;
    }
    return found;
}

/* Bring `count` down to `limit` if there are enough records in this state, and return it. */
static uint32_t drop_oldest(trimming *trim, tines_state state, uint32_t count, uint64_t limit) {
    tines_record record;
    while (count > limit && find_oldest(trim->node, state, &record) && drop_body(trim, &record)) count--;
    return count;
}

static void keep_per_topic(trimming *trim, uint64_t keep) {
    tines_topic_cursor cursor = {false, 0, {0}};
    tines_record record;
    for (uint32_t count; (count = tn_next_topic(trim->node, TINES_TEXT(""), true, &cursor)) > 0;) {
        tines_bytes topic = tines_bytes_of(cursor.topic, cursor.size);
        while (count > keep && tn_least_new(trim->node, topic, &record) && drop_body(trim, &record)) count--;
    }
}

static void drop_older_than(trimming *trim, uint64_t max_age_ms) {
    tines_record record;
    for (uint32_t cursor = 0; tn_next_fact(trim->node, &cursor, &record);)
        if (tn_age(trim->node, &record) > max_age_ms && drop_body(trim, &record)) cursor = 0;
}

tines_status tines_trim(tines_node *node, const tines_trim_policy *policy, uint64_t now, size_t *dropped) {
    trimming trim = {node, 0, TINES_OK};
    tn_begin(node, now);
    if (policy->keep_per_topic != TINES_NONE) keep_per_topic(&trim, policy->keep_per_topic);
    if (policy->max_age_ms != TINES_NONE) drop_older_than(&trim, policy->max_age_ms);

    tn_counts counts = tn_count(node);
    uint32_t bodies = drop_oldest(&trim, TINES_FACT, counts.facts, policy->max_facts) + counts.mail;
    bodies = drop_oldest(&trim, TINES_FACT, bodies, policy->max_count);
    bodies = drop_oldest(&trim, TINES_RELEASED, bodies, policy->max_count);
    drop_oldest(&trim, TINES_CARRIED, bodies, policy->max_count);

    TN_IF_SYNC(node, tn_sync_trimmed(node, policy));
    if (dropped) *dropped = trim.dropped;
    return tn_outcome(node, trim.status);
}
