/* Single-shot HPKE (RFC 9180) in base mode, with DHKEM(X25519, HKDF-SHA256), HKDF-SHA256 and
 * ChaCha20-Poly1305. The names are those of its sections 4, 5.1 and 7.1.3. */
#include <string.h>

#include "envelope.h"

#define KEM "HPKE-v1KEM\x00\x20"
#define SUITE "HPKE-v1HPKE\x00\x20\x00\x01\x00\x03"

/* `label` comes with the version and the suite. An empty salt is the same key to HMAC as 32 zeros. */
static void extract(uint8_t *out, const uint8_t *salt, tines_bytes label, const uint8_t *input, size_t size) {
    tines_bytes parts[] = {label, {input, size}};
    tn_hmac(out, tines_bytes_of(salt ? salt : out, salt ? TN_DIGEST_SIZE : 0), parts, 2);
}

static void expand(uint8_t *out, uint8_t size, const uint8_t *key, tines_bytes label, const uint8_t *info,
                   size_t info_size) {
    const uint8_t length[] = {0, size};
    tines_bytes parts[] = {{length, sizeof length}, label, {info, info_size}};
    tn_hkdf_expand(out, size, key, parts, 3);
}

typedef struct secrets {
    uint8_t ephemeral[TN_KEY_SIZE], shared[TN_KEY_SIZE], extracted[TN_DIGEST_SIZE];
    uint8_t key[TN_KEY_SIZE], nonce[TN_NONCE_SIZE];
} secrets;

/* From the result of the DH in `shared` to `key` and `nonce`. */
static void schedule(secrets *it, const uint8_t *enc, const uint8_t *public_key, const tn_binding *binding) {
    uint8_t context[1 + 2 * TN_DIGEST_SIZE];
    tn_put(tn_put(context, enc, TN_KEY_SIZE), public_key, TN_KEY_SIZE);
    extract(it->extracted, NULL, TINES_TEXT(KEM "eae_prk"), it->shared, TN_KEY_SIZE);
    expand(it->shared, TN_KEY_SIZE, it->extracted, TINES_TEXT(KEM "shared_secret"), context, 2 * TN_KEY_SIZE);
    extract(it->extracted, it->shared, TINES_TEXT(SUITE "secret"), context, 0);

    uint8_t *end = tn_put(tn_put(context, binding->observer, TINES_ID_SIZE), binding->to, TINES_ID_SIZE);
    end = tn_put(end, binding->label.data, binding->label.size);
    extract(context + 1 + TN_DIGEST_SIZE, NULL, TINES_TEXT(SUITE "info_hashtines\x01"), context,
            (size_t)(end - context));
    extract(context + 1, NULL, TINES_TEXT(SUITE "psk_id_hash"), context, 0);
    context[0] = 0; /* the base mode */
    expand(it->key, TN_KEY_SIZE, it->extracted, TINES_TEXT(SUITE "key"), context, sizeof context);
    expand(it->nonce, TN_NONCE_SIZE, it->extracted, TINES_TEXT(SUITE "base_nonce"), context, sizeof context);
}

bool tn_seal_letter(uint8_t *sealed, size_t size, const uint8_t their_key[TN_KEY_SIZE],
                    const uint8_t random[TN_KEY_SIZE], const tn_binding *binding) {
    secrets it = {0};
    extract(it.extracted, NULL, TINES_TEXT(KEM "dkp_prk"), random, TN_KEY_SIZE);
    expand(it.ephemeral, TN_KEY_SIZE, it.extracted, TINES_TEXT(KEM "sk"), random, 0);
    tn_x25519_public(sealed, it.ephemeral);
    bool agreed = tn_x25519(it.shared, it.ephemeral, their_key);
    schedule(&it, sealed, their_key, binding);
    tn_seal(it.key, it.nonce, TINES_TEXT(""), sealed + TN_KEY_SIZE, size);
    tn_wipe(&it, sizeof it);
    return agreed;
}

bool tn_open_letter(uint8_t *sealed, size_t size, const uint8_t private_key[TN_KEY_SIZE],
                    const uint8_t public_key[TN_KEY_SIZE], const tn_binding *binding) {
    secrets it = {0};
    bool agreed = tn_x25519(it.shared, private_key, sealed);
    schedule(&it, sealed, public_key, binding);
    bool opened = agreed && tn_unseal(it.key, it.nonce, TINES_TEXT(""), sealed + TN_KEY_SIZE, size);
    tn_wipe(&it, sizeof it);
    return opened;
}
