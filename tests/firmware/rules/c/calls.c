/* tines.h: defaults, bad arguments, what each call fills in, and the edges of the RAM store. */
#include "bench.h"

static void the_defaults_are_as_documented(void) {
    static const tines_limits limits = {TINES_MAX_PEERS,
                                        TINES_MAX_TABLE,
                                        TINES_MAX_OUTBOX,
                                        TINES_MAX_REASSEMBLIES,
                                        TINES_MAX_EVENTS,
                                        TINES_MAX_INTAKE,
                                        4096,
                                        QUICK,
                                        SUMMARY,
                                        30000,
                                        4000,
                                        5000,
                                        RETRY,
                                        BACKOFF,
                                        1000,
                                        DIGEST,
                                        600000,
                                        0};
    memset(&config, 0xA5, sizeof config);
    tines_config_init(&config, &peer, 0x300000005);
    CHECK(memcmp(&config.limits, &limits, offsetof(tines_limits, retention_ms) + 4) == 0);
    CHECK(config.limits.stub_grace_ms == 7 * 24 * 3600 * 1000 && SAME(config.id, peer));
    CHECK(config.first_seq == 0x300000005 && config.salt_seed == 6 && config.forwarding == TINES_CUSTODY);
    CHECK(config.sync == TINES_SYNC && config.spare_unsent == TINES_SYNC && config.take_facts &&
          !config.carry);
    CHECK(config.listen_ms == LISTEN && config.patience_ms == PATIENCE);
    CHECK((config.quota.facts & config.quota.mail & config.quota.mail_records) == TINES_NONE);
}

static bool starts(const tines_config *with, const tines_store *over, const tines_transport *by) {
    tines_status status = tines_node_init(&node, with, over, by);
    CHECK(status == TINES_OK || status == TINES_INVALID);
    return status == TINES_OK;
}

static void every_limit_is_at_least_one_and_only_capacities_have_a_ceiling(void) {
    tines_transport transport = node.transport;
    for (size_t i = 0; i <= offsetof(tines_limits, retention_ms) / 4; i++)
        for (uint32_t value = UINT32_MAX; value != 2; value++) {
            tines_config changed = config;
            memcpy((uint8_t *)&changed.limits + 4 * i, &value, 4);
            CHECK(starts(&changed, &store, &transport) == (value == 1 || (value > 1 && i >= 6)));
        }
    for (uint64_t grace = 0; grace < 3; grace++)
        config.limits.stub_grace_ms = grace, CHECK(starts(&config, &store, &transport) == (grace > 0));
    for (int mode = -1; mode < 3; mode++)
        config.forwarding = (tines_forwarding)mode,
        CHECK(starts(&config, &store, &transport) == (mode == 0 || mode == 1));
    config.forwarding = TINES_CUSTODY;
    config.spare_unsent = true;
    CHECK(starts(&config, &store, &transport) == TINES_SYNC);
    CHECK(tines_node_init_sized(&node, sizeof node + 8, &config, &store, &transport) == TINES_WRONG_BUILD);
}

static void only_the_optional_callbacks_may_be_missing(void) {
    const tines_transport transport = node.transport;
#define WITHOUT(part, callback, is_optional)                                                                 \
    do {                                                                                                     \
        tines_store over = store;                                                                            \
        tines_transport by = transport;                                                                      \
        part.callback = NULL;                                                                                \
        CHECK(starts(&config, &over, &by) == is_optional);                                                   \
    } while (0)
    WITHOUT(over, next, false);
    WITHOUT(over, read, false);
    WITHOUT(over, insert, false);
    WITHOUT(over, set_state, false);
    WITHOUT(over, remove, false);
    WITHOUT(over, flush, false);
    WITHOUT(by, poll, false);
    WITHOUT(by, send, false);
    WITHOUT(by, mtu, false);
    WITHOUT(over, find, true);
    WITHOUT(by, waiting, true);
    CHECK(tines_can_sleep(&node, now, NULL) == TINES_STAY_AWAKE);

    store.clock_ms = INT64_MAX;
    CHECK(starts(&config, &store, &transport));
    store.clock_ms++;
    CHECK(tines_node_init(&node, &config, &store, &transport) == TINES_STORE_FAILED);
}

