#include "blake2s.h"

#include <string.h>

static const uint32_t blake_iv[8] = {0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A,
                                     0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19};

static const uint8_t blake_sigma[10][16] = {
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
    {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
    {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
    {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
    {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
    {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
    {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
    {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
    {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0},
};

#define ROTATE(word, bits) ((word) >> (bits) | (word) << (32 - (bits)))

#define HALF_MIX(a, b, c, d, first, second)                                                                  \
    (v[a] += v[b] + hash->block[*sigma++], v[d] = ROTATE(v[d] ^ v[a], first), v[c] += v[d],                  \
     v[b] = ROTATE(v[b] ^ v[c], second))

/* A macro, so that `v` stays in registers at -Os. Hashing is most of what a summary costs. */
#define MIX(a, b, c, d) (HALF_MIX(a, b, c, d, 16, 12), HALF_MIX(a, b, c, d, 8, 7))

static void compress(tn_hash *hash, uint32_t last_block_mask) {
    uint32_t v[16];
    memcpy(v, hash->state, sizeof hash->state);
    memcpy(v + 8, blake_iv, sizeof blake_iv);
    v[12] ^= hash->length;
    v[14] ^= last_block_mask;
    for (int round = 0; round < 10; round++) {
        const uint8_t *sigma = blake_sigma[round];
        MIX(0, 4, 8, 12);
        MIX(1, 5, 9, 13);
        MIX(2, 6, 10, 14);
        MIX(3, 7, 11, 15);
        MIX(0, 5, 10, 15);
        MIX(1, 6, 11, 12);
        MIX(2, 7, 8, 13);
        MIX(3, 4, 9, 14);
    }
    for (int i = 0; i < 8; i++) hash->state[i] ^= v[i] ^ v[i + 8];
    memset(hash->block, 0, sizeof hash->block);
}

void tn_hash_start(tn_hash *hash) {
    memset(hash, 0, sizeof *hash);
    memcpy(hash->state, blake_iv, sizeof blake_iv);
    hash->state[0] ^= 0x01010020; /* depth 1, fanout 1, no key, 32 bytes of output */
}

void tn_hash_bytes(tn_hash *hash, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        uint32_t at = hash->length % 64;
        if (at == 0 && hash->length > 0) compress(hash, 0);
        hash->block[at / 4] |= (uint32_t)bytes[i] << (at % 4 * 8);
        hash->length++;
    }
}

void tn_hash_integer(tn_hash *hash, uint64_t value, size_t size) {
    uint8_t bytes[8];
    for (size_t i = 0; i < size; i++, value >>= 8) bytes[i] = (uint8_t)value;
    tn_hash_bytes(hash, bytes, size);
}

void tn_hash_finish(tn_hash *hash) { compress(hash, UINT32_MAX); }

void tn_hash_output(tn_hash *hash, uint8_t *out, size_t size) {
    tn_hash_finish(hash);
    for (size_t i = 0; i < size; i++) out[i] = (uint8_t)(hash->state[i / 4] >> (i % 4 * 8));
}
