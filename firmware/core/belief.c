/* "Newest", and the beliefs that rest on it. A chain is the records of one observer and epoch. Only a
 * build with keys reads stamps. */
#include "core.h"

#define MOST_PICKED 64

/* Some of the records, and a scan of them. */
typedef struct selection {
    bool is_prefix; /* `wanted` is, and not a whole topic */
    bool with_inbox, mine_only;
    tines_node *node;
    tines_bytes wanted;
#if TINES_KEYS
    uint8_t picked[MOST_PICKED / 8]; /* a bit for each that is to be passed over */
#endif
    uint32_t cursor, count; /* of those that the scan has come to, picked or not */
    tines_bytes topic;      /* of `record`, in node->frame */
    tines_record record;
} selection;

int tn_compare_topics(const tines_bytes *a, const tines_bytes *b) {
    size_t shared = TN_MIN(a->size, b->size);
    int order = shared > 0 ? memcmp(a->data, b->data, shared) : 0;
    return order != 0 ? order : (a->size > b->size) - (a->size < b->size);
}

bool tn_starts_with(const tines_bytes *topic, const void *start, size_t size) {
    return topic->size >= size && (size == 0 || memcmp(topic->data, start, size) == 0);
}

#if TINES_KEYS

bool tn_is_reserved_topic(const tines_bytes *topic) { return TN_STARTS_WITH(topic, "$tines/"); }
#endif

/* At first, the facts of one topic. */
TN_NO_INLINE static void select_topic(selection *select, tines_node *node, const uint8_t *topic,
                                      size_t size) {
    memset(select, 0, sizeof *select);
    select->node = node;
    select->wanted.data = topic;
    select->wanted.size = size;
}

static bool is_in_inbox(tines_node *node, const tines_record *record) {
    if (record->state != TINES_INBOX || !tn_live(node, record)) return false;
    TN_IF_KEYED(node, return tn_post_shows(node, record, true));
    return true;
}

static bool is_selected(selection *select) {
    tines_node *node = select->node;
    const tines_record *record = &select->record;
    const tines_bytes *topic = &select->topic, *wanted = &select->wanted;
    if (record->state != TINES_FACT && !(select->with_inbox && is_in_inbox(node, record))) return false;
    if (select->mine_only && !tn_is_me(node, &record->observer)) return false;
    tn_read_topic(node, record, &select->topic);
    TN_IF_KEYED(node, if (select->with_inbox && tn_is_reserved_topic(topic) &&
                          !tn_is_reserved_topic(wanted)) return false);
    return tn_starts_with(topic, wanted->data, wanted->size) &&
           (select->is_prefix || topic->size == wanted->size);
}

/* After the last, the next call begins again. */
static bool next_selected(selection *select) {
    if (select->cursor == 0) select->count = 0;
    while (tn_next(select->node, &select->cursor, &select->record)) {
        if (!is_selected(select)) continue;
        select->count++;
#if TINES_KEYS
        if (select->count <= MOST_PICKED && tn_bit(select->picked, select->count - 1)) continue;
#endif
        return true;
    }
    select->cursor = 0;
    return false;
}

static int compare_chains(const tines_record *a, const tines_record *b) {
    int order = tn_compare_ids(&a->observer, &b->observer);
    return order != 0 ? order : (a->seq >> 32 > b->seq >> 32) - (a->seq >> 32 < b->seq >> 32);
}

static bool later_in_chain(const tines_record *a, const tines_record *b) {
    return a->seq != b->seq ? a->seq > b->seq : tn_compare_ids(&a->id, &b->id) > 0;
}

/* Whether they are of one chain, and `a` is the later. */
static bool follows(const tines_record *a, const tines_record *b) {
    return compare_chains(a, b) == 0 && later_in_chain(a, b);
}

/* Which of the heads of two chains is picked first. */
static bool fresher(const tines_node *node, const tines_record *a, const tines_record *b) {
    uint64_t a_age = tn_age(node, a), b_age = tn_age(node, b);
    return a_age != b_age ? a_age < b_age : compare_chains(a, b) > 0;
}

/* Step `head` to the head of the next chain, or to that of the first unless it `has_begun`. */
static bool next_head(selection *select, bool has_begun, tines_record *head) {
    const tines_record *record = &select->record;
    bool found = false;
    tines_record previous;
    if (has_begun) previous = *head;
    while (next_selected(select)) {
        if (has_begun && compare_chains(record, &previous) <= 0) continue;
        if (!found || compare_chains(record, head) < 0 || follows(record, head)) *head = *record;
        found = true;
    }
    return found;
}

