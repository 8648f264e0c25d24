/* Ed25519 from Monocypher's EdDSA building blocks, which leave the hash to the caller. Here it is SHA-512,
 * and takes the message in parts, so that an observation is signed where it lies. */
#include <monocypher/monocypher.h>

#include "crypto.h"
#include "sha2.h"

/* SHA-512(first ‖ second ‖ message). `second` may be NULL. */
static void hash(uint8_t digest[64], const uint8_t first[32], const uint8_t *second, const tines_bytes *parts,
                 size_t count) {
    hash_state state;
    sha512_init(&state);
    sha512_process(&state, first, 32);
    if (second) sha512_process(&state, second, 32);
    for (size_t i = 0; i < count; i++) sha512_process(&state, parts[i].data, parts[i].size);
    sha512_done(&state, digest);
    tn_wipe(&state, sizeof state);
}

/* The secret scalar, and then the prefix. */
static void expand(uint8_t expanded[64], const uint8_t private_key[TN_KEY_SIZE]) {
    hash(expanded, private_key, NULL, NULL, 0);
    crypto_eddsa_trim_scalar(expanded, expanded);
}

/* That hash, modulo the group's order. */
static void hash_to_scalar(uint8_t scalar[32], const uint8_t first[32], const uint8_t *second,
                           const tines_bytes *parts, size_t count) {
    uint8_t digest[64];
    hash(digest, first, second, parts, count);
    crypto_eddsa_reduce(scalar, digest);
    tn_wipe(digest, sizeof digest);
}

void tn_ed25519_public(uint8_t public_key[TN_KEY_SIZE], const uint8_t private_key[TN_KEY_SIZE]) {
    uint8_t expanded[64];
    expand(expanded, private_key);
    crypto_eddsa_scalarbase(public_key, expanded);
    tn_wipe(expanded, sizeof expanded);
}

void tn_ed25519_sign(uint8_t signature[TN_SIGNATURE_SIZE], const uint8_t private_key[TN_KEY_SIZE],
                     const uint8_t public_key[TN_KEY_SIZE], const tines_bytes *parts, size_t count) {
    uint8_t expanded[64], nonce[32], challenge[32];
    expand(expanded, private_key);
    hash_to_scalar(nonce, expanded + 32, NULL, parts, count);
    crypto_eddsa_scalarbase(signature, nonce);
    hash_to_scalar(challenge, signature, public_key, parts, count);
    crypto_eddsa_mul_add(signature + 32, challenge, expanded, nonce);
    tn_wipe(expanded, sizeof expanded);
    tn_wipe(nonce, sizeof nonce);
}

/* Whether a point's order is the group's, L. 5L - 1 is a multiple of 8 that X25519 leaves as it is.
 * Multiplying by it drops any part of low order and negates the rest, and X25519's coordinate does not show a
 * sign. */
static bool has_prime_order(const uint8_t point[32]) {
    static const uint8_t five_l_less_one[32] = {0xa0, 0x23, 0xcd, 0xd0, 0x83, 0xef, 0x5b, 0xb8,       0x2f,
                                                0x10, 0xd6, 0x2e, 0x59, 0xe1, 0x5a, 0x68, [31] = 0x50};
    uint8_t before[32], after[32];
    crypto_eddsa_to_x25519(before, point);
    return tn_x25519(after, five_l_less_one, before) && crypto_verify32(before, after) == 0;
}

/* Monocypher checks the equation with the cofactor, so it takes an R with a part of low order, which robots
 * refuse. A key's order is prime, so the equation holds without the cofactor just when R's is too. */
bool tn_ed25519_check(const uint8_t signature[TN_SIGNATURE_SIZE], const uint8_t public_key[TN_KEY_SIZE],
                      const tines_bytes *parts, size_t count) {
    uint8_t challenge[32];
    hash_to_scalar(challenge, signature, public_key, parts, count);
    return crypto_eddsa_check_equation(signature, public_key, challenge) == 0 && has_prime_order(signature);
}
