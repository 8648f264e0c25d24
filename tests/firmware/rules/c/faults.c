/* A store that fails at each of its calls in turn: the node says so or is right, and afterwards goes on. */
#include "bench.h"

#define AT_EACH_CALL for (uint32_t call = 0; call == 0 || !was_spared(); call++)

static tines_id facts[2], letters[2];

static void fill(void) {
    begin();
    config.spare_unsent = false;
    boot();
    for (size_t i = 0; i < 2; i++) now++, facts[i] = observe("t"), letters[i] = post(&me, ANY);
    settle();
}

static tines_status ask(int question, const tines_id **expected) {
    tines_topic_cursor topics = {false, 0, {0}};
    tines_record record;
    uint64_t cursor = 0;
    *expected = question < 2 ? &letters[0] : &facts[1];
    switch (question) {
    case 0: return tines_inbox(&node, &cursor, now, &got);
    case 1: return tines_get(&node, &letters[0], now, &got);
    case 2: return tines_belief(&node, TINES_TEXT("t"), TINES_LATEST_WINS, now, &got);
    case 3: return tines_beliefs(&node, TINES_TEXT("t"), TINES_SELF_FIRST, &topics, now, &got);
    case 4: return got.id = facts[1], tines_find(&node, &facts[1], &record);
    default: return got.id = facts[1], tines_done(&node, &letters[1], now);
    }
}

static void a_call_that_meets_a_fault_says_so_and_the_next_is_right(void) {
    const tines_id *expected;
    for (int question = 0; question < 6; question++) AT_EACH_CALL {
            fill();
            fail_from(call, 1);
            tines_status status = ask(question, &expected);
            if (was_spared()) break;
            CHECK(status == TINES_STORE_FAILED);
            CHECK(ask(question, &expected) == TINES_OK && SAME(got.id, *expected));
        }
}

static void so_does_a_start(void) {
    fill();
    tines_store wrapped = node.store;
    tines_transport transport = node.transport;
    AT_EACH_CALL {
        fail_from(call, 1);
        tines_status status = tines_node_init(&node, &config, &wrapped, &transport);
        CHECK(status == (was_spared() ? TINES_OK : TINES_STORE_FAILED));
    }
}

static void what_a_program_makes_is_stored_just_if_it_is_told_so(void) {
    for (int kind = 0; kind < 4; kind++) AT_EACH_CALL {
            fill();
            config.first_seq += 9;
            config.quota.facts = kind == 2 ? 3 : kind == 3 ? 2 : ANY;
            boot();
            settle();
            uint32_t used = ram.used;
            fail_from(call, 1);
            tines_bytes text = TINES_TEXT("t");
            tines_status status = kind == 0 ? tines_observe_to(&node, &peer, text, text, 9, NULL, now, NULL)
                                            : tines_observe(&node, text, text, NULL, now, NULL);
            if (kind == 3 && status == TINES_STORE_FULL) continue; /* which it is */
            CHECK(status == (was_spared() && kind != 3 ? TINES_OK : TINES_STORE_FAILED));
            CHECK((ram.used > used) == (status == TINES_OK));
        }
}

static void a_trim_counts_what_it_dropped_and_stops_at_the_fault(void) {
    static const tines_trim_policy policies[] = {{0, ANY, ANY, ANY}, {ANY, 0, ANY, ANY}, {1, ANY, ANY, 0}};
    for (size_t i = 0; i < COUNT(policies); i++) AT_EACH_CALL {
            size_t dropped;
            fill();
            fail_from(call, 1);
            tines_status status = tines_trim(&node, &policies[i], now + 1, &dropped);
            CHECK(status == (was_spared() ? TINES_OK : TINES_STORE_FAILED));
            CHECK(dropped == 2 - records_in(TINES_FACT) && (state_of(facts[1]) || !state_of(facts[0])));
        }
}

