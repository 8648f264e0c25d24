/* libFuzzer target: two nodes at the default capacities, and everything that can happen to them.
 *
 * The nodes talk to each other, so the fuzzer gets past the hashes, and it may damage or forge any frame.
 * Their links, clocks and stores fail as it pleases. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "disk.h"
#include "faulty_store.h"
#include "wire.h"

#define PROMISE(condition, broken)                                                                           \
    do {                                                                                                     \
        if (!(condition)) fputs("broken promise: " broken "\n", stderr), abort();                            \
    } while (0)

#define STRANGERS 6
#define END_OF_TIME ((uint64_t)1 << 62)

typedef struct robot {
    tines_node *node;
    tines_config config;
    disk disk;
    faulty_store faulty;
    size_t mtu;
    tines_status link;
    bool has_event, sent;
    tines_link_event event;
    uint8_t last_sent[TINES_MAX_FRAME];
    size_t last_size;
    uint8_t ever_flushed[1 << 13]; /* a bit for each id, by its first two bytes */
} robot;

static robot robots[2];
static tn_reader input;
static uint64_t now;
static tines_id recent;
static tines_observation observation;

static uint8_t byte(void) { return tn_take_u8(&input, UINT8_MAX); }

/* Mostly small, and sometimes next to 2^64. */
static uint64_t amount(void) {
    uint8_t kind = byte();
    return kind < 200 ? kind : kind < 250 ? (uint64_t)byte() << (kind - 200) : UINT64_MAX - byte();
}

static tines_bytes some_bytes(size_t size) {
    if (size > tn_left(&input)) size = tn_left(&input);
    return tines_bytes_of(tn_take(&input, size), size);
}

/* Robots are 0 and 1. A zero id is a stranger's, so that forged frames need not guess. */
static tines_id id_of(uint8_t who) {
    tines_id id = {{(uint8_t)(who < 2 ? who + 1 : who % 2 * who)}};
    return id;
}

static size_t bit_of(const tines_id *id) { return (size_t)(id->bytes[0] << 8 | id->bytes[1]); }

static bool stored(robot *self, const tines_id *id, tines_record *record) {
    return self->disk.store.find(&self->disk, id, record) == TINES_OK;
}

static void note_flushed(robot *self) {
    tines_ram_store saved = {self->disk.saved, DISK_SIZE, self->disk.saved_size};
    tines_record record;
    for (uint32_t cursor = 0; self->disk.store.next(&saved, &cursor, &record) == TINES_OK;)
        tn_set_bit(self->ever_flushed, bit_of(&record.id));
}

static void check_durable(robot *self, const tines_id *id) {
    tines_record record;
    if (!stored(self, id, &record) || record.state == TINES_FACT) return;
    note_flushed(self);
    PROMISE(tn_bit(self->ever_flushed, bit_of(id)), "mail was acked or offered before it was flushed");
}

static void check_frame(robot *self, tines_bytes bytes) {
    tn_frame frame;
    tines_id id;
    PROMISE(bytes.size <= self->mtu, "a frame is above the MTU");
    PROMISE(tn_decode(bytes, self->config.sync, &frame) == 0, "a malformed frame was sent");
    if (frame.tag == TN_OBS) {
        PROMISE(!frame.obs.to || frame.obs.age_ms <= frame.obs.lifetime_ms, "expired mail was offered");
        tn_identify(&frame.obs, &id);
        check_durable(self, &id);
    }
    if (frame.tag == TN_FRAG) check_durable(self, frame.id);
    for (size_t i = 0; frame.tag == TN_ACK && i < frame.count; i++)
        check_durable(self, (const tines_id *)frame.data.data + i);
}

static bool link_poll(void *context, tines_link_event *event) {
    robot *self = context;
    bool had_event = self->has_event;
    *event = self->event;
    self->has_event = false;
    return had_event;
}

static tines_status link_send(void *context, tines_addr addr, const uint8_t *frame, size_t size) {
    robot *self = context;
    check_frame(self, tines_bytes_of(frame, size));
    self->sent = self->link != TINES_BUSY;
    if (self->link == TINES_OK && addr == 0) memcpy(self->last_sent, frame, self->last_size = size);
    return self->link;
}

