/* The way to a session: saying Hello, and answering the Hellos and Opens of others. A handshake keeps its
 * Noise message in its slot, so that a repeat costs no key exchange. */
#include "radio.h"

#if TR_NOISE_BYTES + TN_MAX_INTRODUCTION > TINES_RADIO_MESSAGE
#error "an introduction no longer fits TINES_RADIO_MESSAGE"
#endif

enum { FLAGS_AT = 1, FROM_AT = 2, TO_AT = 6, NONCE_AT = 10, TRY_AT = 14, BODY_AT = 15, MAC_BYTES = 8 };
enum { NAMED = 1, LEAF = 2 };

#define MAC_USE "tines radio"
#define FRESH_HELLOS 4
#define DOUBTFUL_TRIES 4
#define GIVES_WAY_MS 30000 /* after so long a silence, a session makes way for a peer that is no leaf */

typedef struct greeting {
    uint32_t from, to, nonce;
    uint8_t flags, attempt;
    uint8_t *body;
    size_t size;
} greeting;

/* Everything secret that a step of a handshake has on the stack, so that it is wiped in one place. */
typedef struct secrets {
    tr_noise noise;
    uint8_t link_key[TN_KEY_SIZE], ephemeral[TN_KEY_SIZE];
} secrets;

uint32_t tr_draw(tines_radio *radio) {
    uint32_t number;
    tn_random(radio->node, (uint8_t *)&number, sizeof number);
    return number;
}

static void make_mac(const tines_radio *radio, uint8_t mac[TN_DIGEST_SIZE], const uint8_t *packet,
                     size_t size) {
    tn_hmac_of(mac, tn_fleet_key(radio->node), MAC_USE, sizeof MAC_USE - 1);
    tn_hmac_of(mac, mac, packet, size);
}

static size_t put_greeting(tines_radio *radio, uint8_t first, const greeting *fields) {
    uint8_t *packet = radio->line.sent, mac[TN_DIGEST_SIZE];
    packet[0] = first;
    packet[FLAGS_AT] = radio->config.leaf ? NAMED | LEAF : NAMED;
    tn_put_u32(tn_put_u32(tn_put_u32(packet + FROM_AT, radio->instance), fields->to), fields->nonce);
    packet[TRY_AT] = fields->attempt;
    uint8_t *end = tn_put(packet + BODY_AT, fields->body, fields->size);
    make_mac(radio, mac, packet, BODY_AT + fields->size);
    return (size_t)(tn_put(end, mac, MAC_BYTES) - packet);
}

size_t tr_put_hello(tines_radio *radio) {
    greeting hello = {.nonce = tr_draw(radio)};
    memmove(radio->nonces + 1, radio->nonces, (FRESH_HELLOS - 1) * sizeof *radio->nonces);
    radio->nonces[0] = hello.nonce;
    if (radio->nonce_count < FRESH_HELLOS) radio->nonce_count++;
    return put_greeting(radio, TR_HELLO, &hello);
}

size_t tr_put_handshake(tines_radio *radio, tines_radio_slot *slot) {
    tines_radio_handshake *handshake = &slot->as.handshake;
    bool is_open = slot->phase == TR_OPENING;
    greeting fields = {.to = slot->instance,
                       .nonce = handshake->nonce,
                       .attempt = is_open ? slot->tries++ : handshake->attempt,
                       .body = handshake->message,
                       .size = handshake->size};
    slot->silent_ms = 0;
    return put_greeting(radio, (is_open ? TR_OPEN : TR_ACCEPT) | TR_OVER, &fields);
}

static tines_radio_slot *slot_of(tines_radio *radio, enum tr_phase phase, uint32_t instance) {
    TR_EACH_SLOT(radio, slot) {
        if (slot->phase == phase && slot->instance == instance) return slot;
    }
    return NULL;
}

/* A free slot, or else that of the oldest handshake. There is always one. */
static tines_radio_slot *clear_a_slot(tines_radio *radio) {
    tines_radio_slot *chosen = slot_of(radio, TR_FREE, 0);
    if (chosen) return chosen;
    TR_EACH_SLOT(radio, slot) {
        if (slot->phase != TR_LIVE && (!chosen || slot->silent_ms > chosen->silent_ms)) chosen = slot;
    }
    tr_end(radio, chosen);
    return chosen;
}