static void a_body_that_is_damaged_or_too_large_is_a_failure(void) {
    fill();
    ram.memory[sizeof(tines_record)] = 0xFF;
    CHECK(tines_get(&node, &facts[0], now, &got) == TINES_STORE_FAILED);
    CHECK(tines_belief(&node, TINES_TEXT("t"), TINES_LATEST_WINS, now, &got) == TINES_STORE_FAILED);
    static const uint8_t body[TINES_MAX_BODY + 1];
    for (uint16_t more = 0; more < 2; more++) {
        tines_record record = {
            .id = {{9, (uint8_t)more}}, .body_size = TINES_MAX_BODY + more, .state = TINES_FACT};
        tines_id id = record.id;
        CHECK(store.insert(&ram, &record, body) == TINES_OK);
        CHECK(tines_find(&node, &id, &record) == (more ? TINES_STORE_FAILED : TINES_OK));
    }
}

static size_t ack_what_went(void) {
    tines_id ids[8];
    size_t count = sent(TN_OBS);
    CHECK(count <= COUNT(ids));
    for (size_t i = 0; i < count; i++) {
        tn_view view = nth(TN_OBS, i)->obs;
        ids[i] = id_of(&view);
        CHECK(state_of(ids[i]));
    }
    if (count > 0) hear(tn_put_list(frame_of(TN_ACK), ids, count, sizeof *ids));
    return count;
}

static void no_fault_keeps_mail_from_going_later_in_the_contact(void) {
    for (uint32_t call = 0, is_last = false; !is_last; call++) {
        begin();
        for (int i = 0; i < 3; i++) post(&peer, ANY);
        settle();
        fail_from(call, 1);
        hear_ack(&other);
        is_last = was_spared();
        faulty.faults = 0;
        for (int i = 0; i < 3; i++)
            if (!ack_what_went()) pass(RETRY);
        CHECK(records_in(TINES_CLOSED) == 3);
    }
}

static void no_fault_passes_for_a_peer_that_has_the_facts(void) {
    for (uint32_t call = 0, is_last = false; !is_last; call++) {
        fill();
        for (size_t i = 0; i < 2; i++) CHECK(tines_done(&node, &letters[i], now) == TINES_OK);
        fail_from(call, 1);
        hear_summary(8, 0);
        is_last = was_spared();
        faulty.faults = 0;
        for (int i = 0; i < 3; i++)
            if (!ack_what_went()) pass(RETRY);
        tines_can_sleep(&node, now, NULL);
        tines_rest rest = tines_can_sleep(&node, now + PATIENCE, NULL);
        CHECK(rest == TINES_ALL_DONE ? events(TINES_DELIVERED, NULL) == 2 : !is_last);
    }
}

static void an_arrival_that_meets_a_fault_is_stored_once_or_refused(void) {
    for (int is_mail = 0; is_mail < 2; is_mail++) AT_EACH_CALL {
            tines_event refused;
            fill();
            hear_ack(&other);
            fail_from(call, 1);
            tines_id id = hear_obs(is_mail ? mail_for(&me, ANY) : made_by(&peer, "t"));
            if (state_of(id)) continue;
            CHECK(sent(TN_ACK) == 0 && events(TINES_REFUSED, &refused) == 1);
            CHECK(SAME(refused.id, id) && refused.error == TINES_STORE_FAILED);
        }
}

static void a_purge_that_meets_a_fault_is_tried_again_unasked(void) {
    AT_EACH_CALL {
        begin();
        post(&peer, 5), post(&me, 5);
        settle();
        fail_from(call, 1);
        now += 6;
        tines_next_poll(&node, now);
        if (was_spared()) break;
        pass(RETRY);
        CHECK(ram.used == sizeof(tines_record) && events(TINES_EXPIRED, NULL) == 1 && polls() <= 2);
    }
}

void faults(void) {
    RUN(a_call_that_meets_a_fault_says_so_and_the_next_is_right);
    RUN(so_does_a_start);
    RUN(what_a_program_makes_is_stored_just_if_it_is_told_so);
    RUN(a_trim_counts_what_it_dropped_and_stops_at_the_fault);
    RUN(a_body_that_is_damaged_or_too_large_is_a_failure);
    RUN(no_fault_keeps_mail_from_going_later_in_the_contact);
    RUN(no_fault_passes_for_a_peer_that_has_the_facts);
    RUN(an_arrival_that_meets_a_fault_is_stored_once_or_refused);
    RUN(a_purge_that_meets_a_fault_is_tried_again_unasked);
}
