/* tines.h: tines_can_sleep, to the millisecond, and tines_time_passed. */
#include "bench.h"

static tines_rest rest;
static uint64_t due_ms;

/* It is asked each millisecond. Returns how long it stayed awake, or `most`. */
static uint64_t awake_for(uint64_t most) {
    uint64_t began = now;
    while ((rest = tines_can_sleep(&node, now, &due_ms)) == TINES_STAY_AWAKE && now < began + most) pass(1);
    return now - began;
}

#define awake() awake_for(3 * PATIENCE)

static void meet(void) { hear_summary(8, 0xFF); }

static void alone_it_waits_for_its_patience(void) {
    CHECK(awake() == PATIENCE && rest == TINES_ALL_DONE && due_ms == TINES_NONE);
    CHECK(link.asked.listen_ms == LISTEN && link.asked.patience_ms == PATIENCE);
    CHECK(!link.asked.busy && !link.asked.has_slept);
}

static void with_nothing_to_say_it_listens_after_the_last_frame_either_way(void) {
    meet();
    CHECK(awake_for(50) == 50);
    hear_ack(&other);
    CHECK(awake() == LISTEN && rest == TINES_ALL_DONE);

    boot();
    meet();
    link.is_busy = true;
    CHECK(awake_for(SUMMARY - 100) == SUMMARY - 100);
    link.is_busy = false;
    CHECK(awake() == 100 + LISTEN); /* its own summary goes meanwhile */
}

static void it_asks_to_be_polled_only_while_the_answer_is_no(void) {
    CHECK(tines_next_poll(&node, now) == TINES_NONE && awake_for(0) == 0);
    CHECK(tines_next_poll(&node, now) == now + 50);
    CHECK(awake() == PATIENCE && tines_next_poll(&node, now) == TINES_NONE);
}

static void a_pause_after_a_yes_is_a_sleep_if_it_is_longer_than_listening(void) {
    awake();
    now += LISTEN;
    CHECK(awake() == 0 && !link.asked.has_slept);
    now += LISTEN + 1;
    CHECK(tines_can_sleep(&node, now, NULL) == TINES_STAY_AWAKE && link.asked.has_slept);
    CHECK(awake() == PATIENCE);
}

static void a_pause_after_a_no_begins_a_new_wait_if_it_is_longer_than_its_patience(void) {
    for (uint64_t more = 0; more < 2; more++) {
        boot();
        awake_for(0);
        now += PATIENCE + more;
        CHECK(awake() == more * PATIENCE);
    }
}

static void unfinished_work_keeps_it_awake(void) {
    for (int work = 0; work < 7; work++) {
        begin();
        config.limits.peers = work == 4 ? 1 : 2;
        boot();
        if (work == 6) link.addr++, link.from = &other, meet(), link.addr--, link.from = &peer;
        work == 0 ? happen(TINES_LINK_CONTACT) : meet();
        if (work == 1) post(&peer, ANY);
        if (work == 2) observe("t");
        if (work == 3 || work == 6)
            hear(tn_put(tn_put(frame_of(TN_FRAG), &other, sizeof other), "\1\2\1x", 4));
        if (work == 4) link.addr++, happen(TINES_LINK_CONTACT);
        link.is_busy = work == 5;
        CHECK(awake() == PATIENCE && rest == (work == 1 || work == 2 ? TINES_WORK_LEFT : TINES_ALL_DONE));
    }
}

static void what_is_due_or_unflushed_keeps_it_awake(void) {
    meet();
    awake_for(0);
    now += SUMMARY;
    CHECK(tines_can_sleep(&node, now, NULL) == TINES_STAY_AWAKE);
    CHECK(awake() == 1 + LISTEN);
}

static void only_progress_renews_its_patience(void) {
    for (int what = 0; what < 7; what++) {
        begin();
        tines_id mail = post(&peer, ANY);
        tn_view known = mail_for(&me, ANY);
        hear_obs(known);
        link.is_busy = true;
        awake_for(1000);
        if (what == 0) observe("t");
        if (what == 1) hear_obs(mail_for(&me, ANY));
        if (what == 2) hear_ack(&mail);
        if (what == 3) tines_time_passed(&node, 1, now);
        if (what == 4) hear_obs(made_by(&peer, "t"));
        if (what == 5) hear_obs(known);
        if (what == 6) hear_ack(&other);
        CHECK(awake() == (what < 4 ? PATIENCE : PATIENCE - 1000));
    }
}

static void it_says_what_is_left_and_when_the_first_message_expires(void) {
    tines_id fact = observe("t");
    CHECK(awake() == PATIENCE && rest == TINES_WORK_LEFT && due_ms == TINES_NONE);
    hear_summary(8, 0);
    hear_ack(&fact);
    CHECK(awake() == LISTEN && rest == TINES_ALL_DONE);

    tines_id released = post(&other, 5000);
    settle();
    hear_ack(&released);
    CHECK(awake() == LISTEN && rest == TINES_ALL_DONE && due_ms == TINES_NONE);
    happen(TINES_LINK_LOST);
    post(&me, 90000);
    CHECK(awake() == PATIENCE && rest == TINES_WORK_LEFT && due_ms == 90000 - PATIENCE);
    post(&other, 50000), post(&other, 70000);
    CHECK(awake() == PATIENCE && rest == TINES_WORK_LEFT && due_ms == 50000 - PATIENCE);
}

