/* Taking frames in. An arrival has no effect on any peer until tn_commit has flushed it. */
#include "reassembly.h"
#include "sync.h"

static void note_arrival(tines_node *node, const tines_contact *contact, const tines_id *id, bool is_new,
                         bool packed) {
    tines_arrival arrival = {*id, contact->peer, contact->number, is_new, packed};
    node->arrivals[node->arrival_count++] = arrival;
}

static void refuse(tines_node *node, const tines_id *id, tines_status error) {
    tn_raise(node, TINES_REFUSED, id, NULL)->error = (uint8_t)error;
}

void tn_accept(tines_node *node, const tines_contact *contact, const tn_view *view, const tines_id *id,
               bool packed) {
    if (view->to && view->age_ms > view->lifetime_ms) return;
    tines_record record;
    bool is_new = !tn_find(node, id, &record);
    tines_status status = TINES_OK;
    if (is_new) {
        bool takes_custody = view->to && !tn_same(view->to, &node->config.id);
        status = takes_custody && !node->store.durable ? TINES_NOT_DURABLE : tn_insert(node, view, id);
    }
    if (status == TINES_OK)
        note_arrival(node, contact, id, is_new, packed);
    else
        refuse(node, id, status);
}

static void hear_fragment(tines_node *node, tines_contact *contact, const tn_frame *fragment) {
    tines_record record;
    if (tn_find(node, fragment->id, &record)) {
        tn_drop_partial(contact->partials, &node->config.limits, fragment->id);
        note_arrival(node, contact, fragment->id, false, false);
        return;
    }

    tn_joined joined;
    tn_view view;
    tines_id id;
    tn_progress progress =
        tn_reassemble(contact->partials, &node->config.limits, fragment, node->now, &joined);
    if (progress == TN_INCOMPLETE) return;
    if (progress == TN_JOINED && tn_decode_observation(joined.bytes, &view)) {
        tn_identify(&view, &id);
        if (tn_same(&id, fragment->id)) {
            view.age_ms = tn_saturating_add(view.age_ms, node->now - joined.head_at);
            tn_accept(node, contact, &view, &id, false);
            return;
        }
    }
    tn_report(node, contact->addr, TINES_MALFORMED, 0);
}

static void hear_ack(tines_node *node, tines_contact *contact, const tn_frame *ack) {
    const tines_id *ids = (const tines_id *)ack->data.data;
    for (const tines_id *id = ids; id < ids + ack->count; id++) {
        bool is_mail = tn_entry_settle(&contact->mail_out, id);
        if (is_mail || tn_entry_settle(&contact->fact_out, id))
            tn_raise(node, TINES_DELIVERED, id, &contact->peer);
        if (is_mail) tn_release(node, contact, id);
    }
}

/* The contact in which the frame counts, or NULL. */
static tines_contact *hear_sender(tines_node *node, tines_addr addr, const tines_id *from) {
    tines_contact *contact = tn_contact_at(node, addr);
    if (tn_same(from, &node->config.id) ||
        (contact && contact->identified && !tn_same(from, &contact->peer))) {
        tn_report(node, addr, TINES_IDENTITY_CHANGED, 0);
        return NULL;
    }
    if (!contact) contact = tn_admit(node, addr);
    if (!contact) return NULL;

    if (!contact->identified) contact->no_candidate = false;
    contact->peer = *from;
    contact->identified = true;
    if (tn_silence(node, contact) > 3 * (uint64_t)node->config.limits.summary_ms) tn_wake(node, contact);
    contact->heard = (int64_t)node->now;
    return contact;
}

static void hear_frame(tines_node *node, tines_addr addr, tines_bytes bytes) {
    tn_frame frame;
    int fault = tn_decode(bytes, node->config.sync, &frame);
    if (fault) {
        tn_report(node, addr, fault, fault == TINES_VERSION_MISMATCH ? bytes.data[0] : 0);
        return;
    }
    tines_contact *contact = hear_sender(node, addr, frame.from);
    if (!contact) return;
#if TINES_SYNC
    if (node->config.sync && tn_sync_hear(node, contact, &frame)) return;
#endif

    tines_id id;
    switch (frame.tag) {
    case TN_SUMMARY: tn_hear_summary(node, contact, &frame); break;
    case TN_OBS:
        tn_identify(&frame.obs, &id);
        tn_accept(node, contact, &frame.obs, &id, false);
        break;
    case TN_FRAG: hear_fragment(node, contact, &frame); break;
    default: hear_ack(node, contact, &frame); break;
    }
}

void tn_take_in(tines_node *node) {
    node->intake_cut_short = false;
    for (uint32_t taken = 0; taken < node->config.limits.intake && !node->intake_cut_short; taken++) {
        tines_link_event event;
        if (!node->transport.poll(node->transport.context, &event)) return;
        if (event.kind == TINES_LINK_FRAME) {
            hear_frame(node, event.addr, event.frame);
        } else if (event.kind == TINES_LINK_CONTACT) {
            tn_end_contact(node, tn_contact_at(node, event.addr));
            tn_admit(node, event.addr);
        } else if (event.kind == TINES_LINK_LOST) {
            tn_lose(node, event.addr);
        }
    }
    node->intake_cut_short = true;
}

static void settle_arrival(tines_node *node, const tines_arrival *arrival) {
    if (arrival->is_new) {
        tn_raise(node, TINES_STORED, &arrival->id, &arrival->peer);
        node->stored_count++;
    }
    tines_record record;
    if (!tn_find(node, &arrival->id, &record) || record.serial > node->durable_serial) return;

    tines_contact *contact = NULL;
    for (uint32_t i = 0; i < node->contact_count; i++)
        if (node->rotation[i]->number == arrival->contact_number) contact = node->rotation[i];

    if (record.state == TINES_FACT) {
        if (arrival->is_new) tn_announce(node, &record.id, contact);
        if (contact && !arrival->packed) tn_list_add(node, &contact->fact_acks, &record.id);
    } else if (contact && !tn_ack_mail(node, contact, &record, arrival->is_new)) {
        TN_IF_SYNC(node, tn_sync_unacked(node, contact, &record.id));
    }
}

void tn_commit(tines_node *node) {
    bool failed = node->changed && tn_flush(node) != TINES_OK;
    for (uint32_t i = 0; failed && i < node->arrival_count; i++) {
        if (!node->arrivals[i].is_new) continue;
        tn_remove_id(node, &node->arrivals[i].id);
        refuse(node, &node->arrivals[i].id, TINES_STORE_FAILED);
    }
    for (uint32_t i = 0; i < node->arrival_count; i++)
        if (!failed || !node->arrivals[i].is_new) settle_arrival(node, &node->arrivals[i]);
    node->arrival_count = 0;
}
