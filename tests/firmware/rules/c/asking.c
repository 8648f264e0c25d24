/* docs/sync.md: when a round starts, what it offers, and what an Answer does. */
#include "bench.h"

#if TINES_SYNC

static tines_id facts[20]; /* youngest first, and 10 ms apart */

static void make_facts(size_t count) {
    while (count-- > 0) now += 10, facts[count] = observe("t");
}

static bool offers(size_t from, size_t count) {
    if (sent(TN_OFFER) != 1 || first(TN_OFFER)->count != count) return false;
    for (size_t i = 0; i < count; i++)
        if (memcmp(first(TN_OFFER)->data.data + 8 * i, &facts[from + i], 8) != 0) return false;
    return true;
}

static void answer(uint8_t bits) { hear_answer(first(TN_OFFER)->number, bits); }

static bool gives(size_t index, size_t fact) {
    tn_view view = nth(TN_OBS, index)->obs;
    tines_id id = id_of(&view);
    return SAME(id, facts[fact]);
}

static void a_round_offers_every_fact_youngest_first_seven_at_a_time(void) {
    for (size_t count = 1; count <= COUNT(facts); count++) {
        begin();
        make_facts(count);
        post(&me, ANY);
        hear_digest(1, ANY, ANY, ANY);
        for (size_t at = 0; at < count; at += 7) {
            CHECK(offers(at, count - at < 7 ? count - at : 7));
            answer(0);
        }
        CHECK(sent_in_all() == 0 && wait_for(TN_OFFER, 2 * BACKOFF) == ANY && polls() <= 13);
    }
}

static void an_offer_is_no_larger_than_the_table(void) {
    config.limits.table = 3;
    boot();
    make_facts(5);
    hear_digest(1, ANY, ANY, ANY);
    CHECK(offers(0, 3));
    answer(0);
    CHECK(offers(3, 2));
}

static void those_that_are_wanted_go_and_the_next_offer_waits_for_the_queue(void) {
    make_facts(9);
    hear_digest(1, ANY, ANY, ANY);
    answer(0x6E);
    CHECK(sent_in_all() == 4 && gives(0, 1) && gives(1, 2) && gives(2, 3) && gives(3, 5));
    hear_ack(&facts[2]);
    CHECK(sent(TN_OBS) == 1 && gives(0, 6) && offers(7, 2));
    hear_ack(&facts[1]);
    CHECK(sent_in_all() == 0);
}

static void an_answer_with_another_token_or_length_is_ignored(void) {
    make_facts(9);
    hear_digest(1, ANY, ANY, ANY);
    uint32_t token = first(TN_OFFER)->number;
    for (int change = -1; change <= 1; change += 2) {
        hear_answer(token + (uint32_t)change, 1);
        CHECK(sent_in_all() == 0);
    }
    hear(tn_put_list(tn_put_number(frame_of(TN_ANSWER), token), "\1\0", 2, 1));
    CHECK(sent_in_all() == 0);
    hear_answer(token, 0);
    CHECK(offers(7, 2));
    uint32_t next = first(TN_OFFER)->number;
    hear_answer(token, 1);
    CHECK(sent_in_all() == 0);
    hear_answer(next, 0xFC); /* with spare bits set */
    CHECK(sent_in_all() == 0);
    hear_answer(next, 1);
    CHECK(sent_in_all() == 0);
}

static void an_unanswered_offer_is_repeated_with_backoff(void) {
    static const uint64_t waits[] = {500, 500, 500, 500, 1000, 2000, 4000, 8000, 16000, 30000, 30000};
    make_facts(9);
    hear_digest(1, ANY, ANY, ANY);
    for (size_t at = 0; at < 9; at += 7) {
        for (size_t i = 0; i < COUNT(waits); i++)
            CHECK(wait_for(TN_OFFER, 2 * BACKOFF) == waits[i] && offers(at, at ? 2 : 7) && polls() <= 8);
        answer(0);
    }
}