static void each_status_has_a_text_that_names_its_cause(void) {
    static const char *const causes[64] = {
        "ok",
        "not found",
        "an argument",
        "too large",
        "the store is full",
        "the store could not",
        "this store is not durable",
        "the link is busy",
        "the link lost",
        "tines was built",
#if TINES_KEYS
        [TINES_BAD_IDENTITY] = "not this node's identity",
        "wrongly signed",
        "nobody has signed",
        "no such member",
        "that member",
        "the roster is full",
        "the seed",
        [TINES_UNREADABLE] = "this mail cannot be read",
        "this mail is older",
#endif
    };
    for (size_t status = 0; status < COUNT(causes); status++) {
        const char *cause = causes[status] ? causes[status] : "not a tines_status";
        CHECK(strncmp(tines_status_text((tines_status)status), cause, strlen(cause)) == 0);
    }
    CHECK(strstr(tines_status_text(TINES_TOO_LARGE), "a topic within 64 bytes and a payload within 1024"));
}

static void every_field_of_an_observation_is_filled_in(void) {
    for (int is_mail = 0; is_mail < 2; is_mail++) {
        tn_view view = is_mail ? mail_for(&me, 5000) : made_by(&peer, "m");
        view.age_ms = 7, view.payload = TINES_TEXT("value");
        if (is_mail) view.has_observed_at = true, view.observed_at = 99;
        if (!is_mail) view.sig_version = 9, view.sig_algo = 8, view.sig = TINES_TEXT("sig");
        tines_id id = hear_obs(view), nobody = {{0}};
        memset(&got, 1, sizeof got);
        CHECK(tines_get(&node, &id, now + 3, &got) == TINES_OK);
        CHECK(SAME(got.id, id) && SAME(got.observer, peer) && got.seq == view.seq && got.age_ms == 10);
        CHECK(got.is_mail == is_mail && SAME(got.to, *(is_mail ? &me : &nobody)) &&
              got.has_observed_at == is_mail);
        CHECK(got.lifetime_ms == view.lifetime_ms && got.observed_at == view.observed_at);
        CHECK(got.sig_version == view.sig_version && got.sig_algo == view.sig_algo &&
              got.sig_size == view.sig.size);
        CHECK(got.topic_size == 1 && got.topic[0] == 'm' && got.payload_size == 5 &&
              !memcmp(got.payload, "value", 5));
#if TINES_KEYS
        CHECK(!got.was_sealed && !got.is_urgent && !got.is_late);
#endif
        now += 3;
    }
}

static void bad_arguments_are_refused(void) {
    tines_topic_cursor cursor = {true, TINES_MAX_TOPIC, {0}};
    CHECK(tines_beliefs(&node, TINES_TEXT(""), TINES_LATEST_WINS, &cursor, now, &got) == TINES_NOT_FOUND);
    cursor.size++;
    CHECK(tines_beliefs(&node, TINES_TEXT(""), TINES_LATEST_WINS, &cursor, now, &got) == TINES_INVALID);
    CHECK(tines_observe_to(&node, NULL, TINES_TEXT(""), TINES_TEXT(""), 1, NULL, now, NULL) == TINES_INVALID);
}

static void beliefs_has_one_for_each_topic_of_facts_and_inbox_under_the_prefix(void) {
    static const char *const topics[] = {"mb", "", "ma", "n", "l", "mb", "maa"}, *const listed[] = {
                                                                                     "m", "ma", "maa", "mb"};
    for (size_t i = 0; i < COUNT(topics); i++) observe(topics[i]);
    tines_id mail = post(&me, 5), heard = (now++, hear_obs(made_by(&peer, "mb")));
    for (int policy = 0; policy < 2; policy++) {
        tines_topic_cursor cursor = {false, 0, {0}};
        for (size_t i = policy; i < COUNT(listed); i++) {
            CHECK(tines_beliefs(&node, TINES_TEXT("m"), (tines_policy)policy, &cursor, now, &got) ==
                  TINES_OK);
            CHECK(got.topic_size == strlen(listed[i]) && !memcmp(got.topic, listed[i], got.topic_size));
            CHECK(SAME(got.id, mail) == (i == 0) && SAME(got.id, heard) == (i == 3 && !policy));
        }
        CHECK(tines_beliefs(&node, TINES_TEXT("m"), (tines_policy)policy, &cursor, now, &got) ==
              TINES_NOT_FOUND);
        now += 5;
    }
    tines_topic_cursor cursor = {false, 0, {0}};
    CHECK(tines_beliefs(&node, TINES_TEXT(""), TINES_LATEST_WINS, &cursor, now, &got) == TINES_OK &&
          !got.topic_size);
}

