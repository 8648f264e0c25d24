/* What makes way in a full store, what a trim puts off, and the room that is kept for the inbox. */
#include "bench.h"
#include "core.h"

static tines_status try_fact(void) {
    return tines_observe(&node, TINES_TEXT("t"), TINES_TEXT(""), NULL, now, NULL);
}

static tines_status try_mail(const tines_id *to) {
    return tines_observe_to(&node, to, TINES_TEXT("m"), TINES_TEXT(""), ANY, NULL, now, NULL);
}

static tines_id handed_on(const tines_id *to) {
    tines_id id = post(to, ANY);
    hear_summary(2, 0xFF);
    hear_ack(&id);
    return id;
}

static void a_node_that_does_not_carry_drops_stubs_and_then_copies_of_what_it_has_handed_on(void) {
    for (int carries = 0; carries < 2; carries++) {
        begin();
        config.carry = carries;
        config.quota = (tines_quota){0, ANY, 3};
        boot();
        tines_id read = post(&me, ANY), released = handed_on(&other), delivered = handed_on(&peer);
        CHECK(tines_done(&node, &read, now) == TINES_OK);
        CHECK(try_fact() == TINES_STORE_FULL && state_of(delivered) == TINES_CLOSED);
        CHECK(try_mail(&other) == (carries ? TINES_STORE_FULL : TINES_OK) && state_of(released));
        CHECK(try_mail(&other) == (carries ? TINES_STORE_FULL : TINES_OK));
        CHECK(try_mail(&other) == TINES_STORE_FULL && state_of(read) == TINES_CLOSED);
        CHECK(!state_of(released) == !carries && !state_of(delivered) == !carries);
    }
}

static void they_also_make_way_for_a_fact_that_only_the_store_refuses(void) {
    tines_id delivered = handed_on(&peer);
    ram.size = ram.used + 20;
    CHECK(try_fact() == TINES_OK && !state_of(delivered));
}

static void only_the_first_message_in_the_inbox_displaces_facts_and_its_own_go_last(void) {
    tines_event lost;
    const char *topic = "so long that any message fits where it was";
    tines_id own = observe(topic);
    tines_id older = (now++, hear_obs(made_by(&peer, topic))),
             newer = (now++, hear_obs(made_by(&peer, topic)));
    tines_id order[] = {older, newer, own};
    for (size_t i = 0; i < COUNT(order); i++) {
        ram.size = ram.used;
        CHECK(try_mail(&other) == TINES_STORE_FULL && try_fact() == TINES_STORE_FULL && state_of(order[i]));
        tines_id mail = hear_obs(mail_for(&me, ANY));
        CHECK(state_of(mail) == TINES_INBOX && !state_of(order[i]) && records_in(TINES_FACT) == 2 - i);
        CHECK(try_mail(&me) == TINES_STORE_FULL && records_in(TINES_FACT) == 2 - i);
        CHECK(events(TINES_LOST, &lost) == (i == 2) && tines_done(&node, &mail, now) == TINES_OK);
    }
    CHECK(SAME(lost.id, own));
}

static void no_fact_goes_for_mail_that_the_quota_or_the_store_would_refuse_anyway(void) {
    observe("t");
    ram.size = ram.used;
    CHECK(try_mail(&me) == TINES_STORE_FULL && records_in(TINES_FACT) == 1);
    config.quota.mail = 0;
    ram.size = 9999;
    boot();
    CHECK(try_mail(&me) == TINES_STORE_FULL && records_in(TINES_FACT) == 1);
}

static void the_inbox_reserve_is_a_tenth_of_the_quota_and_at_least_one(void) {
    static const uint64_t cases[][3] = {{0, ANY, 0},  {1, ANY, 1},  {9, ANY, 1},  {10, ANY, 1}, {19, ANY, 1},
                                        {20, ANY, 2}, {ANY, 19, 1}, {ANY, 20, 2}, {30, 5, 3},   {ANY, 0, 0}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        begin();
        config.quota = (tines_quota){ANY, cases[i][0], cases[i][1]};
        boot();
        while (try_mail(&other) == TINES_OK) continue;
        while (try_mail(&me) == TINES_OK) continue;
        CHECK(records_in(TINES_CARRIED) == TN_MIN(cases[i][0], cases[i][1]));
        CHECK(records_in(TINES_INBOX) == cases[i][2]);
    }
    static const uint64_t huge[] = {UINT32_MAX, (uint64_t)1 << 32, (uint64_t)1 << 40};
    for (size_t i = 0; i < COUNT(huge); i++)
        for (uint32_t past = 0; past < 2; past++) {
            tn_counts counts = {0, 0, 5, UINT32_MAX / 10 - 1 + past};
            CHECK(tn_within_quota(&(tines_quota){ANY, huge[i], 5}, &counts, TINES_INBOX) == !past);
        }
}

/* How many records the store was asked to leave room for, to judge by the least size at which it goes in. */
static uint32_t headroom_of(const tines_id *to) {
    uint32_t used = ram.used, size = ram.size, need = sizeof(tines_record) + (to ? 32 : 6);
    for (uint32_t records = 0;; records++) {
        tines_record asked = {.headroom = (uint8_t)records};
        for (ram.size = used + need;
             ram.size < used + need + tines_headroom_bytes(&asked, sizeof asked, ram.size);)
            ram.size++;
        if ((to ? try_mail(to) : try_fact()) == TINES_OK) return ram.size = size, records;
        CHECK(records < 9);
    }
}

