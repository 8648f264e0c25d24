/* A board with no program of its own: hosted.py makes each call. It builds on 1.0's sources too. */
#include "board.h"
#include "tines_identity.h"

#define RECORDS 64

tines_node node;
tines_config config;
tines_observation got;
static tines_store store;

/* With no flash, it counts its boots elsewhere. */
bool open_store(bool in_flash, uint64_t boot_count, const tines_quota *quota) {
    static tines_record index[RECORDS];
    static tines_flash flash;
    static uint8_t memory[4096];
    static tines_ram_store ram;
    if (!in_flash)
        tines_ram_store_init(&ram, memory, sizeof memory, &store);
    else if (tines_flash_open(&flash, &board_flash, index, RECORDS, board_random(), &store) != TINES_FLASH_OK)
        return false;
    tines_config_init(&config, &(tines_id){TINES_NODE_ID},
                      in_flash ? tines_flash_first_seq(&flash) : boot_count << 32);
    config.quota = *quota;
    return true;
}

#ifndef RELEASED
void choose_carry(bool carry) { config.carry = carry; }
void choose_take_facts(bool take_facts) { config.take_facts = take_facts; }
void choose_spare_unsent(bool spare_unsent) { config.spare_unsent = spare_unsent; }
#endif
void choose_stub_grace_ms(uint64_t ms) { config.limits.stub_grace_ms = ms; }

bool start(void) {
    static tines_serial serial;
    tines_transport transport;
    tines_serial_init(&serial, &board_uart, board_random(), &transport);
    return tines_node_init(&node, &config, &store, &transport) == TINES_OK;
}

uint32_t count_records(uint8_t state) {
    uint32_t count = 0;
    tines_record record;
    for (uint32_t cursor = 0; store.next(store.context, &cursor, &record) == TINES_OK;)
        count += record.state == state;
    return count;
}

/* The kind of the next event, or 0. */
int next_event(void) {
    tines_event event;
    return tines_next_event(&node, &event) ? event.kind : 0;
}

const tines_id *got_id(void) { return &got.id; }
tines_bytes got_payload(void) { return tines_bytes_of(got.payload, got.payload_size); }