static void a_store_that_fails_leaves_work(void) {
    for (int is_changed = 0; is_changed < 2; is_changed++) {
        begin();
        hear_obs(made_by(&peer, "t"));
        if (is_changed) trim(0, ANY, ANY);
        tines_can_sleep(&node, now, NULL);
        fail_from(0, 1);
        CHECK(tines_can_sleep(&node, now += PATIENCE, NULL) == TINES_WORK_LEFT);
        CHECK(tines_can_sleep(&node, now, NULL) == TINES_ALL_DONE);
    }
}

static void a_summary_shows_that_facts_are_taken_only_if_it_is_a_filter(void) {
    static const size_t sizes[] = {1, 2, 4, 8, 16};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        begin();
        config.sync = false;
        boot();
        observe("t");
        hear_summary(sizes[i], 0xFF);
        CHECK(awake() == (sizes[i] == 1 ? PATIENCE : LISTEN));
        CHECK(rest == (sizes[i] >= 8 ? TINES_ALL_DONE : TINES_WORK_LEFT));
    }
}

static void about_to_sleep_it_believes_only_an_ack_for_what_it_has_just_made(void) {
    tn_view earlier = made_by(&me, "t");
    hear_obs(earlier);
    hear_obs(made_by(&peer, "t"));
    happen(TINES_LINK_LOST);
    observe("t");
    awake_for(0);
    hear_summary(4, 0xFF);
    CHECK(sent(TN_OBS) == 0);
    hear_summary(8, 0xFF);
    CHECK(sent(TN_OBS) == 1 && first(TN_OBS)->obs.seq == config.first_seq);
}

static void time_that_passed_ages_the_store_and_ends_no_contact(void) {
    tines_peer seen;
    config.limits.idle_ms = 30000;
    boot();
    tines_id fact = observe("t"), mail = post(&me, 70000);
    meet();
    tines_time_passed(&node, 60000, now += 5);
    CHECK(tines_get(&node, &fact, now, &got) == TINES_OK && got.age_ms == 60005);
    CHECK(tines_peer_at(&node, 0, &seen) && seen.heard_at == (int64_t)now - 5);
    pass(9995);
    CHECK(tines_peer_at(&node, 0, &seen) && state_of(mail) == TINES_INBOX);
    pass(1);
    CHECK(state_of(mail) == TINES_CLOSED);

    happen(TINES_LINK_LOST);
    pass(RETRY);
    tines_time_passed(&node, 1, now);
    CHECK(tines_next_poll(&node, now) == now); /* to save it */
    tines_time_passed(&node, UINT64_MAX, now);
    CHECK(tines_get(&node, &fact, now + 9, &got) == TINES_OK && got.age_ms == INT64_MAX - 100000);
}

#if TINES_SYNC
static void a_round_keeps_it_awake_and_its_end_shows_that_facts_are_taken(void) {
    for (int kind = 0; kind < 3; kind++) {
        begin();
        observe("t");
        hear_digest(1, kind == 2 ? 0 : ANY, ANY, ANY);
        uint32_t token = kind < 2 ? first(TN_OFFER)->number : 0;
        if (kind == 1)
            link.is_busy = true, awake_for(PATIENCE - 1), link.is_busy = false, hear_answer(token, 0);
        CHECK(awake() == (kind == 0 ? PATIENCE : LISTEN));
        CHECK(rest == (kind == 1 ? TINES_ALL_DONE : TINES_WORK_LEFT));
    }
}
#endif

void sleeping(void) {
    RUN(alone_it_waits_for_its_patience);
    RUN(with_nothing_to_say_it_listens_after_the_last_frame_either_way);
    RUN(it_asks_to_be_polled_only_while_the_answer_is_no);
    RUN(a_pause_after_a_yes_is_a_sleep_if_it_is_longer_than_listening);
    RUN(a_pause_after_a_no_begins_a_new_wait_if_it_is_longer_than_its_patience);
    RUN(unfinished_work_keeps_it_awake);
    RUN(what_is_due_or_unflushed_keeps_it_awake);
    RUN(only_progress_renews_its_patience);
    RUN(it_says_what_is_left_and_when_the_first_message_expires);
    RUN(a_store_that_fails_leaves_work);
    RUN(a_summary_shows_that_facts_are_taken_only_if_it_is_a_filter);
    RUN(about_to_sleep_it_believes_only_an_ack_for_what_it_has_just_made);
    RUN(time_that_passed_ages_the_store_and_ends_no_contact);
#if TINES_SYNC
    RUN(a_round_keeps_it_awake_and_its_end_shows_that_facts_are_taken);
#endif
}
