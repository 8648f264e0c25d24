#include "blake2s.h"

#include <string.h>

static const uint32_t blake_iv[8] = {0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A,
                                     0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19};

/* The message schedule of RFC 7693, a hex digit for each word. */
static const uint8_t blake_sigma[10][8] = {
    {0x01, 0x23, 0x45, 0x67, 0x89, 0xAB, 0xCD, 0xEF}, {0xEA, 0x48, 0x9F, 0xD6, 0x1C, 0x02, 0xB7, 0x53},
    {0xB8, 0xC0, 0x52, 0xFD, 0xAE, 0x36, 0x71, 0x94}, {0x79, 0x31, 0xDC, 0xBE, 0x26, 0x5A, 0x40, 0xF8},
    {0x90, 0x57, 0x24, 0xAF, 0xE1, 0xBC, 0x68, 0x3D}, {0x2C, 0x6A, 0x0B, 0x83, 0x4D, 0x75, 0xFE, 0x19},
    {0xC5, 0x1F, 0xED, 0x4A, 0x07, 0x63, 0x92, 0x8B}, {0xDB, 0x7E, 0xC1, 0x39, 0x50, 0xF4, 0x86, 0x2A},
    {0x6F, 0xE9, 0xB3, 0x08, 0xC2, 0xD7, 0x14, 0xA5}, {0xA2, 0x84, 0x76, 0x15, 0xFB, 0x9E, 0x3C, 0xD0},
};

#define ROTATE(word, bits) ((word) >> (bits) | (word) << (32 - (bits)))

/* One of a round's eight steps: four on the columns of `v`, and four on its diagonals. They are not unrolled,
 * which would take 600 bytes more. */
static void mix(uint32_t v[16], unsigned step, uint32_t x, uint32_t y) {
    unsigned slant = step / 4;
    uint32_t *a = &v[step % 4], *b = &v[4 + (step + slant) % 4];
    uint32_t *c = &v[8 + (step + 2 * slant) % 4], *d = &v[12 + (step + 3 * slant) % 4];
    uint32_t va = *a, vb = *b, vc = *c, vd = *d;
    va += vb + x, vd = ROTATE(vd ^ va, 16), vc += vd, vb = ROTATE(vb ^ vc, 12);
    va += vb + y, vd = ROTATE(vd ^ va, 8), vc += vd, vb = ROTATE(vb ^ vc, 7);
    *a = va, *b = vb, *c = vc, *d = vd;
}

static void compress(tn_hash *hash, uint32_t last_block_mask) {
    uint32_t v[16];
    memcpy(v, hash->state, sizeof hash->state);
    memcpy(v + 8, blake_iv, sizeof blake_iv);
    v[12] ^= hash->length;
    v[14] ^= last_block_mask;
    for (unsigned i = 0; i < 10 * 8; i++) {
        uint8_t words = blake_sigma[i / 8][i % 8];
        mix(v, i % 8, hash->block[words >> 4], hash->block[words & 15]);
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

void tn_hash_integer(tn_hash *hash, size_t size, uint64_t value) {
    uint8_t bytes[8];
    for (size_t i = 0; i < size; i++, value >>= 8) bytes[i] = (uint8_t)value;
    tn_hash_bytes(hash, bytes, size);
}

void tn_hash_finish(tn_hash *hash) { compress(hash, UINT32_MAX); }

void tn_hash_output(tn_hash *hash, uint8_t *out, size_t size) {
    tn_hash_finish(hash);
    for (size_t i = 0; i < size; i++) out[i] = (uint8_t)(hash->state[i / 4] >> (i % 4 * 8));
}
