/* Signing, and the table of what a node takes. To a board the upgrade from 1.0 has always ended, and it keeps
 * no other board, so it takes only what is rightly signed. */
#include "../post/envelope.h"
#include "inner.h"

#define MAX_SIGNED_HEAD (2 + TINES_ID_SIZE + 10)

/* The two parts that a signature covers. */
typedef struct signed_parts {
    tines_bytes parts[2];
    uint8_t head[MAX_SIGNED_HEAD];
} signed_parts;

/* `view->body` ends in the signature. */
static void find_parts(const tn_view *view, signed_parts *covered) {
    uint8_t *head = covered->head;
    head[0] = view->sig_version;
    head[1] = TN_ED25519;
    uint8_t *end = tn_put_varint(tn_put(head + 2, view->observer, TINES_ID_SIZE), view->seq);
    covered->parts[0] = tines_bytes_of(head, (size_t)(end - head));
    covered->parts[1] = tines_bytes_of(view->body.data, view->body.size - 1 - TN_SIG_FIELD);
}

uint8_t *tn_add_signature_field(tn_view *view, uint8_t *body, uint8_t version, uint8_t algo) {
    uint8_t *out = body + view->body.size - 1;
    *out++ = 1;
    *out++ = version;
    *out++ = algo;
    *out++ = TN_SIGNATURE_SIZE;
    view->sig_version = version;
    view->sig_algo = algo;
    view->sig = tines_bytes_of(out, TN_SIGNATURE_SIZE);
    view->body.size += TN_SIG_FIELD;
    return out;
}

void tn_sign(const tines_node *node, tn_view *view, uint8_t *body) {
    uint8_t key[TN_KEY_SIZE], *signature = tn_add_signature_field(view, body, TN_BY_OBSERVER, TN_ED25519);
    signed_parts covered;
    find_parts(view, &covered);
    tn_private_key(node, TN_SIGN_KEY, key);
    tn_ed25519_sign(signature, key, tn_public_key(node, TN_SIGN_KEY), covered.parts, 2);
    tn_wipe(key, sizeof key);
}

bool tn_is_signed_by(const tn_view *view, const uint8_t key[TN_KEY_SIZE]) {
    signed_parts covered;
    if (view->sig_algo != TN_ED25519) return false;
    find_parts(view, &covered);
    return tn_ed25519_check(view->sig.data, key, covered.parts, 2);
}

/* Whether it is for a member that is out, or that has other keys than it was sealed to. */
static bool is_for_the_removed(tines_node *node, const tn_view *view, tn_member *recipient) {
    if (!view->to || !tn_look_up(node, view->to, recipient)) return false;
    tn_envelope envelope;
    return recipient->kind == TN_REMOVAL ||
           (tn_read_envelope(view, &envelope) && envelope.key < recipient->serial);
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
    return tn_parse_record(view->payload.data, view->payload.size, record) && view->seq == record->serial &&
           !view->has_observed_at && view->topic.size == tn_put_record_topic(topic, record) &&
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
    bool is_statement = !view->to && TN_STARTS_WITH(&view->topic, "$tines/upgrade/");
    return is_statement || tn_is_envelope(view) ? TINES_FORGED : TINES_UNSIGNED;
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
