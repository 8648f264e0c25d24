#include "faulty_store.h"

static bool fails(faulty_store *faulty) { return faulty->calls++ - faulty->first_fault < faulty->faults; }

#define FORWARD(call, ...)                                                                                   \
    faulty_store *faulty = context;                                                                          \
    return fails(faulty) ? TINES_STORE_FAILED : faulty->inner.call(faulty->inner.context, __VA_ARGS__)

static tines_status next(void *context, uint32_t *cursor, tines_record *record) {
    FORWARD(next, cursor, record);
}

static tines_status read_body(void *context, const tines_record *record, size_t offset, uint8_t *out,
                              size_t size) {
    FORWARD(read, record, offset, out, size);
}

static tines_status insert(void *context, const tines_record *record, const uint8_t *body) {
    FORWARD(insert, record, body);
}

static tines_status set_state(void *context, const tines_record *record, tines_state state) {
    FORWARD(set_state, record, state);
}

static tines_status remove_record(void *context, const tines_record *record) { FORWARD(remove, record); }

static tines_status flush(void *context, uint64_t now) { FORWARD(flush, now); }

static tines_status get_note(void *context, uint8_t key, uint8_t *out, size_t *size) {
    FORWARD(get_note, key, out, size);
}

static tines_status set_note(void *context, uint8_t key, const uint8_t *value, size_t size) {
    FORWARD(set_note, key, value, size);
}

static tines_status next_note(void *context, uint32_t from, uint8_t *key) { FORWARD(next_note, from, key); }

static tines_status replace(void *context, const tines_record *record, const uint8_t *body) {
    FORWARD(replace, record, body);
}

tines_store faulty_store_over(faulty_store *faulty, const tines_store *inner) {
    *faulty = (faulty_store){*inner, 0, 0, 0};
    return (tines_store){faulty,    inner->durable, inner->clock_ms, next,     NULL,     read_body, insert,
                         set_state, remove_record,  flush,           get_note, set_note, next_note, replace};
}
