/* Decodes a frame of any tag. */
#include "wire.h"

int tn_decode(tines_bytes bytes, bool sync, tn_frame *frame) {
    if (bytes.size > 0 && bytes.data[0] != TINES_WIRE_VERSION) return TINES_VERSION_MISMATCH;
    if (bytes.size == 0 || bytes.size > TINES_MAX_FRAME) return TINES_MALFORMED;

    tn_reader reader = tn_reader_of(bytes);
    tn_take(&reader, 1);
    /* A tag is a varint, but every known one is a single byte. */
    frame->tag = (tn_tag)tn_take_u8(&reader, TINES_SYNC && sync ? TN_HOLDING : TN_ACK);
    frame->from = tn_take_id(&reader);
    switch (frame->tag) {
    case TN_SUMMARY:
        frame->number = tn_take_u32(&reader);
        tn_take_bytes(&reader, &frame->data, 1, TN_MAX_FILTER);
        if (frame->data.size > 0 && frame->data.size & (frame->data.size - 1)) reader.bad = true;
        break;
    case TN_OBS:
        frame->obs.observer = tn_take_id(&reader);
        tn_take_observation(&reader, &frame->obs);
        break;
    case TN_FRAG:
        frame->id = tn_take_id(&reader);
        frame->index = tn_take_byte(&reader);
        frame->count = tn_take_u8(&reader, TINES_MAX_FRAGMENTS);
        tn_take_bytes(&reader, &frame->data, 1, TINES_MAX_FRAME);
        if (frame->index >= frame->count) reader.bad = true;
        break;
    case TN_ACK:
    case TN_HOLDING: frame->count = tn_take_list(&reader, &frame->data, TINES_ID_SIZE, TN_MAX_IDS); break;
    default:
#if TINES_SYNC
        tn_take_sync_fields(&reader, frame);
#endif
        break;
    }
    return tn_took_all(&reader) ? 0 : TINES_MALFORMED;
}
