/* Frames that arrive whole, once and in order, over packets that may be lost. They wait in one buffer as
 * items, and a chunk is cut off its front when the node gets to speak, so small frames share a packet. One
 * chunk is in flight at a time, and only the next one is taken. */
#include "radio.h"

#define ELIDED (TN_HEADER_SIZE - 1) /* a frame's version and sender */
#define HELD_UNIT_MS 64
#define FIRST_OTHER_ITEM 0x80

bool tr_queue(tines_radio_stream *stream, const uint8_t *frame, size_t size, uint32_t now) {
    size_t length = size - ELIDED;
    if (stream->frames == TINES_RADIO_QUEUED || stream->out_size + 2 + length > sizeof stream->out)
        return false;
    uint8_t *out = tn_put_varint(stream->out + stream->out_size, length);
    *out++ = frame[1];
    stream->out_size = (uint16_t)(tn_put(out, frame + TN_HEADER_SIZE, length - 1) - stream->out);
    stream->ends[stream->frames] = stream->out_size;
    stream->queued_at[stream->frames++] = now;
    return true;
}

static size_t frames_ended(const tines_radio_stream *stream) {
    size_t count = 0;
    while (count < stream->frames && stream->ends[count] <= stream->chunk_size) count++;
    return count;
}

uint8_t *tr_put_chunk(tines_radio_stream *stream, uint8_t *out, size_t room, uint32_t now) {
    if (stream->out_size == 0) return out;
    if (stream->chunk_size == 0) stream->chunk_size = (uint16_t)TN_MIN(stream->out_size, room);
    size_t ended = frames_ended(stream);
    *out++ = stream->index;
    out = tn_put_number(out, ended > 0 ? (now - stream->queued_at[ended - 1]) / HELD_UNIT_MS : 0);
    return tn_put(out, stream->out, stream->chunk_size);
}

void tr_hear_ack(tines_radio_stream *stream, uint8_t next) {
    if (stream->chunk_size == 0 || next != (uint8_t)(stream->index + 1)) return;
    size_t ended = frames_ended(stream);
    stream->frames = (uint8_t)(stream->frames - ended);
    for (size_t i = 0; i < stream->frames; i++) {
        stream->ends[i] = (uint16_t)(stream->ends[i + ended] - stream->chunk_size);
        stream->queued_at[i] = stream->queued_at[i + ended];
    }
    stream->out_size = (uint16_t)(stream->out_size - stream->chunk_size);
    memmove(stream->out, stream->out + stream->chunk_size, stream->out_size);
    stream->chunk_size = 0;
    stream->index = next;
}

/* No right length has three bytes. */
static tr_item take_length_byte(tines_radio_stream *stream, uint8_t byte) {
    if (stream->length_bytes == 0) {
        stream->length = byte & 0x7F;
        stream->length_bytes = byte & 0x80 ? 1 : 2;
    } else {
        stream->length = (uint16_t)(stream->length | byte << 7);
        stream->length_bytes = 2;
    }
    stream->item_size = 0;
    return byte == 0 || stream->length > TINES_RADIO_MTU - ELIDED ? TR_BAD_LENGTH : TR_PARTIAL;
}

tr_item tr_take_item_byte(tines_radio_stream *stream, uint8_t byte) {
    if (stream->length_bytes < 2) return take_length_byte(stream, byte);
    stream->frame[ELIDED + stream->item_size++] = byte;
    if (stream->item_size < stream->length) return TR_PARTIAL;
    stream->length_bytes = 0;
    return stream->frame[ELIDED] < FIRST_OTHER_ITEM ? TR_FRAME : TR_PARTIAL;
}

tines_bytes tr_frame(tines_radio_stream *stream, const tines_id *from) {
    uint8_t tag = stream->frame[ELIDED];
    stream->frame[0] = TINES_WIRE_VERSION;
    stream->frame[1] = tag;
    tn_put(stream->frame + 2, from, sizeof *from);
    return tines_bytes_of(stream->frame, ELIDED + (size_t)stream->length);
}
