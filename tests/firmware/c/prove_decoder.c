/* For CBMC: decoding any bytes stays inside them, and what it returns lies inside them and within the
 * limits on which the rest of the core relies.
 *
 * The proof is in layers. A function whose contract one layer checks is replaced, in the layers above,
 * by one that does anything the contract allows. */
#include "wire.h"

#define MAX_SIZE 1600 /* past TINES_MAX_FRAME, so that the refusal is covered too */

size_t nondet_size(void);
uint64_t nondet_number(void);

#define READABLE(pointer, size)                                                                              \
    __CPROVER_assert((size) == 0 || __CPROVER_r_ok(pointer, size), #pointer " is inside")

static tines_bytes any_bytes(void) {
    size_t size = nondet_size();
    __CPROVER_assume(size <= MAX_SIZE);
    return tines_bytes_of(__CPROVER_allocate(size, false), size);
}

static tn_reader any_reader(void) {
    tn_reader reader = {any_bytes(), nondet_size(), nondet_size() > 0};
    __CPROVER_assume(reader.taken <= reader.bytes.size);
    return reader;
}

/* The contract of every tn_take function. */
static bool moved_on(tn_reader before, tn_reader after) {
    return after.bytes.data == before.bytes.data && after.bytes.size == before.bytes.size &&
           before.taken <= after.taken && after.taken <= after.bytes.size && after.bad >= before.bad;
}

static void move_on_anyhow(tn_reader *reader) {
    tn_reader before = *reader;
    __CPROVER_assert(before.taken <= before.bytes.size, "the reader is inside its bytes");
    reader->taken = nondet_size();
    reader->bad = nondet_size() > 0;
    __CPROVER_assume(moved_on(before, *reader));
}

static void check_view(const tn_view *view) {
    READABLE(view->observer, TINES_ID_SIZE);
    READABLE(view->to, view->to ? TINES_ID_SIZE : 0);
    READABLE(view->topic.data, view->topic.size);
    READABLE(view->payload.data, view->payload.size);
    READABLE(view->sig.data, view->sig.size);
    READABLE(view->body.data, view->body.size);
    __CPROVER_assert(view->topic.size <= TINES_MAX_TOPIC && view->payload.size <= TINES_MAX_PAYLOAD &&
                         view->sig.size <= TINES_MAX_SIG,
                     "the fields fit a tines_observation");
}

/* ---- Layer 1: varints ---- */

void varint(void) {
    tn_reader before = any_reader(), reader = before;
    uint64_t max = nondet_number(), value = tn_take_varint(&reader, max);
    __CPROVER_assert(moved_on(before, reader) && value <= max, "a varint keeps its contract");
}

#if LAYER > 1
uint64_t tn_take_varint(tn_reader *reader, uint64_t max) {
    uint64_t value = nondet_number();
    __CPROVER_assume(value <= max);
    move_on_anyhow(reader);
    return value;
}
#endif

/* ---- Layer 2: joined fragments, and the items of a Probe and a Pack ---- */

void joined(void) {
    tn_view view;
    if (tn_decode_observation(any_bytes(), &view)) check_view(&view);
}

void span(void) {
    tn_reader before = any_reader(), reader = before;
    tn_span span;
    tn_take_span(&reader, &span);
    __CPROVER_assert(moved_on(before, reader) && span.depth <= 20, "a span keeps its contract");
    if (!reader.bad) READABLE(span.prints, TN_PARTS * TN_PRINT_SIZE);
}

void packed_fact(void) {
    tn_reader before = any_reader(), reader = before;
    tines_bytes observers = any_bytes();
    __CPROVER_assume(observers.size % TINES_ID_SIZE == 0);
    tn_view view;
    tn_take_packed_fact(&reader, observers, &view);
    __CPROVER_assert(moved_on(before, reader), "a packed fact keeps its contract");
    if (!reader.bad) check_view(&view);
}

#if LAYER > 2
void tn_take_span(tn_reader *reader, tn_span *span) { move_on_anyhow(reader); }

void tn_take_packed_fact(tn_reader *reader, tines_bytes observers, tn_view *view) {
    static tines_bytes checked; /* so that the solver does not check the same ones 64 times */
    static bool called;
    if (!called) {
        READABLE(observers.data, observers.size);
        __CPROVER_assert(observers.size % TINES_ID_SIZE == 0, "the observers are whole ids");
        checked = observers;
        called = true;
    }
    __CPROVER_assert(observers.data == checked.data && observers.size == checked.size, "the observers stay");
    move_on_anyhow(reader);
}
#endif

/* ---- Layer 3: frames ---- */

void frame(void) {
    tn_frame frame;
    if (tn_decode(any_bytes(), nondet_size() > 0, &frame) != 0) return;
    READABLE(frame.from, TINES_ID_SIZE);
    if (frame.tag == TN_FRAG || frame.tag == TN_DIGEST) READABLE(frame.id, TINES_ID_SIZE);
    if (frame.tag == TN_OBS)
        check_view(&frame.obs);
    else if (frame.tag != TN_DIGEST)
        READABLE(frame.data.data, frame.data.size);

    if (frame.tag == TN_SUMMARY) __CPROVER_assert(frame.data.size > 0, "a filter has bits");
    if (frame.tag == TN_ACK || frame.tag == TN_HOLDING)
        READABLE(frame.data.data, frame.count * TINES_ID_SIZE);
    if (frame.tag == TN_OFFER) READABLE(frame.data.data, frame.count * TN_SHORT_ID_SIZE);
    if (frame.tag == TN_PROBE)
        __CPROVER_assert(frame.count <= sizeof(((tines_answer *)0)->bits), "its answer fits");
    if (frame.tag == TN_FRAG)
        __CPROVER_assert(frame.index < frame.count && frame.count <= TINES_MAX_FRAGMENTS &&
                             frame.data.size > 0,
                         "a fragment is what the reassembler assumes");
}
