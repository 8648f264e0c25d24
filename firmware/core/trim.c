/* Making room when the program asks. Each step picks its next victim afresh, because a change may move
 * every record.
 *
 * With `spare_unsent`, a trim does not see the node's own facts that no peer has yet. If there are any, the
 * trim is run again later on the facts that were there: wholly once a peer has them, or for one fact at a
 * time when their room is needed. */
#include "sync.h"

typedef struct trimming {
    tines_node *node;
    size_t dropped;
    tines_status status;
#if TINES_SYNC
    bool drops_one;
#endif
} trimming;

static bool drop_body(trimming *trim, tines_record *record) {
    if (trim->status != TINES_OK) return false;
#if TINES_SYNC
    if (trim->drops_one) {
        if (trim->dropped == 0 && tn_drop(trim->node, record) == TINES_OK) trim->dropped++;
        return false;
    }
#endif
    trim->status = record->state == TINES_FACT ? tn_remove(trim->node, record)
                                               : tn_set_state(trim->node, record, TINES_CLOSED);
    if (trim->status == TINES_OK) trim->dropped++;
    return trim->status == TINES_OK;
}

/* Bring `count` down to `limit` if there are enough records in this state, and return it. */
static uint32_t drop_oldest(trimming *trim, tines_state state, uint32_t count, const uint64_t *limit) {
    tines_record record;
    while (count > *limit && tn_find_oldest(trim->node, state, NULL, &record) && drop_body(trim, &record))
        count--;
    return count;
}

static void keep_per_topic(trimming *trim, uint64_t keep) {
    tines_topic_cursor cursor;
    cursor.started = false;
    tines_record record;
    for (uint32_t count; (count = tn_next_fact_topic(trim->node, &cursor)) > 0;) {
        while (count > keep && tn_least_new(trim->node, &cursor, &record) && drop_body(trim, &record))
            count--;
    }
}

static void drop_older_than(trimming *trim, uint64_t max_age_ms) {
    tines_record record;
    for (uint32_t cursor = 0; tn_next_fact(trim->node, &cursor, &record);)
        if (tn_age(trim->node, &record) > max_age_ms && drop_body(trim, &record)) cursor = 0;
}

static void apply(trimming *trim, const tines_trim_policy *policy) {
    if (policy->keep_per_topic != TINES_NONE) keep_per_topic(trim, policy->keep_per_topic);
    if (policy->max_age_ms != TINES_NONE) drop_older_than(trim, policy->max_age_ms);

    tn_counts counts = tn_count(trim->node);
    uint32_t bodies = drop_oldest(trim, TINES_FACT, counts.facts, &policy->max_facts) + counts.mail;
    bodies = drop_oldest(trim, TINES_FACT, bodies, &policy->max_count);
    bodies = drop_oldest(trim, TINES_RELEASED, bodies, &policy->max_count);
    drop_oldest(trim, TINES_CARRIED, bodies, &policy->max_count);
}

#if TINES_SYNC
static size_t trim_again(tines_node *node, bool drops_one) {
    if (!node->spared.is_pending) return 0;
    /* It leaves mail alone, so that none is closed but in a call of the program's. */
    const tines_retention *kept = &node->trimmed_to;
    tines_trim_policy policy = {kept->keep_per_topic, kept->max_age_ms, kept->room, TINES_NONE};
    trimming trim = {node, 0, TINES_OK, drops_one};
    node->hidden = TN_FACTS_SINCE_TRIM;
    apply(&trim, &policy);
    node->hidden = TN_NO_FACTS;
    return trim.dropped;
}

bool tn_trim_one_spared(tines_node *node) {
    /* Topics are read into the frame, which may hold the body that is waiting for room. */
    uint8_t start_of_frame[TN_MAX_TOPIC_END];
    memcpy(start_of_frame, node->frame, sizeof start_of_frame);
    size_t dropped = trim_again(node, true);
    memcpy(node->frame, start_of_frame, sizeof start_of_frame);
    return dropped > 0;
}

void tn_finish_trim(tines_node *node) {
    trim_again(node, false);
    node->spared.is_pending = false;
}
#endif

tines_status tines_trim(tines_node *node, const tines_trim_policy *policy, uint64_t now, size_t *dropped) {
    trimming trim = {.node = node};
    tn_begin(node, now);
#if TINES_SYNC
    node->spared = (tines_spared){node->now, node->next_seq, false};
    node->hidden = node->config.spare_unsent ? TN_UNSENT_FACTS : TN_NO_FACTS;
#endif
    apply(&trim, policy);
#if TINES_SYNC
    node->hidden = TN_NO_FACTS;
    tn_sync_trimmed(node, policy);
#endif
    if (dropped) *dropped = trim.dropped;
    return tn_outcome(node, trim.status);
}