static size_t link_mtu(void *context, tines_addr addr) {
    (void)addr;
    return ((robot *)context)->mtu;
}

static bool healthy(const robot *self) { return self->faulty.faults == 0; }

static void boot(robot *self) {
    disk_crash(&self->disk);
    self->config.first_seq += (uint64_t)1 << 32;
    tines_store store = faulty_store_over(&self->faulty, &self->disk.store);
    tines_transport transport = {self, link_poll, link_send, link_mtu, NULL};
    PROMISE(tines_node_init(self->node, &self->config, &store, &transport) == TINES_OK, "it did not boot");
}

static void set_up(robot *self, uint8_t who) {
    tines_id id = id_of(who);
    uint8_t options = byte();
    if (!self->node) self->node = malloc(sizeof *self->node);
    tines_config_init(&self->config, &id, 0);
    self->config.sync = TINES_SYNC && options & 1;
    self->config.forwarding = options & 2 ? TINES_EPIDEMIC : TINES_CUSTODY;
    self->config.carry = !(options & 128);
    if (options & 4) self->config.quota = (tines_quota){6, 2, 3};
    if (options & 8) self->config.limits.scan = self->config.limits.table = 2;
    if (options & 16) self->config.limits.outbox = self->config.limits.intake = 1;
    self->config.limits.stub_grace_ms = 5000;
    disk_format(&self->disk);
    self->disk.store.durable = !(options & 32);
    memset(self->ever_flushed, 0, sizeof self->ever_flushed);
    self->mtu = options & 64 ? TINES_MIN_MTU : TINES_MAX_FRAME;
    self->link = TINES_OK;
    self->last_size = 0;
    boot(self);
}

static void check_store(robot *self) {
    tines_record record, first;
    for (uint32_t cursor = 0; self->disk.store.next(&self->disk, &cursor, &record) == TINES_OK;) {
        PROMISE(stored(self, &record.id, &first) && first.place == record.place, "an id is stored twice");
        PROMISE(self->disk.store.durable || record.state == TINES_FACT ||
                    memcmp(&record.to, &self->config.id, sizeof record.to) == 0 ||
                    memcmp(&record.observer, &self->config.id, sizeof record.to) == 0,
                "a store that is not durable took custody");
        if (record.state == TINES_FACT || record.state == TINES_CLOSED || !healthy(self)) continue;
        uint64_t held = self->node->now - record.stored_at;
        PROMISE(record.lifetime_ms == UINT64_MAX || held <= record.lifetime_ms - record.age_ms,
                "expired mail is stored");
    }
}

static void poll(robot *self) {
    /* Undoing a flush can bring back mail to send, which nothing could have foretold. */
    bool asleep =
        tines_next_poll(self->node, now) > now && !self->has_event && self->disk.flush_mode != FLUSH_UNDO;
    self->sent = false;
    tines_poll(self->node, now);
    PROMISE(!(asleep && self->sent && healthy(self)), "tines_next_poll was late");
    check_store(self);
}

static void tell(robot *self, tines_link_kind kind, tines_addr addr, tines_bytes frame) {
    self->event = (tines_link_event){kind, addr, frame};
    self->has_event = true;
    poll(self);
}

static void check_signature(robot *self, const tn_view *sent, const tines_id *id) {
    if (tines_get(self->node, id, now, &observation) != TINES_OK) return;
    PROMISE(observation.sig_version == sent->sig_version && observation.sig_algo == sent->sig_algo &&
                observation.sig_size == sent->sig.size &&
                (sent->sig.size == 0 || memcmp(observation.sig, sent->sig.data, sent->sig.size) == 0),
            "a signature was changed");
}

static bool reported_lately(const tines_node *node, tines_addr addr) {
    for (uint32_t i = 0; i < node->report_count; i++)
        if (node->reports[i].addr == addr) return node->now < node->reports[i].ms;
    return false;
}

