/* Answers a Probe, an Offer or a Pack by scanning the store. */
#include "sync.h"

#if TINES_SYNC

#if TINES_KEYS
#define needs_no_copy tn_needs_no_copy
#else
#define needs_no_copy(node, id) false
#endif

/* The first 3 * `depth` bits of an id. */
static uint64_t prefix_of(const tines_id *id, unsigned depth) {
    uint64_t top = 0;
    for (size_t i = 0; i < 8; i++) top = top << 8 | id->bytes[i];
    return top >> (64 - 3 * depth);
}

/* A bit for each part of the span whose print differs. */
static uint8_t compare_span(tines_node *node, uint32_t token, const tn_span *span) {
    tn_digest parts[TN_PARTS];
    memset(parts, 0, sizeof parts);
    tines_record fact;
    for (uint32_t cursor = 0; tn_next_fact(node, &cursor, &fact);) {
        uint64_t part = prefix_of(&fact.id, span->depth + 1u);
        if (part / TN_PARTS == span->prefix) tn_digest_add(&parts[part % TN_PARTS], &fact.id);
    }

    uint8_t differing = 0, print[TN_PRINT_SIZE];
    for (size_t i = 0; i < TN_PARTS; i++) {
        tn_print(token, parts[i].count, &parts[i].ids_xor, print);
        if (memcmp(print, span->prints + i * sizeof print, sizeof print) != 0) tn_set_bit(&differing, i);
    }
    return differing;
}

static void answer_probe(tines_node *node, const tn_frame *probe, uint8_t *bits) {
    tn_reader reader = tn_reader_of(probe->data);
    for (size_t i = 0; i < probe->count; i++) {
        tn_span span;
        tn_take_span(&reader, &span);
        bits[i] = compare_span(node, probe->number, &span);
    }
}

static void answer_offer(tines_node *node, const tn_frame *offer, uint8_t *bits) {
    /* A robot offers its member records even to a peer that has no room. Only a node with keys, which
     * is one with features, has a use for them. */
    if (!node->config.take_facts && node->features == 0) return;
    uint8_t held[(UINT8_MAX + 1) / 8] = {0};
    tines_record fact;
    for (uint32_t cursor = 0; tn_next_fact(node, &cursor, &fact);)
        for (size_t i = 0; i < offer->count; i++)
            if (memcmp(&fact.id, offer->data.data + i * TN_SHORT_ID_SIZE, TN_SHORT_ID_SIZE) == 0)
                tn_set_bit(held, i);
    for (size_t i = 0; i < offer->count; i++)
        if (!tn_bit(held, i) && !needs_no_copy(node, offer->data.data + i * TN_SHORT_ID_SIZE))
            tn_set_bit(bits, i);
}

static void take_packed(tn_reader *reader, const tn_frame *pack, tn_view *view, tines_id *id) {
    tn_take_packed_fact(reader, pack->observers, view);
    tn_identify(view, id);
}

/* A Pack may hold more facts than the node has room for arrivals, so it commits as it goes. */
static void take_pack(tines_node *node, tines_contact *contact, const tn_frame *pack) {
    tn_reader reader = tn_reader_of(pack->data);
    for (size_t i = 0; i < pack->count; i++) {
        tn_view view;
        tines_id id;
        take_packed(&reader, pack, &view, &id);
        tn_add_held(node, &view.age_ms);
        if (node->arrival_count == TINES_MAX_INTAKE) tn_commit(node);
        tines_arrival *arrival = tn_accept(node, contact, &view, &id);
        if (arrival) arrival->packed = true;
    }
    tn_commit(node);
}

static void answer_pack(tines_node *node, const tn_frame *pack, uint8_t *bits) {
    tn_reader reader = tn_reader_of(pack->data);
    for (size_t i = 0; i < pack->count; i++) {
        tn_view view;
        tines_id id;
        tines_record record;
        take_packed(&reader, pack, &view, &id);
        if (!needs_no_copy(node, id.bytes) && !tn_find(node, &id, &record)) tn_set_bit(bits, i);
    }
}

void tn_answer(tines_node *node, tines_contact *contact, const tn_frame *request) {
    tines_sync_contact *sync = &contact->sync;
    /* A poll sends one frame, so taking in more requests would only overflow the answers. */
    node->intake_cut_short = true;
    if (request->tag == TN_PACK) take_pack(node, contact, request);
    if (node->full && sync->advertised.room > 0) contact->summary_at = node->now;
    if (sync->answer_count == node->config.limits.table) return;

    tines_answer *answer = &sync->answers[sync->answer_count];
    memset(answer, 0, sizeof *answer);
    answer->token = request->number;
    answer->size = request->tag == TN_PROBE ? request->count : (uint8_t)((request->count + 7) / 8);
    if (request->tag == TN_PROBE)
        answer_probe(node, request, answer->bits);
    else if (request->tag == TN_OFFER)
        answer_offer(node, request, answer->bits);
    else
        answer_pack(node, request, answer->bits);
    if (!node->read_failed) sync->answer_count++;
}

#endif
