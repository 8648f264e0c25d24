/* "Newest", and the beliefs that rest on it. A chain is the records of one observer and epoch. Only a
 * build with keys reads stamps. */
#include "core.h"

typedef struct selection {
    tines_bytes topic;
    bool whole_topic; /* and not a prefix */
    bool facts_only;
    bool mine_only;
#if TINES_KEYS
    uint64_t picked; /* a bit for each of the first 64 that is to be passed over as a head */
#endif
} selection;

static int compare_topics(tines_bytes a, tines_bytes b) {
    size_t shared = TN_MIN(a.size, b.size);
    int order = shared > 0 ? memcmp(a.data, b.data, shared) : 0;
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

#if TINES_KEYS
static bool is_reserved(tines_bytes topic) {
    return topic.size >= 7 && memcmp(topic.data, "$tines/", 7) == 0;
}
#endif

/* The record's topic is left in `topic`. */
static bool next_selected(tines_node *node, const selection *select, uint32_t *cursor, tines_record *record,
                          tines_bytes *topic) {
    while (tn_next(node, cursor, record)) {
        bool in_inbox = record->state == TINES_INBOX && tn_live(node, record);
        TN_IF_KEYED(node, in_inbox = in_inbox && tn_post_shows(node, record, true));
        if (record->state != TINES_FACT && (select->facts_only || !in_inbox)) continue;
        if (select->mine_only && !tn_is_me(node, &record->observer)) continue;
        tines_bytes compared = *topic = tn_read_topic(node, record);
#if TINES_KEYS
        if (tn_keyed(node) && !select->facts_only && is_reserved(*topic) && !is_reserved(select->topic))
            continue;
#endif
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
#if TINES_KEYS
    uint64_t bit = 0;
    bool is_first = true;
#endif
    for (uint32_t cursor = 0; next_selected(node, select, &cursor, &record, &topic);) {
#if TINES_KEYS
        bit = bit << 1 | is_first;
        is_first = false;
        if (select->picked & bit) continue;
#endif
        if (previous && compare_chains(&record, previous) <= 0) continue;
        int order = found ? compare_chains(&record, head) : -1;
        if (order < 0 || (order == 0 && later_in_chain(&record, head))) *head = record;
        found = true;
    }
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

#if TINES_KEYS
/* The best head so far that has a stamp, and the best that has none. */
typedef struct contest {
    tines_record heads[2];
    bool has[2];
} contest;

static bool is_stamped(tines_node *node, const tines_record *record) {
    uint64_t stamp;
    return tn_stamp_of(node, record, &stamp) != 0;
}

/* Which is picked first, of two heads that both have a stamp or both have none. */
static bool beats(tines_node *node, const tines_record *a, const tines_record *b, bool by_stamp) {
    uint64_t a_stamp, b_stamp;
    if (!by_stamp) return fresher(node, a, b);
    tn_stamp_of(node, a, &a_stamp);
    tn_stamp_of(node, b, &b_stamp);
    return a_stamp != b_stamp ? a_stamp > b_stamp : compare_chains(a, b) > 0;
}

static void enter(tines_node *node, contest *best, const tines_record *head) {
    bool kind = is_stamped(node, head);
    if (!best->has[kind] || beats(node, head, &best->heads[kind], kind)) best->heads[kind] = *head;
    best->has[kind] = true;
}

static bool winner(const tines_node *node, const contest *best, tines_record *newest) {
    bool kind =
        best->has[true] && (!best->has[false] || fresher(node, &best->heads[true], &best->heads[false]));
    if (best->has[kind]) *newest = best->heads[kind];
    return best->has[kind];
}

static bool find_newest(tines_node *node, const selection *select, tines_record *newest) {
    contest best = {.has = {false}};
    tines_record head;
    for (bool has_begun = false; next_head(node, select, has_begun ? newest : NULL, &head);
         has_begun = true) {
        enter(node, &best, &head);
        *newest = head;
    }
    return winner(node, &best, newest);
}

static bool is_tombstone(tines_node *node, const tines_record *record) {
    uint64_t stamp;
    return tn_stamp_of(node, record, &stamp) == TN_TOMBSTONE;
}

static bool is_of_a_deleted_topic(tines_node *node, const tines_record *record) {
    tines_topic_cursor copy;
    move_to(&copy, tn_read_topic(node, record));
    selection select = {.topic = topic_at(&copy), .whole_topic = true};
    tines_record newest;
    return find_newest(node, &select, &newest) && is_tombstone(node, &newest);
}

static bool step_down_chain(tines_node *node, const selection *select, tines_record *head) {
    bool found = false;
    tines_record above = *head, record;
    tines_bytes topic;
    for (uint32_t cursor = 0; next_selected(node, select, &cursor, &record, &topic);) {
        if (compare_chains(&record, &above) != 0 || !later_in_chain(&above, &record)) continue;
        if (!found || later_in_chain(&record, head)) *head = record;
        found = true;
    }
    return found;
}

/* The newest, with the topics left out whose own newest is a tombstone. */
static bool find_believed(tines_node *node, const selection *select, tines_record *newest) {
    contest best = {.has = {false}};
    tines_record head;
    for (bool has_begun = false; next_head(node, select, has_begun ? newest : NULL, &head);
         has_begun = true) {
        bool is_left = true;
        *newest = head;
        while (is_left && is_of_a_deleted_topic(node, &head)) is_left = step_down_chain(node, select, &head);
        if (is_left) enter(node, &best, &head);
    }
    return winner(node, &best, newest);
}

/* Stamps and ages together make no single order, so the only way to the last is to pick all the others. */
static bool pick_all(tines_node *node, selection *select, uint32_t count, tines_record *last) {
    for (; count > 0 && find_newest(node, select, last); count--) {
        tines_record record;
        tines_bytes topic;
        uint64_t bit = 1;
        for (uint32_t cursor = 0; next_selected(node, select, &cursor, &record, &topic); bit <<= 1)
            if (tn_same(&record.id, &last->id)) select->picked |= bit;
    }
    return count == 0;
}
#else
#define beats(node, a, b, by_stamp) fresher(node, a, b)
#define find_believed find_newest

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
#endif

/* Picking merges the chains, so the chain that holds the stalest record is the last to run out. */
bool tn_least_new(tines_node *node, tines_bytes topic, tines_record *least) {
    selection select = {.topic = topic, .whole_topic = true, .facts_only = true};
    bool found = false;
    tines_record record;
#if TINES_KEYS
    uint32_t count = 0, stamped = 0;
    for (uint32_t cursor = 0; next_selected(node, &select, &cursor, &record, &topic); count++)
        stamped += is_stamped(node, &record);
    /* A mixed topic of more than 64 facts goes by ages until it is down to that. */
    if (stamped > 0 && stamped < count && count <= 64) return pick_all(node, &select, count, least);
#endif
    for (uint32_t cursor = 0; next_selected(node, &select, &cursor, &record, &topic); found = true)
        if (!found || beats(node, least, &record, stamped == count)) *least = record;
    for (uint32_t cursor = 0; found && next_selected(node, &select, &cursor, &record, &topic);)
        if (compare_chains(&record, least) == 0 && later_in_chain(least, &record)) *least = record;
    return found;
}

uint32_t tn_next_topic(tines_node *node, tines_bytes prefix, bool facts_only, tines_topic_cursor *cursor) {
    selection select = {.topic = prefix, .facts_only = facts_only};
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
    selection select = {.topic = topic_at(&copy), .whole_topic = true, .facts_only = true};
    tines_record record;
    tines_bytes topic;
    for (uint32_t cursor = 0; n > 0 && next_selected(node, &select, &cursor, &record, &topic);)
        if (replaces(node, &record, fact)) n--;
    return n == 0;
}
#endif

static tines_status believe(tines_node *node, tines_bytes topic, bool whole_topic, tines_policy policy,
                            tines_observation *belief) {
    selection select = {.topic = topic, .whole_topic = whole_topic, .mine_only = true};
    tines_record record;
    bool found = policy == TINES_SELF_FIRST && find_believed(node, &select, &record);
    select.mine_only = false;
    found = found || find_believed(node, &select, &record);
#if TINES_KEYS
    found = found && !is_tombstone(node, &record);
#endif
    if (found) return tn_read_observation(node, &record, belief);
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
    while (tn_next_topic(node, prefix, false, cursor) > 0) {
        tines_status status = believe(node, topic_at(cursor), true, policy, belief);
        if (!TINES_KEYS || status != TINES_NOT_FOUND) return status; /* else it has been deleted */
    }
    return tn_outcome(node, TINES_NOT_FOUND);
}
