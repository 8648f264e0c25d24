/* The only part that sends. A lane proposes a frame, and the node moves on once it has gone. */
#include "sync.h"

enum lane { SUMMARIES, MAIL_ACKS, FACT_ACKS, MAIL, FACTS, SYNC_REPLIES, SYNC_OFFERS };

#define FRAG_OVERHEAD 37 /* with a length of one byte, which goes up to 127 */

/* A frame that a lane has built in node->frame. Nothing changes until it has gone. */
typedef struct tn_proposal {
    size_t mtu;
    uint8_t *end;        /* NULL if the lane has no frame */
    tines_id_list *list; /* whose first `count` ids it holds */
    tines_entry *entry;  /* whose frame `index` of `count` it is */
    size_t index, count;
    bool is_notice;
#if TINES_KEYS
    bool is_time;
#endif
} tn_proposal;

static void propose_ids(tines_node *node, tn_tag tag, tines_id_list *list, tn_proposal *proposal) {
    if (list->count == 0) return;
    size_t fit = TN_MIN(TN_MAX_IDS, (proposal->mtu - TN_HEADER_SIZE - 1) / TINES_ID_SIZE);
    proposal->list = list;
    proposal->count = TN_MIN(list->count, fit);
    uint8_t *out = tn_begin_frame(node, tag);
    proposal->end = tn_put_list(out, list->ids, proposal->count, TINES_ID_SIZE);
}

static size_t divide_up(size_t a, size_t b) { return (a + b - 1) / b; }

static uint8_t *put_stored(tines_node *node, uint8_t *out, const tines_record *record, size_t offset,
                           size_t size) {
    return tn_read(node, record, offset, out, size) ? out + size : NULL;
}

static uint8_t *put_observation(tines_node *node, const tines_record *record, tn_proposal *proposal) {
    TN_IF_KEYED(node, if (tn_holds_fact(node, record)) return NULL);
    uint8_t head[TN_MAX_HEAD];
    size_t head_size =
        (size_t)(tn_put_head(head, &record->observer, record->seq, tn_age(node, record)) - head);
    size_t rest = record->body_size, mtu = proposal->mtu;
    if (TN_HEADER_SIZE + head_size + rest <= mtu) {
        uint8_t *out = tn_put(tn_begin_frame(node, TN_OBS), head, head_size);
        proposal->count = 1;
        return put_stored(node, out, record, 0, rest);
    }

    size_t room = mtu - FRAG_OVERHEAD > 127 ? mtu - FRAG_OVERHEAD - 1 : mtu - FRAG_OVERHEAD;
    proposal->count = 1 + divide_up(rest, room);
    if (proposal->entry->index < proposal->count) proposal->index = proposal->entry->index;

    uint8_t *out = tn_put(tn_begin_frame(node, TN_FRAG), &record->id, TINES_ID_SIZE);
    *out++ = (uint8_t)proposal->index;
    *out++ = (uint8_t)proposal->count;
    if (proposal->index == 0) return tn_put_list(out, head, head_size, 1);
    size_t slice = divide_up(rest, proposal->count - 1), offset = (proposal->index - 1) * slice;
    slice = TN_MIN(slice, rest - offset);
    return put_stored(node, tn_put_varint(out, slice), record, offset, slice);
}

static void finish_try(tines_node *node, tines_entry *entry) {
    entry->index = 0;
    entry->due = tn_retry_time(node, ++entry->tries);
}

static void propose_data(tines_node *node, tines_outbox *outbox, tn_proposal *proposal) {
    tines_record record;
    tines_entry *entry = proposal->entry = tn_first_due(node, outbox);
    if (!entry) return;
    if (tn_find(node, &entry->id, &record) && tn_live(node, &record))
        proposal->end = put_observation(node, &record, proposal);
    /* Put off what a failing store cannot give us, so that it holds up nothing else. */
    if (!proposal->end) entry->due = tn_retry_at(node);
}

