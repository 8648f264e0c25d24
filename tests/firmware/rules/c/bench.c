/* Runs the suite that its argument names. Prints each rule that holds, and stops at the first that does not.
 */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>

const tines_id me = {{1}}, peer = {{2}}, other = {{3}};
tines_config config;
tines_node node;
tines_ram_store ram;
tines_store store;
faulty_store faulty;
tines_observation got;
uint64_t now;
struct link link;

static uint8_t memory[1 << 15], frame[TINES_MAX_FRAME];
static uint64_t last_seq;
static size_t poll_count;

static struct {
    size_t first, count;
    tines_link_event events[16];
    uint8_t frames[16][TINES_MAX_FRAME];
} incoming;

static struct {
    size_t count;
    int tags[256];
    tn_frame frames[256];
    uint8_t bytes[256][TINES_MAX_FRAME];
} outgoing;

void fail(const char *file, int line, const char *condition) {
    printf("%s:%d: %s\n", file, line, condition);
    exit(1);
}

void passed(const char *rule) { puts(rule); }

static bool link_poll(void *context, tines_link_event *event) {
    (void)context;
    if (incoming.first == incoming.count) return incoming.first = incoming.count = 0;
    *event = incoming.events[incoming.first++];
    return true;
}

static tines_status link_send(void *context, tines_addr addr, const uint8_t *bytes, size_t size) {
    (void)context, (void)addr;
    size_t at = outgoing.count++;
    CHECK(at < COUNT(outgoing.tags) && size <= link.mtu);
    tn_frame *made = &outgoing.frames[at];
    CHECK(tn_decode(tines_bytes_of(memcpy(outgoing.bytes[at], bytes, size), size), true, made) == 0);
    CHECK(SAME(*made->from, me));
    bool is_notice = made->tag == TN_ACK && memcmp(made->data.data, "tines:feat", 10) == 0;
    outgoing.tags[at] = is_notice ? NOTICE : (int)made->tag;
    return TINES_OK;
}

static size_t link_mtu(void *context, tines_addr addr) {
    (void)context, (void)addr;
    return link.mtu;
}

static void link_waiting(void *context, tines_link_wait *wait) {
    (void)context;
    link.asked = *wait;
    wait->busy = link.is_busy;
}

void boot(void) {
    tines_store wrapped = faulty_store_over(&faulty, &store);
    tines_transport transport = {NULL, link_poll, link_send, link_mtu, link_waiting};
    memset(&node, 0xA5, sizeof node);
    CHECK(tines_node_init(&node, &config, &wrapped, &transport) == TINES_OK);
}

void begin(void) {
    now = 100000;
    last_seq = incoming.first = incoming.count = outgoing.count = 0;
    link = (struct link){.from = &peer, .addr = 7, .mtu = TINES_MAX_FRAME};
    tines_ram_store_init(&ram, memory, sizeof memory, &store);
    store.durable = true;
    tines_config_init(&config, &me, (uint64_t)1 << 32);
    if (config.limits.table > 8) config.limits.table = 8;
    if (config.limits.outbox > 4) config.limits.outbox = 4;
    config.limits.idle_ms = UINT32_MAX; /* so that a peer need not keep talking */
    boot();
}

void fail_from(uint32_t call, uint32_t count) {
    faulty.first_fault = faulty.calls + call;
    faulty.faults = count;
}

bool was_spared(void) { return faulty.calls <= faulty.first_fault; }

/* Polls until `end`, or until a frame with this tag has gone. */
static void run_until(uint64_t end, int tag) {
    outgoing.count = poll_count = 0;
    for (int at_once = 0;; at_once++) {
        uint64_t at = incoming.first < incoming.count ? now : tines_next_poll(&node, now);
        CHECK(at >= now && at_once < 300);
        if (at > now && sent(tag)) return;
        if (at > end) break;
        if (at > now) at_once = 0;
        tines_poll(&node, now = at);
        poll_count++;
    }
    now = end;

    /* It was never late, so one more poll finds nothing to send. */
    size_t count = outgoing.count;
    if (faulty.faults == 0) tines_poll(&node, now);
    CHECK(outgoing.count == count);
}

void pass(uint64_t ms) { run_until(now + ms, -1); }

void settle(void) { pass(0); }

uint64_t wait_for(int tag, uint64_t most) {
    uint64_t began = now;
    run_until(now + most, tag);
    return sent(tag) ? now - began : ANY;
}

size_t sent(int tag) {
    size_t count = 0;
    for (size_t i = 0; i < outgoing.count; i++) count += outgoing.tags[i] == tag;
    return count;
}

size_t sent_in_all(void) { return outgoing.count; }

size_t polls(void) { return poll_count; }

const tn_frame *nth(int tag, size_t index) {
    CHECK(index < sent(tag));
    size_t at = 0;
    while (outgoing.tags[at] != tag || index-- > 0) at++;
    return &outgoing.frames[at];
}

static void queue(tines_link_kind kind, const void *bytes, size_t size) {
    size_t at = incoming.count++;
    CHECK(at < COUNT(incoming.events));
    memcpy(incoming.frames[at], bytes, size);
    incoming.events[at] =
        (tines_link_event){.kind = kind, .addr = link.addr, .frame = {incoming.frames[at], size}};
#if TINES_KEYS
    incoming.events[at].held_ms = link.held_ms;
#endif
}

void happen(tines_link_kind kind) {
    queue(kind, link.from, sizeof *link.from);
    settle();
}

uint8_t *frame_of(tn_tag tag) { return tn_put_header(frame, tag, link.from); }

