/* The life of a slot, and the records of its session. */
#include "radio.h"

#define ACK_BYTES 2
#define HELD_SHIFT 6

void tr_end(tines_radio *radio, tines_radio_slot *slot) {
    bool is_lost = slot->is_lost || (slot->phase == TR_LIVE && !slot->is_new);
    if (radio->floor == slot) radio->floor = NULL;
    if (radio->bringing == slot) radio->bringing = NULL;
    tn_wipe(slot, sizeof *slot);
    slot->is_lost = is_lost;
}

tines_radio_slot *tr_stalest_if_full(tines_radio *radio) {
    uint32_t room = radio->config.leaf ? 1 : TN_MIN(TINES_MAX_RADIO_PEERS, radio->node->config.limits.peers);
    tines_radio_slot *stalest = NULL;
    TR_EACH_SLOT(radio, slot) {
        if (slot->phase != TR_LIVE) continue;
        if (!stalest || slot->silent_ms > stalest->silent_ms) stalest = slot;
        if (--room == 0) return stalest;
    }
    return NULL;
}

void tr_go_live(tines_radio *radio, tines_radio_slot *slot) {
    TR_EACH_SLOT(radio, other) {
        bool is_same_peer = other->instance == slot->instance || tn_same(&other->peer.id, &slot->peer.id);
        if (other != slot && (is_same_peer || radio->config.leaf)) tr_end(radio, other);
    }
    tines_radio_slot *stalest = tr_stalest_if_full(radio);
    if (stalest) tr_end(radio, stalest);

    tn_wipe(&slot->as, sizeof slot->as);
    slot->phase = TR_LIVE;
    slot->silent_ms = slot->tries = 0;
    slot->is_new = true;
    radio->hellos = 0;
    if (radio->config.leaf) radio->hello_ms = 0;
}

size_t tr_seal(tines_radio_key *key, uint8_t first, uint8_t *packet, size_t contents) {
    tn_sealing sealing;
    packet[0] = first;
    memcpy(packet + 1, key->label, sizeof key->label);
    packet[3] = (uint8_t)key->number;
    tr_set_key(&sealing, key->key, key->number++);
    sealing.associated = tines_bytes_of(packet, TR_RECORD_HEAD);
    tn_seal(&sealing, packet + TR_RECORD_HEAD, contents);
    return contents + TR_RECORD_BYTES;
}

bool tr_open(tines_radio_key *key, uint8_t *packet, size_t size) {
    tn_sealing sealing;
    uint64_t number = key->number + (uint8_t)(packet[3] - key->number);
    tr_set_key(&sealing, key->key, number);
    sealing.associated = tines_bytes_of(packet, TR_RECORD_HEAD);
    if (!tn_unseal(&sealing, packet + TR_RECORD_HEAD, size - TR_RECORD_BYTES)) return false;
    key->number = number + 1;
    return true;
}

static int hear_bye(tines_radio *radio, tines_radio_slot *slot, size_t contents) {
    if (contents != 0 && contents != ACK_BYTES) return TINES_RADIO_VERSION;
    if (slot->phase != TR_LIVE) tr_go_live(radio, slot);
    tr_end(radio, slot);
    return TR_TAKEN;
}

static int hear_contents(tines_radio *radio, tines_radio_slot *slot, const uint8_t *packet, size_t size) {
    tn_reader reader = tn_reader_at(packet, size - TN_TAG_SIZE);
    tn_take(&reader, TR_RECORD_HEAD + ACK_BYTES);
    bool has_chunk = tn_left(&reader) > 0;
    uint8_t index = has_chunk ? tn_take_byte(&reader) : 0;
    uint64_t held = has_chunk ? tn_take_u64(&reader) : 0;
    if (reader.bad || (has_chunk && tn_left(&reader) == 0)) return TINES_RADIO_VERSION;

    if (slot->phase != TR_LIVE) tr_go_live(radio, slot);
    tines_radio_stream *stream = &slot->as.stream;
    tr_note_reply(&radio->turns);
    tr_hear_ack(stream, packet[TR_RECORD_HEAD]);
    if (stream->chunk_size == 0) slot->tries = 0;
    slot->silent_ms = 0;
    slot->must_ask = false;
    if (has_chunk && index == stream->next) {
        stream->next++;
        radio->bringing = slot;
        radio->chunk_at = (uint16_t)reader.taken;
        radio->chunk_end = (uint16_t)reader.bytes.size;
        radio->held_ms = held > UINT64_MAX >> HELD_SHIFT ? UINT64_MAX : held << HELD_SHIFT;
    }
    slot->has_more = packet[0] & TR_MORE || (has_chunk && (uint8_t)(index - stream->next) <= 8);
    if (packet[0] & TR_OVER || !(packet[0] & TR_MORE)) {
        radio->floor = slot;
        radio->owes_reply = packet[0] & TR_OVER;
    }
    return TR_TAKEN;
}

int tr_hear_record(tines_radio *radio, uint8_t *packet, size_t size) {
    if (size < TR_RECORD_BYTES) return TINES_RADIO_STRANGER;
    int kind = packet[0] & TR_KIND, outcome = TR_TAKEN;
    TR_EACH_SLOT(radio, slot) {
        if (kind == TR_BROADCAST || slot->phase < TR_ACCEPTED ||
            memcmp(slot->receiving.label, packet + 1, sizeof slot->receiving.label) != 0)
            continue;
        if (tr_open(&slot->receiving, packet, size))
            return kind == TR_BYE ? hear_bye(radio, slot, size - TR_RECORD_BYTES)
                                  : hear_contents(radio, slot, packet, size);
        outcome = TINES_RADIO_ALTERED;
    }
    tr_note_other(&radio->turns, packet[1]);
    return outcome;
}

static uint8_t *put_ack(tines_radio *radio, const tines_radio_slot *slot) {
    uint8_t *out = radio->line.sent + TR_RECORD_HEAD;
    *out++ = slot->as.stream.next;
    *out++ = 0;
    return out;
}

static size_t seal_up_to(tines_radio *radio, tines_radio_slot *slot, uint8_t first, const uint8_t *end) {
    uint8_t *packet = radio->line.sent;
    return tr_seal(&slot->sending, first, packet, (size_t)(end - packet) - TR_RECORD_HEAD);
}

size_t tr_put_record(tines_radio *radio, tines_radio_slot *slot, bool asks) {
    uint8_t *end = put_ack(radio, slot);
    if (!asks) return seal_up_to(radio, slot, TR_RECORD, end);
    size_t room = tr_largest_record(&radio->config) - TR_RECORD_BYTES - ACK_BYTES - TR_CHUNK_HEAD;
    slot->tries++;
    slot->must_ask = true;
    end = tr_put_chunk(&slot->as.stream, end, room, (uint32_t)radio->now);
    return seal_up_to(radio, slot, TR_RECORD | TR_OVER, end);
}

size_t tr_put_bye(tines_radio *radio, tines_radio_slot *slot) {
    size_t size = seal_up_to(radio, slot, TR_BYE, put_ack(radio, slot));
    tr_end(radio, slot);
    return size;
}
