/* libFuzzer's input is a series of steps for a board with keys: mail, slips and notes of any bytes, and
 * well-formed mail from many senders and streams, with resets between. No message may be shown again after it
 * is done.
 *
 * Letters are not encrypted here and nothing is signed, so that the fuzzer gets past both. The identity is in
 * the file that TINES_IDENTITY names, after the board's id and that of a sender. */
#include <stdio.h>
#include <stdlib.h>

#include "post.h"

#define SENDERS 16
#define STREAMS 4
#define NUMBERS 256

static tines_node node, started;
static tines_ram_store ram;
static uint8_t memory[16000], first_memory[sizeof memory], file[8000];
static uint32_t first_used;
static uint64_t now;
static uint8_t is_done[SENDERS][STREAMS][NUMBERS];
static bool is_tampered;
static const tines_id *me = (const tines_id *)file, *robot = (const tines_id *)file + 1;

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "broken: %s\n", what);
    abort();
}

bool tn_hpke(uint8_t *sealed, size_t size, const uint8_t private_key[TN_KEY_SIZE], const tn_binding *binding,
             bool opens) {
    (void)private_key, (void)binding;
    if (!opens) memset(sealed + TN_KEY_SIZE + size, 0, TN_TAG_SIZE);
    return sealed[TN_KEY_SIZE + size + TN_TAG_SIZE - 1] == 0;
}

static bool no_event(void *context, tines_link_event *event) { return (void)context, (void)event, false; }

static tines_status no_send(void *context, tines_addr addr, const uint8_t *frame, size_t size) {
    return (void)context, (void)addr, (void)frame, (void)size, TINES_OK;
}

static size_t no_mtu(void *context, tines_addr addr) { return (void)context, (void)addr, 0; }

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    size_t size = fread(file, 1, sizeof file, fopen(getenv("TINES_IDENTITY"), "rb"));
    tines_transport transport = {.poll = no_event, .send = no_send, .mtu = no_mtu};
    tines_store store;
    tines_config config;
    tines_ram_store_init(&ram, memory, sizeof memory, &store);
    tines_config_init(&config, me, 1);
    config.quota = (tines_quota){.facts = 31, .mail = 16, .mail_records = 32};
    tines_bytes identity = tines_bytes_of(robot + 1, size - 2 * sizeof *robot);
    require(tines_node_init(&node, &config, &store, &transport) == TINES_OK &&
                tines_keys_start(&node, identity, identity) == TINES_OK,
            "it does not start");
    started = node;
    memcpy(first_memory, memory, first_used = ram.used);
    return 0;
}

static uint8_t byte(tn_reader *input) { return tn_take_u8(input, UINT8_MAX); }

/* In memory of just that size. */
static tines_bytes some_bytes(tn_reader *input) {
    size_t size = byte(input);
    size = TN_MIN(size, tn_left(input));
    return tines_bytes_of(memcpy(malloc(size), tn_take(input, size), size), size);
}

static void take(uint8_t sender, uint64_t seq, uint64_t stamp, tines_bytes payload) {
    tines_id observer = *robot, id;
    observer.bytes[0] ^= sender;
    tn_view mail = {.observer = &observer, .to = me, .seq = seq, .lifetime_ms = 100000, .payload = payload};
    mail.topic = TINES_TEXT(TN_ENVELOPE_TOPIC);
    mail.has_observed_at = mail.sig_version = 1;
    mail.observed_at = (uint64_t)0xF5 << 48 | stamp;
    tn_identify(&mail, &id);
    tines_record known;
    tn_begin(&node, now);
    if (!tn_find(&node, &id, &known)) tn_post_take(&node, &mail, &id);
}

/* A sender's odd streams are from other epochs. The same name always gives the same seq and stamp. */
static void take_letter(tn_reader *input) {
    uint8_t who = byte(input), number = byte(input), flags = byte(input), follows = byte(input);
    uint8_t name[] = {who % SENDERS, who / SENDERS % STREAMS, number}, topic = flags >> 5;
    uint8_t stream[TN_STREAM_SIZE] = {name[1]}, other[TN_STREAM_SIZE] = {flags >> 3 & 3}, payload[200] = {0};
    tn_envelope envelope = {.number = number, .stream = stream, .flags = flags & 1};
    tn_letter letter = {follows,       60000, follows ? other : NULL, {&topic, 1}, {name, sizeof name},
                        flags >> 1 & 1};
    uint8_t *end = tn_put_letter(tn_put_envelope(payload, &envelope) + TN_KEY_SIZE, &letter) + TN_TAG_SIZE;
    uint64_t count = name[1] * NUMBERS + number, epoch = name[1] % 2 ? 9000000u * name[1] : 5;
    take(name[0], epoch << 32 | count, count, tines_bytes_of(payload, (size_t)(end - payload)));
}

