#include "../core/blake2s.h"
#include "crypto.h"
#include "sha2.h"

#define BLOCK_SIZE 64

static void add(hash_state *hash, const tines_bytes *parts, size_t count) {
    for (size_t i = 0; i < count; i++) sha256_process(hash, parts[i].data, parts[i].size);
}

static void finish(hash_state *hash, uint8_t *out) {
    sha256_done(hash, out);
    tn_wipe(hash, sizeof *hash);
}

void tn_sha256(uint8_t out[TN_DIGEST_SIZE], const tines_bytes *parts, size_t count) {
    hash_state hash;
    sha256_init(&hash);
    add(&hash, parts, count);
    finish(&hash, out);
}

static void start_padded(hash_state *hash, uint8_t key[BLOCK_SIZE], uint8_t pad) {
    for (size_t i = 0; i < BLOCK_SIZE; i++) key[i] ^= pad;
    sha256_init(hash);
    sha256_process(hash, key, BLOCK_SIZE);
}

/* RFC 2104, of `around[0]`, the parts and `around[1]`. LibTomCrypt's own HMAC needs a heap. */
static void hmac(uint8_t *out, const tines_bytes *key, const tines_bytes around[2], const tines_bytes *parts,
                 size_t count) {
    hash_state hash;
    uint8_t block[BLOCK_SIZE] = {0};
    if (key->size > BLOCK_SIZE)
        tn_sha256(block, key, 1);
    else if (key->size > 0)
        memcpy(block, key->data, key->size);
    start_padded(&hash, block, 0x36);
    add(&hash, around, 1);
    add(&hash, parts, count);
    add(&hash, around + 1, 1);
    finish(&hash, out);

    start_padded(&hash, block, 0x36 ^ 0x5C);
    sha256_process(&hash, out, TN_DIGEST_SIZE);
    finish(&hash, out);
    tn_wipe(block, sizeof block);
}

void tn_hmac(uint8_t out[TN_DIGEST_SIZE], tines_bytes key, const tines_bytes *parts, size_t count) {
    const tines_bytes nothing[2] = {{NULL, 0}, {NULL, 0}};
    hmac(out, &key, nothing, parts, count);
}

void tn_hkdf_expand(uint8_t *out, size_t size, const uint8_t key[TN_DIGEST_SIZE], const tines_bytes *info,
                    size_t count) {
    uint8_t own_key[TN_DIGEST_SIZE], block[TN_DIGEST_SIZE], number = 1;
    memcpy(own_key, key, sizeof own_key);
    tines_bytes key_bytes = {own_key, sizeof own_key}, around[2] = {{block, 0}, {&number, 1}};
    for (size_t done = 0; done < size; done += sizeof block, number++) {
        hmac(block, &key_bytes, around, info, count);
        around[0].size = sizeof block;
        memcpy(out + done, block, size - done < sizeof block ? size - done : sizeof block);
    }
    tn_wipe(own_key, sizeof own_key);
    tn_wipe(block, sizeof block);
}

void tn_keyed_blake2s(uint8_t *out, size_t size, tines_bytes key, const char *person, tines_bytes message) {
    tn_hash hash;
    tn_hash_start(&hash);
    /* The key's length is byte 1 of the parameter block, and the personalisation its last 8. */
    hash.state[0] ^= (uint32_t)key.size << 8;
    for (size_t i = 0; person && i < 8; i++)
        hash.state[6 + i / 4] ^= (uint32_t)(uint8_t)person[i] << i % 4 * 8;
    tn_hash_bytes(&hash, key.data, key.size);
    for (size_t i = key.size; i < 64; i++) tn_hash_integer(&hash, 0, 1);
    tn_hash_bytes(&hash, message.data, message.size);
    tn_hash_output(&hash, out, size);
    tn_wipe(&hash, sizeof hash);
}
