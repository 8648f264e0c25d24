/* For CBMC: one step of an induction. From any sound table, any fragment that the decoder accepts is
 * handled within bounds and leaves the table sound. An empty table is sound, so any sequence is safe.
 *
 * `reassemble` has a table of one. A larger one differs only in which slot is used: see `choose_slot`. */
#include "reassembly.c"

int nondet_int(void);
size_t nondet_size(void);
uint64_t nondet_time(void);

static tines_partial table[PARTIALS];

/* No decision rests on the bytes of a piece, so these only check that a copy stays inside `data`. */
static void check_inside_data(const void *start, size_t size) {
    size_t offset = __CPROVER_POINTER_OFFSET(start);
    bool inside = false;
    for (size_t i = 0; i < PARTIALS; i++) {
        size_t data = __CPROVER_POINTER_OFFSET(table[i].data);
        inside |=
            offset >= data && size <= sizeof table[i].data && offset - data <= sizeof table[i].data - size;
    }
    __CPROVER_assert(__CPROVER_same_object(start, table) && inside, "a copy stays inside the partial's data");
}

void *memmove(void *to, const void *from, size_t size) {
    check_inside_data(to, size);
    check_inside_data(from, size);
    return to;
}

void *memcpy(void *to, const void *from, size_t size) {
    check_inside_data(to, size);
    __CPROVER_assert(__CPROVER_r_ok(from, size), "a copy stays inside the fragment");
    return to;
}

void *memset(void *to, int value, size_t size) {
    for (size_t i = 0; i < PARTIALS; i++) {
        if (to != table[i].ends || value != 0 || size != sizeof table[i].ends) continue;
        for (size_t piece = 0; piece < TINES_MAX_FRAGMENTS; piece++) table[i].ends[piece] = 0;
        return to;
    }
    __CPROVER_assert(0, "only the ends of a partial are cleared");
}

/* Any two ids may or may not be equal. */
int memcmp(const void *a, const void *b, size_t size) {
    __CPROVER_assert(__CPROVER_r_ok(a, size) && __CPROVER_r_ok(b, size), "a comparison stays inside the ids");
    return nondet_int();
}

static bool in_order(const tines_partial *partial, uint8_t first, uint8_t second) {
    return first > second || second >= partial->count || partial->ends[first] <= partial->ends[second];
}

/* A partial is sound when this holds at every piece: its ends never go down, and the last is inside `data`.
 */
static bool sound_at(const tines_partial *partial, uint8_t piece) {
    return partial->count <= TINES_MAX_FRAGMENTS && in_order(partial, piece, piece + 1) &&
           (partial->count == 0 || partial->ends[partial->count - 1] <= sizeof partial->data);
}

void reassemble(void) {
    tines_id id;
    tn_frame fragment;
    size_t size = nondet_size();
    __CPROVER_assume(size > 0 && size <= TINES_MAX_FRAME);
    __CPROVER_assume(fragment.index < fragment.count && fragment.count <= TINES_MAX_FRAGMENTS);
    fragment.id = &id;
    fragment.data = tines_bytes_of(__CPROVER_allocate(size, false), size);

    /* The result is checked at an arbitrary piece, and so at all. That no end is above the last follows from
     * soundness, and is assumed here only to spare the solver the chain of comparisons. */
    uint8_t piece = nondet_int(), last = fragment.count - 1;
    for (size_t i = 0; i < PARTIALS; i++) {
        tines_partial any;
        __CPROVER_assume(sound_at(&any, piece) && in_order(&any, piece + 1, last) &&
                         in_order(&any, fragment.index - 1, last));
        table[i] = any;
    }

    tines_limits limits;
    limits.reassemblies = PARTIALS;
    tn_joined joined;
    if (tn_reassemble(table, &limits, &fragment, nondet_time(), &joined) == TN_JOINED) {
        check_inside_data(joined.bytes.data, joined.bytes.size);
    }
    for (size_t i = 0; i < PARTIALS; i++)
        __CPROVER_assert(sound_at(&table[i], piece), "the table stays sound");
}

static bool is_slot_or_null(const tines_partial *partial, const tines_limits *limits) {
    bool is_slot = false;
    for (size_t i = 0; i < PARTIALS; i++) is_slot |= i < limits->reassemblies && partial == &table[i];
    return is_slot || !partial;
}

void choose_slot(void) {
    tines_id id;
    tines_limits limits;
    __CPROVER_assume(limits.reassemblies >= 1 && limits.reassemblies <= PARTIALS);
    for (size_t i = 0; i < PARTIALS; i++) {
        table[i].count = nondet_int();
        table[i].last = nondet_time();
    }
    __CPROVER_assert(is_slot_or_null(tn_find_partial(table, &limits, &id), &limits),
                     "what is found is in the table");
    __CPROVER_assert(is_slot_or_null(reusable_partial(table, &limits, nondet_time()), &limits),
                     "a spare slot is in the table");
}
