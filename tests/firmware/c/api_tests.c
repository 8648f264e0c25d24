/* What the traces cannot say: set-up, the clock across a reboot, and stores that are volatile or failing.
 * Prints the name of each test that passes, and stops at the first check that does not. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "disk.h"
#include "faulty_store.h"
#include "store_contract.h"
#include "wire.h"

#define CHECK(condition)                                                                                     \
    do {                                                                                                     \
        if (!(condition)) printf("line %d: %s\n", __LINE__, #condition), exit(1);                            \
    } while (0)

static const tines_id me = {{1}}, peer = {{2}}, elsewhere = {{3}};

static disk medium;
static faulty_store faulty;
static tines_config config;
static tines_node node;
static tines_observation got;
static uint8_t incoming[TINES_MAX_FRAME];
static size_t incoming_size, sent[TN_HOLDING + 1], notices;

static bool link_poll(void *context, tines_link_event *event) {
    (void)context;
    *event = (tines_link_event){TINES_LINK_FRAME, 7, {incoming, incoming_size}};
    incoming_size = 0;
    return event->frame.size > 0;
}

static tines_status link_send(void *context, tines_addr addr, const uint8_t *frame, size_t size) {
    (void)context, (void)addr, (void)size;
    bool is_notice = frame[1] == TN_ACK && memcmp(frame + TN_HEADER_SIZE + 1, "tines:feat", 10) == 0;
    ++*(is_notice ? &notices : &sent[frame[1]]);
    return TINES_OK;
}

static size_t link_mtu(void *context, tines_addr addr) {
    (void)context, (void)addr;
    return TINES_MAX_FRAME;
}

static const tines_transport transport = {NULL, link_poll, link_send, link_mtu, NULL};

static tines_status boot(void) {
    tines_store store = faulty_store_over(&faulty, &medium.store);
    memset(sent, 0, sizeof sent);
    notices = 0;
    memset(&node, 0xA5, sizeof node);
    return tines_node_init(&node, &config, &store, &transport);
}

static void start_afresh(void) {
    disk_format(&medium);
    tines_config_init(&config, &me, 0);
    config.carry = true;
    config.spare_unsent = false;
    CHECK(boot() == TINES_OK);
}

static void run_for_a_while(uint64_t now) {
    for (int i = 0; i < 8; i++) tines_poll(&node, now);
}

static tines_id mail_arrives(const tines_id *to, uint64_t now) {
    tn_view view = {.observer = &peer, .to = to, .lifetime_ms = 1000};
    uint8_t *end = tn_put_body(tn_put_head(tn_put_header(incoming, TN_OBS, &peer), &peer, 0, 0), &view);
    incoming_size = (size_t)(end - incoming);
    run_for_a_while(now);
    tines_id id;
    tn_identify(&view, &id);
    return id;
}

static tines_id observe(const char *topic, uint64_t now) {
    tines_id id;
    CHECK(tines_observe(&node, tines_bytes_of(topic, strlen(topic)), TINES_TEXT("v"), NULL, now, &id) ==
          TINES_OK);
    return id;
}

static void ram_store_keeps_the_contract(void) {
    static uint8_t memory[8001];
    tines_ram_store ram;
    tines_store store;
    tines_ram_store_init(&ram, memory + 1, sizeof memory - 1, &store);
    CHECK(!store.durable && tines_store_contract(&store) == NULL);
}

static void contract_catches_a_store_that_loses_changes(void) {
    static uint8_t memory[8000];
    tines_ram_store ram;
    tines_store store;
    tines_ram_store_init(&ram, memory, sizeof memory, &store);
    store = faulty_store_over(&faulty, &store);
    faulty.first_fault = 300;
    faulty.faults = 1;
    CHECK(tines_store_contract(&store) != NULL);
}

static void bad_configuration_is_refused(void) {
    uint32_t *capacities[] = {&config.limits.peers,        &config.limits.table,  &config.limits.outbox,
                              &config.limits.reassemblies, &config.limits.events, &config.limits.intake};
    for (size_t i = 0; i < sizeof capacities / sizeof *capacities; i++) {
        ++*capacities[i];
        CHECK(boot() == TINES_INVALID);
        *capacities[i] = 0;
        CHECK(boot() == TINES_INVALID);
        *capacities[i] = 1;
        CHECK(boot() == TINES_OK);
    }
    CHECK(tines_node_init_sized(&node, sizeof node - 8, &config, &medium.store, &transport) ==
          TINES_WRONG_BUILD);
    config.sync = true;
    CHECK(boot() == (TINES_SYNC ? TINES_OK : TINES_INVALID));
    config.sync = false;
    medium.store.flush = NULL;
    CHECK(tines_node_init(&node, &config, &medium.store, &transport) == TINES_INVALID);
    CHECK(strstr(tines_status_text(TINES_INVALID), "TINES_MAX_"));
    CHECK(strstr(tines_status_text(TINES_WRONG_BUILD), "other TINES_ options"));
    CHECK(strcmp(tines_status_text((tines_status)99), "not a tines_status") == 0);
}

static void volatile_store_takes_no_custody(void) {
    tines_event event;
    tines_record record;
    medium.store.durable = false;
    CHECK(boot() == TINES_OK);
    tines_id id = mail_arrives(&elsewhere, 0);
    CHECK(sent[TN_ACK] == 0 && notices == !TINES_SYNC && tines_find(&node, &id, &record) == TINES_NOT_FOUND);
    CHECK(tines_next_event(&node, &event) && event.kind == TINES_REFUSED && event.error == TINES_NOT_DURABLE);

    id = mail_arrives(&me, 0);
    CHECK(sent[TN_ACK] == 1 && tines_find(&node, &id, &record) == TINES_OK && record.state == TINES_INBOX);
}

static void with_no_mail_to_send_facts_may_fill_the_store(void) {
    medium.ram.size = 10 * (sizeof(tines_record) + 7);
    for (int i = 0; i < 10; i++) observe("t", 0);
    CHECK(medium.ram.used == medium.ram.size);
}

static void ages_resume_after_a_reboot(void) {
    tines_id fact = observe("t", 50000), mail = mail_arrives(&elsewhere, 50400);
    medium.store.clock_ms = 50700;
    CHECK(boot() == TINES_OK);
    CHECK(tines_get(&node, &fact, 10, &got) == TINES_OK && got.age_ms == 700);
    CHECK(tines_next_poll(&node, 10) == 711);
    CHECK(tines_get(&node, &mail, 710, &got) == TINES_OK && got.age_ms == 1000);
    CHECK(tines_get(&node, &mail, 711, &got) == TINES_NOT_FOUND);

    medium.store.clock_ms = 0; /* the record became durable before any flush */
    CHECK(boot() == TINES_OK && tines_get(&node, &fact, 10, &got) == TINES_OK && got.age_ms == 0);
}