/* The frame gets a block of exactly its size, so that ASan sees a read past its end. */
static void receive(robot *self, tines_addr addr, const uint8_t *bytes, size_t size) {
    tines_bytes copy = tines_bytes_of(memcpy(malloc(size), bytes, size), size);
    tn_frame frame;
    tines_record record;
    bool rejected = tn_decode(copy, self->config.sync, &frame) != 0, is_new = false;
    if (!rejected && frame.tag == TN_OBS) {
        tn_identify(&frame.obs, &recent);
        is_new = !stored(self, &recent, &record) && self->disk.flush_mode != FLUSH_UNDO;
    }
    tell(self, TINES_LINK_FRAME, addr, copy);
    PROMISE(!rejected || reported_lately(self->node, addr), "a rejected frame was not reported");
    if (is_new) check_signature(self, &frame.obs, &recent);
    free((void *)copy.data);
}

static void forge(robot *self) {
    static uint8_t frame[2 * TINES_MAX_FRAME];
    uint8_t from = byte() % STRANGERS;
    tines_id sender = id_of(from);
    uint8_t *out = tn_put_header(frame, (tn_tag)(byte() % 11), &sender);
    size_t size = byte();
    tines_bytes fields = some_bytes(size < 250 ? size : (size - 249) * 300);
    receive(self, from < 2 ? 0 : from, frame, (size_t)(tn_put(out, fields.data, fields.size) - frame));
}

static const uint8_t filler[TINES_MAX_FRAME];

static uint8_t *put_after_observer(uint8_t *out, const tines_id *to) {
    uint8_t shape = byte();
    tn_view view = {.to = to, .has_observed_at = shape & 1, .sig_version = shape >> 6, .sig_algo = 9};
    view.topic = view.sig = some_bytes(shape >> 1 & 3);
    view.lifetime_ms = to ? amount() : 0;
    out = tn_put_varint(out, (uint64_t)(shape >> 3 & 1) << 32 | (shape >> 4 & 3));
    return tn_put_body(tn_put_varint(out, amount()), &view);
}

/* Frames with too much structure for `forge` to stumble on, and which no C node sends. */
static void forge_well(robot *self) {
    static uint8_t frame[2 * TINES_MAX_FRAME];
    tn_tag tag = (tn_tag[]){TN_OBS, TN_FRAG, TN_PROBE, TN_PACK}[byte() % 4];
    uint8_t from = (uint8_t)(2 + byte() % 4), count = (uint8_t)(1 + byte() % 12);
    tines_id sender = id_of(from), other = id_of(byte() % STRANGERS);
    uint8_t *out = tn_put_header(frame, tag, &sender);
    if (tag == TN_OBS) {
        out = put_after_observer(tn_put(out, &sender, sizeof sender), count % 2 ? &other : NULL);
    } else if (tag == TN_FRAG) {
        out = tn_put(out, &other, sizeof other);
        *out++ = byte() % count;
        *out++ = count;
        out = tn_put_list(out, filler, (size_t)byte() * 5, 1);
    } else {
        *out++ = 0; /* the token */
        if (tag == TN_PACK) out = tn_put_list(out, &other, 1, sizeof other);
        for (*out++ = count; count > 0; count--) {
            *out++ = tag == TN_PACK ? 0 : byte() % 21;
            out = tag == TN_PACK ? put_after_observer(out, NULL)
                                 : tn_put(tn_put_varint(out, byte() % 4), filler, TN_PARTS * TN_PRINT_SIZE);
        }
    }
    receive(self, from, frame, (size_t)(out - frame));
}

/* Poll at each time that the node asks for, while nobody answers. */
static void go_unanswered(robot *self) {
    for (int polls = byte() % 64; polls > 0; polls--) {
        uint64_t at = tines_next_poll(self->node, now);
        if (at < END_OF_TIME) now = at;
        poll(self);
    }
}

static void converse(robot *self, robot *other) {
    for (int rounds = byte() % 16; rounds >= 0; rounds--) {
        if (other->last_size == 0) poll(other);
        size_t size = other->last_size;
        other->last_size = 0;
        if (size > 0) receive(self, 0, other->last_sent, size);
        robot *next = other;
        other = self;
        self = next;
    }
}

static void publish(robot *self, bool is_mail) {
    tines_bytes topic = some_bytes(byte() % 4),
                payload = tines_bytes_of(filler, (size_t)amount() % (TINES_MAX_PAYLOAD + 8));
    tines_id to = id_of(byte() % STRANGERS);
    if (is_mail)
        tines_observe_to(self->node, &to, topic, payload, amount(), &now, now, &recent);
    else
        tines_observe(self->node, topic, payload, NULL, now, &recent);
}