/* Our message, in reply to `theirs`. */
static bool begin_handshake(tines_radio *radio, tines_radio_slot *slot, secrets *own,
                            const greeting *theirs) {
    tines_radio_handshake *handshake = &slot->as.handshake;
    slot->instance = theirs->from;
    slot->is_leaf = theirs->flags & LEAF;
    handshake->nonce = theirs->nonce;
    handshake->size =
        (uint16_t)(TR_NOISE_BYTES + tn_introduce(radio->node, handshake->message + TR_PAYLOAD_AT));
    tn_put(handshake->hash, own->noise.hash, TN_DIGEST_SIZE);
    tn_random(radio->node, own->ephemeral, TN_KEY_SIZE);
    return tr_noise_write(&own->noise, handshake->message, handshake->size,
                          theirs->size ? theirs->body : NULL);
}

/* A peer that has long been silent may be this very one, restarted. If not, this one will do as well. */
static void leave_silent_peer(tines_radio *radio, const greeting *hello) {
    TR_EACH_SLOT(radio, slot) {
        if (slot->phase == TR_LIVE && slot->tries >= DOUBTFUL_TRIES && slot->instance != hello->from)
            tr_end(radio, slot);
    }
}

static void hear_hello(tines_radio *radio, secrets *own, const greeting *hello) {
    if (radio->config.leaf) {
        if (!(hello->flags & LEAF)) leave_silent_peer(radio, hello);
        return;
    }
    tines_radio_slot *slot = slot_of(radio, TR_OPENING, hello->from);
    if (slot) {
        slot->as.handshake.nonce = hello->nonce;
        return;
    }
    /* A leaf says Hello only when it has lost its end, and its battery pays for every moment. */
    tines_radio_slot *stalest = tr_stalest_if_full(radio);
    bool can_wait = slot_of(radio, TR_LIVE, hello->from) || (stalest && stalest->silent_ms < GIVES_WAY_MS);
    slot = slot_of(radio, TR_FREE, 0);
    if (!slot || (can_wait && !(hello->flags & LEAF))) return;

    tr_noise_start(&own->noise, tn_fleet_key(radio->node), radio->instance, hello->from);
    begin_handshake(radio, slot, own, hello);
    slot->phase = TR_OPENING;
    tn_put(slot->as.handshake.chaining_key, own->noise.chaining_key, TN_KEY_SIZE);
    tn_put(slot->as.handshake.hash, own->noise.hash, TN_DIGEST_SIZE);
    tn_put(slot->as.handshake.ephemeral, own->ephemeral, TN_KEY_SIZE);
}

static int read_and_judge(tines_radio *radio, secrets *own, const greeting *theirs, bool is_accept,
                          tn_admitted *peer) {
    static const uint8_t causes[] = {
        [TN_LET_IN] = TR_TAKEN,
        [TN_GATE_VERSION] = TINES_RADIO_VERSION,
        [TN_GATE_FOREIGN] = TINES_RADIO_FOREIGN,
        [TN_GATE_REMOVED] = TINES_RADIO_REMOVED,
        [TN_GATE_ECHO] = TINES_RADIO_ECHO,
        [TN_GATE_TWIN] = TINES_RADIO_TWIN,
        [TN_GATE_NO_ROOM] = TINES_RADIO_NO_ROOM,
    };
    if (!tr_noise_read(&own->noise, theirs->body, theirs->size, is_accept)) return TINES_RADIO_STALE;
    tines_bytes introduction = {theirs->body + TR_PAYLOAD_AT, theirs->size - TR_NOISE_BYTES};
    return causes[tn_admit_peer(radio->node, theirs->body + TN_KEY_SIZE, introduction, peer)];
}

static bool is_fresh(const tines_radio *radio, uint32_t nonce) {
    for (size_t i = 0; i < radio->nonce_count; i++)
        if (radio->nonces[i] == nonce) return true;
    return false;
}

static tines_radio_slot *accepted_before(tines_radio *radio, const uint8_t *hash) {
    TR_EACH_SLOT(radio, slot) {
        if (slot->phase == TR_ACCEPTED && memcmp(slot->as.handshake.hash, hash, TN_DIGEST_SIZE) == 0)
            return slot;
    }
    return NULL;
}