static void move_to(tines_topic_cursor *cursor, const tines_bytes *topic) {
    cursor->started = true;
    cursor->size = (uint8_t)topic->size;
    tn_put(cursor->topic, topic->data, topic->size);
}

#if TINES_SYNC
/* `copy` keeps the topic for as long as the selection is used. */
static void select_topic_of(selection *select, tines_node *node, const tines_record *record,
                            uint8_t copy[TINES_MAX_TOPIC]) {
    tines_bytes topic;
    tn_read_topic(node, record, &topic);
    tn_put(copy, topic.data, topic.size);
    select_topic(select, node, copy, topic.size);
}
#endif

#if TINES_KEYS
/* The best head so far that has a stamp, and the best that has none. */
typedef struct contest {
    bool has[2];
    tines_record heads[2];
} contest;

/* Which is picked first, of two heads that both have a stamp or both have none. */
static bool beats(tines_node *node, const tines_record *a, const tines_record *b, bool by_stamp) {
    uint64_t a_stamp, b_stamp;
    if (!by_stamp) return fresher(node, a, b);
    tn_stamp_of(node, a, &a_stamp);
    tn_stamp_of(node, b, &b_stamp);
    return a_stamp != b_stamp ? a_stamp > b_stamp : compare_chains(a, b) > 0;
}

static unsigned mark_of(tines_node *node, const tines_record *record) {
    uint64_t stamp;
    return tn_stamp_of(node, record, &stamp);
}

static void enter(tines_node *node, contest *best, const tines_record *head) {
    bool kind = mark_of(node, head);
    if (!best->has[kind] || beats(node, head, &best->heads[kind], kind)) best->heads[kind] = *head;
    best->has[kind] = true;
}

static bool winner(const tines_node *node, const contest *best, tines_record *newest) {
    bool kind =
        best->has[true] && (!best->has[false] || fresher(node, &best->heads[true], &best->heads[false]));
    if (best->has[kind]) *newest = best->heads[kind];
    return best->has[kind];
}

static bool find_newest(selection *select, tines_record *newest) {
    contest best;
    best.has[false] = best.has[true] = false;
    for (bool has_begun = false; next_head(select, has_begun, newest); has_begun = true)
        enter(select->node, &best, newest);
    return winner(select->node, &best, newest);
}

static bool is_of_a_deleted_topic(tines_node *node, const tines_record *record) {
    uint8_t topic[TINES_MAX_TOPIC];
    selection select;
    tines_record newest;
    select_topic_of(&select, node, record, topic);
    select.with_inbox = true;
    return find_newest(&select, &newest) && mark_of(node, &newest) == TN_TOMBSTONE;
}

static bool step_down_chain(selection *select, tines_record *head) {
    bool found = false;
    tines_record above = *head;
    while (next_selected(select)) {
        if (!follows(&above, &select->record)) continue;
        if (!found || later_in_chain(&select->record, head)) *head = select->record;
        found = true;
    }
    return found;
}

/* The newest, with the topics left out whose own newest is a tombstone. */
static bool find_believed(selection *select, tines_record *newest) {
    tines_node *node = select->node;
    contest best;
    best.has[false] = best.has[true] = false;
    for (bool has_begun = false; next_head(select, has_begun, newest); has_begun = true) {
        bool is_left = true;
        while (is_left && is_of_a_deleted_topic(node, newest)) is_left = step_down_chain(select, newest);
        if (is_left) enter(node, &best, newest);
    }
    return winner(node, &best, newest);
}

/* Stamps and ages together make no single order, so the only way to the last is to pick all the others. */
static bool pick_all(selection *select, tines_record *last) {
    uint32_t left = select->count;
    for (; left > 0 && find_newest(select, last); left--)
        while (next_selected(select))
            if (select->count <= MOST_PICKED && tn_same(&select->record.id, &last->id))
                tn_set_bit(select->picked, select->count - 1);
    return left == 0;
}
#else
#define beats(node, a, b, by_stamp) fresher(node, a, b)

static bool find_believed(selection *select, tines_record *newest) {
    bool found = false;
    for (tines_record head; next_head(select, found, &head); found = true)
        if (!found || fresher(select->node, &head, newest)) *newest = head;
    return found;
}
#endif