static void a_peer_is_shown_before_and_after_it_is_identified(void) {
    tines_peer seen;
    happen(TINES_LINK_CONTACT);
    CHECK(tines_peer_at(&node, 0, &seen) && !seen.identified && seen.heard_at == (int64_t)now);
    now += 9;
    hear_ack(&other);
    CHECK(tines_peer_at(&node, 0, &seen) && seen.identified && SAME(seen.id, peer) && seen.addr == link.addr);
    CHECK(seen.heard_at == (int64_t)now && !tines_peer_at(&node, 1, &seen) &&
          !tines_peer_at(&node, 2, &seen));
}

/* A board sleeps between polls, so each that finds nothing to do costs power. */
static void it_asks_for_a_poll_only_when_something_is_due(void) {
    config.sync = false, config.carry = true;
    config.limits.idle_ms = 4500, config.limits.peers = 1, config.limits.outbox = 1;
    boot();
    hear_summary(8, 0);
    CHECK(tines_next_poll(&node, now) == now + SUMMARY);
    observe("t"), observe("t"), post(&other, ANY), post(&other, ANY);
    settle();
    CHECK(sent(TN_OBS) == 2 && polls() <= 3 && tines_next_poll(&node, now) == now + RETRY);

    link.mtu = TINES_MIN_MTU - 1;
    CHECK(tines_next_poll(&node, now) == now + 4501 && tines_next_poll(&node, now + 4500) == now + 4501);
    now += 4502;
    CHECK(tines_next_poll(&node, now) == now);
    settle();
    CHECK(tines_next_poll(&node, now) == TINES_NONE);

    config.limits.idle_ms = 30000;
    boot();
    happen(TINES_LINK_CONTACT);
    link.addr++;
    happen(TINES_LINK_CONTACT);
    uint64_t turn_end = tines_next_poll(&node, now);
    tines_peer seen;
    CHECK(turn_end >= now + 4000 && turn_end < now + 8000);
    pass(turn_end - now);
    CHECK(polls() == 1 && tines_peer_at(&node, 0, &seen) && seen.addr == link.addr);
}

static void a_dropped_frame_has_a_version_only_if_that_was_the_reason(void) {
    tines_event event;
    for (int is_foreign = 0; is_foreign < 2; is_foreign++) {
        uint8_t *end = frame_of(TN_ACK);
        if (is_foreign) end[-TN_HEADER_SIZE] = 3;
        link.addr++;
        hear(end);
        CHECK(events(TINES_DROPPED, &event) == 1 && event.addr == link.addr &&
              event.version == 3 * is_foreign);
    }
}

/* A board's clock starts there at each wake. */
static void at_time_zero_what_is_due_at_once_is_not_put_off(void) {
    now = 0;
    config.limits.peers = config.limits.outbox = config.limits.intake = 1;
    boot();
    tines_id fact = observe("t"), mail = post(&peer, ANY);
    hear_summary(8, 0);
    CHECK(sent(TN_SUMMARY) == 1 && sent(TN_OBS) == 2);
    hear_ack(&fact), hear_ack(&mail);
    CHECK(state_of(mail) == TINES_CLOSED && tines_next_poll(&node, 0) == SUMMARY);
    observe("t"), post(&peer, ANY);
    CHECK(tines_next_poll(&node, 0) == 0);
    hear_obs(mail_for(&me, ANY));
    CHECK(sent(TN_ACK) == 1 && sent(TN_OBS) == 2);
#if TINES_SYNC
    for (int i = 0; i < 8; i++) observe("t");
    happen(TINES_LINK_CONTACT);
    hear_digest(1, ANY, ANY, 1);
    hear_answer(first(TN_OFFER)->number, 0);
    hear_offer(1, &other, 1);
    CHECK(sent(TN_ANSWER) == 1);
#endif
}