static void it_offers_only_what_the_peer_would_keep(void) {
    make_facts(12);
    hear_digest(1, 9, ANY, ANY);
    answer(0);
    CHECK(offers(7, 2));
    answer(0);
    CHECK(sent(TN_OFFER) == 0);
    hear_digest(2, ANY, 30, ANY);
    CHECK(offers(0, 4));
    hear_digest(3, ANY, 29, ANY);
    CHECK(offers(0, 3));
    hear_digest(4, ANY, ANY, 2);
    CHECK(offers(0, 2));
    hear_digest(5, 0, ANY, ANY);
    CHECK(wait_for(TN_OFFER, DIGEST) == ANY);
    hear_digest(6, ANY, ANY, 0);
    CHECK(wait_for(TN_OFFER, DIGEST) == ANY);
}

static void a_limit_for_each_topic_is_judged_for_each_observer_and_across_epochs(void) {
    static const struct {
        const tines_id *observer;
        const char *topic;
        uint64_t seq, age_ms;
        bool is_replaced;
    } seconds[] = {{&peer, "t", 6, 10, true},
                   {&peer, "t", 6, 90, true},
                   {&peer, "tt", 6, 10, false},
                   {&other, "t", 6, 10, false},
                   {&peer, "t", (uint64_t)1 << 32, 10, true},
                   {&peer, "t", (uint64_t)1 << 32, 90, false}};
    for (size_t i = 0; i < COUNT(seconds); i++) {
        begin();
        tn_view one = made_by(&peer, "t"), two = made_by(seconds[i].observer, seconds[i].topic);
        one.seq = 5, one.age_ms = 50, two.seq = seconds[i].seq, two.age_ms = seconds[i].age_ms;
        hear_obs(one);
        facts[0] = hear_obs(two);
        hear_digest(1, ANY, ANY, 1);
        CHECK(seconds[i].is_replaced ? offers(0, 1) : first(TN_OFFER)->count == 2);
    }
}

static void a_digest_that_is_in_step_ends_the_round(void) {
    make_facts(9);
    hear_digest(1, ANY, ANY, ANY);
    hear_digest_in_step(1);
    CHECK(wait_for(TN_OFFER, BACKOFF) == ANY);
    hear_digest_in_step(2);
    CHECK(wait_for(TN_OFFER, BACKOFF) == ANY);
}

static void digests_differ_by_either_count_or_xor(void) {
    make_facts(1);
    for (uint32_t count = 0; count < 3; count++) {
        uint8_t *out = tn_put(tn_put_number(tn_put_number(frame_of(TN_DIGEST), count), count), facts, 16);
        hear(tn_put(out, "\0\0\0", 3));
        CHECK(sent(TN_OFFER) == (count != 1));
    }
    hear_digest(9, ANY, ANY, ANY);
    CHECK(offers(0, 1));
}

static void a_new_nonce_or_a_hello_starts_the_round_again_and_the_same_nonce_does_not(void) {
    make_facts(9);
    hear_digest(5, 100, ANY, ANY);
    for (uint32_t nonce = 4; nonce < 7; nonce += 2) {
        answer(0);
        hear_digest(nonce, 100, ANY, ANY);
        CHECK(offers(0, 7));
    }
    answer(0);
    pass(BACKOFF);
    hear_digest(6, 100, ANY, ANY);
    CHECK(wait_for(TN_OFFER, BACKOFF) != ANY && offers(7, 2));
    hear_hello();
    CHECK(wait_for(TN_OFFER, 2 * BACKOFF) == ANY);
    hear_digest(6, 100, ANY, ANY);
    CHECK(offers(0, 7));
    pass(2 * DIGEST);
    hear_summary(2, 0xFF);
    CHECK(wait_for(TN_OFFER, 2 * BACKOFF) == ANY);
}

static void rounds_repeat_with_backoff_while_the_digests_differ(void) {
    make_facts(2);
    for (uint32_t nonce = 0; nonce < 2; nonce++) {
        hear_digest(nonce, ANY, ANY, ANY);
        for (uint64_t wait = 2 * RETRY; wait <= 16 * RETRY; wait *= 2) {
            answer(0);
            pass(wait - 1);
            hear_digest(nonce, ANY, ANY, ANY);
            CHECK(sent(TN_OFFER) == 0);
            pass(1);
            hear_digest(nonce, ANY, ANY, ANY);
            CHECK(offers(0, 2));
        }
    }
}