static void outgoing_mail_keeps_room_for_what_may_come_back(void) {
    for (int quota = 0; quota < 4; quota++) {
        begin();
        config.quota = (tines_quota){quota == 3 ? 99 : ANY, quota == 1 ? 99 : ANY, quota == 2 ? 99 : ANY};
        boot();
        CHECK(headroom_of(NULL) == 0);
        for (uint32_t count = 1; count < 4; count++) CHECK(headroom_of(&other) == (quota % 3 ? 1 : count));
        CHECK(headroom_of(NULL) == 1 && headroom_of(&me) == 0 && headroom_of(NULL) == 0);
        CHECK(headroom_of(&other) == (quota % 3 ? 1 : 4));
    }
    CHECK(tn_headroom(&(tines_quota){ANY, ANY, ANY}, &(tn_counts){0, 300, 300, 0}, TINES_CARRIED) == 255);
}

#if TINES_SYNC
static void a_trim_puts_off_its_own_facts_until_a_peer_has_them(void) {
    for (int limit = 0; limit < 3; limit++) {
        begin();
        tines_id oldest = observe("t"), second = (now += 10, observe("t")), kept = (now += 10, observe("t"));
        tn_view stale = made_by(&peer, "t");
        stale.age_ms = 999;
        hear_obs(stale);
        happen(TINES_LINK_LOST);
        tines_id mail = post(&other, ANY);
        CHECK(trim(limit == 0 ? 1 : ANY, limit == 1 ? 9 : ANY, limit == 2 ? 1 : ANY) == (limit == 1));
        tines_id at_once = observe("t");
        now++;
        stale.seq++;
        tines_id later = hear_obs(stale);
        hear_digest(1, 0, ANY, ANY);
        CHECK(state_of(oldest));
        happen(TINES_LINK_CONTACT);
        hear_digest_in_step(2);
        CHECK(!state_of(oldest) && !state_of(second) && records_in(TINES_FACT) == 3 && state_of(mail));
        CHECK(state_of(kept) && state_of(at_once) && state_of(later) && events(TINES_LOST, NULL) == 0);
        pass(DIGEST);
        CHECK(state_of(kept) && trim(0, ANY, ANY) == 3);
    }
}

static void a_trim_puts_off_nothing_else(void) {
    observe("t");
    config.first_seq += 1;
    boot();
    tn_view echoed = made_by(&me, "t");
    echoed.seq = config.first_seq;
    hear_obs(echoed);
    CHECK(trim(0, ANY, ANY) == 1); /* the earlier start's is not known to be anywhere else */
    config.spare_unsent = false;
    boot();
    CHECK(trim(0, ANY, ANY) == 1);
}

static void what_was_put_off_makes_way_one_at_a_time_for_its_own_facts(void) {
    tines_event lost;
    config.quota = (tines_quota){3, 0, ANY};
    boot();
    tines_id old[3];
    for (size_t i = 0; i < COUNT(old); i++) now++, old[i] = observe("t");
    CHECK(try_fact() == TINES_STORE_FULL && trim(0, ANY, ANY) == 0);
    CHECK(!state_of(hear_obs(made_by(&peer, "t"))) && try_mail(&other) == TINES_STORE_FULL);
    for (size_t i = 0; i < COUNT(old); i++) {
        CHECK(state_of(old[i]));
        tines_id made = observe("the topic of a new fact");
        CHECK(events(TINES_LOST, &lost) == 1 && SAME(lost.id, old[i]) && records_in(TINES_FACT) == 3);
        CHECK(tines_get(&node, &made, now, &got) == TINES_OK && !memcmp(got.topic, "the topic of a new", 18));
    }
    CHECK(try_fact() == TINES_STORE_FULL);
}

static void and_for_mail_that_only_the_store_refuses(void) {
    for (int i = 0; i < 20; i++) observe("t");
    ram.size = ram.used;
    CHECK(try_mail(&other) == TINES_STORE_FULL && trim(ANY, ANY, 0) == 0 && try_mail(&other) == TINES_OK);
    CHECK(records_in(TINES_FACT) > 10 && records_in(TINES_FACT) < 20);
}
#endif

void room(void) {
    RUN(a_node_that_does_not_carry_drops_stubs_and_then_copies_of_what_it_has_handed_on);
    RUN(they_also_make_way_for_a_fact_that_only_the_store_refuses);
    RUN(only_the_first_message_in_the_inbox_displaces_facts_and_its_own_go_last);
    RUN(no_fact_goes_for_mail_that_the_quota_or_the_store_would_refuse_anyway);
    RUN(the_inbox_reserve_is_a_tenth_of_the_quota_and_at_least_one);
    RUN(outgoing_mail_keeps_room_for_what_may_come_back);
#if TINES_SYNC
    RUN(a_trim_puts_off_its_own_facts_until_a_peer_has_them);
    RUN(a_trim_puts_off_nothing_else);
    RUN(what_was_put_off_makes_way_one_at_a_time_for_its_own_facts);
    RUN(and_for_mail_that_only_the_store_refuses);
#endif
}
