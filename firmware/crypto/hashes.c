#include <bearssl/bearssl_hmac.h>
#include <string.h>

#include "../core/blake2s.h"
#include "crypto.h"

void tn_sha256(uint8_t out[TN_DIGEST_SIZE], const tines_bytes *parts, size_t count) {
    br_sha256_context hash;
    br_sha256_init(&hash);
    for (size_t i = 0; i < count; i++) br_sha256_update(&hash, parts[i].data, parts[i].size);
    br_sha256_out(&hash, out);
    tn_wipe(&hash, sizeof hash);
}

/* The HMAC of `before`, the parts and `after`. */
static void hmac(uint8_t *out, tines_bytes key, tines_bytes before, const tines_bytes *parts, size_t count,
                 tines_bytes after) {
    struct {
        br_hmac_key_context key;
        br_hmac_context mac;
    } state;
    br_hmac_key_init(&state.key, &br_sha256_vtable, key.size ? (const void *)key.data : "", key.size);
    br_hmac_init(&state.mac, &state.key, 0);
    br_hmac_update(&state.mac, before.data, before.size);
    for (size_t i = 0; i < count; i++) br_hmac_update(&state.mac, parts[i].data, parts[i].size);
    br_hmac_update(&state.mac, after.data, after.size);
    br_hmac_out(&state.mac, out);
    tn_wipe(&state, sizeof state);
}

void tn_hmac(uint8_t out[TN_DIGEST_SIZE], tines_bytes key, const tines_bytes *parts, size_t count) {
    hmac(out, key, tines_bytes_of(NULL, 0), parts, count, tines_bytes_of(NULL, 0));
}

void tn_hkdf_expand(uint8_t *out, size_t size, const uint8_t key[TN_DIGEST_SIZE], const tines_bytes *info,
                    size_t count) {
    uint8_t own_key[TN_DIGEST_SIZE], block[TN_DIGEST_SIZE], number = 1;
    memcpy(own_key, key, sizeof own_key);
    for (size_t done = 0; done < size; done += sizeof block, number++) {
        hmac(block, tines_bytes_of(own_key, sizeof own_key), tines_bytes_of(block, done ? sizeof block : 0),
             info, count, tines_bytes_of(&number, 1));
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
