/* A board on a serial line. It says that it is ready, and reports each task that it is sent. */
#include <stdio.h>
#include <stdlib.h>

#include "board.h"
#include "tines_identity.h"

#define RECORDS 64

static tines_node node;

static void open_store(tines_flash *flash, tines_store *store) {
    static tines_record index[RECORDS];
    tines_flash_status status = tines_flash_open(flash, &board_flash, index, RECORDS, board_random(), store);
    if (status == TINES_FLASH_DAMAGED) {
        puts("the store is damaged: keeping what is intact");
        status = tines_flash_salvage(flash, &board_flash, index, RECORDS, board_random(), store);
    }
    if (status != TINES_FLASH_OK) {
        puts(tines_flash_status_text(status));
        exit(EXIT_FAILURE);
    }
}

static bool succeeded(tines_status status) {
    if (status != TINES_OK) puts(tines_status_text(status));
    return status == TINES_OK;
}

static void start_node(void) {
    static const tines_id me = {TINES_NODE_ID};
    static tines_flash flash;
    static tines_serial serial;
    tines_store store;
    tines_transport transport;
    tines_config config;

    open_store(&flash, &store);
    tines_config_init(&config, &me, tines_flash_first_seq(&flash));
    /* So that neither facts nor mail can crowd the other out. One record is left for the inbox reserve. */
    config.quota = (tines_quota){.facts = RECORDS / 2 - 1, .mail = RECORDS / 4, .mail_records = RECORDS / 2};
    /* The boot count alone would repeat if an older flash image were put back. */
    uint32_t token = tines_serial_token(&me, config.first_seq + board_random());
    tines_serial_init(&serial, &board_uart, token, &transport);
    if (!succeeded(tines_node_init(&node, &config, &store, &transport))) exit(EXIT_FAILURE);
}

/* Stays under the quota, so that there is always room for this board's own facts. */
static void make_room(uint64_t now) {
    tines_trim_policy policy = TINES_KEEP_ALL;
    policy.keep_per_topic = 1;
    policy.max_facts = RECORDS / 4;
    succeeded(tines_trim(&node, &policy, now, NULL));
}

static bool publish(tines_bytes topic, tines_bytes value, uint64_t now) {
    make_room(now);
    return succeeded(tines_observe(&node, topic, value, NULL, now, NULL));
}

/* A task stays in the inbox until it is done, so one that a power cut interrupts is done again. */
static void do_tasks(uint64_t now) {
    static tines_observation task;
    for (uint64_t cursor = 0; tines_inbox(&node, &cursor, now, &task) == TINES_OK;) {
        printf("task of %u bytes\n", (unsigned)task.payload_size);
        if (publish(TINES_TEXT(TINES_NODE_NAME "/did"), tines_bytes_of(task.payload, task.payload_size), now))
            succeeded(tines_done(&node, &task.id, now));
    }
}

int main(void) {
    board_init();
    start_node();
    puts(TINES_NODE_NAME " is running");
    publish(TINES_TEXT(TINES_NODE_NAME "/status"), TINES_TEXT("ready"), board_now_ms());
    do_tasks(board_now_ms());

    for (;;) {
        uint64_t now = board_now_ms();
        if (tines_poll(&node, now) > 0) {
            make_room(now);
            do_tasks(now);
        }
        board_sleep();
    }
}
