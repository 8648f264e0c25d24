/* docs/sync.md: Answers and Holdings. test_differential.py compares the bits with the reference's. */
#include "bench.h"

#if TINES_SYNC

static tines_id ids[64];

static uint8_t *pack_of(uint32_t token, size_t count) {
    uint8_t *out = tn_put_list(tn_put_number(frame_of(TN_PACK), token), &peer, 1, sizeof peer);
    out = tn_put_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        tn_view view = made_by(&peer, "t");
        ids[i] = id_of(&view);
        out = tn_put_body(tn_put_varint(tn_put_varint(tn_put_varint(out, 0), view.seq), 40), &view);
    }
    return out;
}

static bool answers(uint32_t token, const char *bits, size_t size) {
    const tn_frame *answer = first(TN_ANSWER);
    return answer->number == token && answer->data.size == size && memcmp(answer->data.data, bits, size) == 0;
}

static void a_pack_of_any_size_is_stored_and_answered_but_not_acked(void) {
    for (size_t count = 1; count <= 64; count += 9) {
        begin();
        hear(pack_of(9, count));
        CHECK(answers(9, "\0\0\0\0\0\0\0\0", (count + 7) / 8) && sent(TN_ACK) == 0);
        CHECK(records_in(TINES_FACT) == count && tines_get(&node, ids, now, &got) == TINES_OK);
        CHECK(got.age_ms == 40 && events(TINES_STORED, NULL) > 0);
    }
}

static void a_node_that_fills_up_says_so_at_once_and_only_once(void) {
    config.quota.facts = 3;
    boot();
    hear_digest_in_step(1);
    hear(pack_of(1, 2));
    CHECK(answers(1, "\0", 1) && sent(TN_DIGEST) == 0);
    hear(pack_of(2, 3));
    CHECK(answers(2, "\6", 1) && first(TN_DIGEST)->keeps.room == 0);
    hear(pack_of(3, 1));
    CHECK(answers(3, "\1", 1) && sent(TN_DIGEST) == 0);
}

static void an_offer_is_compared_by_eight_bytes_at_every_place(void) {
    tines_id held = observe("t"), offered[180];
    for (size_t at = 0; at < COUNT(offered); at += 179) {
        for (size_t i = 0; i < COUNT(offered); i++) offered[i] = held, offered[i].bytes[i % 8] ^= i != at;
        hear_offer(1, offered, COUNT(offered));
        const tines_bytes *bits = &first(TN_ANSWER)->data;
        CHECK(bits->size == 23);
        for (size_t i = 0; i < 8 * bits->size; i++) CHECK(tn_bit(bits->data, i) == (i != at && i < 180));
    }
}

static void a_node_that_takes_no_facts_wants_none_and_stores_none(void) {
    config.take_facts = false;
    boot();
    hear_offer(1, &other, 1);
    CHECK(answers(1, "\0", 1));
    hear(pack_of(2, 2));
    CHECK(answers(2, "\3", 1));
    hear_obs(made_by(&peer, "t"));
    CHECK(sent_in_all() == 0 && ram.used == 0 && events(TINES_REFUSED, NULL) == 0);
}

static void requests_in_a_burst_are_all_answered_in_order(void) {
    hear_digest_in_step(1);
    for (uint32_t token = 0; token < 15; token++) queue_frame(pack_of(token, 1));
    settle();
    for (uint32_t token = 0; token < 15; token++) CHECK(nth(TN_ANSWER, token)->number == token);
}

static void requests_that_overflow_the_answers_go_unanswered(void) {
    link.mtu = TINES_MIN_MTU - 1;
    for (uint32_t token = 0; token < 10; token++) hear(pack_of(token, 1));
    link.mtu = TINES_MIN_MTU;
    settle();
    CHECK(sent(TN_ANSWER) == 8 && nth(TN_ANSWER, 7)->number == 7 && records_in(TINES_FACT) == 10);
}

static void a_failing_store_gives_a_true_answer_or_none(void) {
    uint32_t call = 0;
    do {
        begin();
        tines_id offered[] = {other, observe("t"), observe("t")};
        hear_digest_in_step(1);
        fail_from(call++, 1);
        hear_offer(1, offered, 3);
        CHECK(sent(TN_ANSWER) ? answers(1, "\1", 1) : !was_spared());
    } while (!was_spared());
}

static void mail_that_it_will_not_ack_gets_a_holding_if_the_peer_has_sync(void) {
    for (int carries = 0; carries < 2; carries++) {
        tn_view mail = mail_for(&other, ANY);
        config.carry = carries;
        boot();
        hear_obs(mail);
        happen(TINES_LINK_CONTACT);
        hear_obs(mail);
        CHECK(sent(TN_HOLDING) == 0 && sent(TN_ACK) == 0);
        hear_digest_in_step(1);
        tines_id id = hear_obs(mail);
        CHECK(sent_in_all() == 1 && first(TN_HOLDING)->count == 1 && SAME(*first(TN_HOLDING)->data.data, id));
        CHECK(state_of(id) == (carries ? TINES_CARRIED : 0));
        hear_obs(mail_for(&me, ANY));
        CHECK(sent(TN_ACK) == 1 && sent(TN_HOLDING) == 0);
    }
}

static void replies_that_wait_are_dropped_if_the_peer_turns_out_to_lack_sync(void) {
    link.mtu = 0;
    hear(pack_of(1, 1));
    hear_obs(mail_for(&other, ANY));
    pass(2 * DIGEST);
    hear_summary(2, 0xFF);
    link.mtu = TINES_MAX_FRAME;
    settle();
    CHECK(sent_in_all() == 1 && sent(TN_SUMMARY) == 1);
}

static void a_holding_ends_the_resends_of_each_that_it_lists_and_changes_no_storage(void) {
    tines_id listed[4] = {other};
    for (size_t i = 1; i < COUNT(listed); i++) listed[i] = post(&other, ANY);
    hear_digest_in_step(1);
    CHECK(sent(TN_OBS) == 3);
    hear(tn_put_list(frame_of(TN_HOLDING), listed, 3, sizeof *listed));
    CHECK(wait_for(TN_OBS, DIGEST) == RETRY && sent(TN_OBS) == 1);
    tn_view view = first(TN_OBS)->obs;
    tines_id resent = id_of(&view);
    CHECK(SAME(resent, listed[3]) && records_in(TINES_CARRIED) == 3 && events(TINES_DELIVERED, NULL) == 0);
}

void answering(void) {
    RUN(a_pack_of_any_size_is_stored_and_answered_but_not_acked);
    RUN(a_node_that_fills_up_says_so_at_once_and_only_once);
    RUN(an_offer_is_compared_by_eight_bytes_at_every_place);
    RUN(a_node_that_takes_no_facts_wants_none_and_stores_none);
    RUN(requests_in_a_burst_are_all_answered_in_order);
    RUN(requests_that_overflow_the_answers_go_unanswered);
    RUN(a_failing_store_gives_a_true_answer_or_none);
    RUN(mail_that_it_will_not_ack_gets_a_holding_if_the_peer_has_sync);
    RUN(replies_that_wait_are_dropped_if_the_peer_turns_out_to_lack_sync);
    RUN(a_holding_ends_the_resends_of_each_that_it_lists_and_changes_no_storage);
}

#endif