static void take_slip(tn_reader *input, tn_part part) {
    uint8_t who = byte(input), stream[TN_STREAM_SIZE] = {who / SENDERS % STREAMS}, payload[400];
    if (part == TN_RECEIPT && tn_load_sheet(&node, TN_SHEETS_OUT))
        memcpy(stream, node.post.sheet.stream, sizeof stream);
    tn_envelope envelope = {.stream = stream, .part = part};
    uint8_t *end = tn_put_envelope(payload, &envelope);
    *end++ = 0;
    tines_bytes rest = some_bytes(input);
    end = tn_put(tn_put(end, stream, sizeof stream), rest.data, rest.size);
    take(who % SENDERS, (uint64_t)5 << 32 | 9999, 9999, tines_bytes_of(payload, (size_t)(end - payload)));
    free((void *)rest.data);
}

static void take_anything(tn_reader *input) {
    tines_bytes bytes = some_bytes(input);
    tn_letter letter;
    uint8_t again[TN_MAX_LETTER];
    if (tn_read_letter(bytes, &letter))
        require(tn_put_letter(again, &letter) == again + bytes.size &&
                    memcmp(again, bytes.data, bytes.size) == 0,
                "a letter has two encodings");
    take(SENDERS, bytes.size, 0, bytes);
    free((void *)bytes.data);
}

static void tamper(tn_reader *input) {
    uint8_t key = TN_SHEETS_IN + byte(input) % (TN_NOTES_END - TN_SHEETS_IN);
    tines_bytes bytes = some_bytes(input);
    node.store.set_note(&ram, key, bytes.data, bytes.size);
    node.post.key = 0;
    is_tampered = true;
    free((void *)bytes.data);
}

static void work(uint8_t skipped) {
    static tines_observation mail;
    for (uint64_t cursor = 0; tines_inbox(&node, &cursor, now, &mail) == TINES_OK; skipped >>= 1) {
        bool is_named = (mail.observer.bytes[0] ^ robot->bytes[0]) < SENDERS;
        uint8_t ignored = 0,
                *done = is_named ? &is_done[mail.payload[0]][mail.payload[1]][mail.payload[2]] : &ignored;
        require(!*done || is_tampered, "mail is shown again after it was done");
        if (!(skipped & 1)) *done = tines_done(&node, &mail.id, now) == TINES_OK;
    }
}

static void reset(void) {
    uint64_t seq = node.next_seq, serial = node.last_serial;
    node = started;
    node.next_seq = seq;
    node.last_serial = node.durable_serial = serial;
}

/* All mail here claims an age of 0. A week after it has expired, a floor may end, and that lie may be
 * believed. */
static void pass_time(uint8_t power) {
    now += power < 15 ? 1u << power : 2 * TN_WEEK_MS;
    if (power == 15) memset(is_done, 0, sizeof is_done);
}

static void step(tn_reader *input) {
    uint8_t kind = byte(input), argument = kind / 16;
    switch (kind % 16) {
    case 0: take_anything(input); break;
    case 1: take_slip(input, TN_CANCEL); break;
    case 2: take_slip(input, TN_RECEIPT); break;
    case 3: tamper(input); break;
    case 4: pass_time(argument); break;
    case 5: reset(); break;
    case 6:
        tines_send(&node, robot, tines_bytes_of(&kind, 1), TINES_TEXT("v"), 9000, argument % 4, now, NULL);
        break;
    default: take_letter(input); break;
    }
    /* With a peer it writes its receipts, and only then lets a sheet go. */
    if (node.contact_count == 0) tn_admit(&node, 1)->identified = true;
    tines_poll(&node, now += argument % 4 == 3 ? 0 : 300);
    if (kind % 16 > 7) work(kind % 16 == 8 ? argument : 0);
    require(!node.read_failed || is_tampered, "it cannot read what it wrote");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    node = started;
    memcpy(memory, first_memory, ram.used = first_used);
    memset(is_done, 0, sizeof is_done);
    now = is_tampered = 0;
    for (tn_reader input = tn_reader_at(data, size); input.taken < size;) step(&input);
    return 0;
}
