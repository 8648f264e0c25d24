/* A battery sensor. At each wake it publishes a reading and carries out its commands. Then it sleeps with
 * its RAM off, so every wake starts at main. docs/sensors.md explains it. */
#include <stdio.h>

#include "board.h"
#include "link.h"
#include "tines_identity.h"

#ifndef PERIOD_MS
#define PERIOD_MS 60000
#endif
#define RECORDS 128

static tines_node node;

static bool succeeded(tines_status status) {
    if (status != TINES_OK) puts(tines_status_text(status));
    return status == TINES_OK;
}

static bool open_store(tines_flash *flash, tines_store *store) {
    static tines_record index[RECORDS];
    tines_flash_status status = tines_flash_open(flash, &board_flash, index, RECORDS, board_random(), store);
    if (status == TINES_FLASH_DAMAGED) {
        puts("the store is damaged: keeping what is intact");
        status = tines_flash_salvage(flash, &board_flash, index, RECORDS, board_random(), store);
    }
    if (status != TINES_FLASH_OK) puts(tines_flash_status_text(status));
    return status == TINES_FLASH_OK;
}

static bool start_node(void) {
    static const tines_id me = {TINES_NODE_ID};
    static tines_flash flash;
    tines_store store;
    tines_config config;
    if (!open_store(&flash, &store)) return false;
    tines_config_init(&config, &me, tines_flash_first_seq(&flash));
    config.take_facts = false;
    /* Half is for the readings that wait while no robot is there. One record is left for the inbox reserve.
     */
    config.quota = (tines_quota){.facts = RECORDS / 2, .mail = RECORDS / 8, .mail_records = RECORDS / 2 - 1};
    return succeeded(link_start(&node, &config, &store));
}

/* The trim drops all earlier facts, but only once a robot has them or their room is needed. */
static bool publish(tines_bytes topic, tines_bytes value) {
    tines_trim_policy policy = TINES_KEEP_ALL;
    policy.max_facts = 0;
    return succeeded(tines_trim(&node, &policy, board_now_ms(), NULL)) &&
           succeeded(tines_observe(&node, topic, value, NULL, board_now_ms(), NULL));
}

/* A command stays in the inbox until it is done, so one that a power cut interrupts is done again. */
static void do_commands(void) {
    static tines_observation command;
    for (uint64_t cursor = 0; tines_inbox(&node, &cursor, board_now_ms(), &command) == TINES_OK;)
        if (publish(TINES_TEXT(TINES_NODE_NAME "/did"),
                    tines_bytes_of(command.payload, command.payload_size)))
            succeeded(tines_done(&node, &command.id, board_now_ms()));
}

/* Returns the least time for which to sleep. */
static uint32_t work(void) {
    char reading[BOARD_READING_SIZE];
    tines_time_passed(&node, board_slept_ms(), board_now_ms());
    board_read_sensor(reading);
    publish(TINES_TEXT(TINES_NODE_NAME "/reading"), tines_bytes_of(reading, sizeof reading));
    do_commands();

    while (!tines_can_sleep(&node, board_now_ms(), NULL)) {
        if (tines_poll(&node, board_now_ms()) > 0) do_commands();
        board_sleep();
    }
    return link_stop(&node);
}

int main(void) {
    board_init();
    uint32_t rest_ms = start_node() ? work() : 0;
    uint64_t awake_ms = board_now_ms();
    printf(TINES_NODE_NAME " sleeps after %u ms\n", (unsigned)awake_ms);
    board_power_down(awake_ms + rest_ms < PERIOD_MS ? (uint32_t)(PERIOD_MS - awake_ms) : rest_ms);
    return 0;
}
