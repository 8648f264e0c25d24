/* The radio's vectors as commands for tests/firmware/c/replay.c. It stands in for firmware/keys, since the
 * vectors fix each node's introduction and random bytes. test_radio_vectors.py gives it the gate's verdicts.
 */
#include "../../../firmware/radio/radio.h"
#include "../../../firmware/support/checksum.h"
#include "text.h"

static tines_node node;
static tines_radio radio;
static tines_transport transport;

/* ---- The keys ---- */

static uint8_t fleet_key[32], link_key[32], link_public[32], introduction[TN_MAX_INTRODUCTION], fill;
static size_t introduction_size;
static tn_verdict verdict;
static tn_admitted judged;
static tn_admitted refused[8];
static size_t refused_count;

void tn_private_key(const tines_node *of, tn_key_use use, uint8_t key[TN_KEY_SIZE]) {
    if (of != &node || use != TN_LINK_KEY) give_up("the radio asks for a key that is not its own");
    memcpy(key, link_key, sizeof link_key);
}

const uint8_t *tn_public_key(const tines_node *of, tn_key_use use) {
    return of == &node && use == TN_LINK_KEY ? link_public : NULL;
}

const uint8_t *tn_fleet_key(const tines_node *of) { return of == &node ? fleet_key : NULL; }

void tn_random(tines_node *of, uint8_t *out, size_t size) { memset(out, of == &node ? fill : 0, size); }

size_t tn_introduce(const tines_node *of, uint8_t out[TN_MAX_INTRODUCTION]) {
    (void)of;
    memcpy(out, introduction, introduction_size);
    return introduction_size;
}

tn_verdict tn_admit_peer(tines_node *of, const uint8_t key[TN_KEY_SIZE], tines_bytes theirs,
                         tn_admitted *peer) {
    (void)of;
    say("judged");
    say_octets(key, TN_KEY_SIZE);
    say_octets(theirs.data, theirs.size);
    *peer = judged;
    return verdict;
}

bool tn_still_admitted(tines_node *of, const tn_admitted *peer) {
    (void)of;
    for (size_t i = 0; i < refused_count; i++)
        if (tn_same(&refused[i].id, &peer->id) && refused[i].serial == peer->serial) return false;
    return true;
}

/* ---- The UART. No time passes, so the radio sends only replies. ---- */

static tines_bytes arriving;
static uint8_t written[2048];
static size_t written_size;

static size_t uart_read(void *context, uint8_t *out, size_t size) {
    (void)context;
    size = TN_MIN(size, arriving.size);
    if (size == 0) return 0;
    memcpy(out, arriving.data, size);
    arriving = tines_bytes_of(arriving.data + size, arriving.size - size);
    return size;
}

/* A few bytes at a time, as a FIFO takes them. */
static size_t uart_write(void *context, const uint8_t *data, size_t size) {
    (void)context;
    size = TN_MIN(size, 1 + written_size % 40);
    memcpy(written + written_size, data, size);
    written_size += size;
    return size;
}

static uint64_t uart_now(void *context) { return context != NULL; }

static const tines_uart uart = {NULL, uart_read, uart_write, uart_now};

/* ---- Commands ---- */

static void take_into(uint8_t *out, size_t room) {
    tines_bytes bytes = octets();
    if (bytes.size > room) give_up("a word is too long");
    tn_put(out, bytes.data, bytes.size);
}

static void say_cause(int cause) {
    static const char *const causes[] = {"noise",   "stranger", "version", "echo", "anonymous", "stale",
                                         "altered", "foreign",  "removed", "twin", "no_room"};
    say("dropped");
    say_word(causes[cause]);
}

static void say_sent(size_t size) {
    say("sent");
    say_octets(radio.line.sent, size);
}

static void do_boot(void) {
    tines_radio_config config;
    tines_radio_config_init(&config, 9600);
    take_into(&fill, 1);
    config.leaf = number();
    take_into(link_key, sizeof link_key);
    tn_x25519_public(link_public, link_key);
    tines_bytes bytes = octets();
    introduction_size = (size_t)(tn_put(introduction, bytes.data, bytes.size) - introduction);
    for (uint8_t i = 0; i < sizeof fleet_key; i++) fleet_key[i] = i;
    node.keys.is_keyed = true;
    node.config.limits.peers = TINES_MAX_RADIO_PEERS;
    refused_count = 0;
    tines_radio_init(&radio, &config, &uart, &node, &transport);
    radio.hello_ms = 1;
}

