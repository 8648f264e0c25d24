/* "Newest", and the beliefs that rest on it. A chain is the records of one observer and epoch. */
#include "core.h"

typedef struct selection {
    tines_bytes topic;
    bool whole_topic; /* and not a prefix */
    bool facts_only;
    bool mine_only;
} selection;

static int compare_topics(tines_bytes a, tines_bytes b) {
    size_t shared = TN_MIN(a.size, b.size);
    int order = shared > 0 ? memcmp(a.data, b.data, shared) : 0;
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

/* The record's topic is left in `topic`. */
static bool next_selected(tines_node *node, const selection *select, uint32_t *cursor, tines_record *record,
                          tines_bytes *topic) {
    while (tn_next(node, cursor, record)) {
        bool in_inbox = record->state == TINES_INBOX && tn_live(node, record);
        if (record->state != TINES_FACT && (select->facts_only || !in_inbox)) continue;
        if (select->mine_only && !tn_same(&record->observer, &node->config.id)) continue;
        tines_bytes compared = *topic = tn_read_topic(node, record);
        if (!select->whole_topic) compared.size = TN_MIN(compared.size, select->topic.size);
        if (compare_topics(compared, select->topic) == 0) return true;
    }
    return false;
}

static int compare_chains(const tines_record *a, const tines_record *b) {
    int order = tn_compare_ids(&a->observer, &b->observer);
    return order != 0 ? order : (a->seq >> 32 > b->seq >> 32) - (a->seq >> 32 < b->seq >> 32);
}

static bool later_in_chain(const tines_record *a, const tines_record *b) {
    return a->seq != b->seq ? a->seq > b->seq : tn_compare_ids(&a->id, &b->id) > 0;
}

/* Which of the heads of two chains is picked first. */
static bool fresher(const tines_node *node, const tines_record *a, const tines_record *b) {
    uint64_t a_age = tn_age(node, a), b_age = tn_age(node, b);
    return a_age != b_age ? a_age < b_age : compare_chains(a, b) > 0;
}

/* The head of the first chain that comes after the chain of `previous`, which may be NULL. */
static bool next_head(tines_node *node, const selection *select, const tines_record *previous,
                      tines_record *head) {
    bool found = false;
    tines_record record;
    tines_bytes topic;
    for (uint32_t cursor = 0; next_selected(node, select, &cursor, &record, &topic);) {
        if (previous && compare_chains(&record, previous) <= 0) continue;
        int order = found ? compare_chains(&record, head) : -1;
        if (order < 0 || (order == 0 && later_in_chain(&record, head))) *head = record;
        found = true;
    }
    return found;
}

static bool find_newest(tines_node *node, const selection *select, tines_record *newest) {
    bool found = false;
    tines_record head, previous;
    while (next_head(node, select, found ? &previous : NULL, &head)) {
        if (!found || fresher(node, &head, newest)) *newest = head;
        previous = head;
        found = true;
    }
    return found;
}

/* Picking merges the chains, so the chain that holds the stalest record is the last to run out. */
bool tn_least_new(tines_node *node, tines_bytes topic, tines_record *least) {
    selection select = {topic, true, true, false};
    bool found = false;
    tines_record record;
    for (uint32_t cursor = 0; next_selected(node, &select, &cursor, &record, &topic); found = true)
        if (!found || fresher(node, least, &record)) *least = record;
    for (uint32_t cursor = 0; found && next_selected(node, &select, &cursor, &record, &topic);)
        if (compare_chains(&record, least) == 0 && later_in_chain(least, &record)) *least = record;
    return found;
}

static tines_bytes topic_at(const tines_topic_cursor *cursor) {
    return tines_bytes_of(cursor->topic, cursor->size);
}

static void move_to(tines_topic_cursor *cursor, tines_bytes topic) {
    cursor->started = true;
    cursor->size = (uint8_t)topic.size;
    tn_put(cursor->topic, topic.data, topic.size);
}

uint32_t tn_next_topic(tines_node *node, tines_bytes prefix, bool facts_only, tines_topic_cursor *cursor) {
    selection select = {prefix, false, facts_only, false};
    tines_topic_cursor previous = *cursor;
    uint32_t count = 0;
    tines_record record;
    tines_bytes topic;
    for (uint32_t at = 0; next_selected(node, &select, &at, &record, &topic);) {
        if (previous.started && compare_topics(topic, topic_at(&previous)) <= 0) continue;
        int order = count > 0 ? compare_topics(topic, topic_at(cursor)) : -1;
        if (order < 0) {
            move_to(cursor, topic);
            count = 0;
        }
        if (order <= 0) count++;
    }
    return count;
}

#if TINES_SYNC
/* A board may begin an epoch at each boot. Across epochs, both the seq and the age must say so. */
static bool replaces(const tines_node *node, const tines_record *later, const tines_record *fact) {
    return tn_same(&later->observer, &fact->observer) && later_in_chain(later, fact) &&
           (compare_chains(later, fact) == 0 || fresher(node, later, fact));
}

bool tn_superseded(tines_node *node, const tines_record *fact, uint64_t n) {
    tines_topic_cursor copy;
    move_to(&copy, tn_read_topic(node, fact));
    selection select = {topic_at(&copy), true, true, false};
    tines_record record;
    tines_bytes topic;
    for (uint32_t cursor = 0; n > 0 && next_selected(node, &select, &cursor, &record, &topic);)
        if (replaces(node, &record, fact)) n--;
    return n == 0;
}
#endif

static tines_status believe(tines_node *node, tines_bytes topic, bool whole_topic, tines_policy policy,
                            tines_observation *belief) {
    selection select = {topic, whole_topic, false, true};
    tines_record record;
    bool found = policy == TINES_SELF_FIRST && find_newest(node, &select, &record);
    select.mine_only = false;
    if (found || find_newest(node, &select, &record)) return tn_read_observation(node, &record, belief);
    return tn_outcome(node, TINES_NOT_FOUND);
}

tines_status tines_belief(tines_node *node, tines_bytes prefix, tines_policy policy, uint64_t now,
                          tines_observation *belief) {
    tn_begin(node, now);
    return believe(node, prefix, false, policy, belief);
}

tines_status tines_beliefs(tines_node *node, tines_bytes prefix, tines_policy policy,
                           tines_topic_cursor *cursor, uint64_t now, tines_observation *belief) {
    if (cursor->size > TINES_MAX_TOPIC) return TINES_INVALID;
    tn_begin(node, now);
    if (tn_next_topic(node, prefix, false, cursor) == 0) return tn_outcome(node, TINES_NOT_FOUND);
    return believe(node, topic_at(cursor), true, policy, belief);
}
