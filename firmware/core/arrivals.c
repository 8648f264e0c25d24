/* Storing what has come. An arrival has no effect on any peer until tn_commit has flushed it. */
#include "sync.h"

void tn_note_arrival(tines_node *node, const tines_contact *contact, const tines_id *id, bool is_new,
                     bool packed) {
    tines_arrival *arrival = &node->arrivals[node->arrival_count++];
    memset(arrival, 0, sizeof *arrival);
    arrival->contact_number = contact->number;
    arrival->is_new = is_new;
    arrival->packed = packed;
    tn_copy_id(&arrival->id, id);
    tn_copy_id(&arrival->peer, &contact->peer);
}

static void refuse(tines_node *node, const tines_id *id, tines_status error) {
    tn_raise(node, TINES_REFUSED, id, NULL)->error = (uint8_t)error;
}

static bool is_wanted(const tines_node *node, const tn_view *view) {
    return view->to ? node->config.carry || tn_is_me(node, view->to) : node->config.take_facts;
}

#if TINES_KEYS
/* Returns whether it goes on to be stored. A record ends here, as the roster takes one that the store will
 * not. */
static bool passes_check(tines_node *node, const tines_contact *contact, const tn_view *view,
                         const tines_id *id, bool packed) {
    bool is_record = !view->to && tn_same(view->observer, &node->keys.authority);
    if (!is_record && !is_wanted(node, view)) return true;
    tines_status verdict = tn_judge(node, view, id);
    if (verdict != TINES_OK) refuse(node, id, verdict);
    if (verdict != TINES_OK && verdict != TINES_ROSTER_FULL) return false;
    if (!is_record) return true;
    bool is_stored = is_wanted(node, view) && tn_store(node, view, id) == TINES_OK;
    tn_note_arrival(node, contact, id, is_stored, packed);
    return false;
}

static void take_own_mail(tines_node *node, tines_contact *contact, const tn_view *view, const tines_id *id) {
    tines_status status = tn_post_take(node, view, id);
    if (status != TINES_OK) {
        refuse(node, id, status);
        /* It would fare no better the next time. */
        if (status >= TINES_UNREADABLE) tn_sync_note_holding(node, contact, id);
        return;
    }
    tn_note_arrival(node, contact, id, false, false);
    node->arrivals[node->arrival_count - 1].is_sorted = true;
    node->has_progressed = true;
}
#endif

void tn_accept(tines_node *node, tines_contact *contact, const tn_view *view, const tines_id *id,
               bool packed) {
    if (view->to && view->age_ms > view->lifetime_ms) return;
    tines_record record;
    bool is_new = !tn_find(node, id, &record);
    tines_status status = TINES_OK;
    if (is_new) {
        TN_IF_KEYED(node, if (!passes_check(node, contact, view, id, packed)) return);
        if (!is_wanted(node, view)) {
            if (view->to) TN_IF_SYNC(node, tn_sync_note_holding(node, contact, id));
            return;
        }
#if TINES_KEYS
        if (tn_keyed(node) && tn_state_for(node, view) == TINES_INBOX) {
            take_own_mail(node, contact, view, id);
            return;
        }
#endif
        bool takes_custody = tn_state_for(node, view) == TINES_CARRIED;
        status = takes_custody && !node->store.durable ? TINES_NOT_DURABLE : tn_store(node, view, id);
        if (status == TINES_OK && view->to) node->has_progressed = true;
    }
    if (status == TINES_OK)
        tn_note_arrival(node, contact, id, is_new, packed);
    else
        refuse(node, id, status);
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