static uint8_t *put_summary_if_due(tines_node *node, tines_contact *contact, size_t mtu) {
    if (!tn_is_due(node, contact->summary_at)) return NULL;
    TN_IF_SYNC(node, return tn_put_hello_or_digest(node, contact, mtu));
    return tn_put_summary(node, mtu);
}

static void propose(tines_node *node, tines_contact *contact, int lane, size_t mtu, tn_proposal *proposal) {
    memset(proposal, 0, sizeof *proposal);
    proposal->mtu = mtu;
    switch (lane) {
    case SUMMARIES: proposal->is_notice = tn_owes_notice(node, contact);
#if TINES_KEYS
        proposal->is_time = !proposal->is_notice && tn_is_due(node, tn_time_due_at(node, contact));
        if (proposal->is_time) {
            proposal->end = tn_put_time(node, contact);
            break;
        }
#endif
        proposal->end =
            proposal->is_notice ? tn_put_notice(node, contact) : put_summary_if_due(node, contact, mtu);
        break;
    case MAIL_ACKS: propose_ids(node, TN_ACK, &contact->mail_acks, proposal); break;
    case FACT_ACKS: propose_ids(node, TN_ACK, &contact->fact_acks, proposal); break;
    case MAIL: propose_data(node, &contact->mail_out, proposal); break;
    case FACTS: propose_data(node, &contact->fact_out, proposal); break;
#if TINES_SYNC
    case SYNC_REPLIES:
        /* Holdings go first, because one frame takes many, and ends the resends that caused them. */
        propose_ids(node, TN_HOLDING, &contact->sync.holdings, proposal);
        if (!proposal->end) proposal->end = tn_put_answer(node, contact);
        break;
    case SYNC_OFFERS: proposal->end = tn_put_offer(node, contact); break;
#endif
    default: break;
    }
}

static void note_sent(tines_node *node, tines_contact *contact, const tn_proposal *proposal) {
    if (proposal->list) {
        for (size_t i = 0; i < proposal->count; i++) tn_list_cut_first(proposal->list);
    } else if (proposal->entry) {
        proposal->entry->index = (uint8_t)(proposal->index + 1);
        if (proposal->entry->index == proposal->count) finish_try(node, proposal->entry);
    } else if (proposal->is_notice) {
        tn_notice_sent(node, contact);
#if TINES_KEYS
    } else if (proposal->is_time) {
        tn_time_sent(node, contact);
#endif
    } else {
#if TINES_SYNC
        if (node->config.sync && tn_sync_sent(node, contact, (size_t)(proposal->end - node->frame))) return;
#endif
        contact->summary_at = tn_after(node, node->config.limits.summary_ms);
        node->salt++;
    }
}

static bool send_to(tines_node *node, tines_contact *contact) {
    size_t mtu = tn_mtu(node, contact);
    if (mtu < TINES_MIN_MTU) return false;

    int lanes = 1 + (node->config.sync ? SYNC_OFFERS : FACTS);
    for (int tried = 0; tried < lanes; tried++) {
        int lane = (contact->lane + tried) % lanes;
        tn_proposal proposal;
        propose(node, contact, lane, mtu, &proposal);
        if (!proposal.end) continue;

        size_t size = (size_t)(proposal.end - node->frame);
        if (node->transport.send(node->transport.context, contact->addr, node->frame, size) == TINES_BUSY)
            return false;
        note_sent(node, contact, &proposal);
        TN_IF_SESSION(contact, tn_sent_in_session(node, contact, proposal.entry));
        contact->lane = (uint8_t)((lane + 1) % lanes);
        return true;
    }
    contact->lane = SUMMARIES;
    return false;
}

void tn_send_one(tines_node *node) {
    for (uint32_t i = 0; i < node->contact_count; i++) {
        tines_contact *contact = node->rotation[i];
        if (!send_to(node, contact)) continue;
        node->is_stirred = true;
        TN_CUT(node->rotation, node->contact_count, i);
        node->rotation[node->contact_count++] = contact;
        return;
    }
}
