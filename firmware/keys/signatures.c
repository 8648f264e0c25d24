/* Signing, and the table of what a node takes. To a board the upgrade from 1.0 has always ended, and it keeps
 * no other board, so it takes only what is rightly signed. */
#include "inner.h"

#define MAX_SIGNED_HEAD (2 + TINES_ID_SIZE + 10)
#define ENVELOPE_FORMAT 1
#define STREAM_SIZE 8

/* The two parts that a signature covers. `view->body` ends in `after` bytes that it does not. */
static void signed_parts(const tn_view *view, uint8_t version, size_t after, uint8_t head[MAX_SIGNED_HEAD],
                         tines_bytes parts[2]) {
    head[0] = version;
    head[1] = TN_ED25519;
    uint8_t *end = tn_put_varint(tn_put(head + 2, view->observer, TINES_ID_SIZE), view->seq);
    parts[0] = tines_bytes_of(head, (size_t)(end - head));
    parts[1] = tines_bytes_of(view->body.data, view->body.size - after);
}

void tn_sign(const tines_node *node, tn_view *view, uint8_t *body) {
    uint8_t head[MAX_SIGNED_HEAD], key[TN_KEY_SIZE];
    tines_bytes parts[2];
    signed_parts(view, TN_BY_OBSERVER, 1, head, parts);
    uint8_t *out = body + parts[1].size;
    *out++ = 1;
    *out++ = view->sig_version = TN_BY_OBSERVER;
    *out++ = view->sig_algo = TN_ED25519;
    *out++ = TN_SIGNATURE_SIZE;
    tn_private_key(node, TN_SIGN_KEY, key);
    tn_ed25519_sign(out, key, tn_public_key(node, TN_SIGN_KEY), parts, 2);
    tn_wipe(key, sizeof key);
    view->sig = tines_bytes_of(out, TN_SIGNATURE_SIZE);
    view->body.size += TN_SIG_FIELD;
}

bool tn_is_signed_by(const tn_view *view, const uint8_t key[TN_KEY_SIZE]) {
    uint8_t head[MAX_SIGNED_HEAD];
    tines_bytes parts[2];
    if (view->sig_algo != TN_ED25519) return false;
    signed_parts(view, view->sig_version, 1 + TN_SIG_FIELD, head, parts);
    return tn_ed25519_check(view->sig.data, key, parts, 2);
}

static bool starts_with(tines_bytes topic, tines_bytes start) {
    return topic.size >= start.size && memcmp(topic.data, start.data, start.size) == 0;
}

static bool is_envelope(const tn_view *view) {
    return view->to && view->topic.size == 8 && starts_with(view->topic, TINES_TEXT("$tines/m"));
}

/* Whether it is for a member that is out, or that has other keys than it was sealed to. */
static bool is_for_the_removed(tines_node *node, const tn_view *view, tn_member *recipient) {
    if (!view->to || !tn_look_up(node, view->to, recipient)) return false;
    tn_reader reader = tn_reader_of(view->payload);
    bool has_label = is_envelope(view) && tn_take_byte(&reader) == ENVELOPE_FORMAT;
    tn_take(&reader, 2 + STREAM_SIZE);
    tn_take_u64(&reader);
    uint64_t key = tn_take_u32(&reader);
    return recipient->kind == TN_REMOVAL || (has_label && !reader.bad && key < recipient->serial);
}

static bool is_by(const tn_view *view, const tn_member *robot) {
    return robot->kind == TN_ROBOT && tn_is_signed_by(view, tn_key_of(robot, TN_SIGN_KEY));
}

/* `member` comes in as the observer, and is used up. */
static bool is_vouched_for(tines_node *node, const tn_view *view, tn_member *member) {
    uint32_t removal = member->removal;
    if (tn_keeper_of(node, member, member) && is_by(view, member)) return true;
    for (uint32_t cursor = 0; !view->to && removal != 0 && tn_next_heir(node, &cursor, member);)
        if (member->heir > removal && member->heir > member->serial && is_by(view, member)) return true;
    return false;
}

static bool is_record(const tn_view *view, tn_roster_record *record) {
    uint8_t topic[TN_MAX_TOPIC_OF_RECORD];
    return tn_parse_record(view->payload, record) && view->seq == record->serial && !view->has_observed_at &&
           view->topic.size == tn_put_record_topic(topic, record) &&
           memcmp(view->topic.data, topic, view->topic.size) == 0;
}

static tines_status judge_the_authority(tines_node *node, const tn_view *view, const tines_id *id) {
    if (view->to || view->sig_version != TN_BY_OBSERVER ||
        !tn_is_signed_by(view, tn_identity(node)->authority_key))
        return TINES_FORGED;
    tn_roster_record record;
    tines_status status = is_record(view, &record) ? tn_learn(node, &record, false) : TINES_OK;
    /* There will never be a place for it, so it is of no use to have it sent again. */
    if (status == TINES_OK || status == TINES_ROSTER_FULL) tn_note_heard(node, id);
    return status;
}

static tines_status judge_a_member(tines_node *node, const tn_view *view, tn_member *member) {
    tn_look_up(node, view->observer, member);
    bool was_expelled = member->was_expelled,
         is_present = member->kind == TN_ROBOT || member->kind == TN_BOARD;
    if (view->sig_version == TN_BY_OBSERVER
            ? is_by(view, member)
            : view->sig_version == TN_VOUCHED && is_vouched_for(node, view, member))
        return TINES_OK;
    if (was_expelled) return TINES_REMOVED;
    if (view->sig_version != 0)
        return is_present && view->sig_version != TN_VOUCHED ? TINES_FORGED : TINES_UNKNOWN_MEMBER;
    bool is_statement = !view->to && starts_with(view->topic, TINES_TEXT("$tines/upgrade/"));
    return is_statement || is_envelope(view) ? TINES_FORGED : TINES_UNSIGNED;
}

tines_status tn_judge(tines_node *node, const tn_view *view, const tines_id *id) {
    if (tn_standing(node) != TINES_OK) return tn_standing(node);
    tn_member member;
    tines_status status = TINES_REMOVED;
    if (!is_for_the_removed(node, view, &member))
        status = tn_same(view->observer, &node->keys.authority) ? judge_the_authority(node, view, id)
                                                                : judge_a_member(node, view, &member);
    if (!view->to && (status == TINES_UNKNOWN_MEMBER || status == TINES_REMOVED))
        node->keys.has_refused_facts = true;
    return tn_outcome(node, status);
}