/* Picking merges the chains, so the chain that holds the stalest record is the last to run out. */
bool tn_least_new(tines_node *node, const tines_topic_cursor *topic, tines_record *least) {
    selection select;
    const tines_record *record = &select.record;
    bool found = false;
    select_topic(&select, node, topic->topic, topic->size);
#if TINES_KEYS
    uint32_t stamped = 0;
    while (next_selected(&select)) stamped += mark_of(node, record) != 0;
    bool are_all_stamped = stamped == select.count;
    /* A larger mixed topic goes by ages until it is down to that. */
    if (stamped > 0 && !are_all_stamped && select.count <= MOST_PICKED) return pick_all(&select, least);
#endif
    for (; next_selected(&select); found = true)
        if (!found || beats(node, least, record, are_all_stamped)) *least = *record;
    while (found && next_selected(&select))
        if (follows(least, record)) *least = *record;
    return found;
}

static int compare_with_cursor(const selection *select, const tines_topic_cursor *cursor) {
    tines_bytes topic = tines_bytes_of(cursor->topic, cursor->size);
    return tn_compare_topics(&select->topic, &topic);
}

/* Returns how many records have the topic that `cursor` has stepped to, which is 0 at the end. */
static uint32_t next_topic(selection *select, tines_topic_cursor *cursor) {
    tines_topic_cursor previous = *cursor;
    uint32_t count = 0;
    select->is_prefix = true;
    while (next_selected(select)) {
        if (previous.started && compare_with_cursor(select, &previous) <= 0) continue;
        int order = count > 0 ? compare_with_cursor(select, cursor) : -1;
        if (order < 0) {
            move_to(cursor, &select->topic);
            count = 0;
        }
        if (order <= 0) count++;
    }
    return count;
}

uint32_t tn_next_fact_topic(tines_node *node, tines_topic_cursor *cursor) {
    selection select;
    select_topic(&select, node, NULL, 0);
    return next_topic(&select, cursor);
}

#if TINES_SYNC
/* A board may begin an epoch at each boot. Across epochs, both the seq and the age must say so. */
static bool replaces(const tines_node *node, const tines_record *later, const tines_record *fact) {
    return tn_same(&later->observer, &fact->observer) && later_in_chain(later, fact) &&
           (compare_chains(later, fact) == 0 || fresher(node, later, fact));
}

bool tn_superseded(tines_node *node, const tines_record *fact, uint64_t n) {
    uint8_t topic[TINES_MAX_TOPIC];
    selection select;
    uint32_t later = 0;
    select_topic_of(&select, node, fact, topic);
    while (later < n && next_selected(&select)) later += replaces(node, &select.record, fact);
    return later == n;
}
#endif

static tines_status believe(selection *select, tines_policy policy, tines_observation *belief) {
    tines_node *node = select->node;
    tines_record record;
    select->with_inbox = select->mine_only = true;
    bool found = policy == TINES_SELF_FIRST && find_believed(select, &record);
    select->mine_only = false;
    found = found || find_believed(select, &record);
#if TINES_KEYS
    found = found && mark_of(node, &record) != TN_TOMBSTONE;
#endif
    if (found) return tn_read_observation(node, &record, belief);
    return tn_outcome(node, TINES_NOT_FOUND);
}

tines_status tines_belief(tines_node *node, tines_bytes prefix, tines_policy policy, uint64_t now,
                          tines_observation *belief) {
    selection select;
    select_topic(&select, node, prefix.data, prefix.size);
    select.is_prefix = true;
    tn_begin(node, now);
    return believe(&select, policy, belief);
}

tines_status tines_beliefs(tines_node *node, tines_bytes prefix, tines_policy policy,
                           tines_topic_cursor *cursor, uint64_t now, tines_observation *belief) {
    if (cursor->size > TINES_MAX_TOPIC) return TINES_INVALID;
    tn_begin(node, now);
    for (;;) {
        selection select;
        select_topic(&select, node, prefix.data, prefix.size);
        select.with_inbox = true;
        if (next_topic(&select, cursor) == 0) return tn_outcome(node, TINES_NOT_FOUND);
        select_topic(&select, node, cursor->topic, cursor->size);
        tines_status status = believe(&select, policy, belief);
        if (!TINES_KEYS || status != TINES_NOT_FOUND) return status; /* else it has been deleted */
    }
}
