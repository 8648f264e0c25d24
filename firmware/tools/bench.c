/* Counts the instructions of each poll, and finds how deep the stack goes, on QEMU's Cortex-M4F.
 *
 * Two nodes that share SHARED_FACTS facts exchange a few more, and some mail. A poll either takes in one
 * frame or sends one, so that its cost is that frame's. It prints `NAME COUNT` for each kind of poll. */
#include <stdio.h>
#include <string.h>

#include "counting.h"
#include "tines.h"

#define SHARED_FACTS 100
#define MTU 244 /* Bluetooth LE with data length extension */
#define TAGS 10

#define PAINT 0xC5C5C5C5u
#define PAINTED_WORDS 1024

typedef struct robot {
    tines_node node;
    tines_ram_store ram;
    uint8_t memory[32768];
    bool listening;
} robot;

static robot robots[2];
static uint8_t air[MTU];
static size_t air_size;
static uint64_t now;
static uint32_t worst_in[TAGS], worst_out[TAGS], idle = UINT32_MAX, deepest;

static bool link_poll(void *context, tines_link_event *event) {
    if (!((robot *)context)->listening || air_size == 0) return false;
    *event = (tines_link_event){TINES_LINK_FRAME, 0, {air, air_size}};
    air_size = 0;
    return true;
}

static tines_status link_send(void *context, tines_addr addr, const uint8_t *frame, size_t size) {
    (void)context, (void)addr;
    memcpy(air, frame, air_size = size);
    return TINES_OK;
}

static size_t link_mtu(void *context, tines_addr addr) {
    (void)addr;
    return ((robot *)context)->listening ? 0 : MTU;
}

static void keep_worst(uint32_t *worst, uint32_t value) {
    if (value > *worst) *worst = value;
}

static uint32_t timed_poll(robot *self, bool listening) {
    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (int i = 1; i <= PAINTED_WORDS; i++) top[-i] = PAINT;
    self->listening = listening;

    uint32_t start = count_from();
    tines_poll(&self->node, now);
    uint32_t instructions = instructions_since(start);

    int words = PAINTED_WORDS;
    while (words > 0 && top[-words] == PAINT) words--;
    keep_worst(&deepest, 4 * (uint32_t)words);
    return instructions;
}

static void converse(uint64_t for_ms) {
    for (uint64_t end = now + for_ms; now < end; now += 25) {
        for (int from = 0; from < 2; from++) {
            uint32_t sending = timed_poll(&robots[from], false);
            if (air_size == 0) {
                if (sending < idle && robots[from].node.contact_count > 0) idle = sending;
                continue;
            }
            uint8_t tag = air[1];
            keep_worst(&worst_out[tag], sending);
            keep_worst(&worst_in[tag], timed_poll(&robots[1 - from], true));
        }
    }
}

static void observe(robot *self, int count, size_t size) {
    static const uint8_t payload[TINES_MAX_PAYLOAD];
    while (count-- > 0)
        tines_observe(&self->node, TINES_TEXT("door/3"), tines_bytes_of(payload, size), NULL, now, NULL);
}

int main(void) {
    static const char *const names[TAGS] = {"Summary", "Obs",   "Frag", "Ack",    "Digest",
                                            "Probe",   "Offer", "Pack", "Answer", "Holding"};
    static const tines_id ids[2] = {{{1}}, {{2}}};
    start_counting();

    for (int i = 0; i < 2; i++) {
        tines_config config;
        tines_store store;
        tines_transport transport = {&robots[i], link_poll, link_send, link_mtu, NULL};
        tines_config_init(&config, &ids[i], 0);
        tines_ram_store_init(&robots[i].ram, robots[i].memory, sizeof robots[i].memory, &store);
        if (tines_node_init(&robots[i].node, &config, &store, &transport) != TINES_OK) return 1;
    }
    observe(&robots[0], SHARED_FACTS, 32);
    robots[1].ram.used = robots[0].ram.used;
    memcpy(robots[1].memory, robots[0].memory, sizeof robots[0].memory);
    observe(&robots[0], 5, 32);
    observe(&robots[0], 1, TINES_MAX_PAYLOAD);
    tines_observe_to(&robots[0].node, &ids[1], TINES_TEXT("task"), TINES_TEXT("inspect"), 60000, NULL, now,
                     NULL);

    /* An ack for nothing makes the first contact. */
    air_size = 35;
    memcpy(air, (uint8_t[]){TINES_WIRE_VERSION, 3, 2, [18] = 1}, 19);
    timed_poll(&robots[0], true);
    converse(6000);
    if (robots[1].ram.used < robots[0].ram.used) return 2;

    printf("idle %lu\nstack %lu\n", (unsigned long)idle, (unsigned long)deepest);
    for (int tag = 0; tag < TAGS; tag++)
        if (worst_in[tag] > 0)
            printf("%s_in %lu\n%s_out %lu\n", names[tag], (unsigned long)worst_in[tag], names[tag],
                   (unsigned long)worst_out[tag]);
    return 0;
}
