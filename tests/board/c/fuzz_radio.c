/* libFuzzer on the radio, before and behind its seal. Two boards with keys have a session, and the input is a
 * series of things that happen to either: bytes from the air, greetings with a right MAC, records that open,
 * frames in those records, lost packets, time, and the program's calls. */
#include <stdio.h>
#include <stdlib.h>

#include "../../../firmware/radio/radio.h"
#include "../../../firmware/support/checksum.h"
#include "fuzz_identities.h"

#define CHECK(condition)                                                                                     \
    if (!(condition)) fprintf(stderr, "broken: %s\n", #condition), abort()

typedef struct board {
    tines_node node;
    tines_radio radio;
    tines_ram_store ram;
    uint8_t memory[4096];
    uint8_t arriving[2048];
    size_t arrived, taken;
    struct board *other;
} board;

static struct world {
    board boards[2];
    uint64_t now;
    bool is_parted;
} world, in_contact;

static tn_reader input;

static uint8_t next_byte(void) { return tn_take_u8(&input, UINT8_MAX); }

/* Up to `room` bytes: some of the input's, and then perhaps many of one more. */
static size_t next_bytes(uint8_t *out, size_t room) {
    uint8_t control = next_byte();
    size_t size = 0, given = TN_MIN(control & 0x3Fu, room);
    while (size < given) out[size++] = next_byte();
    if (control < 0xC0) return size;
    size_t wanted = size + 3u * next_byte(), repeats = TN_MIN(wanted, room) - size;
    memset(out + size, next_byte(), repeats);
    return size + repeats;
}

static size_t uart_read(void *context, uint8_t *out, size_t size) {
    board *at = context;
    size = TN_MIN(size, at->arrived - at->taken);
    memcpy(out, at->arriving + at->taken, size);
    at->taken += size;
    if (at->taken == at->arrived) at->taken = at->arrived = 0;
    return size;
}

static void arrive(board *at, const uint8_t *data, size_t size) {
    size = TN_MIN(size, sizeof at->arriving - at->arrived);
    memcpy(at->arriving + at->arrived, data, size);
    at->arrived += size;
}

static size_t uart_write(void *context, const uint8_t *data, size_t size) {
    if (!world.is_parted) arrive(((board *)context)->other, data, size);
    return size;
}

static uint64_t uart_now(void *context) {
    (void)context;
    return world.now;
}

static void hear_segment(board *at, int place_and_follows, const uint8_t *packet, size_t size) {
    const uint8_t start[] = {0xC0, 0, (uint8_t)(0xA0 + place_and_follows)};
    arrive(at, start, sizeof start);
    for (size_t i = 0; i < size; i++) {
        if (packet[i] == 0xC0 || packet[i] == 0xDB)
            arrive(at, (const uint8_t *)(packet[i] == 0xC0 ? "\xDB\xDC" : "\xDB\xDD"), 2);
        else
            arrive(at, packet + i, 1);
    }
    arrive(at, (const uint8_t *)"\xC0", 1);
}

static void hear_greeting(board *at) {
    uint8_t packet[TINES_RADIO_PACKET], mac[TN_DIGEST_SIZE], choice = next_byte();
    packet[0] = (uint8_t)(TR_HELLO + choice % 3);
    size_t size = 1 + next_bytes(packet + 1, sizeof packet - 9);
    if (size >= 14 && choice & 0x10) le_put(packet + 2, at->other->radio.instance, 4);
    if (size >= 14 && choice & 0x20) le_put(packet + 6, packet[0] == TR_HELLO ? 0 : at->radio.instance, 4);
    if (size >= 14 && choice & 0x40) le_put(packet + 10, at->radio.nonces[0], 4);
    tines_bytes use = TINES_TEXT("tines radio"), signed_part = {packet, size};
    tn_hmac(mac, tn_fleet_key(&at->node), &use, 1);
    tn_hmac(mac, mac, &signed_part, 1);
    memcpy(packet + size, mac, 8);
    hear_segment(at, 0, packet, size + 8);
}

/* Any contents; or the next chunk, of any bytes; or that chunk with one whole item. */
static void hear_record(board *at, int depth) {
    uint8_t packet[TINES_RADIO_PACKET], *out = packet + TR_RECORD_HEAD, choice = next_byte();
    TR_EACH_SLOT(&at->radio, slot) {
        if (slot->phase < TR_ACCEPTED) continue;
        if (depth > 0) {
            *out++ = (uint8_t)(slot->as.stream.index + (choice & 1));
            *out++ = 0;
            *out++ = slot->as.stream.next;
            out = tn_put_varint(out, choice & 2 ? UINT64_MAX >> next_byte() % 64 : 0);
        }
        uint8_t bytes[TINES_RADIO_PACKET - TR_RECORD_BYTES - 15];
        size_t size = next_bytes(bytes, sizeof bytes);
        out = depth > 1 ? tn_put_list(out, bytes, size, 1) : tn_put(out, bytes, size);
        uint8_t first = (uint8_t)((choice & (TR_MORE | TR_OVER)) | (choice % 64 == 63 ? TR_BYE : TR_RECORD));
        tines_radio_key key = slot->receiving;
        hear_segment(at, 0, packet, tr_seal(&key, first, packet, (size_t)(out - packet) - TR_RECORD_HEAD));
        return;
    }
}

static void check(board *at) {
    size_t live = 0;
    TR_EACH_SLOT(&at->radio, slot) {
        const tines_radio_stream *stream = &slot->as.stream;
        if (slot->phase != TR_LIVE) continue;
        live++;
        CHECK(tn_same(&slot->peer.id, &at->other->node.config.id));
        CHECK(stream->chunk_size <= stream->out_size && stream->out_size <= sizeof stream->out);
    }
    CHECK(live <= 1 && at->node.contact_count <= 1 && at->radio.line.sent_size <= sizeof at->radio.line.sent);
    CHECK(tines_radio_next_poll(&at->radio) >= world.now);
}

static void run(uint64_t ms) {
    world.now += ms;
    for (board *at = world.boards; at < world.boards + 2; at++) {
        for (int polls = 0; polls < 4; polls++) tines_poll(&at->node, world.now);
        check(at);
    }
}

static void happen(void) {
    uint8_t choice = next_byte(), bytes[768];
    board *at = &world.boards[choice >> 7];
    switch (choice % 16) {
    case 0: arrive(at, bytes, next_bytes(bytes, sizeof bytes)); break;
    case 1:
        for (int place = 0, last = choice / 16 % 8; place <= last; place++)
            hear_segment(at, place + (place < last ? 0x10 : 0), bytes, next_bytes(bytes, sizeof bytes));
        break;
    case 2: hear_greeting(at); break;
    case 3: hear_record(at, 0); break;
    case 4: hear_record(at, 1); break;
    case 5:
    case 6: hear_record(at, 2); break;
    case 7: world.is_parted = !world.is_parted; break;
    case 8: world.now += (uint64_t)1 << next_byte() % 36; break;
    case 9: (choice & 16 ? tines_radio_close : tines_radio_reopen)(&at->radio); break;
    case 10: tines_can_sleep(&at->node, world.now, NULL); break;
    case 11:
        if (choice & 0x70) break; /* signing is slow */
        tines_observe(&at->node, TINES_TEXT("t"), tines_bytes_of(bytes, next_bytes(bytes, sizeof bytes)),
                      NULL, world.now, NULL);
        break;
    default: world.now += 1000; break;
    }
    run(1);
}

static void start(board *at, tines_id id, tines_bytes identity, bool is_leaf) {
    tines_uart uart = {at, uart_read, uart_write, uart_now};
    tines_radio_config air;
    tines_transport transport;
    tines_config config;
    tines_store store;
    tines_radio_config_init(&air, 9600);
    air.leaf = is_leaf;
    air.packet = is_leaf ? 58 : 512;
    tines_ram_store_init(&at->ram, at->memory, sizeof at->memory, &store);
    tines_config_init(&config, &id, (uint64_t)1 << 32);
    CHECK(tines_radio_init(&at->radio, &air, &uart, &at->node, &transport) == TINES_OK);
    CHECK(tines_node_init(&at->node, &config, &store, &transport) == TINES_OK);
    CHECK(tines_keys_start(&at->node, identity, tines_bytes_of(&id, sizeof id)) == TINES_OK);
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    static const uint8_t hub[] = HUB_IDENTITY, probe[] = PROBE_IDENTITY;
    (void)count, (void)arguments;
    world.boards[0].other = &world.boards[1];
    world.boards[1].other = &world.boards[0];
    start(&world.boards[0], (tines_id){HUB_ID}, tines_bytes_of(hub, sizeof hub), false);
    start(&world.boards[1], (tines_id){PROBE_ID}, tines_bytes_of(probe, sizeof probe), true);
    while (world.now < 30000) run(50);
    CHECK(world.boards[0].node.contact_count == 1 && world.boards[1].node.contact_count == 1);
    in_contact = world;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    world = in_contact;
    input = tn_reader_at(data, size);
    while (input.taken < size) happen();
    return 0;
}
