/* Key exchange and encryption. */
#include <monocypher/monocypher.h>
#include <string.h>

#include "../support/no_inline.h"
#include "crypto.h"

void tn_wipe(void *secret, size_t size) { crypto_wipe(secret, size); }

bool tn_same_secret(const uint8_t *a, const uint8_t *b, size_t size) {
    uint8_t padded[2][32] = {{0}};
    memcpy(padded[0], a, size);
    memcpy(padded[1], b, size);
    bool same = crypto_verify32(padded[0], padded[1]) == 0;
    tn_wipe(padded, sizeof padded);
    return same;
}

void tn_x25519_public(uint8_t public_key[TN_KEY_SIZE], const uint8_t private_key[TN_KEY_SIZE]) {
    crypto_x25519_public_key(public_key, private_key);
}

bool tn_x25519(uint8_t shared[TN_KEY_SIZE], const uint8_t private_key[TN_KEY_SIZE],
               const uint8_t their_key[TN_KEY_SIZE]) {
    uint8_t zeros[TN_KEY_SIZE] = {0};
    crypto_x25519(shared, private_key, their_key);
    return crypto_verify32(shared, zeros) != 0;
}

/* The first message of one of Monocypher's IETF streams is RFC 8439's. */
TN_NO_INLINE static void start(crypto_aead_ctx *stream, const tn_sealing *with) {
    crypto_aead_init_ietf(stream, with->key, with->nonce);
}

void tn_seal(const tn_sealing *with, uint8_t *text, size_t size) {
    crypto_aead_ctx stream;
    start(&stream, with);
    crypto_aead_write(&stream, text, text + size, with->associated.data, with->associated.size, text, size);
    tn_wipe(&stream, sizeof stream);
}

bool tn_unseal(const tn_sealing *with, uint8_t *text, size_t size) {
    crypto_aead_ctx stream;
    start(&stream, with);
    int mismatch = crypto_aead_read(&stream, text, text + size, with->associated.data, with->associated.size,
                                    text, size);
    tn_wipe(&stream, sizeof stream);
    return mismatch == 0;
}
