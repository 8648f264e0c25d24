/* What has become of this node's mail. The marks are in the sheet of its stream, and a copy or a stub says
 * which number an id has. */
#include "post.h"

static bool find_its_sheet(tines_node *node, const tn_own *own) {
    return tn_find_sheet(node, TN_SHEETS_OUT, &own->record.to, own->stream);
}

uint64_t tn_expiry(const tines_record *record) {
    uint64_t lifetime_ms = record->lifetime_ms - (record->state == TINES_CLOSED ? TN_WEEK_MS : 0);
    return tn_saturating_add(record->stored_at + 1, lifetime_ms - TN_MIN(lifetime_ms, record->age_ms));
}

static tines_outcome outcome_of(uint32_t mark) {
    return mark <= TN_CANCELLED ? (tines_outcome)mark : TINES_MAIL_DELIVERED;
}

static void report(tines_node *node, const tn_own *own, tines_outcome outcome) {
    tn_raise(node, TINES_OUTCOME, &own->record.id, &own->record.to)->outcome = (uint8_t)outcome;
}

tines_status tn_settle_own(tines_node *node, tn_own *own) {
    const tines_sheet *sheet = &node->post.sheet;
    if (own->part == TN_RECEIPT) return TINES_NOT_FOUND;
    bool has_sheet = find_its_sheet(node, own), is_copy = own->record.state != TINES_CLOSED;
    /* Its sheet never took its number, so it was never flushed whole, and has not left. */
    if (has_sheet && sheet->next > 0 && own->number >= sheet->next) return tn_remove(node, &own->record);

    bool is_unheard = has_sheet && tn_state(sheet, own->number) == 0;
    uint64_t at = tn_expiry(&own->record);
    if (at > node->now) {
        if (is_copy || is_unheard) tn_post_due(node, at);
        return TINES_NOT_FOUND;
    }
    if (is_copy) return tn_retire(node, own);
    if (!is_unheard) return TINES_NOT_FOUND;
    tn_change(node, own->number, own->number + 1, 0, TN_PASSED);
    tines_status status = tn_save_sheet(node);
    if (status == TINES_OK) report(node, own, TINES_MAIL_EXPIRED);
    return status;
}

static bool is_trusted(tines_node *node, const tn_view *receipt, const tn_slip *slip) {
    tn_member member;
    return !slip->board || (tn_look_up(node, slip->board, &member) && member.kind == TN_BOARD &&
                            tn_keeper_of(node, &member, &member) && tn_same(&member.id, receipt->observer));
}

/* A board without keys may never have got what its keeper withdrew. */
static tn_mark mark_of(const tn_slip *slip, uint32_t number) {
    tn_mark mark = tn_slip_mark(slip, number);
    return slip->board && mark == TN_WITHDRAWN ? TN_NO_MARK : mark;
}

static bool next_covered(tines_node *node, uint32_t *cursor, const tines_id *recipient, const tn_slip *slip,
                         tn_own *own) {
    while (tn_next_own(node, cursor, own))
        if (own->part <= TN_TAIL && tn_same(&own->record.to, recipient) &&
            memcmp(own->stream, slip->stream, TN_STREAM_SIZE) == 0 && tn_slip_mark(slip, own->number))
            return true;
    return false;
}

/* A mark for a number that is yet to be used shows that the store has gone back. */
static bool is_ahead(const tines_sheet *sheet, const tn_slip *slip) {
    for (uint32_t at = 0; at < TN_PAGE; at++)
        if (slip->first + at >= sheet->next && tn_slip_mark(slip, slip->first + at)) return true;
    return false;
}

static tines_status take_marks(tines_node *node, const tn_slip *slip) {
    bool has_changed = false;
    for (uint32_t at = 0; at < TN_PAGE; at++) {
        uint32_t number = (uint32_t)slip->first + at, mark = mark_of(slip, number);
        if (!tn_mark_rises(tn_state(&node->post.sheet, number) & TN_MARK, mark)) continue;
        tn_change(node, number, number + 1, 0, mark);
        has_changed = true;
    }
    return has_changed ? tn_save_sheet(node) : TINES_OK;
}

tines_status tn_hear_receipt(tines_node *node, const tn_view *receipt, const tn_slip *slip) {
    tines_sheet *sheet = &node->post.sheet;
    const tines_id *recipient = slip->board ? slip->board : receipt->observer;
    if (!is_trusted(node, receipt, slip)) return TINES_OK;
    bool has_sheet = tn_find_sheet(node, TN_SHEETS_OUT, recipient, slip->stream);
    if (has_sheet && sheet->next == 0) return TINES_OK;
    if (has_sheet && is_ahead(sheet, slip)) {
        sheet->next = 0;
        return tn_save_sheet(node);
    }

    tn_own own;
    for (uint32_t cursor = 0; next_covered(node, &cursor, recipient, slip, &own);) {
        uint32_t before = has_sheet ? tn_state(sheet, own.number) & TN_MARK : 0,
                 mark = mark_of(slip, own.number);
        if (own.part != TN_TAIL && tn_mark_rises(before, mark) && outcome_of(before) != outcome_of(mark))
            report(node, &own, outcome_of(mark));
    }
    tines_status status = has_sheet ? take_marks(node, slip) : TINES_OK;
    for (uint32_t cursor = 0; status == TINES_OK && next_covered(node, &cursor, recipient, slip, &own);) {
        if (has_sheet && own.record.state == TINES_CLOSED) continue;
        /* With no sheet to keep the mark, a stub would go on saying "pending". */
        status = has_sheet ? tn_retire(node, &own) : tn_remove(node, &own.record);
        cursor = 0;
    }
    return status;
}

bool tn_post_arrived(tines_node *node, const tines_record *mail) {
    tn_own own;
    own.record = *mail;
    if (mail->state == TINES_CLOSED || !tn_read_own(node, &own)) return false;
    tn_retire(node, &own);
    tn_tidy(node);
    return true;
}

tines_status tines_outcome_of(tines_node *node, const tines_id *id, uint64_t now, tines_outcome *outcome) {
    tn_own own;
    tn_begin(node, now);
    if (!tn_keyed(node) || !tn_find(node, id, &own.record) || !tn_read_own(node, &own) ||
        own.part > TN_HEAD || !find_its_sheet(node, &own))
        return tn_outcome(node, TINES_NOT_FOUND);
    uint32_t mark = tn_state(&node->post.sheet, own.number) & TN_MARK;
    if (mark == TN_FORGOTTEN) return TINES_NOT_FOUND;
    *outcome =
        mark == TN_NO_MARK && tn_expiry(&own.record) <= node->now ? TINES_MAIL_EXPIRED : outcome_of(mark);
    return tn_outcome(node, TINES_OK);
}
