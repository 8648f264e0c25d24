/* Who has a slot, who waits for one, and who has been reported. */
#include "sync.h"

TN_NO_INLINE static tines_addr_time *entry_of(tines_addr_time *table, uint32_t count, tines_addr addr) {
    for (tines_addr_time *entry = table; entry < table + count; entry++)
        if (entry->addr == addr) return entry;
    return NULL;
}

tines_contact *tn_contact_at(tines_node *node, tines_addr addr) {
    for (uint32_t i = 0; i < node->contact_count; i++)
        if (node->rotation[i]->addr == addr) return node->rotation[i];
    return NULL;
}

static tines_contact *open_contact(tines_node *node, tines_addr addr, uint64_t silence) {
    const tines_limits *limits = &node->config.limits;
    tines_contact *contact = node->contacts;
    while (contact->number != 0) contact++;

    memset(contact, 0, sizeof *contact);
    contact->addr = addr;
    contact->number = ++node->openings;
    contact->opened = contact->summary_at = node->now;
    contact->heard = (int64_t)node->now - (int64_t)silence;
    uint32_t jitter = (uint32_t)tn_salted_hash(node->salt, &node->config.id);
    contact->turn_end = tn_after(node, limits->turn_ms) + jitter % limits->turn_ms;
    contact->cursors[TN_RELAY] = contact->start = node->relay_from;
    contact->sweep_at = TINES_NONE;
    contact->owes_notice = !node->config.sync && !tn_carries(node);
    TN_IF_SYNC(node, tn_sync_open(node, contact));
    return node->rotation[node->contact_count++] = contact;
}

/* `contact` may be NULL. */
void tn_end_contact(tines_node *node, tines_contact *contact) {
    for (uint32_t i = 0; i < node->contact_count; i++) {
        if (node->rotation[i] != contact) continue;
        contact->number = 0;
        TN_CUT(node->rotation, node->contact_count, i);
        return;
    }
}

/* Returns its entry, with no silence, or NULL if there is no room. */
static tines_addr_time *wait_for_a_slot(tines_node *node, tines_addr addr) {
    tines_addr_time *waiter = entry_of(node->waiting, node->waiting_count, addr);
    if (!waiter && node->waiting_count == node->config.limits.table) return NULL;
    if (!waiter) waiter = &node->waiting[node->waiting_count++];
    waiter->addr = addr;
    waiter->ms = 0;
    return waiter;
}

/* Returns the contact, if this opened one. */
tines_contact *tn_admit(tines_node *node, tines_addr addr) {
    if (node->waiting_count == 0 && node->contact_count < node->config.limits.peers)
        return open_contact(node, addr, 0);
    wait_for_a_slot(node, addr);
    return NULL;
}

tines_contact *tn_admit_afresh(tines_node *node, tines_addr addr) {
    tn_end_contact(node, tn_contact_at(node, addr));
    return tn_admit(node, addr);
}

void tn_forget_addr(tines_node *node, tines_addr addr) {
    tn_end_contact(node, tn_contact_at(node, addr));
    const tines_addr_time *waiter = entry_of(node->waiting, node->waiting_count, addr);
    if (waiter) TN_CUT(node->waiting, node->waiting_count, waiter - node->waiting);
}

tines_event *tn_report(tines_node *node, int reason, tines_addr addr) {
    tines_addr_time *report = entry_of(node->reports, node->report_count, addr);
    if (report && !tn_is_due(node, report->ms)) return NULL;
    if (report || node->report_count == node->config.limits.peers)
        TN_CUT(node->reports, node->report_count, report ? report - node->reports : 0);
    report = &node->reports[node->report_count++];
    report->addr = addr;
    report->ms = tn_after(node, node->config.limits.drop_report_ms);

    tines_event *event = tn_raise(node, TINES_DROPPED, NULL, NULL);
    event->addr = addr;
    event->reason = (uint8_t)reason;
    return event;
}

TN_NO_INLINE uint64_t tn_silence(const tines_node *node, const tines_contact *contact) {
    return node->now - (uint64_t)contact->heard;
}

size_t tn_mtu(const tines_node *node, const tines_contact *contact) {
    TN_IF_KEYED(node, if (tn_standing(node) != TINES_OK) return 0);
    size_t mtu = node->transport.mtu(node->transport.context, contact->addr);
    return TN_MIN(mtu, TINES_MAX_FRAME);
}

tines_contact *tn_opened_first(tines_node *node) {
    tines_contact *first = node->rotation[0];
    for (uint32_t i = 1; i < node->contact_count; i++)
        if (node->rotation[i]->number < first->number) first = node->rotation[i];
    return first;
}

static void serve_first_waiting(tines_node *node) {
    open_contact(node, node->waiting[0].addr, node->waiting[0].ms);
    TN_CUT(node->waiting, node->waiting_count, 0);
}

void tn_take_turns(tines_node *node) {
    for (uint32_t i = node->contact_count; i-- > 0;)
        if (tn_silence(node, node->rotation[i]) > node->config.limits.idle_ms &&
            !tn_is_session(node->rotation[i]))
            tn_end_contact(node, node->rotation[i]);

    while (node->waiting_count > 0) {
        if (node->contact_count < node->config.limits.peers) {
            serve_first_waiting(node);
            continue;
        }
        tines_contact *served = tn_opened_first(node);
        if (!tn_is_due(node, served->turn_end)) return;
        tines_addr addr = served->addr;
        uint64_t silence = tn_silence(node, served);
        tn_end_contact(node, served);
        serve_first_waiting(node);
        wait_for_a_slot(node, addr)->ms = silence; /* one has just left */
    }
}

bool tines_peer_at(const tines_node *node, size_t index, tines_peer *peer) {
    if (index >= node->contact_count) return false;
    const tines_contact *contact = node->rotation[index];
    peer->addr = contact->addr;
    tn_copy_id(&peer->id, &contact->peer);
    peer->identified = contact->identified;
    peer->heard_at = contact->heard - (int64_t)node->clock_shift;
    return true;
}