static int hear_open(tines_radio *radio, secrets *own, const greeting *open) {
    if (!is_fresh(radio, open->nonce)) return TINES_RADIO_STALE;
    tn_admitted peer;
    tr_noise_start(&own->noise, tn_fleet_key(radio->node), open->from, radio->instance);
    int outcome = read_and_judge(radio, own, open, false, &peer);
    if (outcome != TR_TAKEN || (radio->config.leaf && tr_stalest_if_full(radio))) return outcome;

    tines_radio_slot *slot = slot_of(radio, TR_OPENING, open->from);
    if (slot && slot->tries > 0 && radio->instance < open->from) return TR_TAKEN;
    if (slot) tr_end(radio, slot);
    slot = accepted_before(radio, own->noise.hash);
    if (!slot) {
        slot = clear_a_slot(radio);
        if (!begin_handshake(radio, slot, own, open)) {
            tr_end(radio, slot);
            return TINES_RADIO_STALE;
        }
        tr_noise_split(&own->noise, &slot->receiving, &slot->sending);
        slot->phase = TR_ACCEPTED;
        slot->peer = peer;
    }
    slot->as.handshake.nonce = open->nonce;
    slot->as.handshake.attempt = open->attempt;
    radio->floor = slot;
    radio->owes_reply = true;
    return TR_TAKEN;
}

static int hear_accept(tines_radio *radio, secrets *own, const greeting *accept) {
    tines_radio_slot *slot = slot_of(radio, TR_OPENING, accept->from);
    if (!slot || slot->as.handshake.nonce != accept->nonce) return TINES_RADIO_STALE;
    tn_put(own->noise.chaining_key, slot->as.handshake.chaining_key, TN_KEY_SIZE);
    tn_put(own->noise.hash, slot->as.handshake.hash, TN_DIGEST_SIZE);
    tn_put(own->ephemeral, slot->as.handshake.ephemeral, TN_KEY_SIZE);
    tn_admitted peer;
    int outcome = read_and_judge(radio, own, accept, true, &peer);
    if (outcome != TR_TAKEN) {
        /* A repeat would get the same reply. A true Accept is still taken, in case this one was forged. */
        if (outcome != TINES_RADIO_STALE) slot->tries = TR_OPEN_TRIES;
        return outcome;
    }
    tr_noise_split(&own->noise, &slot->sending, &slot->receiving);
    slot->peer = peer;
    tr_go_live(radio, slot);
    tr_note_reply(&radio->turns);
    slot->must_ask = radio->owes_reply = true;
    radio->floor = slot;
    return TR_TAKEN;
}

static int hear_fields(tines_radio *radio, int kind, const greeting *fields) {
    secrets own;
    own.noise.ephemeral = own.ephemeral;
    own.noise.link_key = own.link_key;
    own.noise.link_public = tn_public_key(radio->node, TN_LINK_KEY);
    tn_private_key(radio->node, TN_LINK_KEY, own.link_key);
    int outcome = TR_TAKEN;
    if (kind == TR_HELLO)
        hear_hello(radio, &own, fields);
    else
        outcome = kind == TR_OPEN ? hear_open(radio, &own, fields) : hear_accept(radio, &own, fields);
    tn_wipe(&own, sizeof own);
    return outcome;
}

int tr_hear_greeting(tines_radio *radio, uint8_t *packet, size_t size) {
    uint8_t mac[TN_DIGEST_SIZE];
    if (size < BODY_AT + MAC_BYTES) return TINES_RADIO_STRANGER;
    size -= MAC_BYTES;
    make_mac(radio, mac, packet, size);
    if (!tn_same_secret(mac, packet + size, MAC_BYTES)) return TINES_RADIO_STRANGER;

    int kind = packet[0] & TR_KIND;
    greeting fields = {.from = tn_u32_at(packet + FROM_AT),
                       .to = tn_u32_at(packet + TO_AT),
                       .nonce = tn_u32_at(packet + NONCE_AT),
                       .flags = packet[FLAGS_AT],
                       .attempt = packet[TRY_AT],
                       .body = packet + BODY_AT,
                       .size = size - BODY_AT};
    if (fields.from == 0 || (kind == TR_HELLO && (fields.to != 0 || fields.size > 0)))
        return TINES_RADIO_VERSION;
    if (fields.from == radio->instance) return TINES_RADIO_ECHO;
    if (fields.to != radio->instance) tr_note_other(&radio->turns, packet[FROM_AT]);
    if (kind != TR_HELLO && fields.to != radio->instance) {
        tines_radio_slot *opening = slot_of(radio, TR_OPENING, fields.from);
        if (kind == TR_ACCEPT && opening && opening->is_leaf) tr_end(radio, opening);
        return TR_TAKEN;
    }
    if (!(fields.flags & NAMED)) return TINES_RADIO_ANONYMOUS;
    return radio->is_closing ? TR_TAKEN : hear_fields(radio, kind, &fields);
}
