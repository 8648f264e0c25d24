/* The two messages of Noise_IXpsk0_25519_ChaChaPoly_SHA256, by revision 34 of the Noise specification:
 *
 *     -> psk, e, s
 *     <- e, ee, se, s, es
 *
 * Each is an ephemeral key, a sealed link key and a sealed payload. */
#include "radio.h"

#define PSK_USE "tines psk"
#define SEALED_KEY (TN_KEY_SIZE + TN_TAG_SIZE)

static tines_bytes key_bytes(const uint8_t *key) { return tines_bytes_of(key, TN_KEY_SIZE); }

static void mix_hash(tr_noise *noise, const uint8_t *data, size_t size) {
    tines_bytes parts[] = {key_bytes(noise->hash), {data, size}};
    tn_sha256(noise->hash, parts, 2);
}

/* Noise's HKDF. Its first output is the next chaining key, and its last the next key. With three, it is
 * MixKeyAndHash. */
static void derive(tr_noise *noise, const uint8_t *material, size_t size, size_t outputs) {
    uint8_t out[3 * TN_KEY_SIZE];
    tn_hmac_of(noise->key, noise->chaining_key, material, size);
    tn_hkdf_expand(out, outputs * TN_KEY_SIZE, noise->key, NULL, 0);
    tn_put(noise->chaining_key, out, TN_KEY_SIZE);
    tn_put(noise->key, out + (outputs - 1) * TN_KEY_SIZE, TN_KEY_SIZE);
    if (outputs == 3) mix_hash(noise, out + TN_KEY_SIZE, TN_KEY_SIZE);
    noise->nonce = 0;
    tn_wipe(out, sizeof out);
}

static void mix_ephemeral(tr_noise *noise, const uint8_t *public_key) {
    mix_hash(noise, public_key, TN_KEY_SIZE);
    derive(noise, public_key, TN_KEY_SIZE, 2);
}

static bool mix_exchange(tr_noise *noise, const uint8_t *ours, const uint8_t *theirs) {
    uint8_t shared[TN_KEY_SIZE];
    bool is_sound = tn_x25519(shared, ours, theirs);
    derive(noise, shared, sizeof shared, 2);
    tn_wipe(shared, sizeof shared);
    return is_sound;
}

void tr_set_key(tn_sealing *sealing, const uint8_t *key, uint64_t number) {
    sealing->key = key;
    tn_put_u32(tn_put_u32(tn_put_u32(sealing->nonce, 0), (uint32_t)number), (uint32_t)(number >> 32));
}

/* In both, `size` counts the tag. */
static void encrypt(tr_noise *noise, uint8_t *text, size_t size) {
    tn_sealing sealing;
    tr_set_key(&sealing, noise->key, noise->nonce++);
    sealing.associated = key_bytes(noise->hash);
    tn_seal(&sealing, text, size - TN_TAG_SIZE);
    mix_hash(noise, text, size);
}

static bool decrypt(tr_noise *noise, uint8_t *text, size_t size) {
    uint8_t hash[TN_DIGEST_SIZE];
    tn_sealing sealing;
    tr_set_key(&sealing, noise->key, noise->nonce++);
    sealing.associated = key_bytes(hash);
    tn_put(hash, noise->hash, sizeof hash);
    mix_hash(noise, text, size);
    return tn_unseal(&sealing, text, size - TN_TAG_SIZE);
}

void tr_noise_start(tr_noise *noise, const uint8_t *fleet_key, uint32_t initiator, uint32_t responder) {
    uint8_t prologue[12 + 8], psk[TN_KEY_SIZE];
    tines_bytes name = TINES_TEXT("Noise_IXpsk0_25519_ChaChaPoly_SHA256");
    tn_sha256(noise->hash, &name, 1);
    tn_put(noise->chaining_key, noise->hash, TN_KEY_SIZE);
    tn_put_u32(tn_put_u32(tn_put(prologue, "tines radio\x01", 12), initiator), responder);
    mix_hash(noise, prologue, sizeof prologue);
    tn_hmac_of(psk, fleet_key, PSK_USE, sizeof PSK_USE - 1);
    derive(noise, psk, sizeof psk, 3);
    tn_wipe(psk, sizeof psk);
}

bool tr_noise_write(tr_noise *noise, uint8_t *message, size_t size, const uint8_t *theirs) {
    tn_x25519_public(message, noise->ephemeral);
    mix_ephemeral(noise, message);
    if (theirs && !(mix_exchange(noise, noise->ephemeral, theirs) &&
                    mix_exchange(noise, noise->ephemeral, theirs + TN_KEY_SIZE)))
        return false;
    tn_put(message + TN_KEY_SIZE, noise->link_public, TN_KEY_SIZE);
    encrypt(noise, message + TN_KEY_SIZE, SEALED_KEY);
    if (theirs && !mix_exchange(noise, noise->link_key, theirs)) return false;
    encrypt(noise, message + TR_PAYLOAD_AT, size - TR_PAYLOAD_AT);
    return true;
}

bool tr_noise_read(tr_noise *noise, uint8_t *message, size_t size, bool is_second) {
    if (size < TR_NOISE_BYTES) return false;
    mix_ephemeral(noise, message);
    if (is_second &&
        !(mix_exchange(noise, noise->ephemeral, message) && mix_exchange(noise, noise->link_key, message)))
        return false;
    if (!decrypt(noise, message + TN_KEY_SIZE, SEALED_KEY)) return false;
    if (is_second && !mix_exchange(noise, noise->ephemeral, message + TN_KEY_SIZE)) return false;
    return decrypt(noise, message + TR_PAYLOAD_AT, size - TR_PAYLOAD_AT);
}

void tr_noise_split(tr_noise *noise, tines_radio_key *initiator, tines_radio_key *responder) {
    derive(noise, NULL, 0, 2);
    tn_put(initiator->key, noise->chaining_key, TN_KEY_SIZE);
    tn_put(responder->key, noise->key, TN_KEY_SIZE);
    tn_put(initiator->label, noise->hash, 2);
    tn_put(responder->label, noise->hash + 2, 2);
    initiator->number = responder->number = 0;
}
