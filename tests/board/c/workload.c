#include "workload.h"

#include <string.h>

tines_flash_status mount(mounted *target, nor *flash) {
    return tines_flash_open(&target->flash, &flash->device, target->index, INDEX_SIZE, 1000, &target->store);
}

static uint64_t hash(uint64_t sum, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++) sum = (sum ^ ((const uint8_t *)data)[i]) * 0x100000001B3;
    return sum;
}

static uint64_t hash_record(const tines_record *record, const uint8_t *body) {
    uint64_t sum = hash(record->state, record, offsetof(tines_record, place));
    return hash(sum, body, record->body_size);
}

static void read_body(const tines_store *store, const tines_record *record, uint8_t *body) {
    CHECK(store->read(store->context, record, 0, body, record->body_size) == TINES_OK, "a body can be read");
}

uint64_t digest_of(const tines_store *store) {
    uint64_t digest = 0;
    tines_record record;
    uint8_t body[TINES_MAX_BODY];
    for (uint32_t cursor = 0; store->next(store->context, &cursor, &record) == TINES_OK;) {
        read_body(store, &record, body);
        digest += hash_record(&record, body);
    }
    return digest;
}

static void expect_change(model *expected, uint64_t difference) {
    CHECK(expected->changes + 1 < MAX_UNFLUSHED, "a flush succeeds now and then");
    expected->digests[expected->changes + 1] = expected->digests[expected->changes] + difference;
    expected->changes++;
}

static void insert(const tines_store *store, model *expected) {
    static const uint8_t states[] = {TINES_FACT, TINES_CARRIED, TINES_INBOX};
    tines_record record;
    uint8_t body[TINES_MAX_BODY];
    for (size_t i = 0; i < sizeof record; i++) ((uint8_t *)&record)[i] = (uint8_t)random_below(256);
    record.stored_at = expected->now;
    record.headroom = 0;
    record.state = states[random_below(3)];
    record.body_size = (uint16_t)(1 + random_below(random_below(8) ? 60 : TINES_MAX_BODY));
    /* Bodies that look erased, or like a row of entries, are the hard ones. */
    uint32_t style = random_below(3);
    for (size_t i = 0; i < record.body_size; i++)
        body[i] = (uint8_t)(style ? random_below(style == 1 ? 5 : 256) : 0xFF);
    if (store->insert(store->context, &record, body) == TINES_OK)
        expect_change(expected, hash_record(&record, body));
}

static void change(const tines_store *store, model *expected) {
    tines_record record, chosen;
    uint8_t body[TINES_MAX_BODY];
    uint32_t count = 0;
    for (uint32_t cursor = 0; store->next(store->context, &cursor, &record) == TINES_OK;)
        if (random_below(++count) == 0) chosen = record;
    if (count == 0) return;

    read_body(store, &chosen, body);
    uint64_t before = hash_record(&chosen, body);
    if (chosen.state == TINES_FACT || chosen.state == TINES_CLOSED || random_below(3) == 0) {
        CHECK(store->remove(store->context, &chosen) == TINES_OK, "removal works when full");
        expect_change(expected, 0 - before);
        return;
    }
    tines_state state = chosen.state == TINES_CARRIED ? TINES_RELEASED : TINES_CLOSED;
    CHECK(store->set_state(store->context, &chosen, state) == TINES_OK, "a change of state works when full");
    chosen.state = (uint8_t)state;
    if (state == TINES_CLOSED) chosen.body_size = 0;
    expect_change(expected, hash_record(&chosen, body) - before);
}

bool workload_flush(const tines_store *store, model *expected) {
    if (store->flush(store->context, expected->now) != TINES_OK) return false;
    expected->digests[0] = expected->digests[expected->changes];
    expected->changes = 0;
    expected->flushed_at = expected->now;
    return true;
}

void workload_step(const tines_store *store, model *expected) {
    expected->now += random_below(100);
    uint32_t choice = random_below(10);
    if (choice < 3)
        insert(store, expected);
    else if (choice < 7)
        change(store, expected);
    else
        workload_flush(store, expected);
}

void workload_resume(const mounted *target, model *expected) {
    uint64_t digest = digest_of(&target->store), first_seq = tines_flash_first_seq(&target->flash);
    uint32_t changes = 0;
    while (changes <= expected->changes && expected->digests[changes] != digest) changes++;
    CHECK(changes <= expected->changes, "the store is as at its last flush, or after some later change");
    CHECK(first_seq > expected->first_seq, "no seq repeats");
    CHECK(target->store.clock_ms >= expected->flushed_at && target->store.clock_ms <= expected->now,
          "the clock resumes from the last flush");
    expected->digests[0] = digest;
    expected->changes = 0;
    expected->flushed_at = target->store.clock_ms;
    expected->first_seq = first_seq;
}