static void a_node_that_takes_no_facts_says_that_it_lacks_nothing(void) {
    config.sync = config.take_facts = false;
    boot();
    for (int i = 0; i < 10; i++) observe("t");
    happen(TINES_LINK_CONTACT);
    CHECK(first(TN_SUMMARY)->data.size == 2 && !memcmp(first(TN_SUMMARY)->data.data, "\xFF\xFF", 2));
    CHECK(sent(NOTICE) == 1 && !memcmp(first(NOTICE)->data.data, "tines:feat\1\2\0\0\0\0", 16));
}

static void the_ram_store_fills_to_its_last_byte_and_says_whether_facts_are_in_the_way(void) {
    static const uint8_t body[TINES_MAX_NOTE + 1];
    const uint16_t head = sizeof(tines_record);
    tines_ram_store_init(&ram, ram.memory, 4u * head + 50, memset(&store, 1, sizeof store));
    CHECK(!store.durable && store.clock_ms == 0 && store.flush(&ram, 1) == TINES_OK);
    tines_record fact = {.id = {{1}}, .body_size = 10, .state = TINES_FACT}, second = fact, mail = fact,
                 found;
    second.id = peer, mail.id = other, mail.state = TINES_INBOX;
    CHECK(!store.insert(&ram, &mail, body) && !store.insert(&ram, &fact, body) &&
          !store.set_note(&ram, 2, body, 10));
    CHECK(store.find(&ram, &peer, &found) == TINES_NOT_FOUND); /* though a note's key is so */
    for (uint16_t more = 0; more < 2; more++) {
        tines_status refusal = more ? TINES_TOO_LARGE : TINES_STORE_FULL;
        second.body_size = head + 30 + more;
        CHECK(store.insert(&ram, &second, body) == refusal);
        CHECK(store.set_note(&ram, 2, body, 2u * head + 40 + more) == refusal);
        mail.body_size = 2 * head + 40 + more;
        CHECK(store.replace(&ram, &mail, body) == refusal);
    }
    second.body_size = 21;
    CHECK(store.insert(&ram, &second, body) == TINES_STORE_FULL);
    second.body_size = 20;
    CHECK(store.insert(&ram, &second, body) == TINES_OK && ram.used == ram.size);
    for (uint16_t more = 0; more < 2; more++) {
        fact.body_size = head + 30 + more;
        CHECK(store.replace(&ram, &fact, body) == (more ? TINES_TOO_LARGE : TINES_STORE_FULL));
    }
    fact.body_size = 10, fact.headroom = 9;
    CHECK(store.replace(&ram, &fact, body) == TINES_OK && store.set_note(&ram, 2, body, 10) == TINES_OK);
    CHECK(store.set_note(&ram, 2, body, 11) == TINES_STORE_FULL &&
          store.set_note(&ram, 2, body, 1) == TINES_OK);
    CHECK(store.set_note(&ram, 2, body, sizeof body) == TINES_INVALID && ram.used == ram.size - 9);

    size_t size = 0;
    uint8_t value = 9;
    CHECK(store.get_note(&ram, 2, NULL, &size) == TINES_OK && size == 1);
    CHECK(store.get_note(&ram, 2, &value, &size) == TINES_OK && value == 0);
}

void calls(void) {
    RUN(the_defaults_are_as_documented);
    RUN(every_limit_is_at_least_one_and_only_capacities_have_a_ceiling);
    RUN(only_the_optional_callbacks_may_be_missing);
    RUN(each_status_has_a_text_that_names_its_cause);
    RUN(every_field_of_an_observation_is_filled_in);
    RUN(bad_arguments_are_refused);
    RUN(beliefs_has_one_for_each_topic_of_facts_and_inbox_under_the_prefix);
    RUN(a_peer_is_shown_before_and_after_it_is_identified);
    RUN(it_asks_for_a_poll_only_when_something_is_due);
    RUN(a_dropped_frame_has_a_version_only_if_that_was_the_reason);
    RUN(at_time_zero_what_is_due_at_once_is_not_put_off);
    RUN(a_node_that_takes_no_facts_says_that_it_lacks_nothing);
    RUN(the_ram_store_fills_to_its_last_byte_and_says_whether_facts_are_in_the_way);
}
