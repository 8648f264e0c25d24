/* A node on flash takes mail from a peer, and sends and finishes its own, while the power is cut at
 * every write. What it has promised is taken from the wire and from its return values alone. */
#include <string.h>

#include "nor.h"

#define RECORDS 96
#define MAIL_COUNT 60
#define LIFETIME_MS 100000000
#define ACK_TAG 3
#define ACK_IDS_AT 19

typedef struct pipe {
    struct pipe *other;
    uint8_t frame[TINES_MAX_FRAME];
    size_t size;
    bool announced;
} pipe;

typedef struct board {
    tines_flash flash;
    tines_record index[RECORDS];
    tines_node node;
} board;

typedef struct promise {
    tines_id id;
    bool held, closing, closed;
} promise;

static const tines_id board_id = {{1}}, peer_id = {{2}}, third_id = {{3}};
static pipe board_end, peer_end;
static promise promises[MAIL_COUNT];
static size_t promise_count;
static uint64_t highest_seq; /* of an observation that the board has made */
static uint32_t cuts;

static promise *promise_for(const void *id) {
    for (size_t i = 0; i < promise_count; i++)
        if (memcmp(&promises[i].id, id, TINES_ID_SIZE) == 0) return &promises[i];
    return NULL;
}

static bool pipe_poll(void *context, tines_link_event *event) {
    pipe *end = context;
    if (end->announced && end->size == 0) return false;
    *event = (tines_link_event){
        end->announced ? TINES_LINK_FRAME : TINES_LINK_CONTACT, 0, {end->frame, end->size}};
    end->announced = true;
    end->size = 0;
    return true;
}

static tines_status pipe_send(void *context, tines_addr addr, const uint8_t *frame, size_t size) {
    pipe *end = context;
    (void)addr;
    for (size_t at = ACK_IDS_AT; end == &board_end && frame[1] == ACK_TAG && at < size; at += TINES_ID_SIZE)
        if (promise_for(frame + at)) promise_for(frame + at)->held = true;
    memcpy(end->other->frame, frame, end->other->size = size);
    return TINES_OK;
}

static size_t pipe_mtu(void *context, tines_addr addr) { return context && addr == 0 ? 240 : 0; }

static void start(tines_node *node, const tines_id *id, uint64_t first_seq, const tines_store *store,
                  pipe *end) {
    tines_config config;
    tines_config_init(&config, id, first_seq);
    config.carry = true;
    CHECK(tines_node_init(node, &config, store,
                          &(tines_transport){end, pipe_poll, pipe_send, pipe_mtu, NULL}) == TINES_OK,
          "the node starts");
}

static void boot(board *target, nor *flash) {
    static tines_observation mail;
    tines_store store;
    tines_flash_status status =
        tines_flash_open(&target->flash, &flash->device, target->index, RECORDS, 0, &store);
    CHECK(status == TINES_FLASH_OK, tines_flash_status_text(status));
    start(&target->node, &board_id, tines_flash_first_seq(&target->flash), &store, &board_end);
    CHECK(tines_next_seq(&target->node) > highest_seq, "no seq repeats");

    for (const promise *made = promises; made < promises + promise_count; made++) {
        tines_record record;
        bool known = tines_find(&target->node, &made->id, &record) == TINES_OK;
        CHECK(known || !made->held, "nothing acked is lost");
        CHECK(!made->closed || record.state == TINES_CLOSED, "closed mail stays closed");
        if (made->held && !made->closing)
            CHECK(tines_get(&target->node, &made->id, 0, &mail) == TINES_OK, "nothing acked loses its body");
    }
}

static void check_cut(nor *copy) {
    static board after;
    boot(&after, copy);
    cuts++;
}

static void cut_here(nor *flash, const nor_write *write) { nor_each_cut(flash, write, check_cut); }

static void send_mail(tines_node *from, bool is_board, uint64_t now) {
    static const uint8_t payload[400];
    const tines_id *to = random_below(6) ? &board_id : &third_id;
    tines_bytes text = {payload, random_below(random_below(5) ? 20 : sizeof payload)};
    promise *made = &promises[promise_count];
    if (tines_observe_to(from, to, TINES_TEXT("task"), text, LIFETIME_MS, NULL, now, &made->id) != TINES_OK)
        return;
    made->held = is_board;
    if (is_board) highest_seq = tines_next_seq(from) - 1;
    promise_count++;
}

static void finish_one(tines_node *node, uint64_t now) {
    static tines_observation mail;
    uint64_t cursor = 0;
    if (tines_inbox(node, &cursor, now, &mail) != TINES_OK || !promise_for(&mail.id)) return;
    promise *made = promise_for(&mail.id);
    made->held = made->closing = true;
    made->closed = tines_done(node, &mail.id, now) == TINES_OK;
}

int main(void) {
    static board live;
    static tines_node peer;
    static uint8_t peer_memory[65536];
    static nor flash;
    tines_ram_store ram;
    tines_store store;
    tines_ram_store_init(&ram, peer_memory, sizeof peer_memory, &store);
    start(&peer, &peer_id, 0, &store, &peer_end);
    board_end.other = &peer_end;
    peer_end.other = &board_end;
    nor_init(&flash, 2048, 12, 8, false);
    flash.before_write = cut_here;
    boot(&live, &flash);

    for (uint64_t now = 0, booted_at = 0; now < 60000; now += 50) {
        uint64_t board_now = now - booted_at;
        uint32_t choice = random_below(100);
        if (choice < 5 && promise_count < MAIL_COUNT)
            send_mail(&peer, false, now);
        else if (choice < 7 && promise_count < MAIL_COUNT)
            send_mail(&live.node, true, board_now);
        else if (choice < 12)
            finish_one(&live.node, board_now);
        else if (choice < 20) {
            tines_trim(&live.node, &(tines_trim_policy){1, TINES_NONE, TINES_NONE, TINES_NONE}, board_now,
                       NULL);
            tines_trim(&peer, &(tines_trim_policy){1, TINES_NONE, TINES_NONE, TINES_NONE}, now, NULL);
            if (tines_observe(&live.node, TINES_TEXT("door"), TINES_TEXT("open"), NULL, board_now, NULL) ==
                TINES_OK)
                highest_seq = tines_next_seq(&live.node) - 1;
        } else if (choice < 22) {
            flash.fail_in = 1 + random_below(6);
            flash.fail_is_cut = random_below(2);
        }
        tines_poll(&live.node, board_now);
        tines_poll(&peer, now);
        if (flash.off || (choice == 99 && flash.fail_in == 0)) {
            flash.off = board_end.announced = peer_end.announced = false;
            boot(&live, &flash);
            booted_at = now;
        }
    }

    size_t held = 0, closed = 0;
    for (size_t i = 0; i < promise_count; i++) {
        held += promises[i].held;
        closed += promises[i].closed;
    }
    CHECK(held > MAIL_COUNT * 3 / 4 && closed > MAIL_COUNT / 2, "the run did its work");
    printf("%u writes, %u cuts, %zu held, %zu closed\n", flash.writes, cuts, held, closed);
    nor_free(&flash);
    return 0;
}
