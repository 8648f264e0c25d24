#include "../core/wire.h"
#include "../support/no_inline.h"
#include "crypto.h"
#include "sha2.h"

#define BLOCK_SIZE 64
enum { INNER_PAD = 0x36, OUTER_PAD = 0x5C };

TN_NO_INLINE static void start(hash_state *hash) { sha256_init(hash); }

static void add(hash_state *hash, const tines_bytes *parts, size_t count) {
    for (size_t i = 0; i < count; i++) sha256_process(hash, parts[i].data, parts[i].size);
}

static void finish(hash_state *hash, uint8_t *out) {
    sha256_done(hash, out);
    tn_wipe(hash, sizeof *hash);
}

void tn_sha256(uint8_t out[TN_DIGEST_SIZE], const tines_bytes *parts, size_t count) {
    hash_state hash;
    start(&hash);
    add(&hash, parts, count);
    finish(&hash, out);
}

/* HMAC is that of RFC 2104. LibTomCrypt's own needs a heap. */
static void start_padded(hash_state *hash, const uint8_t key[TN_KEY_SIZE], uint8_t pad) {
    uint8_t block[BLOCK_SIZE];
    for (size_t i = 0; i < BLOCK_SIZE; i++) block[i] = i < TN_KEY_SIZE ? key[i] ^ pad : pad;
    start(hash);
    sha256_process(hash, block, BLOCK_SIZE);
    tn_wipe(block, sizeof block);
}

static void finish_hmac(hash_state *hash, const uint8_t key[TN_KEY_SIZE], uint8_t *out) {
    uint8_t inner[TN_DIGEST_SIZE];
    finish(hash, inner);
    start_padded(hash, key, OUTER_PAD);
    sha256_process(hash, inner, sizeof inner);
    finish(hash, out);
    tn_wipe(inner, sizeof inner);
}

void tn_hmac(uint8_t out[TN_DIGEST_SIZE], const uint8_t key[TN_KEY_SIZE], const tines_bytes *parts,
             size_t count) {
    hash_state hash;
    start_padded(&hash, key, INNER_PAD);
    add(&hash, parts, count);
    finish_hmac(&hash, key, out);
}

void tn_hmac_of(uint8_t out[TN_DIGEST_SIZE], const uint8_t key[TN_KEY_SIZE], const void *message,
                size_t size) {
    tines_bytes part = tines_bytes_of(message, size);
    tn_hmac(out, key, &part, 1);
}

void tn_hkdf_expand(uint8_t *out, size_t size, const uint8_t key[TN_DIGEST_SIZE], const tines_bytes *info,
                    size_t count) {
    uint8_t block[TN_DIGEST_SIZE];
    for (uint8_t number = 1; size > 0; number++) {
        hash_state hash;
        size_t taken = size < sizeof block ? size : sizeof block;
        start_padded(&hash, key, INNER_PAD);
        if (number > 1) sha256_process(&hash, block, sizeof block);
        add(&hash, info, count);
        sha256_process(&hash, &number, 1);
        finish_hmac(&hash, key, block);
        out = tn_put(out, block, taken);
        size -= taken;
    }
    tn_wipe(block, sizeof block);
}

void tn_hash_start_keyed(tn_hash *hash, const uint8_t *key, size_t size, const char *person) {
    tn_hash_start(hash);
    /* The key's length is byte 1 of the parameter block, and the personalisation its last 8. */
    hash->state[0] ^= (uint32_t)size << 8;
    for (size_t i = 0; person && i < 2; i++) hash->state[6 + i] ^= tn_u32_at((const uint8_t *)person + 4 * i);
    tn_hash_bytes(hash, key, size);
    hash->length = BLOCK_SIZE; /* the rest of its block is zeros already */
}
