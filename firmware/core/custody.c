/* The custody rules that decide who is offered mail and who gets an ack. They change nothing. */
#include "core.h"

bool tn_carries(const tines_node *node) { return node->config.carry && node->store.durable; }

TN_NO_INLINE bool tn_for_me(const tines_node *node, const tines_record *record) {
    return tn_is_me(node, &record->to);
}

bool tn_is_recipient(const tines_contact *contact, const tines_record *mail) {
    return contact->identified && tn_same(&contact->peer, &mail->to);
}

bool tn_may_offer(const tines_contact *contact, const tines_record *mail) {
    if (mail->state != TINES_CARRIED && mail->state != TINES_RELEASED) return false;
    return tn_is_recipient(contact, mail) || (mail->state == TINES_CARRIED && !contact->takes_only_its_own);
}

/* A carrier acks one peer in the mail's life, so custody moves down a tree and never in a circle. */
bool tn_may_ack(const tines_node *node, const tines_contact *contact, const tines_record *mail) {
    return tn_for_me(node, mail) || (mail->state == TINES_CARRIED && tn_list_has(&contact->given, &mail->id));
}
