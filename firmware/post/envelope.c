#include "envelope.h"

#include "../core/core.h"

#define VERSION 1
#define KIND_VALUE 0
#define BLOCK 16u
#define LAST_PAGE ((UINT64_C(1) << 55) - 1)

bool tn_is_envelope(const tn_view *mail) {
    return mail->to && mail->topic.size == sizeof TN_ENVELOPE_TOPIC - 1 &&
           TN_STARTS_WITH(&mail->topic, TN_ENVELOPE_TOPIC);
}

bool tn_read_envelope(const tn_view *mail, tn_envelope *envelope) {
    if (!tn_is_envelope(mail)) return false;
    tn_reader reader = tn_reader_of(mail->payload);
    if (tn_take_u8(&reader, VERSION) != VERSION) return false;
    envelope->part = tn_take_byte(&reader);
    tn_rest(&reader, &envelope->label);
    envelope->flags = tn_take_byte(&reader);
    envelope->stream = tn_take(&reader, TN_STREAM_SIZE);
    envelope->number = tn_take_u64(&reader);
    envelope->key = tn_take_u32(&reader);
    tn_rest(&reader, &envelope->rest);
    envelope->label.size -= envelope->rest.size;
    return !reader.bad;
}

uint8_t *tn_put_envelope(uint8_t *out, const tn_envelope *envelope) {
    *out++ = VERSION;
    *out++ = envelope->part;
    *out++ = envelope->flags;
    out = tn_put(out, envelope->stream, TN_STREAM_SIZE);
    return tn_put_number(tn_put_varint(out, envelope->number), envelope->key);
}

bool tn_read_letter(tines_bytes text, tn_letter *letter) {
    tn_reader reader = tn_reader_of(text);
    memset(letter, 0, sizeof *letter);
    tn_take_u8(&reader, KIND_VALUE);
    letter->flags = tn_take_byte(&reader);
    if (tn_take_u8(&reader, 1)) {
        letter->follows_stream = tn_take(&reader, TN_STREAM_SIZE);
        letter->follows_number = tn_take_u64(&reader);
        letter->follows_life_ms = tn_take_u64(&reader);
    }
    tn_take_bytes(&reader, &letter->topic, 0, TINES_MAX_TOPIC);
    tn_take_bytes(&reader, &letter->value, 0, TINES_MAX_PAYLOAD);
    while (!reader.bad && reader.taken % BLOCK != 0) tn_take_u8(&reader, 0);
    return tn_took_all(&reader);
}

uint8_t *tn_put_letter(uint8_t *out, const tn_letter *letter) {
    const uint8_t *start = out;
    *out++ = KIND_VALUE;
    *out++ = letter->flags;
    *out++ = letter->follows_stream != NULL;
    if (letter->follows_stream) {
        out = tn_put(out, letter->follows_stream, TN_STREAM_SIZE);
        out = tn_put_varint(tn_put_varint(out, letter->follows_number), letter->follows_life_ms);
    }
    out = tn_put_bytes(out, &letter->topic);
    out = tn_put_bytes(out, &letter->value);
    while ((size_t)(out - start) % BLOCK != 0) *out++ = 0;
    return out;
}

bool tn_read_slip(const tn_envelope *envelope, tn_slip *slip) {
    const uint32_t of_a_cancel = 1u << TN_NO_MARK | 1u << TN_CANCELLED | 1u << TN_UNREAD;
    uint32_t allowed = envelope->part == TN_CANCEL ? of_a_cancel : (2u << TN_WITHDRAWN) - 1, total = 0;
    if (envelope->part != TN_RECEIPT && envelope->part != TN_CANCEL) return false;
    tn_reader reader = tn_reader_of(envelope->rest);
    slip->board = tn_take_u8(&reader, 1) ? tn_take_id(&reader) : NULL;
    slip->stream = tn_take(&reader, TN_STREAM_SIZE);
    slip->page = tn_take_varint(&reader, LAST_PAGE);
    slip->first = (uint32_t)slip->page * TN_PAGE;
    slip->end = 0;
    memset(slip->marks, TN_NO_MARK, TN_PAGE);
    do {
        uint32_t run = (uint32_t)tn_take_varint(&reader, UINT16_MAX), length = run / 8, mark = run % 8;
        if (reader.bad || length == 0 || total + length > TN_PAGE || !(allowed >> mark & 1)) return false;
        memset(slip->marks + total, (int)mark, length);
        total += length;
        if (mark != TN_NO_MARK) slip->end = slip->first + total;
    } while (tn_left(&reader) > 0);
    return true;
}

bool tn_mark_rises(uint32_t from, uint32_t to) {
    return from <= TN_DELIVERED ? to > from : to == TN_DONE && (from == TN_UNREAD || from == TN_WITHDRAWN);
}