static void beliefs_come_in_order_of_topic(void) {
    const char *topics[] = {"door/2", "door", "wall", "door/10", "door/2", ""},
               *listed[] = {"door", "door/10", "door/2"};
    for (size_t i = 0; i < 6; i++) observe(topics[i], 0);
    tines_topic_cursor cursor = {false, 0, {0}};
    for (size_t i = 0; i < 3; i++) {
        CHECK(tines_beliefs(&node, TINES_TEXT("door"), TINES_LATEST_WINS, &cursor, 0, &got) == TINES_OK);
        CHECK(got.topic_size == strlen(listed[i]) && memcmp(got.topic, listed[i], got.topic_size) == 0);
    }
    CHECK(got.seq == 4 && tines_next_seq(&node) == 6);
    CHECK(tines_beliefs(&node, TINES_TEXT("door"), TINES_LATEST_WINS, &cursor, 0, &got) == TINES_NOT_FOUND);
}

static void observed_at_and_peers_are_reported(void) {
    uint64_t wall_clock = 1700000000000;
    tines_id id;
    tines_peer seen;
    CHECK(tines_observe(&node, TINES_TEXT(""), tines_bytes_of(NULL, 0), &wall_clock, 0, &id) == TINES_OK);
    CHECK(tines_get(&node, &id, 0, &got) == TINES_OK && got.has_observed_at && got.observed_at == wall_clock);
    CHECK(tines_next_poll(&node, 0) == 0 && tines_flush(&node, 0) == TINES_OK);
    CHECK(tines_next_poll(&node, 0) == TINES_NONE);
    mail_arrives(&me, 40);
    CHECK(tines_peer_at(&node, 0, &seen) && !tines_peer_at(&node, 1, &seen));
    CHECK(seen.addr == 7 && seen.identified && seen.id.bytes[0] == 2 && seen.heard_at == 40);
    CHECK(tines_next_poll(&node, 40) > 40);
}