void queue_frame(const uint8_t *end) { queue(TINES_LINK_FRAME, frame, (size_t)(end - frame)); }

void hear(const uint8_t *end) {
    queue_frame(end);
    settle();
}

void hear_summary(size_t size, uint8_t fill) {
    uint8_t *bits = tn_put_varint(tn_put_number(frame_of(TN_SUMMARY), 5), size);
    hear((uint8_t *)memset(bits, fill, size) + size);
}

void hear_ack(const tines_id *id) { hear(tn_put_list(frame_of(TN_ACK), id, 1, sizeof *id)); }

tn_view made_by(const tines_id *observer, const char *topic) {
    return (tn_view){.observer = observer, .seq = ++last_seq, .topic = tines_bytes_of(topic, strlen(topic))};
}

tn_view mail_for(const tines_id *to, uint64_t lifetime_ms) {
    tn_view view = made_by(&peer, "m");
    view.to = to;
    view.lifetime_ms = lifetime_ms;
    return view;
}

tines_id id_of(tn_view *view) {
    static uint8_t body[TINES_MAX_BODY];
    tines_id id;
    tn_build_body(view, body);
    tn_identify(view, &id);
    return id;
}

tines_id hear_obs(tn_view view) {
    hear(tn_put_body(tn_put_head(frame_of(TN_OBS), view.observer, view.seq, view.age_ms), &view));
    return id_of(&view);
}

tines_id observe(const char *topic) {
    tines_id id;
    CHECK(tines_observe(&node, tines_bytes_of(topic, strlen(topic)), TINES_TEXT(""), NULL, now, &id) ==
          TINES_OK);
    return id;
}

tines_id post(const tines_id *to, uint64_t lifetime_ms) {
    tines_id id;
    CHECK(tines_observe_to(&node, to, TINES_TEXT("m"), TINES_TEXT(""), lifetime_ms, NULL, now, &id) ==
          TINES_OK);
    return id;
}

size_t trim(uint64_t keep_per_topic, uint64_t max_age_ms, uint64_t max_facts) {
    tines_trim_policy policy = {keep_per_topic, max_age_ms, max_facts, ANY};
    size_t dropped = 999;
    CHECK(tines_trim(&node, &policy, now, &dropped) == TINES_OK);
    return dropped;
}

int state_of(tines_id id) {
    tines_record record;
    return store.find(&ram, &id, &record) == TINES_OK ? record.state : 0;
}

size_t records_in(tines_state state) {
    size_t count = 0;
    tines_record record;
    for (uint32_t cursor = 0; store.next(&ram, &cursor, &record) == TINES_OK;) count += record.state == state;
    return count;
}

static bool has_only_its_own_fields(const tines_event *event) {
    static const tines_id none;
    int kind = event->kind;
    bool has_peer = kind == TINES_STORED || kind == TINES_DELIVERED || kind == TINES_EXPIRED;
    return SAME(event->id, none) == (kind == TINES_DROPPED) && (has_peer || SAME(event->peer, none)) &&
           (kind == TINES_REFUSED || event->error == 0) &&
           (kind == TINES_DROPPED || (event->addr == 0 && event->reason == 0 && event->version == 0));
}

size_t events(tines_event_kind kind, tines_event *last) {
    size_t count = 0;
    for (tines_event event; tines_next_event(&node, &event);) {
        CHECK(has_only_its_own_fields(&event));
        if (event.kind != kind) continue;
        count++;
        if (last) *last = event;
    }
    return count;
}

#if TINES_SYNC
static uint8_t *digest_of(uint32_t nonce, uint64_t count, const tines_id *ids_xor) {
    return tn_put(tn_put_varint(tn_put_number(frame_of(TN_DIGEST), nonce), count), ids_xor, sizeof *ids_xor);
}

void hear_digest(uint32_t nonce, uint64_t room, uint64_t max_age_ms, uint64_t keep_per_topic) {
    hear(tn_put_limit(tn_put_limit(tn_put_limit(digest_of(nonce, 1, &other), room), max_age_ms),
                      keep_per_topic));
}

void hear_digest_in_step(uint32_t nonce) {
    tines_id ids_xor = {{0}};
    tines_record record;
    for (uint32_t cursor = 0; store.next(&ram, &cursor, &record) == TINES_OK;)
        for (size_t i = 0; record.state == TINES_FACT && i < TINES_ID_SIZE; i++)
            ids_xor.bytes[i] ^= record.id.bytes[i];
    hear((uint8_t *)memset(digest_of(nonce, records_in(TINES_FACT), &ids_xor), 0, 3) + 3);
}

void hear_answer(uint32_t token, uint8_t bits) {
    hear(tn_put_list(tn_put_number(frame_of(TN_ANSWER), token), &bits, 1, 1));
}

void hear_offer(uint32_t token, const tines_id *ids, size_t count) {
    uint8_t *out = tn_put_varint(tn_put_number(frame_of(TN_OFFER), token), count);
    for (size_t i = 0; i < count; i++) out = tn_put(out, &ids[i], 8);
    hear(out);
}
#endif

int main(int argc, char **argv) {
#define SUITE(name) (strcmp(argv[1], #name) == 0 ? name() : (void)0)
    CHECK(argc == 2);
    SUITE(calls), SUITE(faults), SUITE(room), SUITE(sleeping);
#if TINES_SYNC
    SUITE(greeting), SUITE(asking), SUITE(answering);
#endif
#if TINES_KEYS
    SUITE(sessions);
#endif
    return 0;
}