static void look(robot *self) {
    tines_bytes prefix = some_bytes(byte() % 3);
    tines_topic_cursor topics = {false, 0, {0}};
    uint64_t cursor = 0;
    tines_belief(self->node, prefix, TINES_LATEST_WINS, now, &observation);
    while (tines_beliefs(self->node, prefix, TINES_SELF_FIRST, &topics, now, &observation) == TINES_OK)
        continue;
    while (tines_inbox(self->node, &cursor, now, &observation) == TINES_OK) {
        PROMISE(observation.age_ms <= observation.lifetime_ms, "expired mail was shown");
        check_durable(self, &observation.id);
        recent = observation.id;
    }
}

static void trim(robot *self) {
    tines_trim_policy policy;
    policy.keep_per_topic = amount();
    policy.max_age_ms = amount();
    policy.max_facts = amount();
    policy.max_count = amount();
    tines_trim(self->node, &policy, now, NULL);
}

/* The mark is too long to stumble on. */
static void forge_notice(robot *self) {
    uint8_t frame[TN_HEADER_SIZE + 1 + TINES_ID_SIZE];
    tines_id sender = id_of(2), notice = {"tines:feat\x01"};
    for (size_t i = 11; i < sizeof notice; i++) notice.bytes[i] = byte();
    tn_put_list(tn_put_header(frame, TN_ACK, &sender), &notice, 1, sizeof notice);
    receive(self, 2, frame, sizeof frame);
}

static void try_to_sleep(robot *self) {
    tines_rest rest = TINES_STAY_AWAKE;
    for (int polls = 0; polls < 30 && !rest && now < END_OF_TIME - 100; polls++, now += 100)
        if (!(rest = tines_can_sleep(self->node, now, NULL))) poll(self);
    PROMISE(rest != TINES_ALL_DONE || !self->node->changed, "all was done with changes unflushed");
}

static void step(robot *self, robot *other, uint8_t action) {
    tines_bytes bytes;
    switch (action < 120 ? action % 20 : 20 + action % 4) {
    case 0: converse(self, other); break;
    case 1: forge(self); break;
    case 2:
        bytes = some_bytes(byte());
        receive(self, 0, bytes.data, bytes.size);
        break;
    case 3:
        if (other->last_size > 0) other->last_sent[byte() % other->last_size] ^= 1;
        break;
    case 4: poll(self); break;
    case 5: tell(self, TINES_LINK_CONTACT, byte() % 16, some_bytes(0)); break;
    case 6: tell(self, TINES_LINK_LOST, byte() % 16, some_bytes(0)); break;
    case 7: now = (now + amount()) % END_OF_TIME; break; /* backwards too */
    case 8: publish(self, false); break;
    case 9: publish(self, true); break;
    case 10: tines_done(self->node, &recent, now); break;
    case 11: trim(self); break;
    case 12: look(self); break;
    case 13: self->mtu = (size_t)byte() * 7; break;
    case 14: self->link = (tines_status[]){TINES_OK, TINES_BUSY, TINES_SEND_FAILED}[byte() % 3]; break;
    case 15: self->disk.flush_mode = (flush_mode)(byte() % 3); break;
    case 16:
        self->faulty.first_fault = self->faulty.calls + byte();
        self->faulty.faults = 1u + byte();
        break;
    case 17: boot(self); break;
    case 18: forge_well(self); break;
    case 20: forge_notice(self); break;
    case 21: try_to_sleep(self); break;
    case 22: tines_time_passed(self->node, amount(), now); break;
    case 23:
        self->config.take_facts = !self->config.take_facts;
        boot(self);
        break;
    default: go_unanswered(self); break;
    }
    note_flushed(self);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input = tn_reader_at(data, size);
    now = 0;
    recent = id_of(0);
    set_up(&robots[0], 0);
    set_up(&robots[1], 1);
    for (int steps = 0; steps < 100 && input.taken < size; steps++) {
        uint8_t choice = byte();
        step(&robots[choice & 1], &robots[~choice & 1], choice >> 1);
    }
    return 0;
}