static void rounds_do_not_repeat_if_either_side_is_limited(void) {
    static const uint64_t limits[][4] = {{ANY, ANY, 3, 0}, {ANY, ANY, 2, 1},       {ANY, ANY, 1, 1},
                                         {9, ANY, ANY, 1}, {ANY, 1 << 30, ANY, 1}, {9, 1 << 30, ANY, 1}};
    for (size_t i = 0; i < 2 * COUNT(limits); i++) {
        const uint64_t *keeps = limits[i / 2], *theirs = i % 2 ? keeps : (uint64_t[]){ANY, ANY, ANY};
        begin();
        make_facts(2);
        if (i % 2 == 0) trim(keeps[0], keeps[1], keeps[2]);
        hear_digest(1, theirs[2], theirs[1], theirs[0]);
        answer(0);
        pass(BACKOFF);
        hear_digest(1, theirs[2], theirs[1], theirs[0]);
        CHECK(sent(TN_OFFER) == !keeps[3]);
    }
}

static void a_node_is_limited_if_the_peer_has_more_than_its_room(void) {
    make_facts(2);
    trim(ANY, ANY, 5);
    for (uint32_t i = 0; i < 4; i++) {
        uint8_t *out = tn_put(tn_put_number(tn_put_number(frame_of(TN_DIGEST), i / 2), 4 + i / 2), facts, 16);
        hear(tn_put(out, "\0\0\0", 3));
        CHECK(sent(TN_OFFER) == (i != 3));
        if (i != 3) answer(0);
        pass(BACKOFF);
    }
}

static void what_was_given_up_on_or_left_out_earns_a_round_even_with_a_limited_peer(void) {
    for (int overflows = 0; overflows < 2; overflows++) {
        begin();
        make_facts(1);
        hear_digest(1, ANY, BACKOFF * 9, ANY);
        answer(!overflows);
        if (overflows) make_facts(9);
        for (size_t i = 0; overflows && i < 9; i++) settle(), hear_ack(&facts[i]);
        pass(overflows ? 0 : BACKOFF);
        hear_digest(1, ANY, BACKOFF * 9, ANY);
        CHECK(offers(0, overflows ? 7 : 1));
    }
}

static void a_wanted_fact_that_finds_the_queue_full_earns_a_round(void) {
    make_facts(1);
    hear_digest(1, ANY, BACKOFF, ANY);
    uint32_t token = first(TN_OFFER)->number;
    make_facts(8);
    hear_answer(token, 1);
    for (size_t i = 0; i < 8; i++) hear_ack(&facts[i]);
    hear_digest(1, ANY, BACKOFF, ANY);
    CHECK(offers(0, 7));
}

static void a_round_that_met_a_failing_store_is_made_good(void) {
    uint32_t call = 0;
    bool is_last;
    do {
        begin();
        make_facts(3);
        hear_digest_in_step(1);
        fail_from(call++, 1);
        hear_digest(2, ANY, BACKOFF, ANY);
        is_last = was_spared();
        faulty.faults = 0;
        if (offers(0, 3)) continue;
        if (sent(TN_OFFER)) answer(0);
        hear_digest(2, ANY, BACKOFF, ANY);
        CHECK(offers(0, 3));
    } while (!is_last);
}

void asking(void) {
    RUN(a_round_offers_every_fact_youngest_first_seven_at_a_time);
    RUN(an_offer_is_no_larger_than_the_table);
    RUN(those_that_are_wanted_go_and_the_next_offer_waits_for_the_queue);
    RUN(an_answer_with_another_token_or_length_is_ignored);
    RUN(an_unanswered_offer_is_repeated_with_backoff);
    RUN(it_offers_only_what_the_peer_would_keep);
    RUN(a_limit_for_each_topic_is_judged_for_each_observer_and_across_epochs);
    RUN(a_digest_that_is_in_step_ends_the_round);
    RUN(digests_differ_by_either_count_or_xor);
    RUN(a_new_nonce_or_a_hello_starts_the_round_again_and_the_same_nonce_does_not);
    RUN(rounds_repeat_with_backoff_while_the_digests_differ);
    RUN(rounds_do_not_repeat_if_either_side_is_limited);
    RUN(a_node_is_limited_if_the_peer_has_more_than_its_room);
    RUN(what_was_given_up_on_or_left_out_earns_a_round_even_with_a_limited_peer);
    RUN(a_wanted_fact_that_finds_the_queue_full_earns_a_round);
    RUN(a_round_that_met_a_failing_store_is_made_good);
}

#endif
