/* docs/sync.md: finding out who speaks sync, what a Digest says, and notices. */
#include "bench.h"

#if TINES_SYNC

static bool is_hello(const tn_frame *summary) {
    return summary->data.size == 1 && summary->data.data[0] == 0xFF;
}

static const tn_frame *next_digest(void) {
    CHECK(wait_for(TN_DIGEST, DIGEST) != ANY);
    return first(TN_DIGEST);
}

static bool keeps(const tn_frame *digest, uint64_t most, uint64_t max_age_ms, uint64_t keep_per_topic) {
    const tines_retention *said = &digest->keeps;
    return said->room == most && said->max_age_ms == max_age_ms && said->keep_per_topic == keep_per_topic;
}

static void hellos_go_where_summaries_would(void) {
    happen(TINES_LINK_CONTACT);
    CHECK(sent_in_all() == 1 && is_hello(first(TN_SUMMARY)));
    for (int i = 0; i < 3; i++)
        CHECK(wait_for(TN_SUMMARY, DIGEST) == SUMMARY && sent_in_all() == 1 && is_hello(first(TN_SUMMARY)));
}

static void a_hello_earns_three_digests_and_then_real_summaries(void) {
    happen(TINES_LINK_CONTACT);
    hear_hello();
    CHECK(sent_in_all() == 1 && sent(TN_DIGEST) == 1);
    for (int i = 0; i < 2; i++) {
        hear_hello(); /* which hastens nothing, and earns no more */
        CHECK(sent_in_all() == 0 && wait_for(TN_DIGEST, DIGEST) == RETRY);
    }
    CHECK(wait_for(TN_SUMMARY, DIGEST) == RETRY && sent_in_all() == 1 && !is_hello(first(TN_SUMMARY)));

    hear_hello();
    CHECK(sent(TN_DIGEST) == 1 && wait_for(TN_DIGEST, 2 * DIGEST) == ANY);
}

static void a_peer_without_sync_gets_a_hello_at_each_power_of_two_from_16(void) {
    happen(TINES_LINK_CONTACT);
    hear_summary(8, 0);
    CHECK(sent(TN_SUMMARY) == 1 && !is_hello(first(TN_SUMMARY)));
    hear_summary(8, 0);
    CHECK(sent_in_all() == 0);
    for (int count = 3; count < 70; count++) {
        CHECK(wait_for(TN_SUMMARY, DIGEST) == SUMMARY && sent_in_all() == 1);
        CHECK(is_hello(first(TN_SUMMARY)) == (count == 16 || count == 32 || count == 64));
    }
}

static void only_the_one_byte_ff_is_a_hello(void) {
    static const struct {
        size_t size;
        uint8_t fill;
    } summaries[] = {{1, 0xFE}, {1, 0}, {2, 0xFF}};
    for (size_t i = 0; i < COUNT(summaries); i++) {
        happen(TINES_LINK_CONTACT);
        hear_hello();
        hear_summary(summaries[i].size, summaries[i].fill);
        CHECK(sent_in_all() == 1 && !is_hello(first(TN_SUMMARY)) && wait_for(TN_DIGEST, DIGEST) == ANY);
    }
}

static void any_optional_frame_shows_sync_and_no_basic_one_does(void) {
    for (int kind = 0; kind < 4; kind++) {
        happen(TINES_LINK_CONTACT);
        hear_ack(&other);
        hear_obs(made_by(&peer, "t"));
        CHECK(wait_for(TN_DIGEST, DIGEST) == ANY);
        if (kind == 0) hear_digest_in_step(1);
        if (kind == 1) hear_answer(1, 0);
        if (kind == 2) hear_offer(1, &other, 1);
        if (kind == 3) hear(tn_put_list(frame_of(TN_HOLDING), &other, 1, sizeof other));
        CHECK(sent(TN_DIGEST) == 1);
        for (int i = 0; i < 4; i++) CHECK(wait_for(TN_DIGEST, BACKOFF) == DIGEST && sent_in_all() == 1);
    }
}

static void a_digest_that_is_on_its_way_is_not_repeated(void) {
    for (int repeats = 0; repeats < 3; repeats++) {
        happen(TINES_LINK_CONTACT);
        hear_hello();
        pass(repeats * RETRY + 1);
        hear_digest_in_step(1);
        /* After the third the node has given up, and so starts again. */
        CHECK(sent(TN_DIGEST) == (repeats == 2) && wait_for(TN_DIGEST, BACKOFF) == DIGEST);
    }
    happen(TINES_LINK_CONTACT);
    queue_frame(tn_put(frame_of(TN_SUMMARY), "\0\1\xFF", 3));
    hear_digest_in_step(1);
    CHECK(sent(TN_DIGEST) == 1);
}

