/* tines.h: a contact that TINES_LINK_SESSION opened repeats itself seldom, and counts the link's delay. */
#include "bench.h"

#if TINES_KEYS

static void open_in_step(void) {
    happen(TINES_LINK_SESSION);
    hear_digest_in_step(1);
}

static void it_opens_with_a_digest_and_repeats_that_seldom(void) {
    tines_peer seen;
    config.limits.idle_ms = 30000;
    boot();
    happen(TINES_LINK_SESSION);
    CHECK(sent_in_all() == 1 && sent(TN_DIGEST) == 1 && tines_peer_at(&node, 0, &seen) &&
          SAME(seen.id, peer));
    for (int i = 0; i < 2; i++) {
        hear_digest_in_step(1);
        CHECK(sent_in_all() == 0);
        pass(RETRY);
    }
    CHECK(wait_for(TN_DIGEST, ANY / 4) == 120 * DIGEST - 2 * RETRY && sent_in_all() == 1 && polls() <= 2);
    happen(TINES_LINK_SESSION);
    CHECK(sent(TN_DIGEST) == 1 && !tines_peer_at(&node, 1, &seen));
}

static void a_session_that_finds_no_slot_opens_nothing(void) {
    config.limits.peers = 1;
    boot();
    open_in_step();
    link.addr++;
    happen(TINES_LINK_SESSION);
    CHECK(sent_in_all() == 0);
}

static int send_one_of(int kind) {
    if (kind == 0) observe("t");
    happen(TINES_LINK_SESSION);
    if (kind == 0) hear_digest(1, ANY, ANY, ANY);
    if (kind > 0) hear_digest_in_step(1), kind == 1 ? post(&peer, ANY) : observe("t"), settle();
    CHECK(sent_in_all() == 1);
    return kind == 0 ? TN_OFFER : TN_OBS;
}

static void nothing_is_said_twice_soon_nor_while_the_link_is_busy(void) {
    for (int kind = 0; kind < 3; kind++) {
        begin();
        link.is_busy = true; /* which holds up no first try */
        int tag = send_one_of(kind);
        link.is_busy = false;
        CHECK(wait_for(tag, 9 * BACKOFF) == BACKOFF);
        link.is_busy = true;
        CHECK(wait_for(tag, BACKOFF + QUICK * RETRY) == ANY);
        link.is_busy = false;
        CHECK(wait_for(tag, 9 * BACKOFF) == QUICK * RETRY);
    }
}

static void what_is_sent_meanwhile_puts_off_nothing_else(void) {
    for (int kind = 0; kind < 3; kind++) {
        begin();
        int tag = send_one_of(kind);
        pass(1000);
        hear_obs(mail_for(&me, ANY));
        hear_offer(1, &other, 1);
        CHECK(wait_for(tag, 9 * BACKOFF) == BACKOFF - 1000);
        CHECK(wait_for(TN_DIGEST, 999 * DIGEST) == 120 * DIGEST - BACKOFF);
    }
}

static void fragments_go_on_through_a_busy_link_and_each_message_is_put_off(void) {
    static const uint8_t payload[100];
    link.mtu = TINES_MIN_MTU;
    open_in_step();
    for (int i = 0; i < 2; i++)
        CHECK(tines_observe_to(&node, &peer, TINES_TEXT(""), tines_bytes_of(payload, 100), ANY, NULL, now,
                               NULL) == 0);
    settle();
    CHECK(sent(TN_FRAG) == 8);
    link.is_busy = true;
    CHECK(wait_for(TN_FRAG, BACKOFF) == ANY);
    link.is_busy = false;
    tines_poll(&node, now += QUICK * RETRY);
    link.is_busy = true;
    settle();
    CHECK(sent(TN_FRAG) == 3);
}

static void the_peers_silence_wakes_no_tired_mail(void) {
    tines_id mail = post(&other, ANY);
    open_in_step();
    pass(6 * BACKOFF + 1);
    hear_ack(&other);
    CHECK(sent_in_all() == 0 && state_of(mail) == TINES_CARRIED);
}

static void a_round_that_is_owed_waits_for_no_digest(void) {
    tines_id ids[9];
    observe("t");
    happen(TINES_LINK_SESSION);
    hear_digest(1, ANY, ANY, ANY);
    hear_answer(first(TN_OFFER)->number, 0);
    for (size_t i = 0; i < COUNT(ids); i++) ids[i] = observe("t");
    for (size_t i = COUNT(ids); i-- > 0;) settle(), hear_ack(&ids[i]);
    CHECK(wait_for(TN_OFFER, BACKOFF) == 2 * RETRY);
}

static void hear_fragment(tn_view *view, uint8_t index) {
    uint8_t head[TN_MAX_HEAD];
    tines_id id = id_of(view);
    uint8_t *out = tn_put(tn_put(frame_of(TN_FRAG), &id, sizeof id), (uint8_t[]){index, 2}, 2);
    size_t head_size = (size_t)(tn_put_head(head, view->observer, view->seq, view->age_ms) - head);
    hear(index == 0 ? tn_put_list(out, head, head_size, 1) : tn_put_bytes(out, &view->body));
}

static uint64_t age_of(tn_view *view) {
    tines_id id = id_of(view);
    return tines_get(&node, &id, now, &got) == TINES_OK ? got.age_ms : ANY;
}

static void the_time_that_the_link_held_a_frame_counts_only_in_a_session(void) {
    for (uint64_t counts = 0; counts < 2; counts++) {
        tn_view whole = made_by(&peer, "t"), packed = made_by(&peer, "t"), split = made_by(&peer, "t");
        whole.age_ms = split.age_ms = 5;
        happen(counts ? TINES_LINK_SESSION : TINES_LINK_CONTACT);
        link.held_ms = 300;
        hear_obs(whole);
        uint8_t *out = tn_put_list(tn_put_number(frame_of(TN_PACK), 1), &peer, 1, sizeof peer);
        hear(tn_put_body(tn_put_varint(tn_put_varint(tn_put(out, "\1\0", 2), packed.seq), 5), &packed));
        CHECK(age_of(&whole) == 5 + 300 * counts && age_of(&packed) == 5 + 300 * counts);

        hear_fragment(&split, 0);
        pass(20);
        link.held_ms = 4000;
        hear_fragment(&split, 0);
        hear_fragment(&split, 1);
        CHECK(age_of(&split) == 25 + 300 * counts);
    }
}

static void a_fragment_whose_head_was_passed_over_is_not_kept(void) {
    tn_view split = made_by(&peer, "t");
    open_in_step();
    hear_fragment(&split, 1);
    hear_fragment(&split, 0);
    CHECK(age_of(&split) == ANY);
    hear_fragment(&split, 1);
    CHECK(age_of(&split) == 0);
}

void sessions(void) {
    RUN(it_opens_with_a_digest_and_repeats_that_seldom);
    RUN(a_session_that_finds_no_slot_opens_nothing);
    RUN(nothing_is_said_twice_soon_nor_while_the_link_is_busy);
    RUN(what_is_sent_meanwhile_puts_off_nothing_else);
    RUN(fragments_go_on_through_a_busy_link_and_each_message_is_put_off);
    RUN(the_peers_silence_wakes_no_tired_mail);
    RUN(a_round_that_is_owed_waits_for_no_digest);
    RUN(the_time_that_the_link_held_a_frame_counts_only_in_a_session);
    RUN(a_fragment_whose_head_was_passed_over_is_not_kept);
}

#endif
