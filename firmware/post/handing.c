/* The inbox, as a program sees it. A cursor has the place of the last urgent letter in its high half, and
 * that of the last other mail in its low half. */
#include "post.h"

/* Plain mail is given the state of a letter that was passed as it came. */
static bool is_listed(tines_node *node, tn_held *held) {
    if (held->record.state != TINES_INBOX) return false;
    if (!tn_keyed(node) || !tn_find_held(node, held)) {
        held->cover.flags = held->cover.number = 0;
        held->state = TN_DELIVERED | TN_PASSED;
    }
    return tn_is_shown(held) && tn_place(held) <= node->durable_serial &&
           tn_time_to_expiry(node, &held->record) && !node->read_failed;
}

bool tn_post_shows(tines_node *node, const tines_record *mail, bool to_believe) {
    tn_held held;
    held.record = *mail;
    return is_listed(node, &held) && !(to_believe && held.state & TN_LATE);
}

void tn_post_hand(tines_node *node, const tines_record *record, tines_observation *out) {
    tn_held held;
    held.record = *record;
    if (!tn_find_held(node, &held)) return;
    out->sig_version = out->sig_algo = 0;
    out->sig_size = 0;
    out->was_sealed = true;
    out->is_urgent = held.cover.flags & TN_IS_URGENT;
    out->is_late = held.state & TN_LATE;
    tn_at_least(&node->post.handed_through, tn_place(&held));
}

tines_status tn_post_inbox(tines_node *node, uint64_t *cursor, tines_observation *mail) {
    if (node->post.has_news && node->changed) tn_flush(node); /* a wait has just ended */
    uint32_t places[2] = {(uint32_t)*cursor, (uint32_t)(*cursor >> 32)}, first = 0;
    bool first_is_urgent = false;
    tn_held held;
    tines_record record;
    for (uint32_t at = 0; tn_next(node, &at, &held.record);) {
        if (!is_listed(node, &held)) continue;
        bool is_urgent = held.cover.flags & TN_IS_URGENT;
        uint32_t place = (uint32_t)tn_place(&held);
        bool is_behind = first > 0 && (is_urgent == first_is_urgent ? place > first : first_is_urgent);
        if (place <= places[is_urgent] || is_behind) continue;
        first = place;
        first_is_urgent = is_urgent;
        record = held.record;
    }
    /* Mail that is withheld after a reset is not overtaken. */
    bool is_withheld = first > 0 && !tn_live(node, &record);
    if (is_withheld) node->post.has_withheld = true;
    if (first == 0 || is_withheld || node->read_failed) return tn_outcome(node, TINES_NOT_FOUND);
    places[first_is_urgent] = first;
    *cursor = (uint64_t)places[true] << 32 | places[false];
    return tn_read_observation(node, &record, mail);
}

static bool find_gone(tines_node *node, const tines_id *id, tn_held *held) {
    for (const tines_gone *gone = node->post.gone; gone < node->post.gone + TINES_GONE; gone++) {
        if (!tn_same(&gone->id, id) || !tn_find_sheet(node, TN_SHEETS_IN, &gone->sender, gone->stream))
            continue;
        held->cover.number = gone->number;
        held->state = tn_state(&node->post.sheet, gone->number);
        return true;
    }
    return false;
}

tines_status tn_post_done(tines_node *node, const tines_id *id) {
    tn_held held = {0};
    bool is_stored = tn_find(node, id, &held.record);
    if (!(is_stored ? tn_find_held(node, &held) : find_gone(node, id, &held))) {
        node->purge_at = 0; /* the next call sees to the stub that is about to be left */
        return tn_outcome(node, TINES_NOT_FOUND);
    }
    uint32_t mark = held.state & TN_MARK;
    if (!tn_is_shown(&held) && mark != TN_UNREAD && mark != TN_WITHDRAWN) return tn_outcome(node, TINES_OK);
    tines_status status = tn_give_mark(node, &held, TN_DONE);
    if (status == TINES_OK) tn_settle_mail(node);
    return status;
}

static void announce(tines_node *node) {
    tines_post *post = &node->post;
    tn_held held;
    for (uint32_t cursor = 0; tn_next(node, &cursor, &held.record);) {
        if (!is_listed(node, &held) || tn_place(&held) <= post->announced) continue;
        tn_raise(node, TINES_STORED, &held.record.id, &held.record.observer);
        node->stored_count++;
    }
    post->announced = node->last_serial;
    post->has_news = false;
}

void tn_post_poll(tines_node *node) {
    tines_post *post = &node->post;
    /* A program that has looked in vain would otherwise not look again until more mail came. */
    if (post->has_withheld && !node->keys.time.holds_old_mail) {
        post->has_withheld = false;
        node->stored_count++;
    }
    if (post->has_news && !node->changed) announce(node);
    tn_write_receipts(node);
}