static void a_later_hello_earns_one_digest_at_once(void) {
    hear_digest_in_step(1);
    for (int i = 0; i < 2; i++) {
        pass(1);
        hear_hello();
        CHECK(sent(TN_DIGEST) == 1 && wait_for(TN_DIGEST, BACKOFF) == DIGEST);
    }
}

static void it_does_not_fall_back_soon_after_an_optional_frame(void) {
    hear_digest_in_step(1);
    pass(2 * DIGEST - 1);
    hear_summary(8, 0);
    CHECK(sent_in_all() == 0);
    pass(1);
    hear_summary(8, 0);
    CHECK(sent(TN_SUMMARY) == 1 && !is_hello(first(TN_SUMMARY)) && wait_for(TN_DIGEST, BACKOFF) == ANY);
    hear_digest_in_step(1);
    CHECK(sent(TN_DIGEST) == 1);
}

static void a_peer_that_repeats_its_digest_early_is_answered_three_times(void) {
    hear_digest_in_step(1);
    pass(RETRY / 2 - 1);
    hear_digest_in_step(1);
    CHECK(sent_in_all() == 0); /* the two have crossed */
    pass(SUMMARY);
    hear_digest_in_step(1);
    CHECK(sent_in_all() == 0); /* that is not early */
    for (int i = 0; i < 5; i++) {
        pass(i == 0 ? SUMMARY - 1 : RETRY / 2);
        hear_digest_in_step(1);
        CHECK(sent(TN_DIGEST) == (i < 3));
    }
}

static void a_digest_has_the_count_and_xor_of_the_facts(void) {
    tines_id ids[3];
    for (size_t i = 0; i < COUNT(ids); i++) ids[i] = observe("t");
    post(&me, ANY);
    hear_digest_in_step(1);
    const tn_frame *digest = first(TN_DIGEST);
    CHECK(digest->fact_count == 3 && keeps(digest, ANY, ANY, ANY) && sent_in_all() == 1);
    for (size_t i = 0; i < TINES_ID_SIZE; i++)
        CHECK(digest->id->bytes[i] == (ids[0].bytes[i] ^ ids[1].bytes[i] ^ ids[2].bytes[i]));
}

static void a_digest_gives_the_last_trim_for_retention_ms(void) {
    hear_digest_in_step(1);
    tines_trim_policy policy = {3, 70000, 20, 10};
    CHECK(tines_trim(&node, &policy, now, NULL) == TINES_OK && keeps(next_digest(), 10, 70000, 3));
    trim(4, 80000, 9);
    pass(600000 - DIGEST - 1);
    CHECK(keeps(next_digest(), 9, 80000, 4) && keeps(next_digest(), ANY, ANY, ANY));
}

static void the_nonce_changes_only_when_it_wants_more(void) {
    hear_digest_in_step(1);
    uint32_t nonce = first(TN_DIGEST)->number;
    static const uint64_t policies[][4] = {{5, 5, 5, 0}, {5, 5, 5, 0}, {6, 5, 5, 1}, {6, 6, 5, 1},
                                           {6, 6, 6, 1}, {5, 6, 6, 0}, {5, 5, 6, 0}, {5, 5, 5, 0}};
    for (size_t i = 0; i < COUNT(policies); i++) {
        trim(policies[i][0], policies[i][1], policies[i][2]);
        uint32_t next = next_digest()->number;
        CHECK((next != nonce) == policies[i][3]);
        nonce = next;
    }
}

static void each_contact_and_each_start_has_a_nonce_of_its_own(void) {
    uint32_t nonces[40];
    for (size_t i = 0; i < COUNT(nonces); i++) {
        if (i % 4 == 0) now += 1000, boot();
        happen(TINES_LINK_CONTACT);
        hear_digest_in_step(1);
        nonces[i] = first(TN_DIGEST)->number;
        for (size_t earlier = 0; earlier < i; earlier++) CHECK(nonces[earlier] != nonces[i]);
    }
}

static void a_digest_says_when_there_is_no_room(void) {
    config.quota.facts = 2;
    config.spare_unsent = false;
    boot();
    observe("t");
    hear_digest_in_step(1);
    CHECK(first(TN_DIGEST)->keeps.room == 2);
    observe("t");
    CHECK(next_digest()->keeps.room == 0);

    config.quota.facts = 1;
    boot();
    hear_digest_in_step(1);
    CHECK(first(TN_DIGEST)->keeps.room == 0);

    config.quota.facts = ANY;
    config.take_facts = false;
    boot();
    hear_digest_in_step(1);
    CHECK(first(TN_DIGEST)->keeps.room == 0);
}