/* Until the radio has nothing more to say. An Open, which would wait for its turn, is made to go. */
static void settle(void) {
    static uint32_t instances[TINES_RADIO_SLOTS];
    tines_link_event event;
    for (int polls = 0; polls < 64; polls++) {
        radio.turns.backoff_ms = 1;
        while (transport.poll(&radio, &event)) {
            if (event.kind == TINES_LINK_SESSION) instances[event.addr] = radio.slots[event.addr].instance;
            say(event.kind == TINES_LINK_FRAME  ? "frame"
                : event.kind == TINES_LINK_LOST ? "lost"
                                                : "contact");
            if (event.kind != TINES_LINK_FRAME) say_octets(&instances[event.addr], 4);
            if (event.kind != TINES_LINK_LOST) say_octets(event.frame.data, event.frame.size);
            if (event.kind == TINES_LINK_FRAME) say_number(event.held_ms / 64);
        }
    }
    if (written_size > 0 && (radio.line.sent[0] & TR_KIND) <= TR_ACCEPT) say_sent(radio.line.sent_size);
    written_size = 0;
    TR_EACH_SLOT(&radio, slot) {
        if (slot->phase == TR_OPENING && slot->tries == 0) say_sent(tr_put_handshake(&radio, slot));
    }
    for (int cause = 0; cause < TINES_RADIO_CAUSES; cause++)
        for (; radio.dropped[cause] > 0; radio.dropped[cause]--) say_cause(cause);
}

static void take_member(tn_admitted *member) {
    member->id = id_word();
    member->serial = (uint32_t)number();
}

static void do_bye(void) {
    uint32_t instance = (uint32_t)le_get(octets().data, 4);
    TR_EACH_SLOT(&radio, slot) {
        if (slot->phase == TR_LIVE && slot->instance == instance) tr_put_bye(&radio, slot);
    }
    TR_EACH_SLOT(&radio, slot) slot->is_lost = false;
}

static bool is(const char *name, const char *command) { return strcmp(name, command) == 0; }

bool run_node_command(const char *name) {
    if (is(name, "boot")) {
        do_boot();
        settle();
    } else if (is(name, "fill")) {
        take_into(&fill, 1);
    } else if (is(name, "verdict")) {
        verdict = (tn_verdict)number();
        take_member(&judged);
    } else if (is(name, "refuse")) {
        take_member(&refused[refused_count++]);
        node.keys.changes++;
    } else if (is(name, "hello")) {
        say_sent(tr_put_hello(&radio));
    } else if (is(name, "hear")) {
        arriving = octets();
        settle();
    } else if (is(name, "bye")) {
        do_bye();
    } else {
        return false;
    }
    return true;
}

/* ---- Each layer alone ---- */

static tines_radio_line line;
static tines_radio_stream stream;

static void do_write(void) {
    uint32_t segments = (uint32_t)number();
    tines_bytes packet = octets();
    tn_put(line.sent, packet.data, packet.size);
    tr_write(&line, packet.size, segments);
    while (!tr_drain(&line, &uart)) {
    }
    say("line");
    say_octets(written, written_size);
    written_size = 0;
}

static void do_feed(void) {
    tines_bytes bytes = octets();
    for (size_t i = 0; i < bytes.size; i++) {
        tr_heard heard = tr_take_byte(&line, bytes.data[i]);
        if (heard != TR_NOTHING) say(heard == TR_NOISE ? "noise" : "packet");
        if (heard == TR_PACKET) say_octets(line.packet, line.end);
    }
}

static void do_items(void) {
    static const tines_id nobody;
    tines_bytes bytes = octets();
    for (size_t i = 0; i < bytes.size; i++) {
        tr_item item = tr_take_item_byte(&stream, bytes.data[i]);
        if (item != TR_PARTIAL) say(item == TR_FRAME ? "frame" : "ends");
        if (item == TR_BAD_LENGTH) return;
        if (item != TR_FRAME) continue;
        tines_bytes frame = tr_frame(&stream, &nobody);
        say_octets(frame.data, frame.size);
    }
}

static void do_seal(void) {
    uint8_t packet[TINES_RADIO_PACKET], first;
    tines_radio_key key;
    take_into(key.key, sizeof key.key);
    take_into(key.label, sizeof key.label);
    key.number = number();
    take_into(&first, 1);
    tines_bytes contents = octets();
    tn_put(packet + TR_RECORD_HEAD, contents.data, contents.size);
    say("record");
    say_octets(packet, tr_seal(&key, first, packet, contents.size));
}

static void do_open(void) {
    tines_radio_key key;
    take_into(key.key, sizeof key.key);
    key.number = number();
    tines_bytes packet = octets();
    if (packet.size < TR_RECORD_BYTES) {
        say_cause(TINES_RADIO_STRANGER);
    } else if (!tr_open(&key, (uint8_t *)packet.data, packet.size)) {
        say_cause(TINES_RADIO_ALTERED);
    } else {
        say("opened");
        say_number(key.number - 1);
        say_octets(packet.data + TR_RECORD_HEAD, packet.size - TR_RECORD_BYTES);
    }
}

bool run_codec_command(const char *name) {
    if (is(name, "reset"))
        memset(&line, 0, sizeof line);
    else if (is(name, "stream"))
        memset(&stream, 0, sizeof stream);
    else if (is(name, "write"))
        do_write();
    else if (is(name, "feed"))
        do_feed();
    else if (is(name, "items"))
        do_items();
    else if (is(name, "seal"))
        do_seal();
    else if (is(name, "open"))
        do_open();
    else
        return false;
    return true;
}
