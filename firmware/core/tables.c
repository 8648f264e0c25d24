/* Bounded lists, outboxes and the event queue. */
#include "core.h"

void tn_cut(void *items, size_t item_size, uint32_t *count, size_t index) {
    uint8_t *gap = (uint8_t *)items + index * item_size;
    *count -= 1;
    memmove(gap, gap + item_size, (*count - index) * item_size);
}

TN_NO_INLINE static uint32_t list_index(const tines_id_list *list, const tines_id *id) {
    uint32_t i = 0;
    while (i < list->count && !tn_same(&list->ids[i], id)) i++;
    return i;
}

bool tn_list_has(const tines_id_list *list, const tines_id *id) { return list_index(list, id) < list->count; }

void tn_list_cut_first(tines_id_list *list) { tn_list_remove(list, list->ids); }

void tn_list_remove(tines_id_list *list, const tines_id *id) {
    uint32_t i = list_index(list, id);
    if (i < list->count) TN_CUT(list->ids, list->count, i);
}

bool tn_list_add(const tines_node *node, tines_id_list *list, const tines_id *id) {
    if (tn_list_has(list, id)) return true;
    if (list->count == node->config.limits.table) return false;
    tn_copy_id(&list->ids[list->count++], id);
    return true;
}

tines_entry *tn_entry_for(tines_outbox *outbox, const tines_id *id) {
    for (uint32_t i = 0; i < outbox->count; i++)
        if (tn_same(&outbox->entries[i].id, id)) return &outbox->entries[i];
    return NULL;
}

void tn_entry_add(tines_outbox *outbox, const tines_id *id, uint64_t due) {
    tines_entry *entry = &outbox->entries[outbox->count++];
    entry->due = due;
    entry->tries = entry->index = 0;
    tn_copy_id(&entry->id, id);
}

void tn_entry_remove(tines_outbox *outbox, const tines_id *id) {
    const tines_entry *entry = tn_entry_for(outbox, id);
    if (entry) TN_CUT(outbox->entries, outbox->count, entry - outbox->entries);
}

bool tn_entry_remove_if_sent(tines_outbox *outbox, const tines_id *id) {
    const tines_entry *entry = tn_entry_for(outbox, id);
    bool sent = entry && (entry->tries > 0 || entry->index > 0);
    if (sent) tn_entry_remove(outbox, id);
    return sent;
}

bool tn_tired(const tines_node *node, const tines_entry *entry) {
    return entry->tries > node->config.limits.quick_tries;
}

tines_entry *tn_first_tired(const tines_node *node, tines_outbox *outbox) {
    for (uint32_t i = 0; i < outbox->count; i++)
        if (tn_tired(node, &outbox->entries[i])) return &outbox->entries[i];
    return NULL;
}

tines_entry *tn_first_due(const tines_node *node, tines_outbox *outbox) {
    tines_entry *tired = NULL;
    for (uint32_t i = 0; i < outbox->count; i++) {
        tines_entry *entry = &outbox->entries[i];
        if (!tn_is_due(node, entry->due)) continue;
        if (!tn_tired(node, entry)) return entry;
        if (!tired) tired = entry;
    }
    return tired;
}

uint64_t tn_retry_time(const tines_node *node, uint32_t tries) {
    const tines_limits *limits = &node->config.limits;
    uint32_t wait = limits->retry_ms, most = limits->max_backoff_ms;
    for (; tries > limits->quick_tries && wait < most; tries--) wait += TN_MIN(wait, most - wait);
    return tn_after(node, TN_MIN(wait, most));
}

static void drop_first_event(tines_node *node) { TN_CUT(node->events, node->event_count, 0); }

tines_event *tn_raise(tines_node *node, tines_event_kind kind, const tines_id *id, const tines_id *peer) {
    if (node->event_count == node->config.limits.events) drop_first_event(node);

    tines_event *event = &node->events[node->event_count++];
    memset(event, 0, sizeof *event);
    event->kind = (uint8_t)kind;
    if (id) tn_copy_id(&event->id, id);
    if (peer) tn_copy_id(&event->peer, peer);
    return event;
}

bool tines_next_event(tines_node *node, tines_event *event) {
    if (node->event_count == 0) return false;
    *event = node->events[0];
    drop_first_event(node);
    return true;
}