static void failed_flush_is_tried_again_unasked(void) {
    observe("t", 0);
    medium.flush_mode = FLUSH_FAIL;
    tines_poll(&node, 0);
    CHECK(tines_next_poll(&node, 0) == config.limits.retry_ms);
    medium.flush_mode = FLUSH_OK;
    tines_poll(&node, config.limits.retry_ms);
    CHECK(medium.saved_size > 0 && tines_next_poll(&node, config.limits.retry_ms) == TINES_NONE);
}

/* The tests below move the fault one call later each time, until a run ends before it. */
static void fail_from(uint32_t call, uint32_t faults) {
    faulty.first_fault = faulty.calls + call;
    faulty.faults = faults;
}

static bool was_spared(void) { return faulty.calls <= faulty.first_fault; }

static void failing_store_never_acks_unflushed_mail(void) {
    for (uint32_t faults = 1; faults < 40; faults++) {
        uint32_t call = 0;
        do {
            start_afresh();
            observe("t", 0);
            fail_from(call++, faults);
            tines_id id = mail_arrives(&elsewhere, 0);
            mail_arrives(&elsewhere, 0);
            tines_record record;
            disk_crash(&medium);
            CHECK(sent[TN_ACK] == 0 || medium.store.find(&medium, &id, &record) == TINES_OK);
        } while (!was_spared());
        CHECK(sent[TN_ACK] == 2);
    }
}

static void failing_store_never_revives_a_stub(void) {
    uint32_t call = 0;
    do {
        start_afresh();
        tines_id id = mail_arrives(&me, 0);
        CHECK(tines_done(&node, &id, 0) == TINES_OK);
        fail_from(call++, 1);
        mail_arrives(&me, 0);
        CHECK(medium.ram.used == sizeof(tines_record));
    } while (!was_spared());
}

static void failing_store_never_trims_the_wrong_fact(void) {
    uint32_t call = 0;
    do {
        start_afresh();
        observe("a", 0);
        observe("a", 1);
        observe("b", 2);
        tines_id newest = observe("a", 3);
        tines_trim_policy policy = TINES_KEEP_ALL;
        policy.keep_per_topic = policy.max_facts = 1;
        size_t dropped;
        tines_record record;
        fail_from(call++, 1);
        tines_status status = tines_trim(&node, &policy, 3, &dropped);
        CHECK(was_spared() ? status == TINES_OK && dropped == 3 : status == TINES_STORE_FAILED);
        CHECK(medium.store.find(&medium, &newest, &record) == TINES_OK);
    } while (!was_spared());
}

static void failing_store_never_shows_expired_mail(void) {
    uint32_t call = 0;
    do {
        start_afresh();
        mail_arrives(&me, 0);
        uint64_t cursor = 0;
        fail_from(call++, 1);
        CHECK(tines_inbox(&node, &cursor, 1001, &got) != TINES_OK);
        CHECK(tines_inbox(&node, &cursor, 1001, &got) != TINES_OK);
    } while (!was_spared());
}

static void failing_store_reports_unread_mail_once(void) {
    uint32_t call = 0;
    do {
        start_afresh();
        tines_event event;
        tines_id id = mail_arrives(&me, 0);
        CHECK(tines_next_event(&node, &event) && event.kind == TINES_STORED);
        fail_from(call++, 1);
        tines_next_poll(&node, 1001);
        tines_next_poll(&node, 1001 + config.limits.retry_ms);
        CHECK(tines_next_event(&node, &event) && event.kind == TINES_EXPIRED);
        CHECK(!memcmp(&event.id, &id, sizeof id) && !memcmp(&event.peer, &peer, sizeof peer));
        CHECK(!tines_next_event(&node, &event));
    } while (!was_spared());
}

#define RUN(test) (start_afresh(), test(), puts(#test))

int main(void) {
    RUN(ram_store_keeps_the_contract);
    RUN(contract_catches_a_store_that_loses_changes);
    RUN(bad_configuration_is_refused);
    RUN(volatile_store_takes_no_custody);
    RUN(with_no_mail_to_send_facts_may_fill_the_store);
    RUN(ages_resume_after_a_reboot);
    RUN(beliefs_come_in_order_of_topic);
    RUN(observed_at_and_peers_are_reported);
    RUN(failed_flush_is_tried_again_unasked);
    RUN(failing_store_never_acks_unflushed_mail);
    RUN(failing_store_never_revives_a_stub);
    RUN(failing_store_never_trims_the_wrong_fact);
    RUN(failing_store_never_shows_expired_mail);
    RUN(failing_store_reports_unread_mail_once);
    return 0;
}
