/* Taking in what the transport has, and handing each frame to the file that has its rules. */
#include "reassembly.h"
#include "sync.h"

#if TINES_KEYS
static tines_partial *partial_of(tines_node *node, tines_contact *contact, const tn_frame *fragment) {
    return tn_find_partial(contact->partials, &node->config.limits, fragment->id);
}

/* Only the difference from `head_at` is used, so it may wrap. A repeat of the head is not kept. */
static void age_head(const tines_node *node, tines_partial *partial) {
    if (partial && partial->head_at == node->now) partial->head_at -= tn_least(node->held_ms, INT64_MAX);
}
#endif

static void hear_fragment(tines_node *node, tines_contact *contact, const tn_frame *fragment) {
    tines_record record;
    if (tn_find(node, fragment->id, &record)) {
        tn_drop_partial(contact->partials, &node->config.limits, fragment->id);
        tn_note_arrival(node, contact, fragment->id);
        return;
    }

    /* Fragments keep their order in a session. One whose head was passed over could only displace another's.
     */
    TN_IF_SESSION(contact, if (fragment->index > 0 && !partial_of(node, contact, fragment)) return);
    tn_joined joined = {{NULL, 0}, 0};
    tn_view view;
    tines_id id;
    tn_progress progress =
        tn_reassemble(contact->partials, &node->config.limits, fragment, node->now, &joined);
    TN_IF_SESSION(contact, if (fragment->index == 0) age_head(node, partial_of(node, contact, fragment)));
    if (progress == TN_INCOMPLETE) return;
    if (progress == TN_JOINED && tn_decode_observation(joined.bytes, &view)) {
        tn_identify(&view, &id);
        if (tn_same(&id, fragment->id)) {
            tn_grow(&view.age_ms, node->now - joined.head_at);
            tn_accept(node, contact, &view, &id);
            return;
        }
    }
    tn_report(node, TINES_MALFORMED, contact->addr);
}

static void hear_ack(tines_node *node, tines_contact *contact, const tn_frame *ack) {
    if (tn_hear_notice(contact, ack)) return;
    const tines_id *ids = (const tines_id *)ack->data.data;
    for (const tines_id *id = ids; id < ids + ack->count; id++) {
        bool is_mail = tn_entry_remove_if_sent(&contact->mail_out, id);
        if (is_mail || tn_entry_remove_if_sent(&contact->fact_out, id)) {
            tn_raise(node, TINES_DELIVERED, id, &contact->peer);
            node->has_progressed = true;
        }
        if (is_mail) tn_release(node, contact, id);
    }
}

/* The contact in which the frame counts, or NULL. */
static tines_contact *hear_sender(tines_node *node, const tines_id *from, tines_addr addr) {
    tines_contact *contact = tn_contact_at(node, addr);
    if (tn_is_me(node, from) || (contact && contact->identified && !tn_same(from, &contact->peer))) {
        tn_report(node, TINES_IDENTITY_CHANGED, addr);
        return NULL;
    }
#if TINES_KEYS
    if (tn_keyed(node) && !tn_may_speak(node, contact, from)) {
        tn_report(node, TINES_IMPOSTOR, addr);
        return NULL;
    }
#endif
    if (!contact) contact = tn_admit(node, addr);
    if (!contact) return NULL;

    if (!contact->identified) {
        tn_copy_id(&contact->peer, from);
        contact->identified = true;
        tn_restage_for_peer(node, contact);
    }
    if (tn_silence(node, contact) > 3 * (uint64_t)node->config.limits.summary_ms && !tn_is_session(contact))
        tn_wake(node, contact);
    contact->heard = (int64_t)node->now;
#if TINES_KEYS
    if (!tn_is_session(contact)) node->held_ms = 0;
#endif
    return contact;
}

#if TINES_KEYS

/* Returns false for any frame but a Time. */
TN_NO_INLINE static bool hear_time(tines_node *node, const tines_link_event *event) {
    tn_time_frame time;
    if (!tn_decode_time(event->frame, &time)) return false;
    tines_contact *contact = hear_sender(node, time.from, event->addr);
    if (!contact) return true;
    if (node->arrival_count > 0) tn_commit(node);
    if (time.fleet_ms > 0) tn_add_held(node, &time.fleet_ms);
    tn_add_held(node, &time.boot_ms);
    tn_hear_time(node, contact, &time);
    return true;
}
#endif

static void hear_frame(tines_node *node, const tines_link_event *event) {
    TN_IF_KEYED(node, if (hear_time(node, event)) return);
    tn_frame frame;
    int fault = tn_decode(event->frame, node->config.sync, &frame);
    if (fault) {
        tines_event *report = tn_report(node, fault, event->addr);
        if (report && fault == TINES_VERSION_MISMATCH) report->version = event->frame.data[0];
        return;
    }
    tines_contact *contact = hear_sender(node, frame.from, event->addr);
    if (!contact) return;
#if TINES_SYNC
    if (node->config.sync && tn_sync_hear(node, contact, &frame)) return;
#endif

    tines_id id;
    switch (frame.tag) {
    case TN_SUMMARY: tn_hear_summary(node, contact, &frame); break;
    case TN_OBS:
        tn_identify(&frame.obs, &id);
        tn_add_held(node, &frame.obs.age_ms);
        tn_accept(node, contact, &frame.obs, &id);
        break;
    case TN_FRAG: hear_fragment(node, contact, &frame); break;
#if TINES_SYNC
    case TN_PROBE:
    case TN_OFFER:
    case TN_PACK: tn_answer(node, contact, &frame); break;
#endif
    default: hear_ack(node, contact, &frame); break;
    }
}

void tn_take_in(tines_node *node) {
    node->intake_cut_short = false;
    for (uint32_t taken = 0; taken < node->config.limits.intake && !node->intake_cut_short; taken++) {
        tines_link_event event;
        if (!node->transport.poll(node->transport.context, &event)) return;
        node->is_stirred = true;
#if TINES_KEYS
        node->held_ms = event.held_ms;
        if (event.kind == TINES_LINK_SESSION) tn_open_session(node, &event);
#endif
        if (event.kind == TINES_LINK_FRAME) {
            hear_frame(node, &event);
        } else if (event.kind == TINES_LINK_CONTACT) {
            tn_admit_afresh(node, event.addr);
        } else if (event.kind == TINES_LINK_LOST) {
            tn_forget_addr(node, event.addr);
        }
    }
    node->intake_cut_short = true;
}
