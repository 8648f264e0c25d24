/* The commands of the codec vectors. A frame is spelt out and encoded again, field by field. */
#include <string.h>

#include "text.h"
#include "wire.h"

static uint8_t encoded[2 * TINES_MAX_FRAME], *out;

static void field_number(uint64_t value) {
    say_number(value);
    out = tn_put_varint(out, value);
}

static void field_u8(uint8_t value) {
    say_number(value);
    *out++ = value;
}

static void field_raw(const void *bytes, size_t size) {
    say_octets(bytes, size);
    out = tn_put(out, bytes, size);
}

static void field_bytes(tines_bytes bytes) {
    say_octets(bytes.data, bytes.size);
    out = tn_put_list(out, bytes.data, bytes.size, 1);
}

static void field_list(tines_bytes items, size_t count) {
    size_t item_size = items.size / count;
    for (size_t i = 0; i < count; i++) say_octets(items.data + i * item_size, item_size);
    out = tn_put_list(out, items.data, count, item_size);
}

static void fields_after_observer(const tn_view *view) {
    field_number(view->seq);
    field_number(view->age_ms);
    say_option(view->has_observed_at, view->observed_at);
    say_octets(view->topic.data, view->topic.size);
    say_octets(view->payload.data, view->payload.size);
    say_id(view->to);
    say_option(view->to, view->lifetime_ms);
    say_option(view->sig_version, view->sig_version);
    say_option(view->sig_version, view->sig_algo);
    say_octets(view->sig.data, view->sig.size);
    out = tn_put_body(out, view);
}

#if TINES_SYNC
static void field_limit(const tn_frame *digest, size_t index, uint64_t value) {
    say_option(tn_bit(&digest->keeps_given, index), value);
    out = tn_put_option(out, tn_bit(&digest->keeps_given, index), value);
}

static void spans_or_facts(const tn_frame *frame) {
    tn_reader reader = tn_reader_of(frame->data);
    out = tn_put_varint(out, frame->count);
    for (size_t i = 0; i < frame->count; i++) {
        if (frame->tag == TN_PROBE) {
            tn_span span;
            tn_take_span(&reader, &span);
            say("span");
            field_u8(span.depth);
            field_number(span.prefix);
            field_raw(span.prints, TN_PARTS * TN_PRINT_SIZE);
        } else {
            tn_view view;
            tn_take_packed_fact(&reader, frame->observers, &view);
            say("fact");
            field_u8((uint8_t)(view.observer - (const tines_id *)frame->observers.data));
            fields_after_observer(&view);
        }
    }
}

static void sync_fields(const tn_frame *frame) {
    field_number(frame->number);
    switch (frame->tag) {
    case TN_DIGEST:
        field_number(frame->fact_count);
        field_raw(frame->id, TINES_ID_SIZE);
        field_limit(frame, 0, frame->keeps.room);
        field_limit(frame, 1, frame->keeps.max_age_ms);
        field_limit(frame, 2, frame->keeps.keep_per_topic);
        break;
    case TN_PROBE: spans_or_facts(frame); break;
    case TN_OFFER: field_list(frame->data, frame->count); break;
    case TN_PACK:
        field_list(frame->observers, frame->observers.size / TINES_ID_SIZE);
        spans_or_facts(frame);
        break;
    default: field_bytes(frame->data); break;
    }
}

static void do_print(void) {
    uint32_t token = (uint32_t)number();
    uint64_t count = number();
    tines_id ids_xor = id_word();
    uint8_t print[TN_PRINT_SIZE];
    tn_print(token, count, &ids_xor, print);
    say("print");
    say_octets(print, sizeof print);
}
#endif

static void do_decode(void) {
    static const char *const names[] = {"summary", "obs",   "frag", "ack",    "digest",
                                        "probe",   "offer", "pack", "answer", "holding"};
    tines_bytes bytes = octets();
    tn_frame frame;
    int fault = tn_decode(bytes, true, &frame);
    if (fault) {
        say(fault == TINES_MALFORMED ? "malformed" : "version");
        if (fault == TINES_VERSION_MISMATCH) say_number(bytes.data[0]);
        return;
    }

    say(names[frame.tag]);
    say_id(frame.from);
    out = tn_put_header(encoded, frame.tag, frame.from);
    switch (frame.tag) {
    case TN_SUMMARY:
        field_number(frame.number);
        field_bytes(frame.data);
        break;
    case TN_OBS:
        field_raw(frame.obs.observer, TINES_ID_SIZE);
        fields_after_observer(&frame.obs);
        break;
    case TN_FRAG:
        field_raw(frame.id, TINES_ID_SIZE);
        field_u8(frame.index);
        field_u8(frame.count);
        field_bytes(frame.data);
        break;
    case TN_ACK:
    case TN_HOLDING: field_list(frame.data, frame.count); break;
    default:
#if TINES_SYNC
        sync_fields(&frame);
#endif
        break;
    }
    if ((size_t)(out - encoded) != bytes.size || memcmp(encoded, bytes.data, bytes.size) != 0)
        say("encodes differently");
}

static void do_identify(void) {
    tn_view view;
    tines_id id;
    if (!tn_decode_observation(octets(), &view)) give_up("an observation does not decode");
    tn_identify(&view, &id);
    say("id");
    say_id(&id);
}

static void do_positions(void) {
    uint32_t salt = (uint32_t)number();
    size_t size = (size_t)number(), positions[3];
    tines_id id = id_word();
    tn_filter_positions(salt, &id, size, positions);
    say("positions");
    for (int i = 0; i < 3; i++) say_number(positions[i]);
}

bool run_codec_command(const char *name) {
    if (strcmp(name, "decode") == 0)
        do_decode();
    else if (strcmp(name, "identify") == 0)
        do_identify();
    else if (strcmp(name, "positions") == 0)
        do_positions();
#if TINES_SYNC
    else if (strcmp(name, "print") == 0)
        do_print();
#endif
    else
        return false;
    return true;
}