static void a_store_that_refused_a_fact_has_no_room_until_something_goes(void) {
    tines_id mail = post(&me, ANY);
    hear_obs(made_by(&peer, "t"));
    ram.size = ram.used;
    hear_digest_in_step(1);
    hear_obs(mail_for(&other, ANY));
    CHECK(next_digest()->keeps.room == ANY);
    hear_obs(made_by(&peer, "t"));
    CHECK(next_digest()->keeps.room == 0);
    CHECK(tines_done(&node, &mail, now) == TINES_OK && next_digest()->keeps.room == ANY);
    hear_obs(made_by(&peer, "t"));
    CHECK(next_digest()->keeps.room == 0);
    CHECK(trim(0, ANY, ANY) == 1 && next_digest()->keeps.room == ANY);
}

static void hear_notice(uint8_t flags, uint8_t features) {
    tines_id notice = {"tines:feat\x01"};
    notice.bytes[11] = flags;
    notice.bytes[12] = features;
    hear_ack(&notice);
}

static void it_replies_to_a_notice_that_asks_and_says_whether_it_carries(void) {
    for (int kind = 0; kind < 3; kind++) {
        config.carry = kind > 0;
        store.durable = kind != 1;
        boot();
        hear_notice(0xFE, 0);
        CHECK(sent(NOTICE) == 0);
        hear_notice(1, 0);
        const char *expected = kind == 2 ? "tines:feat\1\0\0\0\0\0" : "tines:feat\1\2\0\0\0\0";
        CHECK(sent(NOTICE) == 1 && memcmp(first(NOTICE)->data.data, expected, 16) == 0);
        CHECK(wait_for(NOTICE, BACKOFF) == ANY);
    }
}

static void only_an_ack_of_the_one_marked_id_is_a_notice(void) {
    tines_id ids[2] = {{"tines:feat\x01\x01"}, {{0}}};
    hear(tn_put_list(frame_of(TN_ACK), ids, 2, sizeof *ids));
    CHECK(sent(NOTICE) == 0);
    for (size_t i = 0; i < 11; i++)
        for (int change = -1; change <= 1; change += 2) {
            ids[1] = ids[0];
            ids[1].bytes[i] = (uint8_t)(ids[1].bytes[i] + change);
            hear_ack(&ids[1]);
            CHECK(sent(NOTICE) == 0);
        }
}

static void a_peer_that_carries_nothing_is_offered_only_its_own_mail_unless_it_keeps_boards(void) {
    static const uint8_t notices[][3] = {{0, 0, 2}, {2, 0, 1}, {2, 0xEF, 1}, {2, 0x10, 2}, {0xFC, 0, 2}};
    post(&peer, ANY);
    post(&other, ANY);
    for (size_t i = 0; i < COUNT(notices); i++) {
        happen(TINES_LINK_CONTACT);
        hear_notice(notices[i][0], notices[i][1]);
        CHECK(sent(TN_OBS) == notices[i][2]);
    }
}

void greeting(void) {
    RUN(hellos_go_where_summaries_would);
    RUN(a_hello_earns_three_digests_and_then_real_summaries);
    RUN(a_peer_without_sync_gets_a_hello_at_each_power_of_two_from_16);
    RUN(only_the_one_byte_ff_is_a_hello);
    RUN(any_optional_frame_shows_sync_and_no_basic_one_does);
    RUN(a_digest_that_is_on_its_way_is_not_repeated);
    RUN(a_later_hello_earns_one_digest_at_once);
    RUN(it_does_not_fall_back_soon_after_an_optional_frame);
    RUN(a_peer_that_repeats_its_digest_early_is_answered_three_times);
    RUN(a_digest_has_the_count_and_xor_of_the_facts);
    RUN(a_digest_gives_the_last_trim_for_retention_ms);
    RUN(the_nonce_changes_only_when_it_wants_more);
    RUN(each_contact_and_each_start_has_a_nonce_of_its_own);
    RUN(a_digest_says_when_there_is_no_room);
    RUN(a_store_that_refused_a_fact_has_no_room_until_something_goes);
    RUN(it_replies_to_a_notice_that_asks_and_says_whether_it_carries);
    RUN(only_an_ack_of_the_one_marked_id_is_a_notice);
    RUN(a_peer_that_carries_nothing_is_offered_only_its_own_mail_unless_it_keeps_boards);
}

#endif
