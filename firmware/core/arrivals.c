/* Storing what has come. An arrival has no effect on any peer until tn_commit has flushed it. */
#include "sync.h"

tines_arrival *tn_note_arrival(tines_node *node, const tines_contact *contact, const tines_id *id) {
    tines_arrival *arrival = &node->arrivals[node->arrival_count++];
    memset(arrival, 0, sizeof *arrival);
    arrival->contact_number = contact->number;

    tn_copy_id(&arrival->id, id);
    tn_copy_id(&arrival->peer, &contact->peer);
    return arrival;
}

static void refuse(tines_node *node, const tines_id *id, tines_status error) {
    tn_raise(node, TINES_REFUSED, id, NULL)->error = (uint8_t)error;
}

#if TINES_KEYS
static void take_own_mail(tines_node *node, tines_contact *contact, const tn_view *view, const tines_id *id) {
    tines_status status = tn_post_take(node, view, id);
    if (status != TINES_OK) {
        refuse(node, id, status);
        /* It would fare no better the next time. */
        if (status >= TINES_UNREADABLE) tn_sync_note_holding(node, contact, id);
        return;
    }
    tn_note_arrival(node, contact, id)->is_sorted = node->has_progressed = true;
}
#endif

/* Returns whether it has arrived, and then `*is_stored` says whether it is in the store. */
static bool take_new(tines_node *node, tines_contact *contact, const tn_view *view, const tines_id *id,
                     bool *is_stored) {
    tines_state state = tn_state_for(node, view);
    bool is_wanted =
        state == TINES_FACT ? node->config.take_facts : state == TINES_INBOX || node->config.carry;
#if TINES_KEYS
    bool is_record = tn_keyed(node) && state == TINES_FACT && tn_same(view->observer, &node->keys.authority);
    if (is_record || (is_wanted && tn_keyed(node))) {
        tines_status verdict = tn_judge(node, view, id);
        if (verdict != TINES_OK) refuse(node, id, verdict);
        if (verdict != TINES_OK && verdict != TINES_ROSTER_FULL) return false;
        if (state == TINES_INBOX) {
            take_own_mail(node, contact, view, id);
            return false;
        }
    }
#else
    const bool is_record = false;
#endif
    if (!is_wanted) {
        if (view->to) TN_IF_SYNC(node, tn_sync_note_holding(node, contact, id));
        (void)contact; /* without sync */
        return is_record;
    }
    tines_status status =
        state == TINES_CARRIED && !node->store.durable ? TINES_NOT_DURABLE : tn_store(node, view, id);
    *is_stored = status == TINES_OK;
    if (*is_stored && view->to) node->has_progressed = true;
    /* The roster takes a record that the store will not. */
    if (*is_stored || is_record) return true;
    refuse(node, id, status);
    return false;
}

tines_arrival *tn_accept(tines_node *node, tines_contact *contact, const tn_view *view, const tines_id *id) {
    tines_record record;
    bool is_new = false;
    if (view->to && view->age_ms > view->lifetime_ms) return NULL;
    if (!tn_find(node, id, &record) && !take_new(node, contact, view, id, &is_new)) return NULL;
    tines_arrival *arrival = tn_note_arrival(node, contact, id);
    arrival->is_new = is_new;
    return arrival;
}

static void finish_arrival(tines_node *node, const tines_arrival *arrival) {
    const tines_id *id = &arrival->id;
    if (arrival->is_new) {
        tn_raise(node, TINES_STORED, id, &arrival->peer);
        node->stored_count++;
    }
    tines_contact *contact = NULL;
    for (uint32_t i = 0; i < node->contact_count; i++)
        if (node->rotation[i]->number == arrival->contact_number) contact = node->rotation[i];
#if TINES_KEYS
    if (arrival->is_sorted) {
        if (contact && !node->changed) tn_list_add(node, &contact->mail_acks, id);
        return;
    }
#endif

    tines_record record;
    bool is_held = tn_find(node, id, &record), is_fact = is_held && record.state == TINES_FACT;
    if (is_held && record.serial > node->durable_serial) return;
#if TINES_KEYS
    if (!is_held && !arrival->is_new) is_fact = tn_has_heard(node, id->bytes);
#endif
    if (is_fact) {
        if (arrival->is_new) tn_announce(node, id, contact);
        if (contact && !arrival->packed) tn_list_add(node, &contact->fact_acks, id);
    } else if (is_held && contact && !tn_ack_mail(node, contact, &record, arrival->is_new)) {
        TN_IF_SYNC(node, tn_sync_note_holding(node, contact, id));
    }
}

void tn_commit(tines_node *node) {
    bool failed = node->changed && tn_flush(node) != TINES_OK;
    const tines_arrival *end = node->arrivals + node->arrival_count;
    for (const tines_arrival *arrival = node->arrivals; failed && arrival < end; arrival++) {
        if (!arrival->is_new) continue;
        tn_remove_id(node, &arrival->id);
        refuse(node, &arrival->id, TINES_STORE_FAILED);
    }
    for (const tines_arrival *arrival = node->arrivals; arrival < end; arrival++)
        if (!failed || !arrival->is_new) finish_arrival(node, arrival);
    node->arrival_count = 0;
}
