/* Two boards write mail for each other until their stores are full, and then meet. All of it must arrive.
 *
 * Arguments: `ram`, `flash` or `overfull`; `default` or `quota`; the size of a payload; and how many facts
 * each board tries to publish once it is full. An overfull board reopens its flash with not a record to
 * spare, as 1.0 could leave it, and meets one that has room. */
#include <string.h>

#include "nor.h"

#define RECORDS 64
#define LIFETIME_MS 100000000

typedef struct board {
    struct board *other;
    tines_config config;
    tines_node node;
    nor chip;
    tines_flash flash;
    tines_record index[2 * RECORDS];
    tines_ram_store ram;
    uint8_t memory[8192];
    uint8_t frame[TINES_MAX_FRAME];
    size_t frame_size;
    bool in_contact;
    unsigned written, read;
} board;

static const uint8_t payload[TINES_MAX_PAYLOAD];

static bool link_poll(void *context, tines_link_event *event) {
    board *self = context;
    if (self->in_contact && self->frame_size == 0) return false;
    *event = (tines_link_event){
        self->in_contact ? TINES_LINK_FRAME : TINES_LINK_CONTACT, 0, {self->frame, self->frame_size}};
    if (self->in_contact) self->frame_size = 0;
    self->in_contact = true;
    return true;
}

static tines_status link_send(void *context, tines_addr addr, const uint8_t *frame, size_t size) {
    board *other = ((board *)context)->other;
    (void)addr;
    memcpy(other->frame, frame, other->frame_size = size);
    return TINES_OK;
}

static size_t link_mtu(void *context, tines_addr addr) { return context && addr == 0 ? TINES_MAX_FRAME : 0; }

/* With no records, the store is in RAM. */
static void boot(board *self, uint32_t records) {
    tines_store store;
    if (records == 0)
        tines_ram_store_init(&self->ram, self->memory, sizeof self->memory, &store);
    else
        CHECK(tines_flash_open(&self->flash, &self->chip.device, self->index, records, 0, &store) ==
                  TINES_FLASH_OK,
              "the store opens");
    tines_transport transport = {self, link_poll, link_send, link_mtu, NULL};
    CHECK(tines_node_init(&self->node, &self->config, &store, &transport) == TINES_OK, "the node starts");
}

static void fill(board *self, size_t size, int facts) {
    tines_status status;
    while ((status = tines_observe_to(&self->node, &self->other->config.id, TINES_TEXT("task"),
                                      tines_bytes_of(payload, size), LIFETIME_MS, NULL, 0, NULL)) == TINES_OK)
        self->written++;
    CHECK(status == TINES_STORE_FULL && self->written >= 4, "the store fills with mail");
    while (facts-- > 0) tines_observe(&self->node, TINES_TEXT("t"), TINES_TEXT("v"), NULL, 0, NULL);
}

static void run(board *self, uint64_t now) {
    static tines_observation mail;
    tines_poll(&self->node, now);
    for (uint64_t cursor = 0; tines_inbox(&self->node, &cursor, now, &mail) == TINES_OK; self->read++)
        CHECK(tines_done(&self->node, &mail.id, now) == TINES_OK, "mail can be finished with");
}

int main(int argc, char **argv) {
    static board boards[2];
    CHECK(argc == 5, "there are four arguments");
    bool overfull = strcmp(argv[1], "overfull") == 0;
    int facts = atoi(argv[4]);
    for (int i = 0; i < 2; i++) {
        board *self = &boards[i];
        self->other = &boards[1 - i];
        tines_config_init(&self->config, &(tines_id){{(uint8_t)(i + 1)}}, 0);
        /* The example's in 1.0, which adds up to the whole index. */
        if (strcmp(argv[2], "quota") == 0)
            self->config.quota = (tines_quota){RECORDS / 2, RECORDS / 4, RECORDS / 2};
        nor_init(&self->chip, 4096, 8, 8, false);
        boot(self, strcmp(argv[1], "ram") == 0 ? 0 : overfull ? 2 * RECORDS : RECORDS);
    }
    for (int i = 0; i < (overfull ? 1 : 2); i++) fill(&boards[i], (size_t)atoi(argv[3]), facts);
    if (overfull) boot(&boards[0], boards[0].written);

    /* Facts that the quota does not hold back take every record but one, until they are trimmed. */
    for (uint64_t now = 0; now < 400000; now += 50) {
        for (board *self = boards; self < boards + 2; self++) {
            run(self, now);
            if (facts > 0 && now == 100000 && self->config.quota.facts == TINES_NONE) {
                CHECK(self->read > 0, "facts leave room for a message");
                tines_trim(&self->node, &(tines_trim_policy){TINES_NONE, TINES_NONE, 0, TINES_NONE}, now,
                           NULL);
            }
        }
    }
    for (board *self = boards; self < boards + 2; self++) {
        printf("%u of %u delivered\n", self->other->read, self->written);
        fflush(stdout);
        CHECK(self->other->read == self->written, "all the mail is delivered");
        nor_free(&self->chip);
    }
    return 0;
}
